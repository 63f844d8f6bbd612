"""Accept HTTP/1.1 and HTTP/2 connections on one socket, and time out idle and slow clients."""

import asyncio
import logging
import socket
from contextlib import suppress
from typing import cast, override

from aiohttp import web

from migrate.bridge.proxy.event_writer import BrokenResponseError
from migrate.bridge.proxy.limits import Limits
from migrate.bridge.translate.options import Notify
from migrate.findings.catalog import server_rules
from migrate.findings.positions import ROOT_PATH
lazy from migrate.bridge.proxy.http2 import Http2Protocol, RequestHandler

BACKLOG = 1024

_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n"
_ACCEPT_RETRY_SECONDS = 0.1
# A connection that became idle more recently may have a request in transit.
_MIN_IDLE_SECONDS = 1.0
_DEFAULT_DISCARD_SECONDS = 10.0
# aiohttp would log the lines of a malformed request, and one of them may be a key.
_SILENT_LOGGER = logging.Logger(__name__, logging.CRITICAL)


class HttpServer:
    """Accepts connections on `listener`, and calls `handler` with each request.

    `handler` sends the whole response, or raises `BrokenResponseError` to abort it. It is
    cancelled if the client disconnects. Create the server in the event loop.
    """

    def __init__(
        self, listener: socket.socket, handler: RequestHandler, limits: Limits, notify: Notify
    ) -> None:
        self.handler, self.limits = handler, limits
        self.is_draining = False
        self._listener, self._notify = listener, notify
        self._loop = asyncio.get_running_loop()
        self._connections: dict[_Connection, asyncio.Task[None]] = {}
        listener.settimeout(0)
        self._accept_task = asyncio.create_task(self._accept_connections())

    async def stop_accepting(self) -> None:
        """Close the listener, and from now on close each connection soon after it becomes idle."""
        self.is_draining = True
        with suppress(OSError):  # The clients in the backlog may already have sent a request.
            for _ in range(BACKLOG):
                self._add_connection(self._listener.accept()[0])
        with suppress(OSError):  # Only Linux can shut down a listening socket.
            self._listener.shutdown(socket.SHUT_RDWR)
        await asyncio.sleep(0)  # The task may hold an accepted socket, which cancelling would lose.
        self._accept_task.cancel()
        for connection in self._connections:
            connection.start_draining()
        await asyncio.wait([self._accept_task])
        self._listener.close()

    async def wait_closed(self) -> None:
        """Wait until every connection has closed."""
        if self._connections:
            await asyncio.wait(self._connections.values())

    async def abort_connections(self) -> None:
        for task in self._connections.values():
            task.cancel()
        await self.wait_closed()

    async def _accept_connections(self) -> None:
        while not self.is_draining:
            if len(self._connections) >= self.limits.max_connections:
                await self._free_descriptors(f"{self.limits.max_connections:,} are open")
                continue
            try:
                client, _ = await self._loop.sock_accept(self._listener)
            except ConnectionError:  # The client left while it was in the backlog.
                continue
            except OSError as error:
                if not self.is_draining:
                    await self._free_descriptors(error.strerror or type(error).__name__)
            else:
                self._add_connection(client)

    async def _free_descriptors(self, reason: str) -> None:
        """Close the idle connections and pause, while new clients wait in the backlog."""
        cause = f"the proxy can't accept more connections: {reason}"
        remedy = "Idle ones are closed to make room. If this recurs, raise ulimit -n."
        self._notify(server_rules.CONNECTION_LIMIT.create_problem(ROOT_PATH, cause, remedy))
        cutoff_time = self._loop.time() - _MIN_IDLE_SECONDS
        for connection in self._connections:
            if connection.idle_since is not None and connection.idle_since < cutoff_time:
                connection.close()
        await asyncio.sleep(_ACCEPT_RETRY_SECONDS)

    def _add_connection(self, client: socket.socket) -> None:
        connection = _Connection(self)
        task = self._connections[connection] = asyncio.create_task(connection.serve(client))
        task.add_done_callback(lambda task: self._connections.pop(connection))


class _Connection(asyncio.Protocol):
    """A client's connection, which delegates to the protocol that its first bytes select."""

    _transport: asyncio.Transport

    def __init__(self, server: HttpServer) -> None:
        self.idle_since: float | None = None  # On the event loop's clock.
        self._server, self._timeout = server, server.limits.client_timeout
        self._loop = asyncio.get_running_loop()
        self._protocol: asyncio.Protocol = asyncio.Protocol()
        self._http2: Http2Protocol | None = None
        self._first_bytes: bytes | None = b""
        self._request_count = 0
        self._idle_timer: asyncio.TimerHandle | None = None
        self._write_timer: asyncio.TimerHandle | None = None
        self._closed = asyncio.Event()

    async def serve(self, client: socket.socket) -> None:
        """Serve `client` until its connection closes. Cancelling aborts the connection."""
        try:
            transport, _ = await self._loop.connect_accepted_socket(lambda: self, client)
        except OSError:
            client.close()
            return
        try:
            await self._closed.wait()
        finally:
            transport.abort()

    def start_draining(self) -> None:
        if self._http2:
            self._http2.start_draining()
        if self.idle_since is not None:
            self._start_idle_timer()

    def close(self) -> None:
        """Close the connection once its pending output is sent."""
        if self._http2:
            self._http2.send_goaway()
        self._transport.close()

    @override
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._transport.set_write_buffer_limits(0)  # Any unsent byte starts the write timer.
        self._start_idle_timer()

    @override
    def connection_lost(self, exception: Exception | None) -> None:
        self._closed.set()
        self._stop_idle_timer()
        if self._write_timer:
            self._write_timer.cancel()
        self._protocol.connection_lost(exception)

    @override
    def data_received(self, data: bytes) -> None:
        if self._first_bytes is not None:
            data = self._first_bytes = self._first_bytes + data
            if _HTTP2_PREFACE.startswith(data):
                return
            self._first_bytes = None
            self._protocol = self._create_protocol(data)
            self._protocol.connection_made(self._transport)
        self._protocol.data_received(data)

    @override
    def pause_writing(self) -> None:
        if self._timeout is not None:
            self._write_timer = self._loop.call_later(self._timeout, self._transport.abort)
        self._protocol.pause_writing()

    @override
    def resume_writing(self) -> None:
        if self._write_timer:
            self._write_timer.cancel()
        self._protocol.resume_writing()

    def _create_protocol(self, first_bytes: bytes) -> asyncio.Protocol:
        if first_bytes.startswith(_HTTP2_PREFACE):
            self._http2 = Http2Protocol(self._handle_request, self._timeout)
            if self._server.is_draining:
                self._http2.start_draining()
            return self._http2
        create_handler = web.Server(
            self._handle_request,
            handler_cancellation=True,
            access_log=None,
            logger=_SILENT_LOGGER,
            # Most clients read a refusal only after sending the whole body, which is discarded.
            lingering_time=self._timeout or _DEFAULT_DISCARD_SECONDS,
        )
        return create_handler()

    async def _handle_request(self, http: web.BaseRequest) -> web.StreamResponse:
        self._request_count += 1
        self._stop_idle_timer()
        try:
            return await self._server.handler(http)
        except BrokenResponseError:
            if not self._http2:  # HTTP/1.1 has no other way to show that a response is incomplete.
                self._transport.abort()
            raise
        finally:
            self._request_count -= 1
            if not self._request_count and not self._closed.is_set():
                self._start_idle_timer()

    def _start_idle_timer(self) -> None:
        self._stop_idle_timer()
        self.idle_since = self._loop.time()
        timeout = _MIN_IDLE_SECONDS if self._server.is_draining else self._timeout
        if timeout is not None:
            self._idle_timer = self._loop.call_later(timeout, self.close)

    def _stop_idle_timer(self) -> None:
        self.idle_since = None
        if self._idle_timer:
            self._idle_timer.cancel()
