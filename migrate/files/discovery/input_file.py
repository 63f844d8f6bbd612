"""The results of file discovery: input files and skipped files."""

from enum import StrEnum
from typing import NamedTuple

# This file quotes prompts, so it would pass a prefilter, but it is never an input.
REVIEW_FILE_NAME = "tool-migrate-review.toml"


class InputFile(NamedTuple):
    """A file to read, which the user may have `named`. `error` is set if it can't be opened."""

    path: str
    named: bool = False
    error: OSError | None = None


class SkipReason(StrEnum):
    UNRELATED = "no sign of tool use"
    BINARY = "binary"
    UNREADABLE = "can't be decoded or parsed"
    EXCLUDED = "excluded"
    IGNORED = "ignored by .gitignore"
    GENERATED = "installed or generated"
    LINK = "symbolic link or special file"


class SkippedFile(NamedTuple):
    """A skipped file or, if `path` ends in a separator, a directory that was not listed."""

    path: str
    reason: SkipReason
