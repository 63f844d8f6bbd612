"""Finds the input files: named files, and files in directories that may contain tool use."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from migrate.files.discovery.input_file import REVIEW_FILE_NAME, InputFile, SkippedFile, SkipReason
lazy from migrate.files.discovery.directories import DirectoryLister
lazy from migrate.files.discovery.ignore_rules import IgnoreRule
lazy from migrate.files.discovery.prefilter import Prefilter

_CHUNK_SIZE = 2**16
_OVERLAP_SIZE = 256


class FileSearch(NamedTuple):
    """A search for the files that pass the prefilter from `get_prefilter`, or that have none.

    The absolute `output_directory` is not searched. With `force_exclude`, a named file is filtered
    as a discovered one is. A file for which `is_always_selected` is true bypasses its prefilter.
    """

    get_prefilter: Callable[[str], Prefilter | None]
    excluded: Sequence[IgnoreRule] = ()
    output_directory: str | None = None
    force_exclude: bool = False
    is_always_selected: Callable[[str], bool] = lambda path: False

    def iter_files(self, paths: Sequence[str]) -> Iterator[InputFile | SkippedFile]:
        """Yield each file under `paths` once, in a fixed order. Selecting overrides skipping."""
        if len(paths) == 1:
            return self._iter_path(paths[0])
        files: dict[str, InputFile | SkippedFile] = {}
        for file in (entry for path in paths for entry in self._iter_path(path)):
            is_selected = isinstance(file, InputFile)
            key = os.path.realpath(file.path) if is_selected else os.path.abspath(file.path)
            if not isinstance(files.get(key), InputFile):
                files[key] = file
        return iter(files.values())

    def list_ignored_files(self, paths: Sequence[str]) -> list[str]:
        """Return the files under `paths` that would be selected if git didn't ignore them."""
        return self._create_lister().list_ignored_files(paths)

    def _create_lister(self) -> DirectoryLister:
        return DirectoryLister(self.excluded, self.output_directory, self._filter_file)

    def _iter_path(self, path: str) -> Iterator[InputFile | SkippedFile]:
        if os.path.basename(path) == REVIEW_FILE_NAME:
            return iter([self._filter_file(path)])
        is_directory = os.path.isdir(path)
        if not is_directory and not (self.force_exclude and os.path.isfile(path)):
            return iter([InputFile(path, named=True)])
        if not is_directory:
            return iter([self._create_lister().filter_named_file(path)])
        path = os.path.normpath(path)
        return self._create_lister().iter_files("" if path == os.curdir else os.path.join(path, ""))

    def _filter_file(self, path: str) -> InputFile | SkippedFile:
        """Select the discovered file at `path` if it passes its prefilter, or else skip it."""
        if path.endswith(REVIEW_FILE_NAME):
            return SkippedFile(path, SkipReason.EXCLUDED)
        prefilter = self.get_prefilter(path)
        try:
            reason = prefilter and prefilter_file(path, prefilter)
            if reason and not self.is_always_selected(path):
                return SkippedFile(path, reason)
        except OSError as error:
            return InputFile(path, error=error)
        return InputFile(path)


def prefilter_file(path: str, prefilter: Prefilter) -> SkipReason | None:
    """Return why the file at `path` fails `prefilter`, if it does. NULs are ignored, for UTF-16."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        chunk = os.read(descriptor, _CHUNK_SIZE)
        reason = SkipReason.BINARY if b"\0" in chunk else SkipReason.UNRELATED
        is_complete, overlap = len(chunk) < _CHUNK_SIZE, b""
        while chunk:
            data = overlap + (chunk.translate(None, b"\0") if b"\0" in chunk else chunk)
            if prefilter.matches_bytes(data):
                return None
            overlap, chunk = (
                data[-_OVERLAP_SIZE:],
                b"" if is_complete else os.read(descriptor, 16 * _CHUNK_SIZE),
            )
        return reason
    finally:
        os.close(descriptor)


def has_nul_bytes(path: str) -> bool:
    """Return whether the file at `path` starts with NUL bytes, as binary data and UTF-16 do."""
    with open(path, "rb") as file:
        return b"\0" in file.read(_CHUNK_SIZE)
