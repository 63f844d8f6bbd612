"""A rewrite that assigns its own call ids, and sends each result as a list of text blocks."""

from itertools import count

from catalog import FUNCTIONS, QUESTION
from http_client import get_calls, join_text, post_json
from native_settings import SETTINGS


def iter_turns(rounds):
    call_numbers = count()
    yield {"role": "user", "content": [{"type": "text", "text": QUESTION}]}
    for executed_calls in rounds:
        calls, results = [], []
        for name, arguments, output in executed_calls:
            call_id, content = f"call_{next(call_numbers)}", [{"type": "text", "text": output}]
            calls.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
            results.append({"type": "tool_result", "tool_use_id": call_id, "content": content})
        yield {"role": "assistant", "content": calls}
        yield {"role": "user", "content": results}


def run_call(call):
    return call["name"], call["input"], FUNCTIONS[call["name"]](**call["input"])


rounds = []
while True:
    reply = post_json("/v1/messages", messages=list(iter_turns(rounds)), **SETTINGS)
    if reply["stop_reason"] != "tool_use":
        break
    rounds.append([run_call(call) for call in get_calls(reply)])
print(join_text(reply))
