"""Parse a definition made of elements, in `<tool_description>`, `<function>` or `<tool>`."""

import re
from collections import defaultdict

from migrate.findings import find_closest_match
from migrate.findings.catalog import syntax_rules
from migrate.legacy import dialect
from migrate.legacy.dialect import (
    ANY_DEFINITION,
    CONTAINERS,
    DEFINITION,
    DESCRIPTION,
    EARLIER_DEFINITION,
    EARLIER_NAME,
    NAME,
    NAMESPACE,
    PARAMETER,
    PARAMETER_GROUPS,
    PARAMETERS,
    SHARED_SCHEMAS,
    TOOL_FIELDS,
    TOOL_NAME,
)
from migrate.legacy.parse.definitions.fields import TemplateError, list_fields
from migrate.legacy.parse.definitions.parameter_lists import PARAMETER_TAGS
from migrate.legacy.parse.definitions.parameters import SchemaReader
from migrate.legacy.parse.definitions.placeholders import create_definition, create_template
from migrate.legacy.parse.elements.closing_tags import Boundary
from migrate.legacy.parse.elements.content import extract_json, extract_prose, parse_attributes
from migrate.legacy.parse.elements.tree import Grammar, add_closing_tags, read_children
from migrate.legacy.parse.markup import (
    COMMENTS,
    LOOKAHEAD,
    NEXT_TAG,
    Element,
    Markup,
    ParseError,
)
from migrate.legacy.parse.nodes import Node
from migrate.model import NO_EXTRAS, JsonObject, Tool
from migrate.templates import is_placeholder_name
from migrate.text.patterns import compile_lazily

_CHILD_FOLLOWS = compile_lazily(r"\s*<(?:[^\W\d]|!--)")
_FIELD_FOLLOWS = compile_lazily(
    rf"\s*{(NAME | dialect.TYPE | DESCRIPTION).open_pattern}", re.IGNORECASE
)
# The fields of a nested key, or further keys and then a type.
_NESTED_KEY_FOLLOWS = compile_lazily(
    rf"(?:\s*<[\w.-]+>){{0,4}}(?:[^<]*{DESCRIPTION.close_pattern})?\s*{dialect.TYPE.open_pattern}",
    re.IGNORECASE,
)
# Either tag of the name identifies a definition, even if the other is malformed.
_TOOL_NAME = compile_lazily(rf"</?{NAMESPACE}{TOOL_NAME.pattern}>", re.IGNORECASE)
_PROSE_THEN_NAME = compile_lazily(
    rf"[ \t\r]*\n[^<]{{1,{LOOKAHEAD}}}{_TOOL_NAME.pattern}", re.IGNORECASE
)
_NAME_FOLLOWS = compile_lazily(rf"\s*{(TOOL_NAME | EARLIER_NAME).open_pattern}", re.IGNORECASE)
_EARLIER_NAME_OR_END = compile_lazily(
    rf"</?{NAMESPACE}(?:(?P<name>{EARLIER_NAME.pattern})|{EARLIER_DEFINITION.pattern})>",
    re.IGNORECASE,
)
_NAME_THEN_DESCRIPTION = compile_lazily(
    rf"{COMMENTS}\s*<({dialect.ANY_NAME.pattern})>\s*[\w.:/-]+\s*</\1>"
    rf"{COMMENTS}\s*{DESCRIPTION.open_pattern}",
    re.IGNORECASE,
)
_DESCRIPTION_FOLLOWS = compile_lazily(rf"\s*{DESCRIPTION.open_pattern}", re.IGNORECASE)
_PARAMETER_LISTS = PARAMETERS | PARAMETER_GROUPS

type Fields = defaultdict[str | None, list[Element]]


def _has_children(parent: str, tag: str, text: str, offset: int) -> bool:
    if tag in CONTAINERS:
        return bool(_CHILD_FOLLOWS.match(text, offset))
    # A nested definition tag is the description, unless it starts the next definition.
    if tag in ANY_DEFINITION and _NAME_FOLLOWS.match(text, offset):
        return True
    if parent in _PARAMETER_LISTS and _FIELD_FOLLOWS.match(text, offset):
        return True
    is_description = tag in dialect.PARAMETER_DESCRIPTION and parent in PARAMETER
    if parent in ANY_DEFINITION or is_description:
        return False
    return bool(_NESTED_KEY_FOLLOWS.match(text, offset))


_KNOWN_TAGS = add_closing_tags(
    *(*TOOL_FIELDS, *dialect.PARAMETER_FIELDS, *CONTAINERS, *dialect.BOUNDS),
    *(*PARAMETER_TAGS, *dialect.EXAMPLE_CALL, *ANY_DEFINITION),
)
_TOOL_TAGS = (*TOOL_FIELDS, *dialect.ARGUMENT_LINES)
_NEVER_CLOSED_IN_TEXT = (*PARAMETER, *DEFINITION, *NAME, *TOOL_NAME, *EARLIER_NAME)
_STRUCTURAL_TAGS = (PARAMETERS.name, *(f"/{tag}" for tag in _NEVER_CLOSED_IN_TEXT))
_LAST_CHILDREN = _PARAMETER_LISTS | DESCRIPTION | TOOL_NAME | EARLIER_NAME | dialect.ARGUMENT_LINES
_GRAMMAR = Grammar(
    _has_children,
    _KNOWN_TAGS,
    Boundary(ANY_DEFINITION, _LAST_CHILDREN, _STRUCTURAL_TAGS, allows_text=True),
    dialect.ARGUMENT_LINES,
    frozenset(CONTAINERS),
)


def read_definition(markup: Markup, start: int) -> Node | None:
    """Parse the definition or template at `start`, or return `None` if the tag is prose."""
    element = _read_element(markup, start)
    if element is None or not any(map(_is_structural_field, list_fields(element))):
        return None
    reader = SchemaReader(markup)
    try:
        tool = build_tool(reader, element)
    except TemplateError:
        return create_template(markup, start, element.end)
    except ParseError as error:
        raise ParseError(error.problem, element.end, is_unterminated=False) from None
    return create_definition(markup, start, element.end, tool, reader.problems)


def build_tool(reader: SchemaReader, element: Element) -> Tool:
    """Build the tool that `element` defines, or raise `TemplateError` or `ParseError`."""
    markup = reader.markup
    fields: Fields = defaultdict(list)
    for field in list_fields(element):
        if field.tag in PARAMETER_TAGS or (field.tag in PARAMETER_GROUPS and field.children):
            field = field._replace(tag=PARAMETERS.name, children=[field])
        fields[TOOL_FIELDS.get(field.tag)].append(field)
    notes = [reader.format_note(field, _TOOL_TAGS) for field in fields[None]]
    name = _read_name(markup, fields[TOOL_NAME.name], element)
    schema = _build_schema(reader, fields)
    descriptions = [extract_prose(markup, field) for field in fields[DESCRIPTION.name]]
    notes += reader.comments
    if markup.masked_comments:
        notes += reader.claim_masked_comments(element)
    description = "\n".join(filter(None, [*descriptions, *notes]))
    examples = fields[dialect.INPUT_EXAMPLES.name]
    extras = {"input_examples": extract_json(markup, examples[-1])} if examples else NO_EXTRAS
    return Tool(name, description or None, schema, extras, markup.locate_element(element))


def _read_element(markup: Markup, start: int) -> Element | None:
    text = markup.text
    opening = NEXT_TAG.match(text, start)
    is_container = opening and not opening["attributes"].endswith("/")
    if not (opening and is_container and _may_be_definition(markup, opening)):
        return None
    tag, body_start = opening["name"].lower(), opening.end()
    try:
        children, end = read_children(markup, _GRAMMAR, tag, start, body_start)
    except ParseError:
        first_tag = NEXT_TAG.match(text, body_start)
        is_tool_field = first_tag and first_tag["name"].lower() in TOOL_FIELDS.keys() - DEFINITION
        if is_tool_field or tag not in DEFINITION or _TOOL_NAME.search(text, start, start + 1000):
            raise
        return None
    return Element(tag, opening["attributes"], "", start, end, start, children)


def _may_be_definition(markup: Markup, opening: re.Match[str]) -> bool:
    text, tag, body_start = markup.text, opening["name"].lower(), opening.end()
    has_child = bool(_CHILD_FOLLOWS.match(text, body_start))
    if tag in DEFINITION:
        return has_child or bool(_PROSE_THEN_NAME.match(text, body_start))
    if not has_child:
        return False
    # Many XML vocabularies have a <function> or a <tool>. `evidence` decides about these nodes.
    if head := _NAME_THEN_DESCRIPTION.match(text, body_start):
        return head[1].lower() not in NAME or not markup.is_reply
    attributes = parse_attributes(opening["attributes"])
    is_described = DESCRIPTION.name in attributes or _DESCRIPTION_FOLLOWS.match(text, body_start)
    if is_described and NAME.name in attributes:
        return not markup.is_reply
    if tag not in EARLIER_DEFINITION:
        return False
    delimiter = _EARLIER_NAME_OR_END.search(text, body_start)
    if delimiter is None:
        markup.mark_undecided(opening.start())
    return bool(delimiter and delimiter["name"])


def _is_structural_field(field: Element) -> bool:
    if field.tag in TOOL_FIELDS:
        return TOOL_FIELDS[field.tag] in (TOOL_NAME.name, PARAMETERS.name)
    return bool(find_closest_match(field.tag, [TOOL_NAME.name], 0.85))


def _read_name(markup: Markup, fields: list[Element], element: Element) -> str:
    if len(fields) > 1:
        cause = "this tool has two names"
        raise markup.create_error(syntax_rules.MALFORMED_BLOCK, fields[1], cause, "Keep one.")
    name = extract_prose(markup, fields[0]) if fields else ""
    if not name:
        remedy = f"Add a {TOOL_NAME.open}."
        raise markup.create_error(
            syntax_rules.MISSING_NAME, element, "this tool has no name", remedy
        )
    if not fields[0].attributes and is_placeholder_name(name):
        raise TemplateError
    return name


def _build_schema(reader: SchemaReader, fields: Fields) -> JsonObject:
    schema: JsonObject = {"type": "object", "properties": {}}
    for field in fields[PARAMETERS.name]:
        reader.add_members(field, schema)
    reader.apply_required_lists(fields[dialect.REQUIRED.name], schema)
    for field in fields[SHARED_SCHEMAS.name]:
        for shared in list_fields(field) if field.tag == SHARED_SCHEMAS.name else [field]:
            name = parse_attributes(shared.attributes).get("name", "")
            schema.setdefault("$defs", {})[name] = reader.read_subschema(shared)
    for field in fields[dialect.JSON_SCHEMA.name]:
        reader.add_json_schema(field, schema)
    return schema
