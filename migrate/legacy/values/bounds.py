"""JSON Schema bounds, such as `minimum`, that a definition gives as separate elements."""

from migrate.model import Json, JsonObject

_INCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


def is_bound(keyword: str, value: Json) -> bool:
    """Return whether `value` has the type that `keyword` requires."""
    return type(value) in ((bool,) if keyword == "uniqueItems" else (int, float))


def add_bound(schema: JsonObject, keyword: str, value: Json) -> bool:
    """Set `keyword` to `value` in `schema`. Return false if `value` is not a valid bound.

    In draft 4, `exclusiveMinimum` is a flag on `minimum`. The API accepts only a number for it.
    """
    if is_bound(keyword, value):
        schema[keyword] = value
    elif value is True and _INCLUSIVE.get(keyword) in schema:
        schema[keyword] = schema.pop(_INCLUSIVE[keyword])
    return keyword in schema or (value is False and keyword in _INCLUSIVE)
