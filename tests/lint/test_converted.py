"""Tests that a conversion to native warns of every `check` error in its output."""

from hypothesis import assume, given
from hypothesis import strategies as st

import migrate
from tests.support import strategies
from tests.support.builders import (
    LEGACY_REQUEST,
    NATIVE_REQUEST,
    PROMPT,
    format_calls,
    format_definition,
    format_invoke,
    format_result,
    format_results,
    get_rule_names,
    make_assistant_message,
    make_tool,
    make_user_message,
    parametrize_cases,
)

BITMAP = {"type": "image", "source": {"type": "base64", "media_type": "image/bmp", "data": ""}}
TRANSCRIPT = migrate.to_xml(NATIVE_REQUEST).value
legacy_texts = strategies.requests().map(lambda native: migrate.to_xml(native).value)
legacy_requests = strategies.requests().map(lambda native: migrate.to_xml_messages(native).value)
settings = st.fixed_dictionaries(
    {},
    optional={
        "model": st.sampled_from(["claude-2.1", "claude-haiku-4-5", "claude-sonnet-5-6"]),
        "max_tokens": st.sampled_from([9, 900_000]),
        "stop_sequences": st.lists(st.sampled_from(["\n", "END", "</function_calls>"])),
        "tool_choice": st.sampled_from([{"type": "any"}, {"type": "tool", "name": "b"}, "auto"]),
        "thinking": st.sampled_from([{"type": "disabled"}, {"type": "adaptive"}]),
    },
)


@given(
    legacy_texts
    | strategies.corrupted_texts(st.just(TRANSCRIPT))
    | st.builds(dict.__or__, legacy_requests | st.just(LEGACY_REQUEST), settings)
)
def test_every_error_in_output_is_reported_by_conversion(source):
    try:
        conversion = migrate.to_json(source)
    except migrate.ConversionError:
        assume(False)
    messages = " ".join(map(str, conversion.findings))
    if "[template-definition]" in messages or "[inactive-definition]" in messages:
        messages += "(legacy-definition)"  # Both rules report a definition that is kept.
    errors = get_rule_names(migrate.check(conversion.value), "error")
    assert [rule for rule in errors if f"({rule})" not in messages] == []


@parametrize_cases(
    "source, options, rule",
    {
        "forced call": (
            LEGACY_REQUEST | {"model": "claude-opus-5-6", "tool_choice": {"type": "any"}},
            {},
            "tool-choice",
        ),
        "supplied schema": (
            f"Human: Go\n\nAssistant: {format_calls(format_invoke(v=1))}{format_results(format_result())}",
            {"tools": [make_tool(v="int")]},
            "invalid-schema",
        ),
        "image": (
            {"system": PROMPT, "messages": [make_user_message(BITMAP, "Hi")]},
            {},
            "invalid-block",
        ),
        "function tool": (
            {
                "model": "claude-opus-5",
                "max_tokens": 9,
                "tools": [{"type": "function", "function": {}}],
            },
            {},
            "tool-type",
        ),
        "call in escaped prose": (
            migrate.to_xml(
                {"system": format_calls(format_invoke("a", v=1)), "tools": [make_tool()]}
            ).value,
            {},
            "legacy-instructions",
        ),
        "only results": (format_results(format_result()), {}, "orphan-result"),
        "already native": ({"tools": [make_tool("a.b")]}, {}, "tool-name"),
    },
)
def test_preserved_error_is_reported_as_warning(source, options, rule):
    conversion = migrate.to_json(source, **options)
    [finding] = [finding for finding in conversion.findings if finding.rule == "rejected-result"]
    assert (finding.severity, finding.cause.endswith(f"({rule})")) == ("warning", True)
    assert get_rule_names(migrate.check(conversion.value), "error") == [rule]


def test_a_missing_description_is_reported_once():
    conversion = migrate.to_json(format_definition(description=""))
    assert get_rule_names(conversion.findings) == ["missing-description"]


def test_an_undefined_tool_is_reported_once_with_tools_option_as_remedy():
    source = {
        "messages": [
            make_user_message("Go"),
            make_assistant_message(format_calls(format_invoke(v=1))),
            make_user_message(format_results(format_result())),
        ]
    }
    [finding] = [
        finding for finding in migrate.to_json(source).findings if finding.severity == "warning"
    ]
    assert (finding.rule, "--tools" in finding.remedy) == ("undefined-tool", True)
