"""The format, durability and replay of recordings."""

import json
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from migrate.bridge.recording.replay import Replay
from migrate.bridge.recording.store import Exchange, Recorder, read_recording
from migrate.bridge.translate.events import accumulate_events
from migrate.files.recording_format import EXCHANGE_START
from migrate.findings import InputError
from tests.bridge.harness import (
    CALL,
    LEGACY_BEDROCK_MODEL,
    build_bedrock_body,
    build_legacy_completion,
    build_legacy_messages,
    extract_text,
    parse_bedrock_events,
    start_offline_proxy,
    start_proxy,
)
from tests.support.builders import NATIVE_REQUEST, make_user_message, parametrize_cases
from tests.support.paths import ROOT
from tests.support.upstream import (
    MODEL,
    build_message,
    make_call_reply,
    make_error_reply,
    make_raw_reply,
    make_text_reply,
)

BEDROCK_ARGUMENTS = {
    "modelId": LEGACY_BEDROCK_MODEL,
    "body": json.dumps(build_bedrock_body(build_legacy_completion())),
}
LINE = '{"version": 1, "time": "2027-01-02T09:14:00Z", "mode": "native", "route": "/v1/complete", "status": 200, "request": {}, "response": {}}\n'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "traffic.jsonl"


def send_all_request_kinds(proxy):
    """Send one request of each kind, and return the replies."""
    native, bedrock = (
        NATIVE_REQUEST | {"model": MODEL, "max_tokens": 5000},
        proxy.create_bedrock_client(),
    )
    return [
        proxy.post("/v1/messages", build_legacy_messages()).json,
        accumulate_events(proxy.post("/v1/complete", build_legacy_completion(stream=True)).events),
        accumulate_events(proxy.post("/v1/messages", native | {"stream": True}).events),
        accumulate_events(
            parse_bedrock_events(bedrock.invoke_model_with_response_stream(**BEDROCK_ARGUMENTS))
        ),
        json.load(bedrock.invoke_model(modelId="amazon.titan", body="{}")["body"]),
        proxy.post("/v1/messages/count_tokens", build_legacy_messages()).json,
        proxy.post("/v1/messages", build_legacy_messages(max_tokens=1)).json,
    ]


def test_each_exchange_is_recorded_as_the_program_saw_it_and_replays(upstream, path):
    upstream.script = [
        *[make_call_reply("find", {"city": "Ghent"})] * 4,
        make_raw_reply({"embedding": [1]}),
        make_error_reply(429),
    ]
    with start_proxy(upstream, recorder=Recorder(path, "native")) as proxy:
        replies = send_all_request_kinds(proxy)
    exchanges = read_recording(path)
    assert [exchange.response for exchange in exchanges] == replies
    assert [exchange.status for exchange in exchanges] == [200] * 6 + [429]
    assert exchanges[1][:3] == ("/v1/complete", 200, build_legacy_completion(stream=True))
    assert exchanges[3].route == "/model/anthropic.claude-v2%3A1/invoke-with-response-stream"
    assert extract_text(exchanges[3].response) == CALL
    schema = json.loads((ROOT / "schemas/recording.schema.json").read_text())
    for line in path.read_text().splitlines():
        jsonschema.validate(json.loads(line), schema)
    with start_offline_proxy(Replay(exchanges)) as proxy:
        assert send_all_request_kinds(proxy) == replies
    assert len(upstream.requests) == 7


def test_a_stream_that_fails_is_recorded_as_its_error(upstream, path):
    upstream.script = [
        make_text_reply("Rain.", dies_after=5),
        make_text_reply("Rain.", dies_after=5, error_event="Busy."),
    ]
    with start_proxy(upstream, recorder=Recorder(path, "native")) as proxy:
        for _ in range(2):
            proxy.post("/v1/messages", build_legacy_messages(stream=True))
    assert [(exchange.status, exchange.response["type"]) for exchange in read_recording(path)] == [
        (502, "error"),
        (529, "error"),
    ]


def build_exchanges(*replies):
    return [
        Exchange(
            "/v1/messages", status, build_legacy_messages(), build_message(make_text_reply(text))
        )
        for status, text in replies
    ]


def test_a_repeated_request_gets_its_answers_in_order_and_no_error_that_was_retried():
    with start_offline_proxy(
        Replay(build_exchanges((429, "Busy"), (200, "One"), (200, "Two")))
    ) as proxy:
        replies = [
            proxy.post("/v1/messages", dict(reversed(build_legacy_messages().items()))).json
            for _ in range(3)
        ]
    assert [reply["content"][-1]["text"] for reply in replies] == ["One", "Two", "Two"]


def test_a_request_that_was_not_recorded_is_refused_with_the_difference():
    with start_offline_proxy(Replay(build_exchanges((200, "One")))) as proxy:
        response = proxy.post(
            "/v1/messages", build_legacy_messages(messages=[make_user_message("Wind?")])
        )
        assert proxy.post("/v1/models", None, method="GET").status == 400
    assert (response.status, proxy.summary.refused_count) == (400, 2)
    assert all(
        substring in response.json["error"]["message"]
        for substring in ("Wind?", "Weather?", "not-recorded")
    )


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
@pytest.mark.parametrize("exists", [False, True])
def test_only_its_owner_can_read_a_recording(path, exists):
    if exists:
        path.write_text(LINE)
        path.chmod(0o644)
    Recorder(path, "native")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_line_starts_as_convert_and_check_expect(path):
    recorder = Recorder(path, "native")
    recorder.append("/v1/messages", 200, {}, {})
    assert path.read_text().startswith(EXCHANGE_START)


@pytest.mark.parametrize(
    "content", ["import os\n", '{\n  "tools": []\n}\n', '{"messages": []}\n', '{"version": "1.0"}']
)
def test_another_file_is_not_appended_to(path, content):
    path.write_text(content)
    with pytest.raises(OSError, match="something other than a recording"):
        Recorder(path, "native")
    assert path.read_text() == content


def test_any_text_is_one_line(path):
    request = {"prompt": "é \u2028 \n \ud800 \\\ud800"}
    recorder = Recorder(path, "native")
    recorder.append("/v1/complete", 200, request, {})
    assert [exchange.request for exchange in read_recording(path)] == [request]
    assert len(path.read_text(encoding="utf-8").splitlines()) == 1


def test_two_writers_never_interleave_their_lines(path):
    def write(name):
        recorder = Recorder(path, "native")
        for _ in range(30):
            recorder.append("/v1/complete", 200, {"prompt": name * 100_000}, {})

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, "ab"))
    assert (
        sorted(json.loads(line)["request"]["prompt"][0] for line in path.read_text().splitlines())
        == ["a"] * 30 + ["b"] * 30
    )


@pytest.mark.parametrize("length", [1, 5, 60])
def test_truncated_line_does_not_affect_other_lines(path, length):
    path.write_text(LINE + LINE[:length])
    assert len(read_recording(path)) == 1
    recorder = Recorder(path, "native")
    recorder.append("/v1/complete", 200, {}, {})
    assert [exchange.line for exchange in read_recording(path)] == [1, 3]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file sizes")
def test_a_full_disk_leaves_the_earlier_lines_intact(path):
    path.write_text(LINE)
    script = (
        "import resource, sys; from migrate.bridge.recording.store import Recorder\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))\n"
        "Recorder(sys.argv[1], 'native').append('/v1/complete', 200, {'prompt': 'a' * 900}, {})"
    )
    process = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert ("File too large" in process.stderr, path.read_text()) == (True, LINE)


def test_a_recording_as_an_editor_saves_it(path):
    path.write_bytes(b"\xef\xbb\xbf" + (LINE + "\n" + LINE).replace("\n", "\r\n").encode())
    assert [exchange.line for exchange in read_recording(path)] == [1, 3]


@parametrize_cases(
    "line, text",
    {
        "prose": ("Hello\n", "not JSON"),
        "a request": ('{"messages": []}\n', "lacks the version"),
        "a later version": (LINE.replace(": 1", ": 2", 1), "version 2"),
    },
)
def test_invalid_line_is_reported_with_its_number(path, line, text):
    path.write_text(LINE + line)
    with pytest.raises(InputError) as raised:
        read_recording(path)
    [problem] = raised.value.problems
    assert (problem.span.number, text in problem.cause) == (2, True)
