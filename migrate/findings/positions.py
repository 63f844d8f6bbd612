"""Source position types, and their resolution to lines and columns."""

from collections.abc import Iterable
from typing import Any, NamedTuple

type JsonPath = tuple[str | int, ...]


class TextRange(NamedTuple):
    """A character range in a text, or in the string at `path` in a request.

    Offsets index the original text, including carriage returns.
    """

    start: int
    end: int
    path: JsonPath = ()

    def child(self, *keys: str | int) -> TextRange:
        """Return this range, because text has no members for `keys` to select."""
        return self


class DataPath(NamedTuple):
    """The key path of a value in a request."""

    path: JsonPath = ()

    def child(self, *keys: str | int) -> DataPath:
        return DataPath((*self.path, *keys))


class Line(NamedTuple):
    """A line number in a file whose text is unavailable, as after a decoding error."""

    number: int

    @property
    def path(self) -> JsonPath:
        return ()

    def child(self, *keys: str | int) -> Line:
        return self


type Position = TextRange | DataPath | Line

ROOT_PATH = DataPath()


def get_start_offset(position: Position) -> int:
    """Return the start offset of `position`, or 0 if it is not a `TextRange`."""
    return position.start if isinstance(position, TextRange) else 0


class Span(NamedTuple):
    """A resolved position. `line` and `column` are 1-based, and 0 if unknown."""

    start: int = 0
    end: int = 0
    path: JsonPath = ()
    line: int = 0
    column: int = 0


def resolve_spans(positions: Iterable[Position], source: Any) -> dict[Position, Span]:
    """Resolve `positions` in `source` to spans, in one pass over each string."""
    spans: dict[Position, Span] = {}
    ranges: dict[JsonPath, list[TextRange]] = {}
    for position in positions:
        if isinstance(position, TextRange):
            ranges.setdefault(position.path, []).append(position)
        elif isinstance(position, Line):
            spans[position] = Span(line=position.number, column=1)
        else:
            spans[position] = Span(path=position.path)
    for path, text_ranges in ranges.items():
        locations = locate_offsets(
            resolve_path(source, path), (text_range.start for text_range in text_ranges)
        )
        spans.update(
            (text_range, Span(*text_range, *locations[text_range.start]))
            for text_range in text_ranges
        )
    return spans


def locate_offsets(text: str, offsets: Iterable[int]) -> dict[int, tuple[int, int]]:
    """Map each of `offsets` to its line and column, in one pass over `text`."""
    locations = {}
    line, line_start, previous = 1, 0, 0
    for offset in sorted(set(offsets)):
        if newline_count := text.count("\n", previous, offset):
            line += newline_count
            line_start = text.rfind("\n", previous, offset) + 1
        locations[offset] = line, offset - line_start + 1
        previous = offset
    return locations


def resolve_path(source: Any, path: JsonPath) -> Any:
    for key in path:
        source = source[key]
    return source
