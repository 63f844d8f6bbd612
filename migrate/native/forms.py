"""Detect whether a JSON value is a request or a part of one, and for which vendor's API."""

from typing import Literal

from migrate.model import Json, JsonObject
from migrate.text.patterns import compile_lazily

type Form = Literal[
    "request", "response", "tool", "tools", "message", "messages", "block", "blocks"
]
type Vendor = Literal["Chat Completions", "Converse", "Gemini"]

THINKING_BLOCK_TYPES = ("thinking", "redacted_thinking")

REQUEST_KEYS = frozenset({"system", "tools", "messages"})

_PLURALS: dict[Form | None, Form] = {"tool": "tools", "message": "messages", "block": "blocks"}
_GENERATION_KEYS = frozenset({"model", "max_tokens", "stop_sequences"})
_DISTINCTIVE_KEYS = REQUEST_KEYS | {"input_schema", "contents", "role", "prompt"}
_ANTHROPIC_KEYS = frozenset({"stop_sequences", "anthropic_version", "max_tokens_to_sample"})
_REQUEST_EVIDENCE_KEYS = frozenset(
    {"max_tokens", "max_tokens_to_sample", "anthropic_version", "system"}
)
_MESSAGE_KEYS = ("role", "content")
_CONVERSE_KEYS = frozenset({"inferenceConfig", "toolConfig", "additionalModelRequestFields"})
_CONVERSE_BLOCKS = frozenset({"text", "toolUse", "toolResult", "cachePoint", "reasoningContent"})
_CHAT_KEYS = frozenset({"stop", "max_completion_tokens", "functions", "function_call"})
_CHAT_ROLES = ("tool", "function", "developer")
_CLAUDE = compile_lazily(r"(?i)(?<![a-z0-9])claude(?![a-z])")
_OTHER_MODEL = compile_lazily(
    r"(?i)\b(?:gpt|chatgpt|o\d\b|gemini|gemma|llama|mi[sx]tral|qwen|deepseek|command-r|grok)"
)


def detect_form(source: Json) -> Form | None:
    """Return which part of a request `source` is, or `None` if it is none."""
    if isinstance(source, list):
        forms = (detect_form(item) for item in source if isinstance(item, dict))
        return next((_PLURALS[form] for form in forms if form in _PLURALS), None)
    if not isinstance(source, dict):
        return None
    has_prompt = isinstance(source.get("prompt"), str)
    if has_prompt or not REQUEST_KEYS.isdisjoint(source) or _is_gemini(source):
        return "request"
    if "role" in source:
        return "response" if source.get("type") == "message" else "message"
    if source.get("type") in ("tool_use", "tool_result"):
        return "block"
    # A legacy builder's input, or a tool in MCP's form, which `check` must report.
    resembles_tool = isinstance(source.get("parameters"), list) or "inputSchema" in source
    return "tool" if "input_schema" in source or (resembles_tool and "name" in source) else None


def is_api_part(value: Json) -> bool:
    """Return whether `value` is a request or a part of one, not data that shares a key."""
    if isinstance(value, list):
        return bool(value) and (_is_message(value[0]) or any(map(_is_tool, value)))
    if not isinstance(value, dict) or _DISTINCTIVE_KEYS.isdisjoint(value):
        return False
    if _is_tool(value) or _is_gemini(value):
        return True
    if value.get("type") == "message" and _is_message(value):
        return True
    if isinstance(value.get("prompt"), str) and "max_tokens_to_sample" in value:
        return True
    lists = [value[key] for key in ("messages", "tools") if key in value]
    if "system" in value and not any(lists):
        return not _GENERATION_KEYS.isdisjoint(value)
    return any(isinstance(items, list) and is_api_part(items) for items in lists)


def is_certain_request(value: Json) -> bool:
    """Return whether `value` is an API request, and not another program's chat template."""
    if not isinstance(value, dict):
        return False
    if "messages" not in value:
        return "prompt" in value and "max_tokens_to_sample" in value
    return not _REQUEST_EVIDENCE_KEYS.isdisjoint(value) and not list_foreign_message_keys(value)


def list_foreign_message_keys(value: Json) -> list[str]:
    """Return the keys that the API lacks, from the messages of the request or list `value`."""
    messages = _filter_objects(value.get("messages") if isinstance(value, dict) else value)
    if detect_form(messages) != "messages":
        return []
    return [key for message in messages for key in message if key not in _MESSAGE_KEYS]


def detect_vendor(source: Json) -> Vendor | None:
    """Return the API that the request or messages `source` target, or `None` for Anthropic's."""
    body = {"messages": source} if isinstance(source, list) else source
    if not isinstance(body, dict):
        return None
    if _is_gemini(body):
        return "Gemini"
    messages = _filter_objects(body.get("messages"))
    if _is_converse(body, messages):
        return "Converse"
    # A Messages request with a stray Chat Completions key is still a Messages request.
    is_chat = _is_chat(body, messages) and not any(
        map(_is_tool, _filter_objects(body.get("tools")))
    )
    return "Chat Completions" if is_chat and _ANTHROPIC_KEYS.isdisjoint(body) else None


def is_claude(model_id: str) -> bool:
    """Return whether `model_id` names a Claude model, known or not."""
    return _CLAUDE.search(model_id) is not None


def _is_gemini(body: JsonObject) -> bool:
    return "contents" in body and any("parts" in turn for turn in _filter_objects(body["contents"]))


def _is_converse(body: JsonObject, messages: list[JsonObject]) -> bool:
    if not _CONVERSE_KEYS.isdisjoint(body):
        return True
    # A Converse block has no `type`: its only key identifies it.
    blocks = _filter_objects(messages[0].get("content") if messages else body.get("system"))
    is_untyped = bool(blocks) and all(block.keys() <= _CONVERSE_BLOCKS for block in blocks)
    return is_untyped and _ANTHROPIC_KEYS.isdisjoint(body) and "model" not in body


def _is_chat(body: JsonObject, messages: list[JsonObject]) -> bool:
    if not _CHAT_KEYS.isdisjoint(body) or any(
        "function" in tool for tool in _filter_objects(body.get("tools"))
    ):
        return True
    for message in messages:
        if "tool_calls" in message or message.get("role") in _CHAT_ROLES:
            return True
    model = body.get("model")
    # Gateways serve other models through the Messages API, where `system` is beside `messages`.
    is_messages_body = "system" in body and "messages" in body
    return not is_messages_body and isinstance(model, str) and bool(_OTHER_MODEL.search(model))


def _filter_objects(value: Json) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _is_message(value: Json) -> bool:
    return isinstance(value, dict) and "role" in value and "content" in value


def _is_tool(value: Json) -> bool:
    is_named = isinstance(value, dict) and isinstance(value.get("name"), str)
    return is_named and isinstance(value.get("input_schema"), dict)
