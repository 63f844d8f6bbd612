"""Parse the choices and the default value of a parameter."""

from contextlib import suppress
from typing import NamedTuple

from migrate.legacy.values.literals import read_literal
from migrate.legacy.values.scalars import find_scalar_reader
from migrate.legacy.values.shapes import Shape
from migrate.model import Json, JsonObject
from migrate.text.patterns import compile_lazily

_COMMA = compile_lazily(r"[,，、]")
_BAR = compile_lazily(r"[|｜\n]")
_COMMA_OR_LINE_END = compile_lazily(r"[,，、\n]")
_TRAILING_COMMA = compile_lazily(r"[,，、][ \t]*\n")


class Choices(NamedTuple):
    """The values of an `enum`. `is_ambiguous` if the text mixes two kinds of separator."""

    values: list[Json]
    is_ambiguous: bool = False


def coerce_value(text: str, schema: JsonObject) -> Json:
    """Convert `text` to the type of `schema`, or return it unchanged on a mismatch."""
    try:
        return (find_scalar_reader(schema) or Shape(schema).read)(text)
    except ValueError:
        return text


def parse_default(text: str, schema: JsonObject) -> Json:
    return None if text == "null" else coerce_value(text, schema)


def read_choices(text: str, schema: JsonObject) -> Choices:
    """Parse `text` as a list literal, or as values separated by bars, newlines or commas."""
    if (items := _parse_list_literal(text, schema)) is not None:
        return Choices(items)
    text = text.strip("[]").strip()
    # A value is more likely to contain a comma, as in "New York, NY", than a bar or a newline.
    has_bars = bool(_BAR.search(_TRAILING_COMMA.sub(",", text)))
    words = (_BAR if has_bars else _COMMA_OR_LINE_END).split(text)
    values = [coerce_value(word.strip().strip("'\""), schema) for word in words if word.strip()]
    return Choices(values, has_bars and bool(_COMMA.search(text)))


def _parse_list_literal(text: str, schema: JsonObject) -> list[Json] | None:
    if text.startswith(("'", '"')) and "\n" not in text:
        text = f"[{text}]"
    with suppress(ValueError):
        if text.startswith(("[", "(")) and isinstance(values := read_literal(text), list):
            if schema.get("type") != "string" or all(isinstance(value, str) for value in values):
                return values
            string_array = Shape({"type": "array", "items": schema})
            return list(string_array.convert_literal(read_literal(text, numerals=True)))
    return None
