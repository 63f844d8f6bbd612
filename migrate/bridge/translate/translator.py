"""The translator that the proxy, the client wrappers and `compare` share. No I/O."""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

from migrate.bridge.translate import api_versions
from migrate.bridge.translate.content import END_OF_TURN
from migrate.bridge.translate.options import Mode, Notify, Options, ignore_problem
from migrate.bridge.translate.reply import legacy_reply
from migrate.bridge.translate.reply.legacy_reply import EventTranslator, ReplyStream
from migrate.bridge.translate.reply.native_prefill import NativePrefill, PrefillEventTranslator
from migrate.bridge.translate.reply.recovery import CallRecovery, RecoveryEventTranslator
from migrate.bridge.translate.reply.text import ReplyShape
from migrate.bridge.translate.reply.thinking import ThinkingRemover, translate_as_stream
from migrate.bridge.translate.request.completions import CompletionSplitter, is_completion
from migrate.bridge.translate.request.legacy_request import LegacyRequestTranslator
from migrate.bridge.translate.request.prefill import replace_prefill
from migrate.bridge.translate.request.prompts import PromptConverter
from migrate.bridge.translate.request.settings import (
    adapt_sampling,
    add_token_headroom,
    check_thinking,
    get_thinking,
    is_thinking_on,
)
from migrate.bridge.translate.request.target_model import Target, choose_target
from migrate.bridge.translate.request.validation import check_shape, is_native
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH
from migrate.legacy.read.cache import ReadCache
from migrate.model import JsonObject
from migrate.runtime.toolset import Toolset
from migrate.text.lru_cache import LruCache
lazy from migrate.native.wire import Reply, Request, ToolChoice, ToolDefinition

# Token counting refuses every other key.
_COUNT_REQUEST_KEYS = frozenset(
    {"model", "system", "messages", "tools", "tool_choice", "thinking", "output_config"}
    | {"cache_control", "speed", "context_management", "mcp_servers", "output_format"}
    | {"anthropic_version"}
)


class Translation(NamedTuple):
    """An upstream request, and the functions that translate its reply.

    Do not mutate `request`: it shares data with the cache and the program's body, and is that body
    if nothing changed. `reply_shape` is set if the program expects a legacy reply.
    """

    request: JsonObject
    model: str
    mode: Mode
    reply_shape: ReplyShape | None = None
    reply_translator: Callable[[Reply], Reply] | None = None
    event_translator_factory: Callable[[], EventTranslator] | None = None
    has_guardrail: bool = False
    is_bedrock: bool = False

    @property
    def is_legacy(self) -> bool:
        return self.reply_shape is not None

    @property
    def api_version(self) -> str | None:
        """The `anthropic-version` header that `request` requires, or `None` if any is valid."""
        headers = api_versions.get_version_headers(self.request)
        return None if self.mode is Mode.PASS else headers.get(api_versions.VERSION_HEADER)

    @property
    def changes_reply(self) -> bool:
        return self.reply_translator is not None

    def extract_native_content(self, message: JsonObject) -> list[JsonObject] | None:
        """Return `ReplyBuilder.native_content` for `message`, or `None` for a native request."""
        with legacy_reply.catch_malformed_reply():
            shape, reply = self.reply_shape, cast(Reply, message)
            content = shape and legacy_reply.extract_native_content(shape, reply)
        return cast(list[JsonObject] | None, content)

    def translate_message(self, message: JsonObject) -> JsonObject:
        """Translate the upstream's complete `message` for the program. Raise `BridgeError`."""
        with legacy_reply.catch_malformed_reply():
            translate = self.reply_translator
            return cast(JsonObject, translate(cast(Reply, message))) if translate else message

    def create_stream(self) -> ReplyStream:
        """Return a new translator for the events of the upstream's streamed reply."""
        translator = self.event_translator_factory() if self.event_translator_factory else None
        return ReplyStream(translator, has_guardrail=self.has_guardrail, is_bedrock=self.is_bedrock)


class Translator:
    """A thread-safe translator of one program's requests. `notify` receives every change."""

    def __init__(self, options: Options, notify: Notify = ignore_problem) -> None:
        self._options, self._notify = options, notify
        cache = ReadCache()
        self._completions = CompletionSplitter(cache)
        self._prompts = PromptConverter(notify, cache, options.values, options.decisions)
        self._toolsets: LruCache[Toolset] = LruCache()

    def translate(
        self,
        body: JsonObject,
        *,
        bedrock_model: str | None = None,
        region: str | None = None,
        has_guardrail: bool = False,
        is_vertex: bool = False,
    ) -> Translation:
        """Translate a Messages or Text Completions `body`, or raise `BridgeError`.

        `bedrock_model`, `region` and `has_guardrail` describe a request to Bedrock. With
        `is_vertex`, the model in `body` and its replacement are Vertex's.
        """
        options = self._options
        target = choose_target(
            body, bedrock_model, options, self._notify, region=region, is_vertex=is_vertex
        )
        if target is None:
            return Translation(body, bedrock_model or str(body.get("model", "")), options.mode)
        if options.mode is Mode.PASS:
            return self._translate_native(body, target)._replace(has_guardrail=has_guardrail)
        check_shape(body)
        check_thinking(options.settings, target.id)
        translation = self._translate_body(target, body, bedrock_model, has_guardrail=has_guardrail)
        request = translation.request
        if target.is_bedrock:
            request = api_versions.correct_bedrock_version(request, target.id)
        elif is_vertex:
            request = api_versions.correct_vertex_version(request)
        return translation._replace(
            request=request, has_guardrail=has_guardrail, is_bedrock=target.is_bedrock
        )

    def translate_vertex(self, body: JsonObject, model_id: str) -> Translation:
        """Translate the `body` of a request to Vertex, whose path names `model_id`."""
        body_with_model = body | {"model": model_id}
        translation = self.translate(body_with_model, is_vertex=True)
        if translation.request is body_with_model:
            return translation._replace(request=body)
        request = {key: value for key, value in translation.request.items() if key != "model"}
        return translation._replace(request=request)

    def translate_count(self, body: JsonObject, *, is_vertex: bool = False) -> Translation:
        """Translate the token counting request `body`, whose reply needs no translation."""
        translation = self.translate(body, is_vertex=is_vertex)
        request = translation.request
        if request is not body:
            # A native request may have keys that are newer than `_COUNT_REQUEST_KEYS`.
            keys = (
                _COUNT_REQUEST_KEYS if translation.is_legacy else _COUNT_REQUEST_KEYS | body.keys()
            )
            request = {key: value for key, value in request.items() if key in keys}
        return Translation(request, translation.model, translation.mode)

    def _translate_body(
        self, target: Target, body: JsonObject, bedrock_model: str | None, *, has_guardrail: bool
    ) -> Translation:
        if has_prompt := is_completion(body):
            cause = "Text Completions requests were sent as Messages requests"
            self._notify(bridge_rules.COMPLETION_CONVERTED.create_problem(ROOT_PATH, cause))
            body = self._completions.convert_to_messages(body)
        if has_prompt or not is_native(body):
            mode = self._choose_mode(has_guardrail=has_guardrail)
            return self._translate_legacy(body, target, mode, is_completion=has_prompt)
        if target.id != (bedrock_model or body["model"]) and not body.get("tools"):
            return self._adapt_native(body, target)
        return self._translate_native(body, target)

    def _choose_mode(self, *, has_guardrail: bool) -> Mode:
        options = self._options
        if not has_guardrail or options.is_mode_explicit or options.mode is not Mode.NATIVE:
            return options.mode
        cause = "guardrails skip native calls, so a request with one was sent in legacy mode"
        remedy = "To send native tools all the same, pass --mode native."
        self._notify(
            bridge_rules.GUARDRAIL_NEEDS_LEGACY_MODE.create_problem(ROOT_PATH, cause, remedy)
        )
        return Mode.LEGACY

    def _apply_options(self, body: JsonObject, target: Target) -> JsonObject:
        changes = self._options.settings
        if not target.is_bedrock and target.id != body.get("model"):
            changes = {"model": target.id} | changes
        return body | changes if changes else body

    def _translate_native(self, body: JsonObject, target: Target) -> Translation:
        request = self._apply_options(body, target)
        translation = Translation(request, target.id, self._options.mode)
        if not self._options.recover or not (recovery := self._create_recovery(request)):
            return translation
        return translation._replace(
            reply_translator=partial(recovery.recover, notify=self._notify),
            event_translator_factory=partial(RecoveryEventTranslator, recovery, self._notify),
        )

    def _adapt_native(self, body: JsonObject, target: Target) -> Translation:
        """Adapt `body`, a native request with no tools, and its reply to `target`."""
        request = dict(self._apply_options(body, target))
        adapt_sampling(request, target.model, self._options.settings, self._notify)
        stops = request.get("stop_sequences") or []
        text = replace_prefill(cast(Request, request), target.model, self._notify)
        translation = Translation(request, target.id, self._options.mode)
        if text:
            prefill = NativePrefill(text, [stop for stop in stops if stop and stop in text])
            translation = translation._replace(
                reply_translator=prefill.remove_prefill,
                event_translator_factory=partial(PrefillEventTranslator, prefill),
            )
        # Server-side tools need their thinking blocks sent back.
        is_expected = get_thinking(body).get("type") not in (None, "disabled") or body.get(
            "mcp_servers"
        )
        if is_expected or not is_thinking_on(get_thinking(request), target.model):
            return translation
        max_tokens = add_token_headroom(
            request, target.model, self._options.settings, self._notify, repeated_prefill=text
        )
        factory = partial(ThinkingRemover, max_tokens, translation.event_translator_factory)
        return translation._replace(
            reply_translator=partial(translate_as_stream, factory), event_translator_factory=factory
        )

    def _translate_legacy(
        self, body: JsonObject, target: Target, mode: Mode, *, is_completion: bool
    ) -> Translation:
        legacy = LegacyRequestTranslator(cast(Request, body), target, self._options, self._notify)
        if mode is Mode.NATIVE:
            legacy.use_native_tools(self._prompts)
        request = legacy.build_request()
        shape = ReplyShape(
            self._notify,
            [*legacy.stops, END_OF_TURN] if is_completion else legacy.stops,
            is_completion=is_completion,
            writer=legacy.writer,
            prefill=legacy.prefill,
            is_prefill_repeated=legacy.is_prefill_repeated,
            call_start=legacy.call_start,
            parallel_calls=self._options.parallel_calls,
            recovery=self._create_recovery(request),
            max_prose_tokens=legacy.max_prose_tokens,
            has_text_calls=not legacy.is_converted,
        )
        return Translation(
            request,
            target.id,
            mode if legacy.is_converted else Mode.LEGACY,
            shape,
            reply_translator=partial(legacy_reply.create_legacy_reply, shape),
            event_translator_factory=partial(legacy_reply.LegacyEventTranslator, shape),
        )

    def _create_recovery(self, request: JsonObject) -> CallRecovery | None:
        """Return the recovery for the tools in `request` that the program runs itself, if any."""
        tools, choice = request.get("tools"), request.get("tool_choice")
        client_tools: list[ToolDefinition] = [
            {"name": tool["name"], "input_schema": tool["input_schema"]}
            for tool in (tools if isinstance(tools, list) else ())
            if isinstance(tool, dict)
            and isinstance(tool.get("name"), str)
            and isinstance(tool.get("input_schema"), dict)
        ]
        if not client_tools:
            return None
        get_toolset = partial(self._get_toolset, client_tools)
        return CallRecovery(
            get_toolset, cast(ToolChoice, choice) if isinstance(choice, dict) else {}
        )

    def _get_toolset(self, tools: list[ToolDefinition]) -> Toolset:
        key = json.dumps(tools)
        toolset = self._toolsets.get(key)
        if toolset is None:
            toolset = Toolset(tools)
            self._toolsets.put(key, toolset)
        return toolset
