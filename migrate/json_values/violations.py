"""The `SchemaViolation` type and its messages."""

import json
from typing import NamedTuple

from migrate.findings.positions import JsonPath
from migrate.model import Json

_MAX_VALUE_LENGTH = 80
_MESSAGES = {
    "type": "{value} is not of type {expected}",
    "enum": "{value} is not one of {expected}",
    "const": "{value} is not {expected}",
    "required": "{key} is a required property",
    "dependentRequired": "{value} lacks a property that another one requires",
    "additionalProperties": "{key} is not an allowed property",
    "pattern": "{value} does not match {expected}",
    "minimum": "{value} is less than the minimum of {expected}",
    "maximum": "{value} is greater than the maximum of {expected}",
    "exclusiveMinimum": "{value} is not greater than {expected}",
    "exclusiveMaximum": "{value} is not less than {expected}",
    "multipleOf": "{value} is not a multiple of {expected}",
    "minLength": "{value} is shorter than the minimum length of {expected}",
    "maxLength": "{value} is longer than the maximum length of {expected}",
    "minItems": "{value} has fewer items than the minimum of {expected}",
    "maxItems": "{value} has more items than the maximum of {expected}",
    "minProperties": "{value} has fewer properties than the minimum of {expected}",
    "maxProperties": "{value} has more properties than the maximum of {expected}",
    "uniqueItems": "{value} has the same item twice",
    "oneOf": "{value} matches more than one choice of oneOf",
    "false": "{value} is not allowed here",
    "": "{value} does not satisfy the schema",
}


class SchemaViolation(NamedTuple):
    """The failure of the `value` at `path` to satisfy `keyword`, whose argument is `expected`.

    For `required` and `additionalProperties`, `key` is the property and `path` leads to its object;
    for the latter, `expected` lists the declared properties. `keyword` is empty if the step budget
    ran out.
    """

    path: JsonPath
    value: Json
    keyword: str = ""
    expected: Json = None
    key: str = ""

    @property
    def message(self) -> str:
        template = _MESSAGES.get(self.keyword, "{value} does not satisfy {keyword}")
        is_union = self.keyword == "type" and isinstance(self.expected, list)
        expected = (
            " or ".join(map(_format_value, self.expected))
            if is_union
            else _format_value(self.expected)
        )
        value, key = _format_value(self.value), _format_value(self.key)
        return template.format(value=value, expected=expected, key=key, keyword=self.keyword)

    def __str__(self) -> str:
        path_text = _truncate_middle(".".join(map(str, self.path)))
        return f"{path_text}: {self.message}" if self.path else self.message


def _format_value(value: Json) -> str:
    return _truncate_middle(json.dumps(value, ensure_ascii=False, default=str))


def _truncate_middle(text: str) -> str:
    half = _MAX_VALUE_LENGTH // 2
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:half]}…{text[-half:]}"
