"""`convert --review`, its file, and the commands that apply it."""

import json
import subprocess
import sys
import tomllib

import anthropic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import migrate
from migrate.files.review_file import append_decision, read_review_file
from migrate.legacy.review_decisions import Decision, ReviewDecisions
from tests.bridge.harness import build_legacy_messages
from tests.support.builders import (
    ACT_DEFINITION,
    SKELETON,
    TOOLS,
    make_assistant_message,
    make_tool_use,
    make_user_message,
    parametrize_cases,
)
from tests.support.command import (
    COMMAND,
    commit_all,
    run_cli,
    run_cli_in_process,
    snapshot_files,
    write_files,
)
from tests.support.upstream import (
    API_KEY,
    MODEL,
    Upstream,
    make_isolated_environment,
    make_text_reply,
)

REVIEW_FILE = "tool-migrate-review.toml"
CLOSE_TAGS = "Always close every XML tag."
CALL_FIRST = "You must call a tool before you reply, like this:"
REPLACEMENT = "Call a tool before you reply."
PROMPT = (
    f"Be brief.\n\n{CLOSE_TAGS}\n{CALL_FIRST}\n{SKELETON}\n\n<tools>\n{ACT_DEFINITION}\n</tools>\n"
)
ANSWERS = f"d\nr\n{REPLACEMENT}\n"
REVIEWED = f"Be brief.\n\n{REPLACEMENT}"
DELETION = f'[[sentence]]\ntext = "{CLOSE_TAGS}"\naction = "delete"\n'
DECISIONS = (
    f'{DELETION}[[sentence]]\ntext = "{CALL_FIRST}"\naction = "replace"\n'
    f'replacement = "{REPLACEMENT}"\n'
)
REQUEST = build_legacy_messages(system=PROMPT)
QUESTION = "[k]eep"


def run_review(directory, answers, *arguments):
    return run_cli("convert", *(arguments or ["."]), "--review", cwd=directory, stdin=answers)


def list_actions(directory):
    entries = tomllib.loads((directory / REVIEW_FILE).read_text("utf-8"))["sentence"]
    return [entry["action"] for entry in entries]


def test_each_sentence_is_asked_once_for_all_prompts(tmp_path):
    wrapped = PROMPT.replace("every XML", "every\nXML").replace("\n", "\r\n")
    files = {"a.txt": PROMPT, "b.txt": wrapped, "c.json": {"one": PROMPT, "two": PROMPT}}
    result = run_review(commit_all(write_files(tmp_path, files)), ANSWERS, ".", "--write", "-j2")
    assert (result.status, result.stderr.count(QUESTION)) == (0, 2)
    heading = "[1/2] In 4 prompts of 3 files, first at a.txt:3"
    assert f"{heading}\n  | Be brief.\n  > {CLOSE_TAGS}\n  | {CALL_FIRST}\n" in result.stderr
    assert "--review" not in result.stderr
    assert [(tmp_path / name).read_text().strip() for name in ("a.txt", "b.txt")] == [REVIEWED] * 2
    assert run_cli_in_process("check", "--strict", cwd=tmp_path).status == 0
    before = snapshot_files(tmp_path)
    assert "No sentence needs a review." in run_review(tmp_path, "", ".", "--write").stderr
    assert snapshot_files(tmp_path) == before


@parametrize_cases(
    "answers, actions",
    {
        "end of input": ("k\n", ["keep"]),
        "no final newline": ("s\nd", ["delete"]),
        "quit": ("k\nq\nd\n", ["keep"]),
        "words, from PowerShell": ("\ufeffKeep\r\n DELETE \r\n", ["keep", "delete"]),
        "unknown answers": ("x\n\nd\n", ["delete"]),
        "empty replacement": ("r\n\nk\n", ["keep"]),
        "end of input for a replacement": ("d\nr\n", ["delete"]),
        "undecodable replacement": (b"r\ncaf\xe9\nk\n", ["keep"]),
    },
)
def test_answers_are_saved(tmp_path, answers, actions):
    result = run_review(write_files(tmp_path, {"a.txt": PROMPT}), answers)
    assert (result.status, result.stdout, list_actions(tmp_path)) == (0, "", actions)
    assert (tmp_path / "a.txt").read_text() == PROMPT


def test_answer_is_saved_before_the_next_question(tmp_path):
    write_files(tmp_path, {"a.txt": PROMPT})
    streams = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "convert", ".", "--review"], cwd=tmp_path, **streams) as child:
        print("d", file=child.stdin, flush=True)
        next(line for line in child.stderr if line.startswith("[2/2]"))
        child.kill()
    assert list_actions(tmp_path) == ["delete"]


def test_summary_points_to_review_while_a_sentence_is_undecided(tmp_path):
    write_files(tmp_path, {"a.txt": PROMPT})
    assert "remain in 1 file. Run this with --review" in run_review(tmp_path, "", "a.txt").stderr
    assert not (tmp_path / REVIEW_FILE).exists()
    result = run_review(tmp_path, "k\nk\n", "a.txt")
    assert "--review" not in result.stderr
    assert CLOSE_TAGS in result.json["system"]


@parametrize_cases(
    "name, content",
    {
        "prompt": ("a.txt", PROMPT),
        "string in JSON": ("a.json", {"prompt_text": PROMPT}),
        "request": ("a.json", REQUEST),
        "log": ("a.jsonl", json.dumps(REQUEST) + "\n"),
        "TOML": ("a.toml", f"system = '''\n{PROMPT}'''\n"),
    },
)
def test_prompt_that_was_converted_earlier_is_reviewed(tmp_path, name, content):
    commit_all(write_files(tmp_path, {name: content}))
    assert "--review" in run_cli_in_process("convert", ".", "--write", cwd=tmp_path).stderr
    assert run_review(commit_all(tmp_path), ANSWERS, ".", "--write").status == 0
    text = (tmp_path / name).read_text()
    assert REPLACEMENT in text
    assert not any(phrase in text for phrase in ("XML", "like this", "native tool interface"))


def test_recording_is_reviewed_and_not_edited(tmp_path):
    exchange = {"version": 1, "route": "/v1/messages", "status": 200, "request": REQUEST}
    recording = f"not JSON\n{json.dumps(exchange)}\n{json.dumps(exchange)}\n"
    commit_all(write_files(tmp_path, {"traffic.jsonl": recording}))
    result = run_review(tmp_path, ANSWERS, "traffic.jsonl", "--write")
    assert "[1/2] In 2 prompts, first at traffic.jsonl:2\n" in result.stderr
    assert list_actions(tmp_path) == ["delete", "replace"]
    assert (tmp_path / "traffic.jsonl").read_text() == recording


def test_documentation_is_reviewed_only_if_named(tmp_path):
    write_files(tmp_path, {"README.md": PROMPT})
    assert QUESTION not in run_review(tmp_path, "").stderr
    assert QUESTION in run_review(tmp_path, "", "README.md", "--diff").stderr


@pytest.mark.parametrize(("path", "message"), [("-", "as a file"), ("no.txt", "doesn't exist")])
def test_input_that_cannot_be_reviewed_is_an_error(tmp_path, path, message):
    result = run_review(tmp_path, PROMPT, path)
    assert (result.status, message in result.stderr) == (2, True)


def test_control_characters_are_escaped_in_the_dialogue_and_the_file(tmp_path):
    sentence = "Always close every \x1b[2J\u202e XML tag."
    write_files(tmp_path, {"a.txt": "\x1b]0;title\x07\n" + PROMPT.replace(CLOSE_TAGS, sentence)})
    output = run_review(tmp_path, "d\n\x1b[1m\n").stderr + (tmp_path / REVIEW_FILE).read_text()
    assert output.replace("\n", "").isprintable()
    assert "XML" not in run_cli_in_process("convert", "a.txt", cwd=tmp_path).stdout


def test_file_is_beside_the_settings(tmp_path):
    write_files(tmp_path, {"tool-migrate.toml": "", "prompts/a.txt": PROMPT})
    run_review(tmp_path / "prompts", ANSWERS)
    assert list_actions(tmp_path) == ["delete", "replace"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_hand_edited_file_is_only_appended_to(tmp_path, encoding):
    original = f"# Café's rules\n{DELETION}# No final newline".replace("\n", "\r\n").encode(
        encoding
    )
    write_files(tmp_path, {"a.txt": PROMPT, REVIEW_FILE: original})
    (path := tmp_path / REVIEW_FILE).chmod(0o640)
    mode = path.stat().st_mode
    assert run_review(tmp_path, "k\n").stderr.count(QUESTION) == 1
    assert (path.read_bytes().startswith(original), path.stat().st_mode) == (True, mode)
    assert path.read_bytes().decode(encoding).endswith('action = "keep"\r\n')
    assert read_review_file(str(path)).get_decision(CALL_FIRST) == Decision("keep")


@parametrize_cases(
    "content, message",
    {
        "syntax": (f"{DELETION}<<<<<<< HEAD\n", "4: invalid TOML"),
        "encoding": (b"\n# caf\xe9\n", "2: this text is not in the encoding UTF-8"),
        "action": (DELETION.replace("delete", "drop"), '3: action must be "keep"'),
        "key": (DELETION.replace("action", "acton"), "3: an entry has no key 'acton'"),
        "type": (f"{DELETION}[[sentence]]\ntext = 4\n", "5: text must be a string"),
        "no action": (f'{DELETION}[[sentence]]\ntext = "A"\n', "4: this entry has no action"),
        "no replacement": (DELETION.replace("delete", "replace"), '3: the action "replace" needs'),
        "spare replacement": (f'{DELETION}replacement = "A"\n', '4: the action "delete" takes no'),
        "conflict": (DELETION + DELETION.replace("delete", "keep"), "4: line 1 has another"),
        "table": ('\n[sentence]\ntext = "A"\n', "2: unexpected 'sentence'"),
        "other table": (f"{DELETION}[[sentences]]\n", "4: unexpected 'sentences'"),
        "inline array": ("sentence = []\n", "1: unexpected 'sentence'"),
    },
)
def test_invalid_file_is_an_error_with_its_line(tmp_path, content, message):
    before = snapshot_files(write_files(tmp_path, {"a.txt": PROMPT, REVIEW_FILE: content}))
    result = run_cli_in_process("convert", ".", "--review", "--out", "out", cwd=tmp_path)
    assert (result.status, snapshot_files(tmp_path)) == (2, before)
    assert f"{REVIEW_FILE}:{message}" in result.stderr


@settings(max_examples=50, derandomize=True, deadline=None)
@given(sentence=st.text().filter(str.strip), replacement=st.text().filter(str.strip))
def test_any_decision_reads_back(tmp_path_factory, sentence, replacement):
    path, decision = str(tmp_path_factory.mktemp("review") / "r"), Decision("replace", replacement)
    append_decision(path, sentence, decision)
    assert read_review_file(path) == ReviewDecisions({sentence: decision})


@pytest.mark.parametrize("arguments", [["."], [REVIEW_FILE]])
def test_review_file_is_not_checked_as_a_prompt(tmp_path, arguments):
    sentence = "Write <function_calls><invoke><tool_name> and stop at </function_calls>"
    write_files(tmp_path, {REVIEW_FILE: DELETION.replace(CLOSE_TAGS, sentence)})
    result = run_cli_in_process("check", *arguments, "--strict", cwd=tmp_path)
    assert (result.status, result.stdout) == (0, "")


@pytest.fixture
def project(tmp_path):
    return write_files(tmp_path, {"a.txt": PROMPT, REVIEW_FILE: DECISIONS})


@pytest.fixture
def upstream():
    with Upstream([make_text_reply("Hello.")]) as upstream:
        yield upstream


def test_decisions_do_not_make_unrelated_files_fail(project):
    files = {
        ".gitignore": "ignored.json\n",
        "ignored.json": {"input_schema": {}},
        "broken.json": '{"max_tokens": ',
        "broken_schema.json": '{"input_schema": ',
        "broken.py": "input_schema = (",
        "image.bin": b"\xff\x00input_schema",
    }
    result = run_cli_in_process(
        "convert", ".", "--diff", cwd=commit_all(write_files(project, files))
    )
    assert (result.status, [name for name in files if name in result.stderr]) == (0, [])


def test_check_reports_only_undecided_sentences(project):
    arguments = "check", "--select", "syntax-in-prose", "--format", "json"
    assert run_cli_in_process(*arguments, cwd=project).json == []
    [finding] = run_cli_in_process(
        *arguments, cwd=write_files(project, {REVIEW_FILE: DELETION})
    ).json
    assert CALL_FIRST in finding["message"]


def test_native_request_with_a_reviewed_sentence_is_checked_as_native(tmp_path):
    messages = [make_user_message("Hi"), make_assistant_message(make_tool_use(name="unknown"))]
    request = {"model": MODEL, "max_tokens": 9, "system": CLOSE_TAGS, "messages": messages, **TOOLS}
    write_files(tmp_path, {"a.json": request})
    arguments = "check", "a.json", "--format", "json"
    before = run_cli_in_process(*arguments, cwd=tmp_path).json
    after = run_cli_in_process(*arguments, cwd=write_files(tmp_path, {REVIEW_FILE: DELETION})).json
    assert after == [finding for finding in before if finding["rule"] != "syntax-in-prose"]
    assert 0 < len(after) < len(before)


def test_compare_applies_decisions_only_to_the_native_request(project):
    requests = run_cli_in_process("compare", "a.txt", "--ask", "Hi", "--dry-run", cwd=project).json
    assert requests["native"]["system"] == REVIEWED
    assert CLOSE_TAGS in requests["legacy"]["system"]


def test_run_applies_decisions(project, upstream):
    program = (
        "import os, sys, urllib.request as u\n"
        "headers = {'x-api-key': os.environ['ANTHROPIC_API_KEY'], 'anthropic-version': '2023-06-01'}\n"
        "url = os.environ['ANTHROPIC_BASE_URL'] + '/v1/messages'\n"
        "u.urlopen(u.Request(url, sys.argv[1].encode(), headers)).read()"
    )
    environment = make_isolated_environment(project, ANTHROPIC_BASE_URL=upstream.url)
    command = "--", sys.executable, "-c", program, json.dumps(REQUEST)
    result = run_cli("run", "--model", MODEL, *command, cwd=project, env=environment)
    assert (result.status, upstream.requests[0].body["system"]) == (0, REVIEWED)
    assert "syntax-in-prose" not in result.stderr


def test_bridged_client_applies_a_named_file_to_the_first_user_turn_too(project, upstream):
    with anthropic.Anthropic(api_key=API_KEY, base_url=upstream.url) as client:
        bridged = migrate.bridged(client, model=MODEL, review=project / REVIEW_FILE)
        bridged.messages.create(**REQUEST | {"messages": [make_user_message(f"Hi. {CLOSE_TAGS}")]})
        with pytest.raises(ValueError, match="doesn't exist"):
            migrate.bridged(client, review=project / "missing.toml")
    [request] = upstream.requests
    assert (request.body["system"], request.body["messages"][0]["content"]) == (REVIEWED, "Hi.")
