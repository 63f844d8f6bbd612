"""Parsing of a stored conversation as one case that expects the recorded calls."""

from itertools import takewhile
from typing import NamedTuple

from migrate.compare.expectation import ExpectedCall
from migrate.compare.suite.prompts import convert_to_request
from migrate.compare.suite.sources import create_conversion_error
from migrate.compare.turns import ends_in_prefill
from migrate.conversion import ReadOptions, normalize_source, read_definitions, read_source
from migrate.findings import Command, create_findings, filter_errors
from migrate.findings.catalog import prompt_rules
from migrate.legacy.prose_rendering import extract_result_text
from migrate.model import (
    Call,
    Conversation,
    Json,
    JsonObject,
    OpaqueBlock,
    Result,
    Text,
    Turn,
    flatten_blocks,
)
from migrate.native.wire import Message
from migrate.native.write import write_block


class Transcript(NamedTuple):
    """A stored conversation. `responses` are as in a suite; with no reply, `calls` is `None`."""

    turns: list[Json]
    responses: dict[str, list[JsonObject]]
    calls: list[ExpectedCall] | None


def extract_initial_request(name: str, source: Json) -> JsonObject:
    """Return the transcript `source` up to the assistant's first reply."""
    _parse_conversation(name, source, [])
    request = convert_to_request(normalize_source(source))
    messages = request.get("messages") or []
    initial_messages = list(takewhile(lambda message: message["role"] == "user", messages))
    return request | {"messages": messages if _has_only_prefill(messages) else initial_messages}


def _has_only_prefill(messages: list[Message]) -> bool:
    reply_count = sum(message["role"] == "assistant" for message in messages)
    return reply_count == 1 and ends_in_prefill(messages)


def _parse_conversation(name: str, source: Json, tools: list[JsonObject]) -> Conversation:
    source = normalize_source(source)
    read_result = read_source(source, ReadOptions(supplied_tools=read_definitions(tools)))
    # Conversion drops thinking blocks, but a case uses no assistant text.
    errors = filter_errors(read_result.problems)
    if errors := [error for error in errors if error.rule is not prompt_rules.LOST_CONTENT]:
        raise create_conversion_error(name, create_findings(errors, Command.BRIDGE, source))
    return read_result.conversation


def read_transcript(name: str, source: Json, tools: list[JsonObject]) -> Transcript:
    turns = _parse_conversation(name, source, tools).turns
    blocks = flatten_blocks(turns)
    calls = [block for block in blocks if isinstance(block, Call)]
    calls_by_id = {call.id: call for call in calls}
    responses: dict[str, list[JsonObject]] = {}
    for block in blocks:
        if isinstance(block, Result) and (call := calls_by_id.get(block.call_id)):
            output = {"error" if block.is_error else "result": extract_result_text(block)}
            responses.setdefault(call.name, []).append({"when": call.input, "once": True, **output})
    has_replies = any(turn.role == "assistant" for turn in turns)
    is_scored = has_replies and not _has_only_prefill(
        convert_to_request(normalize_source(source))["messages"]
    )
    expected_calls = [ExpectedCall(call.name, call.input) for call in calls] if is_scored else None
    contents = (_extract_user_content(turn) for turn in turns if turn.role == "user")
    return Transcript(list(filter(None, contents)), responses, expected_calls)


def _extract_user_content(turn: Turn) -> Json:
    """Return the user's text in `turn`, or blocks if it includes an image or a document."""
    blocks = [block for block in turn.blocks if isinstance(block, (Text, OpaqueBlock))]
    texts = [block.text for block in blocks if isinstance(block, Text)]
    return "\n\n".join(texts) if len(texts) == len(blocks) else list(map(write_block, blocks))
