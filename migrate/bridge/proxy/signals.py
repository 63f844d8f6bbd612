"""Handle signals in the event loop, and forward those that the child did not receive."""

import asyncio
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

_FORWARDED_SIGNALS = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
# `timeout` signals its child first, and then the whole group.
_FORWARDING_DELAY_SECONDS = 0.2
_PROBE_SOURCE = "import signal, sys; sys.stdin.read(); print(*map(int, signal.sigpending()))"


@contextmanager
def handle_signals(names: Sequence[str], handle: Callable[[int], None]) -> Iterator[None]:
    """Call `handle` in the event loop for the signals in `names`, except ignored ones."""
    loop = asyncio.get_running_loop()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
    handlers = {number: signal.getsignal(number) for number in numbers}
    for number in handlers:
        if sys.platform == "win32":
            signal.signal(number, lambda number, _: loop.call_soon_threadsafe(handle, number))
        else:
            loop.add_signal_handler(number, handle, number)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if sys.platform != "win32":
                loop.remove_signal_handler(number)
            signal.signal(number, handler)


@contextmanager
def forward_signals(send: Callable[[int], None]) -> Iterator[None]:
    """Call `send` with each signal sent to this process but not to its process group."""
    if sys.platform == "win32":  # The console signals all of its processes.
        with handle_signals(_FORWARDED_SIGNALS, lambda number: None):
            yield
        return
    forwarder = _SignalForwarder(send)
    with closing(forwarder), handle_signals(_FORWARDED_SIGNALS, forwarder.handle_signal):
        yield


class _SignalForwarder:
    """A forwarder of the signals that were sent to this process only.

    A handler can't tell whether the process group was signalled, so an idle probe process in the
    group reports the signals that it also received.
    """

    def __init__(self, send: Callable[[int], None]) -> None:
        self._send = send
        self._probe = _start_probe()
        self._pending: list[int] = []
        self._timer: asyncio.TimerHandle | None = None

    def handle_signal(self, number: int) -> None:
        if not self._pending:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_FORWARDING_DELAY_SECONDS, self._forward_pending)
        self._pending.append(number)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._probe.kill()
        self._probe.communicate()

    def _forward_pending(self) -> None:
        probe, self._probe = self._probe, _start_probe()
        numbers, self._pending = self._pending, []
        group_signals = set(map(int, probe.communicate()[0].split()))
        for number in numbers:
            if number not in group_signals:
                self._send(number)


def _start_probe() -> subprocess.Popen[bytes]:
    """Start a process that blocks all signals and prints the pending ones at end of input."""
    command = [sys.executable, "-I", "-S", "-c", _PROBE_SOURCE]
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # It is inherited.
    try:
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
