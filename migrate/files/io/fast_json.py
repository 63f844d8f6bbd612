"""JSON serialization with msgspec, which is several times faster than `json.dumps`.

Importing it takes milliseconds, so it is only for bulk work. It formats exponents differently and
`NaN` as `null`, so a file's numbers must go through `ScalarFormats`.
"""

import json

import msgspec

from migrate.model import Json


def format_json_fast(value: Json, *, indent: int | None) -> str:
    """Format `value` as `json.dumps` does with `indent`. Lone surrogates are not escaped."""
    if (encoded := _try_encode(value)) is None:
        return json.dumps(value, ensure_ascii=False, indent=indent)
    return msgspec.json.format(encoded, indent=indent or 0).decode()


def format_utf8_safe_json(value: Json) -> str:
    """Format `value` as one line of JSON, with lone surrogates escaped."""
    encoded = _try_encode(value)
    return json.dumps(value) if encoded is None else encoded.decode()


def _try_encode(value: Json) -> bytes | None:
    """Encode `value`, or return `None` if it has a lone surrogate, which msgspec rejects."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return None
