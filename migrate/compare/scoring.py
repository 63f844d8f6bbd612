"""Scoring of one run against the expectation of its case."""

import json
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Literal, NamedTuple

from migrate.compare.expectation import (
    Expectation,
    ExpectedAnswer,
    ExpectedCall,
    Matcher,
    format_call,
)
from migrate.compare.records import Run, get_final_answer, is_complete
from migrate.findings import quote
from migrate.model import Json, JsonObject

# Values of a failed run's `detail` for which the report has a specific remedy.
CUT_OFF = "the reply was cut off at max_tokens"
REFUSED = "the model refused"
OUT_OF_STEPS = "no answer within"
LEAKED_CALL = "the model wrote a call as text"
# The `detail` of a run that finished early.
ENDS_AT_CALLS = "it ends at its first calls, since no tool has responses"


class FailureKind(StrEnum):
    FORBIDDEN_CALL = "forbidden-call"
    REJECTED = "rejected"
    CUT_OFF = "cut-off"
    REFUSED = "refused"
    OUT_OF_STEPS = "out-of-steps"
    LEAKED_CALL = "leaked-call"
    STOPPED = "stopped"
    MALFORMED_CALL = "malformed-call"
    MISSING_CALL = "missing-call"
    EXTRA_CALL = "extra-call"
    ARGUMENTS = "arguments"
    ORDER = "order"
    ANSWER = "answer"
    CHECK = "check"


_KINDS_BY_DETAIL = {
    CUT_OFF: FailureKind.CUT_OFF,
    REFUSED: FailureKind.REFUSED,
    OUT_OF_STEPS: FailureKind.OUT_OF_STEPS,
    LEAKED_CALL: FailureKind.LEAKED_CALL,
}


# These fail a step whatever would have followed its ignored calls.
_FATAL_KINDS = (FailureKind.FORBIDDEN_CALL, *_KINDS_BY_DETAIL.values())
_KIND_ORDER = list(FailureKind)


class RunFailure(NamedTuple):
    """One reason why a run fails. `subjects` are the tools or arguments involved."""

    kind: FailureKind
    text: str
    subjects: tuple[str, ...] = ()


type Result = Literal["passed", "failed", "unscored", "error", "missing"]


class Score(NamedTuple):
    """A run's result. Two runs agree if they have the same `behavior`."""

    result: Result
    failures: Sequence[RunFailure] = ()
    calls: str = ""

    @property
    def is_complete(self) -> bool:
        return self.result not in ("error", "missing")

    @property
    def behavior(self) -> tuple[str, str]:
        """The calls and the result, which for an unscored run is the kind of its failure."""
        has_unscored_failure = self.result == "unscored" and self.failures
        return self.calls, self.failures[0].kind if has_unscored_failure else self.result


type ActualCall = tuple[str, JsonObject]


class Scorer:
    """A scorer for the runs of one case, with a cache keyed by their calls."""

    def __init__(self, expectation: Expectation) -> None:
        self._expectation = expectation
        self._call_lists = [expectation.filter_calls(calls) for calls in expectation.call_lists]
        self._cache: dict[str, tuple[list[RunFailure], str]] = {}

    def score_run(self, run: Run | None, other: Run | None) -> Score:
        """Score `run`. `other` is the run of the same pair in the other mode."""
        if run is None or run["status"] == "unfinished":
            return Score("missing")
        # A rejection counts against a mode only if the API accepted the other mode's requests.
        is_rejected_in_both = run["status"] == "rejected" and not (other and is_complete(other))
        if run["status"] == "error" or is_rejected_in_both:
            return Score("error")
        expectation = self._expectation
        if expectation.check and _get_check_result(run, expectation) is None:
            return Score("missing")
        # A log step has no retry, so its invalid calls are scored too.
        actual_calls = [
            (call["name"], call["input"])
            for step in run["steps"]
            for call in step["calls"]
            if call["valid"] or expectation.is_step
        ]
        call_failures, calls = self._score_calls(actual_calls)
        failures = self._list_failures(run, call_failures)
        has_only_ignored_calls = expectation.is_step and actual_calls and calls == "[]"
        if has_only_ignored_calls and not (failures and failures[0].kind in _FATAL_KINDS):
            return Score("unscored")
        if not expectation.is_scored:
            return Score("unscored", failures, calls)
        return Score("failed" if failures else "passed", failures, calls)

    def _list_failures(self, run: Run, call_failures: list[RunFailure]) -> list[RunFailure]:
        expectation = self._expectation
        failures = find_forbidden_calls(run, expectation) if expectation.forbidden else []
        if run["status"] != "finished":
            return [*failures, _classify_stop(run)]
        if expectation.is_step:
            failures += _find_malformed_call(run, matches_recording=not call_failures)
        elif call_failures:
            failures += _find_invalid_attempt(run, call_failures)
        failures += call_failures
        if expectation.answer:
            failures += _check_answer(
                get_final_answer(run), expectation.answer, expectation.matcher
            )
        if expectation.check and (message := _get_check_result(run, expectation)):
            failures.append(RunFailure(FailureKind.CHECK, message, (expectation.check.reference,)))
        return failures

    def _score_calls(self, actual_calls: list[ActualCall]) -> tuple[list[RunFailure], str]:
        key = repr(actual_calls)
        if key not in self._cache:
            ignored = self._expectation.ignored
            scored = [
                (name, ignored.filter_arguments(name, arguments))
                for name, arguments in actual_calls
                if name not in ignored.tools
            ]
            options = (_match_calls(calls, scored, self._expectation) for calls in self._call_lists)
            calls = sorted(map(serialize_call, scored))
            self._cache[key] = min(options, key=len, default=[]), f"[{', '.join(calls)}]"
        return self._cache[key]


def serialize_call(call: ActualCall) -> str:
    """Return a canonical string for `call`, independent of the order of its arguments."""
    return _encode([call[0], _normalize_numbers(call[1])])


_encode = json.JSONEncoder(sort_keys=True).encode


def _normalize_numbers(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _normalize_numbers(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_normalize_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def find_forbidden_calls(run: Run, expectation: Expectation) -> list[RunFailure]:
    """Return a failure for each call in `run` that `expectation` forbids, even an invalid one."""
    return [
        RunFailure(
            FailureKind.FORBIDDEN_CALL,
            f"made the forbidden call {format_call(call['name'], call['input'])}",
            (call["name"],),
        )
        for step in run["steps"]
        for call in step["calls"]
        if call["name"] in expectation.forbidden
    ]


def _get_check_result(run: Run, expectation: Expectation) -> str | None:
    """Return the stored failure message of the user check: "" for a pass, `None` if not run."""
    if run["status"] != "finished" or expectation.check is None:
        return ""
    return run.get("checks", {}).get(expectation.check.code)


def _classify_stop(run: Run) -> RunFailure:
    detail = run["detail"]
    if run["status"] == "rejected":
        return RunFailure(FailureKind.REJECTED, f"the API rejected the request: {detail}")
    for prefix, kind in _KINDS_BY_DETAIL.items():
        if detail.startswith(prefix):
            return RunFailure(kind, detail)
    return RunFailure(FailureKind.STOPPED, detail, (detail,))


def _find_malformed_call(run: Run, *, matches_recording: bool) -> list[RunFailure]:
    """Return a failure if `run`'s step has a malformed call that differs from the recording."""
    [step] = run["steps"][-1:]
    has_parse_error = step["malformed"] and not step["calls"]
    is_invalid = not matches_recording and not all(call["valid"] for call in step["calls"])
    if has_parse_error or is_invalid:
        return [RunFailure(FailureKind.MALFORMED_CALL, step["malformed"][-1])]
    return []


def _find_invalid_attempt(run: Run, call_failures: Sequence[RunFailure]) -> list[RunFailure]:
    """Return the first malformed call in `run` that explains a missing one in `call_failures`."""
    missing = {
        failure.subjects[0] for failure in call_failures if failure.kind is FailureKind.MISSING_CALL
    }
    messages = []
    for step in run["steps"] if missing else ():
        if step["sent"] is not None and not step["calls"]:  # Its calls failed to parse.
            messages += step["malformed"]
        messages += [
            str(call["output"])
            for call in step["calls"]
            if not call["valid"] and call["name"] in missing
        ]
    return [RunFailure(FailureKind.MALFORMED_CALL, message) for message in messages[:1]]


def _find_candidates(call: ExpectedCall, calls: list[ActualCall], matcher: Matcher) -> list[int]:
    return [index for index, actual in enumerate(calls) if call.matches(*actual, matcher)]


def _match_calls(
    expected: Sequence[ExpectedCall], actual_calls: list[ActualCall], expectation: Expectation
) -> list[RunFailure]:
    candidates = [_find_candidates(call, actual_calls, expectation.matcher) for call in expected]
    matching = _find_maximum_matching(candidates)
    extra = [call for index, call in enumerate(actual_calls) if index not in matching]
    if len(matching) < len(expected) or (extra and not expectation.allows_extra_calls):
        matched_indexes = set(matching.values())
        unmatched = [call for index, call in enumerate(expected) if index not in matched_indexes]
        mismatches = _iter_mismatches(expected, unmatched, extra, expectation)
        return sorted(mismatches, key=lambda failure: _KIND_ORDER.index(failure.kind))
    if expectation.any_order or _is_in_order(candidates):
        return []
    calls = ", ".join(format_call(*call) for call in actual_calls)
    return [RunFailure(FailureKind.ORDER, f"made the expected calls in another order: {calls}")]


def _iter_mismatches(
    expected: Sequence[ExpectedCall],
    unmatched: list[ExpectedCall],
    extra: list[ActualCall],
    expectation: Expectation,
) -> Iterator[RunFailure]:
    """Yield failures. An `unmatched` and an `extra` call of one tool are an argument failure."""
    for expected_call in unmatched:
        text = f"expected {format_call(expected_call.name, expected_call.input)}"
        same_name_calls = [
            (expected_call.find_mismatched_arguments(arguments, expectation.matcher), index)
            for index, (name, arguments) in enumerate(extra)
            if name == expected_call.name
        ]
        if not same_name_calls:
            yield RunFailure(FailureKind.MISSING_CALL, text, (expected_call.name,))
            continue
        names, index = min(same_name_calls, key=lambda candidate: len(candidate[0]))
        subjects = tuple(f"{expected_call.name}.{name}" for name in names)
        text += f", and got {format_call(*extra.pop(index))}"
        yield RunFailure(FailureKind.ARGUMENTS, text, subjects)
    if not expectation.allows_extra_calls:
        for call in extra:
            is_repeated = any(other.matches(*call, expectation.matcher) for other in expected)
            prefix = "made an expected call again:" if is_repeated else "did not expect"
            yield RunFailure(FailureKind.EXTRA_CALL, f"{prefix} {format_call(*call)}", (call[0],))


def _find_maximum_matching(candidates: list[list[int]]) -> dict[int, int]:
    """Return a maximum bipartite matching of `candidates`, from call index to expected index."""
    matching: dict[int, int] = {}

    def find_augmenting_path(expected_index: int, visited: set[int]) -> bool:
        for index in sorted(candidates[expected_index], key=matching.__contains__):
            if index not in visited:
                visited.add(index)
                if index not in matching or find_augmenting_path(matching[index], visited):
                    matching[index] = expected_index
                    return True
        return False

    for expected_index in range(len(candidates)):
        find_augmenting_path(expected_index, set())
    return matching


def _is_in_order(candidates: list[list[int]]) -> bool:
    last = -1
    for indexes in candidates:
        if not (following := [index for index in indexes if index > last]):
            return False
        last = following[0]
    return True


def _check_answer(text: str, expected: ExpectedAnswer, matcher: Matcher) -> Iterator[RunFailure]:
    fold = str.casefold if matcher.any_case else str
    folded, flags = fold(text), re.IGNORECASE if matcher.any_case else 0
    for phrase in expected.contains:
        if fold(phrase) not in folded:
            yield RunFailure(FailureKind.ANSWER, f"the answer lacks {quote(phrase)}")
    for phrase in expected.not_contains:
        if fold(phrase) in folded:
            yield RunFailure(FailureKind.ANSWER, f"the answer has {quote(phrase)}")
    if expected.equals is not None and folded != fold(expected.equals.strip()):
        yield RunFailure(FailureKind.ANSWER, f"the answer is not {quote(expected.equals)}")
    if expected.matches and not re.search(expected.matches, text, flags):
        yield RunFailure(FailureKind.ANSWER, f"the answer doesn't match {quote(expected.matches)}")
