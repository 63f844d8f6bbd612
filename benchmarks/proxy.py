"""What `serve` adds to a request, beside two gateways that convert nothing.

    SMG_PYTHON=smg-venv/bin/python LITELLM=litellm-venv/bin/litellm python -m benchmarks.proxy

A gateway whose variable is not set is left out. The gateways get the native form of the request
that the proxy has to convert. `serve` has its request log and metrics on. Every process has
dummy keys, and knows only the loopback upstream. `--quick` makes a hundredth of the requests.
Memory and CPU time are read from Linux's /proc.
"""

import asyncio
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohttp

from benchmarks.measurement import format_duration, print_table
from benchmarks.proxy_setup import (
    HEADERS,
    Body,
    find_free_port,
    make_requests,
    start_process,
    start_serve,
    start_upstream,
)
from benchmarks.proxy_upstream import PAUSED_WORD
from tests.support.upstream import API_KEY, MODEL

_STREAMS = 500
_CONNECTIONS = 16


class Target(NamedTuple):
    """A server, and the request that it is sent. `WORD` in that is replaced each time."""

    name: str
    url: str
    body: Body
    process: subprocess.Popen[str]

    def encode_request(self, word: object, **settings: object) -> bytes:
        return json.dumps(self.body | settings).replace("WORD", str(word)).encode()

    def read_megabytes(self) -> float:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def read_cpu_seconds(self) -> float:
        """Return the total CPU time of the server's threads."""
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def _iter_gateways(upstream: str, home: Path) -> Iterator[tuple[str, int, list[Any]]]:
    if python := os.environ.get("SMG_PYTHON"):
        port = find_free_port()
        options = (
            f"--backend anthropic --worker-urls {upstream} --host 127.0.0.1 --port {port} "
            f"--prometheus-host 127.0.0.1 --prometheus-port {find_free_port()} "
            "--disable-health-check --disable-tokenizer-autoload"
        )
        yield "SMG", port, [os.path.abspath(python), "-m", "smg.launch_router", *options.split()]
    if litellm := os.environ.get("LITELLM"):
        port, config = find_free_port(), home / "litellm.yaml"
        route = {"model": f"anthropic/{MODEL}", "api_base": upstream, "api_key": API_KEY}
        config.write_text(
            json.dumps({"model_list": [{"model_name": MODEL, "litellm_params": route}]})
        )
        options = f"--host 127.0.0.1 --port {port} --num_workers 1"
        yield "LiteLLM", port, [os.path.abspath(litellm), "--config", config, *options.split()]


class _Connection:
    def __init__(self, target: Target) -> None:
        self._target, address = target, urlsplit(target.url)
        self._path = f"{address.path}/v1/messages"
        self._http = http.client.HTTPConnection("127.0.0.1", address.port, timeout=60)
        self._words = (f"w{number}x" for number in count())

    def measure_latency(self, *, is_streamed: bool = False) -> float:
        """Return the latency of a complete reply or, if `is_streamed`, of its first word."""
        word = next(self._words)
        data, expected = (
            self._target.encode_request(word, stream=is_streamed),
            f"Finding {word}".encode(),
        )
        started = time.perf_counter()
        self._http.request("POST", self._path, data, HEADERS)
        response = self._http.getresponse()
        is_correct = any(
            expected in part for part in (response if is_streamed else [response.read()])
        )
        seconds = time.perf_counter() - started
        response.read()
        if not is_correct:
            raise ConnectionError(f"{self._target.name} answered wrongly ({response.status})")
        return seconds


def _wait_until_ready(target: Target) -> None:
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline and target.process.poll() is None:
        with suppress(ConnectionError):
            _Connection(target).measure_latency()
            return
        time.sleep(0.25)
    raise SystemExit(f"{target.name} did not start")


def _measure_added_latency(
    targets: list[Target], rounds: int, *, is_streamed: bool = False
) -> list[str]:
    """Return each target's median latency over the first target, in interleaved `rounds`."""
    connections = list(map(_Connection, targets))
    times: list[list[float]] = [[] for _ in targets]
    for _ in range(rounds):
        for connection, samples in zip(connections, times, strict=True):
            samples += [connection.measure_latency(is_streamed=is_streamed) for _ in range(10)]
    direct, *others = map(median, times)
    return [format_duration(seconds - direct) for seconds in others]


def _measure_cpu_time(target: Target, total: int, *, is_streamed: bool = False) -> str:
    """Return the mean CPU time of `total` requests, which load affects less than latency."""
    connection, before = _Connection(target), target.read_cpu_seconds()
    for _ in range(total):
        connection.measure_latency(is_streamed=is_streamed)
    return format_duration((target.read_cpu_seconds() - before) / total)


async def _send_concurrently(
    target: Target, total: int, concurrency: int, data: Callable[[str], bytes], prefix: str = "w"
) -> int:
    """Send `total` requests, and count the replies that echo their word in text and call."""
    numbers, correct_count = iter(range(total)), 0

    async def work(session: aiohttp.ClientSession) -> None:
        nonlocal correct_count
        for number in numbers:
            word = f"{prefix}{number}x"
            async with session.post(f"{target.url}/v1/messages", data=data(word)) as response:
                text = await response.text()
            correct_count += text.count(word) == 2

    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, headers=HEADERS) as session:
        await asyncio.gather(*(work(session) for _ in range(concurrency)))
    return correct_count


def _measure_throughput(target: Target, total: int) -> str:
    started = time.perf_counter()
    correct_count = asyncio.run(
        _send_concurrently(target, total, _CONNECTIONS, target.encode_request)
    )
    return f"{correct_count / (time.perf_counter() - started):,.0f}"


def _iter_memory_rows(proxy: Target, total: int) -> Iterator[list[object]]:
    """Yield memory use over `total` requests. One in fifty is unique, to force cache evictions."""
    serial = count()

    def data(word: str) -> bytes:
        number = next(serial)
        unique = f"Request {number}. " if number % 50 == 0 else ""
        return proxy.encode_request(
            word, system=unique + proxy.body["system"], stream=number % 100 == 1
        )

    correct_count = 0
    for step in range(1, 6):
        correct_count += asyncio.run(_send_concurrently(proxy, total // 5, _CONNECTIONS, data))
        yield [f"{total * step // 5:,}", f"{correct_count:,}", f"{proxy.read_megabytes():.1f}"]


def _start_targets(stack: ExitStack, home: Path, native: Body, legacy: Body) -> list[Target]:
    """Start the mock upstream, the proxy and the gateways, and return them in that order."""
    mock, upstream = stack.enter_context(start_upstream(home))
    proxy, url = stack.enter_context(start_serve(upstream, home))
    targets = [
        Target("the upstream", upstream, native, mock),
        Target("tool-migrate", url, legacy, proxy),
    ]
    for name, port, command in _iter_gateways(upstream, home):
        process = stack.enter_context(start_process(command, home, cwd=home))
        targets.append(Target(name, f"http://127.0.0.1:{port}", native, process))
    for target in targets:
        _wait_until_ready(target)
    return targets


def run_benchmark(directory: Path, scale: float = 1) -> None:
    (native, legacy), later = make_requests(exchanges=0), make_requests(exchanges=2)
    rounds = max(3, round(30 * scale))
    with ExitStack() as stack:
        targets = _start_targets(stack, directory, native, legacy)
        _, proxy, *gateways = targets
        later_turns = [target._replace(body=later[target is proxy]) for target in targets]
        _measure_added_latency(later_turns, 2)  # A warm-up.
        rates = [_measure_throughput(proxy, round(5000 * scale))]
        rates += [
            _measure_throughput(g, round((300 if g.name == "LiteLLM" else 5000) * scale))
            for g in gateways
        ]
        print_table(
            f"The proxy: a legacy request of {len(proxy.encode_request('')):,} bytes, ten tools",
            ["Added, median", *(target.name for target in targets[1:])],
            [
                ["A first turn", *_measure_added_latency(targets, rounds)],
                ["A turn after two calls", *_measure_added_latency(later_turns, rounds)],
                [
                    "To the first streamed word",
                    *_measure_added_latency(targets, rounds, is_streamed=True),
                ],
                [
                    "CPU time of a request",
                    *(_measure_cpu_time(t, 10 * rounds) for t in targets[1:]),
                ],
                [
                    "CPU time of a stream",
                    *(_measure_cpu_time(t, 10 * rounds, is_streamed=True) for t in targets[1:]),
                ],
                [f"Requests a second, on {_CONNECTIONS} connections", *rates],
                ["Memory, MB", *(f"{target.read_megabytes():.0f}" for target in targets[1:])],
            ],
        )
        streams = _send_concurrently(
            proxy,
            _STREAMS,
            _STREAMS,
            lambda word: proxy.encode_request(word, stream=True),
            PAUSED_WORD,
        )
        print(f"\n{asyncio.run(streams)} of {_STREAMS} streams at once got their own answers.")
        rows = _iter_memory_rows(proxy, round(100_000 * scale))
        print_table("The proxy's memory", ["Requests", "Right answers", "MB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        run_benchmark(Path(temporary), 0.01 if "--quick" in sys.argv else 1)
