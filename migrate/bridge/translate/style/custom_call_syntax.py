"""Detect a prompt that asks for a custom call syntax, which the bridge must not convert."""

import re
from collections.abc import Sequence

from migrate.bridge.translate.content import scan_calls
from migrate.bridge.translate.style.call_style import PromptText
from migrate.bridge.translate.style.call_writer import CallWriter
from migrate.legacy.dialect import ARGUMENTS, CALL, CALLS, NAMESPACE, TOOL_NAME
from migrate.legacy.parse.calls.foreign_dialects import find_foreign_calls
from migrate.text.patterns import compile_lazily
lazy from migrate.native.wire import ContentBlock

_CALL_TAG = compile_lazily(rf"(?i){CALLS.pattern}|</?{NAMESPACE}{CALL.pattern}\b")
_JSON_CALL = compile_lazily(rf"""{(CALLS | CALL).open_pattern}[\s\[]*\{{\s*["']""")
_KNOWN_TAG = NAMESPACE + (CALLS | CALL | TOOL_NAME | ARGUMENTS).pattern
_CUSTOM_TAG_IN_CALL = compile_lazily(rf"{(CALLS | CALL).open_pattern}\s*<(?!{_KNOWN_TAG}\b)\w")
_CUSTOM_CALL_END = compile_lazily(r"(?i)</(?:tool|function|action)_(?:name|use|input)>|</action>")
_ARGUMENTS = {"any_argument": "any value"}
_PROBE_CALL: ContentBlock = {
    "type": "tool_use",
    "id": "toolu_01",
    "name": "any_tool",
    "input": _ARGUMENTS,
}


def has_custom_syntax(prompt: PromptText, stops: Sequence[str], writer: CallWriter) -> bool:
    """Return whether `prompt` or `stops` imply a call syntax that `writer` can't round-trip."""
    if prompt.has_sample_call:
        has_wrapper = not writer.style.wrapper and any(_is_wrapper(stop, prompt) for stop in stops)
        return has_wrapper or not _round_trips(writer)
    text = "\n".join([*prompt.samples, prompt.prose])
    if _JSON_CALL.search(text) or _CUSTOM_TAG_IN_CALL.search(text) or any(find_foreign_calls(text)):
        return True
    return not mentions_call_tag(prompt, stops) and any(
        map(_CUSTOM_CALL_END.search, [text, *stops])
    )


def mentions_call_tag(prompt: PromptText, stops: Sequence[str]) -> bool:
    return any(map(_CALL_TAG.search, [*stops, *prompt.samples, prompt.prose]))


def _is_wrapper(stop: str, prompt: PromptText) -> bool:
    """Return whether `stop` closes an element that only wraps a sample call in `prompt`."""
    element = rf"<{re.escape(stop[2:])}\s+{re.escape(stop)}"
    return stop.startswith("</") and bool(re.search(element, prompt.prose))


def _round_trips(writer: CallWriter) -> bool:
    nodes = scan_calls(writer.write([_PROBE_CALL], stops=()))
    return [node.arguments for node in nodes] == [_ARGUMENTS]
