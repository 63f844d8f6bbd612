import sys

import pytest

from migrate.files.discovery.git import GitState
from migrate.files.discovery.prefilter import LEGACY
from migrate.files.discovery.walk import FileSearch
from tests.lint.check_command import run_check
from tests.support.builders import PROMPT, make_tool, parametrize_cases
from tests.support.command import commit_all, run_git, write_files


@pytest.fixture(params=["a repository", "a plain directory"])
def project(request, tmp_path):
    if request.param == "a repository":
        run_git(tmp_path, "init")
    return tmp_path


def list_reported_paths(directory, *arguments):
    return sorted({finding["path"] for finding in run_check(directory, *arguments).json})


def write_prompts(directory, *names):
    return write_files(directory, dict.fromkeys(names, PROMPT))


def test_ignored_and_installed_files_are_skipped(project):
    selected = ["a.txt", "logs/keep.log.txt", "sub/b.txt", "utf16.txt", "vast.txt"]
    ignored = ["build/a.txt", "logs/a.log.txt", "sub/c.txt"]
    write_prompts(
        project, *selected, *ignored, "env/a.txt", "node_modules/a.txt", "old/a.txt", "x.md"
    )
    write_files(
        project,
        {
            ".gitignore": "\ufeff/build/\r\n*.log.txt\r\n!keep.log.txt\r\n\\\r\n",
            "sub/.gitignore": "c.txt",
            "env/pyvenv.cfg": "",
            "tool-migrate.toml": 'exclude = ["old"]',
            "utf16.txt": PROMPT.encode("utf-16"),
            "vast.txt": "word\n" * 300_000 + PROMPT,
        },
    )
    assert list_reported_paths(project, "--exclude", "*.md") == selected
    named = ["a.txt", "env/a.txt", "node_modules/a.txt", "old/a.txt"]
    assert list_reported_paths(project, *named) == named
    assert list_reported_paths(project, *named, "--force-exclude") == ["a.txt"]


@pytest.mark.filterwarnings("error")
@parametrize_cases(
    "patterns, expected",
    {
        "allow list": ("*\n!*/\n!*.txt", ["a/1.txt", "a/b/c.txt"]),
        "character class": ("[[:digit:]].txt", ["a/b/c.txt", "b.md"]),
        "re-included directory": ("a\n!a/", ["a/1.txt", "a/b/c.txt", "b.md"]),
        "file in an ignored directory": ("b/\n!c.txt", ["a/1.txt", "b.md"]),
        "one level": ("a/*\n!a/b", ["a/b/c.txt", "b.md"]),
        "only directories": ("b*/", ["a/1.txt", "b.md"]),
    },
)
def test_gitignore_means_the_same_without_git(project, patterns, expected):
    write_files(write_prompts(project, "a/1.txt", "a/b/c.txt", "b.md"), {".gitignore": patterns})
    assert list_reported_paths(project) == expected


def test_tracked_files_count_even_if_ignored_and_deleted_ones_do_not(tmp_path):
    commit_all(write_prompts(tmp_path, "prompts/a.txt", "gone.txt"))
    write_files(write_prompts(tmp_path, "prompts/new.txt"), {".gitignore": "prompts/"})
    (tmp_path / "gone.txt").unlink()
    assert list_reported_paths(tmp_path) == ["prompts/a.txt"]


def test_nested_repository_has_separate_ignore_rules(tmp_path):
    commit_all(write_prompts(tmp_path / "tracked", "a.txt"))
    commit_all(write_files(tmp_path, {".gitignore": "*.txt"}))
    write_prompts(tmp_path, "a.txt", "tracked/b.txt", "untracked/a.txt")
    run_git(tmp_path / "untracked", "init")
    assert list_reported_paths(tmp_path) == ["tracked/a.txt", "tracked/b.txt", "untracked/a.txt"]


def test_directory_inherits_ignore_rules_unless_it_is_ignored(tmp_path):
    write_files(
        write_prompts(tmp_path, "sub/a.txt", "sub/b.txt", "out/b.txt"), {".gitignore": "b.txt\nout"}
    )
    run_git(tmp_path, "init")
    assert list_reported_paths(tmp_path, "sub") == ["sub/a.txt"]
    named = ("sub", "sub/b.txt", "sub/a.txt", "out")
    assert list_reported_paths(tmp_path, *named) == ["out/b.txt", "sub/a.txt", "sub/b.txt"]
    assert "3 files seen" in run_check(tmp_path, *named).stderr


def test_git_location_variables_are_not_inherited(tmp_path, monkeypatch):
    commit_all(write_prompts(tmp_path, "sub/a.txt"))
    write_files(tmp_path, {".gitignore": "*.txt"})
    monkeypatch.setenv("GIT_DIR", ".git")
    assert list_reported_paths(tmp_path, "sub") == ["sub/a.txt"]


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_links_are_not_followed(project):
    write_prompts(project, "outside/a.txt", "tree/own.txt")
    for name, target in {"file.txt": "outside/a.txt", "folder": "outside", "loop": "tree"}.items():
        (project / "tree" / name).symlink_to(project / target)
    assert list_reported_paths(project / "tree") == ["own.txt"]
    assert "4 files seen, 3 skipped (symbolic link" in run_check(project / "tree").stderr


def test_skipped_files_are_counted_and_named_on_request(project):
    write_files(project, {"a.json": make_tool(), "b.txt": "Hi", "c.png": b"\0", "d.md": PROMPT})
    totals = (
        "All checks passed on 1 file. 4 files seen, 3 skipped "
        "(no sign of tool use: 1, binary: 1, excluded: 1)."
    )
    assert run_check(project, "--exclude", "*.md").stderr.splitlines() == [totals]
    assert run_check(project, "--exclude", "*.md", "--verbose").stderr.splitlines() == [
        "Skipped b.txt: no sign of tool use",
        "Skipped c.png: binary",
        "Skipped d.md: excluded",
        totals,
    ]


def test_empty_input_is_not_reported_as_passing(project):
    assert run_check(project).stderr == "Found no file to check. 0 files seen, 0 skipped.\n"


def test_ignored_prompts_can_be_listed(tmp_path, monkeypatch):
    write_prompts(tmp_path, "a.txt", "b.txt", "out/c.txt", "node_modules/d.txt")
    run_git(
        write_files(tmp_path, {".gitignore": "b.txt\nout\nnode_modules", "out/e.txt": "Hi"}), "init"
    )
    monkeypatch.chdir(tmp_path)
    paths = FileSearch(lambda path: LEGACY).list_ignored_files(["."])
    assert [path.replace("\\", "/") for path in paths] == ["b.txt", "out/c.txt"]


def test_global_excludes_file_is_applied(tmp_path):
    run_git(write_files(tmp_path, {"mine": "*.json\nout/", ".gitignore": "!b.json"}), "init")
    run_git(tmp_path, "config", "core.excludesFile", str(tmp_path / "mine"))
    names = ["a.json", "b.json", "out/c.txt", "d.txt"]
    assert [name for name in names if GitState().is_ignored(str(tmp_path / name))] == [
        "a.json",
        "out/c.txt",
    ]


def test_git_state_is_cached_per_instance(tmp_path):
    path, state = str(commit_all(write_prompts(tmp_path, "a.txt")) / "a.txt"), GitState()
    assert state.find_restore_blocker(path) is None
    write_files(tmp_path, {"a.txt": "Changed"})
    assert state.find_restore_blocker(path) is None
    assert GitState().find_restore_blocker(path).reason == "has changes that are not committed"
