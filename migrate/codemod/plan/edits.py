"""Computes the edits that migrate a file in place, as far as `evidence` allows. Writes nothing."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from migrate.codemod.collector import FindingCollector
from migrate.codemod.eligibility import evidence
from migrate.codemod.eligibility.evidence import Blocker, EditKind
from migrate.codemod.options import MigrationOptions, SourceFile
from migrate.codemod.plan.excerpts import convert_excerpt, restore_source_form
from migrate.codemod.plan.tool_files import select_defining_excerpts, select_live_excerpts
from migrate.files.document import Document, Excerpt, make_character_range
from migrate.files.loader import LoadedDocument, LoadedExcerpt
from migrate.findings import Problem
from migrate.findings.catalog.code_rules import REQUEST_TO_CHANGE
from migrate.findings.catalog.convert_rules import LEFT_TO_YOU
from migrate.findings.catalog.prompt_rules import UNREVIEWED_PROMPT
from migrate.findings.positions import ROOT_PATH, JsonPath, Position, resolve_path
from migrate.legacy.dialect import STOP_SEQUENCE
from migrate.legacy.read.result import ReadResult
from migrate.legacy.read.text import read_legacy_text
from migrate.model import Json, JsonObject
from migrate.native.forms import detect_form
from migrate.text.edits import Edit, apply_edits
lazy from migrate.codemod.plan.source_code import find_manual_tasks
lazy from migrate.files.format_templates import map_template_edits
lazy from migrate.files.formats.data_editing import replace_values
lazy from migrate.files.layout import Editor
lazy from migrate.files.string_editing import edit_lines

_TASK_RULES = (UNREVIEWED_PROMPT, REQUEST_TO_CHANGE)
_TRANSCRIPT_NOT_EDITED = Blocker(
    "this transcript stays, with its native form beside it",
    "Delete it once nothing reads it. If it is a prompt, pass --as prompt instead.",
)
_RECORD_IS_PARTIAL = Blocker(
    "this stays too, since another part of its record can't be converted in place",
    "Deal with that part first, or convert the file with --out.",
)
_FORM_CANNOT_HOLD_REQUEST = Blocker(
    "conversion produces `messages`, `system` or `tools`, which can't replace this value",
    "--out writes it as a whole request.",
)
_TEMPLATE_IS_AMBIGUOUS = Blocker(
    "the messages of this template define other tools one by one than they do together",
    "`--only tools` gives its tools. Edit the text yourself.",
)


class EditPlan(NamedTuple):
    """The `edits` and sidecar output of a file, and its expected `data` and `prompts`."""

    edits: Sequence[Edit] = ()
    tools: Sequence[LoadedExcerpt] = ()
    transcript: JsonObject | None = None
    data: Json = None
    prompts: Sequence[str] = ()


class _Change(NamedTuple):
    """New `values` by their paths in an excerpt, or the `blockers` that prevent the edit.

    A value that is an edited prompt also has its `prompt_edits`.
    """

    loaded: LoadedExcerpt
    values: Sequence[tuple[JsonPath, Json]] = ()
    problems: Sequence[Problem] = ()
    blockers: Sequence[Problem] = ()
    exports_tools: bool = False
    prompt_edits: Mapping[JsonPath, Sequence[Edit]] = {}


def plan_edits(
    source: SourceFile,
    loaded: LoadedDocument,
    options: MigrationOptions,
    collector: FindingCollector,
) -> EditPlan:
    """Return the in-place edits for `loaded`, and add its problems and tasks to `collector`."""
    document, excerpts = loaded
    legacy = [item for item in excerpts if item.read_result.occurrences or item.edit_blockers]
    tasks = list(_find_stop_sequence_settings(excerpts))
    if loaded.has_code:
        tasks[:0] = find_manual_tasks(document, excerpts, source.path)
    if not (legacy or tasks or document.inactive):
        return EditPlan()
    if blocker := evidence.find_file_blocker(source, document, legacy):
        collector.add_manual_tasks(
            [LEFT_TO_YOU.create_problem(_locate_first_use(legacy, tasks), *blocker)]
        )
        return EditPlan()
    collector.add_manual_tasks(tasks)
    if document.kind == "code":
        return EditPlan(tools=select_defining_excerpts(document, legacy, options, collector))
    if document.editor:
        return _plan_data_file(source, document, document.editor, legacy, options, collector)
    if document.kind == "container":
        live = select_live_excerpts(document, legacy, collector, source.discovered_path)
        return EditPlan(tools=select_defining_excerpts(document, live, options, collector))
    editable = [item for item in legacy if not item.excerpt.embedded]
    return _plan_text_file(editable[0], options, collector) if editable else EditPlan()


def _find_stop_sequence_settings(excerpts: Sequence[LoadedExcerpt]) -> Iterator[Problem]:
    """Yield a task for each legacy stop sequence in an application's settings."""
    for excerpt, _ in excerpts:
        if excerpt.path and not excerpt.embedded and excerpt.source == STOP_SEQUENCE:
            yield _create_stop_sequence_task(make_character_range(excerpt.locate(ROOT_PATH)))


def _create_stop_sequence_task(position: Position) -> Problem:
    return REQUEST_TO_CHANGE.create_problem(position, "a stop sequence", REQUEST_TO_CHANGE.summary)


def _locate_first_use(legacy: Sequence[LoadedExcerpt], tasks: Sequence[Problem]) -> Position:
    for excerpt, read_result in legacy:
        return make_character_range(excerpt.locate(evidence.get_first_position(read_result)))
    return tasks[0].span if tasks else ROOT_PATH


def _plan_text_file(
    loaded: LoadedExcerpt, options: MigrationOptions, collector: FindingCollector
) -> EditPlan:
    excerpt, read_result = loaded
    edit_kind = evidence.choose_edit(None, loaded, discovered_path=None)
    if isinstance(edit_kind, Blocker) or read_result.prompt.edit_blockers:
        _report_changes([_plan_change(loaded, None, options, discovered_path=None)], collector)
        return EditPlan()
    if edit_kind is EditKind.PROMPT:
        change = _edit_prompts(loaded, {(): read_result})
        tools = _report_changes([change], collector)
        if change.blockers or not change.values:
            return EditPlan(tools=tools)
        offset = excerpt.locate(ROOT_PATH)  # Front matter may come before the prompt.
        edits = [
            Edit(start + offset, end + offset, replacement)
            for start, end, replacement in read_result.prompt.edits
        ]
        return EditPlan(edits, tools, prompts=[text for _, text in change.values])
    result = convert_excerpt(loaded, options)
    _report_changes([_Change(loaded, problems=result.problems)], collector)
    collector.add_manual_tasks([_TRANSCRIPT_NOT_EDITED.create_problem(read_result)], excerpt)
    return EditPlan(transcript=result.value)


def _plan_data_file(
    source: SourceFile,
    document: Document,
    editor: Editor,
    legacy: Sequence[LoadedExcerpt],
    options: MigrationOptions,
    collector: FindingCollector,
) -> EditPlan:
    if document.layout is None:
        # In a container, a string that is not a live prompt doesn't block the others.
        legacy = select_live_excerpts(document, legacy, collector, source.discovered_path)
    accepted: list[_Change] = []
    tools: list[LoadedExcerpt] = []
    for record in _group_records(document, legacy):
        embedded = [loaded for loaded in record if loaded.excerpt.embedded]
        readable = [loaded for loaded in embedded if not loaded.edit_blockers]
        live = select_live_excerpts(document, readable, collector, source.discovered_path)
        tools += select_defining_excerpts(document, live, options, collector)
        changes = []
        planned_ids: set[int] = set()
        for loaded in (loaded for loaded in record if not loaded.excerpt.embedded):
            # A YAML alias has the same string object as its anchor, whose evidence decides.
            path = None if id(loaded.excerpt.source) in planned_ids else source.discovered_path
            changes.append(_plan_change(loaded, document.data, options, path))
            planned_ids.add(id(loaded.excerpt.source))
        has_embedded_prompt = any(loaded.excerpt.source != STOP_SEQUENCE for loaded in embedded)
        if has_embedded_prompt or any(change.blockers for change in changes):
            changes = [_block_partial_record(change) for change in changes]
        tools += _report_changes(changes, collector)
        accepted += (change for change in changes if change.values and not change.blockers)
    if not accepted or collector.has_errors(options.command):
        return EditPlan(tools=tools)
    return _plan_data_edits(document.data, editor, accepted)._replace(tools=tools)


def _plan_data_edits(data: Json, editor: Editor, changes: Sequence[_Change]) -> EditPlan:
    """Return the plan with which `editor` applies `changes` to the file that has `data`."""
    values: dict[JsonPath, Json] = {}
    string_edits: dict[JsonPath, Sequence[Edit]] = {}
    for change in changes:
        excerpt = change.loaded.excerpt
        values |= {excerpt.path + path: value for path, value in change.values}
        for path, edits in change.prompt_edits.items():
            string_edits[excerpt.path + path] = map_template_edits(excerpt, edits)
    prompts = [values[path] for path in string_edits]
    for path, edits in string_edits.items():
        stored = resolve_path(data, path)
        values[path] = (
            edit_lines(stored, edits) if isinstance(stored, list) else apply_edits(stored, edits)
        )
    new_data = replace_values(data, values, has_aliases=editor.has_aliases)
    return EditPlan(
        editor.compute_edits(data, new_data, string_edits), data=new_data, prompts=prompts
    )


def _group_records(
    document: Document, legacy: Sequence[LoadedExcerpt]
) -> list[list[LoadedExcerpt]]:
    """Group `legacy` by the unit of an atomic edit.

    That is a JSON value, a YAML document, or a table, a section or a row of a container.
    """
    records: dict[object, list[LoadedExcerpt]] = {}
    for loaded in legacy:
        records.setdefault(_get_record_key(document, loaded.excerpt), []).append(loaded)
    return list(records.values())


def _get_record_key(document: Document, excerpt: Excerpt) -> JsonPath | int:
    layout = document.layout
    if layout is None:
        return excerpt.path[:-1]
    if layout.root.style != "stream":
        return ()
    documents = layout.get_members(layout.root)
    offset = excerpt.locate(ROOT_PATH)
    return bisect_right(range(len(documents)), offset, key=lambda index: documents[index].start)


def _report_changes(changes: Sequence[_Change], collector: FindingCollector) -> list[LoadedExcerpt]:
    """Add the findings of `changes` to `collector`, and return the excerpts for tools files."""
    for (excerpt, read_result), _, problems, blockers, exports_tools, _ in changes:
        findings = [problem for problem in problems if problem.rule is not REQUEST_TO_CHANGE]
        tasks = [problem for problem in problems if problem.rule in _TASK_RULES]
        collector.add_problems(findings, excerpt)
        collector.add_manual_tasks(blockers or tasks, excerpt)
        if exports_tools or not blockers:
            collector.converted.append(read_result)
    return [change.loaded for change in changes if change.exports_tools and change.loaded.tools]


def _plan_change(
    loaded: LoadedExcerpt, data: Json, options: MigrationOptions, discovered_path: str | None
) -> _Change:
    edit_kind = evidence.choose_edit(data, loaded, discovered_path)
    if isinstance(edit_kind, Blocker):
        return _create_blocked_change(loaded, edit_kind)
    if loaded.edit_blockers:
        return _Change(loaded, blockers=loaded.edit_blockers)
    match edit_kind:
        case EditKind.PROMPT:
            return _edit_prompts(loaded, {(): loaded.read_result})
        case EditKind.CHAT_TEMPLATE:
            return _edit_chat_template(loaded, options)
        case EditKind.REQUEST:
            return _convert_request(loaded, options)


def _convert_request(loaded: LoadedExcerpt, options: MigrationOptions) -> _Change:
    original, result = loaded.excerpt.source, convert_excerpt(loaded, options)
    value = restore_source_form(original, result.value)
    if value is None:
        return _create_blocked_change(loaded, _FORM_CANNOT_HOLD_REQUEST)
    if blocker := evidence.find_request_blocker(original, value):
        return _create_blocked_change(loaded, blocker)
    has_tools = detect_form(original) in ("request", "tools", "tool")
    values = [((), value)] if value != original else []
    return _Change(loaded, values, result.problems, exports_tools=not has_tools)


def _edit_chat_template(loaded: LoadedExcerpt, options: MigrationOptions) -> _Change:
    """Edit each legacy text of `loaded` as a prompt, so that keys and roles can't change."""
    template, read_result = loaded.excerpt.source, loaded.read_result
    stop_sequences = [use.span for use in read_result.occurrences if use.kind == "stop-sequence"]
    live_spans = {tool.span for tool in read_result.definitions.tools}
    read_results: dict[JsonPath, ReadResult] = {}
    paths = (use.span.path for use in read_result.occurrences if use.kind != "stop-sequence")
    for path in dict.fromkeys(paths):
        other_tools = [tool for tool in read_result.definitions.tools if tool.span.path != path]
        supplied = (*options.read_options.supplied_tools, *other_tools)
        as_prompt = options.read_options._replace(read_as="prompt", supplied_tools=supplied)
        if isinstance(text := resolve_path(template, path), str):
            text_result = read_legacy_text(text, as_prompt, path)
            if live_spans.issuperset(tool.span for tool in text_result.definitions.tools):
                read_results[path] = text_result
    results = read_results.values()
    if live_spans != {tool.span for result in results for tool in result.definitions.tools}:
        return _create_blocked_change(loaded, _TEMPLATE_IS_AMBIGUOUS)
    if blockers := [problem for result in results for problem in result.prompt.edit_blockers]:
        return _Change(loaded, blockers=blockers)
    change = _edit_prompts(loaded, read_results)
    tasks = map(_create_stop_sequence_task, stop_sequences)
    return change._replace(problems=[*change.problems, *tasks])


def _edit_prompts(loaded: LoadedExcerpt, read_results: dict[JsonPath, ReadResult]) -> _Change:
    """Apply the edits of `read_results` to the strings at their paths in the excerpt `loaded`."""
    values, problems, blockers = [], [], []
    for path, read_result in read_results.items():
        original = resolve_path(loaded.excerpt.source, path)
        edited = apply_edits(original, read_result.prompt.edits)
        problems += read_result.problems
        if blocker := evidence.find_result_blocker(original, edited):
            blockers.append(blocker.create_problem(loaded.read_result))
        elif edited != original:
            values.append((path, edited))
    edits = {path: read_results[path].prompt.edits for path, _ in values}
    return _Change(loaded, values, problems, blockers, exports_tools=True, prompt_edits=edits)


def _block_partial_record(change: _Change) -> _Change:
    return change if change.blockers else _create_blocked_change(change.loaded, _RECORD_IS_PARTIAL)


def _create_blocked_change(loaded: LoadedExcerpt, blocker: Blocker) -> _Change:
    return _Change(loaded, blockers=[blocker.create_problem(loaded.read_result)])
