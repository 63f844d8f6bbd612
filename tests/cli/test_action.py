"""The script of the GitHub action."""

import os
import subprocess
import sys

import pytest
import yaml

from tests.support.environments import require_program
from tests.support.paths import ROOT

SETUP_STEP, CHECK_STEP = yaml.safe_load((ROOT / "action.yml").read_bytes())["runs"]["steps"]


@pytest.mark.skipif(sys.platform == "win32", reason="The stub command is a shell script")
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("prompts --strict", ["prompts", "--strict"]),
        ("prompts\n--strict\n", ["prompts", "--strict"]),
        ("'my prompts' * $HOME", ["my prompts", "*", "$HOME"]),
    ],
)
def test_every_argument_reaches_check(tmp_path, arguments, expected):
    stub = tmp_path / "tool-migrate"
    stub.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\nexit 1\n')
    stub.chmod(0o755)
    process = subprocess.run(
        [require_program("bash"), "-eo", "pipefail", "-c", CHECK_STEP["run"].splitlines()[-1]],
        env={"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "ARGS": arguments},
        capture_output=True,
        text=True,
    )
    assert process.stdout.splitlines() == ["check", "--format", "github", *expected]
    assert process.returncode != 0


def test_the_action_uses_the_python_of_the_project():
    assert SETUP_STEP["with"]["python-version"] == (ROOT / ".python-version").read_text().strip()
