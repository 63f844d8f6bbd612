"""Parse a definition that is one JSON object in `<function>` or `<tool>`."""

import re
from collections.abc import Iterator, Sequence

from migrate.findings.catalog import syntax_rules
from migrate.json_values.values import format_as_text
from migrate.legacy.dialect import JSON_DEFINITION, JSON_DEFINITIONS, JSON_SCHEMA_KEYS, NAMESPACE
from migrate.legacy.parse.definitions import placeholders
from migrate.legacy.parse.definitions.builder_fields import parse_builder_fields
from migrate.legacy.parse.definitions.fields import FieldReader, format_label
from migrate.legacy.parse.definitions.parameters import normalize_object_schema
from migrate.legacy.parse.elements.content import extract_text, find_literal_end
from migrate.legacy.parse.markup import (
    CDATA_START,
    LOOKAHEAD,
    TAG,
    Element,
    Markup,
    ParseError,
)
from migrate.legacy.parse.nodes import Definition, Node, is_definition
from migrate.legacy.values.literals import read_literal
from migrate.model import Json, JsonObject, Tool
from migrate.templates import is_placeholder_name
from migrate.text.patterns import compile_lazily

_CLOSING = compile_lazily(JSON_DEFINITION.close_pattern, re.IGNORECASE)
_LIST_TAG = compile_lazily(
    rf"<(/?){NAMESPACE}{JSON_DEFINITIONS.pattern}(?:\s[^<>]*)?>", re.IGNORECASE
)
_FENCE = compile_lazily(r"\A```\w*|```\Z")
# Other XML vocabularies put a function's source code in braces.
_STATEMENTS = compile_lazily(r"""\{(?:\s+[^\s"'{}]|[^"'{};]*;)""")
# In JSON, a key or a closing brace follows the opening brace.
_EXPRESSION = compile_lazily(r"""\s*\{(?!\s*["'}])|.*:\s*(?:[$#]\{|\{\{|\{%|\{\w+\})""", re.DOTALL)
# Keys of a native tool that are passed through. Other keys are added to the description.
_NATIVE_KEYS = ("input_examples", "strict", "cache_control", "defer_loading")


def read_json_definition(markup: Markup, start: int, prior_nodes: Sequence[Node]) -> Node | None:
    """Parse the definition or template at `start`, or return `None` for unrelated JSON.

    Outside a tool list, a definition requires a name and a complete object schema.
    """
    is_listed = is_in_tool_list(markup.text, start, prior_nodes)
    try:
        element = _read_element(markup, start)
        return _build_node(markup, element, is_listed=is_listed) if element else None
    except ParseError:
        if is_listed:
            raise
        return None


def is_in_tool_list(text: str, start: int, prior_nodes: Sequence[Node]) -> bool:
    """Return whether `start` is in `<functions>` or `<tools>`, or shortly after a definition."""
    is_near = prior_nodes and prior_nodes[-1].end > start - LOOKAHEAD
    previous = prior_nodes[-1] if is_near else None
    slashes = _LIST_TAG.findall(
        text, previous.end if previous else max(0, start - LOOKAHEAD), start
    )
    if slashes:
        return not slashes[-1]
    return previous is not None and is_definition(previous)


def _read_element(markup: Markup, start: int) -> Element | None:
    text = markup.text
    opening = TAG.match(text, start)
    if opening is None:
        return None
    body_start = opening.end()
    # An unbalanced quote hides the closing tag. The JSON is invalid, but still delimited.
    cdata = CDATA_START.match(text, body_start)
    closing = _CLOSING.match(text, find_literal_end(text, cdata.end() if cdata else body_start))
    closing = closing or _CLOSING.search(text, body_start, body_start + LOOKAHEAD)
    if closing is None:
        markup.mark_undecided(start)
        raise markup.create_unclosed_error(opening["name"], start, body_start)
    return Element(
        opening["name"], "", text[body_start : closing.start()], start, closing.end(), start
    )


def _build_node(markup: Markup, element: Element, *, is_listed: bool) -> Node | None:
    text = _FENCE.sub("", extract_text(markup, element).strip())
    try:
        fields = _unwrap_function(read_literal(text))
    except ValueError:
        if _STATEMENTS.match(text) and "name" not in text:
            return None
        if is_listed and _EXPRESSION.match(text):
            return placeholders.create_template(markup, element.start, element.end)
        cause = f"<{element.tag}> holds no valid JSON object"
        raise markup.create_error(
            syntax_rules.MALFORMED_BLOCK, element, cause, "Fix the JSON."
        ) from None
    name = fields.get("name")
    schema: Json = next(filter(None, map(fields.get, JSON_SCHEMA_KEYS)), {})
    if not is_listed and not (isinstance(schema, dict) and schema.get("type") == "object"):
        return None
    if not isinstance(name, str) or not name:
        cause, remedy = "this tool has no name", 'Add a "name".'
        raise markup.create_error(syntax_rules.MISSING_NAME, element, cause, remedy)
    if is_placeholder_name(name):
        return placeholders.create_template(markup, element.start, element.end)
    if comments := FieldReader(markup).claim_masked_comments(element):
        fields["description"] = "\n".join(
            [format_as_text(fields.get("description") or ""), *comments]
        )
    if isinstance(schema, list):
        return _build_from_builder_fields(markup, element, fields)
    tool = _build_tool(markup, element, fields, schema)
    placeholder = next(
        filter(None, map(placeholders.find_first_placeholder, _iter_descriptions(fields))), None
    )
    problems = [placeholders.create_placeholder_problem(tool, placeholder)] if placeholder else []
    return Definition(element.start, element.end, tool, problems)


def _unwrap_function(value: Json) -> JsonObject:
    if not isinstance(value, dict):
        raise ValueError(f"expected a JSON object, got {type(value).__name__}")
    inner = value.get("function")
    return inner if isinstance(inner, dict) and value.keys() <= {"type", "function"} else value


def _build_from_builder_fields(markup: Markup, element: Element, fields: JsonObject) -> Node:
    tool, problems = parse_builder_fields(fields, markup.locate_element(element))
    if tool is None:
        raise ParseError(problems[0], element.end, is_unterminated=False)
    return Definition(element.start, element.end, tool, problems)


def _build_tool(markup: Markup, element: Element, fields: JsonObject, raw_schema: Json) -> Tool:
    is_object = isinstance(raw_schema, dict)
    schema = normalize_object_schema(raw_schema or {"type": "object"}) if is_object else None
    if schema is None:
        cause = "the parameters of this tool are no JSON Schema of an object"
        remedy = 'Write them as {"type": "object", "properties": {…}}.'
        raise markup.create_error(syntax_rules.MALFORMED_BLOCK, element, cause, remedy)
    schema = {"type": "object", "properties": {}} | schema
    known_keys = ("name", "description", "type", *JSON_SCHEMA_KEYS, *_NATIVE_KEYS)
    unknown_keys = [key for key in fields if key not in known_keys]
    notes = [f"{format_label(key)}: {format_as_text(fields[key])}" for key in unknown_keys]
    description = "\n".join([format_as_text(fields.get("description") or ""), *notes]).strip()
    extras = {key: fields[key] for key in _NATIVE_KEYS if key in fields}
    return Tool(fields["name"], description or None, schema, extras, markup.locate_element(element))


def _iter_descriptions(value: Json) -> Iterator[str]:
    members = value.items() if isinstance(value, dict) else ()
    for key, member in members:
        if key == "description" and isinstance(member, str):
            yield member
        yield from _iter_descriptions(member)
