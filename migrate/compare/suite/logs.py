"""Parsing of a log or recording into steps: each recorded history, with the calls that followed."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from heapq import nsmallest
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from migrate.bridge.translate.content import (
    join_text,
    list_blocks,
    list_texts,
    may_contain_legacy_block,
    scan_calls,
)
from migrate.bridge.translate.errors import BridgeError
from migrate.compare.definitions import Definitions
from migrate.compare.expectation import Expectation, ExpectedCall
from migrate.compare.records import (
    Mode,
    RequestInterner,
    compute_sort_key,
    hash_json,
)
from migrate.compare.replies import parse_response, register_native_reply
from migrate.compare.scoring import serialize_call
from migrate.compare.suite.cases import Case
from migrate.compare.suite.conversations import (
    hash_conversation,
    normalize_content,
    peek_conversation,
)
from migrate.compare.suite.log_lines import MALFORMED, LineParser, LogLine, UnusableLineError
from migrate.compare.suite.prompts import NativePrompt
from migrate.compare.suite.requests import RequestBuilder, SourceRequest, build_prefix_requests
from migrate.compare.suite.sources import open_source_file
from migrate.compare.suite.spec import ModeOptions
from migrate.conversion import read_source
from migrate.files import loader
from migrate.files.credentials import find_redacted_keys
from migrate.findings import ConversionError, filter_errors, truncate
from migrate.json_values.values import format_as_text
from migrate.legacy.dialect import CALL, CALLS, NAMESPACE
from migrate.model import JsonObject
from migrate.native.read import read_native_request as read_native
from migrate.native.wire import Message
from migrate.text.patterns import compile_lazily

# Matches the start of a parallel XML call, in a JSON string.
_ADJACENT_CALLS = compile_lazily(
    rf"(?i){CALL.close_pattern}(?:\\[nrt]| |{CALLS.close_pattern}|{CALLS.open_pattern})*"
    rf"<{NAMESPACE}{CALL.pattern}\b"
)
_MAX_LISTED_LINES = 20


@dataclass(eq=False)
class _Step:
    """A history with a recorded reply. `answers` has the calls of each distinct reply."""

    line: int
    number: int
    conversation: str
    body: SourceRequest
    definitions: Definitions
    last_turn: Message
    answers: dict[str, list[ExpectedCall]] = field(default_factory=dict)


class Log:
    """The deduplicated steps of a log file.

    With `is_sampled`, lines are only grouped by conversation until `read_conversations` is called.
    """

    def __init__(self, path: Path, name: str, *, is_sampled: bool = False) -> None:
        self._name = name
        self._steps: dict[str, _Step] = {}
        self._definitions: dict[str, Definitions] = {}
        self._skipped_lines: dict[str, dict[int, None]] = defaultdict(dict)
        self._unread_lines: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._parser = LineParser()
        self._unscored_count = 0
        self.restrictions = self._parser.restrictions
        with open_source_file(path) as file:
            handle_line = self._index_line if is_sampled else self._add_line
            self._process_lines(loader.iter_document_texts(file), handle_line)

    def _process_lines(
        self, lines: Iterable[tuple[int, str]], handle_line: Callable[[int, str], None]
    ) -> None:
        for number, text in lines:
            try:
                handle_line(number, text)
            except UnusableLineError as error:
                self._skipped_lines[str(error)][number] = None

    def _index_line(self, number: int, text: str) -> None:
        conversation = peek_conversation(text)
        if conversation is None and (line := self._parser.parse_line(text)):
            conversation, _ = self._identify_line(line)
        if conversation:
            self._unread_lines[conversation].append((number, text))

    @property
    def unread_count(self) -> int:
        """The number of conversations whose steps have not been read."""
        return len(self._unread_lines)

    def read_conversations(self, count: int) -> None:
        """Read the steps of the next `count` conversations, in the order in which cases run."""
        conversations = nsmallest(count, self._unread_lines, key=compute_sort_key)
        lines = [line for key in conversations for line in self._unread_lines.pop(key)]
        self._process_lines(sorted(lines), self._add_line)

    @property
    def all_definitions(self) -> list[Definitions]:
        return list(self._definitions.values())

    @property
    def notes(self) -> Iterator[str]:
        for reason, lines in self._skipped_lines.items():
            listed = ", ".join(map(str, sorted(lines)[:_MAX_LISTED_LINES]))
            overflow = len(lines) - _MAX_LISTED_LINES
            listed += f" and {overflow:,} more" if overflow > 0 else ""
            noun = "line" if len(lines) == 1 else "lines"
            yield f"Skipped {len(lines):,} {noun} of {self._name} {reason}: {noun} {listed}."
        if uncalled_tools := truncate(", ".join(self._find_uncalled_tools()), 300):
            noun = "chosen step" if self._unread_lines else "step"
            yield f"Not tested, since no {noun} of {self._name} calls them: {uncalled_tools}."
        if count := self._unscored_count:
            yield f"Not run, since all their calls are ignored: {count:,} of the steps."

    def _find_uncalled_tools(self) -> list[str]:
        answers = (answer for step in self._steps.values() for answer in step.answers.values())
        called = {call.name for calls in answers for call in calls}
        return sorted({name for tools in self.all_definitions for name in tools.names} - called)

    def build_cases(
        self,
        modes: Mapping[Mode, ModeOptions],
        native: NativePrompt | None,
        expectations: Mapping[Definitions, Expectation],
    ) -> list[Case]:
        """Return a case for each step. `expectations` has the suite's for each set of tools."""
        builder = RequestBuilder(modes, parallel_calls=self._has_parallel_calls())
        interner, cases = RequestInterner(), []

        def build_requests(step: _Step) -> dict[Mode, JsonObject] | None:
            requests = self._build_requests(step, builder, native)
            return requests and {mode: interner.intern(body) for mode, body in requests.items()}

        scored_steps = {
            step: expectation
            for step in sorted(self._steps.values(), key=attrgetter("line", "number"))
            if (expectation := _build_expectation(step, expectations[step.definitions]))
        }
        self._unscored_count = len(self._steps) - len(scored_steps)
        # The steps within one line's history are prefixes of that line's request.
        for _, group in groupby(scored_steps, lambda step: id(step.body.full_request or step)):
            steps = list(group)
            lengths = [len(step.body.request["messages"]) for step in steps]
            all_requests = build_prefix_requests(steps, lengths, build_requests)
            for step, requests in zip(steps, all_requests, strict=True):
                if requests is None:
                    continue
                tools = step.definitions
                if native:
                    tools = tools.replace_native_tools(requests["native"]["tools"])
                name = f"{self._name}:{step.line} step {step.number}"
                turns, expectation = [_format_turn(step.last_turn)], scored_steps[step]
                cases.append(Case(name, step.conversation, turns, requests, tools, expectation))
        return cases

    def _has_parallel_calls(self) -> bool:
        """Return whether the program handles parallel calls, which the bridge otherwise disables.

        Unread lines count too, so that a step has the same requests with and without `--limit`.
        """
        steps = self._steps.values()
        if any(len(calls) > 1 for step in steps for calls in step.answers.values()):
            return True
        if all(step.body.format == "native" for step in steps):
            return False  # The option affects only legacy requests.
        lines = (line for lines in self._unread_lines.values() for line in lines)
        return any(self._has_parallel_reply(text) for _, text in lines)

    def _has_parallel_reply(self, text: str) -> bool:
        with suppress(UnusableLineError):
            if _ADJACENT_CALLS.search(text) and (line := self._parser.parse_line(text)):
                replies = [turn for turn in line.turns if turn["role"] == "assistant"]
                contents = [reply["content"] for reply in (*replies, line.reply) if reply]
                return any(len(scan_calls(join_text(content))) > 1 for content in contents)
        return False

    def _build_requests(
        self, step: _Step, builder: RequestBuilder, native: NativePrompt | None
    ) -> dict[Mode, JsonObject] | None:
        """Return each mode's request for `step`, or `None` after recording why it is skipped."""
        try:
            requests = builder.build_requests(step.body)
        except (BridgeError, ConversionError) as error:
            self._skipped_lines[_describe_conversion_error(error)][step.line] = None
            return None
        if keys := [key for body in requests.values() for key in find_redacted_keys(body)]:
            reason = f"with a redacted credential (give {keys[0]} under a suite's `settings`)"
            self._skipped_lines[reason][step.line] = None
            return None
        messages = step.definitions.recorded_calls.restore_messages(requests["native"]["messages"])
        requests["native"]["messages"] = messages
        if native:
            requests["native"] = native.apply_to_request(requests["native"])
        return requests

    def _identify_line(self, line: LogLine) -> tuple[str, Message]:
        """Return the conversation id and the first user turn of `line`, which must have tools."""
        first_turn = next((turn for turn in line.turns if turn["role"] == "user"), None)
        if first_turn is None:
            raise UnusableLineError("with no user turn")
        if filter_errors(read_native({"messages": line.turns})[1]):
            raise UnusableLineError(MALFORMED)
        self._load_definitions(line.body, first_turn)
        system, tools = line.body.request.get("system"), line.body.request.get("tools")
        return hash_conversation(system, tools, first_turn["content"]), first_turn

    def _add_line(self, number: int, text: str) -> None:
        if (line := self._parser.parse_line(text)) is None:
            return
        request = line.body.request
        conversation, first_turn = self._identify_line(line)
        definitions = self._load_definitions(line.body, first_turn)
        # Unlike the conversation id, a step's history includes the system prompt's timestamps.
        history, count = hash_json([conversation, normalize_content(request.get("system"))]), 0
        for index, turn in enumerate([*line.turns, None]):
            reply = line.reply if turn is None else {"content": list_blocks(turn["content"])}
            is_reply = turn is None or turn["role"] == "assistant"
            if reply and is_reply and index and line.turns[index - 1]["role"] == "user":
                count += 1
                prefix_request = request | {"messages": line.turns[:index]}
                body = SourceRequest(prefix_request, line.body.format, request)
                step = _Step(number, count, conversation, body, definitions, line.turns[index - 1])
                self._add_reply(history, step, reply, line if turn is None else None)
            if turn:
                history = hash_json([history, turn["role"], normalize_content(turn["content"])])

    def _add_reply(
        self, history: str, step: _Step, reply: JsonObject, line: LogLine | None
    ) -> None:
        """Add `reply` to `step`. `line` is given if the step is that line's complete request."""
        mode, prefill = step.body.format, line.prefill if line else ""
        if line and line.native_content is not None and mode == "legacy":
            register_native_reply(reply, line.native_content, step.definitions, prefill)
            parsed = parse_response({"content": line.native_content}, "native", step.definitions)
        else:
            parsed = parse_response(reply, mode, step.definitions, prefill)
        if parsed.parse_error or parsed.has_leak:
            return
        step = self._steps.setdefault(history, step)
        if line:
            step.body = line.body
        identity = "".join(sorted(serialize_call((call.name, call.input)) for call in parsed.calls))
        step.answers.setdefault(
            identity, [ExpectedCall(call.name, call.input) for call in parsed.calls]
        )

    def _load_definitions(self, body: SourceRequest, first_turn: Message) -> Definitions:
        prompt = {key: body.request[key] for key in ("system", "tools") if body.request.get(key)}
        if body.format == "legacy" and may_contain_legacy_block(first_turn["content"]):
            prompt["messages"] = [first_turn]
        key = json.dumps(prompt)
        if key not in self._definitions:
            result = read_source(prompt)
            if not result.conversation.tools:
                raise UnusableLineError("with no tools")
            try:
                self._definitions[key] = Definitions(result)
            except ConversionError as error:
                raise UnusableLineError(_describe_conversion_error(error)) from None
        return self._definitions[key]


def _build_expectation(step: _Step, base: Expectation) -> Expectation | None:
    """Return the expectation of `step`, or `None` if `base` ignores all its recorded calls."""
    answers = [calls for calls in step.answers.values() if not calls or base.filter_calls(calls)]
    if not answers:
        return None
    return base._replace(is_scored=True, is_step=True, call_lists=answers, any_order=True)


def _describe_conversion_error(error: BridgeError | ConversionError) -> str:
    rule = next(finding.rule for finding in error.findings if finding.severity == "error")
    return f"that can't be converted (see `tool-migrate rule {rule}`)"


def _format_turn(turn: Message) -> str:
    blocks = list_blocks(turn["content"])
    results = [block.get("content") for block in blocks if block["type"] == "tool_result"]
    return "\n\n".join([*map(format_as_text, filter(None, results)), *list_texts(blocks)])
