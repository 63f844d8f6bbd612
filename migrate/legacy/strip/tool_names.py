"""Decide where the tools' names take the place of their definitions."""

from collections.abc import Container, Iterator

from migrate.legacy.classify.enclosures import Enclosures
from migrate.legacy.classify.format_sentences import get_title, iter_emptied_headings
from migrate.legacy.classify.layout import Block, Layout
from migrate.legacy.classify.segments import ROLE_NAME, Segment
from migrate.legacy.classify.wording import is_known_rule, is_stock_heading
from migrate.legacy.strip.blocks import contains_offset
from migrate.text.edits import RangeIndex
from migrate.text.patterns import compile_lazily

_MID_SENTENCE = ("_", ",", "，", "、")
# These elements hold a message, and say nothing about the tools in it.
_MESSAGE_ELEMENT = compile_lazily(rf"{ROLE_NAME}(?:[_-]?(?:prompt|message))?|message|prompt")


def find_named_definitions(
    layout: Layout, enclosures: Enclosures, removed: Container[int]
) -> set[int]:
    """Return the index of each definition to which text refers that is not `removed`."""
    definitions = [
        index
        for index, item in enumerate(layout.items)
        if isinstance(item, Block) and item.kind == "definition"
    ]
    if not definitions:
        return set()
    if any(_is_kept(layout, index, removed) for index in range(definitions[0], definitions[-1])):
        return set(definitions)
    named = {
        *_iter_introduced(layout, removed),
        *_iter_in_emptied_wrapper(layout, enclosures, removed),
    }
    for heading, content in iter_emptied_headings(layout, removed):
        item = layout.items[heading]
        is_title = heading == 0 and isinstance(item, Segment) and item.heading_level == 1
        if not (is_title or heading in removed or is_stock_heading(get_title(layout, heading))):
            named.update(content)
    return named.intersection(definitions)


def iter_orphaned_names(
    layout: Layout, tool_names: Container[str], removed: Container[int]
) -> Iterator[int]:
    """Yield the index of a list of `tool_names` whose introduction is `removed` by a review.

    Several lists also stand for the text between them, so they all stay.
    """
    name_lists = [
        index
        for index, item in enumerate(layout.items)
        if isinstance(item, Segment)
        and item.marker_start == item.start
        and all(name in tool_names for name in layout.get_text(index).split(", "))
    ]
    for index in name_lists if len(name_lists) == 1 else ():
        if index - 1 in removed and layout.ends_with_colon(index - 1):
            yield index


def _is_kept(layout: Layout, index: int, removed: Container[int]) -> bool:
    item = layout.items[index]
    return index not in removed and not (isinstance(item, Block) and item.kind == "fixed-sentence")


def _iter_introduced(layout: Layout, removed: Container[int]) -> Iterator[int]:
    """Yield the definitions into which a kept sentence leads, up to a skeleton or another list."""
    is_introduced = is_in_list = False
    for index, item in enumerate(layout.items):
        if index not in removed:
            precedes_removal = isinstance(item, Segment) and index + 1 in removed
            is_introduced = precedes_removal and _is_introduction(layout, index)
            is_in_list = False
        elif isinstance(item, Segment):
            is_introduced = is_introduced and not is_in_list
        elif item.kind == "skeleton":
            is_introduced = False
        elif item.kind == "definition" and is_introduced:
            is_in_list = True
            yield index


def _is_introduction(layout: Layout, index: int) -> bool:
    """Return whether the sentence at `index` ends with a colon, or continues into a block."""
    if layout.ends_with_colon(index):
        return not is_known_rule(layout.get_text(index))
    last_character = layout.text[layout.items[index].end - 1]
    is_unfinished = last_character.isalnum() or last_character in _MID_SENTENCE
    return is_unfinished and not layout.text[slice(*layout.get_gap(index, -1))].strip(" \t")


def _iter_in_emptied_wrapper(
    layout: Layout, enclosures: Enclosures, removed: Container[int]
) -> Iterator[int]:
    """Yield the items in an element of the user's that has no kept item."""
    if not (elements := enclosures.custom_elements):
        return
    kept_starts = [item.start for index, item in enumerate(layout.items) if index not in removed]
    emptied = RangeIndex(
        element.range
        for element in elements
        if not contains_offset(kept_starts, element.range)
        and not _MESSAGE_ELEMENT.fullmatch(element.opening.name)
    )
    yield from (index for index, item in enumerate(layout.items) if emptied.covers(item.start))
