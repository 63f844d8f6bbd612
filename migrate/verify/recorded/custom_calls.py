"""Parse a recorded reply whose program asked for a call syntax of its own."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from migrate.legacy.parse.elements.content import find_literal_end
from migrate.legacy.values.literals import read_literal
from migrate.legacy.values.shapes import Shape
from migrate.model import Call, Json, JsonObject
from migrate.text.patterns import compile_lazily
from migrate.verify.recorded.stated_tools import StatedTools

# The key of an input that is one unnamed value, as in LangChain's XML agent.
UNNAMED_ARGUMENT = "tool_input"

# A tag of a call or a result, in the legacy format or in a syntax of the program's own.
TOOL_SYNTAX_TAG = compile_lazily(r"(?i)</?(?:tool|function|invoke|parameters|observation)[\w-]*>")

_CALL_TAG = r"[\w-]{0,20}(?:tool|function|action|call|invoke)[\w-]{0,20}"
_CALL_START = compile_lazily(
    rf"""(?ix) <{_CALL_TAG}>[\s\[]*(?P<json>\{{)
       | (?:<{_CALL_TAG}>\s*)* (?:
           <{_CALL_TAG}>\s*(?:<name>\s*)?(?P<element>[\w.:/-]+)\s*</[\w-]+>
         | <{_CALL_TAG}(?:\s+name)?=["']?(?P<attribute>[\w.:/-]+)["']?> )"""
)
_ELEMENT_START = compile_lazily(r"""\s*<([\w.-]+)(?:(?:\s+name)?=["']?([^<>"']+)["']?)?>""")
_INPUT_TAG = compile_lazily(r"(?i)(?:\w+_)?(?:input|arguments|args|parameters|params)")
_CLOSING_TAGS = compile_lazily(r"(?:[\s\]]*</[\w-]+>)*")
_NAME_KEYS = ("name", "tool_name", "tool", "function", "action")


class CustomCall(NamedTuple):
    """The range of `call` in a text."""

    start: int
    end: int
    call: Call


def find_custom_calls(text: str, tools: StatedTools) -> Iterator[CustomCall]:
    """Yield each call in `text` that is a JSON object in a tag, or a name followed by elements."""
    native_names = {stated.original_name: name for name, stated in tools.items()}
    position = 0
    while start := _CALL_START.search(text, position):
        if start["json"]:
            position = max(find_literal_end(text, start.start("json")), start.end())
            name, arguments = _parse_json_call(text[start.start("json") : position])
        else:
            name = start["element"] or start["attribute"]
            elements, position = _parse_elements(text, start.end())
            stated = tools.get(native_names.get(name, name))
            arguments = _convert_elements(elements, Shape(stated.tool.schema if stated else {}))
        if name and (name in native_names or not tools):
            position = skip_closing_tags(text, position)
            yield CustomCall(
                start.start(), position, Call("", native_names.get(name, name), arguments)
            )


def skip_closing_tags(text: str, position: int) -> int:
    """Return the offset after the run of closing tags at `position` in `text`."""
    tags = _CLOSING_TAGS.match(text, position)
    return tags.end() if tags else position


def _parse_object(text: str) -> JsonObject | None:
    with suppress(ValueError):
        if isinstance(value := read_literal(text.strip()), dict):
            return value
    return None


def _parse_json_call(text: str) -> tuple[str, JsonObject]:
    """Return the tool's name, which is empty if `text` is no call, and the arguments."""
    body = _parse_object(text) or {}
    name = next((body[key] for key in _NAME_KEYS if isinstance(body.get(key), str)), "")
    arguments: Json = next((value for key, value in body.items() if _INPUT_TAG.fullmatch(key)), {})
    if isinstance(arguments, str):
        arguments = _parse_object(arguments) or arguments
    return name, arguments if isinstance(arguments, dict) else {UNNAMED_ARGUMENT: arguments}


def _parse_elements(text: str, position: int) -> tuple[dict[str, str], int]:
    """Return the text of each consecutive element at `position` by its name, and their end."""
    elements = {}
    while opening := _ELEMENT_START.match(text, position):
        # A stop sequence may have removed the last closing tag.
        closing = re.compile(rf"</{re.escape(opening[1])}>|\Z").search(text, opening.end())
        assert closing
        elements[opening[2] or opening[1]] = text[opening.end() : closing.start()].strip()
        position = closing.end()
        if not opening[2] and _INPUT_TAG.fullmatch(opening[1]):
            break
    return elements, position


def _convert_elements(elements: dict[str, str], shape: Shape) -> JsonObject:
    match list(elements.items()):
        case [(tag, content)] if _INPUT_TAG.fullmatch(tag) and tag not in shape.declared:
            if (literal := _parse_object(content)) is not None:
                return literal
            elements, _ = _parse_elements(content, 0)
            if content and not elements:
                only_name = next(iter(shape.declared)) if len(shape.declared) == 1 else None
                elements = {only_name or UNNAMED_ARGUMENT: content}
    return {
        name: _convert_value(text, shape.resolve_property(name)) for name, text in elements.items()
    }


def _convert_value(text: str, shape: Shape) -> Json:
    try:
        return shape.read(text)
    except ValueError:
        return text
