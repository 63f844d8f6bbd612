"""Normalize the messages of a legacy request into the turn order that the API accepts."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import cast

from migrate.bridge.translate.content import join_text, list_blocks, scan_calls_and_results
from migrate.bridge.translate.request.custom_result_tags import find_custom_result
from migrate.legacy.dialect import CALL, CALLS, RESULTS, TRAILING_CALL_END
from migrate.legacy.parse.nodes import Invocation, Node, Results
from migrate.model import OpaqueBlock, Text, Turn, merge_turns
from migrate.native.write import write_turn
lazy from migrate.native.wire import ContentBlock, Message


def normalize_messages(messages: Iterable[Message]) -> list[Message]:
    """Return `messages` without blank text or thinking, and with each run of one role merged."""
    turns = []
    for message in messages:
        content = message.get("content") or ""
        extras = {key: value for key, value in message.items() if key not in ("role", "content")}
        if kept := [OpaqueBlock(dict(block)) for block in list_blocks(content) if _is_sent(block)]:
            blocks = (Text(content),) if isinstance(content, str) else tuple(kept)
            turns.append(Turn(message["role"], blocks, extras))
    return [cast(Message, write_turn(turn)) for turn in merge_turns(turns)]


def _is_sent(block: ContentBlock) -> bool:
    if block["type"] == "text":
        return bool(block["text"].strip())
    return not block["type"].endswith("thinking")


def split_prefill(turns: list[Message]) -> tuple[list[Message], str]:
    """Split `turns` into the earlier turns and the prefill: assistant text after any results."""
    if not turns or turns[-1]["role"] != "assistant":
        return turns, ""
    *earlier, last = turns
    blocks, prefill = list_blocks(last["content"]), ""
    while blocks and blocks[-1]["type"] == "text":
        block = blocks.pop()
        text = block["text"]
        ends = (end for _, end in _find_result_ranges(text))
        end = len(text) if text.rstrip().endswith(RESULTS.close) else max(ends, default=0)
        prefill = text[end:] + prefill
        if end:
            blocks.append(block | {"text": text[:end]})
            break
    if blocks:
        is_bare = isinstance(last["content"], str)
        earlier.append(last | {"content": blocks[0]["text"] if is_bare else blocks})
    return earlier, prefill.lstrip()


def move_results_to_user_turns(turns: list[Message]) -> list[Message]:
    """Return `turns` with the results in assistant turns moved to user turns."""
    return normalize_messages(part for turn in turns for part in _split_at_results(turn))


def _split_at_results(turn: Message) -> Iterator[Message]:
    content = turn["content"]
    if turn["role"] != "assistant":
        yield turn
    elif isinstance(content, str):
        yield from (Message(role=role, content=text) for role, text in _split_by_role(content))
    else:
        for block in content:
            parts = _split_by_role(block["text"]) if block["type"] == "text" else []
            yield from (Message(role=role, content=list_blocks(text)) for role, text in parts[:-1])
            # A block's settings, such as cache_control, apply to its end.
            last = block | {"text": parts[-1][1]} if parts else block
            yield {"role": parts[-1][0] if parts else "assistant", "content": [last]}


def _split_by_role(text: str) -> list[tuple[str, str]]:
    ranges: list[tuple[str, int, int]] = []
    position = 0
    for start, end in _find_result_ranges(text):
        ranges += ("assistant", position, start), ("user", start, end)
        position = end
    if not ranges:
        return [("assistant", text)]
    ranges.append(("assistant", position, len(text)))
    return [(role, part) for role, start, end in ranges if (part := text[start:end].strip())]


def _find_result_ranges(text: str) -> list[tuple[int, int]]:
    """Return the ranges of results in an assistant's `text`.

    A result is a standard block, a custom tag after a call, or any text after the last call.
    """
    ranges = []
    for node, following in pairwise([*scan_calls_and_results(text), Node(len(text), len(text))]):
        if isinstance(node, Results):
            ranges.append((node.start, node.end))
        elif not isinstance(following, Results):
            call, rest = text[node.start : node.end], text[node.end : following.start]
            if custom := find_custom_result(rest):
                ranges.append((node.end, node.end + custom.end))
            elif following.start == len(text) and _is_implicit_result(rest, call):
                ranges.append((node.end, len(text)))
    return ranges


def _is_implicit_result(rest: str, call: str) -> bool:
    is_closed = bool(TRAILING_CALL_END.search(call))
    opens_call = rest.lstrip().startswith(tuple(f"<{tag}" for tag in CALLS | CALL))
    return is_closed and bool(rest.strip()) and not opens_call


def standardize_custom_results(turns: list[Message]) -> list[Message]:
    """Return `turns` with results in custom tags rewritten as standard result blocks."""
    turns = move_results_to_user_turns(turns)
    return turns[:1] + [_rewrite_custom_result(earlier, turn) for earlier, turn in pairwise(turns)]


def _rewrite_custom_result(earlier: Message, turn: Message) -> Message:
    nodes = scan_calls_and_results(join_text(earlier["content"]))
    if turn["role"] != "user" or not nodes or not isinstance(nodes[-1], Invocation):
        return turn
    first, *others = list_blocks(turn["content"])
    text = join_text([first])
    custom = find_custom_result(text)
    if custom is None or any(node.start <= custom.start for node in scan_calls_and_results(text)):
        return turn
    text = text[: custom.start] + custom.format_block(nodes[-1].name) + text[custom.end :]
    return {**turn, "content": [first | {"text": text}, *others]}
