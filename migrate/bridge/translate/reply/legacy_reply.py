"""Convert a native reply, complete or streamed, to a legacy message or completion."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, cast

from migrate.bridge.translate.content import END_OF_TURN
from migrate.bridge.translate.errors import create_upstream_error
from migrate.bridge.translate.events import (
    EventAccumulator,
    create_text_event,
    get_bedrock_fields,
    is_final_event,
)
from migrate.bridge.translate.options import ignore_problem
from migrate.bridge.translate.reply.text import Ending, ReplyBuilder, ReplyShape
from migrate.findings import ConversionError
from migrate.model import JsonObject
lazy from migrate.native.wire import ContentBlock, Delta, Reply, StreamEvent

_SHAPE_ERRORS = LookupError, TypeError, AttributeError, ValueError, RecursionError, ConversionError
_INVALID_REPLY_CAUSE = "the upstream's reply is not a Messages reply"
_NO_USAGE = {"input_tokens": 0, "output_tokens": 0}


class EventTranslator(Protocol):
    def feed(self, event: StreamEvent) -> list[StreamEvent]:
        """Return the program's events for the upstream's `event`."""


@contextmanager
def catch_malformed_reply() -> Iterator[None]:
    """Convert errors from a missing or mistyped key of a reply into a 502 `BridgeError`."""
    try:
        yield
    except _SHAPE_ERRORS as error:
        raise create_upstream_error(_INVALID_REPLY_CAUSE) from error


class ReplyStream:
    """A translator of one stream. With `has_guardrail`, it is incomplete until `message_stop`.

    With `is_bedrock`, `message_stop` is translated in `close`, with the fields of any later chunk.
    """

    def __init__(
        self,
        translator: EventTranslator | None,
        *,
        has_guardrail: bool = False,
        is_bedrock: bool = False,
    ) -> None:
        self._defers_stop = is_bedrock and translator is not None
        self._deferred_stop: JsonObject | None = None
        self._translator, self._has_guardrail = translator, has_guardrail
        self._legacy = translator if isinstance(translator, LegacyEventTranslator) else None
        self._has_stop_reason = self._is_complete = False
        self._unsent_bedrock_fields: JsonObject = {}

    @property
    def native_content(self) -> list[JsonObject] | None:
        """`ReplyBuilder.native_content` of a complete legacy stream, or else `None`."""
        return cast(list[JsonObject] | None, self._legacy and self._legacy.native_content)

    def feed(self, event: JsonObject) -> list[JsonObject]:
        """Return the program's events for the upstream's `event`, or raise `BridgeError`."""
        if self._is_complete:
            return [event] if self._translator is None and get_bedrock_fields(event) else []
        if self._defers_stop and (self._deferred_stop or event.get("type") == "message_stop"):
            self._deferred_stop = (self._deferred_stop or event) | get_bedrock_fields(event)
            return []
        try:  # The context manager is too slow to enter for each event.
            self._is_complete = is_final_event(event)
            if event.get("type") == "message_delta" and event["delta"].get("stop_reason"):
                self._has_stop_reason = True
            if self._translator is None or event.get("type") == "error":
                return [event]
            events = self._translator.feed(cast(StreamEvent, event))
            return self._add_bedrock_fields(event, cast(list[JsonObject], events))
        except _SHAPE_ERRORS as error:
            raise create_upstream_error(_INVALID_REPLY_CAUSE) from error

    def create_keepalive_events(self) -> list[JsonObject]:
        """Return events that change no text, to send while the reply is buffered."""
        if self._is_complete or self._translator is None:
            return []
        return self._create_empty_events() or [{"type": "ping"}]

    def close(self) -> list[JsonObject]:
        """Return the events for a missing `message_stop`. Raise `BridgeError` if truncated."""
        has_stopped = self._is_complete or self._deferred_stop
        if not (has_stopped or (self._has_stop_reason and not self._has_guardrail)):
            raise create_upstream_error("the upstream's stream ended before its reply did")
        self._defers_stop = False
        return self.feed(self._deferred_stop or {"type": "message_stop"})

    def _create_empty_events(self) -> list[JsonObject]:
        return [*map(dict, self._legacy.create_empty_events())] if self._legacy else []

    def _add_bedrock_fields(self, source: JsonObject, events: list[JsonObject]) -> list[JsonObject]:
        """Return `events` with the Bedrock fields of `source`, or keep those for the next event."""
        fields = self._unsent_bedrock_fields | get_bedrock_fields(source)
        if not fields:
            return events
        events = events or self._create_empty_events()
        self._unsent_bedrock_fields = {} if events else fields
        if events:
            index = 0 if source.get("type") == "message_start" else -1
            events[index] = events[index] | fields
        return events


def _translate_text(shape: ReplyShape, message: Reply) -> tuple[ReplyBuilder, str, Ending]:
    builder, chunks = ReplyBuilder(shape), []
    for block in message["content"]:
        builder.start_block(block["type"])
        if block["type"] == "text":
            chunks.append(builder.feed_prose(block["text"]))
    ending = builder.finish(message)
    return builder, "".join(chunks + ending.chunks), ending


def extract_native_content(shape: ReplyShape, message: Reply) -> list[ContentBlock] | None:
    """Return `ReplyBuilder.native_content` for `message`, without reporting findings again."""
    builder, _, _ = _translate_text(shape._replace(notify=ignore_problem), message)
    return builder.native_content


def create_legacy_reply(shape: ReplyShape, message: Reply) -> Reply:
    """Return `message` as a message with one text block, or as a completion."""
    _, text, ending = _translate_text(shape, message)
    if shape.is_completion:
        return _copy_bedrock_fields(message, _build_completion(message, text, ending))
    stop: Reply = {"stop_reason": ending.reason, "stop_sequence": ending.stop}
    return _build_message(message, [{"type": "text", "text": text}]) | stop


class LegacyEventTranslator:
    """An `EventTranslator` whose events accumulate to the result of `create_legacy_reply`."""

    def __init__(self, shape: ReplyShape) -> None:
        self._is_completion = shape.is_completion
        self._builder = ReplyBuilder(shape)
        self._accumulator = EventAccumulator()
        self._start: Reply = {}

    @property
    def native_content(self) -> list[ContentBlock] | None:
        return self._builder.native_content

    def create_empty_events(self) -> list[StreamEvent]:
        """Return an event with empty text, unless a message has not started yet."""
        return [self._create_text_event("")] if self._is_completion or self._start else []

    def feed(self, event: StreamEvent) -> list[StreamEvent]:
        self._accumulator.add(event)
        match event.get("type"):
            case "content_block_delta":
                return self._create_text_events(
                    self._builder.feed_prose(event["delta"].get("text", ""))
                )
            case "content_block_start":
                block = event["content_block"]
                self._builder.start_block(block["type"])
                return self._create_text_events(self._builder.feed_prose(block.get("text", "")))
            case "message_start":
                return self._create_initial_events(event["message"])
            case "message_stop":
                return self._create_final_events()
            case "ping":
                return [event]
        return []

    def _create_initial_events(self, message: Reply) -> list[StreamEvent]:
        self._start = message
        if self._is_completion:
            return []
        block: ContentBlock = {"type": "text", "text": ""}
        return [
            {"type": "message_start", "message": _build_message(message, [])},
            {"type": "content_block_start", "index": 0, "content_block": block},
        ]

    def _create_text_events(self, text: str) -> list[StreamEvent]:
        return [self._create_text_event(text)] if text else []

    def _create_text_event(self, text: str) -> StreamEvent:
        return (
            _build_completion(self._start, text)
            if self._is_completion
            else create_text_event(0, text)
        )

    def _create_final_events(self) -> list[StreamEvent]:
        message = self._accumulator.message
        ending = self._builder.finish(message)
        events = [event for chunk in ending.chunks for event in self._create_text_events(chunk)]
        if self._is_completion:
            return [*events, _copy_bedrock_fields(message, _build_completion(message, "", ending))]
        stop: Delta = {"stop_reason": ending.reason, "stop_sequence": ending.stop}
        return [
            *events,
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": _get_usage(message)},
            _copy_bedrock_fields(message, {"type": "message_stop"}),
        ]


def _build_message(native: Reply, content: list[ContentBlock]) -> Reply:
    message: StreamEvent = {
        "id": native.get("id", ""),
        "type": "message",
        "role": "assistant",
        "model": native.get("model", ""),
        "content": content,
        "stop_reason": None,
        "stop_sequence": None,
        "usage": _get_usage(native),
    }
    return _copy_bedrock_fields(native, message)


def _copy_bedrock_fields(source: Reply, target: StreamEvent) -> StreamEvent:
    return cast(StreamEvent, {**target, **get_bedrock_fields(source)})


def _get_usage(native: Reply) -> dict[str, int]:
    return _NO_USAGE | (native.get("usage") or {})


def _build_completion(native: Reply, text: str, ending: Ending | None = None) -> StreamEvent:
    reason, stop = (ending.reason, ending.stop) if ending else (None, None)
    if reason == "end_turn":
        reason, stop = "stop_sequence", END_OF_TURN
    return {
        "type": "completion",
        "id": native.get("id", ""),
        "completion": text,
        "stop_reason": reason,
        "stop": stop,
        "model": native.get("model", ""),
    }
