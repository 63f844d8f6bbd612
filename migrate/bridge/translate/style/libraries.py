"""Detect known libraries by their prompt, and encode values for each one's parser."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from migrate.bridge.translate.content import END_OF_TURN
from migrate.bridge.translate.style import value_writer
from migrate.bridge.translate.style.value_style import Form, ValueStyle, select_form
from migrate.bridge.translate.style.value_writer import UnwritableValueError, walk_values
from migrate.legacy.dialect import CALL, CALLS, DEFINITION, TOOL_NAME
from migrate.legacy.values.literals import read_literal
from migrate.legacy.values.shapes import Shape
from migrate.model import Json
from migrate.text.patterns import compile_lazily

_DOCUMENTED_PROMPT = compile_lazily(
    r"(?s)\s*In this environment you have access to [^\n]*\n\nYou may call them like this:\n"
    rf"{CALLS.open}\n{CALL.open}\n{TOOL_NAME.open}\$TOOL_NAME{TOOL_NAME.close}\n<parameters>\n"
    rf"<\$PARAMETER_NAME>\$PARAMETER_VALUE</\$PARAMETER_NAME>\n\.\.\.\n</parameters>\n{CALL.close}"
    rf"\n{CALLS.close}\n\nHere are the tools available:\n<tools>\n{DEFINITION.open}\n"
)
_DEFINITION_HEAD = rf"(?s){DEFINITION.open}\n{TOOL_NAME.open}[^<]*{TOOL_NAME.close}\n<description>"
_BLOCK_DESCRIPTION = compile_lazily(rf"{_DEFINITION_HEAD}\n")
_INLINE_DESCRIPTION = compile_lazily(rf"{_DEFINITION_HEAD}(?!\n).*</description>\n<parameters>\n")
_PARAMETER_TYPE = compile_lazily(
    r"<parameter>\n<name>[^<]*</name>\n<type>([^<]*)</type>\n<description>"
)
_PYTHON_TYPE = compile_lazily(r"str|int|float|bool|list|dict")
_SCHEMA_TYPE = compile_lazily(r"string|integer|number|boolean|array|object|null|\{.*\}")
_INSTRUCTOR_DESCRIPTION = "This is the function that must be used to construct the response."
_MIRASCOPE_RULES = compile_lazily(
    r"(?s)(?:Make sure to include all parameters in the tool schema when requested\.\n)?"
    r"If you want to call multiple tools, .{,1500}? dictionary elements with <entry> as "
    r"necessary\.\nDO NOT FORGET THESE TAGS\.[^\n]*\n"
)
_DEFINITION_LIST = compile_lazily(rf"""(?m)(?<=<tools>\n)\[["']{DEFINITION.open}.*\]$""")

_XML_NAME = compile_lazily(r"[A-Za-z_][A-Za-z0-9_.-]*")
# XML forbids these characters, or changes them as it does a carriage return.
_NON_XML_CHARACTER = compile_lazily(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class Library(NamedTuple):
    """A library whose parser reads values in `style`.

    `encode` returns what must be written for the parser to yield a given argument, or raises
    `UnwritableValueError`. `decode` inverts it for the text of an argument in a later request.
    `option` names it in `--values`, and is set if a handwritten prompt can have its fingerprint.
    """

    name: str
    style: ValueStyle
    encode: Callable[[Json, Shape], Json]
    decode: Callable[[str, Shape], str] | None = None
    option: str = ""


def select_library(detected: Library | None, forms: Sequence[str]) -> Library | None:
    """Return the library that the `--values` `forms` name, or `detected` unless they exclude it."""
    for library in (_LANGCHAIN, _TOOL_USE_PACKAGE):
        if library.option in forms:
            return library._replace(option="")
    is_compatible = detected and select_form(forms) in (None, detected.style.arrays)
    return detected if is_compatible and "plain" not in forms else None


def detect_library(system: str, definitions: Sequence[str], stops: Sequence[str]) -> Library | None:
    """Return the library whose fingerprint `system`, its `definitions` and `stops` have."""
    if _MIRASCOPE_RULES.search(system):
        return _MIRASCOPE
    if any(_INSTRUCTOR_DESCRIPTION in definition for definition in definitions):
        return _INSTRUCTOR
    # Many programs copy the documented prompt, so the layout and the stop sequences must match too.
    if not _DOCUMENTED_PROMPT.match(system):
        return None
    if list(stops) == [CALLS.close, END_OF_TURN] and system.rstrip().endswith("</tools>"):
        is_match = _have_layout(definitions, _BLOCK_DESCRIPTION, _PYTHON_TYPE)
        return _TOOL_USE_PACKAGE if is_match else None
    if not any(stop.startswith("</") for stop in stops):
        is_match = _have_layout(definitions, _INLINE_DESCRIPTION, _SCHEMA_TYPE)
        return _LANGCHAIN if is_match else None
    return None


def normalize_system(system: str) -> str:
    """Return `system` without what Mirascope adds to the documented format.

    Its rules would ask a native model for XML values, and it prints definitions as a Python list.
    """
    system = _MIRASCOPE_RULES.sub("", system, count=1)
    if match := _DEFINITION_LIST.search(system):
        with suppress(ValueError):
            definitions = read_literal(match[0])
            if isinstance(definitions, list):
                expanded = "\n".join(map(str, definitions))
                return system[: match.start()] + expanded + system[match.end() :]
    return system


def _have_layout(
    definitions: Sequence[str], head: re.Pattern[str], type_name: re.Pattern[str]
) -> bool:
    for definition in definitions:
        types = _PARAMETER_TYPE.findall(definition)
        is_regular = head.match(definition) and len(types) == definition.count("<parameter>")
        if not is_regular or not all(map(type_name.fullmatch, types)):
            return False
    return True


def _encode_for_builtins(value: Json, shape: Shape) -> Json:
    """Encode `value` for a parser that calls `ast.literal_eval`, or the type's constructor."""
    if shape.is_container and not isinstance(value, str):
        return repr(value).replace("<", r"\x3c")
    if value is None:
        raise UnwritableValueError("null")
    if "<" in str(value):
        raise UnwritableValueError("a string with '<'")
    return "" if value is False and "boolean" in shape.kinds else value  # bool("False") is True.


def _decode_for_builtins(text: str, shape: Shape) -> str:
    return "False" if not text and "boolean" in shape.kinds else text


def _encode_for_langchain(value: Json, shape: Shape) -> Json:
    """Check `value` for a parser that groups repeated elements, and then corrects by type."""
    is_array = isinstance(shape.schema, dict) and shape.schema.get("type") == "array"
    # It wraps the only item of a declared array in a list, unless that item has a single child.
    has_one_item = is_array and isinstance(value, list) and len(value) == 1
    content = value[0] if has_one_item else value
    if has_one_item and isinstance(content, dict) and len(content) == 1:
        raise UnwritableValueError("an array whose only item has only one property")
    for member in walk_values(content):
        _check_element(member)
        if member is None:
            raise UnwritableValueError("null")
    return value


def _encode_for_xmltodict(value: Json, shape: Shape) -> Json:
    """Check `value` for xmltodict, which strips text and reads an empty element as `None`."""
    for member in walk_values(value):
        _check_element(member)
        if isinstance(member, str) and (not member or member != member.strip()):
            raise UnwritableValueError("an empty string, or one with whitespace at either end")
    return value


def _check_element(value: Json) -> None:
    """Reject a `value` that is lost when a parser turns XML into dictionaries with no schema."""
    match value:
        case []:
            raise UnwritableValueError("an empty array")
        case [_]:
            raise UnwritableValueError("an array with one item")
        case dict() if not value:
            raise UnwritableValueError("an empty object")
        case dict() if not all(map(_XML_NAME.fullmatch, value)):
            raise UnwritableValueError("an object with a key that is not an XML name")
        case str() if "]]>" in value:
            raise UnwritableValueError("a string with ']]>'")
        case str() if _NON_XML_CHARACTER.search(value):
            raise UnwritableValueError("a string with a carriage return or a control character")


def _encode_for_mirascope(value: Json, shape: Shape) -> Json:
    """Encode `value` for a parser that deletes backslashes, and tries each text as JSON.

    It parses the `repr` of the reply, in which a non-printable character has a backslash too.
    """
    is_plain = isinstance(value, str) and value == value.strip() and not _is_json(value)
    text = value if is_plain else value_writer.encode_json(value)
    if text.isprintable() and "\\" not in text:
        return text
    if isinstance(value, list):
        return [_encode_for_mirascope(item, shape) for item in value]
    if not isinstance(value, dict):
        raise UnwritableValueError("a string with a line break, a backslash or outer quotes")
    if list(value) in (["item"], ["entry"]) or not all(map(_XML_NAME.fullmatch, value)):
        raise UnwritableValueError("an object with these keys and a string with quotes")
    return {key: _encode_for_mirascope(member, shape) for key, member in value.items()}


def _decode_for_mirascope(text: str, shape: Shape) -> str:
    is_quoted = "string" in shape.kinds and text.startswith('"') and _is_json(text)
    return str(json.loads(text)) if is_quoted else text


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError, RecursionError:
        return False
    return True


_GROUPED_XML = ValueStyle(Form.REPEATED, Form.ELEMENTS, has_cdata=True)
_LANGCHAIN = Library(
    "LangChain's ChatAnthropicTools", _GROUPED_XML, _encode_for_langchain, option="langchain"
)
_INSTRUCTOR = Library("instructor", _GROUPED_XML, _encode_for_xmltodict)
_MIRASCOPE = Library(
    "Mirascope",
    ValueStyle(Form.ITEMS, Form.ELEMENTS, has_cdata=True),
    _encode_for_mirascope,
    _decode_for_mirascope,
)
_TOOL_USE_PACKAGE = Library(
    "tool_use_package",
    ValueStyle(Form.PYTHON, Form.PYTHON, has_python_booleans=True),
    _encode_for_builtins,
    _decode_for_builtins,
    option="tool_use_package",
)
