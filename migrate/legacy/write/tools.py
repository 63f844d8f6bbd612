"""Serialize tools as `<tool_description>` blocks.

A simple tool gets the documented form. Other keywords get additional elements, and those without an
element go in `<json_schema>`.
"""

from collections.abc import Sequence
from itertools import repeat

from migrate.json_values.values import is_json_equal
from migrate.legacy import dialect
from migrate.legacy.dialect import DEFAULT, DEFINITION, DEFINITIONS, DESCRIPTION, PARAMETERS, TYPE
from migrate.legacy.escapes import format_json_literal
from migrate.legacy.instructions import LIST_HEADING, OPENING, RULES, SKELETON
from migrate.legacy.parse.definitions.optional_marks import find_marks
from migrate.legacy.values.bounds import is_bound
from migrate.legacy.values.choices import parse_default
from migrate.legacy.values.type_names import JSON_TYPES
from migrate.legacy.write.elements import ElementWriter
from migrate.model import Json, JsonObject, Tool

_TYPES = frozenset(JSON_TYPES.values())
_BOUNDS = frozenset(dialect.BOUNDS.values())


def write_instructions(*, escaped: bool) -> str:
    """Return the instructions that tell a model how to write a call."""
    # An XML element name cannot contain a dollar sign.
    skeleton = SKELETON.replace("<$", "<").replace("</$", "</") if escaped else SKELETON
    return f"{OPENING}\n{skeleton}\n{RULES}"


def write_prompt(tools: Sequence[Tool], *, escaped: bool, instructions: bool = True) -> str:
    """Serialize `tools`, preceded by the call instructions if `instructions` is true."""
    writer = _DefinitionWriter(escaped=escaped)
    if instructions:
        writer.lines += write_instructions(escaped=escaped), "", LIST_HEADING
    writer.lines.append(DEFINITIONS.open)
    for tool in tools:
        writer.write_tool(tool)
    return "\n".join([*writer.lines, DEFINITIONS.close])


class _DefinitionWriter(ElementWriter):
    """A writer that appends to `lines`. Methods pop the keywords they write from `remaining`."""

    def __init__(self, *, escaped: bool) -> None:
        super().__init__(escaped=escaped)
        self.lines: list[str] = []

    def write_tool(self, tool: Tool) -> None:
        lines = self.lines
        lines += DEFINITION.open, self.format_name(dialect.TOOL_NAME.name, tool.name)
        if description := (tool.description or "").strip():
            lines.append(self.format_inline(DESCRIPTION.name, description))
        remaining = dict(tool.schema)
        if remaining.get("type") == "object":
            del remaining["type"]
        lines.append(PARAMETERS.open)
        if _has_properties(remaining):
            self.write_properties(dialect.PARAMETER.name, remaining)
        lines.append(PARAMETERS.close)
        for key in ("properties", "required"):
            if not remaining.get(key):
                remaining.pop(key, None)
        self.write_json_schema(remaining)
        if examples := tool.extras.get("input_examples"):
            lines.append(self.format_data(dialect.INPUT_EXAMPLES.name, examples))
        lines.append(DEFINITION.close)

    def write_properties(self, tag: str, remaining: JsonObject) -> None:
        """Write each property in `remaining` as a `tag` element."""
        properties = remaining.pop("properties")
        required_list = remaining.get("required")
        required = (
            {str(name) for name in required_list} if isinstance(required_list, list) else set()
        )
        implied_required = [name for name in properties if name in required]
        # At the top level, the order of `required` and space around descriptions may change.
        is_top_level = tag == dialect.PARAMETER.name
        if implied_required and (
            required_list == implied_required
            or (is_top_level and len(implied_required) == len(required_list or ()))
        ):
            del remaining["required"]
        for name, schema in properties.items():
            format_name = self.format_inline if name.isidentifier() else self.format_name
            self.lines += f"<{tag}>", format_name(dialect.NAME.name, name)
            self.write_schema(
                _strip_description(schema) if is_top_level else schema, required=name in required
            )
            self.lines.append(f"</{tag}>")

    def write_schema(self, schema: JsonObject, *, required: bool | None = None) -> None:
        """Write the fields of `schema`. `required` is `None` unless it is a property."""
        lines, remaining = self.lines, dict(schema)
        is_union = "type" not in remaining and _are_schemas(remaining.get("anyOf"))
        if kind := "union" if is_union else _pop_type_name(remaining):
            lines.append(f"{TYPE.open}{kind}{TYPE.close}")
        description = (
            remaining.pop("description") if isinstance(remaining.get("description"), str) else None
        )
        if description is not None:
            lines.append(self.format_inline(DESCRIPTION.name, description))
        if required is False or (required and _looks_optional(description or "", remaining)):
            lines.append(
                f"{dialect.REQUIRED.open}{format_json_literal(required)}{dialect.REQUIRED.close}"
            )
        if is_union:
            self.write_options(remaining.pop("anyOf"))
        elif "enum" in schema and _has_plain_enum(schema):
            lines.append(self.format_data(dialect.ENUM.name, remaining.pop("enum")))
        if remaining:
            self.write_keywords(remaining, schema)

    def write_options(self, schemas: list[JsonObject]) -> None:
        self.lines.append(dialect.OPTIONS.open)
        for schema in schemas:
            self.write_subschema(dialect.OPTION.name, schema)
        self.lines.append(dialect.OPTIONS.close)

    def write_keywords(self, remaining: JsonObject, schema: JsonObject) -> None:
        lines = self.lines
        if "default" in remaining:
            lines.append(self.format_default(remaining.pop("default"), schema))
        for keyword in [key for key in remaining if key in _BOUNDS]:
            if is_bound(keyword, remaining[keyword]):
                lines.append(self.format_data(keyword, remaining.pop(keyword)))
        if isinstance(remaining.get("items"), dict):
            self.write_subschema(dialect.ITEMS.name, remaining.pop("items"))
        if _has_properties(remaining):
            lines.append(dialect.PROPERTIES.open)
            self.write_properties(dialect.PROPERTY.name, remaining)
            lines.append(dialect.PROPERTIES.close)
        self.write_json_schema(remaining)

    def write_subschema(self, tag: str, schema: JsonObject) -> None:
        self.lines.append(f"<{tag}>")
        self.write_schema(schema)
        self.lines.append(f"</{tag}>")

    def format_default(self, value: Json, schema: JsonObject) -> str:
        text = value if isinstance(value, str) else format_json_literal(value)
        if (
            text != "None"
            and text == text.strip()
            and is_json_equal(parse_default(text, schema), value)
        ):
            return self.format_inline(DEFAULT.name, text) if text else DEFAULT.open + DEFAULT.close
        return self.format_json(DEFAULT.name, value)

    def write_json_schema(self, keywords: JsonObject) -> None:
        if keywords:
            self.lines.append(self.format_data(dialect.JSON_SCHEMA.name, keywords))


def _strip_description(schema: JsonObject) -> JsonObject:
    description = schema.get("description")
    if not isinstance(description, str) or (description and description == description.strip()):
        return schema
    other_keywords = {key: value for key, value in schema.items() if key != "description"}
    stripped = description.strip()
    return other_keywords | {"description": stripped} if stripped else other_keywords


def _looks_optional(description: str, keywords: JsonObject) -> bool:
    return "default" in keywords or (marks := find_marks(description)).optional or marks.unclear


def _are_schemas(schemas: Json) -> bool:
    is_nonempty = isinstance(schemas, list) and bool(schemas)
    return is_nonempty and all(map(isinstance, schemas, repeat(dict)))


def _has_plain_enum(schema: JsonObject) -> bool:
    """Return whether the choices in `schema` survive the parser's coercion to its type."""
    choices, kind = schema.get("enum"), schema.get("type")
    if not isinstance(choices, list):
        return False
    if kind == "array" or "items" in schema:
        return all(isinstance(choice, list) for choice in choices)
    return kind != "string" or not any(type(choice) in (int, float) for choice in choices)


def _has_properties(schema: JsonObject) -> bool:
    properties = schema.get("properties")
    return isinstance(properties, dict) and _are_schemas(list(properties.values()))


def _pop_type_name(remaining: JsonObject) -> str | None:
    """Pop and format the type in `remaining`. Return `None` if other keywords imply it."""
    kinds = remaining.get("type")
    if isinstance(kinds, str) and kinds in _TYPES:
        return str(remaining.pop("type"))
    if isinstance(kinds, list) and 1 < len(kinds) == len(_TYPES.intersection(map(str, kinds))):
        return " | ".join(remaining.pop("type"))
    # Without a type, the parser would infer one from the items or the properties.
    is_open = "type" not in remaining and not remaining.keys().isdisjoint(("items", "properties"))
    return "any" if is_open or remaining.keys() <= {"description", "default"} else None
