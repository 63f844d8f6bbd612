"""Patterns for the tags that a program's parser would take for parts of a call."""

import re
from collections.abc import Iterable

from migrate.legacy import dialect
from migrate.text.patterns import compile_lazily

_TAGS = dialect.CALLS | dialect.CALL | dialect.TOOL_NAME | dialect.EARLIER_NAME | dialect.BLOCKS
FORMAT_TAG = compile_lazily(rf"(?i)<(?=/?{dialect.NAMESPACE}{_TAGS.pattern}[\s/>])")
PARTIAL_TAG = compile_lazily(r"</?[\w.:-]{0,110}\Z")


def escape_format_tags(text: str) -> str:
    return FORMAT_TAG.sub("&lt;", text)


def compile_tag_starts(names: Iterable[str]) -> re.Pattern[str]:
    """Return a pattern for the `<` of an opening or closing tag with one of `names`."""
    tags = [name for name in names if name and PARTIAL_TAG.match(f"<{name}")]
    return re.compile(rf"<(?=/?{dialect.build_alternation(tags)}[\s/>])" if tags else "(?!)")
