"""Orchestration of one `compare` command: lock the directory, plan, run and score."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from migrate.compare.analysis import Comparison, analyze_runs
from migrate.compare.records import Manifest, Mode
from migrate.compare.reports import render_report
from migrate.compare.run.destination import check_destination
from migrate.compare.run.endpoint import Endpoint, Limits
from migrate.compare.run.estimate import format_estimate
from migrate.compare.run.jobs import JobScheduler
from migrate.compare.run.plan import CaseSelection, RunPlan, create_plan
from migrate.compare.run_directory import (
    RunDirectory,
    redact_manifest,
    redact_secrets,
    write_private_file,
)
from migrate.compare.suite.cases import Suite
from migrate.compare.user_code import ModuleScope, UserCode
from migrate.files.credentials import redact_request
from migrate.model import JsonObject
lazy from migrate.compare.run.runner import Observer, Runner

# A factory that takes the total run count and yields a callback for counts of ended runs.
type Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]


class Preview(NamedTuple):
    requests: dict[Mode, JsonObject]
    lines: list[str]


class SessionResult(NamedTuple):
    """The result of `compare`. `report_path` is `None` if the directory is unchanged."""

    comparison: Comparison
    halt_reason: str | None
    report_path: Path | None


class Session(NamedTuple):
    suite: Suite
    selection: CaseSelection
    endpoint: Endpoint
    limits: Limits
    directory: RunDirectory

    def _create_plan(self, stored_manifest: Manifest | None) -> RunPlan:
        runs = self.directory.read_runs()
        return create_plan(self.suite, self.selection, self.endpoint, stored_manifest, runs)

    def preview(self) -> Preview:
        """Return the first case's requests and the estimate, without sending or writing."""
        plan = self._create_plan(self.directory.find_manifest())
        pairs = JobScheduler(plan).list_pending_pairs()
        lines = [*plan.manifest["notes"], format_estimate(plan, pairs, batched=self.limits.batch)]
        requests = plan.manifest["cases"][0]["requests"]
        return Preview({mode: redact_request(body) for mode, body in requests.items()}, lines)

    def run(
        self, notify: Callable[[str], None], progress: Progress, *, allow_undecided: bool
    ) -> SessionResult:
        check_destination(self.suite.restrictions, self.endpoint)
        _load_user_code(self.suite)
        with self.directory.lock():
            stored_manifest = self.directory.find_manifest()
            plan = self._create_plan(stored_manifest)
            scheduler = JobScheduler(plan)
            pairs = scheduler.list_pending_pairs()
            notify(format_estimate(plan, pairs, batched=self.limits.batch))
            with progress(sum(map(len, pairs))) as advance:
                observer = Observer(notify, advance)
                runner = Runner(
                    plan, scheduler, self.directory, self.endpoint, self.limits, observer
                )
                halt_reason = runner.run(pairs)
            if stored_manifest is None or not runner.has_sent_request:
                runner.writer.begin()
            if runner.writer.has_begun:
                # Reading back gives the redacted data that `report` will see.
                manifest, runs = self.directory.read_manifest(), self.directory.read_runs()
            else:
                manifest = redact_manifest(plan.manifest)
                runs = json.loads(redact_secrets(json.dumps(scheduler.runs), runner.secrets))
            comparison = analyze_runs(manifest, runs, allow_undecided=allow_undecided)
            report_path = self.directory.report_path if runner.writer.has_begun else None
            if report_path:
                write_private_file(report_path, render_report(comparison, "html"))
            return SessionResult(comparison, halt_reason, report_path)


def _load_user_code(suite: Suite) -> None:
    """Load the Python files of `suite`, so that an error precedes any paid request."""
    module_scope = ModuleScope(UserCode(suite.directory))
    checks = (case.expectation.check for case in suite.cases)
    tools = (reference for case in suite.cases for reference in case.responses.python_references)
    for reference in dict.fromkeys([*tools, *(check.reference for check in checks if check)]):
        module_scope.load_function(reference)
