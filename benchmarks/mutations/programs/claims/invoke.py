"""A rewrite on `invoke_model`."""

import json

import boto3
from native_settings import MODEL, SETTINGS, run_call
from policies import FIRST_TURN

client = boto3.client("bedrock-runtime", region_name="eu-central-1")
messages = [{"role": "user", "content": FIRST_TURN}]
while True:
    body = json.dumps(SETTINGS | {"messages": messages})
    reply = json.load(client.invoke_model(modelId=MODEL, body=body)["body"])
    results = []
    if reply["stop_reason"] == "tool_use":
        results = [run_call(block) for block in reply["content"] if block["type"] == "tool_use"]
    if not results:
        break
    messages.append({"role": "assistant", "content": reply["content"]})
    messages.append({"role": "user", "content": results})
print("".join(block.get("text", "") for block in reply["content"]))
