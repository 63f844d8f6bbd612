"""A packed table of the offsets of YAML values, in a tenth of the memory of node objects."""

import struct
from array import array
from collections.abc import Iterator, Mapping

from migrate.files.layout import Key, Node

_STYLES = ("", "'", '"', "|", ">", "alias", "block", "flow", "stream")
_STYLE_INDEXES = {style: number for number, style in enumerate(_STYLES)}
# The entry, start and end offsets, the style's index, and the number of descendant rows.
_ROW = struct.Struct("=iiiBi")


class Outline:
    """A table with a row for each value. The rows of a collection's members come before its own."""

    def __init__(self) -> None:
        self._rows = bytearray()
        self._keys: list[str | None] = []
        self._members: dict[int, Members] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def add_row(
        self,
        key: str | None,
        entry: int,
        start: int,
        end: int,
        style: str,
        descendant_count: int = 0,
    ) -> None:
        """Append a row. A list item has no `key`, and its descendants are the preceding rows."""
        self._rows += _ROW.pack(entry, start, end, _STYLE_INDEXES[style], descendant_count)
        self._keys.append(key)

    def truncate(self, row: int) -> None:
        del self._rows[row * _ROW.size :], self._keys[row:]

    @property
    def root(self) -> Node:
        return self.get_node(len(self) - 1)

    def get_node(self, row: int) -> Node:
        entry, start, end, style, _ = _ROW.unpack_from(self._rows, row * _ROW.size)
        return Node(entry, start, end, _STYLES[style], row)

    def get_members(self, parent: Node) -> Members:
        if parent.row not in self._members:
            rows = array("i", self._iter_child_rows_reversed(parent.row))[::-1]
            by_key = {key: row for row in rows if (key := self._keys[row]) is not None}
            self._members[parent.row] = Members(self, rows, by_key)
        return self._members[parent.row]

    def _iter_child_rows_reversed(self, parent: int) -> Iterator[int]:
        row, first = parent - 1, parent - self._count_descendants(parent)
        while row >= first:
            yield row
            row -= self._count_descendants(row) + 1

    def _count_descendants(self, row: int) -> int:
        count: int = _ROW.unpack_from(self._rows, row * _ROW.size)[-1]
        return count


class Members(Mapping[Key, Node]):
    """The members of a mapping or a list, whose nodes are created on demand."""

    def __init__(self, outline: Outline, rows: array[int], by_key: dict[str, int]) -> None:
        self._outline, self._by_key = outline, by_key
        self._rows = array("i", by_key.values()) if by_key else rows  # A key may be repeated.

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._by_key or range(len(self)))

    def __getitem__(self, key: Key) -> Node:
        if isinstance(key, str):
            return self._outline.get_node(self._by_key[key])
        if self._by_key or key not in range(len(self)):
            raise KeyError(key)
        return self.get_node(key)

    def get_node(self, index: int) -> Node:
        return self._outline.get_node(self._rows[index])

    def slice_nodes(self, start: int, stop: int) -> list[Node]:
        return [*map(self._outline.get_node, self._rows[start:stop])]
