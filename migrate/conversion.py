"""Convert between the formats: read a source into the model, then write the model."""

import json
from contextlib import suppress
from typing import Any

from migrate.findings import Command, ConversionError, Problem, create_findings, filter_errors
from migrate.findings.catalog import convert_rules, prompt_rules
from migrate.findings.positions import ROOT_PATH
from migrate.json_values.limits import (
    MAX_BYTES,
    TooDeepError,
    copy_json,
    create_depth_problem,
    create_size_problem,
)
from migrate.legacy.dialect import BUILDER_ROLES
from migrate.legacy.read.options import ReadOptions as ReadOptions
from migrate.legacy.read.result import ReadResult
from migrate.model import Conversation, Json, JsonObject, Tool, has_native_tool_use
from migrate.native import read as native_reader
from migrate.native import write as native_writer
from migrate.native.forms import detect_form, detect_vendor
from migrate.native.settings import check_outdated_settings
lazy from migrate.legacy.read.leaks import is_native_request, is_native_response
lazy from migrate.legacy.read.messages import read_messages
lazy from migrate.legacy.read.request import read_request, read_vendor_request
lazy from migrate.legacy.read.text import read_legacy_text
lazy from migrate.legacy.write.conversation import write_request, write_text


class WriteResult[Value]:
    """The output `value` of a writer, and the `problems` of reading and writing."""

    def __init__(self, value: Value, problems: list[Problem]) -> None:
        self.value, self.problems = value, problems


_DEFAULT_OPTIONS = ReadOptions()


def normalize_source(value: Any) -> Json:
    """Return `value` as a text or as a copy in plain JSON. Raise `ConversionError` past a limit."""
    try:
        if not isinstance(value, str):
            return copy_json(value)
        if len(value) > MAX_BYTES:
            raise ConversionError(
                create_findings([create_size_problem("this text")], Command.CONVERT)
            )
        if value[:100].lstrip("\ufeff \t\r\n").startswith(("{", "[")):
            with suppress(ValueError):
                if detect_form(data := json.loads(value.removeprefix("\ufeff"))):
                    value = data
        return value if isinstance(value, str) else copy_json(value)
    except TooDeepError, RecursionError:
        raise ConversionError(
            create_findings([create_depth_problem("the input")], Command.CONVERT)
        ) from None


def read_source(source: Json, options: ReadOptions = _DEFAULT_OPTIONS) -> ReadResult:
    """Read `source`, a text or a request in either format, into its native form."""
    if isinstance(source, str):
        return read_legacy_text(source, options)
    if vendor := detect_vendor(source):
        return read_vendor_request(source, vendor, options)
    request, problems = native_reader.read_native_request(source)
    is_native = _is_only_native_tools(request) or is_native_response(source, request)
    if is_native and not options.supplied_tools:
        return ReadResult(request, problems, original=request)
    read_result = read_request(request, options)
    return read_result._replace(problems=problems + read_result.problems, original=request)


def read_history(source: JsonObject, options: ReadOptions, start: int = 0) -> ReadResult:
    """Read the messages of the request `source` from index `start`, as turns after a prompt."""
    request, problems = native_reader.read_native_request(source)
    history = Conversation(tools=request.tools, turns=request.turns[start:])
    result = read_messages(history, options, is_history=True)
    return result._replace(problems=problems + result.problems, original=request)


def read_stored_reply(
    source: Json, options: ReadOptions, previous: ReadResult | None, tools: tuple[Tool, ...]
) -> ReadResult:
    """Read the reply `source`, which is stored after `previous` and the legacy `tools`."""
    if previous and is_native_request(previous):
        if not isinstance(source, str) and not detect_vendor(source):
            response, problems = native_reader.read_native_request(source)
            return ReadResult(response, problems, original=response)
    elif tools:
        options = options._replace(
            supplied_tools=(*options.supplied_tools, *tools), read_as="transcript"
        )
    return read_source(source, options)


def _is_only_native_tools(request: Conversation) -> bool:
    has_more = request.system or request.turns or request.settings
    return not has_more and all(tool.schema is not None for tool in request.tools)


def read_for_legacy_output(source: Json, options: ReadOptions = _DEFAULT_OPTIONS) -> ReadResult:
    """Read `source` for a legacy writer. If tool use is native, tags in its text are prose."""
    options = options._replace(read_as=None)
    if isinstance(source, str) or detect_vendor(source):
        return read_source(source, options)
    request, problems = native_reader.read_native_request(source)
    if not has_native_tool_use(request):
        read_result = read_source(source, options)
        if any(
            occurrence.kind not in ("text", "example", "reviewed")
            for occurrence in read_result.occurrences
        ):
            return read_result
    return ReadResult(
        request._replace(tools=request.tools or tuple(options.supplied_tools)), problems
    )


def read_definitions(tools: Any) -> tuple[Tool, ...]:
    """Return the definitions in the source `tools`. Raise `ConversionError` if it has errors."""
    if tools is None:
        return ()
    source = normalize_source(tools)
    read_result = read_source(source, ReadOptions(read_as="prompt"))
    if filter_errors(read_result.problems):
        raise ConversionError(create_findings(read_result.problems, Command.CONVERT, source))
    return collect_definitions(read_result)


def collect_definitions(read_result: ReadResult) -> tuple[Tool, ...]:
    """Return the tools of `read_result` under their original names."""
    legacy_tools = read_result.definitions.tools
    spans = {tool.span for tool in legacy_tools}
    return (
        *legacy_tools,
        *(tool for tool in read_result.conversation.tools if tool.span not in spans),
    )


def write_json(source: Json, read_result: ReadResult) -> WriteResult[JsonObject]:
    problems = read_result.problems
    if read_result.vendor:
        return WriteResult(
            source, [_create_vendor_problem(read_result)] if read_result.occurrences else []
        )
    if not read_result.occurrences and detect_form(source) == "request":
        return WriteResult(source, problems)
    if isinstance(source, str) and not source.strip():
        remedy = "Give a prompt to convert."
        problems = [
            convert_rules.EMPTY_INPUT.create_problem(ROOT_PATH, "the text is empty", remedy)
        ]
    request = native_writer.write_native_request(read_result.conversation)
    return WriteResult(
        order_keys_like(source, request),
        [*problems, *check_outdated_settings(read_result.conversation)],
    )


def write_xml(source: Json, read_result: ReadResult, options: ReadOptions) -> WriteResult[str]:
    if isinstance(source, str):
        return WriteResult(source, [])
    if read_result.vendor:
        return WriteResult("", [_create_vendor_problem(read_result)])
    text, losses = write_text(read_result.conversation, escaped=options.escaped)
    return WriteResult(text, read_result.problems + losses)


def write_xml_messages(
    source: Json, read_result: ReadResult, options: ReadOptions
) -> WriteResult[JsonObject]:
    if read_result.vendor:
        return WriteResult(source, [_create_vendor_problem(read_result)])
    if read_result.occurrences and _is_messages_body(source, read_result.original):
        return WriteResult(source, filter_errors(read_result.problems, Command.CONVERT_WITH_LOSS))
    conversation, losses = write_request(read_result.conversation, escaped=options.escaped)
    request = order_keys_like(source, native_writer.write_native_request(conversation))
    return WriteResult(request, read_result.problems + losses)


def unwrap_result[Value](write_result: WriteResult[Value], source: Json, command: Command) -> Value:
    """Return the value of `write_result`. Raise `ConversionError` if `command` sees an error."""
    if filter_errors(write_result.problems, command):
        raise ConversionError(create_findings(write_result.problems, command, source))
    return write_result.value


def _create_vendor_problem(read_result: ReadResult) -> Problem:
    cause = f"this is a {read_result.vendor} request, and only Messages requests are converted"
    remedy = (
        "`--only tools` gives its legacy definitions. Move the request to that API's own tools."
    )
    return prompt_rules.OTHER_VENDOR.create_problem(ROOT_PATH, cause, remedy)


def _is_messages_body(source: Json, request: Conversation) -> bool:
    if detect_form(source) != "request" or "prompt" in source or source.get("tools"):
        return False
    return all(turn.role not in BUILDER_ROLES for turn in request.turns)


def order_keys_like(source: Json, request: JsonObject) -> JsonObject:
    """Return `request` with the key order of `source`, which keeps a diff minimal."""
    if not isinstance(source, dict):
        return request
    order = list(source)
    for key, sibling_key in (("tools", "system"), ("system", "tools")):
        if key in request and key not in order:
            anchor = next((name for name in ("messages", "prompt") if name in order), None)
            if sibling_key in order:
                order.insert(order.index(sibling_key) + (key == "tools"), key)
            elif anchor:
                order.insert(order.index(anchor), key)
    return {key: request[key] for key in order if key in request} | request
