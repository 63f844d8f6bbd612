"""The options of `convert`, and the description of one source file."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from migrate.conversion import ReadOptions
from migrate.files.io.sidecar_paths import list_tools_files
from migrate.findings import Command
from migrate.lint.converted import ConvertedChecker

type Mode = Literal["print", "out", "write", "diff"]
type Target = Literal["json", "xml", "xml-messages"]


class MigrationOptions(NamedTuple):
    """The options of a run. `constant` is the name in `app.py:PROMPT`."""

    read_options: ReadOptions
    checker: ConvertedChecker
    mode: Mode = "print"
    to: Target = "json"
    only_tools: bool = False
    allow_loss: bool = False
    allow_dirty: bool = False
    encoding: str = "utf-8"
    constant: str | None = None

    @property
    def command(self) -> Command:
        """The command whose severities apply."""
        is_lenient = self.allow_loss or self.only_tools
        return Command.CONVERT_WITH_LOSS if is_lenient else Command.CONVERT

    @property
    def in_place(self) -> bool:
        return self.mode in ("write", "diff")

    def resolve_for_path(self, path: str) -> MigrationOptions:
        """Return these options for the file at `path`, which an earlier run may have converted."""
        needs_prose = self.in_place or self.read_options.decisions
        if not (needs_prose and (tools_paths := list_tools_files(path))):
            return self
        names = _read_tool_names(tools_paths if self.read_options.decisions else [])
        read_options = self.read_options._replace(is_migrated=True, migrated_tool_names=names)
        return self._replace(read_options=read_options)


def _read_tool_names(tools_paths: list[str]) -> frozenset[str]:
    """Return the names in the files at `tools_paths`. `check` reports an invalid file."""
    names: set[str] = set()
    for path in tools_paths:
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            names |= {tool["name"] for tool in json.loads(Path(path).read_bytes())["tools"]}
    return frozenset(names)


class SourceFile(NamedTuple):
    """A file to convert, which was either `named` or discovered in `directory`."""

    path: str
    kind: str
    named: bool = False
    directory: str = ""

    @property
    def discovered_path(self) -> str | None:
        """The path from the name of the searched directory on, or `None` for a named file."""
        parent = os.path.dirname(os.path.normpath(self.directory)) or os.curdir
        return None if self.named else os.path.relpath(self.path, parent)
