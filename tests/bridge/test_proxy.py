"""Each route of the proxy, plain and streamed, against the strict scripted upstream."""

import gzip
import json
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest

from migrate.bridge.recording.store import Recorder, read_recording
from migrate.bridge.translate.events import accumulate_events
from migrate.bridge.translate.options import Mode
from tests.bridge.harness import (
    CALL,
    LEGACY_BEDROCK_MODEL,
    RESULTS,
    STOP,
    build_bedrock_body,
    build_legacy_completion,
    build_legacy_messages,
    extract_text,
    parse_bedrock_events,
    start_proxy,
)
from tests.support.builders import (
    NATIVE_REQUEST,
    format_invoke,
    make_assistant_message,
    make_user_message,
    parametrize_cases,
)
from tests.support.upstream import (
    MODEL,
    build_message,
    iter_events,
    make_call_reply,
    make_raw_reply,
    make_text_reply,
)

NATIVE = NATIVE_REQUEST | {"model": MODEL, "max_tokens": 5000}


def send_request(proxy, body, *, on_bedrock, is_streamed):
    if on_bedrock:
        client, arguments = (
            proxy.create_bedrock_client(),
            {"modelId": LEGACY_BEDROCK_MODEL, "body": json.dumps(build_bedrock_body(body))},
        )
        if is_streamed:
            return accumulate_events(
                parse_bedrock_events(client.invoke_model_with_response_stream(**arguments))
            )
        return json.load(client.invoke_model(**arguments)["body"])
    path = "/v1/complete" if "prompt" in body else "/v1/messages"
    response = proxy.post(path, body | {"stream": is_streamed})
    assert response.status == 200, response.data
    return accumulate_events(response.events) if is_streamed else response.json


@pytest.mark.parametrize("mode", [Mode.NATIVE, Mode.LEGACY])
@pytest.mark.parametrize(
    "build_request",
    [
        lambda prefill, **settings: build_legacy_messages(
            make_assistant_message(prefill), **settings
        ),
        build_legacy_completion,
    ],
    ids=["messages", "completion"],
)
@pytest.mark.parametrize("on_bedrock", [False, True], ids=["api", "bedrock"])
@pytest.mark.parametrize("is_streamed", [False, True], ids=["plain", "streamed"])
def test_complete_tool_loop(upstream, mode, build_request, on_bedrock, is_streamed):
    call = (
        make_call_reply("find", {"city": "Ghent"})
        if mode is Mode.NATIVE
        else make_text_reply(CALL + STOP + "Sun.")
    )
    upstream.script = [call, make_text_reply("Rain.")]
    with start_proxy(upstream, mode=mode) as proxy:
        transport_options = {"on_bedrock": on_bedrock, "is_streamed": is_streamed}
        first = send_request(proxy, build_request("", temperature=0), **transport_options)
        second = send_request(
            proxy,
            build_request(extract_text(first) + STOP + RESULTS, temperature=0),
            **transport_options,
        )
    assert (extract_text(first), first["stop_reason"], extract_text(second)) == (
        CALL,
        "stop_sequence",
        "Rain.",
    )
    assert ("tools" in upstream.requests[1].body) == (mode is Mode.NATIVE)
    assert len(proxy.rules) == len(
        {(finding.rule, finding.cause) for finding in proxy.summary.findings}
    )


def test_the_upstream_itself_refuses_an_old_request(upstream):
    bodies = [
        build_legacy_messages(),
        build_legacy_messages(model=MODEL, temperature=0),
        build_legacy_messages(make_assistant_message("Hm"), model=MODEL),
    ]
    with start_proxy(upstream, mode=Mode.PASS, model=None) as proxy:
        assert [proxy.post("/v1/messages", body).status for body in bodies] == [404, 400, 400]
    assert [received.body for received in upstream.requests] == bodies


def test_the_events_are_those_that_old_sdks_need(upstream, proxy):
    upstream.script = [make_text_reply("Rain.")] * 2
    events = proxy.post("/v1/messages", build_legacy_messages(stream=True)).events
    assert [(event["type"], event.get("index")) for event in events if event["type"] != "ping"] == [
        *(("message_start", None), ("content_block_start", 0), ("content_block_delta", 0)),
        *(("content_block_stop", 0), ("message_delta", None), ("message_stop", None)),
    ]
    assert events[-2]["usage"]["output_tokens"] == 7
    events = proxy.post(
        "/v1/complete", build_legacy_completion(stream=True), {"anthropic-version": "2023-01-01"}
    ).events
    assert [(e["completion"], e["stop_reason"]) for e in events if e["type"] != "ping"] == [
        ("Rain.", None),
        ("", "stop_sequence"),
    ]


def test_prose_reaches_the_program_before_the_reply_is_complete(upstream, proxy):
    reply = make_call_reply("find", {"city": "Ghent"}, text="Wait.", pauses_after=12)
    upstream.script = [reply]
    response = proxy.open("/v1/messages", build_legacy_messages(stream=True)).getresponse()
    assert any(b"Wait." in line for line in response)
    reply.resume.set()
    assert b"Ghent" in response.read()


def test_bedrocks_token_counts_reach_the_program(upstream, proxy):
    upstream.script = [make_text_reply("Rain.")] * 2
    arguments = {
        "modelId": LEGACY_BEDROCK_MODEL,
        "body": json.dumps(build_bedrock_body(build_legacy_completion())),
    }
    metadata = proxy.create_bedrock_client().invoke_model(**arguments)["ResponseMetadata"]
    assert (
        metadata["RequestId"],
        metadata["HTTPHeaders"]["x-amzn-bedrock-output-token-count"],
    ) == ("req_scripted", "7")
    last = parse_bedrock_events(
        proxy.create_bedrock_client().invoke_model_with_response_stream(**arguments)
    )[-1]
    assert last["amazon-bedrock-invocationMetrics"] == {"outputTokenCount": 7}


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_native_request_and_its_reply_are_unchanged(upstream, proxy, is_streamed):
    upstream.script = [reply := make_call_reply("act", {"v": 1}, ("act", {"v": 2}))]
    data = json.dumps(NATIVE | {"stream": is_streamed}, indent=3).encode()
    response = proxy.post("/v1/messages?beta=true", data, {"anthropic-beta": "x"})
    [received] = upstream.requests
    assert (received.path, received.data, received.headers["anthropic-beta"]) == (
        "/v1/messages?beta=true",
        data,
        "x",
    )
    message = build_message(reply)
    assert (
        response.events == list(iter_events(message)) if is_streamed else response.json == message
    )


@pytest.mark.parametrize("is_streamed", [False, True])
def test_recover(upstream, is_streamed):
    upstream.script = [make_text_reply(f"Wait.\n{format_invoke(v=7)}")]
    with start_proxy(upstream, recover=True) as proxy:
        reply = send_request(proxy, NATIVE, on_bedrock=False, is_streamed=is_streamed)
    assert [block["type"] for block in reply["content"]] == ["thinking", "text", "tool_use"]
    assert (reply["stop_reason"], proxy.rules) == ("tool_use", ["call-recovered"])


def test_token_counting_gets_the_converted_request(upstream, proxy):
    assert proxy.post("/v1/messages/count_tokens", build_legacy_messages()).json == {
        "input_tokens": 11
    }
    assert upstream.requests[0].body["tools"][0]["name"] == "find"


def test_token_counting_on_bedrock_gets_the_converted_request(upstream, proxy):
    upstream.script, body = (
        [make_raw_reply({"inputTokens": 11})],
        json.dumps(build_bedrock_body(build_legacy_messages())),
    )
    count = proxy.create_bedrock_client().count_tokens(
        modelId=LEGACY_BEDROCK_MODEL, input={"invokeModel": {"body": body}}
    )
    [received] = upstream.requests
    counted = json.loads(b64decode(received.body["input"]["invokeModel"]["body"]))
    assert (count["inputTokens"], counted["tools"][0]["name"]) == (11, "find")
    assert received.path == f"/model/anthropic.{MODEL}/count-tokens"


@parametrize_cases(
    "path, body, route",
    {
        "no version": ("/messages", build_legacy_messages(), "/v1/messages"),
        "the base URL, with messages": ("", build_legacy_messages(), "/v1/messages"),
        "the base URL, with a prompt": ("", build_legacy_completion(), "/v1/complete"),
    },
)
def test_an_alias_is_bridged_and_recorded_as_its_route(upstream, tmp_path, path, body, route):
    upstream.script = [make_call_reply("find", {"city": "Ghent"})]
    with start_proxy(upstream, recorder=Recorder(tmp_path / "r.jsonl", "native")) as proxy:
        assert extract_text(proxy.post(path, body).json) == CALL
    assert [exchange.route for exchange in read_recording(tmp_path / "r.jsonl")] == [route]


@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_native_reply_is_recorded(upstream, tmp_path, is_streamed):
    upstream.script = [reply := make_call_reply("find", {"city": "Ghent", "days": 2}, text="Wait.")]
    with start_proxy(upstream, recorder=Recorder(tmp_path / "r.jsonl", "native")) as proxy:
        send_request(proxy, build_legacy_messages(), on_bedrock=True, is_streamed=is_streamed)
        [exchange] = read_recording(tmp_path / "r.jsonl")
    assert exchange.native_content == reply.content


def test_a_request_that_is_passed_through_gets_no_content_type(upstream, proxy):
    upstream.script = [make_raw_reply({})]
    proxy.create_bedrock_client().invoke_model(modelId="amazon.titan-embed-text-v2:0", body=b"{}")
    assert "content-type" not in upstream.requests[0].headers


def test_another_route_passes_through(upstream, proxy):
    upstream.script = [make_raw_reply(b"a,b", 201, "text/csv", {"x-own": "1"})]
    response = proxy.post("/v1/files/a%20b?limit=2", None, method="GET")
    assert (response.status, response.data, response.headers["x-own"]) == (201, b"a,b", "1")
    assert upstream.requests[0].path == "/v1/files/a%20b?limit=2"


@parametrize_cases("body", {"JSON": b'{"inputText":  "Hi", "temperature": 0}', "bytes": b"\x89PNG"})
def test_another_vendors_model_passes_through_signed(upstream, proxy, body):
    upstream.script = [make_raw_reply(b'{"embedding": [1.10]}')]
    response = proxy.create_bedrock_client().invoke_model(
        modelId="amazon.titan-embed-text-v2:0", body=body
    )
    assert response["body"].read() == b'{"embedding": [1.10]}'
    assert (upstream.requests[0].path, upstream.requests[0].data) == (
        "/model/amazon.titan-embed-text-v2%3A0/invoke",
        body,
    )


def test_converse_is_not_bridged(upstream, proxy):
    upstream.script = [make_raw_reply({"stopReason": "end_turn"})]
    response = proxy.create_bedrock_client().converse(
        modelId=LEGACY_BEDROCK_MODEL, inferenceConfig={"temperature": 0}
    )
    assert (response["stopReason"], upstream.requests[0].body) == (
        "end_turn",
        {"inferenceConfig": {"temperature": 0}},
    )
    assert proxy.rules == ["route-not-bridged"]


def test_bodies_may_be_compressed_or_chunked(upstream, proxy):
    data = json.dumps(build_legacy_messages()).encode()
    reply = gzip.compress(json.dumps(build_message(make_text_reply("Rain."))).encode())
    upstream.script = [make_raw_reply(reply, headers={"content-encoding": "gzip"})] * 2
    assert (
        extract_text(
            proxy.post("/v1/messages", gzip.compress(data), {"content-encoding": "gzip"}).json
        )
        == "Rain."
    )
    assert extract_text(proxy.post("//v1/messages", iter([data[:9], data[9:]])).json) == "Rain."


def test_a_long_history(upstream, proxy):
    upstream.script = [make_text_reply("Rain.")]
    body = build_legacy_messages(*[make_assistant_message(CALL), make_user_message(RESULTS)] * 1000)
    assert extract_text(proxy.post("/v1/messages", body).json) == "Rain."
    assert len(upstream.requests[0].body["messages"]) == 2001


def test_concurrent_streams_are_isolated(upstream, proxy):
    upstream.script = lambda body: make_call_reply("find", {"city": body["messages"][0]["content"]})

    def format_city(number):
        body = build_legacy_messages(messages=[make_user_message(f"Town {number}")])
        return extract_text(send_request(proxy, body, on_bedrock=False, is_streamed=True))

    with ThreadPoolExecutor(40) as pool:
        assert list(pool.map(format_city, range(40))) == [
            CALL.replace("Ghent", f"Town {n}") for n in range(40)
        ]


def test_a_header_that_connection_names_is_not_forwarded(upstream, proxy):
    upstream.script = [make_text_reply("Rain.")]
    headers = {"Connection": "keep-alive, X-Hop", "X-Hop": "1", "X-End": "2"}
    proxy.post("/v1/messages", build_legacy_messages(), headers=headers)
    names = {name.lower() for name in upstream.requests[0].headers}
    assert ("x-hop" in names, "x-end" in names) == (False, True)
