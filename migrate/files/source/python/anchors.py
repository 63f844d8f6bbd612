"""Selects, by text search, the lines of a Python module whose nodes can yield a finding.

An anchor is a piece of text that each legacy string, literal request and model call must contain,
either itself or through a variable. False positives cost time only.
"""

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Any

from migrate.files.discovery.prefilter import LEGACY_FRAGMENTS, Keyword, Prefilter
from migrate.files.source.python.program import Program
from migrate.files.source.python.prompts import get_assigned_name
from migrate.files.source.python.strings import STRING_CALL_NAMES


def _create_key_keyword(key: str, value_pattern: str = "") -> Keyword:
    """Return the keyword for the dict key `key`, but not for a comparison that ends with it."""
    return Keyword(key, rf"""(?<=["']{key})(?<![=!]= .{key})["']\s*:\s*{value_pattern}""")


_LITERAL = r"""(?:[rRuU]?["']|[-(\[{#\d]|None|True|False)"""
_UNCONDITIONAL_ANCHORS = LEGACY_FRAGMENTS | Prefilter(
    [
        # Without a message, `is_api_part` needs one of these keys.
        *map(_create_key_keyword, ("input_schema", "contents", "system")),
        Keyword("system", r"(?<![\w.]system)\s*=(?!=)"),
        Keyword("max_tokens_to_sample"),
        # `CallReader` takes any call of these for one of Claude.
        Keyword("messages", r"[\s\\]*\.\s*(?:create|stream|parse|tool_runner|batches|with_)"),
    ]
)
# Each pair has the anchors, and what the module must also contain for them to count.
_CONDITIONAL_ANCHORS = (
    (
        # `read_api_literal` reads a message only if it is a response, or has literal content.
        Prefilter(
            [
                _create_key_keyword("content", _LITERAL),
                _create_key_keyword("type", """["']message["']"""),
            ]
        ),
        Prefilter([_create_key_keyword("role")]),
    ),
    (
        # Other vendors have these methods too.
        Prefilter(
            [
                Keyword("completion", r"s?[\s\\]*\.\s*(?:create|with_)"),
                Keyword("completion", r"(?<=\.completion)\b"),
                Keyword("invoke_model"),
            ]
        ),
        Prefilter(map(Keyword, ("laude", "LAUDE", "anthropic_version", "max_tokens_to_sample"))),
    ),
)


def iter_anchors(code: str) -> Iterator[int]:
    """Yield the offsets of the anchors in `code`, in no particular order."""
    yield from _UNCONDITIONAL_ANCHORS.iter_offsets(code)
    for anchors, condition in _CONDITIONAL_ANCHORS:
        if condition.matches_text(code):
            yield from anchors.iter_offsets(code)


class AnchorLines:
    """The lines of `program` with an anchor or a variable assigned one, and `extra_lines`."""

    def __init__(self, program: Program, extra_lines: Iterable[int]) -> None:
        lines: set[int] = set()
        names: set[str] = set()
        pending = [*map(program.source.get_line_number, iter_anchors(program.code))]
        while pending:
            if (line := pending.pop()) not in lines:
                lines.add(line)
                for name in set(_iter_assigned_names(program, line)) - names:
                    names.add(name)
                    pending += program.find_word_lines(name)
        self._lines = sorted(lines.union(extra_lines))

    def overlaps(self, node: ast.AST) -> bool:
        """Return whether `node` includes one of the lines, or has no position."""
        if (last_line := getattr(node, "end_lineno", None)) is None:
            return True
        first_node: Any = next(iter(getattr(node, "decorator_list", ())), node)
        return bisect_left(self._lines, first_node.lineno) < bisect_right(self._lines, last_line)


def _iter_assigned_names(program: Program, line: int) -> Iterator[str]:
    """Yield the variables that are assigned, on `line`, a value that may be known statically."""
    statements = program.simple_statements
    start = bisect_left(statements, line, key=lambda statement: statement.end_lineno or 0)
    stop = bisect_right(statements, line, key=lambda statement: statement.lineno)
    for statement in statements[start:stop]:
        if _may_be_inlined(getattr(statement, "value", None)) and (
            name := get_assigned_name(statement)
        ):
            yield name


def _may_be_inlined(value: ast.expr | None) -> bool:
    """Return whether `value` may be a string, a list of strings to join, or a method's alias."""
    match value:
        case ast.Call(ast.Name(id=callee) | ast.Attribute(attr=callee)):
            return callee in STRING_CALL_NAMES
        case ast.List(items) | ast.Tuple(items):
            return not any(isinstance(item, ast.Dict) for item in items)
    return isinstance(value, (ast.Constant, ast.JoinedStr, ast.BinOp, ast.Name, ast.Attribute))
