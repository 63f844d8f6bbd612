"""Validate a request body, and classify it as native or legacy."""

from migrate.bridge.translate.content import may_contain_legacy_block
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.events import get_bedrock_fields
from migrate.bridge.translate.request.completions import is_completion
from migrate.conversion import read_source
from migrate.findings import quote
from migrate.findings.catalog import input_rules
from migrate.findings.positions import DataPath
from migrate.model import Json, JsonObject
from migrate.native import read as native_reading
from migrate.native.settings import SAMPLING_KEYS

# Calls are excluded, since a native model may leak one into the history.
_LEGACY_USE_KINDS = ("definition", "instructions", "result")
# The keys that the Messages API accepted before it had native tools.
_LEGACY_REQUEST_KEYS = frozenset(
    {"model", "system", "messages", "max_tokens", "stop_sequences", "stream", "metadata"}
    | {"anthropic_version", *SAMPLING_KEYS}
)
_LEGACY_BLOCK_KEYS = {"text": {"type", "text"}, "image": {"type", "source"}}
_LEGACY_ROLES = ("user", "assistant")


def check_shape(body: JsonObject) -> None:
    """Raise `BridgeError` unless the system, messages and stops of `body` match `wire.Request`."""
    stops = body.get("stop_sequences") or []
    if not isinstance(stops, list) or not all(isinstance(stop, str) for stop in stops):
        raise _create_shape_error(
            "stop_sequences", f"must be a list of strings, got {quote(repr(stops))}"
        )
    messages = [] if is_completion(body) else body.get("messages")
    if not isinstance(messages, list):
        raise _create_shape_error("messages", f"must be a list, got {quote(repr(messages))}")
    if _is_content(body.get("system")) and all(map(_is_message, messages)):
        return
    parts = {"system": body.get("system"), "messages": messages}
    if problems := native_reading.read_native_request(parts)[1]:
        raise BridgeError(problems)
    raise _create_shape_error(
        "messages", "must be objects with a string role and string or block content"
    )


def _is_message(message: Json) -> bool:
    has_role = isinstance(message, dict) and isinstance(message.get("role"), str)
    return has_role and _is_content(message.get("content"))


def _is_content(content: Json) -> bool:
    if isinstance(content, list):
        return all(map(_is_block, content))
    return content is None or isinstance(content, str)


def _is_block(block: Json) -> bool:
    has_type = isinstance(block, dict) and isinstance(block.get("type"), str)
    return has_type and (block["type"] != "text" or isinstance(block.get("text"), str))


def _create_shape_error(key: str, requirement: str) -> BridgeError:
    remedy = "Give it the shape that the API takes."
    return BridgeError(
        input_rules.MALFORMED_REQUEST.create_problem(
            DataPath((key,)), f"{key} {requirement}", remedy
        )
    )


def is_native(body: JsonObject) -> bool:
    """Return whether `body` has no legacy block, and has a feature that the legacy API lacked."""
    contents = [body.get("system"), *(message.get("content") for message in body["messages"])]
    has_new_feature = (
        body.get("max_tokens") == 0
        or _get_used_keys(body) - _LEGACY_REQUEST_KEYS - get_bedrock_fields(body).keys()
        or any(message["role"] not in _LEGACY_ROLES for message in body["messages"])
        or any(
            _is_new_block(block) for item in contents if isinstance(item, list) for block in item
        )
    )
    if not has_new_feature:
        return False
    if not any(map(may_contain_legacy_block, contents)):
        return True
    kinds = _LEGACY_USE_KINDS if body.get("tools") else (*_LEGACY_USE_KINDS, "call")
    return not any(use.kind in kinds for use in read_source(body).occurrences)


def _get_used_keys(fields: JsonObject) -> set[str]:
    """Return the keys of `fields`, except those that a client sends as null or empty when unset."""
    return {key for key, value in fields.items() if value not in (None, "", [], {})}


def _is_new_block(block: JsonObject) -> bool:
    source = block.get("source")
    if isinstance(source, dict) and source.get("type") != "base64":
        return True
    return not _get_used_keys(block) <= _LEGACY_BLOCK_KEYS.get(block["type"], set())
