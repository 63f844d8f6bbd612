"""Calls, results and skeletons in stored text."""

import migrate
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Marker, Skeleton
from migrate.legacy.parse.scanner import scan
from migrate.legacy.values.signatures import find_no_signature
from tests.support.builders import (
    ACT_DEFINITION,
    SKELETON,
    capture_conversion_errors,
    format_calls,
    format_invoke,
    format_result,
    format_results,
    get_rule_names,
    make_assistant_message,
    make_tool_result,
    make_tool_use,
    make_user_message,
    parametrize_cases,
)

CALL = format_invoke(v=7)


def build_transcript(turn):
    return f"{ACT_DEFINITION}\n\nHuman: Go\n\nAssistant: {turn}"


def convert_turn(turn):
    conversion = migrate.to_json(build_transcript(turn))
    return conversion.value["messages"][1:], get_rule_names(conversion.findings)


@parametrize_cases(
    "results_block",
    {
        "name and output": format_results("<result><name>act</name><output>ok</output></result>"),
        "namespace": format_results(format_result()).replace("<", "<ns:").replace("<ns:/", "</ns:"),
        "space after the tag": format_results(format_result()).replace("<stdout>", "<stdout> \t"),
        "space and CRLF": format_results(format_result())
        .replace("\n", " \r\n")
        .replace("ok ", "ok"),
        "earlier, bare": "<function_result>ok</function_result>",
        "earlier, named": "<function_result><function_name>act</function_name><result>ok</result></function_result>",
    },
)
@parametrize_cases(
    "call",
    {
        "documented": format_calls(CALL),
        "expression": "<function_call>act(v=7)</function_call>",
        "expression, cut by the stop sequence": "<function_call>act(v=7)",
        "name and arguments": "<function_call><name>act</name><arguments><v>7</v></arguments></function_call>",
    },
)
def test_call_and_result_forms_convert(call, results_block):
    assert convert_turn(f"{call}\n{results_block}") == (
        [make_assistant_message(make_tool_use(v=7)), make_user_message(make_tool_result())],
        [],
    )


def test_a_turn_may_follow_an_expression_that_the_stop_sequence_left_open():
    turns = "<function_call>act(v=7)\n\nHuman: <function_result>ok</function_result>"
    assert convert_turn(turns) == (
        [make_assistant_message(make_tool_use(v=7)), make_user_message(make_tool_result())],
        [],
    )


def test_prose_in_a_block_of_calls_is_the_assistants_text():
    messages, finding_rules = convert_turn(
        format_calls("First the hive.\n", CALL) + format_results(format_result())
    )
    assert (messages[0], finding_rules) == (
        make_assistant_message("First the hive.", make_tool_use(v=7)),
        [],
    )


def test_text_in_a_block_of_results_joins_the_output():
    messages, finding_rules = convert_turn(
        format_calls(CALL) + format_results("(cached)\n", format_result(), "Took 2 s.\n")
    )
    assert messages[1] == make_user_message(make_tool_result(content="(cached)\nok\nTook 2 s."))
    assert finding_rules == ["text-between-results"] * 2


def test_text_after_results_that_are_left_open_is_the_assistants():
    messages, _ = convert_turn(
        f"{format_calls(CALL)}<function_results>{format_result()}It is <error>-free."
    )
    assert messages[1:] == [
        make_user_message(make_tool_result()),
        make_assistant_message("It is <error>-free."),
    ]


def test_markup_in_a_closed_block_of_calls_is_refused():
    assert get_rule_names(
        capture_conversion_errors(build_transcript(format_calls(CALL, "<act><v>8</v></act>")))
    ) == ["malformed-block"]


@parametrize_cases(
    "results_block",
    {
        "misspelled": format_result().replace("tool_name", "toolname"),
        "misspelled once": format_result().replace("<tool_name", "<tool_nam"),
        "no bracket": format_result().replace("<tool_name", "tool_name"),
        "after the output": "<result><stdout>ok</stdout><tool_nam>act</tool_nam></result>",
    },
)
def test_result_with_malformed_name_is_refused(results_block):
    assert get_rule_names(
        capture_conversion_errors(
            build_transcript(format_calls(CALL) + format_results(results_block))
        )
    ) == ["malformed-block"]


def test_an_argument_as_an_attribute_is_refused():
    assert get_rule_names(
        capture_conversion_errors(build_transcript('<invoke name="act" v="7"/>'))
    ) == ["malformed-block"]


@parametrize_cases(
    "literal, value, finding_rules",
    {
        "a whole float": ("7.0", 7, []),
        "a fraction": ("7.5", "7.5", ["wrong-type"]),
        "a boolean": ("True", "true", ["wrong-type"]),
        "a list": ("[7]", "[7]", ["wrong-type"]),
    },
)
def test_the_literals_of_an_expression_have_their_types_checked(literal, value, finding_rules):
    call = f"<function_call>act(v={literal})</function_call>"
    assert convert_turn(call) == ([make_assistant_message(make_tool_use(v=value))], finding_rules)


def test_markup_after_a_block_that_the_stop_sequence_left_open_is_prose():
    messages, _ = convert_turn(f"<function_calls>{CALL}<b>Waiting.</b>")
    assert messages == [make_assistant_message(make_tool_use(v=7), "<b>Waiting.</b>")]


@parametrize_cases(
    "skeleton, expected_comments",
    {
        "documented": (SKELETON, []),
        "attributes": ('<invoke name="$NAME"><parameter name="$P">value1</parameter></invoke>', []),
        "expression": ("<function_call>$NAME($ARGUMENT=...)</function_call>", []),
        "earlier": (
            "<function_call><name>{name}</name><arguments>{args}</arguments></function_call>",
            [],
        ),
        "result": (format_results(format_result("$TOOL_NAME", "$OUTPUT")), []),
        "comment": (
            SKELETON.replace("...", "<!-- in <b>cents</b> -->"),
            ["<!-- in <b>cents</b> -->"],
        ),
        "after a placeholder": (SKELETON.replace("VALUE<", "VALUE (in cents)<"), ["(in cents)"]),
        "a template's variable": (SKELETON.replace("...", "{rules}"), ["{rules}"]),
        "after the call": (
            SKELETON.replace("</invoke>", "</invoke>\n一次只调用一个工具"),
            ["一次只调用一个工具"],
        ),
    },
)
def test_skeleton_locates_user_comments(skeleton, expected_comments):
    [node] = scan(Markup(skeleton), find_no_signature)
    assert (type(node), node.end) == (Skeleton, len(skeleton))
    assert [skeleton[start:end] for start, end in node.comment_ranges] == expected_comments


@parametrize_cases(
    "options, expected_markers",
    {
        "none without a margin": ({}, []),
        "at the margin": ({"margin": ""}, ["Human"]),
        "indented": ({"margin": "", "indented_markers": True}, ["Human", "Assistant"]),
        "another word": ({"margin": "", "user_word": "User"}, ["User", "Human"]),
    },
)
def test_scanner_options_select_markers(options, expected_markers):
    nodes = scan(
        Markup("User: a\nHuman: b\n  Assistant: c\nhuman: d"), find_no_signature, **options
    )
    assert [node.word for node in nodes if isinstance(node, Marker)] == expected_markers
