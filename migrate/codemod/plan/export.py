"""Computes the converted value of a file that is not edited in place."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from migrate.codemod.collector import FindingCollector
from migrate.codemod.options import MigrationOptions, SourceFile
from migrate.codemod.plan.excerpts import build_response, convert_excerpt
from migrate.files.document import Document
from migrate.files.loader import LoadedDocument, LoadedExcerpt
from migrate.findings import quote
from migrate.findings.catalog.convert_rules import METADATA_OMITTED
from migrate.findings.positions import ROOT_PATH
from migrate.model import Json, has_native_tool_use
from migrate.native.forms import detect_form, is_certain_request
lazy from migrate.codemod.eligibility import evidence
lazy from migrate.codemod.plan.source_code import (
    create_partial_prompt_note,
    find_complete_prompt,
    find_manual_tasks,
)
lazy from migrate.codemod.plan.tool_files import select_defining_excerpts, select_live_excerpts
lazy from migrate.codemod.plan.tool_sets import ToolSets
lazy from migrate.files.formats.data_editing import replace_values
lazy from migrate.files.io.fast_json import format_json_fast

_MIN_FAST_JSON_LENGTH = 200_000


class Export(NamedTuple):
    """A text or JSON `value`, or else the excerpts whose `tools` are the output."""

    value: Json = None
    tools: Sequence[LoadedExcerpt] = ()
    changed: bool = False


def export_document(
    source: SourceFile,
    loaded: LoadedDocument,
    options: MigrationOptions,
    collector: FindingCollector,
    *,
    always: bool,
) -> Export:
    """Convert `loaded`. With `always`, input without legacy use is converted too."""
    document, excerpts = loaded
    legacy = [item for item in excerpts if _needs_conversion(item, options)]
    if options.to == "json" and not options.only_tools and loaded.has_code:
        collector.add_manual_tasks(find_manual_tasks(document, excerpts, source.path))
    if options.only_tools or document.kind == "code":
        return _export_tools_or_program(document, legacy, options, collector)
    if _is_exported_as_tools(document, legacy, options):
        if options.to != "json":
            return Export()
        return _export_container(source, document, legacy, options, collector)
    editable = [item for item in legacy if not item.excerpt.embedded]
    selected = [item for item in editable if not _is_blocked(item, document, collector)]
    changed = bool(selected)
    if always and not selected and not any(item.tools for item in editable):
        selected = [item for item in excerpts if not (item.excerpt.embedded or item.excerpt.path)]
    values = {item.excerpt.path: _export_excerpt(item, options, collector) for item in selected}
    if document.layout is None:
        if selected and selected[0].excerpt.locate(ROOT_PATH):
            cause = "the front matter is not prompt text, and is left out"
            collector.add_problems([METADATA_OMITTED.create_problem(ROOT_PATH, cause)])
        return Export(values.get(()), changed=changed)
    if not selected:
        return Export(document.data, changed=changed)
    collector.add_problems(document.layout.find_json_losses())
    data = replace_values(document.data, values, has_aliases=document.layout.has_aliases)
    return Export(data, changed=changed)


def format_json(
    value: Json, document: Document, options: MigrationOptions, *, one_line: bool = False
) -> str:
    """Format `value` as JSON, preserving the number formats of `document`."""
    indent = None if one_line else 2
    dump: Callable[[Json], str] = partial(json.dumps, ensure_ascii=False, indent=indent)
    if options.mode != "print" or one_line or len(document.text) >= _MIN_FAST_JSON_LENGTH:
        dump = partial(format_json_fast, indent=indent)
    if document.layout is None:
        return dump(value) + "\n"
    return document.layout.scalar_formats.dump_preserving_numbers(value, dump) + "\n"


def format_json_chunks(value: Json, document: Document, options: MigrationOptions) -> Iterable[str]:
    """Format `value`, the export of all of `document`, as chunks of JSON."""
    if document.layout and document.layout.has_aliases:
        return chain(document.layout.scalar_formats.iter_json_chunks(value), ["\n"])
    return [format_json(value, document, options)]


def _needs_conversion(loaded: LoadedExcerpt, options: MigrationOptions) -> bool:
    read_result = loaded.read_result
    if options.to == "json":
        return bool(read_result.occurrences)
    return not read_result.occurrences and has_native_tool_use(read_result.conversation)


def _is_blocked(loaded: LoadedExcerpt, document: Document, collector: FindingCollector) -> bool:
    """Return whether the definitions of `loaded` may not be live, and add a task if so."""
    excerpt, read_result = loaded
    if not read_result.definitions.tools or is_certain_request(excerpt.source):
        return False
    if blocker := evidence.find_export_blocker(document.data, loaded, discovered_path=None):
        collector.add_manual_tasks([blocker.create_problem(read_result)], excerpt)
    return blocker is not None


def _is_exported_as_tools(
    document: Document, legacy: Sequence[LoadedExcerpt], options: MigrationOptions
) -> bool:
    """Return whether `document` holds more than a prompt, and can't be printed as data."""
    if document.kind == "prompt" and options.read_options.read_as != "prompt":
        texts = (loaded for loaded in legacy if not loaded.excerpt.embedded)
        return not all(evidence.is_single_prompt(item.source, result) for item, result in texts)
    return document.layout is None and document.kind == "container"


def _export_container(
    source: SourceFile,
    document: Document,
    legacy: Sequence[LoadedExcerpt],
    options: MigrationOptions,
    collector: FindingCollector,
) -> Export:
    """Return the tools of `document` or, if its prompts differ in them, each set by its name."""
    live = select_live_excerpts(document, legacy, collector, source.discovered_path)
    tools = select_defining_excerpts(document, live, options, collector)
    sets = ToolSets.from_excerpts(tools, is_code=False).name_sets(options, collector)
    if not sets:
        return Export()
    cause = "this file holds other values beside its prompts, so only its tools are given"
    remedy = "If all of it is one prompt, pass --as prompt." if document.kind == "prompt" else ""
    collector.add_problems([METADATA_OMITTED.create_problem(ROOT_PATH, cause, remedy)])
    by_name = {tool_set.name: tool_set.content for tool_set in sets}
    return Export(by_name if sets[1:] else sets[0].content, changed=True)


def _export_excerpt(
    loaded: LoadedExcerpt, options: MigrationOptions, collector: FindingCollector
) -> Json:
    excerpt, read_result = loaded
    result = convert_excerpt(loaded, options)
    collector.add_problems(result.problems, excerpt)
    collector.converted.append(read_result)
    if options.to == "json" and (key := evidence.find_lost_key(excerpt.source, result.value)):
        cause = f"a message's key {quote(key)} has no counterpart in the request, and is left out"
        collector.add_problems([METADATA_OMITTED.create_problem(ROOT_PATH, cause)], excerpt)
    if detect_form(excerpt.source) != "response" or options.to == "xml":
        return result.value
    if not _needs_conversion(loaded, options):
        return excerpt.source
    return build_response(excerpt.source, result.value)


def _export_tools_or_program(
    document: Document,
    legacy: list[LoadedExcerpt],
    options: MigrationOptions,
    collector: FindingCollector,
) -> Export:
    """Export a program's only prompt as a request if it is fully known, or else its tools."""
    if options.only_tools:
        # All tools are exported, and those that may not be live are also listed.
        select_live_excerpts(
            document, legacy if document.data else (), collector, discovered_path=None
        )
        tools = select_defining_excerpts(document, legacy, options, collector)
        return Export(tools=tools, changed=bool(tools))
    is_native = options.to == "json"
    prompt = find_complete_prompt(document, legacy, options.read_options, to=options.to)
    if prompt and (is_native or options.mode == "print"):
        return Export(_export_excerpt(prompt, options, collector), changed=True)
    if not is_native:
        return Export()
    tools = select_defining_excerpts(document, legacy, options, collector)
    collector.add_problems(create_partial_prompt_note(tools))
    return Export(tools=tools, changed=bool(tools))
