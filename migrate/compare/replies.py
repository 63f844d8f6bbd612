"""Reply parsing and tool result formatting: the mode-specific parts of the tool loop."""

from collections.abc import Sequence
from typing import NamedTuple

from migrate.compare.definitions import Definitions
from migrate.compare.records import CallRecord, Mode
from migrate.findings import Command, create_findings, filter_errors
from migrate.findings.catalog import message_rules, syntax_rules
from migrate.legacy.dialect import is_call_stop
from migrate.model import Call, Json, JsonObject, Result
from migrate.native.wire import ContentBlock
from migrate.native.write import write_block

# Schema validation reports these in both modes, with the same message.
_SCHEMA_RULES = (syntax_rules.WRONG_TYPE, message_rules.UNDEFINED_TOOL)


class ParsedReply(NamedTuple):
    """A parsed reply, with calls under native names. `content` is appended to the history.

    `has_leak` marks a native reply with an XML call in its text, and `has_fabricated_results` a
    legacy reply in which the model wrote tool results.
    """

    content: list[ContentBlock]
    text: str
    calls: Sequence[Call] = ()
    parse_error: str = ""
    has_leak: bool = False
    has_fabricated_results: bool = False


def parse_response(
    response: JsonObject, mode: Mode, tools: Definitions, prefill: str = ""
) -> ParsedReply:
    """Parse `response` in `mode`. `prefill` is the prefix that the request supplied."""
    parse = _parse_legacy_reply if mode == "legacy" else _parse_native_reply
    reply = parse(response, tools, prefill)
    # The API rejects blank text blocks in a request.
    content = [
        block
        for block in reply.content
        if block.get("type") != "text" or block.get("text", "").strip()
    ]
    calls = [tools.normalize_call(call, mode) for call in reply.calls]
    return reply._replace(content=content, calls=calls)


def register_native_reply(
    response: JsonObject, native_content: list[JsonObject], tools: Definitions, prefill: str
) -> None:
    """Record in `tools` that the XML calls of `response` encode those of `native_content`."""
    calls = _parse_legacy_reply(response, tools, prefill).calls
    parsed = [write_block(tools.rename_call(call)) for call in calls]
    tools.recorded_calls.add_reply(parsed, native_content)


def format_tool_results(
    reply: ParsedReply, calls: Sequence[CallRecord], mode: Mode, tools: Definitions
) -> Json:
    """Return the content of the user turn that has the results of `reply`'s `calls`."""
    if reply.parse_error:
        error = Result("", f"No call was run: {reply.parse_error}", is_error=True)
        return tools.toolset.write_results([error])
    results = [
        Result(tools.get_legacy_name(call.name), record["output"], record["is_error"], call.id)
        for call, record in zip(reply.calls, calls, strict=True)
    ]
    if mode == "native":
        return [write_block(result) for result in results]
    return tools.toolset.write_results(result._replace(call_id="") for result in results)


def _join_text(content: list[ContentBlock]) -> str:
    return "".join(block.get("text", "") for block in content if block.get("type") == "text")


def _parse_native_reply(response: JsonObject, tools: Definitions, prefill: str) -> ParsedReply:
    content = response["content"]
    text = prefill + _join_text(content)
    calls = [
        Call(block.get("id", ""), block.get("name", ""), _ensure_object(block.get("input")))
        for block in content
        if block.get("type") == "tool_use"
    ]
    has_leak = "<" in text and tools.toolset.has_leak(text)
    return ParsedReply(content, text.strip(), calls, has_leak=has_leak)


def _ensure_object(arguments: Json) -> JsonObject:
    return arguments if isinstance(arguments, dict) else {}


def _parse_legacy_reply(response: JsonObject, tools: Definitions, prefill: str) -> ParsedReply:
    content = response["content"]
    received = _join_text(content)
    # The API omits the matched stop sequence from the text. Some servers report the sequence with a
    # different stop reason, so `stop_reason` is not checked.
    stop = response.get("stop_sequence")
    closing_tag = stop if isinstance(stop, str) and is_call_stop(stop) and received.strip() else ""
    text = prefill + received + closing_tag
    parsed = tools.toolset.parse_reply(text)
    errors = [
        problem
        for problem in filter_errors(parsed.problems, Command.REPLY)
        if problem.rule not in _SCHEMA_RULES or not parsed.calls
    ]
    parse_error = " ".join(
        dict.fromkeys(finding.message for finding in create_findings(errors, Command.REPLY, text))
    )
    return ParsedReply(
        _replace_text(content, text[len(prefill) : parsed.imagined_from]),
        parsed.text,
        () if parse_error else parsed.calls,
        parse_error,
        has_fabricated_results=parsed.imagined_from is not None,
    )


def _replace_text(content: list[ContentBlock], text: str) -> list[ContentBlock]:
    """Return `content` with its text blocks truncated or extended to concatenate to `text`."""
    indexes = [index for index, block in enumerate(content) if block.get("type") == "text"]
    blocks = list(content)
    for index in indexes:
        original = content[index].get("text", "")
        replacement = text if index == indexes[-1] else text[: len(original)]
        blocks[index], text = content[index] | {"text": replacement}, text[len(replacement) :]
        if len(replacement) < len(original):
            return blocks[: index + 1]
    return blocks
