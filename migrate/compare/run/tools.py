"""Execution of a run's tool calls and user checks."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from copy import deepcopy
from typing import Any

from migrate.compare.records import CallRecord, Run, get_final_answer, list_valid_calls
from migrate.compare.suite.responses import ResponseTable
from migrate.compare.user_code import ModuleScope, UserCode
from migrate.json_values.values import format_as_text

_CHECK_KEYS = ("name", "input", "output", "is_error")


class ToolExecutor:
    """The tool executor of one run. `previous_calls` are always the run's earlier valid calls."""

    def __init__(self, responses: ResponseTable, code: UserCode, timeout: float) -> None:
        self._responses, self._code, self._timeout = responses, code, timeout
        self._module_scope = ModuleScope(code)
        self._applied_call_count = 0

    def is_output_current(self, call: CallRecord, previous_calls: Sequence[CallRecord]) -> bool:
        """Return whether the current suite would give the stored `call` the same output."""
        if not self._responses or call["output"] is None:
            return not self._responses and call["output"] is None
        response = self._responses.select_response(call, previous_calls)
        if response.python:
            return call.get("code") == self._code.hash_tool(response.python, self._timeout)
        return (call["output"], call["is_error"]) == (response.output, response.is_error)

    async def execute_call(self, call: CallRecord, previous_calls: Sequence[CallRecord]) -> None:
        response = self._responses.select_response(call, previous_calls)
        call["output"], call["is_error"] = response.output, response.is_error
        if response.python:
            await self._replay_calls(previous_calls)
            self._applied_call_count += 1
            call["output"], call["is_error"] = await self._call_tool(response.python, call)
            call["code"] = self._code.hash_tool(response.python, self._timeout)

    async def run_check(self, reference: str, run: Run) -> str:
        """Call the check `reference` on `run`. Return its failure message, or "" for a pass."""
        calls, answer = list_valid_calls(run), get_final_answer(run)
        await self._replay_calls(calls)
        function = self._module_scope.load_function(reference)
        copies = [
            {key: deepcopy(value) for key, value in call.items() if key in _CHECK_KEYS}
            for call in calls
        ]
        result, failure = await self._call_with_timeout(lambda: function(copies, answer))
        if failure or isinstance(result, str):
            return failure or result
        return "" if result is None or result else f"{reference} returned {result!r}"

    async def _replay_calls(self, previous_calls: Sequence[CallRecord]) -> None:
        """Restore the tools' state by replaying the `previous_calls` of an earlier command."""
        for index in range(self._applied_call_count, len(previous_calls)):
            call = previous_calls[index]
            if reference := self._responses.select_response(call, previous_calls[:index]).python:
                await self._call_tool(reference, call)
        self._applied_call_count = len(previous_calls)

    async def _call_tool(self, reference: str, call: CallRecord) -> tuple[str, bool]:
        function, arguments = self._module_scope.load_function(reference), deepcopy(call["input"])
        output, failure = await self._call_with_timeout(
            lambda: function(**arguments), format_as_text
        )
        return (failure, True) if failure else (output, False)

    async def _call_with_timeout(
        self, function: Callable[[], Any], convert: Callable[[Any], Any] = lambda value: value
    ) -> tuple[Any, str]:
        """Return the converted result of `function` and "", or `None` and an error message."""

        async def capture_result() -> tuple[Any, str]:
            try:
                value = await _run_in_daemon_thread(function)
                return convert(await value if inspect.isawaitable(value) else value), ""
            except (Exception, SystemExit) as error:
                return None, f"{type(error).__name__}: {error}"

        task = asyncio.ensure_future(capture_result())
        try:
            finished, _ = await asyncio.wait([task], timeout=self._timeout)
        finally:
            task.cancel()
        timeout_message = f"TimeoutError: no answer within {self._timeout:g} seconds"
        return task.result() if finished else (None, timeout_message)


def _run_in_daemon_thread(function: Callable[[], Any]) -> asyncio.Future[Any]:
    """Call `function` in a daemon thread, so that the process can exit if it hangs."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except StopIteration as error:  # A future can't propagate this type.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)
