"""Growth of the running time with ten times the input, valid or malformed."""

import contextlib
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import migrate
from benchmarks.measurement import (
    CLI_PATH,
    format_duration,
    measure_calls,
    measure_peak_megabytes,
    measure_processes,
    print_table,
)
from benchmarks.samples import make_prompt, make_request, make_tool

_SIZES = (10_000, 100_000)
_READ = migrate.Toolset([make_tool(0)]).read_reply
_OPEN = "<invoke><tool_name>tool_0</tool_name><parameters>"
_CLOSE = "</parameters></invoke>"
_VALUE = f"{_OPEN}<string_value>{{}}</string_value>{_CLOSE}".format
_DEFINITION = "<tool_description><tool_name>a</tool_name><description>"


def _to_json(source: Any) -> None:
    with contextlib.suppress(migrate.ConversionError):
        migrate.to_json(source)


# Each builds its input for a size of 10,000 or 100,000.
JOBS: dict[str, tuple[Callable[[Any], object], Callable[[int], Any]]] = {
    "to_json, tools": (_to_json, lambda n: make_prompt(n // 20)),
    "to_json, turns": (_to_json, lambda n: migrate.to_xml(make_request(1, n // 10)).value),
    "to_json, calls in one turn": (_to_json, lambda n: _VALUE("a") * (n // 2)),
    "to_json, clashing names": (
        _to_json,
        lambda n: "".join(
            f"{_DEFINITION}{i}</description></tool_description>" for i in range(n // 10)
        ),
    ),
    "to_xml, tools": (migrate.to_xml, lambda n: make_request(n // 20, 0)),
    "to_xml, turns": (migrate.to_xml, lambda n: make_request(1, n // 10)),
    "check, findings": (
        migrate.check,
        lambda n: make_prompt(1) + "Human: a\nAssistant: " + _VALUE("a") * (n // 10),
    ),
    "read_reply, calls": (_READ, lambda n: _VALUE("a") * n),
    "read_reply, one huge value": (_READ, lambda n: _VALUE("<b>a & b</b>\n" * n)),
    "read_reply, nested tags": (
        _READ,
        lambda n: _VALUE("<string_value>" * n + "</string_value>" * n),
    ),
    "read_reply, unclosed values": (_READ, lambda n: _OPEN + "<string_value>" * n),
    "read_reply, unclosed calls": (_READ, lambda n: f"{_OPEN}<string_value>" * n),
    "read_reply, code marks": (_READ, lambda n: "` ``` <thinking> " * n),
    "to_json, unclosed definitions": (_to_json, lambda n: _DEFINITION * n),
    "to_json, unclosed results": (_to_json, lambda n: "<function_results><result><stdout>" * n),
    "to_json, unclosed wrappers": (
        _to_json,
        lambda n: "<tools><function_calls>" * n + make_prompt(1),
    ),
}


def _iter_library_rows() -> Iterator[list[str]]:
    for name, (function, build) in JOBS.items():
        jobs = [partial(function, build(size)) for size in _SIZES]
        small, large = measure_calls(*jobs, repeats=3)
        memory = f"{measure_peak_megabytes(jobs[1]):.0f} MB"
        yield [
            name,
            format_duration(small),
            format_duration(large),
            f"{large / small:.1f}x",
            memory,
        ]


def _make_aliases(size: int) -> str:
    """Return YAML with six levels of aliases, which expand to about `10 * size` values."""
    width = round((10 * size) ** (1 / 6))
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * width)}]" for n in range(1, 7)]
    return "\n".join(["a0: &a0 x", *levels, f"prompt: {json.dumps(make_prompt(1))}\n"])


def _make_settings(entry: str, size: int) -> str:
    """Return YAML that repeats `entry`, with its index for `#`, and ends with one prompt."""
    entries = (entry.replace("#", str(n)) for n in range(size // 3))
    return "".join(entries) + f"prompt: {json.dumps(make_prompt(1))}\n"


_YAML_ENTRIES = {
    "small mappings": "key#:\n  name: value #\n  on: true\n",
    "flow style": "key#: {id: #, tags: [a, b]}\n",
    "anchors": "a#: &a# {x: 1}\nb#: *a#\n",
    "many documents": "id: #\nname: value #\n---\n",
}


# Each builds a file of its extension for a size of 10,000 or 100,000.
FILES: dict[str, tuple[str, Callable[[int], str]]] = {
    **{
        f"A run of `{mark}` in a prompt": (
            "txt",
            lambda n, mark=mark: make_prompt(1) + mark * 2 * n,
        )
        for mark in ("{", "{{>", "<!--", "<?")
    },
    "Strings on one Python line": (
        "py",
        lambda n: f"x = [{', '.join([repr(_DEFINITION)] * (n * 12 // 100))}]\n",
    ),
    **{
        f"YAML with one prompt, {shape}": ("yaml", partial(_make_settings, entry))
        for shape, entry in _YAML_ENTRIES.items()
    },
    "Six levels of YAML aliases": ("yaml", _make_aliases),
    "An f-string": (
        "py",
        lambda n: f'x = f"""{make_prompt(1)}{"words {name} " * (n * 85 // 100)}"""\n',
    ),
    "An f-string with escapes": (
        "py",
        lambda n: 'x = f"""' + "a {{b}}\\n c " * n + make_prompt(1) + '{name}"""\n',
    ),
    "A transcript": ("txt", lambda n: migrate.to_xml(make_request(1, n // 7)).value),
}


def _iter_file_rows(directory: Path) -> Iterator[list[object]]:
    for name, (extension, build) in FILES.items():
        paths = [directory / f"{size}.{extension}" for size in _SIZES]
        for size, path in zip(_SIZES, paths, strict=True):
            path.write_text(build(size))
        for command in (["convert"], ["convert", "--diff"], ["check"]):
            runs = ([CLI_PATH, *command, path] for path in paths)
            small, large = measure_processes(*runs, repeats=2, statuses=(0, 1))
            growth = f"{large.seconds / small.seconds:.1f}x"
            size = f"{paths[1].stat().st_size / 1e6:.2g} MB"
            yield [name, " ".join(command), size, small, large, growth]
    line = directory / "long.jsonl"
    line.write_text(json.dumps({"system": make_prompt(1) + "a" * 257 * 2**20}))
    [rejection_cost] = measure_processes([CLI_PATH, "convert", line], repeats=1, statuses=(1,))
    yield ["A JSON line past the limit", "convert", "270 MB", "", rejection_cost, ""]


def run_benchmark(directory: Path) -> None:
    print_table(
        "Ten times the input, in the library",
        ["Job", "1x", "10x", "Growth", "Peak"],
        _iter_library_rows(),
    )
    heading = ["File", "Command", "Size at 10x", "1x", "10x", "Growth"]
    print_table("Ten times the input, on the command line", heading, _iter_file_rows(directory))
