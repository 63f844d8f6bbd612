import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.builders import (
    ACT_DEFINITION,
    LEGACY_REQUEST,
    NATIVE_PROMPT,
    NATIVE_REQUEST,
    PROMPT,
    TOOLS,
    format_calls,
    format_definition,
    format_invoke,
    make_tool_use,
    parametrize_cases,
)
from tests.support.command import COMMAND, run_cli, write_files

CHINESE = PROMPT.replace("Be brief.", "请简短。")


@parametrize_cases(
    "name, content, expected",
    {
        "text": ("a.txt", PROMPT, NATIVE_PROMPT),
        "no extension": ("prompt", PROMPT, NATIVE_PROMPT),
        "upper-case extension": ("A.JSON", LEGACY_REQUEST, NATIVE_REQUEST),
        "JSON in a text file": ("a.txt", LEGACY_REQUEST, NATIVE_REQUEST),
        "native already": ("a.json", NATIVE_REQUEST, NATIVE_REQUEST),
        "one tool": ("a.json", TOOLS["tools"][0], TOOLS),
        "builder's dicts": (
            "a.json",
            [{"name": "act", "description": "Acts.", "parameters": [{"name": "v", "type": "int"}]}],
            TOOLS,
        ),
        "nested": (
            "a.json",
            {"id": 1, "cases": [LEGACY_REQUEST]},
            {"id": 1, "cases": [NATIVE_REQUEST]},
        ),
        "YAML": (
            "a.yaml",
            f"id: 1\nprompt: {json.dumps(PROMPT)}",
            {"id": 1, "prompt": NATIVE_PROMPT},
        ),
        "Python": ("a.py", f"PROMPT = {PROMPT!r}", NATIVE_PROMPT),
    },
)
def test_one_file_prints_its_result(tmp_path, name, content, expected):
    outcome = run_cli("convert", name, cwd=write_files(tmp_path, {name: content}))
    assert (outcome.status, outcome.json) == (0, expected)


@pytest.mark.parametrize("to", ["xml", "xml-messages"])
def test_round_trip_through_a_pipe(to):
    legacy = run_cli("convert", "-", "--to", to, stdin=json.dumps(NATIVE_REQUEST))
    assert "<function_calls>" in legacy.stdout
    assert run_cli("convert", "-", stdin=legacy.stdout).json == NATIVE_REQUEST


@pytest.mark.parametrize("to", ["xml", "xml-messages"])
def test_json_lines_gives_a_line_for_each_line(to):
    lines = f"{json.dumps(NATIVE_REQUEST)}\n" * 3
    legacy = run_cli("convert", "-", "--to", to, stdin=lines).stdout
    assert run_cli("convert", "-", stdin=legacy).stdout == lines


@parametrize_cases(
    "data, options",
    {
        "UTF-8 with a mark": (CHINESE.encode("utf-8-sig"), []),
        "UTF-16": (CHINESE.replace("\n", "\r\n").encode("utf-16"), []),
        "big-endian": (("\ufeff" + CHINESE).encode("utf-16-be"), []),
        "another, named": (CHINESE.encode("gbk"), ["--encoding", "gbk"]),
    },
)
def test_encodings_read_alike_and_the_result_is_unescaped_utf8(tmp_path, data, options):
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    from_file = run_cli(
        "convert", "a.txt", *options, cwd=write_files(tmp_path, {"a.txt": data}), env=environment
    )
    assert '"system": "请简短。"' in from_file.stdout
    assert run_cli("convert", "-", *options, stdin=data).stdout == from_file.stdout


@parametrize_cases(
    "name, content, message",
    {
        "cut off": (
            "a.txt",
            PROMPT[:-50],
            "a.txt:8:1: error: <parameter> is never closed [unclosed-tag]",
        ),
        "invalid JSON": (
            "a.json",
            '{\n  "tools": [,]\n}',
            "a.json:2:13: error: this is not valid JSON",
        ),
        "comment in JSON": ("a.json", '{"system": "a" // why\n}', "takes no comment"),
        "repeated key": ("a.json", '{"system": "a", "system": "b"}', "'system' is repeated"),
        "JSON Lines as JSON": ("a.json", "{}\n{}\n", ".jsonl"),
        "invalid YAML": (
            "a.yaml",
            "a: b\nc: [d\ne: f",
            "a.yaml:3:2: error: this is not valid YAML",
        ),
        "binary": ("a.txt", b"\x89PNG\0\0\xff", "binary file"),
        "empty": ("a.txt", " \n", "this is empty"),
        "empty JSON Lines": ("a.jsonl", "\n", "this is empty"),
        "another encoding": (
            "a.txt",
            f"ok\n{CHINESE}".encode("gbk"),
            "a.txt:2:1: error: this text is not in the encoding UTF-8",
        ),
        "unrelated": ("a.json", {"name": "app"}, "nothing-to-convert"),
    },
)
def test_bad_input_gets_a_message_and_no_result(tmp_path, name, content, message):
    outcome = run_cli("convert", name, cwd=write_files(tmp_path, {name: content}))
    assert (outcome.status, outcome.stdout) == (1, "")
    assert message in outcome.stderr


@parametrize_cases(
    "arguments, message",
    {
        "missing file": (["b.txt"], "can't be opened"),
        "missing --tools": (["a.txt", "--tools", "b.txt"], "can't be opened"),
        "--tools with none": (["a.txt", "--tools", "c.txt"], "no valid definitions"),
        "folder with no mode": (["."], "--diff, --write or --out"),
        "two modes": ([".", "--write", "--diff"], "only one"),
        "--write to legacy": ([".", "--write", "--to", "xml"], "--out"),
        "unknown encoding": (["a.txt", "--encoding", "runes"], "not an encoding"),
    },
)
def test_wrong_usage_exits_with_2(tmp_path, arguments, message):
    outcome = run_cli(
        "convert", *arguments, cwd=write_files(tmp_path, {"a.txt": PROMPT, "c.txt": "Hi"})
    )
    assert (outcome.status, outcome.stdout, message in outcome.stderr) == (2, "", True)


@parametrize_cases(
    "name, content",
    {
        "legacy": ("t.txt", PROMPT),
        "native": ("t.json", TOOLS),
        "code": ("t.py", f"T = {ACT_DEFINITION!r}"),
    },
)
def test_tools_are_loaded_from_another_file(tmp_path, name, content):
    outcome = run_cli(
        "convert",
        "-",
        "--tools",
        name,
        stdin=format_calls(format_invoke(v=7)),
        cwd=write_files(tmp_path, {name: content}),
    )
    assert outcome.json == {
        **TOOLS,
        "messages": [{"role": "assistant", "content": [make_tool_use(v=7)]}],
    }


def test_only_tools_prints_the_valid_definitions_of_an_invalid_document():
    source = f"{PROMPT}{format_definition('')}\nHuman: Go\nAssistant: {format_calls(format_invoke(v=7))}\nHuman: Well?"
    assert run_cli("convert", "-", stdin=source).status == 1
    outcome = run_cli("convert", "-", "--only", "tools", stdin=source)
    assert (outcome.status, outcome.json, "missing-name" in outcome.stderr) == (0, TOOLS, True)


@pytest.mark.parametrize("invalid_line", [b"{oops", b'{"messages": [', b'{"a": 1\r', b'{"a": "b'])
def test_a_bad_line_is_reported_by_number_and_stops_nothing(tmp_path, invalid_line):
    line = json.dumps(LEGACY_REQUEST).encode()
    write_files(tmp_path, {"a.jsonl": b"\n".join([line, invalid_line, b"", b'"\xff"', line])})
    outcome = run_cli("convert", "a.jsonl", cwd=tmp_path)
    assert (outcome.status, list(map(json.loads, outcome.stdout.splitlines()))) == (
        1,
        [NATIVE_REQUEST] * 2,
    )
    assert [line.split(":")[1] for line in outcome.stderr.splitlines() if "error" in line] == [
        "2",
        "4",
    ]


def test_options_override_project_settings(tmp_path):
    write_files(
        tmp_path, {"pyproject.toml": '[tool.tool-migrate]\nto = "xml"', "in/a.json": NATIVE_PROMPT}
    )
    assert run_cli("convert", tmp_path / "in/a.json").stdout.endswith("</tools>\n\nBe brief.\n")
    assert run_cli("convert", tmp_path / "in/a.json", "--to", "json").json == NATIVE_PROMPT


def test_a_small_conversion_imports_only_what_it_uses(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "migrate"]
    outcome = run_cli(
        "convert", "a.txt", cwd=write_files(tmp_path, {"a.txt": PROMPT}), command=command
    )
    imported = {
        line.rpartition("|")[2].strip().split(".")[0] for line in outcome.stderr.splitlines()
    }
    unused = {
        "anthropic",
        "rich",
        "lxml",
        "jinja2",
        "jsonschema_rs",
        "ruamel",
        "pathspec",
        "multiprocessing",
    }
    assert ("click" in imported, imported & unused) == (True, set())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize("ending", ["closed pipe", "Ctrl-C"])
def test_a_signal_exits_without_a_traceback(tmp_path, ending, jobs):
    write_files(tmp_path, {"a.jsonl": f"{json.dumps(LEGACY_REQUEST)}\n" * 20_000})
    arguments = [*COMMAND, "convert", "a.jsonl", "--jobs", jobs]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        arguments,
        cwd=tmp_path,
        # A job in the background, as a CI run may be, inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as process:
        process.stdout.readline()
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 130 if ending == "Ctrl-C" else 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and ulimit")
@parametrize_cases(
    "script, message",
    {
        "size limit": ('ulimit -f 4; PYTHONUNBUFFERED=1 "$@" a.txt > out', "not be written whole"),
        "full": ('"$@" a.txt > /dev/full', "not be written whole"),
        "full, for a stream": ('"$@" a.jsonl > /dev/full', "not be written whole"),
        "closed output": ('"$@" a.txt >&-', "standard output is closed"),
        "closed input": ('"$@" - <&-', "Standard input is closed"),
    },
)
def test_a_stream_that_fails_is_a_clear_error(tmp_path, script, message):
    write_files(tmp_path, {"a.txt": "word " * 3000 + PROMPT, "a.jsonl": json.dumps(LEGACY_REQUEST)})
    outcome = run_cli("convert", cwd=tmp_path, command=["sh", "-c", script, "sh", *COMMAND])
    assert (outcome.status, message in outcome.stderr, "Exception" in outcome.stderr) == (
        2,
        True,
        False,
    )


def test_a_prompt_in_a_program_can_be_named(tmp_path):
    write_files(tmp_path, {"a.py": f"ONE = {PROMPT!r}\nTWO = {format_definition('other')!r}"})
    assert run_cli("convert", "a.py:ONE", cwd=tmp_path).json == NATIVE_PROMPT


def test_a_result_that_the_api_would_reject_gets_a_warning():
    outcome = run_cli(
        "convert",
        "-",
        stdin=json.dumps(LEGACY_REQUEST | {"tool_choice": {"type": "tool", "name": "gone"}}),
    )
    assert (outcome.status, "[rejected-result]" in outcome.stderr) == (0, True)


@pytest.mark.parametrize("mode", [[], ["--out", "out"]], ids=["printed", "written"])
def test_aliases_expand_to_json_of_many_pieces_with_their_digits(tmp_path, mode):
    levels = [
        f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 10)}]" for level in range(1, 5)
    ]
    text = "\n".join(["a0: &a0 [1.10, é]", *levels, f"prompt: {json.dumps(PROMPT)}\n"])
    outcome = run_cli("convert", "a.yaml", *mode, cwd=write_files(tmp_path, {"a.yaml": text}))
    serialized = (tmp_path / "out/a.json").read_text("utf-8") if mode else outcome.stdout
    data = json.loads(serialized, parse_float=str)
    assert data["a4"] == [[[[["1.10", "é"]] * 10] * 10] * 10] * 10
    assert (outcome.status, data["prompt"], serialized[-2:]) == (0, NATIVE_PROMPT, "}\n")


@pytest.mark.parametrize(
    ("name", "template"),
    [("a.yaml", "a: 1\na: true\np: @"), ("a.json", '{"a": 1, "a": true, "p": @}')],
)
def test_one_and_true_are_different_values_of_a_repeated_key(tmp_path, name, template):
    outcome = run_cli(
        "convert",
        name,
        cwd=write_files(tmp_path, {name: template.replace("@", json.dumps(PROMPT))}),
    )
    assert (outcome.status, outcome.stdout, "the key 'a' is repeated" in outcome.stderr) == (
        1,
        "",
        True,
    )
