"""Parse the individual fields of a definition: flags, values, choices and notes."""

import re
from collections.abc import Collection, Sequence

from migrate.findings import Problem, Rule, find_closest_match, quote
from migrate.findings.catalog import syntax_rules
from migrate.legacy import dialect
from migrate.legacy.dialect import ERROR, NAME, NOTE_WRAPPERS, OPTION, PARAMETER, PARAMETERS, TYPE
from migrate.legacy.parse.elements.content import (
    extract_json,
    extract_prose,
    is_json,
    parse_attributes,
)
from migrate.legacy.parse.elements.tree import COMMENT, TEXT
from migrate.legacy.parse.markup import Element, Markup, normalize_tag
from migrate.legacy.values.choices import coerce_value, parse_default, read_choices
from migrate.model import Json, JsonObject
from migrate.templates import PLACEHOLDER
from migrate.text.patterns import compile_lazily

_EXPRESSION = compile_lazily(r"""\{(?!\s*"[^"]*"\s*:)[^}]""")
_NOTE_MARKUP = compile_lazily(
    rf"{TYPE.open}([^<]*){TYPE.close}|({ERROR.open})"
    rf"""|<{OPTION.name} value="([^"]*)"/?>|</?{NOTE_WRAPPERS.pattern}>"""
)
_FLAGS = {
    **dict.fromkeys(("", "true", "yes", "1"), True),
    **dict.fromkeys(("false", "no", "0"), False),
}
# These have the same meaning in <required> and in <optional>.
_FLAG_WORDS = {"required": True, "optional": False}
_NOT_MISSPELLINGS = ("requires", "types", "names", "defaults")


class TemplateError(Exception):
    """The definition is a template: its name or its parameter list is a placeholder."""


def list_fields(element: Element) -> Sequence[Element]:
    """Return the attributes of `element`, converted to elements, and its children."""
    if not element.attributes or is_json(element):
        return element.children or ()
    attributes = parse_attributes(element.attributes).items()
    offsets = (element.start, element.end, element.parent)
    extra_fields = [Element(normalize_tag(name), "", value, *offsets) for name, value in attributes]
    return [
        *(field for field in extra_fields if "xmlns" not in field.tag),
        *(element.children or ()),
    ]


def format_label(tag: str) -> str:
    """Format `tag` as the label of a line in a description."""
    return tag.replace("_", " ").capitalize()


def format_comment(comment: str) -> str:
    """Format `comment` as a description line. Commented-out markup keeps the delimiters."""
    text = " ".join(comment.split())
    return text if "</" in text else text.removeprefix("<!--").removesuffix("-->").strip()


class FieldReader:
    """A parser for the fields of one definition, which collects their `problems`.

    `comments` are those between parameters or choices, which go into the tool's description.
    """

    def __init__(self, markup: Markup) -> None:
        self.markup = markup
        self.problems: list[Problem] = []
        self.comments: list[str] = []
        self._claimed_offsets: set[int] = set()

    def claim_masked_comments(self, element: Element) -> list[str]:
        """Return the masked comments in `element` that no earlier call returned, as lines."""
        comments = self.markup.find_masked_comments(element.start, element.end)
        lines = [
            format_comment(text) for offset, text in comments if offset not in self._claimed_offsets
        ]
        self._claimed_offsets.update(offset for offset, _ in comments)
        return lines

    def read_flag(self, element: Element, *, is_negated: bool = False) -> bool | None:
        """Return whether `element` means "required", or `None` if its value is unrecognized."""
        word = extract_prose(self.markup, element).lower()
        if element.children or word not in _FLAGS:
            return _FLAG_WORDS.get(word)
        return _FLAGS[word] != is_negated

    def read_value(self, element: Element, schema: JsonObject) -> Json:
        if is_json(element):
            return extract_json(self.markup, element)
        return coerce_value(extract_prose(self.markup, element), schema)

    def read_default(self, element: Element, schema: JsonObject) -> Json:
        if is_json(element):
            return extract_json(self.markup, element)
        return parse_default(extract_prose(self.markup, element), schema)

    def read_enum(self, element: Element, schema: JsonObject) -> list[Json]:
        if element.children:
            return [
                self.read_value(_find_option_value(option), schema)
                for option in self.collect_options(element)
            ]
        text = extract_prose(self.markup, element)
        values, is_ambiguous = read_choices(text, schema)
        if is_ambiguous:
            cause = f"{quote(text)} has two kinds of separator, and is not split at its commas"
            remedy = 'Write the choices as a JSON array, such as ["a, b", "c"].'
            self.add_problem(syntax_rules.AMBIGUOUS_CHOICES, element, cause, remedy)
        return values

    def collect_options(self, element: Element) -> list[Element]:
        """Return the children of `element` that are not comments, and record the comments."""
        children = element.children or ()
        self.comments += (format_comment(child.raw) for child in children if child.tag == COMMENT)
        return [child for child in children if child.tag != COMMENT]

    def format_note(
        self, element: Element, known_tags: Collection[str], *, is_key: bool = False
    ) -> str:
        """Format `element` as a description line. If `is_key`, its tag is kept verbatim."""
        markup, tag = self.markup, element.tag
        if tag == COMMENT:
            return format_comment(element.raw)
        if tag == TEXT:
            return " ".join(element.raw.split())
        is_unknown = tag not in known_tags and tag not in _NOT_MISSPELLINGS
        if is_unknown and (intended_tag := find_closest_match(tag, known_tags, 0.85)):
            raise markup.create_typo_error(
                markup.get_original_tag(element), intended_tag, element.start
            )
        if element.children is not None and not element.raw:
            source = markup.text[element.start : element.end]
            element = element._replace(raw=source[source.find(">") + 1 : source.rfind("</")])
        text = extract_prose(markup, element)
        if text.startswith(PARAMETER.open) and not tag.startswith(dialect.RETURNS):
            raise markup.create_typo_error(
                markup.get_original_tag(element), PARAMETERS.name, element.start
            )
        if "<" in text and _NOTE_MARKUP.search(text):
            text = " ".join(_NOTE_MARKUP.sub(_replace_note_tag, text).split())
        heading = markup.get_original_tag(element) if is_key else format_label(tag)
        return f"{heading}: {text}" if text else ""

    def reject_text(self, element: Element) -> None:
        """Raise an error for the text `element` in a parameter list, unless it means "none"."""
        text = element.raw.strip()
        if dialect.NONE_PHRASE.fullmatch(text):
            return
        if PLACEHOLDER.search(text) or _EXPRESSION.match(text):
            raise TemplateError
        cause = f"{quote(text)} is among the parameters, but outside any of them"
        remedy = f"Put it in a {PARAMETER.open}, or remove it."
        raise self.markup.create_error(syntax_rules.MALFORMED_BLOCK, element, cause, remedy)

    def add_problem(self, rule: Rule, element: Element, cause: str, remedy: str) -> None:
        self.problems.append(
            rule.create_problem(self.markup.locate_element(element), cause, remedy)
        )


def _find_option_value(option: Element) -> Element:
    return next(
        (part for part in list_fields(option) if part.tag in (*dialect.VALUE, *NAME)), option
    )


def _replace_note_tag(tag: re.Match[str]) -> str:
    return f" ({tag[1].strip()}) " if tag[1] else " Error: " if tag[2] else f" {tag[3] or ''} "
