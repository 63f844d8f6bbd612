"""Converts one batch of JSON lines, the unit of work for a worker process."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from migrate.codemod.collector import ExcerptProblem, FindingCollector
from migrate.codemod.options import MigrationOptions, SourceFile
from migrate.codemod.outcome import FileOutcome
from migrate.codemod.plan.edits import plan_edits
from migrate.codemod.plan.export import export_document, format_json
from migrate.codemod.plan.tool_sets import ToolSets
from migrate.codemod.verify import verify_plan
from migrate.files.discovery.prefilter import LEGACY
from migrate.files.formats.json_lines import Batch
from migrate.files.io.encoding import OverlongLine
from migrate.files.loader import LoadedDocument, LoadedExcerpt, format_path, load_document
from migrate.findings import Command, InputError, Severity
from migrate.findings.positions import Line
from migrate.text.edits import Edit


class ConvertedLine(NamedTuple):
    """The original `text` and its `edits` in place, or else the output `text`."""

    text: str
    edits: Sequence[Edit] = ()


class DuplicateFilter:
    """Deduplicates the warnings of a log. `hidden_count` counts the suppressed ones."""

    def __init__(self, seen: Iterable[tuple[str, str]] = ()) -> None:
        self.hidden_count = 0
        self._seen = set(seen)

    def fork(self) -> DuplicateFilter:
        """Return a copy for one batch, so that it skips the warnings already reported."""
        return DuplicateFilter(self._seen)

    def is_new(self, rule: str, cause: str) -> bool:
        if (rule, cause) in self._seen:
            self.hidden_count += 1
            return False
        self._seen.add((rule, cause))
        return True

    def filter_new(self, problems: list[ExcerptProblem], command: Command) -> list[ExcerptProblem]:
        """Return the errors among `problems`, and the other problems not seen before."""
        return [
            entry
            for entry in problems
            if (severity := entry.problem.rule.severity_by_command[command])
            if severity is Severity.ERROR
            or self.is_new(entry.problem.rule.name, entry.problem.cause)
        ]


class ConvertedBatch:
    """The results of a batch. `record_count` excludes blank lines."""

    def __init__(self, path: str, duplicates: DuplicateFilter) -> None:
        self.lines: list[ConvertedLine] = []
        self.size = self.record_count = self.changed_count = 0
        self.tools = ToolSets()
        self.outcome = FileOutcome(format_path(path))
        self.duplicates = duplicates


class _LineResult(NamedTuple):
    line: ConvertedLine
    changed: bool = False
    tools: Sequence[LoadedExcerpt] = ()


def convert_batch(
    source: SourceFile, options: MigrationOptions, task: tuple[Batch, DuplicateFilter]
) -> ConvertedBatch:
    lines, duplicates = task
    batch = ConvertedBatch(source.path, duplicates)
    for number, text in lines:
        batch.size += len(text)
        result = None
        if number and (isinstance(text, OverlongLine) or not text.isspace()):
            batch.record_count += 1
            result = _convert_line(source, options, number, text, batch)
        if result:
            batch.lines.append(result.line)
            batch.changed_count += result.changed
            for excerpt, read_result in result.tools:
                tools = [tool._replace(span=Line(number)) for tool in read_result.definitions.tools]
                batch.tools.add((number - 1, *excerpt.path), [tools])
        elif options.in_place:
            batch.lines.append(ConvertedLine(text))
    return batch


def _convert_line(
    source: SourceFile, options: MigrationOptions, number: int, text: str, batch: ConvertedBatch
) -> _LineResult | None:
    """Convert line `number`. Return `None` if it has errors or, in place, nothing to change."""
    needs_tags = options.in_place and not options.read_options.decisions
    if needs_tags and not isinstance(text, OverlongLine) and not LEGACY.matches_text(text):
        return None
    collector, result = FindingCollector(), None
    try:
        loaded = load_document(source.kind, text, options.read_options, named=source.named)
        result = (_plan_line if options.in_place else _export_line)(
            source, loaded, options, collector
        )
    except InputError as error:
        collector.add_problems(error.problems)
    collector.problems = batch.duplicates.filter_new(collector.problems, options.command)
    collector.manual_tasks = batch.duplicates.filter_new(
        collector.manual_tasks, Command.CONVERT_WITH_LOSS
    )
    batch.outcome.add_collected(collector, text, options.command, number)
    return None if collector.has_errors(options.command) else result


def _plan_line(
    source: SourceFile,
    loaded: LoadedDocument,
    options: MigrationOptions,
    collector: FindingCollector,
) -> _LineResult:
    edit_plan = plan_edits(source, loaded, options, collector)
    collector.add_problems(verify_plan(edit_plan, loaded.document, options))
    line = ConvertedLine(loaded.document.text, edit_plan.edits)
    return _LineResult(line, bool(edit_plan.edits), edit_plan.tools)


def _export_line(
    source: SourceFile,
    loaded: LoadedDocument,
    options: MigrationOptions,
    collector: FindingCollector,
) -> _LineResult:
    always = options.to != "json"
    value, tools, changed = export_document(source, loaded, options, collector, always=always)
    text = loaded.document.text
    if options.only_tools:
        text = ""
    elif changed or value is not loaded.document.data:
        text = format_json(value, loaded.document, options, one_line=True)
    elif not text.endswith(("\n", "\r")):
        text += "\n"
    return _LineResult(ConvertedLine(text), changed, tools)
