"""Helpers that run the CLI, and create and inspect its working directories."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from migrate.cli import main

COMMAND = [sys.executable, "-m", "migrate"]


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def run_cli(*arguments, cwd=None, stdin="", command=COMMAND, **options):
    """Run the CLI with `arguments` in a subprocess, and assert that it prints no traceback."""
    data = stdin if isinstance(stdin, bytes) else stdin.encode()
    completed = subprocess.run(
        [*command, *map(str, arguments)],
        cwd=cwd,
        input=data,
        capture_output=True,
        timeout=300,
        **options,
    )
    result = CommandResult(
        completed.returncode, completed.stdout.decode(), completed.stderr.decode()
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result


def run_cli_in_process(*arguments, cwd=None, env=None):
    """Run the CLI with `arguments` in this process, which avoids the interpreter's start-up."""
    with ExitStack() as cleanup:
        # The CLI installs a SIGTERM handler and never restores the previous one.
        cleanup.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        if cwd:
            cleanup.enter_context(pytest.MonkeyPatch.context()).chdir(cwd)
        completed = CliRunner().invoke(
            main, [*map(str, arguments)], env=env, catch_exceptions=False
        )
    return CommandResult(completed.exit_code, completed.stdout, completed.stderr)


def write_files(directory, files):
    """Write `files`, a map from path to text, bytes or JSON data, and return `directory`."""
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content, indent=2) + "\n"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def snapshot_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in sorted(files)}


def run_git(directory, *arguments, **options):
    identity = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "core.autocrlf=false",
    ]
    subprocess.run(
        ["git", *identity, *arguments], cwd=directory, check=True, capture_output=True, **options
    )


def commit_all(directory):
    run_git(directory, "init")
    run_git(directory, "add", "-A")
    run_git(directory, "commit", "-m", "Save")
    return directory


def format_locations(result):
    """Format each finding in the `check --format json` `result` as `path:line:column rule`."""
    return [
        f"{finding['path']}:{finding['line']}:{finding['column']} {finding['rule']}"
        for finding in result.json
    ]
