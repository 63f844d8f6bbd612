"""Scoring of stored runs and derivation of the decision. No request is sent."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Literal, NamedTuple

from migrate.compare.decision import Criteria, DecisionResult, Evidence, SuspectState, Tally, decide
from migrate.compare.expectation import Expectation
from migrate.compare.records import (
    MODES,
    CaseRecord,
    Manifest,
    Mode,
    Run,
    format_retest_id,
    format_run_id,
)
from migrate.compare.scoring import RunFailure, Score, Scorer, find_forbidden_calls

type _Attempts = dict[Mode, list[Attempt]]
type Direction = Literal[
    "worse", "better", "fails-in-both", "missing", "differs", "answers-differ", "same"
]

# Fewer unscored runs of a tool than this may be random variation.
_MIN_UNSCORED_RUNS = 3


class Attempt(NamedTuple):
    """A planned run, or `None` if it never started, with its score. `number` starts at 1."""

    number: int
    run: Run | None
    score: Score
    is_retest: bool

    @property
    def answers(self) -> tuple[str, ...]:
        """The text of each reply that has no call."""
        steps = self.run["steps"] if self.run else ()
        return tuple(step["text"] for step in steps if not step["calls"])


class CaseResult:
    """A case with its scored runs. `retests` are the runs that confirm or clear a suspect."""

    def __init__(self, record: CaseRecord, runs: Mapping[str, Run], repeats: int) -> None:
        self.record, self.name = record, record["name"]
        self.expectation = Expectation.from_json(record["expect"])
        self._scorer = Scorer(self.expectation)
        self.repeats: _Attempts = {"legacy": [], "native": []}
        self.retests: _Attempts = {"legacy": [], "native": []}
        for repeat in range(repeats):
            legacy, native = (runs.get(format_run_id(record, mode, repeat)) for mode in MODES)
            self._append_pair(self.repeats, legacy, native)
        for pair in count():
            stored = [runs.get(format_retest_id(record, mode, pair)) for mode in MODES]
            if not any(stored):
                break
            self._append_pair(self.retests, *stored)
        self.evidence = Evidence(
            record["conversation"],
            self._count_passes("legacy"),
            self._count_passes("native"),
            self.expectation.requires_call,
            list(self._iter_retest_results()),
        )

    def _append_pair(self, attempts: _Attempts, legacy: Run | None, native: Run | None) -> None:
        number = len(attempts["legacy"]) + 1
        for mode, run, other in zip(MODES, (legacy, native), (native, legacy), strict=True):
            score = self._scorer.score_run(run, other)
            attempts[mode].append(Attempt(number, run, score, is_retest=attempts is self.retests))

    def _count_passes(self, mode: Mode) -> Tally:
        results = [attempt.score.result for attempt in self.repeats[mode]]
        passed = results.count("passed")
        return Tally(passed, passed + results.count("failed"))

    def _iter_retest_results(self) -> Iterator[bool]:
        for legacy, native in zip(*self.retests.values(), strict=True):
            if not legacy.score.is_complete or not native.score.is_complete:
                return
            yield (legacy.score.result, native.score.result) == ("passed", "failed")

    def get_tally(self, mode: Mode) -> Tally:
        return self.evidence.legacy if mode == "legacy" else self.evidence.native

    def list_attempts(self, mode: Mode) -> list[Attempt]:
        """Return the repeats of `mode`, followed by its retests."""
        return [*self.repeats[mode], *self.retests[mode]]

    def list_started_runs(self, mode: Mode) -> list[Run]:
        """Return the started runs of `mode`, including retests."""
        return [attempt.run for attempt in self.list_attempts(mode) if attempt.run]

    @cached_property
    def behaviors(self) -> dict[Mode, list[tuple[str, str]]]:
        """The calls and result of each complete run. Runs agree if these are equal."""
        return {
            mode: [attempt.score.behavior for attempt in attempts if attempt.score.is_complete]
            for mode, attempts in self.repeats.items()
        }

    @cached_property
    def missing_run_count(self) -> int:
        return 2 * len(self.repeats["legacy"]) - sum(map(len, self.behaviors.values()))

    @property
    def rejected_run_count(self) -> int:
        """The number of runs in pairs that the API rejected in both modes."""
        return 2 * sum(
            all(attempt.run and attempt.run["status"] == "rejected" for attempt in pair)
            for pair in zip(*self.repeats.values(), strict=True)
        )

    @cached_property
    def disagreement(self) -> float | None:
        """The fraction of (legacy, native) run pairs that differ."""
        legacy, native = self.behaviors.values()
        if not legacy or not native:
            return None
        return 1 - sum(map(native.count, legacy)) / (len(legacy) * len(native))

    def compute_self_disagreement(self, mode: Mode) -> float | None:
        """Return the fraction of pairs of `mode`'s repeats that differ."""
        runs = self.behaviors[mode]
        if len(runs) < 2:
            return None
        return 1 - (sum(map(runs.count, runs)) - len(runs)) / (len(runs) * (len(runs) - 1))

    @cached_property
    def direction(self) -> Direction:
        evidence = self.evidence
        if change := evidence.change:
            return "better" if change > 0 else "worse"
        if self.missing_run_count:
            return "missing"
        legacy, native = self.repeats.values()
        if evidence.is_paired and not evidence.legacy.passed:
            return "fails-in-both"
        if self.disagreement:
            return "differs"
        if self.expectation.is_scored:
            return "same"
        if all(attempt.score.failures for attempt in (*legacy, *native)):
            return "fails-in-both"
        has_equal_answers = {attempt.answers for attempt in legacy} == {
            attempt.answers for attempt in native
        }
        return "same" if has_equal_answers else "answers-differ"


@dataclass(frozen=True)
class Comparison:
    """The input of a report. With `allows_undecided`, `not-shown` has exit status 0."""

    manifest: Manifest
    cases: Sequence[CaseResult]
    forbidden_calls: Sequence[tuple[CaseResult, RunFailure]]
    untested_tools: Sequence[str]
    result: DecisionResult
    allows_undecided: bool

    @property
    def exit_status(self) -> int:
        undecided = 0 if self.allows_undecided else 3
        return {"safe": 0, "unsafe": 1, "not-shown": undecided}[self.result.decision]

    @cached_property
    def suspects(self) -> dict[str, SuspectState]:
        """The state of each suspect by case name, largest decrease first."""
        return {self.cases[i].name: suspect.state for i, suspect in self.result.suspects.items()}

    def list_suspects(self, state: SuspectState) -> list[str]:
        return [name for name, suspect_state in self.suspects.items() if suspect_state == state]

    @cached_property
    def worse_cases(self) -> list[CaseResult]:
        """The cases whose pass rate decreased: regressions first, then by decrease."""
        ranks = {"confirmed": 0, "open": 1}
        return sorted(
            (case for case in self.cases if case.direction == "worse"),
            key=lambda case: (ranks.get(self.suspects.get(case.name, ""), 2), case.evidence.change),
        )

    @cached_property
    def error_counts(self) -> Counter[str]:
        """The number of runs that ended in a service error, by message."""
        return Counter(
            run["detail"]
            for case in self.cases
            if case.missing_run_count or case.retests["legacy"]
            for mode in MODES
            for _, run, score, _ in case.list_attempts(mode)
            if run and score.result == "error"
        )

    @property
    def missing_run_count(self) -> int:
        return sum(case.missing_run_count for case in self.cases)


def analyze_runs(
    manifest: Manifest, runs: Mapping[str, Run], *, allow_undecided: bool = False
) -> Comparison:
    """Score `runs`, keyed by run id, against the cases of `manifest`."""
    cases = [CaseResult(record, runs, manifest["repeats"]) for record in manifest["cases"]]
    forbidden = [
        (case, failure)
        for case in cases
        if case.expectation.forbidden
        for run in case.list_started_runs("native")
        for failure in find_forbidden_calls(run, case.expectation)
    ]
    missing_count = sum(case.missing_run_count for case in cases)
    untested_tools = _find_untested_tools(cases)
    result = decide(
        [case.evidence for case in cases],
        Criteria(manifest["margin"], manifest["min_pass_rate"]),
        missing_count=missing_count,
        forbidden_count=len(forbidden),
        untested_count=len(untested_tools),
    )
    # `--ask` scores nothing, so it succeeds once every run is complete.
    allows_undecided = allow_undecided or (manifest["asked"] and not missing_count)
    return Comparison(manifest, cases, forbidden, untested_tools, result, allows_undecided)


def _find_untested_tools(cases: Sequence[CaseResult]) -> list[str]:
    """Return the tools whose log steps are all unscored because only ignored calls were made."""
    unscored: Counter[str] = Counter()
    tested: set[str] = set()
    for case in cases:
        expectation = case.expectation
        if not expectation.is_step or not case.evidence.requires_call:
            continue
        answers = map(expectation.filter_calls, expectation.call_lists)
        tools = {call.name for calls in answers for call in calls}
        if case.evidence.is_paired:
            tested |= tools
        elif not case.missing_run_count:
            unscored.update(dict.fromkeys(tools, len(case.repeats["native"])))
    return sorted(tool for tool in unscored.keys() - tested if unscored[tool] >= _MIN_UNSCORED_RUNS)
