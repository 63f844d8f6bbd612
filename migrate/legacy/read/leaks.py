"""Detect a stored reply of a native model. A call in its text has leaked, and is not legacy use."""

from migrate.legacy.dialect import CALL, CALLS, NAMESPACE, RESULTS
from migrate.legacy.read.result import ReadResult
from migrate.model import Conversation, Json, Text, flatten_blocks
from migrate.native.forms import detect_form
from migrate.text.patterns import compile_lazily

_BARE_CALL = compile_lazily(rf"<{NAMESPACE}{CALL.pattern}\s+name=")
_WRAPPER = compile_lazily((CALLS | RESULTS).open_pattern)


def is_native_request(read_result: ReadResult) -> bool:
    """Return whether `read_result` is a request with native tools, whose reply is native too."""
    conversation = read_result.conversation
    return bool(conversation.tools and conversation.turns) and not read_result.is_legacy


def is_native_response(source: Json, response: Conversation) -> bool:
    """Return whether `source`, parsed as `response`, stops for `tool_use` or after a bare call."""
    stop_reason = source.get("stop_reason") if detect_form(source) == "response" else None
    if stop_reason != "end_turn":
        return bool(stop_reason == "tool_use")
    text = "".join(
        block.text for block in flatten_blocks(response.turns) if isinstance(block, Text)
    )
    return bool(_BARE_CALL.search(text)) and not _WRAPPER.search(text)
