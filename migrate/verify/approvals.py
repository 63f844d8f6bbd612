"""The file of approved differences, which a reviewer reads in a pull request."""

import json
from collections.abc import Iterable
from pathlib import Path

from migrate.files.io.atomic_write import overwrite_file
from migrate.findings import InputError, Severity
from migrate.findings.catalog import verify_rules
from migrate.findings.positions import ROOT_PATH, Line, Position
from migrate.json_values.values import format_json
from migrate.model import JsonObject
from migrate.verify.differences import Difference
from migrate.verify.transcript import compute_digest, format_canonical_json

_VERSION = 1
_REMEDY = "Correct it, or delete it and approve the differences again."


def get_approvals_path(recording_path: str) -> Path:
    return Path(recording_path).with_suffix(".approved.json")


class Approvals:
    """The approvals in the file at `path`, which need not exist. Raises `InputError`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries = {format_canonical_json(entry): entry for entry in _read_entries(path)}

    def apply(self, differences: Iterable[Difference]) -> list[Difference]:
        """Return `differences`, with each approved one as a note."""
        return [
            difference._replace(severity=Severity.NOTE, remedy="", is_approved=True)
            if difference.severity is Severity.WARNING
            and format_canonical_json(_create_entry(difference)) in self._entries
            else difference
            for difference in differences
        ]

    def approve(self, differences: Iterable[Difference]) -> int:
        """Add those of `differences` that need review to the file, and return their number."""
        previous_count = len(self._entries)
        for difference in differences:
            if difference.severity is Severity.WARNING:
                entry = _create_entry(difference)
                self._entries.setdefault(format_canonical_json(entry), entry)
        if len(self._entries) > previous_count:
            content = format_json({"version": _VERSION, "approvals": list(self._entries.values())})
            try:
                overwrite_file(str(self.path), content)
            except OSError as error:
                cause = f"the approvals can't be written: {error.strerror}"
                raise _create_error(cause, remedy="Remove the cause, and run this again.") from None
        return len(self._entries) - previous_count


def _create_entry(difference: Difference) -> JsonObject:
    values = {"recorded": difference.recorded, "rewritten": difference.rewritten}
    if difference.rule == verify_rules.OUTPUT_CHANGED.name:
        del values["rewritten"]  # A line with a time or an id differs in each run.
    if difference.is_private:
        values = {
            f"{key}_sha256": compute_digest(value)
            for key, value in values.items()
            if value is not None
        }
    return {"rule": difference.rule, "subject": difference.subject, **values}


def _read_entries(path: Path) -> list[JsonObject]:
    try:
        data = json.loads(path.read_bytes())
    except FileNotFoundError:
        return []
    except OSError as error:
        raise _create_error(f"the approvals can't be read: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise _create_error(
            f"the approvals are not JSON: {error.msg}", Line(error.lineno)
        ) from None
    except ValueError, RecursionError:
        raise _create_error("the approvals are not JSON in UTF-8") from None
    match data:
        case {"version": int(version)} if version > _VERSION:
            cause = f"the approvals are of version {version}, and this release reads {_VERSION}"
            raise _create_error(cause, remedy="Upgrade tool-migrate.")
        case {"version": 1, "approvals": list(entries)} if all(
            type(entry) is dict for entry in entries
        ):
            return entries
    raise _create_error("the file lacks a version, or a list of objects under approvals")


def _create_error(cause: str, position: Position = ROOT_PATH, remedy: str = _REMEDY) -> InputError:
    return InputError([verify_rules.INVALID_APPROVALS.create_problem(position, cause, remedy)])
