"""Find the blocks of a prompt, with the wrappers, fences and separators that go with them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from migrate.legacy.classify.enclosures import Tag
from migrate.legacy.classify.layout import Block, Layout, is_blank
from migrate.legacy.classify.liveness import PromptSection
from migrate.legacy.dialect import TOOL_SET, TOOL_SET_INSTRUCTIONS
from migrate.legacy.parse.nodes import Invocation, is_definition
from migrate.legacy.strip.fixed_sentence import iter_fixed_sentences
from migrate.text.edits import Range, RangeIndex, find_gaps, get_range
from migrate.text.patterns import compile_lazily

_FENCE_BEFORE = compile_lazily(r"(`{3,10}|~{3,10})[\w+-]*\Z")
_FENCE_AFTER = compile_lazily(r"\s*(`{3,}|~{3,})")
_SEPARATOR = compile_lazily(r"\s*+([,;，、|]|[-=*_]{3,}+)\s*+")


def build_layout(part: PromptSection, removed_blocks: Sequence[Block]) -> Layout:
    """Return the layout of the section `part`, from which `removed_blocks` are to be removed."""
    source, _, start, end, nodes = part.section
    removed_starts = {block.start for block in removed_blocks}
    kept_nodes = [node for node in nodes if node.start not in removed_starts]
    kept_definitions = [node.start for node in kept_nodes if is_definition(node)]
    blocks = sorted([*removed_blocks, *_iter_wrapper_tags(part, removed_blocks, kept_definitions)])
    blocks = sorted([*blocks, *_iter_separators(source.text, blocks)])
    blocks += [
        fence
        for run in merge_adjacent(source.text, blocks)
        for fence in _iter_fence_delimiters(part, run)
    ]
    blocks += (
        Block(node.start, node.end, "example" if isinstance(node, Invocation) else "other")
        for node in kept_nodes
    )
    blocks += [
        Block(*sentence, "fixed-sentence")
        for gap in find_gaps(sorted(map(get_range, blocks)), start, end)
        for sentence in iter_fixed_sentences(source.text, *gap)
    ]
    return Layout(source.text, start, end, sorted(blocks))


def merge_adjacent(text: str, blocks: Iterable[Block]) -> list[list[Block]]:
    """Group the sorted `blocks` into runs that are separated only by whitespace in `text`."""
    runs: list[list[Block]] = []
    for block in blocks:
        if runs and is_blank(text, runs[-1][-1].end, block.start):
            runs[-1].append(block)
        else:
            runs.append([block])
    return runs


def _iter_wrapper_tags(
    part: PromptSection, blocks: Sequence[Block], kept_definitions: Sequence[int]
) -> Iterator[Block]:
    """Yield the tags of wrappers with only live definitions, and adjacent unpaired ones."""
    source, _, start, end, _ = part.section
    definitions = [block for block in blocks if block.kind == "definition"]
    starts = [definition.start for definition in definitions]
    tags = [
        tag
        for tag in part.enclosures.unpaired
        if _is_adjacent_wrapper_tag(source.text, tag, definitions, starts)
    ]
    tool_sets = []
    for wrapper in part.enclosures.closed:
        is_emptied = contains_offset(starts, wrapper.range) and not contains_offset(
            kept_definitions, wrapper.range
        )
        if wrapper.opening.is_format_wrapper and is_emptied:
            tags += wrapper
            tool_sets += [wrapper.range] if wrapper.opening.name in TOOL_SET else []
    if tool_sets:  # A tool set's instructions become system text, so their tags are removed too.
        is_in_tool_set = RangeIndex(tool_sets).covers
        tags += (
            tag
            for element in part.enclosures.closed
            if element.opening.name in TOOL_SET_INSTRUCTIONS
            and is_in_tool_set(element.opening.start)
            for tag in element
        )
    for tag in tags:
        if start <= tag.start < end and not part.comments.covers(tag.start):
            yield Block(tag.start, tag.end, "wrapper")


def contains_offset(offsets: Sequence[int], bounds: Range) -> bool:
    """Return whether one of the sorted `offsets` is within `bounds`."""
    return bisect_left(offsets, bounds[0]) < bisect_left(offsets, bounds[1])


def _is_adjacent_wrapper_tag(
    text: str, tag: Tag, definitions: list[Block], starts: list[int]
) -> bool:
    index = bisect_left(starts, tag.start) - tag.is_closing
    if not tag.is_format_wrapper or not 0 <= index < len(definitions):
        return False
    definition = definitions[index]
    between = (definition.end, tag.start) if tag.is_closing else (tag.end, definition.start)
    return is_blank(text, *between)


def _iter_separators(text: str, blocks: Sequence[Block]) -> Iterator[Block]:
    """Yield each comma or horizontal rule that is alone between two of the sorted `blocks`."""
    for before, after in pairwise(blocks):
        if separator := _SEPARATOR.fullmatch(text, before.end, after.start):
            yield Block(*separator.span(1), "wrapper")


def _iter_fence_delimiters(part: PromptSection, run: list[Block]) -> Iterator[Block]:
    """Yield both delimiters of a code fence that contains only `run`."""
    source, _, start, end, _ = part.section
    is_fenced = any(block.is_fenced for block in run)
    if is_fenced and (closing := _FENCE_AFTER.match(source.text, run[-1].end, end)):
        search_limit = max(start, run[0].start - 200)
        opening = _FENCE_BEFORE.search(source.text[search_limit : run[0].start].rstrip())
        if opening and opening[1] == closing[1]:
            yield Block(search_limit + opening.start(), search_limit + opening.end(), "wrapper")
            yield Block(*closing.span(1), "wrapper")
