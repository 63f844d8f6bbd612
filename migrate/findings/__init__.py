"""Diagnostic types, and conversion of `Problem` to `Finding`."""

from migrate.findings.diagnostics import (
    ConversionError,
    Finding,
    InputError,
    create_findings,
    filter_errors,
)
from migrate.findings.formatting import (
    find_closest_match,
    format_count,
    format_suggestion,
    quote,
    truncate,
)
from migrate.findings.positions import Span
from migrate.findings.rule import Command, Problem, Rule, Severity

__all__ = [
    "Command",
    "ConversionError",
    "Finding",
    "InputError",
    "Problem",
    "Rule",
    "Severity",
    "Span",
    "create_findings",
    "filter_errors",
    "find_closest_match",
    "format_count",
    "format_suggestion",
    "quote",
    "truncate",
]
