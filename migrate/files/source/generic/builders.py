"""Extracts builder tools from JSON-like literals.

Examples: `{name: "a"}` in JavaScript and Ruby, `["name" => "a"]` in PHP, `build("a", "…", […])`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from migrate.files.source.builder_tools import (
    DESCRIPTION_KEYS,
    NAME_KEYS,
    PARAMETERS_KEYS,
    BuilderTool,
    is_parameter_list,
)
from migrate.files.source.generic.escapes import UnreadableStringError
from migrate.files.source.generic.expressions import ExpressionEvaluator
from migrate.files.source.generic.literals import LiteralTable
from migrate.model import Json
from migrate.text.patterns import compile_lazily

_TOKEN = compile_lazily(r"-?\d+(?:\.\d+)?\b|\w+|=>|\S")
# An argument that is a list of containers.
_NESTED_CONTAINER = compile_lazily(r",\s*[\[{](?:[^\[\]{}]*,)?\s*[\[{]")
_KEYWORD_VALUES = {"true": True, "false": False, "null": None, "nil": None, "none": None}
_KEY_SEPARATORS = (":", "=>", "=")
_NAME_KEY, _DESCRIPTION_KEY, _PARAMETERS_KEY = (
    compile_lazily(rf"""(?:{"|".join(keys)})["'`]?\s*[:=]""")
    for keys in (NAME_KEYS, DESCRIPTION_KEYS, PARAMETERS_KEYS)
)
_MAX_DEPTH, _MAX_ITEM_COUNT = 50, 10_000
_UNKNOWN: Json = sentinel("_UNKNOWN")


class _Value(NamedTuple):
    """A parsed string or container, as opposed to a code token."""

    data: Json


class _Container:
    """The items between a pair of brackets, each as a list of tokens."""

    def __init__(self, bracket: str, first_tool_index: int) -> None:
        self.bracket, self.first_tool_index = bracket, first_tool_index
        self.items: list[list[str | _Value]] = [[]]
        self.offset: int | None = None

    def start_item(self) -> None:
        """Start a new item. Discard the items past `_MAX_ITEM_COUNT`, since no tool has so many."""
        if len(self.items) > _MAX_ITEM_COUNT:
            self.items = [[_Value(_UNKNOWN)]]
        self.items.append([])

    def build_value(self) -> Json:
        items = [item for item in self.items if item]
        keys = list(map(_parse_key, items))
        if items and None not in keys:
            pairs = zip(keys, items, strict=True)
            return {key: _parse_value(item[3 if item[0] == ":" else 2 :]) for key, item in pairs}
        return list(map(_parse_value, items))


def iter_name_keys(text: str) -> Iterator[int]:
    """Yield the offsets in `text` of the keys that may name a tool or one of its parameters."""
    return (key.start() for key in _NAME_KEY.finditer(text))


def may_define_tool(code: str) -> bool:
    """Return whether `code`, which has a name key, has the other parts of a tool."""
    has_keys = _DESCRIPTION_KEY.search(code) and _PARAMETERS_KEY.search(code)
    return bool(has_keys or _NESTED_CONTAINER.search(code))


def find_builder_tools(
    expressions: ExpressionEvaluator, literals: LiteralTable
) -> list[BuilderTool]:
    """Return the tools in `expressions`, each at the offset of its first string literal."""
    tools: list[BuilderTool] = []
    stack = [_Container("", 0)]
    for token, offset in _iter_tokens(expressions, literals):
        container = stack[-1]
        if token in ("(", "[", "{"):
            stack.append(_Container(str(token), len(tools)))
        elif token in (")", "]", "}") and stack[1:]:
            data = stack.pop().build_value()
            if container.offset is not None and (tool := _parse_tool(data, container)):
                # A parameter with nested parameters also matches, so replace the inner matches.
                tools[container.first_tool_index :] = [tool]
            is_data = container.bracket != "(" and len(stack) < _MAX_DEPTH
            stack[-1].items[-1].append(_Value(data if is_data else _UNKNOWN))
        elif token == ",":
            container.start_item()
        else:
            container.items[-1].append(token)
            container.offset = offset if container.offset is None else container.offset
    return tools


def _iter_tokens(
    expressions: ExpressionEvaluator, literals: LiteralTable
) -> Iterator[tuple[str | _Value, int | None]]:
    parts: list[str] = []
    for index, code in enumerate(expressions.code):
        is_last = index == len(literals)
        if is_last or not (parts and expressions.is_concatenation(code)):
            if parts:
                text = _UNKNOWN if _UNKNOWN in parts else "".join(parts)
                yield _Value(text), literals[index - len(parts)].start
            yield from ((token, None) for token in _TOKEN.findall(code))
            parts = []
        if not is_last:
            parts.append(_decode_text(expressions, index))


def _decode_text(expressions: ExpressionEvaluator, index: int) -> Json:
    try:
        return expressions.decode_literal(index).text
    except UnreadableStringError:
        return _UNKNOWN


def _parse_key(item: list[str | _Value]) -> str | None:
    key, separator, *_ = (*item[item[0] == ":" :], "", "")  # Ruby's symbols start with a colon.
    name = key.data if isinstance(key, _Value) else key
    return name if separator in _KEY_SEPARATORS and isinstance(name, str) else None


def _parse_value(tokens: list[str | _Value]) -> Json:
    match tokens:
        case [_Value(data)] | [_Value(data), "as", "const"] | [_Value(data), ".", "freeze"]:
            return data
        case [str(word)] if word.lower() in _KEYWORD_VALUES:
            return _KEYWORD_VALUES[word.lower()]
        case [str(number)] if (
            len(number) < 20 and number.lstrip("-").replace(".", "", 1).isdecimal()
        ):
            return float(number) if "." in number else int(number)
    return _UNKNOWN


def _parse_tool(data: Json, container: _Container) -> BuilderTool | None:
    if isinstance(data, dict):
        data = [
            next((data[key] for key in keys if key in data), None)
            for keys in (NAME_KEYS, DESCRIPTION_KEYS, PARAMETERS_KEYS)
        ]
    elif container.bracket != "(" or len(data) < 3 or not _has_parameters(data[2]):
        return None
    name, description, parameters, *_ = data
    if not isinstance(name, str) or description is None:
        return None
    if not (parameters is _UNKNOWN or parameters == [] or _has_parameters(parameters)):
        return None
    if _is_static([description, parameters]):
        return BuilderTool(container.offset or 0, name, str(description), parameters)
    return BuilderTool(container.offset or 0, name)


def _has_parameters(data: Json) -> bool:
    """Return whether `data` is a list of parameters, some of which may be computed."""
    static_items = [item for item in data if item is not _UNKNOWN] if isinstance(data, list) else []
    return bool(static_items) and is_parameter_list(static_items)


def _is_static(data: Json) -> bool:
    if isinstance(data, (list, dict)):
        return all(map(_is_static, data.values() if isinstance(data, dict) else data))
    return data is not _UNKNOWN
