"""The cache of the definitions and system texts that many sources share."""

from migrate.legacy.parse.definitions.cache import DefinitionCache
from migrate.text.lru_cache import LruCache
lazy from migrate.legacy.read.prompt_types import Prompt

_MAX_SYSTEM_CHARACTER_COUNT = 4_000_000


class ReadCache:
    """A bounded, thread-safe cache. Results that use it share tools, so must not be mutated."""

    def __init__(self) -> None:
        self.definitions = DefinitionCache()
        self.system_prompts: LruCache[Prompt] = LruCache(_MAX_SYSTEM_CHARACTER_COUNT)

    def __reduce__(self) -> tuple[type[ReadCache], tuple[()]]:
        return ReadCache, ()  # A worker process starts with an empty cache.
