"""Parsing of tool definitions in every supported form."""

import json

import migrate
from migrate.conversion import read_source
from migrate.text.edits import apply_edits
from tests.support.builders import (
    SKELETON,
    capture_conversion_errors,
    format_definition,
    format_parameter,
    get_rule_names,
    make_tool,
    parametrize_cases,
)

NAME = "<tool_name>act</tool_name>"
DESCRIPTION = "<description>Acts.</description>"
PARAMETERS = f"<parameters>{format_parameter('v', 'int')}</parameters>"
PLAIN = format_definition(parameters=format_parameter("v", "int"))
JSON_TOOL = {
    "name": "act",
    "description": "Acts.",
    "parameters": make_tool(v="integer")["input_schema"],
}


def build_earlier_definition(content):
    head = "<function_name>act</function_name>\n<function_description>Acts.</function_description>"
    return f"<functions>\n<function>\n{head}\n{content}\n</function>\n</functions>"


def wrap_definition(content):
    return f"<tool_description>{content}</tool_description>"


def convert_single_tool(source):
    conversion = migrate.to_json(source)
    [converted] = conversion.value["tools"]
    return converted, get_rule_names(conversion.findings)


def read_parameter(kind, extra_elements=""):
    converted, finding_rules = convert_single_tool(
        format_definition(parameters=format_parameter("v", kind, extra_elements))
    )
    schema = converted["input_schema"]
    return schema["properties"]["v"], "v" in schema.get("required", ()), finding_rules


@parametrize_cases(
    "source",
    {
        "documented": f"<tools>\n{PLAIN}\n</tools>",
        "unclosed wrapper": f"<tools>\n{PLAIN}",
        "in <tool>": f"<tools><tool>{NAME}{DESCRIPTION}{PARAMETERS}</tool></tools>",
        "JSON in CDATA": f"<tools><tool><![CDATA[{json.dumps(JSON_TOOL)}]]></tool></tools>",
        "JSON in a fence": f"<tools><tool>\n```json\n{json.dumps(JSON_TOOL)}\n```\n</tool></tools>",
        "other wrapper": f"<functions>{PLAIN}</functions>",
        "any order": wrap_definition(PARAMETERS + DESCRIPTION + NAME),
        "usage tag": wrap_definition(f"<tool_usage>Acts.</tool_usage>{NAME}{PARAMETERS}"),
        "nested tag": wrap_definition(
            f"{NAME}<tool_description>Acts.</tool_description>{PARAMETERS}"
        ),
        "flat fields": format_definition(parameters="<name>v</name><type>int</type>"),
        "properties": wrap_definition(
            f"{NAME}{DESCRIPTION}<properties><property><name>v</name><type>i32</type></property></properties>"
        ),
        "attributes": wrap_definition(
            f'{NAME}{DESCRIPTION}<input_schema><property name="v" type="integer"/></input_schema>'
        ),
        "other list tag": PLAIN.replace("parameters>", "tool_parameters>"),
        "JSON properties": format_definition(parameters='{\n  "v": {"type": "integer"}\n}'),
        "Python properties": format_definition(parameters="{'v': {'type': 'integer'}}"),
        "a tag for each keyword": format_definition(
            parameters="<parameter>\n<type>object</type><properties>{'v': {'type': 'integer'}}"
            "</properties><required>['v']</required>\n</parameter>"
        ),
        "required listed first": wrap_definition(
            f"{NAME}{DESCRIPTION}<required>v</required>{PARAMETERS}"
        ),
        "prose before the name": wrap_definition(f"\nActs.\n{NAME}{PARAMETERS}"),
        "named by tag": format_definition(parameters="<v><type>int</type></v>"),
        "JSON Schema": format_definition(
            parameters='{"properties": {"v": {"type": "integer"}}, "required": ["v"]}'
        ),
        "other type tag": PLAIN.replace("type>", "data-type>"),
        "Bedrock flag": format_definition(
            parameters=format_parameter("v", "int", "<is_required>True</is_required>")
        ),
        "upper case": PLAIN.upper()
        .replace("ACTS", "Acts")
        .replace("ACT", "act")
        .replace(">V<", ">v<"),
        "Windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
        "old Mac": PLAIN.replace("\n", "\r"),
        "blank lines": PLAIN.replace("\n", "\n\n  "),
        "fenced": f"```xml\n{PLAIN}\n```",
        "defined twice": PLAIN + PLAIN,
        "real XML": f'<?xml version="1.0"?>\n<!-- {format_definition("old")} -->\n'
        + PLAIN.replace("Acts", "&#65;c<!-- -->ts"),
        "namespace": PLAIN.replace("<", "<ns:").replace("<ns:/", "</ns:"),
        "JSON": f"<functions>\n<function>{json.dumps(JSON_TOOL)}</function>\n</functions>",
        "JSON in <tool>": f"<tools><tool>\n{json.dumps(make_tool(v='integer'), indent=2)}\n</tool></tools>",
        "JSON with no wrapper": f"<x:function>{json.dumps(JSON_TOOL)}</x:function>",
        "a Python dict": f"<tools><tool>{JSON_TOOL}</tool></tools>",
        "JSON of Chat Completions": f"<tools><tool>{json.dumps({'type': 'function', 'function': JSON_TOOL})}</tool></tools>",
        "JSON of a builder": f"<tools><tool>{JSON_TOOL | {'parameters': [{'name': 'v', 'type': 'int'}]}}</tool></tools>",
        "earlier, with lines": build_earlier_definition(
            "<required_argument>v (int)</required_argument>"
        ),
        "earlier, closed by the other tag": build_earlier_definition(
            "<required_argument>v (int):</optional_argument>"
        ),
        "earlier, named by tag": build_earlier_definition(
            "<parameters><v><type>int</type></v></parameters>"
        ),
        "earlier, documented list": f"<function>{DESCRIPTION}<function_name>act</function_name>{PARAMETERS}</function>",
        "builder's dict": {
            "name": "act",
            "description": "Acts.",
            "parameters": [{"name": "v", "type": "int"}],
        },
    },
)
def test_definition_forms_convert(source):
    conversion = migrate.to_json(source)
    assert (conversion.value, get_rule_names(conversion.findings)) == (
        {"tools": [make_tool(v="integer")]},
        [],
    )


@parametrize_cases(
    "kind, extra_elements, expected",
    {
        "any case": ("STRING", "", {"type": "string"}),
        "generic": ("List[int]", "", {"type": "array", "items": {"type": "integer"}}),
        "angle brackets": ("Vec<String>", "", {"type": "array", "items": {"type": "string"}}),
        "suffix": ("bool[]", "", {"type": "array", "items": {"type": "boolean"}}),
        "words": ("array of strings", "", {"type": "array", "items": {"type": "string"}}),
        "mapping": (
            "Dict[str, float]",
            "",
            {"type": "object", "additionalProperties": {"type": "number"}},
        ),
        "alternatives": ("str | int", "", {"type": ["string", "integer"]}),
        "Literal": ("Literal['a', 'b|c']", "", {"enum": ["a", "b|c"]}),
        "items": (
            "array",
            "<items><type>int</type></items>",
            {"type": "array", "items": {"type": "integer"}},
        ),
        "element type": (
            "list",
            "<element_type>str</element_type><minItems>1</minItems>",
            {"type": "array", "items": {"type": "string"}, "minItems": 1},
        ),
        "nullable items": (
            "List[Optional[int]]",
            "",
            {"type": "array", "items": {"type": ["integer", "null"]}},
        ),
        "choices of the items": (
            "List[str]",
            "<enum>a, b</enum>",
            {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
        ),
        "repeated choices": (
            "str",
            "<enum>a</enum><enum>1</enum>",
            {"type": "string", "enum": ["a", "1"]},
        ),
        "numbers as strings": (
            "str",
            "<enum>[1, 2]</enum>",
            {"type": "string", "enum": ["1", "2"]},
        ),
        "digits of numbers as strings": (
            "str",
            "<enum>[1.10, 'a']</enum>",
            {"type": "string", "enum": ["1.10", "a"]},
        ),
        "quoted choices": (
            "str",
            '<enum>"a, b", "c|d"</enum>',
            {"type": "string", "enum": ["a, b", "c|d"]},
        ),
        "choices with bars": ("str", "<enum>a | b</enum>", {"type": "string", "enum": ["a", "b"]}),
        "wrapped choices": (
            "str",
            "<enum>a, b,\nc</enum>",
            {"type": "string", "enum": ["a", "b", "c"]},
        ),
        "array item type": (
            "array",
            "<array_item_type>int</array_item_type>",
            {"type": "array", "items": {"type": "integer"}},
        ),
        "bounds of draft 4": (
            "int",
            "<exclusiveMinimum>true</exclusiveMinimum><minimum>0</minimum><maximum>9</maximum><exclusiveMaximum>false</exclusiveMaximum>",
            {"type": "integer", "exclusiveMinimum": 0, "maximum": 9},
        ),
        "a bound that is no number": (
            "int",
            '<minimum>"a"</minimum>',
            {"type": "integer", "description": 'Minimum: "a"'},
        ),
        "no choices": ("str", "<enum></enum>", {"type": "string"}),
        "options with labels": (
            "str",
            '<options><option value="kg">Kilos</option></options>',
            {"type": "string", "enum": ["kg"], "description": "Options: kg Kilos"},
        ),
        "object items": (
            "array",
            f"<items><properties>{format_parameter('x', 'int')}</properties></items>",
            {"type": "array", "items": make_tool(x="integer")["input_schema"]},
        ),
        "JSON choices": (
            "string",
            '<enum>["kg","lb"]</enum>',
            {"type": "string", "enum": ["kg", "lb"]},
        ),
        "typed choices": ("int", "<options>1,2</options>", {"type": "integer", "enum": [1, 2]}),
        "listed choices": ("enum", "<values><value>kg</value></values>", {"enum": ["kg"]}),
        "value type": (
            "enum",
            "<values><value>1</value></values><value_type>int</value_type>",
            {"type": "integer", "enum": [1]},
        ),
        "literal": ("literal", "<value>on</value>", {"const": "on"}),
        "union": (
            "union",
            "<options><option><type>int</type></option><option><type>null</type></option></options>",
            {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        ),
        "entry": (
            "dictionary",
            "<entry><key><type>str</type></key><value><type>int</type></value></entry>",
            {"type": "object", "additionalProperties": {"type": "integer"}},
        ),
        "nested": (
            "object",
            "<properties><property><name>a b</name><type>int</type></property></properties>",
            {"type": "object", "properties": {"a b": {"type": "integer"}}, "required": ["a b"]},
        ),
        "format": (
            "String",
            "<format>dd/MM</format>",
            {"type": "string", "description": "Format: dd/MM"},
        ),
        "reference": ("reference", "<reference name='X'/>", {"$ref": "#/$defs/X"}),
    },
)
def test_type_forms_convert(kind, extra_elements, expected):
    assert read_parameter(kind, extra_elements) == (expected, True, [])


@parametrize_cases(
    "kind, extra_elements, required",
    {
        "element": ("int", "<required>false</required>", False),
        "Bedrock": ("int", "<is_required>False</is_required>", False),
        "optional element": ("int", "<optional>true</optional>", False),
        "Optional type": ("Optional[int]", "", False),
        "None or": ("None | int", "", False),
        "Optional with a space": ("Optional [int]", "", False),
        "the word": ("int", "<required>optional</required>", False),
        "or None": ("int | None", "", False),
        "default": ("int", "<default>4</default>", False),
        "description starts so": ("int", "<description>Optional. A count.</description>", False),
        "description says so": ("int", "<description>A count (OPTIONAL).</description>", False),
        "description only has the word": (
            "int",
            "<description>The optional extras.</description>",
            True,
        ),
        "a sentence": ("int", "<description>A count. Not\trequired.</description>", False),
        "in brackets with more": (
            "int",
            "<description>A count [optional, at most 9]</description>",
            False,
        ),
        "Chinese, in brackets": ("int", "<description>数量（可选）</description>", False),
        "Japanese, as a sentence": ("int", "<description>個数。省略可。</description>", False),
        "Chinese for allowed values": ("int", "<description>可选值：1、2</description>", True),
        "Japanese for any": ("int", "<description>任意の数（任意の桁）</description>", True),
        "part of a sentence": ("int", "<description>Not required for members.</description>", True),
        "the word in <optional>": ("int", "<optional>optional</optional>", False),
        "required in the type": ("int, required", "", True),
        "the element wins over words": (
            "int",
            "<description>Required.</description><required>no</required>",
            False,
        ),
        "the element wins": ("int", "<default>4</default><required>true</required>", True),
    },
)
def test_a_parameter_is_required_unless_marked(kind, extra_elements, required):
    schema, is_required, finding_rules = read_parameter(kind, extra_elements)
    assert finding_rules == []
    assert (schema["type"], is_required, schema.get("default", 4)) == ("integer", required, 4)


@parametrize_cases(
    "kind, extra_elements",
    {
        "two in the description": (
            "int",
            "<description>Required. A flat (optional).</description>",
        ),
        "first word and sentence": ("int", "<description>Optional extras. Required.</description>"),
        "type and description": ("Optional[int]", "<description>数量（必填）</description>"),
        "default and description": (
            "int",
            "<description>Required: a count</description><default>4</default>",
        ),
        "two elements": ("int", "<required>true</required><optional>true</optional>"),
        "an element in another language": ("int", "<required>nein</required><default>4</default>"),
        "the end of a sentence": ("int", "<description>A count, optional.</description>"),
    },
)
def test_ambiguous_parameter_is_required_with_a_warning(kind, extra_elements):
    assert read_parameter(kind, extra_elements)[1:] == (True, ["unclear-optional"])


@parametrize_cases("choices", {"bars": "New York, NY|Paris", "lines": "\nNew York, NY\nParis\n"})
def test_choices_with_two_separators_keep_their_commas(choices):
    schema, _, finding_rules = read_parameter("str", f"<enum>{choices}</enum>")
    assert (schema["enum"], finding_rules) == (["New York, NY", "Paris"], ["ambiguous-choices"])


@parametrize_cases(
    "parameters",
    {
        "named inside": f"<array-parameter>{format_parameter('v', 'int')}</array-parameter>",
        "named outside": f"<array_parameter><name>v</name><type>list</type>{format_parameter('n', 'int')}</array_parameter>",
    },
)
def test_array_parameter_contains_its_item(parameters):
    expected = make_tool(v={"type": "array", "items": {"type": "integer"}})
    assert convert_single_tool(format_definition(parameters=parameters)) == (expected, [])


def test_message_preserves_tag_spelling():
    [error] = capture_conversion_errors(
        format_definition(parameters="<My-Param><name>v</name></My-Param>")
    )
    assert "<My-Param>" in error.message


def test_argument_lines_of_the_earlier_dialect():
    lines = """<required_argument>v (Tuple(int)): A row (of two).</required_argument>
    <optional_argument>name: Whose it is.</optional_argument><optional_argument>None</optional_argument>
    <example_call>act(v=(1, 2))</example_call>"""
    row = {"type": "array", "items": {"type": "integer"}, "description": "A row (of two)."}
    expected = make_tool(required=["v"], v=row)
    expected["input_schema"]["properties"]["name"] = {
        "type": "string",
        "description": "Whose it is.",
    }
    expected["description"] += "\nExample call: act(v=(1, 2))"
    assert convert_single_tool(build_earlier_definition(lines)) == (expected, ["missing-type"])


def test_one_element_may_list_several_arguments():
    lines = (
        "<required_argument>\nv (int): One,\nor (if wet): two.\n  w (str): W.</required_argument>"
    )
    assert convert_single_tool(build_earlier_definition(lines))[0]["input_schema"][
        "properties"
    ] == {
        "v": {"type": "integer", "description": "One,\nor (if wet): two."},
        "w": {"type": "string", "description": "W."},
    }


@parametrize_cases(
    "source",
    {
        "a child": f"<tool><name>act</name>{DESCRIPTION}{PARAMETERS}</tool>",
        "an attribute": f'<function name="act">{DESCRIPTION}{PARAMETERS}</function>',
    },
)
def test_common_tags_with_typed_parameters_define_a_tool(source):
    assert convert_single_tool(f"<tools>{source}</tools>") == (make_tool(v="integer"), [])
    request = {"system": source, "tools": [make_tool("other")]}
    assert migrate.to_json(migrate.to_xml(request).value).value == request


def test_a_parameter_that_its_tag_names_may_be_called_name():
    converted, _ = convert_single_tool(
        build_earlier_definition("<parameters><name><type>int</type></name></parameters>")
    )
    assert converted["input_schema"]["properties"] == {"name": {"type": "integer"}}


STRING = "<type>string</type>"


@parametrize_cases(
    "parameter_list",
    {
        "in the tool": "<required_parameters>{a}</required_parameters>"
        "<optional_parameters>{b}</optional_parameters>",
        "in the list": "<parameters>{a}<optional_parameters>{b}</optional_parameters></parameters>",
        "beside the list": "<parameters>{a}</parameters><optional_params>{b}</optional_params>",
        "named by tag": f"<required_parameters><a>{STRING}</a></required_parameters>"
        f"<optional_parameters><b>{STRING}</b></optional_parameters>",
        "with an empty group": "<parameters><required_parameters>{a}</required_parameters>"
        "<required_params>None</required_params><optional_params>{b}</optional_params></parameters>",
    },
)
def test_a_group_marks_its_parameters(parameter_list):
    source = wrap_definition(
        NAME + DESCRIPTION + parameter_list.format(a=format_parameter("a"), b=format_parameter("b"))
    )
    assert convert_single_tool(source) == (make_tool(required=["a"], a="string", b="string"), [])


@parametrize_cases(
    "parameters, expected",
    {
        "between parameters": (f"<!-- Ask first. -->{format_parameter()}", "Acts.\nAsk first."),
        "between choices": (
            format_parameter(extra_elements="<values><!-- Ask first. --><value>a</value></values>"),
            "Acts.\nAsk first.",
        ),
        "around markup": (
            f"{format_parameter()}<!-- <name>w</name> -->",
            "Acts.\n<!-- <name>w</name> -->",
        ),
    },
)
def test_a_comment_in_a_list_stays_in_the_description(parameters, expected):
    converted, finding_rules = convert_single_tool(format_definition(parameters=parameters))
    [schema] = converted["input_schema"]["properties"].values()
    assert (converted["description"], schema.get("enum", ["a"]), finding_rules) == (
        expected,
        ["a"],
        [],
    )


def create_object_schema(**properties):
    schemas = {
        key: {"type": value} if isinstance(value, str) else value
        for key, value in properties.items()
    }
    return {"type": "object", "properties": schemas, "required": list(schemas)}


@parametrize_cases(
    "kind, extra_elements, expected",
    {
        "in an object": (
            "object",
            f"<zipCode>{STRING}</zipCode>",
            create_object_schema(zipCode="string"),
        ),
        "two levels": (
            "object",
            f"<Home><zip-code>{STRING}</zip-code></Home>",
            create_object_schema(Home=create_object_schema(**{"zip-code": "string"})),
        ),
        "keys that are also fields": (
            "array",
            f'<items><name>{STRING}</name><description>{STRING}</description><SKU type="int"/></items>',
            {
                "type": "array",
                "items": create_object_schema(name="string", description="string", SKU="integer"),
            },
        ),
        "no type": (
            "array",
            "<items><itemCode>The code.</itemCode><name>The name.</name></items>",
            {"type": "array", "items": {"description": "itemCode: The code.\nname: The name."}},
        ),
    },
)
def test_a_nested_key_keeps_its_spelling(kind, extra_elements, expected):
    assert read_parameter(kind, extra_elements) == (expected, True, [])


@parametrize_cases(
    "format_list", {"repr": repr, "JSON": json.dumps, "tuple": lambda items: repr(tuple(items))}
)
def test_a_printed_list_of_definitions_is_read(format_list):
    description = 'It\'s a "scale".\nC:\\hives'
    printed = format_list([format_definition(description=description), format_definition("other")])
    assert migrate.to_json(f"Hi.\n<tools>\n{printed}\n</tools>").value == {
        "system": "Hi.",
        "tools": [make_tool() | {"description": description}, make_tool("other")],
    }


@parametrize_cases(
    "text, expected",
    {
        "choices": ("{red|green}", []),
        "a set": ("{a,b}", []),
        "a field": ("{user.name}", ["placeholder-in-definition"]),
        "a format": ("{total:,}", ["placeholder-in-definition"]),
        "a filter": ("{$name|upper}", ["placeholder-in-definition"]),
    },
)
def test_braces_are_a_placeholder_only_if_an_engine_would_fill_them(text, expected):
    assert convert_single_tool(format_definition(description=text))[1] == expected


def test_a_json_definition_keeps_its_tags_and_its_other_keys():
    fields = {"name": "act", "description": "Ends in </function>.", "returns": "Kg", "strict": True}
    converted, _ = convert_single_tool(
        f"{SKELETON}<functions><function>{json.dumps(fields)}</function></functions>"
    )
    assert converted == make_tool() | {
        "description": "Ends in </function>.\nReturns: Kg",
        "strict": True,
    }


def test_an_unknown_type_goes_into_the_description():
    assert read_parameter("Hive") == ({"description": "Type: Hive"}, True, ["unknown-type"])


def test_an_unknown_type_with_parameters_is_an_object():
    schema, _, finding_rules = read_parameter("Hive", PARAMETERS)
    expected = make_tool(v="integer")["input_schema"] | {"description": "Type: Hive"}
    assert (schema, finding_rules) == (expected, ["unknown-type"])


def test_flat_names_are_strings():
    source = format_definition(parameters="<name>a</name><name>b</name>")
    assert convert_single_tool(source) == (make_tool(a="string", b="string"), ["missing-type"] * 2)


def test_notes_stay_in_the_description():
    returns = "<output><type>float</type><description>Kilograms.</description></output><error>Offline.</error>"
    converted, _ = convert_single_tool(
        wrap_definition(f"{NAME}{DESCRIPTION}<returns>{returns}</returns><raises>KeyError</raises>")
    )
    assert (
        converted["description"]
        == "Acts.\nReturns: (float) Kilograms. Error: Offline.\nRaises: KeyError"
    )


def test_text_and_comments_between_the_parts_stay_in_the_description():
    converted, finding_rules = convert_single_tool(
        wrap_definition(f"{NAME}<!-- Slow. -->{DESCRIPTION} Ask first. {PARAMETERS}")
    )
    assert (converted["description"], finding_rules) == ("Acts.\nSlow.\nAsk first.", [])


COMMENT = "<!-- Slow. -->"


@parametrize_cases(
    "source, expected",
    {
        "between fields": (
            wrap_definition(NAME + COMMENT + DESCRIPTION + PARAMETERS),
            ("Acts.\nSlow.", None),
        ),
        "between parameters": (
            format_definition(parameters=COMMENT + format_parameter("v", "int")),
            ("Acts.\nSlow.", None),
        ),
        "in a description": (PLAIN.replace("Acts.", f"Acts.{COMMENT}"), ("Acts.\nSlow.", None)),
        "in a parameter": (
            format_definition(parameters=format_parameter("v", "int", COMMENT)),
            ("Acts.", "Slow."),
        ),
        "in a type": (
            format_definition(parameters=format_parameter("v", f"int{COMMENT}")),
            ("Acts.", "Slow."),
        ),
        "beside JSON": (
            f"<function>{COMMENT}{json.dumps(JSON_TOOL)}</function>",
            ("Acts.\nSlow.", None),
        ),
        "outside the definition": (COMMENT + PLAIN + COMMENT, ("Acts.", None)),
    },
)
def test_a_comment_in_an_xml_document_stays_in_the_description(source, expected):
    converted, _ = convert_single_tool(f'<?xml version="1.0"?>\n<tools>{source}</tools>')
    schema = converted["input_schema"]["properties"]["v"]
    assert (converted["description"], schema.get("description")) == expected
    assert schema["type"] == "integer"


def test_a_comment_in_the_skeleton_of_an_xml_document_stays_in_the_file():
    skeleton = SKELETON.replace("<invoke>", f"<invoke>\n{COMMENT}")
    prompt = f'<?xml version="1.0"?>\n<p>Hi.\n{skeleton}\n<tools>{PLAIN}</tools>\n</p>\n'
    edited = apply_edits(prompt, read_source(prompt).prompt.edits)
    assert COMMENT in edited
    assert "<invoke>" not in edited


def test_a_description_keeps_its_markup_and_loses_its_indentation():
    converted, _ = convert_single_tool(
        format_definition(description="\n    Takes <b>x</b> & y.\n      - z\n  ")
    )
    assert converted["description"] == "Takes <b>x</b> & y.\n  - z"


def test_no_description_is_invented():
    bare = {"name": "act", "input_schema": {"type": "object", "properties": {}}}
    assert convert_single_tool(wrap_definition(NAME)) == (bare, ["missing-description"])


@parametrize_cases(
    "names, expected",
    {
        "Bedrock": (["GET::yard::/hives/{id}"], [("GET__yard___hives__id_", "Acts.")]),
        "a valid name never changes": (["a.b", "a_b"], [("a_b_2", "Acts."), ("a_b", "Acts.")]),
        "another script": (
            ["查询", "订票"],
            [("__", "Acts.\nOriginal name: 查询"), ("___2", "Acts.\nOriginal name: 订票")],
        ),
    },
)
def test_invalid_names_are_renamed(names, expected):
    conversion = migrate.to_json("".join(map(format_definition, names)))
    assert [
        (converted["name"], converted["description"]) for converted in conversion.value["tools"]
    ] == expected
    assert names[0] in conversion.findings[0].message
    assert expected[0][0] in conversion.findings[0].message


def test_unequal_definitions_are_both_kept():
    conversion = migrate.to_json(f"{format_definition(description='Old.')}\n{format_definition()}")
    assert [
        (converted["name"], converted["description"]) for converted in conversion.value["tools"]
    ] == [
        ("act_2", "Old."),
        ("act", "Acts."),
    ]
    assert "lines 1 and 7" in conversion.findings[0].message


@parametrize_cases(
    "source",
    {
        "name": format_definition("{name}"),
        "Jinja name": format_definition("{{ tool.name }}"),
        "ERB name": format_definition("<%= name %>"),
        "JSON name": '<functions><function>{"name": "{name}"}</function></functions>',
        "the whole JSON": "<functions><function>{json.dumps(tool)}</function></functions>",
        "earlier name": "<function><function_name>{name}</function_name></function>",
        "angle name": format_definition("<<name>>"),
        "parameters": format_definition(parameters="{construct(parameters)}"),
        "loop": format_definition(
            parameters="{% for p in ps %}" + format_parameter("{{ p }}") + "{% endfor %}"
        ),
    },
)
def test_a_template_is_no_tool(source):
    conversion = migrate.to_json(source)
    assert (conversion.value, get_rule_names(conversion.findings)) == (
        {"system": source},
        ["template-definition"],
    )


@parametrize_cases(
    "source, rule, line",
    {
        "truncated": (PLAIN.partition("</type>")[0], "unclosed-tag", 7),
        "truncated between two": (f"{PLAIN}\n<tool_desc", "unclosed-tag", 11),
        "truncated at once": ("<tools>\n<tool_description>\n", "unclosed-tag", 2),
        "unclosed before the next": (
            PLAIN.removesuffix("</tool_description>") + PLAIN,
            "unclosed-tag",
            1,
        ),
        "unclosed description": (
            format_definition(parameters=format_parameter(extra_elements=DESCRIPTION)).replace(
                "</description>", "", 1
            ),
            "unclosed-tag",
            3,
        ),
        "unclosed parameter": (PLAIN.replace("</parameter>", ""), "unclosed-tag", 5),
        "misspelled list": (PLAIN.replace("parameters>", "paramters>"), "misspelled-tag", 4),
        "misspelled parameter": (PLAIN.replace("parameter>", "paramter>"), "misspelled-tag", 5),
        "misspelled closing tag": (
            PLAIN.replace("</parameters>", "</paramters>"),
            "misspelled-tag",
            9,
        ),
        "misspelled block": (
            PLAIN.replace("tool_description", "tool_descripton"),
            "misspelled-tag",
            1,
        ),
        "misspelled name": (PLAIN.replace("tool_name", "toolname"), "misspelled-tag", 2),
        "no name": (wrap_definition(DESCRIPTION + PARAMETERS), "missing-name", 1),
        "nameless parameter": (PLAIN.replace("<name>v</name>", ""), "missing-name", 5),
        "two parameters of a name": (
            format_definition(parameters=format_parameter() + format_parameter(type_name="int")),
            "duplicate-parameter",
            9,
        ),
        "parameters in prose": (
            format_definition(parameters="city: the city\n"),
            "malformed-block",
            4,
        ),
        "name never opened": (PLAIN.replace("<tool_name>", ""), "unclosed-tag", 1),
        "never opened": (PLAIN.replace("<tool_description>", "<tools>"), "malformed-block", 10),
        **{
            f"opened by {opening}": (
                PLAIN.replace("<tool_description>", opening),
                "malformed-block",
                10,
            )
            for opening in ("", "<tool_description", "tool_description>", "<x>")
        },
        "escaped line breaks": (PLAIN.replace("\n", "\\n"), "malformed-block", 1),
        "earlier, never opened": (
            build_earlier_definition(PARAMETERS.replace("\n", "")).replace("<function>", ""),
            "malformed-block",
            6,
        ),
        "JSON never opened": (
            '<tools><tool>{"name": "a", "parameters": {"type": "object"}}</tool>\n'
            '<tol>{"name": "b"}</tool></tools>',
            "malformed-block",
            2,
        ),
        "JSON in a list": ('<tools><tool>[{"name": "a"}]</tool></tools>', "malformed-block", 1),
        "argument lines in the plural": (
            build_earlier_definition(
                f"<required_arguments>v (int)</required_arguments>{PARAMETERS}"
            ),
            "misspelled-tag",
            5,
        ),
        "misspelled earlier block": (
            build_earlier_definition("").replace("<function>", "<fuction>"),
            "misspelled-tag",
            2,
        ),
        "invalid JSON": ('<tools>\n<tool>{"name": "a" "b"}</tool></tools>', "malformed-block", 2),
        "JSON truncated": ('<tools>\n<tool>{"name": "a', "unclosed-tag", 2),
        "JSON with no name": ('<tools><tool>{"description": "a"}</tool>', "missing-name", 1),
        "JSON with no schema": (
            '<tools><tool>{"name": "a", "parameters": "v"}</tool>',
            "malformed-block",
            1,
        ),
        "argument line in prose": (
            build_earlier_definition("<required_argument>the hive</required_argument>"),
            "malformed-block",
            5,
        ),
        "earlier, truncated": (
            build_earlier_definition(PARAMETERS).partition("</function>")[0],
            "unclosed-tag",
            2,
        ),
        "too deep": (
            format_definition(parameters=format_parameter(extra_elements="<items>" * 300)),
            "limit-exceeded",
            8,
        ),
    },
)
def test_malformed_definition_is_refused(source, rule, line):
    assert [(finding.rule, finding.line) for finding in capture_conversion_errors(source)] == [
        (rule, line)
    ]


@parametrize_cases(
    "source",
    {
        "Maven": "<parameters><parameter><name>a</name><type>int</type></parameter></parameters>",
        "Velocity": '<tools><toolbox scope="request"/></tools>',
        "BPEL": '<invoke name="ship" partnerLink="a"><correlations/></invoke>',
        "SCXML": '<invoke name="ship"><param name="a" expr="1"/></invoke><invoke name="b"/>',
        "Struts": '<result name="ok"><param name="a">b</param></result>',
        "another vendor": '<tools>{"name": "a"}</tools>\n<tool_call>{"name": "a"}</tool_call>',
        "coding agent": "<use_mcp_tool><server_name>a</server_name><tool_name>b</tool_name></use_mcp_tool>",
        "tag library": "<function><name>len</name><function-class>a.B</function-class></function>",
        "SOAP": "<ws:invoke><ws:parameters><a>1</a></ws:parameters></ws:invoke>",
        "a call in <function>": '<function>{"name": "a", "parameters": {"b": 1}}</function>',
        "code in <function>": "<function>{ return 1; }</function>",
        "code in a list": '<functions><function name="a">{ return 1 }</function></functions>',
        "a catalogue": "<tools><tool><name>saw</name><description>Cuts.</description></tool></tools>",
        "Qwen": "<tool_call>\n<function=a>\n<parameter=b>1</parameter>\n</function>\n</tool_call>",
        "LangChain": "<tool>search</tool><tool_input>tides</tool_input>",
        "heading": "<tool_description>Use <b>search</b> for news.</tool_description>",
        "heading with markup": "<tool_description><b>Search</b> is for news.</tool_description>",
    },
)
def test_unrelated_xml_is_prose(source):
    assert migrate.to_json(source).value == {"system": source}


@parametrize_cases(
    "builder_dict",
    {
        "a key that is no tag": {"name": "", "7z": "x", "parameters": []},
        "a name that is no text": {"name": "act", "parameters": [{"name": {"a": 1}}]},
    },
)
def test_a_builders_dict_that_is_no_tool_is_refused_not_dropped(builder_dict):
    assert get_rule_names(capture_conversion_errors({"tools": [builder_dict]})) == ["missing-name"]


@parametrize_cases(
    "kind, extra_elements, keywords",
    {
        "items as JSON": (
            "array",
            '<items>{"type": "string"}</items>',
            {"items": {"type": "string"}},
        ),
        "items from Python": (
            "array",
            "<items>{'enum': [True]}</items>",
            {"items": {"enum": [True]}},
        ),
        "properties from Python": (
            "object",
            "<properties>{'a': {'type': 'string'}, 'b': {}}</properties><required>['a']</required>",
            {"properties": {"a": {"type": "string"}, "b": {}}, "required": ["a"]},
        ),
    },
)
def test_a_part_of_a_schema_may_be_a_literal(kind, extra_elements, keywords):
    assert read_parameter(kind, extra_elements)[0] == {"type": kind, **keywords}
