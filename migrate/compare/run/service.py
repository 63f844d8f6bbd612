"""The Messages API client, with retries and the classification of errors."""

import asyncio
import json
import random
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any, NamedTuple

import anthropic
import httpx2

from migrate.bridge.translate.api_versions import (
    LEGACY_VERTEX_VERSION,
    correct_bedrock_version,
    get_version_headers,
    has_sampling,
)
from migrate.bridge.translate.errors import SETUP_ADVICE, extract_error_message, get_error_status
from migrate.bridge.translate.events import accumulate_events
from migrate.compare.errors import CompareError, HaltedError, RejectedError, ServiceError
from migrate.compare.run.client import build_client, collect_secrets, create_setup_error
from migrate.compare.run.endpoint import Endpoint
from migrate.files.credentials import redact_error
from migrate.findings import format_count
from migrate.model import Json, JsonObject

type Notifier = Callable[[str], None]
# Receives the body that the SDK sent, and the redacted error body or `None`.
type AttemptRecorder = Callable[[JsonObject, Json], None]

# Above this, a response may take longer than the idle timeout of a connection.
_MAX_UNSTREAMED_TOKENS = 21_333
_MAX_RETRY_DELAY = 3600.0
_RETRYABLE_STATUSES = (408, 409, 429)
_REJECTION_STATUSES = (400, 413, 422)
_ACCOUNT_CODES = (
    "enforced_spend_limit_reached",
    "contract_spend_limit_reached",
    "organization_on_hold",
)
_ACCOUNT_MESSAGES = ("you have reached your specified", "your credit balance is too low")
_MODEL_MESSAGES = ("model:", "invalid model", "the provided model", "invocation of model id")


class ErrorResponse(NamedTuple):
    """An API error, from an HTTP response or a batch result."""

    status: int
    message: str
    code: str | None

    @classmethod
    def from_body(cls, body: Json, status: int | None = None) -> ErrorResponse:
        """Parse `body`. Without `status`, as in a stream or batch, derive it from the type."""
        error = body.get("error") if isinstance(body, dict) else None
        error = error if isinstance(error, dict) else {}
        details = error.get("details")
        code = details.get("error_code") if isinstance(details, dict) else None
        code = code or error.get("type")
        if not status:
            status = (
                402 if error.get("type") == "billing_error" else get_error_status(error.get("type"))
            )
        return cls(status, (extract_error_message(body) or str(body or "no message"))[:500], code)

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}"

    def raise_unless_retryable(self) -> None:
        if remedy := self._find_fatal_remedy():
            raise CompareError(f"The service refused the run with {self}\n{remedy}")
        if self.status in _REJECTION_STATUSES:
            raise RejectedError(str(self))
        if self.status not in _RETRYABLE_STATUSES and self.status < 500:
            raise ServiceError(str(self))

    def _find_fatal_remedy(self) -> str | None:
        """Return the remedy if every request would fail with this error, or else `None`."""
        message = self.message.lower()
        if self.code in _ACCOUNT_CODES or message.startswith(_ACCOUNT_MESSAGES):
            return "Lift the account's limit or hold. The same command then continues from here."
        if self.status == 400 and message.startswith(_MODEL_MESSAGES):
            return "Check --model."
        if self.status < 400:
            return "Check --base-url: a redirect is not followed."
        return SETUP_ADVICE.get(self.status)


class TimedResponse(NamedTuple):
    """A response and its latency in seconds, which is `None` for a batch result."""

    response: JsonObject
    seconds: float | None


class MessagesClient:
    """A client for `endpoint`, whose errors omit the requests' `body_credentials`."""

    def __init__(
        self, endpoint: Endpoint, notify: Notifier, body_credentials: Collection[str]
    ) -> None:
        self.endpoint, self._notify, self._body_credentials = endpoint, notify, body_credentials
        self.client = build_client(endpoint)
        self.secrets = collect_secrets(self.client)
        self._is_reachable = False

    async def send_once(self, request: JsonObject, record: AttemptRecorder) -> TimedResponse:
        """Send `request` without retries, and `record` the attempt. Raises the SDK's exceptions."""
        body = build_body(request)
        model = body.pop("model")
        if self.endpoint.provider == "bedrock":
            body = correct_bedrock_version(body, model)
        elif self.endpoint.provider == "vertex" and has_sampling(body):
            body["anthropic_version"] = LEGACY_VERTEX_VERSION
        # `extra_body` bypasses the SDK's transformation, which plain JSON doesn't need.
        arguments = {
            "model": model,
            "max_tokens": body["max_tokens"],
            "messages": [],
            "extra_body": body,
            "extra_headers": build_headers([request]),
            "timeout": self.client.timeout,
        }
        start_time = time.perf_counter()
        is_long = body["max_tokens"] > _MAX_UNSTREAMED_TOKENS
        send = self._send_streamed if is_long else self._send_unstreamed
        try:
            reply = await send(arguments, record)
        except anthropic.APIError as error:
            record(json.loads(error.request.content), self.redact_error(error.body))
            raise
        return TimedResponse(validate_message(reply), round(time.perf_counter() - start_time, 4))

    async def _send_unstreamed(self, arguments: dict[str, Any], record: AttemptRecorder) -> Json:
        raw_response = await self.client.messages.with_raw_response.create(**arguments)
        record(json.loads(raw_response.http_response.request.content), None)
        with suppress(ValueError):
            return json.loads(await raw_response.http_response.aread())
        return None

    async def _send_streamed(self, arguments: dict[str, Any], record: AttemptRecorder) -> Json:
        events: list[JsonObject] = []
        try:
            async with await self.client.messages.create(**arguments, stream=True) as stream:
                record(json.loads(stream.response.request.content), None)
                async for event in stream:
                    events.append(event.to_dict(warnings=False))
        except anthropic.APIConnectionError, httpx2.TransportError:
            if not self._is_complete(events):
                raise
        if not self._is_complete(events):
            raise httpx2.ReadError("the stream ended before the reply did")
        return accumulate_events(events)

    def _is_complete(self, events: list[JsonObject]) -> bool:
        """Return whether `events` are a complete response, including any guardrail verdict."""
        last_event = events[-1] if events else {}
        if last_event.get("type") == "message_delta" and not self.endpoint.guardrail_headers:
            return last_event["delta"].get("stop_reason") is not None
        return last_event.get("type") == "message_stop"

    async def call_with_retries[Value](self, operation: Callable[[], Awaitable[Value]]) -> Value:
        """Await `operation`, retrying transient errors with exponential backoff.

        Raises `ServiceError` if only this request has failed, or `CompareError` if all would.
        """
        retries = self.endpoint.retries
        for attempt_index in range(retries + 1):
            delay = min(0.5 * 2**attempt_index, 8) * random.uniform(0.75, 1)
            try:
                value = await operation()
            except anthropic.APIStatusError as error:
                failure, delay = self._check_retryable(error), _parse_retry_after(error, delay)
            except (anthropic.APIConnectionError, httpx2.TransportError) as error:
                self._is_reachable |= may_have_been_billed(error)
                failure = str(error) or type(error).__name__
            except ServiceError, CompareError, HaltedError:
                raise
            except UnicodeEncodeError:
                raise ServiceError("the request has text that is not valid Unicode") from None
            except Exception as error:  # For example, a cloud provider's credential error.
                raise create_setup_error(self.endpoint, error) from None
            else:
                self._is_reachable = True
                return value
            if attempt_index < retries:
                await self._wait_before_retry(delay)
        if not self._is_reachable:
            raise CompareError("The service can't be reached. Check the network and --base-url.")
        raise ServiceError(f"{failure} ({format_count(retries + 1, 'attempt')})")

    def redact_error(self, body: Json) -> Json:
        return redact_error(body, self._body_credentials)

    def parse_error(self, body: Json, status: int | None = None) -> ErrorResponse:
        """Parse the error `body`, with the credentials that it quotes redacted."""
        return ErrorResponse.from_body(self.redact_error(body), status)

    def _check_retryable(self, error: anthropic.APIStatusError) -> str:
        """Return a description of `error` if it is retryable, and raise otherwise."""
        self._is_reachable = True
        status = None if error.status_code == 200 else error.status_code
        error_response = self.parse_error(error.body, status)
        error_response.raise_unless_retryable()
        if error.response.headers.get("x-should-retry") == "false":
            raise ServiceError(str(error_response))
        return str(error_response)

    async def _wait_before_retry(self, seconds: float) -> None:
        if seconds > _MAX_RETRY_DELAY:
            raise HaltedError(f"The service asks for a pause of {seconds / 3600:.1f} hours.")
        if seconds >= 30:
            self._notify(f"Waiting {seconds:.0f} seconds, as the service asks.")
        await asyncio.sleep(seconds)


def may_have_been_billed(error: BaseException) -> bool:
    """Return whether the request that failed with `error` may have reached the model."""
    if isinstance(error, anthropic.APIStatusError):
        return error.status_code == 200  # An error within a stream.
    return not isinstance(error.__cause__, (httpx2.ConnectError, httpx2.ConnectTimeout))


def build_body(request: JsonObject) -> JsonObject:
    return {key: value for key, value in request.items() if key != "betas"}


def build_headers(requests: Collection[JsonObject]) -> dict[str, str]:
    """Return the beta and version headers that `requests` need."""
    betas = dict.fromkeys(beta for request in requests for beta in request.get("betas", ()))
    headers = {"anthropic-beta": ",".join(betas)} if betas else {}
    for request in requests:
        headers |= get_version_headers(request)
    return headers


def validate_message(body: Json) -> JsonObject:
    content = body.get("content") if isinstance(body, dict) else None
    if not isinstance(content, list) or not all(map(_is_block, content)):
        raise ServiceError("the reply is not a message of the Messages API")
    return dict(body)


def _is_block(block: Json) -> bool:
    return isinstance(block, dict) and all(
        isinstance(block.get(key, ""), str) for key in ("type", "text", "name", "id")
    )


def _parse_retry_after(error: anthropic.APIStatusError, default: float) -> float:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(error.response.headers[header]) * unit)
    return default
