"""Serialize one argument's value as the content of its element, in a given style."""

import json
from collections.abc import Iterator

from migrate.bridge.translate.style.value_style import Form, ValueStyle
from migrate.findings import quote
from migrate.legacy import dialect
from migrate.model import Json
from migrate.text.patterns import compile_lazily

FORMAT_TAGS = frozenset(dialect.CALLS | dialect.CALL | dialect.TOOL_NAME | dialect.RESULTS)
_TAG_NAME = compile_lazily(r"[\w.:-]+")
encode_json = json.JSONEncoder(ensure_ascii=False).encode


class UnknownFormError(Exception):
    """The style has no form for a value. The message is its kind, such as "an array"."""


class UnwritableValueError(Exception):
    """The program's parser would misread a value. The message describes the value."""


def write_contents(value: Json, style: ValueStyle) -> list[str]:
    """Return the content of each element that `value` needs: one, unless its tag is repeated."""
    if not isinstance(value, list) or style.arrays is not Form.REPEATED:
        return [_write_content(value, style)]
    if not value:
        raise UnwritableValueError("an empty array")
    return [_write_content(item, style) for item in value]


def walk_values(value: Json) -> Iterator[Json]:
    """Yield `value` and every value nested in it."""
    yield value
    if isinstance(value, (dict, list)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from walk_values(member)


def write_element(tag: str, content: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{content}</{tag}>"


def is_safe_name(name: str) -> bool:
    """Return whether the undeclared `name` can't be parsed as the markup of a call."""
    is_reserved = name.rpartition(":")[2].lower() in FORMAT_TAGS.union(dialect.ARGUMENTS)
    return not is_reserved and bool(_TAG_NAME.fullmatch(name))


def _write_content(value: Json, style: ValueStyle) -> str:
    if value is None:
        return ""  # XML libraries read this as no value, and `null` as text.
    if isinstance(value, str):
        return _write_text(value, style)
    if not isinstance(value, (list, dict)):
        is_python = isinstance(value, bool) and style.has_python_booleans
        return str(value) if is_python else encode_json(value)
    match style.arrays if isinstance(value, list) else style.objects:
        case None:
            raise UnknownFormError("an array" if isinstance(value, list) else "an object")
        case Form.JSON:
            return _write_text(encode_json(value), style)
        case Form.PYTHON:
            return _write_text(repr(value), style)
        case Form.REPEATED:
            raise UnwritableValueError("an array directly inside an array")
    members = (
        value.items()
        if isinstance(value, dict)
        else [(style.item_tag, element) for element in value]
    )
    lines = []
    for name, member in members:
        if not is_safe_name(name):
            raise UnwritableValueError(f"an object with the key {quote(name)}")
        lines += [write_element(name, content) for content in write_contents(member, style)]
    return "\n".join(["", *lines, ""]) if lines else ""


def _write_text(text: str, style: ValueStyle) -> str:
    is_wrapped = style.has_cdata and ("<" in text or "&" in text)
    return f"<![CDATA[{text}]]>" if is_wrapped else text
