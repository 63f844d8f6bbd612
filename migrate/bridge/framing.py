"""Encode and decode events as server-sent events or as an AWS event stream."""

import json
import re
import struct
from base64 import b64decode, b64encode
from typing import Protocol
from zlib import crc32

lazy from botocore.eventstream import EventStreamBuffer, ParserError

from migrate.bridge.translate.errors import (
    build_error_body,
    extract_error_message,
    get_bedrock_stream_error_name,
    get_error_status,
)
from migrate.model import JsonObject

_END_OF_EVENT = re.compile(rb"\n\r?\n")  # A literal first byte keeps the search fast.
_LENGTHS = struct.Struct(">II")
_CHECKSUM = struct.Struct(">I")
_STRING_HEADER_TYPE = 7
_MIN_FRAME_BYTES = _LENGTHS.size + 2 * _CHECKSUM.size
_MAX_FRAME_BYTES = 32 * 2**20


class Framing(Protocol):
    """Splits one stream into frames, and converts between frames and events.

    `split` and `decode` raise `ValueError` for bytes that are not of this framing.
    """

    content_type: str

    def split(self, data: bytes) -> list[bytes]:
        """Buffer `data` and return the frames that it completes."""

    def decode(self, frame: bytes) -> JsonObject | None:
        """Return the event in `frame`, with errors in Anthropic's shape; `None` if it has none."""

    def encode(self, event: JsonObject) -> bytes: ...


def _parse_event(data: bytes) -> JsonObject:
    event = json.loads(data.decode())
    if not isinstance(event, dict):
        raise ValueError("an event is not a JSON object")
    return event


class ServerSentEvents:
    content_type = "text/event-stream"

    def __init__(self) -> None:
        self._buffer = bytearray()

    def split(self, data: bytes) -> list[bytes]:
        search_offset = max(0, len(self._buffer) - len("\n\r"))
        self._buffer += data
        frames, start = [], 0
        for end in _END_OF_EVENT.finditer(self._buffer, search_offset):
            frames.append(bytes(self._buffer[start : end.end()]))
            start = end.end()
        self._buffer = self._buffer[start:] if start else self._buffer
        if len(self._buffer) > _MAX_FRAME_BYTES:
            raise ValueError(f"an unterminated event exceeds {_MAX_FRAME_BYTES} bytes")
        return frames

    def decode(self, frame: bytes) -> JsonObject | None:
        lines = [line[len("data:") :] for line in frame.splitlines() if line.startswith(b"data:")]
        data = b"\n".join(lines).strip()
        return None if data in (b"", b"[DONE]") else _parse_event(data)

    def encode(self, event: JsonObject) -> bytes:
        # Old SDKs drop an event that has no `event:` line.
        return f"event: {event.get('type')}\ndata: {json.dumps(event)}\n\n".encode()


class AwsEventStream:
    content_type = "application/vnd.amazon.eventstream"

    def __init__(self) -> None:
        self._buffer = bytearray()

    def split(self, data: bytes) -> list[bytes]:
        self._buffer += data
        frames = []
        while len(self._buffer) >= _LENGTHS.size:
            length, _ = _LENGTHS.unpack_from(self._buffer)
            if not _MIN_FRAME_BYTES <= length <= _MAX_FRAME_BYTES:
                raise ValueError(f"the frame length {length} is out of range")
            if len(self._buffer) < length:
                break
            frames.append(bytes(self._buffer[:length]))
            del self._buffer[:length]
        return frames

    def decode(self, frame: bytes) -> JsonObject | None:
        buffer = EventStreamBuffer()
        buffer.add_data(frame)
        try:
            message = next(buffer)
        except ParserError as error:
            raise ValueError(str(error)) from error
        headers = message.headers
        payload = _parse_event(message.payload or b"{}")
        if headers.get(":message-type") != "event":
            name = headers.get(":exception-type") or headers.get(":error-code")
            error_message = (
                extract_error_message(payload) or headers.get(":error-message") or str(name)
            )
            return build_error_body(get_error_status(name), error_message)
        return _parse_event(b64decode(payload["bytes"])) if "bytes" in payload else None

    def encode(self, event: JsonObject) -> bytes:
        if event.get("type") == "error":
            name = get_bedrock_stream_error_name(event["error"].get("type"))
            headers = {":message-type": "exception", ":exception-type": name}
            return _encode_frame(headers, {"message": extract_error_message(event)})
        if event.get("type") == "ping":  # Clients skip a ping frame, but would yield a chunk.
            return _encode_frame({":message-type": "event", ":event-type": "ping"}, {})
        chunk = {"bytes": b64encode(json.dumps(event).encode()).decode()}
        return _encode_frame({":message-type": "event", ":event-type": "chunk"}, chunk)


def _encode_frame(headers: dict[str, str], payload: JsonObject) -> bytes:
    header_bytes = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), _STRING_HEADER_TYPE, len(value))
        + value.encode()
        for name, value in (headers | {":content-type": "application/json"}).items()
    )
    body = json.dumps(payload).encode()
    lengths = _LENGTHS.pack(_MIN_FRAME_BYTES + len(header_bytes) + len(body), len(header_bytes))
    frame = lengths + _CHECKSUM.pack(crc32(lengths)) + header_bytes + body
    return frame + _CHECKSUM.pack(crc32(frame))


def create_framing(*, is_bedrock: bool) -> Framing:
    return AwsEventStream() if is_bedrock else ServerSentEvents()
