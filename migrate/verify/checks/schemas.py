"""Compare a rewritten schema with what a legacy definition stated, which it may extend."""

from collections.abc import Iterator

from migrate.findings import Rule
from migrate.findings.catalog import verify_rules
from migrate.json_values.schemas import resolve_reference
from migrate.legacy.values.shapes import Shape
from migrate.model import Json, JsonObject, Tool
from migrate.verify.checks.descriptions import compare_description
from migrate.verify.differences import Difference, create_difference
from migrate.verify.recorded.stated_tools import StatedTool
from migrate.verify.replay.binding import find_parameter
from migrate.verify.transcript import format_canonical_json

_VALUE_KEYWORDS = (
    *("default", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "minItems", "maxItems"),
)
_RESTORE_REMEDY = "Give it as the legacy definition did."


class SchemaComparer:
    """A comparer of the schema of the rewritten `tool` with that of `stated`."""

    def __init__(self, stated: StatedTool, tool: Tool) -> None:
        self._stated, self._tool = stated, tool
        self._visited: set[tuple[str, str]] = set()  # A schema may be recursive.

    def compare_schemas(self) -> Iterator[Difference]:
        legacy, native = Shape(self._stated.tool.schema), Shape(self._tool.schema)
        return self._compare_properties(legacy, native, "")

    def _compare_properties(
        self, legacy: Shape, native: Shape, prefix: str
    ) -> Iterator[Difference]:
        names = {
            name: find_parameter(self._stated, name, native.declared) for name in legacy.declared
        }
        for legacy_name, name in names.items():
            path, legacy_property = prefix + legacy_name, legacy.resolve_property(legacy_name)
            if name not in native.declared:
                is_open_object = bool(prefix) and not native.declared
                rule = verify_rules.TOOL_CHANGED if is_open_object else verify_rules.TOOL_MISSING
                yield self._report(rule, path, "is missing", legacy_property.schema, None)
                continue
            is_required = legacy.is_required(legacy_name), native.is_required(name)
            if self._stated.states_requiredness and is_required[0] != is_required[1]:
                change = f"is now {'required' if is_required[1] else 'optional'}"
                yield self._report(verify_rules.TOOL_CHANGED, path, change, *is_required)
            yield from self._compare_values(legacy_property, native.resolve_property(name), path)
        if prefix and not legacy.declared:
            return
        for name in (name for name in native.declared if name not in names.values()):
            rule = (
                verify_rules.TOOL_CHANGED
                if native.is_required(name)
                else verify_rules.SCHEMA_EXTENDED
            )
            schema = native.resolve_property(name).schema
            yield self._report(rule, prefix + name, "was never stated", None, schema)

    def _compare_values(self, legacy: Shape, native: Shape, path: str) -> Iterator[Difference]:
        legacy_keywords, native_keywords = _merge_keywords(legacy), _merge_keywords(native)
        if "$ref" in legacy_keywords:
            references = str(legacy_keywords["$ref"]), str(native_keywords.get("$ref"))
            if references in self._visited:
                return
            self._visited.add(references)
        # Without a stated type, the values of an enum were only text.
        if "type" in legacy_keywords and (
            type_changes := list(self._compare_types(legacy, native, path))
        ):
            yield from type_changes
            return
        yield from self._compare_choices(
            legacy_keywords.get("enum"), native_keywords.get("enum"), path
        )
        for keyword in _VALUE_KEYWORDS:
            values = legacy_keywords.get(keyword), native_keywords.get(keyword)
            if values[0] is not None and _normalize(values[0]) != _normalize(values[1]):
                change = f"has another {keyword}"
                yield self._report(
                    verify_rules.TOOL_CHANGED, path, change, *({keyword: value} for value in values)
                )
        descriptions = [str(native_keywords.get("description") or ""), self._tool.description or ""]
        stated_description = str(legacy_keywords.get("description") or "")
        yield from compare_description(
            self._name(path), stated_description, descriptions, native_keywords
        )
        if "items" in legacy_keywords:
            yield from self._compare_values(legacy.item, native.item, f"{path}[]")
        yield from self._compare_properties(legacy, native, f"{path}.")

    def _compare_types(self, legacy: Shape, native: Shape, path: str) -> Iterator[Difference]:
        legacy_types, native_types = _list_types(legacy), _list_types(native)
        if not legacy_types or legacy_types == native_types:
            return
        is_wider = not native_types or set(native_types) > set(legacy_types)
        rule = verify_rules.TOOL_CHANGED if is_wider else verify_rules.SCHEMA_CONFLICT
        values = " or ".join(legacy_types), " or ".join(native_types) or None
        yield self._report(rule, path, "has another type than the stated one", *values)

    def _compare_choices(self, legacy: Json, native: Json, path: str) -> Iterator[Difference]:
        if not legacy:
            return
        if not native:
            yield self._report(verify_rules.TOOL_CHANGED, path, "lost its enum", legacy, None)
        elif _normalize_choices(legacy) != _normalize_choices(native):
            change = "has another enum than the stated one"
            yield self._report(verify_rules.SCHEMA_CONFLICT, path, change, legacy, native)

    def _name(self, path: str) -> str:
        return f"{self._stated.tool.name}.{path}"

    def _report(self, rule: Rule, path: str, change: str, legacy: Json, native: Json) -> Difference:
        subject = f"parameter {self._name(path)}"
        remedy = "" if rule is verify_rules.SCHEMA_EXTENDED else _RESTORE_REMEDY
        message = f"the {subject} {change}"
        return create_difference(rule, message, remedy, subject=subject, values=(legacy, native))


def _merge_keywords(shape: Shape) -> JsonObject:
    """Return the keywords of `shape` and of its references and members. The outermost one wins."""
    merged: JsonObject = {}
    choices: list[Json] = []
    schemas, visited_ids = [shape.schema], set()
    for schema in schemas:  # The loop appends to this list.
        if not isinstance(schema, dict) or id(schema) in visited_ids:
            continue
        visited_ids.add(id(schema))
        merged = schema | merged
        choices += [schema["const"]] if "const" in schema else _get_list(schema, "enum")
        schemas.append(resolve_reference(schema.get("$ref"), shape.root))
        schemas += (part for key in ("allOf", "anyOf", "oneOf") for part in _get_list(schema, key))
    return merged | {"enum": choices}


def _get_list(schema: JsonObject, keyword: str) -> list[Json]:
    value = schema.get(keyword)
    return value if isinstance(value, list) else []


def _list_types(shape: Shape) -> list[str]:
    """Return the types that `shape` declares, except null, which only marks it as optional."""
    if not shape.is_typed:
        return []
    return sorted(shape.kinds - {"null"} - ({"integer"} if "number" in shape.kinds else set()))


def _normalize(value: Json) -> str:
    """Return `value` as the text that XML would hold, in which 3 and "3" are equal."""
    text = value if isinstance(value, str) else format_canonical_json(value)
    return text.lower() if text in ("True", "False") else text


def _normalize_choices(choices: list[Json]) -> set[str]:
    return {_normalize(choice) for choice in choices} - {"null", "None"}
