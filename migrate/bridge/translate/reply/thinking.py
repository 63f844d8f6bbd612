"""Remove thinking that the program did not request from the reply to a native request."""

from collections.abc import Callable
from typing import cast

from migrate.bridge.translate.events import accumulate_events, create_text_event, split_into_events
from migrate.bridge.translate.reply.legacy_reply import EventTranslator
from migrate.bridge.translate.reply.stream_buffer import TokenLimiter
from migrate.model import JsonObject
from migrate.native.forms import THINKING_BLOCK_TYPES
lazy from migrate.native.wire import Reply, StreamEvent


class ThinkingRemover:
    """An `EventTranslator` that drops thinking blocks, and limits the text to `max_tokens`.

    It translates the output of the translator from `source_factory`, if there is one.
    """

    def __init__(
        self, max_tokens: int | None, source_factory: Callable[[], EventTranslator] | None
    ) -> None:
        self._source = source_factory() if source_factory else None
        self._limiter = TokenLimiter(max_tokens)
        self._indexes: dict[int, int] = {}  # From the upstream's index to the program's.

    def feed(self, event: StreamEvent) -> list[StreamEvent]:
        events = self._source.feed(event) if self._source else [event]
        return [output for event in events for output in self._translate_event(event)]

    def _translate_event(self, event: StreamEvent) -> list[StreamEvent]:
        if event.get("type") == "message_delta" and self._limiter.is_exceeded:
            delta = event["delta"] | {"stop_reason": "max_tokens", "stop_sequence": None}
            return [event | {"delta": delta}]
        if "index" not in event:
            return [event]
        if "content_block" in event:
            is_thinking = event["content_block"]["type"] in THINKING_BLOCK_TYPES
            if not is_thinking and not self._limiter.is_exceeded:
                self._indexes[event["index"]] = len(self._indexes)
        if (index := self._indexes.get(event["index"])) is None:
            return []
        match event:
            case {"delta": {"text": str(text)}}:
                return [create_text_event(index, self._limiter.feed(text))]
            case {"type": "content_block_stop"} if space := self._limiter.close():
                return [create_text_event(index, space), event | {"index": index}]
        return [event | {"index": index}]


def translate_as_stream(factory: Callable[[], EventTranslator], message: Reply) -> Reply:
    """Return the complete `message` as a translator from `factory` would stream it."""
    translator = factory()
    events = cast(list[StreamEvent], split_into_events(cast(JsonObject, message)))
    outputs = (dict(output) for event in events for output in translator.feed(event))
    return cast(Reply, accumulate_events(outputs))
