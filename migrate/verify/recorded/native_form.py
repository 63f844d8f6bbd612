"""Convert each recorded exchange to the one that a native program would have had."""

from collections import deque
from dataclasses import dataclass, field
from typing import cast

from migrate.bridge.recording.recorded_calls import RecordedCalls
from migrate.bridge.recording.store import Exchange
from migrate.bridge.translate.content import (
    filter_calls,
    join_text,
    list_blocks,
    may_contain_legacy_block,
)
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.options import ignore_problem
from migrate.bridge.translate.reply.legacy_reply import catch_malformed_reply
from migrate.bridge.translate.request.completions import CompletionSplitter, is_completion
from migrate.bridge.translate.request.custom_result_tags import find_custom_result
from migrate.bridge.translate.request.prompts import PromptConverter
from migrate.bridge.translate.request.repeated_calls import remove_repeated_calls
from migrate.bridge.translate.request.turns import (
    move_results_to_user_turns,
    normalize_messages,
    split_prefill,
)
from migrate.bridge.translate.request.validation import check_shape, is_native
from migrate.bridge.translate.style.libraries import normalize_system
from migrate.files.credentials import redact_request
from migrate.findings.catalog import bridge_rules
from migrate.legacy.dialect import is_call_stop
from migrate.legacy.parse.calls.foreign_dialects import find_foreign_calls
from migrate.model import JsonObject
from migrate.verify.recorded.continuation import RawTurn, continue_history, find_added_turns
from migrate.verify.recorded.custom_calls import find_custom_calls
from migrate.verify.recorded.replies import (
    CallParser,
    build_message,
    get_text_and_stop,
    parse_response,
)
from migrate.verify.recorded.stated_tools import StatedToolReader, StatedTools, count_definitions
from migrate.verify.transcript import join_reply_text, list_calls
lazy from migrate.native.wire import Message, Request

# The number of earlier exchanges that are searched for the one that a request continues.
_MAX_LOOKBACK = 128


@dataclass
class NativeForm:
    """An exchange whose `request` has native `messages`, but the prompt's text as recorded.

    `reply` is a native message, or `None` for an error or a token count. `definition_count` counts
    the definitions that remain in a converted prompt, such as one that an end user pasted.
    """

    request: JsonObject
    tools: StatedTools
    raw_turns: list[RawTurn]
    prefill: str = ""
    parser: CallParser | None = None
    wrapped_ids: frozenset[str] = frozenset()
    definition_count: int = 0
    is_rebuilt: bool = False
    reply: JsonObject | None = None
    reply_text: str = ""
    call_stops: set[str] = field(default_factory=set)


class NativeFormReader:
    """A reader of a recording's exchanges, which must be given in order."""

    def __init__(self) -> None:
        self._completions = CompletionSplitter()
        self._prompts = PromptConverter(ignore_problem)
        self._stated_tools = StatedToolReader()
        self._recorded_calls = RecordedCalls()
        self._recent_forms: deque[NativeForm] = deque(maxlen=_MAX_LOOKBACK)

    def read_exchange(self, exchange: Exchange, *, has_reply: bool) -> NativeForm:
        """Return the native form of `exchange`, or raise `BridgeError`."""
        form = self._read_request(redact_request(exchange.request))
        if has_reply:
            with catch_malformed_reply():
                self._read_reply(form, exchange)
            self._recent_forms.appendleft(form)
        return form

    def _read_request(self, request: JsonObject) -> NativeForm:
        check_shape(request)
        if is_completion(request):
            request = self._completions.convert_to_messages(request)
        all_turns = remove_repeated_calls(normalize_messages(request["messages"]))
        turns, prefill = split_prefill(all_turns)
        if is_native(request):
            tools = self._stated_tools.read_tools({"tools": request.get("tools") or []})
            return NativeForm(request | {"messages": turns}, tools, [], prefill)
        system = normalize_system(join_text(request.get("system")))
        first_turn = next(([turn] for turn in turns if turn["role"] == "user"), [])
        opening = [turn for turn in first_turn if may_contain_legacy_block(turn["content"])]
        prompt = {"system": system, "messages": opening, "tools": request.get("tools") or []}
        tools = self._stated_tools.read_tools(prompt)
        if any(find_custom_calls(prefill, tools)) and find_custom_result(prefill):
            turns, prefill = all_turns, ""
        raw_turns = [RawTurn(turn["role"], join_text(turn["content"]).strip()) for turn in turns]
        form = NativeForm(
            request | {"system": system, "messages": turns}, tools, raw_turns, prefill
        )
        try:
            is_converted = self._convert_history(form, request, turns)
        except BridgeError:
            form.parser = CallParser(tools, has_custom_syntax=True)
            has_blocks = any(may_contain_legacy_block(turn["content"]) for turn in turns[1:])
            if not self._rebuild_history(form, is_converted=False) and has_blocks:
                raise
        else:
            self._rebuild_history(form, is_converted=is_converted)
        return form

    def _convert_history(self, form: NativeForm, request: JsonObject, turns: list[Message]) -> bool:
        """Convert the turns of `form` as the bridge does. Return false if it would not use them."""
        stops = request.get("stop_sequences") or []
        prompt, messages = self._prompts.convert(cast(Request, request), turns, stops)
        if messages and messages[-1]["role"] == "assistant":
            messages = move_results_to_user_turns(messages)
        has_custom_syntax = bool(prompt.blocker) and not prompt.tools.definitions
        has_custom_syntax |= bool(
            prompt.blocker and prompt.blocker.rule is bridge_rules.OWN_CALL_SYNTAX
        )
        if form.tools or prompt.blocker or any(map(is_call_stop, stops)):
            form.parser = CallParser(form.tools, has_custom_syntax)
        user_indexes = (index for index, turn in enumerate(messages) if turn["role"] == "user")
        first_turn = next((turn for turn in turns if turn["role"] == "user"), None)
        if first_turn and (index := next(user_indexes, None)) is not None:
            texts = prompt.request.get("system"), messages[index]["content"]
            form.definition_count = count_definitions(map(join_text, texts))
            messages = [*messages[:index], first_turn, *messages[index + 1 :]]
        restored = self._recorded_calls.restore_messages(cast(list[JsonObject], messages))
        form.request["messages"], form.wrapped_ids = restored, _find_wrapped_ids(restored)
        return not prompt.blocker

    def _rebuild_history(self, form: NativeForm, *, is_converted: bool) -> bool:
        """Rebuild the turns of `form` from the request it continues, if the conversion lost any."""
        continued = (
            (earlier, added)
            for earlier in self._recent_forms
            if (added := find_added_turns(earlier.raw_turns, form.raw_turns))
        )
        earlier, added = next(continued, (None, []))
        if earlier is None or earlier.reply is None or earlier.parser is None:
            return False
        form.parser = form.parser if form.tools else earlier.parser
        history, reply = earlier.request["messages"], earlier.reply["content"]
        lacks_calls = filter_calls(reply) and _count_calls(
            form.request["messages"]
        ) <= _count_calls(history)
        if is_converted and not lacks_calls and not earlier.is_rebuilt:
            return False
        continuation = continue_history(reply, earlier.reply_text, added, earlier.parser)
        if continuation is None:
            return False
        if filter_calls(reply):  # The program never ran the calls that it did not answer.
            earlier.reply["content"] = continuation.messages[0]["content"]
        form.request["messages"] = [*history, *continuation.messages]
        form.wrapped_ids, form.is_rebuilt = earlier.wrapped_ids | continuation.wrapped_ids, True
        return True

    def _read_reply(self, form: NativeForm, exchange: Exchange) -> None:
        response = exchange.response
        text, stop = get_text_and_stop(response)
        form.reply_text = form.prefill + text
        if not form.raw_turns and "content" in response and not form.prefill:
            form.reply = response
        else:
            if form.parser is None and any(find_foreign_calls(form.reply_text)):
                form.parser = CallParser(form.tools, has_custom_syntax=True)
            form.reply = parse_response(response, form.prefill, form.parser)
        if (native := exchange.native_content) is not None and form.raw_turns:
            self._recorded_calls.add_reply(form.reply["content"], native)
            form.reply = build_message(response, join_reply_text(native), list_calls(native))
        if list_calls(form.reply["content"]) and stop:
            form.call_stops.add(stop)


def _count_calls(messages: list[JsonObject]) -> int:
    return sum(len(filter_calls(message["content"])) for message in messages)


def _find_wrapped_ids(messages: list[JsonObject]) -> frozenset[str]:
    """Return the ids of the results in `messages` that the bridge left in the program's own tag."""
    blocks = (block for message in messages for block in list_blocks(message["content"]))
    return frozenset(
        block["tool_use_id"]
        for block in blocks
        if block["type"] == "tool_result"
        and (custom := find_custom_result(text := join_text(block.get("content"))))
        and custom.output == text
    )
