"""The input of every check: a source, its read result, and views derived from them."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from migrate.findings.positions import ROOT_PATH, DataPath
from migrate.json_values.values import collect_strings
from migrate.legacy.read.result import ReadResult
from migrate.model import (
    Block,
    Call,
    Conversation,
    Json,
    OpaqueBlock,
    Result,
    Text,
    Tool,
    Turn,
    merge_turns,
)
from migrate.native.settings import find_requested_model

_SENDABLE_KEYS = frozenset({"model", "max_tokens", "anthropic_version"})


class TurnPair(NamedTuple):
    """Two adjacent turns, with the `calls` of the first and the `results` of the second."""

    previous_turn: Turn
    turn: Turn
    calls: list[Call]
    results: list[Result]


class CheckContext:
    """A source and its native conversation, with the blocks partitioned by type.

    `tools` are the definitions to check. `is_sendable` distinguishes a request from a transcript or
    a tool list. `is_embedded` means that a string or an expression in a file contains the source,
    and `has_outer_stop_sequence` that this file has the legacy stop sequence. `is_converted` means
    that the output of converting a legacy source is checked.
    """

    def __init__(
        self,
        source: Json,
        read_result: ReadResult,
        tools: Sequence[Tool] = (),
        *,
        is_embedded: bool = False,
        has_outer_stop_sequence: bool = False,
        is_converted: bool = False,
    ) -> None:
        conversation = read_result.conversation
        self.source, self.read_result, self.tools = source, read_result, tools
        self.is_embedded, self.is_converted = is_embedded, is_converted
        self.has_outer_stop_sequence = has_outer_stop_sequence
        self.tools_with_extras = [tool for tool in tools if tool.extras]
        self.custom_tools = list(filter(_is_custom, tools)) if self.tools_with_extras else tools
        self.tools_with_schemas = [
            tool for tool in self.custom_tools if isinstance(tool.schema, dict)
        ]
        self.settings = conversation.settings
        self.model = find_requested_model(self.settings)
        self.is_sendable = not _SENDABLE_KEYS.isdisjoint(self.settings)
        self.strings = collect_strings(source)
        self.turns = merge_turns(conversation.turns)
        self.blocks = _flatten_blocks(conversation)
        self.texts = [block for block in self.blocks if type(block) is Text]
        self.calls = [block for block in self.blocks if type(block) is Call]
        self.results = [block for block in self.blocks if type(block) is Result]
        self.other_blocks = [block for block in self.blocks if type(block) is OpaqueBlock]

    @cached_property
    def turn_pairs(self) -> list[TurnPair]:
        """The adjacent turns in which the first has a call or the second has a result."""
        return [
            TurnPair(previous, turn, filter_blocks(Call, previous), filter_blocks(Result, turn))
            for previous, turn in pairwise((Turn("", ()), *self.turns))
            if Call in map(type, previous.blocks) or Result in map(type, turn.blocks)
        ]

    @cached_property
    def is_validated_by_reader(self) -> bool:
        """Whether the legacy reader built every converted block, and so validated the turns."""
        if not self.is_converted or self.other_blocks:
            return False
        spans = [call.span for call in self.calls] + [result.span for result in self.results]
        return DataPath not in map(type, spans)

    def filter_other_blocks(self, block_type: str) -> list[OpaqueBlock]:
        return [block for block in self.other_blocks if block.data.get("type") == block_type]

    def get_setting(self, name: str, key: str) -> Json:
        """Return `key` of the object setting `name`, such as the `type` of `thinking`."""
        setting = self.settings.get(name)
        return setting.get(key) if isinstance(setting, dict) else None


def filter_blocks[BlockType](block_type: type[BlockType], turn: Turn) -> list[BlockType]:
    return [block for block in turn.blocks if isinstance(block, block_type)]


def select_source_tools(read_result: ReadResult) -> Sequence[Tool]:
    """Return the tools of `read_result`, except those from `--tools`, which have no position."""
    tools = read_result.conversation.tools
    return [tool for tool in tools if tool.span != ROOT_PATH] if read_result.occurrences else tools


def _is_custom(tool: Tool) -> bool:
    return tool.extras.get("type") in (None, "custom")


def _flatten_blocks(conversation: Conversation) -> list[Block]:
    """List the blocks of `conversation` in prompt order: a result follows its nested blocks."""
    blocks = list(conversation.system)
    for turn in conversation.turns:
        for block in turn.blocks:
            if type(block) is Result and isinstance(block.content, tuple):
                blocks += block.content
            blocks.append(block)
    return blocks
