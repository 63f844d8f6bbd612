"""Runs `compare` against the scripted server."""

import itertools
import json
import os
import subprocess
from contextlib import contextmanager

from tests.compare.server import KEY, Server, create_call
from tests.support.builders import PROMPT
from tests.support.command import COMMAND, run_cli_in_process, write_files

ENVIRONMENT = {"ANTHROPIC_API_KEY": KEY, "NO_PROXY": "127.0.0.1"}
EXPECT = {"calls": [{"name": "act", "input": {"v": 7}}], "answer": {"contains": "ok"}}


def reply_correctly(request):
    """Call the tool once, then return an answer that contains its output."""
    return f"It says {request.outputs[-1]}." if request.outputs else create_call("act", v=7)


def create_wrong_argument_script(mode, *questions):
    """Return a correct script, except for a wrong argument in `mode` on `questions`."""

    def script(request):
        is_wrong = request.mode == mode and request.question in questions and not request.outputs
        return create_call("act", v=8) if is_wrong else reply_correctly(request)

    return script


def create_failing_script(failure_count, failure):
    """Return a script that answers `failure_count` requests with `failure()`, then correctly."""
    count = itertools.count()
    return lambda request: failure() if next(count) < failure_count else reply_correctly(request)


def build_suite(count=1, **keys):
    cases = [{"name": f"q{n}", "turns": [f"q{n}"], "expect": EXPECT} for n in range(count)]
    return {
        "prompt": "prompt.txt",
        "repeats": 1,
        "responses": {"act": "ok"},
        "cases": cases,
        **keys,
    }


def run_command(*arguments, **environment):
    return run_cli_in_process(*arguments, env=ENVIRONMENT | environment)


@contextmanager
def run_until_event(arguments, event):
    """Run `arguments` in a subprocess, yield once `event` is set, and then kill it."""
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)], env=os.environ | ENVIRONMENT
    ) as process:
        try:
            assert event.wait(120)
            yield
        finally:
            process.kill()


def build_arguments(directory, server, *options, name="suite.json"):
    return [
        "compare",
        directory / name,
        "--base-url",
        server.url,
        "--out",
        directory / "run",
        "--format",
        "json",
        *options,
    ]


def write_suite(directory, data, **files):
    return write_files(directory, {"prompt.txt": PROMPT, "suite.json": data, **files})


def run_compare(directory, data, script=reply_correctly, *options, **environment):
    """Run the suite `data` against `script`. Return the outcome and the received requests."""
    with Server(script) as server:
        return run_command(
            *build_arguments(write_suite(directory, data) if data else directory, server, *options),
            **environment,
        ), server.requests


def preview_requests(directory, data, *options, name="suite.json", **files):
    outcome = run_command(
        "compare", write_suite(directory, data, **files) / name, "--dry-run", *options
    )
    assert outcome.status == 0, outcome.stderr
    return json.loads(outcome.stdout)


def get_mode_totals(outcome, key):
    """Return the legacy and the native value of `key` in the JSON report of `outcome`."""
    return tuple(totals[key] for totals in outcome.json["modes"].values())
