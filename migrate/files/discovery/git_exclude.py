"""Adds private files to a clone's `info/exclude`, so that `git add` skips them."""

import os
from pathlib import Path

from migrate.files.discovery.git import (
    find_repository_root,
    is_excluded_from_commits,
    locate_exclude_file,
)

# A pattern can't hold a line break, so a wildcard matches that character.
_PATTERN_ESCAPES = str.maketrans({c: f"\\{c}" for c in "\\*?[ "} | dict.fromkeys("\r\n", "?"))


def exclude_from_git(path: Path) -> bool:
    """List the file at `path` in `info/exclude`, and return whether it is listed there.

    Return `False` outside a work tree. Raise `OSError` if `git add` would still stage the file.
    """
    real_path = path.resolve()
    if (root := find_repository_root(str(real_path.parent))) is None:
        return False
    pattern = "/" + real_path.relative_to(root).as_posix().translate(_PATTERN_ESCAPES)
    try:
        _append_pattern(Path(locate_exclude_file(root)), os.fsencode(pattern))
    except OSError as error:
        is_listed = False
        cause, remedy = f"info/exclude can't be updated ({error.strerror})", "Add it to .gitignore"
    else:
        is_listed = True
        cause = "it is tracked, or a ! pattern in a .gitignore file includes it"
        remedy = "Untrack it with git rm --cached, add it at the end of that .gitignore file"
    if is_excluded_from_commits(str(real_path)):
        return is_listed
    message = (
        f"git would not ignore it, since {cause}. {remedy}, or choose a path outside the work tree"
    )
    raise OSError(0, message, str(path))


def _append_pattern(exclude_file: Path, pattern: bytes) -> None:
    content = exclude_file.read_bytes() if exclude_file.exists() else b""
    if pattern not in content.splitlines():
        separator = b"\n" if content and not content.endswith(b"\n") else b""
        exclude_file.parent.mkdir(exist_ok=True)
        with exclude_file.open("ab") as file:
            file.write(separator + pattern + b"\n")
