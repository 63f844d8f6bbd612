"""`tool-migrate verify` with a real child process: statuses, output, approvals and extra runs."""

import json
import shutil
import sys

import jsonschema
import pytest

from tests.support.command import run_cli
from tests.support.paths import FIXTURES, ROOT

QUESTION = "What is the ticket price for 3 passengers?"
ANSWER = "The ticket price for 3 passengers is 36 euros."


@pytest.fixture
def project(tmp_path):
    directory = shutil.copytree(FIXTURES / "program", tmp_path / "program")
    (directory / "traffic.output.txt").unlink(missing_ok=True)
    return directory


def edit_file(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def run_verify(project, *options, program="after.py", **keywords):
    return run_cli(
        "verify", *options, "traffic.jsonl", "--", sys.executable, program, cwd=project, **keywords
    )


def validate(data, schema_name):
    jsonschema.validate(
        data, json.loads((ROOT / f"schemas/{schema_name}.schema.json").read_bytes())
    )


def test_a_right_rewrite_is_verified_in_three_runs_of_which_one_is_shown(project):
    result = run_verify(project)
    assert (result.status, result.stdout.count(ANSWER)) == (0, 1), result.stderr
    assert (
        'parallel run, in which one reply makes two calls. It repeats: next_train {"station": "Ghent"}'
        in result.stderr
    )
    assert "Starting a cut-off run" in result.stderr
    assert "Output was not compared" in result.stderr
    assert result.stderr.endswith("Verified: 4 requests in 2 conversations.\n")


def test_single_run_leaves_the_extra_runs_out_and_says_so(project):
    edit_file(project / "after.py", "for call in calls]", "for call in calls[:1]]")
    failed, single = run_verify(project), run_verify(project, "--single-run")
    assert (failed.status, "[parallel-calls-unanswered]" in failed.stderr) == (1, True)
    assert (
        single.status,
        single.stderr.count("left out: --single-run"),
        "Starting" in single.stderr,
    ) == (0, 2, False)


def test_an_extra_run_gets_the_same_input_and_is_ended_once_it_is_judged(project):
    edit_file(project / "after.py", "in QUESTIONS:", "in open(0).read().splitlines():")
    edit_file(
        project / "api.py", 'sys.exit(f"The API answered', '__import__("time").sleep(600); (f"'
    )
    result = run_verify(project, stdin=f"When is the next train from Ghent?\n{QUESTION}\n")
    assert (result.status, "left out" in result.stderr) == (0, False), result.stderr


def test_a_streamed_cut_off_call_that_the_sdk_completes_must_not_run(project):
    edit_file(
        project / "after_streaming.py",
        'reply.stop_reason != "tool_use"',
        'reply.stop_reason == "end_turn"',
    )
    result = run_verify(project, program="after_streaming.py")
    assert (result.status, "[cut-off-call-run]" in result.stderr) == (1, True), result.stderr


def test_json_is_the_only_standard_output(project):
    edit_file(project / "after.py", "about trains", "about buses")
    lines = (project / "traffic.jsonl").read_text("utf-8").splitlines(keepends=True)
    (project / "traffic.jsonl").write_text("".join(lines[2:]), "utf-8")
    edit_file(project / "after.py", "in QUESTIONS:", "in QUESTIONS[1:]:")
    result = run_verify(project, "--format", "json")
    validate(result.json, "verify")
    assert (result.status, result.json["verdict"], ANSWER in result.stderr) == (
        3,
        "needs-review",
        True,
    )
    [finding] = (item for item in result.json["findings"] if item["severity"] == "warning")
    values = [finding[key] for key in ("rule", "request", "recorded", "rewritten")]
    assert values == [
        "prose-changed",
        1,
        "You answer questions about trains.",
        "You answer questions about buses.",
    ]
    assert result.json["coverage"] == {"called": ["ticket_price"], "uncalled": ["next_train"]}


def test_an_approval_covers_the_exact_values_and_hides_a_users_turn(project):
    edit_file(project / "after.py", "about trains", "about buses")
    edit_file(project / "timetable.py", "ticket price for 3 passengers?", "fare for 3 passengers?")
    approved = run_verify(project, "--single-run", "--approve")
    text = (project / "traffic.approved.json").read_text("utf-8")
    validate(json.loads(text), "approvals")
    assert (approved.status, "about buses" in text, "passengers" in text) == (0, True, False)
    repeated = run_verify(project, "--single-run")
    assert (repeated.status, "with 2 approved differences" in repeated.stderr) == (0, True)
    edit_file(project / "after.py", "about buses", "about ships")
    assert run_verify(project, "--single-run").status == 3


def test_a_failed_run_approves_nothing_and_shows_the_values_as_text(project):
    edit_file(project / "after.py", "about trains", "about buses")
    edit_file(project / "timetable.py", "euros.", "\\x1b[2J\\n::error::" + "x" * 5000)
    result = run_verify(project, "--approve")
    assert (result.status, (project / "traffic.approved.json").exists()) == (1, False)
    assert "  - The total price is 36 euros.\n  + The total price is 36 \\x1b[2J\n" in result.stderr
    assert ("\x1b" in result.stderr, "\n::" in result.stderr, len(result.stderr) < 3000) == (
        False,
        False,
        True,
    )


@pytest.mark.parametrize("content", ["<<<<<<< HEAD", '{"version": 2}', "[]"])
def test_an_invalid_approvals_file_is_refused_and_kept(project, content):
    (project / "traffic.approved.json").write_text(content)
    result = run_verify(project, "--approve")
    assert (result.status, result.stdout, "[invalid-approvals]" in result.stderr) == (2, "", True)
    assert (project / "traffic.approved.json").read_text() == content


@pytest.mark.parametrize(("whole_line_count", "status"), [(4, 0), (3, 3)])
def test_a_truncated_line_is_reported_and_needs_review_if_a_result_is_missing(
    project, whole_line_count, status
):
    lines = (project / "traffic.jsonl").read_text("utf-8").splitlines(keepends=True)
    (project / "traffic.jsonl").write_text(
        "".join(lines[:whole_line_count]) + lines[3][:80], "utf-8"
    )
    if whole_line_count == 3:
        edit_file(project / "after.py", '!= "tool_use":', '!= "tool_use" or "price" in question:')
    result = run_verify(project, "--single-run")
    assert (result.status, "[recording-line-truncated]" in result.stderr) == (status, True), (
        result.stderr
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--", sys.executable, "app.py"], "Name the RECORDING before --"),
        (["missing.jsonl", "--", sys.executable], "Make one with run --record"),
        (["traffic.jsonl", "--", "./no-such-program"], "./no-such-program can't be started"),
    ],
)
def test_an_unusable_recording_or_command_exits_with_2(project, arguments, expected):
    result = run_cli("verify", *arguments, cwd=project)
    assert (result.status, expected in result.stderr) == (2, True), result.stderr


def test_a_lost_answer_needs_review_and_its_approval_has_only_a_digest(project):
    shutil.copy(FIXTURES / "program/traffic.output.txt", project)
    assert run_verify(project, "--single-run").status == 0
    edit_file(project / "after.py", "print(question, answer(question))", "answer(question)")
    result = run_verify(project, "--single-run")
    assert (result.status, result.stderr.count("[output-changed]")) == (3, 2)
    assert run_verify(project, "--single-run", "--approve").status == 0
    assert "euros" not in (project / "traffic.approved.json").read_text("utf-8")
