"""`--write` edits prompts, lists files that only quote one, and prints a summary."""

import json
import os
import re
import sys

import pytest

from tests.support.builders import (
    ACT_DEFINITION,
    LEGACY_REQUEST,
    NATIVE_REQUEST,
    PROMPT,
    SKELETON,
    TOOLS,
    format_calls,
    format_definition,
    format_invoke,
    make_tool_use,
    parametrize_cases,
)
from tests.support.command import commit_all, run_cli, run_git, snapshot_files, write_files

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
ONE_LINE = "".join(ACT_DEFINITION.splitlines())
NOT_PROMPTS = {
    "README.md": PROMPT,
    "Readme.zh-CN.txt": PROMPT,
    "HISTORY.md": PROMPT,
    "docs/guide/a.md": PROMPT,
    "src/__tests__/a.txt": PROMPT,
    "Shop.Tests/a.txt": PROMPT,
    "cassettes/a.yaml": f"body: {json.dumps(json.dumps(LEGACY_REQUEST))}\n",
    "test_agent.py": f"P = {PROMPT!r}",
    "agent.approved.txt": PROMPT,
    "LISEZMOI.md": PROMPT,
    "CLAUDE.md": PROMPT,
    "expected_prompt.txt": PROMPT,
    "vendor/lib/a.txt": PROMPT,
    "dump.txt": f"12:00:00 DEBUG prompt='Hi.\\n{ONE_LINE}'\n",
    "fenced.txt": f"It was:\n```\n{ACT_DEFINITION}\n```\n",
    "inline.md": f"Write `{ONE_LINE}` there.\n",
    "pre.md": f"It was:\n<pre>\n{ACT_DEFINITION}\n</pre>\n",
    "quoted.md": "They wrote:\n\n" + "".join(f"> {line}\n" for line in ACT_DEFINITION.splitlines()),
    "marked.yaml": f"# tool-migrate: ignore-file\nprompt: {json.dumps(PROMPT)}\n",
}
PROMPTS = {
    "history.txt": PROMPT,
    "claude.md": PROMPT,
    "unexpected.gotmpl": PROMPT,
    "testimonials/a.txt": PROMPT,
    "nested.md": "Be brief.\n\n<tools>\n\n"
    + "".join(f"    {line}\n" for line in ACT_DEFINITION.splitlines()),
    "shows.md": f"Be brief.\n\n```xml\n{SKELETON}\n```\n\n{ACT_DEFINITION}\n",
}


PASTED = f"Why does this fail?\n{ACT_DEFINITION}"
TURNS = {
    "sharegpt": {"chat": [{"from": "system", "value": PROMPT}, {"from": "human", "value": PASTED}]},
    "cohere": {"preamble": PROMPT, "chat_history": [{"role": "USER", "message": PASTED}]},
    "langchain": [{"type": "human", "data": {"content": PASTED}}],
    "parts": [{"author": "user", "parts": [PASTED]}],
}
LOOKALIKES = {
    "ticket": [{"author": "eve", "body": PASTED}],
    "pair": {"system_prompt": PROMPT, "user_message": PASTED},
    "assertion": {"tests": [{"assert": [{"type": "equals", "value": PROMPT}]}]},
    "openapi": {"paths": {"/a": {"example": PROMPT}}},
    "workflow": {"steps": [{"run": f"cat <<END\n{PROMPT}END\n"}]},
    "program": {"data": {"app.py": f'P = """{PROMPT}"""'}},
    "help": {"help": f"Like so:\n```xml\n{ACT_DEFINITION}\n```\n"},
    "ollama": {"model": "llama3", "system": PROMPT, "prompt": "Hi"},
}
PROMPT_STRINGS = {
    "agent": {"role": "assistant", "author": "eve", "prompt": PROMPT},
    "template": {"name": "a", "body": PROMPT},
    "system turn": [{"from": "system", "value": PROMPT}],
    "user prompt": {"test": {"user_prompt": PROMPT}},
    "file": {"data": {"agent.txt": PROMPT}},
    "settings": {"model": "claude-2.1", "system": PROMPT, "prompt": "Answer {question}"},
}


def run_write(directory, *paths):
    return run_cli(
        "convert", *(paths or "."), "--write", "--allow-dirty", "--report", "json", cwd=directory
    )


def get_statuses(result):
    return {file["path"]: file["status"] for file in result.json["files"]}


def format_recording_line(request, response, status=200):
    line = {"version": 1, "route": "/v1/messages", "status": status, "request": request}
    return json.dumps(line | {"response": response}) + "\n"


def test_documentation_and_test_data_are_listed_and_prompts_are_edited(tmp_path):
    directory = write_files(tmp_path / "tests" / "project", NOT_PROMPTS | PROMPTS)
    result = run_write(directory)
    assert get_statuses(result) == dict.fromkeys(NOT_PROMPTS, "left") | dict.fromkeys(
        PROMPTS, "converted"
    )
    after = snapshot_files(directory)
    assert {name: after[name].decode() for name in NOT_PROMPTS} == NOT_PROMPTS
    assert len(after) == len(NOT_PROMPTS) + 2 * len(PROMPTS)


@pytest.mark.parametrize("named", [False, True], ids=["found", "named"])
def test_only_the_strings_that_are_prompts_are_edited(tmp_path, named):
    strings = TURNS | LOOKALIKES | PROMPT_STRINGS
    before = snapshot_files(
        write_files(tmp_path, {f"{name}.json": {"a": strings[name]} for name in strings})
    )
    result, after = run_write(tmp_path, *(before if named else ())), snapshot_files(tmp_path)
    for name in strings:
        is_edited = name in PROMPT_STRINGS or (named and name in LOOKALIKES)
        assert get_statuses(result)[f"{name}.json"] == ("converted" if is_edited else "left"), name
        assert (after[f"{name}.json"] != before[f"{name}.json"]) == is_edited, name
        assert (f"{name}.tools.json" in after) == is_edited, name
    settings = PROMPT_STRINGS["settings"] | {"system": "Be brief.\n"}
    assert json.loads(after["settings.json"]) == {"a": settings}


@parametrize_cases(
    "template, are_separate",
    {
        "elements": (
            "<agent id='a'>You help.\n%s\n</agent>\n<agent id='b'>You rule.\n%s\n</agent>",
            True,
        ),
        "lists": ("Help.\n<tools>%s</tools>\n\nYou are the admin.\n<tools>%s</tools>", True),
        "titles": ("# Public\n\n%s\n\n# Admin\n\n%s", True),
        "one list": ("Help.\n<tools>%s\nOnly <b>rarely</b>:\n%s</tools>", False),
        "a wrapper each": ("Help.\n<item>%s</item>\n<item>%s</item>", False),
    },
)
def test_summary_lists_the_tools_of_each_agent_in_one_text(tmp_path, template, are_separate):
    write_files(
        tmp_path, {"a.txt": template % (format_definition("faq"), format_definition("drop"))}
    )
    stderr = run_cli("convert", ".", "--write", "--allow-dirty", cwd=tmp_path).stderr
    assert re.findall(r"this text had only (\w+)", stderr) == (
        ["faq", "drop"] if are_separate else []
    )
    assert ("pass the tools beside it" in stderr) != are_separate


def test_naming_a_file_overrides_all_but_ignore_file(tmp_path):
    names = ["README.md", "docs/guide/a.md", "fenced.txt", "marked.yaml"]
    result = run_write(write_files(tmp_path, NOT_PROMPTS), *names)
    assert list(get_statuses(result).values()) == ["converted"] * 3 + ["left"]


def test_ancestors_of_the_searched_directory_are_not_classified(tmp_path):
    write_files(tmp_path, {"tests/project/a.txt": PROMPT, "docs/a.txt": PROMPT})
    result = run_write(tmp_path, "tests/project", "docs")
    assert get_statuses(result) == {"tests/project/a.txt": "converted", "docs/a.txt": "left"}


def test_git_ignored_files_are_listed(tmp_path):
    directory = commit_all(
        write_files(tmp_path, {".gitignore": "old.txt", "old.txt": PROMPT, "a.txt": PROMPT})
    )
    write_files(directory, {".git/mine": "*.json"})
    run_git(directory, "config", "core.excludesFile", ".git/mine")
    result = run_write(directory)
    assert get_statuses(result) == {"a.txt": "converted", "old.txt": "left"}
    assert "git ignores a.tools.json" in result.json["files"][0]["by_hand"][0]["message"]


@POSIX
def test_a_link_to_a_prompt_elsewhere_is_listed(tmp_path):
    targets = {"in/a.txt": PROMPT, "in/README.md": PROMPT, "out.txt": PROMPT, "plain.txt": "Hi."}
    write_files(tmp_path, targets)
    for number, target in enumerate([*targets, "missing.txt"]):
        (tmp_path / "in" / f"{number}.txt").symlink_to(tmp_path / target)
    result = run_write(tmp_path / "in")
    assert get_statuses(result) == {"a.txt": "converted", "README.md": "left", "2.txt": "left"}
    assert (tmp_path / "out.txt").read_text() == PROMPT


def test_record_is_converted_atomically(tmp_path):
    partial = (
        f"system: {json.dumps(PROMPT)}\nreply: {json.dumps(format_calls(format_invoke()))}\n---\n"
    )
    other = json.dumps(f"Hi.\n\n{format_definition('other')}\n")
    run_write(write_files(tmp_path, {"a.yaml": f"{partial}prompt: {other}\n"}))
    after = snapshot_files(tmp_path)
    assert after["a.yaml"].decode() == f'{partial}prompt: "Hi.\\n"\n'
    assert [tool["name"] for tool in json.loads(after["a.tools.json"])["tools"]] == ["other"]


@parametrize_cases(
    "legacy, native",
    {
        "tools": (
            [{"name": "act", "description": "Acts.", "parameters": [{"name": "v", "type": "int"}]}],
            TOOLS["tools"],
        ),
        "one tool": (
            {"name": "act", "description": "Acts.", "parameters": [{"name": "v", "type": "int"}]},
            TOOLS["tools"][0],
        ),
        "messages": (
            [{"role": "assistant", "content": format_calls(format_invoke(v=7))}],
            [{"role": "assistant", "content": [make_tool_use(v="7")]}],
        ),
        "message": (
            {"id": 1, "role": "assistant", "content": format_calls(format_invoke(v=7))},
            {"id": 1, "role": "assistant", "content": [make_tool_use(v="7")]},
        ),
        "a chat template": (
            [{"role": "system", "content": PROMPT}],
            [{"role": "system", "content": "Be brief.\n"}],
        ),
    },
)
def test_a_part_of_a_request_keeps_its_form(tmp_path, legacy, native):
    run_write(write_files(tmp_path, {"a.json": legacy}), "a.json")
    assert json.loads((tmp_path / "a.json").read_text()) == native


def test_a_recording_is_read_and_never_edited(tmp_path):
    reply = {
        "type": "message",
        "role": "assistant",
        "content": format_calls(format_invoke(v=8)),
        "usage": {},
    }
    other = {"model": "m", "system": f"Hi.\n\n{format_definition('other')}", "messages": []}
    failure = {"error": {"message": format_definition("of_an_error")}}
    recording = format_recording_line(LEGACY_REQUEST, reply) * 2 + format_recording_line(
        other, failure, 400
    )
    before = snapshot_files(write_files(tmp_path, {"a.jsonl": recording}))
    assert (get_statuses(run_write(tmp_path)), snapshot_files(tmp_path)) == (
        {"a.jsonl": "left"},
        before,
    )
    tools = run_cli("convert", "a.jsonl", "--only", "tools", cwd=tmp_path).json["tools"]
    assert [tool["name"] for tool in tools] == ["act", "other"]
    first = json.loads(run_cli("convert", "a.jsonl", cwd=tmp_path).stdout.splitlines()[0])
    assert first["request"] == NATIVE_REQUEST
    assert first["response"] == reply | {"content": [make_tool_use(v=8)]}


@POSIX
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
@pytest.mark.parametrize("cause", ["read-only", "hard link"])
def test_a_protected_or_linked_file_is_refused(tmp_path, name, cause):
    content = PROMPT if name == "a.txt" else json.dumps({"prompt": PROMPT})
    before = snapshot_files(write_files(tmp_path / "in", {name: content}))
    if cause == "read-only":
        (tmp_path / "in" / name).chmod(0o444)
    else:
        os.link(tmp_path / "in" / name, tmp_path / "other")
    result = run_write(tmp_path / "in")
    assert (result.status, cause in result.stdout, snapshot_files(tmp_path / "in")) == (
        1,
        True,
        before,
    )


def test_summary_counts_distinct_tools_and_lists_exact_tools_files(tmp_path):
    files = {
        "a.txt": PROMPT,
        "b.json": {"prompts": {"one": PROMPT, "two": f"Hi.\n\n{format_definition('other')}"}},
        "c.py": f"UNUSED = {ACT_DEFINITION!r}",
        "d.jsonl": f"{json.dumps(LEGACY_REQUEST)}\n" * 3,
    }
    stderr = run_cli(
        "convert", ".", "--write", "--allow-dirty", cwd=write_files(tmp_path, files)
    ).stderr
    assert "Converted 3 files, added 4 new files. In all: 2 tools, 3 calls, 3 results." in stderr
    exact_section, extracted_section = stderr.split("pass the tools beside it")[1].split(
        "only its own"
    )
    assert re.findall(r"\S+ (?:\([\w.]+\): )?\S+\.tools\.json", exact_section) == [
        "a.txt: a.tools.json",
        "b.json (prompts.one): b.one.tools.json",
        "b.json (prompts.two): b.two.tools.json",
    ]
    assert "c.tools.json" in extracted_section


def test_summary_reports_that_no_source_changed(tmp_path):
    result = run_cli(
        "convert", ".", "--write", cwd=write_files(tmp_path, {"a.py": f"P = {PROMPT!r}"})
    )
    assert "Changed no source file, added 1 new file." in result.stderr
