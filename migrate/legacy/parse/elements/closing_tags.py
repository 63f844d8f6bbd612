"""Find the closing tag of an element whose content may contain any tag.

Candidates are the closing tags with the element's name that precede a sibling or the parent's end.
The one that balances the opening tag is chosen, or else the first.
"""

import re
from collections.abc import Collection, Container, Iterator
from typing import NamedTuple

from migrate.findings.catalog import syntax_rules
from migrate.legacy.dialect import ARGUMENT, NAMESPACE
from migrate.legacy.parse.markup import (
    CDATA_START,
    COMMENTS,
    NAME_CHARACTER,
    TAG,
    Element,
    Markup,
    ParseError,
)
from migrate.text.patterns import compile_lazily

_NEXT_TOKEN = compile_lazily(
    rf"{COMMENTS}\s*(?:<(?P<closes>/?)(?P<prefix>{NAMESPACE})(?P<name>{NAME_CHARACTER}*)|\Z)"
)
_CHILD_FOLLOWS = compile_lazily(r"\s*<[^/]")


class Boundary(NamedTuple):
    """The end of the enclosing block, past which an element cannot extend.

    The block ends where one of `tags` closes directly after one of `last_children`. An unbalanced
    element that contains one of `structural_tags` is unclosed. If the block `allows_text`, text may
    follow a closing tag as a sibling does.
    """

    tags: Collection[str] = ()
    last_children: Container[str] = ()
    structural_tags: Container[str] = ()
    allows_text: bool = False


def read_leaf(
    markup: Markup,
    opening: re.Match[str],
    parent: int,
    known_tags: Container[str],
    boundary: Boundary,
    end: int | None = None,
) -> Element:
    """Parse the element that `opening` starts, treating all of its content as text.

    `known_tags` may follow it (closing tags include the slash). Raise `ParseError` if
    unclosed.
    """
    prefix, name, attributes = opening.group("prefix", "name", "attributes")
    start, body_start = opening.span("tag")
    if attributes.endswith("/"):
        return Element(name, attributes[:-1], "", start, body_start, parent, None, prefix)
    search = ClosingTagSearch(
        markup, opening, known_tags, boundary, len(markup.text) if end is None else end
    )
    closing = search.find_unambiguous_tag() or search.find_balanced_tag()
    markup.rescanned_character_count += search.position - (closing[1] if closing else body_start)
    if end is None and (search.is_over_budget or search.has_reached_end):
        markup.mark_undecided(start)
    if closing is None:
        resume_offset = search.position if search.has_block_ended else body_start
        raise markup.create_unclosed_error(
            prefix + name, start, resume_offset, is_unterminated=not search.has_block_ended
        )
    raw = markup.text[body_start : closing[0]]
    return Element(name, attributes, raw, start, closing[1], parent, None, prefix)


class ClosingTagSearch:
    """The state of one search for a closing tag. `position` is the offset reached."""

    nested_block_depth = 0
    has_block_ended = False
    has_reached_end = False
    has_structural_tag = False  # Whether a tag was seen that cannot be in a value.

    def __init__(
        self,
        markup: Markup,
        opening: re.Match[str],
        known_tags: Container[str],
        boundary: Boundary,
        end: int,
    ) -> None:
        self.markup, self.text, self.opening = markup, markup.text, opening
        self.name, self.known_tags, self.boundary = opening["name"].lower(), known_tags, boundary
        self.position, self.end = opening.end(), end
        self.is_over_budget = markup.is_over_budget

    def find_unambiguous_tag(self) -> tuple[int, int] | None:
        """Return the first closing tag's range if no related tag precedes and a known one follows.

        This fast path uses a few `str.find` passes, whereas `find_balanced_tag` visits every tag.
        """
        text, body_start = self.text, self.position
        closing = f"</{self.opening['prefix']}{self.opening['name']}>"
        offset = text.find("<", body_start, self.end)
        if offset >= 0 and not text.startswith(closing, offset):
            offset = -1 if self.is_over_budget else self.find_past_other_markup(closing, offset)
        if offset < 0 or offset + len(closing) > self.end:
            return None
        self.position = offset + len(closing)
        if self.classify_end()[1]:
            return offset, self.position
        self.position = body_start
        return None

    def find_past_other_markup(self, closing: str, first: int) -> int:
        offset = self.text.find(closing, first, self.end)
        markup = self.text[first:offset].lower() if offset > 0 else ""
        name = self.name
        related_tokens = ("<![", f"<{name}", f"/{name}", f":{name}", *self.boundary.tags)
        if markup and not any(word in markup for word in related_tokens):
            return offset
        self.markup.rescanned_character_count += (
            (self.end - first) // 8 if offset < 0 else len(markup) // 8
        )
        return -1

    def find_balanced_tag(self) -> tuple[int, int] | None:
        """Return the closing tag's range. Unknown tags are siblings unless a surplus follows."""
        depth = 1
        tentative = unbalanced = surplus = None
        for tag in self.iter_matching_tags():
            if not tag["closes"]:
                if tentative or self.is_over_budget:
                    break
                depth += 1
                continue
            can_end, must_end = self.classify_end()
            if depth > 1:
                depth -= 1
                if can_end and not (
                    unbalanced or self.has_structural_tag or self.nested_block_depth
                ):
                    unbalanced = tag.span()
            elif must_end or (can_end and self.is_over_budget):
                self.reject_duplicate_tag(surplus, tag)
                return tag.span()
            else:
                tentative, surplus = tag.span() if can_end else tentative, tag
        return tentative or unbalanced

    def iter_matching_tags(self) -> Iterator[re.Match[str]]:
        """Yield the tags with the element's name, up to the end of its block."""
        previous = None
        for tag in TAG.finditer(self.text, self.find_search_start(), self.end):
            self.position = tag.end()
            name = tag["name"].lower()
            if name == self.name and self.is_same_element(tag):
                # In the attribute form, a tag with a `name` attribute is a sibling.
                self.has_structural_tag |= name in ARGUMENT and bool(tag["attributes"])
                yield tag
            elif name in self.boundary.tags and self.is_block_end(tag, previous):
                return
            elif tag["closes"] + name in self.boundary.structural_tags:
                self.has_structural_tag = True
            previous = tag
        self.position, self.has_reached_end = self.end, True

    def is_same_element(self, tag: re.Match[str]) -> bool:
        """Compare prefixes: `<dc:title>` is not `<title>`, but `<parameter>` takes any prefix."""
        has_same_prefix = tag["prefix"] in ("", self.opening["prefix"]) or self.name in ARGUMENT
        return has_same_prefix and not tag["attributes"].endswith("/")

    def is_block_end(self, tag: re.Match[str], previous: re.Match[str] | None) -> bool:
        """Return whether `tag` ends the enclosing block, rather than one nested in the value."""
        if not tag["closes"]:
            if tag["attributes"] or _CHILD_FOLLOWS.match(self.text, tag.end()):
                self.nested_block_depth += 1
            return self.is_over_budget
        if self.nested_block_depth:
            self.nested_block_depth -= 1
        elif previous and previous["closes"] and self.are_adjacent(previous, tag):
            self.has_block_ended = previous["name"].lower() in self.boundary.last_children
        return self.has_block_ended

    def find_search_start(self) -> int:
        """Return the search's start offset, after leading text and CDATA sections."""
        first = self.text.find("<", self.position, self.end)
        if first < 0:
            return self.end
        position = first if self.markup.escaped else self.position
        while not self.is_over_budget and (
            cdata := CDATA_START.match(self.text, position, self.end)
        ):
            if (close := self.text.find("]]>", cdata.end(), self.end)) < 0:
                self.markup.rescanned_character_count += self.end - position
                self.has_reached_end = True
                break
            position = close + 3
        return max(position, first)

    def classify_end(self) -> tuple[bool, bool]:
        """Return whether the element can end at `position`, and whether it certainly does."""
        next_token = _NEXT_TOKEN.match(self.text, self.position, self.end)
        if not next_token:
            return self.boundary.allows_text, False
        if next_token.end() == self.end:
            self.has_reached_end = True
            return True, True
        closes, prefix, name = next_token.groups()
        tag, known_tags = closes + name, self.known_tags
        if tag in known_tags or tag.lower() in known_tags or closes + prefix + name in known_tags:
            return True, True
        is_sibling = name and tag.lower() != f"/{self.name}"
        return bool(is_sibling) or self.boundary.allows_text, tag.lower() == self.name

    def reject_duplicate_tag(self, surplus: re.Match[str] | None, tag: re.Match[str]) -> None:
        if surplus and self.are_adjacent(surplus, tag):
            cause = f"</{tag['name'][:60]}> is written twice in a row"
            span = self.markup.make_span(*tag.span())
            problem = syntax_rules.MALFORMED_BLOCK.create_problem(span, cause, "Remove one.")
            raise ParseError(problem, tag.end(), is_unterminated=False)

    def are_adjacent(self, first: re.Match[str], second: re.Match[str]) -> bool:
        return not self.text[first.end() : second.start()].strip()
