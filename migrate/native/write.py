"""Serialize the model as a Messages request."""

from collections.abc import Sequence

from migrate.model import Block, Call, Conversation, Json, JsonObject, Result, Text, Tool, Turn


def write_native_request(conversation: Conversation) -> JsonObject:
    """Return `conversation` as a request, without its empty parts."""
    request = dict(conversation.settings)
    if conversation.system:
        request["system"] = _write_content(conversation.system)
    if conversation.tools:
        request["tools"] = [write_tool(tool) for tool in conversation.tools]
    if conversation.turns:
        request["messages"] = [write_turn(turn) for turn in conversation.turns]
    return request


def write_tool(tool: Tool) -> JsonObject:
    data: JsonObject = {"name": tool.name} if tool.name else {}
    if tool.description is not None:
        data["description"] = tool.description
    if tool.schema is not None:
        data["input_schema"] = tool.schema
    return data | tool.extras if tool.extras else data


def write_turn(turn: Turn) -> JsonObject:
    message = {"role": turn.role, "content": _write_content(turn.blocks)}
    return message | turn.extras if turn.extras else message


def write_block(block: Block) -> JsonObject:
    data: JsonObject
    if isinstance(block, Text):
        data = {"type": "text", "text": block.text}
    elif isinstance(block, Call):
        data = {"type": "tool_use", "id": block.id, "name": block.name, "input": block.input}
    elif isinstance(block, Result):
        data = _write_result(block)
    else:
        return block.data
    return data | block.extras if block.extras else data


def _write_content(blocks: Sequence[Block]) -> Json:
    if len(blocks) != 1:
        return [write_block(block) for block in blocks]
    [block] = blocks
    return block.text if type(block) is Text and block.bare else [write_block(block)]


def _write_result(result: Result) -> JsonObject:
    data: JsonObject = {"type": "tool_result", "tool_use_id": result.call_id}
    if isinstance(result.content, str):
        data["content"] = result.content
    elif result.content is not None:
        data["content"] = [write_block(part) for part in result.content]
    if result.is_error and "status" not in result.extras:
        data["is_error"] = True
    return data
