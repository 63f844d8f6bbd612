"""No output format passes a user's control characters or CI commands to a log."""

import json
import re

import pytest

from tests.compare.harness import (
    EXPECT,
    build_suite,
    create_wrong_argument_script,
    run_command,
    run_compare,
)
from tests.support.builders import PROMPT
from tests.support.command import run_cli_in_process, write_files

TEXT = "a\x9b2J\u202eb\u2066\x7f ##[error]c\n::error::d"
UNSAFE = re.compile(r"(?m)[\x7f-\x9f\u202a-\u202e\u2066-\u2069]|##\[|^\s*::error::")


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("controls")
    cases = [{"name": TEXT, "turns": [TEXT], "expect": EXPECT}]
    run_compare(
        directory,
        build_suite(responses={"act": TEXT}, cases=cases),
        create_wrong_argument_script("native", TEXT),
    )
    return directory / "run"


@pytest.mark.parametrize("format_name", ["text", "json", "markdown", "html", "junit"])
def test_a_report_has_no_control_character(run_directory, format_name):
    report = run_command("report", run_directory, "--format", format_name).stdout
    assert "2J" in report
    assert UNSAFE.findall(report) == []


@pytest.mark.parametrize("format_name", ["text", "json", "github", "sarif", "junit"])
def test_findings_have_no_control_character(tmp_path, format_name):
    write_files(tmp_path, {"a\x9b2J\u202e ##[error].txt": PROMPT})
    output = run_cli_in_process("check", ".", "--format", format_name, cwd=tmp_path).stdout
    assert "2J" in output
    assert UNSAFE.findall(output) == []


def test_json_keeps_the_value_that_it_escapes(run_directory):
    report = json.loads(run_command("report", run_directory, "--format", "json").stdout)
    assert report["cases"][0]["name"] == TEXT
