"""`Replayer`: the state that every run of a rewritten program needs to answer its requests."""

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha512
from secrets import token_hex

from migrate.bridge.recording.replay import Replay
from migrate.bridge.recording.responses import OfflineResponse
from migrate.bridge.routes import Route
from migrate.bridge.translate.request.settings import get_thinking
from migrate.files.credentials import redact_request
from migrate.model import Call, JsonObject
from migrate.native.call_ids import generate_random_id
from migrate.native.settings import find_requested_model
from migrate.native.write import write_block
from migrate.verify.recorded.replies import create_text_blocks
from migrate.verify.recorded.script import Script, Step
from migrate.verify.replay.binding import bind_call
from migrate.verify.replay.matching import Matcher
from migrate.verify.replay.streaming import create_stream_events
from migrate.verify.replay.threads import ThreadStore
from migrate.verify.transcript import (
    Transcript,
    format_call,
    is_thinking,
    join_reply_text,
    read_transcript,
)

_CHARACTERS_PER_TOKEN = 4


class Replayer:
    """A builder of the replies for one run. With `always_thinks`, each starts with thinking.

    `thinking_blocks` are all those that a request may send back, each with the prompt that it is
    bound to, if that is known.
    """

    def __init__(self, script: Script, *, always_thinks: bool) -> None:
        self.matcher = Matcher(script.steps)
        self.replay_other_vendor = Replay(script.other_exchanges)
        self.thinking_blocks: dict[str, int | None] = {
            identify_thinking(block): None
            for step in script.steps
            for block in step.transcript.thinking
        }
        self._count_matcher = Matcher(script.count_steps)
        self._threads = ThreadStore()
        self._always_thinks = always_thinks
        self._recorded_calls: dict[str, Call] = {}

    def normalize_request(self, route: Route, body: JsonObject) -> JsonObject:
        """Return `body` without credentials, with its thread, and with the model of `route`."""
        request = self._threads.expand_request(redact_request(body))
        return request | {"model": route.model} if route.model else request

    def create_response(
        self, route: Route, request: JsonObject, message: JsonObject
    ) -> OfflineResponse:
        """Return the response with `message`, and its events if `request` asks for a stream."""
        message = message | {"id": f"msg_{token_hex(12)}"}
        self._threads.add_reply(request, message)
        events = create_stream_events(message) if route.is_streamed(request) else None
        return OfflineResponse(200, message, events)

    def read_request(self, request: JsonObject) -> Transcript:
        """Return the transcript of `request`, with each call that `bind_calls` adapted restored."""
        transcript = read_transcript(request)
        if not self._recorded_calls:
            return transcript
        calls = (
            self._recorded_calls.get(key, call)._replace(id=call.id)
            for key, call in zip(transcript.call_keys, transcript.calls, strict=True)
        )
        return replace(transcript, calls=tuple(calls))

    def count_tokens(self, request: JsonObject) -> OfflineResponse:
        """Return the nearest recorded token count for `request`, or else an estimate."""
        if match := self._count_matcher.find_match(self.read_request(request)):
            return match.group.next_step.response
        return OfflineResponse(
            200, {"input_tokens": len(json.dumps(request)) // _CHARACTERS_PER_TOKEN}
        )

    def bind_calls(
        self, step: Step, calls: Sequence[Call], request: Transcript
    ) -> list[JsonObject]:
        """Return `tool_use` blocks with new ids for the recorded `calls`, as tools of `request`."""
        blocks = []
        for call in calls:
            bound = bind_call(call, step.conversation_tools.get(call.name), request.tools)
            if (key := format_call(bound)) != format_call(call):
                self._recorded_calls[key] = call
            blocks.append(write_block(bound._replace(id=generate_random_id())))
        return blocks

    def build_message(self, step: Step, request: Transcript) -> JsonObject:
        """Return the recorded reply of `step` as the model of `request` would send it."""
        message: JsonObject = step.response.body | {"model": request.settings.get("model")}
        call_blocks = iter(self.bind_calls(step, step.calls, request))
        content = [
            next(call_blocks) if block["type"] == "tool_use" else block
            for block in message["content"]
        ]
        stop = message.get("stop_sequence")
        if stop and stop not in (request.settings.get("stop_sequences") or ()):
            # Nothing stops the model there any more, so it writes the stop sequence.
            content = create_text_blocks(join_reply_text(content) + stop)
            message |= {"stop_reason": "end_turn", "stop_sequence": None}
        if request.prefill and content and content[0]["type"] == "text":
            rest = content[0]["text"].removeprefix(request.prefill)
            content = [content[0] | {"text": rest}, *content[1:]] if rest.strip() else content[1:]
        if not any(map(is_thinking, content)) and (self._always_thinks or _would_think(request)):
            content = [_create_thinking_block(len(self.thinking_blocks)), *content]
        for block in filter(is_thinking, content):
            self.thinking_blocks[identify_thinking(block)] = hash_prompt(request)
        return message | {"content": content}


def identify_thinking(block: JsonObject) -> str:
    """Return the parts of the thinking `block` that must come back unchanged."""
    return json.dumps([block.get(key) for key in ("type", "thinking", "signature", "data")])


def hash_prompt(request: Transcript) -> int:
    """Return a hash of the system text and tools of `request`, to which thinking is bound."""
    return hash((request.system, *request.tools))


def _would_think(request: Transcript) -> bool:
    match request.settings.get("tool_choice"):
        case {"type": "any" | "tool"}:
            return False
    if thinking_type := get_thinking(request.settings).get("type"):
        return thinking_type in ("enabled", "adaptive")
    model = find_requested_model(request.settings)
    return not request.prefill and (model is None or model.thinks_by_default)


def _create_thinking_block(number: int) -> JsonObject:
    text = f"Placeholder thinking {number}, written by tool-migrate verify."
    signature = b64encode(sha512(text.encode()).digest()).decode()
    return {"type": "thinking", "thinking": text, "signature": signature}
