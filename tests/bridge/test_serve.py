"""The health check, metrics, log and shutdown of `serve`."""

import json
import re
import signal
import sys
from contextlib import ExitStack, contextmanager
lazy import resource

import pytest
from prometheus_client.parser import text_string_to_metric_families

from migrate.bridge.recording.store import read_recording
from tests.bridge.harness import (
    Client,
    build_legacy_completion,
    build_legacy_messages,
    posix_only,
    start_command,
)
from tests.support.upstream import (
    API_KEY,
    MODEL,
    USAGE,
    make_error_reply,
    make_hanging_reply,
    make_text_reply,
)

pytestmark = posix_only

STREAMED_REQUEST = build_legacy_messages(stream=True)


@pytest.fixture
def start_serve(environment):
    @contextmanager
    def start_serve(*options, **process_options):
        arguments = "serve", "--model", MODEL, *options
        with start_command(environment, *arguments, **process_options) as process:
            yield process, Client(process.stdout.readline().strip())

    return start_serve


def stop_and_read_log(process):
    process.terminate()
    return process.communicate(timeout=30)[1]


def read_metrics(proxy):
    """Map the name and label values of each sample to its value."""
    return {
        (sample.name.removeprefix("tool_migrate_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(proxy.get("/metrics").data.decode())
        for sample in family.samples
    }


def test_health_needs_no_secret_and_is_not_a_request(upstream, proxy):
    assert [proxy.get("/healthz", prefix=prefix).status for prefix in ("", None)] == [200, 200]
    assert (upstream.requests, proxy.summary.request_count) == ([], 0)


def test_metrics_count_requests_tokens_and_findings(upstream, start_serve):
    paused_reply = make_text_reply("Sun.", pauses_after=3)
    upstream.script = [*[make_text_reply("Rain.")] * 2, make_error_reply(429), paused_reply]
    with start_serve() as (_, proxy):
        proxy.post("/v1/messages", STREAMED_REQUEST)
        proxy.post("/v1/complete", build_legacy_completion())
        proxy.post("/v1/messages", build_legacy_messages())
        proxy.post("/private-path", b"{}", prefix="")
        connection = proxy.open("/v1/messages", STREAMED_REQUEST)
        connection.getresponse()
        metrics = read_metrics(proxy)
        assert proxy.get("/metrics", prefix="").status == 403
    expected = {
        ("requests_total", "native", "messages", "200"): 1,
        ("requests_total", "native", "complete", "200"): 1,
        ("requests_total", "native", "messages", "429"): 1,
        ("requests_total", "none", "other", "403"): 1,
        ("request_duration_seconds_count",): 4,
        ("added_latency_seconds_count",): 2,
        ("tokens_total", "input"): 2 * USAGE["input_tokens"],
        ("tokens_total", "output"): 2 * USAGE["output_tokens"],
        ("requests_in_flight",): 1,
        ("body_bytes_in_flight",): len(json.dumps(STREAMED_REQUEST)),
        ("findings_total", "upstream-error"): 1,
        ("findings_total", "request-refused"): 1,
    }
    assert {key: metrics.get(key) for key in expected} == expected
    assert 0 < metrics["added_latency_seconds_sum",] < metrics["request_duration_seconds_sum",]


def test_the_json_log_has_one_record_for_each_outcome(upstream, start_serve):
    upstream.script = [
        make_text_reply("Rain."),
        make_text_reply("Rain.", dies_after=3, error_event="Busy"),
        make_text_reply("Rain.", dies_after=3),
        make_text_reply("Rain.", pauses_after=3),
    ]
    with start_serve("--log-format", "json") as (process, proxy):
        for _ in range(3):
            proxy.post("/v1/messages", STREAMED_REQUEST)
        proxy.post("/v1/messages", b"{")
        connection = proxy.open("/v1/messages", STREAMED_REQUEST)
        connection.getresponse()
        connection.close()
        log = stop_and_read_log(process)
    records = [
        record for record in map(json.loads, log.splitlines()) if record["event"] == "request"
    ]
    assert [(record["status"], record["error"], record["request_id"]) for record in records] == [
        (200, None, "req_scripted"),
        (529, None, "req_scripted"),
        (502, "upstream-failed", "req_scripted"),
        (400, "malformed-request", None),
        (499, None, "req_scripted"),
    ]
    assert (records[0]["route"], records[0]["model"]) == ("messages", MODEL)
    secrets = API_KEY, proxy.url.rpartition("/")[2], "Weather", "Rain"
    assert [secret for secret in secrets if secret in log] == []


def test_a_model_name_cannot_forge_a_log_line(start_serve):
    with start_serve() as (process, proxy):
        proxy.post("/v1/messages", build_legacy_messages(model="x\n\x1b[2J status=200"))
        log = stop_and_read_log(process)
    fields = r'route=messages mode=\w+ model="x\\n\\u001b\[2J status=200" status=4\d\d duration_ms=[\d.]+'
    assert re.search(rf"^\d{{4}}-\d\d-\d\dT[\d:.]+Z {fields}", log, re.MULTILINE), log
    assert "\x1b" not in log


def test_no_kind_of_error_is_hidden_by_earlier_ones_even_if_quiet(upstream, start_serve):
    statuses = [*[500] * 12, 401, 529, 529]
    errors = [make_error_reply(status, f"Failure {index}") for index, status in enumerate(statuses)]
    upstream.script = [*errors, make_text_reply("Rain.")]
    with start_serve("--quiet") as (process, proxy):
        for _ in range(len(statuses) + 1):
            proxy.post("/v1/messages", build_legacy_messages())
        log = stop_and_read_log(process)
    assert list(map(int, re.findall(r"status=(\d+)", log))) == statuses
    assert re.findall(r"answered with status (\d+)", log) == [*["500"] * 10, "401", "529", "529"]


def test_an_unread_log_blocks_no_request(start_serve):
    request_count = 1500  # Their lines are more than a pipe holds.
    with start_serve() as (process, proxy):
        assert {proxy.get("/", prefix="/x").status for _ in range(request_count)} == {403}
        assert stop_and_read_log(process).count("status=403") == request_count


@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP"])
def test_a_drain_finishes_and_records_what_is_in_flight(
    upstream, start_serve, tmp_path, signal_name
):
    upstream.script = [reply := make_text_reply("Rain.", pauses_after=3)]
    with start_serve("--record", tmp_path / "r.jsonl", "--quiet") as (process, proxy):
        response = proxy.open("/v1/messages", STREAMED_REQUEST).getresponse()
        with proxy.connect() as idle_client:
            for _ in range(2):  # A supervisor may repeat its signal.
                process.send_signal(getattr(signal, signal_name))
            assert idle_client.recv(1) == b""
        with pytest.raises(ConnectionRefusedError):
            proxy.connect()
        reply.resume.set()
        assert b"message_stop" in response.read()
        log = process.communicate(timeout=30)[1]
    assert (process.returncode, "1 recorded" in log, "interrupted" in log) == (0, True, False)
    assert [exchange.status for exchange in read_recording(tmp_path / "r.jsonl")] == [200]


def test_health_fails_on_a_connection_that_outlasts_the_signal(upstream, start_serve):
    upstream.script = [reply := make_text_reply("Rain.", pauses_after=3)]
    with start_serve() as (process, proxy):
        connection = proxy.open("/v1/messages", STREAMED_REQUEST)
        response = connection.getresponse()
        with proxy.connect() as idle_client:
            process.terminate()
            assert idle_client.recv(1) == b""
        connection.sock.sendall(b"GET /healthz HTTP/1.1\r\nhost: proxy\r\n\r\n")  # Pipelined.
        reply.resume.set()
        assert b"HTTP/1.1 503" in response.fp.read()


def test_requests_that_outlast_the_drain_get_errors_and_are_counted(
    upstream, start_serve, tmp_path
):
    upstream.script = [make_hanging_reply(), make_text_reply("Rain.", pauses_after=3)]
    with start_serve("--record", tmp_path / "r.jsonl", "--drain-timeout", 0) as (process, proxy):
        whole = proxy.open("/v1/messages", build_legacy_messages())
        assert any(proxy.get("/healthz") and len(upstream.script) == 1 for _ in range(10_000))
        stream = proxy.open("/v1/messages", STREAMED_REQUEST).getresponse()
        log = stop_and_read_log(process)
    assert whole.getresponse().status == 503
    assert stream.read().decode().split("\n\n")[-2].startswith("event: error")
    assert (log.count("status=503"), "interrupted 2 requests" in log) == (2, True)
    exchanges = read_recording(tmp_path / "r.jsonl")
    assert ["request-interrupted" in str(exchange.response) for exchange in exchanges] == [True] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_running_out_of_descriptors_is_logged_once_and_ends(start_serve):
    with start_serve() as (process, proxy):
        assert proxy.get("/healthz").status == 200
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (40, 40))
        with ExitStack() as stack:
            for _ in range(45):
                stack.enter_context(proxy.connect())
            assert proxy.get("/healthz").status == 200
        log = stop_and_read_log(process)
    assert (log.count("Too many open files"), "Traceback" in log) == (1, False)


def test_idle_sockets_leave_descriptors_for_requests(upstream, start_serve):
    upstream.script = [make_text_reply("Rain.")]
    with start_serve(descriptor_limit=128) as (process, proxy):
        with ExitStack() as stack:
            for _ in range(130):
                stack.enter_context(proxy.connect())
            assert proxy.post("/v1/messages", build_legacy_messages()).status == 200
        log = stop_and_read_log(process)
    assert (log.count("[connection-limit]"), "Traceback" in log) == (1, False)


def test_a_finding_in_the_log_quotes_no_body(upstream, start_serve):
    upstream.script = [make_text_reply("The diagnosis is private.")]
    prefill = {"role": "assistant", "content": '{"diagnosis":'}
    request = build_legacy_messages()
    request["messages"].append(prefill)
    with start_serve() as (process, proxy):
        assert b"diagnosis" in proxy.post("/v1/messages", request).data
        log = stop_and_read_log(process)
    assert ("[prefill-not-continued]" in log, "diagnosis" in log) == (True, False)
