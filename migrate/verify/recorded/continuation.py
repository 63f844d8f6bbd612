"""Rebuild a history that has no native form from the earlier exchange that it continues.

Such a program leaves out the call, answers only one of several, or marks results in its own way.
The calls are known from the earlier reply, so only the results are read from the added text.
"""

from collections.abc import Sequence
from typing import NamedTuple

from migrate.bridge.translate.content import scan_calls_and_results
from migrate.bridge.translate.request.custom_result_tags import find_custom_result
from migrate.legacy.parse.nodes import Invocation, Results
from migrate.legacy.prose_rendering import extract_result_text
from migrate.model import JsonObject
from migrate.verify.recorded.custom_calls import find_custom_calls, skip_closing_tags
from migrate.verify.recorded.replies import CallParser, create_text_blocks
from migrate.verify.transcript import remove_whitespace


class RawTurn(NamedTuple):
    """The text of a turn as the legacy program sent it."""

    role: str
    text: str


class Continuation(NamedTuple):
    """The native `messages` that follow an earlier request, and the calls with wrapped results."""

    messages: list[JsonObject]
    wrapped_ids: frozenset[str] = frozenset()


def find_added_turns(earlier: Sequence[RawTurn], turns: Sequence[RawTurn]) -> list[RawTurn]:
    """Return what `turns` add to `earlier`, which is nothing unless they begin with `earlier`."""
    last = len(earlier) - 1
    if not 0 <= last < len(turns) or earlier[:last] != turns[:last]:
        return []
    if not turns[last].text.startswith(earlier[last].text):
        return []
    appended = turns[last].text[len(earlier[last].text) :]
    if not appended.strip():
        return list(turns[last + 1 :])
    # Without markup, a longer question is another conversation.
    is_markup = "<" in appended or turns[last].role == "assistant"
    return [turns[last]._replace(text=appended), *turns[last + 1 :]] if is_markup else []


def continue_history(
    reply: list[JsonObject], reply_text: str, added: Sequence[RawTurn], parser: CallParser
) -> Continuation | None:
    """Return the messages for the `added` turns, or `None` if they do not answer `reply`.

    `reply` has the native blocks of the earlier reply, and `reply_text` its text as recorded.
    """
    calls = [block for block in reply if block["type"] == "tool_use"]
    if not calls:
        return Continuation([{"role": role, "content": text} for role, text in added])
    text = _remove_reply("\n".join(turn.text for turn in added), reply_text, parser)
    if text is None:
        replies = (remove_whitespace(text) for role, text in added if role == "assistant")
        if not all(part in remove_whitespace(reply_text) for part in replies):
            return None
        text = "\n".join(turn.text for turn in added if turn.role != "assistant")
    outputs, prose = _split_results(text)
    wrapped_ids: frozenset[str] = frozenset()
    if not outputs:
        custom = find_custom_result(text)
        outputs = [(text.strip(), bool(custom and custom.is_error))] * len(calls)
        wrapped_ids, prose = frozenset(call["id"] for call in calls), ""
    results = [
        {"type": "tool_result", "tool_use_id": call["id"], "content": output, "is_error": is_error}
        for call, (output, is_error) in zip(calls, outputs, strict=False)
    ]
    unanswered = calls[len(results) :]
    messages: list[JsonObject] = [
        {"role": "assistant", "content": [block for block in reply if block not in unanswered]},
        {"role": "user", "content": [*results, *create_text_blocks(prose)]},
    ]
    return Continuation(messages, wrapped_ids)


def _remove_reply(text: str, reply_text: str, parser: CallParser) -> str | None:
    """Return what follows the earlier reply in `text`, or `None` if it has none of its calls."""
    before, reply, after = text.partition(reply_text.strip())
    if reply and not before.strip():
        return after[skip_closing_tags(after, 0) :]
    ends = [node.end for node in scan_calls_and_results(text) if isinstance(node, Invocation)]
    if parser.has_custom_syntax:
        ends += (custom.end for custom in find_custom_calls(text, parser.tools))
    return text[skip_closing_tags(text, max(ends)) :] if ends else None


def _split_results(text: str) -> tuple[list[tuple[str, bool]], str]:
    """Return the output and `is_error` of each standard result in `text`, and the other text."""
    outputs, prose, position = list[tuple[str, bool]](), [], 0
    for node in scan_calls_and_results(text):
        if isinstance(node, Results):
            outputs += ((extract_result_text(result), result.is_error) for result in node.results)
            prose.append(text[position : node.start])
            position = node.end
    return outputs, "\n\n".join([*prose, text[position:]])
