"""Rules for requests that the proxy does not translate."""

from migrate.findings.rule import ERROR, WARNING, Group, Rule

UNSUPPORTED_SERVICE = Rule(
    "unsupported-service",
    Group.BRIDGE,
    ERROR,
    """A request was for a service that the proxy doesn't bridge, such as Microsoft Foundry.

    The proxy bridges Anthropic's API, Bedrock's InvokeModel and Vertex's rawPredict. It refuses a
    request for another service, and sends neither the request nor its credentials to any upstream.
    """,
)
ROUTE_NOT_BRIDGED = Rule(
    "route-not-bridged",
    Group.BRIDGE,
    WARNING,
    """A prompt for Claude was passed through unchanged, on a route such as Converse or Batches.

    The proxy doesn't convert or record these requests, and `--model` doesn't apply to them.
    """,
)
