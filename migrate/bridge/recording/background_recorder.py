"""Append exchanges to a recording in threads, so that file I/O blocks no request."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from migrate.bridge.recording.store import Recorder
from migrate.bridge.summary import ProxySummary
from migrate.files.recording_format import RequestOrigin
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH
from migrate.model import Json, JsonObject

APPEND_TIMEOUT_SECONDS = 20.0
_CLOSE_TIMEOUT_SECONDS = 1.0


class BackgroundRecorder:
    """A wrapper that calls `recorder` off the event loop and counts outcomes in `summary`."""

    def __init__(self, recorder: Recorder, summary: ProxySummary) -> None:
        self._recorder, self._summary = recorder, summary
        self._pending: set[asyncio.Future[None]] = set()

    async def append(
        self,
        route: str,
        status: int,
        request: JsonObject,
        response: Json,
        *,
        mode: str | None,
        native_content: Json,
        origin: RequestOrigin | None,
    ) -> None:
        """Return once the exchange is recorded or that has failed. Cancelling doesn't stop it."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[None] = loop.create_future()
        self._pending.add(future)
        append = partial(
            self._recorder.append, mode=mode, native_content=native_content, origin=origin
        )
        write = partial(append, route, status, request, response)
        # An executor's threads are joined at exit, so a blocked write would outlast SIGTERM.
        threading.Thread(target=self._write, args=(write, loop, future), daemon=True).start()
        await asyncio.wait([future], timeout=APPEND_TIMEOUT_SECONDS)
        self._finish(future, f"the write took more than {APPEND_TIMEOUT_SECONDS:g} seconds")

    async def close(self) -> None:
        """Wait briefly for the pending writes, and count the unfinished ones as failures."""
        if self._pending:
            await asyncio.wait(self._pending, timeout=_CLOSE_TIMEOUT_SECONDS)
        for future in list(self._pending):
            self._finish(future, "the proxy stopped before the write finished")

    def _write(
        self,
        write: Callable[[], None],
        loop: asyncio.AbstractEventLoop,
        future: asyncio.Future[None],
    ) -> None:
        failure = None
        try:
            write()
        except OSError as error:
            failure = error.strerror or type(error).__name__
        except Exception as error:  # The program must get its reply in any case.
            failure = type(error).__name__
        with suppress(RuntimeError):  # The loop has closed, and `close` has counted this write.
            loop.call_soon_threadsafe(self._finish, future, failure)

    def _finish(self, future: asyncio.Future[None], failure: str | None) -> None:
        """Count the first outcome of a write. `failure` is its reason, or `None` on success."""
        if future.done():
            return
        future.set_result(None)
        self._pending.remove(future)
        if failure is None:
            self._summary.recorded_count += 1
            return
        self._summary.unrecorded_count += 1
        cause = f"an exchange could not be recorded: {failure}"
        self._summary.add_problem(
            bridge_rules.RECORDING_FAILED.create_problem(ROOT_PATH, cause, "Record it again.")
        )
