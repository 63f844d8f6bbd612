"""Grouping of failed runs by cause, with a remedy for each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

from migrate.compare.analysis import Attempt, CaseResult, Comparison
from migrate.compare.records import MODES, Mode
from migrate.compare.scoring import FailureKind, RunFailure, find_forbidden_calls
from migrate.findings import format_count

# The description, which follows "3 runs", and the remedy. The subjects replace `{}`.
_MESSAGE_TEMPLATES = {
    FailureKind.FORBIDDEN_CALL: (
        "made a forbidden call of {}",
        "Say in the description of {} when it must not be used.",
    ),
    FailureKind.REJECTED: (
        "had a request that the API rejected",
        "Correct what the API names. --dry-run with --only prints the case's requests.",
    ),
    FailureKind.CUT_OFF: ("got cut off", "Raise `max_tokens`: thinking counts towards it."),
    FailureKind.REFUSED: (
        "ended in a refusal",
        "Reword the prompt. One that asks for written-out reasoning is often refused.",
    ),
    FailureKind.OUT_OF_STEPS: (
        "ran out of steps",
        "Look for a call that repeats, or raise --max-steps.",
    ),
    FailureKind.LEAKED_CALL: (
        "wrote a call as text",
        "Take the rest of the XML format out of the native prompt: `tool-migrate check` finds it.",
    ),
    FailureKind.STOPPED: ("stopped early: {}", "See the raw replies in the HTML report."),
    FailureKind.MALFORMED_CALL: (
        "made a call that can't be run",
        "Describe the arguments more exactly, or give an example.",
    ),
    FailureKind.MISSING_CALL: (
        "left out the call of {}",
        "Say in the description of {}, or in the prompt, when it must be called.",
    ),
    FailureKind.EXTRA_CALL: (
        "made an extra call of {}",
        "If that is harmless, set `extra_calls: allowed`, or add {} to `ignore.tools`.",
    ),
    FailureKind.ARGUMENTS: (
        "differed only in {}",
        "Add {} to `ignore.arguments` if it doesn't matter, or else describe it more exactly.",
    ),
    FailureKind.ORDER: (
        "made the right calls in another order",
        "If the order doesn't matter, set `order: any`.",
    ),
    FailureKind.ANSWER: (
        "gave another answer than the expected one",
        "If the answers are right, loosen `answer`, or set `any_case: true`.",
    ),
    FailureKind.CHECK: ("failed the check {}", "See what the check says in each case."),
}


@dataclass
class Cause:
    """A cause of failure. `example` is from the first of `cases`, and is native if possible."""

    kind: FailureKind
    subjects: tuple[str, ...]
    example: RunFailure
    run_counts: Counter[Mode] = field(default_factory=Counter)
    cases: dict[str, CaseResult] = field(default_factory=dict)
    retest_count: int = 0

    @property
    def description(self) -> str:
        return _MESSAGE_TEMPLATES[self.kind][0].replace("{}", ", ".join(self.subjects))

    @property
    def remedy(self) -> str:
        return _MESSAGE_TEMPLATES[self.kind][1].replace("{}", ", ".join(self.subjects))

    @property
    def example_case(self) -> str:
        return next(iter(self.cases))

    @property
    def sentence(self) -> str:
        legacy, native = self.run_counts["legacy"], self.run_counts["native"]
        runs = format_count(legacy + native, "run")
        retests = f"; {format_count(self.retest_count, 'fresh run')}" if self.retest_count else ""
        return f"{runs} {self.description} ({native:,} native, {legacy:,} legacy{retests})."


def group_failures(comparison: Comparison) -> list[Cause]:
    """Return the causes of failure in `comparison`, those most specific to native first."""
    causes: dict[tuple[FailureKind, tuple[str, ...]], Cause] = {}
    for mode, case in product(MODES[::-1], comparison.cases):
        for attempt in case.list_attempts(mode):
            if not (failures := _list_counted_failures(case, attempt)):
                continue
            kind, _, subjects = failures[0]
            if kind is FailureKind.ARGUMENTS:
                groups = (failure.subjects for failure in failures if failure.kind is kind)
                subjects = tuple(sorted(set().union(*groups)))
            cause = causes.setdefault((kind, subjects), Cause(kind, subjects, failures[0]))
            cause.run_counts[mode] += 1
            cause.retest_count += attempt.is_retest
            cause.cases[case.name] = case
    return sorted(causes.values(), key=_rank_cause, reverse=True)


def _list_counted_failures(case: CaseResult, attempt: Attempt) -> Sequence[RunFailure]:
    """Return the failures of `attempt`. For a retest or incomplete run, its forbidden calls."""
    if attempt.score.is_complete and not attempt.is_retest:
        return attempt.score.failures
    return find_forbidden_calls(attempt.run, case.expectation) if attempt.run else ()


def _rank_cause(cause: Cause) -> tuple[bool, int, int]:
    legacy, native = cause.run_counts["legacy"], cause.run_counts["native"]
    is_forbidden = cause.kind is FailureKind.FORBIDDEN_CALL and native > 0
    return is_forbidden, max(0, native - legacy), native + legacy
