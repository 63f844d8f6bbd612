"""Finds the requests and the legacy strings at any depth of a file's data."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import Excerpt, make_character_range
from migrate.files.layout import Key, Layout, find_entry_offset
from migrate.files.recording_format import is_recording_line
from migrate.files.string_editing import get_line_separator
from migrate.findings.positions import JsonPath, Position, TextRange, get_start_offset
from migrate.legacy.dialect import CALLS, DEFINITION, DEFINITIONS
from migrate.model import Json
from migrate.native.forms import REQUEST_KEYS, detect_form, is_api_part
from migrate.text.source_map import Locator, join_texts

_CONSUMED_KEYS = REQUEST_KEYS | {
    "stop_sequences",
    "stop",
    "inferenceConfig",
    "contents",
    "systemInstruction",
    "system_instruction",
}


def iter_excerpts(
    data: Json, layout: Layout, *, named: bool, with_prose: bool
) -> Iterator[Excerpt]:
    """Yield an excerpt for each request, request fragment and legacy string in `data`.

    The root of a `named` file may be a request fragment. `with_prose` adds each string with a
    space.
    """
    locators: dict[JsonPath, Locator] = {}

    def locate(path: JsonPath, span: Position) -> int:
        path += span.path
        if not isinstance(span, TextRange):
            return find_entry_offset(layout, path)
        if path not in locators:
            locators[path] = _create_string_locator(data, layout, path)
        return locators[path](span.start)

    def locate_offset(path: JsonPath, offset: int) -> int:
        return locate(path, make_character_range(offset))

    search = _Search(with_prose=with_prose, has_aliases=layout.has_aliases)
    if is_recording_line(data):
        # The response to a failed request is an error message, not a model's reply.
        keys = ("request", "response") if data["status"] == 200 else ("request",)
        search.visit_members(((key, data.get(key)) for key in keys), ())
    elif named and detect_form(data) and not _is_settings(data):
        search.add_source(data, ())
    else:
        search.visit_value(data, ())
    for path, source in search.sources:
        if isinstance(source, list) and are_prompt_lines(source, with_prose=with_prose):
            parts = [
                (line, partial(locate_offset, (*path, index))) for index, line in enumerate(source)
            ]
            yield join_lines(parts, path)
        else:
            yield Excerpt(source, partial(locate, path), path)


def may_contain_request(text: str) -> bool:
    """Return whether the unparsable `text` has legacy tags or the keys of a request."""
    is_for_claude = "max_tokens" in text or "claude" in text
    has_messages = is_for_claude and all(key in text for key in ("messages", "role", "content"))
    return has_messages or "max_tokens_to_sample" in text or LEGACY.matches_text(text)


def join_lines(lines: Sequence[tuple[str, Locator]], path: JsonPath) -> Excerpt:
    """Return the excerpt of the prompt that the list at `path` stores as `lines`."""
    text, locator = join_texts(lines, get_line_separator(lines[0][0]))
    return Excerpt(text, lambda span: locator(get_start_offset(span)), path)


def _create_string_locator(data: Json, layout: Layout, path: JsonPath) -> Locator:
    node, value = layout.root, data
    for key in path:
        # The value is reached through a YAML alias.
        if key not in (members := layout.get_members(node)):
            return lambda offset: node.start
        node, value = members[key], value[key]
    return layout.create_locator(node, value)


class _Search:
    """Collects `sources` with their paths. A value shared by YAML aliases is visited once."""

    def __init__(self, *, with_prose: bool, has_aliases: bool) -> None:
        self.sources: list[tuple[JsonPath, Json]] = []
        self._with_prose, self._has_aliases = with_prose, has_aliases
        self._seen: set[int] = set()

    def visit_value(self, value: Json, path: JsonPath) -> None:
        if isinstance(value, str):
            if (self._with_prose and " " in value) or LEGACY.matches_text(value):
                self.sources.append((path, value))
        elif isinstance(value, (dict, list)):
            self._visit_collection(value, path)

    def visit_members(self, members: Iterable[tuple[Key, Json]], path: JsonPath) -> None:
        for key, member in members:
            self.visit_value(member, (*path, key))

    def _visit_collection(self, value: Json, path: JsonPath) -> None:
        if self._has_aliases:
            if id(value) in self._seen:
                return
            self._seen.add(id(value))
        if _is_single_source(value, with_prose=self._with_prose):
            self.add_source(value, path)
        else:
            self.visit_members(value.items() if isinstance(value, dict) else enumerate(value), path)

    def add_source(self, part: Json, path: JsonPath) -> None:
        """Record `part` at `path`, and search the keys that are not read with a request."""
        self.sources.append((path, part))
        if detect_form(part) == "request":
            consumed_keys = _CONSUMED_KEYS | (set() if "messages" in part else {"prompt"})
            self.visit_members(
                (member for member in part.items() if member[0] not in consumed_keys), path
            )


def _is_single_source(value: Json, *, with_prose: bool) -> bool:
    if isinstance(value, list):
        return is_api_part(value) or are_prompt_lines(value, with_prose=with_prose)
    # The Messages API has no `prompt`, and Text Completions no `system`.
    return is_api_part(value) and not (
        "prompt" in value and "max_tokens_to_sample" not in value and _is_settings(value)
    )


def are_prompt_lines(items: list[Json], *, with_prose: bool) -> bool:
    """Return whether `items` are the lines of one prompt: one opens a block, or is a definition.

    `with_prose` also accepts single lines of prose, which is what a migrated prompt has.
    """
    try:
        text = "".join(items)
    except TypeError:
        return False
    is_prose = with_prose and " " in text and DEFINITION.open not in text
    if is_prose and not any("\n" in item.rstrip() for item in items):
        return True
    if "<" in text and any(item.strip() in (CALLS.open, DEFINITIONS.open) for item in items):
        return True
    return DEFINITION.open in text and any(
        item.count(DEFINITION.open) > item.count(DEFINITION.close)
        or (item.lstrip().startswith(DEFINITION.open) and item.rstrip().endswith(DEFINITION.close))
        for item in items
    )


def _is_settings(data: Json) -> bool:
    """Return whether `data` is application settings, with a prompt but no messages or tools."""
    return (
        detect_form(data) == "request"
        and "messages" not in data
        and not isinstance(data.get("tools"), list)
    )
