"""Recognizes a text that holds several prompts, whose tools must not be pooled."""

from bisect import bisect_right
from itertools import pairwise

from migrate.codemod.eligibility.xml_structure import has_sibling_prompts
from migrate.findings.positions import TextRange, get_start_offset
from migrate.legacy.classify.persona import has_persona
from migrate.legacy.dialect import CALL
from migrate.legacy.read.result import ReadResult
from migrate.text.edits import RangeIndex
from migrate.text.patterns import compile_lazily

_MARKDOWN_ROW = compile_lazily(r"(?m)^[ \t]*\|.*\|[ \t\r]*$")
# The line under the column names, as database clients print it.
_COLUMN_RULER = compile_lazily(r"(?m)^[+|]?-++(?:\+-++)++[+|]?[ \r]*$")
_SECTION_START = compile_lazily(r"(?m)^(?:#{1,6} |[-=*_]{3})")
_CALL_START = compile_lazily(CALL.open_pattern)


def has_several_prompts(text: str, read_result: ReadResult) -> bool:
    """Return whether `text` has definitions in several rows, XML elements or whole prompts."""
    offsets = [get_start_offset(tool.span) for tool in read_result.definitions.tools]
    if len(offsets) < 2:
        return False
    rows = RangeIndex(row.span() for row in _MARKDOWN_ROW.finditer(text))
    is_under_ruler = _COLUMN_RULER.search(text, 0, offsets[0]) and any(
        "|" in text[text.rfind("\n", previous, offset) + 1 or offset : offset]
        for previous, offset in pairwise(offsets)
    )
    return (
        bool(is_under_ruler)
        or any(map(rows.covers, offsets))
        or has_sibling_prompts(text, read_result.occurrences)
        or _has_prompt_sections(text, read_result)
    )


def _has_prompt_sections(text: str, read_result: ReadResult) -> bool:
    """Return whether two sections with definitions each have a persona, or each a skeleton."""
    spans = [
        (occurrence.kind, occurrence.span)
        for occurrence in read_result.occurrences
        if isinstance(occurrence.span, TextRange)
    ]
    definitions = sorted(span[:2] for kind, span in spans if kind == "definition")
    headings = (
        _SECTION_START.search(text, end, start) for (_, end), (start, _) in pairwise(definitions)
    )
    starts = [0, *(heading.start() for heading in headings if heading)]
    skeleton_sections = {
        bisect_right(starts, span.start)
        for kind, span in spans
        if kind == "instructions" and _CALL_START.search(text, span.start, span.end)
    }
    personas = (has_persona(text[start:end]) for start, end in pairwise([*starts, len(text)]))
    return len(starts) > 1 and (len(skeleton_sections) > 1 or sum(personas) > 1)
