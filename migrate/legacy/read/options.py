"""The options for reading a text or a request."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from migrate.legacy.parse.definitions.cache import DefinitionCache
from migrate.legacy.read.cache import ReadCache
from migrate.legacy.review_decisions import NO_DECISIONS, ReviewDecisions
from migrate.model import Tool

type ReadAs = Literal["prompt", "transcript"]


class ReadOptions(NamedTuple):
    """The caller's information about a source."""

    supplied_tools: Sequence[Tool] = ()  # Definitions from outside the source.
    read_as: ReadAs | None = None
    escaped: bool = False  # The text has XML entities.
    is_fragment: bool = False  # A string in a program: part of a prompt, or a parser's pattern.
    is_migrated: bool = False  # The tools are in a sidecar file.
    migrated_tool_names: frozenset[str] = frozenset()  # The names in that file.
    has_tool_use: bool = False  # There is evidence outside the text, such as a stop sequence.
    cache: ReadCache | None = None
    decisions: ReviewDecisions = NO_DECISIONS

    @property
    def definition_cache(self) -> DefinitionCache | None:
        return self.cache.definitions if self.cache else None
