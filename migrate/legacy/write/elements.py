"""Serialize single elements, as plain text if that round-trips and otherwise as JSON."""

from migrate.legacy.dialect import JSON_ATTRIBUTE, NAMESPACE
from migrate.legacy.escapes import (
    contains_format_markup,
    escape_xml,
    format_json_literal,
    is_unwritable,
)
from migrate.legacy.parse.calls.arguments import LEADING_TYPE_TAG
from migrate.model import Json
from migrate.templates import is_placeholder_name
from migrate.text.patterns import compile_lazily

_TAG_NAME = compile_lazily(rf"</?{NAMESPACE}([^\s<>/]*)")


class ElementWriter:
    """A serializer for elements, which uses XML entities if `escaped`."""

    def __init__(self, *, escaped: bool) -> None:
        self.escaped = escaped

    def is_plain(self, tag: str, text: str) -> bool:
        """Return whether `text` can be the content of `tag` without JSON encoding."""
        if text.isidentifier():  # Most names and many values.
            return True
        if is_unwritable(text, escaped=self.escaped) or contains_format_markup(text):
            return False
        if self.escaped or "<" not in text:
            return True
        return tag.lower() not in _TAG_NAME.findall(text.lower()) and not LEADING_TYPE_TAG.match(
            text
        )

    def format_name(self, tag: str, name: str) -> str:
        """Serialize `name` in `tag`, as JSON if it resembles a placeholder."""
        format_element = self.format_json if is_placeholder_name(name) else self.format_inline
        return format_element(tag, name)

    def format_inline(self, tag: str, text: str) -> str:
        """Serialize `text` in a `tag` whose content the parser strips."""
        if text and text == text.strip() and self.is_plain(tag, text):
            return f"<{tag}>{self.escape_entities(text)}</{tag}>"
        return self.format_json(tag, text)

    def format_text(self, tag: str, text: str, *, is_multiline: bool = False) -> str:
        """Serialize `text` in `tag` so that it round-trips exactly."""
        if not self.is_plain(tag, text):
            return self.format_json(tag, text)
        layout = "\n" if is_multiline or "\n" in text else ""
        return f"<{tag}>{layout}{self.escape_entities(text)}{layout}</{tag}>"

    def format_data(self, tag: str, value: Json) -> str:
        """Serialize `value` in a `tag` whose content is always parsed as JSON."""
        return self.format_text(tag, self.format_literal(tag, value))

    def format_literal(self, tag: str, value: Json) -> str:
        """Return `value` as a JSON literal, with its markup unescaped if `tag` allows that."""
        literal = format_json_literal(value, keep_markup=True)
        return (
            literal
            if "<" not in literal or self.is_plain(tag, literal)
            else format_json_literal(value)
        )

    def format_json(self, tag: str, value: Json) -> str:
        """Serialize any `value` in `tag` with the `json="true"` attribute."""
        return f"<{tag} {JSON_ATTRIBUTE}>{self.escape_entities(format_json_literal(value))}</{tag}>"

    def escape_entities(self, text: str) -> str:
        return escape_xml(text) if self.escaped else text
