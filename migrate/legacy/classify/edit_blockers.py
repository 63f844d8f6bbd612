"""Find the reasons not to edit a prompt: content that is resolved at run time, or may be data."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from migrate.findings import Problem
from migrate.findings.catalog import convert_rules, syntax_rules
from migrate.findings.positions import Position, TextRange
from migrate.legacy.classify.evidence import find_unproven_block, has_prose
from migrate.legacy.classify.liveness import REASON_DESCRIPTIONS, PromptSection
from migrate.legacy.classify.stock_sentences import introduces_tools
from migrate.legacy.dialect import DEFINITIONS
from migrate.legacy.parse.markup import LINE_END
from migrate.legacy.parse.nodes import Node, Skeleton, Template, is_definition
from migrate.legacy.parse.stored_source import StoredSource
from migrate.templates import INCLUDE, PLACEHOLDER_SOURCE, has_control, may_have_template_syntax
from migrate.text.edits import Range, RangeIndex
from migrate.text.patterns import compile_lazily

_MANUAL_EDIT_REMEDY = (
    "`tool-migrate convert FILE --only tools` gives the live tools, but none from a branch or a "
    "comment. Edit the text yourself."
)
_RECORD_REMEDY = "Record the finished prompt with `tool-migrate run --record`, and convert that."

_SLOT = compile_lazily(PLACEHOLDER_SOURCE)
_SLOT_START = compile_lazily(r"[{$#%<\[\\](?:(?<=[{$%])|[{%<\[(])")
_TOOL_LIST_NAME = compile_lazily(
    r"(?i)tools|functions|(?:tool|function)[_ .-]?(?:desc|def|list|spec|block|xml)"
)
_TOOL_INCLUDE = compile_lazily(r"(?i)[^\n}]{0,200}(?:tool|function|extends)")
_WRAPPER_START = compile_lazily(rf"{DEFINITIONS.open_pattern}\s*\Z", re.IGNORECASE)
_WRAPPER_END = compile_lazily(rf"\s*{DEFINITIONS.close_pattern}", re.IGNORECASE)
_CONTEXT_LENGTH = 300


def create_edit_blocker(span: Position, cause: str, remedy: str = _MANUAL_EDIT_REMEDY) -> Problem:
    return convert_rules.LEFT_TO_YOU.create_problem(span, cause, remedy)


def iter_tool_list_slots(part: PromptSection) -> Iterator[TextRange]:
    """Yield each placeholder in `part` whose name or position implies a list of definitions."""
    source, definition_edges = part.section.source, _find_definition_edges(part)
    for gap, slot in _iter_slots(part):
        before = source.text[max(gap[0], slot.start() - _CONTEXT_LENGTH) : slot.start()]
        after = source.text[slot.end() : min(gap[1], slot.end() + _CONTEXT_LENGTH)]
        follows_list = _WRAPPER_START.search(before) or (
            gap[0] in definition_edges and not before.strip()
        )
        precedes_list = _WRAPPER_END.match(after) or (
            gap[1] in definition_edges and not after.strip()
        )
        is_introduced = introduces_tools(before) and LINE_END.match(after)
        if _TOOL_LIST_NAME.search(slot[0]) or (follows_list and precedes_list) or is_introduced:
            yield source.make_span(*slot.span())


def find_section_blockers(
    part: PromptSection, slots: Sequence[TextRange], *, has_tools: bool
) -> Iterator[Problem]:
    """Yield the edit blockers of `part`, whose tool list placeholders are at `slots`."""
    source = part.section.source
    templates = [node for node in part.live_nodes if isinstance(node, Template)]
    for span in [*(source.make_span(node.start, node.end) for node in templates), *slots]:
        yield create_edit_blocker(span, "this is filled in at run time", _RECORD_REMEDY)
    for node, reason in part.inactive.items():
        if is_definition(node) and reason in ("comment", "branch"):
            span = source.make_span(node.start, node.end)
            yield create_edit_blocker(span, f"this definition is in {REASON_DESCRIPTIONS[reason]}")
    for node in part.live_nodes:
        if cause := _describe_template_use(source.text, node):
            yield create_edit_blocker(source.make_span(node.start, node.end), cause)
    if part.template_prose and any(map(_is_removed, part.live_nodes)):
        yield from _find_include_blockers(part)
        yield from () if has_tools or slots else islice(_find_placeholder_blockers(part), 1)


def find_evidence_blockers(
    prompt: Sequence[PromptSection], *, has_tool_use: bool
) -> Iterator[Problem]:
    """Yield an edit blocker for each text of `prompt` that `evidence` cannot tell from data."""
    nodes_by_source: dict[StoredSource, list[Node]] = {}
    for part in prompt:
        nodes_by_source.setdefault(part.section.source, []).extend(part.section.nodes)
    unproven = [
        source.make_span(node.start, node.end)
        for source, nodes in nodes_by_source.items()
        if (node := find_unproven_block(source, nodes, has_tool_use=has_tool_use))
    ]
    if not unproven:
        return
    # In a request's system text, or beside a turn marker, any prose belongs to a prompt.
    sections = (part.section for part in prompt)
    sources = {source for source, role, *_ in sections if (role == "system") == bool(source.path)}
    if not any(has_prose(source, nodes_by_source[source]) for source in sources):
        cause = "this may be data: it has no call, no call instructions and no prose for a model"
        yield from (create_edit_blocker(span, cause) for span in unproven)


def _is_removed(node: Node) -> bool:
    return isinstance(node, Skeleton) or is_definition(node)


def _describe_template_use(text: str, node: Node) -> str | None:
    for problem in node.problems:
        if problem.rule is syntax_rules.PLACEHOLDER_IN_DEFINITION:
            return "this definition has a placeholder in it"
    if has_control(text, node.start, node.end) and _is_removed(node):
        return "this block has a template's branch or loop in it"
    return None


def _find_include_blockers(part: PromptSection) -> Iterator[Problem]:
    """Yield a blocker for each include in `part` that may add definitions."""
    source = part.section.source
    prose = [gap for gap in part.template_prose if may_have_template_syntax(source.text, [gap])]
    if not prose:
        return
    edges = _find_definition_edges(part)
    has_skeleton = any(isinstance(node, Skeleton) for node in part.live_nodes)
    is_in_tool_list = RangeIndex(
        element.range for element in part.enclosures.closed if element.opening.is_format_wrapper
    ).covers
    for start, end in prose:
        includes = list(INCLUDE.finditer(source.text, start, end))
        candidates = [
            match
            for match in includes
            if has_skeleton
            or is_in_tool_list(match.start())
            or _TOOL_INCLUDE.match(source.text, match.start())
        ]
        if includes and start in edges and not source.text[start : includes[0].start()].strip():
            candidates.append(includes[0])
        if includes and end in edges and "\n" not in source.text[includes[-1].end() : end].strip():
            candidates.append(includes[-1])
        for include in candidates[:1]:
            yield create_edit_blocker(
                source.make_span(*include.span()), "this may include more tools", _RECORD_REMEDY
            )


def _find_placeholder_blockers(part: PromptSection) -> Iterator[Problem]:
    """Yield a blocker for each placeholder in `part` that is alone on its line."""
    source = part.section.source
    for gap, slot in _iter_slots(part):
        before = source.text[max(gap[0], slot.start() - _CONTEXT_LENGTH) : slot.start()]
        if not before.rpartition("\n")[2].strip() and LINE_END.match(source.text, slot.end()):
            cause = "this prompt defines no tool, so this placeholder may hold them"
            yield create_edit_blocker(source.make_span(*slot.span()), cause, _RECORD_REMEDY)


def _find_definition_edges(part: PromptSection) -> set[int]:
    return {
        edge
        for node in part.section.nodes
        if is_definition(node)
        for edge in (node.start, node.end)
    }


def _iter_slots(part: PromptSection) -> Iterator[tuple[Range, re.Match[str]]]:
    text = part.section.source.text
    for gap in part.template_prose:
        position = gap[0]
        while delimiter := _SLOT_START.search(text, position, gap[1]):
            slot = _SLOT.match(text, delimiter.start(), gap[1])
            position = slot.end() if slot else delimiter.start() + 1
            if slot and not part.comments.covers(slot.start() - 1):
                yield gap, slot
