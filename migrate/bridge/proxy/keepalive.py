"""Keep-alive messages that reset a client's read timeout while the proxy has no data."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from aiohttp import HttpVersion11, web

from migrate.bridge.proxy.event_writer import BrokenResponseError, EventWriter
from migrate.model import JsonObject
lazy from migrate.bridge.proxy.http2 import Http2Stream

INTERVAL_SECONDS = 4.0

# http.client fails at the 100th interim response, so the later ones are further apart.
_INTERVAL_MULTIPLIERS = (1,) * 30 + (5,) * 60
_REVERSE_PROXY_HEADERS = ("via", "forwarded", "x-forwarded-for")


def accepts_interim_responses(http: web.BaseRequest) -> bool:
    """Return whether `http` comes straight from botocore, which skips `100 Continue` responses.

    Each of them restarts its read timeout. Other clients, such as Node's `fetch`, fail on one.
    """
    return (
        "Botocore/" in http.headers.get("user-agent", "")
        and http.version == HttpVersion11
        and not any(name in http.headers for name in _REVERSE_PROXY_HEADERS)
    )


def send_continue(http: web.BaseRequest) -> None:
    """Send the interim response `100 Continue`, unless the client has disconnected."""
    if http.version > HttpVersion11:
        cast("Http2Stream", http.writer).send_continue()
    elif http.transport:
        http.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")


async def send_interim_responses(http: web.BaseRequest, has_started: Callable[[], bool]) -> None:
    """Send `100 Continue` periodically until `has_started()`; it commits no final status."""
    for multiplier in _INTERVAL_MULTIPLIERS:
        await asyncio.sleep(INTERVAL_SECONDS * multiplier)
        if has_started():
            return
        send_continue(http)


async def send_keepalive_events(
    writer: EventWriter, create_events: Callable[[], list[JsonObject]]
) -> None:
    """Send `create_events()` whenever `writer` has been idle for `INTERVAL_SECONDS`."""
    get_time = asyncio.get_running_loop().time
    idle_since = get_time()
    with suppress(BrokenResponseError):  # The request's own task sees the disconnection too.
        while not writer.is_complete:
            delay = max(idle_since, writer.last_write_time) + INTERVAL_SECONDS - get_time()
            if delay > 0:
                await asyncio.sleep(delay)
                continue
            idle_since = get_time()
            writer.add(create_events())
            await writer.flush()
