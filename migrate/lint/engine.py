"""Selection and execution of the checks that apply to one text or request."""

from migrate.findings import Problem
from migrate.legacy.read.result import ReadResult
from migrate.lint.context import CheckContext, select_source_tools
from migrate.lint.registry import Scope, apply_checks, exclude_malformed
from migrate.lint.rules.dialects import find_foreign_dialects
from migrate.lint.rules.leaks import exclude_superseded_by_leaks
from migrate.lint.target_api import (
    TargetApi,
    detect_target_api,
    find_chat_completions_tools,
    is_claude_request,
)
from migrate.model import Json
from migrate.native.settings import check_outdated_settings


def run_checks(
    source: Json,
    read_result: ReadResult,
    *,
    is_declared: bool = True,
    is_embedded: bool = False,
    has_outer_stop_sequence: bool = False,
) -> list[Problem]:
    """Return the problems of `read_result`, and those that the checks find in `source`.

    A source that `is_declared` to be a request is checked unless it targets another API. Any other
    needs evidence that it targets Claude. `CheckContext` documents the remaining flags.
    """
    problems = list(find_foreign_dialects(source))
    if isinstance(source, str) and not read_result.occurrences:
        return problems + read_result.problems
    target = detect_target_api(source, read_result)
    if target is TargetApi.OTHER:
        return problems + _check_other_api(source, read_result)
    if target is TargetApi.UNKNOWN and not is_declared:
        return problems
    context = CheckContext(
        source,
        read_result,
        select_source_tools(read_result),
        is_embedded=is_embedded,
        has_outer_stop_sequence=has_outer_stop_sequence,
    )
    detected = apply_checks(context, Scope.NATIVE)
    if read_result.occurrences:
        detected += apply_checks(context, Scope.LEGACY_MARKUP)
        detected += _check_sent_history(context, detected + read_result.problems)
    if (
        read_result.occurrences or not is_embedded
    ):  # `rules.code` checks the settings of a native call.
        problems += check_outdated_settings(read_result.conversation)
    problems += read_result.problems + exclude_malformed(detected, context)
    return exclude_superseded_by_leaks(problems)


def _check_sent_history(context: CheckContext, reported: list[Problem]) -> list[Problem]:
    """Return the errors, not yet `reported`, that the legacy reader's normalization hides."""
    if not is_claude_request(context.source):
        return []
    sent_context = CheckContext(context.source, ReadResult(context.read_result.original, []))
    reported_keys = {(problem.rule, problem.span.path) for problem in reported}
    errors = apply_checks(sent_context, Scope.HISTORY, errors_only=True)
    return [error for error in errors if (error.rule, error.span.path) not in reported_keys]


def _check_other_api(source: Json, read_result: ReadResult) -> list[Problem]:
    """Check `source` for legacy markup only, because the Messages API's rules do not apply."""
    if read_result.occurrences:
        context = CheckContext(source, read_result)
        return read_result.problems + apply_checks(context, Scope.LEGACY_MARKUP)
    return find_chat_completions_tools(source) if read_result.vendor else []
