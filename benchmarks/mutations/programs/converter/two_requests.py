"""A rewrite with no system text, and the tools on both requests."""

import sys

from http_client import get_calls, join_text, post_json

TOOL = {
    "name": "convert_miles",
    "description": "Converts miles to kilometers.",
    "input_schema": {
        "type": "object",
        "properties": {"miles": {"type": "number", "description": "The distance."}},
        "required": ["miles"],
    },
}
SETTINGS = {"model": "claude-sonnet-5-6", "max_tokens": 4096, "tools": [TOOL]}

question = {"role": "user", "content": "How long is a race of 26.2 miles in kilometers?"}
reply = post_json("/v1/messages", messages=[question], **SETTINGS)
if reply["stop_reason"] != "tool_use":
    sys.exit(f"Expected a call, but stop_reason is {reply['stop_reason']}.")
results = []
for call in get_calls(reply):
    print(call["name"], call["input"])
    output = f"{call['input']['miles'] * 1.609344:.2f}"
    results.append({"type": "tool_result", "tool_use_id": call["id"], "content": output})
history = [
    question,
    {"role": "assistant", "content": reply["content"]},
    {"role": "user", "content": results},
]
print(join_text(post_json("/v1/messages", messages=history, **SETTINGS)))
