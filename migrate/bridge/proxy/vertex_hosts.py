"""Select Google's public host for a Vertex location, as Anthropic's SDK does."""

from migrate.bridge.translate.errors import BridgeError
from migrate.findings import quote
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH
from migrate.text.patterns import compile_lazily

_MULTI_REGION_HOSTS = {
    "global": "aiplatform.googleapis.com",
    "us": "aiplatform.us.rep.googleapis.com",
    "eu": "aiplatform.eu.rep.googleapis.com",
}
_REGION = compile_lazily(r"[a-z]{2,20}-[a-z]{2,20}[0-9]{1,2}")


def resolve_vertex_url(location: str) -> str:
    """Return the base URL for `location`. Raises `BridgeError` unless it has a region's form."""
    if host := _MULTI_REGION_HOSTS.get(location):
        return f"https://{host}/v1"
    if _REGION.fullmatch(location):
        return f"https://{location}-aiplatform.googleapis.com/v1"
    cause = f"the location {quote(location)} is not global, us, eu or a region such as us-east5"
    remedy = "Correct it, or pass --vertex-url."
    raise BridgeError(bridge_rules.REQUEST_REFUSED.create_problem(ROOT_PATH, cause, remedy))
