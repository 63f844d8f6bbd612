"""Step-by-step alignment of a legacy and a native run, with their first divergence."""

import json
from collections import deque
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from migrate.compare.analysis import Attempt, CaseResult
from migrate.compare.exchanges import find_failed_turn
from migrate.compare.expectation import Expectation
from migrate.compare.records import MODES, NORMAL_STOP_REASONS, CallRecord, Mode, Run, Step
from migrate.compare.scoring import find_forbidden_calls
from migrate.json_values.values import is_json_equal
from migrate.model import Json, JsonObject

_encode = json.JSONEncoder(ensure_ascii=False).encode


class Argument(NamedTuple):
    name: str
    value: str
    differs: bool


class CallView(NamedTuple):
    """A call to display. `differs` is true if the other run has no such call of that tool."""

    name: str
    differs: bool
    arguments: list[Argument]
    output: str | None
    is_error: bool
    is_ignored: bool


class Cell(NamedTuple):
    """A step of one run. Each of `problems` is a label, a colon and the details."""

    text: str
    calls: list[CallView]
    problems: list[str]

    @property
    def has_differing_call(self) -> bool:
        return any(
            call.differs or any(argument.differs for argument in call.arguments)
            for call in self.calls
        )

    @property
    def scored_call_count(self) -> int:
        return sum(not call.is_ignored for call in self.calls)

    @property
    def has_only_ignored_calls(self) -> bool:
        return bool(self.calls) and not self.scored_call_count and not self.problems

    def iter_lines(self) -> Iterator[str]:
        """Yield the cell as plain text, with an asterisk before each difference."""
        yield from [self.text] if self.text else []
        for call in self.calls:
            arguments = ", ".join(
                f"{'*' * argument.differs}{argument.name}={argument.value}"
                for argument in call.arguments
            )
            yield f"{'*' * call.differs}{call.name}({arguments}){' (ignored)' * call.is_ignored}"
            if call.output is not None:
                yield f"{'error:' if call.is_error else '->'} {call.output}"
        yield from self.problems


_EMPTY_CELL = Cell("", [], [])


class Row(NamedTuple):
    """One step of both runs. If it starts a turn, `inputs` has each mode's user text."""

    inputs: list[str]
    cells: tuple[Cell, Cell]
    diverges: bool


def select_pair(case: CaseResult) -> tuple[Attempt, Attempt] | None:
    """Return the two runs that best show the change in `case`, if both modes have a run."""
    legacy, native = (
        [attempt for attempt in attempts if attempt.run] for attempts in case.repeats.values()
    )
    if not legacy or not native:
        return None
    if case.direction == "same" and not case.expectation.forbidden:
        return legacy[0], native[0]
    retests = zip(*case.retests.values(), strict=True)
    candidates = [*product(legacy, native), *retests]
    return max(candidates, key=lambda candidate: _rank_pair(case, *candidate))


def _rank_pair(case: CaseResult, legacy: Attempt, native: Attempt) -> tuple[bool, ...]:
    results = legacy.score.result, native.score.result
    change = {"worse": ("passed", "failed"), "better": ("failed", "passed")}.get(case.direction)
    is_complete = legacy.score.is_complete and native.score.is_complete
    return (
        bool(native.run and find_forbidden_calls(native.run, case.expectation)),
        not native.is_retest,
        results == change,
        is_complete != (case.direction == "missing"),
        legacy.score.behavior != native.score.behavior,
        legacy.answers != native.answers and case.direction == "answers-differ",
        legacy.number == native.number,
    )


def align_runs(case: CaseResult, legacy: Attempt, native: Attempt) -> list[Row]:
    """Return the rows of two runs of `case`, of which at most one is marked as diverging."""
    rows = list(_iter_rows(case, legacy.run, native.run))
    first_index = next((index for index, row in enumerate(rows) if row.diverges), None)
    if first_index is None and not case.expectation.is_scored:
        first_index = next((i for i, row in enumerate(rows) if _has_other_answer(*row.cells)), None)
    elif first_index is None and {legacy.score.result, native.score.result} == {"passed", "failed"}:
        first_index = len(rows) - 1  # The calls are equal, so the final answers differ.
    return [Row(row.inputs, row.cells, index == first_index) for index, row in enumerate(rows)]


def format_input(case: CaseResult, mode: Mode, turn: int) -> str:
    """Return the user text of `turn` in `mode`. A log step has tool results in that format."""
    if not case.expectation.is_step:
        return _format_content(case.record["turns"][turn])
    messages = reversed(case.record["requests"][mode]["messages"])
    return _format_content(
        next((message["content"] for message in messages if message["role"] == "user"), "")
    )


def _format_content(content: Json) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(
        _format_content(block.get("content") or "")
        if block.get("type") == "tool_result"
        else block.get("text") or f"[{block.get('type')}]"
        for block in content
    )


def _has_other_answer(left: Cell, right: Cell) -> bool:
    return not left.calls and not right.calls and left.text != right.text


def _iter_rows(case: CaseResult, legacy: Run | None, native: Run | None) -> Iterator[Row]:
    for turn in range(len(case.record["turns"])):
        cells = _build_cells(case, turn, legacy, native), _build_cells(case, turn, native, legacy)
        pairs = list(_align_cells(*cells)) or [(_EMPTY_CELL, _EMPTY_CELL)] * (turn == 0)
        for index, (left, right) in enumerate(pairs):
            diverges = left.has_differing_call or right.has_differing_call
            diverges |= _get_problem_labels(left) != _get_problem_labels(right)
            inputs = [] if index else [format_input(case, mode, turn) for mode in MODES]
            yield Row(inputs, (left, right), diverges)


def _get_problem_labels(cell: Cell) -> set[str]:
    return {problem.partition(":")[0] for problem in cell.problems}


def _align_cells(left: deque[Cell], right: deque[Cell]) -> Iterator[tuple[Cell, Cell]]:
    """Pair and consume the cells of `left` and `right`.

    A cell is unpaired if it has only ignored calls, or calls that the other run made in parallel.
    """
    call_count_difference = 0
    while left or right:
        is_left_unpaired = bool(left) and _is_unpaired(left[0], -call_count_difference)
        is_right_unpaired = bool(right) and _is_unpaired(right[0], call_count_difference)
        left_cell = left.popleft() if left and is_left_unpaired >= is_right_unpaired else None
        right_cell = right.popleft() if right and is_right_unpaired >= is_left_unpaired else None
        pair = left_cell or _EMPTY_CELL, right_cell or _EMPTY_CELL
        call_count_difference += pair[0].scored_call_count - pair[1].scored_call_count
        yield pair


def _is_unpaired(cell: Cell, call_deficit: int) -> bool:
    return cell.has_only_ignored_calls or (call_deficit > 0 and cell.scored_call_count > 0)


def _build_cells(case: CaseResult, turn: int, run: Run | None, other: Run | None) -> deque[Cell]:
    """Return the cells of `run` in `turn`, with the differences from `other` marked."""
    expectation, steps = case.expectation, _list_steps(run, turn)
    calls, other_calls = (
        [call for step in turn_steps for call in step["calls"] if _is_scored(call, expectation)]
        for turn_steps in (steps, _list_steps(other, turn))
    )
    counterparts = iter(_find_counterparts(calls, other_calls, expectation))
    cells: deque[Cell] = deque()
    for step in steps:
        views = [
            _build_call_view(
                call, next(counterparts) if _is_scored(call, expectation) else call, expectation
            )
            for call in step["calls"]
        ]
        cells.append(Cell(step["text"], views, _list_problems(step)))
    if run and find_failed_turn(case.record, run) == turn:
        cells.append(Cell("", [], [f"{run['status']}: {run['detail']}"]))
    elif run and run["status"] == "failed" and steps and steps[-1] is run["steps"][-1]:
        problems = cells[-1].problems or [f"failed: {run['detail']}"]
        cells[-1] = cells[-1]._replace(problems=problems)
    return cells


def _list_steps(run: Run | None, turn: int) -> list[Step]:
    return [step for step in run["steps"] if step["turn"] == turn] if run else []


def _is_scored(call: CallRecord, expectation: Expectation) -> bool:
    return call["name"] not in expectation.ignored.tools or call["name"] in expectation.forbidden


def _list_problems(step: Step) -> list[str]:
    outputs = [call["output"] for call in step["calls"]]
    problems = [f"malformed: {problem}" for problem in step["malformed"] if problem not in outputs]
    if (reason := step["response"].get("stop_reason")) not in NORMAL_STOP_REASONS:
        problems.append("cut off at max_tokens" if reason == "max_tokens" else f"stopped: {reason}")
    return problems


def _find_counterparts(
    calls: list[CallRecord], others: list[CallRecord], expectation: Expectation
) -> list[CallRecord | None]:
    """Return the call in `others` to compare each of `calls` with.

    That is the one at the same index or, if any order passes, an equal one or one of that tool.
    """
    if not expectation.any_order:
        return [others[index] if index < len(others) else None for index in range(len(calls))]
    counterparts: list[CallRecord | None] = [None] * len(calls)
    remaining = dict(enumerate(others))
    for requires_equal_arguments, (index, call) in product((True, False), enumerate(calls)):
        arguments = _filter_arguments(call, expectation)
        matches = (
            other_index
            for other_index, other in remaining.items()
            if other["name"] == call["name"]
            and (
                not requires_equal_arguments
                or is_json_equal(arguments, _filter_arguments(other, expectation))
            )
        )
        if counterparts[index] is None and (match := next(matches, None)) is not None:
            counterparts[index] = remaining.pop(match)
    return counterparts


def _filter_arguments(call: CallRecord, expectation: Expectation) -> JsonObject:
    return expectation.ignored.filter_arguments(call["name"], call["input"])


def _build_call_view(
    call: CallRecord, other: CallRecord | None, expectation: Expectation
) -> CallView:
    is_same_tool = other is not None and other["name"] == call["name"]
    scored = _filter_arguments(call, expectation)
    reference = _filter_arguments(other, expectation) if other and is_same_tool else scored
    arguments = [
        Argument(key, _encode(value), key in scored and not _has_value(reference, key, scored[key]))
        for key, value in call["input"].items()
    ]
    is_ignored = not _is_scored(call, expectation)
    return CallView(
        call["name"], not is_same_tool, arguments, call["output"], call["is_error"], is_ignored
    )


def _has_value(arguments: JsonObject, name: str, value: Json) -> bool:
    return name in arguments and (value is arguments[name] or is_json_equal(value, arguments[name]))
