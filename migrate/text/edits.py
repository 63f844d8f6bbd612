"""Text ranges, and edits that replace them."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, NamedTuple

type Range = tuple[int, int]

# Returns the range of an edit, or of any tuple that begins with a start and an end.
get_range: Callable[[tuple[Any, ...]], Range] = itemgetter(0, 1)


class RangeIndex:
    """An index of possibly overlapping ranges, for containment queries."""

    def __init__(self, ranges: Iterable[Range]) -> None:
        self._starts: list[int] = []
        self._max_ends: list[int] = []
        max_end = 0
        for start, end in sorted(ranges):
            max_end = max(max_end, end)
            self._starts.append(start)
            self._max_ends.append(max_end)

    def covers(self, offset: int) -> bool:
        index = bisect_right(self._starts, offset) if self._starts else 0
        return index > 0 and offset < self._max_ends[index - 1]


NO_RANGES = RangeIndex(())


def find_gaps(ranges: Iterable[Range], start: int, end: int) -> list[Range]:
    """Return the ranges between `start` and `end` that the sorted `ranges` don't cover."""
    gap_ranges = []
    for range_start, range_end in ranges:
        gap_ranges.append((start, range_start if range_start > start else start))
        if range_end > start:
            start = range_end
    gap_ranges.append((start, end if end > start else start))
    return gap_ranges


class Edit(NamedTuple):
    """A replacement of the characters from `start` up to `end` with `text`."""

    start: int
    end: int
    text: str = ""


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Return `text` with `edits` applied. Insertions at one offset keep their order."""
    parts: list[str] = []
    position = 0
    for start, end, replacement in sorted(edits, key=get_range):
        parts += text[position:start], replacement
        position = max(position, end)
    return "".join(parts) + text[position:]
