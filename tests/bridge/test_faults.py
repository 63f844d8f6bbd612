"""Each failure returns an error in the client's format, and the proxy keeps serving."""

import errno
import json
import socket
import threading

import pytest
from botocore.exceptions import ClientError, EventStreamError

from migrate.bridge.recording import background_recorder
from migrate.bridge.recording.store import Recorder
from migrate.bridge.translate.translator import Translator
from tests.bridge.harness import (
    LEGACY_BEDROCK_MODEL,
    build_bedrock_body,
    build_legacy_completion,
    build_legacy_messages,
    extract_text,
    parse_bedrock_events,
    start_proxy,
)
from tests.support.builders import NATIVE_REQUEST, parametrize_cases
from tests.support.upstream import (
    MODEL,
    make_call_reply,
    make_error_reply,
    make_hanging_reply,
    make_raw_reply,
    make_text_reply,
)

BEDROCK_ARGUMENTS = {
    "modelId": LEGACY_BEDROCK_MODEL,
    "body": json.dumps(build_bedrock_body(build_legacy_completion())),
}
NATIVE = NATIVE_REQUEST | {"model": MODEL, "max_tokens": 5000}
HTML = b"<html><h1>Bad gateway</h1></html>"
ROUTES = {
    "messages": ("/v1/messages", build_legacy_messages()),
    "a completion": ("/v1/complete", build_legacy_completion()),
    "native": ("/v1/messages", NATIVE),
}


def assert_still_serves(proxy, upstream):
    upstream.script = [make_text_reply("Rain.")]
    assert extract_text(proxy.post("/v1/messages", build_legacy_messages()).json) == "Rain."


@parametrize_cases(
    "reply, status, kind, exception, expected_text",
    {
        "429": (
            make_error_reply(429, "Slow down."),
            429,
            "rate_limit_error",
            "ThrottlingException",
            "Slow down.",
        ),
        "529": (
            make_error_reply(529, "Busy."),
            529,
            "overloaded_error",
            "ServiceUnavailableException",
            "Busy.",
        ),
        "an HTML error": (
            make_raw_reply(HTML, 503, "text/html"),
            503,
            "api_error",
            "ServiceUnavailableException",
            "Bad gateway",
        ),
        "HTML as a success": (
            make_raw_reply(HTML, 200, "text/html"),
            502,
            "api_error",
            "InternalServerException",
            "text/html",
        ),
        "JSON that is no reply": (
            make_raw_reply({}),
            502,
            "api_error",
            "InternalServerException",
            "not a Messages reply",
        ),
        "an empty stream": (
            make_raw_reply(b"", 200, "text/event-stream"),
            502,
            "api_error",
            "InternalServerException",
            "upstream",
        ),
    },
)
def test_an_upstream_that_fails(upstream, proxy, reply, status, kind, exception, expected_text):
    upstream.script = [reply] * 4
    for is_streamed in (False, True):
        response = proxy.post("/v1/complete", build_legacy_completion(stream=is_streamed))
        assert (response.status, response.json["type"], response.json["error"]["type"]) == (
            status,
            "error",
            kind,
        )
        assert expected_text in response.json["error"]["message"]
    client = proxy.create_bedrock_client()
    for operation in (client.invoke_model, client.invoke_model_with_response_stream):
        with pytest.raises(ClientError, match=expected_text) as raised:
            operation(**BEDROCK_ARGUMENTS)
        assert raised.value.response["Error"]["Code"] == exception
    assert (len(upstream.requests), proxy.summary.refused_count) == (4, 0)
    assert_still_serves(proxy, upstream)


def test_an_upstreams_error_keeps_its_headers(upstream, proxy):
    upstream.script = [make_error_reply(429, headers={"retry-after": "7"})]
    headers = proxy.post("/v1/messages", build_legacy_messages()).headers
    assert (headers["retry-after"], headers["request-id"]) == ("7", "req_scripted")


def test_upstream_timeout(upstream):
    upstream.script = [make_hanging_reply(), make_text_reply("Rain", pauses_after=3)]
    with start_proxy(upstream, timeout=0.5) as proxy:
        response = proxy.post("/v1/messages", build_legacy_messages())
        assert (response.status, response.json["error"]["type"]) == (504, "timeout_error")
        last = proxy.post("/v1/messages", build_legacy_messages(stream=True)).events[-1]
        assert last["error"]["type"] == "timeout_error"
        assert_still_serves(proxy, upstream)


def test_an_upstream_that_refuses_connections(upstream):
    with socket.socket() as closed:  # Bound, so that nothing else has the port, but not listening.
        closed.bind(("127.0.0.1", 0))
        upstream.url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with start_proxy(upstream) as proxy:
            response = proxy.post("/v1/messages", build_legacy_messages())
    assert response.status == 502
    assert "can't be reached" in response.json["error"]["message"]


@parametrize_cases("path, body", ROUTES)
def test_an_upstream_that_disconnects_mid_reply(upstream, proxy, path, body):
    upstream.script = lambda body: make_call_reply(
        "find", {"city": "Ghent"}, text="Wait.", dies_after=17
    )
    assert proxy.post(path, body).status == 502
    response = proxy.post(path, body | {"stream": True})
    assert (response.status, response.events[-1]["error"]["type"]) == (200, "api_error")
    assert b"Wait." in response.data
    assert b"function_calls" not in response.data
    assert_still_serves(proxy, upstream)


@parametrize_cases("path, body", ROUTES)
def test_an_error_event_is_forwarded(upstream, proxy, path, body):
    upstream.script = [make_text_reply("Rain.", dies_after=4, error_event="Busy.")]
    last = proxy.post(path, body | {"stream": True}).events[-1]
    assert last == {"type": "error", "error": {"type": "overloaded_error", "message": "Busy."}}


@parametrize_cases(
    "reply, code, expected_text",
    {
        "it dies": (make_text_reply("Rain.", dies_after=4), "internalServerException", "broke off"),
        "an exception": (
            make_text_reply("Rain.", dies_after=4, error_event="Busy."),
            "throttlingException",
            "Busy.",
        ),
        "a refusal": (make_text_reply("I", "refusal"), "validationException", "refused"),
    },
)
def test_a_bedrock_stream_that_fails(upstream, proxy, reply, code, expected_text):
    upstream.script = [reply]
    with pytest.raises(EventStreamError, match=expected_text) as raised:
        parse_bedrock_events(
            proxy.create_bedrock_client().invoke_model_with_response_stream(**BEDROCK_ARGUMENTS)
        )
    assert raised.value.response["Error"]["Code"] == code


def test_a_call_that_cannot_be_written_is_an_error_event(upstream, proxy):
    upstream.script = lambda body: make_call_reply("find", {"city": "</city>"}, text="Wait.")
    assert proxy.post("/v1/messages", build_legacy_messages()).status == 400
    last = proxy.post("/v1/messages", build_legacy_messages(stream=True)).events[-1]
    assert (last["error"]["type"], proxy.summary.refused_count) == ("invalid_request_error", 2)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_program_that_disconnects_drops_the_upstream_request(upstream, proxy, is_streamed):
    has_arrived = threading.Event()
    # A later pause would race with the disconnection, and a failed write doesn't set `dropped`.
    reply = make_text_reply("Rain.", pauses_after=1 if is_streamed else 0)
    upstream.script = lambda body: has_arrived.set() or reply
    connection = proxy.open("/v1/messages", build_legacy_messages(stream=is_streamed))
    assert has_arrived.wait(30)
    if is_streamed:
        connection.getresponse().close()
    connection.close()
    assert upstream.dropped.wait(30)
    assert_still_serves(proxy, upstream)
    assert proxy.summary.refused_count == 0


@parametrize_cases(
    "data, expected_text",
    {
        "nothing": (b"", "not JSON"),
        "cut off": (b'{"model": ', "line 1 column 11"),
        "not UTF-8": (b'{"a": "\xff"}', "not JSON"),
        "a list": (b"[]", "not a JSON object"),
        "NaN": (b'{"a": NaN}', "NaN"),
        "deep": (b'{"a": ' + b"[" * 300 + b"]" * 300 + b"}", "nested deeper"),
        "very deep": (b"[" * 100_000, "nested deeper"),
    },
)
def test_malformed_request_body(upstream, proxy, data, expected_text):
    response = proxy.post("/v1/messages", data)
    assert (response.status, response.json["error"]["type"]) == (400, "invalid_request_error")
    assert expected_text in response.json["error"]["message"]
    with pytest.raises(ClientError, match=f"ValidationException.*{expected_text}"):
        proxy.create_bedrock_client().invoke_model(modelId=LEGACY_BEDROCK_MODEL, body=data)
    assert upstream.requests == []
    assert_still_serves(proxy, upstream)


def test_a_malformed_reply_cannot_be_recovered(upstream):
    upstream.script = [make_raw_reply({"content": None})]
    with start_proxy(upstream, recover=True) as proxy:
        assert proxy.post("/v1/messages", NATIVE).status == 502


@pytest.mark.parametrize("failure", ["blocked", "raised"])
def test_a_recording_that_fails_is_counted_and_the_program_gets_its_reply(
    upstream, tmp_path, monkeypatch, failure
):
    is_unblocked = threading.Event()

    def append(*arguments, **options):
        if failure == "raised":
            raise OSError(errno.ENOSPC, "No space left on device")
        is_unblocked.wait(30)

    monkeypatch.setattr(Recorder, "append", append)
    monkeypatch.setattr(background_recorder, "APPEND_TIMEOUT_SECONDS", 0.1)
    upstream.script = [make_text_reply("Rain.")]
    with start_proxy(upstream, recorder=Recorder(tmp_path / "r.jsonl", "native")) as proxy:
        assert (
            proxy.create_sdk_client().messages.create(**build_legacy_messages()).content[0].text
            == "Rain."
        )
        is_unblocked.set()
    assert (proxy.summary.recorded_count, proxy.summary.unrecorded_count) == (0, 1)
    assert "recording-failed" in proxy.rules


def test_a_bug_fails_only_its_request(upstream, proxy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Translator, "translate", lambda *arguments, **options: 1 / 0)
        response = proxy.post("/v1/messages", build_legacy_messages())
    assert (response.status, proxy.rules) == (500, ["proxy-failed"])
    assert_still_serves(proxy, upstream)
