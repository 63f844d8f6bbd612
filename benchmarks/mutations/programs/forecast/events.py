"""A rewrite that assembles each reply from its events."""

import json
from collections import defaultdict

from http_client import stream_events
from native_settings import SETTINGS
from weather import FUNCTIONS, QUESTION


def stream_reply(messages):
    blocks, fragments = [], defaultdict(str)
    for event in stream_events("/v1/messages", messages=messages, **SETTINGS):
        match event:
            case {"type": "content_block_start", "content_block": block}:
                blocks.append(block)
            case {"index": index, "delta": {"type": "input_json_delta", "partial_json": fragment}}:
                fragments[index] += fragment
            case {"index": index, "delta": {"type": "text_delta", "text": text}}:
                blocks[index]["text"] += text
                print(text, end="", flush=True)
            case {"index": index, "delta": {"type": "thinking_delta", "thinking": thinking}}:
                blocks[index]["thinking"] += thinking
            case {"index": index, "delta": {"type": "signature_delta", "signature": signature}}:
                blocks[index]["signature"] = signature
            case {"type": "message_delta", "delta": delta}:
                stop_reason = delta["stop_reason"]
    print()
    return blocks, fragments, stop_reason


messages = [{"role": "user", "content": QUESTION}]
while True:
    blocks, fragments, stop_reason = stream_reply(messages)
    if stop_reason != "tool_use":
        break
    results = []
    for index, call in enumerate(blocks):
        if call["type"] == "tool_use":
            call["input"] = json.loads(fragments[index] or "{}")
            output = FUNCTIONS[call["name"]](**call["input"])
            results.append({"type": "tool_result", "tool_use_id": call["id"], "content": output})
    messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
