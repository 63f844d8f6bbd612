"""Translate a legacy Messages request into one that the target model accepts."""

from typing import cast

from migrate.bridge.translate.api_versions import LEGACY_BEDROCK_VERSION
from migrate.bridge.translate.content import join_text, list_blocks
from migrate.bridge.translate.options import Notify, Options
from migrate.bridge.translate.request import prefill
from migrate.bridge.translate.request.prompts import PromptConverter
from migrate.bridge.translate.request.repeated_calls import remove_repeated_calls
from migrate.bridge.translate.request.settings import (
    adapt_sampling,
    add_token_headroom,
    get_thinking,
    is_thinking_on,
)
from migrate.bridge.translate.request.target_model import Target
from migrate.bridge.translate.request.turns import (
    move_results_to_user_turns,
    normalize_messages,
    split_prefill,
)
from migrate.bridge.translate.style.call_writer import CallWriter
from migrate.findings import Rule, quote
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH
from migrate.legacy.dialect import is_legacy_stop
from migrate.model import JsonObject
lazy from migrate.native.wire import Message, Request, ToolChoice


class LegacyRequestTranslator:
    """The state of one request's translation. Public attributes describe the expected reply."""

    def __init__(self, body: Request, target: Target, options: Options, notify: Notify) -> None:
        self._target, self._options, self._notify = target, options, notify
        # Legacy clients send null or an empty value for an unset field.
        fields = {key: value for key, value in body.items() if value not in (None, "", [])}
        self._request = cast(Request, fields)
        original_turns = normalize_messages(body["messages"])
        turns = remove_repeated_calls(original_turns)
        if turns is not original_turns:
            self._report_change(
                bridge_rules.REPEATED_CALL_MERGED, "a repeated call was sent as one call"
            )
        self._turns, self.prefill = split_prefill(turns)
        self.is_converted = False
        self.stops: list[str] = [stop for stop in body.get("stop_sequences") or () if stop]
        self.writer: CallWriter | None = None
        self.call_start: prefill.CallStart | None = None
        self.is_prefill_repeated = False
        self.max_prose_tokens: int | None = None
        self._thinking = get_thinking(self._request | options.settings)
        self._is_thinking_on = is_thinking_on(self._thinking, target.model)
        if self._turns and self._turns[-1]["role"] == "assistant":
            self._report_change(bridge_rules.RESULTS_MOVED, "results were moved to a user turn")

    def use_native_tools(self, converter: PromptConverter) -> None:
        prompt, messages = converter.convert(self._request, self._turns, self.stops)
        if prompt.blocker:
            self._notify(prompt.blocker)
            return
        self._request.pop("system", None)
        self._request |= prompt.request
        self._turns, self.writer, self.is_converted = messages, prompt.writer, True
        if self.writer and self.prefill:
            self.call_start = prefill.find_call_start(self.prefill, self.writer.tools)

    def build_request(self) -> JsonObject:
        """Adapt the prefill and settings to the target model, and return the upstream request."""
        request = self._request
        if not self.is_converted:
            self._turns = move_results_to_user_turns(self._turns)
        self._extract_final_prefill()
        if self._target.is_bedrock:
            request.setdefault("anthropic_version", LEGACY_BEDROCK_VERSION)
        else:
            request["model"] = self._target.id
        adapt_sampling(
            cast(JsonObject, request), self._target.model, self._options.settings, self._notify
        )
        self._apply_prefill()
        self._choose_stops()
        self._set_max_tokens()
        self._disable_parallel_calls()
        return {**request, "messages": self._turns, **self._options.settings}

    def _report_change(self, rule: Rule, cause: str) -> None:
        self._notify(rule.create_problem(ROOT_PATH, cause))

    def _extract_final_prefill(self) -> None:
        """Treat a final assistant turn as a prefill if it turned out to hold only text."""
        if self.prefill or not self._turns or self._turns[-1]["role"] != "assistant":
            return
        blocks = list_blocks(self._turns[-1]["content"])
        if all(block["type"] == "text" for block in blocks):
            self._turns, self.prefill = self._turns[:-1], join_text(blocks)

    def _apply_prefill(self) -> None:
        is_accepted = self._target.model.accepts_prefill and not self._is_thinking_on
        if self.call_start:
            self._force_call(self.call_start)
        elif self.prefill and is_accepted:
            last: Message = {"role": "assistant", "content": self.prefill.rstrip()}
            self._turns = normalize_messages([*self._turns, last])
        elif self.prefill:
            self._notify(prefill.REPLACED_WITH_INSTRUCTION)
            self._append_instruction(prefill.format_instruction(self.prefill))
            self.is_prefill_repeated = True

    def _force_call(self, start: prefill.CallStart) -> None:
        has_budget = self._thinking.get("type") == "enabled"
        is_forced = self._target.model.accepts_forced_choice and not has_budget
        if is_forced:
            name = start.tool
            self._request["tool_choice"] = (
                {"type": "tool", "name": name} if name else {"type": "any"}
            )
        if start.values or not is_forced:
            self._append_instruction(start.format_instruction())
        outcome = "became tool_choice" if is_forced else "became an instruction"
        self._report_change(
            bridge_rules.PREFILL_REPLACED, f"the prefilled start of a call {outcome}"
        )

    def _append_instruction(self, instruction: str) -> None:
        self._turns = normalize_messages(
            [*self._turns, {"role": "user", "content": list_blocks(instruction)}]
        )

    def _choose_stops(self) -> None:
        """Select the stop sequences to send. They only save tokens: the bridge applies them all."""
        sent = []
        for stop in self.stops:
            if stop.isspace():
                cause = f"the blank stop sequence {quote(stop)} was applied here, and not sent"
                self._report_change(bridge_rules.SETTING_DROPPED, cause)
            elif not (self.is_converted and is_legacy_stop(stop)) and not (
                self.is_prefill_repeated and stop in self.prefill
            ):
                sent.append(stop)
        if sent:
            self._request["stop_sequences"] = sent
        else:
            self._request.pop("stop_sequences", None)

    def _set_max_tokens(self) -> None:
        is_repeated = self.is_prefill_repeated or self.call_start
        self.max_prose_tokens = add_token_headroom(
            cast(JsonObject, self._request),
            self._target.model,
            self._options.settings,
            self._notify,
            repeated_prefill=self.prefill if is_repeated else "",
        )

    def _disable_parallel_calls(self) -> None:
        choice = self._request.get("tool_choice", ToolChoice(type="auto"))
        may_call = self.writer and isinstance(choice, dict) and choice.get("type") != "none"
        if may_call and not self._options.parallel_calls:
            self._request["tool_choice"] = choice | {"disable_parallel_tool_use": True}
