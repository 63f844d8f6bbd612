"""Selects a program's prompt or tools to export, and lists its manual tasks, without running it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from migrate.conversion import ReadOptions, read_source
from migrate.files.document import Document, Excerpt, InactiveExcerpt, make_character_range
from migrate.files.loader import LoadedExcerpt
from migrate.findings import Problem, Rule, filter_errors, quote
from migrate.findings.catalog import code_rules, prompt_rules
from migrate.findings.positions import get_start_offset
from migrate.legacy.read.result import OccurrenceKind, ReadResult
from migrate.model import Tool
from migrate.native.forms import detect_form
lazy from migrate.lint.rules.code import find_code_changes, is_result_builder, read_inactive

_TASKS: dict[OccurrenceKind, tuple[Rule, str]] = {
    "definition": (code_rules.PROMPT_TO_CHANGE, "a definition"),
    "template": (code_rules.PROMPT_TO_CHANGE, "building definitions"),
    "instructions": (code_rules.PROMPT_TO_CHANGE, "call instructions"),
    "example": (code_rules.PROMPT_TO_CHANGE, "an example call or result"),
    "call": (code_rules.LOOP_TO_CHANGE, "a call in the history"),
    "result": (code_rules.RESULTS_TO_CHANGE, "a result in the history"),
}


class CodeTools(NamedTuple):
    """The `excerpts` whose definitions are exported, and `problems` at file offsets."""

    excerpts: list[LoadedExcerpt]
    problems: list[Problem]


def find_complete_prompt(
    document: Document, excerpts: Sequence[LoadedExcerpt], options: ReadOptions, *, to: str
) -> LoadedExcerpt | None:
    """Return the program's only prompt or request, if it is fully known and has all the tools."""
    if to != "json":
        requests = [loaded for loaded in excerpts if detect_form(loaded.excerpt.source)]
        return requests[0] if len(requests) == 1 and _is_known(requests[0].excerpt) else None
    defining = [loaded for loaded in excerpts if loaded.tools]
    is_known = not document.problems and not any(
        loaded.excerpt.is_conditional for loaded in defining
    )
    completed = defining[0].excerpt.get_complete() if defining and is_known else None
    if completed is None:
        return None
    read_result = read_source(completed.source, options)
    has_all = _collect_names(read_result.definitions.tools) >= {
        name for loaded in defining for name in _collect_names(loaded.tools)
    }
    return (
        LoadedExcerpt(completed, read_result)
        if has_all and not filter_errors(read_result.problems)
        else None
    )


def create_partial_prompt_note(excerpts: Sequence[LoadedExcerpt]) -> list[Problem]:
    """Return the note that only the tools of `excerpts` are printed, without their prompt."""
    cause = "the whole prompt is not known without running the program, so only its tools are given"
    remedy = f"{code_rules.RECORD_REMEDY} In Python, name a variable to convert it: app.py:PROMPT."
    for excerpt, read_result in excerpts:
        if read_result.definitions.tools:
            position = make_character_range(excerpt.locate(read_result.definitions.tools[0].span))
            return [code_rules.PARTIAL_PROMPT.create_problem(position, cause, remedy)]
    return []


def select_code_tools(
    document: Document, excerpts: Sequence[LoadedExcerpt], options: ReadOptions, *, only_tools: bool
) -> CodeTools:
    """Select the definitions to export from `excerpts`, so that no inactive one becomes live.

    Those in a comment or a branch are exported only with `only_tools`. Those in a notebook's output
    are exported, unless the code defines the same name.
    """
    in_branches = [loaded for loaded in excerpts if loaded.excerpt.is_conditional]
    live = [loaded for loaded in excerpts if not loaded.excerpt.is_conditional]
    others = [
        (InactiveExcerpt(excerpt, "a branch"), read_result) for excerpt, read_result in in_branches
    ]
    if document.inactive:
        # The last output is the newest, and is more likely to be in use than any comment.
        inactive = read_inactive(document, options)
        others += (pair for pair in reversed(inactive) if _is_output(pair[0]))
        others += (pair for pair in inactive if not _is_output(pair[0]))
    tools = CodeTools(_join_prompt_parts(document, live, options), list(document.problems))
    used_names = {name for loaded in live for name in _collect_names(loaded.tools)}
    for source, read_result in others:
        # Two branches may define different versions of one tool, and both are kept.
        is_branch = source.location == "a branch"
        new = tuple(
            tool
            for tool in read_result.definitions.tools
            if is_branch or tool.name not in used_names
        )
        is_exported = only_tools or _is_output(source)
        tools.problems.extend(
            source.excerpt.locate_problems(
                _report_inactive_tools(new, source, is_exported=is_exported)
            )
        )
        if new and is_exported:
            used_names |= _collect_names(new)
            tools.excerpts.append(
                LoadedExcerpt(source.excerpt, _restrict_to_tools(new, read_result))
            )
    return tools


def find_manual_tasks(
    document: Document, loaded: Sequence[LoadedExcerpt], path: str = ""
) -> list[Problem]:
    """Return a problem at a file offset for each manual change. Its rule identifies the task."""
    embedded = [item for item in loaded if item.excerpt.embedded]
    tasks = [
        (change.task, change.label, change.span)
        for change in find_code_changes(document, loaded, path)
    ]
    tasks += (
        (code_rules.PROMPT_TO_CHANGE, "a definition that can't be read", problem.span)
        for problem in document.problems
        if problem.rule is code_rules.UNREADABLE_CODE
    )
    for excerpt, read_result in embedded:
        for use in (use for use in read_result.occurrences if use.kind in _TASKS):
            task, description = _TASKS[use.kind]
            if is_result_builder(excerpt.source, read_result, use):
                task, description = code_rules.RESULTS_TO_CHANGE, "building results"
            tasks.append((task, description, make_character_range(excerpt.locate(use.span))))
    return [
        task.create_problem(span, description, task.summary) for task, description, span in tasks
    ]


def _join_prompt_parts(
    document: Document, live: list[LoadedExcerpt], options: ReadOptions
) -> list[LoadedExcerpt]:
    """Return `live` as one excerpt, if the program is known to join its strings into one prompt."""
    is_in_parts = sum(bool(loaded.tools) for loaded in live) > 1
    prompt = find_complete_prompt(document, live, options, to="json") if is_in_parts else None
    return [prompt] if prompt else live


def _report_inactive_tools(
    tools: Sequence[Tool], source: InactiveExcerpt, *, is_exported: bool
) -> Iterator[Problem]:
    for tool in tools:
        cause = f"{quote(tool.name)} is defined in {source.location}"
        if _is_output(source):
            remedy = "It is given all the same. Check that the code still sends it."
            yield code_rules.LEGACY_IN_OUTPUT.create_problem(tool.span, cause, remedy)
        elif is_exported:
            remedy = "Pass it only where the program really had it."
            yield prompt_rules.INACTIVE_DEFINITION.create_problem(tool.span, cause, remedy)
        else:
            remedy = "It is not taken for a live tool. `--only tools` gives it."
            yield prompt_rules.INACTIVE_DEFINITION.create_problem(tool.span, cause, remedy)


def _restrict_to_tools(tools: tuple[Tool, ...], read_result: ReadResult) -> ReadResult:
    """Return `read_result` restricted to the definitions `tools`."""
    spans = {tool.span for tool in tools}
    first = min(get_start_offset(span) for span in spans)
    problems = tuple(
        problem
        for problem in read_result.definitions.problems
        if get_start_offset(problem.span) >= first
    )
    return read_result._replace(
        definitions=read_result.definitions._replace(tools=tools, problems=problems),
        occurrences=tuple(use for use in read_result.occurrences if use.span in spans),
    )


def _is_known(excerpt: Excerpt) -> bool:
    """Return whether `excerpt` has no part that is computed at run time."""
    return not excerpt.holes if isinstance(excerpt.source, list) else bool(excerpt.get_complete())


def _is_output(inactive: InactiveExcerpt) -> bool:
    return inactive.location == "a cell's output"


def _collect_names(tools: Sequence[Tool]) -> set[str]:
    return {tool.name for tool in tools}
