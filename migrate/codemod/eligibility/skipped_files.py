"""Reports the files with legacy tags that a directory search does not convert."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse

from migrate.codemod.outcome import FileOutcome
from migrate.files.discovery.input_file import InputFile, SkippedFile, SkipReason
from migrate.files.discovery.prefilter import LEGACY
from migrate.files.discovery.walk import FileSearch, prefilter_file
from migrate.files.loader import format_path
from migrate.files.recording_format import EXCHANGE_START
from migrate.findings.catalog.convert_rules import LEFT_TO_YOU
from migrate.findings.positions import ROOT_PATH


def report_skipped_files(
    search: FileSearch, directories: Sequence[str], files: Sequence[InputFile | SkippedFile]
) -> Iterator[FileOutcome]:
    """Yield an outcome for each legacy file that git ignores, or that `files` only link to."""
    selected = {file.path for file in files if isinstance(file, InputFile)}
    ignored = set(search.list_ignored_files(directories)) - selected
    for path in sorted(filterfalse(_is_recording, ignored)):
        remedy = "If it is a prompt, name it and pass --allow-dirty."
        yield _create_skipped_outcome(path, "git ignores this file, which has legacy tags", remedy)
    links = [
        file.path
        for file in files
        if isinstance(file, SkippedFile) and file.reason is SkipReason.LINK
    ]
    targets = set(map(os.path.realpath, selected)) if links else set()
    for path in filter(os.path.isfile, links):
        if os.path.realpath(path) not in targets and _has_legacy_tags(path):
            remedy = "Name it to have that file converted."
            yield _create_skipped_outcome(
                path, "this links to a file elsewhere, which has legacy tags", remedy
            )


def _is_recording(path: str) -> bool:
    start = EXCHANGE_START.encode()
    with suppress(OSError), open(path, "rb") as file:
        return file.read(len(start)) == start
    return False


def _has_legacy_tags(path: str) -> bool:
    try:
        return prefilter_file(path, LEGACY) is None
    except OSError:  # An unreadable target is not a prompt of this project.
        return False


def _create_skipped_outcome(path: str, cause: str, remedy: str) -> FileOutcome:
    outcome = FileOutcome(format_path(path))
    outcome.add_manual_task(LEFT_TO_YOU.create_problem(ROOT_PATH, cause, remedy))
    return outcome
