"""Request validation and event encoding, shared by the scripted Messages API servers."""

import json
import re


class RequestRejectedError(Exception):
    def __init__(self, message, status=400):
        self.message, self.status = message, status


def require(condition, message, status=400):
    if not condition:
        raise RequestRejectedError(message, status)


def check_tool_name(name):
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", name), f"tools: bad name {name!r}")


def check_messages(messages):
    require(isinstance(messages, list) and messages, "messages: at least one is required")
    open_calls, seen_ids = [], set()
    for message in messages:
        require(message["role"] in ("user", "assistant"), "messages: unexpected role")
        blocks = get_content_blocks(message["content"])
        require(blocks, "messages: content must not be empty")
        require(
            all(block["text"].strip() for block in blocks if block["type"] == "text"),
            "Blank text block",
        )
        require(blocks[-1]["type"] != "thinking", "A message can't end with thinking")
        require(
            all(block.get("content") for block in blocks if block.get("is_error")), "Empty error"
        )
        result_ids = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(sorted(result_ids) == sorted(open_calls), "Each tool_use needs one tool_result")
        leading_blocks = blocks[: len(result_ids)]
        require(
            all(block["type"] == "tool_result" for block in leading_blocks),
            "Results must come first",
        )
        open_calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
        require(seen_ids.isdisjoint(open_calls), "tool_use ids must be unique")
        seen_ids.update(open_calls)
    require(not open_calls, "Each tool_use needs one tool_result")


def get_content_blocks(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content


def encode_sse_event(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
