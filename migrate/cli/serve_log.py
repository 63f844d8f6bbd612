"""The log that `serve` writes to standard error, as text or as JSON Lines."""

import json
import os
import re
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum

from migrate.bridge.proxy.request_stats import RequestStats
from migrate.cli.terminal import format_finding
from migrate.findings import Finding, format_count
from migrate.findings.catalog.discovery import load_rules
from migrate.model import JsonObject

_FINDING_FIELDS = ("severity", "rule", "cause", "remedy")
# Their findings describe the configuration, a model's id or an upstream's error.
_RULES_WITHOUT_BODY_TEXT = frozenset(
    {
        *("model-replaced", "retired-model", "unknown-geography", "region-assumed", "cannot-sign"),
        *("other-access-key", "unsupported-service", "route-not-bridged", "request-refused"),
        *("upstream-error", "upstream-failed", "proxy-failed", "recording-failed"),
        *("proxy-overloaded", "connection-limit", "request-interrupted"),
    }
)
_MAX_PENDING_LINES = 20_000
_FLUSH_INTERVAL_SECONDS = 0.05
_CLOSE_TIMEOUT_SECONDS = 5.0
_UNQUOTED_VALUE = re.compile(r"[\w.:/@-]+", re.ASCII)

type _Entry = RequestStats | Finding | str


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class ServeLog:
    """A log that a thread formats and writes in batches, so that it delays no request.

    If `is_quiet`, successful requests are left out. Call `close` to write the pending lines.
    """

    def __init__(self, log_format: LogFormat, *, is_quiet: bool) -> None:
        self._format_entry = _format_json if log_format is LogFormat.JSON else _format_text
        self._is_quiet = is_quiet
        self._entries: deque[tuple[float, _Entry]] = deque()
        self._dropped_count = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._write_until_closed, daemon=True)
        self._thread.start()

    def add_request(self, stats: RequestStats) -> None:
        if self._is_quiet and (stats.status or 0) < 400:
            return
        if len(self._entries) >= _MAX_PENDING_LINES:
            self._dropped_count += 1
            return
        self._report_dropped_lines()
        self._entries.append((time.time(), stats))

    def add_finding(self, finding: Finding) -> None:
        """Add `finding`, with its rule's summary in place of a text that may quote a body."""
        if finding.rule not in _RULES_WITHOUT_BODY_TEXT:
            cause = load_rules()[finding.rule].summary
            remedy = f"The client's error or `tool-migrate rule {finding.rule}` has the details."
            finding = finding._replace(cause=cause, remedy=remedy)
        self._entries.append((time.time(), finding))

    def add_message(self, message: str) -> None:
        """Add `message`, which is already escaped for a terminal."""
        self._entries.append((time.time(), message))

    def close(self) -> None:
        self._report_dropped_lines()
        self._closing.set()
        self._thread.join(_CLOSE_TIMEOUT_SECONDS)

    def _report_dropped_lines(self) -> None:
        if self._dropped_count:
            requests, self._dropped_count = format_count(self._dropped_count, "request"), 0
            self.add_message(f"tool-migrate: standard error blocked, with {requests} not logged.")

    def _write_until_closed(self) -> None:
        while not self._closing.wait(_FLUSH_INTERVAL_SECONDS):
            self._write_pending_lines()
        self._write_pending_lines()

    def _write_pending_lines(self) -> None:
        entries = [self._entries.popleft() for _ in range(len(self._entries))]
        if not entries or sys.stderr is None:
            return
        text = "".join([f"{self._format_entry(*entry)}\n" for entry in entries])
        data = text.encode(sys.stderr.encoding, "backslashreplace")
        # A blocked write to `sys.stderr` would hold its lock, which the interpreter needs to exit.
        with suppress(OSError):
            while data:
                data = data[os.write(sys.stderr.fileno(), data) :]


def _format_text(timestamp: float, entry: _Entry) -> str:
    if isinstance(entry, RequestStats):
        fields = _build_request_fields(entry).items()
        pairs = [f"{name}={_format_value(value)}" for name, value in fields if value is not None]
        return " ".join([_format_time(timestamp), *pairs])
    return entry if isinstance(entry, str) else format_finding(entry)


def _format_json(timestamp: float, entry: _Entry) -> str:
    match entry:
        case RequestStats():
            event, fields = "request", _build_request_fields(entry)
        case Finding():
            event, fields = "finding", {name: getattr(entry, name) for name in _FINDING_FIELDS}
        case str():
            event, fields = "message", {"message": entry}
    return json.dumps({"time": _format_time(timestamp), "event": event, **fields})


def _build_request_fields(stats: RequestStats) -> JsonObject:
    return {
        "route": stats.route,
        "mode": stats.mode,
        "model": stats.model,
        "status": stats.status,
        "duration_ms": round((stats.end_time - stats.start_time) * 1000, 1),
        "request_id": stats.upstream_request_id,
        "error": stats.error,
    }


def _format_time(timestamp: float) -> str:
    text = datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")


def _format_value(value: object) -> str:
    text = str(value)
    return text if _UNQUOTED_VALUE.fullmatch(text) else json.dumps(text)
