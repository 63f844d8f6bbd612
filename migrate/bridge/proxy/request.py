"""A client's request to the proxy, and the methods that respond to it."""

import asyncio
import json
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import NoReturn

from aiohttp import web

from migrate.bridge.proxy.bedrock_signing import is_signed
from migrate.bridge.proxy.event_writer import BrokenResponseError, EventWriter
from migrate.bridge.proxy.request_body import check_value_count
from migrate.bridge.proxy.request_stats import RequestStats
from migrate.bridge.recording.background_recorder import BackgroundRecorder
from migrate.bridge.routes import (
    Route,
    is_bedrock_path,
    parse_route,
    parse_vertex_location,
    resolve_alias,
)
from migrate.bridge.translate.errors import (
    BridgeError,
    build_error_body,
    extract_error_message,
    get_error_type,
)
from migrate.bridge.translate.events import split_into_events
from migrate.bridge.translate.request.completions import is_completion
from migrate.files.credentials import find_credentials
from migrate.files.recording_format import RequestOrigin
from migrate.findings.catalog import input_rules
from migrate.findings.positions import ROOT_PATH
from migrate.json_values.limits import MAX_DEPTH, create_depth_problem, is_too_deep
from migrate.model import Json, JsonObject

_SECRET_HEADERS = ("x-api-key", "authorization", "x-amz-security-token")
_MIN_SECRET_LENGTH = 8
_MAX_LOGGED_MODEL_LENGTH = 200


class ProxyRequest:
    """An HTTP request to the proxy, with the methods that send its response.

    `path` excludes the secret prefix. `recorder` receives the exchange before the response ends, so
    a client that exits immediately loses nothing. A backend sets `mode` and `get_native_content` to
    have their values recorded.
    """

    def __init__(
        self, http: web.BaseRequest, path: str, recorder: BackgroundRecorder | None
    ) -> None:
        self.http, self.path = http, path
        self.authorization = http.headers.get("authorization", "")
        self.is_bedrock = is_bedrock_path(path) or is_signed(self.authorization)
        self.is_vertex = not self.is_bedrock and parse_vertex_location(path) is not None
        route = parse_route(resolve_alias(path)) if http.method == "POST" else None
        self.route = route if route and route.is_bedrock == self.is_bedrock else None
        self.data = b""
        self.body: JsonObject | None = None
        self.mode: str | None = None
        self.origin: RequestOrigin | None = None
        self.get_native_content: Callable[[], Json] | None = None
        self.stats = RequestStats()
        self._recorder = recorder
        self._json_status: int | None = None
        self._stream: EventWriter | None = None
        self._keepalive_tasks: list[asyncio.Task[None]] = []

    def parse_body(self) -> JsonObject:
        """Parse `data`, set `body` and return it. Raise `BridgeError` unless it is an object."""
        check_value_count(self.data)
        try:
            body = json.loads(self.data, parse_constant=reject_json_constant)
        except ValueError as error:
            raise _create_malformed_error(f"the body is not JSON: {error}") from None
        except RecursionError:
            raise BridgeError(create_depth_problem("the body")) from None
        if not isinstance(body, dict):
            raise _create_malformed_error("the body is not a JSON object")
        if self.data.count(b"{") + self.data.count(b"[") > MAX_DEPTH and is_too_deep(body):
            raise BridgeError(create_depth_problem("the body"))
        self.body = body
        if self.route and self.path == "/" and is_completion(body):
            self.route = Route("complete")
        return body

    @property
    def is_streamed(self) -> bool:
        return bool(self.route and self.route.is_streamed(self.body or {}))

    @property
    def final_status(self) -> int | None:
        """The status of the JSON response or of the stream's last event, once either exists."""
        if self._stream is not None and self._stream.is_complete:
            return self._stream.status
        return self._json_status

    def has_response_started(self) -> bool:
        """Return whether a stream has started, so that the status can no longer be set."""
        return self._stream is not None and self._stream.has_started

    async def send_json(
        self, status: int, body: Json, headers: Mapping[str, str], data: bytes | None = None
    ) -> web.Response:
        """Return a JSON response. `data` is `body` as the upstream encoded it, if unchanged."""
        self._stop_keepalive()
        self._json_status = status
        await self._record_response(status, body)
        headers = {**headers, "content-type": "application/json"}
        if self.is_bedrock and status >= 400:
            headers.setdefault("x-amzn-errortype", get_error_type(status).bedrock)
        return web.Response(status=status, body=data or json.dumps(body).encode(), headers=headers)

    async def send_reply(self, reply: JsonObject, headers: Mapping[str, str]) -> web.StreamResponse:
        """Send the complete `reply`, as a stream if the request asked for one."""
        if not self.is_streamed:
            return await self.send_json(200, reply, headers)
        stream = self.open_stream()
        stream.set_headers(headers)
        stream.add(split_into_events(reply))
        return await stream.end()

    async def send_error(
        self, status: int, body: Json, headers: Mapping[str, str], data: bytes | None = None
    ) -> web.StreamResponse:
        """Send the error `body` as a response or, once a stream has begun, as its last event."""
        if self._stream is None or not self._stream.has_started:
            if self.http.writer.output_size:  # A passed-through body has no error format.
                raise BrokenResponseError
            return await self.send_json(status, body, headers, data)
        if not self._stream.is_complete:
            event = build_error_body(status, extract_error_message(body) or "")
            self._stream.add([event], error_status=status)
        return await self._stream.end()

    def open_stream(self) -> EventWriter:
        """Return the writer of this request's streamed response. Nothing is sent yet."""
        if self._stream is None:
            record_response = self._record_response if self._recorder else None
            self._stream = EventWriter(self.http, record_response, is_bedrock=self.is_bedrock)
        return self._stream

    def start_keepalive(self, sender: Coroutine[None, None, None]) -> None:
        """Run `sender` in the background until the request is answered."""
        self._keepalive_tasks.append(asyncio.create_task(sender))

    def complete_stats(self, fallback_status: int) -> RequestStats:
        """Return `stats` for the ended request. `fallback_status` applies if it has no status."""
        stats = self.stats
        stats.end_time, stats.mode = time.perf_counter(), self.mode
        stats.status = stats.status or self.final_status or fallback_status
        if self.route:
            stats.route = self.route.kind
            model = stats.model or self.route.model or (self.body or {}).get("model")
            stats.model = model[:_MAX_LOGGED_MODEL_LENGTH] if isinstance(model, str) else None
        return stats

    def release(self) -> None:
        """Break the cycle with the stream, so that a large body is freed now and not by the GC."""
        self._stop_keepalive()
        self._stream = None

    def _stop_keepalive(self) -> None:
        while self._keepalive_tasks:
            self._keepalive_tasks.pop().cancel()

    async def _record_response(self, status: int, response: Json) -> None:
        if self._recorder is None or self.route is None or self.body is None:
            return
        native_content = None
        if status != 200:
            response = self.redact_secrets(response)
        elif self.get_native_content:
            native_content = self.get_native_content()
        await self._recorder.append(
            self.route.path,
            status,
            self.body,
            response,
            mode=self.mode,
            native_content=native_content,
            origin=self.origin,
        )

    def redact_secrets(self, error: Json) -> Json:
        """Return `error` with every credential from this request's headers redacted."""
        text = json.dumps(error)
        for secret in self._get_header_secrets():
            if len(secret) >= _MIN_SECRET_LENGTH:
                text = text.replace(json.dumps(secret)[1:-1], "[redacted]")
        return json.loads(text)

    def find_secrets(self) -> list[str]:
        """Return the credentials in this request's headers and in its parsed body."""
        return [*filter(None, self._get_header_secrets()), *find_credentials(self.body or {})]

    def _get_header_secrets(self) -> list[str]:
        return [self.http.headers.get(name, "").rpartition(" ")[2] for name in _SECRET_HEADERS]


def reject_json_constant(name: str) -> NoReturn:
    """Raise `ValueError` for the non-standard JSON constant `name`, such as `NaN`."""
    raise ValueError(f"{name} is not a JSON value")


def _create_malformed_error(cause: str) -> BridgeError:
    remedy = "Send the request as one JSON object, in UTF-8."
    return BridgeError(input_rules.MALFORMED_REQUEST.create_problem(ROOT_PATH, cause, remedy))
