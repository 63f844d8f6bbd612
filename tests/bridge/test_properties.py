"""Property tests of the translator, on generated requests and replies."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import migrate
from migrate.bridge.framing import create_framing
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.events import accumulate_events, split_into_events
from migrate.bridge.translate.options import Mode
from tests.bridge.harness import (
    CALL,
    FIND,
    RESULTS,
    STOP,
    SYSTEM,
    build_legacy_completion,
    build_legacy_messages,
    extract_text,
    translate,
    translate_stream,
)
from tests.support.builders import (
    make_assistant_message,
    make_text_block,
    make_tool,
    make_user_message,
)
from tests.support.upstream import MODEL, MessageReply, build_message, iter_events, make_call_reply

FRAGMENTS = [
    *("a", "Rain", " ", "\n", "\n\n", "é", "\ud800", "<", ">", "</", "```", "END", "Human:"),
    *("\n\nHuman:", "\n\nAssistant:", "<function_calls>", STOP, "<invoke", "<city>", "</city>"),
    *("<days>", "<tool_name>", "<thinking>", "</thinking>", CALL, RESULTS, FIND),
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=7).map("".join)
stops = st.lists(st.sampled_from([STOP, "\n\n", "\n", "END", "\n\nHuman", "</invoke>", "ai"]))
keys = st.sampled_from(["type", "text", "role", "content", "name", "input_schema", "index"])
type_names = st.sampled_from(["user", "assistant", "text", "tool_use"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 9) | texts | type_names,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)
tool_use_blocks = st.builds(
    lambda value: make_call_reply("find", {"city": value}).content[0], texts | values
)
replies = st.builds(
    MessageReply,
    st.lists(texts.map(make_text_block) | tool_use_blocks, max_size=4),
    st.sampled_from(["end_turn", "tool_use", "tool_use", "max_tokens", "refusal"]),
)
modes = st.sampled_from([Mode.NATIVE, Mode.NATIVE, Mode.LEGACY])
models = st.sampled_from([MODEL, "claude-haiku-4-5"])
prefills = st.sampled_from(["", "", "a", "Rain ", "<function_calls>", "<thinking>"])


def build_overrides(*names):
    return st.dictionaries(st.sampled_from(names), values, max_size=2)


def call_or_get_error(function):
    try:
        return function()
    except BridgeError as error:
        return error.message


@given(replies, stops, prefills, modes, models, st.booleans(), st.booleans(), st.integers(1, 9))
def test_stream_accumulates_to_complete_reply(
    reply, stops, prefill, mode, model, is_completion, recover, size
):
    body = (
        build_legacy_completion(prefill)
        if is_completion
        else build_legacy_messages(make_assistant_message(prefill))
    )
    translation = translate(
        body | {"stop_sequences": stops}, mode=mode, model=model, recover=recover
    )
    message = build_message(reply)
    complete = call_or_get_error(lambda: translation.translate_message(message))
    assert call_or_get_error(lambda: translate_stream(translation, message, size)) == complete
    assert isinstance(complete, str) or not any(stop in extract_text(complete) for stop in stops)


@given(texts, texts)
def test_regex_parser_reads_exactly_the_original_call(prose, value):
    translation = translate(build_legacy_messages(stop_sequences=[]))
    reply = call_or_get_error(
        lambda: translation.translate_message(
            build_message(make_call_reply("find", {"city": value}, text=prose))
        )
    )
    if isinstance(reply, str):
        assert re.search("</city>|<days>|function_|<invoke|<tool_name|<parameters", value)
    else:
        [call] = re.findall(r"(?s)<function_calls>(.*?)</function_calls>", extract_text(reply))
        assert re.findall(r"(?s)<city>(.*?)</city>", call) == [value]
        assert re.findall(r"(?s)<city>(.*?)</city>", extract_text(reply)) == [value]
        assert re.findall(r"<tool_name>(.*?)</tool_name>", extract_text(reply)) == ["find"]


@given(
    st.lists(st.tuples(st.sampled_from(["user", "assistant"]), texts)), texts, modes, st.booleans()
)
def test_any_conversation_is_refused_or_ends_with_the_user(turns, system, mode, is_completion):
    if is_completion:
        body = build_legacy_completion("".join(content for _, content in turns), SYSTEM + system)
    else:
        messages = [{"role": role, "content": content} for role, content in turns]
        body = build_legacy_messages(*messages, system=SYSTEM + system)
    with suppress(BridgeError):
        sent = translate(body, mode=mode).request["messages"]
        assert sent[-1]["role"] == "user"
        assert all(message["content"] for message in sent)


ANSWERS = [
    "Rain.",
    CALL,
    f"Wait.\n{CALL}{STOP}",
    f"{CALL}{STOP}{RESULTS}Rain.",
    f"```\n{CALL}{STOP}\n```",
]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(ANSWERS), st.sampled_from(["Go on.", RESULTS, f"{RESULTS} And?", FIND])
        )
    )
)
def test_incremental_conversion_matches_to_json(rounds):
    body = build_legacy_messages(
        *(
            turn
            for content, answer in rounds
            for turn in (make_assistant_message(content), make_user_message(answer))
        )
    )
    try:
        expected = migrate.to_json(body).value["messages"]
    except migrate.ConversionError:
        with pytest.raises(BridgeError):
            translate(body)
    else:
        assert translate(body).request["messages"] == expected


@given(
    st.sampled_from(
        [
            build_legacy_messages(),
            build_legacy_completion(),
            build_legacy_messages(tools=[make_tool()]),
        ]
    ),
    build_overrides(
        "model",
        "system",
        "messages",
        "prompt",
        "tools",
        "tool_choice",
        "thinking",
        "stop_sequences",
        "max_tokens",
    ),
    st.sampled_from(Mode),
    build_overrides("content", "stop_reason", "stop_details", "usage"),
    build_overrides("type", "delta", "index", "content_block"),
    st.integers(0, 20),
)
def test_only_bridge_error_is_raised(
    body, body_overrides, mode, reply_overrides, event_overrides, event_index
):
    with suppress(BridgeError):
        translation = translate(body | body_overrides, mode=mode, recover=True)
        message = build_message(make_call_reply("find", {"city": "Ghent"}, text="Wait."))
        json.dumps(
            [
                translation.request,
                call_or_get_error(lambda: translation.translate_message(message | reply_overrides)),
            ]
        )
        stream = translation.create_stream()
        for number, event in enumerate(iter_events(message)):
            json.dumps(stream.feed(event | event_overrides if number == event_index else event))


@given(replies, st.booleans(), st.integers(1, 200))
def test_reply_round_trips_through_chunked_framing(reply, is_bedrock, size):
    message, framing = build_message(reply), create_framing(is_bedrock=is_bedrock)
    data = b"".join(map(framing.encode, split_into_events(message)))
    frames = [
        frame
        for offset in range(0, len(data), size)
        for frame in framing.split(data[offset : offset + size])
    ]
    assert accumulate_events(map(framing.decode, frames)) == message
