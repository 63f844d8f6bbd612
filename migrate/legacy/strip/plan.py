"""Plan the edits that strip the format from a prompt and keep the remaining prose coherent."""

from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from migrate.legacy.classify.enclosures import Enclosures
from migrate.legacy.classify.format_sentences import get_title, iter_emptied_headings
from migrate.legacy.classify.layout import Block, Layout
from migrate.legacy.classify.segments import Segment
from migrate.legacy.classify.sentences import Sentence, SentenceClass
from migrate.legacy.classify.wording import is_known_rule, is_stock_heading
from migrate.legacy.parse.markup import LINE_END
from migrate.legacy.review_decisions import Decision
from migrate.legacy.strip.edits import Part, iter_period_edits, iter_replacement_edits
from migrate.legacy.strip.fixed_sentence import FIXED_SENTENCE
from migrate.legacy.strip.review import Review
from migrate.legacy.strip.tool_names import find_named_definitions, iter_orphaned_names
from migrate.text.edits import Edit, Range, get_range

_KEEP, _DELETE = Decision("keep"), Decision("delete")


class StripPlan(NamedTuple):
    """The ordered `edits` of a section, and the runs of `format_sentences` that they remove.

    `unreviewed` has each block that the fixed sentence replaces, and each fixed sentence that
    stays, unless it is reviewed.
    """

    edits: tuple[Edit, ...] = ()
    format_sentences: tuple[Range, ...] = ()
    unreviewed: tuple[Block, ...] = ()
    review: Review = Review()


EMPTY_PLAN = StripPlan()


def plan_strip(
    layout: Layout,
    enclosures: Enclosures,
    sentences: Sequence[Sentence],
    review: Review,
    *,
    tool_names: Container[str] = (),
    teaches_by_example: bool = False,
) -> StripPlan:
    """Plan the edits of `layout`, whose classified `sentences` have the decisions in `review`.

    `tool_names` are those that an earlier conversion may have written in place of definitions.
    """
    if not review.decided and Block not in map(type, layout.items):
        return StripPlan(review=review)  # Only a block or a decision can cause an edit.
    planner = _Planner(
        layout, enclosures, sentences, review, tool_names, teaches_by_example=teaches_by_example
    )
    edits = sorted([*planner.iter_removal_edits(), *planner.iter_rewording_edits()], key=get_range)
    return StripPlan(
        tuple(edits), tuple(planner.iter_format_runs()), tuple(planner.iter_unreviewed()), review
    )


class _Planner:
    """A planner of the edits for each item of a layout, by its index."""

    def __init__(
        self,
        layout: Layout,
        enclosures: Enclosures,
        sentences: Sequence[Sentence],
        review: Review,
        tool_names: Container[str],
        *,
        teaches_by_example: bool,
    ) -> None:
        self._layout, self._review = layout, review
        self._classes = {sentence.start: sentence.sentence_class for sentence in sentences}
        self._blocks = {
            index: item for index, item in enumerate(layout.items) if isinstance(item, Block)
        }
        self._decisions = {sentence.start: decision for sentence, decision in review.decided}
        self._decisions |= {
            block.start: review.fixed_sentence or _KEEP
            for block in self._blocks.values()
            if block.kind == "fixed-sentence"
        }
        self._removed = self._find_removed(tool_names)
        self._named = find_named_definitions(layout, enclosures, self._removed)
        anchors = {sentence.anchor for sentence in review.pending}
        self._fixed_sentences = {
            index: FIXED_SENTENCE
            for index, block in self._blocks.items()
            if block.kind == "skeleton" and block.start in anchors
        }
        if teaches_by_example and review.fixed_sentence != _DELETE:
            definitions = [
                index for index, block in self._blocks.items() if block.kind == "definition"
            ]
            sentence = (review.fixed_sentence or _KEEP).replacement or FIXED_SENTENCE
            self._fixed_sentences |= dict.fromkeys(definitions[:1], sentence)

    def _find_removed(self, tool_names: Container[str]) -> set[int]:
        removed = {index for index, block in self._blocks.items() if block.is_removed}
        for index, item in enumerate(self._layout.items):
            is_format = self._classes.get(item.start) is SentenceClass.FORMAT
            if self._get_decision(item.start).action == "delete" or (
                is_format and index not in self._blocks
            ):
                removed.add(index)
        if not self._decisions:
            return removed
        removed |= set(iter_orphaned_names(self._layout, tool_names, removed))
        return removed | {
            index
            for index, _ in iter_emptied_headings(self._layout, removed)
            if self._classes[self._layout.items[index].start] is SentenceClass.USER
            and is_stock_heading(get_title(self._layout, index))
        }

    def _get_decision(self, offset: int) -> Decision:
        return self._decisions.get(offset, _KEEP)

    def iter_format_runs(self) -> Iterator[Range]:
        """Yield the range of each run of removed format sentences."""
        items = self._layout.items
        for is_format, run in groupby(
            items,
            lambda item: (
                isinstance(item, Segment) and self._classes[item.start] is SentenceClass.FORMAT
            ),
        ):
            if is_format and (segments := list(run)):
                yield segments[0].start, segments[-1].end

    def iter_unreviewed(self) -> Iterator[Block]:
        if self._review.fixed_sentence is None:
            for index, block in self._blocks.items():
                if index in self._fixed_sentences or block.kind == "fixed-sentence":
                    yield block

    def iter_rewording_edits(self) -> Iterator[Edit]:
        """Yield the replacements of the review, and a period for each dangling colon."""
        ends = {sentence.start: sentence.end for sentence, _ in self._review.decided}
        for index, item in enumerate(self._layout.items):
            decision = self._get_decision(item.start)
            if decision.action == "replace" and index not in self._removed:
                yield Edit(item.start, ends.get(item.start, item.end), decision.replacement)
            elif index not in self._removed and self._has_dangling_colon(index):
                yield from iter_period_edits(self._layout.text, item.start, item.end)

    def _has_dangling_colon(self, index: int) -> bool:
        if index + 1 not in self._removed or not self._layout.ends_with_colon(index):
            return False
        if is_known_rule(self._layout.get_text(index)):
            return True
        for next_index in self._layout.iter_indexes(index, 1):
            if next_index not in self._removed:
                break
            if (block := self._blocks.get(next_index)) and block.kind != "wrapper":
                return block.kind != "definition" and not any(self._iter_block_parts(next_index))
        return False

    def iter_removal_edits(self) -> Iterator[Edit]:
        """Yield the edits that replace each run of removed items."""
        for run in self._iter_removed_runs():
            start, end = self._find_start(run), self._layout.items[run[-1]].end
            parts = list(self._iter_run_parts(run))
            if FIXED_SENTENCE in parts:
                parts = _separate_new_text(parts)
                # A sentence next to the fixed one would be suspect when the result is read.
                if parts[0] == FIXED_SENTENCE and self._is_next_to_user_sentence(run[0], -1):
                    start, parts = self._layout.items[run[0] - 1].end, ["", "", *parts]
                if parts[-1] == FIXED_SENTENCE and self._is_next_to_user_sentence(run[-1], 1):
                    has_line_end = LINE_END.match(self._layout.text, end)
                    parts += [""] if has_line_end else ["", ""]
            yield from iter_replacement_edits(self._layout, start, end, parts)

    def _iter_removed_runs(self) -> Iterator[list[int]]:
        run: list[int] = []
        for index in sorted(self._removed):
            continues_run = run[-1:] == [index - 1] and self._layout.is_adjacent(index, 1)
            if run and (not continues_run or self._keeps_marker(index)):
                yield run
                run = []
            run.append(index)
        if run:
            yield run

    def _keeps_marker(self, index: int) -> bool:
        """Return whether the item at `index` opens a list item of which a sentence is kept."""
        item = self._layout.items[index]
        if not isinstance(item, Segment) or item.marker_start == item.start:
            return False
        while not LINE_END.match(self._layout.text, self._layout.items[index].end):
            index += 1
            if index not in self._removed:
                return True
        return False

    def _find_start(self, run: list[int]) -> int:
        first = self._layout.items[run[0]]
        if isinstance(first, Segment) and not self._keeps_marker(run[0]):
            return first.marker_start
        return first.start

    def _iter_run_parts(self, run: list[int]) -> Iterator[Part]:
        """Yield what replaces `run`. A heading of the format stays if content follows it."""
        headings: list[Range] = []
        for is_named, group in groupby(filter(self._has_output, run), self._named.__contains__):
            indexes = list(group)
            parts: list[Part] = []
            if is_named:
                parts.append(
                    ", ".join(dict.fromkeys(self._blocks[index].name for index in indexes))
                )
            for index in indexes:
                item = self._layout.items[index]
                if isinstance(item, Block):
                    parts += self._iter_block_parts(index)
                elif item.heading_level and item.start not in self._decisions:
                    headings = [(item.marker_start, item.end)]
                if parts:
                    yield from (*headings, *parts)
                    headings, parts = [], []

    def _has_output(self, index: int) -> bool:
        item = self._layout.items[index]
        if isinstance(item, Segment):
            return item.heading_level > 0
        return index in self._named or any(self._iter_block_parts(index))

    def _iter_block_parts(self, index: int) -> Iterator[Part]:
        if index in self._fixed_sentences:
            yield self._fixed_sentences[index]
        for comment in self._blocks[index].comments:
            decision = self._get_decision(comment[0])
            if decision.action != "delete":
                yield decision.replacement or comment

    def _is_next_to_user_sentence(self, index: int, step: int) -> bool:
        layout, neighbor = self._layout, index + step
        if not 0 <= neighbor < len(layout.items):
            return False
        item = layout.items[neighbor]
        if isinstance(item, Segment):
            if item.heading_level or self._classes[item.start] is not SentenceClass.USER:
                return False
        elif item.kind != "example":
            return False
        return layout.is_adjacent(neighbor, step) and not layout.crosses_paragraph(neighbor, step)


def _separate_new_text(parts: Sequence[Part]) -> list[Part]:
    """Return `parts` with a blank line between the fixed sentence and the tools' names."""
    separated: list[Part] = []
    for part in parts:
        follows_new_text = bool(separated) and isinstance(separated[-1], str)
        separated += ["", part] if follows_new_text and isinstance(part, str) else [part]
    return separated
