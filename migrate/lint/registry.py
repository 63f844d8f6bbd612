"""Registration, discovery and execution of the checks in `migrate.lint.rules`."""

from collections.abc import Callable, Iterable
from enum import IntFlag, auto
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

from migrate.findings import Problem, Rule, Severity
from migrate.findings.catalog.input_rules import MALFORMED_REQUEST
from migrate.lint.context import CheckContext

type CheckFunction = Callable[[CheckContext], Iterable[Problem]]


class Scope(IntFlag):
    """The part of a source that a check inspects. Checks run in this order."""

    TOOLS = auto()  # Results are cached by tool list, so these checks may read nothing else.
    STRICT_TOOLS = auto()
    SETTINGS = auto()
    STRINGS = auto()
    MESSAGES = auto()
    BLOCKS = auto()
    CALLS = auto()
    LEAKS = auto()
    LEGACY_MARKUP = auto()

    HISTORY = MESSAGES | BLOCKS | CALLS
    REQUEST = STRICT_TOOLS | SETTINGS | STRINGS | HISTORY
    NATIVE = TOOLS | REQUEST | LEAKS


class Check(NamedTuple):
    rule: Rule
    scope: Scope
    function: CheckFunction
    is_covered_by_reader: bool


_checks: list[Check] = []


def register_check(
    rule: Rule, scope: Scope, *, is_covered_by_reader: bool = False
) -> Callable[[CheckFunction], CheckFunction]:
    """Return a decorator that registers a check of `rule` in `scope`.

    A check that `is_covered_by_reader` is skipped on turns that the legacy reader has validated.
    """

    def register(function: CheckFunction) -> CheckFunction:
        _checks.append(Check(rule, scope, function, is_covered_by_reader))
        return function

    return register


def apply_checks(
    context: CheckContext, scope: Scope, *, errors_only: bool = False
) -> list[Problem]:
    """Run the checks of `scope` on `context`, and return their problems."""
    return [
        problem
        for check in _select_checks(scope, errors_only=errors_only)
        if not (check.is_covered_by_reader and context.is_validated_by_reader)
        for problem in check.function(context)
    ]


def exclude_malformed(problems: list[Problem], context: CheckContext) -> list[Problem]:
    """Filter out `problems` at values that the reader reported as malformed and read as empty."""
    reader_problems = context.read_result.problems if problems else []
    spans = {problem.span for problem in reader_problems if problem.rule is MALFORMED_REQUEST}
    return [problem for problem in problems if problem.span not in spans]


@cache
def _select_checks(scope: Scope, *, errors_only: bool) -> list[Check]:
    return [
        check
        for check in _discover_checks()
        if check.scope in scope and (check.rule.severity is Severity.ERROR or not errors_only)
    ]


@cache
def _discover_checks() -> list[Check]:
    package = import_module("migrate.lint.rules")
    for module in iter_modules(package.__path__):
        if not module.ispkg:
            import_module(f"{package.__name__}.{module.name}")
    return sorted(_checks, key=lambda check: (check.scope, check.function.__module__))
