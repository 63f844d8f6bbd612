"""A rewrite that inlines `$ref`, closes each schema, and retries a truncated reply."""

import sys

from application import INSTRUCTIONS, QUESTION, SCHEMAS, run_tool
from http_client import get_calls, join_text, post_json


def define_tool(name, schema):
    properties = {
        key: schema["$defs"][value["$ref"].split("/")[-1]] if "$ref" in value else value
        for key, value in schema["properties"].items()
    }
    input_schema = {
        "type": "object",
        "properties": properties,
        "required": schema["required"],
        "additionalProperties": False,
    }
    return {"name": name, "description": schema["description"], "input_schema": input_schema}


def request_reply(messages):
    for max_tokens in (4096, 16000):
        reply = post_json(
            "/v1/messages",
            model="claude-sonnet-4-6",
            system=[{"type": "text", "text": INSTRUCTIONS}],
            tools=[define_tool(name, SCHEMAS[name]) for name in sorted(SCHEMAS)],
            messages=messages,
            max_tokens=max_tokens,
        )
        if reply["stop_reason"] != "max_tokens":
            return reply
    sys.exit("The reply was truncated twice.")


messages = [{"role": "user", "content": QUESTION}]
while calls := get_calls(reply := request_reply(messages)):
    outputs = {call["id"]: run_tool(call["name"], call["input"]) for call in calls}
    results = [
        {"type": "tool_result", "tool_use_id": call_id, "content": output}
        for call_id, output in outputs.items()
    ]
    messages += [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]
print(join_text(reply))
