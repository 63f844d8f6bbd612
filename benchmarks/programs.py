"""What `migrate.bridged` adds to a call, and what `verify` takes for a request, in CPU time."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import anthropic
import httpx2

import migrate
from benchmarks.measurement import format_duration, print_table
from benchmarks.samples import make_request, make_sentence
from migrate.bridge.framing import create_framing
from migrate.bridge.recording.store import Exchange
from migrate.bridge.routes import Route
from migrate.bridge.translate.events import split_into_events
from migrate.verify.main_run import MainRun
from migrate.verify.recorded.script import read_script

SETTINGS = {"model": "claude-sonnet-5-6", "max_tokens": 1000}
REPLY = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": SETTINGS["model"],
    "content": [{"type": "text", "text": make_sentence(100)}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 1, "output_tokens": 1},
}


def _measure_cpu_seconds(function: Callable[[], object], number: int, rounds: int = 5) -> float:
    best = float("inf")
    for _ in range(rounds):
        started = time.process_time()
        for _ in range(number):
            function()
        best = min(best, (time.process_time() - started) / number)
    return best


def _create_client(response: Callable[[], httpx2.Response]) -> anthropic.Anthropic:
    """Return a client whose mock transport calls `response` and opens no connection."""
    http = httpx2.Client(transport=httpx2.MockTransport(lambda sent: response()), trust_env=False)
    return anthropic.Anthropic(api_key="dummy", base_url="http://127.0.0.1:1", http_client=http)


def _iter_client_rows() -> Iterator[list[str]]:
    frames = b"".join(map(create_framing(is_bedrock=False).encode, split_into_events(REPLY)))
    buffered = _create_client(lambda: httpx2.Response(200, json=REPLY))
    streaming = _create_client(lambda: httpx2.Response(200, content=frames))

    def create(client: Any, body: dict[str, Any]) -> Callable[[], object]:
        return lambda: client.messages.create(**body)

    def stream(client: Any, body: dict[str, Any]) -> Callable[[], object]:
        return lambda: list(client.messages.create(**body, stream=True))

    for name, bind_call, client in (("Whole", create, buffered), ("Streamed", stream, streaming)):
        for exchanges in (2, 100):
            native = make_request(10, exchanges) | SETTINGS
            legacy = migrate.to_xml_messages(native).value
            sdk_seconds = _measure_cpu_seconds(bind_call(client, native), 20)
            wrapped = _measure_cpu_seconds(bind_call(migrate.bridged(client), legacy), 20)
            yield [name, str(exchanges), format_duration(sdk_seconds), format_duration(wrapped)]


def _measure_verify(conversations: int) -> list[str]:
    native = make_request(10, 2) | SETTINGS
    legacy = migrate.to_xml_messages(native).value
    questions = [{"role": "user", "content": make_sentence(15)} for _ in range(conversations)]

    def replace_question(question: dict[str, str], body: dict[str, Any]) -> dict[str, Any]:
        return body | {"messages": [question, *body["messages"][1:]]}

    recording = [
        Exchange("/v1/messages", 200, replace_question(question, legacy), REPLY)
        for question in questions
    ]

    def verify() -> None:
        verifier = MainRun(read_script(recording))
        for question in questions:
            verifier(
                Route("messages"), replace_question(question, native) | {"system": "Reworded."}
            )
        verifier.finish(0)
        assert not verifier.differences.has_failure

    return [
        f"{conversations:,}",
        format_duration(_measure_cpu_seconds(verify, 1, 3) / conversations),
    ]


def run_benchmark(directory: Path) -> None:
    heading = ["Reply", "Calls in the history", "The SDK alone, native", "Bridged, legacy"]
    print_table("One call with ten tools", heading, _iter_client_rows())
    heading = ["Conversations", "Reading, checking and answering one request"]
    print_table(
        "verify, with ten tools and a reworded system text",
        heading,
        map(_measure_verify, (200, 2000)),
    )
