"""`convert` and `check` read what `run --record` writes."""

import json

import pytest

from tests.support.command import run_cli, write_files
from tests.support.paths import FIXTURES

RECORDING = (FIXTURES / "program/traffic.jsonl").read_text(encoding="utf-8")


@pytest.mark.parametrize("kept_length", [40, 900])
def test_truncated_line_is_skipped_with_a_warning(tmp_path, kept_length):
    write_files(
        tmp_path, {"whole.jsonl": RECORDING, "cut.jsonl": RECORDING + RECORDING[:kept_length]}
    )
    complete, truncated = (
        run_cli("convert", name, "--only", "tools", cwd=tmp_path)
        for name in ("whole.jsonl", "cut.jsonl")
    )
    assert (truncated.status, json.loads(truncated.stdout)) == (0, json.loads(complete.stdout))
    assert "[cut-exchange]" in truncated.stderr
    assert run_cli("check", "--allow-legacy", "cut.jsonl", cwd=tmp_path).status == 0


def test_check_reports_a_recording(tmp_path):
    result = run_cli(
        "check", "--format", "json", cwd=write_files(tmp_path, {"traffic.jsonl": RECORDING})
    )
    assert [finding["rule"] for finding in json.loads(result.stdout)].count("legacy-recording") == 1
