"""Serialization of argument values in the form that a request gives evidence for."""

import json

import anthropic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from migrate.bridge.translate.errors import BridgeError
from migrate.json_values.values import JSON_TYPE_NAMES
from tests.bridge.fake_libraries import FAKE_LIBRARIES, render_definition, render_system
from tests.bridge.harness import (
    RESULTS,
    STOP,
    build_legacy_messages,
    extract_text,
    start_proxy,
    translate,
    translate_message,
)
from tests.support.builders import (
    SKELETON,
    format_definition,
    format_invoke,
    format_parameter,
    make_assistant_message,
    make_user_message,
    parametrize_cases,
)
from tests.support.builders import format_calls as wrapped
from tests.support.upstream import API_KEY, Upstream, build_message, make_call_reply

ALL = " ".join(FAKE_LIBRARIES)
GROUPING = "langchain instructor"
LIBRARY_OPTIONS = {"langchain": ("langchain",), "tool_use_package": ("tool_use_package",)}
LINE = {"sku": "A1", "quantity": 2}
ACT_RESULTS = RESULTS.replace("find", "act")


@pytest.fixture(scope="module")
def send_request():
    """Yield a function that sends a request with the SDK; the model passes `value` as `v`."""
    with (
        Upstream() as upstream,
        start_proxy(upstream) as proxy,
        anthropic.Anthropic(api_key=API_KEY, base_url=proxy.url, max_retries=0) as client,
    ):

        def send(settings, value):
            upstream.script = [make_call_reply("act", {"v": value})]
            request = {
                "model": "claude-2",
                "max_tokens": 300,
                "messages": [make_user_message("Go.")],
            }
            return client.messages.create(**request | settings).content[0].text

        yield send


def stringify_scalars(value):
    if isinstance(value, list):
        return [stringify_scalars(item) for item in value]
    if isinstance(value, dict):
        return {key: stringify_scalars(member) for key, member in value.items()}
    return json.dumps(value) if isinstance(value, (bool, int)) else value


def assert_parsed_as(value, json_type, fake_library, text):
    expected = value if fake_library.has_typed_scalars else stringify_scalars(value)
    assert json.dumps(fake_library.parse(text, json_type)) == json.dumps(expected)


@pytest.mark.parametrize("library", FAKE_LIBRARIES)
@parametrize_cases(
    "json_type, value, rejected_by",
    {
        "strings": ("array", ["ann@example.com", "bob@example.com"], ""),
        "integers": ("array", [1, 2], ""),
        "booleans": ("array", [True, False], ""),
        "objects": ("array", [LINE, LINE], ""),
        "digits as strings": ("array", ["007", "12"], ""),
        "markup and quotes in items": ("array", ["a < b && <i>c</i>", 'it\'s "so"'], ""),
        "no item": ("array", [], GROUPING),
        "one item": ("array", ["a"], "instructor"),
        "one object": ("array", [LINE], "instructor"),
        "one object with one property": ("array", [{"sku": "A1"}], GROUPING),
        "arrays": ("array", [[1, 2], [3, 4]], GROUPING),
        "a null item": ("array", ["a", None], "langchain"),
        "nested objects": ("object", {"line": LINE, "tags": ["a", "b"]}, ""),
        "quotes in a property": ("object", {"note": 'a "b"', "line": LINE}, ""),
        "a nested array of one item": ("object", {"tags": ["a"]}, GROUPING),
        "no property": ("object", {}, GROUPING),
        "a key that is no XML name": ("object", {"1st": "a"}, GROUPING),
        "a null array": ("array", None, "langchain"),
        "a null string": ("string", None, "langchain tool_use_package"),
        "false": ("boolean", False, ""),
        "true": ("boolean", True, ""),
        "digits": ("string", "94107", ""),
        "an entity": ("string", "&amp;", ""),
        "markup": ("string", "<b>a</b> < c", "tool_use_package"),
        "an empty string": ("string", "", "instructor"),
        "outer spaces": ("string", " a ", "instructor"),
        "outer quotes": ("string", '"a"', "mirascope"),
        "a backslash": ("string", r"C:\new", "mirascope"),
        "a line feed": ("string", "a\nb", "mirascope"),
        "a carriage return": ("string", "a\r\nb", f"{GROUPING} mirascope"),
        "the stop sequence": ("array", [STOP, "a"], ALL),
    },
)
def test_library_gets_the_exact_value_or_an_error(library, json_type, value, rejected_by):
    fake_library, forms = FAKE_LIBRARIES[library], LIBRARY_OPTIONS.get(library, ())
    body, reply = (
        build_legacy_messages(stop_sequences=[]) | fake_library.render(json_type),
        make_call_reply("act", {"v": value}),
    )
    if library in rejected_by.split():
        with pytest.raises(BridgeError, match=r"argument 'v.*unwritable-call"):
            translate_message(body, reply, values=forms)
    else:
        text = extract_text(translate_message(body, reply, values=forms))
        assert_parsed_as(value, json_type, fake_library, text)


@parametrize_cases(
    "library, json_type, value, prose, expected",
    {
        "an ampersand": ("langchain", "string", "AT&T", "", "AT&T"),
        "the end of CDATA": ("langchain", "string", "a]]>b", "", "a]]>b"),
        "an angle bracket": ("tool_use_package", "string", "a < 5", "", "a < 5"),
        "false": ("tool_use_package", "boolean", False, "", "false"),
        "JSON asked for": (
            "langchain",
            "array",
            ["a"],
            "\nWrite lists and objects as JSON.",
            '["a"]',
        ),
        "a distinctive prompt": (
            "instructor",
            "array",
            [1, 2],
            "\nWrite lists and objects as JSON.",
            "[1, 2]",
        ),
    },
)
def test_value_that_a_fingerprint_leaves_open_needs_the_option(
    library, json_type, value, prose, expected, send_request
):
    settings = FAKE_LIBRARIES[library].render(json_type)
    settings["system"] += prose
    with pytest.raises(anthropic.BadRequestError, match=r"--values plain.*unknown-value-form"):
        send_request(settings, value)
    reply = translate_message(
        build_legacy_messages() | settings, make_call_reply("act", {"v": value}), values=("plain",)
    )
    assert f"<v>{expected}</v>" in extract_text(reply)


@pytest.mark.parametrize("library", LIBRARY_OPTIONS)
def test_value_that_every_candidate_parser_reads_needs_no_option(library, send_request):
    for json_type, value in ("string", "a > b"), ("boolean", True), ("integer", 7):
        text = send_request(FAKE_LIBRARIES[library].render(json_type), value)
        assert f"<v>{stringify_scalars(value)}</v>" in text
        assert_parsed_as(value, json_type, FAKE_LIBRARIES[library], text)


FRAGMENTS = [*"a1 \n\t\r\\\"'<>&]é\xa0", "null", "&lt;", "<item>", "</v>", "]]>", "<![CDATA["]
strings = st.lists(st.sampled_from(FRAGMENTS), max_size=3).map("".join)
keys = st.sampled_from(["a", "b", "v", "item", "entry", "a b", "x:y"])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 9) | strings,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize("library", FAKE_LIBRARIES)
@given(value=json_values, is_named=st.booleans())
def test_library_never_gets_a_wrong_value(library, value, is_named):
    forms = LIBRARY_OPTIONS.get(library, ()) if is_named else ()
    fake_library = FAKE_LIBRARIES[library]
    json_type = "string" if value is None else JSON_TYPE_NAMES[type(value)]
    translation = translate(
        build_legacy_messages(stop_sequences=[]) | fake_library.render(json_type), values=forms
    )
    try:
        reply = translation.translate_message(build_message(make_call_reply("act", {"v": value})))
    except BridgeError as error:
        rules = [finding.rule for finding in error.findings]
    else:
        assert_parsed_as(value, json_type, fake_library, extract_text(reply))
        return
    is_ambiguous = library in LIBRARY_OPTIONS and not is_named
    assert rules == ["unwritable-call"] or (is_ambiguous and rules == ["unknown-value-form"])


@parametrize_cases(
    "library, json_type, value",
    {
        "false as an empty element": ("tool_use_package", "boolean", False),
        "an escaped angle bracket": ("tool_use_package", "array", ["a < b", None]),
        "quoted digits": ("mirascope", "string", "94107"),
        "CDATA": ("langchain", "array", ["a < b", "c"]),
    },
)
def test_encoded_value_round_trips_through_history(library, json_type, value):
    body = build_legacy_messages(stop_sequences=[]) | FAKE_LIBRARIES[library].render(json_type)
    forms = LIBRARY_OPTIONS.get(library, ())
    call = (
        extract_text(
            translate_message(body, make_call_reply("act", {"v": value}), values=forms)
        ).removesuffix(STOP)
        + STOP
    )
    body["messages"] += [make_assistant_message(call), make_user_message(ACT_RESULTS)]
    assert translate(body, values=forms).request["messages"][1]["content"][0]["input"] == {
        "v": value
    }


def test_mirascopes_rules_about_xml_do_not_reach_the_model():
    request = translate(
        build_legacy_messages() | FAKE_LIBRARIES["mirascope"].render("array")
    ).request
    assert "<" not in json.dumps(request)


@parametrize_cases(
    "forms, expected",
    {"the library's form": (("repeated",), "unwritable-call"), "another": (("json",), "<v>[]</v>")},
)
def test_only_another_form_overrides_a_library(forms, expected):
    body = build_legacy_messages(stop_sequences=[]) | FAKE_LIBRARIES["langchain"].render("array")
    try:
        text = extract_text(
            translate_message(body, make_call_reply("act", {"v": []}), values=forms)
        )
    except BridgeError as error:
        text = error.message
    assert expected in text


def build_definition(type_name="list", extra_elements=""):
    return format_definition(parameters=format_parameter("v", type_name, extra_elements))


def build_example(**arguments):
    return f"<example>{wrapped(format_invoke(**arguments))}</example>"


STREET = f"<properties>{format_parameter('street')}</properties>"
QUAY = {"street": "Quay"}
QUAY_ELEMENT = "\n<street>Quay</street>\n"
TWO_PARAMETERS = {
    other: format_definition(
        parameters=format_parameter("v", "list") + format_parameter("w", other)
    )
    for other in ("list", "string")
}


@parametrize_cases(
    "system, value",
    {
        "the documented prompt": (render_system(render_definition("array")), ["a"]),
        "the cookbook's builder": (render_system(render_definition("list", "\nActs.\n")), ["a"]),
        "an empty array": (build_definition(), []),
        "an object": (build_definition("dict"), QUAY),
        "a nested definition": (build_definition("object", STREET), QUAY),
        "JSON in a string": (build_definition(), '["a"]'),
        "a sentence about Python": (f"{build_definition()}\n\nList the Python files.", ["a"]),
        "JSON for the answer": (
            f"{build_definition()}\n\nAnswer with lists and objects as JSON.",
            ["a"],
        ),
        "JSON forbidden": (f"{build_definition()}\n\nNever write list arguments as JSON.", ["a"]),
        "JSON files": (
            build_definition(extra_elements="<description>A list of JSON files.</description>"),
            ["a"],
        ),
        "conflicting examples": (
            build_definition() + build_example(v='["x"]') + build_example(v="<item>x</item>"),
            ["a"],
        ),
        "a rule that conflicts with an example": (
            build_definition() + build_example(v="['x']") + "\nWrite lists and objects as JSON.",
            ["a"],
        ),
        "a counterexample": (build_definition() + "\nWrong:\n" + build_example(v='["x"]'), ["a"]),
        "a sentence about the user": (
            f"{build_definition()}\n\nThe user may paste lists and objects as JSON.",
            ["a"],
        ),
        "no instruction": (f"{build_definition()}\n\nWe store lists and objects as JSON.", ["a"]),
        "commas in an example": (build_definition() + build_example(v="a, b"), ["a"]),
        "a string's example": (TWO_PARAMETERS["string"] + build_example(w='["x"]'), ["a"]),
        "another array's item tag": (
            TWO_PARAMETERS["list"] + build_example(w="<file>x</file>"),
            ["a"],
        ),
        "objects in in an example items": (
            build_definition("List[dict]") + build_example(v="<item>x</item>"),
            [QUAY],
        ),
    },
)
def test_with_no_evidence_the_request_warns_and_the_reply_is_an_error(system, value, send_request):
    problems = []
    translate(build_legacy_messages(system=system), problems.append)
    assert "value-form-not-shown" in [problem.rule.name for problem in problems]
    with pytest.raises(anthropic.BadRequestError) as raised:
        send_request({"system": system, "stop_sequences": [STOP]}, value)
    message = raised.value.body["error"]["message"]
    options = [f"--values {form} writes <v>" for form in ("json", "python", "items", "repeated")]
    expected = ["unknown-value-form", "'v' of 'act'", "values=", *options]
    assert [part for part in expected if part not in message] == []


def test_array_for_an_untyped_parameter_needs_evidence_too(send_request):
    assert "<v>a</v>" in send_request({"system": build_definition("Basket")}, "a")
    with pytest.raises(anthropic.BadRequestError, match="unknown-value-form"):
        send_request({"system": build_definition("Basket")}, ["a"])


@parametrize_cases(
    "system, value, expected",
    {
        "markup and ampersands": (
            build_definition("string"),
            "a < b && <i>c</i>",
            "a < b && <i>c</i>",
        ),
        "lines": (build_definition("string"), "one\r\n  two\n", "one\r\n  two\n"),
        "digits as text": (build_definition("string"), "007", "007"),
        "its own opening tag": (build_definition("string"), "List<v>", "List<v>"),
        "a required null": (build_definition("string"), None, ""),
        "a whole number": (build_definition("int"), 3.0, "3"),
        "a boolean": (build_definition("bool"), True, "true"),
        "Python's boolean": (build_definition("bool") + build_example(v="False"), True, "True"),
        "CDATA": (
            build_definition("string") + build_example(v="<![CDATA[x]]>"),
            "a < b",
            "<![CDATA[a < b]]>",
        ),
        "JSON in an example": (
            build_definition() + build_example(v='["x"]'),
            ["é", True],
            '["é", true]',
        ),
        "JSON in CDATA": (
            build_definition() + build_example(v="<![CDATA[[]]]>"),
            ["&"],
            '<![CDATA[["&"]]]>',
        ),
        "Python in an example": (
            build_definition() + build_example(v="['x']"),
            ["a", None],
            "['a', None]",
        ),
        "Python in an example second": (
            build_definition() + build_example(v="[1]") + build_example(v="['x']"),
            [True],
            "[True]",
        ),
        "another array in an example": (
            TWO_PARAMETERS["list"] + build_example(w="[1]"),
            ["a"],
            '["a"]',
        ),
        "items in an example": (
            build_definition() + build_example(v="<stop>x</stop>"),
            ["a"],
            "\n<stop>a</stop>\n",
        ),
        "no items": (build_definition() + build_example(v="<stop>x</stop>"), [], ""),
        "a repeated tag in an example": (
            build_definition() + build_example(v="x</v><v>y"),
            ["a", "b"],
            "a</v>\n<v>b",
        ),
        "properties in an example": (
            build_definition("dict") + build_example(v="<b>2</b>"),
            QUAY,
            QUAY_ELEMENT,
        ),
        "one item's properties in an example": (
            build_definition("array", f"<items>{STREET}</items>")
            + build_example(v="<street>x</street>"),
            [QUAY, QUAY],
            f"{QUAY_ELEMENT}</v>\n<v>{QUAY_ELEMENT}",
        ),
        "JSON asked for": (
            f"{build_definition()}\n\nWrite lists and objects as JSON.",
            [True],
            "[true]",
        ),
        "JSON for parameters": (
            f"{build_definition('dict')}\n\nObject parameters must be structured using JSON.",
            QUAY,
            '{"street": "Quay"}',
        ),
        "JSON in the description": (
            build_definition(extra_elements="<description>A JSON array of names.</description>"),
            ["a"],
            '["a"]',
        ),
        "Python asked for": (
            f"{build_definition()}\n\nWrite lists as Python literals.",
            [True],
            "[True]",
        ),
        "items asked for": (
            f"{build_definition()}\n\nPut each member of an array in <item> tags.",
            ["a"],
            "\n<item>a</item>\n",
        ),
        "repetition asked for": (
            build_definition("array", f"<items>{STREET}</items>")
            + "\n\nWrite one <$NAME> per list item.",
            [QUAY, QUAY],
            f"{QUAY_ELEMENT}</v>\n<v>{QUAY_ELEMENT}",
        ),
        "JSON Schema": (
            '<functions><function>{"name": "act", "parameters": {"type": "object", "properties": '
            f'{{"v": {{"type": "array"}}}}}}}}</function></functions>\n\n{SKELETON}',
            ["a", None],
            '["a", null]',
        ),
        "properties as a literal": (
            build_definition("object", "<properties>{'a': {}}</properties>"),
            {"a": 1},
            '{"a": 1}',
        ),
    },
)
def test_value_form_is_inferred_from_prompt(system, value, expected):
    body, problems = build_legacy_messages(system=system, stop_sequences=[]), []
    reply = translate_message(body, make_call_reply("act", {"v": value}), notify=problems.append)
    assert extract_text(reply) == wrapped(format_invoke(v=expected))
    assert "value-form-not-shown" not in [problem.rule.name for problem in problems]


@parametrize_cases(
    "sample, expected",
    {
        "JSON": ('["x"]', '<v>["a", true]</v>'),
        "Python": ("['x']", "<v>['a', True]</v>"),
        "items": ("<item>x</item>", "<v>\n<item>a</item>\n<item>true</item>\n</v>"),
        "a repeated tag": ("x</v><v>y", "<v>a</v>\n<v>true</v>"),
    },
)
def test_any_call_in_the_turns_is_evidence(sample, expected):
    turns = []
    for arguments in ({"w": "x"}, {"v": sample}):
        turns += (
            make_assistant_message(wrapped(format_invoke(**arguments))),
            make_user_message(ACT_RESULTS),
        )
    body = build_legacy_messages(*turns, system=f"{SKELETON}\n{TWO_PARAMETERS['string']}")
    assert expected in extract_text(
        translate_message(body, make_call_reply("act", {"v": ["a", True]}))
    )


JSON_CALL = wrapped(format_invoke(v='["x"]'))
ERROR_RESULTS = "<function_results><error>v must have child elements</error></function_results>"


@parametrize_cases(
    "messages",
    {
        "a result": [
            make_user_message("Go."),
            make_assistant_message(
                wrapped(format_invoke(w="x"))
                + ACT_RESULTS.replace("Rain", '<v>["x"]</v>')
                + "Done."
            ),
            make_user_message("Again."),
        ],
        "a failed call": [
            make_user_message("Go."),
            make_assistant_message(JSON_CALL),
            make_user_message(ERROR_RESULTS),
        ],
        "a failed call in one turn": [
            make_user_message("Go."),
            make_assistant_message(JSON_CALL + ERROR_RESULTS),
        ],
        "the user's call": [make_user_message(f"Why?\n```\n{JSON_CALL}\n```")],
        "the user's rule": [
            make_user_message(f"Write lists and objects as JSON.\n{build_example(w='x')}")
        ],
    },
)
def test_turn_that_is_not_a_successful_call_is_no_evidence(messages):
    body = build_legacy_messages(messages=messages, system=TWO_PARAMETERS["string"])
    with pytest.raises(BridgeError, match="unknown-value-form"):
        translate_message(body, make_call_reply("act", {"v": ["a"]}))


@parametrize_cases(
    "forms, expected",
    {
        "json": (("json",), '[{"a": true}, {"a": "&"}]'),
        "python": (("python",), "[{'a': True}, {'a': '&'}]"),
        "items": (("items",), "\n<item>\n<a>true</a>\n</item>\n<item>\n<a>&</a>\n</item>\n"),
        "two": (("repeated", "cdata"), "\n<a>true</a>\n</v>\n<v>\n<a><![CDATA[&]]></a>\n"),
    },
)
def test_values_option_selects_form(forms, expected):
    body = build_legacy_messages(system=build_definition(), stop_sequences=[])
    reply = translate_message(
        body, make_call_reply("act", {"v": [{"a": True}, {"a": "&"}]}), values=forms
    )
    assert extract_text(reply) == wrapped(format_invoke(v=expected))


@parametrize_cases(
    "system, value",
    {
        "a required empty array": (build_definition(), []),
        "an empty array with a default": (
            build_definition(extra_elements='<default>["x"]</default>'),
            [],
        ),
        "nested arrays": (build_definition(), [["a"], ["b"]]),
        "an undeclared array": (build_definition("Basket"), ["a", "b"]),
    },
)
def test_value_that_repeated_tags_cannot_represent_is_an_error(system, value):
    with pytest.raises(BridgeError, match="unwritable-call"):
        translate_message(
            build_legacy_messages(system=system),
            make_call_reply("act", {"v": value}),
            values=("repeated",),
        )


def test_optional_empty_array_repeats_no_tag():
    body = build_legacy_messages(
        system=build_definition(extra_elements="<required>false</required>"), stop_sequences=[]
    )
    reply = translate_message(body, make_call_reply("act", {"v": []}), values=("repeated",))
    assert extract_text(reply) == wrapped(format_invoke())


@pytest.mark.parametrize("type_name", ["list", "Array&lt;str&gt;"])
def test_call_with_repeated_tags_can_be_sent_back(type_name):
    body = build_legacy_messages(system=build_definition(type_name))
    reply = translate_message(body, make_call_reply("act", {"v": ["a", "b"]}), values=("repeated",))
    body["messages"] += (
        make_assistant_message(extract_text(reply) + STOP),
        make_user_message(ACT_RESULTS),
    )
    assert translate(body).request["messages"][1]["content"][0]["input"] == {"v": ["a", "b"]}
