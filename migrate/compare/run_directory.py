"""The run directory: its lock, its manifest, and the journal of runs."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import cast

import msgspec
lazy from filelock import FileLock, Timeout

from migrate.compare.decision import DEFAULT_MIN_PASS_RATE
from migrate.compare.errors import CompareError
from migrate.compare.records import MODES, Manifest, RequestInterner, Run, hash_json
from migrate.files.credentials import redact_request
from migrate.files.discovery.directories import RUN_MANIFEST
from migrate.files.discovery.git import GitState
from migrate.files.discovery.git_exclude import exclude_from_git
from migrate.files.io.atomic_write import OWNER_ONLY, open_owner_only, overwrite_file
from migrate.json_values.validation import Validator
from migrate.model import Json, JsonObject

VERSION = 2

_OWNER_ONLY_DIRECTORY = 0o700


class _RunEntry(Run, total=False):
    """A journal line. Its `steps` replace the run's steps from index `start`."""

    start: int


def redact_secrets(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key]")
    return text


def _map_requests(manifest: Manifest, function: Callable[[JsonObject], JsonObject]) -> Manifest:
    result = manifest.copy()
    result["cases"] = [
        {**case, "requests": {mode: function(case["requests"][mode]) for mode in MODES}}
        for case in manifest["cases"]
    ]
    result["inherited"] = {
        name: {**entry, "request": function(entry["request"])}
        for name, entry in manifest["inherited"].items()
    }
    return result


def redact_manifest(manifest: Manifest) -> Manifest:
    """Return `manifest` with the credentials in its requests redacted."""
    return _map_requests(manifest, redact_request)


def write_private_file(path: Path, text: str) -> None:
    """Replace the file at `path` with an owner-only one that holds `text`."""
    with _report_write_error(path):
        overwrite_file(str(path), text, is_private=True)


@contextmanager
def _report_write_error(path: Path) -> Iterator[None]:
    """Convert an `OSError`, which may have no file name, to a `CompareError` about `path`."""
    try:
        yield
    except OSError as error:
        raise CompareError(
            f"{path} can't be written: {error.strerror}. Free some space or correct that, and run "
            "the same command again: it pays only for replies that were not stored."
        ) from None


class Journal:
    """An append-only JSON Lines file. Truncated lines are skipped when it is read."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def iter_entries[Entry](self, entry_type: type[Entry]) -> Iterator[Entry]:
        """Yield the lines that are valid for `entry_type`, a `TypedDict`."""
        decode = msgspec.json.Decoder(entry_type).decode
        with suppress(FileNotFoundError), self.path.open("rb") as lines:
            for line in lines:
                try:
                    yield decode(line)
                except msgspec.DecodeError, UnicodeError:
                    # Only the standard library parses values such as NaN.

                    with suppress(msgspec.DecodeError, ValueError):
                        yield msgspec.convert(json.loads(line), entry_type)

    def append(self, line: str) -> None:
        with _report_write_error(self.path), open(self.path, "a+b", opener=open_owner_only) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - 1))
            separator = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(separator + line.encode() + b"\n")


class RunDirectory:
    """The directory that stores runs. Its files are owner-only, and git ignores them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.report_path = path / "report.html"
        self.journal = Journal(path / "runs.jsonl")
        self.batch_journal = Journal(path / "batches.jsonl")
        self._manifest_path = path / RUN_MANIFEST
        self._lock_path = path / ".lock"

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold an exclusive lock, which the OS releases on exit. Raises `CompareError` if held."""
        self._create()
        lock = FileLock(self._lock_path, mode=OWNER_ONLY)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise CompareError(
                f"{self.path} is locked: another command is using it. "
                "Wait for that to end, or choose another --out."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def _create(self) -> None:
        """Create the directory. A new or empty one becomes owner-only, and git ignores it."""
        self.path.mkdir(_OWNER_ONLY_DIRECTORY, parents=True, exist_ok=True)
        files = [self._manifest_path, self.report_path, self.journal.path, self.batch_journal.path]
        if not any(self.path.iterdir()):
            with suppress(PermissionError):  # Not its owner: the file modes still apply.
                self.path.chmod(_OWNER_ONLY_DIRECTORY)
            write_private_file(self.path / ".gitignore", "*\n")
        elif not any(path.exists() for path in files):
            # The directory has the user's files, so only the run's files are excluded from git.
            git_state = GitState()
            for path in (*files, self._lock_path):
                if not git_state.is_ignored(str(path)):
                    exclude_from_git(path)

    def find_manifest(self) -> Manifest | None:
        """Return the stored manifest, or `None` if the directory has no run."""
        if self._manifest_path.exists():
            return self.read_manifest()
        if self.journal.path.exists() or self.report_path.exists():
            raise CompareError(
                f"{self.path} is not a run folder, and has a {self.journal.path.name} or a "
                f"{self.report_path.name} that would be overwritten. Choose another --out."
            )
        return None

    def read_manifest(self) -> Manifest:
        """Return the manifest in the current format, with its stored `version`."""
        try:
            stored = json.loads(self._manifest_path.read_bytes())
        except OSError:
            raise self._create_missing_error() from None
        except ValueError as error:
            raise self._create_damaged_error(error) from None
        version = stored.get("version") if isinstance(stored, dict) else None
        if isinstance(version, int) and version > VERSION:
            raise CompareError(
                f"{self._manifest_path} has the version {version}. Upgrade tool-migrate to read it."
            )
        schema = json.loads((files("migrate.schemas") / "run.schema.json").read_bytes())
        for violation in Validator(schema).find_violations(stored):
            raise self._create_damaged_error(violation)
        try:
            if version == 1:
                return _upgrade_version_1(stored)
            return _map_requests(stored, RequestInterner(stored.pop("parts")).unpack)
        except LookupError, TypeError:
            raise self._create_damaged_error("a request has an invalid part index") from None

    def _create_missing_error(self) -> CompareError:
        candidates = [self.path.parent / RUN_MANIFEST, *sorted(self.path.glob(f"*/{RUN_MANIFEST}"))]
        match = next((path.parent for path in candidates if path.exists()), None)
        remedy = f"Did you mean {match}?" if match else "`compare` writes one once it has a reply."
        return CompareError(f"{self.path} is not a run folder: it has no {RUN_MANIFEST}. {remedy}")

    def _create_damaged_error(self, cause: object) -> CompareError:
        return CompareError(f"{self._manifest_path} is damaged: {cause}. Restore it from a copy.")

    def write_manifest(self, manifest: Manifest, secrets: Sequence[str]) -> None:
        interner = RequestInterner()
        packed = _map_requests(redact_manifest(manifest), interner.pack)
        text = redact_secrets(json.dumps({**packed, "parts": interner.values}), secrets)
        write_private_file(self._manifest_path, text + "\n")

    def read_runs(self) -> dict[str, Run]:
        """Rebuild the runs from the journal, by id. A corrupt entry is skipped."""
        runs: dict[str, Run] = {}
        for entry in self.journal.iter_entries(_RunEntry):
            if start := entry.pop("start", 0):
                previous_steps = runs[entry["id"]]["steps"] if entry["id"] in runs else []
                if len(previous_steps) < start:
                    continue
                entry["steps"] = previous_steps[:start] + entry["steps"]
            runs[entry["id"]] = entry
        return runs


class RunWriter:
    """A writer of one command's runs. It buffers them until `begin` replaces the manifest."""

    def __init__(self, directory: RunDirectory, manifest: Manifest, secrets: Sequence[str]) -> None:
        self._directory, self._manifest, self._secrets = directory, manifest, secrets
        self._buffered_lines: list[str] = []
        self.has_begun = False

    def begin(self) -> None:
        if not self.has_begun:
            self._directory.write_manifest(self._manifest, self._secrets)
            self.has_begun = True
            if self._buffered_lines:
                self._directory.journal.append("\n".join(self._buffered_lines))

    def save(self, run: Run, start: int) -> None:
        """Append the state of `run`, and its steps from index `start`, to the journal."""
        entry = {**run, "start": start, "steps": run["steps"][start:]}
        line = redact_secrets(json.dumps(entry), self._secrets)
        if self.has_begun:
            self._directory.journal.append(line)
        else:
            self._buffered_lines.append(line)


def _upgrade_version_1(stored: Json) -> Manifest:
    """Upgrade the `stored` manifest. Cases with equal inputs and `expect` share a conversation."""
    for case in stored["cases"]:
        inputs = [case["requests"]["native"], case["turns"], case["expect"]]
        case["conversation"] = hash_json(inputs)
    defaults = {"origin": {}, "regional": False, "asked": False, "inherited": {}}
    return cast(Manifest, {**defaults, "min_pass_rate": DEFAULT_MIN_PASS_RATE, **stored})
