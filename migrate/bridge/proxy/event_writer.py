"""Write a streamed response, and record it before its last event is sent."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping

from aiohttp import web

from migrate.bridge.framing import create_framing
from migrate.bridge.translate.errors import (
    build_error_body,
    extract_error_message,
    get_error_status,
)
from migrate.bridge.translate.events import EventAccumulator, is_final_event
from migrate.model import Json, JsonObject

type RecordResponse = Callable[[int, Json], Awaitable[None]]


class BrokenResponseError(Exception):
    """A started response can't be completed, so its connection or stream must be aborted."""


class _EventResponse(web.StreamResponse):
    # The headers go out with the first events, which saves a write. Older aiohttp ignores this.
    _send_headers_immediately = False


class EventWriter:
    """A streamed response to `http`. `flush` sends the queued events in one write.

    `record_response` is called with the status and the joined reply before the last event is sent.
    """

    def __init__(
        self, http: web.BaseRequest, record_response: RecordResponse | None, *, is_bedrock: bool
    ) -> None:
        self.has_started = self.is_complete = False
        self.status = 200  # Or that of the error event.
        self.last_write_time = 0.0  # On the event loop's clock.
        self._http, self._record_response, self._is_bedrock = http, record_response, is_bedrock
        self._framing = create_framing(is_bedrock=is_bedrock)
        self._response = _EventResponse(headers={"content-type": self._framing.content_type})
        self._joiner = EventAccumulator()
        self._pending_frames: list[bytes] = []
        self._pending_record: tuple[int, Json] | None = None
        self._write_lock = asyncio.Lock()  # Keep-alive events are flushed by another task.

    def set_headers(self, headers: Mapping[str, str]) -> None:
        """Add `headers` to the response, unless it has started."""
        if not self.has_started:
            self._response.headers.update({**headers, "content-type": self._framing.content_type})

    def add(
        self, events: Iterable[JsonObject], frame: bytes | None = None, *, error_status: int = 0
    ) -> None:
        """Queue `events`. `frame` is how the upstream encoded them, if they are unchanged.

        `error_status` is the status of an error event, which its type gives only roughly.
        """
        self.has_started = True
        if frame is not None:
            self._pending_frames.append(frame)
        for event in events:
            if frame is None:
                self._pending_frames.append(self._framing.encode(event))
            self.is_complete = is_final_event(event)
            if event.get("type") == "error":
                error = event.get("error")
                error_type = isinstance(error, dict) and error.get("type")
                self.status = error_status or get_error_status(error_type)
            if self._record_response:
                self._join_event(event)

    async def flush(self) -> None:
        if self._pending_frames or (self.has_started and not self._response.prepared):
            await self._send(self._response.write)

    async def end(self) -> web.StreamResponse:
        await self._send(self._response.write_eof)
        return self._response

    async def _send(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        async with self._write_lock:
            data, self._pending_frames = b"".join(self._pending_frames), []
            response, self._pending_record = self._pending_record, None
            if response and self._record_response:
                await self._record_response(*response)
            self.last_write_time = asyncio.get_running_loop().time()
            try:
                await self._response.prepare(self._http)
                await write(data)
            except ConnectionError:
                raise BrokenResponseError from None

    def _join_event(self, event: JsonObject) -> None:
        if event.get("type") == "error":
            message = extract_error_message(event) or ""
            body = build_error_body(self.status, message, is_bedrock=self._is_bedrock)
            self._pending_record = self.status, body
            return
        self._joiner.add(event)
        if self.is_complete:
            self._pending_record = 200, self._joiner.build_reply()
