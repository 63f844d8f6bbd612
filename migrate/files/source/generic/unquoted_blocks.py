"""Finds legacy blocks outside string literals, and in files of unknown type.

Such a block is read only if it contains nothing that could be an escape or a closing quote.
"""

import re
from collections.abc import Callable, Iterator

from migrate.files.source.comments import COMMENT_PREFIX
from migrate.legacy import dialect
from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily

_BLOCKS = dialect.BLOCKS | dialect.EARLIER_DEFINITION
_WRAPPERS = dialect.JSON_DEFINITIONS
_OPENING = compile_lazily(
    rf"(?:<|\\+u003c){dialect.NAMESPACE}{_BLOCKS.pattern}(?:>|\\+u003e| name=)"
    rf"|{_WRAPPERS.open_pattern}(?=\s*{dialect.JSON_DEFINITION.open_pattern})",
    re.IGNORECASE,
)
_CLOSING = compile_lazily(rf"{(_BLOCKS | _WRAPPERS).close_pattern}", re.IGNORECASE)
_NEXT_TAG = compile_lazily(r"\s*<")
_COMMENT_LINE = compile_lazily(rf"{COMMENT_PREFIX}(?:(?<= )|\Z)")
_ESCAPE_OR_QUOTE = compile_lazily(
    r"""\\ | "" (?![,}\]]) | \w''\w
    | >[ \t]*["'`][ \t]*[-+.,&;)]*[ \t\r]*$ | ^[^<\n]{0,40}["'`][ \t]*<
    | ["'`][ \t]*(?:\+{1,2}|\.\.|&|\|\||<>)\s | \s(?:\+{1,2}|\.\.?|&|\|\||<>)[ \t]*["'`]""",
    re.VERBOSE | re.MULTILINE,
)
_MAX_LINE_PREFIX_LENGTH = 200
# No legacy writer capitalizes a one-word tag, but types and JSX components are named so.
_CLASS_NAME_TAG = compile_lazily(r"<[A-Z][a-z]+\b(?!:)")
_TYPE_ARGUMENT = compile_lazily(r"(?:(?<=\w)(?<!\\[nrt])|(?<=::))<\w+>")
_BLOCK_CONTENT = compile_lazily(
    rf"""(?ix) (?:<\w+[^<>]{{0,300}}> (?:[\s"'+]|\\+[nrt])* ){{1,2}}
    (?: <{dialect.NAMESPACE}(?:\w+_|invoke\b|parameter\b|{dialect.NAME.pattern}>[^<{{])
    | {dialect.JSON_START}(?:\s|\\+[nrt])*\\*" )"""
)


def is_code_syntax(text: str, offset: int, *, is_known_code: bool = False) -> bool:
    """Return whether the tag at `offset` is a type argument, a cast or a JSX element.

    Unless `is_known_code`, the tag may be in a prompt, so block content after it takes priority.
    """
    is_class_name = _CLASS_NAME_TAG.match(text, offset)
    if is_class_name and is_known_code:
        return True
    is_candidate = is_class_name or _TYPE_ARGUMENT.match(text, offset)
    return bool(is_candidate) and not _BLOCK_CONTENT.match(text, offset)


def iter_blocks(text: str, is_skipped: Callable[[int], bool]) -> Iterator[tuple[Range, bool]]:
    """Yield the range of each run of blocks in `text`, and whether it has a comment prefix.

    A block is ignored if `is_skipped` accepts its offset.
    """
    position = 0
    while opening := _OPENING.search(text, position):
        start, position = opening.span()
        if is_skipped(start):
            continue
        line_prefix = text[max(0, start - _MAX_LINE_PREFIX_LENGTH) : start].rpartition("\n")[2]
        if comment_prefix := _COMMENT_LINE.match(line_prefix):
            start -= len(line_prefix)
            position = max(position, _find_comment_end(text, start, comment_prefix[0].strip()))
        else:
            position = _find_blocks_end(text, position)
        yield (start, position), bool(comment_prefix)


def is_verbatim(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` has no possible escape or string delimiter."""
    return not _ESCAPE_OR_QUOTE.search(text[start:end])


def _find_comment_end(text: str, position: int, comment_prefix: str) -> int:
    comment_line = re.compile(rf"[ \t]*{re.escape(comment_prefix)}[^\n]*\n?")
    while line := comment_line.match(text, position):
        position = line.end()
    return position


def _find_blocks_end(text: str, start: int) -> int:
    """Return the end offset of the consecutive blocks that begin at `start`."""
    closing = _CLOSING.search(text, start)
    end = len(text)
    while closing:
        end = closing.end()
        closing = _CLOSING.search(text, end) if _NEXT_TAG.match(text, end) else None
    return end
