"""`run --record` keeps the program's standard output beside the recording."""

import os
import stat
import subprocess
import sys

import pytest

from tests.support.command import COMMAND, commit_all, run_cli, write_files
from tests.support.paths import FIXTURES
from tests.support.upstream import make_isolated_environment

KEY = "sk-ant-a-dummy-key-for-tests"
PROGRAM = f"""
import os, runpy, sys
print("terminal:", sys.stdout.isatty(), os.environ["SERVICE_API_KEY"], flush=True)
sys.path.append({str(FIXTURES / "program")!r})
runpy.run_path({str(FIXTURES / "program/before.py")!r}, run_name="__main__")
"""
ARGUMENTS = ["run", "--replay", FIXTURES / "program/traffic.jsonl", "--record", "t.jsonl", "--"]
ARGUMENTS += [sys.executable, "-c", PROGRAM]


@pytest.fixture
def environment(tmp_path_factory):
    return make_isolated_environment(tmp_path_factory.mktemp("home")) | {"SERVICE_API_KEY": KEY}


def test_output_is_shown_and_saved_privately_without_credentials(tmp_path, environment):
    commit_all(write_files(tmp_path, {"README.md": "Trains"}))
    result = run_cli(*ARGUMENTS, cwd=tmp_path, env=environment)
    path = tmp_path / "t.output.txt"
    assert (result.status, KEY in result.stdout, "09:14" in result.stdout) == (0, True, True)
    assert path.read_text() == result.stdout.replace(KEY, "[redacted]")
    assert sys.platform == "win32" or stat.S_IMODE(path.stat().st_mode) == 0o600
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path) == b""


def test_credentials_in_the_programs_code_are_redacted(tmp_path, environment):
    program = """
import json, os, urllib.error, urllib.request
key, token = "a-key-in-the-code", "a-token-in-the-code"
body = json.dumps({"mcp_servers": [{"authorization_token": token}]}).encode()
url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
try:
    urllib.request.urlopen(urllib.request.Request(url, body, {"x-api-key": key}))
except urllib.error.HTTPError:
    print(key, token)
"""
    run_cli(*ARGUMENTS[:-1], program, cwd=tmp_path, env=environment)
    assert (tmp_path / "t.output.txt").read_text() == "[redacted] [redacted]\n"


def test_output_is_appended_to_until_the_recording_is_new(tmp_path, environment):
    def record_and_count_runs():
        run_cli(*ARGUMENTS, cwd=tmp_path, env=environment)
        return (tmp_path / "t.output.txt").read_text().count("terminal: False")

    assert [record_and_count_runs(), record_and_count_runs()] == [1, 2]
    (tmp_path / "t.jsonl").unlink()
    assert record_and_count_runs() == 1


def test_output_that_cannot_be_saved_fails_the_run(tmp_path, environment):
    (tmp_path / "t.output.txt").mkdir()
    result = run_cli(*ARGUMENTS, cwd=tmp_path, env=environment)
    assert (result.status, "could not be saved in t.output.txt" in result.stderr) == (1, True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminals")
def test_the_program_keeps_its_terminal(tmp_path, environment):
    controller, terminal = os.openpty()
    with open(controller, "rb", buffering=0) as screen, open(terminal, "wb") as stdout:
        command = [*COMMAND, *map(str, ARGUMENTS)]
        subprocess.run(command, cwd=tmp_path, env=environment, stdout=stdout, check=True)
        assert screen.read(4096).startswith(f"terminal: True {KEY}\r\n".encode())
    assert (tmp_path / "t.output.txt").read_bytes().startswith(b"terminal: True [redacted]\n")
