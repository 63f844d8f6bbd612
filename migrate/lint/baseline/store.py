"""The baseline file, which records accepted findings so that only new ones fail a build.

An entry counts the findings of one rule, file and subject. A version 1 entry has a cause instead of
a subject: `version_1` matches it, and it is kept until its path is checked and updated.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from migrate.files.io.atomic_write import overwrite_file
from migrate.findings.catalog.discovery import load_rules
from migrate.lint.baseline.version_1 import Version1Entries
from migrate.lint.file_checks import ReportedFinding
from migrate.lint.selection import Selection
from migrate.model import JsonObject

VERSION = 2


class Key(NamedTuple):
    """The key of an entry, with either a `subject` or, in version 1, a `cause`."""

    path: str
    rule: str
    subject: str = ""
    cause: str = ""


class Baseline:
    """The baseline at `path`. Loading raises `OSError`, or `ValueError` for invalid content."""

    def __init__(self, path: str, *, must_exist: bool) -> None:
        self.path = path
        self.counts: Counter[Key] = Counter()
        if not must_exist and not os.path.exists(path):
            return
        try:
            stored = json.loads(Path(path).read_bytes())
            if stored["version"] not in (1, VERSION):
                raise ValueError(f"its version is {stored['version']}. Upgrade tool-migrate")
            for entry in stored["findings"]:
                self.counts[_parse_key(entry)] += entry["count"]
        except json.JSONDecodeError, RecursionError:
            message = "it is not valid JSON. Restore it, or delete it and record it again"
            raise ValueError(message) from None
        except KeyError, TypeError:
            raise ValueError("it must be an object with a version and a list of findings") from None

    def filter_new_findings(self, findings: Sequence[ReportedFinding]) -> list[ReportedFinding]:
        """Return the `findings` that no entry suppresses."""
        remaining, unmatched, causes = self.counts.copy(), [], []
        for reported in findings:
            key = self._build_key(reported)
            remaining[key] -= 1
            if remaining[key] < 0:
                unmatched.append(reported)
                causes.append((key.path, key.rule, reported.file_finding.finding.cause))
        entries = ((key.path, key.rule, key.cause, count) for key, count in self.counts.items())
        matched = Version1Entries(entries).match_findings(causes)
        return [reported for index, reported in enumerate(unmatched) if index not in matched]

    def update(
        self,
        findings: Iterable[ReportedFinding],
        checked_paths: Iterable[str],
        selection: Selection,
    ) -> None:
        """Record `findings`, keeping entries outside `checked_paths` or `selection`."""
        roots = [Path(path).resolve() for path in checked_paths]
        directory, rules = Path(self.path).resolve().parent, load_rules()
        counts = Counter(map(self._build_key, findings))
        for key, count in self.counts.items():
            is_checked = any(map((directory / key.path).resolve().is_relative_to, roots))
            if not is_checked or (key.rule in rules and not selection.includes(rules[key.rule])):
                counts[key] = count
        self.counts = counts
        entries = [
            {name: value for name, value in key._asdict().items() if value} | {"count": count}
            for key, count in sorted(counts.items())
        ]
        overwrite_file(
            self.path, json.dumps({"version": VERSION, "findings": entries}, indent=2) + "\n"
        )

    def _build_key(self, reported: ReportedFinding) -> Key:
        path = os.path.relpath(reported.file_finding.path, os.path.dirname(self.path) or ".")
        # A digest, since a subject may be a line of code with a secret on it.
        digest = sha256(reported.subject.encode("utf-8", "replace")).hexdigest()[:12]
        return Key(path.replace(os.sep, "/"), reported.file_finding.finding.rule, digest)


def _parse_key(entry: JsonObject) -> Key:
    field = "cause" if "cause" in entry else "subject"
    return Key(str(entry["path"]), str(entry["rule"]), **{field: str(entry[field])})
