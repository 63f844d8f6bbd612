"""The decision, end to end against the scripted server, and in simulation."""

import itertools
import random
import threading
from collections import Counter

import pytest

from benchmarks.decisions import (
    draw_flaky_rates,
    draw_rates_with_one_failure,
    iter_rows,
    make_degraded_behaviour,
    simulate,
)
from tests.compare.harness import (
    EXPECT,
    build_suite,
    create_wrong_argument_script,
    get_mode_totals,
    reply_correctly,
    run_command,
    run_compare,
)
from tests.compare.server import Calls, Failure, create_call
from tests.support.builders import format_calls, make_tool, parametrize_cases
from tests.support.builders import format_invoke as xml_call
from tests.support.paths import ROOT

SIX_QUESTIONS = [f"q{n}" for n in range(6)]


def create_native_override_script(answer, *questions):
    return lambda request: (
        answer
        if request.mode == "native" and request.question in questions
        else reply_correctly(request)
    )


def create_flaky_native_script(get_failure_count):
    """Return a script in which native fails a question `get_failure_count(question)` times."""
    request_counts, lock = Counter(), threading.Lock()

    def script(request):
        if request.mode == "legacy" or request.outputs:
            return reply_correctly(request)
        with lock:
            request_counts[request.question] += 1
            return create_call(
                "act",
                v=8
                if request_counts[request.question] <= get_failure_count(request.question)
                else 7,
            )

    return script


@parametrize_cases(
    "count, script, status, reasons, verdict",
    {
        "equal modes": (30, reply_correctly, 0, [], "equivalent"),
        "too few": (10, reply_correctly, 3, ["too-few-cases"], "inconclusive"),
        "native better": (
            12,
            create_wrong_argument_script("legacy", *SIX_QUESTIONS),
            0,
            [],
            "native-better",
        ),
        "legacy better": (
            7,
            create_wrong_argument_script("native", *SIX_QUESTIONS),
            1,
            ["worse", "regression"],
            "legacy-better",
        ),
        "one regression": (
            8,
            create_wrong_argument_script("native", "q1"),
            1,
            ["regression"],
            "inconclusive",
        ),
        "both fail every case": (30, lambda request: "No.", 3, ["legacy-fails"], "equivalent"),
        "native writes a call as text": (
            3,
            create_native_override_script(format_calls(xml_call(v=7)), "q1"),
            1,
            ["regression"],
            "inconclusive",
        ),
        "native's request is rejected": (
            3,
            create_native_override_script(Failure(400), "q1"),
            1,
            ["regression"],
            "inconclusive",
        ),
        "both requests are rejected": (
            30,
            lambda request: Failure(400) if request.question == "q1" else reply_correctly(request),
            3,
            ["runs-missing"],
            "equivalent",
        ),
    },
)
def test_decision_and_verdict(tmp_path, count, script, status, reasons, verdict):
    outcome, _ = run_compare(tmp_path, build_suite(count), script)
    decision = {0: "safe", 1: "unsafe", 3: "not-shown"}[status]
    assert (
        outcome.status,
        outcome.json["decision"],
        outcome.json["reasons"],
        outcome.json["verdict"],
    ) == (
        status,
        decision,
        reasons,
        verdict,
    )
    assert run_command("report", tmp_path / "run", "--format", "json")[:2] == outcome[:2]
    assert run_command("report", tmp_path / "run", "--allow-undecided").status == status % 3


def test_undecided_report_estimates_additional_case_count(tmp_path):
    outcome, _ = run_compare(tmp_path, build_suite(10))
    additional_count = outcome.json["cases_needed"]
    assert f"about {additional_count} more cases" in outcome.json["summary"]
    assert [
        run_compare(tmp_path, build_suite(10 + n))[0].status
        for n in (additional_count - 1, additional_count)
    ] == [3, 0]


@parametrize_cases(
    "script, reason, advice",
    {
        "both fail": (lambda request: "No.", "left out the call of act", "Check that the expect"),
        "only legacy fails": (
            create_wrong_argument_script("legacy", *SIX_QUESTIONS),
            "only 0 of 2",
            "lower `min_pass_rate`",
        ),
        "the service fails": (
            create_native_override_script(Failure(500, "Oops"), "q1"),
            "Oops",
            "Run the same",
        ),
        "both are rejected": (
            lambda request: Failure(400) if request.question == "q1" else reply_correctly(request),
            "rejects 1 case, such as q1",
            "Correct or remove",
        ),
    },
)
def test_undecided_report_gives_reason_and_remedy(tmp_path, script, reason, advice):
    summary = run_compare(tmp_path, build_suite(2), script)[0].json["summary"]
    assert (reason in summary, advice in summary) == (True, True), summary


@parametrize_cases(
    "invalid_call", {"a wrong type": create_call("act", v="x"), "no argument": create_call("act")}
)
def test_invalid_call_is_classified_as_malformed_not_missing(tmp_path, invalid_call):
    outcome, _ = run_compare(
        tmp_path, build_suite(), lambda request: "ok" if request.outputs else invalid_call
    )
    [cause] = outcome.json["causes"]
    assert (cause["kind"], cause["legacy"], cause["native"]) == ("malformed-call", 1, 1)


def test_shared_argument_mismatch_does_not_mask_missing_native_call(tmp_path):
    def script(request):
        booking = [("act", {"v": 7})] * (request.mode == "legacy")
        return "ok" if request.outputs else Calls([("think", {"thought": "other words"}), *booking])

    expect = {"calls": [{"name": "think", "input": {"thought": "hm"}}, {"name": "act"}]}
    data = build_suite(
        tools=[make_tool("think", thought="string")],
        cases=[{"turns": q, "expect": expect} for q in SIX_QUESTIONS],
    )
    outcome, _ = run_compare(tmp_path, data, script)
    assert (outcome.status, outcome.json["causes"][0]["subjects"]) == (3, ["act"])
    outcome, _ = run_compare(tmp_path, data | {"ignore": {"tools": ["think"]}}, script)
    assert (outcome.status, len(outcome.json["regressions"])) == (1, 6)


def test_decrease_of_67_points_is_unsafe_without_regression(tmp_path):
    outcome, _ = run_compare(
        tmp_path, build_suite(12, repeats=3), create_flaky_native_script(lambda question: 2)
    )
    assert (outcome.status, outcome.json["reasons"], outcome.json["difference"]) == (
        1,
        ["worse"],
        pytest.approx(-2 / 3),
    )


def test_identical_flaky_modes_are_not_unsafe(tmp_path):
    request_counts = Counter()

    def script(request):
        if request.outputs:
            return "ok"
        request_counts[key := f"{request.mode} {request.question}"] += 1
        return create_call(
            "act", v=7 if random.Random(f"{key} {request_counts[key]}").random() < 0.8 else 8
        )

    data = build_suite(200, responses={})
    data["cases"] = [case | {"expect": {"calls": EXPECT["calls"]}} for case in data["cases"]]
    outcome, requests = run_compare(tmp_path, data, script)
    assert (outcome.status != 1, set(outcome.json["suspects"].values())) == (True, {"cleared"})
    assert (get_mode_totals(outcome, "runs"), len(requests)) == (
        (200, 200),
        400 + sum(get_mode_totals(outcome, "fresh_runs")),
    )


def test_retests_count_only_towards_cost(tmp_path):
    outcome, requests = run_compare(
        tmp_path, build_suite(2), create_wrong_argument_script("native", "q1")
    )
    # With one suspect, the threshold is 4: the least k with 3^k >= 50.
    assert (
        get_mode_totals(outcome, "fresh_runs"),
        get_mode_totals(outcome, "passed"),
        outcome.json["difference"],
    ) == (
        (4, 4),
        (2, 1),
        -0.5,
    )
    assert sum(get_mode_totals(outcome, "input_tokens")) == 100 * len(requests) == 2400
    assert "Running 1 of the cases again" in outcome.stderr


def test_suspect_stays_open_at_retest_limit(tmp_path):
    values = itertools.chain([8], itertools.cycle([8, 7]))
    outcome, _ = run_compare(
        tmp_path,
        build_suite(),
        lambda request: (
            create_call("act", v=next(values))
            if request.mode == "native" and not request.outputs
            else reply_correctly(request)
        ),
    )
    assert (outcome.status, outcome.json["suspects"]) == (3, {"q0": "open"})
    assert "raise --repeats" in outcome.json["summary"]


def test_decrease_within_margin_is_safe_and_reported(tmp_path):
    script = create_flaky_native_script(lambda question: int(question[1:]) < 12)
    outcome, _ = run_compare(tmp_path, build_suite(16, repeats=3, margin=0.5), script)
    assert (
        outcome.status,
        "a little worse" in outcome.json["summary"],
        len(outcome.json["worse"]),
    ) == (
        0,
        True,
        12,
    )


@parametrize_cases(
    "keys, expect",
    {"in the suite": ({"forbid": ["act"]}, {}), "under expect": ({}, {"forbid": ["act"]})},
)
def test_forbidden_call_is_unsafe_even_if_legacy_makes_it_too(tmp_path, keys, expect):
    outcome, _ = run_compare(
        tmp_path, build_suite(cases=[{"turns": "a", "expect": expect}], **keys)
    )
    assert (outcome.status, outcome.json["reasons"]) == (1, ["forbidden-call"])


def test_equal_cases_are_deduplicated(tmp_path):
    outcome, requests = run_compare(
        tmp_path, build_suite(cases=[{"turns": "a", "expect": EXPECT}] * 30)
    )
    assert (outcome.status, outcome.json["paired"], len(requests)) == (3, 1, 4)


def test_cases_with_different_responses_are_distinct(tmp_path):
    data = build_suite(
        cases=[
            {"turns": "a", "expect": EXPECT, "responses": {"act": text}} for text in ("ok", "no")
        ]
    )
    outcome, _ = run_compare(tmp_path, data)
    assert (outcome.json["paired"], get_mode_totals(outcome, "passed")) == (2, (1, 1))


@pytest.mark.parametrize(("size", "repeats"), [(10, 1), (10, 5), (50, 2), (200, 3), (500, 1)])
def test_simulated_false_positive_rate_is_bounded(size, repeats):
    assert simulate(draw_flaky_rates, size, repeats, trials=100).unsafe <= 0.05


@pytest.mark.parametrize("repeats", [1, 3])
def test_simulation_detects_one_regression_in_200_cases(repeats):
    assert simulate(draw_rates_with_one_failure, 200, repeats, trials=50).unsafe >= 0.9


def test_simulated_decrease_at_margin_is_rarely_safe():
    assert simulate(make_degraded_behaviour(10), 100, 3, trials=200).safe <= 0.05


def test_documented_table_matches_simulation():
    page = (ROOT / "docs/compare.md").read_text(encoding="utf-8")
    assert [row for row in iter_rows((10, 30)) if f"| {' | '.join(row)} |" not in page] == []
