"""A rewrite that moves the prompt to `system`, and describes the array's items."""

from http_client import get_calls, join_text, post_json
from native_tools import TOOLS, run_call
from stock import ORDERS

SYSTEM = """You work in a warehouse. Quote order numbers with their leading zeros.
Count the stock before you reserve anything."""
SETTINGS = {"model": "claude-sonnet-5-6", "system": SYSTEM, "tools": TOOLS, "max_tokens": 8000}

for order in ORDERS:
    messages = [{"role": "user", "content": order}]
    while True:
        reply = post_json("/v1/messages", messages=messages, **SETTINGS)
        if reply["stop_reason"] != "tool_use":
            break
        results = [run_call(call) for call in get_calls(reply)]
        messages.append({"role": "assistant", "content": reply["content"]})
        messages.append({"role": "user", "content": results})
    print(join_text(reply))
