"""Read a Messages or Text Completions request, and convert its legacy settings."""

from collections.abc import Sequence
from operator import add

from migrate.findings import Problem
from migrate.findings.catalog import prompt_rules
from migrate.findings.positions import DataPath, Position
from migrate.legacy.classify.edit_blockers import create_edit_blocker
from migrate.legacy.dialect import is_call_stop, is_legacy_stop
from migrate.legacy.read.messages import read_messages
from migrate.legacy.read.options import ReadOptions
from migrate.legacy.read.result import (
    LegacyDefinitions,
    LegacyOccurrence,
    PromptAnalysis,
    ReadResult,
    Rename,
)
from migrate.model import Conversation, Json, JsonObject, Text, Turn, flatten_blocks
from migrate.native.forms import Vendor
lazy from migrate.legacy.read.text import read_legacy_text
lazy from migrate.native.other_vendors import iter_stop_sequences, read_prose

type _StopSequences = Sequence[tuple[DataPath, Json]]

RENAMED_SETTINGS = {"max_tokens_to_sample": "max_tokens"}
_STOP_SEQUENCES_PATH = DataPath(("stop_sequences",))
_PROMPT_PATH = DataPath(("prompt",))


def read_request(request: Conversation, options: ReadOptions) -> ReadResult:
    """Convert `request`, the output of `native.read`. With no legacy use, it is left unchanged."""
    values = request.settings.get("stop_sequences")
    values = values if isinstance(values, list) else []
    stops = [(_STOP_SEQUENCES_PATH.child(index), stop) for index, stop in enumerate(values)]
    result = _read_content(request, stops, options)
    if _is_completion(request):
        result = result._replace(
            occurrences=(*result.occurrences, LegacyOccurrence("completion", _PROMPT_PATH))
        )
    if not result.occurrences:
        definitions = LegacyDefinitions(problems=result.definitions.problems)
        prompt = PromptAnalysis(suspect_sentences=result.prompt.suspect_sentences)
        return ReadResult(request, result.problems, definitions=definitions, prompt=prompt)
    if not result.is_legacy:
        return result
    settings = _convert_settings(request, result.definitions.renames)
    problems = result.problems + _remove_invalid_stops(stops, settings)
    conversation = result.conversation._replace(settings=settings)
    if span := _find_prefill_whitespace(request, conversation):
        cause = "the prefill ends in white space, which the API refuses"
        problems.append(
            prompt_rules.REMOVED_WHITE_SPACE.create_problem(span, cause, "It is removed.")
        )
        conversation = _trim_prefill(conversation)
    blockers = (
        *result.prompt.edit_blockers,
        *_find_user_definition_blockers(request, result.occurrences),
    )
    prompt = result.prompt._replace(edit_blockers=blockers)
    return result._replace(conversation=conversation, problems=problems, prompt=prompt)


def read_vendor_request(source: Json, vendor: Vendor, options: ReadOptions) -> ReadResult:
    """Find the legacy use in `source`, a request for the API of `vendor`."""
    result = _read_content(read_prose(source), list(iter_stop_sequences(source)), options, vendor)
    return result._replace(vendor=vendor)


def _is_completion(request: Conversation) -> bool:
    return isinstance(request.settings.get("prompt"), str) and not request.turns


def _read_content(
    request: Conversation, stops: _StopSequences, options: ReadOptions, vendor: Vendor | None = None
) -> ReadResult:
    legacy_stops = [
        LegacyOccurrence("stop-sequence", path) for path, stop in stops if is_call_stop(stop)
    ]
    if legacy_stops:
        options = options._replace(has_tool_use=True)
    if _is_completion(request):
        result = _read_completion(request, options)
    else:
        result = read_messages(request, options, stops_at_calls=bool(legacy_stops), vendor=vendor)
    prompt = result.prompt._replace(edits=())  # Their offsets refer to several strings.
    return result._replace(occurrences=(*result.occurrences, *legacy_stops), prompt=prompt)


def _read_completion(request: Conversation, options: ReadOptions) -> ReadResult:
    """Read the `prompt` of `request`. Some gateways accept a `system` beside it."""
    text = request.settings["prompt"]
    if not request.system:
        return read_legacy_text(text, options, _PROMPT_PATH.path, request.tools)
    head = read_messages(request, options)
    tail = read_legacy_text(text, options, _PROMPT_PATH.path, head.conversation.tools)
    preamble, turns = tail.conversation.system, tail.conversation.turns
    if preamble and not turns:  # Beside `system`, a prompt with no marker is the user turn.
        preamble, turns = (), (Turn("user", preamble, span=_PROMPT_PATH),)
    return ReadResult(
        tail.conversation._replace(system=head.conversation.system + preamble, turns=turns),
        head.problems + tail.problems,
        head.occurrences + tail.occurrences,
        LegacyDefinitions(*map(add, head.definitions, tail.definitions, strict=True)),
        PromptAnalysis(*map(add, head.prompt, tail.prompt, strict=True)),
    )


def _convert_settings(request: Conversation, renames: Sequence[Rename]) -> JsonObject:
    settings = dict(request.settings)
    if _is_completion(request):
        del settings["prompt"]
        settings = {RENAMED_SETTINGS.get(key, key): value for key, value in settings.items()}
    choice = settings.get("tool_choice")
    for rename in renames:
        if (
            isinstance(choice, dict)
            and choice.get("name") == rename.original_name
            and not rename.tool
        ):
            settings["tool_choice"] = choice | {"name": rename.new_name}
    return settings


def _remove_invalid_stops(stops: _StopSequences, settings: JsonObject) -> list[Problem]:
    """Remove the legacy and blank `stops` from `settings`, and report the blank ones."""
    blank_paths = [path for path, stop in stops if isinstance(stop, str) and not stop.strip()]
    valid_stops = [
        stop for path, stop in stops if path not in blank_paths and not is_legacy_stop(stop)
    ]
    if valid_stops:
        settings["stop_sequences"] = valid_stops
    elif stops or settings.get("stop_sequences") == []:
        del settings["stop_sequences"]
    cause = "this stop sequence is only white space, which the API refuses"
    remedy = "It is removed. Cut the reply there in your own code."
    return [
        prompt_rules.REMOVED_WHITE_SPACE.create_problem(path, cause, remedy) for path in blank_paths
    ]


def _find_prefill_whitespace(request: Conversation, converted: Conversation) -> Position | None:
    """Return the span of the prefill in `converted` if it ends in whitespace in `request`."""
    last_turn = converted.turns[-1] if converted.turns else None
    # Without `max_tokens` the source is a transcript, whose last turn is not a prefill.
    if "max_tokens" not in converted.settings or not last_turn or last_turn.role != "assistant":
        return None
    if request.turns and request.turns[-1].role != "assistant":
        return None
    original = (
        request.turns[-1].blocks[-1:] if request.turns else [Text(request.settings["prompt"])]
    )
    has_space = any(isinstance(block, Text) and block.text[-1:].isspace() for block in original)
    prefill = last_turn.blocks[-1]
    return prefill.span if has_space and isinstance(prefill, Text) else None


def _trim_prefill(conversation: Conversation) -> Conversation:
    *turns, last_turn = conversation.turns
    *blocks, prefill = last_turn.blocks
    if isinstance(prefill, Text):
        prefill = prefill._replace(text=prefill.text.rstrip())
    return conversation._replace(turns=(*turns, last_turn._replace(blocks=(*blocks, prefill))))


def _find_user_definition_blockers(
    request: Conversation, occurrences: Sequence[LegacyOccurrence]
) -> list[Problem]:
    """Block edits if all `occurrences` are definitions in messages, which may be pasted text."""
    if any(occurrence.kind != "definition" for occurrence in occurrences):
        return []
    blocks = flatten_blocks(turn for turn in request.turns if turn.role != "system")
    message_paths = {block.span.path for block in blocks}
    if any(occurrence.span.path not in message_paths for occurrence in occurrences):
        return []
    cause = "this definition is in a user's turn, and nothing else shows that it was a tool"
    return [create_edit_blocker(occurrences[0].span, cause)]
