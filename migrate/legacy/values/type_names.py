"""Convert informal type names, such as `List[int]`, to JSON Schema."""

from contextlib import suppress
from typing import NamedTuple

from migrate.legacy.values.literals import read_literal
from migrate.model import JsonObject
from migrate.text.patterns import compile_lazily

_NAMES = {
    "string": "string str text char character varchar &str std::string",
    "integer": "integer int long short byte bigint uint usize isize unsigned int8 int16 int32 "
    "int64 uint8 uint16 uint32 uint64 i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 fixnum",
    "number": "number float double decimal real numeric f32 f64 float32 float64",
    "boolean": "boolean bool",
    "array": "array list tuple set frozenset sequence iterable vec vector arraylist slice",
    "object": "object dict dictionary map mapping hash hashmap record",
    "null": "null none nonetype nil",
}
JSON_TYPES = {name: kind for kind, names in _NAMES.items() for name in names.split()}
# These add no constraint. Sibling elements, if any, define the type.
OPEN_TYPES = frozenset({"any", "union", "enum", "literal", "reference"})

_MAX_TYPE_NAME_LENGTH = 500
_MARKED_OPTIONAL = compile_lazily(r"(?i)^optional\s+(?![\[<(])|\?$|,\s*optional$|\(optional\)$")
_MARKED_REQUIRED = compile_lazily(r"(?i)^required\s+|,\s*required$|\(required\)$")
_GENERIC = compile_lazily(r"(?s)(\w+)\s*(?:[\[<(](.+)[\]>)]|\sof\s+(.+))")
_BRACKETED_ITEM = compile_lazily(r"(?s)(.+)\[\]|\[\](.+)|\[(.+)\]")
_PUNCTUATION = compile_lazily(r"""'[^']*'|"[^"]*"|[\[\]<>(),|]|\sor\s""")


class ParsedType(NamedTuple):
    """A type's schema and requiredness markers. `is_known` if all of it was recognized."""

    schema: JsonObject
    is_optional: bool = False
    is_known: bool = True
    is_required: bool = False

    def merge(self, other: ParsedType) -> ParsedType:
        """Return the type of a parameter that declares this type and then `other`."""
        return ParsedType(
            self.schema | other.schema,
            self.is_optional or other.is_optional,
            self.is_known and other.is_known,
            self.is_required or other.is_required,
        )


def read_type(type_name: str) -> ParsedType:
    """Parse `type_name` into a schema."""
    type_name = type_name.strip().removeprefix("typing.")
    name = type_name.lower()
    if name in JSON_TYPES:
        return ParsedType({"type": JSON_TYPES[name]})
    if name in OPEN_TYPES or len(type_name) > _MAX_TYPE_NAME_LENGTH:
        return ParsedType({}, is_known=name in OPEN_TYPES)
    if (unmarked := _MARKED_OPTIONAL.sub("", type_name)) != type_name:
        return read_type(unmarked)._replace(is_optional=True)
    if (unmarked := _MARKED_REQUIRED.sub("", type_name)) != type_name:
        return read_type(unmarked)._replace(is_required=True)
    if len(members := _split_type(type_name, ("|", "or"))) > 1:
        return _parse_union(members)
    if generic := _GENERIC.fullmatch(type_name):
        return _parse_generic(generic[1].lower(), generic[2] or generic[3].removesuffix("s"))
    if array := _BRACKETED_ITEM.fullmatch(type_name):
        return _parse_generic("array", array[1] or array[2] or array[3])
    return ParsedType({}, is_known=False)


def _parse_generic(name: str, argument_text: str) -> ParsedType:
    arguments = [part for part in _split_type(argument_text, (",",)) if part != "..."] or ["any"]
    if name in ("optional", "option"):
        return read_type(argument_text)._replace(is_optional=True)
    if name == "union":
        return _parse_union(arguments)
    if name == "literal":
        with suppress(ValueError):
            return ParsedType({"enum": read_literal(f"[{argument_text}]")})
    kind = JSON_TYPES.get(name)
    if kind not in ("array", "object"):
        return ParsedType({}, is_known=False)
    inner = _parse_union(arguments) if kind == "array" else read_type(arguments[-1])
    if inner.is_optional and inner.schema:  # An item cannot be omitted, so optional means nullable.
        inner = inner._replace(schema=_combine_schemas([inner.schema, {"type": "null"}]))
    keyword = "items" if kind == "array" else "additionalProperties"
    schema: JsonObject = {"type": kind, keyword: inner.schema} if inner.schema else {"type": kind}
    return ParsedType(schema, is_known=inner.is_known)


def _parse_union(type_names: list[str]) -> ParsedType:
    """Parse the union of `type_names`. As in Python, a `None` member makes it optional."""
    member_names = [name for name in dict.fromkeys(type_names) if name != "None"] or type_names
    members = [read_type(type_name) for type_name in member_names]
    optional = ("None" in type_names and "None" not in member_names) or any(
        member.is_optional for member in members
    )
    schema = _combine_schemas([member.schema for member in members])
    return ParsedType(schema, optional, all(member.is_known for member in members))


def _combine_schemas(schemas: list[JsonObject]) -> JsonObject:
    if len(schemas) == 1 or not all(schemas):
        return schemas[0] if len(schemas) == 1 else {}
    if all(isinstance(schema.get("type"), str) and len(schema) == 1 for schema in schemas):
        return {"type": list(dict.fromkeys(schema["type"] for schema in schemas))}
    return {"anyOf": schemas}


def _split_type(type_name: str, separators: tuple[str, ...]) -> list[str]:
    parts, depth, start = [], 0, 0
    for token in _PUNCTUATION.finditer(type_name):
        depth += (token[0] in "[<(") - (token[0] in "]>)")
        if depth == 0 and token[0].strip() in separators:
            parts.append(type_name[start : token.start()].strip())
            start = token.end()
    return [*parts, type_name[start:].strip()]
