"""Convert a recorded reply to the message that a native program would have received."""

from typing import NamedTuple

from migrate.bridge.translate.content import filter_calls, join_text
from migrate.legacy.dialect import is_call_stop, is_legacy_stop
from migrate.model import Call, JsonObject
from migrate.native.call_ids import generate_random_id
from migrate.native.write import write_block
from migrate.runtime.reply import parse_reply
from migrate.verify.recorded.custom_calls import find_custom_calls
from migrate.verify.recorded.stated_tools import StatedTools


class CallParser(NamedTuple):
    """A parser for the calls of `tools`, in the legacy format or with `has_custom_syntax`."""

    tools: StatedTools
    has_custom_syntax: bool = False

    def parse_text(self, text: str) -> tuple[str, list[Call]]:
        """Return the prose and the calls of the reply `text`."""
        if self.has_custom_syntax and (custom_calls := list(find_custom_calls(text, self.tools))):
            return text[: custom_calls[0].start], [custom.call for custom in custom_calls]
        stated_by_name = {stated.original_name: stated for stated in self.tools.values()}
        reply = parse_reply(
            text,
            lambda name: (
                stated.create_signature() if (stated := stated_by_name.get(name)) else None
            ),
        )
        return reply.text, list(reply.calls)


def get_text_and_stop(response: JsonObject) -> tuple[str, str | None]:
    """Return the text of the message or completion `response`, and the stop sequence it hit."""
    if "completion" in response:
        return response["completion"], response.get("stop")
    return join_text(response["content"]), response.get("stop_sequence")


def parse_response(response: JsonObject, prefill: str, parser: CallParser | None) -> JsonObject:
    """Return `response` as a native message that includes `prefill`.

    `parser` is `None` if the request asked for no calls in text.
    """
    text, stop = get_text_and_stop(response)
    if "completion" not in response and filter_calls(response["content"]):
        content = create_text_blocks(prefill) + response["content"]
        return response | {"content": content}
    prose, calls = prefill + text, list[Call]()
    if parser:
        prose, calls = parser.parse_text(prefill + text)
        if stop:  # It may be the tag that closes a call.
            closed_prose, closed_calls = parser.parse_text(prefill + text + stop)
            if len(closed_calls) > len(calls) or (closed_calls and is_call_stop(stop)):
                prose, calls = closed_prose, closed_calls
    return build_message(response, prose, calls)


def build_message(response: JsonObject, prose: str, calls: list[Call]) -> JsonObject:
    """Return a native message of `prose` and `calls`, with the metadata of `response`."""
    _, stop = get_text_and_stop(response)
    reason = "tool_use" if calls else response.get("stop_reason") or "end_turn"
    if reason == "stop_sequence" and (not stop or is_legacy_stop(stop)):
        reason = "end_turn"
    call_blocks = [write_block(call._replace(id=generate_random_id())) for call in calls]
    return {
        "type": "message",
        "role": "assistant",
        "model": response.get("model"),
        "content": [*create_text_blocks(prose), *call_blocks],
        "stop_reason": reason,
        "stop_sequence": stop if reason == "stop_sequence" else None,
        "usage": response.get("usage") or {"input_tokens": 0, "output_tokens": 0},
    }


def create_text_blocks(text: str) -> list[JsonObject]:
    return [{"type": "text", "text": text.strip()}] if text.strip() else []
