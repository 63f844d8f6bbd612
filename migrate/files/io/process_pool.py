"""An ordered map over worker processes, in bounded memory."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from typing import Any
lazy from concurrent.futures import ProcessPoolExecutor
lazy from multiprocessing import parent_process

# Starting the processes takes about as long as processing this much input.
_MIN_PARALLEL_BYTES = 2 * 2**20
_BYTES_PER_FILE = 2**12
_MAX_JOBS = 8

# Set once in each worker, so that the function's caches persist between tasks.
_function: Callable[[Any], Any]


def choose_job_count(paths: Iterable[str], requested_jobs: int | None) -> int:
    """Return `requested_jobs` if it is set, or else a count suited to the size of `paths`."""
    if requested_jobs:
        return requested_jobs
    total_bytes = 0
    for path in paths:
        total_bytes += _BYTES_PER_FILE + get_file_size(path)
        if total_bytes > _MIN_PARALLEL_BYTES:
            return min(_MAX_JOBS, os.process_cpu_count() or 1)
    return 1


def get_file_size(path: str) -> int:
    """Return the size of the regular file at `path`, or 0 for anything else."""
    return os.path.getsize(path) if os.path.isfile(path) else 0


def map_in_processes[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int
) -> Iterator[Result]:
    """Yield `function` of each of `tasks` in order, computed in `jobs` processes."""
    if jobs == 1:
        yield from map(function, tasks)
        return
    pool = ProcessPoolExecutor(jobs, initializer=_initialize_worker, initargs=(function,))
    try:
        yield from pool.map(_run_task, tasks, buffersize=3 * jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def split_into_batches[Task](items: list[Task], jobs: int) -> list[list[Task]]:
    """Split `items` into batches of at most 64, sized for `jobs` workers."""
    size = max(1, min(64, len(items) // (8 * jobs)))
    return [list(batch) for batch in batched(items, size, strict=False)]


def _run_task(task: Any) -> Any:
    return _function(task)


def _initialize_worker(function: Callable[[Any], Any]) -> None:
    """Store `function`, leave SIGINT to the parent, and exit when the parent exits."""

    def exit_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
