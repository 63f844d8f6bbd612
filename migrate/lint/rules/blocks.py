"""Checks of single blocks: their fields, images, thinking and citations."""

from collections.abc import Iterator

from migrate.findings import Problem, find_closest_match, quote
from migrate.findings.catalog.message_rules import INVALID_BLOCK, UNKNOWN_FIELD
from migrate.findings.positions import DataPath, Position
from migrate.lint.context import CheckContext, filter_blocks
from migrate.lint.registry import Scope, register_check
from migrate.lint.rules.fields import find_unknown_fields
from migrate.model import Block, Call, JsonObject, OpaqueBlock, Result, Text
from migrate.native.forms import THINKING_BLOCK_TYPES, detect_form
from migrate.text.patterns import compile_lazily

# The fields of each block besides `type`, as the SDK lists them.
_BLOCK_FIELDS = {
    "text": {"text", "citations", "cache_control"},
    "tool_use": {"id", "name", "input", "caller", "toolset_name", "cache_control"},
    "tool_result": {
        *("tool_use_id", "content", "is_error", "status", "toolset_name", "cache_control"),
    },
    "image": {"source", "transformations", "cache_control"},
    "document": {"source", "title", "context", "citations", "cache_control"},
    "search_result": {"source", "title", "content", "citations", "cache_control"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
    "server_tool_use": {"id", "name", "input", "caller", "cache_control"},
    "tool_reference": {"tool_name", "cache_control"},
    "container_upload": {"file_id", "cache_control"},
}
_MESSAGE_FIELDS = {"role", "content", "output_config", "clear_at"}
# Betas add types of block, so only typos and those of other APIs are known to be wrong.
_OTHER_APIS_TYPES = (
    *("image_url", "input_audio", "input_image", "input_text", "output_text"),
    *("json", "tool_call", "function_call", "function_call_output"),
)
_STREAM_EVENT = compile_lazily(
    r"\w+_delta|(?:message|content_block)_(?:start|stop)|ping|error|input_json"
)
_TYPE_NAMES = {Text: "text", Call: "tool_use", Result: "tool_result"}
_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


def get_extra_fields(block: Block) -> JsonObject:
    """Return the fields of `block` that the model has no attribute for."""
    return block.data if isinstance(block, OpaqueBlock) else block.extras


def get_block_position(block: Block) -> Position:
    """Return the position of `block` itself. The span of a `Text` is that of its string."""
    is_text_block = isinstance(block, Text) and isinstance(block.span, DataPath) and not block.bare
    return DataPath(block.span.path[:-1]) if is_text_block else block.span


@register_check(UNKNOWN_FIELD, Scope.BLOCKS)
def check_unknown_block_field(context: CheckContext) -> Iterator[Problem]:
    for block in context.blocks if detect_form(context.source) != "response" else ():
        if not (fields := get_extra_fields(block)):
            continue
        kind = _TYPE_NAMES.get(type(block)) or str(fields.get("type"))
        if kind in _BLOCK_FIELDS:
            span = get_block_position(block)
            yield from find_unknown_fields(fields, _BLOCK_FIELDS[kind], span, f"a {kind} block")
        elif kind in _OTHER_APIS_TYPES:
            cause = f"the block type {quote(kind)} belongs to another API"
            remedy = "Use one of the Messages API's blocks."
            yield UNKNOWN_FIELD.create_problem(block.span.child("type"), cause, remedy)
        elif intended := _find_intended_type(kind):
            cause = f"the API has no block type {quote(kind)}"
            yield UNKNOWN_FIELD.create_problem(
                block.span.child("type"), cause, f"Did you mean {intended!r}?"
            )


def _find_intended_type(kind: str) -> str | None:
    """Return the known type that `kind` misspells, ignoring beta types with a prefix."""
    if kind.endswith(tuple(f"_{known}" for known in _BLOCK_FIELDS)):
        return None
    return find_closest_match(kind.lower(), _BLOCK_FIELDS, 0.85)


@register_check(UNKNOWN_FIELD, Scope.BLOCKS)
def check_unknown_message_field(context: CheckContext) -> Iterator[Problem]:
    # A stored history may have custom fields, which are removed before it is sent.
    for turn in context.read_result.conversation.turns if context.is_sendable else ():
        yield from find_unknown_fields(turn.extras, _MESSAGE_FIELDS, turn.span, "a message")


@register_check(INVALID_BLOCK, Scope.BLOCKS)
def check_invalid_block(context: CheckContext) -> Iterator[Problem]:
    for block in context.other_blocks:
        kind, source = block.data.get("type"), block.data.get("source")
        if isinstance(kind, str) and _STREAM_EVENT.fullmatch(kind):
            cause = f"{quote(kind)} is the type of a stream event, not of a content block"
            remedy = "Store the message that the events add up to, such as get_final_message()."
            yield INVALID_BLOCK.create_problem(block.span.child("type"), cause, remedy)
        if kind == "thinking" and not block.data.get("signature"):
            cause = "this thinking block has no signature"
            remedy = "Send it back exactly as it came, or leave all thinking out."
            yield INVALID_BLOCK.create_problem(block.span.child("signature"), cause, remedy)
        if kind != "image" or not isinstance(source, dict) or "data" not in source:
            continue
        if (media_type := source.get("media_type")) not in _IMAGE_TYPES:
            cause = f"the API takes no image of the type {quote(str(media_type))}"
            remedy = f"Use one of {', '.join(_IMAGE_TYPES)}."
            yield INVALID_BLOCK.create_problem(
                block.span.child("source", "media_type"), cause, remedy
            )


@register_check(INVALID_BLOCK, Scope.BLOCKS)
def check_trailing_thinking(context: CheckContext) -> Iterator[Problem]:
    is_history = context.other_blocks and detect_form(context.source) in ("request", "messages")
    for turn in context.turns if is_history else ():
        last = turn.blocks[-1] if turn.role == "assistant" and turn.blocks else None
        if isinstance(last, OpaqueBlock) and last.data.get("type") in THINKING_BLOCK_TYPES:
            cause = "this assistant message ends with a thinking block"
            yield INVALID_BLOCK.create_problem(last.span, cause, "Leave the unfinished reply out.")


@register_check(INVALID_BLOCK, Scope.BLOCKS)
def check_user_citations(context: CheckContext) -> Iterator[Problem]:
    if not any(text.extras for text in context.texts):
        return
    for turn in context.turns:
        for text in filter_blocks(Text, turn) if turn.role == "user" else ():
            if text.extras.get("citations"):
                span = get_block_position(text).child("citations")
                yield INVALID_BLOCK.create_problem(
                    span, "text in a user turn has citations", "Remove them."
                )
