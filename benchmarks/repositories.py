"""CPU time of `check` and `convert --diff` on whole source trees, beside `ruff check`.

TOOL_MIGRATE_TREES lists the trees, separated as in PATH. Every command uses one core. Ruff reads
only Python, so the ratios mean little for a tree in another language.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measurement import CLI_PATH, format_duration, measure_processes, print_table

_RUFF = ["env", "RAYON_NUM_THREADS=1", Path(sys.executable).with_name("ruff")]


def _iter_rows(trees: list[Path]) -> Iterator[list[str]]:
    for tree in trees:
        ruff, *costs = measure_processes(
            [*_RUFF, "check", "--no-cache", "--isolated", "--quiet", tree],
            [CLI_PATH, "check", "--jobs", 1, tree],
            [CLI_PATH, "convert", "--diff", "--jobs", 1, tree],
            repeats=int(os.environ.get("TOOL_MIGRATE_REPEATS", "3")),
            statuses=(0, 1, 3),
        )
        yield [
            tree.name,
            format_duration(ruff.cpu_seconds),
            *(
                f"{format_duration(cost.cpu_seconds)}, {cost.cpu_seconds / ruff.cpu_seconds:.1f}x"
                for cost in costs
            ),
        ]


def run_benchmark(directory: Path) -> None:
    trees = [
        Path(path) for path in os.environ.get("TOOL_MIGRATE_TREES", "").split(os.pathsep) if path
    ]
    if not trees:
        print("\nSkipped `repositories`, because TOOL_MIGRATE_TREES is not set.")
        return
    heading = ["Tree", "ruff check", "check", "convert --diff"]
    print_table("Whole repositories, in CPU time", heading, _iter_rows(trees))
