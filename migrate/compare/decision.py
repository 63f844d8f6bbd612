"""The decision from pass counts, and the sequential test that confirms or clears suspects."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from fractions import Fraction
from operator import truediv
from typing import Literal, NamedTuple

from migrate.compare.statistics import Interval, compute_difference_interval

type Decision = Literal["safe", "unsafe", "not-shown"]
type SuspectState = Literal["open", "cleared", "confirmed"]

DEFAULT_MARGIN = 0.1
DEFAULT_MIN_PASS_RATE = 0.5

_CLEAR_THRESHOLD = -2
# With equal pass rates, a retest scores +1 with probability at most 1/4, so the score reaches k
# with probability at most 3^-k. The false positive rate of the suite is at most 1/50.
_ODDS_AGAINST_INCREMENT = 3
_INVERSE_ERROR_RATE = 50
_MAX_RETEST_COUNT = 60
# Confirming more regressions than this would cost money without changing the decision.
_MAX_CONFIRMED_COUNT = 25


class Tally(NamedTuple):
    """A count of passed runs out of a count of scored runs."""

    passed: int = 0
    runs: int = 0

    @property
    def rate(self) -> float | None:
        return self.passed / self.runs if self.runs else None


def sum_tallies(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))


class Evidence(NamedTuple):
    """The tallies of a case. A `retests` item is true if legacy passed and native failed."""

    conversation: str
    legacy: Tally
    native: Tally
    requires_call: bool = False
    retests: Sequence[bool] = ()

    @property
    def is_paired(self) -> bool:
        return bool(self.legacy.runs and self.native.runs)

    @property
    def change(self) -> float:
        """The native pass rate minus the legacy one."""
        if not self.is_paired:
            return 0.0
        return self.native.passed / self.native.runs - self.legacy.passed / self.legacy.runs

    @property
    def is_suspect(self) -> bool:
        """Whether the pass rate decreased by 50 percentage points or more."""
        legacy, native = self.legacy, self.native
        decrease = legacy.passed * native.runs - native.passed * legacy.runs
        return decrease > 0 and 2 * decrease >= legacy.runs * native.runs


class Suspect(NamedTuple):
    """The state of a suspect, and the minimum number of retests that it still needs."""

    state: SuspectState
    pending_retest_count: int = 0


def evaluate_suspects(evidence: Sequence[Evidence]) -> dict[int, Suspect]:
    """Return the state of each suspect by its index in `evidence`, largest decrease first."""
    indexes = [index for index, case in enumerate(evidence) if case.is_suspect]
    confirm_threshold = 1
    while _ODDS_AGAINST_INCREMENT**confirm_threshold < _INVERSE_ERROR_RATE * len(indexes):
        confirm_threshold += 1
    indexes.sort(key=lambda index: evidence[index].change)
    return {
        index: _evaluate_suspect(evidence[index].retests, confirm_threshold) for index in indexes
    }


def _evaluate_suspect(retests: Sequence[bool], confirm_threshold: int) -> Suspect:
    score = 0
    for is_worse in retests:
        score += 1 if is_worse else -1
        if score in (confirm_threshold, _CLEAR_THRESHOLD):
            return Suspect("confirmed" if score > 0 else "cleared")
    distance = min(confirm_threshold - score, score - _CLEAR_THRESHOLD)
    return Suspect("open", max(0, min(distance, _MAX_RETEST_COUNT - len(retests))))


def plan_retests(evidence: Sequence[Evidence], skipped: Iterable[int] = ()) -> dict[int, int]:
    """Return the number of retests to run next by index in `evidence`, except `skipped`."""
    suspects, skipped = evaluate_suspects(evidence), set(skipped)
    confirmed_count = sum(suspect.state == "confirmed" for suspect in suspects.values())
    counts = [(i, count) for i, (_, count) in suspects.items() if count and i not in skipped]
    return dict(counts[: max(0, _MAX_CONFIRMED_COUNT - confirmed_count)])


class Reason(StrEnum):
    """A reason for a decision other than `safe`. The first three imply `unsafe`."""

    FORBIDDEN_CALL = "forbidden-call"
    WORSE = "worse"
    REGRESSION = "regression"
    NOTHING_SCORED = "nothing-scored"
    LEGACY_FAILS = "legacy-fails"
    LEGACY_FAILS_CALLS = "legacy-fails-calls"
    UNTESTED_TOOLS = "untested-tools"
    RUNS_MISSING = "runs-missing"
    OPEN_SUSPECTS = "open-suspects"
    TOO_FEW_CASES = "too-few-cases"


_UNSAFE_REASONS = (Reason.FORBIDDEN_CALL, Reason.WORSE, Reason.REGRESSION)


class Criteria(NamedTuple):
    margin: float = DEFAULT_MARGIN
    min_pass_rate: float = DEFAULT_MIN_PASS_RATE


class DecisionResult(NamedTuple):
    """The decision and its evidence. `pairs` has both modes' tallies for each conversation.

    `legacy` counts all legacy runs, and `legacy_calls` those that require a call.
    """

    decision: Decision
    reasons: list[Reason]
    pairs: list[tuple[Tally, Tally]]
    differences: list[float]
    interval: Interval | None
    suspects: dict[int, Suspect]
    legacy: Tally
    legacy_calls: Tally

    @property
    def difference(self) -> float | None:
        return sum(self.differences) / len(self.differences) if self.differences else None

    def compute_exact_differences(self) -> list[Fraction]:
        return [Fraction(*native) - Fraction(*legacy) for legacy, native in self.pairs]


def decide(
    evidence: Sequence[Evidence],
    criteria: Criteria,
    *,
    missing_count: int = 0,
    forbidden_count: int = 0,
    untested_count: int = 0,
) -> DecisionResult:
    """Decide from `evidence` and `criteria` whether switching is safe.

    The counts are of missing runs, forbidden native calls and untested tools.
    """
    pairs = _sum_by_conversation(evidence)
    differences = [truediv(*native) - truediv(*legacy) for legacy, native in pairs]
    interval = compute_difference_interval(differences) if differences else None
    suspects = evaluate_suspects(evidence)
    states = {suspect.state for suspect in suspects.values()}
    legacy = sum_tallies(case.legacy for case in evidence)
    legacy_calls = sum_tallies(case.legacy for case in evidence if case.requires_call)
    legacy_fails, legacy_fails_calls = (
        tally.rate is not None and tally.rate < criteria.min_pass_rate
        for tally in (legacy, legacy_calls)
    )
    conditions = {
        Reason.FORBIDDEN_CALL: forbidden_count > 0,
        Reason.WORSE: interval is not None and interval[1] < -criteria.margin,
        Reason.REGRESSION: "confirmed" in states,
        Reason.NOTHING_SCORED: interval is None and not missing_count and not untested_count,
        Reason.LEGACY_FAILS: legacy_fails,
        Reason.LEGACY_FAILS_CALLS: legacy_fails_calls and not legacy_fails,
        Reason.UNTESTED_TOOLS: untested_count > 0,
        Reason.RUNS_MISSING: missing_count > 0,
        Reason.OPEN_SUSPECTS: "open" in states,
        Reason.TOO_FEW_CASES: interval is not None and interval[0] <= -criteria.margin,
    }
    unsafe = [reason for reason in _UNSAFE_REASONS if conditions[reason]]
    reasons = unsafe or [reason for reason in Reason if conditions[reason]]
    decision: Decision = "unsafe" if unsafe else "not-shown" if reasons else "safe"
    return DecisionResult(
        decision, reasons, pairs, differences, interval, suspects, legacy, legacy_calls
    )


def _sum_by_conversation(evidence: Sequence[Evidence]) -> list[tuple[Tally, Tally]]:
    """Return each conversation's tallies, over the steps that were scored in both modes."""
    conversations: dict[str, list[Evidence]] = defaultdict(list)
    for case in evidence:
        if case.is_paired:
            conversations[case.conversation].append(case)
    return [
        (sum_tallies(step.legacy for step in steps), sum_tallies(step.native for step in steps))
        for steps in conversations.values()
    ]
