"""The HTML report in a real browser. It is opened as a file, and makes no request."""

import json
import shutil
from collections import Counter

import pytest

from tests.compare.harness import EXPECT, build_suite, reply_correctly, run_compare
from tests.compare.server import Calls, Failure, create_call
from tests.support.builders import (
    LEGACY_REQUEST,
    make_assistant_message,
    make_text_block,
    make_tool,
    parametrize_cases,
)
from tests.support.command import write_files

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

HOSTILE_TEXT = "::error::x \x1b[2J </script><img src=x onerror=\"document.title='x'\"> & 東京"
FIND, BOOK = ("find", {"town": "Oslo"}), ("act", {"v": 7})
CASE_NAMES = [
    "steady",
    "flaky",
    "doubled",
    "reordered",
    "cut off",
    "outage",
    "both fail",
    "better",
    HOSTILE_TEXT,
]


def create_booking_script():
    """Return a script that finds, books and answers, with the deviation that a case names."""
    start_counts = Counter()

    def script(request):
        step = sum(message["role"] == "assistant" for message in request.body["messages"])
        key = request.question, request.mode
        start_counts[key] += step == 0
        plans = {
            ("flaky", "native"): [
                [FIND],
                [("act", {"v": 8 if start_counts[key] in (2, 3) else 7})],
            ],
            ("doubled", "native"): [[FIND], [BOOK, BOOK]],
            ("reordered", "legacy"): [[FIND, BOOK]],
            ("reordered", "native"): [[BOOK, FIND]],
            ("both fail", "legacy"): [[FIND]],
            ("both fail", "native"): [[FIND]],
            ("better", "legacy"): [],
        }
        plan = plans.get(key, [[FIND], [BOOK]])
        if key == ("outage", "native") and start_counts[key] == 1:
            return Failure(529, "Overloaded")
        if key == ("cut off", "native") and step == 1:
            return {
                "stop_reason": "max_tokens",
                "content": [make_text_block("Let me bo")],
                "id": 10**20 + 1,
            }
        return Calls(plan[step]) if step < len(plan) else f"Booked for {request.question}"

    return script


def write_page(directory):
    expect = {"calls": [{"name": name, "input": arguments} for name, arguments in (FIND, BOOK)]}
    data = build_suite(
        repeats=3,
        tools=[make_tool("find", town="string")],
        responses={"find": "09:14 from platform 3", "act": "ok"},
        cases=[{"name": name, "turns": name, "expect": expect} for name in CASE_NAMES],
    )
    run_compare(directory, data, create_booking_script(), "--concurrency", 1, "--retries", 0)
    return (directory / "run/report.html").as_uri()


@pytest.fixture(scope="module")
def report_url(tmp_path_factory):
    return write_page(tmp_path_factory.mktemp("page"))


def create_edge_case_script():
    """Return a script in which native deviates as the question names."""
    start_counts = Counter()

    def script(request):
        question, step = request.question, len(request.outputs)
        if question == "loop":
            return create_call("act", v=step)
        if request.mode == "legacy":
            return (
                Calls([FIND, BOOK][step : step + 1])
                if question == "parallel" and step < 2
                else reply_correctly(request)
            )
        start_counts[question] += step == 0
        replies = {
            ("rejected", 1): Failure(400, "Too long"),
            ("overloaded", 0): Failure(529, "Overloaded"),
            ("second turn", 0): Failure(400, "Too long"),
            ("parallel", 0): Calls([FIND, BOOK]),
            ("thinks", 0): create_call("think"),
            ("thinks", 1): create_call("act", v=8),
            ("refunds later", 0): create_call("refund") if start_counts[question] == 2 else "No.",
        }
        return replies.get((question, step)) or reply_correctly(request)

    return script


@pytest.fixture(scope="module")
def edge_case_run(tmp_path_factory):
    """Return the URL of a page with edge cases, and the requests that the server received."""
    directory = tmp_path_factory.mktemp("edge")
    log_line = LEGACY_REQUEST | {
        "messages": [*LEGACY_REQUEST["messages"], make_assistant_message("Done.")]
    }
    write_files(directory, {"log.jsonl": json.dumps(log_line)})
    names = ["loop", "rejected", "overloaded", "thinks", "refunds later", "parallel"]
    cases = [{"name": name, "turns": name, "expect": EXPECT} for name in names]
    cases += [{"name": "act", "turns": ["first turn", "second turn"]}, {"log": "log.jsonl"}]
    data = build_suite(
        tools=[make_tool("find", town="string"), make_tool("think"), make_tool("refund")],
        responses=dict.fromkeys(("find", "act", "think", "refund"), "ok"),
        ignore={"tools": ["think"]},
        forbid=["refund"],
        native={"max_tokens": 30_000, "settings": {"betas": ["example"]}},
        cases=cases,
    )
    options = "--concurrency", 1, "--retries", 0, "--max-steps", 3
    outcome, requests = run_compare(directory, data, create_edge_case_script(), *options)
    assert outcome.status == 1, outcome.stderr
    return (directory / "run/report.html").as_uri(), requests


@pytest.fixture
def edge_case_page(browser, edge_case_run):
    page = browser.new_page(offline=True)
    page.goto(edge_case_run[0])
    yield page
    page.close()


@pytest.fixture(scope="module")
def browser(report_url, edge_case_run):
    """Yield a browser. It starts after `compare` has run, since each needs an event loop."""
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


@pytest.fixture
def page(browser, report_url):
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on(
        "request",
        lambda request: request.url.startswith(report_url) or problems.append(request.url),
    )
    page.goto(report_url)
    yield page
    page.close()
    assert problems == []


def list_visible_names(page):
    return set(page.locator(".case:visible .name").all_inner_texts())


def expand_row(page, link):
    page.locator(f"#case-{link} .name").click()
    page.wait_for_selector(f"#case-{link} .pair")
    return page.locator(f"#case-{link}")


def expand_all(page):
    for selector, child_selector in ((".case", ".raw"), (".raw", "pre")):
        page.eval_on_selector_all(selector, "nodes => nodes.forEach(node => node.open = true)")
        page.locator(selector).last.locator(child_selector).first.wait_for()


def test_decision_comes_first(page):
    assert page.inner_text("body").startswith("Unsafe\n\n3 cases regressed")
    assert "The runs cost $" in page.inner_text("#decision")
    assert page.locator("#worse a").all_inner_texts() == [
        "doubled",
        "reordered",
        "cut off",
        "flaky",
    ]


def test_collapsed_row_shows_scores_and_direction(page):
    row = " ".join(page.inner_text("#case-flaky").split())
    assert row == "flaky 3/3 → 1/3 worse: cleared suspect #"


@parametrize_cases(
    "label, names",
    {
        "worse": ("worse 4", {"flaky", "doubled", "reordered", "cut off"}),
        "regression": ("regression 3", {"doubled", "reordered", "cut off"}),
        "better": ("better 1", {"better"}),
        "fails in both": ("fails in both 1", {"both fail"}),
        "missing": ("missing 1", {"outage"}),
        "a cause": ("made an extra call of act 1", {"doubled"}),
    },
)
def test_filters(page, label, names):
    page.get_by_role("button", name=label, exact=True).click()
    assert list_visible_names(page) == names


def test_search_matches_names_and_replies_and_combines_with_filter(page):
    for query, names in (
        ("FLAK", {"flaky"}),
        ("let me bo", {"cut off"}),
        ("overloaded", {"outage"}),
    ):
        page.fill("#search", query)
        assert list_visible_names(page) == names
    page.click("[data-filter=worse]")
    assert list_visible_names(page) == set()


def test_link_expands_row_despite_active_filter(page, report_url):
    page.click("[data-filter=better]")
    page.click("#worse a:text('doubled')")
    assert page.is_visible("#case-doubled .pair")
    for link in page.eval_on_selector_all(
        ".case > summary a", "links => links.map(link => link.href)"
    )[-2:]:
        page.goto("about:blank")
        page.goto(link)
        assert page.is_visible(".case:target .pair")


def test_selected_pair_shows_change_with_original_repeat_numbers(page):
    flaky, outage = expand_row(page, "flaky"), expand_row(page, "outage")
    assert flaky.locator(".heads h3").all_inner_texts() == [
        "Legacy, repeat 2: passed",
        "Native, repeat 2: failed",
    ]
    assert flaky.locator(".runs li:visible").all_inner_texts()[3:5] == [
        "Repeat 1: passed",
        "Repeat 2: failed, expected act(v=7), and got act(v=8)",
    ]
    assert outage.locator(".runs li").all_inner_texts()[3:5] == [
        "Repeat 1: error, HTTP 529: Overloaded (1 attempt)",
        "Repeat 2: passed",
    ]


@parametrize_cases(
    "link, step, marks",
    {
        "an argument": ("flaky", 1, ["v=7", "v=8"]),
        "a doubled call": ("doubled", 1, ["act"]),
        "another order": ("reordered", 0, ["find", "act", "act", "find"]),
        "a cut-off": ("cut-off", 1, ["act"]),
    },
)
def test_first_divergence(page, link, step, marks):
    case = expand_row(page, link)
    classes = case.locator(".step").evaluate_all("nodes => nodes.map(node => node.className)")
    assert [index for index, names in enumerate(classes) if "diverges" in names] == [step]
    assert case.locator(".diverges mark").all_inner_texts() == marks


def test_raw_view_is_exact_and_stays_text(page):
    expand_all(page)
    page.locator("#case-cut-off .body").last.click()
    page.wait_for_selector(".response")
    raw = page.locator("pre").all_text_contents()
    assert {HOSTILE_TEXT, f"Booked for {HOSTILE_TEXT}"} <= set(raw)
    assert any(str(10**20 + 1) in block for block in raw)
    assert (page.locator("img").count(), page.title()) == (0, "Unsafe: legacy and native tool use")


READ_RAW_VIEWS_SCRIPT = """async () => {
  const open = async nodes => {
    const toggles = [...nodes].filter(node => !node.open).map(node => new Promise(resolve => {
      node.addEventListener("toggle", resolve);
      node.open = true;
    }));
    await Promise.all(toggles);
  };
  const texts = [];
  await open(document.querySelectorAll(".case"));
  for (const row of document.querySelectorAll(".case")) {
    const select = row.querySelector("select");
    for (const option of select?.options ?? [null]) {
      if (option) {
        option.selected = true;
        select.dispatchEvent(new Event("change"));
      }
      await open(row.querySelectorAll(".raw"));
      await open(row.querySelectorAll(".body"));
      texts.push(...[...row.querySelectorAll(".request, .response")].map(node => [node.className, node.textContent]));
    }
  }
  return texts;
}"""


def count_bodies(bodies):
    return Counter(json.dumps(body, sort_keys=True) for body in bodies)


def test_raw_view_equals_what_the_server_received(edge_case_page, edge_case_run):
    texts = edge_case_page.evaluate(READ_RAW_VIEWS_SCRIPT)
    requests, responses = (
        [json.loads(text) for name, text in texts if name == kind]
        for kind in ("request", "response")
    )
    assert count_bodies(requests) == count_bodies(edge_case_run[1])
    errors = {body["error"]["message"] for body in responses if body["type"] == "error"}
    assert (len(responses), errors) == (len(requests), {"Too long", "Overloaded"})


def test_forbidden_call_in_fresh_run_can_be_found(edge_case_page):
    page = edge_case_page
    assert "One forbidden call makes switching unsafe" in page.inner_text("body")
    page.get_by_role("button", name="made a forbidden call of refund 1").click()
    assert list_visible_names(page) == {"refunds later"}
    page.get_by_role("button", name="all 9").click()
    page.fill("#search", "refund()")
    assert list_visible_names(page) == {"refunds later"}
    heading = expand_row(page, "refunds-later").locator(".heads h3").last
    assert heading.inner_text() == "Native, fresh run 1: failed"


def test_ignored_and_parallel_calls_do_not_diverge(edge_case_page):
    assert expand_row(edge_case_page, "parallel").locator(".diverges, mark").count() == 0
    marks = expand_row(edge_case_page, "thinks").locator(".diverges mark")
    assert marks.all_inner_texts() == ["v=7", "v=8"]


def test_log_step_shows_input_of_each_mode(edge_case_page):
    inputs = expand_row(edge_case_page, "log-jsonl-1-step-2").locator(".user").all_inner_texts()
    assert ["<function_results>" in text for text in inputs] == [True, False]


def test_exact_name_is_first_in_search(edge_case_page):
    edge_case_page.fill("#search", "act")
    names = edge_case_page.locator(".case:visible .name").all_inner_texts()
    assert (names[0], len(names)) == ("act", 9)


def test_filters_combine(page):
    page.click("[data-filter=regression]")
    page.click("[data-filter=better]")
    assert list_visible_names(page) == {"doubled", "reordered", "cut off", "better"}
    page.get_by_role("button", name="got cut off 1").click()
    assert list_visible_names(page) == {"cut off"}


def test_address_follows_opened_row_and_back_returns_to_summary(page, report_url):
    page.click("#worse a:text('doubled')")
    page.wait_for_selector("#case-doubled .pair")
    expand_row(page, "steady")
    assert page.evaluate("location.hash") == "#case-steady"
    page.go_back()
    assert page.url == report_url
    sync_api.expect(page.locator("#worse")).to_be_in_viewport()


def test_repeated_call_is_not_called_unexpected(page):
    assert "made an expected call again: act(v=7)" in page.inner_text("#worse")


def test_narrow_viewport_stacks_columns_without_overflow(page):
    page.set_viewport_size({"width": 360, "height": 740})
    expand_all(page)
    legacy, native = (
        cell.bounding_box() for cell in page.locator("#case-flaky .diverges .cell").all()
    )
    assert (legacy["x"], native["y"] >= legacy["y"] + legacy["height"]) == (native["x"], True)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


MIN_CONTRAST_SCRIPT = """() => {
  const channels = colour => colour.match(/[\\d.]+/g).map(Number);
  const linear = value => value <= 10 ? value / 3294 : (value / 269 + 0.0521) ** 2.4;
  const luminance = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b);
  const getBackground = node => {
    const colour = channels(getComputedStyle(node).backgroundColor);
    return colour[3] === 0 ? getBackground(node.parentElement) : colour;
  };
  const hasText = node => [...node.childNodes].some(child => child.nodeType === 3 && child.data.trim());
  return Math.min(...[...document.querySelectorAll("body :not(script)")].filter(hasText).map(node => {
    const pair = [channels(getComputedStyle(node).color), getBackground(node)].map(colour => luminance(colour) + 0.05);
    return Math.max(...pair) / Math.min(...pair);
  }));
}"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_meets_minimum_contrast(page, theme):
    page.emulate_media(color_scheme=theme)
    expand_all(page)
    assert page.evaluate(MIN_CONTRAST_SCRIPT) >= 4.5
