"""Pair the tags that a prompt's author wrote around its blocks, such as `<examples>`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from migrate.legacy.dialect import DEFINITIONS, EXAMPLE, NAMESPACE
from migrate.legacy.parse.markup import LINE_END
from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily

_TAG = compile_lazily(
    rf"""<(/?)({NAMESPACE})([^\W\d][\w.-]*)(\s(?:="[^"\n]{{0,300}}"|[^<>])*+)?(?<!/)>"""
)
_MARKUP_FOLLOWS = compile_lazily(r"[ \t\r]*(?:[\n<{$]|\Z)")
_MAX_INDENT_WIDTH = 200


class Tag(NamedTuple):
    """A tag in prose. `name` is lowercase, and the namespace `prefix` includes the colon."""

    name: str
    start: int
    end: int
    is_closing: bool
    attributes: str
    is_alone_on_line: bool
    prefix: str

    @property
    def is_format_wrapper(self) -> bool:
        """Whether this is the format's wrapper of definitions, with no attributes."""
        return self.name in DEFINITIONS and not self.attributes.strip()


class Enclosure(NamedTuple):
    """An element with both of its tags."""

    opening: Tag
    closing: Tag

    @property
    def range(self) -> Range:
        return self.opening.start, self.closing.end

    @property
    def is_example(self) -> bool:
        return EXAMPLE.name in self.opening.name

    @property
    def hides_markers(self) -> bool:
        """Whether markers inside are text. Inline tags may belong to two different turns."""
        are_alone = self.opening.is_alone_on_line and self.closing.is_alone_on_line
        return are_alone or self.opening.name in EXAMPLE


class Enclosures(NamedTuple):
    closed: list[Enclosure]
    unpaired: list[Tag]

    @property
    def custom_elements(self) -> list[Enclosure]:
        """The closed elements other than the format's wrappers."""
        return [element for element in self.closed if not element.opening.is_format_wrapper]

    @property
    def may_hide_more_markers(self) -> bool:
        """Whether an unpaired tag could pair with one beyond a turn marker."""
        return any(tag.is_alone_on_line or tag.name in EXAMPLE for tag in self.unpaired)


def find_enclosures(text: str, prose: Iterable[Range]) -> Enclosures:
    """Pair the tags in the `prose` ranges of `text`, each closing tag with the latest open one."""
    closed, unpaired = [], []
    open_tags: dict[str, list[Tag]] = {}
    for tag in _iter_tags(text, prose):
        if not tag.is_closing:
            open_tags.setdefault(tag.name, []).append(tag)
        elif open_tags.get(tag.name):
            closed.append(Enclosure(open_tags[tag.name].pop(), tag))
        else:
            unpaired.append(tag)
    return Enclosures(closed, unpaired + [tag for tags in open_tags.values() for tag in tags])


def could_hide_markers(prose: str) -> bool:
    """Return whether `prose`, written into a transcript, could hide another turn's marker."""
    return "<" in prose and find_enclosures(prose, [(0, len(prose))]).may_hide_more_markers


def _iter_tags(text: str, prose: Iterable[Range]) -> Iterator[Tag]:
    for gap in prose:
        for tag in _TAG.finditer(text, *gap):
            (start, end), name = tag.span(), tag[3].lower()
            starts_line = (
                not text[max(0, start - _MAX_INDENT_WIDTH) : start].rpartition("\n")[2].strip()
            )
            is_mention = name in DEFINITIONS and not (tag[1] or starts_line)
            if is_mention and not _MARKUP_FOLLOWS.match(text, end):  # As in "the <tools> tags".
                continue
            is_alone = starts_line and bool(LINE_END.match(text, end))
            yield Tag(name, start, end, bool(tag[1]), tag[4] or "", is_alone, tag[2])
