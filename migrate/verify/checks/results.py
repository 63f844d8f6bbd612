"""Compare the calls, results and media of a rewritten request with the recorded ones."""

import html
import re
from collections.abc import Iterator
from itertools import zip_longest

from migrate.findings.catalog import verify_rules
from migrate.text.patterns import compile_lazily
from migrate.verify.differences import Difference, create_difference
from migrate.verify.transcript import ToolOutput, Transcript

_TAG = compile_lazily(r"</?[\w:-]+(?:[\s=][^<>]*)?>")
_WORD = compile_lazily(r"\w+")
_CALL_REMEDY = "Append each reply's content to the messages unchanged, and keep earlier turns."
_EXTRA_CALL_REMEDY = "Send each call once, and keep only those that the legacy program kept."
_RESULT_REMEDY = (
    "Run the tool once with the call's input, and send its output as the legacy program did."
)


def compare_calls_and_results(recorded: Transcript, request: Transcript) -> Iterator[Difference]:
    """Yield the first call of `request` that differs, or else each result that does."""
    rule = verify_rules.REQUEST_DIFFERS
    for number, keys in enumerate(zip_longest(recorded.call_keys, request.call_keys), 1):
        if keys[0] != keys[1]:
            message = f"call {number} in the messages is not the recorded one"
            remedy = _CALL_REMEDY if keys[0] else _EXTRA_CALL_REMEDY
            yield create_difference(rule, message, remedy, values=keys, is_private=True)
            return
    for call, expected, actual in zip(
        recorded.calls, recorded.outputs, request.outputs, strict=True
    ):
        if expected is None or expected == actual:
            continue
        if actual is None or not _has_same_content(expected, actual):
            message = f"the result of {call.name} is not the recorded one"
            values = _format_output(expected), actual and _format_output(actual)
            yield create_difference(rule, message, _RESULT_REMEDY, values=values, is_private=True)
        elif expected.is_error != actual.is_error:
            message = f"the result of {call.name} has another is_error than the recorded one"
            remedy = "Set is_error where the legacy program sent an error tag, and only there."
            yield create_difference(
                rule, message, remedy, values=(expected.is_error, actual.is_error)
            )
        elif expected.is_wrapped and _has_lost_words(
            expected, actual, (call.name, *request.user_texts[1:])
        ):
            yield create_difference(
                verify_rules.PROSE_CHANGED,
                f"the text around the result of {call.name} is lost",
                "Restore it, unless it only marked the result.",
                subject=f"result of {call.name}",
                values=(expected.text, actual.text),
                is_private=True,
            )


def compare_media(recorded: Transcript, request: Transcript) -> Iterator[Difference]:
    """Yield a failure for the first recorded image or document that `request` lacks."""
    remaining = iter(request.media)
    for index, block in enumerate(recorded.media):
        if block not in remaining:
            replacement = request.media[index] if index < len(request.media) else None
            yield create_difference(
                verify_rules.MEDIA_CHANGED,
                "an image or a document is lost, changed or moved",
                "Send the recorded blocks, in their order.",
                values=(block, replacement),
                is_private=True,
            )
            return


def _has_same_content(recorded: ToolOutput, rewritten: ToolOutput) -> bool:
    if recorded.media != rewritten.media:
        return False
    # The legacy program may have escaped the output for XML.
    texts = recorded.text, html.unescape(recorded.text)
    if rewritten.text in texts:
        return True
    if not recorded.is_wrapped:
        return False
    if not rewritten.text:
        return not _TAG.sub("", recorded.text).strip()
    delimited = re.compile(rf"(?<![^\s>]){re.escape(rewritten.text)}(?![^\s<])")
    return any(map(delimited.search, texts))


def _has_lost_words(recorded: ToolOutput, rewritten: ToolOutput, context: tuple[str, ...]) -> bool:
    """Return whether `recorded` has a word outside tags that `rewritten` and `context` lack."""
    kept = {word for text in (rewritten.text, *context) for word in _WORD.findall(text)}
    return not kept.issuperset(_WORD.findall(html.unescape(_TAG.sub(" ", recorded.text))))


def _format_output(output: ToolOutput) -> str:
    return "\n".join([output.text, *output.media])
