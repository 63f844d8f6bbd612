"""Convert the turns after the prompt, caching each round: an assistant's message and its answer.

Every request repeats all earlier rounds, so rereading them would make the total cost quadratic.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from itertools import pairwise
from typing import Literal, NamedTuple, cast

from migrate.bridge.translate.content import (
    filter_calls,
    list_blocks,
    may_contain_legacy_block,
    scan_calls,
)
from migrate.bridge.translate.errors import MAX_REPORTED_FINDINGS, BridgeError
from migrate.bridge.translate.options import Notify
from migrate.bridge.translate.request.turns import standardize_custom_results
from migrate.bridge.translate.style.call_style import find_arguments
from migrate.bridge.translate.style.call_writer import CallWriter
from migrate.conversion import ReadOptions, read_history
from migrate.findings import Command, Problem, Severity, filter_errors, quote
from migrate.findings.catalog import bridge_rules, message_rules
from migrate.findings.positions import ROOT_PATH
from migrate.model import Call, Json, JsonObject, Tool
from migrate.native.call_ids import assign_unique_ids, find_generated_ids
from migrate.native.write import write_turn
from migrate.text.lru_cache import LruCache
lazy from migrate.native.wire import ContentBlock, Message

_MAX_CACHE_SIZE = 4_000_000
_NOT_CONVERTIBLE = bridge_rules.NOT_CONVERTIBLE.create_problem(
    ROOT_PATH, "this request has no native form", "--mode legacy sends the program's text as it is."
)


def report_problems(problems: list[Problem], source: JsonObject, notify: Notify) -> None:
    """Raise `BridgeError` for the errors in the `problems` of `source`, or `notify` of warnings."""
    if errors := filter_errors(problems):
        raise BridgeError([*errors[: MAX_REPORTED_FINDINGS - 1], _NOT_CONVERTIBLE], source=source)
    for problem in problems:
        if problem.rule.severity_by_command[Command.CONVERT] is Severity.WARNING:
            notify(problem)


class KnownTools:
    """A request's legacy `definitions` and `native` tools, and the `writer` of its calls."""

    def __init__(self, definitions: tuple[Tool, ...], native: Json) -> None:
        self.definitions, self.native = definitions, native
        self.writer: CallWriter | None = None
        content = json.dumps([[(tool.name, tool.schema) for tool in definitions], native])
        self.digest = sha256(content.encode()).hexdigest()


class _Round(NamedTuple):
    """One round as native messages. `ids` has each call's local and original id."""

    messages: list[Message]
    ids: list[tuple[str, str]]


class HistoryConverter:
    def __init__(self, options: ReadOptions, notify: Notify) -> None:
        self._options, self._notify = options, notify
        self._rounds: LruCache[_Round] = LruCache(_MAX_CACHE_SIZE)

    def convert(self, turns: list[Message], start: int, tools: KnownTools) -> list[Message]:
        """Return `turns[start:]` as native messages that call `tools`, or raise `BridgeError`."""
        starts = [i for i in range(start, len(turns)) if turns[i]["role"] == "assistant"]
        rounds = []
        for begin, end in pairwise([*starts, len(turns)]):
            try:
                rounds.append(self._convert_round(turns[begin:end], tools))
            except BridgeError:
                # Read the round again in context, so that the findings get the request's indexes.
                self._read_round(turns[:end], tools, begin)
                raise
        ids = iter(assign_unique_ids([original for _, pairs in rounds for _, original in pairs]))
        result: list[Message] = []
        for messages, pairs in rounds:
            new_ids = {local: final for (local, _), final in zip(pairs, ids, strict=False)}
            result += (_replace_ids(message, new_ids) for message in messages)
        return result

    def _convert_round(self, messages: list[Message], tools: KnownTools) -> _Round:
        text = json.dumps(messages)
        library = tools.writer and tools.writer.library
        key = f"{tools.digest}{library.name if library else ''}{text}"
        converted = self._rounds.get(key)
        if converted is None:
            messages = json.loads(text)  # The caller may mutate its messages later.
            if any(may_contain_legacy_block(message["content"]) for message in messages):
                if tools.writer:
                    _decode_arguments(messages[0], tools.writer)
                messages = self._read_with_fallback(messages, tools)
            calls = (call for message in messages for call in filter_calls(message["content"]))
            converted = _Round(messages, _pair_with_original_ids(calls, text))
            self._rounds.put(key, converted)
        return converted

    def _read_with_fallback(self, messages: list[Message], tools: KnownTools) -> list[Message]:
        with suppress(BridgeError):
            return self._read_round(messages, tools)
        converted = self._read_round(standardize_custom_results(messages), tools)
        cause = "a custom tag after a call was read as that call's result"
        self._notify(bridge_rules.OWN_RESULT_TAG.create_problem(ROOT_PATH, cause))
        return converted

    def _read_round(self, turns: list[Message], tools: KnownTools, start: int = 0) -> list[Message]:
        source = {"tools": tools.native, "messages": turns}
        result = read_history(
            source, self._options._replace(supplied_tools=tools.definitions), start
        )
        problems = result.problems
        if tools.definitions:  # Their problems have no position, and were reported with the prompt.
            problems = filter_errors(problems) or [
                item for item in problems if item.span != ROOT_PATH
            ]
        report_problems(problems, source, self._notify)
        if not result.occurrences:
            return turns[start:]
        if calls := [call for call in result.conversation.turns[-1].blocks if type(call) is Call]:
            cause = f"no block of results follows this call of {quote(calls[0].name)}"
            problem = message_rules.UNANSWERED_CALL.create_problem(
                calls[0].span, cause, "Add the result."
            )
            raise BridgeError([problem, _NOT_CONVERTIBLE], source=source)
        return [cast(Message, write_turn(turn)) for turn in result.conversation.turns]


def _pair_with_original_ids(calls: Iterable[ContentBlock], source: str) -> list[tuple[str, str]]:
    """Return the id of each of `calls`, and its id in the text `source`, which may be empty."""
    ids = [str(call.get("id")) for call in calls]
    absent_ids = {str(None), *find_generated_ids(ids, source)}
    return [(call_id, "" if call_id in absent_ids else call_id) for call_id in ids]


def _decode_arguments(message: Message, writer: CallWriter) -> None:
    """Mutate the assistant's `message` to undo the encoding that `writer` gave its arguments."""
    decode = writer.library and writer.library.decode
    if not decode:
        return
    shapes = {
        (tool.name, parameter.name): parameter.shape
        for tool in writer.tools.values()
        for parameter in tool.parameters.values()
    }
    message["content"] = blocks = list_blocks(message["content"])
    for block in (block for block in blocks if block["type"] == "text"):
        text, chunks, end = block["text"], [], 0
        for call in scan_calls(text):
            for argument in find_arguments(text[call.start : call.end], writer.style):
                if shape := shapes.get((call.name, argument["name"])):
                    chunks.append(text[end : call.start + argument.start("text")])
                    chunks.append(decode(argument["text"], shape))
                    end = call.start + argument.end("text")
        block["text"] = "".join(chunks) + text[end:]


def _replace_ids(message: Message, new_ids: dict[str, str]) -> Message:
    if isinstance(message["content"], str):
        return message
    content = []
    for block in message["content"]:
        key: Literal["id", "tool_use_id"] = "id" if block["type"] == "tool_use" else "tool_use_id"
        if new_id := new_ids.get(str(block.get(key))):
            block = block.copy()
            block[key] = new_id
        content.append(block)
    return message | {"content": content}
