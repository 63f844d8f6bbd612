"""The protocols that locate and replace values in the text of a data file or a container."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from migrate.files.scalar_formats import ScalarFormats
from migrate.findings import Problem
from migrate.findings.positions import JsonPath
from migrate.model import Json
from migrate.text.edits import Edit
from migrate.text.source_map import Locator

type Key = str | int
type Member = tuple[Key, Json]
# The edits of decoded strings, by their paths in the data.
type StringEdits = Mapping[JsonPath, Sequence[Edit]]


class Node(NamedTuple):
    """The offsets of a value in the text. `entry` is the offset of its key or its dash.

    In YAML, `style` is `block`, `flow`, `alias`, `stream` or a scalar style, and `row` is the
    value's index in the outline.
    """

    entry: int
    start: int
    end: int
    style: str = ""
    row: int = 0


class Editor(Protocol):
    """Changes the data of a file by edits of its text. With `has_aliases`, values are shared."""

    has_aliases: bool

    def compute_edits(self, old: Json, new: Json, string_edits: StringEdits) -> list[Edit]:
        """Return the edits that change the file's data from `old` to `new`.

        A string that is changed by `string_edits` keeps the spelling of its other characters.
        """

    def verify_edited_text(self, edited: str, data: Json) -> bool:
        """Return whether the format's parser reads exactly `data` from `edited`."""


class EditableTree(Protocol):
    """The values in `text`, and the two edits from which `DataEditor` composes any change."""

    text: str

    def get_members(self, node: Node) -> Mapping[Key, Node]:
        """Return the members of the collection `node`, excluding those that it merges in."""

    def splice(
        self, parent: Node, start: int, stop: int, members: Sequence[Member]
    ) -> Iterator[Edit]:
        """Yield edits that replace the members `start` to `stop` of `parent` with `members`."""

    def edit_string(
        self, node: Node, old: str, new: str, edits: Sequence[Edit]
    ) -> list[Edit] | None:
        """Return the file's edits from `old` to `new`, if the style of `node` allows them.

        `edits` make `new` from `old`, or are empty if they are not known.
        """


class Layout(Editor, EditableTree, Protocol):
    """The positions and formatting of the values in a JSON or YAML text."""

    root: Node
    scalar_formats: ScalarFormats

    def create_locator(self, node: Node, value: str) -> Locator:
        """Return a function from an offset in `value`, the string at `node`, to one in `text`."""

    def find_json_losses(self) -> list[Problem]:
        """Return a problem for each feature of `text` that JSON output would lose."""


def find_entry_offset(layout: Layout, path: JsonPath) -> int:
    """Return the offset of the entry at `path`, or of its nearest ancestor in `layout`."""
    node = layout.root
    for key in path:
        if key not in (members := layout.get_members(node)):
            return node.start
        node = members[key]
    return node.entry
