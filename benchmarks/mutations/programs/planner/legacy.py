"""A library that renders JSON Schema as XML, and omits `required`, `items` and `$defs`."""

import json
from xml.etree import ElementTree

from application import INSTRUCTIONS, QUESTION, SCHEMAS, run_tool
from http_client import post_json

TEMPLATE = """{instructions}

In this environment you have access to a set of tools you can use to answer the user's question.

You may call them like this:
<function_calls>
<invoke>
<tool_name>$TOOL_NAME</tool_name>
<parameters>
<$PARAMETER_NAME>$PARAMETER_VALUE</$PARAMETER_NAME>
...
</parameters>
</invoke>
</function_calls>

Here are the tools available:
<tools>
{tools}
</tools>"""


def get_type(schema):
    return "object" if "$ref" in schema else schema.get("anyOf", [schema])[0]["type"]


def render_parameter(name, schema):
    elements = {"name": name, "type": get_type(schema), "description": schema.get("description")}
    if "enum" in schema:
        elements["enum"] = json.dumps(schema["enum"])
    children = "".join(f"<{tag}>{text}</{tag}>" for tag, text in elements.items() if text)
    return f"<parameter>{children}</parameter>"


def render_tool(name, schema):
    parameters = "\n".join(render_parameter(*item) for item in schema["properties"].items())
    return f"""<tool_description>
<tool_name>{name}</tool_name>
<description>{schema["description"]}</description>
<parameters>
{parameters}
</parameters>
</tool_description>"""


def parse_call(text):
    invoke = ElementTree.fromstring(text.partition("<function_calls>")[2])
    name, arguments = invoke.findtext("tool_name"), {}
    for element in invoke.find("parameters"):
        is_string = get_type(SCHEMAS[name]["properties"][element.tag]) == "string"
        arguments[element.tag] = element.text if is_string else json.loads(element.text)
    return name, arguments


tools = "\n".join(render_tool(*item) for item in SCHEMAS.items())
messages = [{"role": "user", "content": QUESTION}]
while True:
    text = post_json(
        "/v1/messages",
        model="claude-3-opus-20240229",
        system=TEMPLATE.format(instructions=INSTRUCTIONS, tools=tools),
        messages=messages,
        max_tokens=1024,
        stop_sequences=["</function_calls>"],
    )["content"][0]["text"]
    if "<function_calls>" not in text:
        break
    name, arguments = parse_call(text)
    output = run_tool(name, arguments)
    result = f"<result><tool_name>{name}</tool_name><stdout>{output}</stdout></result>"
    messages.append({"role": "assistant", "content": f"{text}</function_calls>"})
    messages.append({"role": "user", "content": f"<function_results>{result}</function_results>"})
print(text)
