"""Parse and build the URL paths of the bridged endpoints."""

from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

from migrate.model import JsonObject
from migrate.native.forms import is_claude
from migrate.text.patterns import compile_lazily

type RouteKind = Literal["messages", "complete", "count", "invoke", "predict"]

VERTEX_PATH_PREFIX = "/vertex"

_PATHS: dict[RouteKind, str] = {
    "messages": "/v1/messages",
    "complete": "/v1/complete",
    "count": "/v1/messages/count_tokens",
}
# Some clients expect the base URL to end in /v1, and LiteLLM may use it as the full URL.
_ALIASES = {path.removeprefix("/v1"): path for path in _PATHS.values()} | {"/": _PATHS["messages"]}
_BEDROCK_PATH_PREFIXES = ("/model/", "/guardrail/", "/async-invoke")
# Anthropic's SDK leaves the slash in an ARN as it is.
_INVOKE = compile_lazily(r"/model/(.+)/invoke(-with-response-stream)?")
_BEDROCK_COUNT = compile_lazily(r"/model/(.+)/count-tokens")
_CONVERSE = compile_lazily(r"/model/(.+)/converse(?:-stream)?")
# Anthropic's SDKs expect the version in Vertex's base URL, and other clients add it to the path.
_VERTEX_PATH = compile_lazily(
    rf"(?:{VERTEX_PATH_PREFIX})?(?:/v1)?"
    r"(?P<parent>/projects/[^/?]+/locations/(?P<location>[^/?]+))(?P<resource>/.*)"
)
_VERTEX_PREDICT = compile_lazily(r"/publishers/anthropic/models/([^/]+):(raw|streamRaw)Predict")
_VERTEX_COUNT_MODEL = "count-tokens"


class Route(NamedTuple):
    """An endpoint. On Bedrock and Vertex, the path also has the `model` and the streaming action.

    `vertex_parent` is the start of a Vertex path, `/projects/P/locations/L`.
    """

    kind: RouteKind
    model: str | None = None
    is_stream_path: bool = False
    vertex_parent: str | None = None

    @property
    def is_bedrock(self) -> bool:
        return self.kind == "invoke"

    @property
    def is_vertex(self) -> bool:
        return self.vertex_parent is not None

    @property
    def path(self) -> str:
        if self.is_vertex:
            model = quote(self.model or _VERTEX_COUNT_MODEL, safe="@")
            action = "streamRawPredict" if self.is_stream_path else "rawPredict"
            return f"{self.vertex_parent}/publishers/anthropic/models/{model}:{action}"
        if self.model is None:
            return _PATHS[self.kind]
        action = "invoke-with-response-stream" if self.is_stream_path else "invoke"
        return f"/model/{quote(self.model, safe='')}/{action}"

    def is_streamed(self, request: JsonObject) -> bool:
        """Return whether the reply to `request` is a stream."""
        if self.is_bedrock:
            return self.is_stream_path
        return self.kind != "count" and request.get("stream") is True


_ROUTES = {path: Route(kind) for kind, path in _PATHS.items()}


def parse_route(path: str) -> Route | None:
    """Return the route for `path`, which is percent-encoded and has no query, or `None`."""
    if route := _ROUTES.get(path):
        return route
    if vertex := _VERTEX_PATH.fullmatch(path):
        return _parse_vertex_route(vertex["parent"], unquote(vertex["resource"]))
    invoke = _INVOKE.fullmatch(path)
    return Route("invoke", unquote(invoke[1]), bool(invoke[2])) if invoke else None


def _parse_vertex_route(parent: str, resource: str) -> Route | None:
    if (predict := _VERTEX_PREDICT.fullmatch(resource)) is None:
        return None
    if predict[1] == _VERTEX_COUNT_MODEL:
        return Route("count", vertex_parent=parent)
    return Route("predict", predict[1], predict[2] == "streamRaw", parent)


def resolve_alias(path: str) -> str:
    """Return the API's own path for `path`, such as `/v1/messages` for `/messages`."""
    if vertex := _VERTEX_PATH.fullmatch(path):
        return vertex["parent"] + vertex["resource"]
    return _ALIASES.get(path, path)


def parse_vertex_location(path: str) -> str | None:
    """Return the location in `path` if it is a path of Vertex's API, or `None`."""
    vertex = _VERTEX_PATH.fullmatch(path)
    return vertex["location"] if vertex else None


def is_bedrock_path(path: str) -> bool:
    return path.startswith(_BEDROCK_PATH_PREFIXES)


def find_unbridged_route(path: str) -> str | None:
    """Return the name of the API at `path`, if it takes prompts for Claude but is not bridged."""
    if converse := _CONVERSE.fullmatch(path):
        return "Converse" if is_claude(unquote(converse[1])) else None
    return "Message Batches" if path == "/v1/messages/batches" else None


def parse_count_tokens_model(path: str) -> str | None:
    """Return the model id in `path` if it is a Bedrock CountTokens path, or `None`."""
    count = _BEDROCK_COUNT.fullmatch(path)
    return unquote(count[1]) if count else None


def build_count_tokens_path(model: str) -> str:
    return f"/model/{quote(model, safe='')}/count-tokens"
