"""Edits the strings of a container in place, and verifies the result with its parser."""

from collections.abc import Iterator, Sequence

from migrate.files.formats.container.model import (
    Container,
    UnsupportedSyntaxError,
    normalize_line_endings,
)
from migrate.files.formats.data_editing import DataEditor, keep_comments, splice_comma_separated
from migrate.files.layout import Key, Member, Node, StringEdits
from migrate.files.string_editing import map_string_edits
from migrate.findings import InputError
from migrate.findings.positions import JsonPath
from migrate.model import Json
from migrate.text.edits import Edit
from migrate.text.line_endings import detect_line_ending


class ContainerEditor:
    """The `Editor` of `text`, which parses as `container`. A node's `row` identifies its path."""

    has_aliases = False

    def __init__(self, text: str, container: Container) -> None:
        self.text, self._container = normalize_line_endings(text), container
        self._line_feed = "\n" if self.text == text else "\r"
        self._values: list[tuple[JsonPath, Json]] = [((), container.data)]
        self._members: dict[int, dict[Key, Node]] = {}

    def compute_edits(self, old: Json, new: Json, string_edits: StringEdits) -> list[Edit]:
        root = Node(0, 0, 0)
        if isinstance(old, str):  # The text of an XML root element.
            edits = self.edit_string(root, old, new, string_edits[()]) or []
        else:
            edits = list(DataEditor(self, string_edits).iter_edits(root, old, new))
        return [edit._replace(text=edit.text.replace("\n", self._line_feed)) for edit in edits]

    def verify_edited_text(self, edited: str, data: Json) -> bool:
        try:
            # Unlike `==`, `repr` tells 1 from true, and finds NaN equal to itself.
            return repr(self._container.parse_data(normalize_line_endings(edited))) == repr(data)
        except InputError, UnsupportedSyntaxError:
            return False

    def get_members(self, node: Node) -> dict[Key, Node]:
        if node.row not in self._members:
            path, value = self._values[node.row]
            members = self._members[node.row] = {}
            for key, member in value.items() if isinstance(value, dict) else enumerate(value):
                start, end = self._container.literal_ranges.get((*path, key), (0, 0))
                members[key] = Node(start, start, end, row=len(self._values))
                self._values.append(((*path, key), member))
        return self._members[node.row]

    def edit_string(
        self, node: Node, old: str, new: str, edits: Sequence[Edit]
    ) -> list[Edit] | None:
        string = self._container.decoders[self._values[node.row][0]]()
        return map_string_edits(self.text, string, edits) if edits else None

    def splice(
        self, parent: Node, start: int, stop: int, members: Sequence[Member]
    ) -> Iterator[Edit]:
        """Replace items of a list of lines. Any other value stays, and so fails verification."""
        nodes, format_literal = self.get_members(parent), self._container.format_literal
        if format_literal is None or 0 not in nodes:
            return
        line_start = self.text.rfind("\n", 0, nodes[len(nodes) - 1].start) + 1
        indentation = self.text[line_start : nodes[len(nodes) - 1].start]
        line_ending = detect_line_ending(self.text)
        comma = ", " if indentation.strip() else f",{line_ending}{indentation}"
        formatted = comma.join(format_literal(line) for _, line in members)
        edit = splice_comma_separated(nodes.__getitem__, start, stop, formatted, comma)
        yield keep_comments(self.text, self._container.comments, edit)
