"""Find the sentences and headings that belong to the format, by their words and position."""

from collections.abc import Container, Iterator
from itertools import pairwise, takewhile

from migrate.legacy.classify.layout import Block, Layout
from migrate.legacy.classify.segments import Segment
from migrate.legacy.classify.wording import (
    is_known_rule,
    is_stock_heading,
    is_stock_sentence,
    is_vocabulary_sentence,
)
from migrate.text.patterns import compile_lazily

_QUOTATION = compile_lazily(r"""["“„«「『:：]|(?<!\w)['‘]""")


def iter_format_sentences(layout: Layout) -> Iterator[int]:
    """Yield the index of each format sentence beside a run of removed blocks in `layout`."""
    for first, last in _iter_removed_runs(layout):
        blocks = layout.items[first : last + 1]
        has_skeleton = any(isinstance(item, Block) and item.kind == "skeleton" for item in blocks)
        yield from _iter_preceding(layout, first, has_skeleton=has_skeleton)
        yield from _iter_following(layout, last, has_skeleton=has_skeleton)


def iter_emptied_headings(layout: Layout, removed: Container[int]) -> Iterator[tuple[int, range]]:
    """Yield the index of each heading that has only `removed` items under it, and their indexes."""
    for index, heading in enumerate(layout.items):
        if not isinstance(heading, Segment) or not heading.heading_level:
            continue
        stop = index + 1
        for next_index in layout.iter_indexes(index, 1):
            item = layout.items[next_index]
            level = item.heading_level if isinstance(item, Segment) else 0
            if 0 < level <= heading.heading_level:
                break
            if next_index not in removed and not (
                level and is_stock_heading(get_title(layout, next_index))
            ):
                stop = index
                break
            stop = next_index + 1
        content = range(index + 1, stop)
        if any(item_index in removed for item_index in content):
            yield index, content


def get_title(layout: Layout, index: int) -> str:
    """Return the text of the heading at `index`, without its underline."""
    return layout.get_text(index).partition("\n")[0].strip()


def _iter_removed_runs(layout: Layout) -> Iterator[tuple[int, int]]:
    """Yield the first and last index of each run of adjacent removed blocks."""
    first = None
    for index, item in enumerate(layout.items):
        is_removed = isinstance(item, Block) and item.is_removed
        if first is not None and not (is_removed and layout.is_adjacent(index, 1)):
            yield first, index - 1
            first = None
        if is_removed and first is None:
            first = index
    if first is not None:
        yield first, len(layout.items) - 1


def _iter_preceding(layout: Layout, block_index: int, *, has_skeleton: bool) -> Iterator[int]:
    """Yield the format sentences that lead to a block, and those in the paragraph before."""
    for index, segment in layout.iter_segments(block_index, -1):
        if not layout.is_adjacent(index, -1):
            return
        if _is_format(layout, index, has_skeleton=has_skeleton) or _is_label(layout, index):
            yield index
        elif segment.heading_level:
            if not is_stock_heading(get_title(layout, index)):
                return
        elif not is_known_rule(layout.get_text(index)):
            yield from _iter_within_paragraph(layout, index, has_skeleton=has_skeleton)
            return


def _iter_within_paragraph(layout: Layout, last: int, *, has_skeleton: bool) -> Iterator[int]:
    """Yield the format sentences of the paragraph in which the sentence at `last` is kept."""
    paragraph = [last]
    for index, _ in layout.iter_segments(last, -1):
        if _starts_paragraph(layout, index + 1):
            break
        paragraph.append(index)
    paragraph.reverse()
    yield from _take_opening(layout, paragraph, has_skeleton=has_skeleton)
    for previous, index in pairwise(paragraph):
        # What follows a quotation mark or a colon may be text that the model is told to say.
        if layout.ends_with_colon(previous) or _QUOTATION.search(layout.get_text(previous)):
            return
        yield from _take_opening(layout, [index], has_skeleton=False)


def _iter_following(layout: Layout, block_index: int, *, has_skeleton: bool) -> Iterator[int]:
    """Yield the format sentences after a block, up to the first sentence of the user's."""
    for paragraph in _iter_paragraphs(layout, block_index):
        if not layout.is_adjacent(paragraph[0], 1):
            return
        opening = _take_opening(layout, paragraph, has_skeleton=has_skeleton)
        # After definitions, "These tools are available." may begin a paragraph of the user's.
        if opening == paragraph or has_skeleton:
            yield from opening
        if opening != paragraph:
            return


def _iter_paragraphs(layout: Layout, block_index: int) -> Iterator[list[int]]:
    """Yield the indexes of each paragraph between the block at `block_index` and the next block."""
    paragraph: list[int] = []
    for index, _ in layout.iter_segments(block_index, 1):
        if paragraph and _starts_paragraph(layout, index):
            yield paragraph
            paragraph = []
        paragraph.append(index)
    if paragraph:
        yield paragraph


def _starts_paragraph(layout: Layout, index: int) -> bool:
    previous = layout.items[index - 1]
    follows_heading = isinstance(previous, Segment) and previous.heading_level > 0
    return follows_heading or layout.crosses_paragraph(index, 1) or not layout.is_adjacent(index, 1)


def _take_opening(layout: Layout, paragraph: list[int], *, has_skeleton: bool) -> list[int]:
    """Return the format sentences that open `paragraph`, until one introduces text by a colon."""
    return list(
        takewhile(
            lambda index: (
                not layout.ends_with_colon(index)
                and _is_format(layout, index, has_skeleton=has_skeleton)
            ),
            paragraph,
        )
    )


def _is_format(layout: Layout, index: int, *, has_skeleton: bool) -> bool:
    segment, sentence = layout.items[index], layout.get_text(index)
    if not isinstance(segment, Segment) or segment.heading_level or not segment.has_certain_end:
        return False
    if is_stock_sentence(sentence):
        return True
    if not has_skeleton or segment.is_list_item or not segment.has_certain_start:
        return False
    # After "If the order is paid:", the sentence is the second half of a rule.
    completes_rule = index > 0 and layout.ends_with_colon(index - 1)
    return (not completes_rule or _is_label(layout, index - 1)) and is_vocabulary_sentence(sentence)


def _is_label(layout: Layout, index: int) -> bool:
    """Return whether the item at `index` is a line such as "Tools:", with no heading marker."""
    segment = layout.items[index]
    if not isinstance(segment, Segment) or segment.heading_level or segment.is_list_item:
        return False
    starts_line = index == 0 or layout.text.find("\n", *layout.get_gap(index, 1)) >= 0
    return starts_line and segment.has_certain_start and is_stock_heading(layout.get_text(index))
