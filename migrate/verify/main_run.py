"""`MainRun`: answers a rewritten program from a recording, and logs every difference."""

from collections.abc import Iterable, Iterator

from migrate.bridge.recording.responses import OfflineResponse
from migrate.bridge.routes import Route
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.request.completions import is_completion
from migrate.bridge.translate.request.validation import check_shape
from migrate.findings import Finding, Severity
from migrate.findings.catalog import verify_rules
from migrate.findings.positions import ROOT_PATH
from migrate.legacy.review_decisions import NO_DECISIONS, ReviewDecisions
from migrate.model import JsonObject
from migrate.verify.checks.assistant import check_thinking, compare_assistant_turns
from migrate.verify.checks.prose import ProseComparer
from migrate.verify.checks.request import check_request
from migrate.verify.checks.results import compare_calls_and_results, compare_media
from migrate.verify.checks.settings import check_tool_choice, compare_settings
from migrate.verify.checks.tools import ToolComparer
from migrate.verify.differences import Difference, DifferenceLog, convert_finding, create_difference
from migrate.verify.recorded.script import Script, Step, is_for_other_vendor
from migrate.verify.replay.matching import StepGroup
from migrate.verify.replay.replayer import Replayer
from migrate.verify.transcript import Transcript, format_call, list_calls

_MAX_EXTRA_REPEATS = 10
_UNFINISHED_REMEDY = (
    "Give the program the input that it had when this was recorded, and send each call's result. "
    "If this is from an earlier run, delete that run's lines, or record into a new file."
)


class MainRun:
    """A `Responder` that replies to every request that matches a step of `script`.

    Any other request is refused, since the program would act on another request's reply.
    `answered` has each step that was replayed, in order.
    """

    def __init__(
        self,
        script: Script,
        decisions: ReviewDecisions = NO_DECISIONS,
        *,
        always_thinks: bool = False,
    ) -> None:
        self.script, self.always_thinks = script, always_thinks
        self.differences = DifferenceLog()
        self.request_count = 0
        self.answered: list[Step] = []
        self.serial_steps: set[Step] = set()  # Their requests set disable_parallel_tool_use.
        self._has_refused = False
        self._replayer = Replayer(script, always_thinks=always_thinks)
        self._prose, self._tools = ProseComparer(decisions), ToolComparer()
        for step in script.skipped_steps:
            message = f"{step.describe_conversation()} got only status {step.response.status}"
            skipped = create_difference(verify_rules.CONVERSATION_SKIPPED, message)
            self.differences.add(skipped._replace(line=step.line))

    @property
    def unfinished_steps(self) -> list[Step]:
        """The last step of each conversation that the program has not finished."""
        groups = self._replayer.matcher.groups
        return [step for step in self.script.last_steps if not groups[step.key].answer_count]

    def __call__(self, route: Route, request: JsonObject, api_version: str = "") -> OfflineResponse:
        self.request_count += 1
        if is_for_other_vendor(route, request):
            return self._replayer.replay_other_vendor(route, request)
        request = self._replayer.normalize_request(route, request)
        self._log(check_request(route, request, api_version))
        if route.kind == "complete" or is_completion(request):
            message, remedy = "this is a Text Completions request", "Send messages to /v1/messages."
            raise self._refuse([create_difference(verify_rules.REQUEST_DIFFERS, message, remedy)])
        check_shape(request)
        if route.kind == "count":
            return self._replayer.count_tokens(request)
        transcript = self._replayer.read_request(request)
        step = self._match_step(transcript)
        if step.form.reply is None:
            return step.response
        reply = self._replayer.build_message(step, transcript)
        self._log(check_tool_choice(transcript, reply))
        self._log(self._tools.check_calls(step, list_calls(reply["content"]), transcript))
        return self._replayer.create_response(route, request, reply)

    def finish(self, status: int, refusals: Iterable[Finding] = ()) -> bool:
        """Log how the program ended with `status`, and return whether it ran to its end.

        `refusals` are the findings of the proxy, which refuses some requests before they get here.
        """
        reported_rules = {difference.rule for difference in self.differences}
        for refusal in refusals:
            if refusal.severity is Severity.ERROR:
                self._has_refused = True
                if refusal.rule not in reported_rules:
                    self.differences.add(convert_finding(refusal))
        if self._has_refused:
            return False  # Any other failure is probably a consequence of the refusal.
        failures = list(self._check_ending(status))
        self.differences.extend(failures)
        return not failures

    def _match_step(self, request: Transcript) -> Step:
        """Return the step of `request` and log their differences, or raise `BridgeError`."""
        match = self._replayer.matcher.find_match(request)
        assert match, "a script has at least one step"
        group, step = match.group, match.group.next_step
        self._log(self._tools.compare_tools(step, request))
        self._log(compare_settings(step, request, self.script.call_stops))
        self._log(check_thinking(request, self._replayer.thinking_blocks))
        if _continues_past_recording(step, request):
            message = "the recording ends at a call, without the result that this request has"
            remedy = "If the legacy program failed there, correct it and record again."
            difference = create_difference(verify_rules.REQUEST_DIFFERS, message, remedy)
            raise self._refuse([difference._replace(line=step.line)])
        differences = list(compare_calls_and_results(step.transcript, request))
        if any(difference.severity is Severity.ERROR for difference in differences):
            raise self._refuse([difference._replace(line=step.line) for difference in differences])
        self._log(differences)
        self._log(self._prose.compare_prose(step, request))
        self._log(compare_media(step.transcript, request))
        self._log(compare_assistant_turns(step, request))
        self._count_answer(group)
        self.answered.append(step)
        match request.settings.get("tool_choice"):
            case {"disable_parallel_tool_use": True}:
                self.serial_steps.add(step)
        return step

    def _count_answer(self, group: StepGroup) -> None:
        group.answer_count += 1
        step, extra_count = group.next_step, group.answer_count - len(group.steps)
        if extra_count <= 0 or step.form.reply is None:  # Clients retry after an error.
            return
        rule, remedy = (
            verify_rules.REQUEST_REPEATED,
            "Append each reply and its results to the messages.",
        )
        if extra_count > _MAX_EXTRA_REPEATS:
            message = f"a request was repeated more than {_MAX_EXTRA_REPEATS} times"
            difference = create_difference(rule, message, remedy)._replace(severity=Severity.ERROR)
            raise self._refuse([difference])
        message = "a request is made more often than it was recorded"
        values = step.transcript.user_texts, None
        repeated = create_difference(
            rule, message, "Make it only once.", subject="request", values=values, is_private=True
        )
        self._log([repeated])

    def _check_ending(self, status: int) -> Iterator[Difference]:
        rule = verify_rules.CONVERSATION_UNFINISHED
        if status:
            message = f"the program exited with status {status}"
            remedy = "See its output above. Replies may begin with a thinking block, as today's do."
            yield create_difference(
                verify_rules.PROGRAM_FAILED, message, remedy, values=(0, status)
            )
        elif not self.request_count:
            remedy = (
                "Give it the recorded run's input, and make it take the base URL from "
                "ANTHROPIC_BASE_URL or AWS_ENDPOINT_URL_BEDROCK_RUNTIME."
            )
            yield create_difference(rule, "the program made no request", remedy)
        else:
            for step in self.unfinished_steps:
                message = f"the last request of {step.describe_conversation()} was never made"
                yield create_difference(rule, message, _UNFINISHED_REMEDY)._replace(line=step.line)

    def _log(self, differences: Iterable[Difference]) -> None:
        self.differences.extend(differences, self.request_count)

    def _refuse(self, differences: list[Difference]) -> BridgeError:
        """Log `differences`, and return the error that the program gets in place of a reply."""
        self._has_refused = True
        self._log(differences)
        cause = f"verify has no reply for this request: {differences[0].message}"
        rule = verify_rules.REQUEST_DIFFERS
        return BridgeError(rule.create_problem(ROOT_PATH, cause, differences[0].remedy))


def _continues_past_recording(step: Step, request: Transcript) -> bool:
    """Return whether `request` sends back the calls of `step`, which no recorded request does."""
    expected_keys = (*step.transcript.call_keys, *map(format_call, step.calls))
    return bool(step.calls) and not step.follower and request.call_keys == expected_keys
