"""`migrate.bridged` lets legacy code run on today's SDK, on old ones, and on boto3."""

import asyncio
import collections
import copy
import io
import json
import logging
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import boto3
import botocore.config
import botocore.exceptions
import pytest

from migrate import bridged
from migrate.bridge.recording.store import Recorder, read_recording
from tests.support.environments import create_python_environment
from tests.support.messages_api import encode_sse_event
from tests.support.paths import ROOT
from tests.support.upstream import (
    API_KEY,
    AWS_KEY,
    AWS_SECRET,
    MODEL,
    Upstream,
    build_message,
    iter_events,
    make_call_reply,
    make_error_reply,
    make_isolated_environment,
    make_raw_reply,
    make_text_reply,
)

SYSTEM = """You are a harbour master.
<tools>
<tool_description>
<tool_name>tide_at</tool_name>
<description>High water.</description>
<parameters><parameter><name>port</name><type>str</type></parameter></parameters>
</tool_description>
</tools>"""
STOP = "</function_calls>"
SETTINGS = {"stop_sequences": [STOP], "temperature": 0, "top_k": 5}
MESSAGES = SETTINGS | {
    "system": SYSTEM,
    "messages": [{"role": "user", "content": "Hull?"}],
    "max_tokens": 99,
}
COMPLETION = SETTINGS | {
    "prompt": f"{SYSTEM}\n\nHuman: Hull?\n\nAssistant:",
    "max_tokens_to_sample": 99,
}
OLD_MODEL = {"model": "claude-2.1"}
OLD_BEDROCK_MODEL = "anthropic.claude-v2:1"
CALL = make_call_reply("tide_at", {"port": "Hull"}, text="Let me look.")
EXPECTED_TEXT = "Let me look.\n\n<function_calls>\n<invoke>\n<tool_name>tide_at</tool_name>\n<parameters>\n<port>Hull</port>\n</parameters>\n</invoke>\n"


@pytest.fixture
def upstream():
    with Upstream([CALL]) as upstream:
        yield upstream


def create_sdk_client(upstream, kind="Anthropic", **options):
    is_async = kind.startswith("Async")
    http = anthropic.DefaultAsyncHttpxClient if is_async else anthropic.DefaultHttpxClient
    keys = {"api_key": API_KEY}
    if kind.endswith("Bedrock"):
        keys = {"aws_access_key": AWS_KEY, "aws_secret_key": AWS_SECRET, "aws_region": "us-east-1"}
    options = keys | {"max_retries": 0, "http_client": http(trust_env=False)} | options
    return getattr(anthropic, kind)(base_url=upstream.url, **options)


def create_boto3_client(upstream):
    config = botocore.config.Config(retries={"total_max_attempts": 1}, proxies={})
    keys = {"aws_access_key_id": AWS_KEY, "aws_secret_access_key": AWS_SECRET}
    return boto3.client(
        "bedrock-runtime", "us-east-1", endpoint_url=upstream.url, config=config, **keys
    )


# Each of these functions returns the reply's text and the stop sequence that ended it.
def create(client):
    reply = client.messages.create(**OLD_MODEL, **MESSAGES)
    return reply.content[0].text, reply.stop_sequence


def join_text_events(events):
    text = "".join(event.delta.text for event in events if event.type == "content_block_delta")
    return text, events[-2].delta.stop_sequence


def create_streamed(client):
    return join_text_events(list(client.messages.create(**OLD_MODEL, **MESSAGES, stream=True)))


def stream(client):
    with client.messages.stream(**OLD_MODEL, **MESSAGES) as reply:
        return "".join(reply.text_stream), reply.get_final_message().stop_sequence


def complete(client):
    reply = client.completions.create(**OLD_MODEL, **COMPLETION)
    return reply.completion, reply.stop


def complete_streamed(client):
    events = list(client.completions.create(**OLD_MODEL, **COMPLETION, stream=True))
    return "".join(event.completion for event in events), events[-1].stop


async def create_async(client):
    reply = await client.messages.create(**OLD_MODEL, **MESSAGES)
    return reply.content[0].text, reply.stop_sequence


async def create_streamed_async(client):
    events = await client.messages.create(**OLD_MODEL, **MESSAGES, stream=True)
    return join_text_events([event async for event in events])


async def stream_async(client):
    async with client.messages.stream(**OLD_MODEL, **MESSAGES) as reply:
        text = "".join([piece async for piece in reply.text_stream])
        return text, (await reply.get_final_message()).stop_sequence


async def complete_async(client):
    reply = await client.completions.create(**OLD_MODEL, **COMPLETION)
    return reply.completion, reply.stop


async def complete_streamed_async(client):
    events = [
        e async for e in await client.completions.create(**OLD_MODEL, **COMPLETION, stream=True)
    ]
    return "".join(event.completion for event in events), events[-1].stop


def invoke(client):
    body = json.dumps(MESSAGES | {"anthropic_version": "bedrock-2023-05-31"})
    reply = json.load(client.invoke_model(modelId=OLD_BEDROCK_MODEL, body=body)["body"])
    return reply["content"][0]["text"], reply["stop_sequence"]


def invoke_streamed(client):
    body = io.BytesIO(json.dumps(COMPLETION).encode())
    response = client.invoke_model_with_response_stream(modelId=OLD_BEDROCK_MODEL, body=body)
    chunks = [json.loads(event["chunk"]["bytes"]) for event in response["body"]]
    return "".join(chunk["completion"] for chunk in chunks), chunks[-1]["stop"]


SYNC = [create, create_streamed, stream, complete, complete_streamed]
ASYNC = [create_async, create_streamed_async, stream_async, complete_async, complete_streamed_async]
BOTO3 = [invoke, invoke_streamed]
STREAMED = [call_api for call_api in SYNC + ASYNC + BOTO3 if "stream" in call_api.__name__]
parametrize_all_apis = pytest.mark.parametrize("call_api", SYNC + ASYNC + BOTO3)
parametrize_representative_apis = pytest.mark.parametrize(
    "call_api", [create, stream, complete_async, *BOTO3]
)


def call_bridged_client(call_api, upstream, cloud="", **options):
    options = {"model": MODEL} | options
    if call_api in BOTO3:
        return call_api(bridged(create_boto3_client(upstream), **options))
    if call_api in SYNC:
        with bridged(create_sdk_client(upstream, f"Anthropic{cloud}"), **options) as client:
            return call_api(client)

    async def call_async_client():
        async with bridged(
            create_sdk_client(upstream, f"AsyncAnthropic{cloud}"), **options
        ) as client:
            return await call_api(client)

    return asyncio.run(call_async_client())


def select_error_type(call_api, sdk_error, boto3_error=botocore.exceptions.ClientError):
    return boto3_error if call_api in BOTO3 else sdk_error


@parametrize_all_apis
def test_the_model_gets_native_tools_and_the_program_its_xml(call_api, upstream, tmp_path):
    assert call_bridged_client(call_api, upstream, record=tmp_path / "r.jsonl") == (
        EXPECTED_TEXT,
        STOP,
    )
    [sent] = upstream.requests
    assert (sent.body["system"], sent.body["tools"][0]["name"]) == (
        "You are a harbour master.",
        "tide_at",
    )
    [exchange] = read_recording(tmp_path / "r.jsonl")
    recorded_request = {
        key: exchange.request[key]
        for key in exchange.request.keys() - {"model", "stream", "anthropic_version"}
    }
    assert (recorded_request in (MESSAGES, COMPLETION), exchange.status, exchange.mode) == (
        True,
        200,
        "native",
    )
    assert json.dumps(EXPECTED_TEXT) in json.dumps(exchange.response)
    assert exchange.native_content == CALL.content


@pytest.mark.parametrize("call_api", [create, stream, complete_streamed_async])
def test_the_sdks_bedrock_client_is_bridged_too(call_api, upstream):
    assert call_bridged_client(call_api, upstream, "Bedrock") == (EXPECTED_TEXT, STOP)
    assert upstream.requests[0].path.startswith(f"/model/us.anthropic.{MODEL}/invoke")


@parametrize_representative_apis
def test_legacy_mode_sends_the_programs_own_xml(call_api, upstream):
    upstream.script = [make_text_reply(f"{EXPECTED_TEXT}{STOP} And so on.")]
    assert call_bridged_client(call_api, upstream, mode="legacy") == (EXPECTED_TEXT, STOP)
    assert (upstream.requests[0].body["system"], "tools" in upstream.requests[0].body) == (
        SYSTEM,
        False,
    )


def test_pass_mode_changes_nothing(upstream):
    upstream.script = [
        make_raw_reply({"type": "completion", "completion": " Hi", "stop": "\n\nHuman:"})
    ]
    assert call_bridged_client(complete, upstream, mode="pass", model=None) == (" Hi", "\n\nHuman:")
    assert (upstream.requests[0].path, upstream.requests[0].body) == (
        "/v1/complete",
        OLD_MODEL | COMPLETION,
    )


@pytest.mark.parametrize("cloud", ["", "Bedrock"])
@pytest.mark.parametrize("call_api", [create, stream, complete_async])
def test_sampling_is_sent_under_a_version_that_accepts_it(call_api, cloud, upstream):
    assert call_bridged_client(call_api, upstream, cloud, model="claude-haiku-4-5") == (
        EXPECTED_TEXT,
        STOP,
    )
    [sent] = upstream.requests
    version = sent.body["anthropic_version"] if cloud else sent.headers["anthropic-version"]
    assert (sent.body["temperature"], sent.body["top_k"]) == (0, 5)
    assert version == ("bedrock-2023-05-31" if cloud else "2023-06-01")


@pytest.mark.parametrize("call_api", STREAMED)
def test_call_is_delivered_if_the_connection_drops_before_message_stop(
    call_api, upstream, tmp_path
):
    events = [event["type"] for event in iter_events(build_message(CALL))]
    stop_index = events.index("message_stop") - (call_api in BOTO3)  # Bedrock sends no ping.
    upstream.script = [
        make_call_reply("tide_at", {"port": "Hull"}, text="Let me look.", dies_after=stop_index)
    ]
    assert call_bridged_client(call_api, upstream, record=tmp_path / "r.jsonl") == (
        EXPECTED_TEXT,
        STOP,
    )
    assert [exchange.status for exchange in read_recording(tmp_path / "r.jsonl")] == [200]


@pytest.mark.parametrize("mode", ["native", "pass"])
def test_stream_is_finished_if_done_replaces_message_stop(mode, upstream):
    *events, _ = iter_events(build_message(make_text_reply("At noon.")))
    data = b"".join(map(encode_sse_event, events)) + b"data: [DONE]\n\n"
    upstream.script = [make_raw_reply(data, content_type="text/event-stream")]
    client = bridged(create_sdk_client(upstream), model=MODEL, mode=mode)
    arguments = {"model": MODEL, "max_tokens": 99, "messages": MESSAGES["messages"]}
    with client.messages.stream(**arguments) as reply:
        assert (reply.get_final_text(), reply.get_final_message().stop_reason) == (
            "At noon.",
            "end_turn",
        )


@pytest.mark.parametrize("call_api", ASYNC)
def test_async_client_records_outside_its_event_loop(call_api, upstream, tmp_path, monkeypatch):
    threads = []
    monkeypatch.setattr(
        Recorder, "append", lambda *_, **__: threads.append(threading.current_thread())
    )
    call_bridged_client(call_api, upstream, record=tmp_path / "r.jsonl")
    [thread] = threads
    assert thread is not threading.current_thread()


@pytest.mark.parametrize("call_api", [create, stream, complete_async])
def test_a_refused_request_raises_the_clients_own_error(call_api, upstream, tmp_path):
    with pytest.raises(anthropic.BadRequestError, match=r"is retired.*model="):
        call_bridged_client(call_api, upstream, model=None, record=tmp_path / "r.jsonl")
    assert ([e.status for e in read_recording(tmp_path / "r.jsonl")], upstream.requests) == (
        [400],
        [],
    )


@parametrize_all_apis
def test_a_call_that_would_be_misread_is_an_error(call_api, upstream):
    upstream.script = [make_call_reply("tide_at", {"port": "a</port><port>b"})]
    with pytest.raises(
        select_error_type(call_api, anthropic.APIStatusError), match="unwritable-call"
    ):
        call_bridged_client(call_api, upstream)


@parametrize_representative_apis
def test_an_upstream_error_is_raised_and_recorded_without_its_message(call_api, upstream, tmp_path):
    upstream.script = [make_error_reply(429, f"Slow down, {API_KEY}.")]
    with pytest.raises(select_error_type(call_api, anthropic.RateLimitError), match="Slow down"):
        call_bridged_client(call_api, upstream, record=tmp_path / "r.jsonl")
    assert [exchange.status for exchange in read_recording(tmp_path / "r.jsonl")] == [429]
    assert API_KEY not in (tmp_path / "r.jsonl").read_text()


@pytest.mark.parametrize("call_api", STREAMED)
def test_an_error_in_a_stream_is_raised(call_api, upstream, tmp_path):
    upstream.script = [make_text_reply("Let me look.", dies_after=8, error_event="Busy.")]
    with pytest.raises(select_error_type(call_api, anthropic.APIStatusError), match="Busy"):
        call_bridged_client(call_api, upstream, record=tmp_path / "r.jsonl")
    assert [exchange.status for exchange in read_recording(tmp_path / "r.jsonl")] in ([529], [429])


@pytest.mark.parametrize("call_api", [create, stream, complete_streamed_async, invoke])
@pytest.mark.parametrize(
    "reply",
    [make_raw_reply(b"<html>", 200, "text/html"), make_raw_reply({"id": "x"}), make_raw_reply([])],
)
def test_a_malformed_reply_is_an_error(call_api, reply, upstream):
    upstream.script = [reply]
    with pytest.raises(
        select_error_type(call_api, anthropic.APIStatusError), match="upstream-failed"
    ):
        call_bridged_client(call_api, upstream)


def test_prose_streams_at_once_and_closing_drops_the_request(upstream):
    upstream.script = [make_text_reply("Let me look at the tables.", pauses_after=10)]
    client = bridged(create_sdk_client(upstream), model=MODEL)
    with client.messages.stream(**OLD_MODEL, **MESSAGES) as reply:
        assert next(reply.text_stream).startswith("Let")
    assert upstream.dropped.wait(10)


def test_a_loop_may_send_the_sdks_objects_back_and_they_stay_as_they_were(upstream):
    upstream.script = [CALL, make_text_reply("At noon.")]
    client = bridged(create_sdk_client(upstream), model={"claude-2.1": MODEL})
    arguments = copy.deepcopy(OLD_MODEL | MESSAGES | {"stop_sequences": anthropic.NOT_GIVEN})
    first = client.messages.create(**arguments)
    result = "<function_results><result><tool_name>tide_at</tool_name><stdout>noon</stdout></result></function_results>"
    arguments["messages"] += [
        {"role": "assistant", "content": first.content},
        {"role": "user", "content": result},
    ]
    before = copy.deepcopy(arguments["messages"])
    second = client.messages.create(**arguments)
    assert (second.content[0].text, second.usage.output_tokens, second._request_id) == (
        "At noon.",
        7,
        "req_scripted",
    )
    assert isinstance(second, anthropic.types.Message)
    assert upstream.requests[1].body["messages"][-1]["content"][0]["content"] == "noon"
    assert arguments["messages"] == before


@pytest.mark.parametrize("container", [collections.deque, iter, tuple])
def test_a_streamed_reply_may_be_sent_back_in_any_iterable(container, upstream):
    upstream.script = [make_text_reply("Hello."), make_text_reply("Bye.")]
    client = bridged(create_sdk_client(upstream), model=MODEL)
    with client.messages.stream(**OLD_MODEL, **MESSAGES) as reply:
        assistant_message = {"role": "assistant", "content": reply.get_final_message().content}
    history = container(
        [*MESSAGES["messages"], assistant_message, {"role": "user", "content": "Thanks."}]
    )
    client.messages.create(**OLD_MODEL | MESSAGES | {"messages": history})
    assert upstream.requests[1].body["messages"][1]["content"] == [
        {"type": "text", "text": "Hello."}
    ]


def test_a_native_request_is_unchanged(upstream):
    tools = [{"name": "tide_at", "input_schema": {"type": "object"}}]
    request = {"model": MODEL, "max_tokens": 9999, "tools": tools, "messages": MESSAGES["messages"]}
    reply = bridged(create_sdk_client(upstream)).messages.create(**request)
    assert (upstream.requests[0].body, reply.content[-1].input) == (request, {"port": "Hull"})


@pytest.mark.parametrize("resource", ["messages", "completions"])
def test_the_clients_options_and_retries_still_apply(resource, upstream):
    upstream.script = [make_error_reply(529, headers={"retry-after-ms": "1"}), CALL]
    client = bridged(create_sdk_client(upstream), model=MODEL, settings={"service_tier": "auto"})
    getattr(client.with_options(max_retries=1), resource).create(
        **OLD_MODEL,
        **(MESSAGES if resource == "messages" else COMPLETION),
        extra_headers={"x-team": "harbour"},
        extra_query={"a": "b"},
        extra_body={"metadata": {"user_id": "u"}},
        timeout=30,
    )
    _, sent = upstream.requests
    assert (sent.path, sent.headers["x-team"]) == ("/v1/messages?a=b", "harbour")
    assert (sent.body["metadata"], sent.body["service_tier"]) == ({"user_id": "u"}, "auto")


def test_other_attributes_are_delegated(upstream):
    client = bridged(create_sdk_client(upstream), model="claude-opus-5-6")
    count = client.messages.count_tokens(model=MODEL, messages=MESSAGES["messages"])
    assert (count.input_tokens, client.api_key, upstream.requests[0].body["model"]) == (
        11,
        API_KEY,
        MODEL,
    )
    client.max_retries = 3
    assert client.with_options().max_retries == copy.copy(client).max_retries == 3
    assert bridged(create_boto3_client(upstream)).meta.region_name == "us-east-1"


@pytest.mark.parametrize("body", [b'{"inputText":  "Hull"}', b"\xff\xd8", b"[]"])
def test_another_vendors_model_is_unchanged(body, upstream):
    upstream.script = [make_raw_reply(b'{"embedding":  [1.0]}')]
    response = bridged(create_boto3_client(upstream), model=MODEL).invoke_model(
        modelId="amazon.titan", body=body
    )
    assert (upstream.requests[0].data, response["body"].read()) == (body, b'{"embedding":  [1.0]}')


def test_each_change_is_logged_once(upstream, caplog):
    upstream.script = [CALL, CALL]
    client = bridged(create_sdk_client(upstream), model=MODEL)
    with caplog.at_level(logging.INFO, "migrate.bridge"):
        create(client), create(client)
    assert caplog.text.count("temperature was left out") == 1


def test_threads_get_isolated_replies_and_complete_lines(upstream, tmp_path):
    upstream.script = lambda body: make_text_reply(body["messages"][0]["content"])
    client = bridged(create_sdk_client(upstream), model=MODEL, record=tmp_path / "r.jsonl")

    def echo(text):
        arguments = OLD_MODEL | MESSAGES | {"messages": [{"role": "user", "content": text}]}
        with client.messages.stream(**arguments) as reply:
            return reply.get_final_text()

    texts = [f"Question {number}" for number in range(24)]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(echo, texts)) == texts
    assert len(read_recording(tmp_path / "r.jsonl")) == len(texts)


def test_a_recording_that_fails_later_does_not_cost_the_reply(upstream, tmp_path, caplog):
    client = bridged(create_sdk_client(upstream), model=MODEL, record=tmp_path / "r.jsonl")
    (tmp_path / "r.jsonl").write_text("Something else")
    assert (create(client), "was not recorded" in caplog.text) == ((EXPECTED_TEXT, STOP), True)


def test_invalid_arguments_raise_immediately(upstream, tmp_path):
    with pytest.raises(TypeError, match="not dict"):
        bridged({})
    with pytest.raises(TypeError, match="is bridged already"):
        bridged(bridged(create_sdk_client(upstream)))
    with pytest.raises(ValueError, match="native, legacy, pass"):
        bridged(create_sdk_client(upstream), mode="xml")
    with pytest.raises(FileNotFoundError):
        bridged(create_sdk_client(upstream), record=tmp_path / "absent" / "r.jsonl")


OLD_SDK_SCRIPT = """
import asyncio, json, sys, warnings
import anthropic
from migrate import bridged

warnings.simplefilter("error", UserWarning)
model, messages, completion = json.loads(sys.argv[1])
client = bridged(anthropic.Anthropic(), model=model)
reply = client.messages.create(**messages)
texts = [reply.content[0].text, client.completions.create(**completion).completion]
texts.append("".join(chunk.completion for chunk in client.completions.create(**completion, stream=True)))
with client.messages.stream(**messages) as stream:
    texts.append("".join(stream.text_stream))

async def ask():
    async with bridged(anthropic.AsyncAnthropic(), model=model).messages.stream(**messages) as stream:
        return await stream.get_final_text()

texts.append(asyncio.run(ask()))
glued = [*messages["messages"], {"role": "assistant", "content": reply.content}]
texts.append(client.messages.create(**messages | {"messages": glued + [{"role": "user", "content": sys.argv[2]}]}).content[0].text)
try:
    bridged(anthropic.Anthropic()).messages.create(**messages)
except anthropic.BadRequestError:
    print(json.dumps(texts))
"""


@pytest.mark.parametrize("version", ["0.16.0", "0.25.9", "0.75.0"])
def test_an_old_sdk_is_bridged(version, upstream, pytestconfig, tmp_path):
    python = create_python_environment(pytestconfig, f"anthropic=={version}", "httpx<0.28")
    upstream.script = lambda body: CALL
    arguments_json = json.dumps([MODEL, OLD_MODEL | MESSAGES, OLD_MODEL | COMPLETION])
    result = "<function_results><error>Closed.</error></function_results>"
    variables = {"PYTHONPATH": os.fspath(ROOT), "ANTHROPIC_BASE_URL": upstream.url}
    process = subprocess.run(
        [python, "-c", OLD_SDK_SCRIPT, arguments_json, result],
        env=make_isolated_environment(tmp_path, **variables),
        stdout=subprocess.PIPE,
        check=True,
    )
    assert json.loads(process.stdout) == [EXPECTED_TEXT] * 6


def test_neither_a_client_library_nor_the_proxy_is_imported_early():
    code = "import sys; from migrate import bridged; print({'aiohttp', 'anthropic', 'botocore'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
