"""`Toolset`, which writes prompts and results and parses replies for a program's tools."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from migrate.conversion import normalize_source
from migrate.findings import (
    Command,
    ConversionError,
    Problem,
    create_findings,
    filter_errors,
    quote,
)
from migrate.findings.catalog import input_rules
from migrate.findings.conversion import Conversion
from migrate.findings.positions import ROOT_PATH
from migrate.json_values.values import format_as_text
from migrate.legacy.dialect import STOP_SEQUENCE
from migrate.legacy.values.signatures import Signature
from migrate.legacy.write.blocks import BlockWriter
from migrate.legacy.write.losses import LossFilter
from migrate.legacy.write.tools import write_prompt
from migrate.model import Call, Conversation, Json, JsonObject, OpaqueBlock, Result, Text, Turn
from migrate.native.read import read_tools
from migrate.native.write import write_tool
from migrate.runtime.leaks import recover_leaks, scan_text
from migrate.runtime.reply import ParsedReply, Reply, parse_reply, read_reply
from migrate.runtime.stream import LeakFilter, ReplyReader

_BLOCK_TYPES = ("text", "image", "document")


class Toolset:
    """Native tool definitions, prepared for the legacy format and for recovering leaked calls.

    Raises `ConversionError` if the format cannot represent one of `tools`, such as a server tool.
    """

    stop_sequence = STOP_SEQUENCE

    def __init__(self, tools: Any, *, escaped: bool = False) -> None:
        self._tools, problems = read_tools(normalize_source(tools))
        _reject_losses(Conversation(tools=self._tools), problems)
        self._escaped = escaped
        self._schemas = {tool.name: tool.schema for tool in self._tools}
        self._signatures = {
            name: Signature(name, schema) for name, schema in self._schemas.items()
        }.get

    def __reduce__(self) -> tuple[Any, ...]:
        # The prepared parsers are closures, which cannot be pickled, so a copy rebuilds them.
        return partial(Toolset, escaped=self._escaped), ([*map(write_tool, self._tools)],)

    def write_prompt(self, *, instructions: bool = True) -> str:
        """Return the definitions for a system prompt, after call `instructions` if true."""
        return write_prompt(self._tools, escaped=self._escaped, instructions=instructions)

    def read_reply(self, text: str) -> Reply:
        """Parse the reply `text` into prose and calls. Errors are reported in `findings`."""
        return read_reply(text, self._signatures, escaped=self._escaped)

    def parse_reply(self, text: str) -> ParsedReply:
        """Parse `text` like `read_reply`, with problems and the offset of invented results."""
        return parse_reply(text, self._signatures, escaped=self._escaped)

    def has_leak(self, text: str) -> bool:
        """Return whether the `text` of a native reply has a call that `check` reports as leaked."""
        return any(call.is_leak for call in scan_text(text, self._signatures, ()).calls)

    def stream(self) -> ReplyReader:
        """Create a reader for one streamed reply."""
        return ReplyReader(self._signatures, escaped=self._escaped)

    def recover(self, message: Any) -> Conversion[JsonObject]:
        """Convert the calls written as text in the native reply `message` to `tool_use` blocks.

        If that is ambiguous, `message` is returned unchanged and `findings` gives the reason. Raise
        `ConversionError` only if `message` is not a message.
        """
        source = _convert_message(message)
        recovered, problems = recover_leaks(source, self._signatures, self._schemas)
        return Conversion(recovered, create_findings(problems, Command.REPLY, source))

    def filter_leaks(self) -> LeakFilter:
        """Create a filter for one streamed text block that buffers what `recover` may remove."""
        return LeakFilter(self._signatures)

    def write_results(self, results: Iterable[Any]) -> str:
        """Serialize `results`, in the order of the calls, as a block for the next user turn.

        Each is a `Result`, a native `tool_result` block with the tool's `name` added, or a pair of
        a call (or a tool name) and its output. An exception as the output is an error. Raise
        `ConversionError` for content that the format cannot represent, such as an image.
        """
        converted = tuple(map(_convert_result, results))
        _reject_losses(Conversation(turns=(Turn("user", converted),)), [])
        return BlockWriter(escaped=self._escaped).format_results(converted)


def _reject_losses(conversation: Conversation, problems: list[Problem]) -> None:
    losses = LossFilter(as_text=True)
    losses.remove_unsupported(conversation)
    if errors := filter_errors(problems + losses.problems):
        raise ConversionError(create_findings(errors, Command.REFUSAL))


def _convert_message(value: Any) -> JsonObject:
    message: Json = normalize_source(value)
    content = message.get("content") if isinstance(message, dict) else None
    has_blocks = isinstance(content, list) and all(isinstance(block, dict) for block in content)
    if not (has_blocks or isinstance(content, str)):
        remedy = "Pass the whole response, whose content is a list of blocks."
        problem = input_rules.MALFORMED_REQUEST.create_problem(
            ROOT_PATH, "this is not a message", remedy
        )
        raise ConversionError(create_findings([problem], Command.CONVERT))
    return dict(message)


def _convert_result(value: Any) -> Result:
    match value:
        case Result():
            return value._replace(content=_convert_output(value.content))
        case Mapping() if name := value.get("name") or value.get("tool_use_id"):
            is_error = bool(value.get("is_error")) or value.get("status") == "failed"
            return Result(name, _convert_output(value.get("content")), is_error)
        case (Call(name=name) | str(name), BaseException() as error):
            return Result(name, f"{type(error).__name__}: {error}", is_error=True)
        case (Call(name=name) | str(name), output):
            return Result(name, _convert_output(output))
    raise TypeError(
        "a result must be a Result, a tool_result dict with a name, or a pair of a call (or a "
        f"tool's name) and its output, not {quote(repr(value))}"
    )


def _convert_output(output: Any) -> str | tuple[Text | OpaqueBlock, ...]:
    parts = output if isinstance(output, (list, tuple)) else ()
    if parts and all(isinstance(part, (Text, OpaqueBlock)) for part in parts):
        return tuple(parts)
    if parts and all(isinstance(part, dict) and part.get("type") in _BLOCK_TYPES for part in parts):
        return tuple(Text(part["text"]) if "text" in part else OpaqueBlock(part) for part in parts)
    return "" if output is None else format_as_text(output)
