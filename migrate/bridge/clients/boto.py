"""The wrapper for boto3's `bedrock-runtime` client."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from botocore.exceptions import ClientError, EventStreamError
from botocore.response import StreamingBody
from urllib3.exceptions import HTTPError

from migrate.bridge.clients.state import ClientState, OpenExchange, StreamedReply
from migrate.bridge.clients.wrapper import Wrapper
from migrate.bridge.routes import Route
from migrate.bridge.translate.errors import (
    BridgeError,
    get_bedrock_stream_error_name,
    get_error_status,
    get_error_type,
)
from migrate.bridge.translate.request.target_model import is_bridged_model
from migrate.model import JsonObject

_INVOKE, _INVOKE_WITH_STREAM = "InvokeModel", "InvokeModelWithResponseStream"


class BridgedBedrock(Wrapper):
    """A client wrapper that bridges both InvokeModel operations and delegates the rest."""

    def __init__(self, client: Any, state: ClientState) -> None:
        super().__init__(client)
        self._state = state

    def invoke_model(self, **parameters: Any) -> Any:
        with self._convert_bridge_errors(_INVOKE):
            exchange = self._translate(parameters, is_streamed=False)
            with _record_errors(exchange):
                response = self._wrapped.invoke_model(**parameters)
            if exchange:
                body = _translate_body(exchange, response["body"].read())
                response["body"] = StreamingBody(io.BytesIO(body), len(body))
            return response

    def invoke_model_with_response_stream(self, **parameters: Any) -> Any:
        with self._convert_bridge_errors(_INVOKE_WITH_STREAM):
            exchange = self._translate(parameters, is_streamed=True)
        with _record_errors(exchange):
            response = self._wrapped.invoke_model_with_response_stream(**parameters)
        if exchange:
            response["body"] = _EventStream(response["body"], exchange)
        return response

    def _translate(self, parameters: dict[str, Any], *, is_streamed: bool) -> OpenExchange | None:
        """Translate `parameters` in place. Return `None` if they hold no JSON request."""
        if hasattr(parameters.get("body"), "read"):
            parameters["body"] = parameters["body"].read()
        try:
            model, request = parameters["modelId"], json.loads(parameters["body"])
        except KeyError, TypeError, ValueError:
            return None  # The body is not JSON, or boto3 will raise a validation error.
        if not isinstance(request, dict) or not isinstance(model, str):
            return None
        if is_streamed and not is_bridged_model(model, request, self._state.options):
            return None  # Another vendor's events can't be joined for a recording.
        exchange = OpenExchange(
            self._state,
            Route("invoke", model, is_streamed),
            request,
            region=self._wrapped.meta.region_name,
            has_guardrail=bool(parameters.get("guardrailIdentifier")),
        )
        parameters["modelId"] = exchange.translation.model
        if exchange.translation.request is not request:
            parameters["body"] = _encode_json(exchange.translation.request)
        return exchange

    @contextmanager
    def _convert_bridge_errors(self, operation: str) -> Iterator[None]:
        try:
            yield
        except BridgeError as error:
            code = get_error_type(error.status).bedrock
            response = {
                "Error": {"Code": code, "Message": error.message},
                "ResponseMetadata": {"HTTPStatusCode": error.status},
            }
            raise self._wrapped.exceptions.from_code(code)(response, operation) from error


def _translate_body(exchange: OpenExchange, body: bytes) -> bytes:
    try:
        message = json.loads(body)
    except ValueError:
        message = None
    if not isinstance(message, dict) and not exchange.translation.changes_reply:
        return body  # Another vendor's model may return a body that is not JSON.
    reply = exchange.translate_reply(message)
    return body if reply is message else _encode_json(reply)


class _EventStream:
    """The translated `body` of a streamed response, with botocore's interface."""

    def __init__(self, upstream: Any, exchange: OpenExchange) -> None:
        self._upstream = upstream
        self._chunks = self._translate_chunks(exchange)

    def __iter__(self) -> Iterator[JsonObject]:
        return self._chunks

    def close(self) -> None:
        self._upstream.close()

    def _translate_chunks(self, exchange: OpenExchange) -> Iterator[JsonObject]:
        reply = StreamedReply(exchange)
        for event in _translate_events(self._upstream, exchange, reply):
            if event.get("type") == "error":
                self.close()
                code = get_bedrock_stream_error_name(event["error"].get("type"))
                details = {"Code": code, "Message": event["error"].get("message")}
                raise EventStreamError({"Error": details}, _INVOKE_WITH_STREAM)
            yield {"chunk": {"bytes": _encode_json(event)}}


def _translate_events(
    upstream: Any, exchange: OpenExchange, reply: StreamedReply
) -> Iterator[JsonObject]:
    with _record_errors(exchange), reply.suppress_after_stop_reason(HTTPError):
        for event in upstream:
            yield from reply.feed(json.loads(event["chunk"]["bytes"]))
    yield from reply.close()


@contextmanager
def _record_errors(exchange: OpenExchange | None) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if exchange:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            exchange.record_failure(status or get_error_status(error.response["Error"].get("Code")))
        raise


def _encode_json(body: JsonObject) -> bytes:
    return json.dumps(body).encode()
