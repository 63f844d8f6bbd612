"""Dicts that share one table of keys (PEP 412), which nearly halves the memory of a small one."""

from migrate.model import JsonObject

_MAX_KEY_COUNT, _MAX_TEMPLATE_COUNT = 10, 1_000
# CPython reserves room for this many attributes, and for one fewer after each new instance.
_INITIAL_CAPACITY = 30


class KeySharer:
    """Copies dicts so that those with the same keys share them. The copies are ordinary dicts."""

    def __init__(self) -> None:
        self._templates: dict[tuple[str, ...], JsonObject] = {}

    def share_keys(self, values: JsonObject) -> JsonObject:
        """Return a dict equal to `values`, with the same order."""
        keys = tuple(values)
        if keys not in self._templates:
            if len(keys) > _MAX_KEY_COUNT or len(self._templates) >= _MAX_TEMPLATE_COUNT:
                return values
            self._templates[keys] = _create_template(keys)
        return self._templates[keys] | values


def _create_template(keys: tuple[str, ...]) -> JsonObject:
    """Return the attribute dict of an instance, since only it and its copies share their keys."""
    record_type = type("Record", (), {})
    for _ in range(_INITIAL_CAPACITY):
        attributes: JsonObject = vars(record_type())
        for key in keys:
            attributes[key] = None
    return attributes.copy()
