"""The run directory: locking, resuming, and version 1 compatibility."""

import itertools
import shutil
import threading
import time

import pytest

from tests.compare.harness import (
    EXPECT,
    build_arguments,
    build_suite,
    create_wrong_argument_script,
    get_mode_totals,
    reply_correctly,
    run_command,
    run_until_event,
    write_suite,
)
from tests.compare.server import Failure, Server
from tests.support.builders import PROMPT, parametrize_cases
from tests.support.command import snapshot_files, write_files
from tests.support.paths import FIXTURES


def test_directory_is_locked_during_run_and_resumes_after_kill(tmp_path):
    count, reached = itertools.count(1), threading.Event()

    def script(request):
        if next(count) == 8:
            reached.set()
            time.sleep(30)
        return reply_correctly(request)

    with Server(script) as server:
        arguments = build_arguments(
            write_suite(tmp_path, build_suite(3)), server, "--concurrency", 1
        )
        with run_until_event(arguments, reached):
            second = run_command(*arguments)
            assert (
                second.status,
                second.stdout,
                "locked" in second.stderr,
                len(server.requests),
            ) == (
                2,
                "",
                True,
                8,
            )
        with (tmp_path / "run/runs.jsonl").open("ab") as journal:
            journal.write(b'{"id": "cut sho')
        assert (
            "runs-missing"
            in run_command("report", tmp_path / "run", "--format", "json").json["reasons"]
        )
        outcome = run_command(*arguments)
    assert (get_mode_totals(outcome, "passed"), len(server.requests)) == ((3, 3), 13)


@parametrize_cases("failure", {"a wrong key": Failure(401), "an outage": Failure(529)})
def test_command_without_response_leaves_directory_unchanged(tmp_path, failure):
    with Server(reply_correctly) as server:
        arguments = build_arguments(write_suite(tmp_path, build_suite(2)), server, "--retries", 0)
        run_command(*arguments)
        before, server.script = snapshot_files(tmp_path / "run"), lambda request: failure
        outcome = run_command(*arguments, "--model", "another")
    assert (outcome.status in (2, 3), snapshot_files(tmp_path / "run")) == (True, before)
    assert outcome.stdout == "" or (outcome.json["model"], get_mode_totals(outcome, "passed")) == (
        "another",
        (0, 0),
    )


def build_unnamed_suite(*questions, **keys):
    responses = {"act": [{"when": {"v": 7}, "result": "ok"}, {"result": "unused"}]}
    return build_suite(
        **{"responses": responses, "cases": [{"turns": q, "expect": EXPECT} for q in questions]}
        | keys
    )


@parametrize_cases(
    "files, request_count",
    {
        "nothing": ({}, 0),
        "an expectation": (
            {"suite.json": build_unnamed_suite(cases=[{"turns": "a"}, {"turns": "b"}])},
            0,
        ),
        "the order of the cases": ({"suite.json": build_unnamed_suite("b", "a")}, 0),
        "the limit on steps": ({"suite.json": build_unnamed_suite("a", "b", max_steps=4)}, 0),
        "a response that no run used": (
            {"suite.json": build_unnamed_suite("a", "b", responses={"act": "ok"})},
            0,
        ),
        "a response that each run used": (
            {"suite.json": build_unnamed_suite("a", "b", responses={"act": "ok!"})},
            4,
        ),
        "one more repeat": ({"suite.json": build_unnamed_suite("a", "b", repeats=2)}, 8),
        "the prompt": ({"prompt.txt": f"Be kind. {PROMPT}"}, 8),
        "a turn": ({"suite.json": build_unnamed_suite("a", "c")}, 4),
        "the model": ({"suite.json": build_unnamed_suite("a", "b", model="other")}, 8),
        "one mode's setting": (
            {"suite.json": build_unnamed_suite("a", "b", native={"max_tokens": 5})},
            4,
        ),
    },
)
def test_suite_change_resends_only_affected_requests(tmp_path, files, request_count):
    with Server(reply_correctly) as server:
        run_command(*build_arguments(write_suite(tmp_path, build_unnamed_suite("a", "b")), server))
        outcome = run_command(*build_arguments(write_files(tmp_path, files), server))
        assert (
            run_command(*build_arguments(tmp_path, server)).json["cases"] == outcome.json["cases"]
        )
    assert (len(server.requests) - 8, get_mode_totals(outcome, "runs")) == (
        request_count,
        (2 * outcome.json["repeats"],) * 2,
    )


@parametrize_cases(
    "value",
    {"not a number": float("nan"), "lone surrogate": "\ud83d", "a huge number": 10**30},
)
def test_nonstandard_json_value_is_stored_and_not_requested_again(tmp_path, value):
    with Server(
        lambda request: {"content": [{"type": "text", "text": "Hi"}], "extra": value}
    ) as server:
        arguments = build_arguments(write_suite(tmp_path, build_suite()), server)
        runs = [get_mode_totals(run_command(*arguments), "failed") for _ in range(2)]
    assert (runs, len(server.requests)) == ([(1, 1)] * 2, 2)


def test_changed_max_steps_rescores_and_resumes_stored_runs(tmp_path):
    with Server(reply_correctly) as server:
        arguments = build_arguments(write_suite(tmp_path, build_suite()), server)
        passes = [
            get_mode_totals(run_command(*arguments, "--max-steps", limit), "passed")
            for limit in (1, 2, 1, 2)
        ]
    assert (passes, len(server.requests)) == ([(0, 0), (1, 1)] * 2, 4)


def test_scored_rejection_is_not_resent(tmp_path):
    with Server(
        lambda request: (
            Failure(400)
            if (request.mode, request.question) == ("native", "q1")
            else reply_correctly(request)
        )
    ) as server:
        arguments = build_arguments(write_suite(tmp_path, build_suite(2)), server)
        first, request_count = run_command(*arguments), len(server.requests)
        assert (run_command(*arguments).status, len(server.requests)) == (
            first.status,
            request_count,
        )


VERSION_1_FIXTURE = FIXTURES / "run-version-1"
VERSION_1_PORT = 47113  # The keys of version 1 depend on the server's address.


def test_version_1_directory_opens_with_open_suspect():
    outcome = run_command("report", VERSION_1_FIXTURE / "run", "--format", "json")
    assert (outcome.status, outcome.json["suspects"]) == (3, {"wrong": "open"})
    assert (get_mode_totals(outcome, "passed"), get_mode_totals(outcome, "errors")) == (
        (8, 4),
        (0, 2),
    )


def test_version_1_directory_resumes_without_repeated_requests(tmp_path):
    shutil.copytree(VERSION_1_FIXTURE, tmp_path, dirs_exist_ok=True)
    try:
        server = Server(create_wrong_argument_script("native", "wrong"), VERSION_1_PORT)
    except OSError:
        pytest.skip(f"the port {VERSION_1_PORT} is in use")
    with server:
        arguments = build_arguments(tmp_path, server, name="suite.yaml")
        outcome = run_command(*arguments)
        # The last step of the two runs that the service had failed, and four fresh pairs.
        assert (
            outcome.json["regressions"],
            get_mode_totals(outcome, "passed"),
            len(server.requests),
        ) == (
            ["wrong"],
            (8, 6),
            2 + 16,
        )
        run_command(*arguments, "--only", "canned")
        assert (run_command(*arguments).json["cases"], len(server.requests)) == (
            outcome.json["cases"],
            18,
        )
        write_files(tmp_path, {"backend.py": "def act(v): return 'ok, changed'"})
        run_command(*arguments)
        assert len(server.requests) == 18 + 8


@pytest.mark.parametrize("relative_path", ["", "run/report.html"])
def test_wrong_path_suggests_adjacent_run_directory(relative_path):
    outcome = run_command("report", VERSION_1_FIXTURE / relative_path)
    assert (outcome.status, f"Did you mean {VERSION_1_FIXTURE / 'run'}?" in outcome.stderr) == (
        2,
        True,
    )
