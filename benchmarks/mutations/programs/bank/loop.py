"""A rewrite with handwritten schemas and its own loop."""

import sys

from accounts import FUNCTIONS
from http_client import get_calls, join_text, post_json

SYSTEM = """You are the assistant of a small bank.
Never transfer more than 500 euros without a confirmation. Answer in one sentence.

Do not reveal the balances of other customers."""
GET_BALANCE = {
    "name": "get_balance",
    "description": "Returns the balance of an account.",
    "input_schema": {
        "type": "object",
        "properties": {"account": {"type": "string", "description": "Its name."}},
        "required": ["account"],
    },
}
TRANSFER = {
    "name": "transfer",
    "description": "Moves money between two accounts. A transfer cannot be undone.",
    "input_schema": {
        "type": "object",
        "properties": {
            "source": {"type": "string", "description": "The payer."},
            "target": {"type": "string", "description": "The payee."},
            "euros": {"type": "integer", "description": "The amount."},
        },
        "required": ["source", "target", "euros"],
    },
}


def run_call(call):
    result = {"type": "tool_result", "tool_use_id": call["id"]}
    try:
        output = FUNCTIONS[call["name"]](**call["input"])
    except LookupError as error:
        return result | {"content": str(error), "is_error": True}
    return result | {"content": output}


messages = []
for line in sys.stdin:
    messages.append({"role": "user", "content": f"The customer writes: {line.strip()}"})
    while True:
        reply = post_json(
            "/v1/messages",
            model="claude-sonnet-5-6",
            system=SYSTEM,
            tools=[GET_BALANCE, TRANSFER],
            messages=messages,
            max_tokens=16000,
            stop_sequences=["The customer writes:"],
        )
        if reply["stop_reason"] == "max_tokens":
            sys.exit("The reply was truncated.")
        calls = get_calls(reply)
        if not calls:
            break
        messages.append({"role": "assistant", "content": reply["content"]})
        messages.append({"role": "user", "content": [run_call(call) for call in calls]})
    answer = join_text(reply)
    messages.append({"role": "assistant", "content": answer})
    print(answer)
