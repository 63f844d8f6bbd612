"""Parse JSON literals, Python literals and argument lists, without evaluating code."""

import json
import math
import re
lazy import ast

from migrate.json_values.limits import MAX_DEPTH, is_too_deep
from migrate.json_values.values import build_unique_object
from migrate.model import Json
from migrate.text.patterns import compile_lazily


class Numeral:
    """A number with its source digits, for conversion to a string without reformatting."""

    __slots__ = ("digits", "value")

    def __init__(self, digits: str, value: float) -> None:
        self.digits, self.value = digits, value


def _parse_finite_float(digits: str | float) -> float:
    number = float(digits)
    if not math.isfinite(number):
        raise ValueError(f"{digits} is not a JSON number")
    return number


# Models write line breaks inside strings, hence `strict=False`.
_DECODER = json.JSONDecoder(
    parse_float=_parse_finite_float,
    parse_constant=_parse_finite_float,
    object_pairs_hook=build_unique_object,
    strict=False,
)
_NUMERAL_DECODER = json.JSONDecoder(
    parse_float=lambda digits: Numeral(digits, _parse_finite_float(digits)),
    parse_int=lambda digits: Numeral(digits, int(digits)),
    parse_constant=_parse_finite_float,
    object_pairs_hook=build_unique_object,
    strict=False,
)

_TOKEN = compile_lazily(
    r'''(?s)(?P<prefix>\b\w+|)(?P<string>"""(?:[^\\]|\\.)*?(?:"""|\Z)|'\''(?:[^\\]|\\.)*?(?:'\''|\Z)'''
    r"""|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?)"""
    r"|#[^\n]*|(?P<number>\.?\d(?:[eE][+-]|[\w.])*)|\w+"
)
_STRING_FOLLOWS = compile_lazily(r"""\s*\w?["']""")
_NUMBER = compile_lazily(r"[\d_.]+(?:[eE][+-]?\d+)?|0[xX][\da-fA-F_]+|0[oObB][\d_]+")
_ESCAPE = compile_lazily(r"""(?s)\\(?:([4-7][0-7]{2})|[\n\r\\'"abfnrtv0-7xNuU]|(.))""")
_JSON_CONSTANTS = {"true": True, "false": False, "null": None}


def read_json(text: str, *, numerals: bool = False) -> Json:
    """Parse `text` as JSON or raise `ValueError`. If `numerals`, numbers become `Numeral`s."""
    text = text.strip()
    try:
        value, end = (_NUMERAL_DECODER if numerals else _DECODER).raw_decode(text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if end < len(text) or (end > 2 * MAX_DEPTH and is_too_deep(value)):
        raise ValueError(f"expected one JSON value, nested at most {MAX_DEPTH} levels deep")
    return value


def read_literal(text: str, *, numerals: bool = False) -> Json:
    """Parse `text` as a JSON or Python literal, or raise `ValueError`."""
    try:
        return read_json(text, numerals=numerals)
    except json.JSONDecodeError:
        expression = _Expression(text, numerals=numerals)
        return expression.convert_node(expression.tree)


def read_arguments(text: str) -> tuple[list[Json], list[tuple[str, Json]]]:
    """Parse a `text` such as `(1, b=2)` into positional and keyword values, with `Numeral`s."""
    expression = _Expression(f"f{text.strip()}", numerals=True)
    call = expression.tree
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise ValueError("it is not one call")
    if not all(keyword.arg for keyword in call.keywords):
        raise ValueError("an argument has no name")
    keywords = [
        (keyword.arg or "", expression.convert_node(keyword.value)) for keyword in call.keywords
    ]
    return [*map(expression.convert_node, call.args)], keywords


class _Expression:
    """A parsed Python expression whose literal nodes can be converted to JSON values."""

    def __init__(self, text: str, *, numerals: bool) -> None:
        source = _TOKEN.sub(_normalize_token, text.strip())
        try:
            self.tree = ast.parse(source, mode="eval").body
        except SyntaxError, MemoryError, RecursionError:
            raise ValueError("it is not valid syntax") from None
        self._lines = source.encode().splitlines() if numerals else None

    def convert_node(self, node: ast.expr | None) -> Json:
        match node:
            case ast.List(items) | ast.Tuple(items):
                return [*map(self.convert_node, items)]
            case ast.Dict(keys, values):
                names = [*map(self.convert_node, keys)]
                if all(isinstance(name, str) for name in names):
                    return build_unique_object(
                        [*zip(names, map(self.convert_node, values), strict=True)]
                    )
            case ast.Constant(str() | bool() | None as constant):
                return constant
            case ast.Name(name) if name in _JSON_CONSTANTS:
                return _JSON_CONSTANTS[name]
            case ast.Constant() | ast.UnaryOp(ast.UAdd() | ast.USub(), ast.Constant()):
                return self._convert_number(node, ast.literal_eval(node))
        raise ValueError("a value is not a literal that JSON has")

    def _convert_number(self, node: ast.expr, number: object) -> Json:
        if not isinstance(number, (int, float)):
            raise ValueError("a value is not a literal that JSON has")
        number = _parse_finite_float(number) if isinstance(number, float) else number
        if self._lines is None:
            return number
        line = self._lines[node.lineno - 1]
        return Numeral(line[node.col_offset : node.end_col_offset].decode(), number)


def _normalize_token(token: re.Match[str]) -> str:
    """Validate `token`, and rewrite it so that Python's parser emits no warning.

    Suppressing warnings instead would change process-wide state.
    """
    if token["number"] and not _NUMBER.fullmatch(token["number"]):
        raise ValueError("it is not valid syntax")
    if token["string"] is None:
        return token[0]
    # Python would concatenate adjacent strings.
    if _STRING_FOLLOWS.match(token.string, token.end()):
        raise ValueError("a comma is missing")
    if token["prefix"].lower() == "r":
        return token[0]
    if token["prefix"].lower() not in ("", "u"):
        raise ValueError("a value is not a literal that JSON has")
    return _ESCAPE.sub(_normalize_escape, token[0])


def _normalize_escape(escape: re.Match[str]) -> str:
    if escape[1]:
        return f"\\u{int(escape[1], 8):04x}"
    return f"\\{escape[0]}" if escape[2] else escape[0]
