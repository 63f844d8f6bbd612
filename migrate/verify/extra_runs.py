"""The runs that change one reply to a form that no recording has: two calls, or a truncated one."""

import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import ClassVar, NamedTuple

from migrate.bridge.recording.responses import OfflineResponse
from migrate.bridge.routes import Route
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.request.validation import check_shape
from migrate.findings.catalog import verify_rules
from migrate.findings.positions import ROOT_PATH
from migrate.model import Call, JsonObject
from migrate.verify.differences import Difference, create_difference
from migrate.verify.main_run import MainRun
from migrate.verify.recorded.script import Step, is_for_other_vendor
from migrate.verify.replay.replayer import Replayer
from migrate.verify.transcript import ToolOutput, Transcript, format_call, is_thinking, list_calls

_PARALLEL_TEXT = {"type": "text", "text": "I will make both calls at once."}
_PARALLEL_REMEDY = (
    "Run every tool_use block of a reply, and send all of their results in the next user turn. "
    "Or set disable_parallel_tool_use in tool_choice."
)


class SkippedRun(NamedTuple):
    name: str
    reason: str


class ExtraRun(ABC):
    """A `Responder` that puts `calls` in the reply of `step`, and checks the next request.

    `on_judged` is called once the program can be stopped. Results are not compared, since the tools
    may have kept state from an earlier run.
    """

    name: ClassVar[str]
    purpose: ClassVar[str]

    def __init__(self, main_run: MainRun, step: Step, calls: Sequence[Call]) -> None:
        self.on_judged: Callable[[], None] = lambda: None
        self.failure: Difference | None = None
        self._step, self._calls = step, calls
        self._replayer = Replayer(main_run.script, always_thinks=main_run.always_thinks)
        self._is_sequential = _is_sequential(main_run.answered)
        self._trigger: Transcript | None = None
        self._call_ids: set[str] = set()
        self._is_judged = False
        earlier_steps = main_run.answered[: main_run.answered.index(step)]
        self.repeated_calls = [*(call for step in earlier_steps for call in step.calls), *calls]

    @property
    def was_triggered(self) -> bool:
        return self._trigger is not None

    def __call__(self, route: Route, request: JsonObject, api_version: str = "") -> OfflineResponse:
        if is_for_other_vendor(route, request):
            return self._replayer.replay_other_vendor(route, request)
        request = self._replayer.normalize_request(route, request)
        check_shape(request)
        if route.kind == "count":
            return self._replayer.count_tokens(request)
        transcript = self._replayer.read_request(request)
        if (
            self._trigger
            and not self._is_judged
            and self._follows_trigger(transcript, self._trigger)
        ):
            self._is_judged = True
            self.failure = self._judge(transcript, len(self._trigger.calls))
        match = self._replayer.matcher.find_match(transcript)
        if self._is_judged or match is None or not match.has_same_calls:
            self.on_judged()
            cause = f"verify has ended its {self.name} run"
            raise BridgeError(verify_rules.REQUEST_DIFFERS.create_problem(ROOT_PATH, cause))
        step = match.group.next_step
        match.group.answer_count += 1
        if step.form.reply is None:
            return step.response
        reply = self._replayer.build_message(step, transcript)
        if step is self._step and self._trigger is None:
            call_blocks = self._replayer.bind_calls(step, self._calls, transcript)
            self._trigger, self._call_ids = (
                transcript,
                {call.id for call in list_calls(call_blocks)},
            )
            prose = [block for block in reply["content"] if block["type"] != "tool_use"]
            reply |= self._change_reply(prose, call_blocks)
        return self._replayer.create_response(route, request, reply)

    def finish(self) -> None:
        """Check a program that ended without a request after the changed reply."""
        if self._trigger and not self._is_judged:
            self.failure = self._judge(self._trigger, len(self._trigger.calls))

    def _follows_trigger(self, request: Transcript, trigger: Transcript) -> bool:
        if self._is_sequential or not self._call_ids.isdisjoint(call.id for call in request.calls):
            return True
        expected_keys = (*trigger.call_keys, format_call(self._calls[0]))
        has_call = request.call_keys[: len(expected_keys)] == expected_keys
        is_same_prompt = (request.system, request.turns[:1]) == (trigger.system, trigger.turns[:1])
        return is_same_prompt and (has_call or request.turns == trigger.turns)

    @abstractmethod
    def _change_reply(self, prose: list[JsonObject], calls: list[JsonObject]) -> JsonObject:
        """Return the changed keys of the reply that has the blocks `prose` before its calls."""

    @abstractmethod
    def _judge(self, request: Transcript, call_offset: int) -> Difference | None:
        """Return the failure of `request`, in which the reply's calls belong at `call_offset`."""


class ParallelRun(ExtraRun):
    name = "parallel"
    purpose = "one reply makes two calls"

    def _change_reply(self, prose: list[JsonObject], calls: list[JsonObject]) -> JsonObject:
        # Code that expects the calls at the recorded index fails either way.
        thinking = list(filter(is_thinking, prose))
        return {"content": [*thinking, *([] if prose != thinking else [_PARALLEL_TEXT]), *calls]}

    def _judge(self, request: Transcript, call_offset: int) -> Difference | None:
        expected = list(map(format_call, self._calls))
        pairs = zip(request.call_keys[call_offset:], request.outputs[call_offset:], strict=True)
        answered = [(key, output) for key, output in pairs if output]
        answered_keys = [key for key, _ in answered]
        call_turns = [
            turn for turn in request.turns if turn.has_calls and turn.call_offset >= call_offset
        ]
        if sorted(answered_keys) != sorted(expected) or len(call_turns) != 1:
            message = "two calls of one reply are not both sent back unchanged and answered"
        elif self._has_mispaired_results(dict(answered), expected):
            message = "of two calls in one reply, one has the other's result in its own"
        else:
            return None
        rule, values = verify_rules.PARALLEL_CALLS_UNANSWERED, (expected, answered_keys)
        return create_difference(rule, message, _PARALLEL_REMEDY, values=values)

    def _has_mispaired_results(self, outputs: dict[str, ToolOutput], keys: list[str]) -> bool:
        last = self._step.follower
        while (
            last
            and last.follower
            and len(last.transcript.calls) < len(self._step.transcript.calls) + 2
        ):
            last = last.follower
        recorded = last.transcript.outputs[len(self._step.transcript.calls) :][:2] if last else ()
        texts = [html.unescape(output.text) for output in recorded if output]
        if len(set(keys)) < 2 or len(set(texts)) < 2:
            return False
        first, second = (html.unescape(outputs[key].text) for key in keys)
        is_accumulated = (
            first == texts[0] and second != texts[1] and all(text in second for text in texts)
        )
        return first == texts[1] or second == texts[0] or is_accumulated


class CutOffRun(ExtraRun):
    name = "cut-off"
    purpose = "max_tokens cuts a call off"

    def _change_reply(self, prose: list[JsonObject], calls: list[JsonObject]) -> JsonObject:
        return {"content": [*prose, *calls], "stop_reason": "max_tokens", "stop_sequence": None}

    def _judge(self, request: Transcript, call_offset: int) -> Difference | None:
        call = self._calls[0]
        is_same_conversation = self._trigger and request.turns[:1] == self._trigger.turns[:1]
        for index, (sent, output) in enumerate(zip(request.calls, request.outputs, strict=True)):
            is_cut_off = sent.id in self._call_ids or (
                is_same_conversation and index == call_offset
            )
            if is_cut_off and output and not output.is_error:
                return create_difference(
                    verify_rules.CUT_OFF_CALL_RUN,
                    f"a call of {call.name} that max_tokens cut off was answered with a result",
                    "Run calls only if stop_reason is tool_use.",
                    values=(format_call(call), output.text),
                )
        return None


def plan_extra_runs(main_run: MainRun) -> Iterator[ExtraRun | SkippedRun]:
    """Yield the parallel and the cut-off run that follow `main_run`, or the reason to skip each."""
    # Only a call whose result the legacy program sent can be expected to get one.
    steps = sorted(
        (step for step in main_run.answered if step.follower), key=lambda step: step.line
    )
    if not steps:
        for run in (ParallelRun, CutOffRun):
            yield SkippedRun(run.name, "the recording has no call with a result")
        return
    if parallel_steps := [step for step in steps if step not in main_run.serial_steps]:
        first = parallel_steps[0]
        pairs = (
            (step, calls[:2])
            for step in parallel_steps
            if len(calls := _list_successive_calls(step)) > 1
        )
        yield ParallelRun(main_run, *next(pairs, (first, first.calls[:1] * 2)))
    else:
        yield SkippedRun(ParallelRun.name, "the requests set disable_parallel_tool_use")
    yield CutOffRun(main_run, steps[0], steps[0].calls[:1])


def _list_successive_calls(step: Step) -> list[Call]:
    """Return the calls of `step` and of the next reply, if those were answered too."""
    follower = step.follower
    return step.calls + (follower.calls if follower and follower.follower else [])


def _is_sequential(answered: Sequence[Step]) -> bool:
    """Return whether the program sent each call's result before it made any other request."""
    return all(
        len(following.transcript.calls) == len(step.transcript.calls) + len(step.calls)
        and following.previous is not None
        and following.previous.key == step.key
        for step, following in pairwise(answered)
        if step.follower
    )
