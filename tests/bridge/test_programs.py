"""Legacy programs run unchanged through `run`, and the migration guide's rewrites are verified."""

import json
import re
import shutil
import subprocess
import sys
import textwrap

import pytest

from tests.support.command import run_cli
from tests.support.environments import (
    LEGACY_SDK_REQUIREMENTS,
    create_python_environment,
    install_node_modules,
    require_program,
)
from tests.support.paths import FIXTURES, ROOT, require_shared_file
from tests.support.upstream import (
    GOOGLE_TOKEN,
    MODEL,
    Upstream,
    make_call_reply,
    make_isolated_environment,
    make_text_reply,
)

PROGRAMS = FIXTURES / "programs"
GUIDE = FIXTURES / "program"
CLIENTS = FIXTURES / "clients"
CLIENT_PACKAGES = {
    "bedrock.mjs": ["@aws-sdk/client-bedrock-runtime@3.1204.0"],
    "vercel.mjs": ["@ai-sdk/anthropic@4.0.129", "ai@7.1.27"],
}
QUESTION = "When is high water in Århus tomorrow?"
ARGUMENTS = {"port": "Århus", "days": 1}
OUTPUT = "Århus 7:40"
ANSWER = "High water is at 7:40."

OLD_SDK_PROGRAMS = [
    "completions.py",
    "completions_stream.py",
    "builder.py",
    "messages_stream.py",
    "prefilled_call.py",
    "no_stop_sequence.py",
]
TOOL_LOOP_PROGRAMS = [
    *OLD_SDK_PROGRAMS,
    "attribute_form.py",
    "singular_wrapper.py",
    "base_tool",
    "bedrock_stream.py",
    "fetch.mjs",
    "fetch_stream.mjs",
    "typescript_sdk.mjs",
]
# What the model has to begin its first and its second reply with.
PREFILLS = {"prefilled_call.py": ("", "<answer>"), "bedrock_stream.py": ("<scratchpad>", "")}


@pytest.fixture
def old_python(pytestconfig):
    parsers = "beautifulsoup4", "xmltodict"
    return create_python_environment(
        pytestconfig, *LEGACY_SDK_REQUIREMENTS, *parsers, "langchain-anthropic==0.1.4"
    )


@pytest.fixture
def build_command(request, tmp_path):
    def build_command(name):
        if name == "typescript_sdk.mjs":
            modules = install_node_modules(request.config, "@anthropic-ai/sdk@0.17.2")
            (tmp_path / "node_modules").symlink_to(modules)
            return [require_program("node"), shutil.copy(PROGRAMS / name, tmp_path), QUESTION]
        if name.endswith(".mjs"):
            return [require_program("node"), PROGRAMS / name, QUESTION]
        python = (
            request.getfixturevalue("old_python") if name in OLD_SDK_PROGRAMS else sys.executable
        )
        return [python, PROGRAMS / name, QUESTION]

    return build_command


@pytest.fixture
def tool_migrate(tmp_path):
    environment = make_isolated_environment(
        tmp_path, PYTHONDONTWRITEBYTECODE="1", GOOGLE_TOKEN=GOOGLE_TOKEN
    )
    return lambda *arguments: run_cli(*arguments, cwd=tmp_path, env=environment)


@pytest.fixture
def run_through_proxy(tool_migrate):
    def run_through_proxy(command, script, *options):
        with Upstream(script) as upstream:
            urls = "--base-url", upstream.url, "--bedrock-url", upstream.url
            urls += "--vertex-url", f"{upstream.url}/v1"
            run_result = tool_migrate("run", *urls, "--model", MODEL, *options, "--", *command)
        assert (run_result.status, upstream.refused) == (0, []), run_result.stderr
        return run_result, [received.body for received in upstream.requests]

    return run_through_proxy


def filter_blocks(body, kind):
    contents = [m["content"] for m in body["messages"] if isinstance(m["content"], list)]
    return [block for content in contents for block in content if block["type"] == kind]


def build_native_script(name):
    first, second = PREFILLS.get(name, ("", ""))
    closing = {"<scratchpad>": "</scratchpad>", "<answer>": "</answer>", "": ""}

    def reply(body):
        if filter_blocks(body, "tool_result"):
            return make_text_reply(f"{second}{ANSWER}{closing[second]}")
        text = f"{first}Let me look.{closing[first]}"
        return make_call_reply(body["tools"][0]["name"], ARGUMENTS, text=text)

    return reply


def test_each_program_is_tested_and_described():
    names = {path.name for path in PROGRAMS.iterdir()} - {"README.md", "__pycache__"}
    described = re.findall(r"(?m)^\| `([\w.]+)", (PROGRAMS / "README.md").read_text("utf-8"))
    assert names == {*TOOL_LOOP_PROGRAMS, "langchain_tools.py"} == set(described)


@pytest.mark.parametrize("name", TOOL_LOOP_PROGRAMS)
def test_a_program_runs_on_native_tools(name, build_command, run_through_proxy):
    run_result, [first, second] = run_through_proxy(build_command(name), build_native_script(name))
    assert run_result.stdout.strip() == ANSWER
    [tool] = first["tools"]
    types = {key: schema["type"] for key, schema in tool["input_schema"]["properties"].items()}
    assert types == {"port": "string", "days": "integer"}
    assert [call["input"] for call in filter_blocks(second, "tool_use")] == [ARGUMENTS]
    assert [result["content"].strip() for result in filter_blocks(second, "tool_result")] == [
        OUTPUT
    ]
    assert "harbour master" in json.dumps(second)
    assert not re.search("function_call|function_result|invoke|tool_name", json.dumps(second))


@pytest.mark.parametrize("name", ["completions_stream.py", "builder.py", "base_tool"])
def test_a_program_runs_on_its_own_xml_in_legacy_mode(name, build_command, run_through_proxy):
    arguments = "<parameters>\n<port>Århus</port>\n<days>1</days>\n</parameters>"
    call = f"<invoke>\n<tool_name>tide_at</tool_name>\n{arguments}\n</invoke>"
    script = [
        make_text_reply(f"<function_calls>\n{call}\n</function_calls> And so on."),
        make_text_reply(ANSWER),
    ]
    run_result, [_, second] = run_through_proxy(build_command(name), script, "--mode", "legacy")
    assert (run_result.stdout.strip(), "tools" in second) == (ANSWER, False)
    results = json.dumps(second["messages"][-1], ensure_ascii=False)
    assert re.search(f'"user".*<function_results>.*{OUTPUT}', results)


@pytest.mark.parametrize("name", ["prefilled_call.py", "bedrock_stream.py", "fetch_stream.mjs"])
def test_a_recording_replays_to_the_program_and_verifies_its_rewrite(
    name, build_command, run_through_proxy, tool_migrate, tmp_path
):
    command = build_command(name)
    live, _ = run_through_proxy(command, build_native_script(name), "--record", "r.jsonl")
    replayed = tool_migrate("run", "--replay", "r.jsonl", "--", *command)
    assert (replayed.status, replayed.stdout) == (0, live.stdout)

    rewrite = shutil.copytree(GUIDE, tmp_path / "rewrite")
    tools = tool_migrate("convert", "r.jsonl", "--only", "tools")
    (rewrite / "tools.json").write_text(tools.stdout, "utf-8")
    timetable = f"""
        FUNCTIONS = {{{tools.json["tools"][0]["name"]!r}: lambda port, days: f"{{port}} {{6 + days}}:40"}}
        QUESTIONS = [{QUESTION!r}]
    """
    (rewrite / "timetable.py").write_text(textwrap.dedent(timetable), "utf-8")
    verified = tool_migrate("verify", "r.jsonl", "--", sys.executable, rewrite / "after.py")
    # The guide's rewrite has a prompt of its own, which needs review.
    assert (verified.status, ANSWER in verified.stdout) == (3, True), verified.stderr


def test_langchains_xml_tools_run(old_python, run_through_proxy):
    command = [old_python, PROGRAMS / "langchain_tools.py", QUESTION]
    run_result, [body] = run_through_proxy(command, [make_call_reply("TideAt", ARGUMENTS)])
    assert (run_result.stdout.strip(), body["tools"][0]["name"]) == (
        "TideAt(port='Århus', days=1)",
        "TideAt",
    )


ORDER_PROGRAM = """
import os
from langchain_anthropic.experimental import ChatAnthropicTools
from langchain_core.pydantic_v1 import BaseModel

class Line(BaseModel):
    sku: str
    quantity: int

class Order(BaseModel):
    "Places an order."
    lines: list[Line]
    recipients: list[str]
    notes: list[str]

model = ChatAnthropicTools(model="claude-2", anthropic_api_url=os.environ["ANTHROPIC_BASE_URL"])
print(model.with_structured_output(Order).invoke("Order it.").json())
"""


def test_langchain_reads_arrays_with_its_option(old_python, run_through_proxy):
    order = {
        "lines": [{"sku": "A1", "quantity": 2}],
        "recipients": ["Ann <ann@example.com>", "Bob & Sons"],
        "notes": ["Fragile"],
    }
    run_result, _ = run_through_proxy(
        [old_python, "-c", ORDER_PROGRAM],
        [make_call_reply("Order", order)],
        "--values",
        "langchain",
    )
    assert run_result.json == order


def test_the_japanese_tutorials_program_runs(old_python, run_through_proxy, tmp_path):
    tutorial = require_shared_file("tutorials/japanese.txt").read_text("utf-8")
    program = re.search(r"(?ms)^import os$.*^print\(result\)$", tutorial)[0]
    # As published it has lost its indentation, and calls the SDK in two ways that never existed.
    program = re.sub(r"(?m)^(?=price = \d|return )", "    ", program)
    program = program.replace("Client(", "Client(api_key=").replace(
        "completion.create", "completions.create"
    )
    (tmp_path / "tutorial.py").write_text(program, "utf-8")
    script = [
        make_call_reply("get_stock_price", {"symbol": "AAPL"}),
        make_text_reply("123.45です。"),
    ]
    run_result, [_, second] = run_through_proxy([old_python, "tutorial.py"], script)
    assert re.fullmatch(
        r"(?s)<function_calls>.*<symbol>AAPL</symbol>.*</function_calls>\s+123.45です。\n",
        run_result.stdout,
    )
    assert [result["content"] for result in filter_blocks(second, "tool_result")] == ["123.45"]


def test_the_guides_tools_are_those_of_its_recording(tool_migrate):
    tools = tool_migrate("convert", GUIDE / "traffic.jsonl", "--only", "tools").json
    assert tools == json.loads((GUIDE / "tools.json").read_bytes())


def test_the_guides_code_is_that_of_its_programs():
    guide = (ROOT / "docs/migration.md").read_text("utf-8")
    samples = re.findall(r"(?ms)^```(?:python|typescript)\n(.*?)^```", guide)
    programs = [path.read_text("utf-8") for path in GUIDE.glob("after*")]
    assert len(samples) >= len(programs)
    assert [code for code in samples if not any(code in program for program in programs)] == []


def assert_verified(run_result):
    assert (
        run_result.status,
        run_result.stdout.count("09:14"),
        run_result.stdout.count("36 euros"),
    ) == (
        0,
        1,
        1,
    ), run_result.stderr


@pytest.mark.parametrize("name", ["after.py", "after_streaming.py", "after_boto3.py"])
def test_the_guides_rewrite_is_verified(name, tool_migrate):
    assert_verified(
        tool_migrate(
            "verify", "--thinking", GUIDE / "traffic.jsonl", "--", sys.executable, GUIDE / name
        )
    )


def test_the_guides_typescript_compiles_and_is_verified(pytestconfig, tool_migrate, tmp_path):
    modules = install_node_modules(
        pytestconfig, "@anthropic-ai/sdk@1", "typescript@5", "@types/node@20"
    )
    (tmp_path / "node_modules").symlink_to(modules)
    for name in ("after.mts", "tools.json"):
        shutil.copy(GUIDE / name, tmp_path)
    node, options = require_program("node"), ["--strict", "--skipLibCheck", "--module", "nodenext"]
    subprocess.run(
        [node, modules / "typescript/bin/tsc", *options, "after.mts"], cwd=tmp_path, check=True
    )
    assert_verified(
        tool_migrate("verify", "--thinking", GUIDE / "traffic.jsonl", "--", node, "after.mjs")
    )


@pytest.mark.parametrize("flags", [[], ["--stream"]], ids=["whole", "streamed"])
@pytest.mark.parametrize("name", ["vertex.py", *CLIENT_PACKAGES])
def test_a_current_client_runs_a_legacy_conversation(
    name, flags, pytestconfig, run_through_proxy, tmp_path
):
    directory, interpreter = shutil.copytree(CLIENTS, tmp_path / "clients"), sys.executable
    if packages := CLIENT_PACKAGES.get(name):
        (directory / "node_modules").symlink_to(install_node_modules(pytestconfig, *packages))
        interpreter = require_program("node")
    command = [interpreter, directory / name, QUESTION, *flags]
    run_result, [_, second] = run_through_proxy(command, build_native_script(name))
    assert run_result.stdout.strip() == ANSWER
    assert [call["input"] for call in filter_blocks(second, "tool_use")] == [ARGUMENTS]
    assert [result["content"] for result in filter_blocks(second, "tool_result")] == [OUTPUT]


def test_a_vertex_recording_replays_and_verifies_its_rewrite(
    run_through_proxy, tool_migrate, tmp_path
):
    command = [sys.executable, CLIENTS / "vertex.py", QUESTION, "--stream"]
    live, _ = run_through_proxy(command, build_native_script("vertex.py"), "--record", "r.jsonl")
    replayed = tool_migrate("run", "--replay", "r.jsonl", "--", *command)
    assert (replayed.status, replayed.stdout) == (0, live.stdout)
    tools = tool_migrate("convert", "r.jsonl", "--only", "tools")
    (tmp_path / "tools.json").write_text(tools.stdout, "utf-8")
    rewrite = [sys.executable, CLIENTS / "vertex_native.py", QUESTION, "tools.json"]
    verified = tool_migrate("verify", "r.jsonl", "--", *rewrite)
    assert verified.status == 0, verified.stdout + verified.stderr
