"""The identity of the conversation that a log line belongs to."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import msgspec

from migrate.bridge.translate.content import may_contain_legacy_block
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.request.turns import normalize_messages
from migrate.bridge.translate.request.validation import check_shape
from migrate.compare.records import hash_text
from migrate.compare.scoring import serialize_call
from migrate.model import Json
from migrate.text.patterns import compile_lazily

_TIMESTAMP = compile_lazily(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{2,4}|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?")
_NULL = msgspec.Raw(b"null")


class _RawLine(msgspec.Struct):
    """A request or an exchange, with its parts left as JSON text."""

    system: msgspec.Raw = _NULL
    tools: msgspec.Raw = _NULL
    messages: tuple[msgspec.Raw, ...] = ()
    request: _RawLine | None = None


_decode_line = msgspec.json.Decoder(_RawLine).decode


def hash_conversation(system: Json, tools: Sequence[Json] | None, first_content: Json) -> str:
    """Return the id of the conversation with `system`, `tools` and the first user turn."""
    return _hash_parts(_serialize_prompt(system, tools), first_content)


def peek_conversation(text: str) -> str | None:
    """Return the conversation id of the log line `text`, without parsing its later turns.

    Return `None` unless it is a Messages request that may have tools and starts with one user turn.
    """
    with suppress(ValueError, RecursionError, BridgeError):
        line = _decode_line(text)
        request = line.request or line
        messages = [msgspec.json.decode(message) for message in request.messages[:2]]
        check_shape({"messages": messages})
        turns = normalize_messages(messages)
        if turns and [turn["role"] for turn in turns] == ["user", "assistant"][: len(messages)]:
            prompt, may_have_tools = _parse_prompt(bytes(request.system), bytes(request.tools))
            if may_have_tools or may_contain_legacy_block(turns[0]["content"]):
                return _hash_parts(prompt, turns[0]["content"])
    return None


@lru_cache(maxsize=64)
def _parse_prompt(system_json: bytes, tools_json: bytes) -> tuple[str, bool]:
    """Return the serialized prompt, and whether it may define tools. Raises for a wrong type."""
    system, tools = json.loads(system_json), msgspec.json.decode(tools_json, type=list[Json] | None)
    check_shape({"system": system, "messages": []})
    return _serialize_prompt(system, tools), bool(tools) or may_contain_legacy_block(system)


def _serialize_prompt(system: Json, tools: Sequence[Json] | None) -> str:
    # Requests that differ only by a timestamp in the system prompt are one conversation.
    parts = [
        _TIMESTAMP.sub("", part) if isinstance(part, str) else part
        for part in normalize_content(system)
    ]
    return f"{json.dumps(parts)}, {json.dumps(strip_cache_control(tools))}"


def _hash_parts(serialized_prompt: str, first_content: Json) -> str:
    return hash_text(f"[{serialized_prompt}, {json.dumps(normalize_content(first_content))}]")


def normalize_content(content: Json) -> list[Json]:
    """Return `content` without the ids and `cache_control` keys, which vary between lines."""
    parts: list[Json] = []
    for block in content if isinstance(content, list) else [content or ""]:
        if not isinstance(block, dict) or block.get("type") == "text":
            parts.append(str(block.get("text", "") if isinstance(block, dict) else block).strip())
        elif block.get("type") == "tool_use":
            parts.append(serialize_call((block.get("name", ""), block.get("input", {}))))
        elif block.get("type") == "tool_result":
            parts.append([bool(block.get("is_error")), normalize_content(block.get("content"))])
        else:
            parts += strip_cache_control([block])
    return parts


def strip_cache_control(objects: Sequence[Json] | None) -> list[Json]:
    return [
        {key: member for key, member in item.items() if key != "cache_control"}
        if isinstance(item, dict)
        else item
        for item in objects or ()
    ]
