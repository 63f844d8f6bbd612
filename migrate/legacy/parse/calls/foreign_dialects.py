"""Find complete calls in other vendors' dialects, which are reported but not converted."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from migrate.legacy import dialect
from migrate.legacy.dialect import HERMES_CALL, LANGCHAIN_INPUT, LANGCHAIN_TOOL, QWEN_CALL
from migrate.legacy.parse.elements.content import find_literal_end
from migrate.legacy.values.literals import read_literal
from migrate.text.patterns import compile_lazily

_TOOL = r"[\w.:/-]{1,128}"
_START = compile_lazily(
    rf"""<(?: (?P<hermes>{HERMES_CALL.name}>)(?=\s*\{{)
       | {QWEN_CALL.name}=(?P<qwen>{_TOOL})>
         (?=\s*(?:<{dialect.QWEN_ARGUMENT.name}=|{QWEN_CALL.close}))
       | {LANGCHAIN_TOOL.name}>\s*(?P<langchain>{_TOOL})\s*{LANGCHAIN_TOOL.close}
         \s*{LANGCHAIN_INPUT.open} )""",
    re.VERBOSE,
)
_QWEN_END = compile_lazily(rf"({QWEN_CALL.close})|<{QWEN_CALL.name}=")
# LangChain's stop sequence removes the closing tag.
_LANGCHAIN_END = compile_lazily(rf"({LANGCHAIN_INPUT.close}|\Z)|{LANGCHAIN_INPUT.open}")


class ForeignCall(NamedTuple):
    """The range of a call of `tool` in another vendor's `dialect`."""

    start: int
    end: int
    dialect: str
    tool: str


def find_foreign_calls(text: str) -> Iterator[ForeignCall]:
    """Yield the complete Hermes, Qwen and LangChain XML agent calls in `text`."""
    position = 0
    while opening := _START.search(text, position):
        if opening["hermes"]:
            call = _parse_hermes_call(text, opening)
        elif opening["qwen"]:
            call = _parse_delimited_call(_QWEN_END, text, opening, "Qwen or OpenHands")
        else:
            call = _parse_delimited_call(_LANGCHAIN_END, text, opening, "LangChain's XML agent")
        position = call.end if call else opening.end()
        if call:
            yield call


def _parse_hermes_call(text: str, opening: re.Match[str]) -> ForeignCall | None:
    end = find_literal_end(text, opening.end())
    if not text.startswith(HERMES_CALL.close, end):
        return None
    try:
        body = read_literal(text[opening.end() : end])
    except ValueError:
        return None
    if not isinstance(body, dict) or "arguments" not in body or not body.get("name"):
        return None
    return ForeignCall(opening.start(), end + len(HERMES_CALL.close), "Hermes", str(body["name"]))


def _parse_delimited_call(
    end_pattern: re.Pattern[str], text: str, opening: re.Match[str], vendor: str
) -> ForeignCall | None:
    end = end_pattern.search(text, opening.end())
    if end is None or end[1] is None:
        return None
    return ForeignCall(opening.start(), end.end(), vendor, opening["qwen"] or opening["langchain"])
