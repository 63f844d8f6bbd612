"""Queries git for the files that are tracked, ignored or restorable."""

import os
from typing import NamedTuple
lazy import subprocess

from migrate.files.discovery.ignore_rules import (
    IgnoreRule,
    is_path_or_ancestor_ignored,
    iter_ancestors,
    load_ignore_file,
)

# A git hook inherits these for its repository, which may differ from the queried one.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class RestoreBlocker(NamedTuple):
    """Why git could not undo an edit: `reason` continues "this file", and `remedy` is a clause."""

    reason: str
    remedy: str = "Commit it"


class _FileStates(NamedTuple):
    watched: set[str]
    changed: set[str]


class _GitError(Exception):
    """git is not installed, or failed with this message."""


def find_repository_root(directory: str) -> str | None:
    """Return the root of the repository that contains the absolute `directory`, if any."""
    candidates = (directory, *iter_ancestors(directory))
    return next(
        (candidate for candidate in candidates if os.path.exists(os.path.join(candidate, ".git"))),
        None,
    )


def list_git_files(directory: str) -> list[str] | None:
    """Return the relative paths under `directory` that git tracks or would add.

    A submodule or a nested repository is one entry. Return `None` if git fails, or if it ignores
    `directory` itself, since a user who names that directory expects its files to be read.
    """
    real_path = os.path.realpath(directory)
    root = find_repository_root(real_path)
    if root is None:
        return None
    parent, name = os.path.split(real_path)
    if root != real_path and _try_git(parent, "check-ignore", "--no-index", f"./{name}"):
        return None
    return _list_entries(real_path, "ls-files", "--cached", "--others", "--exclude-standard")


def is_excluded_from_commits(path: str) -> bool:
    """Return whether `git add` skips the file at the absolute `path`: it is ignored and untracked.

    If git can't be run in that directory, the ignore files alone decide.
    """
    directory, name = os.path.split(path)
    if _try_git(directory, "check-ignore", f"./{name}") is not None:
        return True
    return _try_git(directory, "rev-parse") is None and GitState().is_ignored(path)


def list_ignored_entries(directory: str) -> list[str]:
    """Return the untracked paths under `directory` that git ignores. A directory is one entry."""
    options = ("--others", "--ignored", "--exclude-standard", "--directory")
    return _list_entries(directory, "ls-files", *options) or []


def load_inherited_rules(directory: str) -> list[IgnoreRule]:
    """Return the ignore rules that the absolute `directory` inherits in its repository."""
    if (root := find_repository_root(directory)) is None:
        return []
    rules = load_ignore_file(root, locate_exclude_file(root))
    for ancestor in reversed(
        [parent for parent in iter_ancestors(directory) if parent.startswith(root)]
    ):
        rules += load_ignore_file(ancestor)
    return rules


class GitState:
    """A cache of each repository's state at the first query, for one command."""

    def __init__(self) -> None:
        self._file_states: dict[str, _FileStates | _GitError] = {}
        self._user_rules: dict[str, list[IgnoreRule]] = {}
        self._rules: dict[str, list[IgnoreRule]] = {}

    def find_restore_blocker(self, path: str) -> RestoreBlocker | None:
        """Return why git could not undo an edit of the file at `path`, or `None` if it could."""
        file = os.path.realpath(path)
        root = find_repository_root(os.path.dirname(file))
        if root is None:
            return RestoreBlocker("is not in a git repository")
        if root not in self._file_states:
            try:
                self._file_states[root] = _read_file_states(root)
            except _GitError as error:
                self._file_states[root] = error
        states = self._file_states[root]
        if isinstance(states, _GitError):
            reason = f"is in a repository that git could not read ({states})"
            return RestoreBlocker(reason, "Make `git status` work there")
        name = os.path.relpath(file, root).replace(os.sep, "/")
        if name in states.changed:
            return RestoreBlocker("has changes that are not committed")
        if name not in states.watched:
            return RestoreBlocker("is not tracked and watched by git")
        return None

    def is_ignored(self, path: str) -> bool:
        """Return whether git would ignore a new file at `path`."""
        file = os.path.abspath(path)
        if (directory := os.path.dirname(file)) not in self._rules:
            self._rules[directory] = self._load_rules(directory)
        return is_path_or_ancestor_ignored(self._rules[directory], file)

    def _load_rules(self, directory: str) -> list[IgnoreRule]:
        if (root := find_repository_root(directory)) is None:
            return []
        if root not in self._user_rules:
            self._user_rules[root] = load_ignore_file(root, _locate_global_excludes(root))
        return (
            self._user_rules[root] + load_inherited_rules(directory) + load_ignore_file(directory)
        )


def locate_exclude_file(root: str) -> str:
    """Return what `git rev-parse --git-path info/exclude` gives in `root`, without needing git."""
    directory = os.path.join(root, ".git")
    # In a linked worktree or a submodule, `.git` is a file with the path of the real directory.
    if target := _read_path_file(directory):
        directory = os.path.join(root, target.removeprefix("gitdir: "))
    common_directory = _read_path_file(os.path.join(directory, "commondir"))
    return os.path.join(directory, common_directory, "info", "exclude")


def _read_path_file(path: str) -> str:
    """Return the path that is stored in the file at `path`, or `""` if it can't be read."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).rstrip("\r\n")
    except OSError:
        return ""


def _locate_global_excludes(root: str) -> str:
    if configured := _try_git(root, "config", "--path", "--get", "core.excludesFile"):
        return configured.removesuffix("\n")
    config_directory = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.abspath(os.path.join(config_directory, "git", "ignore"))


def _read_file_states(root: str) -> _FileStates:
    """Return the state of the tracked files of the repository at `root`. Raise `_GitError`."""
    tracked = _run_git(root, "ls-files", "-v", "-z").split("\0")
    status = _run_git(root, "status", "--porcelain", "--no-renames", "--untracked-files=no", "-z")
    # Only the tag H means that git checks a file for changes. Others are assumed unchanged.
    watched = {entry[2:] for entry in tracked if entry.startswith("H ")}
    return _FileStates(watched, {entry[3:] for entry in status.split("\0")})


def _list_entries(directory: str, *arguments: str) -> list[str] | None:
    output = _try_git(directory, *arguments, "-z")
    return None if output is None else output.split("\0")[:-1]


def _try_git(directory: str, *arguments: str) -> str | None:
    """Return the output of git with `arguments` in `directory`, or `None` if it fails."""
    try:
        return _run_git(directory, *arguments)
    except _GitError:
        return None


def _run_git(directory: str, *arguments: str) -> str:
    """Run git with `arguments` in `directory` and return its output. Raise `_GitError`."""
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    environment = {
        name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES
    }
    try:
        process = subprocess.run(command, cwd=directory, env=environment, capture_output=True)
    except OSError as error:
        raise _GitError(f"git could not be started: {error.strerror}") from None
    if process.returncode:
        message = " ".join(os.fsdecode(process.stderr).split())
        raise _GitError(message or f"git exited with status {process.returncode}")
    return os.fsdecode(process.stdout)
