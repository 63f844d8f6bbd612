"""Read and append recordings: JSON Lines with one exchange per line (recording.schema.json)."""

import errno
import json
import os
import re
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from itertools import count, repeat
from pathlib import Path
from typing import NamedTuple

lazy from filelock import lock_descriptor, unlock_descriptor

from migrate.bridge.translate.options import Notify, ignore_problem
from migrate.files.credentials import (
    find_credentials,
    redact_error,
    redact_quotations,
    redact_request,
)
from migrate.files.discovery.git_exclude import exclude_from_git
from migrate.files.io.atomic_write import OWNER_ONLY, open_owner_only
from migrate.files.recording_format import (
    ANY_VERSION_START,
    VERSION,
    RequestOrigin,
    get_native_content,
)
from migrate.findings import InputError
from migrate.findings.catalog import bridge_rules, input_rules, verify_rules
from migrate.findings.positions import ROOT_PATH, Line
from migrate.json_values.limits import MAX_DEPTH, is_too_deep
from migrate.model import Json, JsonObject
lazy from migrate.files.formats import json_lines
lazy from migrate.files.io.encoding import open_lines

# A recording starts with an exchange or with a line truncated in its first key, or is empty.
_FILE_START = re.compile(
    rb'(\xef\xbb\xbf)?\s*(\{"version": ?\d+,|\{"[a-z": \d]{0,11}(\r?\n|\Z)|\Z)'
)
_UNICODE_LINE_BREAKS = "\x85\u2028\u2029"  # JSON allows them, but some readers split lines there.
_LOCK_TIMEOUT_SECONDS = 5.0
_LOCK_POLL_SECONDS = 0.005


class Exchange(NamedTuple):
    """A client's request and the response that it received, with streamed events joined.

    `native_content` has the model's text and `tool_use` blocks, if its reply was native.
    """

    route: str
    status: int
    request: JsonObject
    response: Json
    mode: str = ""
    time: str = ""
    line: int = 0
    native_content: list[JsonObject] | None = None


class Recorder:
    """Appends exchanges to the file at `path`, which other threads and processes may share.

    The file is opened for each exchange, so one that was moved or deleted is created again.
    `was_git_excluded` says whether a new file was added to its clone's `info/exclude`. Raises
    `OSError` if the file can't be written, or holds something other than a recording.
    """

    def __init__(
        self, path: str | os.PathLike[str], mode: str, lock_timeout: float = _LOCK_TIMEOUT_SECONDS
    ) -> None:
        self._path, self._mode, self._lock_timeout = Path(path).absolute(), str(mode), lock_timeout
        self._thread_lock = threading.Lock()
        self.was_git_excluded = False
        if not self._path.exists() and self._path.parent.exists():
            self.was_git_excluded = exclude_from_git(self._path)  # A refusal then leaves no file.
        with self._open_file() as file:
            self.was_empty = not self._prepare_file(file)

    def append(
        self,
        route: str,
        status: int,
        request: JsonObject,
        response: Json,
        *,
        mode: str | None = None,
        native_content: list[JsonObject] | None = None,
        origin: RequestOrigin | None = None,
    ) -> None:
        """Add one line, with the credentials in `request` redacted.

        `mode` overrides the recorder's for this exchange. Raises `OSError` and leaves the file as
        it was if the line can't be written, or the file stays locked for `lock_timeout` seconds.
        """
        reply: JsonObject = {"response": response}
        if native_content is not None:
            reply["native_content"] = native_content
        if is_too_deep({"request": request, **reply}):  # Readers would refuse the whole file.
            raise OSError(0, f"It is nested deeper than the limit of {MAX_DEPTH} levels")
        redact_reply = redact_quotations if status == 200 else redact_error
        line = _encode_line(
            {
                "version": VERSION,
                "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
                "mode": str(mode or self._mode),
                "route": route,
                **(origin.to_json() if origin else {}),
                "status": status,
                "request": redact_request(request),
                **redact_reply(reply, find_credentials(request)),
            }
        )
        with self._open_locked_file() as file:
            size = self._prepare_file(file)
            if size and _read_range(file, size - 1, 1) != b"\n":  # A writer was killed in mid-line.
                line = b"\n" + line
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(size)
                raise

    def _open_file(self) -> FileIO:
        return FileIO(self._path, "a+", opener=open_owner_only)

    def _prepare_file(self, file: FileIO) -> int:
        """Check that `file` is a recording, make it private, and return its size in bytes."""
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "It is not a regular file", str(self._path))
        if not _FILE_START.match(_read_range(file, 0, 100)):
            raise OSError(0, "It holds something other than a recording", str(self._path))
        if stat.S_IMODE(status.st_mode) != OWNER_ONLY:
            self._path.chmod(OWNER_ONLY)
        if not status.st_size:
            self.was_git_excluded |= exclude_from_git(self._path)
        return status.st_size

    @contextmanager
    def _open_locked_file(self) -> Iterator[FileIO]:
        """Yield the file, locked against other threads and processes. Raises `TimeoutError`."""
        deadline = time.monotonic() + self._lock_timeout
        if not self._thread_lock.acquire(timeout=self._lock_timeout):
            raise self._create_timeout_error()
        try:
            while True:
                # Each attempt opens the path again, since the lock's holder may replace the file.
                with self._open_file() as file:
                    if lock_descriptor(file.fileno(), blocking=False):
                        try:
                            yield file
                        finally:
                            unlock_descriptor(file.fileno())
                        return
                if time.monotonic() >= deadline:
                    raise self._create_timeout_error()
                time.sleep(_LOCK_POLL_SECONDS)
        finally:
            self._thread_lock.release()

    def _create_timeout_error(self) -> TimeoutError:
        message = f"Another writer held the recording's lock for {self._lock_timeout:g} seconds"
        return TimeoutError(errno.ETIMEDOUT, message, str(self._path))


def _read_range(file: FileIO, offset: int, byte_count: int) -> bytes:
    file.seek(offset)
    return file.read(byte_count)


def _encode_line(exchange: JsonObject) -> bytes:
    text = json.dumps(exchange, ensure_ascii=False)
    for line_break in _UNICODE_LINE_BREAKS:
        text = text.replace(line_break, json.dumps(line_break)[1:-1])
    # In a JSON string, the backslash form of a lone surrogate is its escape.
    return text.encode("utf-8", "backslashreplace") + b"\n"


def read_recording(path: str | os.PathLike[str], notify: Notify = ignore_problem) -> list[Exchange]:
    """Return the exchanges of the recording at `path`, in order. Raises `InputError`.

    `notify` receives a problem for each line that a kill cut off, which is skipped.
    """
    try:
        with Path(path).open("rb") as file:
            lines, _ = open_lines(file, "utf-8")
            return list(filter(None, map(_parse_exchange, lines, count(1), repeat(notify))))
    except OSError as error:
        cause = f"the recording can't be opened: {error.strerror}"
        problem = input_rules.UNOPENABLE_PATH.create_problem(
            ROOT_PATH, cause, "Make one with run --record."
        )
        raise InputError([problem]) from None


def _parse_exchange(line: str, line_number: int, notify: Notify) -> Exchange | None:
    """Return the exchange on `line`, or `None` if it is blank or its writer was killed in it."""
    try:
        data = json_lines.parse(line)
    except InputError as error:
        if (problem := error.problems[0]).rule is input_rules.LIMIT_EXCEEDED:
            problem = problem.rule.create_problem(Line(line_number), problem.cause, "Delete it.")
            raise InputError([problem]) from None
        start = line.strip()[: len(ANY_VERSION_START)]
        is_cut_off = problem.rule is input_rules.INVALID_SYNTAX or not line.rstrip().endswith("}")
        if is_cut_off and ANY_VERSION_START.startswith(start):
            if start:
                cause, remedy = "this line was cut off, and is skipped", "Record it again."
                rule = verify_rules.RECORDING_LINE_TRUNCATED
                notify(rule.create_problem(Line(line_number), cause, remedy))
            return None
        raise _create_line_error(line_number, "this line is not JSON in UTF-8") from None
    match data:
        case {"version": int(version)} if version > VERSION:
            cause = f"this line is of version {version}, and this release reads version {VERSION}"
            raise _create_line_error(line_number, cause, "Upgrade tool-migrate.")
        case {"version": 1, "route": str(route), "status": int(status), "request": dict(request)}:
            try:
                native_content = get_native_content(data)
            except ValueError as error:
                raise _create_line_error(line_number, str(error)) from None
            mode, timestamp = str(data.get("mode", "")), str(data.get("time", ""))
            response = data.get("response")
            return Exchange(
                route, status, request, response, mode, timestamp, line_number, native_content
            )
    cause = "this line lacks the version, route, status or request of an exchange"
    raise _create_line_error(line_number, cause)


def _create_line_error(
    line_number: int, cause: str, remedy: str = "Give a file that run --record wrote."
) -> InputError:
    return InputError(
        [bridge_rules.INVALID_RECORDING.create_problem(Line(line_number), cause, remedy)]
    )
