"""Builders for test inputs."""

import pytest

import migrate


def make_tool(name="act", required=None, **properties):
    """Return a native tool. Each of `properties` is a schema or a type name."""
    schemas = {
        key: {"type": value} if isinstance(value, str) else value
        for key, value in properties.items()
    }
    schema = {"type": "object", "properties": schemas}
    if required := list(schemas) if required is None else required:
        schema["required"] = required
    return {"name": name, "description": "Acts.", "input_schema": schema}


def format_definition(name="act", parameters="", description="Acts."):
    return (
        f"<tool_description>\n<tool_name>{name}</tool_name>\n"
        f"<description>{description}</description>\n"
        f"<parameters>\n{parameters}</parameters>\n</tool_description>"
    )


def format_parameter(name="v", type_name="string", extra_elements=""):
    return f"<parameter>\n<name>{name}</name>\n<type>{type_name}</type>\n{extra_elements}</parameter>\n"


def format_invoke(name="act", arguments="", **values):
    arguments += "".join(f"<{key}>{value}</{key}>\n" for key, value in values.items())
    return (
        f"<invoke>\n<tool_name>{name}</tool_name>\n"
        f"<parameters>\n{arguments}</parameters>\n</invoke>\n"
    )


def format_calls(*invokes):
    return f"<function_calls>\n{''.join(invokes)}</function_calls>"


def format_result(name="act", output="ok"):
    return f"<result>\n<tool_name>{name}</tool_name>\n<stdout>\n{output}\n</stdout>\n</result>\n"


def format_results(*entries):
    return f"<function_results>\n{''.join(entries)}</function_results>"


SKELETON = format_calls(
    format_invoke("$TOOL_NAME", "<$PARAMETER_NAME>$PARAMETER_VALUE</$PARAMETER_NAME>\n...\n")
)


def make_user_message(*content):
    return {"role": "user", "content": _make_content(content)}


def make_assistant_message(*content):
    return {"role": "assistant", "content": _make_content(content)}


def _make_content(parts):
    if len(parts) == 1 and isinstance(parts[0], str):
        return parts[0]
    return [make_text_block(part) if isinstance(part, str) else part for part in parts]


def make_text_block(content, **extras):
    return {"type": "text", "text": content, **extras}


def make_tool_use(call_id="toolu_01", name="act", **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def make_tool_result(call_id="toolu_01", content="ok", **extras):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **extras}


def get_rule_names(findings, *severities):
    """Return the rule names of the `findings` with `severities` (default: errors and warnings)."""
    return [
        finding.rule
        for finding in findings
        if finding.severity in (severities or ("error", "warning"))
    ]


def capture_conversion_errors(source, convert=None, **options):
    """Assert that converting `source` fails, and return the error findings."""
    with pytest.raises(migrate.ConversionError) as raised:
        (convert or migrate.to_json)(source, **options)
    return [finding for finding in raised.value.findings if finding.severity == "error"]


def parametrize_cases(names, table):
    """Parametrize the arguments `names` with `table`, which maps a case id to its values."""
    rows = [row if "," in names else (row,) for row in table.values()]
    params = [pytest.param(*row, id=name) for name, row in zip(table, rows, strict=True)]
    return pytest.mark.parametrize([name.strip() for name in names.split(",")], params)


ACT_DEFINITION = format_definition(parameters=format_parameter("v", "int"))
PROMPT = f"Be brief.\n\n<tools>\n{ACT_DEFINITION}\n</tools>\n"
TOOLS = {"tools": [make_tool(v="integer")]}
NATIVE_PROMPT = {"system": "Be brief.", **TOOLS}
LEGACY_REQUEST = {
    "system": PROMPT,
    "messages": [
        make_user_message("Go"),
        make_assistant_message(format_calls(format_invoke(v=7))),
        make_user_message(format_results(format_result())),
    ],
    "stop_sequences": ["</function_calls>"],
}
NATIVE_REQUEST = {
    **NATIVE_PROMPT,
    "messages": [
        make_user_message("Go"),
        make_assistant_message(make_tool_use(v=7)),
        make_user_message(make_tool_result()),
    ],
}
