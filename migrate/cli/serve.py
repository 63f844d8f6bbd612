"""The `tool-migrate serve` command, which runs the proxy until it is stopped."""

import asyncio
import re
import signal
import socket
import sys
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

import click

from migrate.bridge.proxy.limits import MEGABYTE, Limits
from migrate.bridge.proxy.request_body import MAX_BODY_BYTES
from migrate.bridge.proxy.server import Proxy, create_listener, generate_secret
from migrate.bridge.proxy.signals import handle_signals
from migrate.bridge.proxy.upstreams import LOOPBACK_HOSTS
from migrate.bridge.summary import ProxySummary
from migrate.cli.option_types import FiniteRange
from migrate.cli.proxy_options import ProxyOptions, add_proxy_options
from migrate.cli.serve_log import LogFormat, ServeLog
from migrate.findings import format_count

_RESERVED_PATHS = ("v1", "model", "healthz")


def _parse_secret(context: click.Context, option: click.Parameter, path: str | None) -> str:
    secret = generate_secret() if path is None else path.strip("/")
    if not re.fullmatch(r"[A-Za-z0-9_~-][A-Za-z0-9_~.-]*", secret) or secret in _RESERVED_PATHS:
        raise click.BadParameter("it must be letters, digits, - and _, and hard to guess.")
    return secret


@click.command()
@add_proxy_options
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@click.option(
    "--path",
    "secret",
    metavar="SECRET",
    callback=_parse_secret,
    help="The path that the base URL ends in, to keep it across restarts. Default: a random one.",
)
@click.option(
    "--log-format",
    type=click.Choice([log_format.value for log_format in LogFormat]),
    default=LogFormat.TEXT.value,
    show_default=True,
    help="The format of the log on standard error.",
)
@click.option("--quiet", is_flag=True, help="Log no line for a successful request.")
@click.option(
    "--drain-timeout",
    metavar="SECONDS",
    type=FiniteRange(0),
    default=30,
    show_default=True,
    help="How long the requests in flight may take to finish after SIGTERM.",
)
@click.option(
    "--client-timeout",
    metavar="SECONDS",
    type=FiniteRange(0, min_open=True),
    default=75,
    show_default=True,
    help="How long a client may be idle, take to send a body, or leave output unread.",
)
@click.option(
    "--max-requests",
    metavar="COUNT",
    type=click.IntRange(1),
    default=1000,
    show_default=True,
    help="Answer with a 529 past this many requests in flight.",
)
@click.option(
    "--max-buffered-mb",
    metavar="MB",
    type=click.IntRange(MAX_BODY_BYTES // MEGABYTE),
    default=64,
    show_default=True,
    help="Answer with a 529 past this total size of the request bodies in flight.",
)
def command(
    *,
    host: str,
    port: int,
    secret: str,
    log_format: str,
    quiet: bool,
    drain_timeout: float,
    client_timeout: float,
    max_requests: int,
    max_buffered_mb: int,
    **parameters: Any,
) -> None:
    """Run the proxy of `run` until it is stopped.

    The first line of standard output is its base URL. Give that to programs as ANTHROPIC_BASE_URL
    or, for Bedrock, as AWS_ENDPOINT_URL_BEDROCK_RUNTIME. GET /healthz is the health check, and
    GET /metrics under the base URL has Prometheus metrics.

    \b
    Example:
      tool-migrate serve --model claude-sonnet-5-6 --port 8080
    """
    options = ProxyOptions(**parameters)
    for url in map(
        urlsplit, filter(None, (options.base_url, options.bedrock_url, options.vertex_url))
    ):
        if url.port == port and url.hostname in (host, *LOOPBACK_HOSTS) and not options.replay:
            raise click.UsageError(
                "An upstream's URL, perhaps from the environment, is the proxy's own address. "
                "Name the upstreams with --base-url, --bedrock-url and --vertex-url."
            )
    try:
        listener = create_listener(host, port)
    except OSError as error:
        message = f"Can't listen on {host!r}, port {port}: {error.strerror}."
        raise click.UsageError(message) from None
    limits = Limits(max_requests, max_buffered_mb * MEGABYTE, client_timeout=client_timeout)
    with listener, closing(ServeLog(LogFormat(log_format), is_quiet=quiet)) as log:
        summary = ProxySummary(log.add_finding)

        async def serve() -> int:
            with options.open_proxy(summary, secret) as proxy:
                return await _serve_until_signal(proxy, listener, limits, log, drain_timeout)

        signal_number = asyncio.run(serve())
        log.add_message(options.format_totals(summary))
        if summary.interrupted_count:
            requests = format_count(summary.interrupted_count, "request")
            log.add_message(f"tool-migrate: the shutdown interrupted {requests}.")
        options.print_git_notice(summary, log.add_message)
    sys.exit(128 + signal_number if signal_number == signal.SIGINT else 0)


async def _serve_until_signal(
    proxy: Proxy, listener: socket.socket, limits: Limits, log: ServeLog, drain_timeout: float
) -> int:
    """Serve on `listener` until a signal, drain unless that is SIGINT, and return its number."""
    signals: asyncio.Queue[int] = asyncio.Queue()
    with handle_signals(("SIGINT", "SIGTERM", "SIGHUP"), signals.put_nowait):
        async with proxy.serve(listener, limits.fit_descriptor_limit(), log.add_request) as url:
            click.echo(url)
            signal_number = await signals.get()
            if signal_number != signal.SIGINT:
                log.add_message(f"tool-migrate: draining for up to {drain_timeout:g} seconds.")
                await _drain(proxy, drain_timeout)
            return signal_number


async def _drain(proxy: Proxy, timeout: float) -> None:
    """Drain `proxy` for up to `timeout` seconds. Of the signals, only SIGINT ends that."""
    task = asyncio.create_task(proxy.drain())

    def cancel_drain(signal_number: int) -> None:
        task.cancel()

    with handle_signals(("SIGINT",), cancel_drain):
        await asyncio.wait([task], timeout=timeout)
    task.cancel()
