"""The tool loop, tool execution and scoring, in both modes."""

import json

import pytest

from tests.compare.harness import (
    build_arguments,
    build_suite,
    get_mode_totals,
    reply_correctly,
    run_command,
    run_compare,
    write_suite,
)
from tests.compare.server import KEY, Calls, Server, create_call, parse_request
from tests.support.builders import (
    NATIVE_REQUEST,
    PROMPT,
    format_calls,
    format_definition,
    format_parameter,
    format_result,
    format_results,
    make_assistant_message,
    make_text_block,
    make_tool,
    make_user_message,
    parametrize_cases,
)
from tests.support.builders import format_invoke as xml_call
from tests.support.command import write_files
from tests.support.paths import FIXTURES

THINKING = {"type": "thinking", "thinking": "", "signature": "s"}


def collect_outputs(requests):
    """Return the tool outputs in the last of each mode's `requests`."""
    return {parsed.mode: parsed.outputs for parsed in map(parse_request, requests)}


def test_two_step_stock_lookup_passes(tmp_path):
    def script(request):
        steps = [
            lambda: create_call("find_ticker", company="Harrow Glass"),
            lambda: create_call("get_price", ticker=request.outputs[0]),
            lambda: f"{request.outputs[1]} euros.",
        ]
        return steps[len(request.outputs)]()

    with Server(script) as server:
        outcome = run_command(
            *build_arguments(tmp_path, server, name=FIXTURES / "suites/stocks.yaml")
        )
    assert (
        outcome.status,
        get_mode_totals(outcome, "passed"),
        get_mode_totals(outcome, "mean_steps"),
    ) == (
        3,
        (3, 3),
        (3, 3),
    )
    assert (get_mode_totals(outcome, "input_tokens"), get_mode_totals(outcome, "cost")) == (
        (900, 900),
        pytest.approx((0.0027, 0.0027)),
    )


def test_turns_parallel_calls_and_thinking(tmp_path):
    def script(request):
        return (
            "Done."
            if request.outputs
            else Calls([("act", {"v": 1}), ("act", {"v": 2})], before=(THINKING,))
        )

    responses = {"act": [{"when": {"v": 1}, "result": {"n": 1}}, {"error": "down"}]}
    outcome, requests = run_compare(
        tmp_path, build_suite(responses=responses, cases=[{"turns": ["a", "b"]}]), script
    )
    assert (
        outcome.status,
        get_mode_totals(outcome, "unscored"),
        outcome.json["cases"][0]["outcome"],
    ) == (
        3,
        (1, 1),
        "same",
    )
    assert collect_outputs(requests) == {
        "legacy": ['{"n": 1}', "down"],
        "native": ['{"n": 1}', "down"],
    }
    for last in {parse_request(request).mode: request for request in requests}.values():
        assert [message["role"][0] for message in last["messages"]] == list("uauauau")
        assert last["messages"][1]["content"][0] == THINKING
        assert "tools" in last or last["messages"][1]["content"][1]["text"].endswith(
            "</function_calls>"
        )


@parametrize_cases(
    "invalid_call",
    {
        "type": create_call("act", v="seven"),
        "missing": create_call("act"),
        "tool": create_call("fly", v=7),
    },
)
def test_invalid_call_gets_same_error_in_both_modes(tmp_path, invalid_call):
    outcome, requests = run_compare(
        tmp_path,
        build_suite(),
        lambda request: [invalid_call, create_call("act", v=7), "ok"][len(request.outputs)],
    )
    assert (get_mode_totals(outcome, "passed"), get_mode_totals(outcome, "malformed_calls")) == (
        (1, 1),
        (1, 1),
    )
    assert collect_outputs(requests)["legacy"] == collect_outputs(requests)["native"]


@parametrize_cases(
    "reply, passed, malformed",
    {
        "cut-off call, then a good one": (
            "<function_calls><invoke><tool_name>act</tool_name><parameters><v>7",
            1,
            1,
        ),
        "repeated argument, then a good call": (
            xml_call(arguments="<v>1</v><v>2</v><v>3</v>"),
            1,
            1,
        ),
        "fabricated results": (format_results(format_result()) + "ok", 0, 1),
    },
)
def test_malformed_legacy_calls_are_counted(tmp_path, reply, passed, malformed):
    def script(request):
        return (
            reply_correctly(request)
            if request.mode == "native"
            else [reply, create_call("act", v=7), "ok"][len(request.outputs)]
        )

    outcome, _ = run_compare(tmp_path, build_suite(), script)
    assert (get_mode_totals(outcome, "passed"), get_mode_totals(outcome, "malformed_calls")) == (
        (passed, 1),
        (malformed, 0),
    )


def test_fabricated_results_are_excluded_from_history(tmp_path):
    def script(request):
        is_first = request.mode == "legacy" and not request.outputs
        return (
            format_calls(xml_call(v=7)) + format_results(format_result(output="made up"))
            if is_first
            else reply_correctly(request)
        )

    outcome, requests = run_compare(tmp_path, build_suite(), script)
    assert (get_mode_totals(outcome, "passed"), "made up" in json.dumps(requests)) == (
        (1, 1),
        False,
    )


@parametrize_cases(
    "reply, failure, request_count",
    {
        "max_tokens": (
            {"stop_reason": "max_tokens", "content": [make_text_block(xml_call(v=7))]},
            "cut off",
            2,
        ),
        "context": ({"stop_reason": "model_context_window_exceeded"}, "context window", 2),
        "refusal": (
            {"stop_reason": "refusal", "stop_details": {"category": "bio"}},
            "refused (bio)",
            2,
        ),
        "schema": ({"stop_reason": "schema_enforcement_failed"}, "strict schema", 4),
        "unknown": ({"stop_reason": None}, "unknown stop reason", 2),
        "no call": ({"stop_reason": "tool_use"}, "has none", 2),
        "only thinking": ({"content": [THINKING]}, "expected act(v=7)", 2),
        "infinite loop": (create_call("act", v=7), "within 3 steps", 6),
    },
)
def test_abnormal_stop_fails_run(tmp_path, reply, failure, request_count):
    outcome, requests = run_compare(tmp_path, build_suite(max_steps=3), lambda request: reply)
    assert (
        get_mode_totals(outcome, "failed"),
        get_mode_totals(outcome, "errors"),
        len(requests),
    ) == (
        (1, 1),
        (0, 0),
        request_count,
    )
    assert all(
        failure in outcome.json["cases"][0][mode][0]["faults"][0] for mode in ("legacy", "native")
    )


BACKEND = """
import asyncio, os, time
def plain(v): print("noise"); return {"twice": v * 2}
async def later(v): await asyncio.sleep(0); return "later"
def fails(v): raise KeyError(v)
def exits(v): raise SystemExit(3)
def hangs(v): time.sleep(60)
async def waits(v): await asyncio.sleep(60)
def leaks(v): return os.environ["ANTHROPIC_API_KEY"]
"""


@parametrize_cases(
    "function, output",
    {
        "sync": ("plain", '{"twice": 14}'),
        "async": ("later", "later"),
        "exception": ("fails", "KeyError: 7"),
        "exit": ("exits", "SystemExit: 3"),
        "hangs": ("hangs", "TimeoutError: no answer within 0.5 seconds"),
        "waits": ("waits", "TimeoutError: no answer within 0.5 seconds"),
        "leaks": ("leaks", KEY),
    },
)
def test_python_tool_output_is_sent(tmp_path, function, output):
    write_files(tmp_path, {"backend.py": BACKEND})
    outcome, requests = run_compare(
        tmp_path,
        build_suite(tool_timeout=0.5, responses={"act": {"python": f"backend.py:{function}"}}),
    )
    assert (collect_outputs(requests), get_mode_totals(outcome, "runs")) == (
        {"legacy": [output], "native": [output]},
        (1, 1),
    )
    assert not any(KEY in path.read_text(encoding="utf-8") for path in (tmp_path / "run").iterdir())


def test_renamed_tool_has_mode_specific_name(tmp_path):
    def script(request):
        first = (
            create_call("rail.find", **{"to town": 7})
            if request.mode == "legacy"
            else create_call("rail_find", to_town=7)
        )
        return "ok" if request.outputs else first

    expect = {"calls": [{"name": "rail.find", "input": {"to town": 7}}]}
    data = build_suite(
        prompt="p.txt", responses={"rail_find": "ok"}, cases=[{"turns": "Go", "expect": expect}]
    )
    outcome, requests = run_compare(
        write_files(
            tmp_path, {"p.txt": format_definition("rail.find", format_parameter("to town", "int"))}
        ),
        data,
        script,
    )
    assert (get_mode_totals(outcome, "passed"), get_mode_totals(outcome, "malformed_calls")) == (
        (1, 1),
        (0, 0),
    )
    assert json.dumps(format_results(format_result("rail.find"))) in json.dumps(requests)


@parametrize_cases(
    "name, content",
    {
        "legacy": (
            "log.txt",
            f"{PROMPT}\nHuman: Go\nAssistant: {format_calls(xml_call(v=7))}{format_results(format_result())}Done.",
        ),
        "native": ("log.json", NATIVE_REQUEST),
    },
)
def test_transcript_is_case(tmp_path, name, content):
    with Server(reply_correctly) as server:
        outcome = run_command(
            *build_arguments(
                write_files(tmp_path, {name: content}), server, "--repeats", 1, name=name
            )
        )
    assert (get_mode_totals(outcome, "passed"), collect_outputs(server.requests)) == (
        (1, 1),
        {"legacy": ["ok"], "native": ["ok"]},
    )
    assert server.requests[0]["messages"] == [{"role": "user", "content": "Go"}]


def test_ask_option_runs_without_suite(tmp_path):
    with Server(
        lambda request: create_call("act", v=len(request.mode) + (request.mode == "native"))
    ) as server:
        outcome = run_command(
            *build_arguments(write_suite(tmp_path, {}), server, "--ask", "Go", name="prompt.txt")
        )
    assert (outcome.status, outcome.json["verdict"], outcome.json["cases"][0]["outcome"]) == (
        0,
        "inconclusive",
        "differs",
    )


@parametrize_cases(
    "expect, passes",
    {
        "in order": (
            {"calls": [{"name": "act", "input": {"v": 1, "w": "a"}}, {"name": "act"}]},
            True,
        ),
        "out of order": ({"calls": [{"name": "act", "input": {"v": 2}}, {"name": "act"}]}, False),
        "any order": (
            {
                "calls": [{"name": "act"}, {"name": "act", "input": {"v": 1, "w": "a"}}],
                "order": "any",
            },
            True,
        ),
        "exact": ({"calls": [{"name": "act", "input": {"v": 1}}, {"name": "act"}]}, False),
        "partial": (
            {"calls": [{"name": "act", "input": {"v": 1.0}, "match": "partial"}, {"name": "act"}]},
            True,
        ),
        "true is not 1": (
            {"calls": [{"name": "act", "input": {"v": True, "w": "a"}}, {"name": "act"}]},
            False,
        ),
        "one of, optional": (
            {
                "calls": [
                    {"name": "act", "input": {"v": {"one_of": [1, 2]}, "w": "a"}, "optional": ["w"]}
                ]
                * 2
            },
            True,
        ),
        "one call too many": ({"calls": [{"name": "act"}]}, False),
        "no call": ({"calls": []}, False),
        "answer": (
            {
                "answer": {
                    "contains": ["It", 9],
                    "not_contains": "sorry",
                    "matches": r"\d$",
                    "equals": "It is 9",
                }
            },
            True,
        ),
        "forbidden word": ({"answer": {"not_contains": "is"}}, False),
    },
)
def test_expectations(tmp_path, expect, passes):
    def script(request):
        return (
            "It is 9"
            if request.outputs
            else Calls([("act", {"v": 1, "w": "a"}), ("act", {"v": 2})])
        )

    data = {
        "tools": [make_tool(required=["v"], v="integer", w="string")],
        "repeats": 1,
        "responses": {"act": "ok"},
        "cases": [{"turns": "Go", "expect": expect}],
    }
    assert get_mode_totals(run_compare(tmp_path, data, script)[0], "passed") == (passes, passes)


def test_modes_are_interleaved(tmp_path):
    _, requests = run_compare(tmp_path, build_suite(4), lambda request: "Hi", "--concurrency", 1)
    assert "".join(parse_request(request).mode[0] for request in requests) == "lnnllnnl"


@parametrize_cases(
    "provider, path",
    {
        "bedrock": ("bedrock", "/model/m/invoke"),
        "vertex": ("vertex", "/projects/p/locations/r/publishers/anthropic/models/m:rawPredict"),
    },
)
def test_cloud_providers_send_equivalent_requests(tmp_path, provider, path):
    environment = {
        "AWS_BEARER_TOKEN_BEDROCK": KEY,
        "AWS_REGION": "r",
        "CLOUD_ML_REGION": "r",
        "ANTHROPIC_VERTEX_PROJECT_ID": "p",
        "CLOUDSDK_AUTH_ACCESS_TOKEN": KEY,
    }
    with Server(reply_correctly) as server:
        outcome = run_command(
            *build_arguments(
                write_suite(tmp_path, build_suite()), server, "--provider", provider, "--model", "m"
            ),
            **environment,
        )
    assert (
        get_mode_totals(outcome, "passed"),
        get_mode_totals(outcome, "cost"),
        set(server.paths),
    ) == (
        (1, 1),
        (None, None),
        {path},
    )
    assert all("anthropic_version" in body and "model" not in body for body in server.requests)


@parametrize_cases(
    "keys, expect, passes",
    {
        "default": ({}, {"calls": [{"name": "act", "input": {"v": 1, "w": "oslo"}}]}, False),
        "an ignored tool and argument": (
            {"ignore": {"tools": ["think"], "arguments": ["act.w"]}},
            {"calls": [{"name": "act", "input": {"v": 1.1, "w": "other"}}]},
            True,
        ),
        "extra calls": ({}, {"calls": [{"name": "act"}], "extra_calls": "allowed"}, True),
        "extra calls, in another order": (
            {},
            {"calls": [{"name": "act"}, {"name": "think"}], "extra_calls": "allowed"},
            False,
        ),
        "value matchers": (
            {},
            {
                "calls": [
                    {"name": "think"},
                    {
                        "name": "act",
                        "input": {"v": {"near": 1, "within": 0.1}, "w": {"any_case": "oslo"}},
                    },
                ]
            },
            True,
        ),
        "suite matchers": (
            {"any_case": True, "tolerance": 0.1},
            {
                "calls": [{"name": "think"}, {"name": "act", "input": {"v": 1, "w": "oslo"}}],
                "answer": {"equals": "DONE"},
            },
            True,
        ),
        "past the tolerance": (
            {"any_case": True, "tolerance": 0.09},
            {"calls": [{"name": "think"}, {"name": "act", "input": {"v": 1, "w": "oslo"}}]},
            False,
        ),
        "a forbidden call": ({"forbid": ["think"]}, {"answer": {"equals": "Done"}}, False),
    },
)
def test_matching_options(tmp_path, keys, expect, passes):
    def script(request):
        return (
            "Done" if request.outputs else Calls([("think", {}), ("act", {"v": 1.1, "w": "Oslo"})])
        )

    tools = [make_tool(v="number", w="string"), make_tool("think")]
    data = {
        "tools": tools,
        "repeats": 1,
        "responses": {"act": "ok"},
        "cases": [{"turns": "Go", "expect": expect}],
    }
    assert get_mode_totals(run_compare(tmp_path, data | keys, script)[0], "passed") == (
        passes,
        passes,
    )


@parametrize_cases(
    "arguments",
    {
        "a name in another case": {"V": 7},
        "an unknown argument": {"v": 7, "w": "x"},
        "a wrong type": {"v": "x"},
        "none": {},
    },
)
@pytest.mark.parametrize("keys", [{}, {"responses": {}}], ids=["answered", "unanswered"])
def test_invalid_arguments_score_equally_in_both_modes(tmp_path, arguments, keys):
    outcome, _ = run_compare(
        tmp_path,
        build_suite(**keys),
        lambda request: "ok" if request.outputs else create_call("act", **arguments),
    )
    legacy, native = (outcome.json["cases"][0][mode] for mode in ("legacy", "native"))
    assert (legacy, get_mode_totals(outcome, "malformed_calls")[0]) == (
        native,
        get_mode_totals(outcome, "malformed_calls")[1],
    )


STATEFUL_FILES = {
    "backend.py": "import store\nown = []\ndef act(v):\n    own.append(v)\n    store.seats.append(v)\n    return f'ok {len(own)} {len(store.seats)}'",
    "store.py": "seats = []",
    "checks.py": "import store\ndef once(calls, answer):\n    assert store.seats == [7], store.seats\ndef never(calls, answer):\n    return f\"{calls[0]['output']}: {answer}\"",
}


def build_checked_suite(function):
    data = build_suite(repeats=3, responses={"act": {"python": "backend.py:act"}})
    return data | {"cases": [{"turns": "Go", "expect": {"python": f"checks.py:{function}"}}]}


def test_tool_state_is_isolated_per_run_and_visible_to_check(tmp_path):
    with Server(reply_correctly) as server:
        outcome = run_command(
            *build_arguments(
                write_suite(tmp_path, build_checked_suite("once"), **STATEFUL_FILES), server
            )
        )
        assert (get_mode_totals(outcome, "passed"), collect_outputs(server.requests)["native"]) == (
            (3, 3),
            ["ok 1 1"],
        )
        outcome = run_command(
            *build_arguments(write_suite(tmp_path, build_checked_suite("never")), server)
        )
    assert (outcome.json["cases"][0]["native"][2]["faults"], len(server.requests)) == (
        ["ok 1 1: It says ok 1 1."],
        12,
    )
    write_files(tmp_path, {"checks.py": "raise SystemExit"})
    assert run_command("report", tmp_path / "run", "--format", "json").stdout == outcome.stdout


def test_history_preserves_block_order(tmp_path):
    before = (THINKING, make_text_block("First. "), THINKING)
    _, requests = run_compare(
        tmp_path,
        build_suite(),
        lambda request: "ok" if request.outputs else Calls([("act", {"v": 7})], before),
    )
    sent_back = [
        request["messages"][1]["content"] for request in requests if request["messages"][1:]
    ]
    assert [(tuple(content[:3]), len(content)) for content in sent_back] == [(before, 4)] * 2


def test_transcript_preserves_images_and_merges_case_expectations(tmp_path):
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"},
    }
    later = [
        make_assistant_message("Done."),
        make_user_message(image, "And this?"),
        make_assistant_message("A cat."),
    ]
    transcript = {**NATIVE_REQUEST, "messages": [*NATIVE_REQUEST["messages"], *later]}
    case = {
        "transcript": "t.jsonl",
        "responses": {"act": "other"},
        "expect": {"answer": {"contains": "other"}},
    }

    def script(request):
        return (
            create_call("act", v=8)
            if request.question != "Go" and not request.outputs
            else reply_correctly(request)
        )

    outcome, requests = run_compare(
        write_files(tmp_path, {"t.jsonl": json.dumps(transcript)}),
        {"repeats": 1, "cases": [case]},
        script,
    )
    assert [
        run["faults"] for mode in ("legacy", "native") for run in outcome.json["cases"][0][mode]
    ] == [["did not expect act(v=8)"]] * 2
    assert (
        sum(
            image in request["messages"][-1]["content"]
            for request in requests
            if isinstance(request["messages"][-1]["content"], list)
        )
        == 2
    )
