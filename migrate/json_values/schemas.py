"""JSON Schema traversal and local `$ref` resolution."""

from collections.abc import Iterator
lazy from urllib.parse import unquote

from migrate.findings.positions import JsonPath
from migrate.model import Json

DEFINITION_KEYWORDS = ("$defs", "definitions")

_SCHEMA_MAP_KEYWORDS = ("properties", "patternProperties", "dependentSchemas", *DEFINITION_KEYWORDS)
_SCHEMA_LIST_KEYWORDS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SCHEMA_KEYWORDS = (
    *("items", "additionalProperties", "not", "if", "then", "else", "contains"),
    *("propertyNames", "unevaluatedItems", "unevaluatedProperties"),
)
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_TYPES_BY_KEYWORD = {"description": str, "title": str, "format": str, "enum": list}


def is_simple_schema(schema: Json) -> bool:
    """Return whether `schema` has only common keywords, all with valid arguments.

    Such a schema is valid and has no pattern or reference, so no validator has to be imported.
    """
    if not isinstance(schema, dict):
        return False
    for keyword, value in schema.items():
        is_simple = (
            value in _TYPES if keyword == "type" else type(value) is _TYPES_BY_KEYWORD.get(keyword)
        )
        if not is_simple and not _is_simple_keyword(keyword, value):
            return False
    return True


def _is_simple_keyword(keyword: str, value: Json) -> bool:
    match keyword:
        case "properties":
            return isinstance(value, dict) and all(map(is_simple_schema, value.values()))
        case "required":
            is_string_list = isinstance(value, list) and set(map(type, value)) <= {str}
            return is_string_list and len(set(value)) == len(value)
        case "items" | "additionalProperties":
            return isinstance(value, bool) or is_simple_schema(value)
        case "minimum" | "maximum":
            return type(value) in (int, float)
    return keyword == "default"


def iter_child_schemas(schema: Json) -> Iterator[tuple[JsonPath, Json]]:
    """Yield the direct subschemas of `schema`, each with its relative path."""
    if not isinstance(schema, dict):
        return
    for keyword, value in schema.items():
        if keyword in _SCHEMA_MAP_KEYWORDS and isinstance(value, dict):
            yield from (((keyword, name), member) for name, member in value.items())
        elif keyword in _SCHEMA_LIST_KEYWORDS and isinstance(value, list):
            yield from (((keyword, index), member) for index, member in enumerate(value))
        elif keyword in _SCHEMA_KEYWORDS and isinstance(value, dict):
            yield (keyword,), value


def iter_subschemas(schema: Json, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Json]]:
    """Yield `schema` and all its subschemas with their paths, without following references."""
    yield path, schema
    for keys, child in iter_child_schemas(schema):
        yield from iter_subschemas(child, path + keys)


def resolve_reference(reference: Json, root: Json) -> Json:
    """Return the target of `reference` in `root`, or `None` if it is missing or not local."""
    if not isinstance(reference, str) or not (reference + "/").startswith("#/"):
        return None
    target = root
    for token in unquote(reference).split("/")[1:]:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        if not isinstance(target, dict):
            return None
        target = target.get(token.replace("~1", "/").replace("~0", "~"))
    return target
