"""A section of a prompt as a sequence of blocks and sentences, with the layout between them."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from migrate.legacy.classify.segments import BLANK_LINE, Segment, iter_segments
from migrate.legacy.parse.elements.content import COMMENT_MASK
from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily

type BlockKind = Literal[
    "definition",
    "skeleton",
    "wrapper",  # A tag, fence or separator that is removed with the blocks.
    "fixed-sentence",  # It stands where an earlier conversion removed a skeleton.
    "example",  # A call, which is rewritten as prose.
    "other",
]

_SPACE = compile_lazily(
    rf"[^\S{COMMENT_MASK}]*"
)  # `COMMENT_MASK` masks an XML comment, which must be kept.
_FINAL_COLON = compile_lazily(r"\s?[:：](?=[*_]{0,3}\Z)")


class Block(NamedTuple):
    """A range that is not prose, with a definition's tool `name` or a skeleton's `comments`."""

    start: int
    end: int
    kind: BlockKind
    name: str = ""
    comments: Sequence[Range] = ()
    is_fenced: bool = False

    @property
    def is_removed(self) -> bool:
        return self.kind in ("definition", "skeleton", "wrapper")


class Layout:
    """The sorted `blocks` of `text` from `start` to `end` and the segments between, as `items`."""

    def __init__(self, text: str, start: int, end: int, blocks: Sequence[Block]) -> None:
        self.text, self.start, self.end = text, start, end
        self.items: list[Block | Segment] = []
        for block in blocks:
            self._add_segments(start, block.start)
            self.items.append(block)
            start = max(start, block.end)
        self._add_segments(start, end)

    def _add_segments(self, start: int, end: int) -> None:
        if not is_blank(self.text, start, end):
            self.items += iter_segments(self.text, start, end)

    def get_text(self, index: int) -> str:
        return self.text[self.items[index].start : self.items[index].end]

    def get_gap(self, index: int, step: int) -> Range:
        """Return the range between the item at `index` and the previous one in direction `step`."""
        right_index = index if step > 0 else index + 1
        left, right = self.items[right_index - 1], self.items[right_index]
        return left.end, right.marker_start if isinstance(right, Segment) else right.start

    def is_adjacent(self, index: int, step: int) -> bool:
        """Return whether the gap at `index`, in direction `step`, is only whitespace."""
        return is_blank(self.text, *self.get_gap(index, step))

    def crosses_paragraph(self, index: int, step: int) -> bool:
        """Return whether the gap at `index`, in direction `step`, has a blank line."""
        return bool(BLANK_LINE.search(self.text, *self.get_gap(index, step)))

    def ends_with_colon(self, index: int) -> bool:
        item = self.items[index]
        return isinstance(item, Segment) and bool(find_final_colon(self.text, item.start, item.end))

    def iter_indexes(self, index: int, step: int) -> Iterator[int]:
        """Iterate over the indexes beyond `index`, in direction `step`."""
        return iter(range(index + step, len(self.items) if step > 0 else -1, step))

    def iter_segments(self, index: int, step: int) -> Iterator[tuple[int, Segment]]:
        """Yield each segment beyond `index` in direction `step`, up to the next block."""
        for next_index in self.iter_indexes(index, step):
            if not isinstance(item := self.items[next_index], Segment):
                return
            yield next_index, item


def is_blank(text: str, start: int, end: int) -> bool:
    # A slice would copy the entire range, whereas the pattern fails at the first word.
    return start >= end or _SPACE.fullmatch(text, start, end) is not None


def find_final_colon(text: str, start: int, end: int) -> Range | None:
    """Return the colon that ends `text` from `start` to `end`, with any space before it."""
    if not text.endswith((":", "：", "*", "_"), start, end):
        return None
    colon = _FINAL_COLON.search(text, max(start, end - 5), end)
    return colon.span() if colon else None
