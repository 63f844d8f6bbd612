"""Fallback reader for a Python module with a syntax error.

Strings are read with the generic lexer, and model calls from the valid top-level statements.
"""

import ast
from collections.abc import Iterator
from itertools import pairwise

from migrate.files.discovery.prefilter import CALLER, LEGACY, NATIVE
from migrate.files.document import Document, make_character_range
from migrate.files.model_calls import ModelCall
from migrate.files.source import generic
from migrate.files.source.python.calls import CallReader
from migrate.files.source.python.program import Program
from migrate.files.source.python.syntax import iter_strings_and_comments, parse_module
from migrate.findings.catalog import code_rules
from migrate.text.edits import Edit, apply_edits, find_gaps
from migrate.text.patterns import compile_lazily

_STATEMENT = compile_lazily(r"(?m)^(?!(?:else|elif|except|finally)\b)[@\w]")
_CLAUDE_KEYWORD = compile_lazily(r"claude-|anthropic|input_schema")


def read_unparsed(text: str) -> Document:
    """Read `text` without a syntax tree, and warn if it may have tool use."""
    document = generic.read(text, path=".py")
    has_requests = NATIVE.matches_text(text) and _CLAUDE_KEYWORD.search(text)
    if not (has_requests or LEGACY.matches_text(text) or CALLER.matches_text(text)):
        return document
    cause = "this code has a syntax error, so only its strings and some calls are read"
    warning = code_rules.UNPARSED_PYTHON.create_problem(
        make_character_range(0), cause, "Review its requests by hand."
    )
    calls = _find_model_calls(text) if CALLER.matches_text(text) else []
    return document._replace(calls=calls, problems=[*document.problems, warning])


def _find_model_calls(text: str) -> list[ModelCall]:
    statements = pairwise(_iter_statement_starts(text))
    valid_ranges = [(start, end) for start, end in statements if parse_module(text[start:end])]
    invalid = find_gaps(valid_ranges, 0, len(text))
    blanks = (Edit(start, end, "\n".rjust(end - start)) for start, end in invalid if start < end)
    valid_code = apply_edits(text, blanks)
    if (module := parse_module(valid_code)) is None:
        return []
    return CallReader(Program(valid_code, module)).read_calls(ast.walk(module))


def _iter_statement_starts(text: str) -> Iterator[int]:
    position = 0
    for token in iter_strings_and_comments(text):
        yield from (match.start() for match in _STATEMENT.finditer(text, position, token.start))
        position = token.end
    yield from (match.start() for match in _STATEMENT.finditer(text, position))
    yield len(text)
