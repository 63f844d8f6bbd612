"""A stored text, normalized for scanning and for extracting its prose."""

import re
from collections.abc import Iterable
from functools import cached_property

from migrate.findings.positions import JsonPath
from migrate.legacy.dialect import DEFINITION, MARKER_WORD, MARKERS
from migrate.legacy.parse.elements.content import COMMENT_MASK, unescape_xml
from migrate.legacy.parse.markup import Markup
from migrate.text.edits import Edit
from migrate.text.patterns import compile_lazily
lazy from migrate.legacy.escapes import escape_xml

_DECLARATION = compile_lazily(r"\s*<\?xml\s[^<>]*\?>", re.IGNORECASE)
# PHP has the syntax of a processing instruction, but its branches decide which tools are live.
_CDATA_OR_COMMENT = compile_lazily(
    r"(?s)<!\[CDATA\[.*?(?:\]\]>|\Z)|(<!--.*?(?:-->|\Z)|<\?(?!php\b|[=\s]).*?(?:\?>|\Z))"
)
_INDENTED_MARKER = compile_lazily(rf"\n +{MARKER_WORD}:")
_FIRST_INDENT = compile_lazily(r"(?:[ \t\r]*\n)*([ \t]*)")


class StoredSource(Markup):
    """Markup that, if it `is_document`, may have a BOM, any line endings and a margin.

    Otherwise it is a string in a request, and is not normalized.
    """

    def __init__(
        self, text: str, *, escaped: bool, path: JsonPath = (), is_document: bool = True
    ) -> None:
        self.is_document = is_document
        self.line_end = "\r\n" if "\r" in text and "\r\n" in text else "\n"
        self.margin = ""
        if is_document:
            # Each replacement preserves the length, and therefore all offsets.
            if "\r" in text and "\n" not in text:
                text, self.line_end = text.replace("\r", "\n"), "\r"
            self.margin = _detect_margin(text.removeprefix("\ufeff"))
            if text.startswith("\ufeff"):
                text = "\n" + text[1:]
        super().__init__(text, escaped=escaped, path=path)
        if _DECLARATION.match(text):
            matches = filter(_is_closed_comment, _CDATA_OR_COMMENT.finditer(text))
            self.masked_comments = [(match.start(), match[0]) for match in matches]
            self.text, self.escaped = _CDATA_OR_COMMENT.sub(_mask_comment, text), True

    @cached_property
    def last_definition_end(self) -> int:
        """The offset of the last closing tag of a definition, or -1."""
        return self.text.rfind(DEFINITION.close)

    def extract_prose(self, start: int, end: int, edits: Iterable[Edit] = ()) -> str:
        """Return the normalized text from `start` to `end`, with `edits` applied."""
        parts: list[str] = []
        for edit in edits:
            parts += self._normalize_range(start, edit.start), edit.text
            start = max(start, edit.end)
        return ("".join(parts) + self._normalize_range(start, end)).strip()

    def adapt_edit(self, edit: Edit) -> Edit:
        """Convert `edit` to this text's escaping, line endings and indentation."""
        if not (text := edit.text):
            return edit
        if self.escaped:
            text = escape_xml(text)
        return Edit(edit.start, edit.end, text.replace("\n", self.line_end + self.margin))

    def _normalize_range(self, start: int, end: int) -> str:
        text = self.text[start:end]
        if self.is_document and self.line_end != "\n":
            text = text.replace("\r\n", "\n")
        if self.margin:
            text = text.replace("\n" + self.margin, "\n")
            if self.text[start - 1 : start] == "\n":
                text = text.removeprefix(self.margin)
        return unescape_xml(text.replace(COMMENT_MASK, "")) if self.escaped else text


def _is_closed_comment(match: re.Match[str]) -> bool:
    return bool(match[1]) and match[1].endswith(("-->", "?>"))


def _mask_comment(match: re.Match[str]) -> str:
    return COMMENT_MASK * len(match[0]) if _is_closed_comment(match) else match[0]


def _detect_margin(text: str) -> str:
    first_indent = _FIRST_INDENT.match(text)
    if first_indent and not first_indent[1]:
        # The first line may directly follow the quotes. The markers then determine the margin.
        is_indented = any(
            f" {marker}" in text for marker in MARKERS.values()
        ) and _INDENTED_MARKER.search(text)
        if not is_indented:
            return ""
        text = text.lstrip().partition("\n")[2]
    indents = (line[: len(line) - len(line.lstrip())] for line in text.split("\n") if line.strip())
    return min(indents, key=len, default="")
