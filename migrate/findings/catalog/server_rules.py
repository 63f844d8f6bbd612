"""Rules for the proxy's limits and its shutdown."""

from migrate.findings.rule import ERROR, WARNING, Group, Rule

PROXY_OVERLOADED = Rule(
    "proxy-overloaded",
    Group.BRIDGE,
    ERROR,
    """`serve` was at its limit on the requests or body bytes in flight, and answered with a 529.

    The request reached no upstream, and can be sent again. The limits are `--max-requests` and
    `--max-buffered-mb`.
    """,
)
CONNECTION_LIMIT = Rule(
    "connection-limit",
    Group.BRIDGE,
    WARNING,
    """The proxy had no file descriptor for another connection.

    It closes idle connections, and new clients wait until there is room. Raise the limit on open
    files, or add replicas.
    """,
)
REQUEST_INTERRUPTED = Rule(
    "request-interrupted",
    Group.BRIDGE,
    ERROR,
    """The proxy stopped before a request had finished.

    The client got a 503 or, if its stream had begun, an error event. After SIGTERM, `serve` gives
    requests `--drain-timeout` seconds to finish.
    """,
)
