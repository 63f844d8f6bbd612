"""Parsing of a complete reply with `Toolset.read_reply`."""

import pickle

import pytest

import migrate
from tests.support.builders import (
    format_calls,
    format_definition,
    format_invoke,
    format_result,
    format_results,
    get_rule_names,
    make_tool,
    parametrize_cases,
)
from tests.support.paths import read_shared_records

STRINGS = {"type": "array", "items": {"type": "string"}}
INTEGERS = {"type": "array", "items": {"type": "integer"}}
STOP = {"type": "object", "properties": {"hut": {"type": "string"}, "nights": {"type": "integer"}}}
STOPS = {"type": "array", "items": STOP}
PREFIX = "antml" + ":"
CALL = format_invoke(v="x")


def read_reply(text, schema="string", **options):
    return migrate.Toolset([make_tool(v=schema, w="string", **options)]).read_reply(text)


def list_inputs(reply):
    return [call.input for call in reply.calls]


@parametrize_cases(
    "schema, text, expected",
    {
        "nothing is escaped": ("string", "a < b && c &amp; d", "a < b && c &amp; d"),
        "markup": ("string", "<p>Hi<br><b>you</b></p>", "<p>Hi<br><b>you</b></p>"),
        "own tag, balanced": ("string", "<v>1</v><w>2</w>", "<v>1</v><w>2</w>"),
        "own closing tag": ("string", "end with </v> here", "end with </v> here"),
        "own closing tag before markup": ("string", "a </v> <i>b</i>", "a </v> <i>b</i>"),
        "own opening tag": ("string", "start with <v> here", "start with <v> here"),
        "a complete call": ("string", format_calls(CALL), format_calls(CALL)),
        "spaces": ("string", "  two  ", "  two  "),
        "on its own lines": ("string", "\n    x = 1\n    y = 2\n", "    x = 1\n    y = 2"),
        "pretty-printed": ("string", "\n      if a:\n        b\n    ", "if a:\n  b"),
        "deeper than one step": ("string", "\n            a\n    ", "    a"),
        "last line break": ("string", "line\n", "line\n"),
        "carriage returns of a live reply": ("string", "\r\na\r\nb\r\n", "a\r\nb"),
        "CDATA": ("string", "<![CDATA[</v><w>]]><![CDATA[!]]>", "</v><w>!"),
        "digits stay text": ("string", "02139", "02139"),
        "no type": ({}, "42", "42"),
        "typed value": ("integer", "<type>int</type><value>7</value>", 7),
        "space around a number": ("integer", " 42 ", 42),
        "big integer": ("integer", "9" * 40, int("9" * 40)),
        "integer with a point": ("integer", "3.0", 3),
        "integer with an exponent": ("integer", "-1e3", -1000),
        "whole number": ("number", "+3", 3),
        "fraction": ("number", ".5e1", 5.0),
        "any letter case": ("boolean", "TRUE", True),
        "None": ({"type": ["integer", "null"]}, "None", None),
        "null wins an empty element": ({"type": ["array", "null"]}, "", None),
        "but not from a string": ({"type": ["string", "null"]}, "", ""),
        "JSON array": (INTEGERS, "[1, 2]", [1, 2]),
        "Python tuple": (STRINGS, "('a', \"b's\")", ["a", "b's"]),
        "an item's tag in JSON": (STRINGS, '["<item>"]', ["<item>"]),
        "numbers for strings": (STRINGS, "[1.10, 2, -0.0]", ["1.10", "2", "-0.0"]),
        "numbers for strings, in Python": (STRINGS, "['é', 1.10, 1_0]", ["é", "1.10", "1_0"]),
        "a number for a nested string": (
            STOPS,
            '[{"hut": 7.50, "nights": 2}]',
            [{"hut": "7.50", "nights": 2}],
        ),
        "numbers where no type is given": ("array", "[1.10, 2]", [1.1, 2]),
        "unknown escape": (STRINGS, r"['\d\777', r'\n']", ["\\d\u01ff", "\\n"]),
        "a space before a line break": ("string", " \na\n", " \na\n"),
        "a tag of its name in a namespace": ("string", "a</dc:v><w>", "a</dc:v><w>"),
        "brackets are no tuple": (STRINGS, "(see note)", ["(see note)"]),
        "child items": (INTEGERS, "\n<n>4</n>\n<n>5</n>\n", [4, 5]),
        "wrapped items": (INTEGERS, "<list><n>4</n><n>5</n></list>", [4, 5]),
        "one item": (STRINGS, "<item>a</item>", ["a"]),
        "markup is no list": (STRINGS, "<b>hi</b>", ["<b>hi</b>"]),
        "items with commas": (STRINGS, "<item>p</item>, <!-- and --><item>q</item>", ["p", "q"]),
        "properties by attribute": (STOP, '<parameter name="nights">1</parameter>', {"nights": 1}),
        "lone value": (INTEGERS, "7", [7]),
        "empty array": (STRINGS, "", []),
        "objects": (
            STOPS,
            "<s><nights>2</nights></s><s><hut>07</hut></s>",
            [{"nights": 2}, {"hut": "07"}],
        ),
        "lone object": (
            STOPS,
            "<hut>Larch</hut><nights>2</nights>",
            [{"hut": "Larch", "nights": 2}],
        ),
        "lone object with one property": (STOPS, "<nights>2</nights>", [{"nights": 2}]),
        "Python dict": ("object", "{'on': True, 'at': None}", {"on": True, "at": None}),
        "empty object": ("object", " ", {}),
        "union takes its member": ({"type": ["string", "integer"]}, "12", 12),
        "union keeps padded digits": ({"type": ["string", "integer"]}, "007", "007"),
        "enum keeps its text": ({"anyOf": [{"enum": ["1"]}, {"type": "integer"}]}, "1", "1"),
        "enum gives the type": ({"enum": [1, 2]}, "2", 2),
        "allOf narrows": (
            {"allOf": [{"type": ["string", "boolean"]}, {"const": True}]},
            "True",
            True,
        ),
        "reference": ({"$ref": "#/properties/w"}, "8", "8"),
        "reference to itself": ({"$ref": "#/properties/v"}, "8", "8"),
    },
)
def test_a_value_is_read_by_its_schema(schema, text, expected):
    reply = read_reply(format_calls(format_invoke(v=text, w="next")), schema)
    assert (repr(list_inputs(reply)), reply.findings) == (repr([{"v": expected, "w": "next"}]), [])


@parametrize_cases(
    "schema, text",
    {
        "fraction": ("integer", "3.5"),
        "separator": ("number", "1,000"),
        "underscore": ("integer", "1_000"),
        "other digits": ("integer", "١٢"),
        "NaN": ("number", "NaN"),
        "overflow": ("number", "1e999"),
        "huge exponent": ("integer", "1e999999999"),
        "yes": ("boolean", "yes"),
        "required and empty": ("integer", ""),
        "invalid array": (STRINGS, '["a", "b"'),
        "NaN in an array": (INTEGERS, "[NaN]"),
        "expression": (INTEGERS, "[1 if a else 2]"),
        "missing comma": (STRINGS, '["a" "b"]'),
        "item never closed": (STRINGS, "<item>p<item>q</item>"),
        "item never opened": (STRINGS, "p</item><item>q</item>"),
        "f-string": (STRINGS, "[f'{a}']"),
        "negated string": (STRINGS, "[-'a']"),
        "repeated key in Python": ("object", "{'a': 1, 'a': 2}"),
        "set": ("object", "{1, 2}"),
        "repeated key": ("object", '{"a": 1, "a": 2}'),
        "bad item": (INTEGERS, "<n>one</n>"),
        "attributes would be lost": (STOPS, '<s nights="1"/><s nights="2"/>'),
        "too deep": ("array", "[" * 5000 + "]" * 5000),
        "array of itself": ({"type": "array", "items": {"$ref": "#/properties/v"}}, "x"),
    },
)
def test_a_value_of_the_wrong_type_stays_text(schema, text):
    reply = read_reply(format_calls(format_invoke(v=text)), schema)
    assert (list_inputs(reply), get_rule_names(reply.findings, "error")) == (
        [{"v": text}],
        ["wrong-type"],
    )


@pytest.mark.parametrize("text", ["", "null", "None"])
def test_optional_number_can_be_omitted(text):
    reply = read_reply(format_calls(format_invoke(v=text)), "integer", required=[])
    assert (list_inputs(reply), reply.findings) == ([{}], [])


@parametrize_cases(
    "text",
    {
        "stop sequence": f"<function_calls>\n{CALL}",
        "no </invoke>": f"<function_calls>\n{CALL}".removesuffix("</invoke>\n"),
        "no </parameters>": format_calls(CALL.replace("</parameters>", "")),
        "no <parameters>": "<invoke><tool_name>act</tool_name><v>x</v></invoke>",
        "bare": CALL,
        "singular wrapper": f"<function_call>{CALL}</function_call>",
        "tool_call": f"<tool_calls>{CALL.replace('invoke', 'tool_call')}</tool_calls>",
        "attributes": '<invoke name="act"><parameter name="v">x</parameter></invoke>',
        "namespace": f'<{PREFIX}invoke name="act"><{PREFIX}parameter name="v">x</parameter></invoke>',
        "any namespace": '<a.b:function_calls><a.b:invoke name="act"><a.b:parameter name="v">x</a.b:parameter></a.b:invoke></a.b:function_calls>',
        "a namespace on every tag": format_calls(CALL)
        .replace("<", "<ns:")
        .replace("<ns:/", "</ns:"),
        "closed by the wrapper alone": f"<function_calls>{CALL.partition('</parameters>')[0]}</function_calls>",
        "expression": "<function_call>act(v='x')</function_call>",
        "expression, cut by the stop sequence": '<function_call>\nact(v = "x")\n',
        "expression with no names": format_calls("<function_call>act('x')</function_call>"),
        "name and arguments": "<function_call><name>act</name><arguments><v>x</v></arguments></function_call>",
        "name and JSON": '<function_call><function_name>act</function_name><arguments>{"v": "x"}</arguments>',
        "prose in the block": f"<function_calls>\nFirst this.\n{CALL}That is all.\n</function_calls>",
        "name last": "<invoke><parameters><v>x</v></parameters><tool_name>act</tool_name></invoke>",
        "more attributes": format_calls(
            '<invoke id="1" name="act"><parameter name="v" value="x"/></invoke>'
        ),
        "an id as an attribute": CALL.replace("<invoke>", '<invoke id="1">'),
        "comments": format_calls(
            CALL.replace("<invoke>", "<invoke><!-- a -->").replace("</v>", "</v><!-- b -->")
        ),
        "padded name": CALL.replace(">act<", ">\n act \n<"),
        "name and value": format_invoke(
            arguments="<parameter><name>v</name><value>x</value></parameter>"
        ),
        "JSON arguments": format_invoke(arguments='{"v": "x"}'),
        "upper case": format_calls(CALL).upper().replace("ACT", "act").replace("X", "x"),
        "equal repeat": format_invoke(arguments="<v>x</v><v>x</v>"),
        "unclosed fence": f"```xml\n{format_calls(CALL)}",
    },
)
def test_call_forms_parse(text):
    reply = read_reply(text)
    assert ([(call.name, call.input) for call in reply.calls], reply.findings) == (
        [("act", {"v": "x"})],
        [],
    )
    assert "<" not in reply.text


@parametrize_cases(
    "text, expected, rule",
    {
        "truncated": (
            f"{CALL}<invoke><tool_name>act</tool_name><parameters><v>Li",
            1,
            "unclosed-tag",
        ),
        "truncated around a call": (
            f"<invoke><tool_name>act</tool_name><parameters><w>{CALL}",
            0,
            "unclosed-tag",
        ),
        "truncated at the start": ("Looking.\n<function_calls>\n<inv", 0, "unclosed-tag"),
        "value is unterminated": (
            format_calls(format_invoke(arguments="<v>Ghent\n"), CALL),
            1,
            "unclosed-tag",
        ),
        "attribute value is unterminated": (
            '<invoke name="act"><parameter name="v">a<parameter name="w">b</parameter></invoke>',
            0,
            "unclosed-tag",
        ),
        "surplus closing tag": (format_calls(format_invoke(v="x</v>")), 0, "malformed-block"),
        "value ends the call early": (
            format_calls(format_invoke(v="a</v></parameters> b")),
            0,
            "malformed-block",
        ),
        "repeated": (format_invoke(arguments="<v>a</v><w>b</w><v>c</v>"), 1, "repeated-argument"),
        "undefined": (format_invoke("fly", to="5"), 1, "undefined-tool"),
        "placeholder": (format_invoke("$TOOL_NAME", v="x"), 0, "undefined-tool"),
        "no name": ("<invoke><parameters><v>x</v></parameters></invoke>", 0, "missing-name"),
        "two names": (
            CALL.replace("<param", "<tool_name>b</tool_name><param", 1),
            0,
            "malformed-block",
        ),
        "misspelled": (format_calls(CALL.replace("<invoke>", "<invok>")), 0, "misspelled-tag"),
        "no <invoke>": (
            "<function_calls><act><v>x</v></act></function_calls>",
            0,
            "earlier-dialect",
        ),
        "closed by its name": (
            format_calls('<invoke name="act"><parameter name="v">a</v>\n<w>b</parameter></invoke>'),
            0,
            "malformed-block",
        ),
        "closed by its name too": (
            format_calls('<invoke name="act"><parameter name="v">a</v></parameter></invoke>', CALL),
            1,
            "malformed-block",
        ),
        "misspelled second call": (
            format_calls(
                CALL, '<invok name="act"><parameter name="v">b</parameter></invoke>', CALL
            ),
            2,
            "misspelled-tag",
        ),
        "markup between calls": (
            format_calls(CALL, "<act><v>y</v></act>", CALL),
            2,
            "malformed-block",
        ),
        "markup after a call": (f"<function_calls>{CALL}<v>y</v>", 1, "malformed-block"),
        "markup before a call": (format_calls("<act><v>y</v></act>", CALL), 1, "malformed-block"),
        "surplus end of a call": (format_calls(CALL, "</invoke>"), 1, "malformed-block"),
        "a call of words": (format_calls(CALL, "<invoke>act on y</invoke>"), 1, "malformed-block"),
        "truncated in a tag": (f'{CALL}<invoke name="act"', 1, "unclosed-tag"),
        "closed before any argument": (
            '<function_calls><invoke name="act"></function_calls>',
            0,
            "unclosed-tag",
        ),
        "misspelled argument": (
            '<invoke name="act"><paramter name="v">x</paramter></invoke>',
            0,
            "misspelled-tag",
        ),
        "nameless argument": (
            '<invoke name="act"><parameter>x</parameter></invoke>',
            0,
            "missing-name",
        ),
        "malformed second argument": (
            '<invoke name="act"><parameter name="v">x</parameter><paramter name="w">y</parameter></invoke>',
            0,
            "malformed-block",
        ),
        "list opened twice": (
            CALL.replace("<parameters>", "<parameters>" * 2),
            0,
            "malformed-block",
        ),
        "only words": ("Looking.\n<function_calls>\nact on y\n", 0, "earlier-dialect"),
        "on the line of the prose": ("So <function_calls><act>y</act>", 0, "earlier-dialect"),
        "expression with a variable": (
            "<function_call>act(v=y)</function_call>",
            0,
            "malformed-block",
        ),
        "expression with a call": (
            "<function_call>act(v=open('y'))</function_call>",
            0,
            "malformed-block",
        ),
        "expression with a repeat": (
            "<function_call>act('x', v='y')</function_call>",
            0,
            "malformed-block",
        ),
        "expression with a stray quote": (
            "<function_call>act(v='it's')</function_call>",
            0,
            "malformed-block",
        ),
        "expression truncated": ("<function_call>act(v='x", 0, "unclosed-tag"),
        "JSON body": ('<function_calls>[{"name": "act"}]</function_calls>', 0, "earlier-dialect"),
    },
)
def test_malformed_call_is_an_error(text, expected, rule):
    reply = read_reply(text)
    assert (len(reply.calls), get_rule_names(reply.findings, "error")) == (expected, [rule])
    assert "<" not in reply.text


@parametrize_cases(
    "schema, literal, expected",
    {
        "a number for a string": ("string", "1.10", "1.10"),
        "a string for a number": ("integer", "'7'", 7),
        "a tag in a string": ("string", "'</function_call> <b>'", "</function_call> <b>"),
        "constants of both languages": (
            "array",
            "[True, false, None, null]",
            [True, False, None, None],
        ),
        "nested": (STOPS, "[{'hut': 7, 'nights': -2}]", [{"hut": "7", "nights": -2}]),
    },
)
def test_an_expression_is_read_by_its_schema(schema, literal, expected):
    reply = read_reply(f"<function_call>act(v={literal})</function_call>", schema)
    assert (repr(list_inputs(reply)), reply.findings) == (repr([{"v": expected}]), [])


def test_prose_and_thinking_between_calls_stay_prose():
    between = "1 < 2, so <think>is <b>x</b> right?</think> and `<i>`"
    reply = read_reply(format_calls(CALL, between, CALL))
    assert (reply.text, len(reply.calls), reply.findings) == (between, 2, [])


def test_markup_after_a_block_that_a_fence_leaves_open_is_prose():
    text = f"```\n<function_calls>\n{CALL}```\nThat is <b>all</b>."
    assert read_reply(text) == (text, [], [])


def test_a_prefix_that_is_no_namespace_stays_in_the_name():
    assert list_inputs(read_reply(format_invoke(arguments="<dc:title>x</dc:title>"))) == [
        {"dc:title": "x"}
    ]


@parametrize_cases(
    "text",
    {
        "prose": "Trains run hourly, as 1 < 2.",
        "mention": "I would use <function_calls> with an <invoke> in it.",
        "fence": f"Like so:\n```xml\n{format_calls(CALL)}\n```\nShall I?",
        "tildes": f"~~~\n{format_calls(CALL)}\n~~~",
        "inline code": f"Write `{format_calls(CALL)}` to call it.",
        "half a call in code": "It starts `<invoke><tool_name>act</tool_name><parameters>`.",
        "thinking": f"<thinking>Perhaps {CALL}</thinking>No need.",
        "think": f"<think>Perhaps\n{format_calls(CALL)}\n</think>No need.",
        "scratchpad": f"<scratchpad>{CALL}</scratchpad>",
    },
)
def test_quoted_or_mentioned_call_is_prose(text):
    assert read_reply(text) == (text, [], [])


def test_an_echoed_definition_is_prose_with_a_warning():
    reply = read_reply(format_definition())
    assert (reply.text, get_rule_names(reply.findings, "warning")) == (
        format_definition(),
        ["echoed-definition"],
    )


def test_a_real_call_follows_a_quoted_one():
    partial_call = "<invoke><tool_name>act</tool_name><parameters><v>…"
    reply = read_reply(
        f"<thinking>{partial_call}</thinking>\n```\n{CALL}```\n{format_calls(format_invoke(v='```'))}"
    )
    assert (list_inputs(reply), reply.findings) == ([{"v": "```"}], [])


def test_a_repeated_tag_makes_an_array():
    assert list_inputs(read_reply(format_invoke(arguments="<v>1</v><v>2</v>"), INTEGERS)) == [
        {"v": [1, 2]}
    ]
    rows = read_reply(
        format_invoke(arguments="<v>[1]</v><v>[2, 3]</v>"), {"type": "array", "items": INTEGERS}
    )
    assert list_inputs(rows) == [{"v": [[1], [2, 3]]}]


def test_an_unknown_argument_is_returned():
    assert list_inputs(read_reply(format_invoke(v="x", extra="5"))) == [{"v": "x", "extra": "5"}]


def test_imagined_results_end_the_reply():
    reply = read_reply(
        f"One.\n{format_calls(CALL)}\n{format_results(format_result())}\nIt is ok.\n{format_calls(CALL)}"
    )
    assert (reply.text, len(reply.calls)) == ("One.", 1)
    assert [(finding.rule, finding.severity, finding.line) for finding in reply.findings] == [
        ("imagined-results", "warning", 10)
    ]


@parametrize_cases(
    "hallucinated",
    {
        "after a marker": "Human: <function_results>41 kg</function_results>",
        "after prose": "The output:\n<function_result>\n41 kg\n</function_result>",
        "unclosed": "<function_results>\n41 kg",
    },
)
def test_no_call_follows_imagined_results_of_any_form(hallucinated):
    reply = read_reply(f"{format_calls(CALL)}\n\n{hallucinated}\n\n{format_calls(CALL)}")
    assert (len(reply.calls), get_rule_names(reply.findings)) == (1, ["imagined-results"])


def test_a_quote_that_is_only_mentioned_hides_nothing():
    assert list_inputs(read_reply(f"No `<thinking>` here.\n{CALL}\nNor `</thinking>`.")) == [
        {"v": "x"}
    ]


def test_results_may_be_native_blocks_but_no_images():
    write = migrate.Toolset([make_tool()]).write_results
    failed = {"name": "act", "status": "failed", "content": [{"type": "text", "text": "no"}]}
    assert write([failed]) == format_results("<error>\nno\n</error>\n")
    with pytest.raises(migrate.ConversionError, match="image"):
        write([("act", [{"type": "image", "source": {}}])])


def test_ids_are_unique_and_an_explicit_one_is_kept():
    call_with_id = CALL.replace("</invoke>", "<tool_id>c9</tool_id></invoke>")
    assert [
        call.id for call in read_reply(format_calls(CALL, call_with_id, call_with_id)).calls
    ] == [
        "toolu_01",
        "c9",
        "toolu_02",
    ]


def test_manual_tool_loop():
    toolset = migrate.Toolset([make_tool(v="integer")])
    first, second = toolset.read_reply(format_calls(format_invoke(v=1), format_invoke(v=2))).calls
    expected = format_results(format_result(output='{"n": 1}'), "<error>\nKeyError: 2\n</error>\n")
    assert toolset.write_results([(first, {"n": 1}), (second, KeyError(2))]) == expected
    failure = {"type": "tool_result", "name": "act", "content": "KeyError: 2", "is_error": True}
    assert toolset.write_results([migrate.Result("act", '{"n": 1}'), failure]) == expected
    assert toolset.write_prompt().endswith(toolset.write_prompt(instructions=False))
    assert migrate.to_json(toolset.write_prompt()).value == {"tools": [make_tool(v="integer")]}


def test_a_toolset_refuses_a_tool_that_it_cannot_describe():
    with pytest.raises(migrate.ConversionError, match="web_search"):
        migrate.Toolset([{"type": "web_search_20250305", "name": "web_search"}])


def test_a_toolset_and_its_replies_pickle():
    toolset = pickle.loads(pickle.dumps(migrate.Toolset([make_tool(v=INTEGERS)])))
    reply = toolset.read_reply(format_invoke(v="[1]", w="x") + format_invoke("fly"))
    assert pickle.loads(pickle.dumps(reply)) == reply
    assert list_inputs(reply)[0]["v"] == [1]


def test_each_reply_of_a_real_model_is_read_or_explained():
    for row in read_shared_records("local-model-replies.jsonl"):
        reply = migrate.Toolset(row["tools"]).read_reply(row["text"])
        if row["text"].startswith("<function_calls>"):
            assert (len(reply.calls), reply.findings) == (1, [])
        elif row["text"].startswith("<"):
            assert (reply.calls, bool(reply.findings)) == ([], True), row["text"]
        else:
            assert reply == (row["text"], [], [])
