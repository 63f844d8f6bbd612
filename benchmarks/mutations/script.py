"""The script that the loopback server follows for one program. It is not a model."""

import json
from itertools import pairwise
from typing import Any

from benchmarks.mutations.cases import Reply, Scenario
from tests.support.messages_api import encode_sse_event
from tests.support.upstream import (
    ErrorReply,
    MessageReply,
    RawReply,
    build_message,
    iter_events,
    make_error_reply,
    make_raw_reply,
    make_text_reply,
)

TRUNCATED_CALL_ID = "toolu_truncated"
# A mutant whose history is wrong can trigger the same call forever.
_MAX_TURN_COUNT = 20


class Script:
    """Maps a request body to the last of `replies` whose trigger is in its last turn."""

    def __init__(self, replies: list[Reply], scenario: Scenario, *, writes_xml: bool) -> None:
        self._replies, self._scenario, self._writes_xml = replies, scenario, writes_xml
        self._first_call = next(reply for reply in replies if reply.tool)
        successive_calls = (pair for pair in pairwise(replies) if all(reply.tool for reply in pair))
        self._parallel_calls = next(successive_calls, (self._first_call, self._first_call))

    def __call__(self, body: dict[str, Any]) -> MessageReply | RawReply | ErrorReply:
        last_turn = json.dumps(body["messages"][-1], ensure_ascii=False)
        matches = [reply for reply in self._replies if reply.trigger in last_turn]
        if not matches or len(body["messages"]) > _MAX_TURN_COUNT:
            return make_error_reply(400, "No scripted reply matches the last turn.")
        reply = matches[-1]
        if not reply.tool:
            return make_text_reply(reply.text)
        if self._writes_xml:
            return make_text_reply(_format_xml_call(reply))
        message = self._make_call_reply(reply, body)
        return _stream_empty_input(message) if body.get("stream") and not reply.input else message

    def _make_call_reply(self, reply: Reply, body: dict[str, Any]) -> MessageReply:
        call_id, stop_reason, calls = f"toolu_{len(body['messages'])}", "tool_use", (reply,)
        is_sequential = body.get("tool_choice", {}).get("disable_parallel_tool_use")
        if self._scenario is Scenario.TRUNCATED and reply is self._first_call:
            call_id, stop_reason = TRUNCATED_CALL_ID, "max_tokens"
        elif self._scenario is Scenario.PARALLEL and reply is self._parallel_calls[0]:
            calls = calls if is_sequential else self._parallel_calls
        content: list[dict[str, Any]] = [{"type": "text", "text": reply.text}] if reply.text else []
        content += [
            {"type": "tool_use", "id": f"{call_id}_{index}", "name": call.tool, "input": call.input}
            for index, call in enumerate(calls)
        ]
        return MessageReply(content, stop_reason)


def _format_xml_call(reply: Reply) -> str:
    arguments = "".join(f"<{name}>{value}</{name}>\n" for name, value in reply.input.items())
    invoke = f"<tool_name>{reply.tool}</tool_name>\n<parameters>\n{arguments}</parameters>"
    return f"{reply.text}\n<function_calls>\n<invoke>\n{invoke}\n</invoke>\n</function_calls>"


def _stream_empty_input(message: MessageReply) -> RawReply:
    """Return `message` as a stream in which an empty input is one empty fragment, not `{}`."""
    events = list(iter_events(build_message(message)))
    for event in events:
        if event.get("delta", {}).get("partial_json") == "{}":
            event["delta"]["partial_json"] = ""
    data = b"".join(map(encode_sse_event, events))
    return make_raw_reply(data, content_type="text/event-stream")
