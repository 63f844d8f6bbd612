"""Input past a limit is refused by a process that has little memory and little time."""

import sys

import pytest

from tests.support.builders import parametrize_cases
from tests.support.command import run_cli, write_files

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space"),
    pytest.mark.parametrize("command", ["convert", "check"]),
]

MIB = 2**20
DEFINITION = "<tool_description><tool_name>a</tool_name><parameters><parameter><name>b</name>"


def run_with_limits(*arguments, megabytes=300, **options):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes * MIB, megabytes * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    outcome = run_cli(*arguments, "--jobs", 1, preexec_fn=cap, **options)
    assert outcome.status == 1
    return outcome.stdout + outcome.stderr


@parametrize_cases(
    "name, content, limit",
    {
        "JSON, just past": ("a.json", "[" * 201 + "]" * 201, "200 levels"),
        "JSON": ("a.json", "[" * 100_000, "200 levels"),
        "a JSON line": ("a.jsonl", "[" * 100_000, "200 levels"),
        "YAML": ("a.yaml", "[" * 100_000, "200 levels"),
        "a definition": ("a.txt", DEFINITION + "<items>" * 100_000, "200 levels"),
        "aliases": (
            "a.yaml",
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "256 MiB",
        ),
    },
)
def test_a_small_file_that_is_too_deep_or_expands(tmp_path, command, name, content, limit):
    assert f"limit of {limit}" in run_with_limits(
        command, name, cwd=write_files(tmp_path, {name: content})
    )


def test_a_large_file_is_refused_unread(tmp_path, command):
    with (tmp_path / "a.txt").open("wb") as file:
        file.truncate(1024 * MIB)
    assert "limit of 256 MiB" in run_with_limits(command, tmp_path / "a.txt")


def test_a_long_line_is_refused_and_the_next_is_read(tmp_path, command):
    log = tmp_path / "a.jsonl"
    with log.open("w") as file:
        file.writelines([*["x" * MIB] * 257, f'\n"{DEFINITION}\n'])
    output = run_with_limits(command, log, megabytes=600)
    log.unlink()
    assert "limit of 256 MiB" in output
    assert "a.jsonl:2:" in output
