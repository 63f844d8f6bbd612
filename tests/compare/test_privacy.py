"""File modes and credential redaction in the run directory."""

import json
import os
import sys

import pytest

from tests.compare.harness import (
    ENVIRONMENT,
    build_arguments,
    build_suite,
    reply_correctly,
    run_command,
    run_compare,
    write_suite,
)
from tests.compare.server import Failure, Server
from tests.support.builders import NATIVE_REQUEST, make_assistant_message
from tests.support.command import commit_all, run_cli, run_git, snapshot_files, write_files

TOKEN = "dummy-token-of-an-mcp-server"
POSIX_ONLY = pytest.mark.skipif(os.name != "posix", reason="needs file modes and limits")


def create_settings(token):
    server = {"type": "url", "name": "crm", "url": "https://crm.invalid/mcp"}
    return {"mcp_servers": [server | {"authorization_token": token}]}


def create_log(token):
    messages = [*NATIVE_REQUEST["messages"][:1], make_assistant_message("Hello.")]
    return json.dumps(NATIVE_REQUEST | create_settings(token) | {"messages": messages}) + "\n"


@POSIX_ONLY
@pytest.mark.parametrize("output", ["default", "new/nested", "empty", "shared"])
def test_run_is_owner_only_and_never_staged(tmp_path, output):
    commit_all(write_suite(tmp_path, build_suite(), **{"shared/notes.txt": ""}))
    (tmp_path / "empty").mkdir()
    shared_mode, initial_files = (tmp_path / "shared").stat().st_mode, snapshot_files(tmp_path)
    options = () if output == "default" else ("--out", output)
    with Server(reply_correctly) as server:
        arguments = "compare", "suite.json", "--batch", "--base-url", server.url, *options
        run_cli(*arguments, cwd=tmp_path, env=os.environ | ENVIRONMENT, umask=0o022)
    files = [tmp_path / name for name in snapshot_files(tmp_path).keys() - initial_files.keys()]
    assert {"report.html", "runs.jsonl", "batches.jsonl"} <= {path.name for path in files}
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    assert files[0].parent.stat().st_mode == (shared_mode if output == "shared" else 0o40700)
    run_git(tmp_path, "add", "-A")
    run_git(tmp_path, "diff", "--cached", "--exit-code")


@pytest.mark.parametrize(
    "script", [reply_correctly, lambda request: Failure(400, f"crm rejected {TOKEN}")]
)
def test_token_is_sent_but_never_stored_or_shown(tmp_path, script):
    data = build_suite(settings=create_settings(TOKEN))
    outcome, requests = run_compare(tmp_path, data, script)
    assert {body["mcp_servers"][0]["authorization_token"] for body in requests} == {TOKEN}
    preview, _ = run_compare(tmp_path, data, script, "--dry-run")
    stored = snapshot_files(tmp_path / "run")
    assert "report.html" in stored
    assert TOKEN not in f"{stored}{outcome}{preview}"


def test_run_with_token_resumes_without_repeated_requests(tmp_path):
    write_suite(tmp_path, build_suite(settings=create_settings(TOKEN)))
    with Server(reply_correctly) as server:
        for _ in range(2):
            run_command(*build_arguments(tmp_path, server))
    assert len(server.requests) == 4


@pytest.mark.parametrize("case", [{"log": "log.jsonl"}, None], ids=["log", "settings"])
def test_redacted_token_is_never_sent(tmp_path, case):
    write_files(tmp_path, {"log.jsonl": create_log("[redacted]")})
    data = {"cases": [case]} if case else build_suite(settings=create_settings("[redacted]"))
    outcome, requests = run_compare(tmp_path, data)
    assert (outcome.status, "redacted credential" in outcome.stderr, requests) == (2, True, [])


def test_settings_replace_redacted_token(tmp_path):
    write_files(tmp_path, {"log.jsonl": create_log("[redacted]")})
    data = {"cases": [{"log": "log.jsonl"}], "settings": create_settings(TOKEN)}
    _, requests = run_compare(tmp_path, data, lambda request: "Hello.")
    assert {body["mcp_servers"][0]["authorization_token"] for body in requests} == {TOKEN}


@POSIX_ONLY
@pytest.mark.parametrize(
    ("size_limit", "name"),
    [(100, "tool-migrate-run.json"), (4000, "runs.jsonl"), (20_000, "report.html")],
)
def test_failed_write_names_its_file_and_run_resumes(tmp_path, size_limit, name):
    limited = (
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size_limit},) * 2)\n"
        "from migrate.__main__ import main; main()"
    )
    with Server(reply_correctly) as server:
        arguments = build_arguments(write_suite(tmp_path, build_suite(repeats=4)), server)
        command = [sys.executable, "-B", "-c", limited]
        outcome = run_cli(*arguments, command=command, env=os.environ | ENVIRONMENT)
        assert (outcome.status, f"{name} can't be written: File too large" in outcome.stderr) == (
            2,
            True,
        )
        assert run_command(*arguments).json["modes"]["native"]["passed"] == 4
