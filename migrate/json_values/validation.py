"""JSON Schema validation without network access or unbounded backtracking.

jsonschema-rs decides whether a value is valid. The slower explainer runs only if it is not.
"""

from collections.abc import Callable, Iterator
from typing import NoReturn

lazy import jsonschema_rs

from migrate.findings.positions import JsonPath
from migrate.json_values.limits import copy_json
from migrate.json_values.schemas import is_simple_schema, iter_subschemas, resolve_reference
from migrate.model import Json, JsonObject
lazy from migrate.json_values.explainer import explain_violations
lazy from migrate.json_values.violations import SchemaViolation

_METASCHEMA_URI = "https://json-schema.org/draft/2020-12/schema"
_BACKTRACK_LIMIT = 100_000

type Predicate = Callable[[Json], bool]


class Validator:
    """Validates values against `schema`.

    Invalid patterns and unresolvable references are ignored, and the other keywords still apply. A
    schema that is invalid in any other way accepts every value.
    """

    def __init__(self, schema: Json) -> None:
        self._schema = _drop_draft_keyword(schema) if isinstance(schema, dict) else {}
        self._predicate = _compile_schema(self._schema)
        if self._predicate is None:
            self._schema = _prune_invalid_keywords(self._schema)
            self._predicate = _compile_schema(self._schema)

    def is_valid(self, value: Json) -> bool:
        try:
            return self._predicate is None or self._predicate(value)
        except ValueError:  # The value is not encodable, such as a lone surrogate.
            return True

    def find_violations(self, value: Json) -> list[SchemaViolation]:
        """Return the violations in `value`. The list is empty only if `value` is valid."""
        if self.is_valid(value):
            return []
        return explain_violations(self._schema, value, _compile_schema)


def find_metaschema_violations(schema: JsonObject) -> list[SchemaViolation]:
    """Validate `schema` against draft 2020-12, and return one violation per path."""
    if is_simple_schema(schema):
        return []
    try:
        if jsonschema_rs.meta.is_valid(_drop_draft_keyword(schema)):
            return []
    except ValueError:
        return []
    violations = explain_violations({"$ref": _METASCHEMA_URI}, schema, _compile_schema)
    by_path = {violation.path: violation for violation in violations}
    # jsonschema iterates over a set, so its order differs between runs.
    return [by_path[path] for path in sorted(by_path, key=lambda path: list(map(str, path)))]


def iter_invalid_patterns(schema: JsonObject) -> Iterator[tuple[JsonPath, str]]:
    """Yield the path and text of each pattern in `schema` that doesn't compile."""
    for path, subschema in iter_subschemas(schema):
        if not isinstance(subschema, dict):
            continue
        if isinstance(pattern := subschema.get("pattern"), str) and not _compile_pattern(pattern):
            yield (*path, "pattern"), pattern
        if isinstance(by_pattern := subschema.get("patternProperties"), dict):
            invalid = (key for key in by_pattern if not _compile_pattern(key))
            yield from (((*path, "patternProperties", key), key) for key in invalid)


def _prune_invalid_keywords(schema: JsonObject) -> JsonObject:
    """Return a copy of `schema` without invalid patterns and unresolvable references."""
    pruned: JsonObject = copy_json(schema)
    invalid = {pattern for _, pattern in iter_invalid_patterns(schema)}
    for subschema in [
        subschema for _, subschema in iter_subschemas(pruned) if isinstance(subschema, dict)
    ]:
        if isinstance(subschema.get("pattern"), str) and subschema["pattern"] in invalid:
            del subschema["pattern"]
        by_pattern = subschema.get("patternProperties")
        if isinstance(by_pattern, dict) and not invalid.isdisjoint(by_pattern):
            # Without the patterns, additional properties can't be identified.
            for keyword in ("patternProperties", "additionalProperties", "unevaluatedProperties"):
                subschema.pop(keyword, None)
        if "$ref" in subschema and resolve_reference(subschema["$ref"], schema) is None:
            del subschema["$ref"]
    return pruned


def _drop_draft_keyword(schema: JsonObject) -> JsonObject:
    """Return `schema` without `$schema`, since the API always applies draft 2020-12."""
    return (
        {key: value for key, value in schema.items() if key != "$schema"}
        if "$schema" in schema
        else schema
    )


def _compile_pattern(pattern: str) -> Predicate | None:
    return _compile_schema({"pattern": pattern})


def _compile_schema(schema: JsonObject) -> Predicate | None:
    options = jsonschema_rs.FancyRegexOptions(backtrack_limit=_BACKTRACK_LIMIT)
    try:
        validator = jsonschema_rs.Draft202012Validator(
            schema, retriever=_reject_remote_reference, pattern_options=options
        )
    except ValueError:
        return None
    return validator.is_valid


def _reject_remote_reference(uri: str) -> NoReturn:
    raise ValueError(f"remote reference {uri} is not supported")
