"""Interpret one block of a prompt: a definition, a skeleton, an example or escaped text."""

from typing import NamedTuple

from migrate.findings import Problem, filter_errors, quote
from migrate.findings.catalog import prompt_rules, syntax_rules
from migrate.findings.positions import TextRange, get_start_offset
from migrate.legacy.classify.liveness import REASON_DESCRIPTIONS, InactiveReason
from migrate.legacy.classify.skeletons import is_skeleton
from migrate.legacy.parse.blocks import read_call
from migrate.legacy.parse.markup import ParseError
from migrate.legacy.parse.nodes import (
    Definition,
    Invocation,
    Node,
    Results,
    Template,
    Unreadable,
    Verbatim,
    is_definition,
)
from migrate.legacy.parse.stored_source import StoredSource
from migrate.legacy.read.prompt_types import PromptContext
from migrate.legacy.read.result import OccurrenceKind
from migrate.model import Call
from migrate.templates import create_template_problem
lazy from migrate.legacy.prose_rendering import format_call_as_prose, format_result_as_prose

_INCOMPLETE_BLOCK_RULES = (
    syntax_rules.UNCLOSED_TAG,
    syntax_rules.MALFORMED_BLOCK,
    syntax_rules.MISSING_NAME,
)


class BlockResult(NamedTuple):
    """A block's occurrence `kind`, if it is one, and the `replacement` for its text, if any."""

    kind: OccurrenceKind | None = None
    problems: tuple[Problem, ...] = ()
    definition_problems: tuple[Problem, ...] = ()
    replacement: str | None = None
    example: Call | None = None


def read_inactive_block(source: StoredSource, node: Node, reason: InactiveReason) -> BlockResult:
    """Return the result for `node`, which is kept as text for `reason`."""
    if not is_definition(node):
        return BlockResult()
    span = source.make_span(node.start, node.end)
    if reason == "pasted":
        return BlockResult(problems=(create_pasted_definition_problem(span),))
    subject = quote(node.tool.name) if isinstance(node, Definition) else "a tool"
    cause = (
        f"the definition of {subject} is in {REASON_DESCRIPTIONS[reason]}, so it is kept as text"
    )
    remedy = "If the model should have this tool, add it to tools= where that applies."
    problem = prompt_rules.INACTIVE_DEFINITION.create_problem(span, cause, remedy)
    # When its branch is taken, the definition is still sent in the legacy format.
    return BlockResult("template" if reason == "branch" else None, definition_problems=(problem,))


def read_live_block(source: StoredSource, node: Node, context: PromptContext) -> BlockResult:
    """Return the result for `node`, a live block of `source`."""
    if isinstance(node, (Definition, Template)):
        kind: OccurrenceKind = "definition" if isinstance(node, Definition) else "template"
        return BlockResult(kind, definition_problems=tuple(node.problems))
    if is_skeleton(node, context.tool_table.find_signature):
        cause = "cut from the prompt: the skeleton that shows how to write a block"
        note = prompt_rules.INSTRUCTIONS_CUT.create_problem(
            source.make_span(node.start, node.end), cause
        )
        return BlockResult("instructions", () if context.is_fragment else (note,))
    if isinstance(node, Verbatim):
        return BlockResult("text", replacement=node.text)
    if isinstance(node, Unreadable):
        return _read_unreadable_block(source, node, context)
    if isinstance(node, Invocation) and (context.is_about_tools or context.is_fragment):
        return _read_example_call(source, node, context)
    if isinstance(node, Results) and (context.is_about_tools or context.is_fragment):
        prose = "\n".join(
            map(format_result_as_prose, map(context.tool_table.rename_result, node.results))
        )
        return _rewrite_example(source, node, prose, context)
    return BlockResult()


def create_pasted_definition_problem(span: TextRange) -> Problem:
    cause = "a user's turn holds a definition, which is kept as text"
    remedy = "If it is meant to be a tool, move it to the other definitions."
    return prompt_rules.PASTED_DEFINITION.create_problem(span, cause, remedy)


def _read_unreadable_block(
    source: StoredSource, node: Unreadable, context: PromptContext
) -> BlockResult:
    problem = node.problems[0]
    if node.intended_type is not Definition or "code" in node.quoted_by:
        if context.is_fragment:
            return BlockResult()  # It may be a pattern for the program's parser.
        return BlockResult("unreadable", (_create_unreadable_example_problem(problem),))
    is_incomplete = context.is_fragment and problem.rule in _INCOMPLETE_BLOCK_RULES
    if is_incomplete and source.last_definition_end < get_start_offset(problem.span):
        # The program appends the remainder at run time.
        problem = create_template_problem("this definition", source.make_span(node.start, node.end))
        return BlockResult("template", definition_problems=(problem,))
    return BlockResult("unreadable", definition_problems=tuple(node.problems))


def _read_example_call(
    source: StoredSource, node: Invocation, context: PromptContext
) -> BlockResult:
    """Parse `node` again with its tool's schema, and rewrite it as prose if it is valid."""
    typed_node = node
    try:
        reparsed = read_call(source, node.start, context.tool_table.find_signature)
        typed_node = reparsed if isinstance(reparsed, Invocation) else node
        errors = filter_errors(typed_node.problems)
    except ParseError as error:
        errors = [error.problem]
    if errors:
        problems = () if context.is_fragment else map(_create_unreadable_example_problem, errors)
        return BlockResult("example", tuple(problems))
    # The first scan had no schema, so `node` has the values exactly as they are in the text.
    prose = format_call_as_prose(
        context.tool_table.rename_call(Call("", node.name, node.arguments))
    )
    span = source.make_span(node.start, node.end)
    example = Call("", typed_node.name, typed_node.arguments, span=span)
    result = _rewrite_example(source, node, prose, context)
    return result._replace(problems=(*typed_node.problems, *result.problems), example=example)


def _rewrite_example(
    source: StoredSource, node: Node, prose: str, context: PromptContext
) -> BlockResult:
    problems = tuple(node.problems) if isinstance(node, Results) else ()
    if not context.is_fragment:
        cause = f"now in words: {quote(prose, 400)}"
        problems += (
            prompt_rules.EXAMPLE_REWRITTEN.create_problem(
                source.make_span(node.start, node.end), cause
            ),
        )
    # Unlike a block, prose needs a separator from adjacent text.
    following = source.text[node.end : node.end + 2]
    is_adjacent = following[:1].isalnum() or following in ("<f", "<i", "<r")
    return BlockResult("example", problems, replacement=f"{prose}\n" if is_adjacent else prose)


def _create_unreadable_example_problem(error: Problem) -> Problem:
    cause = f"this example is kept as it is, since {error.cause}"
    return prompt_rules.UNREADABLE_EXAMPLE.create_problem(error.span, cause, error.remedy)
