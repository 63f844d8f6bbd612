"""A tool's argument types, prepared once for parsing its calls."""

import re
from collections.abc import Callable
from functools import cached_property

from migrate.legacy.dialect import ARGUMENT, ARGUMENTS, CALL, EARLIER_CALL
from migrate.legacy.values.scalars import Reader, find_scalar_reader
from migrate.model import Json
lazy from migrate.legacy.values.shapes import Shape

_ARGUMENT_ENDS = frozenset({*ARGUMENT, *(f"/{tag}" for tag in ARGUMENTS | CALL | EARLIER_CALL)})
_COMBINERS = frozenset({"$ref", "allOf", "anyOf", "oneOf"})


class Signature:
    """A tool's name, and a parser for each of its arguments.

    `renamed` maps the original argument names of a definition to their current names.
    """

    def __init__(self, name: str, schema: Json, renamed: dict[str, str] | None = None) -> None:
        self.name, self.renamed, self._schema = name, renamed or {}, schema
        is_flat = isinstance(schema, dict) and _COMBINERS.isdisjoint(schema)
        properties = schema.get("properties") if is_flat else None
        if not isinstance(properties, dict):
            properties = dict.fromkeys(self.shape.declared)
        self.readers: dict[str, Reader] = {
            argument: find_scalar_reader(member) or self.shape.resolve_property(argument).read
            for argument, member in properties.items()
        }

    @cached_property
    def shape(self) -> Shape:
        return Shape(self._schema)

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of the arguments, before and after renaming."""
        return frozenset({*self.readers, *self.renamed})

    @cached_property
    def following_tags(self) -> frozenset[str]:
        """The tags that may follow an argument. Closing tags include the slash."""
        return _ARGUMENT_ENDS | self.names

    def resolve_argument(self, raw_name: str) -> str:
        """Return the declared argument that `raw_name` refers to, or else `raw_name`."""
        if raw_name in self.readers or not self.readers:
            return raw_name
        if raw_name in self.renamed:
            return self.renamed[raw_name]
        normalized = normalize_name(raw_name)
        return next((name for name in self.readers if normalize_name(name) == normalized), raw_name)


type Signatures = Callable[[str], Signature | None]

UNDEFINED = Signature("", {"properties": {}})


def normalize_name(name: str) -> str:
    """Normalize the punctuation and letter case of `name`, for comparison."""
    return re.sub(r"[^\w-]", "_", name).lower()


def find_no_signature(name: str) -> None:
    """Return `None` for every `name`, to scan a text before its tools are known."""
