"""What `compare` costs over a bare SDK loop, and how long loading a log and a report take.

The replies come from the tests' scripted server, which is no model.
"""

import json
import os
import shutil
import sys
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.measurement import (
    CLI_PATH,
    format_duration,
    measure_calls,
    measure_processes,
    print_table,
    read_shared_records,
)
from migrate.compare.reports import FORMATS
from migrate.compare.suite.loader import load_suite
from migrate.compare.suite.spec import Overrides
from tests.compare.harness import (
    ENVIRONMENT,
    build_suite,
    create_wrong_argument_script,
    reply_correctly,
    write_suite,
)
from tests.compare.server import KEY, Server
from tests.support.builders import (
    LEGACY_REQUEST,
    format_calls,
    format_invoke,
    format_result,
    format_results,
    make_assistant_message,
    make_user_message,
)

LOOP_SIZES = (2, 100, 500)
REPORT_SIZE = 2000
LOG_LINE_COUNT = 2000
CALL_COUNTS = (30, 300, 3000)
_DECISIONS = (0, 1, 3)
_BARE = """
import anthropic, asyncio, json, sys
async def main(url, key, path):
    client = anthropic.AsyncAnthropic(base_url=url, api_key=key)
    requests = iter(json.load(open(path)))
    async def work():
        for request in requests:
            await client.messages.create(**request)
    await asyncio.gather(*(work() for _ in range(8)))
asyncio.run(main(*sys.argv[1:]))
"""


def _build_command(directory: Path, cases: int, server: Server) -> list[object]:
    path = write_suite(directory, build_suite(cases)) / "suite.json"
    options = ["--out", directory / "run", "--base-url", server.url, "--concurrency", 8]
    return [CLI_PATH, "compare", path, *options]


def _measure_loop(directory: Path, cases: int) -> list[object]:
    """Measure `compare` against a bare SDK loop that replays the same requests."""
    requests_path = directory / "sent.json"
    with Server(reply_correctly) as server:
        command = _build_command(directory, cases, server)
        measure_processes(command, repeats=1, statuses=_DECISIONS)
        requests_path.write_text(json.dumps(server.requests))
        count = len(server.requests)
        bare, compare = measure_processes(
            [sys.executable, "-c", _BARE, server.url, KEY, requests_path],
            command,
            statuses=_DECISIONS,
            setup=lambda: shutil.rmtree(directory / "run", ignore_errors=True),
        )
    return [f"{cases:,}", f"{count:,}", bare, compare, f"{compare.seconds / bare.seconds:.2f}x"]


def create_stored_runs(directory: Path) -> dict[int, Path]:
    """Return run directories by repeat count, in which one case in 100 has regressed."""
    with Server(
        create_wrong_argument_script("native", *(f"q{n}" for n in range(0, REPORT_SIZE, 100)))
    ) as server:
        measure_processes(
            _build_command(directory, REPORT_SIZE, server), repeats=1, statuses=_DECISIONS
        )
    # The script's replies never vary, so further repeats are copies of the first.
    repeated_run = Path(shutil.copytree(directory / "run", directory / "thrice"))
    manifest, journal = repeated_run / "tool-migrate-run.json", repeated_run / "runs.jsonl"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"repeats": 3}))
    first_repeats = [
        line for line in journal.read_text().splitlines(keepends=True) if '-0", ' in line
    ]
    with journal.open("a") as file:
        file.writelines(
            line.replace('-0", ', f'-{n}", ', 1) for n in (1, 2) for line in first_repeats
        )
    return {1: directory / "run", 3: repeated_run}


def _measure_report(repeats: int, stored: Path) -> list[object]:
    commands = ([CLI_PATH, "report", stored, "--format", name] for name in FORMATS)
    return [repeats, *measure_processes(*commands, statuses=_DECISIONS)]


def _measure_sampling(path: Path, dialogues: list[Any]) -> list[object]:
    """Measure `--limit 5` against parsing, on a log of `dialogues` with distinct first turns."""
    with path.open("w") as file:
        for number, dialogue in zip(range(LOG_LINE_COUNT), cycle(dialogues), strict=False):
            first, *rest = dialogue["messages"]
            messages = [make_user_message(f"{number} {first['content']}"), *rest]
            print(json.dumps(dialogue | {"messages": messages}), file=file)

    def parse_lines() -> None:
        with path.open() as lines:
            for line in lines:
                json.loads(line)

    parse, load = measure_calls(parse_lines, lambda: load_suite(str(path), Overrides(), limit=5))
    size = f"{path.stat().st_size / 1e6:.0f} MB"
    return [size, format_duration(parse), format_duration(load), f"{load / parse:.2f}x"]


def _measure_conversation(path: Path, call_count: int) -> list[object]:
    messages = [make_user_message("Go")]
    for number in range(call_count):
        messages.append(make_assistant_message(format_calls(format_invoke(v=number))))
        messages.append(make_user_message(format_results(format_result(output=f"ok {number}"))))
    path.write_text(json.dumps(LEGACY_REQUEST | {"messages": messages}) + "\n")
    [seconds] = measure_calls(lambda: load_suite(str(path), Overrides()), repeats=2)
    return [f"{call_count:,}", format_duration(seconds)]


def run_benchmark(directory: Path) -> None:
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "AWS_"))]:
        del os.environ[name]
    os.environ.update(ENVIRONMENT, HOME=str(directory), ANTHROPIC_CONFIG_DIR=str(directory))
    print_table(
        "compare, at concurrency 8",
        ["Cases", "Requests", "Bare AsyncAnthropic loop", "compare", "Ratio"],
        (_measure_loop(directory / str(size), size) for size in LOOP_SIZES),
    )
    log_path = directory / "log.jsonl"
    if dialogues := read_shared_records("tau-bench/requests.jsonl"):
        heading = ["Log", "json.loads", "Loading with --limit 5", "Ratio"]
        print_table("Sampling a log", heading, [_measure_sampling(log_path, dialogues)])
    print_table(
        "Loading one conversation",
        ["Calls", "Time"],
        (_measure_conversation(log_path, count) for count in CALL_COUNTS),
    )
    print_table(
        f"report, on {REPORT_SIZE:,} cases of two steps",
        ["Repeats", *FORMATS],
        (
            _measure_report(*stored_run)
            for stored_run in create_stored_runs(directory / "stored").items()
        ),
    )
