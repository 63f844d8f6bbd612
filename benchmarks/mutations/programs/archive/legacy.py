"""A program that answers a call with plain text, so `run` serves it only in legacy mode."""

import re

from catalog import FUNCTIONS, QUESTION
from http_client import post_json

SYSTEM = """You are an archivist. Cite the identifier of each record.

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
<tool_name>search_catalog</tool_name>
<description>Searches the catalog.</description>
<parameters>
<parameter><name>words</name><type>string</type></parameter>
<parameter><name>year</name><type>integer</type></parameter>
</parameters>
</tool_description>
<tool_description>
<tool_name>read_record</tool_name>
<description>Reads one record.</description>
<parameters>
<parameter><name>identifier</name><type>string</type></parameter>
</parameters>
</tool_description>
</tools>"""

messages = [{"role": "user", "content": QUESTION}]
while True:
    text = post_json(
        "/v1/messages",
        model="claude-3-haiku-20240307",
        system=SYSTEM,
        messages=messages,
        max_tokens=800,
        stop_sequences=["</function_calls>"],
    )["content"][0]["text"]
    if not (fields := dict(re.findall(r"<(\w+)>([^<\n]+)</\1>", text))):
        break
    output = FUNCTIONS[fields.pop("tool_name")](**fields)
    messages.append({"role": "assistant", "content": f"{text}</function_calls>"})
    messages.append({"role": "user", "content": output})
print(text)
