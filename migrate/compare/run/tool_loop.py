"""The tool loop of one run, which replays stored responses and requests the rest."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from migrate.bridge.translate.content import join_text
from migrate.bridge.translate.guardrails import has_guardrail_intervened
from migrate.compare.exchanges import (
    SCHEMA_FAILED,
    build_history_messages,
    compute_body_changes,
    continues_turn,
)
from migrate.compare.expectation import UserCheck
from migrate.compare.records import (
    NORMAL_STOP_REASONS,
    CallRecord,
    FailedRequest,
    Mode,
    Run,
    Status,
    Step,
    list_valid_calls,
)
from migrate.compare.replies import ParsedReply, format_tool_results, parse_response
from migrate.compare.run.tools import ToolExecutor
from migrate.compare.run_directory import RunWriter
from migrate.compare.scoring import CUT_OFF, ENDS_AT_CALLS, LEAKED_CALL, OUT_OF_STEPS, REFUSED
from migrate.compare.suite.cases import Case
from migrate.compare.turns import append_user_content
from migrate.model import Json, JsonObject
from migrate.native.wire import Message

_DETAILS_BY_STOP_REASON = {
    "max_tokens": CUT_OFF,
    "refusal": REFUSED,
    "model_context_window_exceeded": "the conversation outgrew the context window",
    SCHEMA_FAILED: "the model twice failed to keep to a strict schema",
}
_GUARDRAIL_INTERVENED = "a guardrail blocked or masked the reply"
_FABRICATED_RESULTS = "the model wrote results itself, so the rest of its reply was dropped"


class Job(NamedTuple):
    """A run to start or resume. `checks` are the user checks of all cases that share it."""

    case: Case
    mode: Mode
    request: JsonObject
    run: Run
    checks: Sequence[UserCheck]


class ToolLoop:
    """One run's tool loop. Call `next_request` and `receive` until there is no request."""

    def __init__(self, job: Job, tools: ToolExecutor, max_steps: int, writer: RunWriter) -> None:
        self.case, self.mode, self._first_request, self.run, self._checks = job
        self._tools, self._max_steps, self._writer = tools, max_steps, writer
        self._messages: list[Message] = list(job.request["messages"])
        self._saved_step_count = len(job.run["steps"])
        self._step_index = self._turn = 0
        self._requests = self._iter_requests()
        self._pending_request: JsonObject | None = None
        self._last_attempt = FailedRequest()
        self._is_aborted = False

    @property
    def request_id(self) -> str:
        """A unique id for the next request."""
        revision = f"-v{self.run['revision']}" if self.run.get("revision") else ""
        return f"{self.run['id']}-{len(self.run['steps'])}{revision}"

    async def next_request(self) -> JsonObject | None:
        """Return the request that awaits a response, or `None` if the run has ended."""
        if self._pending_request is None and not self._is_aborted:
            self._pending_request = await anext(self._requests, None)
        return self._pending_request

    def record_attempt(self, body: JsonObject, error_body: Json) -> None:
        """Record that the pending request was sent as `body`, and got `error_body` or `None`."""
        changes = compute_body_changes(self._first_request, body)
        self._last_attempt = FailedRequest(body_changes=changes, error_body=error_body)

    def receive(self, response: JsonObject, seconds: float | None) -> None:
        step = Step(
            turn=self._turn,
            response=response,
            seconds=seconds,
            text="",
            calls=[],
            malformed=[],
            sent=None,
        )
        if changes := self._last_attempt.get("body_changes"):
            step["body_changes"] = changes
        self.run["steps"].append(step)
        self._pending_request, self._last_attempt = None, FailedRequest()

    def abort(self, status: Status, detail: str) -> None:
        self.run["status"], self.run["detail"] = status, detail
        self.run["failed_request"] = self._last_attempt
        self._pending_request, self._is_aborted = None, True
        self._save()

    def _save(self) -> None:
        self._writer.save(self.run, min(self._saved_step_count, len(self.run["steps"])))
        self._saved_step_count = len(self.run["steps"])

    async def _iter_requests(self) -> AsyncIterator[JsonObject]:
        self.run["status"], self.run["detail"] = "unfinished", ""
        self.run.pop("failed_request", None)
        for turn, content in enumerate(self.case.turns):
            self._turn = turn
            if turn:
                self._messages = append_user_content(self._messages, content)
            async for request in self._iter_turn_requests():
                yield request
            if self.run["status"] != "unfinished":
                break
        else:
            self.run["status"] = "finished"
        self._save()
        await self._run_checks()

    async def _run_checks(self) -> None:
        run = self.run
        for check in self._checks if run["status"] == "finished" else ():
            if check.code not in run.get("checks", {}):
                message = await self._tools.run_check(check.reference, run)
                run["checks"] = run.get("checks", {}) | {check.code: message}
                self._save()

    async def _iter_turn_requests(self) -> AsyncIterator[JsonObject]:
        """Yield the requests of one user turn. Set the run's status if no turn can follow."""
        was_retried = False
        for _ in range(self._max_steps):
            if self._step_index == len(self.run["steps"]):
                if self._saved_step_count < self._step_index:
                    self._save()
                yield self._build_request()
            step, reply = await self._process_step()
            stop_reason = step["response"].get("stop_reason")
            if stop_reason == SCHEMA_FAILED and not was_retried:
                was_retried = True
            elif final_status := self._detect_final_status(step, reply):
                self.run["status"], self.run["detail"] = final_status
                return
            else:
                self._messages += build_history_messages(step, reply.content)
                if not continues_turn(step):
                    return
        self.run["status"] = "failed"
        self.run["detail"] = format_step_limit_detail(self._max_steps)

    def _build_request(self) -> JsonObject:
        request = self._first_request | {"messages": list(self._messages)}
        is_forced = self._first_request.get("tool_choice", {}).get("type") in ("any", "tool")
        if self._step_index and self.case.is_prefilled and is_forced:
            # It replaces a prefill, so it applies only to the first step.
            del request["tool_choice"]
        return request

    def _detect_final_status(self, step: Step, reply: ParsedReply) -> tuple[Status, str] | None:
        stop_reason = step["response"].get("stop_reason")
        if has_guardrail_intervened(step["response"]):
            return "failed", _GUARDRAIL_INTERVENED
        if stop_reason not in (*NORMAL_STOP_REASONS, "pause_turn"):
            return "failed", _describe_failure(step["response"])
        if reply.has_leak:
            return "failed", LEAKED_CALL
        if stop_reason == "tool_use" and not step["calls"] and not reply.parse_error:
            return "failed", "the reply stopped for a call, and has none"
        if self.case.expectation.is_step and stop_reason != "pause_turn":
            return "finished", ""
        return ("finished", ENDS_AT_CALLS) if step["calls"] and step["sent"] is None else None

    async def _process_step(self) -> tuple[Step, ParsedReply]:
        index = self._step_index
        self._step_index += 1
        step, last_message = self.run["steps"][index], self._messages[-1]
        is_prefill = index == 0 and last_message["role"] == "assistant"
        prefill = join_text(last_message["content"]) if is_prefill else ""
        reply = parse_response(step["response"], self.mode, self.case.definitions, prefill)
        # A step without results is either the last stored step or has no calls.
        if step["sent"] is None and self._step_index == len(self.run["steps"]):
            step["text"], step["calls"], step["malformed"] = reply.text, [], []
            if reply.content != step["response"]["content"]:
                step["kept"] = reply.content
            self._saved_step_count = min(self._saved_step_count, index)
            if reply.calls and self.case.responses.python_references:
                self._writer.save(self.run, self._saved_step_count)  # Save first: a tool may hang.
            is_normal_stop = step["response"].get("stop_reason") in NORMAL_STOP_REASONS
            if is_normal_stop and not has_guardrail_intervened(step["response"]):
                await self._execute_calls(reply, step)
        return step, reply

    async def _execute_calls(self, reply: ParsedReply, step: Step) -> None:
        case = self.case
        if reply.has_fabricated_results and not reply.parse_error:
            step["malformed"].append(_FABRICATED_RESULTS)
        step["malformed"] += filter(None, [reply.parse_error, LEAKED_CALL * reply.has_leak])
        for call in reply.calls:
            error = case.definitions.validate_call(call, self.mode)
            record = CallRecord(
                name=call.name,
                input=call.input,
                valid=not error,
                output=error,
                is_error=bool(error),
            )
            if error:
                step["malformed"].append(error)
            elif case.responses and not reply.has_leak:
                await self._tools.execute_call(record, list_valid_calls(self.run))
            step["calls"].append(record)
        is_answered = all(call["output"] is not None for call in step["calls"])
        is_last = case.expectation.is_step or reply.has_leak
        if (reply.calls or reply.parse_error) and is_answered and not is_last:
            step["sent"] = format_tool_results(reply, step["calls"], self.mode, case.definitions)


def format_step_limit_detail(max_steps: int) -> str:
    return f"{OUT_OF_STEPS} {max_steps} steps"


def _describe_failure(response: JsonObject) -> str:
    stop_reason, details = response.get("stop_reason"), response.get("stop_details")
    category = details.get("category") if isinstance(details, dict) else None
    default = f"the reply has the unknown stop reason {stop_reason}"
    failure = _DETAILS_BY_STOP_REASON.get(str(stop_reason), default)
    return f"{failure} ({category})" if category else failure
