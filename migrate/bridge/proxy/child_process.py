"""Run a child process whose API base URLs point at the proxy."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from subprocess import DEVNULL
from typing import NamedTuple

from migrate.bridge.proxy.child_environment import build_program_environment
from migrate.bridge.proxy.child_streams import OutputCapture, RepeatableInput
from migrate.bridge.proxy.offline_backend import OfflineBackend
from migrate.bridge.proxy.server import Proxy, create_listener, generate_secret
from migrate.bridge.proxy.signals import forward_signals
from migrate.bridge.recording.responses import Responder
from migrate.bridge.summary import ProxySummary

type Terminate = Callable[[], None]


class ProgramRun(NamedTuple):
    """A finished run of a program. As in a shell, `status` is 128 + N after signal N."""

    status: int
    summary: ProxySummary


class ChildOptions(NamedTuple):
    """How to start a child. A stream that is `None` is inherited.

    With `on_start`, the child runs in the background, with its output discarded, and `on_start`
    receives a function that kills it and its descendants.
    """

    stdin: RepeatableInput | None = None
    stdout: OutputCapture | None = None
    on_start: Callable[[Terminate], None] | None = None


def run_offline(command: Sequence[str], responder: Responder, options: ChildOptions) -> ProgramRun:
    """Run `command` with responses from `responder`. Raise `OSError` if it can't be started."""
    summary = ProxySummary()
    proxy = Proxy(OfflineBackend(responder), summary, generate_secret())
    return ProgramRun(asyncio.run(run_program(command, proxy, options, is_offline=True)), summary)


async def run_program(
    command: Sequence[str], proxy: Proxy, options: ChildOptions, *, is_offline: bool
) -> int:
    """Serve `proxy` while `command` runs, and return the command's exit status."""
    async with proxy.serve(create_listener()) as url:
        with ExitStack() as stack:
            start = partial(
                subprocess.Popen,
                # CreateProcess searches the interpreter's directory first, and only for .exe files.
                [shutil.which(command[0]) or command[0], *command[1:]],
                env=build_program_environment(url, is_offline=is_offline),
                stdin=options.stdin and stack.enter_context(options.stdin.open_stream()),
                stdout=options.stdout and stack.enter_context(options.stdout.open_stream()),
                close_fds=False,
            )
            if options.on_start:
                program = start(stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
                options.on_start(stack.callback(partial(_kill_process_group, program.pid)))
            else:
                stack.enter_context(forward_signals(lambda number: program.send_signal(number)))
                program = start()
            status = await asyncio.to_thread(program.wait)
    return 128 - status if status < 0 else status


def _kill_process_group(group_id: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/f", "/t", "/pid", str(group_id)], capture_output=True)
        return
    with suppress(ProcessLookupError, PermissionError):  # macOS raises the latter for a zombie.
        os.killpg(group_id, signal.SIGKILL)


def format_start_error(name: str, error: OSError) -> str:
    """Return the message, with a remedy, for the `error` from starting the command `name`."""
    if os.path.isfile(name):
        remedy = "Put its interpreter before it, as in: -- python app.py"
    elif " " in name:
        remedy = "Leave out the quotes around the command, as in: -- python app.py"
    elif "=" in name:
        remedy = "Set variables with env, as in: -- env NAME=VALUE python app.py"
    else:
        remedy = "Check its spelling."
    is_missing_from_path = isinstance(error, FileNotFoundError) and not os.path.dirname(name)
    reason = "it is not a command on PATH" if is_missing_from_path else error.strerror
    return f"{name} can't be started: {reason}. {remedy}"
