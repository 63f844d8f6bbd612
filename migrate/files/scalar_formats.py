"""Preserves the source text of scalars, such as `1.10` or `!ENV KEY`, through serialization."""

import io
import json
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from migrate.model import Json
from migrate.text.patterns import compile_lazily

_JSON_NUMBER = compile_lazily(
    r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|NaN|-?Infinity"
)
_CHUNK_LENGTH = 2**16


class ScalarFormats:
    """The source text of each scalar that a serializer would format differently.

    Scalars are keyed by identity, which a conversion preserves, so equal values are not affected.
    """

    def __init__(self) -> None:
        # The reference keeps the id from being reused.
        self._texts: dict[int, tuple[Json, str]] = {}

    def add(self, value: Json, text: str) -> None:
        if not _is_shared(value):
            self._texts[id(value)] = value, text

    def get_text(self, value: Json) -> str | None:
        entry = self._texts.get(id(value))
        return entry[1] if entry else None

    def parse_float(self, text: str) -> float:
        """Parse `text` for a JSON decoder's `parse_float` or `parse_constant`."""
        number = float(text)
        if repr(number) != text or "e" in text:  # Serializers format exponents differently.
            self.add(number, text)
        return number

    def parse_int(self, text: str) -> float:
        """Parse `text` for a JSON decoder's `parse_int`. Only a float can be a negative zero."""
        return self.parse_float(text) if text == "-0" else int(text)

    def format_json(self, value: Json, **style: Any) -> str:
        """Serialize `value` as `json.dumps` does with `style`, but with the original numbers."""
        return self.dump_preserving_numbers(value, partial(json.dumps, ensure_ascii=False, **style))

    def dump_preserving_numbers(self, value: Json, dump: Callable[[Json], str]) -> str:
        return (
            dump_with_scalar_texts(value, dump, self._get_number_text)
            if self._texts
            else dump(value)
        )

    def iter_json_chunks(self, value: Json) -> Iterator[str]:
        """Yield `value` as indented JSON in chunks, since expanded aliases can make it huge."""
        placeholders = _Placeholders(self._get_number_text)
        encoder = json.JSONEncoder(ensure_ascii=False, indent=2)
        buffer = io.StringIO()
        for token in encoder.iterencode(placeholders.substitute(value) if self._texts else value):
            buffer.write(token)
            if buffer.tell() > _CHUNK_LENGTH:
                yield placeholders.restore(buffer.getvalue())
                buffer = io.StringIO()
        yield placeholders.restore(buffer.getvalue())

    def _get_number_text(self, value: Json) -> str | None:
        text = self.get_text(value) if isinstance(value, float) else None
        return text if text and _JSON_NUMBER.fullmatch(text) else None


def dump_with_scalar_texts(
    value: Json, dump: Callable[[Json], str], get_text: Callable[[Json], str | None]
) -> str:
    """Serialize `value` with `dump`, but use `get_text` for each scalar where that has a text."""
    placeholders = _Placeholders(get_text)
    return placeholders.restore(dump(placeholders.substitute(value)))


class _Placeholders:
    """Replaces scalars with unique placeholder tokens during serialization."""

    def __init__(self, get_text: Callable[[Json], str | None]) -> None:
        self._get_text, self._prefix = get_text, f"x{os.urandom(8).hex()}x"
        self._texts: list[str] = []
        self._copies: dict[int, Json] = {}  # Values that aliases share stay shared.

    def substitute(self, value: Json) -> Json:
        if id(value) in self._copies:
            return self._copies[id(value)]
        if isinstance(value, dict):
            copy: Json = {key: self.substitute(member) for key, member in value.items()}
        elif isinstance(value, list):
            copy = [self.substitute(item) for item in value]
        elif (text := self._get_text(value)) is None:
            return value
        else:
            self._texts.append(text)
            return f"{self._prefix}{len(self._texts) - 1}"
        return self._copies.setdefault(id(value), copy)

    def restore(self, serialized: str) -> str:
        if not self._texts:
            return serialized
        return re.sub(
            rf'"?{self._prefix}(\d+)"?', lambda match: self._texts[int(match[1])], serialized
        )


def _is_shared(value: Json) -> bool:
    """Return whether the interpreter reuses one object for every scalar equal to `value`.

    Which values it caches differs between versions, so `value` is computed again and compared.
    """
    match value:
        case None | bool():
            return True
        case int():
            return (value + 1) - 1 is value
        case str():
            return f"{value} "[:-1] is value
    return False
