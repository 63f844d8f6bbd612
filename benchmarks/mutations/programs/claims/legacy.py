"""Bedrock through boto3, with an image and a document. Calls have the attribute form."""

import json
import re

import boto3
from policies import FIRST_TURN, FUNCTIONS

SYSTEM = """You handle insurance claims. Do not promise a payment.

You may call them like this:
<function_calls>
<invoke name="$FUNCTION_NAME">
<parameter name="$PARAMETER_NAME">$PARAMETER_VALUE</parameter>
...
</invoke>
</function_calls>

Here are the tools available:
<tools>
<tool_description>
<tool_name>get_policy</tool_name>
<description>Returns what a policy covers.</description>
<parameters>
<parameter><name>number</name><type>string</type></parameter>
</parameters>
</tool_description>
<tool_description>
<tool_name>open_claim</tool_name>
<description>Opens a claim.</description>
<parameters>
<parameter><name>number</name><type>string</type></parameter>
<parameter><name>damage</name><type>string</type></parameter>
</parameters>
</tool_description>
</tools>"""

client = boto3.client("bedrock-runtime", region_name="eu-central-1")
messages = [{"role": "user", "content": FIRST_TURN}]
while True:
    body = {
        "anthropic_version": "bedrock-2023-05-31",
        "system": SYSTEM,
        "messages": messages,
        "max_tokens": 2000,
        "top_k": 250,
        "stop_sequences": ["</function_calls>"],
    }
    response = client.invoke_model(
        modelId="anthropic.claude-3-sonnet-20240229-v1:0", body=json.dumps(body)
    )
    text = json.load(response["body"])["content"][0]["text"]
    if not (call := re.search(r'<invoke name="(\w+)">', text)):
        break
    output = FUNCTIONS[call[1]](**dict(re.findall(r'<parameter name="(\w+)">(.*?)<', text)))
    result = f"<result><tool_name>{call[1]}</tool_name><stdout>{output}</stdout></result>"
    messages.append({"role": "assistant", "content": f"{text}</function_calls>"})
    messages.append({"role": "user", "content": f"<function_results>{result}</function_results>"})
print(text)
