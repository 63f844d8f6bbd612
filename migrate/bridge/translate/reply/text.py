"""Build the legacy text of a reply from a native reply or its chunks."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, NoReturn

from migrate.bridge.translate.content import filter_calls, join_text, list_texts, scan_calls
from migrate.bridge.translate.errors import BridgeError, create_upstream_error
from migrate.bridge.translate.guardrails import has_guardrail_intervened
from migrate.bridge.translate.options import Notify
from migrate.bridge.translate.reply.prefill import PrefillRemover, format_closing_tags
from migrate.bridge.translate.reply.prefill_structures import match_ignoring_whitespace
from migrate.bridge.translate.reply.recovery import CallRecovery
from migrate.bridge.translate.reply.stream_buffer import StopFinder, TagBuffer, TokenLimiter
from migrate.bridge.translate.reply.text_calls import (
    check_no_intended_call,
    check_no_invented_result,
    remove_calls,
    remove_extra_calls,
)
from migrate.bridge.translate.request.prefill import CALL_START, CallStart
from migrate.bridge.translate.style.call_writer import CallWriter
from migrate.bridge.translate.style.tags import escape_format_tags
from migrate.findings import Problem, Rule, quote
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH
lazy from migrate.native.wire import ContentBlock, Reply

_COMPLETE_REASONS = ("end_turn", "tool_use")
TRUNCATION_REASONS = ("max_tokens", "model_context_window_exceeded")


_EXTRA_CALLS_DROPPED = bridge_rules.EXTRA_CALLS_DROPPED.create_problem(
    ROOT_PATH,
    "the model made several calls in one reply, and only the first was written",
    "If the program can read several, pass --parallel-calls.",
)


class ReplyShape(NamedTuple):
    """The reply format that a program expects for one request.

    `writer` is `None` without native tools. `is_prefill_repeated` is true if the model was told to
    repeat `prefill`. `max_prose_tokens` is the program's `max_tokens`, if it was raised.
    `has_text_calls` is true if the model was asked to write its calls as XML.
    """

    notify: Notify
    stops: Sequence[str]
    is_completion: bool = False
    writer: CallWriter | None = None
    prefill: str = ""
    is_prefill_repeated: bool = False
    call_start: CallStart | None = None
    parallel_calls: bool = False
    recovery: CallRecovery | None = None
    max_prose_tokens: int | None = None
    has_text_calls: bool = False


class Ending(NamedTuple):
    """The final `chunks` of a reply's text, and its stop reason."""

    chunks: list[str]
    reason: Literal["end_turn", "stop_sequence", "max_tokens"]
    stop: str | None = None


class ReplyBuilder:
    """A builder of one reply's legacy text, fed with block starts and prose in order.

    With native tools, `finish` sets `native_content` to the prefill, prose and calls as blocks.
    """

    def __init__(self, shape: ReplyShape) -> None:
        self.native_content: list[ContentBlock] | None = None
        self._shape = shape
        prefill = "" if shape.call_start else shape.prefill
        self._prefill = PrefillRemover(prefill, is_repeated=shape.is_prefill_repeated)
        self._format_tag_buffer = TagBuffer()
        # An argument's tag in prose misleads a parser only if a call follows.
        self._argument_tag_buffer = TagBuffer(shape.writer.inner_tags) if shape.writer else None
        self._limiter = TokenLimiter(shape.max_prose_tokens)
        self._stops = StopFinder(shape.stops)
        self._prose_chunks: list[str] = []
        self._has_prose = self._is_interrupted = False
        # Prose can't come between a call's prefilled start and its rest, so it is buffered.
        self._deferred: list[str] = []
        self._continues_call = bool(CALL_START.search(shape.prefill))

    def start_block(self, kind: str) -> None:
        if kind != "text" and self._has_prose:
            self._is_interrupted = True

    def feed_prose(self, text: str) -> str:
        """Add `text`, and return the text that can be sent to the program now."""
        if not text:
            return ""
        if self._is_interrupted:
            text = "\n\n" + text
        self._has_prose, self._is_interrupted = True, False
        text = self._prefill.feed(text)
        if self._shape.call_start or (self._continues_call and not self._shape.writer):
            self._deferred.append(text)
            return ""
        text = self._format_tag_buffer.feed(text)
        if self._argument_tag_buffer:
            text = self._argument_tag_buffer.feed(text)
        return self._emit_prose(self._limiter.feed(text))

    def finish(self, message: Reply) -> Ending:
        """Return the remaining text of the complete `message`, or raise `BridgeError`."""
        reason = _get_stop_reason(message)
        stop = message.get("stop_sequence")
        is_truncated = reason in TRUNCATION_REASONS
        continuation = self._prefill.close(stop=stop or "", is_truncated=is_truncated)
        rest = self._prefill.keep_all() if continuation is None else continuation
        rest, calls = self._release_prose("".join([*self._deferred, rest]), message)
        chunks = []
        if continuation is None and not has_guardrail_intervened(message):
            has_call = calls or (self._shape.writer is None and scan_calls(rest))
            if not (has_call and self._prefill.is_closable):
                raise self._prefill.create_error()
            # The prose is not the element's content, so it follows the closing tag.
            chunks.append(self._emit_prose(format_closing_tags(self._shape.prefill, "")))
            rest = rest and self._get_separator() + rest
        prose, call_text = self._split_text_calls(rest, is_truncated=is_truncated)
        rest = self._limiter.feed(prose) + self._limiter.close()
        if self._limiter.is_exceeded:
            calls, stop, is_truncated = [], None, True
        else:
            rest += call_text
        chunks.append(self._emit_prose(rest))
        calls = self._select_calls(message, calls) if self._stops.stop is None else []
        if calls and not self._shape.call_start:
            # A call inside an open element would be read as quoted in the next request.
            tags = format_closing_tags(self._shape.prefill, "".join(self._prose_chunks))
            chunks.append(self._emit_prose(tags))
        self._store_native_content(calls)
        chunks += map(self._stops.feed, self._write_calls(calls))
        chunks = [chunk for chunk in (*chunks, self._stops.close()) if chunk]
        if stop := self._stops.stop or stop:
            return Ending(chunks, "stop_sequence", stop)
        return Ending(chunks, "max_tokens" if is_truncated else "end_turn")

    def _emit_prose(self, text: str) -> str:
        self._prose_chunks.append(text)
        return self._stops.feed(text)

    def _split_text_calls(self, rest: str, *, is_truncated: bool) -> tuple[str, str]:
        """Split `rest` before its first call, if calls are text. Keep only the calls to deliver."""
        shape = self._shape
        if not shape.has_text_calls:
            return rest, ""
        sent_text = "".join([shape.prefill, *self._prose_chunks])
        stops = StopFinder(shape.stops)
        rest = stops.feed(rest) + stops.close()
        prose = remove_calls(sent_text, rest)
        call_text, stop = rest[len(prose) :], stops.stop or ""
        if is_truncated and not stop:
            return prose, ""
        check_no_invented_result(sent_text + rest)
        first_call = remove_extra_calls(sent_text + prose, call_text)
        if first_call != call_text and not shape.parallel_calls:
            shape.notify(_EXTRA_CALLS_DROPPED)
            call_text = first_call
        return prose, call_text + stop

    def _release_prose(self, rest: str, message: Reply) -> tuple[str, list[ContentBlock]]:
        """Return the buffered prose followed by `rest`, and the calls of `message`."""
        calls = filter_calls(message["content"])
        if not (self._shape.writer and self._argument_tag_buffer):
            return self._format_tag_buffer.close() + rest, calls
        rest = self._format_tag_buffer.feed(rest)
        tail, calls = self._resolve_buffered_text(message, calls)
        if self._shape.call_start and not has_guardrail_intervened(message):
            if not calls and message["stop_reason"] not in TRUNCATION_REASONS:
                cause = "the prefill begins a call, and the model made none"
                _raise_error(bridge_rules.PREFILL_NOT_CONTINUED, cause)
            return "", calls
        rest = self._argument_tag_buffer.feed(rest + tail) + self._argument_tag_buffer.close()
        if calls and self._argument_tag_buffer.has_tag:
            prose, rest = rest, self._shape.writer.escape_prose(rest, calls)
            if rest != prose:
                cause = "an argument's tag in the model's prose before a call was escaped"
                self._shape.notify(bridge_rules.CALL_TAG_ESCAPED.create_problem(ROOT_PATH, cause))
        return rest, calls

    def _resolve_buffered_text(
        self, message: Reply, calls: list[ContentBlock]
    ) -> tuple[str, list[ContentBlock]]:
        """Return the buffered prose with tags escaped, and `calls` or those recovered from it."""
        buffered, shape = self._format_tag_buffer.close(), self._shape
        text = join_text(message["content"])
        if message["stop_reason"] in TRUNCATION_REASONS:
            buffered = remove_calls(text.removesuffix(buffered), buffered)
        if not (buffered and self._format_tag_buffer.has_tag):
            return buffered, calls
        last_text = message["content"][-1].get("text", "")
        problems: list[Problem] = []
        if shape.recovery and not calls and last_text.endswith(buffered):
            content = shape.recovery.recover(message, problems.append)["content"]
            blocks = content[len(message["content"]) - 1 :]
            if calls := filter_calls(blocks):
                for problem in problems:
                    shape.notify(problem)
                prose = "\n\n".join(list_texts(blocks))
                return escape_format_tags(prose[len(last_text) - len(buffered) :]), calls
        if not calls and message["stop_reason"] not in TRUNCATION_REASONS:
            text = text if shape.is_prefill_repeated else shape.prefill + text
            check_no_invented_result(text)
            tools = shape.writer.tools if shape.writer else {}
            check_no_intended_call(
                text, {*tools, *(tool.name for tool in tools.values())}, problems
            )
        cause = "the model wrote the tags of a call in its prose, and they were escaped"
        shape.notify(bridge_rules.CALL_TAG_ESCAPED.create_problem(ROOT_PATH, cause))
        return escape_format_tags(buffered), calls

    def _select_calls(self, message: Reply, calls: list[ContentBlock]) -> list[ContentBlock]:
        if not calls:
            return []
        shape, reason = self._shape, message["stop_reason"]
        if reason == "stop_sequence" and message["content"][-1]["type"] == "tool_use":
            cause = f"a call holds the stop sequence {quote(str(message.get('stop_sequence')))}"
            _raise_error(bridge_rules.UNWRITABLE_CALL, cause, "Use one that no argument can hold.")
        if reason in TRUNCATION_REASONS:
            return []
        if shape.writer is None:
            raise create_upstream_error(
                "the model made a native call, though it was given no tools"
            )
        if not all(isinstance(call.get("input"), dict) for call in calls):
            raise create_upstream_error(
                "the input of the model's tool_use block is not a JSON object"
            )
        if len(calls) > 1 and not shape.parallel_calls:
            shape.notify(_EXTRA_CALLS_DROPPED)
            return calls[:1]
        return calls

    def _store_native_content(self, calls: list[ContentBlock]) -> None:
        shape = self._shape
        if shape.writer is None:
            return
        prose = "".join(self._prose_chunks)
        if self._stops.stop:
            prose = prose.partition(self._stops.stop)[0]
        call_start = shape.call_start.text if shape.call_start else ""
        text = (shape.prefill.removesuffix(call_start) + prose).strip()
        self.native_content = [{"type": "text", "text": text}, *calls] if text else calls

    def _write_calls(self, calls: list[ContentBlock]) -> list[str]:
        shape = self._shape
        if not (calls and shape.writer):
            return []
        _warn_if_unescaped(shape.writer, calls, shape.notify)
        if start := shape.call_start:
            call = shape.writer.write(calls, shape.stops, start.text)
            return [_remove_call_start(start, call)]
        return [self._get_separator(), shape.writer.write(calls, shape.stops)]

    def _get_separator(self) -> str:
        """Return what completes a blank line after the prose, unless the program stops at one."""
        ending = "".join(self._prose_chunks)[-2:]
        if not ending:
            return ""
        newline_count = 1 if "\n\n" in self._shape.stops else 2
        return "\n" * (newline_count - (len(ending) - len(ending.rstrip("\n"))))


def _warn_if_unescaped(writer: CallWriter, calls: list[ContentBlock], notify: Notify) -> None:
    if writer.values.has_cdata or writer.library is not None:
        return
    values = [value for call in calls for value in call["input"].values()]
    if any("<" in text or "&" in text for text in map(str, values)):
        cause = "a value with < or & was written as it is"
        remedy = "If the program parses calls as strict XML, pass --values cdata."
        notify(bridge_rules.VALUE_FORM.create_problem(ROOT_PATH, cause, remedy))


def _remove_call_start(start: CallStart, call: str) -> str:
    end = match_ignoring_whitespace(start.text, call, 0)
    if end is not None:
        return call[end:].lstrip() if start.text[-1].isspace() else call[end:]
    if start.tool or start.values:
        # Joined to the prefill, this call's arguments would be read as those of another.
        cause = "the model made another call than the one that the prefill begins"
        remedy = "Send the request again, or drop the prefill."
        _raise_error(bridge_rules.UNWRITABLE_CALL, cause, remedy)
    return call


def _get_stop_reason(message: Reply) -> str:
    reason = message.get("stop_reason")
    if not isinstance(reason, str):
        raise create_upstream_error("the upstream's reply has no stop_reason")
    if reason == "refusal":
        category = (message.get("stop_details") or {}).get("category")
        cause = "the model refused to answer" + (f" ({category})" if category else "")
        remedy = "Reword the prompt, or try another --model."
        _raise_error(bridge_rules.MODEL_REFUSED, cause, remedy)
    if reason not in (*_COMPLETE_REASONS, *TRUNCATION_REASONS, "stop_sequence"):
        cause = f"the model stopped with {quote(reason)}, which legacy programs don't handle"
        _raise_error(bridge_rules.MODEL_REFUSED, cause)
    return reason


def _raise_error(rule: Rule, cause: str, remedy: str = "Send the request again.") -> NoReturn:
    raise BridgeError(rule.create_problem(ROOT_PATH, cause, remedy))
