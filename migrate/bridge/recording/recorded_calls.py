"""Restore the arguments of a recorded native call from its XML rendering.

XML loses types and nesting: `[{"sku": "A1"}]` may read back as `["<sku>A1</sku>"]`. A recording has
the model's own call beside the reply, but later requests repeat only the XML.
"""

import json
from collections.abc import Sequence

from migrate.model import JsonObject
from migrate.text.patterns import compile_lazily

_SPACE_BETWEEN_TAGS = compile_lazily(
    r"(?<=>)(?:\\[nrt]| )+(?=<)"
)  # As it is spelled in a JSON string.


class RecordedCalls:
    """Maps a call as it is parsed from XML to the arguments that the model last gave for it."""

    def __init__(self) -> None:
        self._inputs: dict[str, JsonObject] = {}

    def add_reply(self, parsed: Sequence[JsonObject], native: Sequence[JsonObject]) -> None:
        """Pair the calls among the blocks `parsed` from a reply's XML with its `native` ones."""
        for call, original in zip(_select_calls(parsed), _select_calls(native), strict=False):
            if call["name"] == original["name"]:
                self._inputs[_create_key(call["name"], call["input"])] = original["input"]

    def restore_input(self, name: str, arguments: JsonObject) -> JsonObject:
        """Return the model's arguments for the call of `name` that parses as `arguments`."""
        if not self._inputs:
            return arguments
        return self._inputs.get(_create_key(name, arguments), arguments)

    def restore_messages(self, messages: list[JsonObject]) -> list[JsonObject]:
        """Return the converted `messages` with the model's arguments in each recorded call."""
        return [
            message | {"content": [self._restore_block(block) for block in message["content"]]}
            if self._inputs and isinstance(message["content"], list)
            else message
            for message in messages
        ]

    def _restore_block(self, block: JsonObject) -> JsonObject:
        match block:
            case {"type": "tool_use", "name": str(name), "input": dict(arguments)}:
                return block | {"input": self.restore_input(name, arguments)}
        return block


def _select_calls(blocks: Sequence[JsonObject]) -> list[JsonObject]:
    return [block for block in blocks if block["type"] == "tool_use"]


def _create_key(name: str, arguments: JsonObject) -> str:
    return _SPACE_BETWEEN_TAGS.sub("", json.dumps([name, arguments], sort_keys=True))
