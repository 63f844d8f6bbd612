"""Parsers for numbers, booleans and null, which raise `ValueError` on a type mismatch."""

import math
from collections.abc import Callable
lazy from decimal import Decimal

from migrate.model import Json
from migrate.text.patterns import compile_lazily

type Reader = Callable[[str], Json]

NULLS = ("", "null", "None")
_DECIMAL = compile_lazily(r"[+-]?(?:[0-9]+(\.[0-9]*)?|(\.[0-9]+))([eE][+-]?[0-9]{1,9})?")
_BOOLEANS = {"true": True, "false": False}
INDIRECT_KEYWORDS = frozenset({"$ref", "allOf", "anyOf", "oneOf", "enum", "const"})
_MAX_FLOAT_DIGITS = 300
_MAX_INTEGER_DIGITS = 4000  # Below Python's limit for converting an integer to a string.


def read_integer(text: str) -> int:
    if text.isdigit() and text.isascii() and len(text) < _MAX_INTEGER_DIGITS:
        return int(text)
    if decimal := _DECIMAL.fullmatch(text.strip()):
        if decimal.lastindex is None and len(text) < _MAX_INTEGER_DIGITS:
            return int(decimal[0])
        number = Decimal(decimal[0])
        if number.adjusted() < _MAX_INTEGER_DIGITS and number == number.to_integral_value():
            return int(number)
    raise ValueError(text)


def read_number(text: str) -> float:
    if text.replace(".", "", 1).isdigit() and text.isascii() and len(text) < _MAX_FLOAT_DIGITS:
        return float(text) if "." in text else int(text)
    if decimal := _DECIMAL.fullmatch(text.strip()):
        if decimal.lastindex is None:
            return read_integer(text)
        if math.isfinite(number := float(decimal[0])):
            return number
    raise ValueError(text)


def read_boolean(text: str) -> bool:
    if (value := _BOOLEANS.get(text.strip().lower())) is None:
        raise ValueError(text)
    return value


def read_null(text: str) -> None:
    if text.strip() not in NULLS:
        raise ValueError(text)


# In the order in which the members of a union are tried.
SCALAR_READERS: dict[str, Reader] = {
    "null": read_null,
    "boolean": read_boolean,
    "integer": read_integer,
    "number": read_number,
    "string": str,
}


def find_scalar_reader(schema: Json) -> Reader | None:
    """Return the parser if `schema` has a single scalar type, which avoids building a `Shape`."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if not isinstance(kind, str) or not (kind == "string" or INDIRECT_KEYWORDS.isdisjoint(schema)):
        return None
    return SCALAR_READERS.get(kind)
