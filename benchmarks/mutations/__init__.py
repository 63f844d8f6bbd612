"""The mutation benchmark of `verify`: it must pass every right rewrite and no wrong one.

Each directory in `programs/` has a legacy program, right rewrites of it, and a `case.toml` with
scripted replies and mutations. Before `verify` judges a rewrite, the rewrite runs directly against
the scripted server. There a right one must work, and a mutant must have its declared effect.
"""

import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.measurement import print_table
from benchmarks.mutations.cases import BenchmarkError, Mutation, Verdict, load_cases
from benchmarks.mutations.workspace import Judgment, Workspace


class Candidate(NamedTuple):
    """A rewrite for `verify` to judge, with `mutation` applied if there is one."""

    workspace: Workspace
    rewrite: str
    description: str = "none"
    mutation: Mutation | None = None

    @property
    def expected_verdict(self) -> Verdict:
        return self.mutation.verdict if self.mutation else Verdict.VERIFIED

    @property
    def path(self) -> str:
        return f"{self.workspace.case.name}/{self.rewrite}"


def iter_candidates(workspace: Workspace) -> Iterator[Candidate]:
    for rewrite in workspace.case.rewrites:
        yield Candidate(workspace, rewrite)
    for description, mutation in workspace.case.mutations.items():
        yield Candidate(workspace, mutation.rewrite, description, mutation)


def judge_candidate(candidate: Candidate) -> Judgment:
    """Check `candidate` against the scripted server, and return what `verify` reports for it."""
    workspace, rewrite, description, mutation = candidate
    try:
        if mutation:
            workspace.check_mutation(mutation)
        else:
            workspace.check_rewrite(rewrite)
        return workspace.verify_rewrite(rewrite, mutation)
    except BenchmarkError as error:
        error.add_note(f"Rewrite: {candidate.path}. Mutation: {description}.")
        raise


def _format_row(candidate: Candidate, judgment: Judgment) -> list[str]:
    mutation, expected = candidate.mutation, candidate.expected_verdict
    effect = f"{mutation.effect} ({mutation.scenario})" if mutation else ""
    verdict = (
        expected if judgment.verdict is expected else f"**{judgment.verdict}, not {expected}**"
    )
    return [candidate.path, candidate.description, effect, verdict, ", ".join(judgment.rules)]


def _summarize_case(workspace: Workspace, results: list[tuple[Candidate, Judgment]]) -> list[str]:
    counts = Counter(
        (candidate.expected_verdict is Verdict.VERIFIED, judgment.verdict is Verdict.VERIFIED)
        for candidate, judgment in results
        if candidate.workspace is workspace
    )
    right = f"{counts[True, True]} of {counts[True, True] + counts[True, False]}"
    wrong = f"{counts[False, False]} of {counts[False, False] + counts[False, True]}"
    return [workspace.case.name, workspace.case.habit, right, wrong]


def run_benchmark(directory: Path) -> None:
    workspaces = [Workspace(case, directory) for case in load_cases()]
    for workspace in workspaces:
        workspace.install_dependencies()
        workspace.record_legacy_program()
    candidates = [candidate for workspace in workspaces for candidate in iter_candidates(workspace)]
    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        results = list(zip(candidates, executor.map(judge_candidate, candidates), strict=True))
    print_table(
        "verify, on each rewrite",
        ["Rewrite", "Mutation", "Effect on the scripted server", "Verdict", "Rules"],
        (_format_row(*result) for result in results),
    )
    print_table(
        "verify, by legacy program",
        ["Program", "Habit", "Right rewrites verified", "Wrong rewrites stopped"],
        (_summarize_case(workspace, results) for workspace in workspaces),
    )
    miss_count = sum(judgment.verdict is not item.expected_verdict for item, judgment in results)
    if miss_count:
        raise SystemExit(f"{miss_count} of {len(results)} verdicts are not the expected ones")
