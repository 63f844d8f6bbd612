"""Linting of one document (a file or a JSON line), with problems mapped to its offsets."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from migrate.files.discovery.prefilter import FOREIGN, LEGACY
from migrate.files.document import Document, make_character_range
from migrate.files.loader import LoadedDocument, load_document
from migrate.findings import Problem
from migrate.findings.catalog.migration_rules import LEGACY_STOP_SEQUENCE, STOP_SEQUENCE_MESSAGE
from migrate.findings.catalog.tool_rules import INVALID_SCHEMA
from migrate.findings.positions import DataPath, JsonPath, TextRange, get_start_offset
from migrate.json_values.values import collect_strings, iter_strings_with_paths
from migrate.legacy.dialect import is_call_stop
from migrate.legacy.read.options import ReadOptions
from migrate.legacy.read.result import ReadResult
from migrate.lint.engine import run_checks
from migrate.lint.ignore_comments import IgnoreComments
from migrate.lint.relevance import is_declared
from migrate.lint.rules.dialects import find_foreign_dialects
from migrate.lint.subjects import build_subjects
from migrate.native.forms import detect_form
from migrate.templates import PLACEHOLDER
from migrate.text.patterns import compile_lazily
lazy from migrate.lint.rules.code.changes import check_code

# Strings in YAML 1.2, but booleans in 1.1, which is what most programs read.
_YAML_BOOLEAN = compile_lazily(
    r"(?:\w+Properties|\w*[iI]tems|deprecated|\w+Only): +(?i:yes|no|on|off)[ \t]*(?:[,}#\r\n]|\Z)"
)


class LocatedProblem(NamedTuple):
    """A problem positioned in its file. A comment at any of `anchor_offsets` suppresses it."""

    problem: Problem
    anchor_offsets: list[int]
    subject: str = ""


def check_document(path: str, kind: str, text: str, options: ReadOptions) -> dict[Problem, str]:
    """Map the unsuppressed problems of `text` to their subjects. Raise `InputError` if invalid."""
    loaded = _ignore_reviewed_edits(_load_with_fallback(path, kind, text, options))
    located = list(_check_excerpts(loaded, path))
    located += _check_outside_excerpts(loaded, located, path)
    comments = IgnoreComments(loaded.document, kind)
    return {
        problem: subject
        for problem, anchor_offsets, subject in located
        if not comments.is_suppressed(problem.rule, anchor_offsets)
    } | dict.fromkeys(comments.problems, "")


def _load_with_fallback(path: str, kind: str, text: str, options: ReadOptions) -> LoadedDocument:
    """Load `text`, falling back to a single fragment, such as a block, if it has no request."""
    loaded = load_document(kind, text, options, named=False, path=path)
    if loaded.excerpts or not detect_form(loaded.document.data):
        return loaded
    fragment = load_document(kind, text, options, named=True, path=path)
    # A name and a parameter list alone are not evidence of a legacy builder's input.
    is_legacy = any(read_result.is_legacy for _, read_result in fragment.excerpts)
    return fragment if not is_legacy or is_declared(path) or LEGACY.matches_text(text) else loaded


def _ignore_reviewed_edits(loaded: LoadedDocument) -> LoadedDocument:
    """Return `loaded` without the occurrences of native excerpts, which come from a review."""
    excerpts = [
        item._replace(read_result=item.read_result._replace(occurrences=()))
        if item.read_result.occurrences and not item.read_result.is_legacy
        else item
        for item in loaded.excerpts
    ]
    return loaded._replace(excerpts=excerpts)


def _check_excerpts(loaded: LoadedDocument, path: str) -> Iterator[LocatedProblem]:
    document = loaded.document
    has_stop_sequence = cache(partial(_has_stop_sequence, document))
    for excerpt, read_result in loaded.excerpts:
        is_template = bool(excerpt.embedded and read_result.occurrences)
        problems = run_checks(
            excerpt.source,
            read_result,
            is_declared=is_declared(path),
            is_embedded=excerpt.embedded,
            has_outer_stop_sequence=is_template and has_stop_sequence(),
        )
        if problems and (paths := {*excerpt.holes, *_find_placeholder_names(read_result)}):
            problems = [problem for problem in problems if not _is_within(problem.span.path, paths)]
        subjects = build_subjects(problems, excerpt.source, read_result)
        file_problems = excerpt.locate_problems(problems)
        for problem, file_problem, subject in zip(problems, file_problems, subjects, strict=True):
            offsets = [get_start_offset(file_problem.span)]
            if problem.rule is INVALID_SCHEMA and _YAML_BOOLEAN.match(document.text, offsets[0]):
                continue
            # A string cannot contain a comment, so one at its start applies to the entire string.
            if isinstance(problem.span, TextRange) and document.kind != "prompt":
                offsets.append(excerpt.locate(DataPath(problem.span.path)))
            yield LocatedProblem(file_problem, offsets, subject)


def _has_stop_sequence(document: Document) -> bool:
    return any(map(_is_bare_call_stop, collect_strings(document.data)))


def _is_bare_call_stop(text: str) -> bool:
    """Return whether `text` is a call's stop sequence, and not prose that mentions one."""
    return len(text.split(maxsplit=1)) == 1 and is_call_stop(text)


def _check_stop_settings(document: Document) -> Iterator[Problem]:
    """Yield a problem for each legacy stop sequence in settings that are no request."""
    if not document.data or not LEGACY.matches_text(document.text):
        return
    for path, text in iter_strings_with_paths(document.data):
        if "stop" in str(path[-2:]).lower() and _is_bare_call_stop(text):
            offset = max(0, document.text.find(text.strip()))
            yield LEGACY_STOP_SEQUENCE.create_problem(
                make_character_range(offset), *STOP_SEQUENCE_MESSAGE
            )


def _find_placeholder_names(read_result: ReadResult) -> Iterator[JsonPath]:
    """Yield the paths of tool names with a placeholder, which cannot be validated."""
    for tool in read_result.conversation.tools:
        if isinstance(tool.span, DataPath) and PLACEHOLDER.search(tool.name):
            yield tool.span.child("name").path


def _is_within(path: JsonPath, placeholder_paths: set[JsonPath]) -> bool:
    return any(path[:length] in placeholder_paths for length in range(len(path) + 1))


def _check_outside_excerpts(
    loaded: LoadedDocument, reported: list[LocatedProblem], path: str
) -> list[LocatedProblem]:
    """Return the problems of code and non-request data that are not in `reported`."""
    document = loaded.document
    has_dialects = not loaded.excerpts and document.data and FOREIGN.matches_text(document.text)
    dialect_problems = find_foreign_dialects(document.data) if has_dialects else ()
    problems = [problem._replace(span=TextRange(0, 0)) for problem in dialect_problems]
    if not any(read_result.is_legacy for _, read_result in loaded.excerpts):
        problems += _check_stop_settings(document)
    if document.code or document.inactive or document.problems:
        problems += check_code(document, loaded.excerpts, path=path)
    keys = (
        {(problem.rule, get_start_offset(problem.span)) for problem, _, _ in reported}
        if problems
        else set()
    )
    return [
        LocatedProblem(problem, [get_start_offset(problem.span)])
        for problem in problems
        # A string literal starts up to three quotation marks before its content.
        if all(
            (problem.rule, get_start_offset(problem.span) - quote_count) not in keys
            for quote_count in range(4)
        )
    ]
