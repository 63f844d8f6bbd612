"""What the log and the metrics report about one request. It holds no text from a prompt."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from migrate.model import Json

CLIENT_CLOSED_STATUS = 499  # As in nginx's logs.

_REQUEST_ID_HEADERS = ("request-id", "x-amzn-requestid", "x-request-id")
_TOKEN_TYPES = {
    "input_tokens": "input",
    "output_tokens": "output",
    "cache_read_input_tokens": "cache_read",
    "cache_creation_input_tokens": "cache_creation",
}


@dataclass(slots=True)
class RequestStats:
    """The outcome and timing of a request. Times are in seconds, from `time.perf_counter`.

    `status` is that of the error event if a stream ends in one. `error` names the rule of an error
    that the proxy itself raised. `token_counts` maps a type of token to the upstream's count.
    """

    route: str = "other"
    mode: str | None = None
    model: str | None = None
    status: int | None = None
    error: str | None = None
    upstream_request_id: str | None = None
    token_counts: dict[str, int] = field(default_factory=dict)
    start_time: float = field(default_factory=time.perf_counter)
    body_end_time: float = 0.0
    end_time: float = 0.0
    _upstream_start_time: float = 0.0
    _upstream_end_time: float | None = None

    @property
    def added_latency(self) -> float | None:
        """The time before the upstream request plus that after its last message, if it had one."""
        if self._upstream_end_time is None:
            return None
        request_latency = self._upstream_start_time - self.body_end_time
        return request_latency + self.end_time - self._upstream_end_time

    def start_upstream_request(self) -> None:
        self._upstream_start_time = time.perf_counter()

    def add_upstream_headers(self, headers: Mapping[str, str]) -> None:
        self.upstream_request_id = next(filter(None, map(headers.get, _REQUEST_ID_HEADERS)), None)

    def add_upstream_message(self, message: Json) -> None:
        """Store the arrival time and token counts of `message`, a whole reply or an event."""
        self._upstream_end_time = time.perf_counter()
        if isinstance(message, dict) and message.get("type") == "message_start":
            message = message.get("message")
        if isinstance(message, dict) and isinstance(usage := message.get("usage"), dict):
            for key, token_type in _TOKEN_TYPES.items():
                if isinstance(count := usage.get(key), int) and count > 0:
                    self.token_counts[token_type] = count  # A stream's counts are cumulative.
