"""Split a reply into stream events as a current model sends them."""

from collections.abc import Iterator

from migrate.bridge.translate.events import split_into_events
from migrate.model import JsonObject

_FRAGMENT_LENGTH = 5
# Some clients parse the whole input again after each fragment.
_MAX_FRAGMENT_COUNT = 100
_FRAGMENT_KEYS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "input_json_delta": "partial_json",
}


def create_stream_events(message: JsonObject) -> list[JsonObject]:
    """Return the events of `message`, with pings and with each delta in small fragments."""
    is_cut_off = message["stop_reason"] == "max_tokens"
    events = []
    for event in split_into_events(message):
        if event["type"] == "content_block_delta" and event["delta"]["type"] in _FRAGMENT_KEYS:
            deltas = _split_delta(event["delta"], is_cut_off=is_cut_off)
            events += [event | {"delta": delta} for delta in deltas]
        else:
            events.append(event)
        if event["type"] == "content_block_start":
            events.append({"type": "ping"})
    return events


def _split_delta(delta: JsonObject, *, is_cut_off: bool) -> Iterator[JsonObject]:
    key = _FRAGMENT_KEYS[delta["type"]]
    text = delta[key]
    if key == "partial_json":
        yield delta | {key: ""}
        if is_cut_off:
            # A lenient parser would read a shorter prefix as arguments that were never recorded.
            text = text.removesuffix("}")
        elif text == "{}":
            return
    length = max(_FRAGMENT_LENGTH, len(text) // _MAX_FRAGMENT_COUNT)
    yield from (
        delta | {key: text[start : start + length]} for start in range(0, len(text), length)
    )
