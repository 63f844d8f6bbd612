"""The user's options for the bridge."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from migrate.findings import Problem
from migrate.legacy.review_decisions import NO_DECISIONS, ReviewDecisions
from migrate.model import JsonObject

type Notify = Callable[[Problem], None]


def ignore_problem(problem: Problem) -> None:
    """Discard `problem`. This is the default `Notify` callback."""


class Mode(StrEnum):
    """The format sent to the model: native tool use, the program's XML, or the request as is."""

    NATIVE = "native"
    LEGACY = "legacy"
    PASS = "pass"


# The choices of `--values`.
LIBRARY_FORMS = ("langchain", "tool_use_package")
VALUE_FORMS = ("json", "python", "items", "repeated", "plain", "cdata", *LIBRARY_FORMS)


@dataclass(frozen=True)
class Options:
    """The bridge's options, from the command line or from `bridged`.

    `model` replaces any Claude model not in `models`. `settings` are added to each request.
    `values` are from `VALUE_FORMS`. `is_mode_explicit` keeps `mode` even for a guardrail.
    `decisions` apply to each prompt that is converted to native.
    """

    mode: Mode = Mode.NATIVE
    model: str | None = None
    models: Mapping[str, str] = field(default_factory=dict)
    settings: JsonObject = field(default_factory=dict)
    parallel_calls: bool = False
    recover: bool = False
    values: tuple[str, ...] = ()
    is_mode_explicit: bool = False
    decisions: ReviewDecisions = NO_DECISIONS
