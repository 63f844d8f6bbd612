"""Reading and extending tool-migrate-review.toml, which stores the decisions of a review."""

import json
import os
from collections.abc import Iterator
from typing import Any, NamedTuple
lazy import tomllib

from migrate.findings import InputError, format_suggestion, quote
from migrate.findings.positions import Line
from migrate.legacy.review_decisions import Decision, ReviewDecisions, normalize_sentence
from migrate.text.patterns import compile_lazily
from migrate.text.terminal_escape import escape_json_text
lazy from migrate.files.io.atomic_write import Draft
lazy from migrate.files.io.encoding import Encoding, read_text
lazy from migrate.text.line_endings import detect_line_ending

_ACTIONS = ("keep", "delete", "replace")
_KEYS = ("text", "action", "replacement")
_ENTRY_HEADER = compile_lazily(r"""[ \t]*\[\[[ \t]*["']?sentence["']?[ \t]*\]\]""")
_INTRODUCTION = """\
# Decisions about sentences that may teach the legacy XML format. Every tool-migrate command
# applies them. `tool-migrate convert --review` adds entries, and you can edit or remove any.
# An action is "keep", "delete", or "replace" with a `replacement`.
"""


class ReviewFileError(ValueError):
    """An invalid, unreadable or unwritable review file. The message starts with its path."""


class _EntryError(Exception):
    """An invalid entry. The arguments are the key at fault, which may be empty, and the message."""


class _Snapshot(NamedTuple):
    """The content of a review file. `stat` is `None` if it doesn't exist."""

    text: str
    encoding: Encoding
    stat: os.stat_result | None


def read_review_file(path: str) -> ReviewDecisions:
    """Return the decisions in the file at `path`. Raise `ReviewFileError`."""
    snapshot = _read_snapshot(path)
    if snapshot.stat is None:
        raise ReviewFileError(f"{path} doesn't exist. `tool-migrate convert --review` creates it.")
    return ReviewDecisions(_parse_decisions(path, snapshot.text))


def append_decision(path: str, sentence: str, decision: Decision) -> None:
    """Atomically add `decision` for `sentence` to the file at `path`, keeping all of its text.

    Raise `ReviewFileError`, or `UnicodeEncodeError` for a lone surrogate, which TOML can't store.
    """
    entry = _format_entry(sentence, decision)
    text, encoding, stat = _read_snapshot(path)
    addition = ("" if text.endswith("\n") else "\n" if text else _INTRODUCTION) + entry
    content = encoding.encode(text + addition.replace("\n", detect_line_ending(text)))
    target = os.path.realpath(path)
    try:
        # A new file gets the read and write permissions of its directory.
        with Draft(target, stat or os.stat(os.path.dirname(target)), durable=True) as draft:
            draft.write([encoding.bom, content])
            if stat:
                draft.replace()
            else:
                draft.create()
    except OSError as error:
        raise ReviewFileError(f"{path} can't be written: {error.strerror}.") from None


def _format_entry(sentence: str, decision: Decision) -> str:
    values = zip(_KEYS, (sentence, *decision), strict=True)
    # A JSON string in which only control characters are escaped is also a TOML string.
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values if value]
    entry = "\n".join(["", "[[sentence]]", *lines, ""])
    entry.encode()  # TOML has no escape for a lone surrogate.
    return escape_json_text(entry)


def _read_snapshot(path: str) -> _Snapshot:
    try:
        with open(path, "rb") as file:
            stat = os.fstat(file.fileno())
            return _Snapshot(*read_text(file, "utf-8"), stat)
    except FileNotFoundError:
        return _Snapshot("", Encoding(), None)
    except OSError as error:
        raise ReviewFileError(f"{path} can't be opened: {error.strerror}.") from None
    except InputError as error:
        _, position, cause, *_ = error.problems[0]
        line = position.number if isinstance(position, Line) else 1
        raise ReviewFileError(f"{path}:{line}: {cause}. Save it as UTF-8.") from None


def _parse_decisions(path: str, text: str) -> dict[str, Decision]:
    """Return the decisions in `text`, the content of the file at `path`, by sentence."""
    lines = text.split("\n")
    decisions: dict[str, tuple[str, Decision, int]] = {}
    for start, entry in _iter_entries(path, text, lines):
        try:
            sentence, decision = _parse_entry(entry)
            key = normalize_sentence(sentence)
            _, earlier, earlier_start = decisions.setdefault(key, (sentence, decision, start))
            if earlier != decision:
                cause = f"line {earlier_start + 1} has another decision for {quote(sentence)}"
                raise _EntryError("", f"{cause}. Remove one of the two entries.")
        except _EntryError as error:
            key, message = error.args
            raise ReviewFileError(
                f"{path}:{_find_key_line(lines, key, start)}: {message}"
            ) from None
    return {sentence: decision for sentence, decision, _ in decisions.values()}


def _iter_entries(path: str, text: str, lines: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Return an iterator over the index in `lines` of each entry's header, and its table."""
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ReviewFileError(f"{path}:{error.lineno}: invalid TOML: {error.msg}.") from None
    except RecursionError:
        raise ReviewFileError(f"{path}: invalid TOML: its values are nested too deeply.") from None
    starts = [index for index, line in enumerate(lines) if _ENTRY_HEADER.match(line)]
    for key, value in data.items():
        # An entry can't be appended to an inline array.
        if key != "sentence" or not isinstance(value, list) or not 0 < len(value) <= len(starts):
            message = f"unexpected {quote(key)}. Start each entry with the line [[sentence]]."
            raise ReviewFileError(f"{path}:{_find_key_line(lines, key, 0)}: {message}")
    return zip(starts, data.get("sentence", ()), strict=False)


def _parse_entry(entry: dict[str, Any]) -> tuple[str, Decision]:
    for key, value in entry.items():
        if key not in _KEYS:
            suggestion = format_suggestion(key, _KEYS, f"The keys are: {', '.join(_KEYS)}.")
            raise _EntryError(key, f"an entry has no key {quote(key)}. {suggestion}")
        if not isinstance(value, str) or not value.strip():
            raise _EntryError(key, f"{key} must be a string that is not blank, not {value!r}.")
    for key in ("text", "action"):
        if key not in entry:
            raise _EntryError("", f"this entry has no {key}. Add it, or remove the entry.")
    action = entry["action"]
    if action not in _ACTIONS:
        message = f'action must be "keep", "delete" or "replace", not {quote(action)}.'
        raise _EntryError("action", message)
    if action == "replace" and "replacement" not in entry:
        raise _EntryError("action", 'the action "replace" needs a replacement. Add one.')
    if action != "replace" and "replacement" in entry:
        message = f'the action "{action}" takes no replacement. Remove it, or use "replace".'
        raise _EntryError("replacement", message)
    return entry["text"], Decision(action, entry.get("replacement", ""))


def _find_key_line(lines: list[str], key: str, start: int) -> int:
    """Return the 1-based line that defines `key` in `lines[start:]`, or else `start + 1`."""
    indexes = range(start, len(lines))
    return 1 + next((i for i in indexes if lines[i].lstrip(" \t[\"'").startswith(key)), start)
