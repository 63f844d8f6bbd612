"""Extracts the legacy definitions of a file as the content of a tools file."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from migrate.codemod.collector import FindingCollector
from migrate.codemod.eligibility.evidence import find_export_blocker
from migrate.codemod.options import MigrationOptions
from migrate.files.document import Document, make_character_range
from migrate.files.loader import LoadedExcerpt
from migrate.findings import Problem
from migrate.findings.catalog import convert_rules
from migrate.findings.catalog.code_rules import RECORD_REMEDY
from migrate.findings.positions import ROOT_PATH, TextRange, get_start_offset
from migrate.legacy.classify.enclosures import find_enclosures
from migrate.legacy.read.tool_table import ToolTable
from migrate.model import Json, JsonObject, Tool
from migrate.native.write import write_tool
from migrate.text.patterns import compile_lazily
lazy from migrate.codemod.plan.source_code import select_code_tools

# One prompt's definitions, with their spans as file offsets.
type ToolList = list[Tool]

_MAX_LISTED_NAME_COUNT = 10
# A title, or promptfoo's separator before more prose.
_NEW_PROMPT = compile_lazily(r"\n# |\n---\r?\n\s*\w")
_TAG = compile_lazily(r"<[^<>]*>")


class MergedTools(NamedTuple):
    """The content of a tools file. It `is_mixed` if some prompt had only a subset of its tools."""

    value: JsonObject
    is_mixed: bool


def select_live_excerpts(
    document: Document,
    excerpts: Sequence[LoadedExcerpt],
    collector: FindingCollector,
    discovered_path: str | None,
) -> list[LoadedExcerpt]:
    """Return the `excerpts` whose definitions may be exported, and list the others."""
    live = []
    for loaded in excerpts:
        if loaded.tools and (
            blocker := find_export_blocker(document.data, loaded, discovered_path)
        ):
            collector.add_manual_tasks([blocker.create_problem(loaded.read_result)], loaded.excerpt)
        else:
            live.append(loaded)
    return live


def select_defining_excerpts(
    document: Document,
    candidates: Sequence[LoadedExcerpt],
    options: MigrationOptions,
    collector: FindingCollector,
) -> list[LoadedExcerpt]:
    """Return the excerpts in `candidates` whose definitions are exported, and report problems."""
    excerpts, problems = select_code_tools(
        document, candidates, options.read_options, only_tools=options.only_tools
    )
    collector.add_problems(problems)
    for excerpt, read_result in excerpts:
        collector.add_problems(read_result.definitions.problems, excerpt)
        collector.converted.append(read_result._replace(occurrences=()))
    return [loaded for loaded in excerpts if loaded.tools]


def extract_tool_lists(loaded: Sequence[LoadedExcerpt]) -> list[ToolList]:
    return [
        [tool._replace(span=make_character_range(excerpt.locate(tool.span))) for tool in tools]
        for excerpt, read_result in loaded
        for tools in _split_tool_lists(excerpt.source, read_result.definitions.tools)
    ]


def _split_tool_lists(source: Json, definitions: Sequence[Tool]) -> list[ToolList]:
    """Split `definitions` into one list for each prompt in the text `source`."""
    lists = [list(definitions[:1])]
    for previous, tool in pairwise(definitions):
        if (
            isinstance(source, str)
            and isinstance(previous.span, TextRange)
            and _separates_lists(source[previous.span.end : get_start_offset(tool.span)])
        ):
            lists.append([])
        lists[-1].append(tool)
    return lists


def _separates_lists(gap: str) -> bool:
    """Return whether `gap`, between two definitions, has a title, or prose and a new wrapper."""
    if not _TAG.sub("", gap).strip():
        return False
    tags = find_enclosures(gap, [(0, len(gap))]).unpaired
    closed_names = {tag.name for tag in tags if tag.is_closing}
    return bool(_NEW_PROMPT.search(gap)) or any(
        tag.name in closed_names for tag in tags if not tag.is_closing
    )


def merge_tool_lists(
    lists: Sequence[ToolList], options: MigrationOptions, collector: FindingCollector
) -> MergedTools:
    """Merge `lists` into one list of native tools, with names that the API accepts."""
    table = ToolTable([tool for tools in lists for tool in tools])
    collector.add_problems([*table.problems, *options.checker.check_tools(table.tools)])
    if options.only_tools and not table.tools:
        cause = "this has no legacy definition that can be read"
        collector.add_problems(
            [convert_rules.NO_DEFINITIONS.create_problem(ROOT_PATH, cause, RECORD_REMEDY)]
        )
    collector.renames += table.renames
    subset_tasks = [problem for tools in lists if (problem := _create_subset_task(tools, table))]
    collector.add_manual_tasks(subset_tasks)
    return MergedTools({"tools": [write_tool(tool) for tool in table.tools]}, bool(subset_tasks))


def _create_subset_task(tools: ToolList, table: ToolTable) -> Problem | None:
    """Return a task if one prompt's `tools` are only a subset of `table`."""
    names = list(dict.fromkeys(map(table.resolve_definition_name, tools)))
    if len(names) == len(table.tools):
        return None
    name_list = ", ".join(
        [*names[:_MAX_LISTED_NAME_COUNT], "…"] if names[_MAX_LISTED_NAME_COUNT:] else names
    )
    cause = f"of the file's {len(table.tools)} tools, this text had only {name_list}"
    remedy = "If it is a prompt of its own, pass it only those."
    return convert_rules.LEFT_TO_YOU.create_problem(tools[0].span, cause, remedy)
