"""Respond to requests from a recording."""

import json
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable

from migrate.bridge.recording.responses import OfflineResponse
from migrate.bridge.recording.store import Exchange
from migrate.bridge.routes import Route, parse_route
from migrate.bridge.translate.errors import BridgeError
from migrate.files.credentials import redact_request
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH
from migrate.model import JsonObject

_CONTEXT_LENGTH = 40


class Replay:
    """A lookup of recorded responses. A repeated request gets them in recorded order.

    The last response then repeats. An error is returned only if the request never succeeded, since
    the client would only retry.
    """

    def __init__(self, exchanges: Iterable[Exchange]) -> None:
        recorded: dict[str, list[OfflineResponse]] = defaultdict(list)
        for exchange in exchanges:
            if route := parse_route(exchange.route):
                response = OfflineResponse(exchange.status, exchange.response)
                recorded[_build_lookup_key(route, exchange.request)].append(response)
        self._responses = {
            key: deque([response for response in responses if response.status == 200] or responses)
            for key, responses in recorded.items()
        }

    def __call__(self, route: Route, request: JsonObject, api_version: str = "") -> OfflineResponse:
        key = _build_lookup_key(route, request)
        responses = self._responses.get(key)
        if responses is None:
            cause = f"this request is not in the recording{self._describe_difference(key)}"
            remedy = "Run the program as it was recorded, or record it again."
            raise BridgeError(bridge_rules.NOT_RECORDED.create_problem(ROOT_PATH, cause, remedy))
        return responses.popleft() if len(responses) > 1 else responses[0]

    def _describe_difference(self, key: str) -> str:
        """Describe how `key` differs from the recorded key with the longest common prefix."""
        if not self._responses:
            return ", which is empty"
        offset, nearest = max((_find_mismatch(key, other), other) for other in self._responses)
        excerpt = slice(max(0, offset - _CONTEXT_LENGTH), offset + _CONTEXT_LENGTH)
        return f": it has …{key[excerpt]}… where the nearest one has …{nearest[excerpt]}…"


def _find_mismatch(first: str, second: str) -> int:
    lengths = range(1, len(first) + 1)
    return bisect_left(lengths, 1, key=lambda length: not second.startswith(first[:length]))


def _build_lookup_key(route: Route, request: JsonObject) -> str:
    """Return the lookup key of `request`, ignoring key order, credentials and `stream`."""
    content = {key: value for key, value in redact_request(request).items() if key != "stream"}
    path = route._replace(is_stream_path=False).path
    return json.dumps([path, content], sort_keys=True, ensure_ascii=False)
