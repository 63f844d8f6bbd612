"""Checks for calls that a model with native tools wrote as text."""

from collections.abc import Iterator, Sequence
from functools import cache

from migrate.findings import Problem
from migrate.findings.catalog import reply_rules
from migrate.findings.catalog.message_rules import PENDING_CALL, UNANSWERED_CALL
from migrate.findings.catalog.migration_rules import LEGACY_CALL
from migrate.findings.positions import DataPath, get_start_offset
from migrate.lint.context import CheckContext, filter_blocks
from migrate.lint.registry import Scope, register_check
from migrate.model import Text, Tool, has_native_tool_use
from migrate.native.forms import detect_form
lazy from migrate.legacy.values.signatures import Signature, Signatures
lazy from migrate.runtime.leaks import TextCall, scan_text
lazy from migrate.runtime.stray_markup import find_markup_in_input, may_contain_call


@register_check(reply_rules.LEAKED_CALL, Scope.LEAKS)
def check_leaked_calls(context: CheckContext) -> Iterator[Problem]:
    """Report each call in the assistant's text that `Toolset.recover` has a finding for."""
    uses = context.read_result.occurrences
    if any(use.kind not in ("call", "unreadable") for use in uses):
        return  # The request asks for legacy calls, or answers one.
    request = context.read_result.original if uses else context.read_result.conversation
    replies = (turn for turn in request.turns if turn.role == "assistant")
    texts = (text for reply in replies for text in filter_blocks(Text, reply))
    text_blocks = [text for text in texts if may_contain_call(text.text)]
    if not text_blocks or not (_is_native_response(context) or has_native_tool_use(request)):
        return
    signatures = _create_signatures(request.tools)
    for block in text_blocks:
        yield from map(_create_problem, scan_text(block.text, signatures, block.span.path).calls)


@register_check(reply_rules.LEAKED_CALL, Scope.LEAKS)
def check_markup_in_input(context: CheckContext) -> Iterator[Problem]:
    """Report call markup in the input of each `tool_use` block."""
    signatures = _create_signatures(context.tools) if context.calls else None
    for call in context.calls:
        if signatures and isinstance(call.span, DataPath):
            path = (*call.span.path, "input")
            yield from find_markup_in_input(call.name, call.input, path, signatures)


def _create_signatures(tools: Sequence[Tool]) -> Signatures:
    schemas = {tool.name: tool.schema for tool in tools}

    @cache  # Most requests have no leak, so a tool is prepared only once a text calls it.
    def create_signature(name: str) -> Signature | None:
        return Signature(name, schemas[name]) if name in schemas else None

    return create_signature


def _create_problem(call: TextCall) -> Problem:
    if call.node.quoted_by:
        cause = "this call is quoted in code, an example or thinking, so nothing ran"
        return reply_rules.LEAK_RULES["note"].create_problem(
            call.span, cause, "Ignore it if that is intended."
        )
    cause = "the model wrote this call as text, and not as a tool_use block, so nothing ran"
    remedy = "Pass replies through Toolset.recover, or run the program with --recover."
    rule = reply_rules.LEAK_RULES["error" if call.is_leak else "warning"]
    return rule.create_problem(call.span, cause, remedy)


def _is_native_response(context: CheckContext) -> bool:
    if detect_form(context.source) != "response":
        return False
    return not context.read_result.occurrences or context.source.get("stop_reason") == "tool_use"


def exclude_superseded_by_leaks(problems: list[Problem]) -> list[Problem]:
    """Filter out `problems` that ask for a leaked call's result or conversion: it never ran."""
    leak_rules = reply_rules.LEAK_RULES.values()
    leaks = {
        (problem.span.path, get_start_offset(problem.span))
        for problem in problems
        if problem.rule in leak_rules
    }
    return [
        problem
        for problem in problems
        if problem.rule not in (LEGACY_CALL, PENDING_CALL, UNANSWERED_CALL)
        or (problem.span.path, get_start_offset(problem.span)) not in leaks
    ]
