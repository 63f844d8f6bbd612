"""Split a parameter list, in any supported form, into the fields of each parameter."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from migrate.findings import quote
from migrate.findings.catalog import syntax_rules
from migrate.legacy import dialect
from migrate.legacy.dialect import ARGUMENT_LINES, ARRAY_PARAMETER, NAME, PARAMETER, REQUIRED, TYPE
from migrate.legacy.parse.definitions.fields import FieldReader, format_comment, list_fields
from migrate.legacy.parse.elements.tree import COMMENT, TEXT
from migrate.legacy.parse.markup import Element, Markup
from migrate.legacy.values.type_names import read_type
from migrate.text.patterns import compile_lazily

# The tags of elements that define exactly one parameter.
PARAMETER_TAGS = frozenset(PARAMETER | ARRAY_PARAMETER | ARGUMENT_LINES)

_ARGUMENT_LINE = compile_lazily(
    r"(?s)(?P<name>[^\s(:：]+)\s*(?:\((?P<type>.{0,200}?)\)\s*)?(?:[:：–—-](?P<description>.*))?"
)
_NEXT_ARGUMENT = compile_lazily(r"\n[ \t]*(?=\w+ ?\((.{1,200}?)\) ?[:：–—-])")

type Entry = tuple[Element, Sequence[Element]]


def iter_parameters(reader: FieldReader, parameter_list: Element) -> Iterator[Entry]:
    """Yield the element and the fields of each parameter in `parameter_list`, nested or flat.

    An element that is not a parameter, such as a list of required names, has no fields.
    """
    flat_fields: list[Element] = []
    for child in parameter_list.children or [parameter_list._replace(tag=TEXT)]:
        is_flat_name = not child.children and child.tag in dialect.PARAMETER_NAME
        if flat_fields and (
            is_flat_name or child.tag in PARAMETER_TAGS or child.tag in dialect.PARAMETER_GROUPS
        ):
            yield flat_fields[0], flat_fields
            flat_fields = []
        if child.tag == COMMENT:
            reader.comments.append(format_comment(child.raw))
        elif child.tag == TEXT:
            reader.reject_text(child)
        elif flat_fields or is_flat_name:
            flat_fields.append(child)
        elif child.tag in PARAMETER:
            fields = list_fields(child)
            yield child, [*fields, child._replace(tag=TEXT)] if child.raw.strip() else fields
        else:
            yield from _iter_child_parameters(reader, child)
    if flat_fields:
        yield flat_fields[0], flat_fields


def _iter_child_parameters(reader: FieldReader, child: Element) -> Iterator[Entry]:
    if child.tag in ARRAY_PARAMETER:
        yield child, _list_array_fields(child)
    elif child.tag in ARGUMENT_LINES:
        if not dialect.NONE_PHRASE.fullmatch(child.raw.strip()):
            yield from (
                (line, _parse_argument_line(reader.markup, line))
                for line in _split_argument_lines(child)
            )
    elif child.tag in dialect.PARAMETER_GROUPS:
        flag = _create_field(REQUIRED.name, str(child.tag in dialect.REQUIRED_GROUP), child)
        yield from (
            (element, [*fields, flag]) for element, fields in iter_parameters(reader, child)
        )
    elif child.tag in dialect.PROPERTIES:
        yield from iter_parameters(reader, child)
    elif (child.children or is_typed_key(child)) and child.tag not in REQUIRED:
        yield child, _list_keyed_fields(reader.markup, child)
    elif (child.tag, child.raw.strip()) != (TYPE.name, "object"):
        yield child, ()


def is_typed_key(element: Element) -> bool:
    """Return whether `element` is a key with a known type, as `<kg><type>int</type></kg>` is."""
    if element.tag in dialect.CONTAINERS and element.tag not in dialect.VALUE:
        return False
    return any(
        read_type(field.raw.strip()).is_known
        if field.tag in TYPE and not field.children
        else is_typed_key(field)
        for field in list_fields(element)
    )


def _create_field(tag: str, text: str, source: Element) -> Element:
    return Element(tag, "", text, source.start, source.end, source.parent)


def _list_keyed_fields(markup: Markup, element: Element) -> list[Element]:
    raw_tag = markup.get_original_tag(element)
    if any(field.tag in NAME and not field.children for field in list_fields(element)):
        raise markup.create_typo_error(raw_tag, PARAMETER.name, element.start)
    return [_create_field(NAME.name, raw_tag, element), *list_fields(element)]


def _list_array_fields(element: Element) -> list[Element]:
    """Return an array's fields. The nested parameter is its item, and supplies a missing name."""
    fields = [field for field in list_fields(element) if field.tag not in PARAMETER_TAGS]
    inner = [field for field in list_fields(element) if field.tag in PARAMETER_TAGS]
    roles = {dialect.PARAMETER_FIELDS.get(field.tag) for field in fields}
    if len(inner) == 1 and inner[0].tag in PARAMETER:
        inner = [*list_fields(inner[0])]
        if NAME.name not in roles:
            inherited_tags = dialect.PARAMETER_NAME | REQUIRED
            fields += [field for field in inner if field.tag in inherited_tags]
    if inner:
        fields.append(_create_field(dialect.ITEMS.name, "", element)._replace(children=inner))
    return fields if TYPE.name in roles else [_create_field(TYPE.name, "array", element), *fields]


def _split_argument_lines(element: Element) -> Iterator[Element]:
    raw = element.raw.strip()
    starts = (match.end() for match in _NEXT_ARGUMENT.finditer(raw) if read_type(match[1]).is_known)
    return (element._replace(raw=raw[start:end]) for start, end in pairwise([0, *starts, len(raw)]))


def _parse_argument_line(markup: Markup, element: Element) -> list[Element]:
    line = _ARGUMENT_LINE.fullmatch(element.raw.strip())
    if line is None:
        cause = f"{quote(element.raw.strip())} doesn't start with the name of an argument"
        remedy = "Write it as name (type): description."
        raise markup.create_error(syntax_rules.MALFORMED_BLOCK, element, cause, remedy)
    texts = {
        NAME.name: line["name"],
        TYPE.name: line["type"],
        dialect.DESCRIPTION.name: line["description"],
        REQUIRED.name: str(element.tag in dialect.REQUIRED_ARGUMENT),
    }
    return [_create_field(tag, text, element) for tag, text in texts.items() if text]
