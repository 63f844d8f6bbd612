"""Comparison, serialization and traversal of JSON values."""

import json
from collections.abc import Iterator

from migrate.findings.positions import JsonPath
from migrate.model import Json, JsonObject

JSON_TYPE_NAMES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


def is_json_equal(left: Json, right: Json) -> bool:
    """Return whether `left` equals `right`, treating `True` and `1` as different."""
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def is_json_identical(left: Json, right: Json) -> bool:
    """Return whether `left` equals `right`, distinguishing `True`, `1` and `1.0` at any depth."""
    return json.dumps(left, sort_keys=True) == json.dumps(right, sort_keys=True)


def build_unique_object(pairs: list[tuple[str, Json]]) -> JsonObject:
    """Build an object from `pairs`. Raise `ValueError` if a key has two different values."""
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            if not is_json_equal(members[key], value):
                raise ValueError(f"the key {key[:60]!r} is repeated with different values")
    return members


def format_json(value: Json, *, one_line: bool = False) -> str:
    """Serialize `value` as a JSON file or, with `one_line`, as a JSON Lines record."""
    return json.dumps(value, ensure_ascii=False, indent=None if one_line else 2) + "\n"


def format_as_text(value: Json) -> str:
    """Return `value` unchanged if it is a string, and otherwise as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def collect_strings(value: Json) -> list[str]:
    """Return the string values in `value` at any depth, in unspecified order."""
    strings, nodes = [], [value]
    for node in nodes:  # The loop appends to this list.
        if isinstance(node, str):
            strings.append(node)
        elif isinstance(node, dict):
            nodes += node.values()
        elif isinstance(node, list):
            nodes += node
    return strings


def iter_strings_with_paths(value: Json, path: JsonPath = ()) -> Iterator[tuple[JsonPath, str]]:
    """Yield the string values in `value` with their paths. `collect_strings` is much faster."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, (dict, list)):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from iter_strings_with_paths(member, (*path, key))
