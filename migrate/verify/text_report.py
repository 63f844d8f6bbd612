"""Format a `Report` for a terminal."""

import json
from collections import Counter
from collections.abc import Iterator
from os.path import commonprefix

from migrate.findings import Severity, format_count
from migrate.model import Json
from migrate.verify.verdict import Report, Verdict

_MAX_LINE_LENGTH = 160
_MAX_LINE_COUNT = 12


def format_values(recorded: Json, rewritten: Json) -> Iterator[str]:
    """Yield `recorded` after `-` and `rewritten` after `+`, from near their first difference."""
    recorded_text, rewritten_text = _format_value(recorded), _format_value(rewritten)
    recorded_lines, rewritten_lines = recorded_text.split("\n"), rewritten_text.split("\n")
    pairs = enumerate(zip(recorded_lines, rewritten_lines, strict=False))
    first_index = next(
        (index for index, (left, right) in pairs if left != right),
        min(len(recorded_lines), len(rewritten_lines)) - 1,
    )
    column = len(commonprefix([recorded_lines[first_index], rewritten_lines[first_index]]))  # noqa: RUF071 (not paths)
    for sign, value, lines in (("-", recorded, recorded_lines), ("+", rewritten, rewritten_lines)):
        if value is None:
            continue
        yield f"{sign} {_truncate_line(lines[first_index], column)}"
        yield from (
            f"{sign} {_truncate_line(line, 0)}"
            for line in lines[first_index + 1 :][:_MAX_LINE_COUNT]
        )
        if len(lines) > first_index + 1 + _MAX_LINE_COUNT:
            yield f"{sign} …"


def format_verdict(report: Report) -> Iterator[str]:
    """Yield what `report` does not cover, and last its verdict."""
    if report.uncalled_tools:
        yield f"No recorded call uses these tools: {', '.join(report.uncalled_tools)}."
    for name, reason in report.omissions.items():
        subject = "Output was not compared" if name == "output" else f"The {name} run was left out"
        yield f"{subject}: {reason}."
    requests = format_count(report.request_count, "request")
    conversations = format_count(report.conversation_count, "conversation")
    counts = Counter(difference.severity for difference in report.differences)
    match report.verdict:
        case Verdict.FAILED:
            finished = f"finished {report.finished_count} of {conversations}"
            errors = format_count(counts[Severity.ERROR], "error")
            yield f"Failed, with {errors}. The program made {requests}, and {finished}."
        case Verdict.NEEDS_REVIEW:
            differences = format_count(counts[Severity.WARNING], "difference")
            remedy = "A person can accept what was meant with --approve."
            yield f"Needs review: {differences} in {requests}. {remedy}"
        case Verdict.VERIFIED:
            count = sum(difference.is_approved for difference in report.differences)
            approved = f", with {format_count(count, 'approved difference')}" if count else ""
            yield f"Verified: {requests} in {conversations}{approved}."


def _format_value(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _truncate_line(line: str, column: int) -> str:
    """Return `line`, or the part of it around `column` if it is long."""
    includes_start = len(line) <= _MAX_LINE_LENGTH or column < _MAX_LINE_LENGTH // 2
    start = 0 if includes_start else column - _MAX_LINE_LENGTH // 4
    end = start + _MAX_LINE_LENGTH
    return f"{'…' * (start > 0)}{line[start:end]}{'…' * (end < len(line))}"
