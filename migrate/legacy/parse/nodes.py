"""The node types that the scanner produces. Text between nodes is prose."""

from collections.abc import Sequence
from typing import Literal

from migrate.findings import Problem
from migrate.model import JsonObject, Result, Tool
from migrate.text.edits import Range

type Quote = Literal["fence", "code", "example", "thinking"]

_MAX_LOOKBEHIND = 200  # Bounds the lookbehind, which keeps the scan linear.


class Node:
    """A range of the text. `quoted_by` lists the enclosing quotes, and is set after the scan."""

    problems: Sequence[Problem] = ()
    quoted_by: tuple[Quote, ...] = ()

    def __init__(self, start: int, end: int) -> None:
        self.start, self.end = start, end

    @property
    def intended_type(self) -> type[Node]:
        """The node's class or, for an unreadable block, the class it would have if valid."""
        return type(self)

    @property
    def is_quoted(self) -> bool:
        """Whether the node is in code or thinking, and so is not a real call or result."""
        return self.quoted_by not in ((), ("example",))


class Marker(Node):
    """A turn marker. `word` is the marker without its colon, such as `Human`."""

    def __init__(self, start: int, end: int, role: str, word: str = "") -> None:
        self.start, self.end, self.role, self.word = start, end, role, word


class Definition(Node):
    """A tool definition, with its original names."""

    def __init__(self, start: int, end: int, tool: Tool, problems: Sequence[Problem] = ()) -> None:
        self.start, self.end, self.tool, self.problems = start, end, tool, problems


class Template(Node):
    """A definition that is rendered at run time."""

    def __init__(self, start: int, end: int, problem: Problem) -> None:
        self.start, self.end, self.problems = start, end, [problem]


class Skeleton(Node):
    """A syntax example: a call or result whose name is a placeholder.

    `comment_ranges` locate the user's comments and prose in it.
    """

    def __init__(self, start: int, end: int, comment_ranges: tuple[Range, ...] = ()) -> None:
        self.start, self.end, self.comment_ranges = start, end, comment_ranges


class Invocation(Node):
    """One call and the adjacent tags of its block. An undefined tool's arguments are strings."""

    explicit_id = ""
    is_defined = True

    def __init__(self, start: int, end: int, name: str, arguments: JsonObject) -> None:
        self.start, self.end, self.name, self.arguments = start, end, name, arguments


class CallsTag(Node):
    """An opening or closing tag of a calls block that prose separates from the calls."""


class Results(Node):
    """A block of results."""

    def __init__(self, start: int, end: int, results: list[Result]) -> None:
        self.start, self.end, self.results = start, end, results


class Verbatim(Node):
    """Prose that is escaped as a JSON string."""

    def __init__(self, start: int, end: int, text: str) -> None:
        self.start, self.end, self.text = start, end, text


class Unreadable(Node):
    """An invalid block. If it `is_unterminated`, the following text may be part of it."""

    def __init__(
        self,
        start: int,
        end: int,
        intended_type: type[Node],
        problem: Problem,
        *,
        is_unterminated: bool = False,
    ) -> None:
        self.start, self.end, self.problems = start, end, [problem]
        self._intended_type, self.is_unterminated = intended_type, is_unterminated

    @property
    def intended_type(self) -> type[Node]:
        return self._intended_type


def is_definition(node: Node) -> bool:
    """Return whether `node` is a definition or template, valid or not."""
    return node.intended_type in (Definition, Template)


def follows_node(text: str, offset: int, prior_nodes: Sequence[Node]) -> bool:
    """Return whether only whitespace separates `offset` from the last node or the text start."""
    end = prior_nodes[-1].end if prior_nodes else 0
    return offset - end < _MAX_LOOKBEHIND and not text[end:offset].strip()


def starts_line(text: str, offset: int, prior_nodes: Sequence[Node]) -> bool:
    """Return whether no prose precedes `offset` on its line."""
    before = text[max(0, offset - _MAX_LOOKBEHIND) : offset].rpartition("\n")[2]
    return not before.strip() or follows_node(text, offset, prior_nodes)
