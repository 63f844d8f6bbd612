"""Converts one excerpt, and restores the form that its source had."""

from migrate.codemod.options import MigrationOptions
from migrate.conversion import (
    WriteResult,
    order_keys_like,
    read_for_legacy_output,
    write_json,
    write_xml,
    write_xml_messages,
)
from migrate.files.loader import LoadedExcerpt
from migrate.findings import filter_errors
from migrate.legacy.dialect import STOP_SEQUENCE
from migrate.model import Json, JsonObject
from migrate.native.forms import detect_form


def convert_excerpt(loaded: LoadedExcerpt, options: MigrationOptions) -> WriteResult[Json]:
    """Convert `loaded` to a complete request or, for `--to xml`, to a text."""
    source, read_result = loaded.excerpt.source, loaded.read_result
    if options.to == "json":
        result = write_json(source, read_result)
        if filter_errors(result.problems, options.command):  # There is no output to check.
            return result
        rejections = options.checker.check_request(source, read_result)
        return WriteResult(result.value, [*result.problems, *rejections])
    write = write_xml if options.to == "xml" else write_xml_messages
    return write(source, read_for_legacy_output(source, options.read_options), options.read_options)


def restore_source_form(source: Json, request: JsonObject) -> Json | None:
    """Return `request` in the form of `source`, or `None` if that form would lose a part."""
    messages = request.get("messages", [])
    match detect_form(source):
        case "request" if source.get("messages") == []:  # The application adds them at run time.
            return order_keys_like(source, request | {"messages": messages})
        case "request":
            return request
        case "tools":
            return request.get("tools", source)
        case "tool":
            return request.get("tools", [source])[0]
        case "messages" if "system" not in request:
            return messages
        case "response" | "message" if len(messages) == 1:
            return source | messages[0] | _convert_stop_fields(source, messages[0])
    return None


def build_response(source: JsonObject, request: JsonObject) -> JsonObject:
    """Return `request` as a response, with the id, usage and other keys of `source`.

    A response whose text includes results becomes several messages, which replace its content.
    """
    other_fields = {key: value for key, value in source.items() if key not in ("role", "content")}
    return restore_source_form(source, request) or other_fields | request


def _convert_stop_fields(response: JsonObject, message: JsonObject) -> JsonObject:
    """Return the stop fields of `response`, updated for the format of the converted `message`."""
    blocks = message["content"] if isinstance(message["content"], list) else []
    stop: JsonObject = {}
    if any(block.get("type") == "tool_use" for block in blocks):
        if response.get("stop_reason") in ("stop_sequence", "end_turn"):
            stop = {"stop_reason": "tool_use", "stop_sequence": None}
    elif response.get("stop_reason") == "tool_use":
        stop = {"stop_reason": "stop_sequence", "stop_sequence": STOP_SEQUENCE}
    return {key: value for key, value in stop.items() if key in response}
