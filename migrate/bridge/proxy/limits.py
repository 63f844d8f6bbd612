"""The proxy's limits on clients, and the count of the requests and body bytes in flight."""

import asyncio
import sys
from typing import NamedTuple, Self
lazy import resource

from migrate.bridge.translate.errors import BridgeError
from migrate.findings.catalog import server_rules
from migrate.findings.positions import ROOT_PATH

MEGABYTE = 10**6
OVERLOADED_STATUS = 529

# For the standard streams, the event loop, the recording, name resolution and lazy imports.
_RESERVED_DESCRIPTOR_COUNT = 32
_REQUEST_DESCRIPTOR_SHARE = 0.4
_SMALL_BODY_SHARE = 1 / 64
_SMALL_BODY_HEADROOM = 1 / 4


class Limits(NamedTuple):
    """Bounds on concurrent use. The defaults, for a proxy that serves one program, set none.

    `client_timeout` is the number of seconds that a client has for each of these: starting a
    request, sending its body, and reading the output that is pending.
    """

    max_requests: int = sys.maxsize
    max_body_bytes: int = sys.maxsize
    max_connections: int = sys.maxsize
    client_timeout: float | None = None

    def fit_descriptor_limit(self) -> Self:
        """Return limits under which each request has a descriptor for its upstream connection."""
        if sys.platform == "win32":
            return self
        descriptor_limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if descriptor_limit == resource.RLIM_INFINITY:
            return self
        available = max(descriptor_limit - _RESERVED_DESCRIPTOR_COUNT, 3)
        max_requests = min(self.max_requests, int(available * _REQUEST_DESCRIPTOR_SHARE))
        max_connections = min(self.max_connections, available - max_requests)
        return self._replace(max_requests=max_requests, max_connections=max_connections)


class Load:
    """The requests in flight, and the total size of their bodies, bounded by `limits`.

    The event `idle` is set while there is no request.
    """

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.request_count = self.body_bytes = 0
        self.idle = asyncio.Event()
        self.idle.set()


class Reservation:
    """One request's share of `load`, which is released when its context exits.

    The methods raise `BridgeError` if the share would exceed a limit.
    """

    def __init__(self, load: Load) -> None:
        self._load = load
        self._request_count = self._body_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._load.request_count -= self._request_count
        self._load.body_bytes -= self._body_bytes
        if not self._load.request_count:
            self._load.idle.set()

    def admit_request(self) -> None:
        limit = self._load.limits.max_requests
        if self._load.request_count >= limit:
            raise _create_overload_error(f"{limit:,} requests", "--max-requests and ulimit -n")
        self._request_count = 1
        self._load.request_count += 1
        self._load.idle.clear()

    def grow_to(self, body_bytes: int) -> None:
        """Reserve `body_bytes` in total for the request's body, unless more is reserved."""
        increase, limit = max(0, body_bytes - self._body_bytes), self._load.limits.max_body_bytes
        # Large uploads, which may stall, must not lock out the usual small requests.
        headroom = limit * _SMALL_BODY_HEADROOM if body_bytes <= limit * _SMALL_BODY_SHARE else 0
        if self._load.body_bytes + increase > limit + headroom:
            description = f"{limit // MEGABYTE:,} MB of request bodies"
            raise _create_overload_error(description, "--max-buffered-mb")
        self._load.body_bytes += increase
        self._body_bytes += increase


def _create_overload_error(limit: str, setting: str) -> BridgeError:
    cause = f"the proxy is at its limit of {limit} in flight"
    remedy = f"Send the request again. If this recurs, add replicas or raise {setting}."
    return BridgeError(
        server_rules.PROXY_OVERLOADED.create_problem(ROOT_PATH, cause, remedy), OVERLOADED_STATUS
    )
