"""The fast path for calls in the two common forms, whose values contain no markup.

For other input these functions return `None`, and `parser` takes over. Property tests verify that
both paths produce the same result.
"""

import re
from typing import NamedTuple

from migrate.legacy.dialect import ARGUMENT, ARGUMENTS, CALL, CALLS, THINKING, TOOL_NAME
from migrate.legacy.instructions import SKELETON
from migrate.legacy.parse.markup import LOOKAHEAD
from migrate.legacy.parse.nodes import Invocation, Node, Skeleton
from migrate.legacy.values.signatures import Signatures
from migrate.model import JsonObject
from migrate.text.patterns import compile_lazily

_NAME = r"([\w.-]+)"
# The second group is a layout line break, which requires another before the closing tag.
_LAYOUT = r"(?:(\n)|(?![ \t]*\n))"


class _Form(NamedTuple):
    """An argument syntax. The groups of `argument` are the name, the layout and the value."""

    opening: re.Pattern[str]
    closing: str
    argument: re.Pattern[str]
    end: str
    tail: re.Pattern[str]


def _build_form(opening: str, closing: str, *ends: str) -> _Form:
    """Build a `_Form`. `closing` has `{}` for the argument's name, and `ends` close the call."""
    # Text that is not a plain argument matches with an empty name.
    same_name = closing.format(r"\1")
    argument = rf"(?s){opening}{_LAYOUT}([^<\r]*)(?(2)\n){same_name}\s*|.+"
    # Another tag that closes the block is left to the general path.
    tail = r"\s*".join(ends) + rf"(?:\s*{CALLS.close}|(?!\s*</))(\s*)"
    return _Form(
        compile_lazily(rf"\s*{opening}{_LAYOUT}"),
        closing,
        compile_lazily(argument),
        ends[0],
        compile_lazily(tail),
    )


_ELEMENT_FORM = _build_form(f"<{_NAME}>", "</{}>", ARGUMENTS.close, CALL.close)
_ATTRIBUTE_FORM = _build_form(f'<{ARGUMENT.name} name="{_NAME}">', ARGUMENT.close, CALL.close)
_HEAD = compile_lazily(
    rf"(?:{CALLS.open}\s*|)<{CALL.name}"
    rf'(?:>\s*{TOOL_NAME.open}{_NAME}{TOOL_NAME.close}\s*{ARGUMENTS.open}| name="{_NAME}">)\s*'
)
_THINKING_TAGS = tuple(f"<{tag}>" for tag in THINKING)
_THINKING = compile_lazily(rf"<({THINKING.pattern})>[^<]*</\1>")
_SPACE = compile_lazily(r"\s*")
_SKELETON = compile_lazily(
    r"\s{1,20}".join(map(re.escape, SKELETON.split())).replace(
        ARGUMENTS.close, rf"(?:\.\.\.\s{{1,20}})?{ARGUMENTS.close}"
    )
)


def read_plain_call(text: str, start: int, signatures: Signatures) -> Node | None:
    """Parse the plain call of a defined tool, or the documented skeleton, at `start`."""
    if call := _match_call(text, start, signatures):
        return Invocation(start, call[2].start(1), call[0], call[1])
    skeleton = _SKELETON.match(text, start)
    return Skeleton(start, skeleton.end()) if skeleton else None


def read_plain_reply(
    text: str, signatures: Signatures
) -> tuple[str, list[tuple[str, JsonObject]]] | None:
    """Return the prose and the (name, arguments) pairs of a `text` that ends in plain calls.

    The prose may contain one closed thinking element, but no other tag or code, which could quote
    calls.
    """
    position = text.find("<")
    if text.startswith(_THINKING_TAGS, position) and (thinking := _THINKING.match(text, position)):
        position = text.find("<", thinking.end())
    if position < 0:
        return text, []
    prose, calls = text[:position], []
    if prose and ("`" in prose or "~" in prose):
        return None
    while call := _match_call(text, position, signatures):
        name, arguments, tail = call
        calls.append((name, arguments))
        position = tail.end()
        if position == len(text):
            return prose, calls
    return None


def _match_call(
    text: str, start: int, signatures: Signatures
) -> tuple[str, JsonObject, re.Match[str]] | None:
    head = _HEAD.match(text, start)
    if head is None or (signature := signatures(head[1] or head[2])) is None:
        return None
    form, body_start = _ELEMENT_FORM if head.lastindex == 1 else _ATTRIBUTE_FORM, head.end()
    body_end = text.find(form.end, body_start, body_start + LOOKAHEAD)
    if body_end < 0:
        raw_arguments, body_end = _scan_arguments(text, body_start, form)
    else:
        raw_arguments = form.argument.findall(text, body_start, body_end)
    if (tail := form.tail.match(text, body_end)) is None:
        return None
    readers, arguments = signature.readers, {}
    try:
        for name, _, value in raw_arguments:
            if name in arguments or not name:
                return None
            arguments[name] = readers[name](value)
    except KeyError, ValueError:
        return None
    return signature.name, arguments, tail


def _scan_arguments(text: str, offset: int, form: _Form) -> tuple[list[tuple[str, str, str]], int]:
    raw_arguments = []
    while opening := form.opening.match(text, offset):
        name, layout, body_start = opening[1], opening[2] or "", opening.end()
        body_end = text.find("<", body_start) - len(layout)
        closing = layout + form.closing.format(name)
        if (
            body_end < body_start
            or not text.startswith(closing, body_end)
            or text.find("\r", body_start, body_end) >= 0
        ):
            break
        raw_arguments.append((name, layout, text[body_start:body_end]))
        offset = body_end + len(closing)
    space = _SPACE.match(text, offset)
    return raw_arguments, space.end() if space else offset
