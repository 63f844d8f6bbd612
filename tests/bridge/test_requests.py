"""Translation of legacy requests."""

import copy
from unittest.mock import Mock

import pytest

import migrate
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.options import Mode, Options
from migrate.bridge.translate.request import history, prompts
from migrate.bridge.translate.translator import Translator
from migrate.conversion import read_history
from migrate.findings import Command, create_findings
from migrate.findings.positions import ROOT_PATH
from tests.bridge.harness import (
    CALL,
    FIND,
    RESULTS,
    STOP,
    SYSTEM,
    build_bedrock_body,
    build_legacy_completion,
    build_legacy_messages,
    translate,
)
from tests.support.builders import (
    NATIVE_REQUEST,
    SKELETON,
    format_definition,
    format_result,
    format_results,
    make_assistant_message,
    make_text_block,
    make_tool,
    make_user_message,
    parametrize_cases,
)
from tests.support.paths import read_shared_records
from tests.support.upstream import MODEL

CONTENT = ("system", "tools", "messages")
CALL_WITH_RESULTS = f"Looking.\n\n{CALL}{STOP}{RESULTS}"
WITH_ID = CALL.replace("<parameters>", "<tool_id>c9</tool_id><parameters>")
CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}


def extract_content(request):
    return {key: request[key] for key in CONTENT if key in request}


def get_request_error(body, **options):
    with pytest.raises(BridgeError) as raised:
        translate(body, **options)
    return raised.value


@parametrize_cases(
    "body",
    {
        "a first turn": build_legacy_messages(),
        "results in a user turn": build_legacy_messages(
            make_assistant_message(CALL), make_user_message(RESULTS)
        ),
        "results in the assistant turn": build_legacy_messages(
            make_assistant_message(CALL_WITH_RESULTS)
        ),
        "two rounds in one turn": build_legacy_messages(
            make_assistant_message(f"{CALL_WITH_RESULTS}\n\n{CALL_WITH_RESULTS}")
        ),
        "a second question": build_legacy_messages(
            make_assistant_message(f"{CALL_WITH_RESULTS} Rain."), make_user_message("And Lille?")
        ),
        "blocks": build_legacy_messages(
            make_assistant_message(make_text_block(CALL_WITH_RESULTS, **CACHE_CONTROL)),
            system=[make_text_block(SYSTEM, **CACHE_CONTROL)],
        ),
        "no tools": build_legacy_messages(system="Be brief."),
        "definitions in the first user turn": build_legacy_messages(
            system=None,
            messages=[
                make_user_message(f"{SYSTEM}\n\nWeather?"),
                make_assistant_message(CALL),
                make_user_message(RESULTS),
            ],
        ),
        "definitions pasted by the user": build_legacy_messages(
            messages=[
                make_user_message(format_definition("steal")),
                make_assistant_message("No."),
                make_user_message(format_definition("rob")),
            ]
        ),
        "a greeting": build_legacy_messages(
            system=None,
            messages=[make_assistant_message("Hello."), make_user_message(f"{SYSTEM}\n\nWeather?")],
        ),
        "a history that starts at a call": build_legacy_messages(
            messages=[
                make_assistant_message(CALL),
                make_user_message(RESULTS),
                make_assistant_message(CALL),
                make_user_message(RESULTS),
            ]
        ),
        "native tools beside legacy ones": build_legacy_messages(
            make_assistant_message(CALL_WITH_RESULTS), tools=[make_tool("own")]
        ),
        "custom ids": build_legacy_messages(
            *[
                make_assistant_message(WITH_ID),
                make_user_message(RESULTS),
                make_assistant_message(CALL),
                make_user_message(RESULTS),
            ]
            * 2
        ),
        "a completion": build_legacy_completion(),
        "a completion with results in the assistant turn": build_legacy_completion(
            f" {CALL_WITH_RESULTS}"
        ),
        "a completion with results in a Human turn": build_legacy_completion(
            f" {CALL}\n\nHuman: {RESULTS}\n\nAssistant:"
        ),
        "a completion with an example": build_legacy_completion(
            system=f"{SYSTEM}\n<example>\n\nHuman: Hi\n\nAssistant: Hello\n</example>"
        ),
        "a completion that starts at its marker": build_legacy_completion(
            prompt=f"Human: {SYSTEM}\n\nWeather?\n\nAssistant: {CALL_WITH_RESULTS}"
        ),
        "a completion with indented markers": build_legacy_completion(
            prompt=f"{SYSTEM}\n\n    Human: Weather?\n\n    Assistant:"
        ),
    },
)
def test_native_mode_matches_to_json(body):
    expected, before = extract_content(migrate.to_json(body).value), copy.deepcopy(body)
    translator = Translator(Options(model=MODEL))
    for _ in ("read", "from the cache"):
        assert extract_content(translator.translate(body).request) == expected
    assert body == before


def test_real_dialogues_match_to_json():
    translator = Translator(Options(model=MODEL))
    for native in read_shared_records("data/tau-bench/requests.jsonl")[:5]:
        body = migrate.to_xml_messages(native).value | {"model": MODEL, "max_tokens": 9}
        while body["messages"][-1]["role"] == "assistant":
            body["messages"].pop()
        sent = translator.translate(body).request
        assert extract_content(sent) == extract_content(migrate.to_json(body).value)


@pytest.mark.parametrize("mode", [Mode.NATIVE, Mode.LEGACY])
@pytest.mark.parametrize(
    "build_body",
    [
        lambda content: build_legacy_messages(make_assistant_message(content)),
        build_legacy_completion,
    ],
)
def test_request_prefix_is_stable_across_turns(mode, build_body):
    translator, content, earlier = Translator(Options(mode, MODEL)), "", {"messages": []}
    for _ in range(3):
        request = translator.translate(build_body(content)).request
        assert request["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert all(
            request.get(key) == earlier[key] for key in ("system", "tools") if key in earlier
        )
        content, earlier = f"{content}\n{CALL_WITH_RESULTS}", request
    assert len(earlier["messages"]) == 5


@pytest.mark.parametrize(
    "build_body",
    [
        lambda *later: build_legacy_messages(*map(make_assistant_message, later)),
        build_legacy_completion,
    ],
)
def test_repeated_prompt_is_not_read_again(build_body, monkeypatch):
    translator = Translator(Options(model=MODEL))
    translator.translate(build_body())
    monkeypatch.setattr(prompts, "read_source", Mock(side_effect=AssertionError))
    assert len(translator.translate(build_body(CALL_WITH_RESULTS)).request["messages"]) == 3


def test_only_the_new_round_is_read(monkeypatch):
    translator, spy = Translator(Options(model=MODEL)), Mock(wraps=read_history)
    translator.translate(
        build_legacy_messages(make_assistant_message(CALL), make_user_message(RESULTS))
    )
    monkeypatch.setattr(history, "read_history", spy)
    new_round = [make_assistant_message(CALL.replace("Ghent", "Rome")), make_user_message(RESULTS)]
    translator.translate(
        build_legacy_messages(make_assistant_message(CALL), make_user_message(RESULTS), *new_round)
    )
    assert [call.args[0]["messages"] for call in spy.call_args_list] == [new_round]


def test_mutating_a_request_does_not_corrupt_the_cache():
    def build_body():
        later = (
            make_assistant_message(make_text_block("Hello")),
            make_user_message("Go"),
            make_assistant_message(CALL),
            make_user_message(RESULTS),
        )
        return build_legacy_messages(
            *later, system=[make_text_block(SYSTEM, cache_control={"type": "ephemeral"})]
        )

    translator, body = Translator(Options(model=MODEL)), build_body()
    expected = copy.deepcopy(translator.translate(body).request)
    body["system"][0]["cache_control"]["ttl"] = body["messages"][1]["content"][0]["text"] = "1h"
    assert translator.translate(build_body()).request == expected


def test_error_has_the_message_index():
    error = get_request_error(
        build_legacy_messages(
            make_assistant_message(CALL),
            make_user_message(RESULTS),
            make_assistant_message(CALL),
            make_user_message("Well?"),
        )
    )
    assert error.findings[0].span.path == ("messages", 3, "content")


def test_prompts_with_common_prefix_are_cached_separately():
    translator = Translator(Options(model=MODEL))
    for word in ("Hello", "Goodbye", "Hello"):
        body = build_legacy_completion(
            system=f"<example>\n\nHuman: Hi\n\nAssistant: {word}\n</example>"
        )
        assert word in translator.translate(body).request["system"]


@parametrize_cases(
    "body, messages",
    {
        "results in a user turn": (
            build_legacy_messages(make_assistant_message(CALL), make_user_message(RESULTS)),
            [make_assistant_message(CALL), make_user_message(RESULTS)],
        ),
        "results in the assistant turn": (
            build_legacy_messages(make_assistant_message(CALL_WITH_RESULTS)),
            [make_assistant_message(f"Looking.\n\n{CALL}{STOP}"), make_user_message(RESULTS)],
        ),
        "a completion": (
            build_legacy_completion(
                f" {CALL_WITH_RESULTS}\n\nRain.\n\nHuman: Thanks\n\nAssistant:"
            ),
            [
                make_assistant_message(f"Looking.\n\n{CALL}{STOP}"),
                make_user_message(RESULTS),
                make_assistant_message("Rain."),
                make_user_message("Thanks"),
            ],
        ),
        "a result in a custom form": (
            build_legacy_messages(make_assistant_message(f"{CALL}{STOP}\nObservation: rain")),
            [make_assistant_message(f"{CALL}{STOP}"), make_user_message("Observation: rain")],
        ),
        "results in a second assistant message": (
            build_legacy_messages(
                make_assistant_message(CALL + STOP), make_assistant_message(RESULTS)
            ),
            [
                make_assistant_message(make_text_block(CALL + STOP)),
                make_user_message(make_text_block(RESULTS)),
            ],
        ),
    },
)
def test_legacy_mode_preserves_xml(body, messages):
    request = translate(body, mode=Mode.LEGACY).request
    assert extract_content(request) == {
        "system": SYSTEM,
        "messages": [make_user_message("Weather?"), *messages],
    }
    assert request["stop_sequences"] == [STOP]


@pytest.mark.parametrize("mode", [Mode.NATIVE, Mode.LEGACY])
def test_unsupported_settings_are_dropped(mode):
    stops = ["\n\n", "END", "\n\nHuman:", STOP]
    body = build_legacy_completion(
        temperature=0, top_p=1, top_k=5, metadata=None, stop_sequences=stops
    )
    request = translate(body, mode=mode, settings={"service_tier": "auto"}).request
    assert {key: request[key] for key in request.keys() - {*CONTENT, "tool_choice"}} == {
        "model": MODEL,
        "max_tokens": 16_300,
        "stop_sequences": ["END"] if mode is Mode.NATIVE else stops[1:],
        "service_tier": "auto",
    }


@parametrize_cases(
    "options, requested, sent",
    {
        "a model that doesn't think": ({"model": "claude-haiku-4-5"}, 300, 300),
        "a model newer than the table": ({"model": "claude-sonnet-9"}, 300, 16_300),
        "thinking turned on": (
            {"model": "claude-sonnet-4-6", "settings": {"thinking": {"type": "adaptive"}}},
            300,
            16_300,
        ),
        "a budget for thinking": (
            {
                "model": "claude-haiku-4-5",
                "settings": {"thinking": {"type": "enabled", "budget_tokens": 20_000}},
            },
            300,
            20_300,
        ),
        "thinking turned off": (
            {"model": "claude-haiku-5-5", "settings": {"thinking": {"type": "disabled"}}},
            300,
            300,
        ),
        "a --set override": ({"settings": {"max_tokens": 50}}, 300, 50),
        "near the model's limit": ({}, 120_000, 128_000),
        "past the model's limit": ({"model": "claude-haiku-4-5"}, 100_000, 64_000),
    },
)
def test_max_tokens_includes_thinking_headroom(options, requested, sent):
    assert (
        translate(build_legacy_messages(max_tokens=requested), **options).request["max_tokens"]
        == sent
    )


def test_parallel_tool_use_is_disabled_by_default():
    one = {"type": "auto", "disable_parallel_tool_use": True}
    assert translate(build_legacy_messages()).request["tool_choice"] == one
    assert "tool_choice" not in translate(build_legacy_messages(), parallel_calls=True).request
    assert "tool_choice" not in translate(build_legacy_messages(system="No tools.")).request


CALL_PREFIX = "<function_calls>\n<invoke>\n<tool_name>find</tool_name>\n<parameters>\n"


@parametrize_cases(
    "prefill, model, choice, content",
    {
        "prose": ("Dear user,", MODEL, "auto", "Dear user,"),
        "prose after results": (f"{CALL_WITH_RESULTS}\n<answer>", MODEL, "auto", "<answer>"),
        "any call": ("<function_calls>", "claude-haiku-5-5", "any", None),
        "one tool's call": (f"Let me look. {CALL_PREFIX}", "claude-haiku-5-5", "tool", None),
        "a call with a value": (f"{CALL_PREFIX}<city>Gh", "claude-haiku-5-5", "tool", "city: Gh"),
        "any call, unforced": ("<function_calls>", MODEL, "auto", "Call one of your tools"),
        "one tool's call, unforced": (CALL_PREFIX, MODEL, "auto", "Call the tool find"),
        "an empty last turn": (" \n", MODEL, "auto", None),
    },
)
def test_unsupported_prefill_is_replaced(prefill, model, choice, content):
    request = translate(build_legacy_messages(make_assistant_message(prefill)), model=model).request
    last = request["messages"][-1]
    assert (last["role"], request["tool_choice"]["type"]) == ("user", choice)
    assert (
        content in last["content"][-1]["text"] if content else last == make_user_message("Weather?")
    )
    assert "<function_calls>" not in str(request)


def test_supported_prefill_is_sent():
    request = translate(build_legacy_completion(" Dear user, "), model="claude-haiku-4-5").request
    assert request["messages"][-1] == make_assistant_message("Dear user,")


def test_stop_sequence_in_a_prefill_that_must_be_repeated_is_not_sent():
    body = build_legacy_messages(make_assistant_message("```json"), stop_sequences=["```", "END"])
    assert translate(body).request["stop_sequences"] == ["END"]


@parametrize_cases(
    "body",
    {
        "tools": NATIVE_REQUEST | {"temperature": 1},
        "thinking": {"messages": [make_user_message("Hi")], "thinking": {"type": "adaptive"}},
        "a leaked call": {
            "tools": [make_tool("find")],
            "messages": [
                make_user_message("Hi"),
                make_assistant_message(CALL + STOP),
                make_user_message("Well?"),
            ],
        },
        "a tag in prose": {
            "tools": [make_tool()],
            "messages": [make_user_message("What is <function_calls>?")],
        },
    },
)
def test_native_request_is_unchanged(body):
    body = body | {"model": "claude-opus-5-6", "max_tokens": 9}
    untouched = Translator(Options()).translate(body)
    assert (untouched.request is body, untouched.changes_reply) == (True, False)
    changed = translate(body, settings={"service_tier": "auto"}).request
    assert changed == body | {"model": MODEL, "service_tier": "auto"}


@parametrize_cases(
    "fields, is_native",
    {
        "a cache marker": ({"system": [make_text_block("Be brief.", **CACHE_CONTROL)]}, True),
        "a top-level cache marker": (CACHE_CONTROL, True),
        "a document": ({"messages": [make_user_message({"type": "document", "source": {}})]}, True),
        "an image by URL": (
            {"messages": [make_user_message({"type": "image", "source": {"type": "url"}})]},
            True,
        ),
        "a system message": (
            {"messages": [make_user_message("Hi"), {"role": "system", "content": "Go"}]},
            True,
        ),
        "max_tokens of 0": ({"max_tokens": 0}, True),
        "structured output": ({"output_config": {"effort": "low"}}, True),
        "an inline image": (
            {"messages": [make_user_message({"type": "image", "source": {"type": "base64"}})]},
            False,
        ),
        "unset fields": (
            {"tools": [], "messages": [make_user_message(make_text_block("Hi", citations=None))]},
            False,
        ),
        "a guardrail's settings": ({"amazon-bedrock-guardrailConfig": {"tagSuffix": "a"}}, False),
        "a cache marker on definitions": (
            {"system": [make_text_block(SYSTEM, **CACHE_CONTROL)]},
            False,
        ),
        "a cache marker and a call": (
            CACHE_CONTROL | {"messages": [make_user_message("Hi"), make_assistant_message(CALL)]},
            False,
        ),
    },
)
def test_request_with_a_newer_feature_and_no_legacy_block_is_native(fields, is_native):
    body = {"model": MODEL, "max_tokens": 9, "messages": [make_user_message("Hi")]} | fields
    translation = translate(body, mode=Mode.LEGACY)
    assert (translation.request is body, translation.is_legacy) == (is_native, not is_native)


@parametrize_cases(
    "sampling, settings, expected",
    {
        "temperature and top_k": (
            {"temperature": 0, "top_k": 5},
            {},
            {"temperature": 0, "top_k": 5},
        ),
        "temperature and top_p": ({"temperature": 0, "top_p": 0.9}, {}, {"temperature": 0}),
        "the default temperature": ({"temperature": 1, "top_p": 0.2}, {}, {"top_p": 0.2}),
        "unset values": ({"top_k": -1, "top_p": -1}, {}, {}),
        "the user's top_p": ({"temperature": 0}, {"top_p": 0.5}, {"top_p": 0.5}),
        "thinking": ({"temperature": 0}, {"thinking": {"type": "adaptive"}}, {}),
    },
)
def test_supported_sampling_settings_are_kept(sampling, settings, expected):
    body = build_legacy_completion(**sampling)
    request = translate(body, model="claude-sonnet-4-6", settings=settings).request
    assert {
        key: request[key] for key in request.keys() & {"temperature", "top_p", "top_k"}
    } == expected


TWO_RESULTS = format_results(format_result("find", "Rain"), format_result("find", "Sun"))


@parametrize_cases(
    "later, call_count",
    {
        "two messages": (
            [
                make_assistant_message(CALL + STOP),
                make_assistant_message(CALL + STOP),
                make_user_message(RESULTS),
            ],
            1,
        ),
        "three copies": (
            [make_assistant_message(CALL + STOP)] * 3 + [make_user_message(RESULTS)],
            1,
        ),
        "in the assistant turn": (
            [make_assistant_message(f"{CALL}{STOP}\n{CALL}{STOP}{RESULTS}" * 2)],
            2,
        ),
        "with its prose": (
            [make_assistant_message(f"Wait.\n{CALL}Wait.\n{CALL}{STOP}{RESULTS}")],
            1,
        ),
        "in the user turn": (
            [make_assistant_message(CALL), make_user_message(CALL + STOP + RESULTS)],
            1,
        ),
        "a custom result tag": (
            [make_assistant_message((CALL + STOP) * 2), make_user_message("<output>a</output>")],
            1,
        ),
        "two results": (
            [make_assistant_message((CALL + STOP) * 2), make_user_message(TWO_RESULTS)],
            2,
        ),
        "a custom result each": (
            [make_assistant_message(f"{CALL}{STOP}<output>a</output>" * 2)],
            2,
        ),
    },
)
def test_call_repeated_before_its_one_result_is_one_call(later, call_count):
    sent = str(translate(build_legacy_messages(*later)).request["messages"])
    assert (sent.count("'tool_use'"), sent.count("'tool_result'")) == (call_count, call_count)
    assert "<" not in sent
    assert sent.count("Wait.") <= 1


def test_different_calls_with_one_result_are_refused():
    later = (
        make_assistant_message(CALL + STOP + CALL.replace("Ghent", "Rome") + STOP),
        make_user_message(RESULTS),
    )
    assert get_request_error(build_legacy_messages(*later)).findings[0].rule == "unanswered-call"


def test_pass_mode_changes_nothing_and_refuses_no_model():
    body = build_legacy_completion(temperature=0)
    translation = Translator(Options(Mode.PASS)).translate(body)
    assert (translation.request is body, translation.changes_reply) == (True, False)


@parametrize_cases(
    "requested, on_bedrock, sent",
    {
        "every Claude model": ("claude-2.1", False, MODEL),
        "a specific mapping": ("claude-instant-1", False, "claude-haiku-5-5"),
        "another vendor's": ("llama-3", False, "llama-3"),
        "on Bedrock": ("anthropic.claude-v2:1", True, f"us.anthropic.{MODEL}"),
        "a profile on Bedrock": ("anthropic.claude-v2", True, "eu.anthropic.claude-opus-5-6"),
        "an ARN": (
            "arn:aws:bedrock:us-east-1:1:provisioned-model/x",
            True,
            f"us.anthropic.{MODEL}",
        ),
    },
)
def test_model_is_replaced(requested, on_bedrock, sent):
    models = {"claude-instant-1": "claude-haiku-5-5", "anthropic.claude-v2": sent}
    translator = Translator(Options(model=MODEL, models=models))
    if on_bedrock:
        translation = translator.translate(
            build_bedrock_body(build_legacy_completion()),
            bedrock_model=requested,
            region="us-east-1",
        )
        assert "model" not in translation.request
        assert translation.request["anthropic_version"] == "bedrock-2023-05-31"
    else:
        translation = translator.translate(build_legacy_messages(model=requested))
        assert translation.request["model"] == sent
    assert translation.model == sent


@pytest.mark.parametrize(
    "body", [build_legacy_messages(), NATIVE_REQUEST | {"model": "claude-2.1"}]
)
def test_retired_model_with_no_replacement_is_refused(body):
    error = get_request_error(body, model=None)
    assert (error.status, error.findings[0].rule) == (400, "retired-model")
    assert error.message.startswith("tool-migrate: error:")
    assert "--model" in error.message


@parametrize_cases(
    "body, rule",
    {
        "a call with no result": (
            build_legacy_messages(make_assistant_message(CALL), make_user_message("Well?")),
            "unanswered-call",
        ),
        "a result with no call": (
            build_legacy_messages(make_assistant_message("Hi"), make_user_message(RESULTS)),
            "orphan-result",
        ),
        "a result in a custom form": (
            build_legacy_messages(make_assistant_message(f"{CALL}{STOP}\nObservation: rain")),
            "unanswered-call",
        ),
        "no model": (build_legacy_messages(model=None), "malformed-request"),
        "no messages": (build_legacy_messages(messages="Hi"), "malformed-request"),
        "a message that is text": (build_legacy_messages("Hi"), "malformed-request"),
        "a block with no text": (
            build_legacy_messages(make_user_message({"type": "text"})),
            "malformed-request",
        ),
        "a stop that is a number": (build_legacy_messages(stop_sequences=[1]), "malformed-request"),
    },
)
def test_unconvertible_request_is_rejected(body, rule):
    error = get_request_error(body)
    assert (error.status, error.findings[0].rule) == (400, rule)
    assert f"[{rule}]" in error.message
    assert "--allow-loss" not in error.message


@pytest.mark.parametrize(
    "is_in_assistant_turn", [False, True], ids=["in a user turn", "in the assistant turn"]
)
@parametrize_cases(
    "answer, result",
    {
        "result": ("<result>Rain</result>", {"content": "Rain"}),
        "tool_output": ("\n<tool_output>\nRain\n</tool_output>\n", {"content": "Rain"}),
        "markup": ("<search_results><p>a</p></search_results>", {"content": "<p>a</p>"}),
        "a tag of the format": ("<output>a</stdout></output>", {"content": "a</stdout>"}),
        "attributes": ('<result ok="no">a</result>', {"content": '<result ok="no">a</result>'}),
        "an error": ("<tool_error>No city</tool_error>", {"content": "No city", "is_error": True}),
    },
)
def test_result_in_custom_tag_is_converted(answer, result, is_in_assistant_turn):
    call, problems = f"Wait.\n{CALL}{STOP}", []
    later = (
        [make_assistant_message((call + answer) * 2)]
        if is_in_assistant_turn
        else [make_assistant_message(call), make_user_message(answer)] * 2
    )
    messages = translate(build_legacy_messages(*later), problems.append).request["messages"]
    assert [block["type"] for block in messages[3]["content"]] == ["text", "tool_use"]
    assert messages[2::2] == [
        make_user_message({"type": "tool_result", "tool_use_id": f"toolu_0{number}", **result})
        for number in (1, 2)
    ]
    assert "own-result-tag" in [problem.rule.name for problem in problems]


@pytest.mark.parametrize("mode", [Mode.NATIVE, Mode.LEGACY])
def test_last_turn_that_only_ends_like_results_is_a_prefill(mode):
    [turn] = translate(build_legacy_completion("a</function_results>"), mode=mode).request[
        "messages"
    ]
    assert turn["content"][-1]["text"].endswith("before it.\n\na</function_results>")


def test_malformed_result_block_is_not_a_custom_result():
    broken = RESULTS.replace("</stdout>", "").replace("<stdout>", '<stdout json="true">')
    assert (
        get_request_error(
            build_legacy_messages(make_assistant_message(CALL), make_user_message(broken))
        ).status
        == 400
    )


def test_text_around_custom_result_is_kept():
    answer = "It gave:\n<result>Rain</result>\nBe brief."
    last = translate(
        build_legacy_messages(make_assistant_message(CALL), make_user_message(answer))
    ).request["messages"][-1]
    assert last["content"][1:] == [make_text_block("It gave:"), make_text_block("Be brief.")]
    concatenated = f"{CALL}{STOP}<result>Rain</result>\n<answer>"
    last = translate(
        build_legacy_messages(make_assistant_message(concatenated)), model="claude-haiku-4-5"
    ).request["messages"]
    assert last[-1] == make_assistant_message("<answer>")


@parametrize_cases(
    "sample, is_native",
    {
        "LangChain's": ("Write <tool>find</tool><tool_input>Ghent</tool_input>.", False),
        "Hermes": ('<tool_call>{"name": "find", "arguments": {}}</tool_call>', False),
        "JSON in a tag": ('<function_call>\n{"name": NAME, "args": ARGS}\n</function_call>', False),
        "custom tags": ("<tool_use><tool_name>NAME</tool_name></tool_use>", False),
        "none": ("Be brief.", True),
    },
)
def test_prompt_with_no_legacy_call_gets_a_warning(sample, is_native):
    body, problems = build_legacy_messages(system=f"{FIND}\n\n{sample}", stop_sequences=[]), []
    request = translate(body, problems.append).request
    assert ("tools" in request, request["system"] != body["system"]) == (is_native, is_native)
    assert "own-call-syntax" in [problem.rule.name for problem in problems]


def test_prompt_whose_tools_cannot_be_read_keeps_its_instructions():
    system, problems = f"Call like this:\n{SKELETON}\n\nTools:\n- find(city)", []
    request = translate(
        build_legacy_messages(make_assistant_message(CALL_WITH_RESULTS), system=system),
        problems.append,
    ).request
    assert (request["system"], request["messages"][-1]) == (system, make_user_message(RESULTS))
    assert "tools-not-found" in [problem.rule.name for problem in problems]


def test_calls_of_tools_that_only_prose_describes_stay_text():
    request = translate(
        build_legacy_messages(
            make_assistant_message(CALL_WITH_RESULTS), system="Use find(city), in XML."
        )
    ).request
    assert (request["messages"][-1], request["stop_sequences"]) == (
        make_user_message(RESULTS),
        [STOP],
    )


def test_first_turn_of_only_definitions_is_still_a_turn():
    body = build_legacy_messages(
        system=None,
        messages=[
            make_user_message(FIND),
            make_assistant_message("Ready."),
            make_user_message("Weather?"),
        ],
    )
    roles = [message["role"] for message in translate(body).request["messages"]]
    assert roles == ["user", "assistant", "user"]


def test_thinking_is_never_sent_back():
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "x"}
    request = translate(
        build_legacy_messages(make_assistant_message(thought, CALL), make_user_message(RESULTS))
    ).request
    assert [block["type"] for block in request["messages"][1]["content"]] == ["tool_use"]


def test_completion_with_no_marker_is_the_users_turn():
    request = translate(build_legacy_completion(prompt=f"{FIND}\n\nWeather?")).request
    assert extract_content(request).keys() == {"tools", "messages"}
    assert request["messages"] == [make_user_message("Weather?")]


def test_count_request_has_only_supported_keys():
    request = Translator(Options(model=MODEL)).translate_count(build_legacy_messages()).request
    assert request.keys() == {"model", "tool_choice", *CONTENT}


@parametrize_cases(
    "prose, before_results",
    {
        "results in the assistant turn": ("You wrote:\nHuman: rain?", ""),
        "results in a turn": ("You wrote:\nHuman: rain?", "\n\nHuman: "),
        "results after one line break": ("You wrote:\nHuman: rain?", "\nHuman: "),
        "several lines": ("You wrote:\nHuman: rain?\nHuman: or sun?", ""),
    },
)
def test_marker_in_the_models_prose_stays_in_its_reply(prose, before_results):
    body = build_legacy_completion(
        f" {prose}\n\n{CALL}{STOP}{before_results}{RESULTS}\n\nAssistant:"
    )
    _, reply, answer = translate(body).request["messages"]
    assert [block.get("text", block["type"]) for block in reply["content"]] == [prose, "tool_use"]
    assert [block["type"] for block in answer["content"]] == ["tool_result"]


@parametrize_cases(
    "after, texts",
    {
        "the model's": (" A:\nHuman: b\n\nHuman: c\n\nAssistant:", ["A:\nHuman: b", "c"]),
        "the program's": (" A\nHuman: b\nAssistant: c\nHuman: d\n\nAssistant:", [*"Abcd"]),
    },
)
def test_marker_after_one_line_break(after, texts):
    messages = translate(build_legacy_completion(after)).request["messages"]
    assert [message["content"] for message in messages[1:]] == texts


def test_renamed_tool_warning_requires_no_code_change():
    problems = []
    translate(build_legacy_messages(system=SYSTEM.replace(">find<", ">sky.find<")), problems.append)
    unlocated = [problem._replace(span=ROOT_PATH) for problem in problems]
    messages = " ".join(finding.message for finding in create_findings(unlocated, Command.BRIDGE))
    assert "sent as native tools: sky_find" in messages
    assert ("still gets its own name" in messages, "in your code" in messages) == (True, False)


def test_call_ids_are_unique_across_rounds_and_keep_the_explicit_ones():
    explicit_call = WITH_ID.replace("c9", "toolu_02")
    turns = [make_user_message("Go.")]
    for calls in ([CALL] * 2, [explicit_call], [CALL] * 100):
        turns.append(make_assistant_message("\n".join(f"{call}{STOP}{RESULTS}" for call in calls)))
        turns.append(make_user_message("Go on."))
    body = {"model": MODEL, "max_tokens": 100, "system": SYSTEM, "messages": turns}
    ids = [
        block["id"]
        for message in translate(body).request["messages"]
        for block in message["content"]
        if isinstance(block, dict) and block["type"] == "tool_use"
    ]
    assert ids[:3] == ["toolu_01", "toolu_03", "toolu_02"]
    assert len(set(ids)) == 103
