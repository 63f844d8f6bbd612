"""Convert a legacy request to native tool use as `to_json` would, caching its prompt."""

import json
from collections.abc import Sequence
from typing import NamedTuple, cast

from migrate.bridge.translate.content import filter_calls, join_text, may_contain_legacy_block
from migrate.bridge.translate.options import Notify
from migrate.bridge.translate.request.history import HistoryConverter, KnownTools, report_problems
from migrate.bridge.translate.style.call_style import PromptText
from migrate.bridge.translate.style.call_writer import CallWriter
from migrate.bridge.translate.style.custom_call_syntax import has_custom_syntax
from migrate.bridge.translate.style.libraries import (
    Library,
    detect_library,
    normalize_system,
    select_library,
)
from migrate.bridge.translate.style.program_tools import read_program_tools
from migrate.bridge.translate.style.value_evidence import introduces_counterexample
from migrate.bridge.translate.style.writer_selection import WriterSelector
from migrate.conversion import ReadOptions, collect_definitions, read_source
from migrate.findings import Problem
from migrate.findings.catalog import bridge_rules, value_rules
from migrate.findings.positions import ROOT_PATH, JsonPath, TextRange, resolve_path
from migrate.json_values.limits import copy_json
from migrate.legacy.read.cache import ReadCache
from migrate.legacy.read.result import OccurrenceKind, ReadResult
from migrate.legacy.review_decisions import NO_DECISIONS, ReviewDecisions
from migrate.model import JsonObject, Text, flatten_blocks
from migrate.native.write import write_native_request
from migrate.text.edits import find_gaps
from migrate.text.lru_cache import LruCache
lazy from migrate.native.wire import Message, Request

# The API needs a user turn, even where the program's contained only definitions.
_EMPTIED_TURN: Message = {"role": "user", "content": "Your tools are ready."}
_MAX_LISTED_TOOLS = 12
_MAX_INTRODUCTION_LENGTH = 200
_NO_TOOLS_PROBLEM = bridge_rules.TOOLS_NOT_FOUND.create_problem(
    ROOT_PATH,
    "a request shows or holds calls but defines no tool, so it stays in the legacy format",
    "To see what can't be read, run tool-migrate check on a recording.",
)
_CUSTOM_SYNTAX_PROBLEM = bridge_rules.OWN_CALL_SYNTAX.create_problem(
    ROOT_PATH, "a prompt shows calls in a syntax of its own, so its tools stay in the prompt"
)


class ConvertedPrompt(NamedTuple):
    """A prompt in native form. `blocker` prevents its use; `selector` picks each `writer`."""

    request: Request
    turns: list[Message]
    tools: KnownTools
    writer: CallWriter | None
    blocker: Problem | None = None
    selector: WriterSelector | None = None


class PromptConverter:
    """A converter of requests to native tool use. `forms` are the values of `--values`."""

    def __init__(
        self,
        notify: Notify,
        cache: ReadCache | None = None,
        forms: Sequence[str] = (),
        decisions: ReviewDecisions = NO_DECISIONS,
    ) -> None:
        self._notify, self._forms = notify, forms
        self._options = ReadOptions(decisions=decisions, cache=cache)
        self._prompts: LruCache[ConvertedPrompt] = LruCache()
        self._history = HistoryConverter(self._options, notify)

    def convert(
        self, request: Request, turns: list[Message], stops: list[str]
    ) -> tuple[ConvertedPrompt, list[Message]]:
        """Return the native prompt and messages of `request`, from its normalized `turns`."""
        prompt_turn_count = _count_prompt_turns(turns)
        opening, history = turns[:prompt_turn_count], turns[prompt_turn_count:]
        # A question with no legacy block in it is left out of the cached prompt.
        is_question = all(map(_is_question, opening)) and not self._has_reviewed_edit(opening)
        source = {key: value for key in ("system", "tools") if (value := request.get(key))}
        prompt = self._get_prompt(source | {"messages": [] if is_question else opening}, stops)
        if prompt.selector:
            writer, warnings = prompt.selector.select_writer(history)
            prompt = prompt._replace(writer=writer)
            for warning in warnings:
                self._notify(warning)
        if not prompt.blocker and any(
            may_contain_legacy_block(turn["content"]) for turn in history
        ):
            history = self._history.convert(turns, prompt_turn_count, prompt.tools)
            if prompt.writer is None and any(filter_calls(turn["content"]) for turn in history):
                prompt = prompt._replace(blocker=_NO_TOOLS_PROBLEM)
        return prompt, [*(opening if is_question else prompt.turns), *history]

    def _has_reviewed_edit(self, turns: list[Message]) -> bool:
        """Return whether `turns` have a sentence that a review deleted or replaced."""
        decisions = self._options.decisions
        return bool(decisions) and any(
            decisions.has_edit_in(join_text(turn["content"])) for turn in turns
        )

    def _get_prompt(self, source: JsonObject, stops: list[str]) -> ConvertedPrompt:
        # Concatenating the system text is much faster than encoding it.
        system = source["system"] if isinstance(source.get("system"), str) else ""
        key = json.dumps([stops, source | {"system": None} if system else source]) + system
        prompt = self._prompts.get(key)
        if prompt is None:
            prompt = self._read_prompt(copy_json(source), stops)  # The caller may mutate it.
            self._prompts.put(key, prompt)
        return prompt

    def _read_prompt(self, source: JsonObject, stops: list[str]) -> ConvertedPrompt:
        system = join_text(source.get("system"))
        if isinstance(source.get("system"), str):
            source = source | {"system": normalize_system(system)}
        result = read_source(source, self._options)
        report_problems(result.problems, source, self._notify)
        request = cast(Request, write_native_request(result.conversation))
        turns = request.pop("messages", [])
        if not any(turn["role"] == "user" for turn in turns):
            turns.append(_EMPTIED_TURN)
        tools = dict(read_program_tools(result))
        known_tools = KnownTools(collect_definitions(result), source.get("tools"))
        if not tools:
            has_samples = any(
                use.kind in ("instructions", "template") for use in result.occurrences
            )
            return ConvertedPrompt(
                request, turns, known_tools, None, _NO_TOOLS_PROBLEM if has_samples else None
            )
        text, value_evidence = _extract_prompt_texts(source, result)
        library = self._detect_library(system, text, stops)
        selector = WriterSelector(text, value_evidence, stops, tools, library, self._forms)
        if has_custom_syntax(text, stops, selector.default):
            return ConvertedPrompt(request, turns, known_tools, None, _CUSTOM_SYNTAX_PROBLEM)
        names = list(tools)
        ellipsis = ", …" if len(names) > _MAX_LISTED_TOOLS else ""
        cause = f"sent as native tools: {', '.join(names[:_MAX_LISTED_TOOLS])}{ellipsis}"
        self._notify(bridge_rules.TOOLS_CONVERTED.create_problem(ROOT_PATH, cause))
        known_tools.writer = selector.default
        return ConvertedPrompt(request, turns, known_tools, selector.default, selector=selector)

    def _detect_library(self, system: str, text: PromptText, stops: list[str]) -> Library | None:
        """Return the library that `--values` names, or whose fingerprint the prompt has."""
        detected = detect_library(system, text.definitions, stops)
        library = select_library(detected, self._forms)
        if library and not library.option:
            cause = f"values are written for the parser of {library.name}"
            self._notify(value_rules.LIBRARY_RECOGNIZED.create_problem(ROOT_PATH, cause))
        return library


def _is_question(turn: Message) -> bool:
    return turn["role"] == "user" and not may_contain_legacy_block(turn["content"])


def _count_prompt_turns(turns: Sequence[Message]) -> int:
    """Count the `turns` before the assistant's first answer, which a greeting is not."""
    has_user_turn = False
    for index, turn in enumerate(turns):
        if turn["role"] == "assistant" and (
            has_user_turn or may_contain_legacy_block(turn["content"])
        ):
            return index
        has_user_turn = has_user_turn or turn["role"] == "user"
    return len(turns)


def _extract_prompt_texts(source: JsonObject, result: ReadResult) -> tuple[PromptText, PromptText]:
    """Return the prompt's text, and the part of it that is evidence for the form of values."""
    uses = [(use.kind, use.span) for use in result.occurrences if isinstance(use.span, TextRange)]

    def get_spans(*kinds: OccurrenceKind) -> list[TextRange]:
        return [span for expected in kinds for kind, span in uses if kind == expected]

    def get_texts(spans: list[TextRange]) -> list[str]:
        return [resolve_path(source, span.path)[span.start : span.end] for span in spans]

    def is_counterexample(span: TextRange) -> bool:
        start = max(0, span.start - _MAX_INTRODUCTION_LENGTH)
        return introduces_counterexample(resolve_path(source, span.path)[start : span.start])

    prose: list[tuple[JsonPath, str]] = []
    for block in (*result.original.system, *flatten_blocks(result.original.turns)):
        if isinstance(block, Text):
            path = block.span.path
            used_ranges = sorted(span[:2] for _, span in uses if span.path == path)
            ranges = find_gaps(used_ranges, 0, len(block.text))
            prose += [(path, block.text[start:end]) for start, end in ranges]
    skeletons, examples = get_spans("instructions"), get_spans("example", "unreadable")
    definitions = get_spans("definition")
    text = PromptText(
        get_texts(skeletons + examples),
        get_texts(definitions),
        "\n\n".join(part for _, part in prose),
    )
    # An end user may have written anything in a turn.
    system_paths = {block.span.path for block in result.original.system}
    trusted_paths = system_paths | {span.path for span in definitions}
    examples = [span for span in examples if span.path in system_paths]
    samples = [span for span in skeletons if span.path in trusted_paths]
    samples += [] if any(map(is_counterexample, examples)) else examples
    trusted_prose = "\n\n".join(part for path, part in prose if path in trusted_paths)
    return text, PromptText(get_texts(samples), text.definitions, trusted_prose)
