"""Map offsets in a decoded string to offsets in its source file."""

import io
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, islice

from migrate.text.patterns import compile_lazily

type Locator = Callable[[int], int]

ESCAPE = compile_lazily(
    r"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}|\r\n|.)",
    re.DOTALL,
)
_NON_SPACE = compile_lazily(r"\S")
_BLOCK_LENGTH = 128
_ESCAPE_VALUES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "b": "\b", "\n": "", "\r\n": ""}


def unescape(escape: str) -> str:
    """Decode the backslash `escape` as JSON and most languages do. An unknown one is kept."""
    code = escape[1:]
    if len(code) == 11:
        return bytes.fromhex(code[1:5] + code[7:]).decode("utf-16-be", "replace")
    if len(code) > 2:
        return chr(min(int(code[1:], 16), 0x10FFFF))
    return _ESCAPE_VALUES.get(code, code if code in "\\\"'`/$ " else escape)


class SourceMap:
    """A text built from segments of a file, with the source offset of each segment."""

    def __init__(self, parts: Iterable[tuple[int, str]] = ()) -> None:
        self._text = io.StringIO(newline="")
        # For each segment: its offset in the text, and its source offset minus that offset.
        self._starts, self._shifts = array("q"), array("q")
        self._length = 0
        for origin, text in parts:
            self.add(origin, text)

    def add(self, origin: int, text: str) -> None:
        if self._has_empty_last_segment():
            del self._starts[-1], self._shifts[-1]
        if not self._shifts or self._shifts[-1] != origin - self._length:
            self._starts.append(self._length)
            self._shifts.append(origin - self._length)
        self._length += self._text.write(text)

    def add_range(
        self,
        text: str,
        start: int,
        end: int,
        escapes: re.Pattern[str] | None = ESCAPE,
        decode: Callable[[str], str] = unescape,
    ) -> SourceMap:
        """Append `text[start:end]`, with each match of `escapes` replaced by `decode`'s result."""
        for escape in escapes.finditer(text, start, end) if escapes else ():
            self.add(start, text[start : escape.start()])
            self.add(escape.start(), decode(escape[0]))
            start = escape.end()
        self.add(start, text[start:end])
        return self

    @property
    def text(self) -> str:
        return self._text.getvalue()

    def build_locator(self) -> Locator:
        """Return a function equal to `get_source_offset` that holds no reference to the text."""
        if len(self._starts) - self._has_empty_last_segment() == 1:
            return self._shifts[0].__add__
        return partial(_shift_offset, self._starts, self._shifts)

    def get_source_offset(self, offset: int) -> int:
        return _shift_offset(self._starts, self._shifts, offset)

    def _has_empty_last_segment(self) -> bool:
        return bool(self._starts) and self._starts[-1] == self._length


def _shift_offset(starts: Sequence[int], shifts: Sequence[int], offset: int) -> int:
    return offset + shifts[max(0, bisect_right(starts, offset) - 1)]


def join_texts(parts: Sequence[tuple[str, Locator]], separator: str) -> tuple[str, Locator]:
    """Join the texts of `parts` with `separator`, and return the result and its locator."""
    starts = array(
        "q", accumulate((len(text) + len(separator) for text, _ in parts[:-1]), initial=0)
    )
    locators = [locator for _, locator in parts]

    def locate(offset: int) -> int:
        index = bisect_right(starts, offset) - 1
        return locators[index](offset - starts[index])

    return separator.join(text for text, _ in parts), locate


def build_whitespace_locator(value: str, source: Callable[[], SourceMap]) -> Locator:
    """Return a lazy locator for `value`, which differs from `source` only in whitespace."""
    return _LazyLocator(value, source)


class _LazyLocator:
    # There is one instance for each string of a program; a caching closure is ten times larger.
    __slots__ = ("_locate", "_source", "_value")

    def __init__(self, value: str, source: Callable[[], SourceMap]) -> None:
        self._value, self._source = value, source
        self._locate: Locator | None = None

    def __call__(self, offset: int) -> int:
        self._locate = self._locate or self._build_locator()
        return self._locate(offset)

    def _build_locator(self) -> Locator:
        source_map = self._source()
        if (text := source_map.text) == self._value:
            return source_map.build_locator()
        value_index, source_index = _NonSpaceIndex(self._value), _NonSpaceIndex(text)
        return lambda offset: source_map.get_source_offset(
            source_index.find_offset(value_index.count_before(offset))
        )


class _NonSpaceIndex:
    """Converts between offsets in a text and counts of preceding non-space characters."""

    def __init__(self, text: str) -> None:
        self._text = text
        counts = (
            self._count_non_space(start, start + _BLOCK_LENGTH)
            for start in range(0, len(text), _BLOCK_LENGTH)
        )
        self._counts_before_block = array("q", accumulate(counts, initial=0))

    def count_before(self, offset: int) -> int:
        block = min(offset, len(self._text)) // _BLOCK_LENGTH
        return self._counts_before_block[block] + self._count_non_space(
            block * _BLOCK_LENGTH, offset
        )

    def find_offset(self, count: int) -> int:
        block = bisect_right(self._counts_before_block, count) - 1
        characters = _NON_SPACE.finditer(self._text, block * _BLOCK_LENGTH)
        match = next(islice(characters, count - self._counts_before_block[block], None), None)
        return match.start() if match else len(self._text)

    def _count_non_space(self, start: int, end: int) -> int:
        return sum(map(len, self._text[start:end].split()))
