"""A rewrite that passes the application's schemas through."""

from application import INSTRUCTIONS, QUESTION, SCHEMAS, run_tool
from http_client import get_calls, join_text, post_json

tools = [
    {"name": name, "description": schema["description"], "input_schema": schema}
    for name, schema in SCHEMAS.items()
]
messages = [{"role": "user", "content": QUESTION}]
while True:
    reply = post_json(
        "/v1/messages",
        model="claude-sonnet-5-6",
        system=INSTRUCTIONS,
        tools=tools,
        messages=messages,
        max_tokens=4096,
    )
    if reply["stop_reason"] != "tool_use":
        break
    results = []
    for call in get_calls(reply):
        output = run_tool(call["name"], call["input"])
        results.append({"type": "tool_result", "tool_use_id": call["id"], "content": output})
    messages.append({"role": "assistant", "content": reply["content"]})
    messages.append({"role": "user", "content": results})
print(join_text(reply))
