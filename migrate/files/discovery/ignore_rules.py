"""Patterns in .gitignore syntax, for `--exclude` and for directories that git can't list."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

lazy from pathspec import GitIgnoreSpec

# git supports POSIX character classes, and pathspec doesn't.
_POSIX_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:blank:]": " \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:space:]": " \t\r\n",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}


class IgnoreRule(NamedTuple):
    """A pattern, relative to the absolute `directory`, which ends in a separator."""

    directory: str
    regex: re.Pattern[str]
    ignores: bool
    is_directory_only: bool


def compile_ignore_rules(directory: str, lines: Iterable[str]) -> list[IgnoreRule]:
    """Compile the patterns in `lines`, which are relative to `directory`."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    if not lines:
        return []
    base = os.path.join(os.path.abspath(directory), "")
    rules = []
    for line in lines:
        is_directory_only = line.rstrip().endswith("/")
        glob = line.rstrip().removesuffix("/") if is_directory_only else line
        glob = re.sub(r"\[:\w+:\]", lambda name: _POSIX_CLASSES.get(name[0], ""), glob)
        try:
            compiled = GitIgnoreSpec.from_lines([glob]).patterns
        except ValueError, re.error:  # git also skips an invalid pattern.
            continue
        rules += [
            IgnoreRule(base, pattern.regex, bool(pattern.include), is_directory_only)
            for pattern in compiled
            if isinstance(pattern.regex, re.Pattern)
        ]
    return rules


def load_ignore_file(directory: str, path: str = ".gitignore") -> list[IgnoreRule]:
    """Return the rules for `directory` in the file at `path`, which may be relative to it."""
    try:
        with open(os.path.join(directory, path), encoding="utf-8-sig", errors="replace") as file:
            return compile_ignore_rules(directory, file.read().splitlines())
    except OSError:
        return []


def is_path_ignored(rules: Sequence[IgnoreRule], path: str, *, is_directory: bool = False) -> bool:
    """Return whether the last of `rules` that matches the absolute `path` itself ignores it."""
    for rule in reversed(rules):
        if path.startswith(rule.directory) and (is_directory or not rule.is_directory_only):
            match = rule.regex.search(path[len(rule.directory) :].replace(os.sep, "/"))
            # pathspec's only group matches if the pattern matched just an ancestor of the path.
            if match and match.lastindex is None:
                return rule.ignores
    return False


def is_path_or_ancestor_ignored(
    rules: Sequence[IgnoreRule], path: str, *, is_directory: bool = False
) -> bool:
    """Return whether `rules` ignore the absolute `path` or one of its ancestors."""
    if not rules:
        return False
    return is_path_ignored(rules, path, is_directory=is_directory) or any(
        is_path_ignored(rules, directory, is_directory=True) for directory in iter_ancestors(path)
    )


def iter_ancestors(path: str) -> Iterator[str]:
    """Yield the ancestors of `path`, innermost first, without the slow import of pathlib."""
    while (directory := os.path.dirname(path)) != path:
        yield (path := directory)
