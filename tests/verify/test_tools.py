"""Tools are compared with what the XML stated, and not with its conversion."""

import json

import pytest

from tests.verify.recordings import (
    LEITH,
    RULES,
    SYSTEM,
    TOOLS,
    create_conversation,
    create_line,
    format_calls,
    format_invoke,
    format_result,
    format_results,
)
from tests.verify.rewrite import Rewrite, verify

LINE = {"type": "object", "properties": {"sku": {"type": "string"}, "count": {"type": "integer"}}}
STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def verify_parameter(fields, text, schema, *, is_required=True):
    """Verify a call with the value `text` of a parameter that `fields` define, against `schema`."""
    system = (
        f"{RULES}\n\n<tool_description><tool_name>order</tool_name><description>Orders.</description>"
        f"<parameters><parameter><name>value</name>{fields}</parameter></parameters></tool_description>"
    )
    call, results = (
        format_calls(format_invoke("order", value=text)),
        format_results(format_result("order", "calm")),
    )
    input_schema = {
        "type": "object",
        "properties": {"value": schema},
        "required": ["value"] * is_required,
    }
    input_schema["$defs"] = {"Line": LINE}
    program = Rewrite(
        "",
        [["Order."]],
        [{"name": "order", "description": "Orders.", "input_schema": input_schema}],
    )
    outcome = verify(program, create_conversation("Order.", call, results, "Done.", system=system))
    return outcome, program.replies[0]["content"][-1]["input"]["value"]


RICHER = {
    "no stated type": ("", "3", INTEGER, 3),
    "digits with no stated type": ("", "02139", STRING, "02139"),
    "an unknown type": ("<type>Quantity</type>", "3", INTEGER, 3),
    "items": ("<type>array</type>", '["1", "2"]', {"type": "array", "items": INTEGER}, [1, 2]),
    "objects as JSON": ("<type>list</type>", '[{"sku": "A1"}]', {"type": "array", "items": LINE}, [{"sku": "A1"}]),
    "objects as elements": ("<type>list</type>", "<item><sku>A1</sku><count>2</count></item>", {"type": "array", "items": {"$ref": "#/$defs/Line"}}, [{"sku": "A1", "count": 2}]),
    "a nested object": ("<type>dict</type>", "<sku>7</sku><count>2</count>", {"$ref": "#/$defs/Line"}, {"sku": "7", "count": 2}),
    "an enum in another order": ("<type>str</type><enum>a, b</enum>", "a", {"enum": ["b", "a"]}, "a"),
    "a field that is a keyword": ("<type>str</type><format>date</format>", "2027-01-02", STRING | {"format": "date"}, "2027-01-02"),
    "a mark in the description": ("<type>int</type><description>A count. (required)</description>", "3", INTEGER | {"description": "A count."}, 3),
    "an escaped description": ("<type>str</type><description>Name &amp; size.</description>", "S", STRING | {"description": "Name & size."}, "S"),
    "choices in the description": ("<type>str</type><description>A size.\nAllowed values: S, M</description>", "S", {"description": "A size.", "enum": ["S", "M"]}, "S"),
}  # fmt: skip


@pytest.mark.parametrize(("fields", "text", "schema", "expected"), RICHER.values(), ids=RICHER)
def test_a_richer_schema_passes_and_gets_typed_arguments(fields, text, schema, expected):
    outcome, value = verify_parameter(fields, text, schema)
    assert (outcome.verdict, value) == ("verified", expected), outcome.differences


CHANGED = {
    "a stated type": ("<type>str</type>", "3", INTEGER, "schema-conflict"),
    "a stated type of items": ("<type>List[int]</type>", "[]", {"type": "array", "items": STRING}, "schema-conflict"),
    "a narrower enum": ("<type>str</type><enum>a, b</enum>", "a", {"enum": ["a"]}, "schema-conflict"),
    "a wider enum": ("<type>str</type><enum>a, b</enum>", "a", {"enum": ["a", "b", "c"]}, "schema-conflict"),
    "a type that rejects the call": ("", "three", INTEGER, "schema-conflict"),
    "strings for recorded objects": ("<type>array</type>", '[{"sku": "A1"}]', {"type": "array", "items": STRING}, "schema-conflict"),
    "a negated note": ("<type>str</type><description>Note: round it.</description>", "a", STRING | {"description": "Note: never round it."}, "tool-changed"),
    "a lost enum": ("<type>str</type><enum>a, b</enum>", "a", STRING, "tool-changed"),
    "another bound": ("<type>int</type><maximum>30</maximum>", "3", INTEGER | {"maximum": 3000}, "tool-changed"),
    "marked optional, now required": ("<type>int</type><required>false</required>", "3", INTEGER, "tool-changed"),
}  # fmt: skip


@pytest.mark.parametrize(("fields", "text", "schema", "rule"), CHANGED.values(), ids=CHANGED)
def test_a_schema_must_keep_what_was_stated(fields, text, schema, rule):
    outcome, _ = verify_parameter(fields, text, schema)
    assert outcome.rules == {rule}, outcome.differences


def test_a_parameter_that_was_marked_required_must_stay_so():
    outcome, _ = verify_parameter(
        "<type>int</type><required>true</required>", "3", INTEGER, is_required=False
    )
    assert outcome[:2] == ("needs-review", {"tool-changed"})


def test_a_docstring_may_be_split_into_the_descriptions_of_its_parameters():
    docstring = "Times are local.\n\nArgs:\n    days (int): Days from today.</description>"
    system = SYSTEM.replace("Times are local.</description>", docstring)
    program = Rewrite("properties['days']['description'] = 'Days from today.'", [LEITH[:1]])
    assert verify(program, create_conversation(*LEITH, system=system)).differences == []


def test_a_call_that_broke_its_own_definition_is_not_held_against_the_schema():
    outcome, value = verify_parameter("<type>int</type>", "three", INTEGER)
    assert (outcome.verdict, value) == ("verified", "three")


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ("", "verified"),
        ("if results: del request['tools'], messages[1]['content'][0]", "verified"),
        # The API binds the thinking block, which is still there, to the tools.
        ("if results: del request['tools']", "needs-review"),
    ],
)
def test_tools_may_stay_on_a_request_that_had_none(change, verdict):
    first, _ = create_conversation(*LEITH)
    recording = [first, create_line(LEITH[:3], LEITH[3], system=RULES)]
    outcome = verify(Rewrite(change, [LEITH[:1]]), recording)
    assert outcome.verdict == verdict, outcome.differences


def test_tools_on_a_conversation_that_had_none_need_review():
    recording = [create_line(["Hello."], "Hi.", system=RULES)]
    assert verify(Rewrite(questions=[["Hello."]]), recording)[:2] == (
        "needs-review",
        {"tool-added"},
    )


@pytest.mark.parametrize("name", ["Sea__tide", "sea_tide"])
def test_a_name_that_the_api_rejects_may_get_any_valid_spelling(name):
    recording = json.loads(json.dumps(create_conversation(*LEITH)).replace("tide_at", "Sea::tide"))
    program = Rewrite("", [LEITH[:1]], [TOOLS[0] | {"name": name}, TOOLS[1]])
    outcome = verify(program, recording)
    assert (outcome.verdict, program.replies[0]["content"][-1]["name"]) == ("verified", name)
