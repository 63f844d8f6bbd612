"""Detection of the API that a request targets, since other vendors use the same keys."""

from enum import Enum, auto

from migrate.findings import Problem
from migrate.legacy.read.result import ReadResult
from migrate.lint.rules.tools import find_function_tools
from migrate.model import Call, Conversation, Json, Result, Tool, flatten_blocks
from migrate.native.forms import detect_form, detect_vendor, is_claude
from migrate.native.read import read_tools

# Gateways take Chat Completions requests for Claude, and put a prefix before its id.
_GATEWAY_MARKER = "/claude"


class TargetApi(Enum):
    CLAUDE = auto()
    OTHER = auto()
    UNKNOWN = auto()


def detect_target_api(source: Json, read_result: ReadResult) -> TargetApi:
    """Infer the target API of `source` from its tool use, its model and its shape."""
    conversation = read_result.conversation
    if read_result.vendor:
        return TargetApi.OTHER
    if read_result.occurrences or _has_tool_use(conversation) or detect_form(source) == "response":
        return TargetApi.CLAUDE
    model, turns = conversation.settings.get("model"), conversation.turns
    if is_claude_request(source):
        return TargetApi.CLAUDE
    is_other_model = isinstance(model, str) and (not is_claude(model) or _GATEWAY_MARKER in model)
    if is_other_model or (turns and turns[0].role == "system"):
        return TargetApi.OTHER
    if any(_is_intended_for_claude(tool, has_turns=bool(turns)) for tool in conversation.tools):
        return TargetApi.CLAUDE
    is_from_mcp = any("inputSchema" in tool.extras for tool in conversation.tools)
    return TargetApi.OTHER if is_from_mcp else TargetApi.UNKNOWN


def _has_tool_use(conversation: Conversation) -> bool:
    """Return whether `conversation` has a call, a result or a named tool with a schema."""
    if any(tool.name and isinstance(tool.schema, dict) for tool in conversation.tools):
        return True
    return any(isinstance(block, (Call, Result)) for block in flatten_blocks(conversation.turns))


def is_claude_request(source: Json) -> bool:
    """Return whether `source` has messages, and a Claude model or `anthropic_version`."""
    if not isinstance(source, dict) or not isinstance(source.get("messages"), list):
        return False
    model = source["model"] if isinstance(source.get("model"), str) else ""
    return ("anthropic_version" in source or is_claude(model)) and _GATEWAY_MARKER not in model


def _is_intended_for_claude(tool: Tool, *, has_turns: bool) -> bool:
    """Return whether `tool` is a Claude tool that lacks its schema, and not other data."""
    if not tool.name or tool.extras.get("type"):
        return False
    return has_turns or tool.extras.keys() == {"inputSchema"}


def find_chat_completions_tools(source: Json) -> list[Problem]:
    """Report `function` tools in what is otherwise a Messages request."""
    if not isinstance(source, dict) or not str(source.get("model")).startswith("claude-"):
        return []
    if "max_tokens" not in source or detect_vendor(
        {key: value for key, value in source.items() if key != "tools"}
    ):
        return []
    return list(find_function_tools(read_tools(source)[0]))
