"""Reading the turns of transcripts and requests."""

import pickle
import textwrap

import pytest
lazy from anthropic.types import TextBlock, ToolUseBlock

import migrate
from migrate.conversion import ReadOptions, read_history, read_source
from migrate.legacy.read.cache import ReadCache
from tests.support.builders import (
    capture_conversion_errors,
    format_calls,
    format_definition,
    format_invoke,
    format_parameter,
    format_result,
    format_results,
    get_rule_names,
    make_assistant_message,
    make_text_block,
    make_tool,
    make_tool_result,
    make_tool_use,
    make_user_message,
    parametrize_cases,
)
from tests.support.paths import FIXTURES, require_shared_file

ACT = format_definition(parameters=format_parameter("v", "int"))
TOOLS = f"<tools>\n{ACT}\n</tools>"
NATIVE_TOOLS = [make_tool(v="integer")]
CALL = format_calls(format_invoke(v=7))
RESULT = format_results(format_result())
ERROR = "<error>\ndown\n</error>\n"
EXCHANGE = [
    make_user_message("Go"),
    make_assistant_message(make_tool_use(v=7)),
    make_user_message(make_tool_result()),
    make_assistant_message("Done."),
]


@parametrize_cases(
    "source",
    {
        "one assistant turn": f"{TOOLS}\n\nHuman: Go\n\nAssistant: {CALL}\n{RESULT}\nDone.",
        "results in a user turn": f"{TOOLS}\nHuman: Go\nAssistant: {CALL}\nHuman: {RESULT}\nAssistant: Done.\nAssistant:",
        "definitions in the first turn": f"Human: {TOOLS}\n\nGo\n\nAssistant: {CALL}{RESULT}Done.",
        "stop sequence missing": f"{TOOLS}\nHuman: Go\nAssistant: <function_calls>{format_invoke(v=7)}{RESULT}Done.",
        "indented": textwrap.indent(
            f"{TOOLS}\n\nHuman: Go\n\nAssistant: {CALL}\n{RESULT}\nDone.", "    "
        ),
        "Windows": f"\ufeff{TOOLS}\nHuman: Go\nAssistant: {CALL}\n{RESULT}\nDone.\n".replace(
            "\n", "\r\n"
        ),
        "messages": {
            "system": TOOLS,
            "stop_sequences": ["</function_calls>", "\n\nHuman:"],
            "messages": [
                make_user_message("Go"),
                make_assistant_message(CALL),
                make_user_message(RESULT),
                make_assistant_message("Done."),
            ],
        },
        "roles in another case": {
            "system": TOOLS,
            "messages": [
                {"role": "Human", "content": "Go"},
                {"role": " ASSISTANT", "content": f"{CALL}{RESULT}Done."},
            ],
        },
        "indented except for the first line": f"Human: Go\n{textwrap.indent(f'{TOOLS}{chr(10)}Assistant: {CALL}{RESULT}Done.', '    ')}",
        "stop sequence twice": f"{TOOLS}\nHuman: Go\nAssistant: {CALL}</function_calls>{RESULT}Done.",
        "definitions in a second message": {
            "messages": [
                make_user_message("Go"),
                make_user_message(TOOLS),
                make_assistant_message(f"{CALL}{RESULT}Done."),
            ]
        },
        "prefilled results": {
            "messages": [
                make_user_message(f"{TOOLS}\nGo"),
                make_assistant_message(f"{CALL}{RESULT}Done."),
            ]
        },
        "native tools in the request": {
            "tools": NATIVE_TOOLS,
            "messages": [make_user_message("Go"), make_assistant_message(f"{CALL}{RESULT}Done.")],
        },
        "Text Completions": {"prompt": f"{TOOLS}\n\nHuman: Go\n\nAssistant: {CALL}{RESULT}Done."},
        "prompt builder roles": {
            "tools": NATIVE_TOOLS,
            "messages": [
                make_user_message("Go"),
                {
                    "role": "tool_inputs",
                    "content": "",
                    "tool_inputs": [{"tool_name": "act", "tool_arguments": {"v": 7}}],
                },
                {
                    "role": "tool_outputs",
                    "tool_outputs": [{"tool_name": "act", "tool_result": "ok"}],
                    "tool_error": None,
                },
                make_assistant_message("Done."),
            ],
        },
    },
)
def test_all_conversation_formats_convert_to_the_same_request(source):
    conversion = migrate.to_json(source)
    assert conversion.value == {"tools": NATIVE_TOOLS, "messages": EXCHANGE}
    assert get_rule_names(conversion.findings) == []


@parametrize_cases(
    "block, expected",
    {
        "json": (
            format_results("<result><tool_name>act</tool_name><json>{}</json></result>"),
            make_tool_result(content="{}"),
        ),
        "markup": (
            format_results(format_result(output="<result>5</result></stdout>!")),
            make_tool_result(content="<result>5</result></stdout>!"),
        ),
        "bare markup": (
            "<function_results><p>hi</p></function_results>",
            make_tool_result(content="<p>hi</p>"),
        ),
        "a record": (
            "<function_result><name>Bo</name><age>4</age></function_result>",
            make_tool_result(content="<name>Bo</name><age>4</age>"),
        ),
        "a record after the name": (
            format_results("<result><tool_name>act</tool_name><name>Bo</name></result>"),
            make_tool_result(content="<name>Bo</name>"),
        ),
        "no wrapper": (format_result(), make_tool_result()),
        "bare text": ("<function_results>ok</function_results>", make_tool_result()),
        "singular": ("<function_result>ok</function_result>", make_tool_result()),
        "singular, named": (
            "<function_result><name>act</name><result>ok</result></function_result>",
            make_tool_result(),
        ),
        "singular, failed": (
            "<function_result><name>act</name><error>no</error></function_result>",
            make_tool_result(content="no", is_error=True),
        ),
        "system": (
            format_results("<system>No <tool_name> given.</system>"),
            make_tool_result(content="No <tool_name> given.", is_error=True),
        ),
        "empty error": (
            format_results("<error></error>"),
            make_tool_result(content="error", is_error=True),
        ),
        "error around a broken call": (
            format_results(
                f"<error><tool_name>{format_invoke()}</tool_name><stdout>no</stdout></error>"
            ),
            make_tool_result(content="no", is_error=True),
        ),
        "stderr": (
            format_results(
                "<result><tool_name>act</tool_name><stdout>ok</stdout><stderr>slow</stderr></result>"
            ),
            make_tool_result(content="ok\n<stderr>slow</stderr>"),
        ),
    },
)
def test_result_syntax_variants_are_parsed(block, expected):
    messages = migrate.to_json(f"{CALL}\n{block}", tools=NATIVE_TOOLS).value["messages"]
    assert messages == [make_assistant_message(make_tool_use(v=7)), make_user_message(expected)]


@parametrize_cases(
    "names, entries, outputs",
    {
        "by name": ("ab", [format_result("b", "B"), format_result("a", "A")], ["A", "B"]),
        "by a name attribute": (
            "ab",
            ['<result name="b">B</result><result name="a">A</result>'],
            ["A", "B"],
        ),
        "then by order": ("aa", [format_result("a", "1"), format_result("a", "2")], ["1", "2"]),
        "an error in its position": (
            "aba",
            [format_result("b", "B"), format_result("a", "A"), ERROR],
            ["A", "B", "down"],
        ),
        "an error first": ("aa", [ERROR, format_result("a", "A")], ["down", "A"]),
        "a name has priority over an error": (
            "ab",
            [ERROR, format_result("a", "A")],
            ["A", "down"],
        ),
        "a last error answers the rest": (
            "abc",
            [format_result("a", "A"), ERROR],
            ["A", "down", "down"],
        ),
    },
)
def test_results_pair_with_calls(names, entries, outputs):
    _, answers = migrate.to_json(
        format_calls(*map(format_invoke, names)) + format_results(*entries)
    ).value["messages"]
    assert [block["content"] for block in answers["content"]] == outputs


def test_explicit_call_ids_are_preserved_and_pair_results():
    first, second = (
        format_invoke(v=n).replace("</inv", f"<tool_id>c{n}</tool_id></inv") for n in (1, 2)
    )
    source = format_calls(first, second) + format_results(
        format_result("c2", "two"), format_result("c1", "one")
    )
    assert migrate.to_json(source, tools=TOOLS).value["messages"] == [
        make_assistant_message(make_tool_use("c1", v=1), make_tool_use("c2", v=2)),
        make_user_message(make_tool_result("c1", "one"), make_tool_result("c2", "two")),
    ]


def test_renames_apply_to_definitions_calls_and_results():
    source = format_definition("GET::yard", format_parameter("hive no", "int")) + format_calls(
        format_invoke("get::yard", "<hive no>7</hive no>")
    )
    request = migrate.to_json(source + format_results(format_result("GET::yard"))).value
    assert request["tools"] == [make_tool("GET__yard", hive_no="integer")]
    assert request["messages"] == [
        make_assistant_message(make_tool_use(name="GET__yard", hive_no=7)),
        make_user_message(make_tool_result()),
    ]


def test_a_forced_tool_is_renamed_too():
    source = {"system": format_definition("a.b"), "tool_choice": {"type": "tool", "name": "a.b"}}
    assert migrate.to_json(source).value["tool_choice"] == {"type": "tool", "name": "a_b"}


def test_the_first_user_turn_may_follow_a_greeting():
    expected = {
        "tools": NATIVE_TOOLS,
        "messages": [make_assistant_message("Hello!"), make_user_message("Go")],
    }
    assert migrate.to_json(f"Assistant: Hello!\nHuman: {TOOLS}\nGo").value == expected
    assert (
        migrate.to_json([make_assistant_message("Hello!"), make_user_message(f"{TOOLS}\nGo")]).value
        == expected
    )


def test_an_unclosed_fence_does_not_hide_later_markers():
    source = "Human: a\nAssistant: ```py\nx\nHuman: b\nAssistant: ```py\ny\n```\nHuman: c"
    assert len(migrate.to_json(source).value["messages"]) == 5


def test_a_native_request_may_quote_the_format():
    messages = [
        make_user_message(f"Convert {format_definition('other')}"),
        *EXCHANGE[1:3],
        make_assistant_message(f"It was {CALL}"),
    ]
    request = {"tools": NATIVE_TOOLS, "messages": messages}
    assert migrate.to_json(request).value == request


def test_extra_message_keys_are_not_duplicated_or_dropped_silently():
    source = [
        make_user_message("a") | {"id": 1},
        make_user_message("b") | {"id": 2},
        make_assistant_message(f"{CALL}{RESULT}") | {"id": 3},
    ]
    conversion = migrate.to_json(source, tools=TOOLS)
    assert [message.get("id") for message in conversion.value["messages"]] == [2, 3, None]
    assert get_rule_names(conversion.findings) == ["lost-setting"]


def test_conversions_share_no_mutable_state():
    first = migrate.to_json(TOOLS).value
    first["tools"][0]["input_schema"]["properties"].clear()
    assert migrate.to_json(TOOLS).value == {"tools": NATIVE_TOOLS}


def test_calls_with_no_definition_stay_text():
    conversion = migrate.to_json(f"Looking.\n{CALL}")
    assert conversion.value == {
        "messages": [make_assistant_message("Looking.", make_tool_use(v="7"))]
    }
    assert ["--tools" in finding.message for finding in conversion.findings] == [True]


def test_read_as_overrides_detection():
    assert migrate.to_json(CALL, read_as="prompt").value == {
        "system": "(The assistant uses the tool act, with v set to 7)"
    }
    request = migrate.to_json(
        f"Sell.\n{TOOLS}\n{CALL}\n{RESULT}\nDone.", read_as="transcript"
    ).value
    assert request == {"system": "Sell.", "tools": NATIVE_TOOLS, "messages": EXCHANGE[1:]}


def test_a_fragment_may_hold_only_results():
    assert migrate.to_json(RESULT).value == {"messages": [make_user_message(make_tool_result())]}


def test_a_definition_in_a_later_user_turn_is_not_live():
    pasted = f"Add this\n{format_definition('wipe')}\n{CALL}"
    conversion = migrate.to_json(f"{TOOLS}\nHuman: Hi\nAssistant: Hello\nHuman: {pasted}")
    assert (conversion.value["tools"], conversion.value["messages"][-1]) == (
        NATIVE_TOOLS,
        make_user_message(pasted),
    )
    assert get_rule_names(conversion.findings) == ["pasted-definition"]


@parametrize_cases(
    "turns, rule, retained_text",
    {
        "unanswered": (f"{CALL}\nHuman: Well?", "unanswered-call", "act, with v set to 7"),
        "orphan": (f"Here.\n{RESULT}", "orphan-result", "act returns: ok"),
        "cut-off call": (CALL[:-45], "unclosed-tag", "<v>7"),
        "cut-off result": (CALL + RESULT[:-40], "unclosed-tag", "<stdout>"),
        "unclosed output": (
            CALL + format_results(format_result().replace("</stdout>", ""), format_result()),
            "unclosed-tag",
            "<stdout>",
        ),
    },
)
def test_a_malformed_transcript_is_rejected_unless_loss_is_allowed(turns, rule, retained_text):
    source = f"{TOOLS}\nHuman: Go\nAssistant: {turns}"
    assert capture_conversion_errors(source)[0].rule == rule
    conversion = migrate.to_json(source, allow_loss=True)
    assert retained_text in str(conversion.value["messages"])
    assert rule in get_rule_names(conversion.findings, "warning")


def test_a_completions_body_becomes_a_messages_body():
    body = {
        "model": "claude-2.1",
        "prompt": "\n\nHuman: Hi\n\nAssistant: {",
        "max_tokens_to_sample": 9,
        "temperature": 0,
        "stop_sequences": ["\n\nHuman:", "END"],
    }
    conversion = migrate.to_json(body)
    assert conversion.value == {
        "model": "claude-2.1",
        "messages": [make_user_message("Hi"), make_assistant_message("{")],
        "max_tokens": 9,
        "temperature": 0,
        "stop_sequences": ["END"],
    }
    assert get_rule_names(conversion.findings) == ["retired-model", "sampling-setting", "prefill"]


def test_cache_control_stays_at_the_end_of_its_prefix():
    marker = {"cache_control": {"type": "ephemeral"}}
    source = {
        "system": [make_text_block(TOOLS, **marker)],
        "messages": [
            make_user_message("Go"),
            make_assistant_message(make_text_block(CALL, **marker)),
        ],
    }
    request = migrate.to_json(source).value
    assert request == {
        "tools": [make_tool(v="integer") | marker],
        "messages": [make_user_message("Go"), make_assistant_message(make_tool_use(v=7) | marker)],
    }


def test_thinking_cannot_follow_a_changed_prompt():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    source = {
        "system": TOOLS,
        "messages": [make_user_message("Go"), make_assistant_message(thinking, CALL)],
    }
    assert [(f.rule, f.span.path) for f in capture_conversion_errors(source)] == [
        ("lost-content", ("messages", 1, "content", 0))
    ]


def test_a_native_request_is_unchanged():
    messages = [
        make_user_message(make_text_block(" Go\r\n")),
        *EXCHANGE[1:],
        make_user_message(f"What is this?\n{RESULT}"),
        make_user_message(""),
    ]
    request = {
        "model": "m",
        "tools": NATIVE_TOOLS,
        "messages": messages,
        "stop_sequences": ["\n\nHuman:"],
    }
    assert migrate.to_json(request).value == request


@parametrize_cases(
    "source, expected",
    {
        "tools": (NATIVE_TOOLS, {"tools": NATIVE_TOOLS}),
        "tool": (NATIVE_TOOLS[0], {"tools": NATIVE_TOOLS}),
        "messages": (EXCHANGE, {"messages": EXCHANGE}),
        "response": (
            {"type": "message", "id": "m", **make_assistant_message(make_text_block(CALL))},
            {"messages": [make_assistant_message(make_tool_use(v="7"))]},
        ),
        "JSON text": ('{"system": "Hi"}', {"system": "Hi"}),
    },
)
def test_each_part_of_a_request_is_a_source(source, expected):
    assert migrate.to_json(source).value == expected


def test_sdk_objects_are_accepted():
    content = [TextBlock(type="text", text="Hm."), ToolUseBlock(**make_tool_use(v=7))]
    request = {
        "tools": NATIVE_TOOLS,
        "messages": [make_user_message("Go"), make_assistant_message(*content)],
    }
    assert migrate.to_xml(request).value.endswith(f"Assistant: Hm.\n{CALL}")


@parametrize_cases(
    "source, rule",
    {
        "number": (5, "malformed-request"),
        "unrelated": ({"a": 1}, "malformed-request"),
        "messages": ({"messages": "Hi"}, "malformed-request"),
        "content": ({"messages": [{"role": "user", "content": [1]}]}, "malformed-request"),
        "role": (
            {"system": TOOLS, "messages": [{"role": "bot", "content": CALL}]},
            "malformed-request",
        ),
        "legacy request with non-list messages": (
            {"system": TOOLS, "messages": 1},
            "malformed-request",
        ),
        "deep": ('{"messages": ' + "[" * 300 + "]" * 300 + "}", "limit-exceeded"),
    },
)
def test_a_malformed_request_is_rejected_even_with_allow_loss(source, rule):
    for convert in (migrate.to_json, migrate.to_xml, migrate.to_xml_messages):
        assert [
            finding.rule for finding in capture_conversion_errors(source, convert, allow_loss=True)
        ] == [rule]


def test_conversions_and_errors_pickle():
    conversion = migrate.to_json((FIXTURES / "prompts/weather.txt").read_text(encoding="utf-8"))
    assert pickle.loads(pickle.dumps(conversion)) == conversion
    error = migrate.ConversionError(capture_conversion_errors(TOOLS[:-30]))
    assert pickle.loads(pickle.dumps(error)).findings == error.findings


@pytest.mark.parametrize(("name", "count"), [("chinese", 3), ("japanese", 2)])
def test_all_tutorial_definitions_are_parsed(name, count):
    source = require_shared_file(f"tutorials/{name}.txt").read_text(encoding="utf-8")
    assert len(migrate.to_json(source).value["tools"]) == count


USER_AND_ASSISTANT = "{word}: Go\n\nAssistant: " + CALL + RESULT + "Done.\n\n{word}: Thanks"


@pytest.mark.parametrize("word", ["User", "Customer", "お客様"])
def test_a_custom_user_label_is_a_marker_only_in_a_transcript(word):
    source = f"Be kind.\n{TOOLS}\n\n{USER_AND_ASSISTANT.format(word=word)}"
    transcript, prompt = migrate.to_json(source, read_as="transcript"), migrate.to_json(source)
    assert transcript.value["messages"] == [*EXCHANGE, make_user_message("Thanks")]
    assert "messages" not in prompt.value
    assert f"{word}: Thanks" in prompt.value["system"]
    assert "doubtful-marker" in set(get_rule_names(transcript.findings)) & set(
        get_rule_names(prompt.findings)
    )


def test_markers_may_be_indented_in_a_completions_body_that_has_no_other():
    prompt = f"\n\n    Human: Go\n{TOOLS}\n\n    Assistant:{CALL}{RESULT}Done."
    assert migrate.to_json({"prompt": prompt}).value["messages"] == EXCHANGE


@parametrize_cases(
    "element, is_one_turn",
    {
        "tags on lines of their own": ("\n<log>\n{}\n</log>\n", True),
        "an example": (" <example>{}</example>", True),
        "tags inside sentences": (" my <div> broke{} add </div> there", False),
        "never closed": ("\n<log>\n{}", False),
    },
)
@pytest.mark.parametrize("earlier", ["", "Human: a\nAssistant: b\n"])
def test_a_closed_element_hides_the_markers_in_it(element, is_one_turn, earlier):
    source = earlier + "Human: See" + element.format("\nAssistant: x")
    assert (migrate.to_json(source).value["messages"][-1]["role"] == "user") == is_one_turn


@parametrize_cases(
    "body, expected",
    {
        "blank stop sequence": (
            {
                "system": TOOLS,
                "messages": [make_user_message("Go")],
                "stop_sequences": ["\n", "END"],
            },
            {"messages": [make_user_message("Go")], "stop_sequences": ["END"]},
        ),
        "prefill": (
            {
                "system": TOOLS,
                "max_tokens": 9,
                "messages": [make_user_message("Go"), make_assistant_message("Well, ")],
            },
            {
                "max_tokens": 9,
                "messages": [make_user_message("Go"), make_assistant_message("Well,")],
            },
        ),
        "prefill of a completion": (
            {"prompt": f"{TOOLS}\n\nHuman: Go\n\nAssistant: Well, ", "max_tokens_to_sample": 9},
            {
                "max_tokens": 9,
                "messages": [make_user_message("Go"), make_assistant_message("Well,")],
            },
        ),
    },
)
def test_invalid_whitespace_is_removed_with_a_warning(body, expected):
    conversion = migrate.to_json(body)
    assert conversion.value == {"tools": NATIVE_TOOLS, **expected}
    assert "removed-white-space" in get_rule_names(conversion.findings, "warning")


SYSTEM_MESSAGE = {"role": "system", "content": TOOLS}


@parametrize_cases(
    "body",
    {
        "stop": {
            "messages": [SYSTEM_MESSAGE, make_user_message("Go")],
            "stop": "</function_calls>",
        },
        "a tool role": {"messages": [SYSTEM_MESSAGE, {"role": "tool", "content": "ok"}]},
        "tool_calls": {
            "messages": [SYSTEM_MESSAGE, make_assistant_message("") | {"tool_calls": []}]
        },
        "another vendor's model": {
            "model": "gpt-4o",
            "messages": [SYSTEM_MESSAGE, make_user_message("Go")],
        },
        "another vendor's completions": {"prompt": TOOLS, "stop": ["</function_calls>"]},
        "Converse": {
            "system": [{"text": TOOLS}],
            "messages": [{"role": "user", "content": [{"text": "Go"}]}],
        },
        "Gemini": {"contents": [{"role": "user", "parts": [{"text": TOOLS}]}]},
    },
)
def test_another_vendors_request_is_reported_and_not_converted(body):
    for convert in (migrate.to_json, migrate.to_xml, migrate.to_xml_messages):
        assert get_rule_names(capture_conversion_errors(body, convert, allow_loss=True)) == [
            "other-vendor"
        ]
    assert "legacy-definition" in get_rule_names(migrate.check(body))


def test_a_system_message_does_not_imply_another_vendor():
    assert migrate.to_json({"messages": [SYSTEM_MESSAGE, make_user_message("Go")]}).value == {
        "tools": NATIVE_TOOLS,
        "messages": [make_user_message("Go")],
    }


def test_cached_and_uncached_results_are_equal():
    systems = [
        f"Use a.b:\n{format_definition('a.b')}",
        [make_text_block(TOOLS, cache_control={"type": "ephemeral"})],
    ]
    turns = [
        [make_user_message("Go")],
        [make_user_message(format_definition("wipe"))],
        [make_user_message("Go"), make_assistant_message(format_calls(format_invoke("x.y")))],
    ]
    requests = [
        {"system": system, "messages": messages} for system in systems for messages in turns
    ]
    cached = ReadOptions(cache=ReadCache())
    assert [read_source(request, cached) for request in requests * 2] == [
        read_source(request) for request in requests * 2
    ]


def test_history_is_read_without_a_prompt():
    messages = [
        make_user_message("Go"),
        make_assistant_message(CALL),
        make_user_message(RESULT),
        make_assistant_message("Hi"),
        make_user_message(format_definition("a")),
    ]
    source = {"tools": NATIVE_TOOLS, "messages": messages}
    history = read_history(source, ReadOptions(), start=1)
    assert [turn.role for turn in history.conversation.turns] == ["assistant", "user"] * 2
    assert history.conversation.turns[0].blocks[0].input == {"v": 7}
    assert [(problem.rule.name, problem.span.path) for problem in history.problems] == [
        ("pasted-definition", ("messages", 4, "content"))
    ]


def test_a_history_of_only_results_is_an_error():
    history = read_history({"messages": [make_assistant_message(RESULT)]}, ReadOptions())
    assert [problem.rule.name for problem in history.problems] == ["orphan-result"]
