"""Large logs, many files and large YAML on one process.

Real data is used where `../shared/data` has it, and made-up data elsewhere.
"""

import json
import random
import shutil
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import migrate
from benchmarks.measurement import CLI_PATH, measure_processes, print_table, read_shared_records
from benchmarks.samples import make_prompt, make_request, make_sentence, make_tool


class Job(NamedTuple):
    name: str
    arguments: list[Any]
    repeats: int = 2


def write_log(path: Path, megabytes: int) -> str:
    """Write `megabytes` of legacy dialogues to `path`, and return the data set's name."""
    real = read_shared_records("tau-bench/requests.jsonl")
    requests = real or [make_request(10, 8) for _ in range(50)]
    lines = "".join(json.dumps(migrate.to_xml_messages(record).value) + "\n" for record in requests)
    path.write_text(lines * max(1, round(megabytes * 10**6 / len(lines))))
    return "tau-bench" if real else "made-up"


def write_prompts(directory: Path, count: int) -> str:
    """Write `count` distinct prompts with three tools each, and return the data set's name."""
    real = [
        record
        for line in read_shared_records("bfcl/tools.jsonl")
        for record in line.get("tools", [line])
    ]
    tools = list({record["name"]: record for record in real}.values()) or list(
        map(make_tool, range(500))
    )
    random.Random(0).shuffle(tools)
    tool_cycle = cycle(tools)
    directory.mkdir()
    for number in range(count):
        prompt_tools = [
            definition | {"description": f"{definition.get('description')} ({number})"}
            for definition in islice(tool_cycle, 3)
        ]
        text = migrate.to_xml({"system": make_sentence(40), "tools": prompt_tools}).value
        (directory / f"{number}.txt").write_text(text, encoding="utf-8")
    return "bfcl" if real else "made-up"


def write_yaml(path: Path, entries: int) -> None:
    """Write one prompt and `entries` settings of about 150 bytes each to `path`."""
    with path.open("w") as file:
        file.write("prompt: |\n" + "".join(f"  {line}\n" for line in make_prompt().splitlines()))
        file.write("cases:\n")
        for number in range(entries):
            file.write(
                f"  - id: {number}\n    question: {make_sentence(10)}\n    tags: [deck, fare]\n"
            )
            file.write(f"    expected: {make_sentence(3)}  # checked\n")


def _iter_jobs(directory: Path) -> Iterator[Job]:
    log, prompts, settings = (
        directory / "log.jsonl",
        directory / "prompts",
        directory / "large.yaml",
    )
    yield Job(f"convert, 100 MB of {write_log(log, 100)} dialogues", ["convert", log])
    name = f"convert --out, 10,000 {write_prompts(prompts, 10_000)} prompts"
    yield Job(name, ["convert", prompts, "--out", directory / "out"])
    write_yaml(settings, 8000)
    size = f"{settings.stat().st_size / 10**6:.1f} MB of YAML"
    yield Job(f"convert --diff, {size}", ["convert", settings, "--diff"])
    yield Job(f"check, {size}", ["check", settings])


def _iter_rows(directory: Path) -> Iterator[list[object]]:
    for name, arguments, repeats in _iter_jobs(directory):
        [cost] = measure_processes(
            [CLI_PATH, *arguments, "-j", 1],
            repeats=repeats,
            statuses=(1,) if arguments[0] == "check" else (0,),
            setup=lambda: shutil.rmtree(directory / "out", ignore_errors=True),
        )
        yield [name, cost]


def run_benchmark(directory: Path) -> None:
    print_table("Bulk work", ["Job", "Time, peak memory"], _iter_rows(directory))
