"""The result type of library conversions, kept apart because `dataclasses` imports slowly."""

from dataclasses import dataclass

from migrate.findings.diagnostics import Finding


@dataclass(frozen=True)
class Conversion[Value]:
    """The converted `value`, and its non-fatal `findings`."""

    value: Value
    findings: list[Finding]
