"""`verify` and `compare` use a recording's native calls, and open recordings that have none."""

import json

import jsonschema
import pytest

import migrate
from migrate.bridge.recording.replay import Replay
from migrate.bridge.recording.store import Recorder, read_recording
from migrate.verify.main_run import MainRun
from migrate.verify.recorded.script import read_script
from tests.bridge.harness import (
    STOP,
    build_legacy_messages,
    extract_text,
    start_offline_proxy,
    start_proxy,
)
from tests.compare.harness import build_arguments, get_mode_totals, run_command
from tests.compare.server import Server, create_call
from tests.support.builders import (
    SKELETON,
    format_definition,
    format_parameter,
    format_result,
    format_results,
    make_assistant_message,
    make_tool_result,
    make_user_message,
)
from tests.support.paths import FIXTURES, ROOT
from tests.support.upstream import MODEL, make_call_reply, make_text_reply

ITEMS = [{"sku": "A1"}]
ORDER = format_definition("order", format_parameter("items", "array"))
SYSTEM = f"Be brief.\n\nYou may call them like this:\n{SKELETON}\n\n<tools>\n{ORDER}\n</tools>"
RELEASED = FIXTURES / "recording-version-1/traffic.jsonl"


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def recording(request, upstream, tmp_path):
    """A conversation in which the program got `ITEMS` as `<item>` elements."""
    path = tmp_path / "traffic.jsonl"
    upstream.script = [
        make_call_reply("order", {"items": ITEMS}, text="At once."),
        make_text_reply("Ordered."),
    ]
    with start_proxy(upstream, recorder=Recorder(path, "native"), values=("items",)) as proxy:
        proxy.post("/v1/messages", build_legacy_messages(system=SYSTEM, stream=request.param))
        reply = extract_text(read_recording(path)[0].response)
        history = (
            make_assistant_message(reply + STOP),
            make_user_message(format_results(format_result("order"))),
        )
        proxy.post(
            "/v1/messages", build_legacy_messages(*history, system=SYSTEM, stream=request.param)
        )
    return path


def run_rewritten_program(path):
    """Return the verifier, and the two replies of a native tool loop, without their thinking."""
    exchanges = read_recording(path)
    source = exchanges[0].request
    tools = migrate.to_json(source.get("system") or source["prompt"]).value["tools"]
    request = {"model": MODEL, "max_tokens": 5000, "system": "Be brief.", "tools": tools}
    verifier, messages = MainRun(read_script(exchanges)), [make_user_message("Weather?")]
    with start_offline_proxy(verifier) as proxy:
        first = proxy.post("/v1/messages", request | {"messages": messages}).json
        block = first["content"][-1]
        output = "ok" if block["name"] == "order" else "Rain"
        messages += [
            make_assistant_message(*first["content"]),
            make_user_message(make_tool_result(block["id"], output)),
        ]
        second = proxy.post("/v1/messages", request | {"messages": messages}).json
    verifier.finish(0)
    return verifier, first["content"][1:], second["content"][1:]


def test_the_native_reply_is_stored_as_the_schema_says(recording):
    schema = json.loads((ROOT / "schemas/recording.schema.json").read_text())
    lines = [json.loads(line) for line in recording.read_text().splitlines()]
    for line in lines:
        jsonschema.validate(line, schema)
    assert lines[0]["native_content"][-1]["input"] == {"items": ITEMS}


def test_verify_replays_the_native_arguments_and_expects_them_back(recording):
    verifier, first, second = run_rewritten_program(recording)
    assert (first[0]["text"], first[1]["input"]) == ("At once.", {"items": ITEMS})
    assert (second[0]["text"], verifier.differences.has_failure) == ("Ordered.", False)


@pytest.mark.parametrize(("native_items", "expected"), [(ITEMS, 2), (["<sku>A1</sku>"], 1)])
def test_compare_expects_the_native_arguments(recording, native_items, expected):
    def script(model_request):
        items = native_items if model_request.mode == "native" else "<item><sku>A1</sku></item>"
        return "Ordered." if model_request.outputs else create_call("order", items=items)

    with Server(script) as server:
        run_result = run_command(
            *build_arguments(recording.parent, server, "--repeats", 1, name=recording.name)
        )
    assert get_mode_totals(run_result, "passed") == (2, expected)
    histories = [body["messages"] for body in server.requests if "tools" in body]
    assert max(histories, key=len)[1]["content"][-1]["input"] == {"items": ITEMS}


def test_a_recording_of_the_first_release_replays():
    exchanges = read_recording(RELEASED)
    with start_offline_proxy(Replay(exchanges)) as proxy:
        replies = [proxy.post(exchange.route, exchange.request).json for exchange in exchanges]
    assert replies == [json.loads(line)["response"] for line in RELEASED.read_text().splitlines()]


def test_a_recording_of_the_first_release_verifies_with_no_turn_marker_in_its_text():
    verifier, first, second = run_rewritten_program(RELEASED)
    assert (first[0]["text"], first[1]["input"]) == ("Let me look.", {"city": "Ghent"})
    assert (second[0]["text"], verifier.differences.has_failure) == ("It rains.", False)


def test_a_recording_of_the_first_release_is_compared():
    run_result = run_command("compare", RELEASED, "--dry-run", "--repeats", 1)
    assert (run_result.status, "4 runs to make" in run_result.stderr) == (0, True)
