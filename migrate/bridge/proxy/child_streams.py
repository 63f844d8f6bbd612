"""Copy a child process's standard output, and repeat its standard input."""

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
lazy import termios
lazy import tty

from migrate.bridge.proxy.signals import handle_signals
from migrate.json_values.limits import MAX_BYTES

STDIN, STDOUT, STDERR = 0, 1, 2

_CHUNK_SIZE = 2**16
# A process that the child left running may keep the stream open, so its end is not awaited.
_IDLE_TIMEOUT_SECONDS = 0.5


class OutputCapture:
    """Forwards a child's output to the descriptor `destination`, and keeps up to `MAX_BYTES`."""

    def __init__(self, destination: int) -> None:
        self._destination = destination
        self._data = bytearray()
        self._is_forwarding = False
        self.byte_count = 0

    @property
    def text(self) -> str:
        return self._data.decode(errors="replace")

    @contextmanager
    def open_stream(self) -> Iterator[int]:
        """Yield the descriptor for the child's output, a terminal if the destination is one."""
        is_terminal = sys.platform != "win32" and os.isatty(self._destination)
        reader, writer = os.openpty() if is_terminal else os.pipe()
        if is_terminal:
            tty.setraw(writer)  # The real terminal translates line ends.
            self._copy_window_size(writer)
        thread = threading.Thread(target=self._forward, args=(reader,), daemon=True)
        thread.start()
        try:
            with handle_signals(
                ["SIGWINCH"] * is_terminal, lambda _: self._copy_window_size(writer)
            ):
                yield writer
        finally:
            os.close(writer)
            thread.join(_IDLE_TIMEOUT_SECONDS)
            while thread.is_alive() and self._is_forwarding:
                thread.join(_IDLE_TIMEOUT_SECONDS)

    def _copy_window_size(self, terminal: int) -> None:
        termios.tcsetwinsize(terminal, termios.tcgetwinsize(self._destination))

    def _forward(self, reader: int) -> None:
        # If the destination is closed, so is `reader`, and the child gets its broken pipe.
        with suppress(OSError), open(reader, "rb", buffering=0):
            for chunk in _iter_chunks(reader):
                self._is_forwarding = True
                self.byte_count += len(chunk)
                self._data += chunk[: MAX_BYTES - len(self._data)]
                _write_all(self._destination, chunk)
                self._is_forwarding = False


class RepeatableInput:
    """Forwards this process's standard input to the first child, and replays it to later ones."""

    def __init__(self) -> None:
        self._chunks: list[bytes] | None = None

    @contextmanager
    def open_stream(self) -> Iterator[int]:
        """Yield the descriptor for the child's input."""
        chunks = self._iter_first_input() if self._chunks is None else tuple(self._chunks)
        reader, writer = os.pipe()
        threading.Thread(target=_feed_pipe, args=(writer, chunks), daemon=True).start()
        try:
            yield reader
        finally:
            os.close(reader)

    def _iter_first_input(self) -> Iterator[bytes]:
        self._chunks = []
        for chunk in _iter_chunks(STDIN):
            self._chunks.append(chunk)
            yield chunk


def _iter_chunks(descriptor: int) -> Iterator[bytes]:
    return iter(partial(os.read, descriptor, _CHUNK_SIZE), b"")


def _feed_pipe(writer: int, chunks: Iterable[bytes]) -> None:
    with suppress(OSError), open(writer, "wb", buffering=0):
        for chunk in chunks:
            _write_all(writer, chunk)


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
