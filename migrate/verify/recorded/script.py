"""`Script`: the steps that a rewritten program must take, linked into conversations."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from migrate.bridge.recording.responses import OfflineResponse
from migrate.bridge.recording.store import Exchange
from migrate.bridge.routes import Route, parse_route
from migrate.bridge.translate.errors import SETUP_ADVICE, BridgeError
from migrate.bridge.translate.options import Options
from migrate.bridge.translate.request.target_model import is_bridged_model
from migrate.findings import InputError, quote
from migrate.findings.catalog import verify_rules
from migrate.findings.positions import ROOT_PATH, Line
from migrate.model import Call, JsonObject
from migrate.verify.recorded.native_form import NativeForm, NativeFormReader
from migrate.verify.recorded.stated_tools import StatedTool
from migrate.verify.transcript import (
    Transcript,
    format_call,
    join_reply_text,
    list_calls,
    read_transcript,
)

_UNCONVERTIBLE_REMEDY = (
    "Delete the lines of this conversation, or record it from its first request with an empty "
    "history. The mode makes no difference."
)


@dataclass(eq=False)
class Step:
    """A recorded request and its answer. `line` is in the recording.

    `previous` is the step whose reply it continues, and `follower` the one that answers its calls.
    All steps of a conversation share `conversation_tools`.
    """

    line: int
    form: NativeForm
    transcript: Transcript
    response: OfflineResponse
    previous: Step | None = None
    follower: Step | None = None
    conversation_tools: dict[str, StatedTool] = field(default_factory=dict)

    @cached_property
    def calls(self) -> list[Call]:
        """The calls in the reply."""
        return list_calls(self.form.reply["content"]) if self.form.reply else []

    @cached_property
    def key(self) -> tuple[object, ...]:
        """A value that is equal for two recordings of the same request."""
        transcript = self.transcript
        return (
            transcript.system,
            transcript.turns,
            transcript.call_keys,
            transcript.outputs,
            transcript.media,
        )

    def describe_conversation(self) -> str:
        last_line = self.transcript.first_user_text.rpartition("\n")[2]
        return f"the conversation about {quote(last_line)}"


class Script:
    """The `steps` to replay, and the `last_steps` of their conversations.

    `skipped_steps` never got a reply, and need not be repeated. `count_steps` count tokens.
    `other_exchanges` are with other vendors' models.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        count_steps: Sequence[Step],
        other_exchanges: Sequence[Exchange],
    ) -> None:
        self.count_steps, self.other_exchanges = count_steps, other_exchanges
        # A request that succeeded in the end needs no replay of its errors.
        answered = {step.key for step in steps if step.form.reply}
        kept = [step for step in steps if step.form.reply or step.key not in answered]
        _link_steps(kept)
        skipped = {step for step in kept if not step.form.reply and not step.previous}
        self.skipped_steps = list({step.key: step for step in kept if step in skipped}.values())
        # A wrong key or model says nothing about the program, so that error is not replayed.
        self.steps = [
            step for step in kept if step not in skipped or step.response.status not in SETUP_ADVICE
        ]
        excluded = {step.previous.key for step in kept if step.previous}
        last_steps = {
            step.key: step
            for step in reversed(kept)
            if step not in skipped and step.key not in excluded
        }
        self.last_steps = sorted(last_steps.values(), key=lambda step: step.line)
        self.call_stops = {stop for step in kept for stop in step.form.call_stops}

    @property
    def called_tools(self) -> set[str]:
        return {call.name for step in self.steps for call in step.calls}

    @property
    def answers(self) -> list[str]:
        """The text of each reply that has no call."""
        replies = (step.form.reply for step in self.steps if not step.calls)
        return [join_reply_text(reply["content"]) for reply in replies if reply]

    @property
    def defined_tools(self) -> set[str]:
        return {name for step in self.steps for name in step.form.tools}


def read_script(exchanges: Iterable[Exchange]) -> Script:
    """Return the script of `exchanges`. Raise `InputError` if they can't prove anything."""
    reader, problems, other_exchanges = NativeFormReader(), [], []
    forms: list[tuple[Exchange, NativeForm]] = []
    count_forms: list[tuple[Exchange, NativeForm]] = []
    for exchange in exchanges:
        route = parse_route(exchange.route)
        if is_for_other_vendor(route, exchange.request):
            other_exchanges.append(exchange)
            continue
        is_count = route is not None and route.kind == "count"
        has_reply = exchange.status == 200 and not is_count
        try:
            form = reader.read_exchange(exchange, has_reply=has_reply)
        except BridgeError as error:
            if has_reply:
                cause = f"this exchange has no native form: {error.problems[0].cause}"
                rule = verify_rules.UNUSABLE_RECORDING
                problems.append(
                    rule.create_problem(Line(exchange.line), cause, _UNCONVERTIBLE_REMEDY)
                )
        else:
            (count_forms if is_count else forms).append((exchange, form))
    if not problems and not any(form.reply for _, form in forms):
        cause = "the recording has no exchange with a reply"
        remedy = "Correct the error that the legacy program got, and record it with run --record."
        problems.append(verify_rules.UNUSABLE_RECORDING.create_problem(ROOT_PATH, cause, remedy))
    if problems:
        raise InputError(problems)
    return Script(list(_create_steps(forms)), list(_create_steps(count_forms)), other_exchanges)


def is_for_other_vendor(route: Route | None, request: JsonObject) -> bool:
    """Return whether `request` is for a model, such as an embedding model, that is not Claude."""
    model = route and route.model
    return bool(model and not is_bridged_model(model, request, Options()))


def _create_steps(forms: Iterable[tuple[Exchange, NativeForm]]) -> Iterator[Step]:
    for exchange, form in forms:
        transcript = read_transcript(form.request, form.wrapped_ids)
        response = OfflineResponse(exchange.status, form.reply or exchange.response)
        yield Step(exchange.line, form, transcript, response)


def _link_steps(steps: Iterable[Step]) -> None:
    """Set the `previous`, `follower` and `conversation_tools` of each of `steps`."""
    earlier: dict[object, Step] = {}
    for step in steps:
        transcript = step.transcript
        turns, calls, question = transcript.turns, transcript.call_keys, transcript.first_user_text
        if turns and turns[-1].has_results:
            # The first turn changes if the program sends its definitions only once.
            step.previous = earlier.get((calls, question)) or earlier.get((calls, None))
            if step.previous:
                step.previous.follower = step
        else:
            step.previous = earlier.get((calls, turns[:-2]))
        if step.previous:
            step.conversation_tools = step.previous.conversation_tools
        step.conversation_tools.update(step.form.tools)
        if step.calls:
            calls += tuple(map(format_call, step.calls))
            earlier[calls, question] = earlier[calls, None] = step
        elif step.form.reply:
            earlier[calls, turns] = step
