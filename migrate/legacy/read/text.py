"""Read a legacy prompt or transcript from one text, with or without turn markers."""

from collections.abc import Hashable, Sequence
from itertools import groupby, takewhile

from migrate.findings import Problem
from migrate.findings.positions import JsonPath
from migrate.legacy.classify import turn_markers
from migrate.legacy.classify.edit_blockers import find_evidence_blockers
from migrate.legacy.classify.liveness import (
    PromptSection,
    Section,
    classify_sections,
    collect_live_tools,
    opens_with_results,
)
from migrate.legacy.classify.turn_markers import MarkerRules, SplitText, split_at_markers
from migrate.legacy.parse.nodes import Results
from migrate.legacy.parse.stored_source import StoredSource
from migrate.legacy.read.cached_prompt import is_system_cacheable, read_cached_prompt
from migrate.legacy.read.options import ReadOptions
from migrate.legacy.read.prompt import create_empty_turn_problem, read_prompt
from migrate.legacy.read.prompt_types import Prompt
from migrate.legacy.read.result import ReadResult
from migrate.legacy.read.result_builder import ResultBuilder
from migrate.legacy.read.tool_table import ToolTable
from migrate.legacy.read.unmarked_text import detect_text_kind, extract_prompt_section
from migrate.model import NO_EXTRAS, Conversation, Text, Tool, Turn
from migrate.text.edits import NO_RANGES
lazy from migrate.legacy.pairing import pair_turns
lazy from migrate.legacy.read.turns import split_into_runs

_NO_MARKERS = MarkerRules(None)


def read_legacy_text(
    text: str, options: ReadOptions, path: JsonPath = (), native_tools: Sequence[Tool] = ()
) -> ReadResult:
    """Read `text`. With a `path`, it is the prompt of a request that has `native_tools`."""
    source = StoredSource(text, escaped=options.escaped, path=path)
    if options.read_as == "transcript":
        options = options._replace(has_tool_use=True)
    rules, head, warnings = _select_marker_rules(source, options)
    system, *marked_sections = head.sections
    if not marked_sections and (options.read_as or detect_text_kind(system)) == "transcript":
        sections, next_role = [extract_prompt_section(system)], "assistant"
        rules, has_history = _NO_MARKERS, True
    else:
        sections, next_role = [system, *_take_first_user_turn(marked_sections)], "system"
        has_history = len(sections) <= len(marked_sections)
    builder, (system_turn, *turns) = _read_prompt_turns(sections, native_tools, options)
    if has_history:
        # Parsing a call needs its tool's schema, so the history is scanned after the prompt.
        history = split_at_markers(
            source,
            rules,
            options.definition_cache,
            builder.tool_table.find_signature,
            sections[-1].end,
            has_tool_use=options.has_tool_use or bool(builder.occurrences),
        )
        for section in [history.sections[0]._replace(role=next_role), *history.sections[1:]]:
            for role, blocks, span in split_into_runs(section, builder):
                turns.append(Turn(role, tuple(blocks), NO_EXTRAS, span))
        warnings += turn_markers.check_fenced_markers(source, history.hidden_markers)
        sections += history.sections[1:]
    warnings += (
        create_empty_turn_problem(source.make_span(start, end))
        for _, role, start, end, _ in sections
        if role == "user" and builder.occurrences and not text[start:end].strip()
    )
    if not options.is_fragment and (builder.occurrences or has_history or not options.read_as):
        builder.problems += warnings
    paired_turns = pair_turns(turns, builder.problems) if turns else ()
    return builder.build(Conversation(system_turn.blocks, (), paired_turns))


def split_into_turns(text: str, *, may_be_indented: bool = True) -> Conversation:
    """Split `text` into turns without converting it. Results move into user turns."""
    source = StoredSource(text, escaped=False)
    sections = split_at_markers(source, MarkerRules(source.margin), None).sections
    if not sections[1:] and may_be_indented:
        sections = split_at_markers(
            source, MarkerRules(source.margin, may_be_indented=True), None
        ).sections
    ranges: list[tuple[str, int, int]] = []
    for _, role, start, end, nodes in sections:
        for node in nodes:
            if role == "assistant" and isinstance(node, Results) and not node.is_quoted:
                ranges += (role, start, node.start), ("user", node.start, node.end)
                start = node.end
        ranges.append((role, start, end))
    messages = [
        (role, text[start:end].replace("\r\n", "\n").strip()) for role, start, end in ranges
    ]
    turns = [
        Turn(role, (Text("\n\n".join(words for _, words in run)),))
        for role, run in groupby((pair for pair in messages if pair[1]), lambda pair: pair[0])
    ]
    system = turns.pop(0).blocks if turns and turns[0].role == "system" else ()
    return Conversation(system, (), tuple(turns))


def _read_prompt_turns(
    sections: list[Section], native_tools: Sequence[Tool], options: ReadOptions
) -> tuple[ResultBuilder, list[Turn]]:
    """Read the prompt `sections`, and return a builder that holds them and a turn for each."""
    parts = classify_sections(sections, native_tools)

    def read_parts(parts: list[PromptSection]) -> Prompt:
        table = ToolTable(collect_live_tools(parts), native_tools, options.supplied_tools)
        return read_prompt(parts, table, options)

    if not native_tools and is_system_cacheable(sections[1:], options) and _has_cache_key(parts):
        key, size = _build_cache_key(parts[0]), sections[0].end
        prompt = read_cached_prompt(key, size, lambda: read_parts(parts[:1]), parts[1:], options)
        blockers = find_evidence_blockers(parts, has_tool_use=options.has_tool_use)
        prompt = prompt._replace(edit_blockers=tuple(blockers))
    else:
        prompt = read_parts(parts)
    builder, turns = ResultBuilder(prompt), []
    for (source, role, start, end, _), result in zip(sections, prompt.sections, strict=True):
        builder.add_section(result)
        span = source.make_span(start, end)
        turns.append(Turn(role, (Text(result.text, span=span),) if result.text else (), span=span))
    return builder, turns


def _has_cache_key(parts: list[PromptSection]) -> bool:
    """Return whether the first of `parts` precedes a turn, and has no hidden block or comment."""
    system, source = parts[0], parts[0].section.source
    has_comments = system.comments is not NO_RANGES or bool(source.masked_comments)
    return len(parts) > 1 and not (system.inactive or has_comments)


def _build_cache_key(system: PromptSection) -> Hashable:
    """Return the text of `system`, and each of its properties that later text can change."""
    source, _, start, end, nodes = system.section
    return (
        (source.text[:end], start, source.path, source.margin, source.line_end, source.escaped),
        tuple((type(node), node.start, node.end, node.quoted_by, *node.problems) for node in nodes),
        (*system.enclosures.closed, *system.enclosures.unpaired, *system.template_prose),
    )


def _select_marker_rules(
    source: StoredSource, options: ReadOptions
) -> tuple[MarkerRules, SplitText, list[Problem]]:
    """Return the marker rules for `source`, its prompt split by them, and ambiguity warnings."""

    def split_prompt(rules: MarkerRules) -> SplitText:
        cache = options.definition_cache
        return split_at_markers(
            source, rules, cache, only_prompt=True, has_tool_use=options.has_tool_use
        )

    if options.read_as == "prompt":
        return _NO_MARKERS, split_prompt(_NO_MARKERS), []
    rules = MarkerRules(source.margin)
    head = split_prompt(rules)
    if source.path and not head.sections[1:]:
        rules = rules._replace(may_be_indented=True)
        head = split_prompt(rules)
    if not head.sections[1:]:
        return rules, head, list(turn_markers.check_mistyped_markers(source))
    if not (user_marker := turn_markers.infer_user_marker(head.sections)):
        return rules, head, []
    unsplit = split_prompt(_NO_MARKERS)
    kind = "transcript" if source.path else options.read_as or detect_text_kind(*unsplit.sections)
    warnings = [
        turn_markers.create_user_marker_problem(*user_marker, is_transcript=kind == "transcript")
    ]
    if kind == "prompt":
        return _NO_MARKERS, unsplit, warnings
    rules = rules._replace(user_word=user_marker[0])
    return rules, split_prompt(rules), warnings


def _take_first_user_turn(sections: list[Section]) -> list[Section]:
    """Return the leading `sections` that form the first user turn, with any greeting before it."""
    greeting = list(takewhile(lambda head: head.role == "assistant" and not head.nodes, sections))
    user_sections = list(takewhile(_is_user_prompt, sections[len(greeting) :]))
    return greeting + user_sections if user_sections else []


def _is_user_prompt(section: Section) -> bool:
    return section.role == "user" and not opens_with_results(section)
