"""Finds the schema violations of an invalid value, within a step budget.

This uses jsonschema with some keywords replaced: its `anyOf` is exponential on a recursive schema,
its `uniqueItems` is quadratic, its patterns can backtrack without limit, and it names a missing
property only in its message.
"""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import cache, partial
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from migrate.json_values.violations import SchemaViolation
from migrate.model import Json, JsonObject

_MAX_VIOLATION_COUNT = 20
# A step is one keyword applied to one node of the value.
_BASE_STEPS = 10_000
_STEPS_PER_NODE = 50

# Compiles a schema to a linear-time predicate, or returns `None` if the schema is invalid.
type SchemaCompiler = Callable[[JsonObject], Callable[[Json], bool] | None]
type KeywordValidator = Callable[[Any, Any, Json, JsonObject], Iterable[ValidationError] | None]


class _OverBudgetError(Exception):
    """The step budget is exhausted."""


class _ViolationError(ValidationError):
    """Wraps a violation, so that jsonschema adds its path while propagating it."""

    def __init__(self, violation: SchemaViolation) -> None:
        super().__init__("")
        self.violation = violation


def explain_violations(
    schema: JsonObject, value: Json, compile_schema: SchemaCompiler
) -> list[SchemaViolation]:
    """Return at least one violation of `schema` by `value`, which must be invalid."""
    violations: list[SchemaViolation] = []
    explainer = _Explainer(_BASE_STEPS + _STEPS_PER_NODE * _count_nodes(value), compile_schema)
    token = _EXPLAINER.set(explainer)
    try:
        validator = _CountingValidator(schema, registry=Registry())  # Disables remote `$ref`s.
        for error in islice(validator.iter_errors(value), _MAX_VIOLATION_COUNT):
            violations.append(_convert_error(error))
    except _OverBudgetError, RecursionError, Unresolvable, ArithmeticError, ValueError:
        pass
    finally:
        _EXPLAINER.reset(token)
    return violations or [SchemaViolation((), value)]


def _count_nodes(value: Json) -> int:
    members = value.values() if isinstance(value, dict) else value
    return 1 + sum(map(_count_nodes, members)) if isinstance(value, (dict, list)) else 1


def _convert_error(error: ValidationError) -> SchemaViolation:
    if isinstance(error, _ViolationError):
        return error.violation._replace(path=(*error.path, *error.violation.path))
    keyword = str(error.validator or "false")
    return SchemaViolation(tuple(error.path), error.instance, keyword, error.validator_value)


class _Explainer:
    def __init__(self, step_budget: int, compile_schema: SchemaCompiler) -> None:
        self._remaining_steps = step_budget
        self._compile_keyword = cache(lambda keyword, expected: compile_schema({keyword: expected}))
        self._branch_violations: dict[tuple[int, int], list[SchemaViolation]] = {}
        self._keywords: dict[str, KeywordValidator] = {
            "anyOf": partial(self._check_branches, is_exclusive=False),
            "oneOf": partial(self._check_branches, is_exclusive=True),
            "required": self._check_required,
            "pattern": partial(self._check_compiled_keyword, "pattern"),
            "uniqueItems": partial(self._check_compiled_keyword, "uniqueItems"),
            "patternProperties": self._check_pattern_properties,
            "additionalProperties": self._check_additional_properties,
            # jsonschema's implementation runs patterns without a backtracking limit.
            "unevaluatedProperties": lambda *arguments: None,
        }

    def apply_keyword(self, name: str, *arguments: Any) -> Iterable[ValidationError] | None:
        """Apply the keyword `name`, or raise `_OverBudgetError` if no steps remain."""
        self._remaining_steps -= 1
        if self._remaining_steps < 0:
            raise _OverBudgetError
        keyword: KeywordValidator = (
            self._keywords.get(name) or Draft202012Validator.VALIDATORS[name]
        )
        return keyword(*arguments)

    def _check_branches(
        self, validator: Any, branches: Json, value: Json, schema: JsonObject, *, is_exclusive: bool
    ) -> Iterator[ValidationError]:
        """Yield the violations of the branch that matches `value` most closely."""
        outcomes = []
        for branch in branches:
            key = id(branch), id(value)
            if key not in self._branch_violations:
                errors = islice(validator.descend(value, branch), _MAX_VIOLATION_COUNT)
                self._branch_violations[key] = [_convert_error(error) for error in errors]
            outcomes.append(self._branch_violations[key])
        if all(outcomes):
            yield from map(_ViolationError, _select_closest_branch(outcomes))
        elif is_exclusive and outcomes.count([]) > 1:
            yield _ViolationError(SchemaViolation((), value, "oneOf", branches))

    def _check_required(
        self, validator: Any, names: Json, value: Json, schema: JsonObject
    ) -> Iterator[ValidationError]:
        for name in names if isinstance(value, dict) else ():
            if name not in value:
                yield _ViolationError(SchemaViolation((), value, "required", names, name))

    def _matches_pattern(self, pattern: str, text: Json) -> bool:
        predicate = self._compile_keyword("pattern", pattern)
        return predicate is None or predicate(text)

    def _check_compiled_keyword(
        self, keyword: str, validator: Any, expected: Json, value: Json, schema: JsonObject
    ) -> Iterator[ValidationError]:
        predicate = (
            self._compile_keyword(keyword, expected) if isinstance(expected, (str, bool)) else None
        )
        if predicate and not predicate(value):
            yield _ViolationError(SchemaViolation((), value, keyword, expected))

    def _check_pattern_properties(
        self, validator: Any, schemas_by_pattern: JsonObject, value: Json, schema: JsonObject
    ) -> Iterator[ValidationError]:
        for key in value if isinstance(value, dict) else ():
            for pattern, subschema in schemas_by_pattern.items():
                if self._matches_pattern(pattern, key):
                    yield from validator.descend(value[key], subschema, path=key)

    def _check_additional_properties(
        self, validator: Any, subschema: Json, value: Json, schema: JsonObject
    ) -> Iterator[ValidationError]:
        properties, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
        for key in value if isinstance(value, dict) else ():
            if key in properties or any(
                self._matches_pattern(pattern, key) for pattern in patterns
            ):
                continue
            if subschema is False:
                yield _ViolationError(
                    SchemaViolation((), value, "additionalProperties", list(properties), key)
                )
            else:
                yield from validator.descend(value[key], subschema, path=key)


# Creating a validator class is slow, so one shared class gets its explainer from this variable.
_EXPLAINER: ContextVar[_Explainer] = ContextVar("explainer")


def _apply_keyword(name: str, *arguments: Any) -> Iterable[ValidationError] | None:
    return _EXPLAINER.get().apply_keyword(name, *arguments)


_CountingValidator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {name: partial(_apply_keyword, name) for name in Draft202012Validator.VALIDATORS},
)


def _select_closest_branch(outcomes: list[list[SchemaViolation]]) -> list[SchemaViolation]:
    """Return the violations of the closest branch in `outcomes`."""
    wrong_types = [
        violation
        for violations in outcomes
        for violation in violations
        if violation.keyword == "type" and not violation.path
    ]
    if len(wrong_types) >= len(outcomes):
        type_lists = (
            violation.expected if isinstance(violation.expected, list) else [violation.expected]
            for violation in wrong_types
        )
        types = list(dict.fromkeys(name for names in type_lists for name in names))
        return [wrong_types[0]._replace(expected=types)]
    return min(outcomes, key=_compute_distance)


def _compute_distance(violations: list[SchemaViolation]) -> tuple[bool, bool, int]:
    has_wrong_type = any(
        violation.keyword == "type" and not violation.path for violation in violations
    )
    # A `const` property is the discriminator of a tagged union.
    has_wrong_tag = any(
        violation.keyword == "const" and len(violation.path) == 1 for violation in violations
    )
    return has_wrong_type, has_wrong_tag, len(violations)
