"""Split prose into sentences and headings, in linear time."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from migrate.legacy.dialect import DISTINCTIVE, NAMESPACE
from migrate.legacy.parse.elements.content import COMMENT_MASK
from migrate.text.patterns import compile_lazily
lazy from migrate.legacy.classify.languages.registry import LANGUAGES

BLANK_LINE = compile_lazily(r"\n[ \t\r]*\n")
ROLE_NAME = "(?i:system|developer|user|human|assistant)"

_LINE_END = r"(?=[ \t\r]*+(?:\n|\Z))"
# A tag of the format is a word of its sentence, and any other tag may delimit one.
_TAG_NAME = rf"(?!{NAMESPACE}(?i:{DISTINCTIVE.pattern})\b)[^\W\d][^<>\n]{{0,300}}+>"
_STATEMENT = (
    r"\{%[^%\n]{0,300}+%\}|\{\{~?(?:[\#/^]|else\b)[^{}\n]{0,300}+\}\}|<%(?![=-])[^%]{0,300}+%>"
)
_COMMENT = r"<!--(?:(?!<!--)[\s\S])*?-->|\{\#(?:(?!\{\#)[\s\S])*?\#\}"
_PLACEHOLDER_LINE = rf"(?:\$?\{{\{{?[^{{}}\n]{{1,200}}+\}}\}}?){_LINE_END}"
_FENCE = r"(?:```|~~~)[`~]*+[\w+-]*+"
_RULE_LINE = rf"[-=*_]{{3,}}+{_LINE_END}"
_ROLE_LABEL = rf"(?:\#+[ ]?)?{ROLE_NAME}:{_LINE_END}"
_LIST_MARKER = r"(?:[-*+•>|]|\d{1,3}[.)]|\(\d{1,3}\))[ \t]++|・|\d{1,3}、"

# The whitespace and markup between sentences.
_SEPARATOR = compile_lazily(
    rf"""(?x)(?: \s++ | </{_TAG_NAME} | <{_TAG_NAME}(?![ ][a-z]) | {_STATEMENT} | {_FENCE}
    | {_RULE_LINE} | {_ROLE_LABEL} )*+"""
)
_MARKER = compile_lazily(rf"(?P<level>\#{{1,6}})[ \t]++|(?:{_LIST_MARKER})++")
_UNIT = compile_lazily(rf"{_COMMENT}|(?:\*\*|==)[^\n]{{1,200}}(?:\*\*|==):?{_LINE_END}")
_FIRST_NAME = r"(?:[a-z_]|[A-Z][a-z]++[A-Z_\d])[\w-]*+"  # Not a capitalized word.
# A line with only a placeholder, or with the tool names that a conversion wrote.
_VALUE_LINE = compile_lazily(
    rf"{_PLACEHOLDER_LINE}|{_FIRST_NAME}(?:, [\w-]++)*+(?=[ \t\r]*+\n[ \t]*+[^a-z])", re.ASCII
)
_HEADING_TEXT = compile_lazily(r"[^\n]*")
# A short line that is bold or in title brackets, and is no sentence.
_TITLE_LINE = compile_lazily(
    rf"(?:\*\*[^\n*.:!?。：]{{1,40}}\*\*|==++[^\n=]{{1,60}}==++|【[^\n】]{{1,40}}】){_LINE_END}"
)
_TITLE_LINE_LEVEL = 7  # Below every Markdown heading.
_UNDERLINE = compile_lazily(rf"[^\n]{{1,80}}+\n[ \t]*+(?:(?P<first_level>===+)|---+){_LINE_END}")
_ABBREVIATION = (
    r"(?<!\b\w\.\w\.)(?<!\b[^\W\d]\.)(?<!\b(?:Dr|Mr|Ms|vs|Nr|Sr)\.)(?<!\b(?:Mrs|bzw|ggf)\.)"
)
_WORD = compile_lazily(r"\w")
_UNINDENTED_LINE = compile_lazily(r"\n\S")


class Segment(NamedTuple):
    """A sentence or a heading, which a list or heading marker may precede at `marker_start`.

    A boundary is not certain if it may be inside a sentence, as a line break may.
    """

    start: int
    end: int
    marker_start: int
    heading_level: int = 0
    is_list_item: bool = False
    has_certain_start: bool = True
    has_certain_end: bool = True


@cache
def _compile_boundary() -> re.Pattern[str]:
    """Compile the pattern of a sentence's end. The group `terminator` belongs to the sentence."""
    openers = "|".join(filter(None, (language.sentence_openers for language in LANGUAGES)))
    return re.compile(
        rf"""(?=[.!?。！？:：\n<{{{COMMENT_MASK}]) (?:
          (?P<terminator>
              (?: [.!?]{_ABBREVIATION}["'”’)*_]{{0,5}}+(?=\s|\Z|</) | (?<=[^\x00-\x7f])[!?] )
            | [。！？][」』）”*]{{0,5}}+
            | [:：][*_]{{0,3}}+{_LINE_END} )
        | \n[ \t\r]*+ (?: \n | {_LIST_MARKER} | \#{{1,6}}[ \t] | {_FENCE} | {_RULE_LINE}
                        | {_ROLE_LABEL} | </?{_TAG_NAME}(?![ ][a-z]) | <!-- )
        | (?<=[^\s>])</{_TAG_NAME}(?=[ \t\r]*+(?:[\n<]|\Z))
        | (?P<uncertain> {_STATEMENT} | {COMMENT_MASK}
            | (?<![,;(–—-])(?<![,;(–—-]\r)\n[ \t]*+(?:(?:{openers})[ ,]|{_PLACEHOLDER_LINE}) ) )""",
        re.VERBOSE,
    )


def iter_segments(text: str, start: int, end: int) -> Iterator[Segment]:
    """Yield the sentences and headings of `text` from `start` to `end`."""
    offset, is_list_item, is_certain = start, False, True
    while (marker_start := _match_end(_SEPARATOR, text, offset, end)) < end:
        starts_line = offset == start or text.find("\n", offset, marker_start) >= 0
        marker = _MARKER.match(text, marker_start, end) if starts_line else None
        text_start = marker.end() if marker else marker_start
        level = len(marker["level"] or "") if marker else 0
        if marker or _UNINDENTED_LINE.search(text, offset, marker_start + 1):
            is_list_item = bool(marker) and not level
        follows_paragraph = offset == start or bool(BLANK_LINE.search(text, offset, marker_start))
        # After a period, a lowercase word may continue the sentence, as it does after "approx."
        may_continue = text[offset - 1 : offset] == "." and (
            text[text_start : text_start + 1].islower()
            or (text[offset - 2].isdigit() and not starts_line)
        )
        has_certain_start = follows_paragraph or bool(marker) or (is_certain and not may_continue)
        if level:
            offset, is_certain = _match_end(_HEADING_TEXT, text, text_start, end), True
        elif starts_line and not marker and (title := _TITLE_LINE.match(text, text_start, end)):
            offset, is_certain, level = title.end(), True, _TITLE_LINE_LEVEL
        elif (
            follows_paragraph and not marker and (title := _UNDERLINE.match(text, text_start, end))
        ):
            offset, is_certain, level = title.end(), True, 1 if title["first_level"] else 2
        else:
            offset, is_certain = _find_sentence_end(text, text_start, end)
        offset = (
            text_start + len(text[text_start:offset].rstrip())
            if offset > text_start
            else text_start
        )
        if _WORD.search(text, text_start, offset):
            yield Segment(
                text_start, offset, marker_start, level, is_list_item, has_certain_start, is_certain
            )


def _match_end(regex: re.Pattern[str], text: str, start: int, end: int) -> int:
    match = regex.match(text, start, end)
    return match.end() if match else start


def _find_sentence_end(text: str, start: int, end: int) -> tuple[int, bool]:
    """Return the end of the sentence at `start`, and whether that boundary is certain."""
    if unit := _UNIT.match(text, start, end):
        return unit.end(), True
    if line := _VALUE_LINE.match(text, start, end):
        return line.end(), False
    boundary = _compile_boundary().search(text, min(start + 1, end), end)
    if not boundary:
        return end, True
    return boundary.end() if boundary["terminator"] else boundary.start(), not boundary["uncertain"]
