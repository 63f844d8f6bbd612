"""Size and nesting limits for input."""

from typing import Any

from migrate.findings import Problem
from migrate.findings.catalog import input_rules
from migrate.findings.positions import ROOT_PATH, Position
from migrate.model import Json

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 200


def create_size_problem(subject: str, position: Position = ROOT_PATH) -> Problem:
    """Return the problem that `subject` exceeds `MAX_BYTES`."""
    cause = f"{subject} is over the limit of {MAX_BYTES // 2**20} MiB"
    remedy = "Split it up. A JSON Lines file may be any length."
    return input_rules.LIMIT_EXCEEDED.create_problem(position, cause, remedy)


def create_depth_problem(subject: str, position: Position = ROOT_PATH) -> Problem:
    """Return the problem that `subject` exceeds `MAX_DEPTH`."""
    cause = f"{subject} is nested deeper than the limit of {MAX_DEPTH} levels"
    return input_rules.LIMIT_EXCEEDED.create_problem(position, cause, "Flatten it.")


def is_too_deep(value: Any) -> bool:
    """Return whether `value` is cyclic or nested deeper than `MAX_DEPTH`."""
    level = [value] if isinstance(value, (dict, list)) else []
    for depth in range(MAX_DEPTH):
        if not level:
            return False
        if depth > 8:  # Shared nodes, such as YAML aliases, would multiply at each level.
            level = list({id(container): container for container in level}.values())
        level = [
            child
            for container in level
            for child in (container.values() if isinstance(container, dict) else container)
            if type(child) is not str and isinstance(child, (dict, list))
        ]
    return bool(level)


_SCALAR_TYPES = frozenset({str, int, float, bool, type(None)})


class TooDeepError(ValueError):
    """A value is cyclic or nested deeper than `MAX_DEPTH`."""


def copy_json(value: Any, max_depth: float = MAX_DEPTH) -> Json:
    """Deep-copy `value` into built-in lists and dicts, or raise `TooDeepError` past `max_depth`."""
    if max_depth <= 0:
        raise TooDeepError
    if isinstance(value, dict):
        copy = dict(value)
        for key, item in copy.items():
            if type(item) not in _SCALAR_TYPES:
                copy[key] = copy_json(item, max_depth - 1)
        return copy
    if isinstance(value, (list, tuple)):
        return [
            item if type(item) in _SCALAR_TYPES else copy_json(item, max_depth - 1)
            for item in value
        ]
    if hasattr(value, "to_dict"):
        return copy_json(value.to_dict(mode="json"), max_depth)
    return value
