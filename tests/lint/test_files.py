"""Tests that discovered files, named files and the library give the same findings."""

import json

import migrate
from tests.lint.check_command import list_file_rules, run_check
from tests.support.builders import (
    PROMPT,
    make_assistant_message,
    make_tool,
    make_tool_use,
    make_user_message,
    parametrize_cases,
)
from tests.support.command import write_files

HERMES = '<tool_call>{"name": "find", "arguments": {}}</tool_call>'
SYSTEM_FIRST = [{"role": "system", "content": "Be brief."}, make_user_message("")]
MCP_TOOL = {"name": "a", "description": "A.", "inputSchema": {"type": "object"}}
FUNCTION = {"type": "function", "function": {"name": "a"}}


@parametrize_cases(
    "source, expected",
    {
        "lone block": (make_tool_use("a:b"), ["invalid-call", "pending-call"]),
        "no tools": (
            {"model": "claude-2.1", "messages": [make_user_message("")]},
            ["blank-text", "retired-model"],
        ),
        "Bedrock": ({"anthropic_version": "a", "messages": SYSTEM_FIRST[:1]}, ["system-message"]),
        "no messages": ({"model": "claude-opus-5", "messages": []}, ["message-count"]),
        "no schema": (
            {"tools": [{"name": "a"}], "messages": [make_user_message("Hi")]},
            ["schema-root"],
        ),
        "MCP's key": ({"tools": [MCP_TOOL]}, ["schema-root"]),
        "list with MCP's key": ([MCP_TOOL], ["schema-root"]),
        "MCP server's list": ({"tools": [MCP_TOOL | {"annotations": {}}]}, []),
        "another model": ({"model": "local-7b", "max_tokens": 9, "messages": SYSTEM_FIRST}, []),
        "chat with no model": ({"max_tokens": 9, "messages": SYSTEM_FIRST}, []),
        "chat through a gateway": (
            {"model": "anthropic/claude-opus-5", "max_tokens": 9, "messages": SYSTEM_FIRST},
            [],
        ),
        "functions through a gateway": (
            {
                "model": "anthropic/claude-opus-5",
                "tools": [FUNCTION],
                "messages": [make_user_message("Hi")],
            },
            [],
        ),
        "legacy use for another vendor": (
            {
                "model": "gpt-4o",
                "messages": [{"role": "system", "content": PROMPT}, make_user_message("")],
            },
            ["legacy-definition"],
        ),
        "another dialect": (
            {
                "messages": [
                    make_user_message("Hi"),
                    make_assistant_message(HERMES),
                    make_assistant_message(HERMES),
                ]
            },
            ["other-dialect"],
        ),
    },
)
def test_the_library_and_the_command_agree(tmp_path, source, expected):
    write_files(
        tmp_path, {"a.json": source, "b.yaml": json.dumps(source), "c.jsonl": json.dumps(source)}
    )
    assert sorted(finding.rule for finding in migrate.check(source)) == expected
    names = ["a.json", "b.yaml", "c.jsonl"]
    in_files = [(name, rule) for name in names for rule in expected]
    assert sorted(list_file_rules(run_check(tmp_path))) == in_files
    assert sorted(list_file_rules(run_check(tmp_path, *names))) == in_files


@parametrize_cases(
    "name, content, expected, skipped",
    {
        "UTF-16 with no BOM": ("a.txt", PROMPT.encode("utf-16-le"), ["unreadable-file"], 0),
        "Latin-1 prompt": ("a.txt", f"é{PROMPT}".encode("latin-1"), ["unreadable-file"], 0),
        "Latin-1 program": ("a.py", b"# \xe9\nmax_tokens = 5\n", [], 1),
        "Latin-1 API call": ("a.py", b"# \xe9\nclient.messages.create()", ["unchecked-file"], 1),
        "Latin-1 framework": ("a.js", b"// \xe9\nnew ChatAnthropicTools()", ["unchecked-file"], 1),
        "Latin-1 unrelated code": ("a.js", b"// \xe9\nnew Map()", [], 1),
        "truncated notebook": (
            "a.ipynb",
            '{"cells": ["client.messages.create(',
            ["unchecked-file"],
            1,
        ),
        "Latin-1 tools": ("a.yaml", b"# \xe9\ninput_schema: {}\n", ["unchecked-file"], 1),
        "binary": ("a.so", b"\x7fELF\0\xff function_name> input_schema", [], 1),
        "settings with comments": ("a.json", '// Hi\n{"max_tokens": 5}', [], 1),
        "truncated legacy request": (
            "a.json",
            json.dumps({"system": PROMPT})[:-1],
            ["invalid-syntax"],
            0,
        ),
        "truncated native request": ("a.json", json.dumps(make_tool())[:-1], ["unchecked-file"], 1),
        "truncated tools file": ("a.tools.json", '{"tools": [{"na', ["invalid-syntax"], 0),
        "empty file": ("a.json", "", [], 1),
        "empty tools file": ("a.tools.json", "", ["invalid-syntax"], 0),
        "tools file with no schema": (
            "a.tools.json",
            {"tools": [{"name": "a"}]},
            ["schema-root"],
            0,
        ),
        "truncated line": (
            "a.jsonl",
            json.dumps(make_tool("a.b")) + '\n{"max_tokens',
            ["tool-name"],
            1,
        ),
        "unrelated tools key": ("a.yaml", "tools:\n- name: hammer\n  description: Heavy.", [], 0),
        "an operation of OpenAPI": (
            "a.json",
            {"name": "a", "description": "tool_use", "parameters": [{"name": "b"}]},
            [],
            0,
        ),
        "another kind of schema": ("a.json", {"name": "a", "input_schema": "in.json"}, [], 0),
        "prompt under a request's key": (
            "a.json",
            {"messages": {"a": PROMPT}},
            ["legacy-definition"],
            0,
        ),
        "dialect in a text": ("a.md", f"Human: Hi\n\nAssistant: {HERMES}", ["other-dialect"], 0),
        "dialect in data": ("a.json", [{"from": "gpt", "value": HERMES}], ["other-dialect"], 0),
        "escaped letters": (
            "a.json",
            json.dumps(make_tool("a.b")).replace("_", "\\u005f"),
            ["tool-name"],
            0,
        ),
        "escaped letters in YAML": (
            "a.yaml",
            json.dumps(make_tool("a.b")).replace("_", "\\x5f"),
            ["tool-name"],
            0,
        ),
        "lines broken inside words": (
            "a.yaml",
            "a: " + json.dumps(PROMPT).replace("_", "_\\\n  "),
            ["legacy-definition"],
            0,
        ),
        "deep JSON": ("a.json", '{"a": [' * 101 + "]}" * 101, ["limit-exceeded"], 0),
        "deep line": ("a.jsonl", "[]\n" + "[" * 9000 + "]" * 9000, ["limit-exceeded"], 0),
        "deep notebook": ("a.ipynb", "[" * 9000 + "]" * 9000, ["limit-exceeded"], 0),
        "deep brackets in YAML": ("a.yaml", "a: " + "{a: " * 9000, ["limit-exceeded"], 0),
        "deep dashes": ("a.yaml", "- " * 201 + "a", ["limit-exceeded"], 0),
        "deep indentation": (
            "a.yaml",
            "".join(f"{' ' * n}a:\n" for n in range(201)),
            ["limit-exceeded"],
            0,
        ),
        "aliases that expand": (
            "a.yaml",
            "- &0 x\n" + "".join(f"- &{n + 1} [*{n}, *{n}]\n" for n in range(40)),
            ["limit-exceeded"],
            0,
        ),
        "just within the depth": ("a.json", "[" * 200 + "]" * 200, [], 0),
        "YAML's numbers and booleans": (
            "a.yaml",
            "name: a\ndescription: A\ninput_schema:\n  type: object\n  additionalProperties: no\n"
            "  properties: {n: {minimum: 1e-3, maximum: 0x10, multipleOf: .5, maxItems: 1_000}}",
            [],
            0,
        ),
    },
)
def test_discovered_and_named_files_have_same_findings(tmp_path, name, content, expected, skipped):
    write_files(tmp_path, {name: content})
    for arguments in ((), (name,), (name, "--force-exclude")):
        outcome = run_check(tmp_path, *arguments)
        assert list_file_rules(outcome) == [(name, rule) for rule in expected]
        assert f"1 file seen, {skipped} skipped" in outcome.stderr


@parametrize_cases(
    "name, start, expected",
    {
        "data": ("a.json", b"[", ["limit-exceeded"]),
        "text": ("a.log", b"Hi" * 2**16, ["limit-exceeded"]),
        "binary": ("a.bin", b"", []),
        "video with a program's extension": ("a.ts", b"", []),
        "binary with a prompt in it": ("a.bin", PROMPT.encode(), ["limit-exceeded"]),
    },
)
def test_a_file_that_is_too_large_is_refused_unless_it_is_an_asset(tmp_path, name, start, expected):
    with (tmp_path / name).open("wb") as file:
        file.write(start)
        file.truncate(257 * 2**20)
    for arguments in ((), (name,)):
        assert list_file_rules(run_check(tmp_path, *arguments)) == [
            (name, rule) for rule in expected
        ]


@parametrize_cases(
    "name, content",
    {
        "text": ("a.txt", "Put calls in function_calls tags."),
        "string in YAML": ("a.yaml", "prompt: Put calls in function_calls tags."),
    },
)
def test_prose_about_the_syntax_is_reported_once_a_prompt_is_migrated(tmp_path, name, content):
    assert run_check(write_files(tmp_path, {name: content})).json == []
    write_files(tmp_path, {"a.tools.json": {"tools": [make_tool()]}})
    assert list_file_rules(run_check(tmp_path)) == [(name, "syntax-in-prose")]


def test_a_templates_stop_sequence_may_be_in_the_data_around_it(tmp_path):
    template = json.dumps({"system": PROMPT, "messages": [make_user_message("$question$")]})
    write_files(tmp_path, {"a.json": {"template": template, "stops": ["</invoke>"]}})
    write_files(tmp_path, {"b.json": {"template": template}})
    assert list_file_rules(run_check(tmp_path, "--allow-legacy")) == [
        ("b.json", "missing-stop-sequence")
    ]
