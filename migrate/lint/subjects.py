"""Subjects: excerpts of the source that identify problems in a baseline.

A subject is independent of message wording, line numbers and indentation.
"""

from collections.abc import Sequence

from migrate.findings import Problem
from migrate.findings.positions import JsonPath, TextRange, resolve_path
from migrate.legacy.read.result import ReadResult
from migrate.model import Json

_MAX_SUBJECT_LENGTH = 80


def build_subjects(problems: Sequence[Problem], source: Json, read_result: ReadResult) -> list[str]:
    """Return, for each of `problems`, its tool name, its text prefix or its key path."""
    names = {tool.span: tool.name for tool in read_result.definitions.tools} if problems else {}
    return [names.get(problem.span) or _build_subject(problem, source) for problem in problems]


def _build_subject(problem: Problem, source: Json) -> str:
    if not isinstance(problem.span, TextRange):
        return "/".join(_list_segments(source, problem.span.path))
    start, end, path = problem.span
    return normalize_subject(
        resolve_path(source, path)[start : min(end, start + 5 * _MAX_SUBJECT_LENGTH)]
    )


def normalize_subject(text: str) -> str:
    return "".join(text.split())[:_MAX_SUBJECT_LENGTH]


def _list_segments(value: Json, path: JsonPath) -> list[str]:
    """List the string keys of `path`, the `name` of each object on it, and its final value."""
    segments = []
    for key in path:
        segments += _extract_name(value)
        if isinstance(key, str):
            segments.append(key)
        try:
            value = value[key]
        except LookupError, TypeError:  # The problem reports a missing key.
            return segments
    is_scalar = not isinstance(value, (dict, list))
    return segments + ([str(value)[:_MAX_SUBJECT_LENGTH]] if is_scalar else _extract_name(value))


def _extract_name(value: Json) -> list[str]:
    name = value.get("name") if isinstance(value, dict) else None
    return [name] if isinstance(name, str) else []
