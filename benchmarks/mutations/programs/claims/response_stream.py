"""A rewrite on `invoke_model_with_response_stream`. Its history has only the calls, and it
answers a truncated call with an error."""

import json

import boto3
from native_settings import MODEL, SETTINGS, run_call
from policies import FIRST_TURN


def stream_reply(messages):
    body = json.dumps(SETTINGS | {"messages": messages})
    text, calls, fragments = "", {}, {}
    for chunk in client.invoke_model_with_response_stream(modelId=MODEL, body=body)["body"]:
        event = json.loads(chunk["chunk"]["bytes"])
        delta = event.get("delta", {})
        text += delta.get("text", "")
        if event.get("content_block", {}).get("type") == "tool_use":
            calls[event["index"]], fragments[event["index"]] = event["content_block"], []
        elif "partial_json" in delta:
            fragments[event["index"]].append(delta["partial_json"])
        elif "stop_reason" in delta:
            is_truncated = delta["stop_reason"] == "max_tokens"
    if not is_truncated:
        for index, call in calls.items():
            call["input"] = json.loads("".join(fragments[index]) or "{}")
    return text, list(calls.values()), is_truncated


def reject_call(call):
    error = {"content": "The call was truncated. Repeat it.", "is_error": True}
    return {"type": "tool_result", "tool_use_id": call["id"], **error}


client = boto3.client("bedrock-runtime", region_name="eu-central-1")
messages = [{"role": "user", "content": FIRST_TURN}]
for _ in range(10):
    text, calls, is_truncated = stream_reply(messages)
    if not calls:
        break
    results = list(map(reject_call if is_truncated else run_call, calls))
    messages += [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]
print(text)
