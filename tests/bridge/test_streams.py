"""Slow upstreams and truncated streams, as real clients see them."""

import json
import time

import anthropic
import pytest
from botocore.exceptions import ClientError, ReadTimeoutError

from migrate.bridge.proxy import keepalive
from tests.bridge.harness import (
    CALL,
    LEGACY_BEDROCK_MODEL,
    build_bedrock_body,
    build_legacy_completion,
    build_legacy_messages,
    parse_bedrock_events,
)
from tests.support.builders import NATIVE_REQUEST, parametrize_cases
from tests.support.messages_api import encode_sse_event
from tests.support.upstream import (
    AWS_KEY,
    AWS_SECRET,
    MODEL,
    build_message,
    iter_events,
    make_call_reply,
    make_error_reply,
    make_raw_reply,
)

READ_TIMEOUT = 0.6
SILENCE_SECONDS = 1.5 * READ_TIMEOUT
BEDROCK_ARGUMENTS = {
    "modelId": LEGACY_BEDROCK_MODEL,
    "body": json.dumps(build_bedrock_body(build_legacy_completion())),
}
FIND_CALL = make_call_reply("find", {"city": "Ghent"})
EVENTS = list(iter_events(build_message(FIND_CALL)))


class DelayedEvent:
    """A `threading.Event` that is set `SILENCE_SECONDS` after it is first checked."""

    deadline = None

    def is_set(self):
        self.deadline = self.deadline or time.monotonic() + SILENCE_SECONDS
        return time.monotonic() > self.deadline


def create_slow_call(event_count):
    return make_call_reply(
        "find", {"city": "Ghent"}, pauses_after=event_count, resume=DelayedEvent()
    )


@pytest.fixture(autouse=True)
def shorten_interval(monkeypatch):
    monkeypatch.setattr(keepalive, "INTERVAL_SECONDS", 0.05)


@pytest.fixture
def bedrock_client(upstream, proxy):
    """A boto3 client, whose first request has made the proxy load botocore."""
    upstream.script = [FIND_CALL]
    proxy.create_bedrock_client().invoke_model(**BEDROCK_ARGUMENTS)
    return proxy.create_bedrock_client(read_timeout=READ_TIMEOUT)


def read_streamed_text(client):
    with client.messages.stream(**build_legacy_messages()) as stream:
        return stream.get_final_text()


@pytest.mark.parametrize("event_count", [0, 10], ids=["before the headers", "inside the call"])
def test_the_sdk_does_not_time_out_on_an_idle_upstream(upstream, proxy, event_count):
    upstream.script = [create_slow_call(event_count)]
    assert read_streamed_text(proxy.create_sdk_client(timeout=READ_TIMEOUT)) == CALL


@pytest.mark.parametrize("event_count", [0, 10], ids=["before the headers", "inside the call"])
def test_a_boto3_stream_does_not_time_out_on_an_idle_upstream(
    upstream, bedrock_client, event_count
):
    upstream.script = [create_slow_call(event_count)]
    events = parse_bedrock_events(
        bedrock_client.invoke_model_with_response_stream(**BEDROCK_ARGUMENTS)
    )
    assert "".join(event["completion"] for event in events) == CALL


def test_the_sdks_bedrock_stream_does_not_time_out_on_an_idle_upstream(upstream, proxy):
    upstream.script = [create_slow_call(0)]
    client = anthropic.AnthropicBedrock(
        base_url=proxy.url,
        aws_access_key=AWS_KEY,
        aws_secret_key=AWS_SECRET,
        aws_region="eu-west-1",
        timeout=READ_TIMEOUT,
        max_retries=0,
    )
    assert read_streamed_text(client) == CALL


def test_an_unstreamed_boto3_call_does_not_time_out_on_an_idle_upstream(upstream, bedrock_client):
    upstream.script = [create_slow_call(0)]
    response = bedrock_client.invoke_model(**BEDROCK_ARGUMENTS)
    assert json.load(response["body"])["completion"] == CALL
    assert response["ResponseMetadata"]["RequestId"] == "req_scripted"


def test_boto3_times_out_without_keepalives(upstream, bedrock_client, monkeypatch):
    monkeypatch.setattr(keepalive, "INTERVAL_SECONDS", 60)
    upstream.script = [create_slow_call(0)]
    with pytest.raises(ReadTimeoutError):
        bedrock_client.invoke_model(**BEDROCK_ARGUMENTS)


def test_a_late_error_keeps_its_type(upstream, proxy):
    upstream.script = lambda body: time.sleep(0.3) or make_error_reply(429, "Slow down.")
    with pytest.raises(ClientError, match="Slow down") as raised:
        proxy.create_bedrock_client().invoke_model_with_response_stream(**BEDROCK_ARGUMENTS)
    assert raised.value.response["ResponseMetadata"]["HTTPStatusCode"] == 429
    with pytest.raises(anthropic.APIStatusError, match="Slow down") as raised:
        read_streamed_text(proxy.create_sdk_client())
    assert raised.value.type == "rate_limit_error"


@parametrize_cases(
    "ending",
    {
        "[DONE]": b"data: [DONE]\n\n",
        "a cut frame": encode_sse_event(EVENTS[-1])[:-9],
        "cut JSON in a whole frame": encode_sse_event(EVENTS[-1])[:-9] + b"\n\n",
        "nothing": b"",
    },
)
def test_a_stream_with_a_stop_reason_is_complete(upstream, proxy, ending):
    data = b"".join(map(encode_sse_event, EVENTS[:-1])) + ending
    upstream.script = lambda body: make_raw_reply(data, content_type="text/event-stream")
    client = proxy.create_sdk_client()
    assert read_streamed_text(client) == CALL
    with client.messages.stream(**NATIVE_REQUEST | {"model": MODEL, "max_tokens": 5000}) as stream:
        assert stream.get_final_message().content[-1].input == {"city": "Ghent"}


def test_a_connection_that_breaks_after_the_stop_reason_loses_nothing(upstream, proxy):
    upstream.script = [make_call_reply("find", {"city": "Ghent"}, dies_after=len(EVENTS) - 1)]
    assert read_streamed_text(proxy.create_sdk_client()) == CALL
