"""Fast searches for tags and keywords, so that files with no tool use need not be parsed.

False positives are allowed, and false negatives are not: a property test compares `LEGACY` with the
scanner. The input is the raw file, where a tag may be escaped for JSON, XML or source code.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby, takewhile
from typing import NamedTuple

from migrate.legacy import dialect
from migrate.legacy.strip.fixed_sentence import REVIEW_PHRASE
from migrate.text.patterns import compile_lazily

# Whitespace, including escapes and bytes that may be whitespace in another encoding.
_SPACE = r"(?:[\s\x80-\xff]|\\+(?:[nrtf]|u\w{4}))"
_ESCAPED_BRACKET = compile_lazily(r"\\(?<!\\\\)\\*(?:u00|x)3(?:([cC])|[eE])|&(?:(l)|g)t;")


class Keyword(NamedTuple):
    """A literal `word`, and a regular expression for the text `following` it."""

    word: str
    following: str = ""


class Prefilter:
    """Tests whether a text contains any of `keywords` or `tags`.

    Each of `tags` is a case-insensitive regular expression for the text after a `<`.
    """

    def __init__(self, keywords: Iterable[Keyword] = (), *, tags: Iterable[str] = ()) -> None:
        self._keywords, self._tags = tuple(keywords), tuple(dict.fromkeys(tags))
        self._any_tag = compile_lazily(rf"<(?i:{dialect.NAMESPACE}(?:{'|'.join(self._tags)}))")

    @cached_property
    def _searches(self) -> list[tuple[str, re.Pattern[str]]]:
        keywords = sorted(set(self._keywords))
        return [_compile_search([*group]) for _, group in groupby(keywords, _get_group_key)]

    def matches_text(self, text: str) -> bool:
        if self._tags and self._has_tag(text):
            return True
        for prefix, regex in self._searches:  # noqa: SIM110 - this runs for each string of a file
            if prefix in text and regex.search(text):
                return True
        return False

    def iter_offsets(self, text: str) -> Iterator[int]:
        """Yield the offsets of the keywords, tags and escaped brackets in `text`, in any order."""
        regexes = [regex for _, regex in self._searches]
        if self._tags:
            regexes += [self._any_tag, _ESCAPED_BRACKET] if _has_escapes(text) else [self._any_tag]
        return (match.start() for regex in regexes for match in regex.finditer(text))

    def matches_bytes(self, data: bytes) -> bool:
        """Return whether `data`, in any ASCII-compatible encoding, passes the filter."""
        return self.matches_text(data.decode("latin-1"))

    def __or__(self, other: Prefilter) -> Prefilter:
        return Prefilter(self._keywords + other._keywords, tags=self._tags + other._tags)

    def _has_tag(self, text: str) -> bool:
        if "<" in text and self._any_tag.search(text):
            return True
        if not _has_escapes(text):
            return False
        unescaped = _ESCAPED_BRACKET.sub(lambda escape: "<" if escape.lastindex else ">", text)
        return bool(self._any_tag.search(unescaped))


def _has_escapes(text: str) -> bool:
    if "\\" in text and ("\\u003" in text or "\\x3" in text):
        return True
    return "&" in text and ("&lt;" in text or "&gt;" in text)


def _get_group_key(keyword: Keyword) -> str:
    return keyword.word[:4]


def _compile_search(keywords: list[Keyword]) -> tuple[str, re.Pattern[str]]:
    """Return the common prefix of `keywords`, for a fast substring test, and their pattern."""
    columns = zip(*(keyword.word for keyword in keywords), strict=False)
    prefix = "".join(
        column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)
    )
    endings = (re.escape(word.removeprefix(prefix)) + following for word, following in keywords)
    return prefix, compile_lazily(f"{re.escape(prefix)}(?:{'|'.join(endings)})")


def _create_keywords(*words: str) -> list[Keyword]:
    return [*map(Keyword, words)]


def _create_phrase_keyword(phrase: str, separator: str = _SPACE) -> Keyword:
    """Return a keyword that matches `phrase` with any run of `separator` between its words."""
    first, *others = phrase.split()
    return Keyword(first, "".join(f"{separator}+{re.escape(word)}" for word in others))


def _build_legacy_tag_patterns() -> Iterable[str]:
    # Other vendors and languages use these tags too, so the following text must also match.
    shared = dialect.SHARED_CALLS | dialect.CALL | dialect.TOOL_CHOICE
    distinctive = dialect.build_alternation(tag for tag in dialect.DISTINCTIVE if tag not in shared)
    rest_of_tag = rf"(?:{_SPACE}[^<>]{{0,300}})?>"
    text_ends = rf"""{_SPACE}*(?:\Z|\\*["'])"""
    json_opens = rf"(?:(?:<!\[CDATA\[|```\w*|\[){_SPACE}*)*\{{"
    call, stem = dialect.CALL.pattern, dialect.BLOCK_STEMS.pattern
    tool = dialect.JSON_DEFINITION.pattern
    name_element = rf"{dialect.NAME.pattern}>[^<]*<\\*/\w+>"
    description = f"{dialect.NAMESPACE}{dialect.DESCRIPTION.pattern}"
    first_child = (dialect.CALL | dialect.RESULT | dialect.ERROR).pattern
    return (
        rf"(?:\\*/{dialect.NAMESPACE}|){distinctive}(?:>|{_SPACE})",
        rf"{call}{_SPACE}(?:[^<>]{{0,300}}?{_SPACE})?name\s*=",
        rf"{call}{rest_of_tag}(?:{_SPACE}*<|{text_ends})",
        rf"{dialect.JSON_DEFINITION.pattern}{rest_of_tag}{_SPACE}*{json_opens}",
        rf"{tool}{rest_of_tag}{_SPACE}*<(?:!--|{name_element}{_SPACE}*<(?:!--|{description}))",
        rf"{tool}{_SPACE}(?=[^<>]{{0,300}}name\s*=)"
        rf"(?:[^<>]{{0,300}}description\s*=|[^<>]{{0,300}}>{_SPACE}*<{description})",
        rf"{dialect.TEXT.name} json=\\*.true",
        # A block that is truncated in its first tag, or whose first tag is misspelled.
        rf"{stem}(?:_\w*{text_ends}|[\w-]*>{_SPACE}*<{first_child})",
    )


# A stop sequence may be only a part of the closing tag.
_STOP = dialect.STOP_SEQUENCE.strip("<>")

_LEGACY_WORDS = [
    # A role is a whole word, and not the end of a name such as `submit_tool_outputs`.
    *(Keyword(role, rf"(?<!_{role})") for role in dialect.BUILDER_ROLES),
    *_create_keywords(dialect.RUNTIME_PACKAGE, _STOP),
]
_TAG_NAMES = dialect.build_alternation(
    (*dialect.DISTINCTIVE, *dialect.CALL, *dialect.JSON_DEFINITION, *dialect.BLOCK_STEMS)
)

LEGACY = Prefilter(
    [*_LEGACY_WORDS, _create_phrase_keyword(REVIEW_PHRASE)], tags=_build_legacy_tag_patterns()
)
# The pieces of source code from which a program can build a string that passes `LEGACY`.
LEGACY_FRAGMENTS = Prefilter(
    [
        *_LEGACY_WORDS,
        _create_phrase_keyword(REVIEW_PHRASE, rf"""(?:{_SPACE}|["'+\\])"""),
        Keyword("\\", r"(?i:u0000003c|0?74|N\{less)"),
    ],
    # A tag's name, or a part of one that ends at a quote, a field or an escape.
    tags=[
        rf"""\\*/?{dialect.NAMESPACE}(?:{_TAG_NAMES}|{dialect.TEXT.name} json|[a-z_]*["'{{%\\])"""
    ],
)
FOREIGN = Prefilter(
    tags=(
        rf"{dialect.HERMES_CALL.pattern}>{_SPACE}*\{{",
        f"{dialect.QWEN_CALL.pattern}=",
        f"{dialect.LANGCHAIN_INPUT.pattern}>",
    )
)
NATIVE = Prefilter(
    _create_keywords(
        "tool_use", "tool_result", "tool_choice", "input_schema", "inputSchema", "max_tokens"
    )
)
# Code that calls a model, which may have no tag in it.
CALLER = Prefilter(
    _create_keywords(
        "messages.create",
        "messages.stream",
        "messages.parse",
        "messages.batches",
        "messages.tool_runner",
        "messages.with_",
        "completions.with_",
        "completions.create",
        ".completion(",
        "invoke_model",
    )
)
