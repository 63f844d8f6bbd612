"""The restrictions that recorded traffic was sent under: its geography and its guardrail."""

from typing import NamedTuple

from migrate.bridge.routes import parse_route, parse_vertex_location
from migrate.bridge.translate.bedrock_ids import find_request_geography
from migrate.files.recording_format import RequestOrigin
from migrate.model import JsonObject

_UNRESTRICTED_GEOGRAPHY = "global"


class TrafficRestriction(NamedTuple):
    """The `provider` of recorded requests, with their Bedrock or Vertex `geography`, if any."""

    provider: str
    geography: str | None
    has_guardrail: bool = False


def parse_restriction(record: JsonObject) -> TrafficRestriction | None:
    """Return the restriction of the exchange `record`, or `None` if it is not from a cloud."""
    route, origin = parse_route(str(record.get("route"))), RequestOrigin.from_json(record)
    if route and route.is_bedrock:
        provider, geography = "bedrock", find_request_geography(route.model or "", origin.region)
    elif route and route.is_vertex:
        provider, geography = "vertex", parse_vertex_location(route.path)
    else:
        return None
    is_restricted = geography != _UNRESTRICTED_GEOGRAPHY
    return TrafficRestriction(provider, geography if is_restricted else None, origin.has_guardrail)
