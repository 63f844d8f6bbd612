"""The check of the characters in all strings of a source."""

from collections.abc import Iterator
from itertools import filterfalse

from migrate.findings import Problem
from migrate.findings.catalog.request_rules import INVALID_UNICODE
from migrate.findings.positions import TextRange
from migrate.json_values.values import iter_strings_with_paths
from migrate.lint.context import CheckContext
from migrate.lint.registry import Scope, register_check


@register_check(INVALID_UNICODE, Scope.STRINGS)
def check_invalid_unicode(context: CheckContext) -> Iterator[Problem]:
    if all(_find_surrogate(text) is None for text in filterfalse(str.isascii, context.strings)):
        return
    for path, text in iter_strings_with_paths(context.source):
        if (offset := _find_surrogate(text)) is not None:
            cause = f"this text has half of a surrogate pair, U+{ord(text[offset]):X}"
            remedy = "Remove it. Cutting a string in the middle of an emoji leaves one."
            yield INVALID_UNICODE.create_problem(TextRange(offset, offset + 1, path), cause, remedy)


def _find_surrogate(text: str) -> int | None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        return error.start
    return None
