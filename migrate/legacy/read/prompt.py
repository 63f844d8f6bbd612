"""Read a prompt, which is the system text and the first user turn.

Each stage is a function of one section: `classify_layout` classifies the sentences, `plan_strip`
plans the edits, `prompt_blocks` interprets the blocks, and `find_section_blockers` decides on
editing.
"""

from collections.abc import Iterator, Sequence

from migrate.findings import Problem
from migrate.findings.catalog import prompt_rules
from migrate.findings.positions import Position
from migrate.legacy.classify.edit_blockers import (
    find_evidence_blockers,
    find_section_blockers,
    iter_tool_list_slots,
)
from migrate.legacy.classify.liveness import PromptSection, Section
from migrate.legacy.classify.sentences import Sentence, classify_layout
from migrate.legacy.classify.skeletons import is_skeleton
from migrate.legacy.parse.nodes import Definition, Invocation, Node, Results, is_definition
from migrate.legacy.parse.stored_source import StoredSource
from migrate.legacy.read.options import ReadOptions
from migrate.legacy.read.prompt_blocks import read_inactive_block, read_live_block
from migrate.legacy.read.prompt_types import Prompt, PromptContext, SectionResult
from migrate.legacy.read.result import LegacyOccurrence, SuspectSentence
from migrate.legacy.read.sentences import read_layout
from migrate.legacy.read.tool_table import ToolTable
from migrate.legacy.strip import report
from migrate.legacy.strip.fixed_sentence import FIXED_SENTENCE, iter_fixed_sentences
from migrate.legacy.strip.plan import EMPTY_PLAN, StripPlan, plan_strip
from migrate.legacy.strip.review import Review, review_sentences
from migrate.templates import create_template_problem
from migrate.text.edits import Edit, get_range

_MAX_CONTEXT_LENGTH = 300


def read_prompt(parts: Sequence[PromptSection], table: ToolTable, options: ReadOptions) -> Prompt:
    """Read the sections `parts`, whose tools are in `table`."""
    nodes = [node for part in parts for node in part.live_nodes]
    has_skeleton = any(is_skeleton(node, table.find_signature) for node in nodes)
    has_tools = bool(table.tools) or options.is_migrated
    context = PromptContext(
        table,
        options.is_fragment,
        teaches_format=has_skeleton or any(map(is_definition, nodes)),
        is_about_tools=has_tools or not all(map(_is_bare_output, nodes)),
        decisions=options.decisions,
        tool_names=options.migrated_tool_names | {tool.name for tool in table.tools},
    )
    # If only examples show the syntax, the prose around them may ask for XML and needs one review.
    teaches_by_example = not has_skeleton and Invocation in map(type, nodes)
    sections = []
    for part in parts:
        sections.append(read_section(part, context, teaches_by_example=teaches_by_example))
        teaches_by_example = teaches_by_example and Definition not in map(type, part.live_nodes)
    blockers = find_evidence_blockers(parts, has_tool_use=options.has_tool_use)
    return Prompt(context, tuple(sections), tuple(blockers))


def read_section(
    part: PromptSection, context: PromptContext, *, teaches_by_example: bool = False
) -> SectionResult:
    """Read the section `part`, and strip the definitions and instructions from it."""
    source, _, start, end, nodes = part.section
    plan, prose_problems = _plan_section(part, context, teaches_by_example=teaches_by_example)
    edits, occurrences, examples = [*plan.edits], [], []
    problems: list[Problem] = []
    definition_problems: list[Problem] = []
    for node in nodes:
        if reason := part.inactive.get(node):
            block = read_inactive_block(source, node, reason)
        else:
            block = read_live_block(source, node, context)
        problems += block.problems
        definition_problems += block.definition_problems
        if block.kind:
            occurrences.append(
                LegacyOccurrence(block.kind, source.make_span(node.start, node.end), node.quoted_by)
            )
        if block.replacement is not None:
            edits.append(Edit(node.start, node.end, block.replacement))
        if block.example:
            examples.append(block.example)
    edits.sort(key=get_range)
    if plan.edits and not occurrences and (plan.review.decided or plan.review.fixed_sentence):
        occurrences.append(
            LegacyOccurrence("reviewed", source.make_span(*get_range(plan.edits[0])))
        )
    slots = (
        list(iter_tool_list_slots(part)) if context.teaches_format and part.template_prose else []
    )
    return SectionResult(
        source.extract_prose(start, end, edits),
        bool(edits) or source.escaped,
        tuple(map(source.adapt_edit, edits)),
        (*occurrences, *(LegacyOccurrence("template", slot) for slot in slots)),
        (*prose_problems, *problems),
        (
            *definition_problems,
            *(create_template_problem("this list of tools", slot) for slot in slots),
        ),
        tuple(find_section_blockers(part, slots, has_tools=bool(context.tool_table.tools))),
        tuple(examples),
        () if context.is_fragment else tuple(_iter_suspect_sentences(part.section, plan)),
    )


def create_empty_turn_problem(span: Position) -> Problem:
    cause = "this user turn has no content, so the native request omits it"
    return prompt_rules.EMPTY_TURN.create_problem(
        span, cause, "Restore its text, or remove the turn."
    )


def _plan_section(
    part: PromptSection, context: PromptContext, *, teaches_by_example: bool
) -> tuple[StripPlan, list[Problem]]:
    """Return the plan for the prose of `part`, and the problems of that prose."""
    source, _, start, end, _ = part.section
    has_fixed_sentence = any(iter_fixed_sentences(source.text, start, end))
    is_instruction = has_fixed_sentence or _is_instruction(part, context)
    if not (is_instruction or part.live_nodes):
        return EMPTY_PLAN, []
    layout = read_layout(part, context.tool_table)
    sentences = classify_layout(layout, part.comments)
    review = review_sentences(sentences, context.decisions) if is_instruction else Review()
    plan = plan_strip(
        layout,
        part.enclosures,
        sentences,
        review,
        tool_names=context.tool_names,
        teaches_by_example=teaches_by_example,
    )
    problems = list(report.report_fixed_sentences(source, plan, is_new=not context.is_fragment))
    if not context.is_fragment:
        problems += report.report_strip_plan(source, plan)
        problems += _check_renames(source, sentences if is_instruction else (), context)
    return plan, problems


def _is_instruction(part: PromptSection, context: PromptContext) -> bool:
    """Return whether `part` is the application's own text, in a prompt that has tools."""
    if not context.is_about_tools:
        return False
    # A user turn is no instruction if it is pasted, or has no block beside native tools.
    has_blocks = context.teaches_format or bool(part.section.nodes)
    return part.section.role == "system" or (has_blocks and "pasted" not in part.inactive.values())


def _check_renames(
    source: StoredSource, sentences: Sequence[Sentence], context: PromptContext
) -> Iterator[Problem]:
    renames = context.tool_table.renames
    if new_names := {
        rename.original_name: rename.new_name for rename in renames if not rename.tool
    }:
        yield from report.check_renamed_tool_mentions(source, sentences, new_names)


def _iter_suspect_sentences(section: Section, plan: StripPlan) -> Iterator[SuspectSentence]:
    """Yield the pending sentences of `plan`, or else its fixed sentence if that is unreviewed."""
    source = section.source
    fixed_sentences = [(block.start, block.end, FIXED_SENTENCE) for block in plan.unreviewed[:1]]
    for start, end, text in [sentence[:3] for sentence in plan.review.pending] or fixed_sentences:
        before = source.text[max(0, start - _MAX_CONTEXT_LENGTH) : start].split("\n")[-3:]
        after = source.text[end : min(end + _MAX_CONTEXT_LENGTH, section.end)].split("\n")[:3]
        yield SuspectSentence(
            text, source.make_span(start, end), "\n".join(before), "\n".join(after)
        )


def _is_bare_output(node: Node) -> bool:
    """Return whether `node` is one results tag around text, which other XML may have too."""
    return isinstance(node, Results) and not any(
        result.name or result.is_error for result in node.results
    )
