"""Parsing of a prompt in either format, and construction of each mode's first request."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from migrate.bridge.translate.content import join_text
from migrate.bridge.translate.errors import BridgeError
from migrate.compare.definitions import Definitions
from migrate.compare.errors import CompareError
from migrate.compare.records import MODES, Mode
from migrate.compare.suite.placeholders import find_question_placeholder, substitute
from migrate.compare.suite.requests import (
    PROMPT_KEYS,
    RequestBuilder,
    SourceRequest,
    add_stop_sequence,
)
from migrate.compare.suite.sources import create_conversion_error
from migrate.compare.suite.spec import ModeOptions
from migrate.compare.turns import append_user_content, ends_in_prefill
from migrate.conversion import normalize_source, read_source, unwrap_result, write_json
from migrate.findings import Command, ConversionError
from migrate.legacy.read.text import split_into_turns
from migrate.legacy.write.tools import write_instructions, write_prompt
from migrate.model import Json, JsonObject, Tool
from migrate.native.read import read_tools
from migrate.native.wire import Message
from migrate.native.write import write_native_request

# The question is substituted for this placeholder after conversion, so that a prompt is converted
# once and a question can't be parsed as a turn or a tool definition.
QUESTION = "tool_migrate_question"
_NON_SETTING_KEYS = (*PROMPT_KEYS, "model", "stream", "anthropic_version")


class Prompt(NamedTuple):
    """A prompt with each mode's source body. `definitions` include the suite's `extra_tools`."""

    name: str
    bodies: Mapping[Mode, SourceRequest]
    definitions: Definitions
    extra_tools: Sequence[JsonObject]
    notes: Sequence[str]


class NativePrompt(NamedTuple):
    """A user-written native prompt that replaces the converted one."""

    name: str
    parts: JsonObject
    settings: JsonObject

    def apply_to_request(self, converted: JsonObject) -> JsonObject:
        """Return `converted` with this prompt's system text, tools and stop sequences."""
        overrides = {key: value for key, value in self.parts.items() if key != "messages"}
        replaced_keys = () if self.has_only_tools else ("system", "stop_sequences")
        return {
            key: value for key, value in converted.items() if key not in replaced_keys
        } | overrides

    def merge_options(self, native: ModeOptions) -> ModeOptions:
        settings = native.settings | self.settings
        return native._replace(
            max_tokens=settings.pop("max_tokens", native.max_tokens), settings=settings
        )

    @property
    def has_only_tools(self) -> bool:
        return self.parts.keys() == {"tools"}

    @property
    def notes(self) -> Iterator[str]:
        if self.has_only_tools:
            yield "native_prompt has only tools, so the system text and turns are converted."
        elif "tools" not in self.parts:
            yield "native_prompt has no tools, so the converted tools are used."


class InitialRequests(NamedTuple):
    """Each mode's first request, before substitution of the variables and the question."""

    requests: dict[Mode, JsonObject]
    definitions: Definitions
    is_prefilled: bool
    notes: Sequence[str]


@contextmanager
def report_conversion_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (ConversionError, BridgeError) as error:
        raise create_conversion_error(name, error.findings) from None


def convert_to_native(name: str, source: Json) -> JsonObject:
    with report_conversion_errors(name):
        source = normalize_source(source)
        return unwrap_result(write_json(source, read_source(source)), source, Command.BRIDGE)


def read_native_prompt(name: str, source: Json, sidecar_tools: list[JsonObject]) -> NativePrompt:
    request = convert_to_native(name, source) | ({"tools": sidecar_tools} if sidecar_tools else {})
    parts = {key: request[key] for key in PROMPT_KEYS if key in request}
    settings = {key: value for key, value in request.items() if key not in _NON_SETTING_KEYS}
    return NativePrompt(name, parts, settings)


def read_prompt(name: str, source: Json, extra_tools: Sequence[JsonObject] = ()) -> Prompt:
    """Parse `source` in either format, and add `extra_tools`. Raises `CompareError`."""
    native = convert_to_native(name, source)
    source = normalize_source(source)
    read_result = read_source(source)
    added_tools = list({tool.name: tool for tool in read_tools(list(extra_tools))[0]}.values())
    defined_tools = read_result.definitions.tools
    if duplicates := {tool.name for tool in added_tools} & {tool.name for tool in defined_tools}:
        raise CompareError(f"{name} defines {min(duplicates)} already. Leave it out of `tools`.")
    if not added_tools and not native.get("tools"):
        raise CompareError(
            f"{name} defines no tool. Give the finished prompt, add `tools` in a suite, or compare "
            "a recording from `tool-migrate run --record`."
        )
    with report_conversion_errors(name):
        definitions = Definitions(read_result, added_tools)
    notes = []
    if dropped_keys := ", ".join(key for key in native if key not in PROMPT_KEYS):
        notes.append(f"The suite's settings are sent in place of {name}'s ({dropped_keys}).")
    if not read_result.occurrences:
        request = {key: native[key] for key in PROMPT_KEYS if key in native}
        body = SourceRequest(_merge_tools(request, extra_tools), "native")
        return Prompt(name, dict.fromkeys(MODES, body), definitions, extra_tools, notes)
    lacks_instructions = not any(use.kind == "instructions" for use in read_result.occurrences)
    if lacks_instructions:
        notes.append("The legacy prompt has no call instructions, so ours went in front of it.")
    if not defined_tools:
        added_tools = [*read_result.conversation.tools, *added_tools]
    request = convert_to_request(source) | {"stop_sequences": native.get("stop_sequences", [])}
    # Definitions added to the system prompt would deactivate those in the first user turn.
    is_in_turn = (
        defined_tools and not read_source({"system": request.get("system")}).definitions.tools
    )
    bodies: dict[Mode, SourceRequest] = {
        "legacy": _build_legacy_body(request, added_tools, instructions=lacks_instructions),
        "native": _build_legacy_body(request, [] if is_in_turn else added_tools),
    }
    return Prompt(name, bodies, definitions, extra_tools, notes)


def convert_to_request(source: Json) -> JsonObject:
    """Return a text, Text Completions body or message list `source` as a request, verbatim."""
    if isinstance(source, dict) and isinstance(source.get("prompt"), str):
        source = source["prompt"]
    if isinstance(source, str):
        return write_native_request(split_into_turns(source))
    return {"messages": source} if isinstance(source, list) else dict(source)


def _build_legacy_body(
    original: JsonObject, tools: Sequence[Tool], *, instructions: bool = False
) -> SourceRequest:
    """Return `original` with `tools` appended, and optionally `instructions` prepended."""
    request = {key: value for key, value in original.items() if key in ("system", "messages")}
    if tools:
        definitions = write_prompt(tools, escaped=False, instructions=False)
        _add_to_system(request, definitions, prepend=False)
    if instructions:
        _add_to_system(request, write_instructions(escaped=False), prepend=True)
    request["stop_sequences"] = original["stop_sequences"]
    return SourceRequest(add_stop_sequence(request), "legacy")


def _add_to_system(request: JsonObject, text: str, *, prepend: bool) -> None:
    system = request.get("system") or ""
    if isinstance(system, str):
        request["system"] = "\n\n".join([text, system] if prepend else [system, text]).strip()
    else:
        block = {"type": "text", "text": text}
        request["system"] = [block, *system] if prepend else [*system, block]


class InitialRequestBuilder:
    """A builder of first requests, in which a `native` prompt replaces the conversion."""

    def __init__(self, modes: Mapping[Mode, ModeOptions], native: NativePrompt | None) -> None:
        self._builder, self._native = RequestBuilder(modes, parallel_calls=True), native

    def build(
        self, prompt: Prompt, variables: Mapping[str, str], *, has_question: bool
    ) -> InitialRequests:
        messages = prompt.bodies["legacy"].request.get("messages", [])
        turns, is_prefilled = _add_question(messages, variables, has_question=has_question)
        notes = list(prompt.notes)
        if not is_prefilled and _may_end_in_prefill(messages):
            notes.append(
                f"The last turn of {prompt.name} is the assistant's, and is sent as a worked "
                "example. To make it a prefill, put a placeholder for the question before it."
            )
        elif is_prefilled:
            notes.append(f"{prompt.name} ends in a prefill, which is sent as `run` would send it.")
        with report_conversion_errors(prompt.name):
            requests = {
                mode: self._builder.build_request(
                    SourceRequest(body.request | {"messages": turns}, body.format), mode
                )
                for mode, body in prompt.bodies.items()
            }
        native = requests["native"]
        if self._native:
            native = self._native.apply_to_request(native)
            history = self._native.parts.get("messages", [])
            if not self._native.has_only_tools and (history or has_question):
                native["messages"], _ = _add_question(history, variables, has_question=has_question)
        requests["native"] = _merge_tools(native, prompt.extra_tools)
        definitions = prompt.definitions.replace_native_tools(requests["native"]["tools"])
        return InitialRequests(requests, definitions, is_prefilled, notes)


def _may_end_in_prefill(messages: list[Message]) -> bool:
    """Return whether `messages` end in an assistant turn without final punctuation."""
    if not messages or messages[-1]["role"] != "assistant":
        return False
    return not join_text(messages[-1]["content"]).rstrip().endswith(tuple(".!?。"))


def _merge_tools(request: JsonObject, extra_tools: Sequence[JsonObject]) -> JsonObject:
    tools = {tool.get("name"): tool for tool in (*request.get("tools", ()), *extra_tools)}
    return request | {"tools": list(tools.values())}


def _add_question(
    messages: list[Message], variables: Mapping[str, str], *, has_question: bool
) -> tuple[list[Message], bool]:
    """Return `messages` with the `QUESTION` placeholder, and whether they end in a prefill."""
    ends_with_assistant = bool(messages) and messages[-1]["role"] == "assistant"
    if not has_question:
        return messages, ends_with_assistant
    turns, prefill = (messages[:-1], messages[-1:]) if ends_with_assistant else (messages, [])
    if placeholder := turns and find_question_placeholder(turns[-1], variables):
        return [*substitute(turns, {placeholder: f"{{{QUESTION}}}"}), *prefill], bool(prefill)
    if not ends_in_prefill(messages):
        turns, prefill = messages, []
    return [*append_user_content(turns, f"{{{QUESTION}}}"), *prefill], bool(prefill)
