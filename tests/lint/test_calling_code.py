"""Tests of the checks on API calls in Python programs."""

import pytest

from tests.support.builders import format_definition
from tests.support.command import run_cli_in_process as run
from tests.support.command import write_files

USER_MESSAGE = '{"role": "user", "content": question}'
CURRENT_ARGUMENTS = f'model="claude-sonnet-5-6", max_tokens=9, messages=[{USER_MESSAGE}]'
SIBLING_FILES = {
    "prompts.py": f'TOOLS = {format_definition()!r}\nPLAIN = "Be kind."',
    "settings.py": 'MODEL = "claude-2.1"\nOTHER = "kimi-k2"',
    "texts/legacy.txt": format_definition(),
    "texts/done.txt": "Be kind.",
    "texts/done.tools.json": {"tools": []},
}

# Maps a name to the source of a program and its expected rules.
PROGRAMS = {
    "current": (f"client.messages.create({CURRENT_ARGUMENTS})", []),
    "retired": (
        'M = "claude-3-opus-20240229"\nclient.messages.stream(model=M, messages=m)',
        ["retired-model"],
    ),
    "retired_default": (
        'def ask(model="claude-2.1"):\n    client.messages.create(model=model, messages=m)',
        ["retired-model"],
    ),
    "retired_import": (
        "import settings\nclient.messages.create(model=settings.MODEL, messages=m)",
        ["retired-model"],
    ),
    "another_vendors_import": (
        "from settings import OTHER\nclient.messages.create(model=OTHER, messages=m, top_k=1)",
        [],
    ),
    "sampling": (
        f"client.beta.messages.create({CURRENT_ARGUMENTS}, temperature=0, top_k=5, top_p=None)",
        ["sampling-setting"] * 2,
    ),
    "unpacked": (
        f'options = {{"top_p": 1}}\nclient.messages.create({CURRENT_ARGUMENTS}, **options)',
        ["sampling-setting"],
    ),
    "set_later": (
        f'o = {{}}\nif t:\n    o["top_p"] = t\no.update(top_k=1)\nclient.messages.create({CURRENT_ARGUMENTS}, **o)',
        ["sampling-setting"] * 2,
    ),
    "removed_later": (
        f'o = dict(top_p=1, top_k=1)\no.pop("top_p")\ndel o["top_k"]\nclient.messages.create({CURRENT_ARGUMENTS}, **o)',
        [],
    ),
    "extra_body": (
        f'client.messages.create({CURRENT_ARGUMENTS}, extra_body={{"top_k": 1}})',
        ["sampling-setting"],
    ),
    "appended_prefill": (
        'past = load()\npast.append({"role": "assistant", "content": "{"})\n'
        "client.messages.create(model=m, messages=past)",
        ["prefill"],
    ),
    "appended_reply": (
        'past = load()\npast.append({"role": "assistant", "content": reply})\nanswer(past)\n'
        "client.messages.create(model=m, messages=past)",
        [],
    ),
    "openai_beside_legacy": (
        'x = "<function_results>"\nclient.completions.create(model="gpt-3.5", prompt=p)',
        ["legacy-tag-in-code"],
    ),
    "other_syntax": (
        f'print "old"\ndef f():\n    client.messages.create({CURRENT_ARGUMENTS}, top_k=1)',
        ["sampling-setting", "unparsed-python"],
    ),
    "very_large": (
        f'M = "claude-2.1"\nX = [{"1," * 30_000}]\nclient.messages.create(model=M, messages=m)',
        ["retired-model"],
    ),
    "prefill": (
        'client.messages.create(model=m, messages=past + [{"role": "assistant", "content": "{"}])',
        ["prefill"],
    ),
    "completions": (
        "client.completions.create(model=m, max_tokens_to_sample=9,\n"
        '    prompt=f"\\n\\nHuman: {question}\\n\\nAssistant: Well,")',
        ["prefill", "text-completions"],
    ),
    "bedrock": (
        f'body = json.dumps({{"anthropic_version": v, "temperature": 0, "messages": [{USER_MESSAGE}]}})\n'
        'bedrock.invoke_model(modelId="us.anthropic.claude-3-haiku-20240307-v1:0", body=body)',
        ["retired-model", "sampling-setting"],
    ),
    "titan": ('bedrock.invoke_model(modelId=m, body=json.dumps({"temperature": 0}))', []),
    "openai": ("client.completions.create(model=m, prompt=p, temperature=0, max_tokens=9)", []),
    "twilio": ('client.messages.create(body="Hi", to=number, temperature=0)', []),
    "imported": (
        f"from prompts import TOOLS\nclient.messages.create({CURRENT_ARGUMENTS}, system=TOOLS)",
        ["missing-tools"],
    ),
    "imported_module": (
        f'from . import prompts\ns = f"Hi {{prompts.TOOLS}}"\nclient.messages.create({CURRENT_ARGUMENTS}, system=s)',
        ["missing-tools"],
    ),
    "imported_with_tools": (
        f"from prompts import TOOLS\nclient.messages.create({CURRENT_ARGUMENTS}, system=TOOLS, tools=tools)",
        [],
    ),
    "imported_with_unknown_keys": (
        f"from prompts import TOOLS\nclient.messages.create({CURRENT_ARGUMENTS}, system=TOOLS, **more())",
        [],
    ),
    "imported_plain": (
        f"from prompts import PLAIN\nclient.messages.create({CURRENT_ARGUMENTS}, system=PLAIN)",
        [],
    ),
    "opened": (
        f'with open("texts/legacy.txt") as f:\n    s = f.read()\nclient.messages.create({CURRENT_ARGUMENTS}, system=s)',
        ["missing-tools"],
    ),
    "converted": (
        f'client.messages.create({CURRENT_ARGUMENTS}, system=(HERE / "texts" / "done.txt").read_text())',
        ["missing-tools"],
    ),
    "old_runtime": ("from tool_use_package.tool_user import ToolUser", ["legacy-runtime"]),
    "tag_in_a_docstring": (
        '"""This once parsed <function_calls>."""\nx = 1  # <function_results>',
        [],
    ),
}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    files = SIBLING_FILES | {f"{name}.py": source for name, (source, _) in PROGRAMS.items()}
    return run(
        "check", "--format", "json", cwd=write_files(tmp_path_factory.mktemp("calls"), files)
    ).json


@pytest.mark.parametrize("name", PROGRAMS)
def test_api_call_has_expected_findings(findings, name):
    rules = sorted(finding["rule"] for finding in findings if finding["path"] == f"{name}.py")
    assert rules == PROGRAMS[name][1]


@pytest.mark.parametrize("wrapper", ["<function_results>{}</function_results>", "{}"])
def test_result_builder_gets_tool_result_remedy(tmp_path, wrapper):
    result = "<result>\n<tool_name>{name}</tool_name>\n<stdout>{output}</stdout>\n</result>"
    source = f'r = f"""{wrapper.format(result)}"""'
    [finding] = run("check", "--format", "json", cwd=write_files(tmp_path, {"a.py": source})).json
    assert ("tool_result" in finding["message"], "skeleton" in finding["message"]) == (True, False)
