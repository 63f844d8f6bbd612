"""Restart two replicas of `serve` in turn behind nginx, under streaming load.

It needs `nginx` on PATH or in /usr/sbin, and runs the recipe in docs/serve.md on free loopback
ports. The client never retries. The benchmark fails unless each request gets its own whole reply,
and the recording, which the replicas share, has each exchange once.
"""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import aiohttp

from benchmarks.measurement import print_table
from benchmarks.proxy_setup import (
    HEADERS,
    ROOT,
    find_free_port,
    make_requests,
    start_process,
    start_serve,
    start_upstream,
)
from benchmarks.proxy_upstream import PAUSED_WORD
from migrate.bridge.recording.store import read_recording

_SECRET = "benchmark-secret"
_RESTART_COUNT = 10
_SECONDS_BETWEEN_RESTARTS = 1.0
_CLIENT_COUNT = 32
_SECONDS_BETWEEN_REQUESTS = 0.05
_MAX_REQUESTS = 20_000
_TIMEOUT_SECONDS = 60
_NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    include recipe.conf;
}
"""


@contextmanager
def _start_nginx(executable: str, directory: Path, replica_ports: list[int]) -> Iterator[str]:
    """Start nginx with the documented recipe, and yield the base URL."""
    port = find_free_port()
    [recipe] = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/serve.md").read_text(), re.DOTALL)
    ports = dict(zip(("8080", "8081", "8082"), (port, *replica_ports), strict=True))
    recipe = re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda match: str(ports[match[0]]), recipe)
    (directory / "recipe.conf").write_text(recipe)
    (directory / "nginx.conf").write_text(_NGINX_CONFIG)
    command = [executable, "-p", directory, "-c", "nginx.conf", "-e", "nginx.log"]
    with start_process(command, directory):
        _wait_until_listening(port)
        yield f"http://127.0.0.1:{port}/{_SECRET}"


def _wait_until_listening(port: int) -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise SystemExit("nginx did not start")


class _Replicas:
    """Two replicas that append to one recording. `stack` owns their processes."""

    def __init__(self, stack: ExitStack, upstream_url: str, directory: Path) -> None:
        self._stack, self._upstream_url, self._directory = stack, upstream_url, directory
        self.recording = directory / "traffic.jsonl"
        self.ports = [find_free_port(), find_free_port()]
        self._processes = {port: self._start_replica(port) for port in self.ports}

    def restart_in_turn(self) -> None:
        for number in range(_RESTART_COUNT):
            time.sleep(_SECONDS_BETWEEN_RESTARTS)
            port = self.ports[number % len(self.ports)]
            self._processes[port].terminate()
            if status := self._processes[port].wait(_TIMEOUT_SECONDS):
                raise SystemExit(f"a replica exited with status {status}")
            self._processes[port] = self._start_replica(port)

    def _start_replica(self, port: int) -> subprocess.Popen[str]:
        options = "--port", port, "--path", _SECRET, "--record", self.recording
        replica = start_serve(self._upstream_url, self._directory, *options)
        process, url = self._stack.enter_context(replica)
        if not url:
            raise SystemExit(f"the replica on port {port} did not start")
        return process


async def _send_during_restarts(url: str, replicas: _Replicas) -> dict[str, bool]:
    """Stream requests while the replicas restart. Map each request's word to its success."""
    template = json.dumps(make_requests(0)[1] | {"stream": True})
    numbers, successes = iter(range(_MAX_REQUESTS)), {}
    restarts = asyncio.create_task(asyncio.to_thread(replicas.restart_in_turn))

    async def send_requests(session: aiohttp.ClientSession, prefix: str) -> None:
        for number in numbers:
            if restarts.done():
                return
            word = f"{prefix}{number}x"
            data, successes[word] = template.replace("WORD", word), False
            with suppress(aiohttp.ClientError, TimeoutError):
                async with session.post(f"{url}/v1/messages", data=data) as response:
                    text = await response.text()
                successes[word] = text.count(word) == 2 and "message_stop" in text
            await asyncio.sleep(_SECONDS_BETWEEN_REQUESTS)

    # Long streams are in flight at each SIGTERM, and short ones open many connections around it.
    prefixes = [PAUSED_WORD if index % 4 else "w" for index in range(_CLIENT_COUNT)]
    timeout = aiohttp.ClientTimeout(total=_TIMEOUT_SECONDS)
    async with aiohttp.ClientSession(headers=HEADERS, timeout=timeout) as session:
        await asyncio.gather(restarts, *(send_requests(session, prefix) for prefix in prefixes))
    return successes


def run_benchmark(directory: Path) -> None:
    nginx = shutil.which("nginx", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if nginx is None:
        print("\nThe restart benchmark was skipped, since nginx is not installed.")
        return
    with ExitStack() as stack:
        _, upstream_url = stack.enter_context(start_upstream(directory))
        replicas = _Replicas(stack, upstream_url, directory)
        url = stack.enter_context(_start_nginx(nginx, directory, replicas.ports))
        successes = asyncio.run(_send_during_restarts(url, replicas))
    recorded_words = Counter(
        exchange.request["messages"][0]["content"].rpartition(" ")[2]
        for exchange in read_recording(replicas.recording)
    )
    failure_count = sum(not is_success for is_success in successes.values())
    once_count = sum(recorded_words[word] == 1 for word in successes)
    counts = _RESTART_COUNT, len(successes), failure_count, recorded_words.total(), once_count
    print_table(
        "Two replicas behind nginx, restarted in turn",
        ["Restarts", "Streams", "Failed", "Recorded", "Recorded exactly once"],
        [[f"{count:,}" for count in counts]],
    )
    if failure_count or recorded_words != Counter(list(successes)):
        raise SystemExit("a request failed, or was not recorded exactly once")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        run_benchmark(Path(temporary))
