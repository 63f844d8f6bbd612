"""Service errors, retries, credentials and the HTTP requests sent."""

import asyncio
import re
import time

import httpx2
import pytest

from migrate.bridge.translate.events import split_into_events
from migrate.compare.run.endpoint import Endpoint
from tests.compare.harness import (
    ENVIRONMENT,
    build_arguments,
    build_suite,
    create_failing_script,
    get_mode_totals,
    reply_correctly,
    run_command,
    run_compare,
    write_suite,
)
from tests.compare.server import KEY, Failure, Server
from tests.support.builders import parametrize_cases
from tests.support.command import snapshot_files
from tests.support.tls import enable_tls


@parametrize_cases(
    "failure",
    {
        "429": lambda: Failure(429),
        "529": lambda: Failure(529),
        "dropped": lambda: Failure(None),
        "timeout": lambda: time.sleep(3),
    },
)
def test_transient_error_is_retried_and_not_scored(tmp_path, failure):
    outcome, _ = run_compare(
        tmp_path, build_suite(), create_failing_script(2, failure), "--timeout", 1
    )
    assert (get_mode_totals(outcome, "passed"), get_mode_totals(outcome, "errors")) == (
        (1, 1),
        (0, 0),
    )


@parametrize_cases(
    "failure, attempt_count",
    {
        "overloaded": (Failure(529), 3),
        "told not to retry": (Failure(529, headers=[("x-should-retry", "false")]), 1),
    },
)
def test_persistent_error_is_retried_by_next_command(tmp_path, failure, attempt_count):
    with Server(
        lambda request: (
            failure if request.mode == "native" and request.outputs else reply_correctly(request)
        )
    ) as server:
        arguments = build_arguments(write_suite(tmp_path, build_suite()), server, "--retries", 2)
        outcome = run_command(*arguments)
        assert (
            outcome.status,
            get_mode_totals(outcome, "errors"),
            get_mode_totals(outcome, "failed"),
            outcome.json["regressions"],
        ) == (3, (0, 1), (0, 0), [])
        server.script = reply_correctly
        assert (get_mode_totals(run_command(*arguments), "passed"), len(server.requests)) == (
            (1, 1),
            4 + attempt_count,
        )


@parametrize_cases(
    "script, key, message",
    {
        "key": (reply_correctly, "a-wrong-secret-key", "Check ANTHROPIC_API_KEY"),
        "model": (
            lambda request: Failure(404, "model: nope"),
            ENVIRONMENT["ANTHROPIC_API_KEY"],
            "Check --model",
        ),
    },
)
def test_bad_key_or_model_stops_run_at_once(tmp_path, script, key, message):
    with Server(script) as server:
        outcome = run_command(
            *build_arguments(write_suite(tmp_path, build_suite(20)), server), ANTHROPIC_API_KEY=key
        )
    assert (outcome.status, outcome.stderr.count(message), key in outcome.stderr) == (2, 1, False)
    assert len(server.paths) <= 4


def test_unreachable_server_stops_run(tmp_path):
    with Server(reply_correctly) as server:
        arguments = build_arguments(write_suite(tmp_path, build_suite(20)), server, "--retries", 0)
    outcome = run_command(*arguments)
    assert (outcome.status, "can't be reached" in outcome.stderr) == (2, True)


@parametrize_cases(
    "failure",
    {
        "enforced limit": Failure(429, code="enforced_spend_limit_reached"),
        "contract limit": Failure(429, code="contract_spend_limit_reached"),
        "hold": Failure(400, code="organization_on_hold"),
        "limit as the type": Failure(429, kind="contract_spend_limit_reached"),
        "account limit": Failure(400, "You have reached your specified API usage limits."),
        "workspace limit": Failure(
            400, "You have reached your specified workspace API usage limits."
        ),
    },
)
@pytest.mark.parametrize("options", [(), ("--batch",)])
def test_account_error_stops_run_immediately(tmp_path, failure, options):
    with Server(lambda request: failure) as server:
        outcome = run_command(
            *build_arguments(write_suite(tmp_path, build_suite(20)), server, *options)
        )
    assert (outcome.status, "limit or hold" in outcome.stderr, len(server.paths) <= 4) == (
        2,
        True,
        True,
    )


def test_mode_whose_first_requests_are_all_rejected_stops_run(tmp_path):
    outcome, requests = run_compare(
        tmp_path,
        build_suite(40),
        lambda request: (
            Failure(400, "no") if request.mode == "native" else reply_correctly(request)
        ),
        "--concurrency",
        1,
    )
    assert (outcome.status, sum("tools" in request for request in requests)) == (2, 10)


def test_retry_after_header_is_honored(tmp_path, monkeypatch):
    delays, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: delays.append(seconds) or sleep(0))
    outcome, _ = run_compare(
        tmp_path,
        build_suite(),
        create_failing_script(1, lambda: Failure(429, headers=[("retry-after", "90")])),
    )
    assert (
        90 in delays,
        "Waiting 90 seconds" in outcome.stderr,
        get_mode_totals(outcome, "passed"),
    ) == (
        True,
        True,
        (1, 1),
    )


def run_and_capture(directory, data, *options, **environment):
    with Server(reply_correctly) as server:
        return run_command(
            *build_arguments(write_suite(directory, data), server, *options), **environment
        ), server


def test_long_reply_is_streamed(tmp_path):
    outcome, server = run_and_capture(tmp_path, build_suite(max_tokens=30_000))
    assert (get_mode_totals(outcome, "passed"), get_mode_totals(outcome, "output_tokens")) == (
        (1, 1),
        (20, 20),
    )
    assert all(request["stream"] for request in server.requests)


@pytest.mark.parametrize("options", [(), ("--batch",)])
def test_betas_go_in_header(tmp_path, options):
    _, server = run_and_capture(tmp_path, build_suite(settings={"betas": ["a-1", "b-2"]}), *options)
    assert {headers["anthropic-beta"] for headers in server.headers} == {"a-1,b-2"}
    assert not any("betas" in request for request in server.requests)


def test_connect_timeout_is_capped(tmp_path, monkeypatch):
    timeouts, send = [], httpx2.AsyncClient.send

    def spy(client, request, **options):
        timeouts.append(request.extensions["timeout"])
        return send(client, request, **options)

    monkeypatch.setattr(httpx2.AsyncClient, "send", spy)
    run_and_capture(tmp_path, build_suite(), "--timeout", 300)
    assert {(timeout["connect"], timeout["read"]) for timeout in timeouts} == {(5, 300)}


SECRETS = {
    "ANTHROPIC_AUTH_TOKEN": "token-for-the-gateway",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Pass: header-secret-1",
}


def test_overridden_host_receives_only_api_key(tmp_path, caplog):
    outcome, server = run_and_capture(tmp_path, build_suite(), **SECRETS)
    assert get_mode_totals(outcome, "passed") == (1, 1)
    assert not re.search("token-for|header-secret", str([*map(dict, server.headers)]))
    assert caplog.text == ""


def test_custom_headers_reach_configured_host_and_are_redacted(tmp_path):
    with Server(lambda request: "You sent header-secret-1.") as server:
        outcome = run_command(
            *build_arguments(write_suite(tmp_path, build_suite()), server),
            **SECRETS,
            ANTHROPIC_BASE_URL=server.url,
        )
    assert server.headers[0]["X-Pass"] == "header-secret-1"
    assert "header-secret" not in str([outcome, snapshot_files(tmp_path / "run")])


def test_key_never_goes_over_plain_http(tmp_path, monkeypatch):
    monkeypatch.setattr(Endpoint, "is_loopback", False)  # Simulate a remote host.
    outcome, server = run_and_capture(tmp_path, build_suite())
    assert (outcome.status, "plain HTTP" in outcome.stderr, server.paths) == (2, True, [])


BEDROCK = {"AWS_BEARER_TOKEN_BEDROCK": KEY, "AWS_REGION": "eu-west-1"}


@parametrize_cases(
    "options, model, version",
    {
        "the default": ((), "eu.anthropic.claude-sonnet-5-6", "2026-10-21"),
        "a suffix": (
            ("--model", "claude-opus-4-6"),
            "eu.anthropic.claude-opus-4-6-v1",
            "bedrock-2023-05-31",
        ),
        "retired only at Anthropic": (
            ("--model", "claude-sonnet-4-5"),
            "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "bedrock-2023-05-31",
        ),
        "an older model": (
            ("--model", "us.anthropic.claude-sonnet-4-6"),
            "us.anthropic.claude-sonnet-4-6",
            "bedrock-2023-05-31",
        ),
    },
)
def test_bedrock_receives_valid_model_id_and_version(tmp_path, options, model, version):
    _, server = run_and_capture(
        tmp_path, build_suite(), "--provider", "bedrock", *options, **BEDROCK
    )
    assert (set(server.paths), server.requests[0]["anthropic_version"]) == (
        {f"/model/{model}/invoke"},
        version,
    )


def test_region_with_no_known_prefix_asks_for_full_id(tmp_path):
    variables = BEDROCK | {"AWS_REGION": "ca-central-1"}
    outcome, server = run_and_capture(tmp_path, build_suite(), "--provider", "bedrock", **variables)
    assert (outcome.status, "full Bedrock id" in outcome.stderr, server.paths) == (2, True, [])


def test_bedrock_endpoint_and_ca_bundle_come_from_aws_config(tmp_path, monkeypatch):
    server = Server(reply_correctly)
    certificate_path = enable_tls(server, tmp_path)
    config = f"[default]\nendpoint_url = {server.url}\nca_bundle = {certificate_path}\n"
    (tmp_path / "config").write_text(config)
    for name, value in (BEDROCK | {"AWS_CONFIG_FILE": str(tmp_path / "config")}).items():
        monkeypatch.setenv(name, value)
    assert Endpoint("bedrock").url == server.url  # Otherwise the requests would leave the machine.
    suite_path = write_suite(tmp_path, build_suite()) / "suite.json"
    with server:
        options = "--provider", "bedrock", "--format", "json", "--out", tmp_path / "run"
        outcome = run_command("compare", suite_path, *options)
    assert get_mode_totals(outcome, "passed") == (1, 1)


def test_guardrail_is_sent_and_its_intervention_fails_run(tmp_path):
    headers = "X-Amzn-Bedrock-GuardrailIdentifier: g1\nX-Amzn-Bedrock-GuardrailVersion: 1"
    blocked = {
        "content": [{"type": "text", "text": "Not ok."}],
        "amazon-bedrock-guardrailAction": "INTERVENED",
    }
    with Server(lambda request: blocked if request.outputs else reply_correctly(request)) as server:
        arguments = build_arguments(
            write_suite(tmp_path, build_suite()), server, "--provider", "bedrock"
        )
        outcome = run_command(*arguments, **BEDROCK, ANTHROPIC_CUSTOM_HEADERS=headers)
    assert {
        sent_headers["X-Amzn-Bedrock-GuardrailIdentifier"] for sent_headers in server.headers
    } == {"g1"}
    assert (get_mode_totals(outcome, "passed"), "a guardrail blocked" in outcome.stdout) == (
        (0, 0),
        True,
    )
    assert "don't read native calls" in outcome.stdout


@pytest.mark.parametrize("options", [(), ("--batch",)])
def test_sampling_is_sent_under_version_that_accepts_it(tmp_path, options):
    data = build_suite(model="claude-haiku-4-5", settings={"temperature": 0})
    outcome, server = run_and_capture(tmp_path, data, *options)
    assert get_mode_totals(outcome, "passed") == (1, 1)
    assert {request["temperature"] for request in server.requests} == {0}


def test_batch_results_come_from_base_url(tmp_path):
    with Server(reply_correctly) as server, Server(reply_correctly) as other_server:
        server.results_base_url = other_server.url  # It has no results to give.
        outcome = run_command(
            *build_arguments(write_suite(tmp_path, build_suite()), server, "--batch")
        )
    assert get_mode_totals(outcome, "passed") == (1, 1)


def test_stream_without_message_stop_is_complete(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "tests.compare.server.split_into_events", lambda reply: split_into_events(reply)[:-1]
    )
    outcome, server = run_and_capture(tmp_path, build_suite(max_tokens=30_000))
    assert (get_mode_totals(outcome, "passed"), len(server.requests)) == ((1, 1), 4)


def test_bedrock_invalid_model_error_stops_run(tmp_path):
    failure = Failure(400, "The provided model identifier is invalid.")
    outcome, _ = run_compare(
        tmp_path, build_suite(), lambda request: failure, "--provider", "bedrock", **BEDROCK
    )
    assert (outcome.status, "Check --model" in outcome.stderr) == (2, True)
