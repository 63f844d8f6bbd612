"""The parsed form of any kind of file, as the converter and the checker consume it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

from migrate.findings import Problem
from migrate.findings.positions import JsonPath, Position, TextRange, get_start_offset
from migrate.model import Json
lazy from migrate.files.layout import Editor, Layout
lazy from migrate.files.model_calls import ModelCall
lazy from migrate.files.string_editing import StoredString
lazy from migrate.text.source_map import Locator


class Excerpt(NamedTuple):
    """A text or a request in a file. `locate` maps a position in it to a file offset.

    `path` is its key path in the file's data. An excerpt that is `embedded` in code or in another
    string can't be edited, and may be a fragment. `holes` are the paths of values computed at run
    time. In a program, it `is_conditional` if it is in a branch, and `get_complete` returns the
    enclosing prompt or request, if that is fully known. If `source` was decoded from a format
    template, `template` has the original text and the mapping to it.
    """

    source: Json
    locate: Callable[[Position], int]
    path: JsonPath = ()
    embedded: bool = False
    holes: Sequence[JsonPath] = ()
    is_conditional: bool = False
    get_complete: Callable[[], Excerpt | None] = lambda: None
    template: tuple[str, StoredString] | None = None

    def map_offsets(self, outer: Locator) -> Excerpt:
        """Return this excerpt of a string with its offsets mapped to the file by `outer`."""

        def get_complete() -> Excerpt | None:
            inner = self.get_complete()
            return inner and inner.map_offsets(outer)

        return self._replace(
            locate=lambda span: outer(self.locate(span)), embedded=True, get_complete=get_complete
        )

    def locate_problems(self, problems: Iterable[Problem]) -> list[Problem]:
        """Return `problems` with their positions converted to file offsets."""
        locate = self.locate
        return [
            Problem(
                rule,
                make_character_range(locate(span)),
                cause,
                remedy,
                related and make_character_range(locate(related)),
            )
            for rule, span, cause, remedy, related in problems
        ]


class InactiveExcerpt(NamedTuple):
    """An excerpt that the program may never send to a model, and the kind of its `location`."""

    excerpt: Excerpt
    location: Literal[
        "a comment", "a docstring", "a branch", "a quotation", "a Markdown cell", "a cell's output"
    ]

    def map_offsets(self, outer: Locator) -> InactiveExcerpt:
        return self._replace(excerpt=self.excerpt.map_offsets(outer))


class Document(NamedTuple):
    """The `text` of a file, and the `excerpts` in it.

    A "data" file has `data`, and a `layout` that locates its values. A "container" has `data` too,
    but only its strings can change. Both have an `editor`, unless all excerpts are embedded.

    The other fields describe programs. `code` has the parts that are source code, `calls` the calls
    of Claude, and `problems` the unreadable strings. `is_comment` tests a file offset, if the
    language is known.
    """

    kind: Literal["prompt", "data", "container", "code"]
    text: str
    excerpts: Sequence[Excerpt]
    data: Json = None
    layout: Layout | None = None
    editor: Editor | None = None
    code: Sequence[Excerpt] = ()
    inactive: Sequence[InactiveExcerpt] = ()
    calls: Sequence[ModelCall] = ()
    problems: Sequence[Problem] = ()
    is_comment: Callable[[int], bool] | None = None

    def map_offsets(self, outer: Locator) -> Document:
        """Return this program with its offsets mapped to the enclosing file by `outer`."""
        return self._replace(
            excerpts=[excerpt.map_offsets(outer) for excerpt in self.excerpts],
            code=[excerpt.map_offsets(outer) for excerpt in self.code],
            inactive=[excerpt.map_offsets(outer) for excerpt in self.inactive],
            calls=[call.map_offsets(outer) for call in self.calls],
            problems=create_text_excerpt(self.text)
            .map_offsets(outer)
            .locate_problems(self.problems),
            is_comment=None,
        )


class Cell(NamedTuple):
    """A position in a notebook's cell or in its output. All three numbers are 1-based."""

    number: int
    line: int
    column: int
    is_output: bool = False


class _MappedString(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def locate(self) -> Locator: ...


def create_text_excerpt(text: str) -> Excerpt:
    """Return the excerpt that covers all of `text`."""
    return Excerpt(text, get_start_offset)


def create_embedded_excerpt(string: _MappedString) -> Excerpt:
    """Return the excerpt for `string`, a string literal or a comment of a program."""
    return Excerpt(string.text, lambda span: string.locate(get_start_offset(span)), embedded=True)


def make_character_range(offset: int) -> TextRange:
    """Return the range of the single character at `offset`."""
    return TextRange(offset, offset + 1)
