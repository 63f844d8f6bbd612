"""Runs one case's programs: under `run --record`, directly, and under `verify`."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.mutations.cases import (
    PROGRAMS_DIRECTORY,
    BenchmarkError,
    Case,
    Effect,
    Mutation,
    Scenario,
    Verdict,
)
from benchmarks.mutations.script import TRUNCATED_CALL_ID, Script
from benchmarks.mutations.threads import ThreadUpstream
from tests.support.messages_api import get_content_blocks
from tests.support.upstream import MODEL, make_isolated_environment

_CLI = (sys.executable, "-m", "migrate")
_TIMEOUT_SECONDS = 300
_EXIT_STATUSES = {Verdict.VERIFIED: 0, Verdict.FAILED: 1, Verdict.NEEDS_REVIEW: 3}
# These mean that a mutation has a typo, which would make any verifier look right.
_TYPO_ERROR = re.compile(r"\b(?:Syntax|Indentation|Name|Import|ModuleNotFound|Reference)Error\b")


class Trace(NamedTuple):
    """What a command did, and what the scripted server received from it."""

    status: int
    stdout: str
    stderr: str
    requests: list[tuple[str, dict[str, Any]]]
    """The path and the body of each request."""
    rejections: list[str]

    def find_effect(self, original: Trace) -> Effect | None:
        """Return the first way in which this trace differs from `original`, if there is one."""
        differences = {
            Effect.REJECTION: bool(self.rejections),
            Effect.REQUESTS: self.requests != original.requests[: len(self.requests)],
            Effect.STATUS: self.status != original.status,
            Effect.EARLY_EXIT: self.requests != original.requests,
            Effect.OUTPUT: self.stdout != original.stdout,
        }
        return next((effect for effect, differs in differences.items() if differs), None)

    def has_result_for_truncated_call(self) -> bool:
        return any(
            block.get("tool_use_id", "").startswith(TRUNCATED_CALL_ID) and not block.get("is_error")
            for _, body in self.requests
            for block in get_content_blocks(body["messages"][-1]["content"])
        )


class Judgment(NamedTuple):
    """What `verify` reported: its verdict, and the rules of its findings other than notes."""

    verdict: Verdict
    rules: list[str]


class Workspace:
    """A copy of the programs of `case` under `directory`, with the legacy program's recording."""

    def __init__(self, case: Case, directory: Path) -> None:
        self.case = case
        self._directory = directory / case.name
        self._directory.mkdir()
        self._recording = self._directory / "traffic.jsonl"
        self._traces: dict[tuple[str, Scenario], Trace] = {}

    def install_dependencies(self) -> None:
        """Install the packages in the case's `package.json`, if it has one."""
        if (manifest := PROGRAMS_DIRECTORY / self.case.name / "package.json").exists():
            shutil.copy(manifest, self._directory)
            command = [shutil.which("npm") or "npm", "install", "--silent", "--ignore-scripts"]
            subprocess.run(command, cwd=self._directory, check=True)

    def record_legacy_program(self) -> None:
        options = ["--model", MODEL, "--mode", self.case.mode, "--record", self._recording]
        if self.case.values:
            options += ["--values", self.case.values]
        trace = self._run_program(self.case.legacy, prefix=[*_CLI, "run", *options, "--"])
        self._check_trace(trace, Scenario.SEQUENTIAL)

    def check_rewrite(self, rewrite: str) -> None:
        """Raise `BenchmarkError` unless `rewrite` works on the scripted server in each scenario."""
        for scenario in Scenario:
            self._check_trace(self._get_trace(rewrite, scenario), scenario)

    def check_mutation(self, mutation: Mutation) -> None:
        """Raise `BenchmarkError` unless `mutation` has its declared effect, without `verify`."""
        trace = self._run_program(mutation.rewrite, mutation, mutation.scenario)
        effect = trace.find_effect(self._get_trace(mutation.rewrite, mutation.scenario))
        if effect != mutation.effect or _TYPO_ERROR.search(trace.stderr):
            raise BenchmarkError(f"the effect is {effect}, not {mutation.effect}: {trace.stderr}")
        if mutation.verdict is Verdict.VERIFIED:
            for scenario in Scenario:
                self._check_trace(self._run_program(mutation.rewrite, mutation, scenario), scenario)

    def verify_rewrite(self, rewrite: str, mutation: Mutation | None = None) -> Judgment:
        """Run `verify`. Raise `BenchmarkError` unless its verdict and exit status agree."""
        prefix = [*_CLI, "verify", self._recording, "--format", "json", "--"]
        trace = self._run_program(rewrite, mutation, prefix=prefix)
        if trace.requests:
            raise BenchmarkError(f"verify sent {len(trace.requests)} requests to the upstream")
        try:
            report = json.loads(trace.stdout)
        except ValueError:
            raise BenchmarkError(f"verify exited with {trace.status}: {trace.stderr}") from None
        verdict = Verdict(report["verdict"])
        if trace.status != _EXIT_STATUSES[verdict]:
            raise BenchmarkError(f"the verdict is {verdict}, but the exit status is {trace.status}")
        rules = {finding["rule"] for finding in report["findings"] if finding["severity"] != "note"}
        return Judgment(verdict, sorted(rules))

    def _get_trace(self, rewrite: str, scenario: Scenario) -> Trace:
        if (rewrite, scenario) not in self._traces:
            self._traces[rewrite, scenario] = self._run_program(rewrite, scenario=scenario)
        return self._traces[rewrite, scenario]

    def _check_trace(self, trace: Trace, scenario: Scenario) -> None:
        if scenario is Scenario.TRUNCATED:
            is_right = not trace.has_result_for_truncated_call()
        else:
            answers = [reply.text for reply in self.case.replies if not reply.tool]
            is_right = trace.status == 0 and all(trace.stdout.count(text) == 1 for text in answers)
        if trace.rejections or not trace.requests or not is_right:
            output = trace.stdout + trace.stderr
            raise BenchmarkError(f"the {scenario} run is wrong (status {trace.status}): {output}")

    def _run_program(
        self,
        program: str,
        mutation: Mutation | None = None,
        scenario: Scenario = Scenario.SEQUENTIAL,
        prefix: Sequence[str | Path] = (),
    ) -> Trace:
        """Run `prefix` and a fresh copy of `program`, with the scripted server as the upstream."""
        writes_xml = program == self.case.legacy and self.case.mode == "legacy"
        interpreter = "node" if program.endswith(".mts") else sys.executable
        with (
            tempfile.TemporaryDirectory(dir=self._directory) as directory,
            ThreadUpstream(Script(self.case.replies, scenario, writes_xml=writes_xml)) as upstream,
        ):
            shutil.copytree(PROGRAMS_DIRECTORY / self.case.name, directory, dirs_exist_ok=True)
            shutil.copy(PROGRAMS_DIRECTORY / "http_client.py", directory)
            if mutation:
                mutation.apply_edit(Path(directory))
            urls = dict.fromkeys(
                ("ANTHROPIC_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"), upstream.url
            )
            completed = subprocess.run(
                [*prefix, interpreter, program],
                cwd=directory,
                env=make_isolated_environment(directory, **urls),
                input=self.case.stdin,
                capture_output=True,
                encoding="utf-8",
                timeout=_TIMEOUT_SECONDS,
            )
        requests = [(request.path, request.body) for request in upstream.requests]
        return Trace(
            completed.returncode, completed.stdout, completed.stderr, requests, upstream.refused
        )
