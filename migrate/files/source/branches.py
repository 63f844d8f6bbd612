"""Language-independent analysis of which code runs only under a condition."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache, cached_property
from typing import NamedTuple

from migrate.files.source.words import WordIndex
from migrate.text.edits import Range, RangeIndex

# Lower-case names of the methods that append their argument to a list or a string.
APPEND_METHODS = frozenset(
    {"append", "appendline", "extend", "insert", "push", "push_back", "push_str", "unshift"}
    | {"add", "addall", "concat", "write", "writestring", "array_push", "conj", "register"}
)
JOINING_FUNCTIONS = frozenset({"format", "sprintf", "join", "implode", "paste", "paste0", "str"})
# A value that is only logged or measured does not reach a prompt.
INSPECTING_FUNCTIONS = frozenset({"print", "println", "log", "debug", "info", "len", "puts"})
_MAX_ALIAS_DEPTH = 5


class UseKind(Enum):
    """The role of one use of a variable or of a function's result."""

    APPEND = auto()
    OPERAND = auto()  # Concatenated, assigned, returned or selected.
    OTHER = auto()


class _Value(NamedTuple):
    """The range of a value of `name`, and the innermost value that encloses it."""

    start: int
    end: int
    name: str
    parent: _Value | None


class ControlFlow:
    """The control flow of one section of a program, populated by the reader of its language.

    `branches` are the ranges under an `if`, a `switch` or a conditional operator. `regions` are the
    other ranges that may not run: loops, `try` statements, and code after an early return. `values`
    maps a name to the ranges of the expressions assigned to it, or returned by the function of that
    name. `uses` maps a name to the offsets where it is read.
    """

    def __init__(self) -> None:
        self.branches: list[Range] = []
        self.regions: list[Range] = []
        self.values: defaultdict[str, list[Range]] = defaultdict(list)
        self.uses: defaultdict[str, list[tuple[int, UseKind]]] = defaultdict(list)

    @cached_property
    def branch_index(self) -> RangeIndex:
        return RangeIndex(self.branches)

    @cached_property
    def region_index(self) -> RangeIndex:
        return RangeIndex(self.regions)

    def iter_enclosing_names(self, offset: int) -> Iterator[str]:
        """Yield the names that have a value whose range includes `offset`."""
        index = bisect_right(self._nested_values, offset, key=lambda value: value.start)
        value = self._nested_values[index - 1] if index else None
        while value:
            if offset < value.end:
                yield value.name
            value = value.parent

    @cached_property
    def _nested_values(self) -> list[_Value]:
        ranges = ((*extent, name) for name, extents in self.values.items() for extent in extents)
        values: list[_Value] = []
        for start, end, name in sorted(ranges):
            parent = values[-1] if values else None
            while parent and parent.end <= start:
                parent = parent.parent
            values.append(_Value(start, end, name, parent))
        return values


class ConditionalCode:
    """The conditional code of a program, and the values that only such code uses.

    A section is a run of top-level statements. `locate_section` returns the index of the one at an
    offset, and `read_section` its control flow. Only the sections that a query needs are read.
    """

    def __init__(
        self,
        words: WordIndex,
        locate_section: Callable[[int], int],
        read_section: Callable[[int], ControlFlow],
    ) -> None:
        self._words, self._locate_section = words, locate_section
        self._read_section = cache(read_section)
        self._is_conditional_name = cache(self._has_only_conditional_uses)

    def covers(self, offset: int) -> bool:
        """Return whether a string at `offset` may not reach a prompt."""
        flow = self._read_section(self._locate_section(offset))
        return flow.region_index.covers(offset) or self._is_in_branch(flow, offset, 0)

    def _is_in_branch(self, flow: ControlFlow, offset: int, depth: int) -> bool:
        if flow.branch_index.covers(offset):
            return True
        names = flow.iter_enclosing_names(offset) if depth < _MAX_ALIAS_DEPTH else ()
        return any(self._is_conditional_name(name, depth + 1) for name in names)

    def _has_only_conditional_uses(self, name: str, depth: int) -> bool:
        """Return whether `name` is used, and only under a condition.

        Passing a prompt to a function does not count, since an agent does that in its loop.
        """
        is_used = False
        sections = dict.fromkeys(map(self._locate_section, self._words.find_offsets(name)))
        for flow in map(self._read_section, sections):
            for offset, kind in flow.uses.get(name, ()):
                if kind is UseKind.OTHER or name in flow.iter_enclosing_names(offset):
                    return False
                is_optional_append = kind is UseKind.APPEND and flow.region_index.covers(offset)
                if not (is_optional_append or self._is_in_branch(flow, offset, depth)):
                    return False
                is_used = True
        return is_used
