"""Runs the benchmarks, and prints their tables as Markdown. docs/performance.md has the method."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

SECTIONS = (
    *("replies", "stream", "conversations", "start", "bulk", "features", "growth", "source_code"),
    "repositories",
    *("proxy", "proxy_overload", "proxy_restarts"),
    *("programs", "mutations", "compare", "decisions", "escapes"),
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    sections = parser.parse_args().sections or SECTIONS
    if unknown := set(sections).difference(SECTIONS):
        parser.error(f"there is no section {min(unknown)!r}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each start would compile the source.
    print(
        f"Python {platform.python_version()}, {platform.machine()}, {os.process_cpu_count()} cores"
    )
    for section in sections:
        if section == "replies":  # The peers' dependencies conflict with ours.
            sys.stdout.flush()
            python = os.environ.get("PARSERS_PYTHON", sys.executable)
            subprocess.run([python, "-m", "benchmarks.replies"], check=True)
            continue
        with tempfile.TemporaryDirectory() as directory:
            import_module(f"benchmarks.{section}").run_benchmark(Path(directory))


main()
