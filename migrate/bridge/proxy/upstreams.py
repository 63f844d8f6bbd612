"""The proxy's HTTP connections to the Anthropic API, Bedrock and Vertex."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from migrate.bridge.proxy.bedrock_signing import BedrockSigner, UpstreamRequest
from migrate.bridge.proxy.vertex_hosts import resolve_vertex_url
from migrate.bridge.routes import parse_vertex_location, resolve_alias
from migrate.bridge.translate.errors import BridgeError, create_upstream_error
from migrate.bridge.translate.options import Notify

PUBLIC_API_URL = "https://api.anthropic.com"
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")

_CONNECT_TIMEOUT_SECONDS = 30
# NAT gateways drop a connection after a few idle minutes, less than a long reply can take.
_KEEPALIVE_SECONDS = 60
# macOS calls the first of these TCP_KEEPALIVE.
_KEEPALIVE_OPTIONS = ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")


class UpstreamConfig(NamedTuple):
    """The upstream base URLs, and the read `timeout` in seconds."""

    base_url: str = PUBLIC_API_URL
    bedrock_url: str | None = None
    timeout: float = 600
    vertex_url: str | None = None


class _HttpProxy(NamedTuple):
    """An HTTP proxy. Errors name its `variable`, since its `url` may contain a password."""

    variable: str
    url: str


class Upstreams:
    """An HTTP client for all upstreams. Create and close it in the event loop."""

    def __init__(self, config: UpstreamConfig, notify: Notify) -> None:
        self._base_url = config.base_url.rstrip("/")
        self.signer = BedrockSigner(config.bedrock_url and config.bedrock_url.rstrip("/"), notify)
        self._vertex_url = config.vertex_url and config.vertex_url.rstrip("/")
        self._timeout = config.timeout
        self._http_proxies: dict[URL, _HttpProxy | None] = {}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_create_keepalive_socket),
            timeout=aiohttp.ClientTimeout(
                sock_connect=min(_CONNECT_TIMEOUT_SECONDS, self._timeout), sock_read=self._timeout
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=["Content-Type"],
        )

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def send(
        self, request: UpstreamRequest, *, is_bedrock: bool
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send `request`, whose `url` is a path, and yield the response.

        An early exit drops the connection. Any connection or read failure raises `BridgeError`.
        """
        if is_bedrock:
            request = await asyncio.to_thread(self.signer.prepare, request)
        elif location := parse_vertex_location(request.url):
            base_url = self._vertex_url or resolve_vertex_url(location)
            request = request._replace(url=base_url + resolve_alias(request.url))
        else:
            request = request._replace(url=self._base_url + request.url)
        url = URL(request.url, encoded=True)
        proxy = self._get_http_proxy(url.origin())
        try:
            async with self._session.request(
                request.method,
                url,
                headers=request.headers,
                data=request.data or None,
                allow_redirects=False,
                proxy=proxy.url if proxy else None,
                ssl=request.ssl_context or True,
            ) as response:
                if 300 <= response.status < 400 and response.status != 304:
                    cause = f"{url.host} answered with a redirect ({response.status})"
                    raise create_upstream_error(cause)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _convert_connection_error(error, url, proxy) from None

    def _get_http_proxy(self, origin: URL) -> _HttpProxy | None:
        if origin not in self._http_proxies:
            self._http_proxies[origin] = _find_http_proxy(origin)
        return self._http_proxies[origin]


def _create_keepalive_socket(address_info: aiohttp.AddrInfoType) -> socket.socket:
    family, socket_type, protocol, *_ = address_info
    connection = socket.socket(family, socket_type, protocol)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in _KEEPALIVE_OPTIONS:
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEPALIVE_SECONDS)
    return connection


def _find_http_proxy(origin: URL) -> _HttpProxy | None:
    """Return the proxy that the environment sets for `origin`, from the sources botocore reads.

    aiohttp's own `trust_env` would ignore ALL_PROXY, and send the credentials in .netrc.
    """
    proxies = getproxies()
    scheme = origin.scheme if origin.scheme in proxies else "all"
    if scheme not in proxies or origin.host in LOOPBACK_HOSTS:
        return None
    if proxy_bypass(origin.host_port_subcomponent or ""):
        return None
    variable, url = f"{scheme.upper()}_PROXY", proxies[scheme]
    url = url if "://" in url else f"http://{url.removeprefix('//')}"
    if not url.lower().startswith(("http://", "https://")):
        raise create_upstream_error(
            f"the proxy in {variable} is not an HTTP proxy, so nothing was sent; set "
            f"{origin.scheme.upper()}_PROXY to one, or add {origin.host} to NO_PROXY"
        )
    return _HttpProxy(variable, url)


def _convert_connection_error(error: Exception, url: URL, proxy: _HttpProxy | None) -> BridgeError:
    """Convert `error`, omitting aiohttp's message, which can contain the URL or headers."""
    match error:
        case aiohttp.ClientHttpProxyError() if proxy:
            cause = f"the proxy in {proxy.variable} answered with status {error.status}"
        case aiohttp.ClientConnectorError():
            is_proxy_error = isinstance(error, aiohttp.ClientProxyConnectionError)
            peer = f"the proxy in {proxy.variable}" if proxy and is_proxy_error else url.host
            reason = error.os_error.strerror or type(error.os_error).__name__
            cause = f"{peer} can't be reached: {reason}"
        case TimeoutError():
            return create_upstream_error(f"the request to {url.host} timed out", 504)
        case _:
            cause = f"the connection to {url.host} broke off ({type(error).__name__})"
    return create_upstream_error(cause)
