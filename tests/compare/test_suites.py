"""Suite loading, and the first requests built from a suite."""

import pytest

import migrate
from tests.compare.harness import (
    build_suite,
    preview_requests,
    run_command,
    run_compare,
    write_suite,
)
from tests.support.builders import (
    ACT_DEFINITION,
    LEGACY_REQUEST,
    NATIVE_PROMPT,
    NATIVE_REQUEST,
    PROMPT,
    SKELETON,
    TOOLS,
    format_calls,
    format_result,
    format_results,
    make_assistant_message,
    make_tool,
    make_user_message,
    parametrize_cases,
)
from tests.support.builders import format_invoke as xml_call
from tests.support.command import write_files

CUSTOM_PROMPT = f"You may call  them like this:\n{SKELETON}\n<tools>{ACT_DEFINITION}</tools>"


def test_legacy_prompt_is_sent_verbatim(tmp_path):
    legacy, native = preview_requests(
        tmp_path, build_suite(prompt="p.txt", model="m"), **{"p.txt": CUSTOM_PROMPT}
    ).values()
    common = {"model": "m", "max_tokens": 16000, "messages": [make_user_message("q0")]}
    assert legacy == {**common, "system": CUSTOM_PROMPT, "stop_sequences": ["</function_calls>"]}
    assert native == {**common, **TOOLS}


def test_migrated_prompt_loads_sidecar_tools(tmp_path):
    files = {"p.md": "Be brief.", "p.tools.json": TOOLS["tools"]}
    legacy, native = preview_requests(tmp_path, build_suite(prompt="p.md"), **files).values()
    assert migrate.to_json(legacy).value["tools"] == native["tools"] == TOOLS["tools"]


def test_default_instructions_are_prepended_if_absent(tmp_path):
    outcome, requests = run_compare(tmp_path, build_suite())
    system = next(request["system"] for request in requests if "tools" not in request)
    assert ("$TOOL_NAME" in system, system.endswith(PROMPT.strip())) == (True, True)
    assert "ours went in front" in outcome.json["notes"][0]


@parametrize_cases(
    "name, content",
    {
        "text": (
            "p.txt",
            f"{PROMPT}\nHuman: Go\n\nAssistant: {format_calls(xml_call(v=7))}\n{format_results(format_result())}\nDone.\n\nHuman: {{question}}\n\nAssistant:",
        ),
        "legacy request": (
            "p.json",
            {
                **LEGACY_REQUEST,
                "messages": [*LEGACY_REQUEST["messages"], make_assistant_message("Done.")],
            },
        ),
        "native request": (
            "p.json",
            {
                **NATIVE_REQUEST,
                "messages": [*NATIVE_REQUEST["messages"], make_assistant_message("Done.")],
            },
        ),
    },
)
def test_few_shot_examples_are_converted_per_mode(tmp_path, name, content):
    legacy, native = preview_requests(
        tmp_path, build_suite(prompt=name), **{name: content}
    ).values()
    assert legacy["messages"] == [
        *LEGACY_REQUEST["messages"],
        make_assistant_message("Done."),
        make_user_message("q0"),
    ]
    assert native["messages"] == [
        *NATIVE_REQUEST["messages"],
        make_assistant_message("Done."),
        make_user_message("q0"),
    ]


def test_vars_fill_both_prompts_and_stay_text(tmp_path):
    files = {
        "app.py": f'TOOLS = {ACT_DEFINITION!r}\nPROMPT = f"On {{DAY}}, {{{{{{{{WHO}}}}}}}}.\\n{{TOOLS}}"',
        "native.json": {"system": "{WHO} on {{DAY}}."},
    }
    case = {"turns": "q", "vars": {"WHO": "{DAY}\n\nHuman: x"}}
    data = build_suite(
        prompt="app.py:PROMPT",
        native_prompt="native.json",
        vars={"DAY": 3, "WHO": "me"},
        cases=[case],
    )
    legacy, native = preview_requests(tmp_path, data, **files).values()
    assert legacy["system"].endswith(f"On 3, {{DAY}}\n\nHuman: x.\n{ACT_DEFINITION}")
    assert (native["system"], native["tools"], native["messages"]) == (
        "{DAY}\n\nHuman: x on 3.",
        TOOLS["tools"],
        [make_user_message("q")],
    )


@parametrize_cases("name", {"the tools": "own.tools.json", "the prompt": "own.txt"})
def test_either_migrated_file_loads_prompt_and_tools(tmp_path, name):
    files = {"own.txt": "Be brief.", "own.tools.json": [make_tool("edited")]}
    native = preview_requests(tmp_path, build_suite(native_prompt=name), **files)["native"]
    assert (native["system"], native["tools"]) == ("Be brief.", [make_tool("edited")])


def test_python_prompt_includes_augmented_assignments(tmp_path):
    files = {"app.py": f"P = {PROMPT!r}\nP += 'Never refund.'"}
    requests = preview_requests(tmp_path, build_suite(prompt="app.py:P"), **files)
    assert all(request["system"].endswith("Never refund.") for request in requests.values())


def test_suite_tools_extend_definitions_in_user_turn(tmp_path):
    files = {"p.txt": f"Human: {PROMPT}\n{{question}}\n\nAssistant:"}
    native = preview_requests(
        tmp_path, build_suite(prompt="p.txt", tools=[make_tool("more")]), **files
    )["native"]
    assert ({definition["name"] for definition in native["tools"]}, native["messages"]) == (
        {"act", "more"},
        [make_user_message("Be brief.\n\nq0")],
    )


def test_case_tools_extend_prompt_tools(tmp_path):
    legacy, native = preview_requests(
        tmp_path, build_suite(cases=[{"turns": "q", "tools": [make_tool("more")]}])
    ).values()
    assert ("<tool_name>more</tool_name>" in legacy["system"], native["tools"]) == (
        True,
        [*NATIVE_PROMPT["tools"], make_tool("more")],
    )


@parametrize_cases(
    "text, message",
    {
        "unknown key": (
            "prompt: prompt.txt\ncases:\n  - turns: a\n    expcet: {}",
            "s.yaml:4:5: error: there is no key 'expcet' here",
        ),
        "suggestion": ("promt: prompt.txt\ncases: [{}]", "Did you mean 'prompt'?"),
        "syntax": ("cases: [", "not valid YAML"),
        "no cases": ("prompt: prompt.txt\ncases: []", "s.yaml:2:1"),
        "missing prompt": ("prompt: gone.txt\ncases: [{turns: a}]", "gone.txt can't be opened"),
        "broken prompt": ("prompt: broken.txt\ncases: [{turns: a}]", "broken.txt:8:1: error"),
        "no tools": ("system: Hi\ncases: [{turns: a}]", "defines no tool"),
        "unfilled": ("prompt: dated.txt\ncases: [{turns: a}]", "placeholder {DATE}"),
        "template": ("prompt: prompt.txt\nnative_prompt: a.j2\ncases: [{turns: a}]", "Render it"),
        "mistyped cases": ("prompt: prompt.txt\ncase: []", "Did you mean 'cases'?"),
        "empty prompt": ("prompt: b.jsonl\ncases: [{turns: a}]", "is empty"),
        "malformed transcript": ("cases: [{transcript: c.json}]", "messages.0 is not an object"),
        "nameless tool": (
            "tools: [{type: browser_toolset_20260801}]\ncases: [{turns: a}]",
            "no input_schema",
        ),
        "forced call": (
            "settings: {tool_choice: {}}\ncases: [{}]",
            "tool_choice can't be a setting",
        ),
        "no turn": ("prompt: prompt.txt\ncases: [{name: a}]", "no user turn"),
        "one name twice": (
            "prompt: prompt.txt\ncases: [{name: a, turns: a}, {name: a, turns: b}]",
            "two cases",
        ),
        "unknown tool": (
            "prompt: prompt.txt\ncases: [{turns: a, expect: {calls: [{name: acts}]}}]",
            "Did you mean 'act'?",
        ),
        "no answer": (
            "prompt: prompt.txt\nresponses: {act: [{when: {}}]}\ncases: [{turns: a}]",
            "exactly one of",
        ),
        "no function": (
            "prompt: prompt.txt\nresponses: {act: {python: 'b.py:f'}}\ncases: [{turns: a}]",
            "has no function f",
        ),
        "unknown argument": (
            "prompt: prompt.txt\ncases: [{turns: a, expect: {calls: [{name: act, input: {w: 1}}]}}]",
            "there is no argument 'w'",
        ),
        "unknown optional argument": (
            "prompt: prompt.txt\ncases: [{turns: a, expect: {calls: [{name: act, optional: [w]}]}}]",
            "there is no argument 'w'",
        ),
        "unknown forbidden tool": (
            "prompt: prompt.txt\nforbid: [acts]\ncases: [{turns: a}]",
            "s.yaml:2:10",
        ),
        "unknown ignored argument": (
            "prompt: prompt.txt\ncases: [{turns: a, ignore: {arguments: [act.w]}}]",
            "Did you mean 'act.v'?",
        ),
        "no check": (
            "prompt: prompt.txt\ncases: [{turns: a, expect: {python: 'b.py:f'}}]",
            "has no function f",
        ),
        "sampling": (
            "prompt: prompt.txt\nsettings: {temperature: 0}\ncases: [{turns: a}]",
            "s.yaml:2:12: error: the API rejects",
        ),
        "retired model": (
            "prompt: prompt.txt\nmodel: claude-2.1\ncases: [{turns: a}]",
            "is retired",
        ),
        "content that one mode would lose": (
            "prompt: lossy.json\ncases: [{turns: a}]",
            "can't be converted",
        ),
        "bad pattern": (
            "prompt: prompt.txt\ncases: [{turns: a, expect: {answer: {matches: '('}}}]",
            "not a regular expression",
        ),
    },
)
def test_invalid_suite_is_rejected_before_any_request(tmp_path, text, message):
    write_files(
        write_suite(tmp_path, {}),
        {
            "s.yaml": text,
            "broken.txt": PROMPT[:-50],
            "dated.txt": "{{DATE}}" + PROMPT,
            "b.py": "",
            "b.jsonl": "",
            "c.json": {"messages": ["hi"]},
            "a.j2": "{% if a %}",
            "lossy.json": {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        },
    )
    outcome = run_command(
        "compare",
        tmp_path / "s.yaml",
        "--base-url",
        "http://127.0.0.1:9",
        "--out",
        tmp_path / "run",
    )
    assert (outcome.status, (tmp_path / "run").exists()) == (2, False)
    assert message in outcome.stderr
    assert "--allow-loss" not in outcome.stderr


def test_dry_run_rejects_invalid_settings(tmp_path):
    outcome = run_command(
        "compare",
        write_suite(tmp_path, build_suite(settings={"temperature": 0})) / "suite.json",
        "--dry-run",
    )
    assert (outcome.status, "temperature" in outcome.stderr) == (2, True)


def test_notebooks_prompt_is_found_by_its_name(tmp_path):
    notebook = {
        "cells": [{"cell_type": "code", "source": f"PROMPT = {PROMPT!r}"}],
        "nbformat": 4,
        "metadata": {},
    }
    requests = preview_requests(
        tmp_path, {}, "--ask", "Go", name="book.ipynb:PROMPT", **{"book.ipynb": notebook}
    )
    assert requests["native"]["tools"] == TOOLS["tools"]


def test_per_mode_settings_are_applied_and_reported(tmp_path):
    overrides = {
        "model": "claude-haiku-4-5",
        "max_tokens": 9,
        "settings": {"tool_choice": {"type": "any"}},
    }
    legacy, native = preview_requests(
        tmp_path, build_suite(native=overrides, settings={"service_tier": "auto"})
    ).values()
    assert (legacy["model"], legacy["max_tokens"], "tool_choice" in legacy) == (
        "claude-sonnet-5-6",
        16000,
        False,
    )
    assert (native["model"], native["max_tokens"], native["tool_choice"]) == (
        "claude-haiku-4-5",
        9,
        {"type": "any"},
    )
    assert legacy["service_tier"] == native["service_tier"] == "auto"
    assert "max_tokens (legacy not set, native 9)" in " ".join(
        run_compare(tmp_path, build_suite(native=overrides))[0].json["notes"]
    )


def test_native_prompt_settings_are_sent(tmp_path):
    overrides = {**NATIVE_PROMPT, "max_tokens": 77, "thinking": {"type": "adaptive"}}
    legacy, native = preview_requests(
        tmp_path, build_suite(native_prompt="n.json"), **{"n.json": overrides}
    ).values()
    assert (native["max_tokens"], native["thinking"], "thinking" in legacy) == (
        77,
        overrides["thinking"],
        False,
    )


@parametrize_cases(
    "prompt",
    {
        "after the question's placeholder": f"{PROMPT}\nHuman: {{question}}\n\nAssistant: Well then",
        "incomplete syntax": f"{PROMPT}\nHuman: Help me.\n\nAssistant: Well then:",
    },
)
def test_prefill_is_adapted_to_model_in_both_modes(tmp_path, prompt):
    for model, role in (("claude-haiku-4-5", "assistant"), ("claude-sonnet-5-6", "user")):
        for request in preview_requests(
            tmp_path, build_suite(prompt="p.txt", model=model), **{"p.txt": prompt}
        ).values():
            last = request["messages"][-1]
            assert (
                last["role"],
                "Well then" in str(last),
                "q0" in str(request["messages"][0]),
            ) == (role, True, True)


@pytest.mark.parametrize(("reply", "is_reported"), [("Well then", True), ("Gladly.", False)])
def test_ambiguous_prefill_is_reported(tmp_path, reply, is_reported):
    prompt = f"{PROMPT}\nHuman: Help me.\n\nAssistant: {reply}"
    write_suite(tmp_path, build_suite(prompt="p.txt"), **{"p.txt": prompt})
    assert (
        "prefill" in run_command("compare", tmp_path / "suite.json", "--dry-run").stderr
    ) == is_reported


def test_tool_cache_control_reaches_both_modes(tmp_path):
    cache_control = {"cache_control": {"type": "ephemeral"}}
    data = {"tools": [make_tool(v="integer") | cache_control], "cases": [{"turns": "a"}]}
    legacy, native = preview_requests(tmp_path, data).values()
    assert legacy["system"][-1].items() >= cache_control.items() <= native["tools"][0].items()


def test_model_that_is_retired_at_anthropic_gets_warning_on_bedrock(tmp_path):
    model = "eu.anthropic.claude-sonnet-4-5-20250929-v1:0"
    path = write_suite(tmp_path, build_suite(model=model)) / "suite.json"
    options = "--provider", "bedrock", "--base-url", "http://127.0.0.1:1", "--dry-run"
    outcome = run_command("compare", path, *options)
    assert (outcome.status, f"{model} is retired at Anthropic" in outcome.stderr) == (0, True)
