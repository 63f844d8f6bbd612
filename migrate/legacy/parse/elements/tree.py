"""Parse a definition or a results block into a tree of elements."""

import re
from collections.abc import Callable, Container
from typing import NamedTuple

from migrate.findings import find_closest_match
from migrate.json_values.limits import MAX_DEPTH, create_depth_problem
from migrate.legacy.dialect import ITEMS
from migrate.legacy.parse.elements.closing_tags import Boundary, read_leaf
from migrate.legacy.parse.markup import (
    LOOKAHEAD,
    NEXT_TAG,
    TAG,
    Element,
    Markup,
    ParseError,
    normalize_tag,
)
from migrate.text.patterns import compile_lazily

# Pseudo-tags of text and comment children.
TEXT = "#text"
COMMENT = "#comment"

# A lowercase opening tag and the text after it. If it is closed there, also the tag that follows.
_PLAIN_CHILD = compile_lazily(
    r"\s*+<([a-z_]++)>(?:([^<]*+)</\1>(?=\s*+<(/?[a-z_]++)>)|(?=\s*+<[a-z]))"
)
_TEXT_OR_COMMENT = compile_lazily(r"(?s)\s*(?:(<!--(?:(?!<!--).)*?-->)|((?:[^<\s]|<[%<\s=])[^<]*))")


class Grammar(NamedTuple):
    """The element grammar of one block type.

    `has_children(parent, tag, text, offset)` classifies the opening tag that ends at `offset`.
    `tags` are all known tags (closing tags include the slash). Any of the `interchangeable` tags
    may close any other. The `containers` always have children if an opening tag follows theirs.
    """

    has_children: Callable[[str, str, str, int], bool]
    tags: frozenset[str]
    boundary: Boundary
    interchangeable: Container[str] = ()
    containers: Container[str] = ()


def add_closing_tags(*tags: str) -> frozenset[str]:
    return frozenset([*tags, *(f"/{tag}" for tag in tags)])


def read_children(
    markup: Markup, grammar: Grammar, tag: str, start: int, position: int, depth: int = 0
) -> tuple[list[Element], int]:
    """Return the children of the `tag` element at `start`, and the offset after its end.

    Their tags are normalized. Text and comments between elements are children too.
    """
    if depth > MAX_DEPTH:
        raise ParseError(
            create_depth_problem("this block", markup.make_span(start, position)), position
        )
    text, closing_name, known_tags = markup.text, f"/{tag}", grammar.tags
    children: list[Element] = []
    while True:
        while plain := _PLAIN_CHILD.match(text, position):
            name, raw, next_name = plain.groups("")
            child_start, nested = plain.start(1) - 1, None
            if next_name in known_tags:
                position = plain.end()
            elif not next_name and name != tag and name in grammar.containers:
                nested, position = read_children(
                    markup, grammar, name, child_start, plain.end(), depth + 1
                )
            else:
                break
            fields = (name, "", raw, child_start, position, start, nested, "")
            children.append(tuple.__new__(Element, fields))  # Faster than the constructor.
            if next_name == closing_name:
                return children, plain.end(3) + 1
        if not (next_tag := NEXT_TAG.match(text, position)):
            child = _read_text_or_comment(markup, tag, start, position)
        elif not next_tag["closes"]:
            child = read_element(markup, grammar, next_tag, tag, start, depth)
        elif normalize_tag(next_tag["name"]) == tag:
            return children, next_tag.end()
        else:
            raise _create_mismatch_error(markup, tag, start, next_tag)
        children.append(child)
        position = child.end


def read_element(
    markup: Markup,
    grammar: Grammar,
    opening: re.Match[str],
    parent_tag: str,
    parent: int,
    depth: int,
) -> Element:
    """Parse the element that `opening`, a `NEXT_TAG` match, starts inside `parent_tag`."""
    text, name, attributes = markup.text, normalize_tag(opening["name"]), opening["attributes"]
    start, body_start = opening.span("tag")
    if name in grammar.interchangeable and (
        closing := _find_closing_tag(text, body_start, grammar)
    ):
        return Element(name, "", text[body_start : closing.start()], start, closing.end(), parent)
    if attributes.endswith("/") or not grammar.has_children(parent_tag, name, text, body_start):
        leaf = read_leaf(markup, opening, parent, grammar.tags, grammar.boundary)
        return leaf if leaf.tag == name else leaf._replace(tag=name)
    if name == parent_tag and name not in ITEMS:
        raise markup.create_unclosed_error(parent_tag, parent, start)
    children, end = read_children(markup, grammar, name, start, body_start, depth + 1)
    return Element(name, attributes, "", start, end, parent, children, opening["prefix"])


def _find_closing_tag(text: str, body_start: int, grammar: Grammar) -> re.Match[str] | None:
    tags = TAG.finditer(text, body_start, body_start + LOOKAHEAD)
    first_tag = next(
        (tag for tag in tags if normalize_tag(tag["name"]) in grammar.interchangeable), None
    )
    return first_tag if first_tag and first_tag["closes"] else None


def _read_text_or_comment(markup: Markup, parent_tag: str, parent: int, position: int) -> Element:
    match = _TEXT_OR_COMMENT.match(markup.text, position)
    if not match or match.end() == len(markup.text):
        markup.mark_undecided(parent)
        raise markup.create_unclosed_error(parent_tag, parent, position)
    kind, group = (COMMENT, 1) if match[1] else (TEXT, 2)
    return Element(kind, "", match[group], *match.span(group), parent)


def _create_mismatch_error(
    markup: Markup, tag: str, start: int, closing: re.Match[str]
) -> ParseError:
    closing_name = closing["name"]
    if closing_name.rstrip("s") != tag.rstrip("s") and find_closest_match(
        closing_name, [tag], 0.85
    ):
        return markup.create_typo_error(f"/{closing_name}", f"/{tag}", closing.start("tag"))
    return markup.create_unclosed_error(tag, start, closing.end())
