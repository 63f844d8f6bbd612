"""Parse a tool from the dict that is passed to a prompt builder.

Each key has the meaning of the tag with that name, so the dict is converted to elements.
"""

import json
import re

from migrate.findings import Problem
from migrate.findings.catalog import syntax_rules
from migrate.findings.positions import Position
from migrate.json_values.limits import create_depth_problem, is_too_deep
from migrate.legacy import dialect
from migrate.legacy.dialect import DEFAULT, DEFINITION, ITEMS, JSON_ATTRIBUTE, NAME, PARAMETERS
from migrate.legacy.parse.definitions.fields import TemplateError
from migrate.legacy.parse.definitions.parameters import SchemaReader
from migrate.legacy.parse.definitions.xml_definitions import build_tool
from migrate.legacy.parse.markup import Element, Markup, ParseError
from migrate.model import Json, JsonObject, Tool
from migrate.templates import create_template_problem


def parse_builder_fields(fields: JsonObject, span: Position) -> tuple[Tool | None, list[Problem]]:
    """Return the tool that `fields` define, and its problems, all located at `span`.

    If the tool is `None`, the single problem gives the reason.
    """
    if is_too_deep(fields):
        return None, [create_depth_problem("this tool", span)]
    reader = SchemaReader(Markup(""))
    try:
        tool = build_tool(reader, _create_parent(DEFINITION.name, _convert_fields(fields)))
    except TemplateError:
        return None, [create_template_problem("this definition", span)]
    except ParseError as error:
        if error.problem.rule is syntax_rules.MISSING_NAME:  # Its remedy refers to tags.
            remedy = 'Give it a "name" that is a string.'
            return None, [
                syntax_rules.MISSING_NAME.create_problem(span, error.problem.cause, remedy)
            ]
        return None, [error.problem._replace(span=span)]
    return tool._replace(span=span), [problem._replace(span=span) for problem in reader.problems]


def _convert_fields(data: Json) -> list[Element]:
    fields = []
    for key, value in data.items() if isinstance(data, dict) else ():
        tag = re.sub(r"\W", "_", str(key).lower()) or "note"
        is_invalid_name = tag in dialect.TOOL_NAME | dialect.PARAMETER_NAME and not isinstance(
            value, str
        )
        if tag in DEFAULT:
            fields.append(_create_leaf(tag, value, JSON_ATTRIBUTE))
        elif value not in (None, "") and not is_invalid_name:
            fields.append(_convert_field(tag, value))
    return fields


def _convert_field(tag: str, value: Json) -> Element:
    if isinstance(value, str):
        return _create_leaf(tag, value.strip(), JSON_ATTRIBUTE)
    if tag in PARAMETERS and isinstance(value, list):
        return _create_parent(
            tag,
            [_create_parent(dialect.PARAMETER.name, _convert_fields(member)) for member in value],
        )
    if tag in PARAMETERS and isinstance(value, dict) and _are_named_fields(value):
        return _convert_field(tag, [{NAME.name: name} | member for name, member in value.items()])
    if tag in ITEMS and isinstance(value, dict) and value:
        return _create_parent(tag, _convert_fields(value))
    return _create_leaf(tag, value, "")


def _are_named_fields(members: JsonObject) -> bool:
    is_schema = "properties" in members
    return not is_schema and all(isinstance(member, dict) for member in members.values())


def _create_leaf(tag: str, value: Json, attributes: str) -> Element:
    return Element(tag, attributes, json.dumps(value, ensure_ascii=False, default=str), 0, 0, 0)


def _create_parent(tag: str, children: list[Element]) -> Element:
    return Element(tag, "", "", 0, 0, 0, children)
