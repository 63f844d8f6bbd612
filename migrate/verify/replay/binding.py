"""Adapt a recorded call to the rewritten tool, where the legacy format left something open.

A name that the API rejects may be replaced with any valid spelling, and a value has no type of its
own unless the definition stated one.
"""

import re
from collections.abc import Collection

from migrate.json_values.schemas import DEFINITION_KEYWORDS
from migrate.json_values.values import JSON_TYPE_NAMES, format_as_text
from migrate.legacy.dialect import ARGUMENTS, CALL, CALLS, TOOL_NAME
from migrate.legacy.values.shapes import Shape
from migrate.legacy.values.signatures import Signature
from migrate.model import Call, Json, Tool
from migrate.runtime.reply import parse_reply
from migrate.verify.recorded.custom_calls import UNNAMED_ARGUMENT
from migrate.verify.recorded.stated_tools import StatedTool

_VALUE_TEMPLATE = (
    f"{CALLS.open}{CALL.open}{TOOL_NAME.open}tool{TOOL_NAME.close}{ARGUMENTS.open}"
    f"<argument_value>{{}}</argument_value>{ARGUMENTS.close}{CALL.close}{CALLS.close}"
)


def find_tool(stated: StatedTool, tools: dict[str, Tool]) -> Tool | None:
    """Return the one of the rewritten `tools` that stands for `stated`."""
    name = stated.tool.name
    if name in tools or name == stated.original_name:
        return tools.get(name)
    if alias := _find_alias(stated.original_name, tools):
        return tools[alias]
    description = stated.tool.description or ""
    described = (tool for tool in tools.values() if tool.description)
    return next(
        (tool for tool in described if description.startswith(tool.description or "")), None
    )


def find_parameter(stated: StatedTool, name: str, declared: Collection[str]) -> str:
    """Return the one of the `declared` parameters that stands for `name`, or else `name`."""
    if name in declared or name not in stated.renamed_parameters.values():
        return name
    return _find_alias(name, declared) or name


def bind_call(call: Call, stated: StatedTool | None, tools: dict[str, Tool]) -> Call:
    """Return `call` as a model would make it for the rewritten `tools`."""
    if stated is None:
        stated = StatedTool(Tool(call.name, schema={}), call.name, {}, states_requiredness=False)
    tool = find_tool(stated, tools)
    if tool is None:
        return call
    recorded_shape, shape = Shape(stated.tool.schema), Shape(tool.schema)
    required = [name for name in shape.declared if shape.is_required(name)] or list(shape.declared)
    arguments = {}
    for recorded_name, value in call.input.items():
        name = find_parameter(stated, recorded_name, shape.declared)
        if name == UNNAMED_ARGUMENT and name not in shape.declared and len(required) == 1:
            [name] = required
        arguments[name] = _convert_value(
            value, recorded_shape.resolve_property(recorded_name), shape.resolve_property(name)
        )
    return call._replace(name=tool.name, input=arguments)


def _find_alias(name: str, candidates: Collection[str]) -> str | None:
    """Return the candidate that differs from `name` only in punctuation and letter case."""
    letters = _extract_letters(name)
    return next((other for other in candidates if _extract_letters(other) == letters), None)


def _extract_letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _convert_value(value: Json, stated: Shape, shape: Shape) -> Json:
    """Return `value` with the types of `shape` wherever `stated` has none."""
    if not shape.is_typed:
        return value
    if JSON_TYPE_NAMES[type(value)] in shape.kinds:
        if isinstance(value, list):
            return [_convert_value(item, stated.item, shape.item) for item in value]
        if isinstance(value, dict):
            return {
                key: _convert_value(item, stated.resolve_property(key), shape.resolve_property(key))
                for key, item in value.items()
            }
        return value
    # XML spells 3 and "3" alike, but an array or an object has a structure of its own.
    is_type_known = stated.is_typed or isinstance(value, list | dict)
    return value if is_type_known else _parse_value(format_as_text(value), shape)


def _parse_value(text: str, shape: Shape) -> Json:
    """Parse `text` as the legacy format's value for `shape`. On a mismatch it stays text."""
    definitions = {key: shape.root[key] for key in DEFINITION_KEYWORDS if key in shape.root}
    signature = Signature("tool", {"properties": {"argument_value": shape.schema}, **definitions})
    calls = parse_reply(_VALUE_TEMPLATE.format(text), lambda name: signature).calls
    return calls[0].input.get("argument_value", text) if calls else text
