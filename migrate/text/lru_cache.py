"""A least-recently-used cache that is bounded by the total size of its entries."""

import threading
from collections import OrderedDict
from collections.abc import Hashable

_MIN_ENTRY_SIZE = 1_000  # Covers the entry itself and the objects built from a short text.


class LruCache[Value]:
    """A thread-safe LRU cache whose entries total at most `max_size` characters."""

    def __init__(self, max_size: int = 2_000_000) -> None:
        self._max_size = max_size
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._total_size = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, value: Value, size: int = 0) -> None:
        """Store `value`, which holds `size` characters. A string `key` counts if it is longer."""
        size = max(size, len(key) if isinstance(key, str) else 0, _MIN_ENTRY_SIZE)
        with self._lock:
            _, replaced_size = self._entries.pop(key, (None, 0))
            self._entries[key] = value, size
            self._total_size += size - replaced_size
            while self._total_size > self._max_size and len(self._entries) > 1:
                _, (_, evicted_size) = self._entries.popitem(last=False)
                self._total_size -= evicted_size
