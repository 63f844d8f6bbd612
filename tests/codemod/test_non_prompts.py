"""Text that only contains prompts is not edited, pooled or printed as one prompt."""

import pytest

from tests.support.builders import PROMPT, format_definition
from tests.support.command import run_cli_in_process, snapshot_files, write_files

SECRET = "hunter2"
FIND, DROP = (format_definition(name).replace("\n", "") for name in ("find", "drop"))


def list_tool_names(data):
    return [tool["name"] for tool in data["tools"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", f"<plans><free>Be kind. {FIND}</free><pro><tools>{DROP}</tools></pro></plans>"),
        ("a.md", f"| plan | text |\n|---|---|\n| free | Hi. {FIND} |\n| pro | Hi. {DROP} |\n"),
        ("a.txt", f"Subject: Help\nFrom: a@example.invalid\n\nThis fails:\n{DROP}\n"),
        ("a.txt", f"2026-01-01T12:00:00Z sent {PROMPT}"),
        ("a.json", {"id": 4, "details": f"This fails:\n{DROP}\nThanks"}),
        ("a.json", {"previous_versions": [{"prompt": PROMPT}]}),
        ("a.yaml", f"#@ if data.values.admin:\nprompt: |\n  Hi. {DROP}\n#@ end\n"),
    ],
)
def test_write_lists_the_file_and_changes_nothing(tmp_path, name, content):
    before = snapshot_files(write_files(tmp_path, {name: content}))
    result = run_cli_in_process("convert", ".", "--write", "--allow-dirty", cwd=tmp_path)
    assert (result.status, "by hand" in result.stderr, snapshot_files(tmp_path)) == (
        0,
        True,
        before,
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", {"system_text": f"Be brief.\n{FIND}"}),
        ("prompts.json", {"a": f"Be brief.\n{FIND}"}),
        ("a.json", {"a": f"You sell books.\n{FIND}"}),
        ("a.json", {"from": "system", "value": f"Be brief.\n{FIND}"}),
        ("a.xml", f"<prompt><a>Be brief. {FIND}</a><b>Be kind. {DROP}</b></prompt>"),
    ],
)
def test_write_edits_a_string_with_evidence_of_a_prompt(tmp_path, name, content):
    run_cli_in_process(
        "convert", ".", "--write", "--allow-dirty", cwd=write_files(tmp_path, {name: content})
    )
    assert "<tool_description>" not in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Dockerfile", f"FROM a\nARG {SECRET}\nCOPY <<E /p\nHi.\n{FIND}\nE\n"),
        ("prompt.bak", f"Log in with {SECRET}.\n{FIND}\n"),
        ("a.tpl", f"#!/bin/sh\nlogin {SECRET}\ncat <<E\nHi.\n{FIND}\nE\n"),
        ("a.txt", f"[db]\nlogin = {SECRET}\n[llm]\ntext = Hi. {FIND}\n"),
        ("a.txt", f"login: {SECRET}\ntext: |\n  Hi. {FIND}\n"),
        ("a.txt", f"login\ttext\n{SECRET}\tHi. {FIND}\n"),
        ("a.md", f"\n<!-- Licence -->\n---\nlogin: {SECRET}\n---\nHi.\n{FIND}\n"),
        ("a.md", f'{{\n"login": "{SECRET}"\n}}\nHi.\n{FIND}\n'),
        ("a.md", f"---\nlogin: {SECRET}\nretired: |\n  {DROP}\n---\nHi.\n{FIND}\n"),
    ],
)
def test_other_values_are_not_printed(tmp_path, name, content):
    result = run_cli_in_process("convert", name, cwd=write_files(tmp_path, {name: content}))
    assert (list_tool_names(result.json), SECRET in result.stdout) == (["find"], False)


@pytest.mark.parametrize("arguments", [["system_prompt"], ["a.bak", "--as", "prompt"]])
def test_unknown_extension_is_a_prompt_by_name_or_option(tmp_path, arguments):
    write_files(tmp_path, {arguments[0]: PROMPT})
    assert run_cli_in_process("convert", *arguments, cwd=tmp_path).json["system"] == "Be brief."


def test_python_source_is_decoded_by_its_coding_declaration(tmp_path):
    source = f"# coding: latin-1\nPROMPT = {format_definition('find', '', 'Café.')!r}\n"
    result = run_cli_in_process(
        "convert", "a.py", cwd=write_files(tmp_path, {"a.py": source.encode("latin-1")})
    )
    assert result.json["tools"][0]["description"] == "Café."
