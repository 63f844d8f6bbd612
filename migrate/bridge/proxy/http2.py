"""Serve cleartext HTTP/2 to an aiohttp request handler. h2 does the framing and flow control."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, cast, override

from aiohttp import HttpVersion, StreamReader, web
from aiohttp.abc import AbstractStreamWriter
from aiohttp.http import RawRequestMessage
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from migrate.bridge.proxy.event_writer import BrokenResponseError

type RequestHandler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_WINDOW_BYTES = 2**20
_SETTINGS = {
    SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW_BYTES,
    SettingCodes.MAX_CONCURRENT_STREAMS: 1024,
    SettingCodes.MAX_HEADER_LIST_SIZE: H2Connection.DEFAULT_MAX_HEADER_LIST_SIZE,
}


class _GracefulConnection(H2Connection):
    """An `H2Connection` whose open streams survive a client's graceful GOAWAY (RFC 9113, 6.8).

    AWS's JavaScript SDK sends one as soon as it has a response's headers, and then reads the body.
    """

    @override
    def _receive_goaway_frame(self, frame: Any) -> Any:
        if frame.error_code == ErrorCodes.NO_ERROR:
            return [], []
        return super()._receive_goaway_frame(frame)


class Http2Protocol(asyncio.Protocol):
    """One HTTP/2 connection, which runs `handler` in a task for each stream.

    `handler` sends the whole response, or raises `BrokenResponseError` to reset the stream. A
    stream is also reset if the client leaves it no window for `write_timeout` seconds.
    """

    transport: asyncio.Transport

    def __init__(self, handler: RequestHandler, write_timeout: float | None) -> None:
        self.connection = _GracefulConnection(H2Configuration(client_side=False))
        self.write_timeout = write_timeout
        self.is_writing_paused = False
        self._handler = handler
        self._streams: dict[int, Http2Stream] = {}
        self._is_draining = False

    @override
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast("asyncio.Transport", transport)
        self.connection.local_settings = Settings(client=False, initial_values=_SETTINGS)
        self.connection.initiate_connection()
        self.connection.increment_flow_control_window(_WINDOW_BYTES)
        self.flush()

    @override
    def connection_lost(self, exception: Exception | None) -> None:
        for stream in self._streams.values():
            stream.cancel()

    @override
    def data_received(self, data: bytes) -> None:
        try:
            for event in self.connection.receive_data(data):
                self._handle_event(event)
        except ProtocolError:
            self.flush()  # h2 has queued a GOAWAY with the error code.
            self.transport.close()
        else:
            self.flush()

    @override
    def pause_writing(self) -> None:
        self.is_writing_paused = True
        self.transport.pause_reading()  # Otherwise the replies to PING frames would accumulate.

    @override
    def resume_writing(self) -> None:
        self.is_writing_paused = False
        self.transport.resume_reading()
        self._wake_writers()

    def flush(self) -> None:
        """Write the frames that h2 has queued."""
        if (data := self.connection.data_to_send()) and not self.transport.is_closing():
            self.transport.write(data)

    def start_draining(self) -> None:
        """Refuse a new stream while others are open, so that the connection becomes idle."""
        self._is_draining = True

    def send_goaway(self) -> None:
        self.connection.close_connection()
        self.flush()

    def _handle_event(self, event: events.Event) -> None:
        match event:
            case events.RequestReceived():
                self._open_stream(event.stream_id, event.headers)
            case events.DataReceived():
                # A handler reads its body at once. What follows its response is discarded.
                size = event.flow_controlled_length
                self.connection.acknowledge_received_data(size, event.stream_id)
                if (stream := self._streams.get(event.stream_id)) and not stream.output_size:
                    stream.body.feed_data(event.data)
            case events.StreamEnded() if stream := self._streams.get(event.stream_id):
                stream.body.feed_eof()
            case events.StreamReset() if stream := self._streams.get(event.stream_id):
                stream.cancel()
            case events.WindowUpdated() | events.RemoteSettingsChanged():
                self._wake_writers()
            case events.ConnectionTerminated():
                self.transport.close()

    def _open_stream(self, stream_id: int, fields: Iterable[tuple[bytes, bytes]]) -> None:
        if self._is_draining and self._streams:
            self._reset_stream(stream_id, ErrorCodes.REFUSED_STREAM)
            return
        stream = self._streams[stream_id] = Http2Stream(self, stream_id)
        stream.task = asyncio.create_task(self._respond(stream, _build_message(fields)))
        stream.task.add_done_callback(lambda task: self._close_stream(stream))

    async def _respond(self, stream: Http2Stream, message: RawRequestMessage) -> None:
        protocol, loop = cast("web.RequestHandler", stream), asyncio.get_running_loop()
        with suppress(BrokenResponseError):
            await self._handler(
                web.BaseRequest(message, stream.body, protocol, stream, stream.task, loop)
            )

    def _close_stream(self, stream: Http2Stream) -> None:
        del self._streams[stream.stream_id]
        del stream.body, stream.task  # Without the cycles, an unread body is freed at once.
        if not stream.has_ended:
            self._reset_stream(stream.stream_id, ErrorCodes.INTERNAL_ERROR)
            self.flush()

    def _reset_stream(self, stream_id: int, error_code: ErrorCodes) -> None:
        with suppress(ProtocolError):  # The client has already closed the stream or connection.
            self.connection.reset_stream(stream_id, error_code)

    def _wake_writers(self) -> None:
        for stream in self._streams.values():
            stream.writable.set()


class Http2Stream(AbstractStreamWriter):
    """One stream, which a `web.BaseRequest` uses as both its protocol and its response writer."""

    ssl_context = peername = sockname = None
    task: asyncio.Task[None]

    def __init__(self, protocol: Http2Protocol, stream_id: int) -> None:
        self.stream_id = stream_id
        self.body = StreamReader(cast("web.RequestHandler", self), _WINDOW_BYTES)
        self.writable = asyncio.Event()
        self.has_ended = False
        self.connected = True
        self._protocol, self._connection = protocol, protocol.connection

    @property
    @override
    def transport(self) -> asyncio.Transport | None:
        return self._protocol.transport if self.connected else None

    def cancel(self) -> None:
        """Cancel the handler, since the client has reset the stream or closed the connection."""
        self.connected = False
        self.task.cancel()

    def send_continue(self) -> None:
        self._send(self._connection.send_headers, [(b":status", b"100")])

    @override
    async def write_headers(self, status_line: str, headers: CIMultiDict[str]) -> None:
        fields = [(":status", status_line.split()[1]), *headers.items()]
        encoded = [(name.encode(), text.encode(errors="surrogateescape")) for name, text in fields]
        self._send(self._connection.send_headers, encoded)
        self.output_size += len(status_line)

    @override
    async def write(self, chunk: bytes | bytearray | memoryview) -> None:
        remaining = memoryview(chunk)
        while remaining:
            size = await self._wait_for_window()
            self._send(self._connection.send_data, bytes(remaining[:size]))
            remaining = remaining[size:]
        self.output_size += len(chunk)

    @override
    async def write_eof(self, chunk: bytes = b"") -> None:
        await self.write(chunk)
        self._send(self._connection.end_stream)
        self.has_ended = True

    @override
    async def drain(self) -> None:
        """Do nothing, since `write` waits for the client."""

    @override
    def enable_chunking(self) -> None:
        """Do nothing, since DATA frames delimit the body."""

    @override
    def enable_compression(self, encoding: str = "deflate", strategy: int | None = None) -> None:
        raise NotImplementedError("HTTP/2 responses are not compressed")

    def pause_reading(self) -> None:
        """Do nothing, since pausing the connection would stall its other streams."""

    def resume_reading(self, *, resume_parser: bool = True) -> None:
        """Do nothing, since reading is never paused for one stream."""

    def _send(self, queue_frame: Callable[..., None], *arguments: object) -> None:
        try:
            queue_frame(self.stream_id, *arguments)
        except ProtocolError as error:
            raise ConnectionResetError(f"stream {self.stream_id} is closed") from error
        self._protocol.flush()

    async def _wait_for_window(self) -> int:
        """Wait until flow control allows a DATA frame, and return its maximum size in bytes."""
        try:
            async with asyncio.timeout(self._protocol.write_timeout):
                while (
                    window := self._connection.local_flow_control_window(self.stream_id)
                ) <= 0 or self._protocol.is_writing_paused:
                    self.writable.clear()
                    await self.writable.wait()
        except (TimeoutError, ProtocolError) as error:
            self.connected = False
            raise ConnectionResetError(f"stream {self.stream_id} accepts no data") from error
        return min(window, self._connection.max_outbound_frame_size)


def _build_message(fields: Iterable[tuple[bytes, bytes]]) -> RawRequestMessage:
    """Return aiohttp's form of the request whose header `fields` h2 has validated."""
    headers = CIMultiDict(
        (name.decode("latin-1"), value.decode(errors="surrogateescape")) for name, value in fields
    )
    pseudo_headers = {name: headers.pop(name) for name in list(headers) if name.startswith(":")}
    target = pseudo_headers.get(":path", "/")
    path, _, query = target.partition("?")
    return RawRequestMessage(
        method=pseudo_headers[":method"],
        path=target,
        version=HttpVersion(2, 0),
        headers=CIMultiDictProxy(headers),
        raw_headers=(),
        should_close=False,
        compression=None,
        upgrade=False,
        chunked=False,
        url=URL.build(path=path, query_string=query, encoded=True),
    )
