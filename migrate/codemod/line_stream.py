"""Converts JSON Lines as a stream. An invalid line is reported, and conversion continues."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from migrate.codemod.line_batches import ConvertedLine, DuplicateFilter, convert_batch
from migrate.codemod.options import MigrationOptions, SourceFile
from migrate.codemod.outcome import FileOutcome
from migrate.codemod.plan.tool_sets import ToolSets
from migrate.files.file_findings import FileFinding
from migrate.files.formats import json_lines
from migrate.files.io.process_pool import map_in_processes
from migrate.files.loader import OpenFile
from migrate.findings import Severity
from migrate.findings.catalog import convert_rules
from migrate.findings.positions import ROOT_PATH

_MAX_FINDING_COUNT = 10_000


class LineStream:
    """An iterable of converted batches. Iterating it updates `outcome` and the counts."""

    def __init__(
        self,
        source: SourceFile,
        file: OpenFile,
        options: MigrationOptions,
        outcome: FileOutcome,
        jobs: int,
        advance: Callable[[int], None],
    ) -> None:
        self.record_count = self.changed_count = 0
        self.tools = ToolSets()
        self._outcome, self._advance = outcome, advance
        self._duplicates = DuplicateFilter()
        convert = partial(convert_batch, source, options)
        tasks = ((lines, self._duplicates.fork()) for lines in json_lines.iter_batches(file.lines))
        self._batches = map_in_processes(convert, tasks, jobs)

    def __iter__(self) -> Iterator[Sequence[ConvertedLine]]:
        for batch in self._batches:
            self.record_count += batch.record_count
            self.changed_count += batch.changed_count
            self.tools.merge(batch.tools)
            self._outcome.add_counts(batch.outcome)
            self._duplicates.hidden_count += batch.duplicates.hidden_count
            self._add_findings(batch.outcome.findings, self._outcome.findings)
            self._add_findings(batch.outcome.manual_tasks, self._outcome.manual_tasks)
            self._advance(batch.size)
            yield batch.lines
        if self._outcome.findings and (hidden := self._duplicates.hidden_count):
            cause = f"{hidden} more findings are repeats, or past the first {_MAX_FINDING_COUNT}"
            self._outcome.add_problems(
                [convert_rules.MORE_FINDINGS.create_problem(ROOT_PATH, cause)]
            )

    def _add_findings(self, new: list[FileFinding], kept: list[FileFinding]) -> None:
        for file_finding in new:
            is_error = file_finding.finding.severity is Severity.ERROR
            if len(kept) >= (_MAX_FINDING_COUNT if is_error else _MAX_FINDING_COUNT // 2):
                self._duplicates.hidden_count += 1
            elif is_error or self._duplicates.is_new(
                file_finding.finding.rule, file_finding.finding.cause
            ):
                kept.append(file_finding)
