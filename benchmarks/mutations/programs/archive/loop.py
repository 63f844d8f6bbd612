"""A rewrite that sends each output as a `tool_result`."""

from catalog import FUNCTIONS, QUESTION
from http_client import get_calls, join_text, post_json
from native_settings import SETTINGS

messages = [{"role": "user", "content": QUESTION}]
while True:
    reply = post_json("/v1/messages", messages=messages, **SETTINGS)
    if reply["stop_reason"] != "tool_use":
        break
    results = []
    for call in get_calls(reply):
        output = FUNCTIONS[call["name"]](**call["input"])
        results.append({"type": "tool_result", "tool_use_id": call["id"], "content": output})
    messages.append({"role": "assistant", "content": reply["content"]})
    messages.append({"role": "user", "content": results})
print(join_text(reply))
