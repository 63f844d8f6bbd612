"""The classifier, which puts each sentence of a prompt in one of three classes."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from migrate.legacy.classify import suspect_sentences
from migrate.legacy.classify.format_sentences import (
    get_title,
    iter_emptied_headings,
    iter_format_sentences,
)
from migrate.legacy.classify.layout import Block, Layout
from migrate.legacy.classify.mentions import find_tag_mention
from migrate.legacy.classify.segments import Segment
from migrate.legacy.classify.wording import is_known_rule, is_stock_heading
from migrate.legacy.parse.elements.content import COMMENT_MASK
from migrate.text.edits import RangeIndex


class SentenceClass(StrEnum):
    FORMAT = "format"  # Removed.
    SUSPECT = "suspect"  # Kept, and reported until it is reviewed.
    USER = "user"


class Sentence(NamedTuple):
    """A sentence or heading, whose `text` is on one line.

    `names_tag` is whether it names one of the format's tags. `anchor` is the offset of the
    skeleton to which a suspect sentence may refer.
    """

    start: int
    end: int
    text: str
    sentence_class: SentenceClass
    names_tag: bool = False
    anchor: int | None = None


def classify_layout(layout: Layout, comments: RangeIndex) -> list[Sentence]:
    """Return the sentences of `layout` in order. One in `comments` is never of the format."""
    items = layout.items
    format_indexes = {
        index for index in iter_format_sentences(layout) if not comments.covers(items[index].start)
    }
    removed = format_indexes | {
        index for index, item in enumerate(items) if isinstance(item, Block) and item.is_removed
    }
    format_indexes |= {
        index
        for index, _ in iter_emptied_headings(layout, removed)
        if is_stock_heading(get_title(layout, index)) and not comments.covers(items[index].start)
    }
    anchors = _find_anchors(layout, format_indexes, removed)
    sentences: list[Sentence] = []
    for index, item in enumerate(items):
        if isinstance(item, Block):
            sentences += _iter_block_sentences(layout.text, item)
        elif index in format_indexes:
            sentences.append(
                _create_sentence(layout.text, item.start, item.end, SentenceClass.FORMAT)
            )
        else:
            sentences.append(_classify_kept_sentence(layout, index, anchors.get(index)))
    return sentences


def _find_anchors(layout: Layout, format_indexes: set[int], removed: set[int]) -> dict[int, int]:
    """Map each index that is suspect by its position to the index of its skeleton."""
    indexes = range(len(layout.items))
    skeletons = dict.fromkeys(i for i in indexes if suspect_sentences.is_anchor(layout, i))
    if not skeletons:
        return {}
    anchors = dict(suspect_sentences.iter_section_mentions(layout, skeletons))
    for skeleton in skeletons:
        neighbors = suspect_sentences.iter_neighbors(layout, skeleton, format_indexes)
        anchors |= dict.fromkeys(neighbors, skeleton)
    # A review may leave nothing under a heading, and must then be able to delete that too.
    for index, content in iter_emptied_headings(layout, {*removed, *anchors, *skeletons}):
        first_skeleton = next((item for item in content if item in skeletons), None)
        if first_skeleton is not None and not is_stock_heading(get_title(layout, index)):
            anchors[index] = first_skeleton
    return anchors


def _classify_kept_sentence(layout: Layout, index: int, anchor: int | None) -> Sentence:
    segment = layout.items[index]
    sentence = _create_sentence(layout.text, segment.start, segment.end, SentenceClass.USER)
    if isinstance(segment, Segment) and segment.heading_level:
        title = get_title(layout, index)
        sentence = sentence._replace(end=segment.start + len(title), text=" ".join(title.split()))
        if is_stock_heading(title):  # It is removed once a review leaves nothing under it.
            return sentence
    is_suspect = (
        sentence.names_tag
        or anchor is not None
        or suspect_sentences.mentions_call_syntax(layout, index)
    )
    if not is_suspect or is_known_rule(sentence.text) or _is_generated(sentence):
        return sentence
    offset = None if anchor is None else layout.items[anchor].start
    return sentence._replace(sentence_class=SentenceClass.SUSPECT, anchor=offset)


def _is_generated(sentence: Sentence) -> bool:
    return not sentence.names_tag and suspect_sentences.is_example_description(sentence.text)


def _iter_block_sentences(text: str, block: Block) -> Iterator[Sentence]:
    """Yield `block` if it is the fixed sentence, and the user's comments if it is a skeleton."""
    if block.kind == "fixed-sentence":
        yield _create_sentence(text, block.start, block.end, SentenceClass.FORMAT)
    for start, end in block.comments:
        if COMMENT_MASK not in text[start:end]:
            sentence = _create_sentence(text, start, end, SentenceClass.SUSPECT)
            yield sentence._replace(anchor=block.start)


def _create_sentence(text: str, start: int, end: int, sentence_class: SentenceClass) -> Sentence:
    names_tag = find_tag_mention(text, start, end) is not None
    return Sentence(start, end, " ".join(text[start:end].split()), sentence_class, names_tag)
