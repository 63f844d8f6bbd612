"""The proxy's server, which admits, validates and counts requests for a backend."""

import asyncio
import secrets
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from hmac import compare_digest
from typing import Protocol

from aiohttp import web

from migrate.bridge.proxy.bedrock_signing import has_bearer_token
from migrate.bridge.proxy.connections import BACKLOG, HttpServer
from migrate.bridge.proxy.event_writer import BrokenResponseError
from migrate.bridge.proxy.limits import OVERLOADED_STATUS, Limits, Load, Reservation
from migrate.bridge.proxy.request import ProxyRequest
from migrate.bridge.proxy.request_body import create_refusal, read_body
from migrate.bridge.proxy.request_stats import CLIENT_CLOSED_STATUS, RequestStats
from migrate.bridge.proxy.unsupported_services import check_service
from migrate.bridge.recording.background_recorder import BackgroundRecorder
from migrate.bridge.recording.store import Recorder
from migrate.bridge.routes import is_bedrock_path, resolve_alias
from migrate.bridge.summary import ProxySummary
from migrate.bridge.translate.errors import BridgeError, get_error_type
from migrate.findings import Command
from migrate.findings.catalog import bridge_rules, server_rules
from migrate.findings.positions import ROOT_PATH
lazy from migrate.bridge.proxy.metrics import Metrics

_HEALTH_PATH = "/healthz"
_METRICS_PATH = "/metrics"
_RETRY_AFTER_SECONDS = 1
# The time for interrupted requests to record and send their errors.
_INTERRUPT_TIMEOUT_SECONDS = 1.0
_NO_LIMITS = Limits()
_RELAYED_PATH_PREFIXES = ("/v1/", "/model/")


class Backend(Protocol):
    is_private: bool
    """Whether its responses hold stored data, which only the secret path may read."""

    async def handle_request(self, incoming: ProxyRequest) -> web.StreamResponse:
        """Return the response to `incoming`, whose body is read. May raise `BridgeError`."""

    async def close(self) -> None: ...


def generate_secret() -> str:
    return secrets.token_hex(16)


def create_listener(host: str = "127.0.0.1", port: int = 0) -> socket.socket:
    """Return a socket that listens on `host` and `port`. Raise `OSError` if binding fails."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=BACKLOG)


class Proxy:
    """The HTTP server. Its base URL ends in `/secret`; it signs, records and replays only there."""

    _server: HttpServer
    _load: Load

    def __init__(
        self, backend: Backend, summary: ProxySummary, secret: str, recorder: Recorder | None = None
    ) -> None:
        self._backend, self._summary = backend, summary
        self._recorder = BackgroundRecorder(recorder, summary) if recorder else None
        self._prefix = f"/{secret}"
        self._metrics: Metrics | None = None
        self._log_request: Callable[[RequestStats], None] | None = None
        self._deadlines: set[asyncio.Timeout] = set()

    @asynccontextmanager
    async def serve(
        self,
        listener: socket.socket,
        limits: Limits = _NO_LIMITS,
        log_request: Callable[[RequestStats], None] | None = None,
    ) -> AsyncIterator[str]:
        """Yield the base URL, and serve on `listener` until the context exits.

        Requests that are still in flight then get an error. With `log_request`, which is called
        for each finished request, the proxy also serves metrics.
        """
        self._load, self._log_request = Load(limits), log_request
        self._metrics = Metrics(self._summary, self._load) if log_request else None
        self._server = HttpServer(listener, self._handle_request, limits, self._summary.add_problem)
        try:
            host, port = listener.getsockname()[:2]
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}{self._prefix}"
        finally:
            await self._server.stop_accepting()
            await self._interrupt_requests()
            await self._server.abort_connections()
            await self._backend.close()
            if self._recorder:
                await self._recorder.close()

    async def drain(self) -> None:
        """Stop accepting connections, and wait until the open ones have finished their requests."""
        await self._server.stop_accepting()
        await self._server.wait_closed()

    async def _interrupt_requests(self) -> None:
        for deadline in self._deadlines:
            with suppress(RuntimeError):  # The request is already sending an error.
                deadline.reschedule(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(_INTERRUPT_TIMEOUT_SECONDS):
                await self._load.idle.wait()

    async def _handle_request(self, http: web.BaseRequest) -> web.StreamResponse:
        path = http.rel_url.raw_path
        path_prefix = path[: len(self._prefix) + 1].removesuffix("/")
        is_trusted = compare_digest(path_prefix.encode(errors="replace"), self._prefix.encode())
        # Clients may append an extra slash to the base URL.
        path = "/" + path.removeprefix(self._prefix if is_trusted else "").lstrip("/")
        if "origin" not in http.headers:
            if path == _HEALTH_PATH:
                return await self._send_response(http, self._create_health_response())
            if path == _METRICS_PATH and is_trusted and self._metrics:
                return await self._send_response(http, self._metrics.create_response())
        self._summary.request_count += 1
        incoming = ProxyRequest(http, path, self._recorder if is_trusted else None)
        status = CLIENT_CLOSED_STATUS
        try:
            with Reservation(self._load) as reservation:
                response = await self._create_response(incoming, reservation, is_trusted=is_trusted)
                status = (await self._send_response(http, response)).status
                return response
        except BrokenResponseError:
            if http.transport and not http.transport.is_closing():
                status = 502  # The client is still connected, so the upstream broke off.
            raise
        finally:
            if self._metrics and self._log_request:
                stats = incoming.complete_stats(status)
                self._metrics.add_request(stats)
                self._log_request(stats)
            elif self._recorder:  # A long-running proxy has no output to redact, and keeps no keys.
                self._summary.credentials.update(incoming.find_secrets())
            incoming.release()

    def _create_health_response(self) -> web.Response:
        if self._server.is_draining:
            return web.Response(status=503, text="draining\n")
        return web.Response(text="ok\n")

    async def _send_response(
        self, http: web.BaseRequest, response: web.StreamResponse
    ) -> web.StreamResponse:
        """Send whatever remains of `response`, and return it."""
        if self._server.is_draining and not response.prepared:  # A header announces the closing.
            response.force_close()
        try:
            await response.prepare(http)
            await response.write_eof()
        except ConnectionError:
            raise BrokenResponseError from None
        return response

    async def _create_response(
        self, incoming: ProxyRequest, reservation: Reservation, *, is_trusted: bool
    ) -> web.StreamResponse:
        """Return the backend's response to `incoming`, or an error response."""
        try:
            async with asyncio.timeout(None) as deadline:
                self._deadlines.add(deadline)
                _check_headers(incoming)
                if not is_trusted:
                    self._check_untrusted_request(incoming)
                reservation.admit_request()
                timeout = self._load.limits.client_timeout
                incoming.data = await read_body(incoming.http, reservation, timeout)
                incoming.stats.body_end_time = time.perf_counter()
                return await self._backend.handle_request(incoming)
        except BridgeError as error:
            return await self._send_error(incoming, error)
        except BrokenResponseError:
            raise
        except Exception as error:  # The client needs a response, and the server must continue.
            if not deadline.expired():
                return await self._send_error(incoming, _create_internal_error(error))
            return await self._send_interruption(incoming)
        finally:
            self._deadlines.remove(deadline)

    async def _send_interruption(self, incoming: ProxyRequest) -> web.StreamResponse:
        self._summary.interrupted_count += 1
        cause = "the proxy stopped before this request had finished"
        remedy = "Send it again. If serve was draining, raise --drain-timeout."
        problem = server_rules.REQUEST_INTERRUPTED.create_problem(ROOT_PATH, cause, remedy)
        self._summary.add_problem(problem)
        incoming.stats.status, incoming.stats.error = 503, problem.rule.name
        if incoming.final_status:  # Its reply was being recorded or sent, so no error can follow.
            raise BrokenResponseError
        body = BridgeError(problem, 503).build_body(is_bedrock=incoming.is_bedrock)
        return await incoming.send_error(503, body, {"retry-after": str(_RETRY_AFTER_SECONDS)})

    async def _send_error(self, incoming: ProxyRequest, error: BridgeError) -> web.StreamResponse:
        is_refusal = not error.is_upstream_failure
        self._summary.refused_count += is_refusal
        for problem in error.problems:
            self._summary.add_problem(problem, Command.REFUSAL if is_refusal else Command.BRIDGE)
        incoming.stats.status, incoming.stats.error = error.status, error.problems[0].rule.name
        headers = {}
        if error.status == OVERLOADED_STATUS:
            headers["retry-after"] = str(_RETRY_AFTER_SECONDS)
            if incoming.is_bedrock:  # AWS's SDKs don't know the status, but retry this type.
                headers["x-amzn-errortype"] = get_error_type(429).bedrock
        body = error.build_body(is_bedrock=incoming.is_bedrock)
        return await incoming.send_error(error.status, body, headers)

    def _check_untrusted_request(self, incoming: ProxyRequest) -> None:
        """Refuse a request outside the secret path, unless it is only relayed with its own key."""
        if self._recorder or self._backend.is_private:
            cause = "the proxy records and replays only requests under its secret path"
        elif incoming.is_bedrock and not has_bearer_token(incoming.authorization):
            cause = "the proxy signs only for requests under its secret path"
        elif not resolve_alias(incoming.path).startswith(_RELAYED_PATH_PREFIXES):
            # The issuer of its credentials is unknown, so neither upstream may receive them.
            cause = "the request is not under the proxy's secret path"
        else:
            return
        remedy = "Use the proxy's whole base URL, with the path that it ends in."
        raise create_refusal(403, cause, remedy)


def _check_headers(incoming: ProxyRequest) -> None:
    """Refuse a request that must not be served, before its body is read."""
    http = incoming.http
    if "origin" in http.headers:
        cause = "the request has an Origin header, so it comes from a web page"
        raise create_refusal(403, cause, "Send it from a program.")
    if not (is_bedrock_path(incoming.path) or incoming.is_vertex):
        check_service(incoming.path, http.headers)


def _create_internal_error(error: Exception) -> BridgeError:
    cause = f"the proxy failed on this request with {type(error).__name__}"
    remedy = "This is a bug in tool-migrate. Please report it, with the request if you can."
    return BridgeError(bridge_rules.PROXY_FAILED.create_problem(ROOT_PATH, cause, remedy), 500)
