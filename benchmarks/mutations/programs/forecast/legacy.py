"""A streamed program that prints all text, calls included. One tool has no parameters."""

import re

from http_client import stream_events
from weather import FUNCTIONS, QUESTION

SYSTEM = """You are a weather presenter. Use the 24-hour clock.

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
<tool_description>
<tool_name>get_forecast</tool_name>
<description>Returns today's forecast.</description>
<parameters>
<parameter>
<name>city</name>
<type>string</type>
<description>Defaults to Oslo.</description>
</parameter>
</parameters>
</tool_description>
<tool_description>
<tool_name>get_time</tool_name>
<description>Returns the local time.</description>
<parameters>
</parameters>
</tool_description>
</tools>"""

messages = [{"role": "user", "content": QUESTION}]
while True:
    text = ""
    for event in stream_events(
        "/v1/messages",
        model="claude-3-opus-20240229",
        system=SYSTEM,
        messages=messages,
        max_tokens=1000,
        stop_sequences=["</function_calls>"],
    ):
        if event["type"] == "content_block_delta":
            text += event["delta"]["text"]
            print(event["delta"]["text"], end="", flush=True)
    print()
    fields = dict(re.findall(r"<(tool_name|city)>(.*)</\1>", text))
    if not fields:
        break
    name = fields.pop("tool_name")
    result = f"<tool_name>{name}</tool_name><stdout>{FUNCTIONS[name](**fields)}</stdout>"
    results = f"<function_results><result>{result}</result></function_results>"
    messages += [
        {"role": "assistant", "content": f"{text}</function_calls>"},
        {"role": "user", "content": results},
    ]
