"""Computes the output of a file that is not streamed: verified edits, or an exported value."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from migrate.codemod.collector import FindingCollector
from migrate.codemod.options import MigrationOptions, SourceFile
from migrate.codemod.outcome import FileOutcome
from migrate.codemod.plan.export import export_document, format_json_chunks
from migrate.files.loader import LoadedDocument, load_document, read_excerpts
from migrate.findings import InputError
from migrate.findings.catalog import convert_rules
from migrate.findings.catalog.code_rules import RECORD_REMEDY
from migrate.findings.positions import ROOT_PATH
from migrate.json_values.values import format_json
from migrate.text.edits import Edit
lazy from migrate.codemod.plan.edits import plan_edits
lazy from migrate.codemod.plan.tool_files import extract_tool_lists, merge_tool_lists
lazy from migrate.codemod.plan.tool_sets import NamedToolSet, ToolSets
lazy from migrate.codemod.verify import verify_plan
lazy from migrate.files.named_prompts import load_constant_document

EMPTY_INPUT_PROBLEM = convert_rules.NOTHING_TO_CONVERT.create_problem(
    ROOT_PATH, "this is empty", "Give a prompt or a request to convert."
)


class ConversionOutput(NamedTuple):
    """A new file's `content` in chunks, the `suffix` of its name, and the `edits` of the source.

    In place, each of `tool_sets` gets a tools file. `is_name_shared` means that another source
    would get one of the same file names.
    """

    content: Iterable[str] | None = None
    suffix: str = ".json"
    edits: Sequence[Edit] = ()
    tool_sets: Sequence[NamedToolSet] = ()
    is_name_shared: bool = False

    @property
    def suffixes(self) -> list[str]:
        """The suffixes of all the new files."""
        return (
            [self.suffix]
            if self.content is not None
            else [tool_set.suffix for tool_set in self.tool_sets]
        )


def convert_text(
    source: SourceFile, text: str, options: MigrationOptions, outcome: FileOutcome
) -> ConversionOutput:
    """Convert the `text` of `source` without writing, and add the findings to `outcome`."""
    collector, output = FindingCollector(), ConversionOutput()
    try:
        if text.strip():
            convert = _plan_file if options.in_place else _export_file
            output = convert(source, _load_source(source, text, options), options, collector)
        elif options.mode == "print":
            collector.add_problems([EMPTY_INPUT_PROBLEM])
    except InputError as error:
        collector.add_problems(error.problems)
    outcome.add_collected(collector, text, options.command)
    return ConversionOutput() if collector.has_errors(options.command) else output


def _load_source(source: SourceFile, text: str, options: MigrationOptions) -> LoadedDocument:
    if options.constant is None:
        return load_document(
            source.kind, text, options.read_options, named=source.named, path=source.path
        )
    document = load_constant_document(source.kind, text, options.constant)
    return LoadedDocument(document, read_excerpts(document, options.read_options))


def _export_file(
    source: SourceFile,
    loaded: LoadedDocument,
    options: MigrationOptions,
    collector: FindingCollector,
) -> ConversionOutput:
    is_printed = options.mode == "print"
    value, tools, changed = export_document(source, loaded, options, collector, always=is_printed)
    if not changed and not is_printed:
        return ConversionOutput()
    if tools or options.only_tools:
        return ConversionOutput(
            [format_json(merge_tool_lists(extract_tool_lists(tools), options, collector).value)]
        )
    if value is None or not loaded.excerpts:
        cause = "this holds no prompt, request, tool or message that can be converted"
        reasons = (
            task
            for task in collector.manual_tasks
            if task.problem.rule is convert_rules.LEFT_TO_YOU
        )
        if reason := next(reasons, None):
            raise InputError(
                [reason.locate_in_file()._replace(rule=convert_rules.NOTHING_TO_CONVERT)]
            )
        raise InputError(
            [convert_rules.NOTHING_TO_CONVERT.create_problem(ROOT_PATH, cause, RECORD_REMEDY)]
        )
    if isinstance(value, str):
        return ConversionOutput([value if value.endswith("\n") else value + "\n"], ".txt")
    return ConversionOutput(format_json_chunks(value, loaded.document, options))


def _plan_file(
    source: SourceFile,
    loaded: LoadedDocument,
    options: MigrationOptions,
    collector: FindingCollector,
) -> ConversionOutput:
    edit_plan = plan_edits(source, loaded, options, collector)
    sets = ToolSets.from_excerpts(edit_plan.tools, is_code=loaded.document.kind == "code")
    if problem := sets.find_limit_problem():
        collector.add_manual_tasks([problem])
        return ConversionOutput()
    if not collector.has_errors(options.command):
        collector.add_problems(verify_plan(edit_plan, loaded.document, options))
    if edit_plan.transcript:
        return ConversionOutput([format_json(edit_plan.transcript)])
    return ConversionOutput(edits=edit_plan.edits, tool_sets=sets.name_sets(options, collector))
