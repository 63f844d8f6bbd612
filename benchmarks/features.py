"""Each kind of file, direction and output format on the command line, at three sizes."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measurement import CLI_PATH, measure_processes, print_table
from benchmarks.samples import make_file_text, make_request

SIZES = (3, 300, 3000)
_READ = "import sys; open(sys.argv[1]).read()"


def _measure_row(job: str, paths: list[Path], *command: str) -> list[object]:
    costs = measure_processes(*([*command, path] for path in paths), repeats=2, statuses=(0, 1))
    return [job, *costs, f"{costs[2].seconds / costs[1].seconds:.1f}x"]


def _iter_rows(directory: Path) -> Iterator[list[object]]:
    def get_paths(extension: str) -> list[Path]:
        return [directory / f"{size}.{extension}" for size in SIZES]

    for extension in ("txt", "md", "json", "jsonl", "yaml", "py", "ipynb", "js"):
        for size, path in zip(SIZES, get_paths(extension), strict=True):
            path.write_text(make_file_text(extension, size))
        yield _measure_row(
            f"convert --diff, .{extension}", get_paths(extension), CLI_PATH, "convert", "--diff"
        )
        yield _measure_row(f"check, .{extension}", get_paths(extension), CLI_PATH, "check")
    for size, path in zip(SIZES, get_paths("native.json"), strict=True):
        path.write_text(json.dumps(make_request(size, size)))
    for form in ("xml", "xml-messages"):
        yield _measure_row(
            f"convert --to {form}", get_paths("native.json"), CLI_PATH, "convert", "--to", form
        )
    yield _measure_row("convert --to json", get_paths("txt"), CLI_PATH, "convert")
    for layout in ("json", "github", "sarif", "junit"):
        yield _measure_row(
            f"check --format {layout}", get_paths("txt"), CLI_PATH, "check", "--format", layout
        )
    yield _measure_row("Floor: read the .txt", get_paths("txt"), sys.executable, "-c", _READ)


def run_benchmark(directory: Path) -> None:
    heading = ["Job", *(f"{size:,} tools" for size in SIZES), "Last step"]
    print_table("Each feature, on the command line", heading, _iter_rows(directory))
