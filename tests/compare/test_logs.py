"""Logs and recordings, replayed a step at a time."""

import json

import pytest

from migrate.bridge.translate.options import Mode, Options
from migrate.bridge.translate.translator import Translator
from tests.compare.harness import build_arguments, get_mode_totals, reply_correctly, run_command
from tests.compare.server import Calls, Server, create_call
from tests.support.builders import (
    LEGACY_REQUEST,
    NATIVE_PROMPT,
    NATIVE_REQUEST,
    PROMPT,
    format_calls,
    format_result,
    format_results,
    make_assistant_message,
    make_text_block,
    make_tool,
    make_tool_result,
    make_tool_use,
    make_user_message,
    parametrize_cases,
)
from tests.support.builders import format_invoke as xml_call
from tests.support.command import write_files
from tests.support.paths import read_shared_records, require_shared_file

STOP = "</function_calls>"
CALL = format_calls(xml_call(v=7))


def replay_log(directory, lines, script=reply_correctly, *options, suite=None):
    log = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
    write_files(
        directory,
        {"log.jsonl": log, "suite.json": {"cases": [{"log": "log.jsonl"}], **(suite or {})}},
    )
    with Server(script) as server:
        name = "suite.json" if suite else "log.jsonl"
        return run_command(
            *build_arguments(directory, server, "--repeats", 1, *options, name=name)
        ), server.requests


def build_conversation(question="Go", **arguments):
    turns = [
        make_user_message(question),
        make_assistant_message(make_tool_use(**arguments or {"v": 7})),
        make_user_message(make_tool_result()),
        make_assistant_message("Done."),
    ]
    return {**NATIVE_PROMPT, "messages": turns}


def build_completion_record(prompt, reply, stop="\n\nHuman:", status=200):
    request = {
        "model": "claude-2.1",
        "prompt": prompt,
        "max_tokens_to_sample": 300,
        "temperature": 0,
        "stop_sequences": [STOP],
    }
    response = {
        "type": "completion",
        "completion": reply,
        "stop_reason": "stop_sequence",
        "stop": stop,
    }
    return {
        "version": 1,
        "mode": "native",
        "route": "/v1/complete",
        "status": status,
        "request": request,
        "response": response,
    }


FIRST_PROMPT = f"{PROMPT}\n\nHuman: Go\n\nAssistant:"
CUSTOM_RESULT = format_results(format_result(output="ok")).replace("\n", "")
RECORDING = [
    build_completion_record(FIRST_PROMPT, CALL.removesuffix(STOP), STOP),
    build_completion_record(f"{FIRST_PROMPT} {CALL}\n{CUSTOM_RESULT}", "Done."),
]


@parametrize_cases(
    "lines",
    {
        "native requests": [build_conversation()],
        "growing requests": [
            {**NATIVE_PROMPT, "messages": [make_user_message("Go")]},
            NATIVE_REQUEST,
            build_conversation(),
        ],
        "legacy requests": [
            {
                **LEGACY_REQUEST,
                "messages": [*LEGACY_REQUEST["messages"], make_assistant_message("Done.")],
            }
        ],
        "requests with responses": [
            {"request": NATIVE_REQUEST, "response": {"content": [make_text_block("Done.")]}}
        ],
        "a recording of Text Completions": RECORDING,
        "only its last line": RECORDING[1:],
        "thirty copies": [build_conversation()] * 30,
    },
)
def test_steps_and_conversations_are_deduplicated(tmp_path, lines):
    outcome, requests = replay_log(tmp_path, lines)
    assert (
        outcome.status,
        outcome.json["paired"],
        get_mode_totals(outcome, "passed"),
        len(requests),
    ) == (
        3,
        1,
        (2, 2),
        4,
    )
    assert {request["model"] for request in requests} == {"claude-sonnet-5-6"}


def test_system_prompt_timestamp_is_ignored_for_conversation_identity(tmp_path):
    lines = [
        build_conversation() | {"system": f"It is 2027-01-04 09:{n:02}:00."} for n in range(30)
    ]
    outcome, _ = replay_log(tmp_path, lines)
    assert (outcome.status, outcome.json["paired"]) == (3, 1)


def test_uncalled_tool_is_reported(tmp_path):
    line = build_conversation()
    outcome, _ = replay_log(tmp_path, [line | {"tools": [*line["tools"], make_tool("refund")]}])
    assert "Not tested, since no step of log.jsonl calls them: refund." in outcome.json["notes"]


def test_requests_equal_bridge_translation(tmp_path):
    _, requests = replay_log(tmp_path, RECORDING)
    bridged = [
        Translator(Options(mode, "claude-sonnet-5-6")).translate(line["request"]).request
        for line in RECORDING
        for mode in (Mode.LEGACY, Mode.NATIVE)
    ]
    assert (len(requests), [request for request in bridged if request not in requests]) == (4, [])
    assert any(request["messages"][-1]["content"] == CUSTOM_RESULT for request in requests)


def test_native_refusal_fails_step(tmp_path):
    def script(request):
        is_refused = request.mode == "native" and request.outputs
        return {"stop_reason": "refusal"} if is_refused else reply_correctly(request)

    outcome, _ = replay_log(tmp_path, [build_conversation(f"q{n}") for n in range(8)], script)
    assert (outcome.status, outcome.json["difference"], outcome.json["causes"][0]["kind"]) == (
        1,
        -0.5,
        "refused",
    )


def test_unanswered_last_turn_is_not_scored(tmp_path):
    lines = [
        NATIVE_REQUEST,
        build_completion_record(FIRST_PROMPT.replace("Go", "Stop"), "", status=529),
    ]
    outcome, requests = replay_log(tmp_path, lines, lambda request: create_call("act", v=7))
    assert (get_mode_totals(outcome, "passed"), len(requests)) == ((1, 1), 2)


def test_any_recorded_answer_passes(tmp_path):
    lines = [build_conversation(v=value) for value in (7, 8)]
    outcome, _ = replay_log(
        tmp_path,
        lines,
        lambda request: (
            "Done." if request.outputs else create_call("act", v=7 + (request.mode == "native"))
        ),
    )
    assert (get_mode_totals(outcome, "passed"), get_mode_totals(outcome, "failed")) == (
        (3, 3),
        (0, 0),
    )


def test_two_modes_that_never_call_are_not_safe(tmp_path):
    outcome, _ = replay_log(
        tmp_path, [build_conversation(f"q{n}") for n in range(30)], lambda request: "Hello."
    )
    assert (outcome.status, outcome.json["reasons"]) == (3, ["legacy-fails-calls"])


def test_step_whose_calls_are_all_ignored_is_not_scored(tmp_path):
    tools = {"tools": [make_tool(v="integer"), make_tool("think")]}
    thinking = build_conversation("Think") | tools
    thinking["messages"][1] = make_assistant_message(make_tool_use(name="think"))

    def script(request):
        return (
            create_call("think")
            if request.mode == "native" and not request.outputs
            else reply_correctly(request)
        )

    outcome, _ = replay_log(
        tmp_path,
        [build_conversation() | tools, thinking],
        script,
        suite={"ignore": {"tools": ["think"]}},
    )
    assert (
        get_mode_totals(outcome, "passed"),
        get_mode_totals(outcome, "unscored"),
        get_mode_totals(outcome, "failed"),
    ) == (
        (3, 2),
        (0, 1),
        (0, 0),
    )


def test_unusable_lines_are_counted_and_listed(tmp_path):
    lines = [
        '{"cut',
        build_conversation(),
        {"messages": [make_user_message("Hi"), make_assistant_message("Hello")]},
        "",
        '{"a',
        [1],
        {"messages": [7]},
    ]
    outcome, _ = replay_log(tmp_path, lines)
    assert outcome.json["notes"][:4] == [
        "Skipped 2 lines of log.jsonl with broken JSON: lines 1, 5.",
        "Skipped 1 line of log.jsonl with no tools: line 3.",
        "Skipped 1 line of log.jsonl with no request for Claude: line 6.",
        "Skipped 1 line of log.jsonl with no well-formed request: line 7.",
    ]
    outcome, _ = replay_log(tmp_path, lines[:1])
    assert (outcome.status, "line 1" in outcome.stderr) == (2, True)


def test_native_prompt_is_combined_with_recorded_history(tmp_path):
    write_files(tmp_path, {"own.txt": "Be terse."})
    _, requests = replay_log(tmp_path, RECORDING, suite={"native_prompt": "own.txt"})
    assert {(r["system"], len(r["messages"])) for r in requests if "tools" in r} == {
        ("Be terse.", 1),
        ("Be terse.", 3),
    }


def create_replay_script(skipped=None):
    """Return a script that makes tau-bench's recorded calls, except `skipped` in native mode."""
    dialogues = {
        line["messages"][0]["content"].strip(): line["messages"]
        for line in read_shared_records("data/tau-bench/requests.jsonl")
    }

    def script(request):
        history = request.body["messages"]
        content = dialogues[history[0]["content"].strip()][len(history)]["content"]
        uses = (
            []
            if isinstance(content, str)
            else [block for block in content if block["type"] == "tool_use"]
        )
        recorded_calls = [
            (use["name"], use["input"])
            for use in uses
            if request.mode == "legacy" or use["name"] != skipped
        ]
        return Calls(recorded_calls) if recorded_calls else "Very well."

    return script


@pytest.mark.parametrize(("skipped", "status"), [(None, 0), ("book_reservation", 1)])
def test_tau_bench(tmp_path, skipped, status):
    log = require_shared_file("data/tau-bench/requests.jsonl")
    with Server(create_replay_script(skipped)) as server:
        outcome = run_command(*build_arguments(tmp_path, server, "--repeats", 1, name=log))
    assert (outcome.status, outcome.json["paired"], get_mode_totals(outcome, "passed")) == (
        status,
        60,
        (794, 794 - 20 * status),
    )
    if skipped:
        assert (outcome.json["causes"][0]["subjects"], skipped in outcome.json["summary"]) == (
            [skipped],
            True,
        )


@parametrize_cases(
    "should_think, reasons",
    {
        "native, at each call": (lambda request: request.mode == "native", ["untested-tools"]),
        "both, at each call": (lambda request: True, ["untested-tools"]),
        "native, at some": (
            lambda request: request.mode == "native" and request.question < "q2",
            [],
        ),
    },
)
def test_tool_masked_by_ignored_calls_is_reported_as_untested(tmp_path, should_think, reasons):
    tools = {"tools": [make_tool(v="integer"), make_tool("think")]}
    outcome, _ = replay_log(
        tmp_path,
        [build_conversation(f"q{n}") | tools for n in range(30)],
        lambda request: (
            create_call("think")
            if should_think(request) and not request.outputs
            else reply_correctly(request)
        ),
        suite={"ignore": {"tools": ["think"]}},
    )
    assert (outcome.json["reasons"], "should call act" in outcome.json["summary"]) == (
        reasons,
        bool(reasons),
    )


@pytest.mark.parametrize("suite", [None, {"ignore": {"tools": ["think"]}}], ids=["log", "suite"])
def test_ignore_remedy_mentions_suite_only_for_bare_log(tmp_path, suite):
    line = build_conversation(v=8) | {"tools": [make_tool(v="integer"), make_tool("think")]}
    outcome, _ = replay_log(tmp_path, [line], suite=suite)
    assert any("goes in a suite" in note for note in outcome.json["notes"]) == (suite is None)


def build_legacy_conversation(question, call_count=1, first_reply=CALL):
    turns = [make_user_message(question)]
    for number in range(call_count):
        call = format_calls(xml_call(v=number)) if number else first_reply
        results = [format_result(output=f"ok {number}")] * call.count("</invoke>")
        turns += make_assistant_message(call), make_user_message(format_results(*results))
    messages = [*turns, make_assistant_message("Done.")]
    return {**LEGACY_REQUEST, "model": "claude-2.1", "max_tokens": 300, "messages": messages}


def test_steps_of_long_history_equal_bridge_translation(tmp_path):
    line = build_legacy_conversation("Go", 12)
    _, requests = replay_log(tmp_path, [line], lambda request: "Done.")
    bridged = [
        Translator(Options(mode, "claude-sonnet-5-6"))
        .translate(line | {"messages": line["messages"][:end]})
        .request
        for end in range(1, 26, 2)
        for mode in (Mode.LEGACY, Mode.NATIVE)
    ]
    assert (len(requests), [request for request in bridged if request not in requests]) == (26, [])


PARALLEL_CALLS = format_calls(xml_call(v=1), xml_call(v=2))


@parametrize_cases(
    "lines",
    {
        "native requests": [build_conversation(f"q{n}") for n in range(9)],
        "mostly unanswered requests": [
            build_conversation(f"q{n}")
            if n < 3
            else {**NATIVE_PROMPT, "messages": [make_user_message(f"q{n}")]}
            for n in range(40)
        ],
        "Text Completions": [
            build_completion_record(FIRST_PROMPT.replace("Go", f"q{n}"), "Done.") for n in range(9)
        ],
        "one parallel reply": [
            build_legacy_conversation(f"q{n}", 1, CALL if n else PARALLEL_CALLS) for n in range(30)
        ],
    },
)
def test_limit_sends_the_first_requests_of_a_full_run(tmp_path, lines):
    def script(request):
        return "Done."

    _, all_requests = replay_log(tmp_path / "all", lines, script, "--concurrency", 1)
    outcome, requests = replay_log(
        tmp_path / "sample", lines, script, "--concurrency", 1, "--limit", 2
    )
    assert (outcome.json["paired"], requests) == (2, all_requests[: len(requests)])


def test_limit_accepts_tool_of_unread_conversation_and_lists_broken_lines(tmp_path):
    lines = [build_conversation(f"q{n}") for n in range(30)]
    lines[0] |= {"tools": [*lines[0]["tools"], make_tool("refund")]}
    outcome, _ = replay_log(
        tmp_path, [*lines, '{"cut'], reply_correctly, "--limit", 1, suite={"forbid": ["refund"]}
    )
    assert outcome.json["notes"][0] == "Skipped 1 line of log.jsonl with broken JSON: line 31."


def test_limit_counts_conversations_and_rows_have_previews(tmp_path):
    outcome, _ = replay_log(
        tmp_path, [build_conversation(f"<q{n}>") for n in range(6)], reply_correctly, "--limit", 1
    )
    assert "--limit chose 1 of the 6 conversations." in outcome.json["notes"]
    assert '"preview muted">&lt;q' in (tmp_path / "run/report.html").read_text(encoding="utf-8")
