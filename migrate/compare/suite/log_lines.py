"""Parsing of one line of a log or recording into its request, turns and reply."""

from typing import NamedTuple

from migrate.bridge.routes import parse_route
from migrate.bridge.translate.content import (
    list_blocks,
)
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.request.completions import CompletionSplitter, is_completion
from migrate.bridge.translate.request.repeated_calls import remove_repeated_calls
from migrate.bridge.translate.request.turns import (
    move_results_to_user_turns,
    normalize_messages,
    split_prefill,
)
from migrate.bridge.translate.request.validation import check_shape, is_native
from migrate.compare.records import (
    NORMAL_STOP_REASONS,
)
from migrate.compare.suite.requests import SourceRequest
from migrate.compare.suite.traffic import TrafficRestriction, parse_restriction
from migrate.compare.turns import ends_in_prefill
from migrate.files.formats import json_lines
from migrate.files.recording_format import get_native_content
from migrate.findings import InputError, filter_errors
from migrate.model import Json, JsonObject
from migrate.native.forms import detect_form, detect_vendor
from migrate.native.read import read_native_request as read_native
from migrate.native.settings import SAMPLING_KEYS
from migrate.native.wire import Message

# These describe the recorded HTTP call, not the model's input.
_EXCLUDED_KEYS = (
    "model",
    "stream",
    "anthropic_version",
    "anthropic_beta",
    "metadata",
    "container",
    *SAMPLING_KEYS,
)
_SETTING_TYPES = {
    "max_tokens": int,
    "tool_choice": dict,
    "thinking": dict,
    "tools": list,
    "betas": list,
}
_COMPLETE_REASONS = (None, *NORMAL_STOP_REASONS)
MALFORMED = "with no well-formed request"


class UnusableLineError(Exception):
    """A log line to skip. The message is the predicate of "Skipped 3 lines …"."""


class LogLine(NamedTuple):
    """A parsed line of a log.

    `turns` have results in user turns, and no prefill. `reply` is the response, if it is complete,
    and `native_content` has the model's original blocks, if the recording stored them.
    """

    body: SourceRequest
    turns: list[Message]
    prefill: str
    reply: JsonObject | None
    native_content: list[JsonObject] | None


class LineParser:
    """A parser of a log's lines, which collects the `restrictions` that they were sent under."""

    def __init__(self) -> None:
        self._splitter = CompletionSplitter()
        self.restrictions: list[TrafficRestriction] = []

    def parse_line(self, text: str) -> LogLine | None:
        """Parse the line `text`. Return `None` for a token count request."""
        try:
            record = json_lines.parse(text)
        except InputError:
            raise UnusableLineError("with broken JSON") from None
        is_exchange = isinstance(record, dict) and "request" in record
        if (
            is_exchange
            and (route := parse_route(str(record.get("route"))))
            and route.kind == "count"
        ):
            return None
        body = self._parse_body(record["request"] if is_exchange else record)
        restriction = parse_restriction(record)
        if restriction and restriction not in self.restrictions:
            self.restrictions.append(restriction)
        turns, prefill = normalize_messages(body.request["messages"]), ""
        was_sent = is_exchange and not record.keys().isdisjoint(("response", "status"))
        if was_sent or ends_in_prefill(turns):
            turns, prefill = split_prefill(turns)
        if body.format == "legacy":
            turns = move_results_to_user_turns(remove_repeated_calls(turns))
        is_answered = was_sent and record.get("status", 200) == 200
        if not is_answered:
            return LogLine(body, turns, prefill, None, None)
        try:
            native_content = get_native_content(record)
        except ValueError:
            raise UnusableLineError("with a malformed native_content") from None
        reply = _parse_complete_reply(record.get("response"))
        return LogLine(body, turns, prefill, reply, native_content)

    def _parse_body(self, request: Json) -> SourceRequest:
        if detect_form(request) != "request" or detect_vendor(request):
            raise UnusableLineError("with no request for Claude")
        try:
            check_shape(request)
        except BridgeError:
            raise UnusableLineError(MALFORMED) from None
        if is_completion(request):
            request = self._splitter.convert_to_messages(request)
        request = {
            key: value
            for key, value in request.items()
            if value is not None and key not in _EXCLUDED_KEYS
        }
        if any(type(request.get(key, kind())) is not kind for key, kind in _SETTING_TYPES.items()):
            raise UnusableLineError(MALFORMED)
        if not request.get("tools") or not is_native(request):
            return SourceRequest(request, "legacy")
        # A thinking block's signature is valid only for the recorded model and prompt.
        return SourceRequest(
            request | {"messages": normalize_messages(request["messages"])}, "native"
        )


def _parse_complete_reply(response: Json) -> JsonObject | None:
    """Return `response` as a message, or `None` if it is invalid, truncated or refused."""
    if not isinstance(response, dict) or response.get("stop_reason") not in _COMPLETE_REASONS:
        return None
    content = response.get("content", response.get("completion"))
    if content is None or filter_errors(read_native({"role": "assistant", "content": content})[1]):
        return None
    stop_sequence = response.get("stop_sequence") or response.get("stop")
    return {"content": list_blocks(content), "stop_sequence": stop_sequence}
