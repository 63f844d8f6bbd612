"""Distinguishes a text that quotes the format as code, as documentation does, from a prompt."""

from collections.abc import Sequence

from migrate.findings.positions import TextRange
from migrate.legacy.read.result import LegacyOccurrence
from migrate.text.edits import Range, RangeIndex
from migrate.text.patterns import compile_lazily

# Markdown's indented code follows a blank line. After a tag, indentation only shows nesting.
_INDENTED_CODE = compile_lazily(
    r"(?m)^(?:#.*\n|\S(?:.*[^>\s])?[ \t\r]*\n[ \t\r]*\n)((?:(?: {4}|\t).*\n?|[ \t\r]*\n)+)"
)
_HTML_QUOTE = compile_lazily(r"(?i)<(/?)(?:pre|code|blockquote)(?:\s[^<>]*)?>")


def is_format_quoted(
    text: str, uses: Sequence[LegacyOccurrence], *, may_indent_code: bool = False
) -> bool:
    """Return whether `text` quotes all of its `uses`, or any but instructions and examples."""
    ranges = _find_html_quotes(text)
    if may_indent_code:
        ranges += (block.span(1) for block in _INDENTED_CODE.finditer(text))
    code = RangeIndex(ranges)
    quoted = [use.kind for use in uses if _is_quoted(use, text, code)]
    is_all_quoted = bool(uses) and len(quoted) == len(uses)
    return is_all_quoted or any(kind not in ("instructions", "example") for kind in quoted)


def _is_quoted(use: LegacyOccurrence, text: str, code: RangeIndex) -> bool:
    if "fence" in use.quoted_by or "code" in use.quoted_by:
        return True
    span = use.span
    if not isinstance(span, TextRange):
        return False
    # Next to an escaped line break, a block is in a string literal, as in a log or a dump.
    is_in_literal = text.endswith("\\n", 0, span.start) or text.startswith("\\n", span.end)
    return is_in_literal or code.covers(span.start)


def _find_html_quotes(text: str) -> list[Range]:
    ranges: list[Range] = []
    open_offsets: list[int] = []
    for tag in _HTML_QUOTE.finditer(text):
        if not tag[1]:
            open_offsets.append(tag.start())
        elif open_offsets:
            ranges.append((open_offsets.pop(), tag.end()))
    return ranges
