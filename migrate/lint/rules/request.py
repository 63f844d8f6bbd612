"""Checks of a request's settings, cache markers and size."""

from collections.abc import Iterator

from migrate.findings import Problem, find_closest_match, format_suggestion, quote
from migrate.findings.catalog.input_rules import MALFORMED_REQUEST
from migrate.findings.catalog.message_rules import UNKNOWN_FIELD
from migrate.findings.catalog.request_rules import (
    BLANK_STOP_SEQUENCE,
    CACHE_CONTROL,
    REQUEST_LIMIT,
    THINKING_SETTING,
    TOOL_CHOICE,
)
from migrate.findings.catalog.tool_rules import DEFERRED_TOOL, PROGRAMMATIC_TOOL
from migrate.findings.positions import ROOT_PATH, DataPath, Position
from migrate.json_values.values import collect_strings, format_as_text
from migrate.lint.context import CheckContext
from migrate.lint.registry import Scope, register_check
from migrate.lint.rules.blocks import get_block_position, get_extra_fields
from migrate.model import Json, OpaqueBlock, Tool
from migrate.native.settings import SAMPLING_KEYS
from migrate.templates import PLACEHOLDER

_CHOICE_PATH = DataPath(("tool_choice",))
_CHOICE_TYPES = ("auto", "any", "tool", "none")
_THINKING_PATH = DataPath(("thinking",))
_MIN_BUDGET = 1024
_MAX_CACHE_MARKERS = 4
_MAX_BODY_SIZE = 32 * 2**20
_NUMBER = ((int, float), "a number")
_OBJECT = ((dict,), "an object")
_SETTING_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "model": ((str,), "a string"),
    "stream": ((bool,), "true or false"),
    "stop_sequences": ((list,), "a list of strings"),
    **dict.fromkeys(SAMPLING_KEYS, _NUMBER),
    **dict.fromkeys(("thinking", "output_config", "metadata"), _OBJECT),
}
# The request fields in the SDK, its betas included, and in Bedrock's and Vertex's bodies.
_KNOWN_FIELDS = frozenset(
    {*_SETTING_TYPES, "max_tokens", "messages", "system", "tools", "tool_choice", "cache_control"}
    | {"service_tier", "speed", "inference_geo", "container", "diagnostics", "billing_policy"}
    | {"compaction", "context_management", "fallback_credit_token", "fallbacks", "mcp_servers"}
    | {"resumption", "server_timeout_minutes", "thread", "output_format", "user_profile_id"}
    | {"workspace_id", "anthropic_version", "anthropic_beta", "amazon-bedrock-guardrailConfig"}
)
# Arguments that the SDK consumes and does not send in the body.
_SDK_OPTIONS = frozenset({"betas", "timeout", "extra_body", "extra_headers", "extra_query"})
_OTHER_APIS_FIELDS = frozenset(
    {"stop", "n", "seed", "response_format", "frequency_penalty", "presence_penalty", "reasoning"}
    | {"parallel_tool_calls", "max_completion_tokens", "functions", "function_call"}
    | {"reasoning_effort", "stream_options", "max_output_tokens", "logprobs", "logit_bias"}
)
# Bedrock takes these from the URL.
_NOT_IN_BEDROCK_BODY = {
    "stream": "Remove it, and call InvokeModelWithResponseStream to stream.",
    "model": "Remove it, and pass the model as modelId.",
}


def _get_allowed_callers(tool: Tool) -> list[str]:
    allowed = tool.extras.get("allowed_callers")
    return list(map(str, allowed)) if isinstance(allowed, list) else ["direct"]


@register_check(TOOL_CHOICE, Scope.SETTINGS)
def check_tool_choice(context: CheckContext) -> Iterator[Problem]:
    if context.settings.get("tool_choice") is None:
        return
    kind = context.get_setting("tool_choice", "type")
    if kind not in _CHOICE_TYPES:
        cause = f"tool_choice has no type among {', '.join(_CHOICE_TYPES)}"
        yield TOOL_CHOICE.create_problem(
            _CHOICE_PATH, cause, 'Write an object such as {"type": "auto"}.'
        )
    parallel_flag = context.get_setting("tool_choice", "disable_parallel_tool_use")
    if kind == "none" and parallel_flag is not None:
        cause = "the choice none takes no disable_parallel_tool_use"
        yield TOOL_CHOICE.create_problem(_CHOICE_PATH, cause, "Remove it.")
    if kind in ("any", "tool"):
        yield from _check_forced_choice(context)
    if kind == "any" and not context.read_result.conversation.tools and context.turns:
        cause = "a call is forced, and there are no tools"
        yield TOOL_CHOICE.create_problem(_CHOICE_PATH, cause, "Declare them.")
    if kind == "tool":
        yield from _check_forced_tool(context)


def _check_forced_choice(context: CheckContext) -> Iterator[Problem]:
    remedy = "Choose auto, and ask for the call in the prompt."
    if context.model and not context.model.accepts_forced_choice:
        yield TOOL_CHOICE.create_problem(
            _CHOICE_PATH, f"{context.model.name} refuses a forced call", remedy
        )
    if context.get_setting("thinking", "type") == "enabled":
        yield TOOL_CHOICE.create_problem(
            _CHOICE_PATH, "a call is forced while thinking is enabled", remedy
        )


def _check_forced_tool(context: CheckContext) -> Iterator[Problem]:
    name, span = context.get_setting("tool_choice", "name"), _CHOICE_PATH.child("name")
    tools = {tool.name: tool for tool in context.read_result.conversation.tools}
    if not isinstance(name, str):
        yield TOOL_CHOICE.create_problem(
            _CHOICE_PATH, "the choice tool names no tool", "Add its name."
        )
    elif name not in tools and (tools or context.turns):
        remedy = format_suggestion(name, tools, "Declare it in tools.")
        yield TOOL_CHOICE.create_problem(
            span, f"the forced tool {quote(name)} is not declared", remedy
        )
    elif name in tools and "direct" not in _get_allowed_callers(tools[name]):
        cause = f"the forced tool {quote(name)} can't be called directly"
        yield TOOL_CHOICE.create_problem(span, cause, "Add direct to its allowed_callers.")


@register_check(PROGRAMMATIC_TOOL, Scope.SETTINGS)
def check_programmatic_tool(context: CheckContext) -> Iterator[Problem]:
    for tool in context.tools_with_extras:
        if any(caller.startswith("code_execution") for caller in _get_allowed_callers(tool)):
            prefix = f"{quote(tool.name)} is called from code execution"
            if tool.extras.get("strict") is True:
                span = tool.span.child("strict")
                yield PROGRAMMATIC_TOOL.create_problem(
                    span, f"{prefix}, and is strict", "Remove strict."
                )
            if context.get_setting("tool_choice", "disable_parallel_tool_use") is True:
                cause = f"{prefix}, and parallel calls are disabled"
                yield PROGRAMMATIC_TOOL.create_problem(_CHOICE_PATH, cause, "Allow them.")


@register_check(DEFERRED_TOOL, Scope.SETTINGS)
def check_deferred_tool(context: CheckContext) -> Iterator[Problem]:
    deferred = [
        tool for tool in context.tools_with_extras if tool.extras.get("defer_loading") is True
    ]
    if deferred and len(deferred) == len(context.tools) and context.turns:
        span, remedy = deferred[0].span.child("defer_loading"), "Load one, such as the search tool."
        yield DEFERRED_TOOL.create_problem(span, "every tool is deferred", remedy)
    for tool in deferred:
        if tool.extras.get("cache_control"):
            cause = f"{quote(tool.name)} is deferred and has cache_control"
            remedy = "Move that to a tool that is not deferred."
            yield DEFERRED_TOOL.create_problem(tool.span.child("cache_control"), cause, remedy)


@register_check(THINKING_SETTING, Scope.SETTINGS)
def check_thinking_setting(context: CheckContext) -> Iterator[Problem]:
    kind, model = context.get_setting("thinking", "type"), context.model
    if kind and model and model.thinking_types and str(kind) not in model.thinking_types:
        cause = f"{model.name} refuses the thinking type {quote(str(kind))}"
        remedy = f"Write {' or '.join(sorted(model.thinking_types))}, or leave thinking out."
        yield THINKING_SETTING.create_problem(_THINKING_PATH.child("type"), cause, remedy)
    budget = context.get_setting("thinking", "budget_tokens")
    max_tokens = context.settings.get("max_tokens")
    span = _THINKING_PATH.child("budget_tokens")
    if kind == "enabled" and budget is None:
        cause = "thinking is enabled, and has no budget_tokens"
        yield THINKING_SETTING.create_problem(
            _THINKING_PATH, cause, f"Add one of {_MIN_BUDGET:,} or more."
        )
    elif isinstance(budget, int) and budget < _MIN_BUDGET:
        cause = f"budget_tokens must be at least {_MIN_BUDGET:,}, got {budget}"
        yield THINKING_SETTING.create_problem(span, cause, "Raise it.")
    elif isinstance(budget, int) and isinstance(max_tokens, int) and budget >= max_tokens:
        cause = f"budget_tokens must be less than max_tokens ({max_tokens}), got {budget}"
        yield THINKING_SETTING.create_problem(span, cause, "Raise max_tokens.")


@register_check(THINKING_SETTING, Scope.SETTINGS)
def check_effort_without_thinking(context: CheckContext) -> Iterator[Problem]:
    effort, model = context.get_setting("output_config", "effort"), context.model
    is_off = context.get_setting("thinking", "type") in ("disabled", "between_tools")
    if is_off and effort in ("xhigh", "max") and model and model.top_effort_needs_thinking:
        cause = f"{model.name} refuses the effort {quote(effort)} with thinking off"
        span = DataPath(("output_config", "effort"))
        yield THINKING_SETTING.create_problem(
            span, cause, "Lower it to high, or leave thinking out."
        )


@register_check(MALFORMED_REQUEST, Scope.SETTINGS)
def check_setting_types(context: CheckContext) -> Iterator[Problem]:
    """Report each setting of the wrong type. A template's placeholder may stand for any value."""
    settings = context.source if context.turns and isinstance(context.source, dict) else {}
    for key, value in settings.items():
        expected = _describe_expected_value(key, value)
        if expected and not (isinstance(value, str) and PLACEHOLDER.search(value)):
            cause = f"{key} must be {expected}, got {quote(format_as_text(value))}"
            yield MALFORMED_REQUEST.create_problem(DataPath((key,)), cause, f"Write {expected}.")


def _describe_expected_value(key: str, value: Json) -> str | None:
    """Describe what the setting `key` takes, or return `None` if `value` is valid or unset."""
    if value is None:
        return None
    if key == "max_tokens":
        is_count = isinstance(value, int | float) and not isinstance(value, bool) and value >= 0
        return None if is_count and value % 1 == 0 else "a non-negative integer"
    types, description = _SETTING_TYPES.get(key, ((object,), ""))
    is_valid = isinstance(value, types)
    if is_valid and key == "stop_sequences":
        is_valid = all(isinstance(stop, str) for stop in value)
    return None if is_valid else description


@register_check(BLANK_STOP_SEQUENCE, Scope.SETTINGS)
def check_blank_stop_sequence(context: CheckContext) -> Iterator[Problem]:
    if context.is_converted:  # Conversion removes blank stop sequences.
        return
    stops = context.source.get("stop_sequences") if isinstance(context.source, dict) else None
    for index, stop in enumerate(stops if isinstance(stops, list) else ()):
        if isinstance(stop, str) and not stop.strip():
            cause = "this stop sequence is only white space"
            yield BLANK_STOP_SEQUENCE.create_problem(
                DataPath(("stop_sequences", index)), cause, "Remove it."
            )


@register_check(UNKNOWN_FIELD, Scope.SETTINGS)
def check_request_fields(context: CheckContext) -> Iterator[Problem]:
    """Report each top-level field that the API does not take.

    A function in a program may take custom arguments, so there only misspellings and the
    fields of other APIs are reported.
    """
    settings = context.settings if context.is_sendable and context.turns else {}
    is_bedrock = str(settings.get("anthropic_version")).startswith("bedrock")
    for key in map(str, settings):
        span = DataPath((key,))
        if is_bedrock and key in _NOT_IN_BEDROCK_BODY:
            cause = f"a Bedrock request body has no field {quote(key)}"
            yield UNKNOWN_FIELD.create_problem(span, cause, _NOT_IN_BEDROCK_BODY[key])
        elif key not in _KNOWN_FIELDS and key not in _SDK_OPTIONS:
            intended = find_closest_match(key, _KNOWN_FIELDS, 0.9)
            if intended or key in _OTHER_APIS_FIELDS or not context.is_embedded:
                remedy = f"Did you mean {intended!r}?" if intended else "Remove it before sending."
                yield UNKNOWN_FIELD.create_problem(
                    span, f"a request has no field {quote(key)}", remedy
                )


def _collect_cache_markers(context: CheckContext) -> list[tuple[Position, Json]]:
    """Return each `cache_control` value with its owner's position, in prompt order."""
    owners = [(tool.span, tool.extras) for tool in context.tools_with_extras]
    blocks = [block for block in context.blocks if isinstance(block, OpaqueBlock) or block.extras]
    owners += [(get_block_position(block), get_extra_fields(block)) for block in blocks]
    # A top-level marker applies to the last block, unless that block has one.
    if not (context.blocks and get_extra_fields(context.blocks[-1]).get("cache_control")):
        owners.append((ROOT_PATH, context.settings))
    return [(span, marker) for span, fields in owners if (marker := fields.get("cache_control"))]


@register_check(CACHE_CONTROL, Scope.SETTINGS)
def check_cache_control(context: CheckContext) -> Iterator[Problem]:
    if markers := _collect_cache_markers(context):
        yield from _check_marker_values(markers)
        yield from _check_marker_sequence(markers)


def _check_marker_values(markers: list[tuple[Position, Json]]) -> Iterator[Problem]:
    for position, marker in markers:
        fields = marker if isinstance(marker, dict) else {}
        is_valid = fields.get("type") == "ephemeral" and fields.get("ttl") in (None, "5m", "1h")
        if not is_valid and not any(map(PLACEHOLDER.search, collect_strings(marker))):
            cause = "this is not a cache marker that the API takes"
            remedy = 'Write {"type": "ephemeral"}, with a ttl of 5m or 1h if any.'
            yield CACHE_CONTROL.create_problem(position.child("cache_control"), cause, remedy)


def _check_marker_sequence(markers: list[tuple[Position, Json]]) -> Iterator[Problem]:
    if len(markers) > _MAX_CACHE_MARKERS:
        span = markers[_MAX_CACHE_MARKERS][0].child("cache_control")
        cause = f"there are {len(markers)} cache markers, and the limit is {_MAX_CACHE_MARKERS}"
        yield CACHE_CONTROL.create_problem(
            span, cause, "Remove some. A marker covers all that is before it."
        )
    has_short_marker = False
    for position, marker in markers:
        is_long = isinstance(marker, dict) and marker.get("ttl") == "1h"
        if is_long and has_short_marker:
            cause = "this 1-hour cache marker comes after a 5-minute one"
            remedy = "Give the earlier ones a ttl of 1h too. The order is tools, system, messages."
            yield CACHE_CONTROL.create_problem(position.child("cache_control"), cause, remedy)
        has_short_marker = has_short_marker or not is_long


@register_check(REQUEST_LIMIT, Scope.SETTINGS)
def check_output_limit(context: CheckContext) -> Iterator[Problem]:
    max_tokens, model = context.settings.get("max_tokens"), context.model
    limit = model and model.output_tokens
    if model and limit and isinstance(max_tokens, int) and max_tokens > limit:
        cause = f"max_tokens of {model.name} is limited to {limit:,}, got {max_tokens:,}"
        yield REQUEST_LIMIT.create_problem(DataPath(("max_tokens",)), cause, "Lower it.")


@register_check(REQUEST_LIMIT, Scope.SETTINGS)
def check_size_limit(context: CheckContext) -> Iterator[Problem]:
    # The total length of the strings is a lower bound of the body's size.
    if context.is_sendable and sum(map(len, context.strings)) > _MAX_BODY_SIZE:
        cause = f"this request is over the limit of {_MAX_BODY_SIZE // 2**20} MB"
        yield REQUEST_LIMIT.create_problem(
            ROOT_PATH, cause, "Shorten it, or upload its files with the Files API."
        )
