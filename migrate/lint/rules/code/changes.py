"""The changes that a program or a notebook needs outside the legacy blocks in its strings."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from migrate.conversion import ReadOptions
from migrate.files.document import Document, InactiveExcerpt, make_character_range
from migrate.files.loader import LoadedExcerpt, read_excerpts
from migrate.files.source.builder_tools import handles_legacy_format
from migrate.findings import Problem, quote
from migrate.findings.catalog import code_rules, prompt_rules
from migrate.findings.positions import TextRange, get_start_offset
from migrate.legacy.read.result import LegacyOccurrence, ReadResult
from migrate.lint.rules.code.signs import (
    Change,
    find_framework_changes,
    find_legacy_code,
    find_retired_models,
    starts_results,
)
from migrate.model import Json
from migrate.text.edits import NO_RANGES, RangeIndex
lazy from migrate.lint.rules.code.callers import find_call_changes


def check_code(document: Document, loaded: Sequence[LoadedExcerpt], path: str) -> list[Problem]:
    """Return the problems of the code in `document`, with file offsets."""
    problems = [
        change.problem for change in find_code_changes(document, loaded, path) if change.problem
    ]
    problems += document.problems
    for inactive, read_result in read_inactive(document, ReadOptions()):
        problems += inactive.excerpt.locate_problems(
            _find_inactive_problems(inactive.location, read_result)
        )
    return problems


def find_code_changes(
    document: Document, loaded: Sequence[LoadedExcerpt], path: str
) -> list[Change]:
    """Return the changes that `document` needs outside legacy blocks, with file offsets."""
    if not document.code:
        return []
    call_changes = list(find_call_changes(document, path)) if document.calls else []
    uses = [
        (excerpt, use.span) for excerpt, read_result in loaded for use in read_result.occurrences
    ]
    call_rules = {change.problem.rule for change in call_changes if change.problem}
    lacks_tools = code_rules.MISSING_TOOLS in call_rules
    framework_changes = list(_map_to_file(find_framework_changes, document, NO_RANGES))
    if uses or lacks_tools or any(handles_legacy_format(code.source) for code in document.code):
        scan = find_legacy_code
    elif framework_changes or any(call.model is None for call in document.calls):
        scan = find_retired_models  # The model may come from a default or from a setting.
    else:
        return call_changes
    blocks = RangeIndex(
        (excerpt.locate(span), excerpt.locate(span._replace(start=span.end - 1)) + 1)
        for excerpt, span in uses
        if isinstance(span, TextRange)
    )
    scanned = list(_map_to_file(scan, document, blocks))
    # The scan finds every retired model and use of Text Completions that the calls have.
    call_rules -= {change.problem.rule for change in scanned if change.problem}
    rest = (item for item in call_changes if item.problem and item.problem.rule in call_rules)
    return [*framework_changes, *scanned, *rest]


def is_result_builder(source: Json, read_result: ReadResult, use: LegacyOccurrence) -> bool:
    """Return whether `use` is a result that the program sends, and not prompt text."""
    if not isinstance(source, str) or use.kind not in ("instructions", "example"):
        return False
    starts = (get_start_offset(block.span) for block in (read_result.occurrences[0], use))
    has_definitions = bool(read_result.definitions.tools)
    return not has_definitions and all(starts_results(source, start) for start in starts)


def read_inactive(
    document: Document, options: ReadOptions
) -> list[tuple[InactiveExcerpt, ReadResult]]:
    """Read the comments, docstrings and outputs of `document` that have legacy markup."""
    excerpts = [inactive.excerpt for inactive in document.inactive]
    loaded = read_excerpts(document._replace(excerpts=excerpts), options) if excerpts else []
    pairs = zip(document.inactive, loaded, strict=True)
    return [
        (inactive, read_result) for inactive, (_, read_result) in pairs if read_result.occurrences
    ]


def _find_inactive_problems(region: str, read_result: ReadResult) -> Iterator[Problem]:
    if region == "a cell's output":
        cause = "this output has text in the legacy format"
        remedy = "Run the cell again once the code is migrated, or clear it."
        yield code_rules.LEGACY_IN_OUTPUT.create_problem(
            read_result.occurrences[0].span, cause, remedy
        )
        return
    for tool in read_result.definitions.tools:
        cause = f"{quote(tool.name)} is defined in {region}, so it is not taken for a live tool"
        remedy = "Delete it. If the program does use it, `convert --only tools` gives its JSON."
        yield prompt_rules.INACTIVE_DEFINITION.create_problem(tool.span, cause, remedy)


def _find_line_ends(text: str) -> array[int]:
    return array("q", map(re.Match.start, re.finditer("\n", text)))


def _map_to_file(
    scan: Callable[[str], Iterable[Change]], document: Document, blocks: RangeIndex
) -> Iterator[Change]:
    """Run `scan` on the code outside `blocks`, keeping one problem per rule and line."""
    for code in document.code:
        line_ends = cache(partial(_find_line_ends, code.source))
        reported = set()
        for task, label, span, problem in scan(code.source):
            if blocks.covers(offset := code.locate(span)):
                continue
            file_span = make_character_range(offset)
            key = bisect_left(line_ends(), get_start_offset(span)), problem and problem.rule
            problem = problem._replace(span=file_span) if problem and key not in reported else None
            reported.add(key)
            yield Change(task, label, file_span, problem)
