"""End-to-end translation through the proxy, with the SDK, boto3 and a scripted upstream."""

import json
from contextlib import contextmanager

import anthropic
import pytest

from migrate.bridge.translate.events import accumulate_events
from tests.bridge.harness import (
    CALL,
    LEGACY_BEDROCK_MODEL,
    STOP,
    build_bedrock_body,
    build_legacy_completion,
    build_legacy_messages,
    extract_text,
    parse_bedrock_events,
    start_proxy,
)
from tests.support.builders import (
    make_assistant_message,
    make_text_block,
    make_tool,
    make_user_message,
    parametrize_cases,
)
from tests.support.messages_api import encode_sse_event
from tests.support.upstream import (
    API_KEY,
    MessageReply,
    build_message,
    iter_events,
    make_call_reply,
    make_raw_reply,
    make_text_reply,
)

GUARDRAIL = {"guardrailIdentifier": "abc123", "guardrailVersion": "1"}
BLOCKED = {"amazon-bedrock-guardrailAction": "INTERVENED", "amazon-bedrock-trace": {"input": {}}}
DOCUMENT = {
    "type": "document",
    "source": {"type": "text", "media_type": "text/plain", "data": "It rains."},
    "citations": {"enabled": True},
}
CITATION = {
    "type": "char_location",
    "cited_text": "It rains.",
    "document_index": 0,
    "start_char_index": 0,
    "end_char_index": 9,
}

with_and_without_streaming = pytest.mark.parametrize(
    "is_streamed", [False, True], ids=["whole", "stream"]
)


@contextmanager
def connect_sdk(upstream, **options):
    with (
        start_proxy(upstream, **options) as proxy,
        anthropic.Anthropic(
            api_key=API_KEY,
            base_url=proxy.url,
            max_retries=0,
            http_client=anthropic.DefaultHttpxClient(trust_env=False),
        ) as client,
    ):
        yield client


def send_message(upstream, body, *, is_streamed=False, **options):
    """Return the SDK's reply to `body`. `extra_body` carries what its signature has dropped."""
    arguments = {key: body[key] for key in ("model", "max_tokens", "messages")}
    with connect_sdk(upstream, **options) as client:
        if not is_streamed:
            return client.messages.create(**arguments, extra_body=body)
        with client.messages.stream(**arguments, extra_body=body) as stream:
            return stream.get_final_message()


def invoke_model(proxy, body, *, is_streamed=False, **parameters):
    """Return the events that boto3 gets for `body`, or a list of its one whole reply."""
    parameters |= {"modelId": LEGACY_BEDROCK_MODEL, "body": json.dumps(build_bedrock_body(body))}
    if is_streamed:
        return parse_bedrock_events(
            proxy.create_bedrock_client().invoke_model_with_response_stream(**parameters)
        )
    return [json.load(proxy.create_bedrock_client().invoke_model(**parameters)["body"])]


@pytest.mark.parametrize(
    ("model", "expected"), [("claude-haiku-4-5", 0), ("claude-opus-5-6", None)]
)
@pytest.mark.parametrize(
    "messages", [[make_user_message("Hi")], [make_user_message(DOCUMENT)]], ids=["old", "native"]
)
def test_temperature_reaches_a_model_that_takes_it(upstream, messages, model, expected):
    upstream.script = [make_text_reply("Rain.")]
    send_message(
        upstream, build_legacy_messages(system="Hi", messages=messages, temperature=0), model=model
    )
    assert upstream.requests[0].body.get("temperature") == expected


def test_older_bedrock_model_gets_its_own_api_version(upstream):
    upstream.script = [make_text_reply("Rain.")]
    with start_proxy(upstream, model="claude-haiku-4-5") as proxy:
        body = build_bedrock_body(build_legacy_messages()) | {"anthropic_version": "2026-10-21"}
        proxy.create_bedrock_client().invoke_model(
            modelId=LEGACY_BEDROCK_MODEL, body=json.dumps(body)
        )
    assert upstream.requests[0].body["anthropic_version"] == "bedrock-2023-05-31"


@with_and_without_streaming
def test_max_tokens_bounds_the_prose_of_a_thinking_model(upstream, is_streamed):
    upstream.script = [make_text_reply("word " * 300)]
    reply = send_message(upstream, build_legacy_messages(max_tokens=5), is_streamed=is_streamed)
    assert (reply.content[0].text.split(), reply.stop_reason) == (["word"] * 5, "max_tokens")


@parametrize_cases(
    "body, model, expected",
    {
        "0 with definitions": (build_legacy_messages(max_tokens=0), "claude-opus-5-6", 0),
        "0 without": (build_legacy_messages(max_tokens=0, system="Hi"), "claude-opus-5-6", 0),
        "a 128K model": (build_legacy_messages(max_tokens=10**6), "claude-sonnet-4-6", 128_000),
        "room for a prefill": (
            build_legacy_messages(make_assistant_message("It is"), max_tokens=1),
            "claude-sonnet-4-6",
            6,
        ),
    },
)
def test_max_tokens_sent_upstream(upstream, body, model, expected):
    upstream.script = [MessageReply([], "max_tokens")]
    reply = send_message(upstream, body, is_streamed=True, model=model)
    assert (upstream.requests[0].body["max_tokens"], reply.stop_reason) == (expected, "max_tokens")


@with_and_without_streaming
def test_prefilled_brace_and_fenced_reply_join_into_json(upstream, is_streamed):
    upstream.script = [
        make_text_reply('Here it is:\n```json\n{"rain": true}\n```'),
        make_text_reply("No idea."),
    ]
    body = build_legacy_messages(make_assistant_message("{"))
    reply = send_message(upstream, body, is_streamed=is_streamed)
    assert json.loads("{" + reply.content[0].text) == {"rain": True}
    with pytest.raises(anthropic.APIStatusError, match="prefill-not-continued"):
        send_message(upstream, body, is_streamed=is_streamed)


@with_and_without_streaming
@parametrize_cases(
    "later, expected",
    {
        "no prefill": ([], ["Answer:", " Rain", "."]),
        "a prefill": ([make_assistant_message("Answer:")], [" Rain", "."]),
    },
)
def test_citations_reach_a_request_without_tools(upstream, later, expected, is_streamed):
    upstream.script = [
        MessageReply(
            [
                make_text_block("Answer:"),
                make_text_block(" Rain", citations=[CITATION]),
                make_text_block("."),
            ]
        )
    ]
    body = {
        "model": "claude-2.1",
        "max_tokens": 4000,
        "messages": [make_user_message(DOCUMENT), *later],
    }
    blocks = send_message(upstream, body, is_streamed=is_streamed).content
    assert [block.text for block in blocks] == expected
    assert [citation.cited_text for citation in blocks[-2].citations] == ["It rains."]


@with_and_without_streaming
@parametrize_cases(
    "fields, expected",
    {
        "not requested": ({}, (["text"], "a b", "max_tokens", 16_002)),
        "requested": (
            {"thinking": {"type": "adaptive"}, "max_tokens": 4000},
            (["thinking", "text"], "a b c", "end_turn", 4000),
        ),
    },
)
def test_replaced_model_shows_only_requested_thinking(upstream, fields, expected, is_streamed):
    upstream.script = [make_text_reply("a b c")]
    body = {
        "model": "claude-2.1",
        "max_tokens": 2,
        "messages": [make_user_message(DOCUMENT)],
    } | fields
    reply = send_message(upstream, body, is_streamed=is_streamed)
    types, max_tokens = (
        [block.type for block in reply.content],
        upstream.requests[0].body["max_tokens"],
    )
    assert (types, reply.content[-1].text, reply.stop_reason, max_tokens) == expected


@with_and_without_streaming
def test_call_written_as_text_reaches_an_old_program(upstream, is_streamed):
    upstream.script = [make_text_reply(f"Wait.\n\n{CALL}{STOP}")]
    reply = send_message(upstream, build_legacy_messages(), is_streamed=is_streamed)
    assert (reply.content[0].text, reply.stop_sequence) == (f"Wait.\n\n{CALL}", STOP)


@with_and_without_streaming
@parametrize_cases(
    "tool_choice, expected",
    {
        "auto": ({"type": "auto"}, ["Ghent", "Rome"]),
        "none": ({"type": "none"}, []),
        "that tool": ({"type": "tool", "name": "find"}, ["Ghent", "Rome"]),
        "another tool": ({"type": "tool", "name": "pay"}, []),
        "one call": ({"type": "any", "disable_parallel_tool_use": True}, ["Ghent"]),
    },
)
def test_recover_obeys_tool_choice(upstream, tool_choice, expected, is_streamed):
    markup = f"Wait.\n\n{CALL}{STOP}\n{CALL.replace('Ghent', 'Rome')}{STOP}"
    upstream.script = [make_text_reply(markup)]
    tools = [make_tool("find", city={"type": "string"}), make_tool("pay")]
    body = build_legacy_messages(
        system="Hi", max_tokens=4000, stop_sequences=[], tools=tools, tool_choice=tool_choice
    )
    reply = send_message(
        upstream, body, is_streamed=is_streamed, model="claude-haiku-5-5", recover=True
    )
    assert [block.input["city"] for block in reply.content if block.type == "tool_use"] == expected
    assert reply.content[1].text.strip() == ("Wait." if expected else markup)
    assert reply.stop_reason == ("tool_use" if expected else "end_turn")


@with_and_without_streaming
@parametrize_cases(
    "body",
    {
        "a message": build_legacy_messages(),
        "a completion": build_legacy_completion(),
        "a prefill": build_legacy_completion("{"),
    },
)
def test_guardrail_block_reaches_the_program(upstream, proxy, body, is_streamed):
    upstream.script = [make_text_reply("Blocked.", extra=BLOCKED)]
    events = invoke_model(proxy, body, is_streamed=is_streamed, **GUARDRAIL)
    assert events[-1].items() >= BLOCKED.items()
    assert extract_text(accumulate_events(events) if is_streamed else events[0]) == "Blocked."


@pytest.mark.parametrize("is_mode_explicit", [False, True])
def test_guardrail_gets_calls_as_text_unless_the_mode_is_explicit(upstream, is_mode_explicit):
    upstream.script = [
        make_call_reply("find", {"city": "Ghent"})
        if is_mode_explicit
        else make_text_reply(CALL + STOP)
    ]
    with start_proxy(upstream, is_mode_explicit=is_mode_explicit) as proxy:
        [reply] = invoke_model(proxy, build_legacy_messages(), **GUARDRAIL)
    assert extract_text(reply) == CALL
    assert ("tools" in upstream.requests[0].body) == is_mode_explicit
    assert ("guardrail-needs-legacy-mode" in proxy.rules) != is_mode_explicit


@parametrize_cases(
    "ending", {"[DONE]": b"data: [DONE]\n\n", "a cut frame": b'event: message_stop\ndata: {"ty'}
)
def test_stream_that_lacks_only_message_stop_keeps_its_call(upstream, ending):
    *events, _ = iter_events(build_message(make_call_reply("find", {"city": "Ghent"})))
    data = b"".join(map(encode_sse_event, events)) + ending
    upstream.script = [make_raw_reply(data, content_type="text/event-stream")]
    reply = send_message(upstream, build_legacy_messages(), is_streamed=True)
    assert (reply.content[0].text, reply.stop_sequence) == (CALL, STOP)


@pytest.mark.parametrize(
    "system",
    [
        build_legacy_messages()["system"],
        [make_text_block("Hi", cache_control={"type": "ephemeral"})],
    ],
    ids=["old", "native"],
)
def test_token_counting_gets_no_setting_that_it_refuses(upstream, system):
    settings = {"inference_geo": "us", "container": "c1", "temperature": 0}
    with connect_sdk(upstream, settings=settings) as client:
        count = client.messages.count_tokens(
            model="claude-2.1", system=system, messages=[make_user_message("Hi")]
        )
    assert (count.input_tokens, upstream.refused) == (11, [])


def test_thinking_type_that_the_model_refuses_is_not_sent(upstream):
    with pytest.raises(anthropic.BadRequestError, match="Set the type to adaptive"):
        send_message(upstream, build_legacy_messages(), settings={"thinking": {"type": "disabled"}})
    assert upstream.requests == []
