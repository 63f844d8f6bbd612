"""`--write` leaves data as it is, and changes only the text of a chat template."""

import json
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.builders import (
    ACT_DEFINITION,
    PROMPT,
    format_calls,
    format_definition,
    format_invoke,
    parametrize_cases,
)
from tests.support.command import run_cli_in_process, snapshot_files, write_files

OTHER = f"Hi.\n\n{format_definition('other')}\n"
DUMPERS = {"a.json": json.dumps, "a.yaml": lambda data: yaml.safe_dump(data, sort_keys=False)}
WORDS = st.sampled_from(["tool", "tools", "function", "name", "parameters", "result", "tool_name"])
PROPERTY = settings(max_examples=40, derandomize=True, deadline=None)


def convert_in_place(directory, files, *arguments):
    write_files(directory, files)
    command = ("convert", *(arguments or "."), "--write", "--allow-dirty", "--report", "json")
    [record] = run_cli_in_process(*command, cwd=directory).json["files"] or [None]
    return record, {name: content.decode() for name, content in snapshot_files(directory).items()}


def list_tool_names(files):
    return {
        name: [tool["name"] for tool in json.loads(content)["tools"]]
        for name, content in files.items()
        if name.endswith(".tools.json")
    }


ELEMENTS = st.recursive(
    st.sampled_from(["Drill", "3", ""]),
    lambda inner: st.builds(
        "<{0}>{1}</{0}>".format, WORDS, st.lists(inner, max_size=3).map("".join)
    ),
    max_leaves=6,
)
DATA = st.recursive(
    WORDS | ELEMENTS | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=10,
)


@PROPERTY
@given(name=st.sampled_from(list(DUMPERS)), data=DATA, is_named=st.booleans())
def test_data_with_the_words_of_the_format_is_not_changed(name, data, is_named):
    files = {name: DUMPERS[name](data)}
    with tempfile.TemporaryDirectory() as directory:
        assert convert_in_place(Path(directory), files, name if is_named else ".")[1] == files


def erase_texts(value, key=None):
    if isinstance(value, dict):
        return [(key, erase_texts(member, key)) for key, member in value.items()]
    if isinstance(value, list):
        return [erase_texts(item) for item in value]
    return None if key in ("content", "text") else value


@st.composite
def create_chat_templates(draw):
    def create_message(role, text):
        content = draw(st.sampled_from([text, [{"type": "text", "text": text}]]))
        extra = draw(st.sampled_from([{}, {}, {"input_variables": ["q"]}, {"name": "a"}]))
        return {"role": role, "content": content} | extra

    turns = st.tuples(st.sampled_from(["user", "assistant"]), st.sampled_from(["{{q}}", "Hi."]))
    messages = [
        create_message(*turn) for turn in [("system", PROMPT), *draw(st.lists(turns, max_size=3))]
    ]
    template = {"name": "a", "model": "claude-sonnet-5-6", "messages": messages}
    return draw(st.sampled_from([messages, template, {"prompt": messages}, {"a": [template]}]))


@PROPERTY
@given(name=st.sampled_from(list(DUMPERS)), template=create_chat_templates())
def test_a_chat_template_keeps_its_keys_and_roles(name, template):
    with tempfile.TemporaryDirectory() as directory:
        _, after = convert_in_place(Path(directory), {name: DUMPERS[name](template)})
    assert erase_texts(yaml.safe_load(after[name])) == erase_texts(template)
    assert ("tool_description" in after[name], "Be brief." in after[name]) == (False, True)
    assert list_tool_names(after) == {"a.tools.json": ["act"]}


@parametrize_cases(
    "template",
    {
        "Prompty": "---\nname: a\n---\nsystem:\n%s\nuser:\n{{q}}\n",
        "Dotprompt": '---\nmodel: a\n---\n{{role "system"}}\n%s\n{{role "user"}}\n{{q}}\n',
        "Humanloop": "---\nmodel: a\n---\n<system>\n%s\n</system>\n<user>\n{{q}}\n</user>\n",
        "Semantic Kernel": '<message role="system">\n%s\n</message>\n<message role="user">{{$q}}</message>',
    },
)
def test_a_template_with_role_markers_is_not_printed_as_one_prompt(tmp_path, template):
    write_files(tmp_path, {"a.prompt": template % PROMPT})
    assert list(run_cli_in_process("convert", "a.prompt", cwd=tmp_path).json) == ["tools"]
    _, after = convert_in_place(tmp_path, {})
    assert [word for word in after["a.prompt"].split() if word != "act"] == (
        template % "Be brief."
    ).split()


QUESTION = {"role": "user", "content": "Go."}
CALL = {"role": "assistant", "content": format_calls(format_invoke(v=7))}


@parametrize_cases(
    "name, content",
    {
        "a key that the API lacks": (
            "a.json",
            {"messages": [{"role": "system", "content": PROMPT, "id": 1}, QUESTION, CALL]},
        ),
        "enabled": ("a.json", {"a": {"enabled": False, "b": {"prompt": PROMPT}}}),
        "isActive": ("a.json", {"isActive": "no", "prompt": PROMPT}),
        "a status": ("a.json", {"status": "disabled", "prompt": PROMPT}),
        "a section": ("a.json", {"disabled_tools": [ACT_DEFINITION]}),
        "a message": ("a.json", [{"role": "system", "content": PROMPT, "disabled": True}]),
        "an attribute": ("a.xml", f'Hi.\n<group enabled="false">\n{ACT_DEFINITION}\n</group>\n'),
        "a pair of role and text": ("a.json", [["system", "Hi."], ["human", PROMPT]]),
        "too many sets": (
            "a.json",
            [f"You.\n{format_definition(f't{index}')}" for index in range(51)],
        ),
        "too many sets in lines": (
            "a.jsonl",
            "".join(
                json.dumps({"p": f"You.\n{format_definition(f't{index}')}"}) + "\n"
                for index in range(51)
            ),
        ),
    },
)
def test_blocked_file_is_unchanged_and_listed(tmp_path, name, content):
    before = snapshot_files(write_files(tmp_path, {name: content}))
    record, _ = convert_in_place(tmp_path, {})
    assert (record["status"], snapshot_files(tmp_path)) == ("left", before)


@pytest.mark.parametrize("flags", [{"enabled": True}, {"cache_enabled": False}, {"status": 0}])
def test_an_unrelated_flag_does_not_disable_a_prompt(tmp_path, flags):
    _, after = convert_in_place(tmp_path, {"a.json": flags | {"prompt": PROMPT}})
    assert list_tool_names(after) == {"a.tools.json": ["act"]}


@parametrize_cases(
    "data, expected",
    {
        "one set": ({"a": PROMPT, "b": PROMPT}, {"": [["a"], ["b"]]}),
        "a common prefix": (
            {"t": {"free": {"p": PROMPT}, "paid": {"p": OTHER}}},
            {".free": [["t", "free", "p"]], ".paid": [["t", "paid", "p"]]},
        ),
        "two levels": (
            {"a": {"en": PROMPT, "de": OTHER}, "b": {"en": PROMPT}},
            {".a.en": [["a", "en"], ["b", "en"]], ".a.de": [["a", "de"]]},
        ),
        "items": ([{"p": PROMPT}, {"p": OTHER}], {".0": [[0, "p"]], ".1": [[1, "p"]]}),
        "unsafe keys": ({"../A": PROMPT, "a": OTHER}, {"._A": [["../A"]], ".a": [["a"]]}),
        "keys that differ in case": ({"A": PROMPT, "a": OTHER}, {".A": [["A"]], ".a_1": [["a"]]}),
    },
)
def test_each_set_of_tools_gets_a_file_named_by_its_key_path(tmp_path, data, expected):
    record, _ = convert_in_place(tmp_path, {"a.json": data}, "a.json")
    assert {file["path"]: file["prompts"] for file in record["tools_files"]} == {
        f"a{name}.tools.json": prompts for name, prompts in expected.items()
    }


def test_a_tool_is_not_renamed_for_a_clash_with_another_line(tmp_path):
    prompts = [PROMPT, f"Hi.\n{format_definition('act', '', 'Differs.')}"]
    lines = "".join(json.dumps({"prompt": prompt}) + "\n" for prompt in prompts)
    _, after = convert_in_place(tmp_path, {"a.jsonl": lines})
    assert list_tool_names(after) == {"a.0.tools.json": ["act"], "a.1.tools.json": ["act"]}
