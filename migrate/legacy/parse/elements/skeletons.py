"""Find the end of a skeleton, and the user's comments and prose inside it."""

import re
from collections.abc import Iterator

from migrate.legacy import dialect
from migrate.legacy.dialect import CALL, CALLS, NAMESPACE, TOOL_NAME
from migrate.legacy.parse.elements.content import COMMENT_MASK
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Skeleton
from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily

_MAX_SKELETON_LENGTH = 1500
_OTHER_BLOCKS = (
    CALLS | dialect.RESULTS | dialect.EARLIER_RESULT | dialect.DEFINITIONS | dialect.DEFINITION
)
_DELIMITER = compile_lazily(
    rf"""(?P<wrapper>{CALLS.close_pattern}) | (?P<call>{CALL.close_pattern})
    | {_OTHER_BLOCKS.open_pattern}                                    # Another block,
    | (?:{TOOL_NAME.open}|{CALL.pattern}\s+name=["'])[\w.-]+[<"']     # a real call,
    | \n[ \t\r]*\n\s*[^\s<.…$]                                        # or a paragraph of prose.""",
    re.IGNORECASE | re.VERBOSE,
)
_CALL_CHILD_TAG = (
    rf"{NAMESPACE}{(dialect.ARGUMENTS | dialect.ARGUMENT | TOOL_NAME).pattern}\b[^<>]*"
)
_UNCLOSED = compile_lazily(
    rf"(?:\s*(?:</?(?:\$\w+|{_CALL_CHILD_TAG})>|\$\w+|\.\.\.|…))*", re.IGNORECASE
)

_COMMENT_OR_TAG = compile_lazily(
    rf"(?s)(?P<comment><!--(?:(?!<!--).)*?-->|{COMMENT_MASK}+)|</?[^\s<>!=\d][^<>]*>"
)
_FILLER = r"(?:\s|\$[A-Z][A-Z_0-9]*\b|\.\.\.|…)"
_LEADING_FILLER = compile_lazily(rf"{_FILLER}*")
# Placeholder content for a name or a value: `value1`, `{x}`, `参数值`, `f($ARGS)`.
_PLACEHOLDER_VALUE = compile_lazily(r"[!-~]+|\{+[^{}]*\}+|\w{1,6}|\$\w+|[$\w{}]+\([^()]*\)")
# A short placeholder phrase for a tool name or output: `[tool name]`, `result goes here`.
_NAME_OR_OUTPUT = compile_lazily(
    rf"\s*[^<.!?。！？\n]{{1,40}}\s*{(dialect.ANY_NAME | dialect.OUTPUT).close_pattern}",
    re.IGNORECASE,
)

# A name made only of these words, such as `name_of_tool` or `工具名称`, stands for any tool.
_TOOL_NOUN = compile_lazily(
    "(?:tool|function|werkzeugs?|funktions?|outil|fonction|herramienta|funci[oó]n|ferramenta"
    "|fun[cç][aã]o|工具|函[数數式]|ツール|関数|도구|함수)[的の]?(?:name|名[称稱字前]?|이름|명)?"
)
_NAME_WORD = compile_lazily("the|your|a|of|name|here|to|call|de[rs]?|nom|l|la|nombre|nome|da|이름")
_WORD = compile_lazily(r"[^\W\d_]+")
_ELLIPSIS = compile_lazily(r">\s*+(?:\.\.\.|…)\s*+<")


def is_generic_name(name: str) -> bool:
    """Return whether `name` only says "the tool's name", in one of the known languages."""
    words = [word for word in _WORD.findall(name.lower()) if not _NAME_WORD.fullmatch(word)]
    return bool(words) and all(map(_TOOL_NOUN.fullmatch, words))


def read_elided_skeleton(markup: Markup, start: int, position: int) -> Skeleton | None:
    """Return the result of `read_call_skeleton` if it has an ellipsis between two tags."""
    skeleton = read_call_skeleton(markup, start, position)
    return skeleton if _ELLIPSIS.search(markup.text, start, skeleton.end) else None


def read_call_skeleton(markup: Markup, start: int, position: int) -> Skeleton:
    """Parse the call skeleton at `start`, which has been consumed up to `position`."""
    return create_skeleton(markup.text, start, _find_end(markup, start, position))


def create_skeleton(text: str, start: int, end: int) -> Skeleton:
    """Create the skeleton node for `text[start:end]`."""
    return Skeleton(start, end, tuple(_iter_comment_ranges(text, start, end)))


def _find_end(markup: Markup, start: int, position: int) -> int:
    """Return the end of the wrapper or else of the call, unless other content precedes it."""
    text, end = markup.text, None
    for delimiter in _DELIMITER.finditer(text, position, position + _MAX_SKELETON_LENGTH):
        if not delimiter.lastgroup:
            break
        if delimiter["wrapper"]:
            # Prose between the call and the wrapper's closing tag may only mention that tag.
            gap = "" if end is None else text[end : delimiter.start()].rstrip(" \t")
            if gap.strip()[:1] in "<.…" or gap.endswith("\n"):
                end = delimiter.end()
            break
        if end is not None and text[end : delimiter.start()].strip()[:1] not in "<.…":
            break
        end = delimiter.end()
    else:
        if position + _MAX_SKELETON_LENGTH > len(text):
            markup.mark_undecided(start)
    remainder = _UNCLOSED.match(text, position)
    return end or (remainder.end() if remainder else position)


def _iter_comment_ranges(text: str, start: int, end: int) -> Iterator[Range]:
    position, after_opening_tag = start, False
    for token in _COMMENT_OR_TAG.finditer(text, start, end):
        closes = token[0].startswith("</")
        is_value = after_opening_tag and closes
        if not (is_value and _NAME_OR_OUTPUT.fullmatch(text, position, token.end())):
            yield from _iter_prose_range(text, position, token.start(), is_value=is_value)
        if token["comment"] and (COMMENT_MASK in token[0] or _has_words(token[0])):
            yield token.span()
        position, after_opening_tag = token.end(), not closes and not token["comment"]
    yield from _iter_prose_range(text, position, end, is_value=after_opening_tag)


def _iter_prose_range(text: str, start: int, end: int, *, is_value: bool) -> Iterator[Range]:
    if is_value and _PLACEHOLDER_VALUE.fullmatch(text[start:end].strip()):
        return
    filler = _LEADING_FILLER.match(text, start, end)
    start = filler.end() if filler else start
    prose = text[start:end].rstrip().removesuffix("\n...").rstrip()
    if _has_words(prose):
        yield start, start + len(prose)


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))
