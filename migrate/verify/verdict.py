"""`Report`: the outcome of `verify`, with its verdict and its JSON form."""

from enum import StrEnum
from typing import NamedTuple

from migrate.findings import Severity
from migrate.model import JsonObject
from migrate.verify.differences import Difference


class Verdict(StrEnum):
    VERIFIED = "verified"
    FAILED = "failed"
    NEEDS_REVIEW = "needs-review"

    @property
    def exit_status(self) -> int:
        return {Verdict.VERIFIED: 0, Verdict.FAILED: 1, Verdict.NEEDS_REVIEW: 3}[self]


class Report(NamedTuple):
    """`omissions` maps each check that was not made, such as `output`, to the reason."""

    differences: list[Difference]
    request_count: int
    conversation_count: int
    finished_count: int
    called_tools: list[str]
    uncalled_tools: list[str]
    omissions: dict[str, str]

    @property
    def verdict(self) -> Verdict:
        severities = {difference.severity for difference in self.differences}
        if Severity.ERROR in severities:
            return Verdict.FAILED
        return Verdict.NEEDS_REVIEW if Severity.WARNING in severities else Verdict.VERIFIED

    def build_json(self) -> JsonObject:
        """Return the object that verify.schema.json describes."""
        return {
            "verdict": self.verdict,
            "findings": list(map(_build_finding, self.differences)),
            "coverage": {"called": self.called_tools, "uncalled": self.uncalled_tools},
            "not_checked": self.omissions,
        }


def _build_finding(difference: Difference) -> JsonObject:
    return {
        "rule": difference.rule,
        "severity": difference.severity,
        "message": difference.message,
        "remedy": difference.remedy,
        "request": difference.request_number,
        "line": difference.line,
        "recorded": difference.recorded,
        "rewritten": difference.rewritten,
        "approved": difference.is_approved,
    }
