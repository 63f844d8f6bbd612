"""Decide which blocks of a prompt are live. An inactive tool must never become live."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, NamedTuple

from migrate.legacy.classify.disabling_flags import is_disabled_section, iter_disabled_elements
from migrate.legacy.classify.enclosures import Enclosures, Tag, find_enclosures
from migrate.legacy.dialect import DEFINITION, DEFINITIONS, EXAMPLE
from migrate.legacy.parse.markup import TAG
from migrate.legacy.parse.nodes import (
    Definition,
    Node,
    Results,
    Unreadable,
    Verbatim,
    is_definition,
)
from migrate.legacy.parse.stored_source import StoredSource
from migrate.model import Tool
from migrate.templates import (
    CONDITION_ATTRIBUTE,
    CONDITION_ELEMENT,
    is_commented_out,
    may_have_template_syntax,
)
from migrate.text.edits import NO_RANGES, Edit, Range, RangeIndex, apply_edits, find_gaps
from migrate.text.patterns import compile_lazily
lazy from migrate.legacy.classify.user_content import iter_user_content
lazy from migrate.templates.hidden import find_hidden_ranges

type InactiveReason = Literal["comment", "branch", "example", "quotation", "pasted"]
REASON_DESCRIPTIONS: dict[InactiveReason, str] = {
    "comment": "a comment",
    "branch": "a branch, a loop or a conditional element",
    "example": "an example",
    "quotation": "a quotation",
}


class Section(NamedTuple):
    """A range of `source` that belongs to one `role`, with the `nodes` in it."""

    source: StoredSource
    role: str
    start: int
    end: int
    nodes: list[Node]


class PromptSection(NamedTuple):
    """A section of the prompt, with its nodes divided into `live_nodes` and `inactive`.

    `template_prose` has the ranges between the nodes, if any may contain template syntax.
    """

    section: Section
    enclosures: Enclosures
    comments: RangeIndex
    inactive: dict[Node, InactiveReason]
    live_nodes: list[Node]
    template_prose: list[Range]


class _Context(NamedTuple):
    enclosures: Enclosures
    may_be_template: bool
    comments: RangeIndex = NO_RANGES
    branches: RangeIndex = NO_RANGES
    examples: RangeIndex = NO_RANGES


_FIRST_BLOCK = compile_lazily(rf"\s*(?:{DEFINITIONS.open_pattern}\s*)?<")
_EMPTY_CONTEXT = _Context(Enclosures([], []), may_be_template=True)


def classify_sections(
    sections: Sequence[Section], native_tools: Sequence[Tool]
) -> list[PromptSection]:
    """Classify the nodes of the prompt's `sections`, in a request that has `native_tools`."""
    sections_by_source: dict[StoredSource, list[Section]] = {}
    for section in sections:
        sections_by_source.setdefault(section.source, []).append(section)
    contexts = {
        source: _find_context(source.text, context)
        for source, context in sections_by_source.items()
    }
    has_application_tools = any(tool.schema is not None for tool in native_tools)
    prompt = []
    for section in sections:
        source, role, start, end, nodes = section
        source_sections = contexts[source]
        inactive = {
            node: reason
            for node in nodes
            if (reason := _find_inactive_reason(source.text, node, source_sections))
        }
        inactive |= dict.fromkeys(_find_disabled(section, source_sections, inactive), "branch")
        inactive |= dict.fromkeys(
            _find_pasted(section, source_sections.enclosures, inactive), "pasted"
        )
        if role == "system":
            has_application_tools = has_application_tools or _defines_tools(nodes, inactive)
        elif has_application_tools and _defines_tools(nodes, inactive):
            inactive = dict.fromkeys(nodes, "pasted")  # This includes calls and skeletons.
        live = [node for node in nodes if node not in inactive] if inactive else nodes
        prose = _find_prose_ranges(nodes, start, end) if source_sections.may_be_template else []
        prompt.append(
            PromptSection(
                section, source_sections.enclosures, source_sections.comments, inactive, live, prose
            )
        )
    return prompt


def _find_disabled(
    section: Section, context: _Context, inactive: dict[Node, InactiveReason]
) -> list[Node]:
    """Return the definitions in `section`, not yet `inactive`, that a flag element disables."""
    source, _, start, end, nodes = section
    definitions = [node for node in nodes if is_definition(node) and node not in inactive]
    if not definitions:
        return []
    disabled = RangeIndex(iter_disabled_elements(source.text, (start, end), context.comments))
    return [node for node in definitions if disabled.covers(node.start)]


def _find_pasted(
    section: Section, enclosures: Enclosures, inactive: dict[Node, InactiveReason]
) -> list[Node]:
    """Return the nodes of `section` in user content that has a definition and follows another."""
    source, _, _, end, nodes = section
    starts = [node.start for node in nodes if is_definition(node) and node not in inactive]
    prose = _find_prose_ranges(nodes, starts[0], starts[-1]) if starts[1:] else []
    prose = [gap for gap in prose if gap[0] < starts[-1] and source.text[slice(*gap)].strip()]
    if not prose:
        return []
    pasted = RangeIndex(
        (first, last)
        for first, last in iter_user_content(source.text, prose, enclosures, end)
        if starts[0] < first and bisect_left(starts, first) < bisect_left(starts, last)
    )
    return [node for node in nodes if pasted.covers(node.start) and node not in inactive]


def _defines_tools(nodes: list[Node], inactive: dict[Node, InactiveReason]) -> bool:
    return any(is_definition(node) and inactive.get(node) in (None, "branch") for node in nodes)


def collect_live_tools(prompt: Sequence[PromptSection]) -> list[Tool]:
    return [
        node.tool for part in prompt for node in part.live_nodes if isinstance(node, Definition)
    ]


def opens_with_results(section: Section) -> bool:
    """Return whether `section` starts with results, which makes it history and not prompt."""
    if not section.nodes or not isinstance(section.nodes[0], Results):
        return False
    return not section.source.text[section.start : section.nodes[0].start].strip()


def _find_prose_ranges(nodes: list[Node], start: int, end: int) -> list[Range]:
    between = find_gaps([(node.start, node.end) for node in nodes], start, end)
    return [gap for gap in between if gap[1] - gap[0] > 1]


def _find_context(text: str, sections: list[Section]) -> _Context:
    """Find the comments, branches and examples in `text`, which may span several `sections`."""
    nodes, end = [node for section in sections for node in section.nodes], sections[-1].end
    prose = _find_prose_ranges(nodes, sections[0].start, end) if nodes else []
    if not prose:
        return _EMPTY_CONTEXT
    if Verbatim in map(type, nodes):  # Escaped text has no template syntax.
        escaped = [node for node in nodes if type(node) is Verbatim]
        text = apply_edits(
            text, [Edit(node.start, node.end, " " * (node.end - node.start)) for node in escaped]
        )
    enclosures, has_template_syntax = (
        find_enclosures(text, prose),
        may_have_template_syntax(text, prose),
    )
    hidden = []
    if has_template_syntax:
        hidden = find_hidden_ranges(text, prose, end)
    if not (hidden or enclosures.unpaired or enclosures.custom_elements):
        return _Context(enclosures, has_template_syntax)
    prefixes = {tag["prefix"] for node in nodes if (tag := TAG.match(text, node.start))}
    conditional = [
        element.range for element in enclosures.closed if _is_conditional(element.opening, prefixes)
    ]
    examples = [element.range for element in enclosures.closed if element.is_example]
    # An unclosed example contains at least its first block.
    unclosed = (
        tag for tag in enclosures.unpaired if EXAMPLE.name in tag.name and not tag.is_closing
    )
    examples += [block.span() for tag in unclosed if (block := _FIRST_BLOCK.match(text, tag.end))]
    comments = [region[:2] for region in hidden if region.kind == "comment"]
    return _Context(
        enclosures,
        has_template_syntax,
        RangeIndex(comments) if comments else NO_RANGES,
        RangeIndex([*conditional, *(region[:2] for region in hidden if region.kind == "branch")]),
        RangeIndex(examples),
    )


def _is_conditional(tag: Tag, block_prefixes: set[str]) -> bool:
    """Return whether a template engine may omit or repeat the element that `tag` opens.

    A tag library can define any such element, so every namespace but `block_prefixes` counts.
    """
    is_library_tag = tag.prefix and tag.prefix not in block_prefixes and not tag.is_format_wrapper
    return bool(
        is_library_tag
        or is_disabled_section(tag.name)
        or CONDITION_ELEMENT.fullmatch(tag.name)
        or CONDITION_ATTRIBUTE.search(tag.attributes)
    )


def _find_inactive_reason(text: str, node: Node, context: _Context) -> InactiveReason | None:
    if context.comments.covers(node.start) and not isinstance(node, Verbatim):
        return "comment"
    if not is_definition(node):
        return None
    if is_commented_out(text, node.start, node.end):
        return "comment"
    if isinstance(node, Unreadable) and text.endswith("\n> ", 0, node.start):
        return "quotation"  # The `>` prefixes of its lines made it unreadable.
    if context.examples.covers(node.start):
        return "example"
    is_conditional = _has_condition_attribute(text, node) or context.branches.covers(node.start)
    return "branch" if is_conditional else None


def _has_condition_attribute(text: str, definition: Node) -> bool:
    if text.startswith(DEFINITION.open, definition.start):
        return False
    opening = TAG.search(text, definition.start, definition.end)
    return bool(opening and CONDITION_ATTRIBUTE.search(opening["attributes"]))
