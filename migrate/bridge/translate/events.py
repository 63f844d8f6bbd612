"""Split a complete reply into stream events, and accumulate events into a reply."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import cast

from migrate.model import Json, JsonObject
lazy from migrate.native.wire import ContentBlock, Delta, Reply, StreamEvent

_BEDROCK_PREFIX = "amazon-bedrock-"
_STOP_KEYS = ("stop_reason", "stop_sequence", "stop_details")
# The key of the text fragment in each type of delta.
_FRAGMENT_KEYS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
}


def get_bedrock_fields(body: Mapping[str, object]) -> JsonObject:
    """Return what Bedrock added to a reply or an event, such as a guardrail's action and trace."""
    return {key: value for key, value in body.items() if key.startswith(_BEDROCK_PREFIX)}


def split_into_events(reply: JsonObject) -> list[JsonObject]:
    """Return the stream events for `reply`, which is a message or a completion."""
    bedrock_fields = get_bedrock_fields(reply)
    reply = {key: value for key, value in reply.items() if key not in bedrock_fields}
    if "completion" in reply:
        completion = {"type": "completion", **reply}
        text_event = completion | {"stop_reason": None, "stop": None}
        return [text_event, completion | {"completion": ""} | bedrock_fields]
    stop = {key: reply[key] for key in _STOP_KEYS if key in reply}
    start: JsonObject = reply | dict.fromkeys(stop) | {"content": []}
    events: list[JsonObject] = [{"type": "message_start", "message": start}]
    for index, block in enumerate(reply.get("content") or ()):
        events += map(dict, create_block_events(index, block))
    usage = reply.get("usage") or {"output_tokens": 0}
    events.append({"type": "message_delta", "delta": stop, "usage": usage})
    return [*events, {"type": "message_stop", **bedrock_fields}]


def create_block_events(index: int, content_block: ContentBlock) -> list[StreamEvent]:
    """Return the start, delta and stop events of `content_block` at `index`."""
    block: JsonObject = dict(content_block)
    deltas = [
        {"type": kind, key: block[key]} for kind, key in _FRAGMENT_KEYS.items() if block.get(key)
    ]
    empty_block = block | {key: "" for key in _FRAGMENT_KEYS.values() if key in block}
    if block.get("citations"):
        deltas += ({"type": "citations_delta", "citation": item} for item in block["citations"])
        empty_block["citations"] = []
    if "input" in block:
        deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        empty_block["input"] = {}
    return [
        {
            "type": "content_block_start",
            "index": index,
            "content_block": cast(ContentBlock, empty_block),
        },
        *(_create_delta_event(index, cast(Delta, delta)) for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def create_text_event(index: int, text: str) -> StreamEvent:
    return _create_delta_event(index, {"type": "text_delta", "text": text})


def _create_delta_event(index: int, delta: Delta) -> StreamEvent:
    return {"type": "content_block_delta", "index": index, "delta": delta}


def copy_stop_reason(reply: Reply, event: StreamEvent) -> StreamEvent:
    """Return the `message_delta` `event` with the stop reason and stop sequence of `reply`."""
    reason, stop = reply.get("stop_reason"), reply.get("stop_sequence")
    return event | {"delta": event["delta"] | {"stop_reason": reason, "stop_sequence": stop}}


def is_final_event(event: Mapping[str, object]) -> bool:
    """Return whether `event` ends its stream."""
    if "completion" in event:
        return event.get("stop_reason") is not None
    return event.get("type") in ("message_stop", "error")


def accumulate_events(events: Iterable[JsonObject]) -> JsonObject:
    """Return the message or completion that `events` accumulate to."""
    accumulator = EventAccumulator()
    for event in events:
        accumulator.add(event)
    return accumulator.build_reply()


class EventAccumulator:
    """An accumulator of stream events. A truncated or invalid `input` becomes `None`."""

    def __init__(self) -> None:
        self._reply: JsonObject = {}
        self._completion: list[str] = []
        self._blocks: dict[int, JsonObject] = {}
        self._deltas: dict[int, list[JsonObject]] = {}

    def add(self, event: Mapping[str, Json]) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._deltas.setdefault(event["index"], []).append(event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "message_start":
                self._reply |= event["message"]
            case "message_delta":
                counts = {
                    key: count
                    for key, count in (event.get("usage") or {}).items()
                    if count is not None
                }
                self._reply |= event["delta"]
                self._reply["usage"] = (self._reply.get("usage") or {}) | counts
            case _ if "completion" in event:
                self._reply |= event
                self._completion.append(event["completion"])
        self._reply |= get_bedrock_fields(event)

    @property
    def message(self) -> Reply:
        return cast(Reply, self.build_reply())

    def build_reply(self) -> JsonObject:
        if self._completion:
            return self._reply | {"completion": "".join(self._completion)}
        return self._reply | {"content": [self.build_block(index) for index in self._blocks]}

    def build_block(self, index: int) -> JsonObject:
        return _apply_deltas(self._blocks[index], self._deltas.get(index, []))


def _apply_deltas(start: JsonObject, deltas: list[JsonObject]) -> JsonObject:
    block = dict(start)
    for key in _FRAGMENT_KEYS.values():
        if fragments := [delta[key] for delta in deltas if key in delta]:
            block[key] = "".join([block.get(key) or "", *fragments])
    if citations := [delta["citation"] for delta in deltas if "citation" in delta]:
        block["citations"] = citations
    if arguments := "".join(delta.get("partial_json", "") for delta in deltas):
        block["input"] = None
        with suppress(ValueError, RecursionError):
            block["input"] = json.loads(arguments)
    return block
