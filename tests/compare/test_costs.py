"""The cost limit, the cost estimate, and batches."""

import json
import re
import threading
import time

import pytest

from tests.compare.harness import (
    build_arguments,
    build_suite,
    create_failing_script,
    create_wrong_argument_script,
    get_mode_totals,
    reply_correctly,
    run_command,
    run_compare,
    run_until_event,
    write_suite,
)
from tests.compare.server import Failure, Server, build_message, parse_request
from tests.support.builders import (
    NATIVE_PROMPT,
    make_assistant_message,
    make_user_message,
    parametrize_cases,
)
from tests.support.command import write_files

DIRECT_AND_BATCH = pytest.mark.parametrize("options", [(), ("--batch",)], ids=["direct", "batch"])


def build_priced_suite(count, **keys):
    """Return `count` cases in which a response costs at most $1, or $0.50 in a batch."""
    return build_suite(
        count, model="m", max_tokens=1000, prices={"m": {"input": 0, "output": 1000}}, **keys
    )


def create_usage_script(tokens, script=reply_correctly):
    return lambda request: (
        build_message(script(request), request.body)
        | {"usage": {"input_tokens": 1, "output_tokens": next(tokens)}}
    )


@DIRECT_AND_BATCH
@pytest.mark.parametrize("limit", [2, 5.5, 17])
def test_cost_limit_holds_when_first_response_is_cheap(tmp_path, options, limit):
    outcome, _ = run_compare(
        tmp_path,
        build_priced_suite(40),
        create_usage_script(iter([1] + [1000] * 200)),
        "--max-cost",
        limit,
        *options,
    )
    assert (outcome.status, "--max-cost" in outcome.stderr) == (3, True)
    assert limit - 2 < sum(get_mode_totals(outcome, "cost")) <= limit


@DIRECT_AND_BATCH
def test_pairs_are_finished_before_others_start(tmp_path, options):
    outcome, requests = run_compare(
        tmp_path,
        build_priced_suite(40),
        create_usage_script(iter([1000] * 200)),
        "--max-cost",
        12,
        "--concurrency",
        8,
        *options,
    )
    pairs = 6 if options else 3
    assert (get_mode_totals(outcome, "passed"), len(requests)) == ((pairs, pairs), 4 * pairs)


@DIRECT_AND_BATCH
def test_unused_reservation_is_released(tmp_path, options):
    outcome, _ = run_compare(
        tmp_path, build_priced_suite(10), reply_correctly, "--max-cost", 3, *options
    )
    assert get_mode_totals(outcome, "passed") == (10, 10)


@DIRECT_AND_BATCH
def test_insufficient_budget_reports_minimum(tmp_path, options):
    outcome, requests = run_compare(
        tmp_path, build_suite(), reply_correctly, "--max-cost", 0.01, *options
    )
    assert (outcome.status, requests) == (2, [])
    minimum = float(re.search(r"would do is \$([\d.]+\d)", outcome.stderr)[1])
    assert (
        run_compare(
            tmp_path, build_suite(), reply_correctly, "--max-cost", minimum - 0.0002, *options
        )[0].status
        == 2
    )
    assert get_mode_totals(
        run_compare(tmp_path, build_suite(), reply_correctly, "--max-cost", minimum, *options)[0],
        "passed",
    ) == (
        1,
        1,
    )


def test_lost_response_is_charged_at_maximum_cost(tmp_path):
    outcome, requests = run_compare(
        tmp_path,
        build_priced_suite(5),
        lambda request: Failure(None),
        "--max-cost",
        3,
        "--retries",
        0,
    )
    assert (outcome.status, len(requests)) == (3, 2)


def test_suspect_stays_open_when_budget_prevents_retests(tmp_path):
    outcome, _ = run_compare(
        tmp_path,
        build_priced_suite(1),
        create_usage_script(iter([1000] * 99), create_wrong_argument_script("native", "q0")),
        "--max-cost",
        5,
    )
    assert (
        outcome.status,
        outcome.json["suspects"],
        run_command("report", tmp_path / "run").status,
    ) == (
        3,
        {"q0": "open"},
        3,
    )


@parametrize_cases(
    "data, script, request_count",
    {
        "no price": (build_suite(9, model="m"), reply_correctly, 0),
        "no usage": (build_priced_suite(9), lambda request: {"usage": None}, 1),
    },
)
def test_unenforceable_cost_limit_stops_command(tmp_path, data, script, request_count):
    outcome, requests = run_compare(tmp_path, data, script, "--max-cost", 50, "--concurrency", 1)
    assert (outcome.status, "--max-cost" in outcome.stderr, len(requests)) == (
        2,
        True,
        request_count,
    )


def test_cost_limit_rejects_remote_media_in_later_turn(tmp_path):
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    turns = [
        make_user_message("Go"),
        make_assistant_message("Yes?"),
        make_user_message(image, "This."),
        make_assistant_message("A cat."),
    ]
    write_files(tmp_path, {"t.json": NATIVE_PROMPT | {"messages": turns}})
    outcome, requests = run_compare(
        tmp_path, {"cases": [{"transcript": "t.json"}]}, reply_correctly, "--max-cost", 50
    )
    assert (outcome.status, "can't bound" in outcome.stderr, requests) == (2, True, [])


def test_dry_run_estimates_request_count_and_cost(tmp_path):
    outcome, requests = run_compare(
        tmp_path, build_priced_suite(5, repeats=3), reply_correctly, "--dry-run"
    )
    assert (requests, (tmp_path / "run").exists()) == ([], False)
    assert "30 runs to make: about 60 requests (at most 300), for $3.00 to $60.00" in outcome.stderr


def test_limit_selects_nested_random_samples(tmp_path):
    with Server(reply_correctly) as server:
        arguments = build_arguments(write_suite(tmp_path, build_suite(100)), server)
        small_sample, large_sample = (
            {case["name"] for case in run_command(*arguments, "--limit", n).json["cases"]}
            for n in (10, 20)
        )
    assert (len(small_sample), small_sample < large_sample, len(server.requests)) == (10, True, 80)
    assert 25 < sum(int(name[1:]) for name in large_sample) / 20 < 75


def test_only_option_selects_named_cases(tmp_path):
    _, requests = run_compare(
        tmp_path, build_suite(20), reply_correctly, "--only", "q3", "--only", "q12"
    )
    assert {parse_request(request).question for request in requests} == {"q3", "q12"}
    outcome, _ = run_compare(tmp_path, build_suite(2), reply_correctly, "--only", "q11")
    assert (outcome.status, "Did you mean 'q1'?" in outcome.stderr) == (2, True)


def test_each_step_is_one_batch_at_half_price(tmp_path):
    with Server(reply_correctly) as server:
        outcome = run_command(
            *build_arguments(write_suite(tmp_path, build_suite(5)), server, "--batch")
        )
    assert (get_mode_totals(outcome, "passed"), list(map(len, server.batches))) == (
        (5, 5),
        [10, 10],
    )
    assert get_mode_totals(outcome, "cost") == pytest.approx((0.0015, 0.0015))
    assert "Sent batch 0, of 10 requests.\nBatch 0: ended." in outcome.stderr


def test_batches_confirm_regression_too(tmp_path):
    assert run_compare(
        tmp_path, build_suite(3), create_wrong_argument_script("native", "q1"), "--batch"
    )[0].json["regressions"] == ["q1"]


@pytest.mark.parametrize("status", [None, 529])
def test_expired_or_overloaded_request_is_sent_again(tmp_path, status):
    outcome, _ = run_compare(
        tmp_path, build_suite(3), create_failing_script(1, lambda: Failure(status)), "--batch"
    )
    assert get_mode_totals(outcome, "passed") == (3, 3)


def test_cancelled_batch_halts_command_and_is_resent_on_resume(tmp_path):
    with Server(create_failing_script(4, lambda: Failure(None, "canceled"))) as server:
        arguments = build_arguments(write_suite(tmp_path, build_suite(3)), server, "--batch")
        outcome = run_command(*arguments)
        assert (outcome.status, "cancelled" in outcome.stderr, len(server.batches)) == (3, True, 1)
        assert (get_mode_totals(run_command(*arguments), "passed"), len(server.requests)) == (
            (3, 3),
            12 + 4,
        )


def test_batch_that_hit_spending_limit_does_not_block_next_command(tmp_path):
    with Server(
        create_failing_script(2, lambda: Failure(400, code="organization_on_hold"))
    ) as server:
        arguments = build_arguments(write_suite(tmp_path, build_suite()), server, "--batch")
        assert (
            run_command(*arguments).status,
            get_mode_totals(run_command(*arguments), "passed"),
        ) == (2, (1, 1))


def test_rejected_batch_does_not_poll_unrelated_batches(tmp_path):
    refusals = iter([Failure(429)])
    with Server(reply_correctly) as server:
        server.batches.append([{"custom_id": "theirs"}] * 2)
        server.statuses[0] = "in_progress"
        server.before_batch = lambda: next(refusals, None)
        assert get_mode_totals(
            run_command(*build_arguments(write_suite(tmp_path, build_suite()), server, "--batch")),
            "passed",
        ) == (1, 1)


def simulate_interrupted_batch(directory, server):
    """Put `directory` in the state that a kill during its first batch would leave."""
    run_command(*build_arguments(write_suite(directory, build_suite(3)), server, "--batch"))
    entries = (directory / "run/batches.jsonl").read_text().splitlines()
    (directory / "run/batches.jsonl").write_text(next(e for e in entries if json.loads(e)["batch"]))
    (directory / "run/runs.jsonl").unlink()
    server.requests.clear()


@parametrize_cases(
    "status, request_count, notice",
    {"retained": ("ended", 6, "from an earlier command"), "deleted": (None, 12, "was deleted")},
)
@DIRECT_AND_BATCH
def test_previous_batch_is_recovered_or_reported_lost(
    tmp_path, status, request_count, notice, options
):
    with Server(reply_correctly) as server:
        simulate_interrupted_batch(tmp_path, server)
        server.statuses[0] = status
        outcome = run_command(*build_arguments(tmp_path, server, *options))
    assert (get_mode_totals(outcome, "passed"), len(server.requests), notice in outcome.stderr) == (
        (3, 3),
        request_count,
        True,
    )


@pytest.mark.parametrize("interruption", ["killed", "dropped"])
def test_batch_whose_id_never_arrived_is_not_sent_twice(tmp_path, interruption):
    reached = threading.Event()

    def on_batch():
        if len(server.batches) == 2:
            reached.set()
            time.sleep(30 * (interruption == "killed"))
            return Failure(None)
        return None

    with Server(reply_correctly) as server:
        server.on_batch = on_batch
        arguments = build_arguments(write_suite(tmp_path, build_suite(3)), server, "--batch")
        if interruption == "killed":
            with run_until_event(arguments, reached):
                pass
        outcome = run_command(*arguments)
    assert (get_mode_totals(outcome, "passed"), list(map(len, server.batches))) == ((3, 3), [6, 6])
