"""The processes and requests that the proxy's benchmarks share. All traffic stays on loopback."""

import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import migrate
from benchmarks.measurement import CLI_PATH
from benchmarks.proxy_upstream import ARGUMENT
from benchmarks.samples import make_sentence
from tests.support.upstream import MODEL, make_isolated_environment

ROOT = Path(__file__).parent.parent

type Server = tuple[subprocess.Popen[str], str]
type Body = dict[str, Any]

# The upstream takes any key. LiteLLM starts only with a strong one, so each run makes one up.
_KEY = f"sk-{secrets.token_hex(32)}"
HEADERS = {
    "x-api-key": _KEY,
    "anthropic-version": "2023-06-01",
    "content-type": "application/json",
}
_LITELLM_LOCAL = (
    *("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS"),
    *("BLOG_POSTS", "POLICY_TEMPLATES"),
)
_OFFLINE = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_MASTER_KEY": _KEY,
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_TELEMETRY_DISABLED": "true",
    **{f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_LOCAL},
}


def make_requests(exchanges: int) -> tuple[Body, Body]:
    """Return the native and legacy forms of a request with ten tools."""
    argument_schema = {"type": "string", "description": make_sentence(6)}
    schema = {"type": "object", "properties": {ARGUMENT: argument_schema}, "required": [ARGUMENT]}
    tools = [
        {"name": f"tool_{n}", "description": make_sentence(16), "input_schema": schema}
        for n in range(10)
    ]
    messages: list[Body] = [{"role": "user", "content": f"{make_sentence(12)} WORD"}]
    for number in range(exchanges):
        call = {
            "type": "tool_use",
            "id": f"c{number}",
            "name": "tool_0",
            "input": {ARGUMENT: "Oban"},
        }
        result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": make_sentence(20)}
        messages += {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}
    native = {"model": MODEL, "max_tokens": 1000, "system": make_sentence(30), "tools": tools}
    native["messages"] = messages
    return native, migrate.to_xml_messages(native).value | {"model": "claude-2.1", "temperature": 0}


@contextmanager
def start_process(
    command: list[Any], home: Path, **options: Any
) -> Iterator[subprocess.Popen[str]]:
    environment = make_isolated_environment(home, **_OFFLINE)
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with subprocess.Popen(
        list(map(str, command)), env=environment, text=True, **streams
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def start_upstream(home: Path) -> Iterator[Server]:
    """Yield the process and URL of the scripted upstream."""
    command = [sys.executable, "-m", "benchmarks.proxy_upstream"]
    with start_process(command, home, stdout=subprocess.PIPE, cwd=ROOT) as process:
        yield process, process.stdout.readline().strip()


@contextmanager
def start_serve(upstream_url: str, home: Path, *options: object) -> Iterator[Server]:
    """Yield the process and base URL of `serve` with `options`, which logs to a file in `home`."""
    upstreams = ["--base-url", upstream_url, "--bedrock-url", upstream_url]
    command = [CLI_PATH, "serve", "--model", MODEL, *upstreams, *options]
    with (
        (home / "serve.log").open("a") as log,
        start_process(command, home, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        yield process, process.stdout.readline().strip()
