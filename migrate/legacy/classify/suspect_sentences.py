"""Find the sentences that may teach the format because of their position beside a skeleton."""

from collections.abc import Container, Iterator

from migrate.legacy import instructions
from migrate.legacy.classify.layout import Block, Layout
from migrate.legacy.classify.mentions import MARKUP, Topic, find_subject_topics, find_syntax_topics
from migrate.legacy.classify.segments import Segment
from migrate.legacy.classify.wording import has_syntax_phrase
from migrate.text.patterns import compile_lazily

# The start of the prose that replaces an example call or result.
_CALL_DESCRIPTION, _RESULT_DESCRIPTION = "(The assistant uses the tool ", "(The tool "
_TAG = compile_lazily(r"</?\w")
# These pairs are about calls without naming them, as "Close every tag" is.
_CALL_SYNTAX_TOPICS = (
    *(Topic.TOOL | topic for topic in (Topic.XML, Topic.TAGS, Topic.FORMAT)),
    *(Topic.ARGUMENT | topic for topic in (Topic.XML, Topic.TAGS, Topic.ENCODING)),
    Topic.TAGS | Topic.XML,
    Topic.TAGS | Topic.CLOSING,
)


def is_anchor(layout: Layout, index: int) -> bool:
    """Return whether the item at `index` is a skeleton to which the user's prose may refer."""
    item = layout.items[index]
    if not isinstance(item, Block) or item.kind not in ("skeleton", "fixed-sentence"):
        return False
    # The writer's own instructions were added after the user wrote the prose.
    return not (index and layout.get_text(index - 1).endswith(instructions.OPENING.split(". ")[-1]))


def iter_neighbors(layout: Layout, anchor: int, format_indexes: Container[int]) -> Iterator[int]:
    """Yield the sentences that are next to the skeleton at `anchor`, or that point to it."""
    for step in (-1, 1):
        is_next, is_nearest = True, True
        for index in layout.iter_indexes(anchor, step):
            item = layout.items[index]
            crosses_paragraph = layout.crosses_paragraph(index, step)
            is_next = is_next and layout.is_adjacent(index, step) and not crosses_paragraph
            if isinstance(item, Block):
                if item.kind != "wrapper":
                    break
            elif item.heading_level or (crosses_paragraph and not is_nearest):
                break
            elif index in format_indexes:
                is_next = False
            else:
                is_introduction = step < 0 and is_nearest and layout.ends_with_colon(index)
                is_note = step > 0 and item.is_list_item and _mentions_calls(layout, index)
                if is_next or is_introduction or is_note or _refers_to_syntax(layout, index):
                    yield index
                is_next = is_nearest = False


def iter_section_mentions(layout: Layout, anchors: Container[int]) -> Iterator[tuple[int, int]]:
    """Yield each sentence about markup or a format in the section of one of `anchors`, with it."""
    for section in _iter_sections(layout):
        if (anchor := next((index for index in section if index in anchors), None)) is None:
            continue
        for indexes in (range(anchor - 1, section.start - 1, -1), range(anchor + 1, section.stop)):
            is_past_definitions = False
            for index in indexes:
                if isinstance(item := layout.items[index], Block):
                    is_past_definitions |= item.kind == "definition"
                    is_past_definitions &= index not in anchors
                    continue
                topics = find_syntax_topics(sentence := layout.get_text(index))
                if not topics or Topic.CUSTOM_SYNTAX in topics:
                    continue
                if topics & MARKUP or not is_past_definitions or has_syntax_phrase(sentence):
                    yield index, anchor


def mentions_call_syntax(layout: Layout, index: int) -> bool:
    """Return whether the words at `index` are about how to write a call, wherever they are."""
    topics = find_syntax_topics(layout.get_text(index))
    is_implied = any(combination in topics for combination in _CALL_SYNTAX_TOPICS)
    if Topic.CALL in topics or (is_implied and Topic.CUSTOM_SYNTAX not in topics):
        return True
    if index + 1 == len(layout.items) or not layout.ends_with_colon(index):
        return False
    following = layout.items[index + 1]
    leads_into_example = (
        following.kind == "example"
        if isinstance(following, Block)
        else layout.text.startswith(_CALL_DESCRIPTION, following.start)
    )
    return leads_into_example and _refers_to_syntax(layout, index)


def is_example_description(sentence: str) -> bool:
    """Return whether `sentence` is the prose that an earlier conversion wrote for an example."""
    return sentence.startswith((_CALL_DESCRIPTION, _RESULT_DESCRIPTION))


def _mentions_calls(layout: Layout, index: int) -> bool:
    return bool(find_subject_topics(layout.get_text(index)) & (Topic.CALL | Topic.ARGUMENT))


def _refers_to_syntax(layout: Layout, index: int) -> bool:
    sentence = layout.get_text(index)
    return Topic.CUSTOM_SYNTAX not in find_syntax_topics(sentence) and has_syntax_phrase(sentence)


def _iter_sections(layout: Layout) -> Iterator[range]:
    """Yield the index ranges that headings and the user's own tags delimit."""
    start = 0
    for index, item in enumerate(layout.items[1:], 1):
        is_heading = isinstance(item, Segment) and item.heading_level > 0
        if is_heading or _TAG.search(layout.text, *layout.get_gap(index, 1)):
            yield range(start, index)
            start = index
    yield range(start, len(layout.items))
