"""Remove a repeated prefill from the reply to a native request, preserving its blocks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from migrate.bridge.translate.content import join_text
from migrate.bridge.translate.events import EventAccumulator, copy_stop_reason, create_block_events
from migrate.bridge.translate.guardrails import has_guardrail_intervened
from migrate.bridge.translate.reply.prefill import PrefillRemover
from migrate.bridge.translate.reply.stream_buffer import StopFinder
from migrate.bridge.translate.reply.text import TRUNCATION_REASONS
lazy from migrate.native.wire import ContentBlock, Reply, StreamEvent


class NativePrefill(NamedTuple):
    """A prefill `text` that the model repeats, and the unsent `stops` that it contains."""

    text: str
    stops: Sequence[str]

    def remove_prefill(self, message: Reply) -> Reply:
        """Return `message` without the prefill. Raise `BridgeError` if it lacks its structure."""
        remover, stops = PrefillRemover(self.text), StopFinder(self.stops)
        start = remover.feed(join_text(message["content"]))
        is_truncated = message.get("stop_reason") in TRUNCATION_REASONS
        end = remover.close(stop=message.get("stop_sequence") or "", is_truncated=is_truncated)
        if end is None or remover.kept is None:
            if message.get("stop_reason") == "refusal" or has_guardrail_intervened(message):
                return message  # The reply itself states why it has no answer.
            raise remover.create_error()
        length = len(stops.feed(start + end) + stops.close())
        content = list(_slice_text(message["content"], remover.kept.start, length))
        if stops.stop:
            message = message | {"stop_reason": "stop_sequence", "stop_sequence": stops.stop}
        return message | {"content": content}


def _slice_text(blocks: list[ContentBlock], start: int, length: int) -> Iterator[ContentBlock]:
    """Yield `blocks` with only `length` characters of their joined text, from offset `start`."""
    end, needs_text_block = start + length, length == 0
    for block in blocks:
        if block["type"] != "text":
            yield block
            continue
        text = block["text"][max(0, start) : max(0, end)]
        start, end = start - len(block["text"]), end - len(block["text"])
        if text or needs_text_block:
            needs_text_block = False
            yield block | {"text": text}


class PrefillEventTranslator:
    """An `EventTranslator` that buffers events until the end of the prefill is known."""

    def __init__(self, prefill: NativePrefill) -> None:
        self._prefill = prefill
        self._remover = PrefillRemover(prefill.text)
        self._accumulator = EventAccumulator()
        self._first_buffered_index: int | None = None
        self._message_delta: StreamEvent = {"type": "message_delta", "delta": {}}
        self._dropped_count: int | None = None  # Blocks removed; set once buffering ends.

    def feed(self, event: StreamEvent) -> list[StreamEvent]:
        if self._dropped_count is not None:
            has_index = "index" in event
            return [event | {"index": event["index"] - self._dropped_count} if has_index else event]
        self._accumulator.add(event)
        match event:
            case {"type": "message_delta"}:
                self._message_delta = event
                return []
            case {"type": "message_stop"}:
                return [*self._release_at_end(), event]
            case {"content_block": {"text": str(text)}} | {"delta": {"text": str(text)}}:
                if self._first_buffered_index is None:
                    self._first_buffered_index = event["index"]
                self._remover.feed(text)
                return self._release_early()
            case {"index": _} if self._first_buffered_index is not None:
                return []
        return [event]

    def _release_early(self) -> list[StreamEvent]:
        """Return the buffered events if the prefill has ended. The last block stays open."""
        if self._remover.kept is None or self._prefill.stops or self._remover.opens_bracket:
            return []
        message = self._accumulator.message
        content = self._prefill.remove_prefill(message)["content"]
        self._dropped_count = len(message["content"]) - len(content)
        return self._create_buffered_events(content)[:-1]

    def _release_at_end(self) -> list[StreamEvent]:
        message = self._prefill.remove_prefill(self._accumulator.message)
        delta = copy_stop_reason(message, self._message_delta)
        return [*self._create_buffered_events(message["content"]), delta]

    def _create_buffered_events(self, content: list[ContentBlock]) -> list[StreamEvent]:
        start = len(content) if self._first_buffered_index is None else self._first_buffered_index
        blocks = enumerate(content[start:], start)
        return [event for index, block in blocks for event in create_block_events(index, block)]
