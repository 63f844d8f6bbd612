"""The proxy backend that translates requests and relays them to the upstreams."""

import asyncio
import json
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial

import aiohttp
from aiohttp import web

from migrate.bridge.framing import create_framing
from migrate.bridge.proxy.bedrock_signing import UpstreamRequest
from migrate.bridge.proxy.event_writer import BrokenResponseError, EventWriter
from migrate.bridge.proxy.keepalive import (
    accepts_interim_responses,
    send_interim_responses,
    send_keepalive_events,
)
from migrate.bridge.proxy.request import ProxyRequest
from migrate.bridge.proxy.upstreams import UpstreamConfig, Upstreams
from migrate.bridge.routes import (
    Route,
    build_count_tokens_path,
    find_unbridged_route,
    parse_count_tokens_model,
)
from migrate.bridge.translate.bedrock_ids import get_foundation_id, get_profile_geography
from migrate.bridge.translate.errors import (
    BridgeError,
    build_error_body,
    create_upstream_error,
    extract_error_message,
    get_status_remedy,
)
from migrate.bridge.translate.guardrails import has_guardrail
from migrate.bridge.translate.options import Notify, Options
from migrate.bridge.translate.reply.legacy_reply import ReplyStream, catch_malformed_reply
from migrate.bridge.translate.request.target_model import is_bridged_model
from migrate.bridge.translate.translator import Translation, Translator
from migrate.files.credentials import find_credentials, redact_error
from migrate.files.recording_format import RequestOrigin
from migrate.findings import quote
from migrate.findings.catalog import bridge_rules, proxy_rules
from migrate.findings.positions import ROOT_PATH
from migrate.json_values.limits import is_too_deep
from migrate.model import Json, JsonObject

# Hop-by-hop headers, and those that describe one encoding of a body.
_UNFORWARDED_HEADERS = frozenset(
    {
        *("connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer"),
        *("transfer-encoding", "upgrade", "host", "expect", "accept-encoding", "content-encoding"),
        *("content-length", "date", "server"),
    }
)
_MAX_MESSAGE_LENGTH = 200
_UNSTREAMED_TYPES = ("application/json", "text/html")
_FIRST_MESSAGES_VERSION = "2023-06-01"
# Translating a larger body would block the event loop.
_MAX_INLINE_BYTES = 256 * 1024


class Relay:
    """A backend that translates requests and replies. Create and close it in the event loop."""

    is_private = False

    def __init__(self, options: Options, addresses: UpstreamConfig, notify: Notify) -> None:
        self._options, self._notify = options, notify
        self._translator = Translator(options, notify)
        self._upstreams = Upstreams(addresses, notify)
        self._has_versioned_base_url = addresses.base_url.rstrip("/").endswith("/v1")

    async def close(self) -> None:
        await self._upstreams.close()

    async def handle_request(self, incoming: ProxyRequest) -> web.StreamResponse:
        route = incoming.route
        if route is None or self._is_for_other_vendor(incoming, route):
            return await self._pass_through(incoming, *self._convert_count_request(incoming))
        if accepts_interim_responses(incoming.http):
            sender = send_interim_responses(incoming.http, incoming.has_response_started)
            incoming.start_keepalive(sender)
        if len(incoming.data) > _MAX_INLINE_BYTES:
            translation, request = await asyncio.to_thread(self._translate, incoming)
        else:
            translation, request = self._translate(incoming)
        incoming.mode, incoming.stats.model = translation.mode, translation.model
        if incoming.is_streamed:
            return await self._relay_stream(incoming, translation, request)
        async with self._send(incoming, request) as response:
            if response.status != 200:
                return await self._relay_error(incoming, response)
            data, reply = await _read_reply(incoming, response)
            headers = _filter_headers(response.headers)
        if not translation.changes_reply:
            return await incoming.send_json(200, reply, headers, data)
        incoming.get_native_content = partial(translation.extract_native_content, reply)
        return await incoming.send_json(200, translation.translate_message(reply), headers)

    @asynccontextmanager
    async def _send(
        self, incoming: ProxyRequest, request: UpstreamRequest
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        incoming.stats.start_upstream_request()
        async with self._upstreams.send(request, is_bedrock=incoming.is_bedrock) as response:
            incoming.stats.add_upstream_headers(response.headers)
            yield response

    def _is_for_other_vendor(self, incoming: ProxyRequest, route: Route) -> bool:
        """Return whether `route` invokes a cloud's model that is not Claude."""
        if route.model is None or is_bridged_model(route.model, {}, self._options):
            return False
        with suppress(BridgeError):
            incoming.parse_body()
        return not is_bridged_model(route.model, incoming.body or {}, self._options)

    def _convert_count_request(self, incoming: ProxyRequest) -> tuple[str, bytes]:
        """Return the upstream path and body, translating the request inside a CountTokens body."""
        model = parse_count_tokens_model(incoming.path)
        if model is None or (body := _extract_counted_body(incoming.data)) is None:
            return incoming.path, incoming.data
        translation = self._translate_for_bedrock(incoming, body, model)
        encoded = b64encode(json.dumps(translation.request).encode()).decode()
        data = json.dumps({"input": {"invokeModel": {"body": encoded}}}).encode()
        return build_count_tokens_path(get_foundation_id(translation.model)), data

    def _translate_for_bedrock(
        self, incoming: ProxyRequest, body: JsonObject, model_id: str
    ) -> Translation:
        signer, headers = self._upstreams.signer, _build_request_headers(incoming)
        incoming.origin = origin = RequestOrigin(signer.get_region(headers), has_guardrail(headers))
        replacement_id = self._options.models.get(model_id) or self._options.model or ""
        if replacement_id.startswith("claude-") and not get_profile_geography(model_id):
            signer.check_assumed_region(headers)  # The region gives the replacement its prefix.
        return self._translator.translate(
            body, bedrock_model=model_id, region=origin.region, has_guardrail=origin.has_guardrail
        )

    def _translate(self, incoming: ProxyRequest) -> tuple[Translation, UpstreamRequest]:
        body, headers = incoming.parse_body(), _build_request_headers(incoming)
        route = incoming.route
        assert route is not None
        if route.model is not None:
            translation = (
                self._translate_for_bedrock(incoming, body, route.model)
                if route.is_bedrock
                else self._translator.translate_vertex(body, route.model)
            )
            if route.is_vertex and translation.api_version and "anthropic-version" in headers:
                headers["anthropic-version"] = translation.api_version
            route = route._replace(model=translation.model)
        elif route.kind == "count":
            translation = self._translator.translate_count(body, is_vertex=route.is_vertex)
        else:
            translation = self._translator.translate(body)
            if translation.is_legacy:
                route = Route("messages")
                version = headers.get("anthropic-version", "")
                headers["anthropic-version"] = max(version, _FIRST_MESSAGES_VERSION)
            if translation.api_version:
                headers["anthropic-version"] = translation.api_version
        path = route.path
        if self._has_versioned_base_url and not incoming.path.startswith("/v1/"):
            path = path.removeprefix("/v1")
        headers["content-type"] = "application/json"
        is_unchanged = translation.request is body
        data = incoming.data if is_unchanged else json.dumps(translation.request).encode()
        return translation, UpstreamRequest("POST", path + _format_query(incoming), headers, data)

    async def _relay_stream(
        self, incoming: ProxyRequest, translation: Translation, request: UpstreamRequest
    ) -> web.StreamResponse:
        stream, writer = translation.create_stream(), incoming.open_stream()
        incoming.get_native_content = lambda: stream.native_content
        # An event fixes the status at 200, so interim responses are preferred until it is known.
        waits_for_status = accepts_interim_responses(incoming.http)
        send_keepalives = partial(send_keepalive_events, writer, stream.create_keepalive_events)
        if translation.changes_reply and not waits_for_status:
            incoming.start_keepalive(send_keepalives())
        async with self._send(incoming, request) as response:
            if response.status != 200:
                return await self._relay_error(incoming, response)
            writer.set_headers(_filter_headers(response.headers))
            if translation.changes_reply and waits_for_status:
                incoming.start_keepalive(send_keepalives())
            if response.content_type not in _UNSTREAMED_TYPES:
                await self._relay_events(incoming, translation, response, stream, writer)
                return await writer.end()
            _, reply = await _read_reply(incoming, response)
        with catch_malformed_reply():
            incoming.get_native_content = partial(translation.extract_native_content, reply)
            return await incoming.send_reply(translation.translate_message(reply), {})

    async def _relay_events(
        self,
        incoming: ProxyRequest,
        translation: Translation,
        response: aiohttp.ClientResponse,
        stream: ReplyStream,
        writer: EventWriter,
    ) -> None:
        framing = create_framing(is_bedrock=incoming.is_bedrock)
        with catch_malformed_reply():
            try:
                async for data in response.content.iter_any():
                    for frame in framing.split(data):
                        event = framing.decode(frame)
                        incoming.stats.add_upstream_message(event)
                        is_error = event is not None and event.get("type") == "error"
                        is_changed = translation.changes_reply and not is_error
                        if is_error and (redacted := self._redact_error(incoming, event)) != event:
                            event, is_changed = redacted, True
                        events = stream.feed(event) if event else []
                        writer.add(events, None if is_changed else frame)
                        if is_error:
                            self._report_error(incoming, "an error event", 500, event)
                    if writer.is_complete and response.content.at_eof():
                        break  # The last events then go out with the end of the response.
                    await writer.flush()
            except (TimeoutError, aiohttp.ClientError, ValueError) as read_error:
                writer.add(_close_broken_stream(stream, read_error))
            else:
                writer.add(stream.close())

    async def _relay_error(
        self, incoming: ProxyRequest, response: aiohttp.ClientResponse
    ) -> web.StreamResponse:
        """Send the error `response`, wrapped in the route's error shape if it has no message."""
        data, headers = await response.read(), _filter_headers(response.headers)
        text = data.decode(errors="replace")
        body = _parse_json(data)
        if (redacted := self._redact_error(incoming, body)) != body:
            body, data = redacted, json.dumps(redacted).encode()
        self._report_error(incoming, f"status {response.status}", response.status, body)
        if response.status < 400:
            raise create_upstream_error(f"the upstream answered with status {response.status}")
        if extract_error_message(body) is not None:
            return await incoming.send_error(response.status, body, headers, data)
        excerpt = " ".join(self._redact_error(incoming, text)[:300].split())
        message = f"tool-migrate: the upstream answered with status {response.status}: {excerpt}"
        body = build_error_body(response.status, message, is_bedrock=incoming.is_bedrock)
        return await incoming.send_error(response.status, body, headers)

    def _redact_error(self, incoming: ProxyRequest, error: Json) -> Json:
        """Return `error` without the credentials in the request's body or in `--set`."""
        sources = incoming.body or {}, self._options.settings
        return redact_error(error, [value for body in sources for value in find_credentials(body)])

    def _report_error(self, incoming: ProxyRequest, source: str, status: int, body: Json) -> None:
        cause = f"the upstream answered with {source}"
        # A 401 or 403 may quote the proxy's credentials, which `incoming` can't redact.
        if status not in (401, 403) and (message := extract_error_message(body)):
            cause += f": {quote(incoming.redact_secrets(message), _MAX_MESSAGE_LENGTH)}"
        remedy = get_status_remedy(
            status, is_bedrock=incoming.is_bedrock, is_vertex=incoming.is_vertex
        )
        self._notify(bridge_rules.UPSTREAM_ERROR.create_problem(ROOT_PATH, cause, remedy))

    async def _pass_through(
        self, incoming: ProxyRequest, path: str, body: bytes
    ) -> web.StreamResponse:
        http = incoming.http
        if http.method == "POST" and (route_name := find_unbridged_route(path)):
            cause = f"a {route_name} request was passed through unchanged, and not recorded"
            remedy = "Only Messages, Text Completions, InvokeModel and rawPredict are bridged."
            self._notify(proxy_rules.ROUTE_NOT_BRIDGED.create_problem(ROOT_PATH, cause, remedy))
        url = path + _format_query(incoming)
        request = UpstreamRequest(http.method, url, _build_request_headers(incoming), body)
        async with self._send(incoming, request) as response:
            headers = _filter_headers(response.headers)
            if incoming.body is not None and response.content_type == "application/json":
                data = await response.read()
                return await incoming.send_json(response.status, _parse_json(data), headers, data)
            client_response = web.StreamResponse(status=response.status, headers=headers)
            try:
                await client_response.prepare(http)
                async for data in response.content.iter_any():
                    await client_response.write(data)
            except TimeoutError, aiohttp.ClientError, ConnectionError:
                # The body's format is unknown, so only a broken connection can show the failure.
                raise BrokenResponseError from None
            return client_response


def _close_broken_stream(stream: ReplyStream, read_error: Exception) -> list[JsonObject]:
    """Return the last events of `stream` if its reply is complete, or raise `read_error`."""
    try:
        return stream.close()
    except BridgeError as error:
        if error.is_upstream_failure:
            raise read_error from None
        raise


async def _read_reply(
    incoming: ProxyRequest, response: aiohttp.ClientResponse
) -> tuple[bytes, JsonObject]:
    """Return the body of `response`, both encoded and parsed."""
    data = await response.read()
    reply = _parse_json(data)
    incoming.stats.add_upstream_message(reply)
    if not isinstance(reply, dict):
        raise create_upstream_error(f"the upstream answered with {response.content_type}, not JSON")
    return data, reply


def _build_request_headers(incoming: ProxyRequest) -> dict[str, str]:
    """Return the headers for the upstream, without the credentials of other services."""
    headers = _filter_headers(incoming.http.headers)
    if incoming.is_bedrock or incoming.is_vertex:
        headers.pop("x-api-key", None)
    if not incoming.is_bedrock:
        headers.pop("x-amz-security-token", None)
    return headers


def _filter_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the forwardable `headers` with lowercase names and repeated values joined."""
    forwarded: dict[str, str] = {}
    hop_by_hop_names = headers.get("connection", "").lower().replace(",", " ").split()
    for name, value in headers.items():
        if (name := name.lower()) not in _UNFORWARDED_HEADERS and name not in hop_by_hop_names:
            forwarded[name] = f"{forwarded[name]}, {value}" if name in forwarded else value
    return forwarded


def _format_query(incoming: ProxyRequest) -> str:
    query = incoming.http.rel_url.raw_query_string
    return f"?{query}" if query else ""


def _extract_counted_body(data: bytes) -> JsonObject | None:
    """Return the InvokeModel body in the CountTokens request `data`, or `None`."""
    with suppress(LookupError, TypeError, ValueError):
        body = _parse_json(b64decode(_parse_json(data)["input"]["invokeModel"]["body"]))
        return body if isinstance(body, dict) and not is_too_deep(body) else None
    return None


def _parse_json(data: bytes) -> Json:
    try:
        return json.loads(data)
    except ValueError, RecursionError:
        return None
