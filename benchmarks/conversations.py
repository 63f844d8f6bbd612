"""Whole conversations through the library, beside `json.loads` plus `json.dumps`."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import migrate
from benchmarks.measurement import format_duration, measure_calls, print_table, read_shared_records
from benchmarks.samples import make_request
from migrate.conversion import normalize_source, read_source, write_json
from migrate.lint.converted import ConvertedChecker


def _apply_to_all(function: Callable[[Any], object], sources: list[Any]) -> None:
    for source in sources:
        function(source)


def _convert_without_cache(source: Any) -> None:
    """Convert `source` as the first conversation with its tools and system text."""
    source = normalize_source(source)
    result = read_source(source)
    write_json(source, result)
    ConvertedChecker().check_request(source, result)


def _measure_column(requests: list[Any]) -> Iterator[str]:
    legacy_requests = [migrate.to_xml_messages(body).value for body in requests]
    jobs: list[tuple[Callable[[Any], object], list[Any]]] = [
        (lambda text: json.dumps(json.loads(text)), list(map(json.dumps, requests))),
        (migrate.to_xml, requests),
        (migrate.to_xml_messages, requests),
        (migrate.to_json, [migrate.to_xml(body).value for body in requests]),
        (migrate.to_json, legacy_requests),
        (_convert_without_cache, legacy_requests),
        (migrate.check, requests),
    ]
    baseline, *times = measure_calls(*(partial(_apply_to_all, *job) for job in jobs), repeats=15)
    yield format_duration(baseline / len(requests))
    yield from (
        f"{format_duration(time / len(requests))} ({time / baseline:.1f}x)" for time in times
    )


def run_benchmark(directory: Path) -> None:
    sets = {
        "tau-bench": read_shared_records("tau-bench/requests.jsonl"),
        "Made up, each with its own tools": [make_request(10, 8) for _ in range(300)],
    }
    sets = {name: requests for name, requests in sets.items() if requests}
    jobs = ["JSON floor", "to_xml", "to_xml_messages", "to_json, text", "to_json, request"]
    jobs += "to_json, request, prompt not cached", "check"
    rows = zip(jobs, *map(_measure_column, sets.values()), strict=True)
    print_table("One conversation, in the library", ["Job", *sets], rows)
