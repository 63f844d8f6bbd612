"""Detect the words that make a sentence suspect. They never cause a removal."""

import re
from enum import Flag, auto
from functools import cache

from migrate.legacy import dialect
from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily
lazy from migrate.legacy.classify.languages.registry import LANGUAGES

# These names are unique to the format, whereas `tool_name` may be a field and "invoke" a verb.
_UNIQUE_NAMES = dialect.build_alternation(
    [dialect.CALLS.name, dialect.RESULTS.name, dialect.DEFINITION.name]
)
_MENTIONED_TAGS = dialect.DISTINCTIVE | dialect.Tags(
    f"{dialect.ARGUMENTS.name} {dialect.OUTPUT.name}"
)
_TAG_MENTION = compile_lazily(
    rf"""(?ix) (?:<|&lt;)/?{dialect.NAMESPACE}{dialect.DISTINCTIVE.pattern}\b(?![.:-]\w)
    | (?<=\w\ )<{dialect.JSON_DEFINITIONS.pattern}>(?=\ \w|</)
    | (?<![{{$.])(?<!\{{\{{\ )(?a:\b) (?: {_UNIQUE_NAMES}(?a:\b)(?![.(\[]\w|\ ?\}})
      | {dialect.DISTINCTIVE.pattern}["'`]?[\s-]*(?:block|xml)s?\b
      | {_MENTIONED_TAGS.pattern}>?["'`]?[\s-]*
        (?:(?:xml\s+)?(?:tag|element)s?\b|标签|元素|タグ|要素|태그) )
    | <{dialect.ARGUMENTS.name}> | <{dialect.OUTPUT.name}>
    | \$(?:TOOL_NAME|FUNCTION_NAME|PARAMETER_NAME|PARAMETER_VALUE)\b(?-i:(?<=E))"""
)
_TAG_STEMS = (*_MENTIONED_TAGS, "_name", "_value", *(f"{tag}>" for tag in dialect.JSON_DEFINITIONS))
_TAG_STEM = compile_lazily(dialect.build_alternation(_TAG_STEMS))
_XML = compile_lazily(r"(?i)(?<![a-z.])xml(?![a-z])")
_ANY_TAG = compile_lazily(r"(?:<|&lt;)/?[^\W\d][\w-]*(?:>|&gt;)")


class Topic(Flag):
    """The topics that a sentence mentions."""

    CALL = auto()
    TOOL = auto()
    XML = auto()
    TAGS = auto()
    FORMAT = auto()
    ENCODING = auto()  # Escaping or code fences.
    CLOSING = auto()
    ARGUMENT = auto()
    CUSTOM_SYNTAX = auto()  # The markup or format is another one: `<answer>` tags, ISO dates.


MARKUP = Topic.XML | Topic.TAGS
_NO_TOPICS = Topic(0)
_SYNTAX_FIELDS = {
    "tag_words": Topic.TAGS,
    "format_words": Topic.FORMAT,
    "encoding_words": Topic.ENCODING,
}
_SUBJECT_FIELDS = {
    "call_words": Topic.CALL,
    "tool_words": Topic.TOOL,
    "argument_words": Topic.ARGUMENT,
    "closing_words": Topic.CLOSING,
}


def find_tag_mention(text: str, start: int, end: int) -> Range | None:
    """Return the first mention of one of the format's tags in `text` from `start` to `end`."""
    if not _TAG_STEM.search(text[start:end].lower()):
        return None
    mention = _TAG_MENTION.search(text, start, end)
    return mention.span() if mention else None


def find_syntax_topics(sentence: str) -> Topic:
    """Return the topics of `sentence`, or none if it mentions no markup, format or encoding."""
    topics = _NO_TOPICS
    if not _compile_syntax_stems(is_ascii=sentence.isascii()).search(sentence.lower()):
        return topics
    if _XML.search(sentence):
        topics |= Topic.XML
    topics |= _find_topics(sentence, _SYNTAX_FIELDS)
    if not topics:
        return topics
    topics |= find_subject_topics(sentence)
    if _ANY_TAG.search(sentence) or (
        not topics & MARKUP and _compile_words("data_format_words").search(sentence)
    ):
        topics |= Topic.CUSTOM_SYNTAX
    return topics


def find_subject_topics(sentence: str) -> Topic:
    """Return which of calls, tools, arguments and closing `sentence` mentions."""
    return _find_topics(sentence, _SUBJECT_FIELDS)


def _find_topics(sentence: str, fields: dict[str, Topic]) -> Topic:
    topics = _NO_TOPICS
    for field, topic in fields.items():
        if _compile_words(field).search(sentence):
            topics |= topic
    return topics


@cache
def _compile_syntax_stems(*, is_ascii: bool) -> re.Pattern[str]:
    """Compile the stems that can occur in a sentence that `is_ascii` or not."""
    stems = {stem for language in LANGUAGES for stem in language.syntax_stems}
    return re.compile("|".join(sorted(filter(str.isascii, stems) if is_ascii else stems)))


@cache
def _compile_words(field: str) -> re.Pattern[str]:
    """Compile the words in `field` of every language, since a prompt may mix languages."""
    return re.compile("|".join(getattr(language, field) for language in LANGUAGES), re.IGNORECASE)
