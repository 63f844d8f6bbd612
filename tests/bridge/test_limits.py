"""The proxy's limits on requests, body bytes and slow clients."""

import json
from http.client import IncompleteRead

import pytest
from botocore.exceptions import ClientError

from migrate.bridge.proxy.limits import Limits
from tests.bridge.harness import (
    LEGACY_BEDROCK_MODEL,
    SECRET,
    build_bedrock_body,
    build_legacy_messages,
    start_proxy,
)
from tests.support.builders import parametrize_cases
from tests.support.upstream import make_raw_reply, make_text_reply

BODY = json.dumps(build_legacy_messages(stream=True)).encode()
REQUEST_LINE = f"POST /{SECRET}/v1/messages HTTP/1.1\r\nhost: proxy\r\n".encode()


@parametrize_cases(
    "limits, second_body",
    {
        "requests": (Limits(max_requests=1), BODY),
        "bytes": (Limits(max_body_bytes=2 * len(BODY) - 1), BODY),
        "bytes with no Content-Length": (Limits(max_body_bytes=2 * len(BODY) - 1), [BODY]),
        "a body that outlasts its refusal": (Limits(max_requests=1), b" " * 20_000_000),
    },
)
def test_a_request_past_a_limit_gets_a_529_until_there_is_room(upstream, limits, second_body):
    upstream.script = [reply := make_text_reply("Rain.", pauses_after=3), make_text_reply("Sun.")]
    with start_proxy(upstream, limits=limits) as proxy:
        first_response = proxy.open("/v1/messages", BODY).getresponse()
        refusal = proxy.post("/v1/messages", second_body)
        assert (refusal.status, refusal.headers["retry-after"]) == (529, "1")
        assert (refusal.json["error"]["type"], len(upstream.requests)) == ("overloaded_error", 1)
        assert proxy.get("/healthz").status == 200
        reply.resume.set()
        assert b"message_stop" in first_response.read()
        assert proxy.post("/v1/messages", BODY).status == 200


def test_an_overload_has_a_type_that_aws_sdks_retry(upstream):
    body = json.dumps(build_bedrock_body(build_legacy_messages()))
    with (
        start_proxy(upstream, limits=Limits(max_requests=0)) as proxy,
        pytest.raises(ClientError, match="ThrottlingException"),
    ):
        proxy.create_bedrock_client().invoke_model(modelId=LEGACY_BEDROCK_MODEL, body=body)


def test_a_disconnection_releases_its_share(upstream):
    upstream.script = [make_text_reply("Rain.", pauses_after=3), make_text_reply("Sun.")]
    with start_proxy(upstream, limits=Limits(max_requests=1, max_body_bytes=len(BODY))) as proxy:
        connection = proxy.open("/v1/messages", BODY)
        connection.getresponse()
        connection.close()
        assert upstream.dropped.wait(30)
        assert proxy.post("/v1/messages", BODY).status == 200


@parametrize_cases(
    "data, status_line",
    {
        "nothing": (b"", b""),
        "half a preface": (b"PRI * H", b""),
        "half the headers": (REQUEST_LINE, b""),
        "half the body": (REQUEST_LINE + b"content-length: 2\r\n\r\n{", b"HTTP/1.1 408"),
        "no second request": (b"GET /healthz HTTP/1.1\r\nhost: proxy\r\n\r\n", b"HTTP/1.1 200"),
    },
)
def test_a_client_that_stops_sending_is_disconnected(upstream, data, status_line):
    with (
        start_proxy(upstream, limits=Limits(client_timeout=0.5)) as proxy,
        proxy.connect() as client,
    ):
        client.sendall(data)
        assert client.makefile("rb").read()[:12] == status_line


def test_a_client_that_stops_reading_is_disconnected(upstream):
    large_reply = make_raw_reply(bytes(50_000_000), content_type="application/zip")
    upstream.script = [large_reply, make_raw_reply({})]
    with start_proxy(upstream, limits=Limits(max_requests=1, client_timeout=0.5)) as proxy:
        response = proxy.open("/v1/files/large", None, method="GET").getresponse()
        assert any(proxy.get("/v1/models").status == 200 for _ in range(50_000))
        with pytest.raises((IncompleteRead, ConnectionError)):
            response.read()


def test_a_slow_upstream_is_not_a_slow_client(upstream):
    upstream.script = [reply := make_text_reply("Rain.", pauses_after=3)]
    with start_proxy(upstream, limits=Limits(client_timeout=0.5)) as proxy:
        response = proxy.open("/v1/messages", BODY).getresponse()
        with proxy.connect() as later_client:
            assert later_client.recv(1) == b""
        reply.resume.set()
        assert b"message_stop" in response.read()


def test_stalled_large_uploads_do_not_lock_out_a_small_request(upstream):
    upstream.script = [make_text_reply("Rain.")]
    with (
        start_proxy(upstream, limits=Limits(max_body_bytes=1_000_000)) as proxy,
        proxy.connect() as client,
    ):
        client.sendall(REQUEST_LINE + b"content-length: 1000000\r\nexpect: 100-continue\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 100")
        assert proxy.post("/v1/messages", BODY).status == 200
        assert proxy.post("/v1/messages", b" " * 100_000).status == 529


@parametrize_cases(
    "item, is_quoted, status",
    {"objects": ("{}", False, 413), "strings": ('""', False, 413), "in a text": ("{}", True, 200)},
)
def test_a_body_with_millions_of_values_is_refused(upstream, proxy, item, is_quoted, status):
    upstream.script = [make_text_reply("Rain.")]
    values = f"[{','.join([item] * 2_000_001)}]"
    metadata = json.dumps(values) if is_quoted else values
    body = f'{json.dumps(build_legacy_messages())[:-1]}, "metadata": {{"user_id": {metadata}}}}}'
    assert proxy.post("/v1/messages", body.encode()).status == status
