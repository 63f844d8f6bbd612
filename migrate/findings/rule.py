"""Rules, their severities, and `Problem`, which is one violation of a rule."""

from collections.abc import Mapping
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple
lazy from inspect import cleandoc

from migrate.findings.positions import Position


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


ERROR, WARNING, NOTE = Severity.ERROR, Severity.WARNING, Severity.NOTE


class Command(StrEnum):
    """The context that reports a problem, which determines its severity."""

    CONVERT = "convert"
    CONVERT_WITH_LOSS = "convert --allow-loss"
    CHECK = "check"
    VERIFY = "verify"
    BRIDGE = "run"
    REFUSAL = "a refusal"  # By the bridge or a `Toolset`, which have no way to allow a loss.
    REPLY = "a live reply"


class Group(StrEnum):
    """A rule category, as accepted by `--select` and `--ignore`."""

    NATIVE = "native"
    LEGACY = "legacy"
    MIGRATION = "migration"
    INPUT = "input"
    CONVERT = "convert"
    REPLY = "reply"
    BRIDGE = "bridge"
    COMPARE = "compare"


class Rule:
    """A catalogue entry.

    `documentation` has a summary line, an explanation and optional `Bad:` and `Good:` examples.
    `severity_overrides` maps a command to another severity, or to `None` if it omits the rule, and
    `remedy_overrides` to another remedy. `--allow-loss` downgrades an error unless it `is_fatal`.
    """

    def __init__(
        self,
        name: str,
        group: Group,
        severity: Severity,
        documentation: str,
        *,
        severity_overrides: Mapping[Command, Severity | None] | None = None,
        remedy_overrides: Mapping[Command, str] | None = None,
        is_fatal: bool = False,
    ) -> None:
        self.name, self.group, self.severity = name, group, severity
        self.documentation, self.remedy_overrides = documentation, remedy_overrides or {}
        self._severity_overrides, self._is_fatal = severity_overrides or {}, is_fatal

    @cached_property
    def severity_by_command(self) -> dict[Command, Severity | None]:
        levels: dict[Command, Severity | None] = dict.fromkeys(Command, self.severity)
        levels.update(self._severity_overrides)
        if Command.VERIFY not in self._severity_overrides:
            levels[Command.VERIFY] = levels[Command.CHECK]
        convert_severity = levels[Command.CONVERT]
        is_downgraded = convert_severity is ERROR and not self._is_fatal
        levels[Command.CONVERT_WITH_LOSS] = WARNING if is_downgraded else convert_severity
        return levels | {Command.BRIDGE: convert_severity, Command.REFUSAL: ERROR}

    def __repr__(self) -> str:
        return f"<Rule {self.name}>"

    def create_problem(self, span: Position, cause: str, remedy: str = "") -> Problem:
        return Problem(self, span, cause, remedy)

    @property
    def summary(self) -> str:
        return self.documentation.partition("\n")[0]

    @property
    def explanation(self) -> str:
        return self._split_documentation()[0].partition("\n\n")[2]

    @property
    def bad_example(self) -> str:
        return self._split_documentation()[1]

    @property
    def good_example(self) -> str:
        return self._split_documentation()[2]

    def _split_documentation(self) -> tuple[str, str, str]:
        prose, _, examples = cleandoc(self.documentation).partition("\n\nBad:\n")
        bad, _, good = examples.partition("\nGood:\n")
        return prose, cleandoc(f"\n{bad}"), cleandoc(f"\n{good}")


class Problem(NamedTuple):
    """A rule violation, which has no severity until a command reports it.

    `cause` describes the violation and `remedy` its fix. `related` is an optional second position.
    """

    rule: Rule
    span: Position
    cause: str
    remedy: str = ""
    related: Position | None = None
