"""`Difference`: a finding of `verify`, with the recorded and the rewritten value."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from migrate.findings import Finding, Rule, Severity
from migrate.model import Json
from migrate.verify.transcript import format_canonical_json


class Difference(NamedTuple):
    """An error is a failure, and a warning needs review.

    `subject` names what differs, and identifies an approval together with the rule and the values.
    If `is_private`, the values are from a user's turn or the output, and are never stored. `line`
    is in the recording, and `path` in the request with the number `request_number`.
    """

    rule: str
    severity: Severity
    message: str
    remedy: str = ""
    subject: str = ""
    recorded: Json = None
    rewritten: Json = None
    is_private: bool = False
    request_number: int | None = None
    line: int | None = None
    path: str = ""
    is_approved: bool = False


def create_difference(
    rule: Rule,
    message: str,
    remedy: str = "",
    *,
    subject: str = "",
    values: tuple[Json, Json] = (None, None),
    is_private: bool = False,
) -> Difference:
    """Return a difference of `rule`. `values` are the recorded and the rewritten one."""
    return Difference(rule.name, rule.severity, message, remedy, subject, *values, is_private)


def convert_finding(finding: Finding) -> Difference:
    """Return the `finding` of another command as a difference. Only an error affects a verdict."""
    severity = Severity.ERROR if finding.severity is Severity.ERROR else Severity.NOTE
    path = ".".join(map(str, finding.span.path))
    return Difference(finding.rule, severity, finding.cause, finding.remedy, path=path)


class DifferenceLog:
    """An ordered set of differences, each with the first request that had it."""

    def __init__(self) -> None:
        self._differences: dict[object, Difference] = {}
        self.has_failure = False

    def __iter__(self) -> Iterator[Difference]:
        return iter(self._differences.values())

    def add(self, *differences: Difference) -> None:
        self.extend(differences)

    def extend(self, differences: Iterable[Difference], request_number: int | None = None) -> None:
        for difference in differences:
            values = format_canonical_json([difference.recorded, difference.rewritten])
            key = difference.rule, difference.message, difference.line, values
            self._differences.setdefault(key, difference._replace(request_number=request_number))
            self.has_failure |= difference.severity is Severity.ERROR
