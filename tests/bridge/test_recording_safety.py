"""A recording is private, holds no credential, and tolerates locks, moves and oversized lines."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest
from filelock import lock_descriptor

from migrate.bridge.recording.replay import Replay
from migrate.bridge.recording.store import Recorder, read_recording
from migrate.files.io import encoding
from migrate.verify.main_run import MainRun
from migrate.verify.recorded.script import read_script
from tests.bridge.harness import build_legacy_messages, start_offline_proxy, start_proxy
from tests.compare.server import KEY, Failure, Server
from tests.support.builders import NATIVE_PROMPT, make_tool, make_user_message, parametrize_cases
from tests.support.command import commit_all, run_cli_in_process, run_git, write_files
from tests.support.upstream import (
    API_KEY,
    MODEL,
    MODELS,
    Upstream,
    build_message,
    make_error_reply,
    make_raw_reply,
    make_text_reply,
)

TOKEN = "dummy-token-of-an-mcp-server"
POSIX_ONLY = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file names and locks")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "traffic.jsonl"


def create_message(proxy, api_key=API_KEY, **request):
    http_client = anthropic.DefaultHttpxClient(trust_env=False)
    with anthropic.Anthropic(
        api_key=api_key, base_url=proxy.url, max_retries=0, http_client=http_client
    ) as client:
        return client.messages.create(
            model=MODEL, max_tokens=5000, messages=[make_user_message("Go")], extra_body=request
        )


def create_mcp_request(token):
    server = {"type": "url", "name": "crm", "url": "https://crm.invalid/mcp"}
    return NATIVE_PROMPT | {"mcp_servers": [server | {"authorization_token": token}]}


def append_exchange(recorder, request=None):
    recorder.append(
        "/v1/messages",
        200,
        request or build_legacy_messages(),
        build_message(make_text_reply("Hi.")),
    )


@pytest.mark.parametrize(
    "responder",
    [Replay, lambda exchanges: MainRun(read_script(exchanges))],
    ids=["replay", "verify"],
)
@pytest.mark.parametrize("token", [TOKEN, "rotated"], ids=["same", "rotated"])
def test_a_request_with_a_redacted_token_still_matches(path, responder, token):
    with (
        Server(lambda model_request: "Hi.") as server,
        start_proxy(server, recorder=Recorder(path, "native")) as proxy,
    ):
        create_message(proxy, KEY, **create_mcp_request(TOKEN))
    assert (TOKEN in str(server.requests), TOKEN in path.read_text()) == (True, False)
    with start_offline_proxy(responder(read_recording(path))) as proxy:
        assert create_message(proxy, **create_mcp_request(token)).content[-1].text == "Hi."


def test_a_token_that_an_error_quotes_is_redacted(path):
    with (
        Server(lambda model_request: Failure(400, f"crm rejected {TOKEN}")) as server,
        start_proxy(server, recorder=Recorder(path, "native")) as proxy,
        pytest.raises(anthropic.BadRequestError),
    ):
        create_message(proxy, KEY, **create_mcp_request(TOKEN))
    assert "crm rejected [redacted]" in path.read_text()
    assert TOKEN not in path.read_text()


@parametrize_cases(
    "body",
    {
        "a key": {"metadata": {"apiKey": "s3cret"}},
        "a header": {"tools": [{"type": "mcp", "headers": {"X-Anything": "s3cret"}}]},
        "a password in a URL": {"mcp_servers": [{"url": "https://me:s3cret@crm.invalid/"}]},
        "a query": {"mcp_servers": [{"url": "https://crm.invalid/?v=1&access_token=s3cret"}]},
    },
)
def test_each_kind_of_credential_is_redacted(path, body):
    append_exchange(Recorder(path, "native"), body)
    assert ("s3cret" in path.read_text(), "[redacted]" in path.read_text()) == (False, True)


def test_parameters_with_the_name_of_a_credential_are_kept(path):
    call = {"type": "tool_use", "id": "a", "name": "act", "input": {"password": "hunter2"}}
    request = {
        "max_tokens": 5,
        "eos_token": "</s>",
        "tools": [make_tool(authorization_token="string")],
        "messages": [{"role": "assistant", "content": [call]}],
    }
    append_exchange(Recorder(path, "native"), request)
    assert read_recording(path)[0].request == request


@POSIX_ONLY
@pytest.mark.parametrize("has_git", [True, False], ids=["git", "no git"])
@pytest.mark.parametrize("work_tree", ["clone", "linked"])
def test_git_stages_no_new_recording(tmp_path, monkeypatch, work_tree, has_git):
    clone = commit_all(write_files(tmp_path / "clone", {"logs/app.py": ""}))
    run_git(clone, "worktree", "add", "../linked")
    (clone / ".git/info/exclude").write_text("*.tmp")  # It has no final line break.
    root = tmp_path / work_tree
    names = ["logs/t.jsonl", "#a", "!b", "c[1]*?", "d ", "e\\f", "g\nh", "é"]
    with monkeypatch.context() as patch:
        if not has_git:
            patch.setenv("PATH", "")
        assert all(Recorder(root / name, "native").was_git_excluded for name in names * 2)
    write_files(root, {"c1x": "", "t.jsonl": "", "scratch.tmp": ""})
    run_git(root, "add", "-A")
    run_git(root, "commit", "-m", "Add everything")
    run_git(root, "clone", ".", tmp_path / "copy")
    copied = {path.name for path in (tmp_path / "copy").glob("*")}
    assert copied == {".git", "logs", "c1x", "t.jsonl"}
    assert not (tmp_path / "copy/logs/t.jsonl").exists()
    assert len((clone / ".git/info/exclude").read_text().splitlines()) == 1 + len(names)


def test_a_recording_that_cant_be_excluded_is_refused_unless_git_ignores_it(tmp_path, path):
    write_files(tmp_path, {".git/info": "A file where the directory belongs."})
    with pytest.raises(OSError, match="git would not ignore it"):
        Recorder(path, "native")
    write_files(tmp_path, {".gitignore": "*.jsonl\n"})
    assert not Recorder(path, "native").was_git_excluded


@pytest.mark.parametrize("action", ["move", "delete"])
def test_the_next_exchange_starts_a_new_file(upstream, path, action):
    upstream.script = [make_text_reply("One."), make_text_reply("Two.")]
    with start_proxy(upstream, recorder=Recorder(path, "native")) as proxy:
        create_message(proxy)
        path.unlink() if action == "delete" else path.rename(path.with_name("old.jsonl"))
        create_message(proxy)
    assert [exchange.response["content"][-1]["text"] for exchange in read_recording(path)] == [
        "Two."
    ]
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o600


@POSIX_ONLY
def test_a_held_lock_costs_only_the_exchanges_that_time_out(upstream, path):
    upstream.script = [make_text_reply("Hi.") for _ in range(4)]
    with start_proxy(upstream, recorder=Recorder(path, "native", lock_timeout=0.05)) as proxy:
        with path.open("rb") as file, ThreadPoolExecutor(3) as pool:
            lock_descriptor(file.fileno())
            replies = list(pool.map(lambda _: create_message(proxy), range(3)))
        assert [reply.content[-1].text for reply in replies] == ["Hi."] * 3
        create_message(proxy)
    assert (proxy.summary.recorded_count, proxy.summary.unrecorded_count) == (1, 3)
    assert len(read_recording(path)) == 1


def test_a_line_that_readers_would_refuse_is_not_written(path):
    with pytest.raises(OSError, match="limit of 200 levels"):
        append_exchange(Recorder(path, "native"), {"metadata": json.loads("[" * 300 + "]" * 300)})
    assert path.read_text() == ""


@pytest.mark.parametrize("command", [["verify"], ["run", "--replay"]], ids=["verify", "replay"])
@parametrize_cases(
    "create_value, expected",
    {
        "too deep": (lambda: "[" * 5000 + "]" * 5000, "limit of 200 levels"),
        "too long": (lambda: json.dumps("a" * 2**22), "limit of 256 MiB"),
    },
)
def test_a_line_past_a_limit_is_refused(path, monkeypatch, command, create_value, expected):
    monkeypatch.setattr(encoding, "MAX_BYTES", 2**21)
    append_exchange(Recorder(path, "native"))
    with path.open("a") as file:
        file.write(f'{{"version": 1, "request": {create_value()}}}\n')
    run_result = run_cli_in_process(*command, path, "--", sys.executable, "-c", "")
    assert (
        run_result.status,
        "traffic.jsonl:2" in run_result.stderr,
        expected in run_result.stderr,
    ) == (
        2,
        True,
        True,
    )


def test_a_recording_with_a_bom_and_crlf_is_appended_to(upstream, path):
    append_exchange(Recorder(path, "native"))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    upstream.script = [make_error_reply(429)]
    with start_proxy(upstream, recorder=Recorder(path, "native")) as proxy:
        proxy.post("/v1/messages", build_legacy_messages())
    assert [exchange.status for exchange in read_recording(path)] == [200, 429]


def test_a_line_cut_off_inside_a_character_is_skipped(path):
    append_exchange(Recorder(path, "native"), {"prompt": "é"})
    line = path.read_bytes()
    path.write_bytes(line[: line.index("é".encode()) + 1] + b"\n" + line)
    assert [exchange.line for exchange in read_recording(path)] == [2]


@parametrize_cases(
    "files",
    {
        "a negated pattern": {".gitignore": "!*.jsonl\n"},
        "a tracked file": {"traffic.jsonl": ""},
    },
)
def test_a_recording_that_git_would_stage_is_refused(tmp_path, path, files):
    commit_all(write_files(tmp_path, files))
    with pytest.raises(OSError, match="git would not ignore it"):
        Recorder(path, "native")
    assert path.exists() == (path.name in files)


@pytest.mark.parametrize("token", [TOKEN, "s3cr3t"], ids=["long", "short"])
@pytest.mark.parametrize("source", ["body", "settings"])
@pytest.mark.parametrize("is_json", [True, False], ids=["JSON", "text"])
def test_a_body_credential_that_an_error_quotes_is_redacted(path, token, source, is_json):
    message = f"{'x' * 280 * (not is_json)} Bad token {token}."
    error = {"error": {"message": message}} if is_json else message.encode()
    servers = {"mcp_servers": create_mcp_request(token)["mcp_servers"]}
    options = {"settings": servers} if source == "settings" else {}
    with (
        Upstream([make_raw_reply(error, 400)]) as upstream,
        start_proxy(upstream, recorder=Recorder(path, "native"), **options) as proxy,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr("tests.support.upstream._check_request", lambda model, *_: MODELS[model])
        proxy.post("/v1/messages", build_legacy_messages() | (servers if source == "body" else {}))
    output = path.read_text() + str(proxy.summary.findings)
    assert ("Bad token" in output, token[:6] in output) == (True, False)
