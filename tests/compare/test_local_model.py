"""End-to-end runs against a real model on loopback, if TOOL_MIGRATE_LOCAL_URL is set.

A small model says nothing about the formats, so only the structure of the report is asserted.
"""

import os
from urllib.parse import urlsplit

import pytest

from tests.compare.harness import get_mode_totals, run_command
from tests.support.command import write_files
from tests.support.paths import FIXTURES, read_shared_records

URL = os.environ.get("TOOL_MIGRATE_LOCAL_URL", "")
pytestmark = pytest.mark.skipif(
    urlsplit(URL).hostname != "127.0.0.1", reason="needs a model on loopback"
)


def run_compare(suite, directory):
    options = [
        "--base-url",
        URL,
        "--model",
        "local",
        "--repeats",
        1,
        "--concurrency",
        1,
        "--max-steps",
        4,
    ]
    outcome = run_command(
        "compare",
        suite,
        *options,
        "--out",
        directory,
        "--format",
        "json",
        ANTHROPIC_API_KEY="dummy",
    )
    assert get_mode_totals(outcome, "runs") == (len(outcome.json["cases"]),) * 2
    assert (get_mode_totals(outcome, "errors"), all(get_mode_totals(outcome, "output_tokens"))) == (
        (0, 0),
        True,
    )
    return outcome


@pytest.mark.parametrize("name", ["weather", "stocks", "calculator"])
def test_fixtures_run(tmp_path, name):
    cases = run_compare(FIXTURES / f"suites/{name}.yaml", tmp_path).json["cases"]
    assert any(run["calls"] for case in cases for run in case["legacy"] + case["native"])


def test_real_cases_run(tmp_path):
    def build_expected_call(call):
        accepted = {key: {"one_of": values} for key, values in call["input"].items()}
        optional = [key for key, values in call["input"].items() if "" in values]
        return {"name": call["name"], "input": accepted, "optional": optional}

    cases = [
        {
            "name": row["id"],
            "tools": row["tools"],
            "turns": row["question"],
            "expect": {"calls": list(map(build_expected_call, row["calls"])), "order": "any"},
        }
        for row in read_shared_records("data/bfcl/answers.jsonl")[::20]
    ]
    run_compare(
        write_files(tmp_path, {"suite.json": {"max_tokens": 150, "cases": cases}}) / "suite.json",
        tmp_path / "run",
    )
