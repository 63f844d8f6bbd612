"""False positives for the format are not edited, and those for documentation are converted."""

import json
import textwrap

import pytest
import yaml

from tests.support.builders import format_definition, format_parameter, make_tool, parametrize_cases
from tests.support.command import run_cli_in_process, snapshot_files, write_files

ACT = format_definition()
LEAK = {
    "type": "message",
    "role": "assistant",
    "stop_reason": "end_turn",
    "content": [{"type": "text", "text": '<invoke name="act">\n<parameter name="v">1</parameter>\n</invoke>'}],
}  # fmt: skip
WRAPPED = f"<function_calls>\n{LEAK['content'][0]['text']}\n</function_calls>"
REQUEST = {"tools": [make_tool(v="integer")], "messages": [{"role": "user", "content": "Go."}]}


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_and_snapshot(directory, name, content):
    before = snapshot_files(write_files(directory, {name: content}))
    assert run_cli_in_process("convert", ".", "--write", "--allow-dirty").status == 0
    return before, snapshot_files(directory)


def list_reported_rules():
    return [
        finding["rule"]
        for finding in json.loads(run_cli_in_process("check", "--format", "json").stdout)
    ]


@parametrize_cases(
    "content",
    {
        "a profile": "<report><function><function_name>main</function_name><time>3</time></function></report>",
        "a status": "<stats>\n  <function_results>ok</function_results>\n</stats>",
    },
)
def test_other_xml_is_neither_edited_nor_reported(tmp_path, content):
    before, after = write_and_snapshot(tmp_path, "a.xml", content)
    assert (after, list_reported_rules()) == (before, [])


@parametrize_cases(
    "record",
    {
        "a response alone": LEAK,
        "beside its native request": {
            "request": REQUEST,
            "response": LEAK | {"content": [{"type": "text", "text": WRAPPED}]},
        },
    },
)
def test_a_call_that_leaked_in_a_log_is_reported_and_not_made_a_call(tmp_path, record):
    before, after = write_and_snapshot(tmp_path, "log.jsonl", json.dumps(record))
    assert (after, list_reported_rules()) == (before, ["leaked-call"])


@parametrize_cases(
    "name, content",
    {
        "indented code in a text file": ("a.txt", f"Like so:\n\n{textwrap.indent(ACT, '    ')}\n"),
        "another vendor's settings": ("a.json", {"model": "gpt-4", "system": f"Hi.\n{ACT}"}),
        "a translated README": ("prompts/README_zh.md", f"Hi.\n{ACT}"),
        "an include of tools": ("a.j2", f"Hi.\n{ACT}\nBye.\n{{% include 'more_tools.j2' %}}"),
    },
)
def test_possible_non_prompt_is_not_edited(tmp_path, name, content):
    before, after = write_and_snapshot(tmp_path, name, content)
    assert after == before


@parametrize_cases(
    "name, content",
    {
        "a prompt about a changelog": ("prompts/changelog_writer.md", f"Hi.\n{ACT}"),
        "a persona": ("a.json", {"prompts": {"assistant": f"Hi.\n{ACT}"}}),
        "an include of rules": ("a.j2", f"{ACT}\nHi.\n{{% include 'rules.j2' %}}"),
        "a regular expression": (
            "a.txt",
            f"Hi.\n{format_definition('act', '', r'A year, [0-9]{4}.')}",
        ),
    },
)
def test_an_ordinary_prompt_is_converted(tmp_path, name, content):
    _, after = write_and_snapshot(tmp_path, name, content)
    assert b"<tool_description>" not in after[name]
    assert len(after) == 2


def test_a_quoted_definition_is_no_error(tmp_path):
    quoted = textwrap.indent(format_definition(parameters=format_parameter()), "> ")
    before, after = write_and_snapshot(tmp_path, "a.md", f"They wrote:\n\n{quoted}\n")
    assert (after, list_reported_rules()) == (before, ["inactive-definition"])


@pytest.mark.parametrize("header", ["|", "|+", "|-", ">", "|2"])
@pytest.mark.parametrize("last", ["", "\n\nBye."])
def test_a_yaml_block_may_end_the_file_with_no_line_break(tmp_path, header, last):
    content = f"system: {header}\n" + textwrap.indent(f"Hi.\n\n{ACT}{last}", "  ")
    _, after = write_and_snapshot(tmp_path, "a.yaml", content)
    assert yaml.safe_load(after["a.yaml"])["system"].split() == ["Hi.", *last.split()]


def test_the_start_of_a_tag_is_no_leaked_call(tmp_path):
    turns = [*REQUEST["messages"], {"role": "assistant", "content": "<functi"}]
    write_files(tmp_path, {"a.json": REQUEST | {"messages": turns}})
    assert list_reported_rules() == []
