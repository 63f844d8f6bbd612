"""Markdown prompts, whose code fences may contain source code with further prompts."""

import re
from collections.abc import Iterator

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import Document, Excerpt, InactiveExcerpt, create_embedded_excerpt
from migrate.files.formats.front_matter import read_with_front_matter
from migrate.files.source.comments import strip_comment_prefixes
from migrate.findings.positions import TextRange
from migrate.legacy import dialect
from migrate.text.patterns import compile_lazily
lazy from migrate.files.source import generic

_CODE_FENCE = compile_lazily(r"^[ \t]*```(?!html)(\w+)[ \t\r]*\n(.*?)(?:```|\Z)", re.M | re.S)
_QUOTED_LINE = compile_lazily(r"(?m)^>.*\n?")
_BLOCK = compile_lazily(rf"(?i){(dialect.BLOCKS | dialect.EARLIER_DEFINITION).open_pattern}")


def read(text: str, *, with_prose: bool = False) -> Document:
    document = read_with_front_matter(text, with_prose=with_prose)
    excerpts, inactive = list(document.excerpts), list(_iter_quotations(text))
    for fence in _CODE_FENCE.finditer(text):
        if LEGACY.matches_text(fence[2]) and (program := _read_fenced_program(fence)):
            excerpts += (excerpt for excerpt in program.excerpts if not _is_verbatim(excerpt, text))
            inactive += program.inactive
    return document._replace(excerpts=excerpts, inactive=inactive)


def _read_fenced_program(fence: re.Match[str]) -> Document | None:
    language = generic.get_language(fence[1])
    start = fence.start(2)
    return language and generic.read_language(fence[2], language).map_offsets(
        lambda offset: start + offset
    )


def _is_verbatim(excerpt: Excerpt, text: str) -> bool:
    """Return whether the blocks of `excerpt` are unescaped in `text`, which then covers them."""
    block = _BLOCK.search(excerpt.source) if isinstance(excerpt.source, str) else None
    if block is None:
        return isinstance(excerpt.source, str)
    # The file may indent lines differently, so only the tag and one character are compared.
    prefix = excerpt.source[block.start() : block.end() + 1].rstrip("\r")
    offset = excerpt.locate(TextRange(*block.span()))
    return text[offset : offset + len(prefix) + 1].replace("\r", "").startswith(prefix)


def _iter_quotations(text: str) -> Iterator[InactiveExcerpt]:
    ranges: list[tuple[int, int]] = []
    for line in _QUOTED_LINE.finditer(text):
        start = ranges.pop()[0] if ranges and ranges[-1][1] == line.start() else line.start()
        ranges.append((start, line.end()))
    for start, end in ranges:
        if LEGACY.matches_text(text[start:end]):
            yield InactiveExcerpt(
                create_embedded_excerpt(strip_comment_prefixes(text, start, end)), "a quotation"
            )
