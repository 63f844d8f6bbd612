"""The source text of a parse, and the patterns and types for its tags and elements.

The format resembles XML but has no escaping, so a value may contain any tag, even its own.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from migrate.findings import Problem, Rule
from migrate.findings.catalog import syntax_rules
from migrate.findings.positions import JsonPath, TextRange
from migrate.legacy.dialect import NAMESPACE
from migrate.text.patterns import compile_lazily

NAME_CHARACTER = r"""[^\s<>/="!?]"""
_TAG = (
    rf"(?P<tag><(?P<closes>/?)(?P<prefix>{NAMESPACE})(?P<name>{NAME_CHARACTER}+)"
    r"""(?P<attributes>(?:[\s/][^<>"]*(?:"[^"<]*"[^<>"]*)*)?)>)"""
)
TAG = compile_lazily(_TAG)
NEXT_TAG = compile_lazily(rf"\s*{_TAG}")
LINE_END = compile_lazily(r"[ \t\r]*(?:\n|\Z)")
CDATA_START = compile_lazily(r"\s*<!\[CDATA\[")
COMMENTS = r"(?:\s*<!--[^<>]*-->)*"

# The maximum lookahead of a check, in characters. The bound keeps the scan linear.
LOOKAHEAD = 2000


class Element(NamedTuple):
    """An element. `raw` is the text between its tags, and `parent` the enclosing tag's offset.

    `tag` has no namespace prefix: that is in `prefix`, with its colon.
    """

    tag: str
    attributes: str
    raw: str
    start: int
    end: int
    parent: int
    children: Sequence[Element] | None = None
    prefix: str = ""


class ParseError(Exception):
    """A block is invalid. Scanning continues at `resume_offset`.

    The block `is_unterminated` if its end was not found.
    """

    def __init__(
        self, problem: Problem, resume_offset: int, *, is_unterminated: bool = True
    ) -> None:
        self.problem = problem
        self.resume_offset, self.is_unterminated = resume_offset, is_unterminated


class Markup:
    """A source text and its parsing options.

    An `escaped` text has XML entities. A text that `is_reply` is model output; any other is stored.
    A reply that `is_native` comes from a model with native tools, which adds no layout to values.
    `path` locates the text if it is a string in a request.
    """

    def __init__(
        self,
        text: str,
        *,
        escaped: bool = False,
        is_reply: bool = False,
        is_native: bool = False,
        path: JsonPath = (),
    ) -> None:
        self.text = text
        self.escaped = escaped
        self.is_reply = is_reply
        self.is_native = is_native
        self.path = path
        self.rescanned_character_count = 0
        self.undecided_offset: int | None = None
        self.masked_comments: Sequence[tuple[int, str]] = ()  # Pairs of offset and text.

    def mark_undecided(self, start: int) -> None:
        """Record that the text from `start` could parse differently if more were appended.

        `undecided_offset` is the first such offset. A stream reader buffers the text from there.
        """
        if self.undecided_offset is None or start < self.undecided_offset:
            self.undecided_offset = start

    @property
    def is_over_budget(self) -> bool:
        """Whether rescanning has exceeded its linear budget, so lookahead must be limited."""
        return self.rescanned_character_count > 4 * len(self.text) + 100_000

    def find_masked_comments(self, start: int, end: int) -> Sequence[tuple[int, str]]:
        """Return the offset and text of each masked comment between `start` and `end`."""
        comments = self.masked_comments
        return comments[bisect_left(comments, (start,)) : bisect_left(comments, (end,))]

    def make_span(self, start: int, end: int) -> TextRange:
        return TextRange(start, end, self.path)

    def locate_element(self, element: Element) -> TextRange:
        return TextRange(element.start, element.end, self.path)

    def find_content_range(self, element: Element) -> tuple[int, int]:
        """Return the range of the `raw` content of `element`, which must have a closing tag."""
        end = self.text.rfind("</", element.start, element.end)
        return end - len(element.raw), end

    def get_original_tag(self, element: Element) -> str:
        """Return the tag of `element` with its original letter case and hyphens."""
        start = element.start + 1 + len(element.prefix)
        original_tag = self.text[start : start + len(element.tag)]
        return original_tag if normalize_tag(original_tag) == element.tag else element.tag

    def create_error(self, rule: Rule, element: Element, cause: str, remedy: str) -> ParseError:
        """Create the error for an `element` that is closed but invalid."""
        problem = rule.create_problem(self.locate_element(element), cause, remedy)
        return ParseError(problem, element.end, is_unterminated=False)

    def create_unclosed_error(
        self, name: str, start: int, resume_offset: int, *, is_unterminated: bool = True
    ) -> ParseError:
        """Create the error for the unclosed element `name` at `start`."""
        span = self.make_span(start, start + len(name) + 2)
        remedy = f"Add </{name[:60]}>, or restore the text if it was cut off."
        problem = syntax_rules.UNCLOSED_TAG.create_problem(
            span, f"<{name[:60]}> is never closed", remedy
        )
        return ParseError(problem, resume_offset, is_unterminated=is_unterminated)

    def create_typo_error(self, tag: str, intended_tag: str, start: int) -> ParseError:
        """Create the error for the `tag` at `start`, a misspelling of `intended_tag`."""
        span = self.make_span(start, start + len(tag) + 2)
        cause, remedy = f"<{tag[:60]}> is not a tag here", f"Did you mean <{intended_tag}>?"
        problem = syntax_rules.MISSPELLED_TAG.create_problem(span, cause, remedy)
        return ParseError(problem, span.end, is_unterminated=False)


def normalize_tag(tag: str) -> str:
    """Convert `tag` to the spelling of the dialect's tables."""
    return tag.lower().replace("-", "_")
