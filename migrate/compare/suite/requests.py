"""Construction of each mode's request with the bridge's translator, as `run` would send it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from migrate.bridge.translate import options as bridge
from migrate.bridge.translate.content import list_blocks
from migrate.bridge.translate.translator import Translator
from migrate.compare.records import MODES, Mode
from migrate.compare.suite.spec import DEFAULT_MAX_TOKENS, ModeOptions
from migrate.conversion import (
    ReadOptions,
    read_for_legacy_output,
    unwrap_result,
    write_xml_messages,
)
from migrate.findings import Command, ConversionError
from migrate.legacy.dialect import STOP_SEQUENCE, is_call_stop
from migrate.model import JsonObject
from migrate.native.models import DEFAULT_MODEL

PROMPT_KEYS = ("system", "tools", "messages", "stop_sequences")

type _Requests = dict[Mode, JsonObject]


class SourceRequest(NamedTuple):
    """A Messages request in its original `format`, which may be a prefix of `full_request`."""

    request: JsonObject
    format: Mode
    full_request: JsonObject | None = None


class RequestBuilder:
    """A request builder. Raises `BridgeError` or `ConversionError` for unconvertible input."""

    def __init__(self, modes: Mapping[Mode, ModeOptions], *, parallel_calls: bool) -> None:
        self._modes = modes
        self._last_conversion: tuple[JsonObject, JsonObject | None] = {}, None
        self._translators = {
            mode: Translator(
                bridge.Options(
                    bridge.Mode(mode),
                    modes[mode].model,
                    settings={
                        key: value
                        for key, value in modes[mode].settings.items()
                        if key != "stop_sequences"
                    },
                    parallel_calls=parallel_calls,
                    is_mode_explicit=True,
                    decisions=modes[mode].decisions,
                )
            )
            for mode in MODES
        }

    def build_requests(self, body: SourceRequest) -> dict[Mode, JsonObject]:
        return {mode: self.build_request(body, mode) for mode in MODES}

    def build_request(self, body: SourceRequest, mode: Mode) -> JsonObject:
        options, source = self._modes[mode], body.request
        max_tokens = options.max_tokens or source.get("max_tokens")
        if body.format == "native" and mode == "legacy":
            source = self._slice_full_request(body) or _convert_to_legacy(source)
        # The translator requires a Claude model id, which it replaces with the mode's.
        source = {"model": "", "max_tokens": max_tokens} | source | {"model": DEFAULT_MODEL}
        request = dict(self._translators[mode].translate(source).request)
        # Only a legacy program's max_tokens needs the translator's allowance for thinking.
        if options.max_tokens or body.format == "native" or not max_tokens:
            request["max_tokens"] = max_tokens or DEFAULT_MAX_TOKENS
        stops = [*options.settings.get("stop_sequences", ()), *request.pop("stop_sequences", ())]
        return request | ({"stop_sequences": stops} if stops else {})

    def _slice_full_request(self, body: SourceRequest) -> JsonObject | None:
        """Return the legacy form of `body` as a prefix of its `full_request`, converted once."""
        if body.full_request is None:
            return None
        if self._last_conversion[0] is not body.full_request:
            self._last_conversion = body.full_request, None
            with suppress(ConversionError):  # Earlier steps may still be convertible.
                self._last_conversion = body.full_request, _convert_to_legacy(body.full_request)
        legacy = self._last_conversion[1]
        if legacy is None or len(legacy["messages"]) != len(body.full_request["messages"]):
            return None
        return legacy | {"messages": legacy["messages"][: len(body.request["messages"])]}


def build_prefix_requests[Step](
    steps: Sequence[Step], lengths: Sequence[int], build: Callable[[Step], _Requests | None]
) -> list[_Requests | None]:
    """Return `build(step)` for each of `steps`: prefixes of one history, with `lengths` messages.

    Building each would take quadratic time. If the requests of a range's first and middle steps are
    prefixes of its last step's, all of the range's are sliced from those. Otherwise it is bisected.
    """
    build_step_requests = cache(lambda index: build(steps[index]))

    def slice_requests(index: int, last: int) -> _Requests | None:
        requests, excess = build_step_requests(last), lengths[last] - lengths[index]
        return requests and {
            mode: request | {"messages": request["messages"][: len(request["messages"]) - excess]}
            for mode, request in requests.items()
        }

    def build_range(first: int, last: int) -> list[_Requests | None]:
        if first == last:
            return [build_step_requests(first)]
        middle = (first + last) // 2
        if build_step_requests(last) and all(
            build_step_requests(index) == slice_requests(index, last) for index in (first, middle)
        ):
            return [slice_requests(index, last) for index in range(first, last + 1)]
        return build_range(first, middle) + build_range(middle + 1, last)

    return build_range(0, len(steps) - 1)


def add_stop_sequence(request: JsonObject) -> JsonObject:
    stop_sequences = request.get("stop_sequences") or []
    if any(map(is_call_stop, stop_sequences)):
        return request
    return request | {"stop_sequences": [*stop_sequences, STOP_SEQUENCE]}


def _convert_to_legacy(native: JsonObject) -> JsonObject:
    options = ReadOptions()
    write_result = write_xml_messages(native, read_for_legacy_output(native, options), options)
    request = dict(unwrap_result(write_result, native, Command.BRIDGE))
    # The tools are now in the system prompt, so their cache breakpoint moves there.
    breakpoints = [tool["cache_control"] for tool in native["tools"] if tool.get("cache_control")]
    system = list_blocks(request.get("system"))
    if breakpoints and not any("cache_control" in block for block in system):
        request["system"] = [*system[:-1], {**system[-1], "cache_control": breakpoints[-1]}]
    return request
