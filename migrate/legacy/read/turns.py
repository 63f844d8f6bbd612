"""Read the turns after the prompt, where calls and results are not examples."""

from migrate.findings.positions import TextRange
from migrate.legacy.classify.liveness import Section
from migrate.legacy.dialect import CALLS
from migrate.legacy.parse.nodes import CallsTag, Invocation, Node, Results, Verbatim, is_definition
from migrate.legacy.parse.stored_source import StoredSource
from migrate.legacy.read.prompt_blocks import create_pasted_definition_problem
from migrate.legacy.read.result import LegacyOccurrence
from migrate.legacy.read.result_builder import ResultBuilder
from migrate.model import NO_EXTRAS, Block, Call, Text
from migrate.text.edits import Edit
from migrate.text.patterns import compile_lazily

type Run = tuple[str, list[Block], TextRange]  # A role, its consecutive blocks, and the first span.

_STOP_SEQUENCE = compile_lazily(rf"\s*{CALLS.close_pattern}")


def split_into_runs(section: Section, builder: ResultBuilder) -> list[Run]:
    """Split `section` by role, and record its occurrences in `builder`. Results are the user's."""
    source, role, start, end, nodes = section
    runs: list[Run] = []
    edits: list[Edit] = []
    start = _skip_stop_sequence(source, start, end, builder)
    for node in nodes:
        span = source.make_span(node.start, node.end)
        if isinstance(node, Verbatim):
            builder.occurrences.append(LegacyOccurrence("text", span, node.quoted_by))
            edits.append(Edit(node.start, node.end, node.text))
        elif isinstance(node, CallsTag):
            if role == "assistant" and not node.is_quoted and node.start >= start:
                builder.occurrences.append(LegacyOccurrence("text", span, node.quoted_by))
                edits.append(Edit(node.start, node.end))
        elif blocks := _convert_node(role, node, span, builder):
            if start < node.start:
                _append_prose(runs, section, start, node.start, edits)
            _append_blocks(runs, role if isinstance(node, Invocation) else "user", blocks, span)
            start, edits = _skip_stop_sequence(source, node.end, end, builder), []
    if start < end:
        _append_prose(runs, section, start, end, edits)
    return runs


def _skip_stop_sequence(source: StoredSource, start: int, end: int, builder: ResultBuilder) -> int:
    """Return the offset after a closing tag that a program appended to a call, else `start`."""
    occurrences = builder.occurrences
    follows_call = start < end and occurrences and occurrences[-1].kind == "call"
    if follows_call and (match := _STOP_SEQUENCE.match(source.text, start, end)):
        occurrences.append(LegacyOccurrence("text", source.make_span(*match.span())))
        return match.end()
    return start


def _convert_node(role: str, node: Node, span: TextRange, builder: ResultBuilder) -> list[Block]:
    """Return the model blocks for `node`, or none if it remains prose."""
    kind = node.intended_type
    is_live = kind is Results or (kind is Invocation and role == "assistant")
    if not is_live or (node.quoted_by and node.is_quoted):
        if role == "user" and is_definition(node):
            builder.problems.append(create_pasted_definition_problem(span))
        return []
    builder.problems += node.problems
    if isinstance(node, Invocation):
        builder.occurrences.append(LegacyOccurrence("call", span))
        name = builder.resolve_call_name(node.name, span)
        return [Call(node.explicit_id, name, node.arguments, NO_EXTRAS, span)]
    if isinstance(node, Results):
        builder.occurrences += [LegacyOccurrence("result", result.span) for result in node.results]
        return [builder.rename_result(result) for result in node.results]
    builder.occurrences.append(LegacyOccurrence("unreadable", span))
    return []


def _append_prose(
    runs: list[Run], section: Section, start: int, end: int, edits: list[Edit]
) -> None:
    if text := section.source.extract_prose(start, end, edits):
        span = section.source.make_span(start, end)
        _append_blocks(runs, section.role, [Text(text, span=span)], span)


def _append_blocks(runs: list[Run], role: str, blocks: list[Block], span: TextRange) -> None:
    if runs and runs[-1][0] == role:
        runs[-1][1].extend(blocks)
    else:
        runs.append((role, blocks, span))
