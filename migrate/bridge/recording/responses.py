"""Responses that come from no upstream, such as those of a recording."""

from typing import NamedTuple, Protocol

from migrate.bridge.routes import Route
from migrate.model import Json, JsonObject


class OfflineResponse(NamedTuple):
    """A complete reply or an error `body`. If `events` are given, they are streamed instead."""

    status: int
    body: Json
    events: list[JsonObject] | None = None


class Responder(Protocol):
    def __call__(self, route: Route, request: JsonObject, api_version: str = "") -> OfflineResponse:
        """Return the response to `request`, as the program sent it, or raise `BridgeError`.

        `api_version` is its `anthropic-version` header.
        """
