"""The content, escaping and cost figures of each report format."""

import json
from importlib.resources import files

import jsonschema
import pytest
from lxml import etree, html

from tests.compare.harness import (
    EXPECT,
    build_suite,
    create_wrong_argument_script,
    get_mode_totals,
    reply_correctly,
    run_command,
    run_compare,
)
from tests.compare.server import Calls
from tests.support.builders import make_text_block, make_tool, parametrize_cases
from tests.support.command import write_files

HOSTILE = "</pre></script><script>document.title='x'</script><img src=x> `a` | [b](c) [red]\x1b[2J\n::error::d {{7*7}}"
FORMATS = ["text", "json", "markdown", "html", "junit"]


@pytest.fixture(scope="module")
def failing_run(tmp_path_factory):
    """Return a run with two missing native calls, one extra, and a mismatch in both modes."""

    def script(request):
        number, is_native = int(request.question[1:]), request.mode == "native"
        if request.outputs or (is_native and number < 2):
            return "ok"
        thought = ("think", {"thought": "other" if number > 3 else "same"})
        return Calls([thought, ("act", {"v": 7}), *[("peek", {})] * (is_native and number == 2)])

    expect = {"calls": [{"name": "think", "input": {"thought": "same"}}, {"name": "act"}]}
    data = build_suite(
        tools=[make_tool("think", thought="string"), make_tool("peek")],
        responses={"act": "ok", "think": "ok"},
        cases=[
            {"name": f"{'long name ' * 12}{n}", "turns": f"q{n}", "expect": expect}
            for n in range(40)
        ],
    )
    directory = tmp_path_factory.mktemp("failing")
    run_compare(directory, data, script)
    return directory / "run"


def test_failures_are_grouped_by_cause_with_worst_first(failing_run):
    causes = run_command("report", failing_run, "--format", "json").json["causes"]
    assert [(c["kind"], c["subjects"], c["legacy"], c["native"]) for c in causes] == [
        ("missing-call", ["think"], 0, 2),
        ("extra-call", ["peek"], 0, 1),
        ("arguments", ["think.thought"], 36, 36),
    ]
    assert "Add think.thought to `ignore.arguments`" in causes[2]["remedy"]


@pytest.mark.parametrize("name", FORMATS)
def test_section_order_in_every_format(failing_run, name):
    report = run_command("report", failing_run, "--format", name).stdout
    if name == "html":
        report = html.fromstring(report).body.text_content()
    worse, cost = ('"worse"', '"cost"') if name == "json" else ("3 cases got worse", "Cost")
    offsets = [
        report.index(part)
        for part in ("Unsafe", "72 runs differed only in think.thought", worse, cost)
    ]
    assert (offsets == sorted(offsets), "Only native calls peek" in report) == (True, True)
    assert name not in ("text", "markdown") or report.lstrip("*").startswith("Unsafe:")


@pytest.mark.parametrize("name", FORMATS)
def test_cost_follows_decision_in_every_format(failing_run, name):
    report = run_command("report", failing_run, "--format", name).stdout
    modes = run_command("report", failing_run, "--format", "json").json["modes"]
    total = modes["legacy"]["cost"] + modes["native"]["cost"]
    assert report.replace("&#36;", "$").index(f"The runs cost ${total:.4f}") < report.index(
        "Switching changes"
    )


@parametrize_cases(
    "native_reply, direction",
    {
        "the same answer": ("Yes.", "same"),
        "the opposite answer": ("No.", "answers-differ"),
        "a cut-off": (
            {"stop_reason": "max_tokens", "content": [make_text_block("Yes.")]},
            "differs",
        ),
    },
)
def test_direction_of_unscored_case(tmp_path, native_reply, direction):
    outcome, _ = run_compare(
        tmp_path,
        build_suite(cases=[{"turns": "May I?"}]),
        lambda request: native_reply if request.mode == "native" else "Yes.",
    )
    assert outcome.json["cases"][0]["direction"] == direction
    assert outcome.json["summary"].startswith("Inconclusive: ")


def test_terminal_report_fits_two_screens(failing_run):
    lines = run_command("report", failing_run, COLUMNS="80").stdout.splitlines()
    assert sum(max(1, -(-len(line) // 80)) for line in lines) <= 48


def test_report_includes_origin(failing_run):
    origin = run_command("report", failing_run, "--format", "json").json["origin"]
    assert (origin["suite"], origin["host"][:10], origin.keys()) == (
        "suite.json",
        "127.0.0.1:",
        {"date", "tool_version", "host", "suite"},
    )


@parametrize_cases(
    "count, script, options, problems",
    {
        "safe": (30, reply_correctly, (), (0, 0)),
        "unsafe": (3, create_wrong_argument_script("native", "q1"), (), (2, 0)),
        "inconclusive": (3, reply_correctly, (), (0, 1)),
        "inconclusive, and allowed": (3, reply_correctly, ("--allow-undecided",), (0, 0)),
    },
)
def test_junit_fails_unless_exit_status_is_0(tmp_path, count, script, options, problems):
    outcome, _ = run_compare(tmp_path, build_suite(count), script, "--format", "junit", *options)
    results = etree.fromstring(outcome.stdout.encode())
    assert ((int(results.get("failures")), int(results.get("errors"))), outcome.status != 0) == (
        problems,
        any(problems),
    )


def test_terminal_shows_conversation_of_question(tmp_path):
    outcome, _ = run_compare(
        tmp_path,
        build_suite(),
        create_wrong_argument_script("native", "Go"),
        "--ask",
        "Go",
        "--format",
        "text",
    )
    assert (outcome.status, "act(*v=7)" in outcome.stdout, "act(*v=8)" in outcome.stdout) == (
        0,
        True,
        True,
    )


@parametrize_cases(
    "model, usage, cost",
    {
        "cache": (
            "claude-opus-5",
            {
                "input_tokens": 1e6,
                "cache_creation_input_tokens": 2e6,
                "cache_creation": {"ephemeral_1h_input_tokens": 1e6},
                "cache_read_input_tokens": 1e6,
            },
            5 + 6.25 + 10 + 0.5,
        ),
        "a cloud's id": (
            "global.anthropic.claude-haiku-4-5-20251001-v1:0",
            {"output_tokens": 1e6},
            5,
        ),
        "a regional endpoint": (
            "eu.anthropic.claude-haiku-4-5-20251001-v1:0",
            {"output_tokens": 1e6},
            5.5,
        ),
        "a chosen region": ("claude-opus-5", {"output_tokens": 1e6, "inference_geo": "us"}, 27.5),
        "fast mode": ("claude-opus-5", {"output_tokens": 1e6, "speed": "fast"}, 50),
        "searches": ("claude-opus-5", {"server_tool_use": {"web_search_requests": 300}}, 3),
        "long prompt": ("claude-haiku-5-5", {"input_tokens": 1e6}, 0.5),
        "unknown": ("claude-opus-5-9", {"input_tokens": 1e6}, None),
    },
)
def test_costs(tmp_path, model, usage, cost):
    outcome, _ = run_compare(tmp_path, build_suite(model=model), lambda request: {"usage": usage})
    assert get_mode_totals(outcome, "cost") == pytest.approx((cost, cost))


def test_stored_run_is_scored_again_with_other_prices_and_margin(tmp_path):
    run_compare(tmp_path, build_suite(10, model="m"))
    write_files(tmp_path, {"prices.yaml": "m: {input: 1000, output: 0}"})
    outcome = run_command(
        "report",
        tmp_path / "run",
        "--format",
        "json",
        "--margin",
        0.3,
        "--prices",
        tmp_path / "prices.yaml",
    )
    assert (outcome.json["decision"], get_mode_totals(outcome, "cost")) == (
        "safe",
        pytest.approx((2, 2)),
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ("report", "--sample", "--margin", "nan"),
        ("compare", "suite.json", "--dry-run", "--max-cost", "nan"),
        ("compare", "suite.json", "--dry-run", "--timeout", "inf"),
    ],
)
def test_non_finite_number_is_rejected(arguments):
    outcome = run_command(*arguments)
    assert (outcome.status, "not a finite number" in outcome.stderr) == (2, True)


@pytest.fixture(scope="module")
def hostile_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hostile")
    case_list = [
        {"name": HOSTILE, "turns": [HOSTILE], "expect": EXPECT},
        {"name": "calm", "turns": ["calm"]},
    ]
    run_compare(
        directory,
        build_suite(responses={"act": f"ok {HOSTILE}"}, cases=case_list),
        create_wrong_argument_script("native", HOSTILE),
    )
    return directory / "run"


@pytest.mark.parametrize("name", FORMATS)
def test_untrusted_text_is_escaped(hostile_run, name):
    report = run_command("report", hostile_run, "--format", name).stdout
    assert "document.title" in report
    assert "\x1b" not in report
    if name in ("text", "markdown"):
        assert not any(line.lstrip().startswith("::") for line in report.splitlines())
    if name in ("markdown", "html", "junit"):
        expected_script_count = 2 * (name == "html")
        assert (
            len(html.fromstring(report.encode()).xpath("//script | //img")) == expected_script_count
        )
    assert name != "markdown" or not any(mark in report for mark in ("`", "](", "a` |"))


@pytest.mark.parametrize("ending", ["", "\ud83d"], ids=["valid Unicode", "a lone surrogate"])
def test_embedded_json_is_exact_and_has_no_tags(tmp_path, ending):
    answer = f"{HOSTILE} 東京 {ending}"
    run_compare(tmp_path, build_suite(), lambda request: answer)
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    data = page.partition('type="application/json">')[2].partition("</script>")[0]
    assert "<" not in data
    assert json.dumps(answer) in json.dumps(json.loads(data))


def test_version_1_history_has_the_closing_tag_that_was_sent_back():
    page = html.fromstring(run_command("report", "--sample", "--format", "html").stdout)
    cases = json.loads(page.get_element_by_id("data").text)["cases"]
    _, added_messages, _, _ = cases[1]["modes"][0]["runs"][0]["exchanges"][1]
    assert added_messages[0]["content"][0]["text"].endswith("</invoke>\n</function_calls>")


def test_new_run_directory_matches_schema(hostile_run):
    schema = json.loads((files("migrate.schemas") / "run.schema.json").read_bytes())
    jsonschema.validate(json.loads((hostile_run / "tool-migrate-run.json").read_bytes()), schema)
    for line in (hostile_run / "runs.jsonl").read_bytes().splitlines():
        jsonschema.validate(json.loads(line), {"$defs": schema["$defs"], "$ref": "#/$defs/run"})


def test_sample_run_opens_and_matches_schema():
    directory = files("migrate.runs") / "sample"
    schema = json.loads((files("migrate.schemas") / "run.schema.json").read_bytes())
    jsonschema.validate(json.loads((directory / "tool-migrate-run.json").read_bytes()), schema)
    outcome = run_command("report", "--sample", "--format", "json")
    assert (
        outcome.json["model"],
        get_mode_totals(outcome, "missing"),
        get_mode_totals(outcome, "errors"),
    ) == (
        "SmolLM2-360M-Instruct",
        (0, 0),
        (0, 0),
    )


@parametrize_cases(
    "content, message",
    {
        "absent": (None, "not a run folder"),
        "damaged": ("{}", "damaged"),
        "newer": ('{"version": 3}', "Upgrade"),
    },
)
def test_invalid_run_directory_is_rejected(tmp_path, content, message):
    outcome = run_command(
        "report", write_files(tmp_path, {"tool-migrate-run.json": content} if content else {})
    )
    assert (outcome.status, message in outcome.stderr) == (2, True)


def test_terminal_report_shows_the_differing_value_after_a_long_case_name(tmp_path):
    cases = [{"name": "a long name " * 8, "turns": ["q0"], "expect": EXPECT}]
    run_compare(tmp_path, build_suite(cases=cases), create_wrong_argument_script("native", "q0"))
    report = run_command("report", tmp_path / "run", COLUMNS="80").stdout
    assert "v=8" in report.partition("e.g. ")[2].partition("\n\n")[0]
