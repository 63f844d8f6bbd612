"""Apply `Toolset.recover` to complete and streamed replies."""

from collections.abc import Callable
from typing import NamedTuple, cast

from migrate.bridge.translate.events import (
    EventAccumulator,
    copy_stop_reason,
    create_block_events,
    create_text_event,
)
from migrate.bridge.translate.options import Notify
from migrate.findings.catalog import bridge_rules, reply_rules
from migrate.findings.positions import ROOT_PATH
from migrate.runtime.toolset import Toolset
lazy from migrate.native.wire import Reply, StreamEvent, ToolChoice


class CallRecovery(NamedTuple):
    """A recoverer of the text calls that `tool_choice` allows. `get_toolset` is called lazily."""

    get_toolset: Callable[[], Toolset]
    tool_choice: ToolChoice

    def recover(self, message: Reply, notify: Notify) -> Reply:
        """Return `message` with the calls that end its text as `tool_use` blocks, or itself."""
        recovery = self.get_toolset().recover(message)
        if recovery.value.get("stop_reason") == message.get("stop_reason"):
            for finding in recovery.findings:
                notify(
                    reply_rules.LEAKED_CALL.create_problem(ROOT_PATH, finding.cause, finding.remedy)
                )
            return message
        content = recovery.value["content"]
        indexes = [index for index, block in enumerate(content) if block["type"] == "tool_use"]
        if not all(self._is_allowed(content[index]["name"]) for index in indexes):
            cause = "a call written as text was not recovered, since tool_choice does not allow it"
            notify(reply_rules.LEAKED_CALL.create_problem(ROOT_PATH, cause))
            return message
        if len(indexes) > 1 and self.tool_choice.get("disable_parallel_tool_use"):
            cause = "the model wrote several calls as text, and tool_choice allows only the first"
            notify(bridge_rules.EXTRA_CALLS_DROPPED.create_problem(ROOT_PATH, cause))
            content = content[: indexes[0] + 1]
        cause = "a call that the model wrote as text was given to the program as a call"
        notify(bridge_rules.CALL_RECOVERED.create_problem(ROOT_PATH, cause))
        return cast(Reply, recovery.value | {"content": content})

    def _is_allowed(self, tool_name: str) -> bool:
        choice = self.tool_choice
        return choice.get("type") != "none" and choice.get("name", tool_name) == tool_name


class _TextBlock:
    """A streamed text block. Its start event is deferred, since the block may have no prose."""

    def __init__(self, start: StreamEvent, toolset: Toolset) -> None:
        self.index = start["index"]
        self._sent_length = 0
        self._filter = toolset.filter_leaks()
        self._unsent_start = [start | {"content_block": start["content_block"] | {"text": ""}}]

    def feed(self, text: str) -> list[StreamEvent]:
        return self._send(self._filter.feed(text))

    def prepend_start(self, event: StreamEvent) -> list[StreamEvent]:
        """Return `event`, preceded by the block's start event if that is still unsent."""
        events, self._unsent_start = [*self._unsent_start, event], []
        return events

    def close(self, full_text: str) -> list[StreamEvent]:
        stop: StreamEvent = {"type": "content_block_stop", "index": self.index}
        return [*self._send(full_text[self._sent_length :]), *self.prepend_start(stop)]

    def _send(self, text: str) -> list[StreamEvent]:
        self._sent_length += len(text)
        return self.prepend_start(create_text_event(self.index, text)) if text else []


class RecoveryEventTranslator:
    """An `EventTranslator` whose events accumulate to the result of `CallRecovery.recover`."""

    def __init__(self, recovery: CallRecovery, notify: Notify) -> None:
        self._recovery, self._notify = recovery, notify
        self._accumulator = EventAccumulator()
        self._open_block: _TextBlock | None = None

    def feed(self, event: StreamEvent) -> list[StreamEvent]:
        self._accumulator.add(event)
        match event.get("type"), self._open_block:
            case "content_block_start", _:
                return self._start_block(event)
            case "content_block_delta", _TextBlock() as block:
                text = event["delta"].get("text")
                return block.prepend_start(event) if text is None else block.feed(text)
            case "content_block_stop", _TextBlock():
                return []
            case "message_delta", _TextBlock() as block:
                self._open_block = None
                return self._create_final_events(block, event)
        return [event]

    def _start_block(self, start: StreamEvent) -> list[StreamEvent]:
        earlier, self._open_block = self._open_block, None
        events = (
            earlier.close(self._accumulator.build_block(earlier.index)["text"]) if earlier else []
        )
        if start["content_block"]["type"] != "text":
            return [*events, start]
        self._open_block = _TextBlock(start, self._recovery.get_toolset())
        return events + self._open_block.feed(start["content_block"].get("text", ""))

    def _create_final_events(self, last: _TextBlock, delta: StreamEvent) -> list[StreamEvent]:
        original = self._accumulator.message
        message = self._recovery.recover(original, self._notify)
        blocks = list(enumerate(message["content"][len(original["content"]) - 1 :], last.index))
        events = last.close(blocks.pop(0)[1]["text"]) if blocks[0][1]["type"] == "text" else []
        events += (event for index, block in blocks for event in create_block_events(index, block))
        return [*events, copy_stop_reason(message, delta)]
