"""Whole processes on one small file, beside check-jsonschema."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measurement import (
    CLI_PATH,
    format_duration,
    measure_processes,
    print_table,
    read_shared_records,
)
from benchmarks.samples import make_legacy_request, make_prompt, make_tool

_REPEATS = 20
_CLICK_ALONE = "import gc; gc.disable(); import click, json; gc.freeze()"


def _measure_small_files(directory: Path) -> Iterator[list[object]]:
    (directory / "prompt.txt").write_text(make_prompt())
    (directory / "prompt.py").write_text(f"PROMPT = {make_prompt()!r}\n")
    (directory / "request.json").write_text(json.dumps(make_legacy_request()))
    (directory / "tool.json").write_text(json.dumps(make_tool(0)))
    jobs = {
        "convert, a prompt": ["convert", directory / "prompt.txt"],
        "convert, a request": ["convert", directory / "request.json"],
        "convert --diff, a prompt": ["convert", "--diff", directory / "prompt.txt"],
        "check, a prompt": ["check", "--allow-legacy", directory / "prompt.txt"],
        "check, a Python file": ["check", "--allow-legacy", directory / "prompt.py"],
        "check, a tool": ["check", directory / "tool.json"],
    }
    bare = [sys.executable, "-c", "pass"]
    python, click = measure_processes(bare, [sys.executable, "-c", _CLICK_ALONE], repeats=_REPEATS)
    yield ["python -c pass", python, ""]
    yield ["Importing click and json", click, format_duration(click.seconds - python.seconds)]
    for name, arguments in jobs.items():
        python, cost = measure_processes(bare, [CLI_PATH, *arguments], repeats=_REPEATS)
        yield [name, cost, format_duration(cost.seconds - python.seconds)]


def _measure_against_peer(directory: Path) -> Iterator[list[object]]:
    tools = [row["tools"][0] for row in read_shared_records("bfcl/tools.jsonl")[:1000]]
    for number, definition in enumerate(tools or map(make_tool, range(1000))):
        (directory / f"tool{number}.json").write_text(json.dumps(definition))
        (directory / f"schema{number}.json").write_text(json.dumps(definition["input_schema"]))
    peer = shutil.which("check-jsonschema")
    for name, numbers in (("1", "0"), ("1,000", "[0-9]*")):
        commands = [[CLI_PATH, "check", *directory.glob(f"tool{numbers}.json")]]
        if peer:
            commands.append([peer, "--check-metaschema", *directory.glob(f"schema{numbers}.json")])
        yield [name, *measure_processes(*commands, repeats=5), *([] if peer else ["-"])]


def run_benchmark(directory: Path) -> None:
    heading = ["Command", "Time, peak memory", "Over a bare Python"]
    print_table("One small file", heading, _measure_small_files(directory))
    print_table(
        "Checking tools", ["Tools", "check", "check-jsonschema"], _measure_against_peer(directory)
    )
