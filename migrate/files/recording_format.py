"""The markers of a recording's line, which the bridge writes and `convert` and `check` detect."""

from typing import NamedTuple

from migrate.model import Json, JsonObject

VERSION = 1

ANY_VERSION_START = '{"version": '
EXCHANGE_START = f'{ANY_VERSION_START}{VERSION}, "time": "'
_RECORDING_KEYS = frozenset({"version", "route", "status", "request"})


class RequestOrigin(NamedTuple):
    """The AWS `region` of a request to Bedrock, and whether the request named a guardrail."""

    region: str | None = None
    has_guardrail: bool = False

    @classmethod
    def from_json(cls, record: JsonObject) -> RequestOrigin:
        region = record.get("region")
        return cls(region if isinstance(region, str) else None, bool(record.get("has_guardrail")))

    def to_json(self) -> JsonObject:
        return {key: value for key, value in self._asdict().items() if value}


def is_recording_line(data: Json) -> bool:
    """Return whether `data` is a line of a recording from `tool-migrate run --record`."""
    return isinstance(data, dict) and _RECORDING_KEYS.issubset(data)


def get_native_content(record: JsonObject) -> list[JsonObject] | None:
    """Return the native blocks in `record`, if any. Raise `ValueError` if they are invalid."""
    content = record.get("native_content")
    if content is None or (isinstance(content, list) and all(map(_is_text_or_call, content))):
        return content
    raise ValueError("native_content is not a list of text and tool_use blocks")


def _is_text_or_call(block: Json) -> bool:
    match block:
        case {"type": "text", "text": str()} | {"type": "tool_use", "name": str(), "input": dict()}:
            return True
    return False
