"""Translation, recording and logging for the client wrappers."""

import logging
import operator
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from migrate.bridge.recording.store import Recorder
from migrate.bridge.routes import Route
from migrate.bridge.summary import ProxySummary
from migrate.bridge.translate.errors import (
    BridgeError,
    build_error_body,
    create_upstream_error,
    get_error_status,
)
from migrate.bridge.translate.events import EventAccumulator, is_final_event
from migrate.bridge.translate.options import Options
from migrate.bridge.translate.translator import Translation, Translator
from migrate.files.recording_format import RequestOrigin
from migrate.findings import Finding, Severity
from migrate.model import Json, JsonObject
from migrate.text.terminal_escape import escape_line

# Runs or queues a blocking write to the recording.
type WriteScheduler = Callable[[Callable[[], None]], None]

_logger = logging.getLogger("migrate.bridge")


class ClientState:
    """The state of one `bridged` client and its copies. It is thread-safe.

    Raises `OSError` if the file at `recording_path` can't be written.
    """

    def __init__(self, options: Options, recording_path: str | os.PathLike[str] | None) -> None:
        self.options = options
        self.translator = Translator(options, ProxySummary(_log_finding).add_problem)
        self.recorder = None if recording_path is None else Recorder(recording_path, options.mode)


class OpenExchange:
    """A translated `request` that waits for its reply. Raises `BridgeError` if it is refused."""

    def __init__(
        self,
        state: ClientState,
        route: Route,
        request: JsonObject,
        *,
        region: str | None,
        has_guardrail: bool,
        schedule_write: WriteScheduler = operator.call,
    ) -> None:
        self.route, self._request, self._mode = route, request, state.options.mode
        self._recorder, self._schedule_write = state.recorder, schedule_write
        self._origin = RequestOrigin(region, has_guardrail)
        with self._record_refusal():
            self.translation: Translation = state.translator.translate(
                request,
                bedrock_model=route.model,
                region=region,
                has_guardrail=has_guardrail,
            )
        self._mode = self.translation.mode

    def translate_reply(self, message: Json) -> JsonObject:
        """Record and return the reply that the program expects. Raises `BridgeError`."""
        with self._record_refusal():
            if not isinstance(message, dict):
                raise create_upstream_error("the upstream's reply is not a JSON object")
            reply = self.translation.translate_message(message)
        self.record(200, reply, self.translation.extract_native_content(message))
        return reply

    def record(
        self, status: int, response: Json, native_content: list[JsonObject] | None = None
    ) -> None:
        """Record the `status` and `response` that the program got, if there is a recording."""
        if self._recorder:
            append = partial(
                self._recorder.append,
                self.route.path,
                status,
                self._request,
                response,
                mode=self._mode,
                native_content=native_content,
                origin=self._origin,
            )
            self._schedule_write(partial(_write_or_log, append))

    def record_failure(self, status: int) -> None:
        """Record an upstream error `status` without its message, which may quote a key."""
        message = f"The upstream answered with status {status}."
        self.record(status, build_error_body(status, message, is_bedrock=self.route.is_bedrock))

    @contextmanager
    def _record_refusal(self) -> Iterator[None]:
        try:
            yield
        except BridgeError as error:
            self.record(error.status, error.build_body(is_bedrock=self.route.is_bedrock))
            raise


class StreamedReply:
    """Translates the events of one reply, and records it. A failure becomes an `error` event."""

    def __init__(self, exchange: OpenExchange) -> None:
        self._stream = exchange.translation.create_stream()
        self._exchange = exchange
        self._joiner = EventAccumulator()
        self._withheld_events: list[JsonObject] = []
        self._has_stop_reason = self._is_recorded = False

    def feed(self, event: JsonObject) -> list[JsonObject]:
        """Return the events that the program gets for the upstream's `event`."""
        self._has_stop_reason |= event.get("type") == "message_delta" or is_final_event(event)
        return self._forward_events(partial(self._stream.feed, event))

    def close(self) -> list[JsonObject]:
        """Return the last events, or an error event if the stream ended before the reply did."""
        return self._forward_events(self._stream.close)

    @contextmanager
    def suppress_after_stop_reason(self, *error_types: type[Exception]) -> Iterator[None]:
        """Suppress `error_types` once the reply has its stop reason, so that `close` can end it."""
        try:
            yield
        except error_types:
            if not self._has_stop_reason:
                raise

    def _forward_events(self, translate: Callable[[], list[JsonObject]]) -> list[JsonObject]:
        try:
            events = translate()
        except BridgeError as error:
            events = [error.build_body()]
        events, self._withheld_events = self._withheld_events + events, []
        # A program may stop reading at the stop reason, so withhold it until the reply is recorded.
        if events and events[-1].get("type") == "message_delta":
            self._withheld_events = [events.pop()]
        for event in events:
            self._record_event(event)
        return events

    def _record_event(self, event: JsonObject) -> None:
        if self._is_recorded:
            return
        self._joiner.add(event)
        self._is_recorded = is_final_event(event)
        if event.get("type") == "error":
            self._exchange.record_failure(get_error_status(event["error"].get("type")))
        elif self._is_recorded:
            self._exchange.record(200, self._joiner.build_reply(), self._stream.native_content)


def _write_or_log(append: Callable[[], None]) -> None:
    try:
        append()
    except (OSError, TypeError) as error:  # The SDK accepts values that are not JSON.
        # The reply has been billed, so a recording failure must not discard it.
        _logger.error("tool-migrate: an exchange was not recorded: %s", error)


def _log_finding(finding: Finding) -> None:
    level = logging.INFO if finding.severity is Severity.NOTE else logging.WARNING
    _logger.log(level, "tool-migrate: %s [%s]", escape_line(finding.message), finding.rule)
