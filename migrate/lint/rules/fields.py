"""Detection of unknown fields, shared by the checks of tools, messages and blocks."""

from collections.abc import Iterable, Iterator

from migrate.findings import Problem, format_suggestion, quote
from migrate.findings.catalog.message_rules import UNKNOWN_FIELD
from migrate.findings.positions import Position


def find_unknown_fields(
    fields: Iterable[str], known_fields: set[str], span: Position, owner: str
) -> Iterator[Problem]:
    """Report each of `fields` that is not in `known_fields`. `owner` names the object at `span`."""
    for field in fields:
        if field not in known_fields and field != "type":
            cause = f"{owner} has no field {quote(str(field))}"
            remedy = format_suggestion(str(field), known_fields, "Remove it.")
            yield UNKNOWN_FIELD.create_problem(span.child(field), cause, remedy)
