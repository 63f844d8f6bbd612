"""`run` and `serve`, as a user starts them."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from http.client import HTTPException, IncompleteRead
lazy import fcntl

import pytest
from click.testing import CliRunner

from migrate.bridge.proxy.child_environment import build_program_environment
from migrate.bridge.recording.store import read_recording
from migrate.cli import run as run_command
from migrate.cli import serve as serve_command
from tests.bridge.harness import (
    CALL,
    Client,
    build_bedrock_body,
    build_legacy_messages,
    extract_text,
    posix_only,
    start_command,
)
from tests.support.builders import parametrize_cases
from tests.support.command import run_cli
from tests.support.upstream import (
    API_KEY,
    MODEL,
    make_call_reply,
    make_error_reply,
    make_raw_reply,
    make_text_reply,
)

PROGRAM = f"""
import json, os, sys, urllib.error, urllib.request
headers = {{"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}}
data = {json.dumps(build_legacy_messages(temperature=0))!r}.encode()
for _ in range(2):
    request = urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", data, headers)
    try:
        print(json.load(urllib.request.urlopen(request))["content"][0]["text"], end="")
    except urllib.error.HTTPError as error:
        print(json.load(error)["error"]["message"])
"""


def build_python_command(script):
    return "--", sys.executable, "-c", script


def test_a_program_runs_is_recorded_and_replays_with_no_key(upstream, environment, tmp_path):
    upstream.script, path = (
        [make_call_reply("find", {"city": "Ghent"}), make_text_reply("Rain.")],
        tmp_path / "r.jsonl",
    )
    # The scripted server also poses as an HTTP proxy, which loopback traffic must not go through.
    run_result = run_cli(
        "run",
        "--model",
        MODEL,
        "--record",
        path,
        *build_python_command(PROGRAM),
        env=environment | {"http_proxy": upstream.url},
    )
    assert (run_result.status, run_result.stdout) == (0, CALL + "Rain.")
    assert run_result.stderr.startswith(
        f"tool-migrate: 2 requests in native mode, 2 recorded in {path}."
    )
    assert [
        run_result.stderr.count(expected_text)
        for expected_text in ("temperature", "model-replaced", "tools: find")
    ] == [
        1,
        1,
        1,
    ]
    keyless_environment = {name: value for name, value in environment.items() if "KEY" not in name}
    replayed = run_cli(
        "run", "--replay", path, *build_python_command(PROGRAM), env=keyless_environment
    )
    assert (replayed.status, replayed.stdout, len(upstream.requests)) == (0, run_result.stdout, 2)


def test_a_refusal_fails_a_program_that_hid_it(environment):
    run_result = run_cli("run", *build_python_command(PROGRAM), env=environment)
    assert (
        run_result.status,
        "--model" in run_result.stdout,
        "2 refused" in run_result.stderr,
    ) == (
        1,
        True,
        True,
    )


def test_a_program_that_bypasses_the_proxy_fails(environment):
    run_result = run_cli("run", *build_python_command("pass"), env=environment)
    assert (run_result.status, "Go and Java" in run_result.stderr) == (1, True)


CLOUD_CLIENTS = """
import anthropic
for client in [
    anthropic.AnthropicFoundry(api_key="dummy"),
    anthropic.AnthropicBedrockMantle(aws_region="us-east-1"),
    anthropic.AnthropicAWS(aws_region="us-east-1", workspace_id="w"),
    anthropic.AnthropicGoogleCloud(workspace_id="w", token_provider=lambda: "dummy"),
]:
    assert client.base_url.host == "127.0.0.1"
    try:
        client.messages.create(model="claude-sonnet-5-6", max_tokens=9, messages=[])
    except anthropic.BadRequestError as error:
        print(error)
"""


def test_every_cloud_client_is_refused_by_name(upstream, environment):
    environment["ANTHROPIC_FOUNDRY_RESOURCE"] = "dummy"
    run_result = run_cli("run", *build_python_command(CLOUD_CLIENTS), env=environment)
    names = ["Foundry", "Mantle", "Platform on AWS", "Google Cloud"]
    assert (run_result.status, upstream.requests) == (1, [])
    lines = run_result.stdout.splitlines()
    assert [name for name, line in zip(names, lines, strict=True) if name in line] == names


def read_program_environment(environment, *options):
    script = "import json, os; print(json.dumps(dict(os.environ)))"
    return json.loads(
        run_cli("run", *options, *build_python_command(script), env=environment).stdout
    )


def test_child_environment_variables(environment):
    environment |= {
        "ANTHROPIC_BEDROCK_BASE_URL": environment["ANTHROPIC_BASE_URL"],
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true",
        "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:9",
        "NO_PROXY": "internal.example",
    }
    variables = read_program_environment(environment)
    url = variables["ANTHROPIC_BASE_URL"]
    expected = {
        "ANTHROPIC_API_BASE": url,
        "AWS_BEDROCK_RUNTIME_ENDPOINT": url,
        "VERTEXAI_API_BASE": f"{url}/unsupported/litellm",
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
        "AWS_ENDPOINT_URL_S3": None,
        "no_proxy": "internal.example,127.0.0.1",
        "ANTHROPIC_API_KEY": API_KEY,
    }
    assert {name: variables.get(name) for name in expected} == expected


def test_a_system_proxy_is_kept_for_all_but_loopback(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    system_proxies = {"https": "http://127.0.0.1:9"}
    monkeypatch.setattr("migrate.bridge.proxy.child_environment.getproxies", lambda: system_proxies)
    variables = build_program_environment("http://127.0.0.1:1/secret", is_offline=False)
    assert (variables["https_proxy"], variables["NO_PROXY"]) == ("http://127.0.0.1:9", "127.0.0.1")


def test_a_replayed_program_gets_no_real_key(environment, tmp_path):
    (path := tmp_path / "r.jsonl").touch()
    environment["ANTHROPIC_AUTH_TOKEN"] = API_KEY
    variables = read_program_environment(environment, "--replay", path)
    assert (variables["ANTHROPIC_API_KEY"], API_KEY in str(variables)) == ("offline", False)


@parametrize_cases(
    "variable, suffix, path",
    {
        "LiteLLM's whole URL": ("ANTHROPIC_API_BASE", "/v1/messages", ""),
        "a base URL with the version": ("ANTHROPIC_BASE_URL", "/v1", "/messages"),
    },
)
def test_the_upstream_comes_from_a_variable(upstream, environment, variable, suffix, path):
    upstream.script = lambda body: make_text_reply("Rain.")
    del environment["ANTHROPIC_BASE_URL"]
    # The scripted server is also the HTTPS proxy, so that a wrong default reaches no public host.
    environment |= {variable: upstream.url + suffix, "https_proxy": upstream.url}
    program = PROGRAM.replace('"/v1/messages"', repr(path))
    run_result = run_cli("run", "--model", MODEL, *build_python_command(program), env=environment)
    assert (run_result.status, run_result.stdout) == (0, "Rain.Rain.")


def test_variables_with_different_upstreams_are_refused(environment):
    environment["ANTHROPIC_API_BASE"] = "http://127.0.0.1:9"
    result = CliRunner(env=environment).invoke(run_command.command, ["x"])
    assert (result.exit_code, "different URLs" in result.output) == (2, True)


def test_a_new_recording_is_excluded_from_git(upstream, environment, tmp_path):
    upstream.script = lambda body: make_text_reply("Rain.")
    subprocess.run(["git", "init", "-q", tmp_path], env=environment, check=True)
    arguments = "run", "--model", MODEL, "--record", "r.jsonl", *build_python_command(PROGRAM)
    runs = [run_cli(*arguments, env=environment, cwd=tmp_path) for _ in range(2)]
    assert ["info/exclude" in run_result.stderr for run_result in runs] == [True, False]


GUARDED_PROGRAM = f"""
import boto3
boto3.client("bedrock-runtime", region_name="eu-west-1").invoke_model(
    modelId="anthropic.claude-v2:1", body={json.dumps(build_bedrock_body(build_legacy_messages()))!r},
    guardrailIdentifier="guard", guardrailVersion="1",
)
"""


@pytest.mark.parametrize(("options", "mode"), [((), "legacy"), (("--mode", "native"), "native")])
def test_a_guardrail_selects_legacy_mode_by_default(upstream, environment, tmp_path, options, mode):
    upstream.script, path = [make_text_reply("Rain.")], tmp_path / "r.jsonl"
    options = *options, "--model", MODEL, "--record", path
    run_result = run_cli("run", *options, *build_python_command(GUARDED_PROGRAM), env=environment)
    [received], [exchange] = upstream.requests, read_recording(path)
    assert (run_result.status, received.path) == (0, f"/model/eu.anthropic.{MODEL}/invoke")
    assert (exchange.mode, "tools" in received.body) == (mode, mode == "native")


@posix_only
def test_a_locked_recording_blocks_neither_requests_nor_sigterm(upstream, environment, tmp_path):
    reply, path = make_text_reply("Rain.", pauses_after=3), tmp_path / "r.jsonl"
    upstream.script = [reply, *[make_raw_reply({})] * 20]
    with start_command(
        environment, "serve", "--model", MODEL, "--record", path, "--drain-timeout", 0
    ) as process:
        proxy = Client(process.stdout.readline().strip())
        with path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            response = proxy.open("/v1/messages", build_legacy_messages(stream=True)).getresponse()
            reply.resume.set()
            assert {proxy.post("/v1/models", None, method="GET").status for _ in range(20)} == {200}
            process.terminate()
            _, errors = process.communicate(timeout=30)
    with pytest.raises(IncompleteRead) as raised:
        response.read()
    assert b"message_stop" not in raised.value.partial
    assert "stopped before the write finished" in errors
    assert "0 recorded" in errors


def test_standard_streams_status_and_options_pass_through(environment):
    names = "ANTHROPIC_BASE_URL ANTHROPIC_API_URL ANTHROPIC_BEDROCK_BASE_URL AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
    script = f"import os, sys; print(input(), sys.argv[1], *{{os.environ[n] for n in {names!r}.split()}}); sys.exit(7)"
    run_result = run_cli(
        "run", *build_python_command(script)[1:], "--help", stdin="Hello\n", env=environment
    )
    echoed_input, option, url = run_result.stdout.split()
    assert (run_result.status, echoed_input, option, url.startswith("http://127.0.0.1:")) == (
        7,
        "Hello",
        "--help",
        True,
    )
    assert "no request reached the proxy" in run_result.stderr


@posix_only
@parametrize_cases(
    "name, status, expected_text",
    {
        "a misspelling": ("pyhton", 127, "pyhton can't be started: it is not a command on PATH"),
        "a script": ("app.py", 127, "Put its interpreter before it"),
        "a script by its path": ("./app.py", 126, "Put its interpreter before it"),
        "quotes": ("python app.py", 127, "Leave out the quotes"),
        "a variable": ("DAY=1", 127, "env NAME=VALUE"),
    },
)
def test_a_command_that_cannot_start(environment, tmp_path, name, status, expected_text):
    (tmp_path / "app.py").touch()
    run_result = run_cli("run", "--", name, env=environment, cwd=tmp_path)
    assert (run_result.status, expected_text in run_result.stderr) == (status, True), (
        run_result.stderr
    )


@parametrize_cases(
    "status, expected_text",
    {
        "invalid key": (401, "401 (2 times) [upstream-error]\n  Check ANTHROPIC_API_KEY."),
        "unknown model": (
            404,
            "404: 'No, [redacted].' (2 times) [upstream-error]\n  Check --model",
        ),
        "a busy service": (529, "Try again later."),
    },
)
def test_an_upstreams_error_is_explained(upstream, environment, status, expected_text):
    upstream.script = lambda body: make_error_reply(status, f"No, {API_KEY}.")
    run_result = run_cli("run", "--model", MODEL, *build_python_command(PROGRAM), env=environment)
    assert (expected_text in run_result.stderr, API_KEY in run_result.stderr) == (True, False), (
        run_result.stderr
    )


def test_run_reports_appending_to_an_existing_recording(upstream, environment, tmp_path):
    upstream.script, options = (
        lambda body: make_text_reply("Rain."),
        ("--record", tmp_path / "r.jsonl"),
    )
    runs = [
        run_cli("run", "--model", MODEL, *options, *build_python_command(PROGRAM), env=environment)
        for _ in "12"
    ]
    assert ["of an earlier run" in run_result.stderr for run_result in runs] == [False, True]


SLEEP_SCRIPT = "import time\ntry: print('ready', flush=True); time.sleep(60)\nexcept KeyboardInterrupt: exit(5)"


@posix_only
@parametrize_cases(
    "send, number, status",
    {
        "Ctrl-C to the group": (os.killpg, signal.SIGINT, 5),
        "an interrupt for run alone": (os.kill, signal.SIGINT, 5),
        "a request to end": (os.kill, signal.SIGTERM, 128 + signal.SIGTERM),
    },
)
def test_signals_reach_the_child(environment, send, number, status):
    with start_command(environment, "run", *build_python_command(SLEEP_SCRIPT)) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, number)
        _, errors = process.communicate(timeout=30)
    assert (process.returncode, "tool-migrate:" in errors) == (status, True)
    assert "migrate/" not in errors


SIGNAL_COUNT_SCRIPT = """
import signal, time
seen = []
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGTERM:
    signal.signal(number, lambda number, _: seen.append(number))
for count in 1, 2:
    print("ready", flush=True)
    while len(seen) < count:
        time.sleep(0.01)
    time.sleep(0.6)
print(len(seen))
"""


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGQUIT", "SIGTERM"])
def test_a_signal_arrives_once_whether_sent_to_the_group_or_to_run(environment, name):
    with start_command(environment, "run", *build_python_command(SIGNAL_COUNT_SCRIPT)) as process:
        for send in os.killpg, os.kill:
            assert process.stdout.readline() == "ready\n"
            send(process.pid, getattr(signal, name))
        output, _ = process.communicate(timeout=30)
    assert (process.returncode, output) == (1, "2\n")  # The program made no request.


@posix_only
def test_ctrl_c_at_a_terminal_reaches_the_program_once(environment):
    script = (
        "import signal, time; seen = []\n"
        "signal.signal(signal.SIGINT, lambda *_: seen.append(1)); print('ready', flush=True)\n"
        "while not seen: time.sleep(0.01)\n"
        "time.sleep(0.6); print(len(seen))"
    )
    keyboard, terminal = os.openpty()
    with start_command(
        environment, "run", *build_python_command(script), terminal=terminal
    ) as process:
        assert process.stdout.readline() == "ready\n"
        os.write(keyboard, b"\x03")
        output, _ = process.communicate(timeout=30)
    os.close(keyboard)
    os.close(terminal)
    assert (process.returncode, output) == (1, "1\n")  # The program made no request.


@posix_only
def test_serve_prints_its_url_and_ends_on_ctrl_c(upstream, environment):
    upstream.script = [make_text_reply("Rain."), make_text_reply("Sun.", pauses_after=3)]
    with start_command(
        environment, "serve", "--model", MODEL, "--port", 0, "--path", "kept"
    ) as process:
        proxy = Client(process.stdout.readline().strip())
        assert proxy.url.endswith("/kept")
        assert extract_text(proxy.post("/v1/messages", build_legacy_messages()).json) == "Rain."
        assert (
            proxy.open("/v1/messages", build_legacy_messages(stream=True)).getresponse().status
            == 200
        )
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=30)
    assert (process.returncode, output, "Traceback" in errors) == (130, "", False)
    assert errors.endswith("tool-migrate: 2 requests in native mode.\n")


@posix_only
def test_a_kill_while_recording_loses_no_exchange_that_the_program_saw(
    upstream, environment, tmp_path
):
    upstream.script, path, seen = (
        lambda body: make_text_reply("Rain. " * 2000),
        tmp_path / "r.jsonl",
        0,
    )
    with start_command(environment, "serve", "--model", MODEL, "--record", path) as process:
        proxy = Client(process.stdout.readline().strip())
        with suppress(OSError, HTTPException):
            while proxy.post("/v1/messages", build_legacy_messages()).status == 200:
                seen += 1
                if seen == 5:
                    threading.Timer(0.02, process.kill).start()
    assert 5 <= seen <= len(read_recording(path)) <= seen + 1


@parametrize_cases(
    "command, arguments, expected_text",
    {
        "no program": (run_command, [], "COMMAND"),
        "a setting that is not JSON": (run_command, ["--set", "a=b", "x"], "needs its quotes"),
        "a setting that is NaN": (run_command, ["--set", "a=NaN", "x"], "not KEY=JSON"),
        "a time that is no number": (run_command, ["--timeout", "nan", "x"], "finite"),
        "the model as a setting": (run_command, ["--set", 'model="a"', "x"], "Use --model"),
        "half a replacement": (run_command, ["--model", "a=", "x"], "OLD=NEW"),
        "two replacements": (
            run_command,
            ["--model", "a", "--model", "b", "x"],
            "two replacements",
        ),
        "a URL with no scheme": (run_command, ["--base-url", "127.0.0.1", "x"], "http://"),
        "no recording": (run_command, ["--replay", "absent.jsonl", "x"], "can't be opened"),
        "one file for both": (run_command, ["--replay", "a", "--record", "a", "x"], "same file"),
        "a folder to record in": (run_command, ["--record", ".", "x"], "can't be appended to"),
        "a missing folder": (run_command, ["--record", "logs/a", "x"], "directory 'logs' doesn't"),
        "a secret with a slash": (serve_command, ["--path", "a/b"], "letters"),
    },
)
def test_usage_error(environment, tmp_path, monkeypatch, command, arguments, expected_text):
    monkeypatch.chdir(tmp_path)
    result = CliRunner(env=environment).invoke(command.command, arguments)
    assert (result.exit_code, expected_text in result.output) == (2, True), result.output


def test_serve_refuses_to_be_its_own_upstream_or_to_share_a_port(upstream, environment):
    port = upstream.url.rpartition(":")[2]
    result = CliRunner(env=environment).invoke(serve_command.command, ["--port", port])
    assert (result.exit_code, "proxy's own address" in result.output) == (2, True)
    result = CliRunner(env=environment).invoke(
        serve_command.command, ["--port", port, "--replay", "a"]
    )
    assert (result.exit_code, "Can't listen" in result.output) == (2, True)
