"""The benchmark's data: each program's `case.toml`, and the application of its mutations."""

from enum import StrEnum
from pathlib import Path
from typing import Any

import msgspec

PROGRAMS_DIRECTORY = Path(__file__).with_name("programs")


class BenchmarkError(Exception):
    """A program or a mutation doesn't behave as its `case.toml` declares."""


class Verdict(StrEnum):
    VERIFIED = "verified"
    FAILED = "failed"
    NEEDS_REVIEW = "needs-review"


class Scenario(StrEnum):
    """How the scripted server sends a program's calls."""

    SEQUENTIAL = "sequential"
    PARALLEL = "parallel"
    TRUNCATED = "truncated"


class Effect(StrEnum):
    """How a mutant differs from its rewrite on the scripted server. The first match applies."""

    REJECTION = "rejection"
    """The server rejects a request as invalid."""
    REQUESTS = "requests"
    """A request is changed or added."""
    STATUS = "status"
    """The exit status differs."""
    EARLY_EXIT = "early-exit"
    """The last requests are not sent."""
    OUTPUT = "output"
    """Standard output differs."""


class Reply(msgspec.Struct, forbid_unknown_fields=True):
    """The scripted reply to a request whose last turn contains `trigger`."""

    trigger: str
    text: str = ""
    tool: str | None = None
    input: dict[str, Any] = {}


class Mutation(msgspec.Struct, forbid_unknown_fields=True):
    """A replacement of `old` by `new` in `rewrite`, or in the `module` that it imports.

    `verdict` is the expected one. It is `verified` for an edit that keeps the rewrite right.
    """

    rewrite: str
    old: str
    new: str
    effect: Effect
    verdict: Verdict
    module: str | None = None
    scenario: Scenario = Scenario.SEQUENTIAL

    def apply_edit(self, directory: Path) -> None:
        """Edit the file in `directory`. Raise `BenchmarkError` unless `old` occurs once."""
        path = directory / (self.module or self.rewrite)
        source = path.read_text()
        if (match_count := source.count(self.old)) != 1:
            raise BenchmarkError(f"{self.old!r} occurs {match_count} times in {path.name}")
        path.write_text(source.replace(self.old, self.new))


class Case(msgspec.Struct, forbid_unknown_fields=True):
    """A `legacy` program, its right `rewrites`, and their `mutations` by description."""

    name: str
    habit: str
    legacy: str
    rewrites: list[str]
    replies: list[Reply]
    mutations: dict[str, Mutation]
    stdin: str = ""
    mode: str = "native"
    values: str | None = None


def load_case(name: str) -> Case:
    fields = msgspec.toml.decode((PROGRAMS_DIRECTORY / name / "case.toml").read_bytes())
    return msgspec.convert(fields | {"name": name}, Case)


def load_cases() -> list[Case]:
    return [load_case(path.parent.name) for path in sorted(PROGRAMS_DIRECTORY.glob("*/case.toml"))]
