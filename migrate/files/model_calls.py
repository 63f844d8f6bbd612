"""Static information about a program's calls of a model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from migrate.text.source_map import Locator


class Reference(NamedTuple):
    """A value that a call takes from another file, and the `offset` of its use.

    It is either `name`, imported from the module `origin`, or the path `origin` if `name` is
    `None`.
    """

    origin: str
    name: str | None
    offset: int

    def map_offsets(self, outer: Locator) -> Reference:
        return self._replace(offset=outer(self.offset))


class ModelCall(NamedTuple):
    """The static information about one call of a model. Every integer is a file offset.

    `keys` has the request's keys. `model` is `None` if this file doesn't determine it. `prefill`
    locates a final assistant turn. `may_have_tools` is true if the call has `tools` or unknown
    keys.
    """

    keys: Mapping[str, int]
    model: str | None
    model_offset: int
    model_import: Reference | None
    prefill: int | None
    may_have_tools: bool
    prompt_sources: Sequence[Reference]

    def map_offsets(self, outer: Locator) -> ModelCall:
        return self._replace(
            keys={key: outer(offset) for key, offset in self.keys.items()},
            model_offset=outer(self.model_offset),
            model_import=self.model_import and self.model_import.map_offsets(outer),
            prefill=None if self.prefill is None else outer(self.prefill),
            prompt_sources=[source.map_offsets(outer) for source in self.prompt_sources],
        )
