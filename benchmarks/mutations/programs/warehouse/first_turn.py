"""A rewrite that keeps the prompt in the first turn, and asks for one call at a time."""

from http_client import get_calls, join_text, post_json
from native_tools import TOOLS, run_call
from stock import ORDERS

PROMPT = """You work in a warehouse. Quote order numbers with their leading zeros.

Count the stock before you reserve anything."""


def complete_conversation(messages):
    reply = post_json(
        "/v1/messages",
        model="claude-haiku-4-5",
        tools=TOOLS,
        tool_choice={"type": "auto", "disable_parallel_tool_use": True},
        messages=messages,
        max_tokens=500,
    )
    if reply["stop_reason"] != "tool_use":
        return join_text(reply)
    [call] = get_calls(reply)
    call_turn = {"role": "assistant", "content": [call]}
    result_turn = {"role": "user", "content": [run_call(call)]}
    return complete_conversation([*messages, call_turn, result_turn])


for order in ORDERS:
    print(complete_conversation([{"role": "user", "content": f"{PROMPT}\n\n{order}"}]))
