"""Round trips between native requests and the legacy forms."""

import contextlib
import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import migrate
from tests.support import strategies
from tests.support.builders import (
    format_calls,
    format_definition,
    format_invoke,
    format_parameter,
    format_result,
    format_results,
    get_rule_names,
    make_assistant_message,
    make_tool,
    make_tool_use,
    make_user_message,
    parametrize_cases,
)
from tests.support.equivalence import normalize_request
from tests.support.paths import FIXTURES, read_shared_records

WRITERS = parametrize_cases("write", {"text": migrate.to_xml, "messages": migrate.to_xml_messages})
TOOLSET = migrate.Toolset(
    [make_tool(a="string", b={"type": "array", "items": {"type": "object"}}, value="integer")]
)
random_markup = st.lists(
    st.sampled_from(strategies.SYNTAX_FRAGMENTS)
    | st.sampled_from(
        [
            format_definition(parameters=format_parameter("a")),
            *format_definition(parameters=format_parameter("b", "List[int]")).split("\n"),
            format_calls(format_invoke(a="x")),
            "<invoke><tool_name>act</tool_name><parameters>",
            format_results(format_result()),
            "<function_results><result><tool_name>act</tool_name><stdout>",
        ]
    ),
    max_size=25,
).map("".join)


@WRITERS
@given(request=strategies.requests(), escaped=st.booleans())
def test_generated_request_round_trips(write, request, escaped):
    original = copy.deepcopy(request)
    legacy = write(request, escaped=escaped).value
    round_tripped = migrate.to_json(legacy, escaped=escaped).value
    assert normalize_request(round_tripped) == normalize_request(request)
    assert request == original


@WRITERS
@parametrize_cases(
    "schema, arguments",
    {
        "an unknown argument with another's closing tag": ("string", {"v": "a", "z": "</v>"}),
        "choices beside items": ({"type": ["array"], "items": {}, "enum": ["a"]}, {"v": []}),
    },
)
def test_edge_case_request_round_trips(write, schema, arguments):
    request = {
        "tools": [make_tool(v=schema)],
        "messages": [make_user_message("Go"), make_assistant_message(make_tool_use(**arguments))],
    }
    assert normalize_request(migrate.to_json(write(request).value).value) == normalize_request(
        request
    )


@WRITERS
@pytest.mark.parametrize(
    "template_tag",
    ["{% endif %}", "{{/if}}", "<% end %>", "</#if>", "a<!--b", "{% if a %}", "#if($a)"],
)
def test_unpaired_template_tag_hides_no_tool_or_turn(write, template_tag):
    tool = {
        "name": "act",
        "description": "Fills {{x}} in. {% endif %}",
        "input_schema": {"type": "object"},
    }
    turn = {"role": "user", "content": "a--><thinking>b"}
    request = {"system": template_tag, "tools": [tool, tool | {"name": "rest"}], "messages": [turn]}
    assert normalize_request(migrate.to_json(write(request).value).value) == normalize_request(
        request
    )


@given(request=strategies.requests())
def test_conversion_is_idempotent(request):
    legacy = migrate.to_xml_messages(request).value
    assert migrate.to_xml_messages(legacy).value == legacy


@given(reply=random_markup)
def test_no_prefix_of_a_reply_raises(reply):
    for end in range(0, len(reply) + 1, 1 + len(reply) // 60):
        parsed = TOOLSET.read_reply(reply[:end])
        assert all(0 < finding.line <= reply.count("\n") + 1 for finding in parsed.findings)
        json.dumps([call.input for call in parsed.calls], allow_nan=False)


@given(source=random_markup, escaped=st.booleans())
def test_any_text_converts_or_is_refused(source, escaped):
    with contextlib.suppress(migrate.ConversionError):
        migrate.to_json({"system": source, "messages": [{"role": "assistant", "content": source}]})
    conversion = migrate.to_json(source, escaped=escaped, allow_loss=True)
    assert get_rule_names(conversion.findings, "error") == []


@WRITERS
@given(before=random_markup, after=random_markup)
def test_converted_damaged_transcript_round_trips(write, before, after):
    exchange = f"{format_calls(format_invoke(a='x'))}\n{format_results(format_result())}"
    source = f"{format_definition(parameters=format_parameter('a'))}\n\nHuman: Go\n\nAssistant: {exchange}"
    source += f"{before}\n\nHuman: More{after}"
    request = migrate.to_json(source, allow_loss=True).value
    assert request["messages"][1]["content"][0]["input"] == {"a": "x"}
    assert normalize_request(migrate.to_json(write(request).value).value) == normalize_request(
        request
    )


def test_every_prefix_yields_complete_calls_only():
    reply = "Looking.\n" + format_calls(
        format_invoke(a="one <b>", value=1), format_invoke(a="two", value=2)
    )
    expected_inputs = [{"a": "one <b>", "value": 1}, {"a": "two", "value": 2}]
    for end in range(len(reply) + 1):
        parsed = TOOLSET.read_reply(reply[:end])
        closed_count = reply[:end].count("</parameters>")
        assert [call.input for call in parsed.calls] == expected_inputs[:closed_count], reply[:end]
        if reply[:end].count("<invoke>") > closed_count:
            assert get_rule_names(parsed.findings, "error") == ["unclosed-tag"], reply[:end]


@pytest.mark.parametrize(
    "legacy", sorted(FIXTURES.glob("prompts/*.txt")), ids=lambda path: path.stem
)
def test_fixture_converts_to_its_json_file_and_back(legacy):
    native = json.loads(legacy.with_suffix(".json").read_text(encoding="utf-8"))
    conversion = migrate.to_json(legacy.read_text(encoding="utf-8"))
    assert (conversion.value, get_rule_names(conversion.findings)) == (native, [])
    assert migrate.to_json(migrate.to_xml(native).value).value == native


@WRITERS
@pytest.mark.parametrize(
    "name",
    [
        "bfcl/tools",
        "bfcl/calls",
        "json-schema-suite/requests",
        "mcp-github/tools",
        "tau-bench/requests",
    ],
)
def test_real_requests_round_trip(write, name):
    for request in read_shared_records(f"data/{name}.jsonl"):
        assert normalize_request(migrate.to_json(write(request).value).value) == normalize_request(
            request
        )


@WRITERS
def test_recorded_requests_round_trip_or_report_the_loss(write):
    for request in read_shared_records("data/recorded/accepted.jsonl"):
        try:
            legacy = write(request)
        except migrate.ConversionError as error:
            assert set(get_rule_names(error.findings, "error")) == {"lost-content"}  # noqa: PT017
            continue
        round_tripped = migrate.to_json(legacy.value).value
        assert normalize_request(round_tripped) == normalize_request(request)
        messages = " ".join(finding.message for finding in legacy.findings)
        assert all(key in round_tripped or key in messages for key in request if request[key])
