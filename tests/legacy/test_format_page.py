"""Each example in docs/format.md parses as documented."""

import json
import re
from pathlib import Path

import pytest

import migrate
from migrate.legacy.parse.calls.foreign_dialects import find_foreign_calls
from tests.support.builders import (
    format_calls,
    format_definition,
    format_invoke,
    get_rule_names,
    make_tool,
)

PAGE = (Path(__file__).parents[2] / "docs" / "format.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"(?ms)^#+ ([^\n]+)\n(.*?)(?=^#|\Z)", PAGE))
WEIGH = make_tool("weigh", hive="integer") | {"description": "Reads a scale."}


def parametrize_examples(heading, pattern=r"(?m)\| `(<.*)` \|$"):
    examples = re.findall(pattern, SECTIONS[heading])
    assert examples, heading
    return pytest.mark.parametrize("example", examples)


@parametrize_examples("Definitions", r"(?s)```xml\n(.*?)```")
def test_definition_converts(example):
    assert migrate.to_json(example).value == {"tools": [WEIGH]}


@parametrize_examples("Definitions")
def test_parameter_list_converts(example):
    source = format_definition("weigh", description="Reads a scale.")
    source = source.replace("<parameters>\n</parameters>", example)
    assert migrate.to_json(source).value == {"tools": [WEIGH]}


@parametrize_examples("The fields of a parameter", r"\| `(<.*)` \| `(\{.*)` \|")
def test_parameter_fields_convert(example):
    fields, schema = example
    source = format_definition(parameters=f"<parameter><name>v</name>{fields}</parameter>")
    [converted] = migrate.to_json(source).value["tools"]
    assert converted["input_schema"]["properties"] == {"v": json.loads(schema)}


@parametrize_examples("Calls")
def test_call_parses(example):
    reply = migrate.Toolset([WEIGH]).read_reply(example)
    assert ([call.input for call in reply.calls], reply.findings) == ([{"hive": 7}], [])


@parametrize_examples("The text of an element")
def test_malformed_call_is_an_error(example):
    toolset = migrate.Toolset([make_tool("weigh", hive="string", unit="string")])
    reply = toolset.read_reply(format_invoke("weigh", example))
    assert (reply.calls, len(get_rule_names(reply.findings, "error"))) == ([], 1)


@parametrize_examples("Results")
def test_result_converts(example):
    source = format_calls(format_invoke("weigh", hive=7)) + example
    [result_block] = migrate.to_json(source, tools=[WEIGH]).value["messages"][1]["content"]
    assert (result_block["content"], result_block.get("is_error", False)) == (
        "41 kg",
        "<error>" in example,
    )


@parametrize_examples("What is not read")
def test_foreign_dialect_is_detected_but_not_converted(example):
    assert [call.tool for call in find_foreign_calls(example)] == ["weigh"]
    assert migrate.to_json(example).value == {"system": example}
