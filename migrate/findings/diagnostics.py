"""Findings, the exceptions that carry diagnostics, and conversion of `Problem` to `Finding`."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from migrate.findings.positions import Span, resolve_spans
from migrate.findings.rule import Command, Problem, Severity


class Finding(NamedTuple):
    """A reported problem, with its rule name, its severity, and its line and column."""

    rule: str
    severity: Severity
    cause: str
    remedy: str = ""
    span: Span = Span()
    related: Span | None = None

    @property
    def headline(self) -> str:
        """The cause, with both line numbers if there is a `related` span."""
        if self.related and self.related.line:
            return f"{self.cause} (lines {self.related.line} and {self.line})"
        return self.cause

    @property
    def message(self) -> str:
        return f"{self.headline}. {self.remedy}" if self.remedy else self.headline

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def column(self) -> int:
        return self.span.column

    def __str__(self) -> str:
        location = [".".join(map(str, self.span.path))] if self.span.path else []
        if self.line:
            location.append(f"{self.line}:{self.column}")
        label = f"{self.severity}: {self.message} [{self.rule}]"
        return f"{':'.join(location)}: {label}" if location else label


class ConversionError(Exception):
    """The source cannot be converted without loss. `findings` has the reasons."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = list(findings)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is Severity.ERROR]

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


class InputError(Exception):
    """A file cannot be read or written. The command that catches this reports `problems`."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(problems)
        self.problems = list(problems)


def create_findings(
    problems: Iterable[Problem], command: Command, source: Any = None
) -> list[Finding]:
    """Convert `problems` to the findings of `command`, resolving positions in `source`."""
    reported = [
        (problem, severity)
        for problem in problems
        if (severity := problem.rule.severity_by_command[command])
    ]
    if not reported:
        return []
    positions = (
        span
        for problem, _ in reported
        for span in (problem.span, problem.related)
        if span is not None
    )
    spans = resolve_spans(positions, source)
    return [
        Finding(
            rule.name,
            severity,
            cause,
            rule.remedy_overrides.get(command, remedy),
            spans[span],
            related and spans[related],
        )
        for (rule, span, cause, remedy, related), severity in reported
    ]


def filter_errors(problems: Iterable[Problem], command: Command = Command.CONVERT) -> list[Problem]:
    """Return the `problems` that are errors in `command`."""
    return [
        problem
        for problem in problems
        if problem.rule.severity_by_command[command] is Severity.ERROR
    ]
