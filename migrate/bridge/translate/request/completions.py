"""Convert a Text Completions body to a Messages body, leaving its legacy text unchanged."""

from migrate.bridge.translate.content import END_OF_TURN
from migrate.legacy.classify.liveness import Section
from migrate.legacy.classify.turn_markers import MarkerRules, split_at_markers
from migrate.legacy.dialect import MARKERS
from migrate.legacy.parse.nodes import Invocation
from migrate.legacy.parse.stored_source import StoredSource
from migrate.legacy.read.cache import ReadCache
from migrate.legacy.read.request import RENAMED_SETTINGS
from migrate.model import JsonObject

_LAST_MARKER = f"\n\n{MARKERS['assistant']}"


def is_completion(body: JsonObject) -> bool:
    return isinstance(body.get("prompt"), str) and "messages" not in body


class CompletionSplitter:
    """A splitter of prompts at their turn markers. `cache` saves rescanning definitions."""

    def __init__(self, cache: ReadCache | None = None) -> None:
        self._cache = cache.definitions if cache else None

    def convert_to_messages(self, body: JsonObject) -> JsonObject:
        request = {RENAMED_SETTINGS.get(key, key): value for key, value in body.items()}
        (_, system), *turns = self._split_turns(request.pop("prompt"))
        # A prefill's trailing whitespace determines whether the reply starts with whitespace.
        messages = [{"role": role, "content": text.strip()} for role, text in turns[:-1]]
        for role, text in turns[-1:]:
            content = text.lstrip() if role == "assistant" else text.strip()
            messages.append({"role": role, "content": content})
        if not any(role == "user" and text.strip() for role, text in turns):
            messages.insert(0, {"role": "user", "content": system.strip()})
        elif system.strip():
            request["system"] = system.strip()
        return request | {"messages": messages}

    def _split_turns(self, prompt: str) -> list[tuple[str, str]]:
        """Split `prompt` into (role, text) pairs, of which the first is the system text."""
        # The legacy API required the final marker, so it counts after an unclosed tag or fence.
        if prompt.rstrip().endswith(_LAST_MARKER):
            prompt = prompt.rstrip().removesuffix(_LAST_MARKER)
        source = StoredSource(prompt, escaped=False)
        rules = MarkerRules(source.margin)
        first, *marked = split_at_markers(source, rules, self._cache).sections
        if not marked:
            rules = rules._replace(may_be_indented=True)
            first, *marked = split_at_markers(source, rules, self._cache).sections
        parts = _merge_quoted_markers([first._replace(role="system"), *marked])
        indent = f"\n{source.margin}"
        return [(part.role, prompt[part.start : part.end].replace(indent, "\n")) for part in parts]


def _merge_quoted_markers(sections: list[Section]) -> list[Section]:
    """Merge each `Human:` line that the model wrote back into its reply in `sections`.

    A reply can contain that marker only after a single line break. Some programs start their turns
    that way too, so the text after the marker decides.
    """
    merged: list[Section] = []
    ambiguous: list[Section] = []
    for section in sections:
        is_inline = not section.source.text.endswith(END_OF_TURN, 0, section.start)
        if merged and merged[-1].role == "assistant" and section.role == "user":
            if is_inline:
                ambiguous.append(section)
            # A user turn has no call, and two consecutive ones have the same marker style.
            if ambiguous and (not is_inline or _has_call(section)):
                merged[-1], ambiguous = merged[-1]._replace(end=ambiguous[-1].end), []
            if is_inline:
                continue
        merged += *ambiguous, section
        ambiguous = []
    return merged + ambiguous


def _has_call(section: Section) -> bool:
    return any(isinstance(node, Invocation) and not node.is_quoted for node in section.nodes)
