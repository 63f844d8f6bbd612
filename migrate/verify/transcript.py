"""`Transcript`: a native request, reduced to the parts that a rewrite must keep.

It ignores key order, cache settings, and the choice between a string and a list of blocks.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import groupby
from typing import NamedTuple

from migrate.model import (
    Block,
    Call,
    Json,
    JsonObject,
    OpaqueBlock,
    Result,
    Text,
    Tool,
    flatten_blocks,
)
from migrate.native.forms import THINKING_BLOCK_TYPES
from migrate.native.read import read_native_request
from migrate.native.settings import find_prefill

_MAX_MEDIA_LENGTH = 200


class ToolOutput(NamedTuple):
    """The result of a call. If `is_wrapped`, `text` may include the legacy program's own markup."""

    text: str
    is_error: bool = False
    media: tuple[str, ...] = ()
    is_wrapped: bool = False


class TranscriptTurn(NamedTuple):
    """Consecutive messages of one role. `call_offset` counts the calls in all earlier turns."""

    role: str
    text: str
    call_offset: int
    has_calls: bool
    has_results: bool


@dataclass(frozen=True)
class Transcript:
    """A request's content. `outputs` has the result of each of `calls`, or `None` if it has none.

    `turns` exclude the `prefill`. `media` describes each image, document and other opaque block.
    """

    system: str
    tools: dict[str, Tool]
    turns: tuple[TranscriptTurn, ...]
    calls: tuple[Call, ...]
    outputs: tuple[ToolOutput | None, ...]
    media: tuple[str, ...]
    thinking: tuple[JsonObject, ...]
    prefill: str
    settings: JsonObject

    @cached_property
    def user_texts(self) -> tuple[str, ...]:
        return tuple(turn.text for turn in self.turns if turn.role == "user")

    @property
    def first_user_text(self) -> str:
        return self.user_texts[0] if self.user_texts else ""

    @cached_property
    def call_keys(self) -> tuple[str, ...]:
        return tuple(map(format_call, self.calls))


def read_transcript(request: JsonObject, wrapped_ids: Collection[str] = ()) -> Transcript:
    """Read the native `request`. `wrapped_ids` are the calls whose results are `is_wrapped`."""
    conversation, _ = read_native_request(request)
    runs = groupby(conversation.turns, lambda turn: turn.role == "assistant")
    merged = [("assistant" if is_reply else "user", flatten_blocks(run)) for is_reply, run in runs]
    prefill = ""
    if find_prefill(conversation) and not any(isinstance(block, Call) for block in merged[-1][1]):
        prefill = _join_text(merged.pop()[1])
    turns, calls = [], list[Call]()
    outputs: dict[int, ToolOutput] = {}
    call_indexes: dict[str, int] = {}
    for role, blocks in merged:
        turn_calls = [block for block in blocks if isinstance(block, Call)]
        results = [block for block in blocks if isinstance(block, Result)]
        text = _join_text(blocks)
        turns.append(TranscriptTurn(role, text, len(calls), bool(turn_calls), bool(results)))
        for result in results:
            if (index := call_indexes.get(result.call_id)) is not None:
                outputs[index] = _read_output(result, is_wrapped=result.call_id in wrapped_ids)
        call_indexes = {call.id: index for index, call in enumerate(turn_calls, len(calls))}
        calls += turn_calls
    all_blocks = [*conversation.system, *flatten_blocks(conversation.turns)]
    opaque = [block.data for block in all_blocks if isinstance(block, OpaqueBlock)]
    return Transcript(
        system=_join_text(conversation.system),
        tools={tool.name: tool for tool in conversation.tools},
        turns=tuple(turns),
        calls=tuple(calls),
        outputs=tuple(map(outputs.get, range(len(calls)))),
        media=tuple(_describe_media(block) for block in opaque if not is_thinking(block)),
        thinking=tuple(filter(is_thinking, opaque)),
        prefill=prefill,
        settings=conversation.settings,
    )


def is_thinking(block: JsonObject) -> bool:
    return block.get("type") in THINKING_BLOCK_TYPES


def list_calls(content: Iterable[JsonObject]) -> list[Call]:
    """Return the calls among the native blocks `content`."""
    blocks = (block for block in content if block["type"] == "tool_use")
    return [Call(block.get("id", ""), block["name"], block["input"]) for block in blocks]


def join_reply_text(content: Iterable[JsonObject]) -> str:
    """Return the text of the native blocks `content`."""
    return "".join(block["text"] for block in content if block["type"] == "text")


def format_call(call: Call) -> str:
    """Return the tool and input of `call` as text, which is equal for equal calls."""
    return f"{call.name} {format_canonical_json(call.input)}"


def format_canonical_json(value: Json) -> str:
    """Serialize `value` with sorted keys, and 3.0 as 3, which JavaScript can't distinguish."""
    normalized = json.loads(json.dumps(value), parse_float=_parse_number)
    return json.dumps(normalized, sort_keys=True, ensure_ascii=False)


def compute_digest(value: Json) -> str:
    """Return the SHA-256 of the canonical JSON of `value`."""
    return sha256(format_canonical_json(value).encode("utf-8", "surrogatepass")).hexdigest()


def remove_whitespace(text: str) -> str:
    return "".join(text.split())


def _parse_number(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _join_text(blocks: Sequence[Block]) -> str:
    texts = (block.text.strip() for block in blocks if isinstance(block, Text))
    return "\n\n".join(filter(None, texts)).replace("\r\n", "\n")


def _read_output(result: Result, *, is_wrapped: bool) -> ToolOutput:
    content = result.content
    blocks = content if isinstance(content, tuple) else (Text(content or ""),)
    media = tuple(_describe_media(block.data) for block in blocks if isinstance(block, OpaqueBlock))
    is_error = result.is_error or result.extras.get("status") == "failed"
    return ToolOutput(_join_text(blocks), is_error, media, is_wrapped)


def _describe_media(block: JsonObject) -> str:
    """Return `block` as JSON or, if that is long, as its type and digest."""
    content = {
        key: value for key, value in block.items() if key != "cache_control" and value is not None
    }
    text = format_canonical_json(content)
    if len(text) <= _MAX_MEDIA_LENGTH:
        return text
    return f"{block.get('type')} with the digest {compute_digest(content)[:32]}"
