"""Atomic file writes that never replace another file's content by accident."""

import errno
import filecmp
import json
import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from migrate.json_values.values import is_json_identical
from migrate.text.patterns import compile_lazily

OWNER_ONLY = 0o600
TEMPORARY_SUFFIX = ".tool-migrate-tmp"

_DRAFT_NAME = compile_lazily(
    rf"(?s)\..*\.(?P<process_id>\d{{1,9}})-[0-9a-f]{{8}}\{TEMPORARY_SUFFIX}"
)


class Draft:
    """A hidden temporary file in the directory of `target`, which is then linked or renamed to it.

    It gets the permissions of `source`, so it exposes no secret. With `durable`, each step is
    flushed to disk.
    """

    def __init__(self, target: str, source: os.stat_result, *, durable: bool) -> None:
        self._target, self._source, self._durable = target, source, durable
        self._directory = os.path.dirname(target)
        self._path = _allocate_draft_path(target)

    def __enter__(self) -> Draft:
        return self

    def __exit__(self, *exc_info: object) -> None:
        with suppress(OSError):
            os.unlink(self._path)

    def write(self, chunks: Iterable[bytes]) -> None:
        mode = stat.S_IMODE(self._source.st_mode) & 0o666 | 0o200
        with open(self._path, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            file.writelines(chunks)
            if self._durable:
                file.flush()
                os.fsync(file.fileno())

    def create(self) -> bool:
        """Create the target, or return `False` if an equal file exists. Raise `FileExistsError`."""
        try:
            os.link(self._path, self._target)  # Unlike a rename, this fails if the target exists.
        except OSError:
            if os.path.lexists(self._target):
                if _has_same_content(self._path, self._target):
                    return False
                raise FileExistsError(errno.EEXIST, "File exists", self._target) from None
            os.rename(self._path, self._target)  # The file system has no hard links.
        self._sync_directory()
        return True

    def replace(self) -> None:
        """Replace the target. Raise `OSError` if it was modified after it was read."""
        current, original = os.stat(self._target), self._source
        if (current.st_mtime_ns, current.st_size) != (original.st_mtime_ns, original.st_size):
            raise OSError(errno.EBUSY, "It changed while it was being converted", self._target)
        if hasattr(os, "chown"):
            with suppress(PermissionError):
                os.chown(self._path, original.st_uid, original.st_gid)
        os.chmod(self._path, stat.S_IMODE(original.st_mode))
        os.replace(self._path, self._target)
        self._sync_directory()

    def _sync_directory(self) -> None:
        if self._durable and hasattr(os, "O_DIRECTORY"):
            descriptor = os.open(self._directory or ".", os.O_DIRECTORY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def open_owner_only(path: str, flags: int) -> int:
    """Open `path` with `flags` and the mode `OWNER_ONLY`, as an `opener` for `open`."""
    return os.open(path, flags, OWNER_ONLY)


def overwrite_file(path: str, text: str, *, is_private: bool = False) -> None:
    """Atomically replace the file at `path` with `text`. `is_private` makes it owner-only."""
    draft = _allocate_draft_path(path)
    try:
        with open(draft, "wb", opener=open_owner_only if is_private else None) as file:
            file.write(text.encode("utf-8", "backslashreplace"))
        os.replace(draft, path)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _allocate_draft_path(target: str) -> str:
    """Return an unused path beside `target`, with this process's id in its name."""
    directory, name = os.path.split(target)
    _remove_abandoned_drafts(os.path.abspath(directory))
    unique_part = f"{os.getpid()}-{os.urandom(4).hex()}"
    return os.path.join(directory, f".{name[:40]}.{unique_part}{TEMPORARY_SUFFIX}")


@cache
def _remove_abandoned_drafts(directory: str) -> None:
    """Delete the drafts that killed processes left in `directory`, before our first one there."""
    with suppress(OSError):
        for name in os.listdir(directory):
            match = _DRAFT_NAME.fullmatch(name)
            if match and not _is_other_process_running(int(match["process_id"])):
                os.unlink(os.path.join(directory, name))


def _is_other_process_running(process_id: int) -> bool:
    # Windows has no signal that only probes. It refuses to delete a draft that is being written.
    if sys.platform == "win32" or process_id == os.getpid():
        return False
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def has_equal_json(path: str, text: str) -> bool:
    """Return whether the file at `path` has the same JSON value as `text`."""
    try:
        with open(path, "rb") as file:
            return is_json_identical(json.load(file), json.loads(text))
    except OSError, ValueError, RecursionError:
        return False


def _has_same_content(draft: str, target: str) -> bool:
    if os.path.isfile(target) and filecmp.cmp(draft, target, shallow=False):
        return True
    if not target.endswith(".json"):
        return False
    with open(draft, encoding="utf-8") as file:
        return has_equal_json(target, file.read())
