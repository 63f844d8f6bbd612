"""Send a request through an SDK client, translating the request and its reply.

The SDK's resources call their client's `post`. A `Sender` substitutes for that client, so any SDK
version still builds and retries each request and creates its reply objects and stream helpers.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anthropic

from migrate.bridge.clients.sdk_stream import create_stream_type, get_http_library
from migrate.bridge.clients.state import ClientState, OpenExchange, StreamedReply
from migrate.bridge.clients.wrapper import Wrapper
from migrate.bridge.clients.write_queue import WriteQueue
from migrate.bridge.routes import Route, parse_route
from migrate.bridge.translate.api_versions import (
    LEGACY_BEDROCK_VERSION,
    LEGACY_VERTEX_VERSION,
    get_version_headers,
    has_sampling,
)
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.guardrails import has_guardrail
from migrate.json_values.limits import copy_json
from migrate.model import JsonObject

_BEDROCK_CLIENTS = (anthropic.AnthropicBedrock, anthropic.AsyncAnthropicBedrock)
_VERTEX_CLIENTS = (anthropic.AnthropicVertex, anthropic.AsyncAnthropicVertex)
_SENTINEL_TYPE_NAMES = ("NotGiven", "Omit")  # Not all SDK versions export both types.


class Sender(Wrapper):
    """A substitute for a sync client, whose `post` translates the request and the reply."""

    stream_type: Any = anthropic.Stream

    def __init__(self, client: Any, state: ClientState) -> None:
        super().__init__(client)
        self._state = state

    def post(self, path: str, **kwargs: Any) -> Any:
        writes = WriteQueue()
        try:
            with self._convert_bridge_errors(path):
                exchange = self._open_exchange(path, kwargs, writes)
                with _record_errors(exchange):
                    response = self._send(exchange, kwargs, writes)
                return _create_reply(exchange, kwargs, response)
        finally:
            writes.flush()

    def _open_exchange(self, path: str, kwargs: dict[str, Any], writes: WriteQueue) -> OpenExchange:
        body = {**kwargs["body"], **kwargs["options"].get("extra_json", {})}
        request: JsonObject = {
            key: list(value) if isinstance(value, (Iterator, deque)) else value
            for key, value in body.items()
            if type(value).__name__ not in _SENTINEL_TYPE_NAMES
        }
        route = parse_route(path) or Route("messages")
        if isinstance(self._wrapped, _BEDROCK_CLIENTS) and isinstance(request.get("model"), str):
            route = Route("invoke", request.pop("model"), request.pop("stream", None) is True)
        headers = {**self._wrapped.default_headers, **kwargs["options"].get("headers", {})}
        return OpenExchange(
            self._state,
            route,
            copy_json(request),
            region=self._wrapped.aws_region if route.is_bedrock else None,
            has_guardrail=has_guardrail(headers),
            schedule_write=writes.add,
        )

    def _send(self, exchange: OpenExchange, kwargs: dict[str, Any], writes: WriteQueue) -> Any:
        # The Bedrock and Vertex clients remove keys from the body, so they get a copy.
        request = dict(exchange.translation.request)
        options = {key: value for key, value in kwargs["options"].items() if key != "extra_json"}
        if exchange.route.is_bedrock:
            request |= {"model": exchange.translation.model, "stream": bool(kwargs.get("stream"))}
            if has_sampling(request):
                request.setdefault("anthropic_version", LEGACY_BEDROCK_VERSION)
        elif isinstance(self._wrapped, _VERTEX_CLIENTS) and has_sampling(request):
            request.setdefault("anthropic_version", LEGACY_VERTEX_VERSION)
        else:
            options["headers"] = {**options.get("headers", {}), **get_version_headers(request)}
        path = Route("complete" if "prompt" in request else "messages").path
        kwargs = kwargs | {"body": request, "options": options}
        if kwargs.get("stream"):
            kwargs["stream_cls"] = create_stream_type(
                kwargs["stream_cls"], StreamedReply(exchange), writes
            )
        else:
            kwargs["cast_to"] = _JsonReply
        return self._wrapped.post(path, **kwargs)

    @contextmanager
    def _convert_bridge_errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except BridgeError as error:
            url = self._wrapped.base_url.join(path.lstrip("/"))
            http = get_http_library(url)
            body = error.build_body()
            response = http.Response(error.status, json=body, request=http.Request("POST", url))
            is_refusal = error.status < 500
            error_class = anthropic.BadRequestError if is_refusal else anthropic.InternalServerError
            raise error_class(error.message, response=response, body=body) from error


class AsyncSender(Sender):
    """The async variant of `Sender`."""

    stream_type = anthropic.AsyncStream

    async def post(self, path: str, **kwargs: Any) -> Any:
        writes = WriteQueue()
        try:
            with self._convert_bridge_errors(path):
                exchange = self._open_exchange(path, kwargs, writes)
                with _record_errors(exchange):
                    response = await self._send(exchange, kwargs, writes)
                return _create_reply(exchange, kwargs, response)
        finally:
            await writes.flush_in_thread()


class _JsonReply(anthropic.BaseModel):
    """A model that preserves every key of a reply, unlike the types of older SDK versions."""


def _create_reply(exchange: OpenExchange, kwargs: dict[str, Any], response: Any) -> Any:
    """Return a streamed `response` unchanged, or else its translation in the SDK's type."""
    if kwargs.get("stream"):
        return response
    message = dict(response) if isinstance(response, _JsonReply) else None
    reply = kwargs["cast_to"].construct(**exchange.translate_reply(message))
    if hasattr(response, "_request_id"):  # Public, in spite of its name.
        reply._request_id = response._request_id
    return reply


@contextmanager
def _record_errors(exchange: OpenExchange) -> Iterator[None]:
    try:
        yield
    except anthropic.APIStatusError as error:
        exchange.record_failure(error.status_code)
        raise
