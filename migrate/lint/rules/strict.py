"""Checks of tools with `strict: true`, whose schemas the API compiles into a grammar."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
lazy from graphlib import CycleError, TopologicalSorter

from migrate.findings import Problem, quote
from migrate.findings.catalog.tool_rules import STRICT_COMPLEXITY, STRICT_LIMIT, STRICT_SCHEMA
from migrate.findings.positions import Position
from migrate.json_values.schemas import (
    DEFINITION_KEYWORDS,
    iter_child_schemas,
    iter_subschemas,
    resolve_reference,
)
from migrate.lint.context import CheckContext
from migrate.lint.registry import Scope, register_check
from migrate.model import Json, JsonObject, Tool
from migrate.text.patterns import compile_lazily
lazy from migrate.native.models import StrictLimits

_UNSUPPORTED_KEYWORDS = frozenset(
    {
        *("oneOf", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
        *("multipleOf", "minLength", "maxLength", "maxItems", "uniqueItems", "contains"),
        *("minContains", "maxContains", "prefixItems", "unevaluatedItems"),
    }
)
_FORMATS = (
    *("date", "time", "date-time", "duration"),
    *("email", "hostname", "uri", "ipv4", "ipv6", "uuid"),
)
_PATTERN_TOKEN = compile_lazily(r"(\\[1-9bBk]|\(\?<?[=!])|\\.|\[(?:\\.|[^\]\\])*\]?", re.DOTALL)
_METRIC_NAMES = ("strict tools", "optional parameters", "parameters with a union type")
_WARNING_RATIO = 0.75
_LIMIT_REMEDY = "Make fewer tools strict."


def _is_scalar(value: Json) -> bool:
    return not isinstance(value, (dict, list))


def _can_merge(members: Json) -> bool:
    members = (
        [member for member in members if isinstance(member, dict)]
        if isinstance(members, list)
        else []
    )
    kinds = {member["type"] for member in members if isinstance(member.get("type"), str)}
    are_plain = all(member.keys().isdisjoint(("$ref", "anyOf", "allOf")) for member in members)
    return len(members) < 2 or (are_plain and (len(kinds) < 2 or kinds == {"integer", "number"}))


# Partly supported keywords: a predicate on (value, schema), and a description of a violation.
_RESTRICTED_KEYWORDS: dict[str, tuple[Callable[[Json, JsonObject], bool], str]] = {
    "minItems": (lambda value, schema: value in (0, 1), "minItems above 1"),
    "format": (
        lambda value, schema: value in _FORMATS or schema.get("type") != "string",
        "the format {}",
    ),
    "enum": (
        lambda value, schema: not isinstance(value, list) or all(map(_is_scalar, value)),
        "an object or an array in enum",
    ),
    "const": (lambda value, schema: _is_scalar(value), "an object or an array in const"),
    "anyOf": (
        lambda value, schema: "type" not in schema and "properties" not in schema,
        "anyOf beside type or properties",
    ),
    "allOf": (
        lambda value, schema: _can_merge(value),
        "allOf with members that conflict or are themselves combined",
    ),
    "pattern": (
        lambda value, schema: not any(_PATTERN_TOKEN.findall(str(value))),
        "a pattern with a backreference, lookaround or word boundary",
    ),
}


def _filter_strict_tools(context: CheckContext) -> list[Tool]:
    with_extras = context.tools_with_extras
    return [
        tool
        for tool in with_extras
        if tool.extras.get("strict") is True and isinstance(tool.schema, dict)
    ]


def _get_strict_limits(context: CheckContext) -> StrictLimits | None:
    return context.model.strict_limits if context.model else None


@register_check(STRICT_SCHEMA, Scope.STRICT_TOOLS)
def check_strict_schema(context: CheckContext) -> Iterator[Problem]:
    refuses_nullable = context.model is not None and context.model.refuses_foreign_keywords
    keywords = _UNSUPPORTED_KEYWORDS | ({"nullable"} if refuses_nullable else set())
    for tool in _filter_strict_tools(context):
        span, prefix = tool.span.child("input_schema"), f"{quote(tool.name)} is strict"
        for path, schema in iter_subschemas(tool.schema):
            if not isinstance(schema, dict):
                cause = f"{prefix}, and can't have true or false as a schema"
                yield STRICT_SCHEMA.create_problem(span.child(*path), cause, "Give it a type.")
                continue
            if _is_open_object(schema):
                cause = f"{prefix}, and this object is open to other properties"
                remedy = 'Add "additionalProperties": false.'
                yield STRICT_SCHEMA.create_problem(span.child(*path), cause, remedy)
            for keyword, description in _find_unsupported_keywords(schema, tool.schema, keywords):
                cause = f"{prefix}, and can't have {description}"
                remedy = "Say it in the description instead, or remove strict."
                yield STRICT_SCHEMA.create_problem(span.child(*path, keyword), cause, remedy)
        if _is_recursive(tool.schema, through_root=_get_strict_limits(context) is not None):
            cause = f"{prefix}, and its schema is recursive"
            yield STRICT_SCHEMA.create_problem(span, cause, "Remove strict.")


def _is_open_object(schema: JsonObject) -> bool:
    kinds = schema.get("type")
    is_object = kinds == "object" or (isinstance(kinds, list) and "object" in kinds)
    return is_object and schema.get("additionalProperties") is not False


def _find_unsupported_keywords(
    schema: JsonObject, root: JsonObject, unsupported: frozenset[str]
) -> Iterator[tuple[str, str]]:
    """Yield each unsupported keyword of `schema`, with its description."""
    for keyword, value in schema.items():
        if keyword in unsupported and value is not False:
            yield keyword, keyword
        elif keyword == "$ref" and resolve_reference(value, root) is None:
            yield keyword, "a reference that leads out of the schema"
        elif keyword in _RESTRICTED_KEYWORDS:
            is_allowed, description = _RESTRICTED_KEYWORDS[keyword]
            if not is_allowed(value, schema):
                yield keyword, description.format(quote(str(value)))


def _is_recursive(root: JsonObject, *, through_root: bool) -> bool:
    """Return whether `root` has a reference cycle, counting `#` only if `through_root`."""
    graph: TopologicalSorter[int] = TopologicalSorter()
    for _, schema in iter_subschemas(root):
        if isinstance(schema, dict):
            targets = [
                child
                for keys, child in iter_child_schemas(schema)
                if keys[0] not in DEFINITION_KEYWORDS
            ]
            if through_root or schema.get("$ref") != "#":
                targets.append(resolve_reference(schema.get("$ref"), root))
            graph.add(id(schema), *(id(target) for target in targets if isinstance(target, dict)))
    try:
        graph.prepare()
    except CycleError:
        return True
    return False


class _Count(NamedTuple):
    """The total of one metric over the strict tools. `span` is the last tool's `strict`."""

    span: Position
    description: str
    total: int
    limit: int


def _count_metrics(context: CheckContext, limits: StrictLimits | None) -> list[_Count]:
    """Count each metric against `limits`, or against the default limits if that is `None`."""
    if not (tools := _filter_strict_tools(context)):
        return []
    optional_count = union_count = 0
    for _, schema in (pair for tool in tools for pair in iter_subschemas(tool.schema)):
        if isinstance(schema, dict) and isinstance(schema.get("properties"), dict):
            required = schema["required"] if isinstance(schema.get("required"), list) else []
            optional_count += len(schema["properties"].keys() - set(map(str, required)))
            union_count += sum(map(_is_union, schema["properties"].values()))
    rows = zip(
        _METRIC_NAMES,
        (len(tools), optional_count, union_count),
        limits or StrictLimits(),
        strict=True,
    )
    return [_Count(tools[-1].span.child("strict"), *row) for row in rows]


def _is_union(schema: Json) -> bool:
    return isinstance(schema, dict) and ("anyOf" in schema or isinstance(schema.get("type"), list))


@register_check(STRICT_LIMIT, Scope.STRICT_TOOLS)
def check_strict_limit(context: CheckContext) -> Iterator[Problem]:
    limits = _get_strict_limits(context)
    for span, description, total, limit in _count_metrics(context, limits) if limits else ():
        if total > limit:
            cause = f"the strict schemas have {total} {description}, and the limit is {limit}"
            yield STRICT_LIMIT.create_problem(span, cause, _LIMIT_REMEDY)


@register_check(STRICT_COMPLEXITY, Scope.STRICT_TOOLS)
def check_strict_complexity(context: CheckContext) -> Iterator[Problem]:
    limits = _get_strict_limits(context)
    for span, description, total, limit in _count_metrics(context, limits):
        prefix = f"the strict schemas have {total} {description}"
        if total > limit and not limits:
            cause = f"{prefix}, and some models take only {limit}"
            yield STRICT_COMPLEXITY.create_problem(span, cause, _LIMIT_REMEDY)
        elif limit * _WARNING_RATIO < total <= limit and description != _METRIC_NAMES[0]:
            yield STRICT_COMPLEXITY.create_problem(
                span, f"{prefix}, which may be too complex", _LIMIT_REMEDY
            )
    for tool in () if limits else _filter_strict_tools(context):
        if any(
            isinstance(subschema, dict) and subschema.get("$ref") == "#"
            for _, subschema in iter_subschemas(tool.schema)
        ):
            cause = f"{quote(tool.name)} is strict and refers to itself, which some models refuse"
            yield STRICT_COMPLEXITY.create_problem(
                tool.span.child("input_schema"), cause, "Remove strict."
            )
