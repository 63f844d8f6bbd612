"""Parse a value from text according to the types that its JSON Schema allows."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

from migrate.json_values.limits import MAX_DEPTH
from migrate.json_values.schemas import resolve_reference
from migrate.json_values.values import JSON_TYPE_NAMES
from migrate.legacy.values.literals import Numeral, read_json, read_literal
from migrate.legacy.values.scalars import INDIRECT_KEYWORDS, SCALAR_READERS, Reader
from migrate.model import Json, JsonObject

type Kinds = frozenset[str]

_KIND_SETS = {kind: frozenset({kind}) for kind in JSON_TYPE_NAMES.values()}
_KIND_SETS["number"] |= _KIND_SETS["integer"]
TEXT = _KIND_SETS["string"]


class Shape:
    """The JSON types that `schema` allows, which default to string.

    `read` converts text to a value, or raises `ValueError`. The shapes of items and properties are
    built lazily, so that a recursive schema terminates.
    """

    def __init__(self, schema: Json, root: Json = None) -> None:
        self.schema = schema
        self.root = schema if root is None else root
        kinds = self._infer_kinds(schema, {}, 0)
        self.kinds, self.is_typed = kinds or TEXT, bool(kinds)
        self.is_container = "array" in self.kinds or "object" in self.kinds
        self.read = self._build_reader()
        self._properties: dict[str, Shape] = {}

    def convert_literal(self, value: Json) -> Json:
        """Convert the literal `value`, which has `Numeral`s. Raise `ValueError` on a mismatch."""
        if isinstance(value, str) and "string" not in self.kinds:
            return self.read(value)
        if isinstance(value, Numeral) and "string" not in self.kinds:
            return self.read(str(value.value))
        value = self._resolve_numerals(value)
        if self.is_typed and JSON_TYPE_NAMES[type(value)] not in self.kinds:
            raise ValueError(value)
        return value

    def _build_reader(self) -> Reader:
        kinds = self.kinds
        if "string" in kinds:
            return str if len(kinds) == 1 else self._read_string_or_other
        names = kinds - {"integer"} if "number" in kinds else kinds
        readers = [read for kind, read in SCALAR_READERS.items() if kind in names]
        readers += [self._read_object] if "object" in kinds else []
        readers += [self._read_array] if "array" in kinds else []
        return readers[0] if len(readers) == 1 else partial(_try_readers, readers)

    def _read_string_or_other(self, text: str) -> Json:
        if text not in self._enum_strings:
            with suppress(ValueError):
                value = None if text.strip() == "None" else read_json(text)
                if JSON_TYPE_NAMES[type(value)] in self.kinds - {"string"}:
                    return self._read_literal(text) if isinstance(value, (list, dict)) else value
        return text

    def _read_object(self, text: str) -> Json:
        literal = text.lstrip() or "{}"
        if literal[0] == "{" and isinstance(value := self._read_literal(literal), dict):
            return value
        raise ValueError(text)

    def _read_array(self, text: str) -> Json:
        literal = text.lstrip() or "[]"
        if literal[0] in "[(":
            with suppress(ValueError):
                if isinstance(value := self._read_literal(literal), list):
                    return value
        if literal[0] != "[":
            with suppress(RecursionError):  # An array of itself recurses without end.
                return [self.item.read(text)]
        raise ValueError(text)

    def _read_literal(self, text: str) -> Json:
        value = read_literal(text)
        if self._has_number_for_string(value):
            return self._resolve_numerals(read_literal(text, numerals=True))
        return value

    @property
    def _expects_string(self) -> bool:
        """Whether a number here is an unquoted string, such as a version or a ZIP code."""
        return self.is_typed and "string" in self.kinds and "integer" not in self.kinds

    def _has_number_for_string(self, value: Json) -> bool:
        if isinstance(value, list):
            return self.item.is_typed and any(map(self.item._has_number_for_string, value))
        if isinstance(value, dict):
            return any(
                self.resolve_property(key)._has_number_for_string(member)
                for key, member in value.items()
            )
        return type(value) in (int, float) and self._expects_string

    def _resolve_numerals(self, value: Json) -> Json:
        if isinstance(value, Numeral):
            return value.digits if self._expects_string else value.value
        if isinstance(value, list):
            return [*map(self.item._resolve_numerals, value)]
        if isinstance(value, dict):
            return {
                key: self.resolve_property(key)._resolve_numerals(member)
                for key, member in value.items()
            }
        return value

    @cached_property
    def item(self) -> Shape:
        return self._build_union([part["items"] for part in self._subschemas if "items" in part])

    @cached_property
    def declared(self) -> dict[str, list[Json]]:
        """The schemas declared for each property."""
        declared: dict[str, list[Json]] = {}
        for part in self._subschemas:
            if isinstance(part.get("properties"), dict):
                for name, schema in part["properties"].items():
                    declared.setdefault(name, []).append(schema)
        return declared

    def resolve_property(self, name: str) -> Shape:
        """Return the shape of the property `name`."""
        if name not in self.declared:
            return self._additional_shape
        if name not in self._properties:
            self._properties[name] = self._build_union(self.declared[name])
        return self._properties[name]

    def is_required(self, name: str) -> bool:
        return any(name in _to_list(part.get("required")) for part in self._subschemas)

    @cached_property
    def _additional_shape(self) -> Shape:
        schemas = [part.get("additionalProperties") for part in self._subschemas]
        return self._build_union([schema for schema in schemas if isinstance(schema, dict)])

    def _build_union(self, schemas: list[Json]) -> Shape:
        if len(schemas) > 1:
            # A schema with only a bound or a description must not add the string type.
            schemas = [
                {"anyOf": [schema for schema in schemas if self._infer_kinds(schema, {}, 0)]}
            ]
        return Shape(schemas[0] if schemas else {}, self.root)

    @cached_property
    def _subschemas(self) -> list[JsonObject]:
        parts: dict[int, JsonObject] = {}
        pending = [self.schema]
        while pending:
            schema = pending.pop()
            if isinstance(schema, dict) and id(schema) not in parts:
                parts[id(schema)] = schema
                pending.append(resolve_reference(schema.get("$ref"), self.root))
                for keyword in ("allOf", "anyOf", "oneOf"):
                    pending += _to_list(schema.get(keyword))
        return list(parts.values())

    @cached_property
    def _enum_strings(self) -> frozenset[str]:
        """The strings in an `enum`, which take precedence over other types of a union."""
        values = (
            choice
            for part in self._subschemas
            for choice in (*_to_list(part.get("enum")), part.get("const"))
        )
        return frozenset(value for value in values if isinstance(value, str))

    def _infer_kinds(self, schema: Json, memo: dict[int, Kinds | None], depth: int) -> Kinds | None:
        if not isinstance(schema, dict) or depth > MAX_DEPTH:
            return None
        if INDIRECT_KEYWORDS.isdisjoint(schema):
            return _parse_types(schema.get("type"))
        if id(schema) not in memo:
            memo[id(schema)] = None
            constraints = [
                kinds for kinds in self._iter_constraints(schema, memo, depth + 1) if kinds
            ]
            memo[id(schema)] = (
                (frozenset.intersection(*constraints) or constraints[0]) if constraints else None
            )
        return memo[id(schema)]

    def _iter_constraints(
        self, schema: JsonObject, memo: dict[int, Kinds | None], depth: int
    ) -> Iterator[Kinds | None]:
        yield _parse_types(schema.get("type"))
        values = [schema["const"]] if "const" in schema else _to_list(schema.get("enum"))
        yield _parse_types([JSON_TYPE_NAMES.get(type(value)) for value in values])
        for member in (
            resolve_reference(schema.get("$ref"), self.root),
            *_to_list(schema.get("allOf")),
        ):
            yield self._infer_kinds(member, memo, depth)
        for keyword in ("anyOf", "oneOf"):
            members = [
                self._infer_kinds(member, memo, depth) for member in _to_list(schema.get(keyword))
            ]
            if any(members):
                yield frozenset().union(*[kinds or TEXT for kinds in members])


def _try_readers(readers: list[Reader], text: str) -> Json:
    for read in readers[:-1]:
        with suppress(ValueError):
            return read(text)
    return readers[-1](text)


def _to_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def _parse_types(types: Json) -> Kinds | None:
    if isinstance(types, str):
        return _KIND_SETS.get(types)
    return frozenset().union(*[_parse_types(name) or () for name in _to_list(types)]) or None
