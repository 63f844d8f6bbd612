"""Extracts strings, literal requests, tools and model calls from Python source."""

import ast
from functools import cache
from typing import cast

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import (
    Document,
    InactiveExcerpt,
    create_embedded_excerpt,
    create_text_excerpt,
)
from migrate.files.source.builder_tools import (
    create_tool_excerpts,
    handles_legacy_format,
    report_computed_tools,
)
from migrate.files.source.comments import blank_ranges, iter_legacy_comments
from migrate.files.source.frameworks import FRAMEWORK_PREFILTER
from migrate.files.source.python.anchors import AnchorLines, iter_anchors
from migrate.files.source.python.branches import find_conditional_ranges
from migrate.files.source.python.builders import BuilderReader
from migrate.files.source.python.calls import CallReader
from migrate.files.source.python.program import Program
from migrate.files.source.python.strings import StringEvaluator
from migrate.files.source.python.syntax import iter_strings_and_comments, parse_module
from migrate.files.source.python.visitor import ModuleVisitor, is_docstring
from migrate.text.edits import Range, RangeIndex
lazy from migrate.files.source.python.unparsed import read_unparsed


def read(text: str) -> Document:
    """Read the Python source `text`, falling back to a lexer if it has a syntax error."""
    if next(iter_anchors(text), None) is None and not _has_legacy_code(text):
        return _create_document(text)
    if (module := parse_module(text)) is None:
        return read_unparsed(text)
    return read_program(Program(text, module))


def read_program(program: Program) -> Document:
    """Return the document for the parsed `program`."""
    text = program.code
    is_conditional = find_conditional_ranges(program).covers
    inactive, code = _split_inactive_text(program) if _has_legacy_code(text) else ([], text)
    has_builder = handles_legacy_format(code)
    lines = AnchorLines(program, BuilderReader(program).find_tool_lines() if has_builder else ())
    visitor = ModuleVisitor(program, lines, is_conditional)
    tools = BuilderReader(program).read_tools(visitor.candidate_nodes) if has_builder else []
    return _create_document(text)._replace(
        excerpts=[*visitor.collect_excerpts(), *create_tool_excerpts(tools, is_conditional)],
        code=[create_text_excerpt(code)],
        inactive=inactive,
        calls=CallReader(program).read_calls(visitor.candidate_nodes),
        problems=report_computed_tools(tools),
    )


def _create_document(text: str) -> Document:
    comments = cache(lambda: RangeIndex(_find_comments(text)))
    code = [create_text_excerpt(text)]
    return Document(
        "code", text, [], code=code, is_comment=lambda offset: comments().covers(offset)
    )


def _has_legacy_code(text: str) -> bool:
    return LEGACY.matches_text(text) or FRAMEWORK_PREFILTER.matches_text(text)


def _split_inactive_text(program: Program) -> tuple[list[InactiveExcerpt], str]:
    """Return the docstrings and comments with legacy tags, and the code with all of them blank."""
    text, source = program.code, program.source
    docstrings = [
        cast("ast.Expr", node).value for node in filter(is_docstring, program.simple_statements)
    ]
    inactive = [
        InactiveExcerpt(create_embedded_excerpt(string), "a docstring")
        for string in map(StringEvaluator(program, inlines_prompts=False).evaluate, docstrings)
        if string and LEGACY.matches_text(string.text)
    ]
    comments = _find_comments(text)
    ranges = [*comments, *((source.get_start(node), source.get_end(node)) for node in docstrings)]
    return [*inactive, *iter_legacy_comments(text, comments)], blank_ranges(text, ranges)


def _find_comments(code: str) -> list[Range]:
    return [
        (token.start, token.end) for token in iter_strings_and_comments(code) if not token.quote
    ]
