"""The upgrade of version 1 runs, applied once when `compare` opens a run directory."""

from collections.abc import Iterator, Mapping

from migrate.compare.records import (
    MODES,
    CaseRecord,
    Manifest,
    Mode,
    Run,
    hash_json,
    list_valid_calls,
)
from migrate.compare.run.endpoint import Endpoint
from migrate.compare.suite.cases import Case, Suite
from migrate.compare.suite.spec import DEFAULT_MAX_STEPS
from migrate.compare.user_code import UserCode
from migrate.files.credentials import find_redacted_keys


class Version1Migration:
    """A mapping from current keys to version 1 keys. The next manifest stores its `entries`."""

    def __init__(self, suite: Suite, endpoint: Endpoint, stored_manifest: Manifest | None) -> None:
        self._suite, self._endpoint, self._code = suite, endpoint, UserCode(suite.directory)
        self.entries = dict(stored_manifest["inherited"]) if stored_manifest else {}
        self._stored_cases: dict[str, CaseRecord] = {}
        if stored_manifest and stored_manifest["version"] == 1:
            self._stored_cases = {case["name"]: case for case in stored_manifest["cases"]}
        self._outdated_names: set[str] = set()

    @property
    def notes(self) -> Iterator[str]:
        if count := len(self._outdated_names):
            yield (
                f"{count:,} of the cases keep the requests that an earlier release "
                "made, so that nothing is paid twice. To run today's, choose a new --out."
            )

    def apply(self, records: Mapping[str, CaseRecord], runs: Mapping[str, Run]) -> None:
        """Point `records` at the version 1 `runs` that are still valid, and upgrade those."""
        if not self._stored_cases and not self.entries:
            return
        cases_by_key = {
            key: case
            for case in self._suite.cases
            for mode in MODES
            if (key := self._restore_key(case, records[case.name], mode))
        }
        for run in runs.values():
            if case := cases_by_key.get(run["id"].partition("-")[0]):
                self._add_tool_digests(run, case)

    def _restore_key(self, case: Case, record: CaseRecord, mode: Mode) -> str | None:
        """Set the version 1 key and request of `mode` in `record`, if any, and return the key."""
        # Version 1 stored no digest for a call, so a run depends on all of its case's Python tools.
        sources = [self._code.read_source(name).hex() for name in case.responses.python_references]
        entry_key = hash_json([record["keys"][mode], sources])
        stored = self._stored_cases.get(case.name)
        if stored and self._is_unchanged(case, stored, mode, sources):
            key, request = stored["keys"][mode], stored["requests"][mode]
            self.entries[entry_key] = {"key": key, "request": request}
        if not (entry := self.entries.get(entry_key)):
            return None
        current, request = record["requests"][mode], entry["request"]
        request = request | {
            redacted_key: current[redacted_key]
            for redacted_key in find_redacted_keys(request)
            if redacted_key in current
        }
        if request != current:
            self._outdated_names.add(case.name)
        record["keys"][mode], record["requests"][mode] = entry["key"], request
        return entry["key"]

    def _is_unchanged(self, case: Case, stored: CaseRecord, mode: Mode, sources: list[str]) -> bool:
        """Return whether `case` has the inputs that the version 1 key of `stored` hashes."""
        options, table, requests = self._suite.options, case.responses, stored["requests"]
        # The current conversion may produce another request from an unchanged prompt.
        has_equal_options = options.modes["legacy"] == options.modes["native"]
        source_mode = case.prompt_format if case.prompt_format and has_equal_options else mode
        if all(
            requests[candidate_mode] != case.requests[candidate_mode]
            for candidate_mode in (mode, source_mode)
        ):
            return False
        responses = table.suite_entries | (table.case_entries or table.transcript_entries)
        inputs = [case.name, mode, requests[mode], case.turns, responses, sources]
        server = [self._endpoint.provider, self._endpoint.url]
        limits = ([steps, options.tool_timeout] for steps in (options.max_steps, DEFAULT_MAX_STEPS))
        return stored["keys"][mode] in (hash_json([*inputs, [server, limit]]) for limit in limits)

    def _add_tool_digests(self, run: Run, case: Case) -> None:
        """Mark the calls of `run` as answered by the current code, which its key has verified."""
        calls, timeout = list_valid_calls(run), self._suite.options.tool_timeout
        for index, call in enumerate(calls):
            if reference := case.responses.select_response(call, calls[:index]).python:
                call.setdefault("code", self._code.hash_tool(reference, timeout))
