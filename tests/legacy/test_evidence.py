"""XML data that shares the format's common words is neither reported nor edited."""

import json
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import migrate
from tests.support.builders import (
    ACT_DEFINITION,
    SKELETON,
    format_calls,
    format_invoke,
    format_result,
    format_results,
    make_assistant_message,
    make_user_message,
    parametrize_cases,
)
from tests.support.command import run_cli_in_process, snapshot_files, write_files

TYPED = "<parameters><parameter><name>threads</name><type>int</type></parameter></parameters>"
DRILL = "<tool><tool_name>drill</tool_name><description>Cordless, 18 V.</description></tool>"
STEP = DRILL.replace("</tool>", f"{TYPED}</tool>")
PLAIN_STEP = STEP.replace("tool_name", "name")
DOCUMENTED = ACT_DEFINITION.replace(">act<", ">drill<")
INVENTORY = f"<inventory>\n{DRILL}\n</inventory>"


def convert_in_place(directory, text, file_name="data.xml"):
    """Run `convert --write` on `text`, and return whether any file was changed or added."""
    before = snapshot_files(write_files(directory, {file_name: text}))
    run_cli_in_process("convert", file_name, "--write", "--allow-dirty", cwd=directory)
    return snapshot_files(directory) != before


def convert_to_tool_names(source):
    return [tool["name"] for tool in migrate.to_json(source).value.get("tools", ())]


@parametrize_cases(
    "text",
    {
        "inventory": INVENTORY,
        "inventory under the format's wrapper": f"<tools>{DRILL}</tools>",
        "inventory in a note": f"We own this.\n{INVENTORY}",
        "inventory with a stock sentence in a field": INVENTORY.replace(
            "\n", "<title>The following tools are available.</title>", 1
        ),
        "inventory with an id first": INVENTORY.replace("<tool>", "<tool><id>7</id>"),
        "inventory with untyped parameters": INVENTORY.replace(
            "</tool>", "<parameters><voltage>18</voltage></parameters></tool>"
        ),
        "inventory template": INVENTORY.replace("drill", "{{ tool.name }}"),
        "inventory in JSON": '<tools><tool>{"name": "drill", "price": 89}</tool></tools>',
        "usage counters": f"<tools>{DRILL}<tool_calls>3</tool_calls></tools>",
        "Galaxy": '<tool id="cat" name="Cat"><description>files</description>'
        '<inputs><param name="a" type="integer"/></inputs></tool>',
        "Maven toolchains": "<toolchains><toolchain><type>jdk</type></toolchain></toolchains>",
        "API reference": "<api><functions><function><name>open</name>"
        f"<description>Opens a file.</description>{TYPED}</function></functions></api>",
        "profile": "<profile><function><function_name>main</function_name><description>Entry."
        "</description><function_calls>12</function_calls></function></profile>",
        "test results": "<run><result><tool_name>lint</tool_name><stdout>ok</stdout></result></run>",
        "syntax tree": "<ast><function_call><name>f</name><arguments><a>1</a></arguments>"
        "</function_call></ast>",
        "SCXML": '<scxml><invoke name="ship"><parameter name="a">1</parameter></invoke></scxml>',
        "BPEL": '<process><invoke name="ship"><parameters><a>1</a></parameters></invoke></process>',
        "machining program": "<nc><tool_call><tool_name>T1</tool_name></tool_call></nc>",
    },
)
def test_data_gets_no_edit_and_no_finding(tmp_path, text):
    assert not convert_in_place(tmp_path, text)
    assert run_cli_in_process("check", "data.xml", "--format", "json", cwd=tmp_path).json == []
    assert migrate.to_json(text).value == {"system": text}


@parametrize_cases(
    "text",
    {
        "pipeline": f"<pipeline>{STEP}</pipeline>",
        "prose in a field": f"<pipeline><note>It runs at night.</note>{STEP}</pipeline>",
        "prolog": f"<!DOCTYPE pipeline>\n<!-- Do not edit. -->\n<pipeline>{STEP}</pipeline>",
        "template directives": f"{{% set a = 1 %}}\n## Our steps\n<pipeline>{STEP}</pipeline>",
        "truncated": f"<pipeline><note>It runs at night.</note>Step one {STEP}",
        "call of another vocabulary": f'<pipeline>{STEP}<invoke name="drill">'
        '<parameter name="threads">8</parameter></invoke></pipeline>',
        "the format's tag without parameters": INVENTORY.replace("tool>", "tool_description>"),
        "the documented shape in a registry": f"<registry>{DOCUMENTED}</registry>",
        "a registry with a note": f"<registry><note>Our tools.</note>{DOCUMENTED}</registry>",
        "plain tags after a title": f"Export of 3 May\n\n<crib>{PLAIN_STEP}</crib>",
        "plain tags after HTTP headers": f"HTTP/1.1 200 OK\nServer: a b\n\n<tools>{PLAIN_STEP}</tools>",
        "plain tags in a how-to": f"Copy this to the machine.\n\n<tools>{PLAIN_STEP}</tools>",
        "plain tags beside a stock sentence": "<shop><note>You have access to a set of tools.</note>"
        f"<tools>{PLAIN_STEP}</tools></shop>",
    },
)
def test_configuration_is_read_but_not_edited(tmp_path, text):
    assert convert_to_tool_names(text) == ["drill"]
    assert not convert_in_place(tmp_path, text)


@parametrize_cases(
    "text",
    {
        "prose and types": f"You run a workshop.\n<tools>{STEP}</tools>",
        "prose and a plain name": f"Be brief.\n<tools>{PLAIN_STEP}</tools>",
        "skeleton": f"<agent>Be brief.\n{SKELETON}\n{DRILL}</agent>",
        "call": f"<agent>Be brief.\n{DRILL}\n{format_calls(format_invoke('drill'))}</agent>",
        "stock sentence": f"Be brief.\n\nHere are the tools available:\n<tools>{DRILL}</tools>",
        "stock sentence in a field": "<agent><rules>You have access to a set of tools.</rules>"
        f"<tools>{STEP}</tools></agent>",
        "documented shape": f"<agent><role>You are a clerk.</role>{DOCUMENTED}</agent>",
    },
)
def test_a_prompt_with_evidence_is_edited(tmp_path, text):
    assert convert_in_place(tmp_path, text)
    assert "<description>" not in (tmp_path / "data.xml").read_text()
    [tool] = json.loads((tmp_path / "data.tools.json").read_text())["tools"]
    assert tool["name"] == "drill"


def test_results_under_a_foreign_root_are_not_edited(tmp_path):
    assert not convert_in_place(
        tmp_path, f'<run id="4">\n{format_results(format_result())}\n</run>'
    )


def test_data_in_a_file_of_unknown_kind_gets_no_finding(tmp_path):
    text = '<scxml><invoke name="ship"><parameter name="a">1</parameter></invoke></scxml>'
    write_files(tmp_path, {"order.scxml": text})
    assert run_cli_in_process("check", ".", "--format", "json", cwd=tmp_path).json == []


def test_an_inventory_in_a_prompt_stays_text():
    request = migrate.to_json(f"{SKELETON}\n<tools>{ACT_DEFINITION}</tools>\n\n{INVENTORY}").value
    assert (request["system"], [tool["name"] for tool in request["tools"]]) == (INVENTORY, ["act"])


@parametrize_cases(
    "request_fields, expected",
    {
        "nothing": ({}, []),
        "a stop sequence": ({"stop_sequences": ["</function_calls>"]}, ["drill"]),
        "a call": (
            {
                "messages": [
                    make_user_message("Go."),
                    make_assistant_message(format_calls(format_invoke("drill"))),
                ]
            },
            ["drill"],
        ),
    },
)
def test_a_request_supplies_evidence_for_its_system_text(request_fields, expected):
    assert (
        convert_to_tool_names(
            {"system": DRILL, "messages": [make_user_message("Go.")]} | request_fields
        )
        == expected
    )


def format_element(tag, attributes, children, separator):
    return f"<{tag}{attributes}>{separator.join(['', *children, ''])}</{tag}>"


WORDS = "tool tools function functions name parameters parameter result description type value"
TAGS = st.sampled_from(f"{WORDS} tool_name function_name arguments stdout error price".split())
ATTRIBUTES = st.sampled_from(["", "", ' name="saw"', ' name="saw" type="int"', ' id="7"'])
SEPARATORS = st.sampled_from(["", "\n", "\r\n  "])
VALUES = st.sampled_from(["saw", "int", "8", "It cuts wood.", "{name}", '{"name": "saw"}', ""])
FIELDS = st.recursive(
    st.builds(format_element, TAGS, ATTRIBUTES, st.tuples(VALUES), st.just("")),
    lambda inner: st.builds(format_element, TAGS, ATTRIBUTES, st.lists(inner), SEPARATORS),
    max_leaves=6,
)
# Random trees rarely have the shape of a definition, so these records start with it.
RECORDS = st.builds(
    lambda tag, name_tag, fields, separator: format_element(
        tag, "", [f"<{name_tag}>saw</{name_tag}>", *fields], separator
    ),
    st.sampled_from(["tool", "function", "result"]),
    st.sampled_from(["name", "tool_name", "function_name"]),
    st.tuples(
        st.sampled_from(["<description>It cuts.</description>", "<stdout>ok</stdout>"]),
        st.just(TYPED) | FIELDS,
    ),
    SEPARATORS,
)
DOCUMENTS = st.builds(
    format_element,
    st.sampled_from(["inventory", "pipeline", "tools", "functions", "results"]),
    ATTRIBUTES,
    st.lists(RECORDS | FIELDS, min_size=1, max_size=4),
    SEPARATORS,
)


@settings(max_examples=150)
@given(
    prolog=st.sampled_from(["", '<?xml version="1.0"?>\n', "<!-- Exported at night. -->\n"]),
    document=DOCUMENTS,
    file_name=st.sampled_from(["data.xml", "data.txt", "data.xml.j2"]),
)
def test_write_leaves_xml_data_byte_for_byte(prolog, document, file_name):
    with tempfile.TemporaryDirectory() as directory:
        assert not convert_in_place(Path(directory), f"{prolog}{document}\n", file_name)
