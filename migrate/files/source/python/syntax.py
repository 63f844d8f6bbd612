"""Parses Python source without running it, and converts node positions to offsets."""

import ast
import re
import threading
import warnings
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from migrate.text.patterns import compile_lazily

_QUOTE_OR_COMMENT = compile_lazily(r"""\#[^\r\n]*|"{3}|'{3}|["']""")
_PREFIX = compile_lazily(r"(?i)(?<!\w)[rbuft]{1,2}\Z")
_BODY_ENDS = {
    quote: compile_lazily(
        rf"\\\r\n|\\.|({quote}{'' if quote[1:] else '|$'})", re.DOTALL | re.MULTILINE
    )
    for quote in ('"', "'", '"""', "'''")
}
_MODULE_NAME = "migrate_parsed_source"
_WARNINGS_LOCK = threading.Lock()


class Token(NamedTuple):
    """A string literal that starts at its opening `quote`, or a comment if `quote` is empty."""

    start: int
    end: int
    prefix: str
    quote: str


def iter_strings_and_comments(code: str, start: int = 0, end: int | None = None) -> Iterator[Token]:
    """Yield the strings and comments of `code`. Unlike `tokenize`, accept syntax errors."""
    end = len(code) if end is None else end
    while opening := _QUOTE_OR_COMMENT.search(code, start, end):
        token = read_token(code, opening, end)
        yield token
        start = token.end


def read_token(code: str, opening: re.Match[str], end: int) -> Token:
    """Read the string or comment that starts with the match `opening`."""
    start, quote = opening.start(), opening[0]
    if quote.startswith("#"):
        return Token(start, opening.end(), "", "")
    prefix = _PREFIX.search(code, max(0, start - 2), start)
    closings = (
        match
        for match in _BODY_ENDS[quote].finditer(code, opening.end(), end)
        if match[1] is not None
    )
    closing = next(closings, None)
    return Token(
        start, closing.end() if closing else end, prefix[0].lower() if prefix else "", quote
    )


def parse_module(code: str) -> ast.Module | None:
    """Return the syntax tree of `code`, or `None` if this version of Python cannot parse it.

    The parser warns of invalid escapes, such as `"\\d"`. The filter that silences it matches this
    parse alone, and is removed afterwards.
    """
    with _WARNINGS_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=_MODULE_NAME)
        try:
            return ast.parse(code, module=_MODULE_NAME)
        except SyntaxError, ValueError, RecursionError, MemoryError:
            return None


class SourceText:
    """Converts the line and column of a node to an offset in `code`."""

    def __init__(self, code: str) -> None:
        self.code = code
        self._lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", code)
        self._line_starts = array("q", accumulate(map(len, self._lines), initial=0))
        self._byte_columns: dict[int, array[int]] = {}

    def get_start(self, node: ast.expr | ast.keyword | ast.stmt) -> int:
        return self._compute_offset(node.lineno, node.col_offset)

    def get_end(self, node: ast.expr | ast.stmt) -> int:
        return self._compute_offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def get_line_number(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def _compute_offset(self, line_number: int, column: int) -> int:
        """Return the offset of `column`, which `ast` counts in UTF-8 bytes."""
        line = self._lines[line_number - 1]
        if not line.isascii():
            if line_number not in self._byte_columns:
                widths = (len(character.encode()) for character in line)
                self._byte_columns[line_number] = array("q", accumulate(widths, initial=0))
            column = bisect_left(self._byte_columns[line_number], column)
        return self._line_starts[line_number - 1] + column
