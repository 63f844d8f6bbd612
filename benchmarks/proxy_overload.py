"""The peak memory of `serve`, with its default limits, under 100 concurrent requests of 30 MB.

The upstream pauses in each stream, so that the admitted requests overlap. Memory is read from
Linux's /proc. The benchmark fails if it reaches 1 GB, or if a request gets neither a whole reply
nor a 529 with `retry-after`.
"""

import http.client
import json
import re
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.measurement import print_table
from benchmarks.proxy_setup import HEADERS, make_requests, start_serve, start_upstream
from benchmarks.proxy_upstream import PAUSED_WORD

_REQUEST_COUNT = 100
_BODY_BYTES = 30 * 10**6
_MAX_MEGABYTES = 1000
_TIMEOUT_SECONDS = 240
_SENTENCE = "The train to Oban leaves at nine. "


def _encode_request(turn_count: int, suffix: str = "") -> bytes:
    """Return a legacy request with 30 MB of text in `turn_count` turns that end in `suffix`."""
    _, request = make_requests(0)
    text = _SENTENCE * (_BODY_BYTES // turn_count // len(_SENTENCE)) + suffix
    roles = "user", "assistant"
    request["messages"] = [
        {"role": "user", "content": f"Find {PAUSED_WORD}"},
        {"role": "assistant", "content": "From where?"},
        *({"role": roles[index % 2], "content": text} for index in range(turn_count)),
    ]
    return json.dumps(request | {"stream": True}, ensure_ascii=False).encode()


def _send_request(url: str, data: bytes, number: int) -> str:
    """Send `data` as request `number`, and return the outcome."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection("127.0.0.1", address.port, timeout=_TIMEOUT_SECONDS)
    connection.request("POST", f"{address.path}/v1/messages", data, HEADERS)
    with connection.getresponse() as response:
        body = response.read()
    connection.close()
    if response.status == 529 and response.getheader("retry-after"):
        return "refused"
    if response.status == 200 and b"message_stop" in body:
        return "served"
    raise SystemExit(f"request {number} got status {response.status}: {body[-300:]!r}")


def _measure_overload(
    upstream_url: str, directory: Path, data: bytes, *options: object
) -> list[int]:
    """Return the counts of served and refused requests, and the peak memory in megabytes."""
    with (
        start_serve(upstream_url, directory, *options) as (process, url),
        ThreadPoolExecutor(_REQUEST_COUNT) as pool,
    ):
        outcomes = Counter(pool.map(partial(_send_request, url, data), range(_REQUEST_COUNT)))
        status = Path(f"/proc/{process.pid}/status").read_text()
    peak_kibibytes = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    return [outcomes["served"], outcomes["refused"], peak_kibibytes * 1024 // 10**6]


def run_benchmark(directory: Path) -> None:
    recording_options = "--record", directory / "traffic.jsonl"
    scenarios = {
        "One turn": (_encode_request(1),),
        "One turn, recorded": (_encode_request(1), *recording_options),
        "100,001 turns": (_encode_request(100_001),),
        # Python stores such a string with four bytes for each character.
        "One turn with an emoji": (_encode_request(1, "🚆"),),
        "One turn with an emoji, recorded": (_encode_request(1, "🚆"), *recording_options),
    }
    with start_upstream(directory) as (_, upstream_url):
        rows = [
            [name, *_measure_overload(upstream_url, directory, *arguments)]
            for name, arguments in scenarios.items()
        ]
    title = f"{_REQUEST_COUNT} requests of {_BODY_BYTES // 10**6} MB at once"
    print_table(title, ["Body", "Served", "Got a 529", "Peak MB"], rows)
    if any(peak >= _MAX_MEGABYTES or not served_count for _, served_count, _, peak in rows):
        raise SystemExit(f"serve reached {_MAX_MEGABYTES:,} MB, or served no request")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        run_benchmark(Path(temporary))
