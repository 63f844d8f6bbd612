"""A sample of the mutation benchmark. `python -m benchmarks mutations` runs all of it."""

import shutil

import pytest

from benchmarks.mutations import iter_candidates, judge_candidate
from benchmarks.mutations.cases import PROGRAMS_DIRECTORY, load_case, load_cases
from benchmarks.mutations.workspace import Workspace


@pytest.fixture(scope="module")
def candidates(tmp_path_factory):
    workspace = Workspace(load_case("bank"), tmp_path_factory.mktemp("mutations"))
    workspace.record_legacy_program()
    return {
        candidate.description: candidate
        for candidate in iter_candidates(workspace)
        if candidate.rewrite == "loop.py"
    }


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("none", "verified"),
        ("a rule is inverted", "needs-review"),
        ("a tool runs twice", "needs-review"),
        ("only the first call is answered", "failed"),
        ("a truncated call is run", "failed"),
    ],
)
def test_a_mutant_gets_its_verdict(candidates, description, expected):
    assert judge_candidate(candidates[description]).verdict == expected


@pytest.mark.parametrize("case", load_cases(), ids=lambda case: case.name)
def test_every_mutation_applies(case, tmp_path):
    for mutation in case.mutations.values():
        name = mutation.module or mutation.rewrite
        original = PROGRAMS_DIRECTORY / case.name / name
        shutil.copy(original, tmp_path)
        mutation.apply_edit(tmp_path)
        assert (tmp_path / name).read_bytes() != original.read_bytes()
