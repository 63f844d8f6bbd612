"""`--write` in worktrees, in repositories that git refuses to read, and after a kill."""

import os
import subprocess
import sys

import pytest

from tests.support.builders import PROMPT
from tests.support.command import commit_all, run_cli, run_git, snapshot_files, write_files


def test_a_worktree_uses_the_exclude_file_of_its_clone(tmp_path):
    clone = commit_all(write_files(tmp_path / "clone", {"agent.txt": PROMPT}))
    write_files(clone, {".git/info/exclude": "*.json\n"})
    run_git(clone, "worktree", "add", "../worktree")
    result = run_cli("convert", ".", "--write", cwd=tmp_path / "worktree")
    assert "Git ignores agent.tools.json" in result.stderr


def test_the_error_of_git_is_shown_when_it_refuses_a_repository(tmp_path):
    commit_all(write_files(tmp_path, {"agent.txt": PROMPT}))
    environment = os.environ | {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "LC_ALL": "C"}
    result = run_cli("convert", "agent.txt", "--write", cwd=tmp_path, env=environment)
    assert (result.status, snapshot_files(tmp_path)) == (1, {"agent.txt": PROMPT.encode()})
    assert "safe.directory" in result.stderr
    assert "Commit it" not in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows can't probe a process with a signal")
def test_a_rerun_deletes_only_the_drafts_of_processes_that_have_ended(tmp_path):
    commit_all(write_files(tmp_path, {"agent.txt": PROMPT}))
    with subprocess.Popen([sys.executable, "-c", ""]) as ended_process:
        pass
    abandoned = f".agent.txt.{ended_process.pid}-0a1b2c3d.tool-migrate-tmp"
    active = f".other.txt.{os.getpid()}-0a1b2c3d.tool-migrate-tmp"
    write_files(tmp_path, {abandoned: "Be br", active: "Be"})
    assert run_cli("convert", "agent.txt", "--write", cwd=tmp_path).status == 0
    assert set(snapshot_files(tmp_path)) == {"agent.txt", "agent.tools.json", active}
