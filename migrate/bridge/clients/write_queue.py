"""A queue that keeps an async client's recording writes off its event loop."""

from collections import deque
from collections.abc import Callable

import anyio.to_thread  # The SDK depends on it, and runs under both asyncio and Trio.


class WriteQueue:
    """The blocking writes of one exchange that have not run yet."""

    def __init__(self) -> None:
        self._writes: deque[Callable[[], None]] = deque()

    def add(self, write: Callable[[], None]) -> None:
        self._writes.append(write)

    def flush(self) -> None:
        """Run the queued writes in this thread."""
        while self._writes:
            self._writes.popleft()()

    async def flush_in_thread(self) -> None:
        """Run the queued writes in a worker thread, since each may wait for a file lock."""
        if self._writes:
            await anyio.to_thread.run_sync(self.flush)
