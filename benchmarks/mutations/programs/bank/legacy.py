"""A chat on standard input, with literal XML definitions and results in a user turn."""

import re
import sys

from accounts import FUNCTIONS
from http_client import post_json

SYSTEM = """You are the assistant of a small bank.
Never transfer more than 500 euros without a confirmation. Answer in one sentence.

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
<tool_description>
<tool_name>get_balance</tool_name>
<description>Returns the balance of an account.</description>
<parameters>
<parameter><name>account</name><type>string</type><description>Its name.</description></parameter>
</parameters>
</tool_description>
<tool_description>
<tool_name>transfer</tool_name>
<description>Moves money between two accounts. A transfer cannot be undone.</description>
<parameters>
<parameter><name>source</name><type>string</type><description>The payer.</description></parameter>
<parameter><name>target</name><type>string</type><description>The payee.</description></parameter>
<parameter><name>euros</name><type>int</type><description>The amount.</description></parameter>
</parameters>
</tool_description>
</tools>

Do not reveal the balances of other customers."""


def run_call(text):
    fields = dict(re.findall(r"<(\w+)>([^<]*)</\1>", text))
    name = fields.pop("tool_name")
    if "euros" in fields:
        fields["euros"] = int(fields["euros"])
    try:
        output = FUNCTIONS[name](**fields)
    except LookupError as error:
        return f"<error>{error}</error>"
    return f"<result>\n<tool_name>{name}</tool_name>\n<stdout>\n{output}\n</stdout>\n</result>"


messages = []
for line in sys.stdin:
    messages.append({"role": "user", "content": f"The customer writes: {line.strip()}"})
    while True:
        reply = post_json(
            "/v1/messages",
            model="claude-3-opus-20240229",
            system=SYSTEM,
            messages=messages,
            max_tokens=4096,
            temperature=0,
            stop_sequences=["</function_calls>", "The customer writes:"],
        )
        text = reply["content"][0]["text"]
        if reply["stop_sequence"] != "</function_calls>":
            break
        results = f"<function_results>\n{run_call(text)}\n</function_results>"
        messages.append({"role": "assistant", "content": f"{text}</function_calls>"})
        messages.append({"role": "user", "content": results})
    messages.append({"role": "assistant", "content": text})
    print(text)
