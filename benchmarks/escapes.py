"""How often real requests need the `json="true"` escape."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import migrate
from benchmarks.measurement import print_table, read_shared_records

SETS = (
    "bfcl/tools",
    "bfcl/calls",
    "mcp-github/tools",
    "tau-bench/requests",
    "json-schema-suite/requests",
)


def _iter_rows() -> Iterator[list[object]]:
    for name in SETS:
        texts = [migrate.to_xml(request).value for request in read_shared_records(f"{name}.jsonl")]
        escaped = [re.findall(r'<(\S+) json="true">', text) for text in texts]
        tags = Counter(
            name if name in ("default", "description") else "argument"
            for names in escaped
            for name in names
        )
        tag_summary = ", ".join(f"{tag} {count}" for tag, count in tags.most_common())
        yield [name, len(texts), sum(map(bool, escaped)), tag_summary]


def run_benchmark(directory: Path) -> None:
    """Print the table. `directory` is unused."""
    print_table(
        'The json="true" escape', ["Data set", "Requests", "With it", "Elements"], _iter_rows()
    )
