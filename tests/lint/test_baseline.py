import json

import pytest

from migrate.findings import Rule
from tests.lint.check_command import list_file_rules, run_check
from tests.support.builders import PROMPT, format_definition, make_tool, parametrize_cases
from tests.support.command import format_locations, write_files
from tests.support.paths import FIXTURES

BASELINE = ("--baseline", "baseline.json")
UPDATE = (*BASELINE, "--update-baseline")
FILES = json.loads((FIXTURES / "baseline/files.json").read_bytes())
# Baselines that earlier releases wrote for `FILES`, with the findings that each did not detect.
UNDETECTED = {
    "version-1-earliest": {
        ("invalid-call.json", "invalid-call"),
        ("invalid-call.json", "pending-call"),
        ("invalid-result.json", "invalid-result"),
        ("legacy-instructions.txt", "syntax-in-prose"),
        ("legacy-instructions.txt", "unreviewed-prompt"),
        ("malformed-request.json", "malformed-request"),
        ("malformed-request.json", "pending-call"),
        ("missing-name.txt", "missing-name"),
    },
    "version-1": {
        ("earlier-dialect.txt", "missing-description"),
        ("legacy-instructions.txt", "syntax-in-prose"),
        ("legacy-instructions.txt", "unreviewed-prompt"),
    },
    "version-2": {("legacy-instructions.txt", "syntax-in-prose")},
}


def write_project(directory, baseline_name):
    baseline = (FIXTURES / f"baseline/{baseline_name}.json").read_bytes()
    return write_files(directory, {**FILES, "baseline.json": baseline})


@pytest.fixture
def version_1_project(tmp_path):
    return write_project(tmp_path, "version-1")


def reword_every_message(monkeypatch, reword):
    original = Rule.create_problem

    def create_problem(rule, span, cause, remedy=""):
        return original(rule, span, reword(cause), remedy)

    monkeypatch.setattr(Rule, original.__name__, create_problem)


def test_baseline_reports_only_new_findings(tmp_path):
    assert run_check(write_files(tmp_path, {"a.txt": PROMPT, "b.txt": PROMPT}), *UPDATE).status == 0
    moved = "A title\r\n\r\n" + PROMPT.replace("Acts.", "Does it.").replace("\n", "\r\n")
    assert run_check(write_files(tmp_path, {"a.txt": moved}), *BASELINE)[:2] == (0, "[]\n")
    outcome = run_check(
        write_files(tmp_path, {"a.txt": f"{format_definition('new')}\n{PROMPT}"}), *BASELINE
    )
    assert (outcome.status, format_locations(outcome)) == (1, ["a.txt:1:1 legacy-definition"])


@parametrize_cases(
    "name, before, after",
    {
        "definition": ("a.txt", format_definition("a"), format_definition("b")),
        "data": ("a.json", [make_tool("a.b")], [make_tool("a.c")]),
        "code": ("a.py", "a.split('<function_calls>')", "b.find('<function_calls>')"),
    },
)
def test_new_finding_does_not_match_entry_of_fixed_finding(tmp_path, name, before, after):
    run_check(write_files(tmp_path, {name: before}), *UPDATE)
    assert run_check(tmp_path, *BASELINE).status == 0
    assert run_check(write_files(tmp_path, {name: after}), *BASELINE).status == 1


def test_an_update_keeps_the_entries_of_other_paths_and_rules(tmp_path):
    run_check(write_files(tmp_path, {"a.txt": PROMPT, "b.txt": PROMPT}), *UPDATE)
    run_check(tmp_path, "a.txt", *UPDATE)
    run_check(tmp_path, "--select", "prefill", *UPDATE)
    assert run_check(tmp_path, *BASELINE).status == 0


def test_a_baseline_does_not_depend_on_wording(version_1_project, monkeypatch):
    run_check(version_1_project, *UPDATE)
    stored = json.loads((version_1_project / "baseline.json").read_bytes())
    assert stored["version"] == 2
    assert {tuple(entry) for entry in stored["findings"]} == {("path", "rule", "subject", "count")}
    reword_every_message(monkeypatch, lambda cause: "something else")
    assert run_check(version_1_project, *BASELINE)[:2] == (0, "[]\n")


@pytest.mark.parametrize("baseline_name", UNDETECTED)
@pytest.mark.parametrize(
    "reword",
    [str, "in other words, {}".format, lambda cause: "no names"],
    ids=["unchanged", "prefixed", "replaced"],
)
def test_released_baseline_suppresses_its_findings(tmp_path, monkeypatch, baseline_name, reword):
    write_project(tmp_path, baseline_name)
    reword_every_message(monkeypatch, reword)
    assert len({rule for _, rule in list_file_rules(run_check(tmp_path))}) > 60
    assert set(list_file_rules(run_check(tmp_path, *BASELINE))) <= UNDETECTED[baseline_name]


@parametrize_cases(
    "name, change, rule",
    {
        "replaced": ("tool-name.json", ("rail.find", "bus.find"), "tool-name"),
        "another setting": ("sampling-setting.json", ("temperature", "top_p"), "sampling-setting"),
        "added": ("legacy-definition.txt", ("\n", format_definition("b")), "legacy-definition"),
    },
)
def test_version_1_does_not_suppress_new_findings(version_1_project, name, change, rule):
    write_files(version_1_project, {name: FILES[name].replace(*change)})
    assert list_file_rules(run_check(version_1_project, name, *BASELINE, "--select", rule)) == [
        (name, rule)
    ]


def test_partial_update_keeps_other_version_1_entries(version_1_project):
    run_check(version_1_project, "tool-name.json", *UPDATE)
    assert set(list_file_rules(run_check(version_1_project, *BASELINE))) <= UNDETECTED["version-1"]
