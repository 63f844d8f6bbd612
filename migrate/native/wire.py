"""Static types for the JSON of the Messages and Text Completions APIs.

Each type lists only the keys that this package uses; any other key is passed through. The API adds
types of block and event, so each family is one `TypedDict` with optional keys, not a closed union.
"""

from typing import Required, TypedDict

from migrate.model import JsonObject


class ContentBlock(TypedDict, total=False):
    type: Required[str]
    text: str
    id: str
    name: str
    input: JsonObject
    tool_use_id: str
    content: Content
    is_error: bool


type Content = str | list[ContentBlock]


class Message(TypedDict):
    role: str
    content: Content


class ToolDefinition(TypedDict, total=False):
    name: str
    description: str
    input_schema: JsonObject


class ToolChoice(TypedDict, total=False):
    type: str
    name: str
    disable_parallel_tool_use: bool


class Request(TypedDict, total=False):
    model: str
    anthropic_version: str
    system: Content
    tools: list[ToolDefinition]
    tool_choice: ToolChoice
    messages: list[Message]
    max_tokens: int
    stop_sequences: list[str]


class Reply(TypedDict, total=False):
    """A Messages reply, or a Text Completions reply, which has `completion` and `stop`."""

    id: str
    type: str
    role: str
    model: str
    content: list[ContentBlock]
    stop_reason: str | None
    stop_sequence: str | None
    stop_details: dict[str, str] | None
    usage: dict[str, int]
    completion: str
    stop: str | None


class Delta(Reply, total=False):
    """A fragment of a content block, or the keys of a reply that `message_delta` sets."""

    text: str


class StreamEvent(Reply, total=False):
    """The `data` of a server-sent event, or a Bedrock chunk. A completion's events are replies."""

    index: int
    message: Reply
    content_block: ContentBlock
    delta: Delta
