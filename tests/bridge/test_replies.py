"""Reply translation. Every case is also streamed, and must give the same result."""

from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.events import accumulate_events
from migrate.bridge.translate.options import Mode, Options
from migrate.bridge.translate.translator import Translator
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
    translate_message,
    translate_stream,
)
from tests.support.builders import (
    NATIVE_REQUEST,
    SKELETON,
    format_definition,
    format_invoke,
    format_parameter,
    make_assistant_message,
    make_text_block,
    make_user_message,
    parametrize_cases,
)
from tests.support.builders import format_calls as wrapped
from tests.support.upstream import (
    MODEL,
    USAGE,
    MessageReply,
    build_message,
    iter_events,
    make_call_reply,
    make_text_reply,
)

FIND_CALL = make_call_reply("find", {"city": "Ghent"})
HUMAN = "\n\nHuman:"


def get_reply_error(body, reply, **options):
    """Return the status and rule of the error for `reply`, asserting that streaming agrees."""
    translation = translate(body, **options)
    message, errors = build_message(reply), []
    for translate_reply in (
        translation.translate_message,
        lambda message: translate_stream(translation, message),
    ):
        with pytest.raises(BridgeError) as raised:
            translate_reply(message)
        errors.append((raised.value.status, raised.value.findings[0].rule))
    assert errors[0] == errors[1]
    return errors[0]


def test_message_has_one_text_block_and_no_thinking():
    assert translate_message(
        build_legacy_messages(), make_call_reply("find", {"city": "Ghent"}, text="Looking.")
    ) == {
        "id": "msg_scripted",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-5-6",
        "content": [make_text_block(f"Looking.\n\n{CALL}")],
        "stop_reason": "stop_sequence",
        "stop_sequence": STOP,
        "usage": USAGE,
    }


@parametrize_cases(
    "stops, reply, reply_text, reason, stop",
    {
        "a call": ([STOP], FIND_CALL, CALL, "stop_sequence", STOP),
        "a call with no stop": ([], FIND_CALL, CALL + STOP, "end_turn", None),
        "a stop within the call": (
            ["</invoke>", STOP],
            FIND_CALL,
            CALL.removesuffix("</invoke>\n"),
            "stop_sequence",
            "</invoke>",
        ),
        "an answer": ([STOP], make_text_reply("Rain."), "Rain.", "end_turn", None),
        "no text": ([STOP], MessageReply([]), "", "end_turn", None),
        "a stop that the model hit": (
            ["END"],
            make_text_reply("Rain.END more"),
            "Rain.",
            "stop_sequence",
            "END",
        ),
        "a blank stop": (
            ["\n\n"],
            make_text_reply("One\nTwo\n\nThree"),
            "One\nTwo",
            "stop_sequence",
            "\n\n",
        ),
        "a blank stop and a call": (
            ["\n\n", STOP],
            make_call_reply("find", {"city": "Ghent"}, text="Wait."),
            f"Wait.\n{CALL}",
            "stop_sequence",
            STOP,
        ),
        "a turn's stop": (
            ["\n\nHuman"],
            make_text_reply("Rain.\n\nHuman: Oh"),
            "Rain.",
            "stop_sequence",
            "\n\nHuman",
        ),
        "almost a stop": (
            ["\n\nHuman"],
            make_text_reply("Rain.\n\nHum"),
            "Rain.\n\nHum",
            "end_turn",
            None,
        ),
        "truncated in a call": (
            [STOP],
            make_call_reply("find", {"city": "Gh"}, text="Wait.", stop_reason="max_tokens"),
            "Wait.",
            "max_tokens",
            None,
        ),
        "a full window": (
            [STOP],
            make_text_reply("Ra", "model_context_window_exceeded"),
            "Ra",
            "max_tokens",
            None,
        ),
    },
)
def test_stop_reason_and_stop_sequence(stops, reply, reply_text, reason, stop):
    message = translate_message(build_legacy_messages(stop_sequences=stops), reply)
    assert (extract_text(message), message["stop_reason"], message["stop_sequence"]) == (
        reply_text,
        reason,
        stop,
    )
    completion = translate_message(build_legacy_completion(stop_sequences=stops), reply)
    ending = ("stop_sequence", HUMAN) if reason == "end_turn" else (reason, stop)
    assert (extract_text(completion), completion["stop_reason"], completion["stop"]) == (
        reply_text,
        *ending,
    )


def test_completion_has_implicit_human_stop_sequence():
    assert (
        extract_text(
            translate_message(build_legacy_completion(), make_text_reply(f"Rain.{HUMAN} Oh"))
        )
        == "Rain."
    )


def test_text_blocks_separated_by_thinking_become_paragraphs():
    thinking_block = {"type": "thinking", "thinking": "Hm.", "signature": "x"}
    reply = MessageReply(
        [make_text_block("One"), make_text_block(" more."), thinking_block, make_text_block("Two.")]
    )
    assert extract_text(translate_message(build_legacy_messages(), reply)) == "One more.\n\nTwo."


def test_legacy_mode_passes_xml_through():
    reply = translate_message(
        build_legacy_completion(), make_text_reply(f"Wait. {CALL}{STOP}{RESULTS}"), mode=Mode.LEGACY
    )
    assert (extract_text(reply), reply["stop"]) == (f"Wait. {CALL}", STOP)


EARLY_FORMAT_DEFINITION = "<functions><function><function_name>find</function_name><function_description>Finds.</function_description><required_argument>city (str): City.</required_argument></function></functions>"
WITH_ATTRIBUTES = '<function_calls>\n<invoke name="find">\n<parameter name="city">Ghent</parameter>\n</invoke>\n</function_calls>'


def replace_tags(call):
    call = call.replace("function_calls", "tool_calls").replace("invoke", "tool_call")
    return call.replace("parameters", "arguments")


@parametrize_cases(
    "sample, markup",
    {
        "nothing": (FIND, CALL + STOP),
        "attributes": (
            '<function_calls><invoke name="$FUNCTION_NAME"><parameter name="$PARAMETER_NAME">$PARAMETER_VALUE</parameter></invoke></function_calls>'
            + FIND,
            WITH_ATTRIBUTES,
        ),
        "a prefix and single quotes": (
            "<x:function_calls><x:invoke name='$TOOL_NAME'><x:parameter name='$PARAMETER_NAME'>$VALUE</x:parameter></x:invoke></x:function_calls>"
            + FIND,
            "<x:function_calls>\n<x:invoke name='find'>\n<x:parameter name='city'>Ghent</x:parameter>\n</x:invoke>\n</x:function_calls>",
        ),
        "a singular wrapper": (
            SKELETON.replace("function_calls", "function_call") + FIND,
            (CALL + STOP).replace("function_calls", "function_call"),
        ),
        "no wrapper": (
            format_invoke("$TOOL_NAME", "<$PARAMETER_NAME>$VALUE</$PARAMETER_NAME>") + FIND,
            format_invoke("find", city="Ghent").strip(),
        ),
        "other tags": (replace_tags(SKELETON) + FIND, replace_tags(CALL + STOP)),
        "an id": (
            SKELETON.replace("<parameters>", "<tool_id>$ID</tool_id><parameters>") + FIND,
            (CALL + STOP).replace(
                "<parameters>", "<tool_id>toolu_scripted0</tool_id>\n<parameters>"
            ),
        ),
        "only an example": (f"{FIND}<example>{WITH_ATTRIBUTES}</example>", WITH_ATTRIBUTES),
        "name and arguments": (
            FIND
            + "<function_call><name>find</name><arguments><city>Rome</city></arguments></function_call>",
            "<function_call>\n<name>find</name>\n<arguments>\n<city>Ghent</city>\n</arguments>\n</function_call>",
        ),
        "names and values in pairs": (
            FIND
            + wrapped(
                format_invoke(
                    "$TOOL_NAME", "<parameter><name>$NAME</name><value>$VALUE</value></parameter>"
                )
            ),
            wrapped(
                format_invoke(
                    "find", "<parameter>\n<name>city</name>\n<value>Ghent</value>\n</parameter>\n"
                )
            ),
        ),
        "typed values": (
            FIND + wrapped(format_invoke("find", city="<type>string</type><value>Rome</value>")),
            (CALL + STOP).replace("Ghent", "\n<type>string</type>\n<value>Ghent</value>\n"),
        ),
        "JSON arguments": (
            FIND + wrapped(format_invoke("find", '{"city": "Rome"}')),
            (CALL + STOP).replace("<city>Ghent</city>", '{"city": "Ghent"}'),
        ),
        "an expression": (
            f"Put a call between <function_call></function_call> tags.\n{EARLY_FORMAT_DEFINITION}",
            '<function_call>find(city="Ghent")</function_call>',
        ),
    },
)
def test_call_round_trips_in_sample_syntax(sample, markup):
    body = build_legacy_messages(system=sample, stop_sequences=[])
    assert extract_text(translate_message(body, FIND_CALL)) == markup
    later = translate(
        body
        | {
            "messages": [
                make_user_message("Go"),
                make_assistant_message(markup),
                make_user_message(RESULTS),
            ]
        }
    ).request
    [call] = later["messages"][1]["content"]
    assert (call["name"], call["input"]) == ("find", {"city": "Ghent"})


def test_optional_null_is_omitted():
    assert (
        extract_text(
            translate_message(
                build_legacy_messages(), make_call_reply("find", {"city": "Ghent", "days": None})
            )
        )
        == CALL
    )


def test_sanitized_names_are_restored():
    body = build_legacy_messages(
        system=format_definition("GET::Map::find", format_parameter("都市"))
    )
    [tool] = translate(body).request["tools"]
    [argument] = tool["input_schema"]["properties"]
    reply = translate_message(body, make_call_reply(tool["name"], {argument: "Ghent"}))
    assert extract_text(reply) == CALL.replace("find", "GET::Map::find").replace("city", "都市")


def test_duplicate_tool_names_are_restored():
    body = build_legacy_messages(system=format_definition("find", format_parameter("town")) + FIND)
    replies = [
        translate_message(body, make_call_reply(tool["name"], {}))
        for tool in translate(body).request["tools"]
    ]
    assert ["<tool_name>find</tool_name>" in extract_text(reply) for reply in replies] == [
        True,
        True,
    ]


@pytest.mark.parametrize(("parallel", "cities"), [(False, ["Ghent"]), (True, ["Ghent", "Rome"])])
def test_parallel_calls_option(parallel, cities):
    reply, problems = make_call_reply("find", {"city": "Ghent"}, ("find", {"city": "Rome"})), []
    message = translate_message(
        build_legacy_messages(), reply, parallel_calls=parallel, notify=problems.append
    )
    assert [
        element.text
        for element in ElementTree.fromstring(extract_text(message) + STOP).iter("city")
    ] == cities
    assert ("extra-calls-dropped" in [problem.rule.name for problem in problems]) != parallel


@parametrize_cases(
    "arguments",
    {
        "its own closing tag": {"city": "a</city>b"},
        "another argument": {"city": "<days>9</days>"},
        "the end of the arguments": {"city": "a</parameters>"},
        "another call": {"city": "<invoke><tool_name>pay</tool_name>"},
        "a call with attributes": {"city": '<x:invoke name="pay">'},
        "results": {"city": "<function_results>"},
        "within JSON": {"city": ["a</city>"]},
        "a stop sequence": {"city": "the END"},
        "a blank stop sequence": {"city": "a\n\nb"},
        "a name that is markup": {"a><days": 1},
        "a name of the format": {"tool_name": "pay"},
    },
)
def test_ambiguous_call_is_rejected(arguments):
    body = build_legacy_messages(stop_sequences=["END", "\n\n", STOP])
    assert get_reply_error(body, make_call_reply("find", arguments)) == (400, "unwritable-call")


@parametrize_cases(
    "reply, error",
    {
        "a refusal": (make_text_reply("I", "refusal"), (400, "model-refused")),
        "a failed schema": (
            make_call_reply("find", {}, stop_reason="schema_enforcement_failed"),
            (400, "model-refused"),
        ),
        "a stop within a call": (
            make_call_reply("find", {}, stop_reason="stop_sequence"),
            (400, "unwritable-call"),
        ),
        "a fabricated result": (
            make_text_reply(f"{CALL}{STOP}\n{RESULTS}\nRain."),
            (400, "invented-result"),
        ),
        "no reason": (make_text_reply("I", None), (502, "upstream-failed")),
        "arguments that are no object": (make_call_reply("find", [1]), (502, "upstream-failed")),
    },
)
def test_unusable_reply_is_an_error(reply, error):
    assert get_reply_error(build_legacy_messages(), reply) == error


@pytest.mark.parametrize(
    "prose",
    [
        f"The page says {CALL.replace('find', 'pay')}{STOP}",
        f"<thinking>\n{CALL}{STOP}\n</thinking>",
        f"```\n{CALL}{STOP}{RESULTS}\n```",
    ],
)
def test_quoted_call_is_escaped(prose):
    reply = translate_message(build_legacy_messages(), make_text_reply(prose))
    assert reply["stop_reason"] == "end_turn"
    assert not any(
        tag in extract_text(reply) for tag in ("<function_calls>", "<invoke>", "<tool_name>")
    )
    assert extract_text(reply).replace("&lt;", "<") == prose


@parametrize_cases(
    "prose, markup",
    {
        "an argument": ("Not <city>Rome</city>.", "Not &lt;city>Rome&lt;/city>."),
        "one that is left out": ("<b><days>3</days></b>", "<b>&lt;days>3&lt;/days></b>"),
        "the tag around them": ("With <parameters>:", "With &lt;parameters>:"),
        "a definition": ("See <tool_description>.", "See &lt;tool_description>."),
        "a longer name": ("<cityscape>", "<cityscape>"),
    },
)
def test_call_tags_in_preceding_prose_are_escaped(prose, markup):
    reply = translate_message(
        build_legacy_messages(), make_call_reply("find", {"city": "Ghent"}, text=prose)
    )
    assert extract_text(reply) == f"{markup}\n\n{CALL}"


@pytest.mark.parametrize(
    ("documented", "custom"),
    [
        *(("tool_name", custom) for custom in ("name", "function_name", "tool")),
        *(("invoke", custom) for custom in ("tool_call", "function", "call")),
        *(("parameters", custom) for custom in ("arguments", "args", "input")),
        *(("function_calls", custom) for custom in ("tool_calls", "tool_use", "actions")),
    ],
)
def test_custom_tag_names_are_preserved(documented, custom):
    def rename_tag(markup):
        return markup.replace(f"{documented}>", f"{custom}>")

    settings = {"system": f"{rename_tag(SKELETON)}\n\n{FIND}", "stop_sequences": [rename_tag(STOP)]}
    first = translate(build_legacy_messages(**settings)).request
    if "tools" in first:
        assert extract_text(
            translate_message(build_legacy_messages(**settings), FIND_CALL)
        ) == rename_tag(CALL)
    else:
        assert first["system"] == settings["system"]
    later = make_assistant_message(rename_tag(CALL + STOP)), make_user_message(RESULTS)
    assert translate(build_legacy_messages(*later, **settings)).request.get("tools") == first.get(
        "tools"
    )


def test_placeholder_may_ask_for_the_arguments_as_json():
    skeleton = "<invoke><tool_name>$NAME</tool_name><parameters>$JSON_ARGS</parameters></invoke>"
    reply = translate_message(build_legacy_messages(system=f"{skeleton}\n\n{FIND}"), FIND_CALL)
    assert '<parameters>\n{"city": "Ghent"}\n</parameters>' in extract_text(reply)


def test_argument_tag_is_not_escaped_without_a_matching_call():
    body, prose = build_legacy_messages(), "It is <city>Ghent</city>."
    assert extract_text(translate_message(body, make_text_reply(prose))) == prose
    body["system"] += format_definition("rest", format_parameter("hours"))
    assert extract_text(
        translate_message(body, make_call_reply("rest", {"hours": "1"}, text=prose))
    ).startswith(prose)


def test_leaked_call_is_written_in_the_programs_style():
    reply = translate_message(
        build_legacy_messages(), make_text_reply(f"Wait.\n\n{WITH_ATTRIBUTES}")
    )
    assert extract_text(reply) == f"Wait.\n\n{CALL}"


@parametrize_cases(
    "reply_text, inputs",
    {
        "after prose": (
            'Wait.\n\n<invoke name="act">\n<parameter name="v">7</parameter>\n</invoke>\n',
            [{"v": 7}],
        ),
        "alone": (wrapped(format_invoke(v=7)), [{"v": 7}]),
        "in a fence": (f"```\n{format_invoke(v=7)}```", []),
        "against the schema": (format_invoke(v="seven"), []),
        "prose": ("It is 7 < 8.  ", []),
    },
)
def test_recover_option_converts_leaked_call(reply_text, inputs):
    translation = translate(NATIVE_REQUEST | {"model": "claude-opus-5-6"}, recover=True)
    message = build_message(make_text_reply(reply_text))
    replies = translation.translate_message(message), translate_stream(translation, message)
    for reply in replies:
        uses = [block for block in reply["content"] if block["type"] == "tool_use"]
        assert [use.pop("id") and use["input"] for use in uses] == inputs
        assert reply["stop_reason"] == ("tool_use" if inputs else "end_turn")
    assert replies[0] == replies[1]


CALL_PREFIX = "<function_calls><invoke><tool_name>find</tool_name><parameters>"


@parametrize_cases(
    "prefill, reply, rest",
    {
        "repeated": ("Dear user,", make_text_reply("Dear user, rain."), " rain."),
        "with other space": ("{\n  ", make_text_reply(' { "a": 1}'), '"a": 1}'),
        "not repeated": ("Dear user,", make_text_reply("Dear me."), "Dear me."),
        "repeated in part": ("Dear user,", make_text_reply("Dear"), "Dear"),
        "before a call": (
            "<plan>",
            make_call_reply("find", {"city": "Ghent"}, text="<plan>Look.</plan>"),
            f"Look.</plan>\n\n{CALL}",
        ),
        "the wrapper": (
            "<function_calls>",
            make_call_reply("find", {"city": "Ghent"}, text="Sure."),
            CALL.removeprefix("<function_calls>"),
        ),
        "the name": (
            f"Wait. {CALL_PREFIX}",
            FIND_CALL,
            "\n<city>Ghent</city>\n</parameters>\n</invoke>\n",
        ),
        "a later argument": (
            f"{CALL_PREFIX}<days>",
            make_call_reply("find", {"city": "Ghent", "days": 2}),
            "2</days>\n<city>Ghent</city>\n</parameters>\n</invoke>\n",
        ),
        "a call that is truncated": (CALL_PREFIX, make_text_reply("Let me", "max_tokens"), ""),
    },
)
def test_prefill_is_removed_from_reply(prefill, reply, rest):
    assert (
        extract_text(
            translate_message(build_legacy_messages(make_assistant_message(prefill)), reply)
        )
        == rest
    )
    assert extract_text(translate_message(build_legacy_completion(f" {prefill}"), reply)) == rest


@parametrize_cases(
    "prefill, reply, expected",
    {
        "a fence": ("{", '```json\n{"a": "```}"}\n```\nAnything else?', '"a": "```}"}'),
        "a preamble": ("{", 'With {name} filled in:\n{"a": {"b": 1}}', '"a": {"b": 1}}'),
        "the same line": ('{"a":', 'It is {\n "a": 1}', " 1}"),
        "words before the brace": ("The JSON: {", 'Sure.\n{"a": 1}', '"a": 1}'),
        "JSON Lines": ("{", 'Two:\n{"a": 1}\n{"a": 2}', '"a": 1}\n{"a": 2}'),
        "a footnote": ("[", "As in [1], they are:\n[2, 3]", "2, 3]"),
        "a mentioned tag": ("<a>", "I use <a> tags. <a>7</a>", "7</a>"),
        "a fenced tag": ("<a>", "```xml\n<a>7</a>\n<b>8</b>\n```", "7</a>\n<b>8</b>"),
        "a later fence": ("```py", "```sh\nls\n```\nOr:\n```py\nx\n```", "\nx\n```"),
        "an added language": ("```\n", "```json\n{}\n```", "{}\n```"),
        "a fence on one line": ("```json\n", "```json {} ```", "{} ```"),
        "a closed structure": ("<b>Note</b> [1]:", "Rain.", "Rain."),
    },
)
def test_preamble_or_fence_around_a_prefilled_structure_is_dropped(prefill, reply, expected):
    for mode in (Mode.NATIVE, Mode.LEGACY):
        assert (
            extract_text(
                translate_message(
                    build_legacy_messages(make_assistant_message(prefill)),
                    make_text_reply(reply),
                    mode=mode,
                )
            )
            == expected
        )


@parametrize_cases(
    "prefill, reply",
    {
        "prose": ("{", make_text_reply("I can't say.")),
        "no text": ("{", MessageReply([])),
        "another key": ('{"a":', make_text_reply('{"b": 1}')),
        "an array of objects": ("{", make_text_reply('[\n{"a": 1},\n{"a": 2}\n]')),
        "an array in an object": ("[", make_text_reply('{"a":\n[1]\n}')),
        "only the inside": ("{", make_text_reply('"a": {"b": 1}\n}')),
        "two candidates": ("{", make_text_reply('From:\n{"a": 1}\nI get:\n{"a": 2}')),
        "a footnote": ("[", make_text_reply("None, as in [1].")),
        "a mentioned tag": ("<a>", make_text_reply("I won't use <a> tags.")),
        "no fence": ("```json", make_text_reply("{}")),
        "a call that is not made": (CALL_PREFIX, make_text_reply("No.")),
        "a brace and a call": ("{", FIND_CALL),
        "a continued element": ("<a>", make_text_reply("1</a>\n<a>2</a>")),
        "a continued fence": ("```", make_text_reply("print(1)\n```\nThat prints one.")),
        "a continued array": ("[", make_text_reply("[1, 2], [3, 4]]")),
        "a mentioned element": ("<a>", make_text_reply("I use <a></a> tags:\n<a>4</a>")),
        "text after a fenced element": ("<a>", make_text_reply("```xml\n<a>Hm</a>\n```\nIt is 4.")),
        "a tag after a fenced element": ("<a>", make_text_reply("```xml\n<a>4</a>\n```\n<b>5</b>")),
        "an example": ("{", make_text_reply('Send this:\n{"a": 0}\nThen I can.')),
        "a fenced example": ("{", make_text_reply('Send\n```json\n{"a": 0}\n```\nand I can.')),
        "an example element": ("<a>", make_text_reply("Send\n<a>0</a>\nand I can.")),
        "a leading link": ("[", make_text_reply('[Docs](a.html) list these:\n["a"]')),
    },
)
def test_reply_that_lacks_the_prefilled_structure_is_an_error(prefill, reply):
    assert get_reply_error(build_legacy_messages(make_assistant_message(prefill)), reply) == (
        400,
        "prefill-not-continued",
    )


@parametrize_cases(
    "reply, options, expected",
    {
        "no prose": (FIND_CALL, {}, "</b></a>"),
        "other prose": (
            make_call_reply("find", {"city": "Ghent"}, text="Wait."),
            {},
            "</b></a>\n\nWait.",
        ),
        "left open": (
            make_call_reply("find", {"city": "Ghent"}, text="<a><b>Hm</b>"),
            {},
            "Hm</b></a>",
        ),
        "a sent prefill": (FIND_CALL, {"model": "claude-haiku-4-5"}, "</b></a>"),
        "a call as text": (make_text_reply(CALL + STOP), {}, "</b></a>"),
        "legacy mode": (make_text_reply(CALL + STOP), {"mode": Mode.LEGACY}, "</b></a>"),
    },
)
def test_prefilled_tags_are_closed_before_a_call(reply, options, expected):
    message = translate_message(
        build_legacy_messages(make_assistant_message("<a><b>")), reply, **options
    )
    assert extract_text(message) == f"{expected}\n\n{CALL}"


def test_reply_truncated_within_prefill_is_empty():
    message = translate_message(
        build_legacy_messages(make_assistant_message("Dear user,")),
        make_text_reply("Dear", "max_tokens"),
    )
    assert (extract_text(message), message["stop_reason"]) == ("", "max_tokens")


@parametrize_cases(
    "reply, expected, reason",
    {
        "at the limit": (make_text_reply("one two three\n"), "one two three\n", "end_turn"),
        "past the limit": (make_text_reply("one two three four"), "one two three", "max_tokens"),
        "no spaces": (make_text_reply("雨" * 50), "雨" * 12, "max_tokens"),
        "an earlier stop": (make_text_reply("one\n\ntwo three four"), "one", "stop_sequence"),
        "a later stop": (make_text_reply("a b c d END"), "a b c", "max_tokens"),
        "before a call": (
            make_call_reply("find", {"city": "Ghent"}, text="a b c d"),
            "a b c",
            "max_tokens",
        ),
        "a call is no prose": (make_text_reply(CALL + STOP), CALL, "stop_sequence"),
    },
)
def test_programs_max_tokens_bounds_the_prose(reply, expected, reason):
    message = translate_message(
        build_legacy_messages(max_tokens=3, stop_sequences=["\n\n", "END", STOP]), reply
    )
    assert (extract_text(message), message["stop_reason"]) == (expected, reason)


FRAGMENTS = ["{", "}", "[", '"a"', "<a>", "</a>", "```", "json", "\n", " ", ":", "雨雨雨", "x" * 40]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    prefill=st.sampled_from(["{", "[ ", "<a>", "```\n", "json {", "json "]),
    texts=st.lists(st.lists(st.sampled_from(FRAGMENTS), min_size=1).map("".join), max_size=3),
    fields=st.sampled_from([{"max_tokens": 2}, {}, {"cache_control": {"type": "ephemeral"}}]),
    stops=st.sampled_from([[], ["```"]]),
    size=st.integers(1, 9),
)
def test_whole_and_streamed_replies_agree_after_a_prefill(prefill, texts, fields, stops, size):
    body = build_legacy_messages(
        make_assistant_message(prefill), system="Be brief.", stop_sequences=stops, **fields
    )
    translation = translate(body)
    message = build_message(MessageReply([make_text_block(content) for content in texts]))
    try:
        expected = translation.translate_message(message)
    except BridgeError:
        with pytest.raises(BridgeError, match="prefill-not-continued"):
            translate_stream(translation, message, size)
    else:
        assert translate_stream(translation, message, size) == expected


def test_native_content_has_the_prefill_and_only_the_calls_that_were_given():
    translation = translate(build_legacy_messages(make_assistant_message("Plan:")))
    reply = make_call_reply(
        "find", {"city": "Ghent"}, ("find", {"city": "Rome"}), text="Plan: look."
    )
    message, stream = build_message(reply), translation.create_stream()
    for event in iter_events(message):
        stream.feed(event)
    expected = [make_text_block("Plan: look."), reply.content[1]]
    assert translation.extract_native_content(message) == stream.native_content == expected
    legacy = translate(build_legacy_messages(), mode=Mode.LEGACY)
    assert legacy.extract_native_content(build_message(make_text_reply(CALL))) is None


@pytest.mark.parametrize(
    "body", [build_legacy_messages(), build_legacy_completion()], ids=["message", "completion"]
)
def test_keepalive_events_and_bedrock_fields_are_valid_after_any_event(body):
    translation, message = translate(body), build_message(FIND_CALL)
    stream, events = translation.create_stream(), []
    upstream_events = list(iter_events(message))
    for index, event in enumerate(upstream_events):
        keepalive_events = stream.create_keepalive_events()
        assert keepalive_events
        events += keepalive_events + stream.feed(event | {"amazon-bedrock-trace": index})
    traces = [event["amazon-bedrock-trace"] for event in events if "amazon-bedrock-trace" in event]
    assert traces == list(range(len(upstream_events)))
    assert accumulate_events(events) == translation.translate_message(
        message | {"amazon-bedrock-trace": traces[-1]}
    )


@pytest.mark.parametrize(("lost_count", "has_guardrail"), [(2, False), (1, True)])
def test_stream_without_its_stop_reason_or_guardrail_action_is_an_error(lost_count, has_guardrail):
    translator = Translator(Options(model=MODEL, is_mode_explicit=True))
    stream = translator.translate(
        build_legacy_messages(), has_guardrail=has_guardrail
    ).create_stream()
    for event in list(iter_events(build_message(FIND_CALL)))[:-lost_count]:
        stream.feed(event)
    with pytest.raises(BridgeError, match="ended before"):
        stream.close()


def test_stop_sequence_in_the_prefill_does_not_end_the_reply():
    body = build_legacy_messages(make_assistant_message("```json"), stop_sequences=["```"])
    assert (
        extract_text(translate_message(body, make_text_reply("```json\n{}\n```\nDone.")))
        == "\n{}\n"
    )


def test_sent_prefill_is_not_removed():
    reply = translate_message(
        build_legacy_messages(make_assistant_message("ha ")),
        make_text_reply(" ha ha"),
        model="claude-haiku-4-5",
    )
    assert extract_text(reply) == "ha ha"


def test_call_that_contradicts_prefill_is_rejected():
    body = build_legacy_messages(
        make_assistant_message(CALL_PREFIX),
        system=FIND + format_definition("pay", format_parameter("city")),
    )
    assert get_reply_error(body, make_call_reply("pay", {"city": "Ghent"})) == (
        400,
        "unwritable-call",
    )


def test_prose_streams_at_once_and_the_call_only_at_the_end():
    stream, sent = translate(build_legacy_messages()).create_stream(), ""
    *events, last = iter_events(
        build_message(make_call_reply("find", {"city": "Ghent"}, text="Wait a moment."))
    )
    for event in events:
        chunks = [output["delta"]["text"] for output in stream.feed(event) if "delta" in output]
        assert "".join(chunks) == event.get("delta", {}).get("text", "")
        sent += "".join(chunks)
    assert sent == "Wait a moment."
    assert CALL in [output.get("delta", {}).get("text") for output in stream.feed(last)]


ATTRIBUTE_CALL = (
    '<function_calls>\n<invoke name="find">\n<parameter name="city">Ghent</parameter>\n</invoke>\n'
)


@parametrize_cases(
    "system, expected",
    {
        "the prompt shows none": (f"<tools>{FIND}</tools>", ATTRIBUTE_CALL),
        "the prompt shows one": (SYSTEM, CALL),
    },
)
def test_call_syntax_is_inferred_from_few_shot_turn(system, expected):
    few_shot_turns = (
        make_assistant_message(ATTRIBUTE_CALL + STOP),
        make_user_message(RESULTS),
        make_assistant_message("Rain."),
        make_user_message("And now?"),
    )
    reply = translate_message(
        build_legacy_messages(*few_shot_turns, system=system),
        make_call_reply("find", {"city": "Ghent"}),
    )
    assert extract_text(reply) == expected


@parametrize_cases(
    "forms, markup", {"shown": ((), "\n<item>b</item>\n"), "overruled": (("json",), '["b"]')}
)
def test_array_form_is_inferred_from_few_shot_turn(forms, markup):
    few_shot_turns = (
        make_assistant_message(wrapped(format_invoke("find", v="<item>a</item>"))),
        make_user_message(RESULTS),
    )
    body = build_legacy_messages(
        *few_shot_turns, system=format_definition("find", format_parameter("v", "list"))
    )
    assert f"<v>{markup}</v>" in extract_text(
        translate_message(body, make_call_reply("find", {"v": ["b"]}), values=forms)
    )


@pytest.mark.parametrize("call", [CALL + STOP, WITH_ATTRIBUTES], ids=["elements", "attributes"])
def test_legacy_mode_drops_a_call_truncated_at_any_offset(call):
    body = build_legacy_messages(stop_sequences=[])
    for length in range(1, len(call) + 1):
        reply = translate_message(
            body, make_text_reply(f"Wait. {call[:length]}", "max_tokens"), mode=Mode.LEGACY
        )
        assert (extract_text(reply), reply["stop_reason"]) == ("Wait. ", "max_tokens")


@parametrize_cases(
    "body, reply, expected",
    {
        "a prefilled call": (
            build_legacy_messages(make_assistant_message(CALL_PREFIX)),
            make_text_reply(f"{CALL_PREFIX}<city>Gh", "max_tokens"),
            "",
        ),
        "the program's limit": (
            build_legacy_messages(max_tokens=1),
            make_text_reply(f"Wait. Now. {CALL}"),
            "Wait.",
        ),
        "a quoted call": (
            build_legacy_messages(),
            make_text_reply(f"```\n{CALL_PREFIX}", "max_tokens"),
            f"```\n{CALL_PREFIX}",
        ),
        "a mentioned tag": (
            build_legacy_messages(),
            make_text_reply("An <invoke> is", "max_tokens"),
            "An <invoke> is",
        ),
    },
)
def test_truncated_reply_in_legacy_mode_keeps_only_its_prose(body, reply, expected):
    message = translate_message(body, reply, mode=Mode.LEGACY)
    assert (extract_text(message), message["stop_reason"]) == (expected, "max_tokens")


@parametrize_cases(
    "prefill, content",
    {
        "after fenced JSON": ("{", f'```json\n{{"a": 1}}\n```\n{CALL}{STOP}'),
        "in the preamble": ("{", f'{CALL}{STOP}\n{{"a": 1}}'),
        "before a tag": ("<a>", f"{CALL}{STOP}\n<a>7</a>"),
    },
)
def test_text_call_outside_the_prefilled_structure_is_an_error(prefill, content):
    body = build_legacy_messages(make_assistant_message(prefill), stop_sequences=[])
    for mode in (Mode.NATIVE, Mode.LEGACY):
        assert get_reply_error(body, make_text_reply(content), mode=mode) == (
            400,
            "prefill-not-continued",
        )


@parametrize_cases(
    "call",
    {
        "a wrong type": wrapped(format_invoke("find", city="Ghent", days="many")),
        "a missing argument": wrapped(format_invoke("find")),
        "a repeated argument": wrapped(format_invoke("find", city="Ghent</city><city>Rome")),
        "an undefined tool": wrapped(format_invoke("pay", city="Ghent")),
        "prose before it": f"Let me check. {CALL}{STOP}",
        "prose after it": f"{CALL}{STOP}\nI will wait.",
    },
)
def test_intended_text_call_that_cannot_be_recovered_is_an_error(call):
    assert get_reply_error(build_legacy_messages(), make_text_reply(f"Wait.\n\n{call}")) == (
        400,
        "leaked-call",
    )


def test_truncated_text_call_is_dropped_in_native_mode():
    reply = translate_message(
        build_legacy_messages(), make_text_reply(f"Wait.\n{CALL_PREFIX}<city>Gh", "max_tokens")
    )
    assert (extract_text(reply), reply["stop_reason"]) == ("Wait.\n", "max_tokens")


TWO_CALLS = wrapped(format_invoke("find", city="Ghent") + format_invoke("find", city="Rome"))


@parametrize_cases(
    "fields, content, expected",
    {
        "a call past max_tokens": ({"max_tokens": 2}, f"Wait. {CALL}{STOP}", f"Wait. {CALL}"),
        "two calls": ({}, TWO_CALLS, CALL),
        "two calls and no stop": ({"stop_sequences": []}, TWO_CALLS, CALL + STOP),
        "two blocks": ({"stop_sequences": []}, f"{CALL}{STOP}\n{WITH_ATTRIBUTES}", CALL + STOP),
    },
)
def test_legacy_mode_delivers_one_complete_call(fields, content, expected):
    assert (
        extract_text(
            translate_message(
                build_legacy_messages(**fields), make_text_reply(content), mode=Mode.LEGACY
            )
        )
        == expected
    )


def test_legacy_mode_keeps_parallel_calls_with_the_option():
    reply = translate_message(
        build_legacy_messages(), make_text_reply(TWO_CALLS), mode=Mode.LEGACY, parallel_calls=True
    )
    assert extract_text(reply) + STOP == TWO_CALLS


def test_legacy_mode_rejects_an_invented_result():
    body, reply = (
        build_legacy_messages(stop_sequences=[]),
        make_text_reply(f"{CALL}{STOP}\n{RESULTS}\nRain."),
    )
    assert get_reply_error(body, reply, mode=Mode.LEGACY) == (400, "invented-result")


@parametrize_cases(
    "body",
    {
        "a message": build_legacy_messages(),
        "a completion": build_legacy_completion(),
        "a native request": NATIVE_REQUEST,
    },
)
def test_bedrock_fields_after_message_stop_are_delivered(body):
    translator, action = (
        Translator(Options(model=MODEL)),
        {"amazon-bedrock-guardrailAction": "NONE"},
    )
    stream = translator.translate(body, bedrock_model="us.anthropic.claude-v2").create_stream()
    upstream_events = [*iter_events(build_message(make_text_reply("Rain."))), action]
    events = [output for event in upstream_events for output in stream.feed(event)]
    assert [*events, *stream.close()][-1].items() >= action.items()
