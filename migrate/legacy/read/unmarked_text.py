"""Decide whether a text with no turn markers is a prompt or a transcript."""

from migrate.legacy.classify.edit_blockers import iter_tool_list_slots
from migrate.legacy.classify.liveness import Section, classify_sections
from migrate.legacy.classify.persona import opens_with_persona
from migrate.legacy.parse.nodes import (
    CallsTag,
    Invocation,
    Results,
    Skeleton,
    Unreadable,
    Verbatim,
    is_definition,
)
from migrate.legacy.read.options import ReadAs
from migrate.legacy.read.sentences import find_removable_ranges
from migrate.text.edits import Edit

_REPLY_NODE_TYPES = {Invocation, CallsTag, Results, Verbatim}


def detect_text_kind(section: Section) -> ReadAs:
    """Return whether `section`, an entire text, is a prompt or a transcript."""
    kinds = {node.intended_type for node in section.nodes if not node.is_quoted}
    if kinds.isdisjoint((Invocation, Results)) or Skeleton in kinds:
        return "prompt"
    if Results not in kinds and _addresses_model(section):
        return "prompt"
    if Invocation in kinds and {node.intended_type for node in section.nodes} <= _REPLY_NODE_TYPES:
        [part] = classify_sections([section], ())
        examples = [element.range for element in part.enclosures.closed if element.is_example]
        calls = [
            node
            for node in part.live_nodes
            if node.intended_type is Invocation and not node.quoted_by
        ]
        is_example = bool(calls) and any(start < calls[0].start < end for start, end in examples)
        return "transcript" if calls and not is_example else "prompt"
    return "prompt" if _has_prose(section) else "transcript"


def _addresses_model(section: Section) -> bool:
    """Return whether `section` opens with a persona, or has a placeholder for its tools."""
    if opens_with_persona(section.source.text):
        return True
    [part] = classify_sections([section], ())
    return next(iter_tool_list_slots(part), None) is not None


def _has_prose(section: Section) -> bool:
    """Return whether `section` has anything but blocks and their wrappers."""
    removed, has_stock = find_removable_ranges(section)
    blocks = sorted([*removed, *((node.start, node.end) for node in section.nodes)])
    # The text after an unterminated block is part of that block, not prose.
    end = next(
        (
            node.end
            for node in section.nodes
            if isinstance(node, Unreadable) and node.is_unterminated
        ),
        section.end,
    )
    deletions = [Edit(start, stop) for start, stop in blocks if stop <= end]
    return has_stock or bool(section.source.extract_prose(section.start, end, deletions))


def extract_prompt_section(section: Section) -> Section:
    """Return the prompt of the transcript `section`: the text through its definitions."""
    format_nodes = [
        node for node in section.nodes if is_definition(node) or node.intended_type is Skeleton
    ]
    reply_starts = (
        node.start
        for node in section.nodes
        if node.intended_type in (Invocation, CallsTag, Results)
    )
    first_reply = next(reply_starts, section.end)
    prompt = [node for node in format_nodes if node.start < first_reply] or format_nodes
    end = 0
    if prompt:
        removed, _ = find_removable_ranges(section._replace(nodes=prompt))
        end = max([prompt[-1].end, *(stop for _, stop in removed)])
    return section._replace(end=end, nodes=[node for node in section.nodes if node.start < end])
