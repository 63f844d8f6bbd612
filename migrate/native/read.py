"""Parse a Messages request, or a part of one, into the model.

Only the structure is validated. Values that the API would reject are kept for the lint rules.
"""

from collections.abc import Iterator

from migrate.findings import Problem
from migrate.findings.catalog import input_rules
from migrate.findings.positions import DataPath, JsonPath
from migrate.model import (
    NO_EXTRAS,
    Block,
    Call,
    Conversation,
    Json,
    JsonObject,
    OpaqueBlock,
    Result,
    Text,
    Tool,
    Turn,
)
from migrate.native.forms import REQUEST_KEYS, detect_form

_TOOL_KEYS = frozenset({"name", "description", "input_schema"})
_MESSAGE_KEYS = frozenset({"role", "content"})
_TEXT_KEYS = frozenset({"type", "text"})
_CALL_KEYS = frozenset({"type", "id", "name", "input"})
_RESULT_KEYS = frozenset({"type", "tool_use_id", "content"})


def read_native_request(source: Json) -> tuple[Conversation, list[Problem]]:
    """Parse `source`, in any `Form`. Return the conversation and its structural errors."""
    reader = _Reader()
    return reader.read_conversation(source), reader.problems


def read_tools(tools: Json) -> tuple[tuple[Tool, ...], list[Problem]]:
    """Parse the tools of `tools`, which is a list, a request or one definition."""
    reader = _Reader()
    if isinstance(tools, list):
        return reader.read_tools(tools, ()), reader.problems
    return reader.read_conversation(tools).tools, reader.problems


def _extract_extras(data: JsonObject, known_keys: frozenset[str]) -> JsonObject:
    if known_keys.issuperset(data):
        return NO_EXTRAS
    return {key: value for key, value in data.items() if key not in known_keys}


class _Reader:
    def __init__(self) -> None:
        self.problems: list[Problem] = []

    def read_conversation(self, source: Json) -> Conversation:
        match detect_form(source):
            case "request":
                return Conversation(
                    self.read_content(source.get("system"), ("system",)),
                    self.read_tools(source.get("tools"), ("tools",)),
                    self.read_turns(source.get("messages"), ("messages",)),
                    _extract_extras(source, REQUEST_KEYS),
                )
            case "tools":
                return Conversation(tools=self.read_tools(source, ()))
            case "tool":
                return Conversation(tools=(self.read_tool(source, ()),))
            case "messages":
                return Conversation(turns=self.read_turns(source, ()))
            case "message":
                return Conversation(turns=(self.read_turn(source, ()),))
            case "response":
                # Its id, usage and stop reason describe the reply, and are no part of a request.
                return Conversation(turns=(self.read_turn(source, ())._replace(extras=NO_EXTRAS),))
            case "blocks":
                return self.wrap_blocks(self.read_content(source, ()))
            case "block":
                return self.wrap_blocks((self.read_block(source, ()),))
        if source not in ({}, []):
            expected = "a request, a response, or one or a list of tools or messages"
            self.report_type_error((), expected)
        return Conversation()

    def wrap_blocks(self, blocks: tuple[Block, ...]) -> Conversation:
        role = "user" if any(isinstance(block, Result) for block in blocks) else "assistant"
        return Conversation(turns=(Turn(role, blocks),))

    def read_tools(self, tools: Json, path: JsonPath) -> tuple[Tool, ...]:
        return tuple(
            [self.read_tool(tool, tool_path) for tool, tool_path in self.iter_objects(tools, path)]
        )

    def read_tool(self, tool: JsonObject, path: JsonPath) -> Tool:
        # Toolsets have no name, so only a tool with a schema must have one.
        is_nameless = "name" not in tool and "type" in tool and "input_schema" not in tool
        has_description = tool.get("description") is not None
        return Tool(
            "" if is_nameless else self.read_string(tool, "name", path),
            self.read_string(tool, "description", path) if has_description else None,
            tool.get("input_schema"),
            _extract_extras(tool, _TOOL_KEYS),
            DataPath(path),
        )

    def read_turns(self, messages: Json, path: JsonPath) -> tuple[Turn, ...]:
        return tuple(
            [
                self.read_turn(message, turn_path)
                for message, turn_path in self.iter_objects(messages, path)
            ]
        )

    def read_turn(self, message: JsonObject, path: JsonPath) -> Turn:
        role, content = message.get("role"), message.get("content")
        if type(role) is str and type(content) is str and len(message) == 2:  # Fast path.
            text = Text(content, span=DataPath((*path, "content")))
            return Turn(role, (text,), NO_EXTRAS, DataPath(path))
        role = self.read_string(message, "role", path)
        blocks = self.read_content(content, (*path, "content"))
        return Turn(role, blocks, _extract_extras(message, _MESSAGE_KEYS), DataPath(path))

    def read_content(self, content: Json, path: JsonPath) -> tuple[Block, ...]:
        if isinstance(content, str):
            return (Text(content, span=DataPath(path)),)
        blocks = self.iter_objects(content, path, "a string or a list of blocks")
        return tuple([self.read_block(block, block_path) for block, block_path in blocks])

    def read_block(self, block: JsonObject, path: JsonPath) -> Block:
        span = DataPath(path)
        match self.read_string(block, "type", path):
            case "text":
                text, extras = (
                    self.read_string(block, "text", path),
                    _extract_extras(block, _TEXT_KEYS),
                )
                return Text(text, bare=False, extras=extras, span=span.child("text"))
            case "tool_use":
                arguments = block.get("input")
                if not isinstance(arguments, dict):
                    self.report_type_error((*path, "input"), "an object of arguments")
                    arguments = {}
                call_id, name = (
                    self.read_string(block, "id", path),
                    self.read_string(block, "name", path),
                )
                return Call(call_id, name, arguments, _extract_extras(block, _CALL_KEYS), span)
            case "tool_result":
                return Result(
                    "",
                    self.read_output(block.get("content"), (*path, "content")),
                    bool(block.get("is_error")) or block.get("status") == "failed",
                    self.read_string(block, "tool_use_id", path),
                    _extract_extras(block, _RESULT_KEYS),
                    span,
                )
        return OpaqueBlock(block, span)

    def read_output(
        self, content: Json, path: JsonPath
    ) -> str | tuple[Text | OpaqueBlock, ...] | None:
        if content is None or isinstance(content, str):
            return content
        items = content if isinstance(content, list) else [None]
        if not all(isinstance(part, dict) and "type" in part for part in items):
            cause = "this result's content is neither a string nor a list of content blocks"
            remedy = "Turn the tool's output into text, such as with str or json.dumps."
            self.problems.append(
                input_rules.MALFORMED_REQUEST.create_problem(DataPath(path), cause, remedy)
            )
            return ()
        parts = []
        for block in self.read_content(content, path):
            if isinstance(block, (Text, OpaqueBlock)):
                parts.append(block)
            else:
                self.report_type_error(block.span.path, "text, an image or a document")
        return tuple(parts)

    def iter_objects(
        self, items: Json, path: JsonPath, expected: str = "a list"
    ) -> Iterator[tuple[JsonObject, JsonPath]]:
        if not isinstance(items, list):
            if items is not None:
                self.report_type_error(path, expected)
            return
        for index, item in enumerate(items):
            if isinstance(item, dict):
                yield item, (*path, index)
            else:
                self.report_type_error((*path, index), "an object")

    def read_string(self, data: JsonObject, key: str, path: JsonPath) -> str:
        value = data.get(key)
        if isinstance(value, str):
            return value
        self.report_type_error((*path, key), "a string")
        return ""

    def report_type_error(self, path: JsonPath, expected: str) -> None:
        location = ".".join(map(str, path)) or "the input"
        cause = f"{location} is not {expected}"
        remedy = "Give it the shape that the Messages API takes."
        self.problems.append(
            input_rules.MALFORMED_REQUEST.create_problem(DataPath(path), cause, remedy)
        )
