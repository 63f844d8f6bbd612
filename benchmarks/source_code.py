"""How the time and memory of `check` grow with ten times the source code.

Run it with `python -m benchmarks.source_code`.
"""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.measurement import CLI_PATH, measure_processes, print_table

_SIZES = (1_200, 12_000)
_PROSE = "These are some words of a long prompt, and they go on for about ninety characters"


def _format_definition(number: int) -> str:
    name = f"<tool_name>tool_{number}</tool_name>"
    return f"<tool_description>{name}<description>Acts.</description></tool_description>"


def _make_string_list(count: int) -> str:
    return f"x = [{', '.join(json.dumps(f'é {n}', ensure_ascii=False) for n in range(count))}]"


def _make_notebook(count: int) -> str:
    cell = {"cell_type": "code", "source": ["x = !ls\n", 'x.split("<function_calls>")']}
    return json.dumps({"cells": [cell] * (count // 4)}, indent=1)


# Each has a file's extension, and builds its text for one of the sizes.
_FILES: dict[str, tuple[str, Callable[[int], str]]] = {
    "Python, strings with tags on one line": (
        ".py",
        lambda n: _make_string_list(n).replace("é", "é<function_calls>"),
    ),
    "Python, one f-string": (
        ".py",
        lambda n: 'x = f"""' + f"{_PROSE} {{{{a}}}}\n" * n + _format_definition(0) + '{b}"""',
    ),
    "Python, an f-string with a field on each line": (
        ".py",
        lambda n: 'x = f"""' + f"{_PROSE} {{a}}\n" * n + _format_definition(0) + '"""',
    ),
    "Python, a prompt built with +=": (
        ".py",
        lambda n: f"x = {_format_definition(0)!r}\n" + f"x += {_PROSE!r}\n" * n,
    ),
    "JavaScript, strings on one line": (
        ".js",
        lambda n: f"{_make_string_list(n)}; y = {_format_definition(0)!r}",
    ),
    "JavaScript, definitions joined with +": (
        ".js",
        lambda n: "x = " + " +\n".join(repr(_format_definition(index)) for index in range(n)),
    ),
    "Notebook, a finding in each cell": (".ipynb", _make_notebook),
}


def run_benchmark(directory: Path) -> None:
    rows = []
    for name, (extension, build) in _FILES.items():
        paths = [directory / f"program_{size}{extension}" for size in _SIZES]
        for path, size in zip(paths, _SIZES, strict=True):
            path.write_text(build(size), "utf-8")
        commands = ([CLI_PATH, "check", path] for path in paths)
        small, large = measure_processes(*commands, repeats=2, statuses=(0, 1))
        megabytes = f"{paths[1].stat().st_size / 1e6:.2f} MB"
        rows.append((name, megabytes, small, large, f"{large.seconds / small.seconds:.1f}x"))
    heading = ("Input", "Its larger size", "A tenth", "The whole", "Time, with start-up")
    print_table("check on source code", heading, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        run_benchmark(Path(temporary))
