"""Escape text so that it round-trips and cannot be parsed as markup of the format."""

import json
import re

from migrate.legacy import dialect
from migrate.legacy.dialect import NAMESPACE
from migrate.model import Json
from migrate.text.patterns import compile_lazily

_STRUCTURAL_TAGS = dialect.BLOCKS | dialect.ANY_DEFINITION | dialect.TOOL_NAME
# Only the closing tags of these elements can terminate a value prematurely.
_VALUE_TERMINATORS = dialect.ARGUMENTS | dialect.ARGUMENT | dialect.Tags(dialect.OUTPUT.name)
_FORMAT_TAG = compile_lazily(
    rf"<(?:/?{NAMESPACE}{_STRUCTURAL_TAGS.pattern}\b|/{NAMESPACE}{_VALUE_TERMINATORS.pattern}\b"
    rf"|{dialect.TEXT.name} json=|!\[CDATA\[)",
    re.IGNORECASE,
)
_MARKER = compile_lazily(rf"^[ \t]*{dialect.MARKER_WORD}:", re.MULTILINE)
_MARKERS = tuple(f"{word}:" for word in dialect.ROLES)
# UTF-8 cannot encode a lone surrogate, and XML also forbids the other characters.
_SURROGATE = compile_lazily("[\ud800-\udfff]")
_NON_XML_CHARACTER = compile_lazily("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_encode_json = json.JSONEncoder(ensure_ascii=False).encode


def contains_format_markup(text: str) -> bool:
    """Return whether `text` contains a tag of the format or a turn marker."""
    if "<" in text and _FORMAT_TAG.search(text):
        return True
    return ":" in text and any(map(text.__contains__, _MARKERS)) and bool(_MARKER.search(text))


def is_unwritable(text: str, *, escaped: bool) -> bool:
    """Return whether `text` has a character that storage (as XML, if `escaped`) would alter."""
    if "\r" in text:
        return True
    if escaped:
        return bool(_NON_XML_CHARACTER.search(text))
    return not text.isascii() and bool(_SURROGATE.search(text))


def format_json_literal(value: Json, *, keep_markup: bool = False) -> str:
    """Serialize `value` with `<` escaped. `keep_markup` preserves tags foreign to the format."""
    literal = _encode_json(value)
    if "<" in literal and (not keep_markup or _FORMAT_TAG.search(literal)):
        literal = literal.replace("<", "\\u003c")
    if literal.isascii():
        return literal
    return _NON_XML_CHARACTER.sub(lambda character: f"\\u{ord(character[0]):04x}", literal)


def escape_xml(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
