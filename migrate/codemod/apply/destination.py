"""Writes the outputs of one file, and checks the preconditions for replacing it."""

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from migrate.codemod.apply import diff
from migrate.codemod.options import MigrationOptions
from migrate.codemod.outcome import FileOutcome, ToolsFile
from migrate.codemod.single_file import ConversionOutput
from migrate.files.discovery.git import GitState
from migrate.files.io.atomic_write import Draft, has_equal_json
from migrate.files.io.sidecar_paths import build_sidecar_path
from migrate.files.loader import OpenFile, format_path
from migrate.findings import InputError, Rule
from migrate.findings.catalog import convert_rules
from migrate.findings.positions import ROOT_PATH
from migrate.json_values.values import format_json
from migrate.text.edits import Edit
lazy from migrate.codemod.plan.tool_sets import NamedToolSet


class Destination(NamedTuple):
    """Writes the outputs of the file at `path` or, with `--diff`, prints them as a diff."""

    path: str
    stat: os.stat_result
    outcome: FileOutcome
    options: MigrationOptions
    git: GitState

    def apply(self, output: ConversionOutput, target: str, file: OpenFile) -> None:
        """Write `output` to `target` and flush it to disk, and only then edit `file`."""
        if not output.edits:
            self._create_outputs(output, target)
            return
        self.require_editable()
        if self.options.mode == "diff":
            self._create_outputs(output, target)
            bom = "\ufeff" if file.encoding.bom else ""
            edits = [
                Edit(start + len(bom), end + len(bom), new) for start, end, new in output.edits
            ]
            hunks = "".join(diff.iter_hunks(bom + file.text, edits))
            self.outcome.append_output(diff.format_header(self.outcome.path) + hunks)
        else:
            with self.create_draft() as draft, open(self.path, "rb") as source:
                original = source.read().removeprefix(file.encoding.bom)
                edited = file.encoding.apply_edits_to_bytes(original, file.text, output.edits)
                draft.write([file.encoding.bom, edited])
                self._create_outputs(output, target)
                draft.replace()
        self.record_edit()

    def create_tools_files(self, tool_sets: Sequence[NamedToolSet], *, is_shared: bool) -> None:
        """Create a file for each of `tool_sets`. `is_shared` means another source has this stem."""
        for tool_set in tool_sets:
            target = build_sidecar_path(self.path, tool_set.suffix, is_shared=is_shared)
            self.create_file(target, [format_json(tool_set.content)])
            self.outcome.tools_files.append(
                ToolsFile(format_path(target), tool_set.key_paths, tool_set.is_exact)
            )

    def _create_outputs(self, output: ConversionOutput, target: str) -> None:
        self.create_tools_files(output.tool_sets, is_shared=output.is_name_shared)
        if output.content is None:
            return
        self.create_file(target, output.content)
        if not self.options.in_place:
            self.outcome.is_converted = True

    def require_editable(self) -> None:
        """Raise `InputError` if the source is read-only, hard-linked or not restorable by git."""
        if not self.stat.st_mode & stat.S_IWUSR:
            cause, remedy = "this file is read-only", "Make it writable, and run this again."
            raise _create_error(convert_rules.NOT_EDITABLE, cause, remedy)
        if self.stat.st_nlink > 1:
            cause = "this file has another hard link, which would keep the old text"
            remedy = "Make the other name a symbolic link or a copy, and run this again."
            raise _create_error(convert_rules.NOT_EDITABLE, cause, remedy)
        is_guarded = self.options.mode == "write" and not self.options.allow_dirty
        if is_guarded and (blocker := self.git.find_restore_blocker(self.path)):
            cause = f"this file {blocker.reason}, so an edit could not be undone"
            remedy = f"{blocker.remedy}, or pass --allow-dirty."
            raise _create_error(convert_rules.NOT_RESTORABLE, cause, remedy)

    def create_file(self, target: str, parts: Iterable[str]) -> None:
        """Create `target` from `parts`. Raise `InputError` if it exists with other content."""
        if self.options.mode != "diff":
            self.write_new_file(target, parts)
        elif not os.path.lexists(target):
            self.outcome.append_output(diff.format_new_file(format_path(target), "".join(parts)))
            self.outcome.written_paths.append(format_path(target))
        elif not has_equal_json(target, "".join(parts)):
            raise _create_exists_error(target)
        is_new = self.options.in_place and format_path(target) in self.outcome.written_paths
        if is_new and self.git.is_ignored(target):
            cause, remedy = f"git ignores {format_path(target)}", "Add it with `git add -f`."
            self.outcome.add_manual_task(
                convert_rules.LEFT_TO_YOU.create_problem(ROOT_PATH, cause, remedy)
            )

    def write_new_file(
        self, target: str, parts: Iterable[str], should_create: Callable[[], bool] = lambda: True
    ) -> None:
        """Write `parts`, and create `target` from them if `should_create` then returns true."""
        directory = os.path.dirname(target)
        is_new_directory = bool(directory) and not os.path.isdir(directory)
        if is_new_directory:
            os.makedirs(directory, exist_ok=True)
        # Only content that an edit removes from its source must survive a power failure.
        with Draft(target, self.stat, durable=self.options.in_place) as draft:
            draft.write(part.encode("utf-8", "backslashreplace") for part in parts)
            try:
                if should_create() and (draft.create() or not self.options.in_place):
                    self.outcome.written_paths.append(format_path(target))
            except FileExistsError:
                raise _create_exists_error(target) from None
        if is_new_directory and not self.outcome.written_paths:
            with suppress(OSError):
                os.rmdir(directory)

    def create_draft(self) -> Draft:
        """Return a draft for the source's new content. A symbolic link is followed."""
        return Draft(os.path.realpath(self.path), self.stat, durable=True)

    def record_edit(self) -> None:
        self.outcome.written_paths.append(self.outcome.path)
        self.outcome.is_converted = True


def _create_error(rule: Rule, cause: str, remedy: str) -> InputError:
    return InputError([rule.create_problem(ROOT_PATH, cause, remedy)])


def _create_exists_error(target: str) -> InputError:
    cause = f"{format_path(target)} exists already, with other content"
    remedy = "Move it away or delete it, and run this again."
    return _create_error(convert_rules.OUTPUT_EXISTS, cause, remedy)
