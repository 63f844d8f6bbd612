"""Lexes the string literals and comments of a program, and decodes literals.

Pygments finds where a literal starts. Its tokens give neither the end nor the value reliably, so
those come from the language's `Syntax`.
"""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

lazy from pygments.lexers import get_lexer_by_name
lazy from pygments.token import Comment
lazy from pygments.token import String as Quoted

from migrate.files.source.generic.escapes import UnreadableStringError
from migrate.files.source.generic.languages import Language, Syntax
from migrate.files.source.string_values import MappedString, measure_indentation
from migrate.legacy import dialect
from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import SourceMap

_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_BRACKET_OR_STRING = compile_lazily(
    r"""[({\[]|(?P<closing>[)}\]])|"[^"\n]*"|'[^'\n]*'|`[^`]*`|\\."""
)
_CONDITIONAL_BLOCK = compile_lazily(
    rf"(?=[^<]{{0,200}}?(?:\s\?\s|&&|\bif\b))[\s\S]*?{dialect.DEFINITION.open_pattern}"
)
# The start of a comment or of a token that may span lines, or a brace that may be quoted.
_MARK = compile_lazily(r"""`|/[/*]|<!--|\#!|\\\r?\n|["'/][^\n"'/{}]*+[{}][^\n"'/]*+["'/]""")
_REST_OF_LINE = compile_lazily(r"(?:[^\n\\]++|\\\r?\n|\\)*+\n?")
_MULTILINE_DELIMITERS = {"/*": "*/", "`": "`"}
_MAX_PREFIX_LENGTH, _MAX_OPENING_LENGTH = 12, 100
# Each restart of the lexer copies the rest of the text.
_MAX_RESTARTS = 200


class StringLiteral(NamedTuple):
    """A string literal from `start` to `end`, and the range of its `body`.

    `trailer` is the code that follows a heredoc's opening on the same line.
    """

    syntax: Syntax
    start: int
    end: int
    body: Range
    trailer: str = ""


class LiteralTable:
    """An ordered sequence of literals, stored in arrays to save memory."""

    def __init__(self) -> None:
        self._syntaxes: list[Syntax] = []
        self._trailers: list[str] = []
        self._offsets = array("q")  # Four for each literal, in ascending order.

    def __len__(self) -> int:
        return len(self._syntaxes)

    def __getitem__(self, index: int) -> StringLiteral:
        syntax, trailer = self._syntaxes[index], self._trailers[index]
        start, body_start, body_end, end = self._offsets[4 * index : 4 * index + 4]
        return StringLiteral(syntax, start, end, (body_start, body_end), trailer)

    def append(self, literal: StringLiteral) -> None:
        self._syntaxes.append(literal.syntax)
        self._trailers.append(literal.trailer)
        self._offsets.extend((literal.start, *literal.body, literal.end))

    def iter_ranges(self) -> Iterator[Range]:
        return (
            (self._offsets[index], self._offsets[index + 3]) for index in range(0, 4 * len(self), 4)
        )

    def covers(self, offset: int) -> bool:
        return bisect_right(self._offsets, offset) % 4 != 0


class LexResult(NamedTuple):
    """The literals, comments and regular expressions in `extent`, each in source order."""

    literals: LiteralTable
    comments: list[Range]
    regexes: list[Range]
    extent: Range


def lex(text: str, language: Language | None, extent: Range) -> LexResult:
    """Lex the range `extent` of `text`. The result is empty if `language` is `None`."""
    lexed = LexResult(LiteralTable(), [], [], extent)
    if language:
        _lex_range(extent, extent[1], _LiteralReader(text, language), lexed)
    return lexed


def lex_marked_lines(text: str, language: Language) -> LexResult:
    """Lex only the lines of `text` that may have a comment, a multiline token or a quoted brace."""
    lexed, reader = (
        LexResult(LiteralTable(), [], [], (0, len(text))),
        _LiteralReader(text, language),
    )
    closing_ends = {
        opening: [match.end() for match in re.finditer(re.escape(closing), text)]
        for opening, closing in _MULTILINE_DELIMITERS.items()
    }
    position = 0
    while mark := _MARK.search(text, position):
        start = max(position, text.rfind("\n", position, mark.start()) + 1)
        line = _REST_OF_LINE.match(text, mark.start()) or mark
        # Pygments recognizes a multiline token only if it sees the closing delimiter.
        lookahead_ends = (
            ends[index]
            for opening, ends in closing_ends.items()
            if opening in line[0] and (index := bisect_right(ends, line.end())) < len(ends)
        )
        position = _lex_range(
            (start, line.end()), max([line.end(), *lookahead_ends]), reader, lexed
        )
    return lexed


def _lex_range(extent: Range, lookahead_end: int, reader: _LiteralReader, lexed: LexResult) -> int:
    """Lex the tokens that start in `extent` into `lexed`, and return the end of the last one."""
    position, stop = extent
    for _ in range(_MAX_RESTARTS):
        position = _lex_until_overrun((position, stop), lookahead_end, reader, lexed)
        if position >= stop:
            break
    return max(position, stop)


def _lex_until_overrun(
    extent: Range, lookahead_end: int, reader: _LiteralReader, lexed: LexResult
) -> int:
    """Lex `extent` into `lexed`. Return where to resume, which is earlier after an overrun."""
    origin, stop = extent
    literal_end = comment_end = origin
    for offset, kind, value in _iter_tokens(reader.text, (origin, lookahead_end), reader.language):
        start, end = origin + offset, origin + offset + len(value)
        if start < literal_end:
            if reader.text[literal_end:end].strip():
                return literal_end
        elif kind in Quoted.Regex:
            lexed.regexes.append((start, end))
        elif kind in Comment and value.startswith(("__END__", "__DATA__")):
            lexed.comments.append((start, len(reader.text)))  # Ruby and Perl stop parsing here.
            return len(reader.text)
        elif _is_comment(kind, value):
            lexed.comments.append((start, end))
            comment_end = end
        elif kind in Quoted and (literal := reader.read_literal(start, literal_end)):
            lexed.literals.append(literal)
            literal_end = literal.end
        if end >= stop or literal_end >= stop:
            break
    return max(stop, literal_end, comment_end)


def _is_comment(kind: Any, value: str) -> bool:
    if kind in Quoted.Doc:  # Python's docstrings are literals, and other languages' are comments.
        return not value.lstrip("rRuU").startswith(('"', "'"))
    return kind in Comment and kind not in Comment.Preproc and kind not in Comment.PreprocFile


@cache
def _get_lexer(names: str, *, is_inline: bool) -> Any:
    return get_lexer_by_name(names.split(maxsplit=1)[0], startinline=is_inline)


def _iter_tokens(text: str, extent: Range, language: Language) -> Iterator[tuple[int, Any, str]]:
    start, end = extent
    # The PHP lexer treats everything before `<?php` as HTML.
    lexer = _get_lexer(language.names, is_inline=start > 0 or "<?" not in text)
    tokens: Iterator[tuple[int, Any, str]] = lexer.get_tokens_unprocessed(f"{text[start:end]}\n")
    offset = 0  # A delegating lexer reports offsets relative to the delegated part.
    for _, kind, value in tokens:
        yield offset, kind, value
        offset += len(value)


class _LiteralReader:
    def __init__(self, text: str, language: Language) -> None:
        self.text, self.language = text, language
        openings = (syntax.opening.replace("?P<mark>", "?:") for syntax in language.syntaxes)
        self._any_opening = re.compile("|".join(f"({opening})" for opening in openings))
        self._unclosed: set[tuple[str, str]] = set()

    def read_literal(self, offset: int, min_offset: int) -> StringLiteral | None:
        """Read the literal whose opening contains `offset`, which may be after a prefix."""
        window = max(min_offset, offset - _MAX_PREFIX_LENGTH), offset + _MAX_OPENING_LENGTH
        openings = self._any_opening.finditer(self.text, *window)
        match = next((candidate for candidate in openings if candidate.end() > offset), None)
        if match is None or match.start() > offset or not match.lastindex:
            return None
        syntax = self.language.syntaxes[match.lastindex - 1]
        opening = re.compile(syntax.opening).match(self.text, match.start()) or match
        mark = opening.groupdict().get("mark") or ""
        if (syntax.opening, mark) in self._unclosed:
            return None
        read = self._read_heredoc if syntax.is_heredoc else self._read_quoted
        if (literal := read(syntax, opening, mark)) is None:
            self._unclosed.add((syntax.opening, mark))
        return literal

    def _read_heredoc(
        self, syntax: Syntax, opening: re.Match[str], mark: str
    ) -> StringLiteral | None:
        body_start = self.text.find("\n", opening.end()) + 1
        # Only PHP lets code follow the closing mark.
        last_line = re.compile(rf"(?m)^[ \t]*{mark}(?=[ \t]*(?:[;,)\]]|\r?$))")
        closing = last_line.search(self.text, body_start) if body_start else None
        if closing is None:
            return None
        trailer = self.text[opening.end() : body_start]
        return StringLiteral(
            syntax, opening.start(), closing.end(), (body_start, closing.start()), trailer
        )

    def _read_quoted(
        self, syntax: Syntax, opening: re.Match[str], mark: str
    ) -> StringLiteral | None:
        closing = syntax.closing.replace("{mark}", _CLOSING_BRACKETS.get(mark, mark))
        nested = re.escape(mark) if mark in _CLOSING_BRACKETS else "(?!)"
        delimiters = f"(?P<closing>{re.escape(closing)})|(?P<nested>{nested})"
        depth = 0
        for part, _ in _iter_special_parts(
            self.text, syntax, (opening.end(), len(self.text)), delimiters
        ):
            depth += {"nested": 1, "closing": -1}.get(part.lastgroup or "", 0)
            if depth < 0:
                return StringLiteral(
                    syntax, opening.start(), part.end(), (opening.end(), part.start())
                )
        return None


def decode_literal(text: str, literal: StringLiteral) -> MappedString:
    """Return the value of `literal` with interpolations unevaluated.

    Raise `UnreadableStringError` for an invalid escape or a conditional definition.
    """
    syntax, (start, end) = literal.syntax, literal.body
    margin_pattern = "(?!)"
    if syntax.is_dedented:
        # A closing quote on a separate line also limits the margin.
        margin = measure_indentation(
            text[start : end if syntax.is_heredoc else literal.end].removeprefix("\r")
        )
        margin_pattern = rf"(?<=\n)[ \t]{{1,{margin}}}" if margin else margin_pattern
    value = SourceMap()
    for part, part_end in _iter_special_parts(
        text, syntax, literal.body, f"(?P<layout>{margin_pattern})"
    ):
        if part.lastgroup == "interpolation":
            if _CONDITIONAL_BLOCK.match(text, part.end(), part_end):
                raise UnreadableStringError("it has a conditional interpolation")
            continue
        value.add(start, text[start : part.start()])
        if part.lastgroup == "escape":
            value.add(part.start(), syntax.escapes.decode(part[0]))
        start = part.end()
    value.add(start, text[start:end])
    return MappedString.from_source_map(value)


def _iter_special_parts(
    text: str, syntax: Syntax, body: Range, extra_pattern: str
) -> Iterator[tuple[re.Match[str], int]]:
    """Yield each escape, interpolation and `extra_pattern` match in `body`, with its end offset."""
    pairs = "|".join(map(re.escape, syntax.escapes.pairs)) or "(?!)"
    parts = re.compile(
        f"(?!{pairs})(?P<interpolation>{syntax.interpolation})"
        f"|(?P<escape>{syntax.escapes.pattern})|{extra_pattern}"
    )
    position, end = body
    while part := parts.search(text, position, end):
        position = part.end()
        if part.lastgroup == "interpolation":
            position = _find_interpolation_end(text, position, end)
        yield part, position


def _find_interpolation_end(text: str, start: int, end: int) -> int:
    depth = 1
    for token in _BRACKET_OR_STRING.finditer(text, start, end):
        depth += -1 if token["closing"] else token[0] in _CLOSING_BRACKETS
        if not depth:
            return token.end()
    return end
