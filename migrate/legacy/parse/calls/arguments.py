"""Parse an argument's element into a value of its schema's type."""

from collections.abc import Container
from itertools import accumulate
from typing import NamedTuple

from migrate.findings import Problem, quote
from migrate.findings.catalog import syntax_rules
from migrate.findings.positions import Position
from migrate.json_values.limits import MAX_DEPTH
from migrate.legacy.dialect import ARGUMENT, ITEM, NAME, TYPE, VALUE
from migrate.legacy.parse.elements.closing_tags import Boundary, read_leaf
from migrate.legacy.parse.elements.content import (
    extract_json,
    extract_text,
    is_json,
    parse_attributes,
)
from migrate.legacy.parse.markup import COMMENTS, NEXT_TAG, Element, Markup, ParseError
from migrate.legacy.values.scalars import NULLS
from migrate.legacy.values.shapes import Shape
from migrate.legacy.values.type_names import read_type
from migrate.model import Json, JsonObject
from migrate.text.patterns import compile_lazily

_HTML_CONTAINERS = ("ul", "ol", "p", "div", "span", "table", "tr")
_NAME_AND_VALUE = compile_lazily(
    rf"(?s)\s*{NAME.open}([^<]+){NAME.close}\s*(?={VALUE.open}.*{VALUE.close}\s*\Z)"
)
# A value with this prefix may be a type-value pair. The writer escapes one that is not.
LEADING_TYPE_TAG = compile_lazily(rf"\s*{TYPE.open}")
_ITEM_TAG = compile_lazily(rf"<(/?){ITEM.pattern}(?:\s[^<>]*)?(?<!/)>")
_LEADING_TAG = compile_lazily(r"\s*<")
_SEPARATOR = compile_lazily(rf"\s*,?{COMMENTS}")
_KNOWN_ATTRIBUTES = ("name", "json", "type", "string")
_VALUE_BOUNDARY = Boundary(allows_text=True)
_NON_NULLABLE_SCALARS = frozenset({"integer", "number", "boolean"})


class DuplicateMemberError(Exception):
    """A tag is repeated with different values, and its type is not an array."""


class Member(NamedTuple):
    """An argument or an object property, with the names of its unsupported attributes."""

    name: str
    value: Element
    unsupported_attributes: tuple[str, ...] = ()


def parse_member(markup: Markup, element: Element, known_names: Container[str]) -> Member:
    """Parse `element` as a member, whose name is its tag, an attribute or a child."""
    is_generic = element.tag.lower() in ARGUMENT
    if is_generic and not element.attributes and element.tag not in known_names:
        pair = _NAME_AND_VALUE.match(element.raw)
        start, end = markup.find_content_range(element)
        if pair and (tag := NEXT_TAG.match(markup.text, start + pair.end())):
            value = read_leaf(markup, tag, element.start, (), Boundary(), end)
            return Member(pair[1].strip(), value)
    name = _resolve_tag_name(markup, element, known_names)
    # A name that contains a space is tokenized as a tag and an attribute.
    if "=" not in element.attributes:
        return Member((name + element.attributes).strip(), element)
    attributes = parse_attributes(element.attributes)
    if "value" in attributes and not element.raw:
        element = element._replace(raw=attributes.pop("value"))
    unsupported = tuple(key for key in attributes if key not in _KNOWN_ATTRIBUTES)
    return Member((is_generic and attributes.get("name")) or name, element, unsupported)


def _resolve_tag_name(markup: Markup, element: Element, known_names: Container[str]) -> str:
    """Return the tag with its prefix, as in `dc:title`, unless that is the format's namespace."""
    qualified_name = element.prefix + element.tag
    if not element.prefix or qualified_name in known_names:
        return qualified_name
    is_namespace = markup.text.startswith(element.prefix, element.parent + 1)
    return element.tag if is_namespace or element.tag in known_names else qualified_name


def create_type_problem(name: str, text: str, shape: Shape, span: Position) -> Problem:
    """Create the problem for the argument `name`, whose `text` does not match `shape`."""
    kinds = shape.kinds - {"integer"} if "number" in shape.kinds else shape.kinds
    cause = f"{name[:60]} must be of type {' or '.join(sorted(kinds))}, and {quote(text)} is not"
    remedy = "It stays text. Write it as JSON, or change the type in the definition."
    return syntax_rules.WRONG_TYPE.create_problem(span, cause, remedy)


def read_member(
    markup: Markup,
    element: Element,
    name: str,
    parent_shape: Shape,
    target: JsonObject,
    depth: int = 0,
) -> None:
    """Parse `element` into `target[name]`. Raise `ValueError` on a type mismatch."""
    shape = parent_shape.resolve_property(name)
    try:
        value = read_value(markup, element, shape, depth)
    except ValueError:
        is_omitted = shape.kinds <= _NON_NULLABLE_SCALARS and element.raw.strip() in NULLS
        if is_omitted and not parent_shape.is_required(name):
            return
        raise
    add_member(name, value, shape, target)


def add_member(name: str, value: Json, shape: Shape, target: JsonObject) -> None:
    """Set `target[name]` to `value`. A repeated `name` extends an array or must be equal."""
    if name not in target:
        target[name] = value
    elif "array" in shape.kinds:
        target[name] = _convert_to_items(target[name], shape)
        target[name] += _convert_to_items(value, shape)
    elif target[name] != value:
        raise DuplicateMemberError(name)


def read_value(markup: Markup, element: Element, shape: Shape, depth: int = 0) -> Json:
    """Parse `element` as a value of `shape`, or raise `ValueError`."""
    if depth > MAX_DEPTH:
        raise ValueError(f"the value is nested more than {MAX_DEPTH} levels deep")
    if is_json(element):
        return extract_json(markup, element)
    is_exact = markup.is_native and "string" in shape.kinds and element.tag.lower() in ARGUMENT
    if is_exact and "name" in parse_attributes(element.attributes):
        return shape.read(element.raw)
    is_array = "array" in shape.kinds and "string" not in shape.kinds
    if is_array and _has_unbalanced_items(element.raw):
        raise ValueError(f"the item tags in <{element.tag}> are unbalanced")
    if _LEADING_TAG.match(element.raw):
        if value_element := _find_typed_value(markup, element, shape):
            return read_value(markup, value_element, shape, depth + 1)
        may_have_children = "string" not in shape.kinds and shape.is_container
        if may_have_children and (children := _read_children(markup, element, shape.declared)):
            return _read_container(markup, element, children, shape, depth + 1)
    return shape.read(extract_text(markup, element))


def _has_unbalanced_items(raw: str) -> bool:
    """Detect a missing item tag, which would merge items into one string."""
    if "<" not in raw or raw.lstrip().startswith(("[", "(")) or "<![CDATA[" in raw:
        return False
    depths = [0, *accumulate(-1 if slash else 1 for slash in _ITEM_TAG.findall(raw))]
    return min(depths) < 0 or depths[-1] > 0


def _read_container(
    markup: Markup, element: Element, children: list[Element], shape: Shape, depth: int
) -> Json:
    members = [parse_member(markup, child, shape.declared) for child in children]
    is_array = "array" in shape.kinds
    is_inline_markup = is_array and "string" in shape.item.kinds and len(children) == 1
    if any(member.unsupported_attributes for member in members) and not is_inline_markup:
        raise ValueError(f"a child of <{element.tag}> has an unsupported attribute")
    names = {member.name for member in members}
    is_list = is_array and len(names) == 1 and names.isdisjoint(shape.declared)
    if "object" in shape.kinds and not is_list:
        return _read_object(markup, members, shape, depth)
    items = (
        _select_items(markup, [member.value for member in members], shape.item) if is_list else None
    )
    return [read_value(markup, item, shape.item, depth) for item in items or [element]]


def _read_object(markup: Markup, members: list[Member], shape: Shape, depth: int) -> JsonObject:
    value: JsonObject = {}
    try:
        for member in members:
            read_member(markup, member.value, member.name, shape, value, depth)
    except DuplicateMemberError as error:
        raise ValueError(f"the property {error} is repeated") from error
    return value


def _convert_to_items(value: Json, shape: Shape) -> list[Json]:
    if not isinstance(value, list):
        return [value]
    is_row = "array" in shape.item.kinds and not (value and isinstance(value[0], list))
    return [value] if is_row else value


def _select_items(
    markup: Markup, children: list[Element], item_shape: Shape
) -> list[Element] | None:
    """Return the item elements, or `None` if `children` together form a single item."""
    first = children[0]
    if len(children) > 1:
        return children
    if item_shape.is_container:
        is_property = first.tag in item_shape.declared and not _read_children(
            markup, first, item_shape.declared
        )
        return None if is_property else children
    grandchildren = _read_children(markup, first, ())
    is_wrapper = grandchildren and len({inner.tag for inner in grandchildren}) == 1
    if "string" not in item_shape.kinds:
        return grandchildren if is_wrapper else children
    if first.tag in ITEM:
        return grandchildren if is_wrapper and grandchildren[0].tag in ITEM else children
    if is_wrapper and first.tag not in _HTML_CONTAINERS:
        return grandchildren if len(grandchildren) > 1 or grandchildren[0].tag in ITEM else None
    return None


def _find_typed_value(markup: Markup, element: Element, shape: Shape) -> Element | None:
    """Return the value in `<type>int</type><value>7</value>`, unless those are properties."""
    if not LEADING_TYPE_TAG.match(element.raw):
        return None
    children = _read_children(markup, element, VALUE)
    if [child.tag for child in children] != [TYPE.name, VALUE.name]:
        return None
    declared = read_type(children[0].raw)
    if "object" in shape.kinds and (declared.schema.get("type") != "object" or shape.declared):
        return None
    return children[1] if declared.is_known and TYPE.name not in shape.item.declared else None


def _read_children(markup: Markup, element: Element, known_names: Container[str]) -> list[Element]:
    """Return the children of `element`, or an empty list if it also has other content."""
    if not _LEADING_TAG.match(element.raw):
        return []
    text, (position, end), children = markup.text, markup.find_content_range(element), []
    try:
        while (opening := NEXT_TAG.match(text, position, end)) and not opening["closes"]:
            children.append(
                read_leaf(markup, opening, element.start, known_names, _VALUE_BOUNDARY, end)
            )
            separator = _SEPARATOR.match(text, children[-1].end, end)
            position = separator.end() if separator else children[-1].end
    except ParseError:
        return []
    return [] if text[position:end].strip() else children
