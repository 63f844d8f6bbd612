"""The library gives the same results under threads, and changes no state of the process."""

import gc
import json
import logging
import os
import random
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest

import migrate
from tests.support.builders import (
    LEGACY_REQUEST,
    NATIVE_REQUEST,
    format_calls,
    format_definition,
    format_invoke,
    format_parameter,
    make_assistant_message,
    make_tool,
)
from tests.support.paths import FIXTURES, ROOT

THREADS = 8
TOOLS = [make_tool(required=[], v="integer", items={"type": "array", "items": {"type": "string"}})]
# Python warns of this escape when it reads the list, which invites a warnings filter.
PYTHON_LIST = format_calls(format_invoke(items=r"['a\d', 'b']"))


def stream_reply(toolset, reply):
    reader = toolset.stream()
    return [
        reader.feed(reply[offset : offset + 9]) for offset in range(0, len(reply), 9)
    ], reader.close()


def recover_calls(toolset, reply):
    conversion = toolset.recover(make_assistant_message(reply))
    return [block.get("input") for block in conversion.value["content"]], conversion.findings


def collect_error_findings(source):
    with pytest.raises(migrate.ConversionError) as raised:
        migrate.to_json(source)
    return raised.value.findings


def iter_jobs():
    """Yield a call of each part of the library. The calls share one new toolset and their inputs."""
    toolset = migrate.Toolset(TOOLS)
    for path in sorted((FIXTURES / "prompts").glob("*.txt")):
        prompt = path.read_text(encoding="utf-8")
        request = json.loads(path.with_suffix(".json").read_bytes())
        yield from (partial(migrate.to_json, prompt), partial(migrate.check, prompt))
        yield from (partial(migrate.to_xml, request), partial(migrate.check, request))
    for number in range(4):
        reply = f"Number {number}.\n{format_calls(format_invoke(v=number))}"
        yield partial(toolset.read_reply, reply)
        yield partial(stream_reply, toolset, reply)
        yield partial(recover_calls, toolset, reply)
        yield partial(toolset.write_results, [("act", {"n": number})])
        yield partial(
            migrate.to_json, format_definition(f"act{number}", format_parameter("v", "List[int]"))
        )
    yield partial(toolset.read_reply, PYTHON_LIST)
    yield partial(toolset.read_reply, r"<function_call>act(items=['a\d'])</function_call>")
    yield partial(migrate.to_json, PYTHON_LIST, tools=TOOLS)
    yield partial(migrate.to_json, LEGACY_REQUEST)
    yield partial(migrate.to_xml_messages, NATIVE_REQUEST)
    yield partial(
        migrate.check, make_tool(v={"type": "string", "pattern": "[[:digit:]]", "minimum": "x"})
    )
    yield partial(collect_error_findings, format_definition().replace("</description>", ""))
    yield toolset.write_prompt


def capture_process_state():
    return {
        "warnings": (id(warnings.filters), list(warnings.filters), warnings.showwarning),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "limits": (sys.getrecursionlimit(), sys.getswitchinterval()),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "streams": (sys.stdout, sys.stderr),
        "environment": (os.getcwd(), dict(os.environ)),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "imports": (list(sys.path), list(sys.meta_path)),
        "random": random.getstate(),
    }


def run_concurrently():
    """Run all jobs concurrently, and compare their results with those of a sequential run."""
    sys.setswitchinterval(1e-5)
    assert "migrate.api" not in sys.modules  # Side effects of the import count too.
    before = capture_process_state()
    shared_jobs, barrier = list(iter_jobs()), Barrier(THREADS)

    def run_all(seed):
        order = random.Random(seed).sample(range(len(shared_jobs)), len(shared_jobs))
        barrier.wait()
        outcomes = {index: shared_jobs[index]() for index in order}
        return [outcomes[index] for index in sorted(outcomes)]

    with ThreadPoolExecutor(THREADS) as pool:
        outcomes = list(pool.map(run_all, range(THREADS)))
    assert outcomes == [[job() for job in iter_jobs()]] * THREADS
    changed = [name for name, state in capture_process_state().items() if state != before[name]]
    assert not changed, changed


def test_concurrent_results_equal_sequential_results():
    """A new process makes the threads contend for lazy imports and patterns too."""
    program = "from tests.test_threads import run_concurrently; run_concurrently()"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True, timeout=300)


FIRST_USE_PROGRAM = """
import sys, threading, migrate
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
names = migrate.__all__ * 2
start = threading.Barrier(len(names))
with ThreadPoolExecutor(len(names)) as pool:
    list(pool.map(lambda name: (start.wait(), getattr(migrate, name)), names))
"""


def test_public_names_can_be_imported_concurrently():
    """Each process gives a different interleaving of the imports."""
    for _ in range(12):
        subprocess.run([sys.executable, "-c", FIRST_USE_PROGRAM], cwd=ROOT, check=True, timeout=300)


def test_process_state_is_not_changed_temporarily():
    """Another thread could observe a temporary change, so every call is profiled."""

    def capture_settings():
        return id(warnings.filters), len(warnings.filters), gc.isenabled(), sys.getrecursionlimit()

    def check_frame(frame, event, argument):
        if capture_settings() != before and frame.f_globals["__name__"].startswith("migrate."):
            mutating_functions.add(f"{frame.f_globals['__name__']}.{frame.f_code.co_name}")

    for job in iter_jobs():  # Other libraries may change state while they are imported.
        job()
    before, mutating_functions = capture_settings(), set()
    sys.setprofile(check_frame)
    try:
        for job in iter_jobs():
            job()
    finally:
        sys.setprofile(None)
    assert not mutating_functions


def test_the_library_raises_no_python_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for job in iter_jobs():
            job()
    assert [str(warning.message) for warning in caught] == []
