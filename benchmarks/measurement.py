"""Timing, memory measurement and table output."""

import json
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

SHARED = Path(__file__).parent.parent.parent / "shared"
CLI_PATH = str(Path(sys.executable).with_name("tool-migrate"))

# A child starts with its parent's peak memory, so a small process starts the command.
_LAUNCHER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
started = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
seconds, cpu_seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
print(seconds, usage.ru_maxrss / 1024, cpu_seconds, os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{format_duration(self.seconds)}, {self.megabytes:.0f} MB"


def measure_processes(
    *commands: Sequence[Any],
    repeats: int = 3,
    statuses: Sequence[int] = (0,),
    setup: Callable[[], object] = lambda: None,
) -> list[Cost]:
    """Return the lowest time and peak memory of each of `commands`, over interleaved runs."""
    costs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(repeats):
        for command, samples in zip(commands, costs, strict=True):
            setup()
            launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
            *figures, status = map(float, subprocess.check_output(launch).split())
            if status not in statuses:
                raise SystemExit(f"{' '.join(map(str, command[:6]))} exited with {status:.0f}")
            samples.append(Cost(*figures))
    return [min(samples) for samples in costs]


def measure_calls(
    *functions: Callable[[], object], repeats: int = 5, call_count: int = 1
) -> list[float]:
    """Return the lowest seconds per call of each of `functions`, over interleaved rounds."""
    best = [float("inf")] * len(functions)
    for _ in range(repeats):
        for index, function in enumerate(functions):
            started = time.perf_counter()
            for _ in range(call_count):
                function()
            best[index] = min(best[index], (time.perf_counter() - started) / call_count)
    return best


def measure_peak_megabytes(function: Callable[[], object]) -> float:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def format_duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def print_table(title: str, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def read_shared_records(name: str) -> list[Any]:
    """Return the records of `../shared/data/name`, or an empty list if it is absent."""
    path = SHARED / "data" / name
    return list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []
