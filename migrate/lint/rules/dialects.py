"""Detection of tool calls in dialects that are not converted."""

from collections.abc import Iterator

from migrate.findings import Problem, quote
from migrate.findings.catalog.migration_rules import OTHER_DIALECT
from migrate.findings.positions import TextRange
from migrate.json_values.values import collect_strings, iter_strings_with_paths
from migrate.legacy.parse.calls.foreign_dialects import find_foreign_calls
from migrate.model import Json


def find_foreign_dialects(source: Json) -> Iterator[Problem]:
    """Report the first call of each foreign dialect in the strings of `source`."""
    if not any("</" in text and any(find_foreign_calls(text)) for text in collect_strings(source)):
        return
    seen = set()
    for path, text in iter_strings_with_paths(source):
        for start, end, dialect, tool in find_foreign_calls(text):
            if dialect not in seen:
                seen.add(dialect)
                cause = f"this call of {quote(tool)} is in the dialect of {dialect}"
                remedy = "Only Claude's legacy format is converted, so migrate this by hand."
                yield OTHER_DIALECT.create_problem(TextRange(start, end, path), cause, remedy)
