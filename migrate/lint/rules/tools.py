"""Checks of tool definitions, which are independent of the rest of a request."""

from collections.abc import Iterable, Iterator

from migrate.findings import Problem, quote
from migrate.findings.catalog.message_rules import UNKNOWN_FIELD
from migrate.findings.catalog.tool_rules import (
    DUPLICATE_TOOL,
    INVALID_EXAMPLE,
    INVALID_PATTERN,
    INVALID_SCHEMA,
    MISSING_DESCRIPTION,
    PROPERTY_NAME,
    SCHEMA_ROOT,
    TOOL_NAME,
    TOOL_TYPE,
    UNKNOWN_REQUIRED,
    UNRESOLVED_REFERENCE,
)
from migrate.json_values.schemas import iter_subschemas, resolve_reference
from migrate.json_values.validation import (
    Validator,
    find_metaschema_violations,
    iter_invalid_patterns,
)
from migrate.legacy.values.type_names import JSON_TYPES
from migrate.lint.context import CheckContext
from migrate.lint.registry import Scope, register_check
from migrate.lint.rules.fields import find_unknown_fields
from migrate.model import JsonObject, Tool
from migrate.native import names

_COMBINATORS = ("oneOf", "anyOf", "allOf")
_SERVER_TOOLS = ("web_search", "web_fetch", "code_execution", "tool_search")
_BUILT_IN_VERSIONS = {
    "web_search": ("20250305", "20260209", "20260318"),
    "web_fetch": ("20250910", "20260209", "20260309", "20260318"),
    "code_execution": ("20250522", "20250825", "20260120", "20260521"),
    "tool_search_tool_regex": ("20251119",),
    "tool_search_tool_bm25": ("20251119",),
    "bash": ("20250124",),
    "memory": ("20250818",),
    "wait": ("20261101",),
}
_BUILT_IN_NAMES = {
    **{f"{name}_{day}": name for name, days in _BUILT_IN_VERSIONS.items() for day in days},
    "text_editor_20250124": "str_replace_editor",
    "text_editor_20250429": "str_replace_based_edit_tool",
    "text_editor_20250728": "str_replace_based_edit_tool",
}
_TOOL_FIELDS = {
    *("name", "description", "input_schema", "strict", "input_examples", "cache_control"),
    *("defer_loading", "allowed_callers", "eager_input_streaming"),
}
# The schema's key in MCP, other APIs and the legacy builders.
_OTHER_SCHEMA_KEYS = ("inputSchema", "parameters")


@register_check(TOOL_NAME, Scope.TOOLS)
def check_tool_name(context: CheckContext) -> Iterator[Problem]:
    rule = names.TOOL_NAME
    for tool in context.custom_tools:
        if not rule.is_valid(tool.name):
            cause = f"the tool name {quote(tool.name)} does not match {rule.pattern}"
            remedy = f"Rename it, such as to {rule.sanitize(tool.name)!r}."
            yield TOOL_NAME.create_problem(tool.span.child("name"), cause, remedy)


@register_check(TOOL_TYPE, Scope.TOOLS)
def check_tool_type(context: CheckContext) -> Iterator[Problem]:
    return find_function_tools(context.tools_with_extras)


@register_check(TOOL_NAME, Scope.TOOLS)
def check_built_in_name(context: CheckContext) -> Iterator[Problem]:
    for tool in context.tools_with_extras:
        kind = str(tool.extras.get("type"))
        expected = _BUILT_IN_NAMES.get(kind)
        if expected and tool.name != expected:
            cause = f"a tool of the type {quote(kind)} must have the name {quote(expected)}"
            yield TOOL_NAME.create_problem(tool.span.child("name"), cause, "Give it that name.")


def find_function_tools(tools: Iterable[Tool]) -> Iterator[Problem]:
    for tool in tools:
        if tool.extras.get("type") == "function":
            cause = "the tool type 'function' belongs to Chat Completions, not to the Messages API"
            remedy = "Write name, description and input_schema, with no type."
            yield TOOL_TYPE.create_problem(tool.span.child("type"), cause, remedy)


@register_check(DUPLICATE_TOOL, Scope.TOOLS)
def check_duplicate_tool(context: CheckContext) -> Iterator[Problem]:
    seen_names = set()
    for tool in context.tools:
        if tool.name and tool.name in seen_names:
            cause = f"{quote(tool.name)} is defined twice"
            yield DUPLICATE_TOOL.create_problem(tool.span.child("name"), cause, "Rename one.")
        seen_names.add(tool.name)


@register_check(MISSING_DESCRIPTION, Scope.TOOLS)
def check_missing_description(context: CheckContext) -> Iterator[Problem]:
    return find_missing_descriptions(context.tools)


def find_missing_descriptions(tools: Iterable[Tool]) -> Iterator[Problem]:
    for tool in tools:
        if isinstance(tool.schema, dict) and (not tool.description or tool.description.isspace()):
            cause = f"{quote(tool.name)} has no description"
            yield MISSING_DESCRIPTION.create_problem(
                tool.span, cause, "Say what it does and when to use it."
            )


@register_check(UNKNOWN_FIELD, Scope.TOOLS)
def check_unknown_tool_field(context: CheckContext) -> Iterator[Problem]:
    for tool in context.tools_with_schemas:
        yield from find_unknown_fields(tool.extras, _TOOL_FIELDS, tool.span, "a tool")


@register_check(SCHEMA_ROOT, Scope.TOOLS)
def check_schema_root(context: CheckContext) -> Iterator[Problem]:
    for tool in context.custom_tools:
        if not isinstance(tool.schema, dict):
            yield _report_missing_schema(tool)
            continue
        if tool.schema.get("type") != "object":
            cause = f'the input_schema of {quote(tool.name)} does not have "type": "object"'
            span = tool.span.child("input_schema", "type")
            yield SCHEMA_ROOT.create_problem(
                span, cause, "Make each argument one of its properties."
            )
        for keyword in filter(tool.schema.__contains__, _COMBINATORS):
            cause = f"the input_schema of {quote(tool.name)} has {keyword} at its root"
            span = tool.span.child("input_schema", keyword)
            yield SCHEMA_ROOT.create_problem(span, cause, "Move the choice under a property.")


def _report_missing_schema(tool: Tool) -> Problem:
    cause = f"{quote(tool.name)} has no input_schema that is a JSON object"
    for key in _OTHER_SCHEMA_KEYS:
        if isinstance(tool.extras.get(key), dict):
            return SCHEMA_ROOT.create_problem(
                tool.span.child(key), cause, f"Rename {key} to input_schema."
            )
    remedy = 'Give it one, at least {"type": "object"}.'
    return SCHEMA_ROOT.create_problem(tool.span.child("input_schema"), cause, remedy)


@register_check(INVALID_SCHEMA, Scope.TOOLS)
def check_invalid_schema(context: CheckContext) -> Iterator[Problem]:
    for tool in context.tools_with_schemas:
        for violation in find_metaschema_violations(tool.schema):
            message, remedy = violation.message, "Correct it to JSON Schema, draft 2020-12."
            if violation.path[-1:] == ("type",) and isinstance(violation.value, str):
                message = f"{quote(violation.value)} is not a JSON type"
                intended = JSON_TYPES.get(violation.value.lower())
                remedy = f"Did you mean {intended!r}?" if intended else remedy
            cause = f"the input_schema of {quote(tool.name)} is invalid: {message}"
            yield INVALID_SCHEMA.create_problem(
                tool.span.child("input_schema", *violation.path), cause, remedy
            )


@register_check(INVALID_PATTERN, Scope.TOOLS)
def check_invalid_pattern(context: CheckContext) -> Iterator[Problem]:
    for tool in context.tools_with_schemas:
        for path, pattern in iter_invalid_patterns(tool.schema):
            cause = f"the pattern {quote(pattern)} of {quote(tool.name)} does not compile"
            remedy = "Correct it to a regular expression as JavaScript writes them."
            yield INVALID_PATTERN.create_problem(
                tool.span.child("input_schema", *path), cause, remedy
            )


@register_check(PROPERTY_NAME, Scope.TOOLS)
def check_property_name(context: CheckContext) -> Iterator[Problem]:
    rule = names.ARGUMENT_NAME
    for tool in context.tools_with_schemas:
        properties = tool.schema.get("properties")
        for name in properties if isinstance(properties, dict) else ():
            if not rule.is_valid(str(name)):
                cause = f"the argument {quote(str(name))} does not match {rule.pattern}"
                remedy = f"Rename it, such as to {rule.sanitize(str(name))!r}."
                span = tool.span.child("input_schema", "properties", name)
                yield PROPERTY_NAME.create_problem(span, cause, remedy)


@register_check(UNKNOWN_REQUIRED, Scope.TOOLS)
def check_unknown_required(context: CheckContext) -> Iterator[Problem]:
    for tool in context.tools_with_schemas:
        for path, schema in iter_subschemas(tool.schema):
            if isinstance(schema, dict) and isinstance(schema.get("required"), list):
                for index, name in _find_unknown_required(schema, is_root=not path):
                    span = tool.span.child("input_schema", *path, "required", index)
                    cause = f"{quote(tool.name)} requires {quote(name)}, which is not a property"
                    yield UNKNOWN_REQUIRED.create_problem(
                        span, cause, "Describe it, or correct the name."
                    )


def _find_unknown_required(schema: JsonObject, *, is_root: bool) -> list[tuple[int, str]]:
    # A nested schema without properties may require those of the schema that it is combined with.
    properties = schema.get("properties", {} if is_root else None)
    if not isinstance(properties, dict) or not schema.keys().isdisjoint(("$ref", *_COMBINATORS)):
        return []
    names = enumerate(schema["required"])
    return [(i, name) for i, name in names if isinstance(name, str) and name not in properties]


@register_check(UNRESOLVED_REFERENCE, Scope.TOOLS)
def check_unresolved_reference(context: CheckContext) -> Iterator[Problem]:
    for tool in context.tools_with_schemas:
        schemas = [
            (path, subschema)
            for path, subschema in iter_subschemas(tool.schema)
            if isinstance(subschema, dict)
        ]
        if any("$id" in schema or "$anchor" in schema for _, schema in schemas):
            continue
        for path, schema in schemas:
            reference = schema.get("$ref")
            if isinstance(reference, str) and resolve_reference(reference, tool.schema) is None:
                cause = f"the reference {quote(reference)} leads to nothing in this schema"
                remedy = "Put its target under $defs, and point there."
                span = tool.span.child("input_schema", *path, "$ref")
                yield UNRESOLVED_REFERENCE.create_problem(span, cause, remedy)


@register_check(INVALID_EXAMPLE, Scope.TOOLS)
def check_invalid_example(context: CheckContext) -> Iterator[Problem]:
    for tool in context.tools_with_extras:
        if not (examples := tool.extras.get("input_examples")):
            continue
        span, kind = tool.span.child("input_examples"), str(tool.extras.get("type"))
        if kind.startswith(_SERVER_TOOLS) or "toolset" in kind:
            cause = f"a tool of the type {quote(kind)} takes no examples"
            yield INVALID_EXAMPLE.create_problem(span, cause, "Remove them.")
        elif not isinstance(examples, list):
            cause = f"input_examples must be a list, got {type(examples).__name__}"
            yield INVALID_EXAMPLE.create_problem(span, cause, "Put the examples in a list.")
        else:
            validator = Validator(tool.schema)
            for index, example in enumerate(examples):
                for violation in validator.find_violations(example):
                    cause = f"this example doesn't fit {quote(tool.name)}: {violation.message}"
                    value_span = span.child(index, *violation.path)
                    yield INVALID_EXAMPLE.create_problem(value_span, cause, "Correct it.")
