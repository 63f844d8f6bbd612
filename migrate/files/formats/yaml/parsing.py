"""Builds JSON data from PyYAML's parser events, and records the offsets of each value.

A loader would construct dates and sets, reject custom tags, and lose the offsets of aliases.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import yaml
from yaml import events

from migrate.files.document import make_character_range
from migrate.files.formats.request_search import may_contain_request
from migrate.files.formats.yaml.outline import Outline
from migrate.files.formats.yaml.shared_keys import KeySharer
from migrate.files.scalar_formats import ScalarFormats
from migrate.findings import InputError, quote
from migrate.findings.catalog import input_rules
from migrate.json_values.limits import (
    MAX_BYTES,
    MAX_DEPTH,
    create_depth_problem,
    create_size_problem,
)
from migrate.json_values.values import is_json_equal
from migrate.model import Json
from migrate.text.patterns import compile_lazily

# PyYAML has no C parser on a few platforms.
Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
CORE_TAG = "tag:yaml.org,2002:"

_SCALAR: Any = events.ScalarEvent
_SEQUENCE_END: Any = events.SequenceEndEvent
_MAPPING_END: Any = events.MappingEndEvent
_JSON_TAGS = frozenset({"!", "str", "int", "float", "bool", "null", "map", "seq"})
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_YAML_1_1_BOOLEANS = frozenset({"yes", "no", "on", "off"})
_TYPED_WORDS = _YAML_1_1_BOOLEANS.union(_CONSTANTS)
_NON_STRING_INITIALS = frozenset(["", *"0123456789+-.~=<yYnNoOtTfF"])
_CANONICAL_INTEGER = compile_lazily(
    r"[1-9][0-9]{0,99}"
)  # Its value and its formatting are unambiguous.
_INTEGER = compile_lazily(
    r"[-+]?(?:0|[1-9](?:_?[0-9]){0,4000}|0x[0-9a-fA-F]{1,3000}|0o[0-7]{1,4000})"
)
_FLOAT = compile_lazily(r"[-+]?(?:\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]{1,2})?")
_TEXT_BEFORE_COMMENT = compile_lazily(r"(?:\S|[ \t]+(?=[^\s#]))+")
_NEXT_LINE = compile_lazily(r"[^\r\n]*(?:\r\n?|\n)[^\r\n]*")
_DASH = compile_lazily(r"[\r\n] *(-)")
_BYTES_PER_VALUE = 64  # The approximate memory of one value after alias expansion.
_LARGE_TEXT_LENGTH = 2**20  # From here on, memory matters more than the time to share keys.


class ParsedYaml(NamedTuple):
    """The data of a YAML text, and the information that the data lacks.

    `tags` has the custom tags by offset. `ambiguous` has the first offset of each plain string that
    another parser may read as a boolean, a number or a date. `synthetic_keys` replace keys that are
    collections, as in a template's `{{ name }}`.
    """

    data: Json
    outline: Outline
    scalar_formats: ScalarFormats
    tags: dict[int, str]
    ambiguous: dict[str, int]
    synthetic_keys: set[str]
    has_aliases: bool


class _AnchoredValue(NamedTuple):
    value: Json
    size: int
    height: int


def parse(text: str) -> ParsedYaml:
    try:
        return _Builder(text).parse_stream()
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        character = getattr(error, "character", None)
        offset = mark.index if mark else text.find(chr(character or 0))
        reason = getattr(error, "problem", None) or getattr(error, "reason", error)
    _check_depth(text[: max(offset, 0)])
    raise _create_syntax_error(str(reason), max(offset, 0))


def _check_depth(text: str) -> None:
    """Raise `InputError` if `text`, the input before a syntax error, exceeds `MAX_DEPTH`.

    The parser looks ahead, and may reach its own bracket limit before it emits any event.
    """
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return
    try:
        _Builder(text).parse_stream()
    except InputError as error:
        if error.problems[0].rule is input_rules.LIMIT_EXCEEDED:
            raise
    except yaml.YAMLError, ValueError:
        pass


def parse_plain_scalar(text: str) -> Json:
    """Return the value of the plain scalar `text` under YAML 1.2."""
    if (lowered := text.lower()) in _CONSTANTS:
        return _CONSTANTS[lowered]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    return float(text) if _FLOAT.fullmatch(text) else text


def is_custom_tag(tag: str | None) -> bool:
    """Return whether `tag` denotes a type that JSON lacks."""
    return bool(tag) and str(tag).removeprefix(CORE_TAG) not in _JSON_TAGS


def _create_syntax_error(reason: str, offset: int) -> InputError:
    cause = f"this is not valid YAML: {reason}"
    return InputError(
        [input_rules.INVALID_SYNTAX.create_problem(make_character_range(offset), cause, "Fix it.")]
    )


class _Builder:
    """Builds the data of `text`. `entry` is the offset of a value's `key` or dash."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._next_event: Callable[[], Any] = Loader(text).get_event
        self._outline = Outline()
        self._end = 0  # The end offset of the last value parsed.
        self._anchors: dict[str, _AnchoredValue] = {}
        self._has_aliases = False
        self._size = 0  # The size parsed so far, with aliases expanded.
        self._max_depth = 0
        self._scalar_formats = ScalarFormats()
        self._tags: dict[int, str] = {}
        self._ambiguous: dict[str, int] = {}
        self._synthetic_keys: set[str] = set()
        self._interned: dict[str, str] = {}  # Interned keys and tags, since most are repeated.
        self._key_sharer = KeySharer() if len(text) >= _LARGE_TEXT_LENGTH else None

    def parse_stream(self) -> ParsedYaml:
        documents = [
            self._parse_value(self._next_event(), None, None, 0)
            for event in iter(self._next_event, None)
            if isinstance(event, events.DocumentStartEvent)
        ]
        if len(documents) != 1:
            self._outline.add_row(None, 0, -1, len(self._text), "stream", len(self._outline))
        data = documents[0] if len(documents) == 1 else documents
        return ParsedYaml(
            data,
            self._outline,
            self._scalar_formats,
            self._tags,
            self._ambiguous,
            self._synthetic_keys,
            self._has_aliases,
        )

    def _parse_value(self, event: Any, key: str | None, entry: int | None, depth: int) -> Json:
        kind = type(event)
        if kind is events.AliasEvent:
            return self._parse_alias(event, key, entry, depth)
        if event.tag and is_custom_tag(event.tag):
            self._tags[event.start_mark.index] = self._interned.setdefault(event.tag, event.tag)
        if event.anchor:
            return self._parse_anchored(event, key, entry, depth)
        if kind is _SCALAR:
            return self._parse_scalar(event, key, entry, depth)
        return self._parse_collection(event, key, entry, depth)

    def _parse_anchored(self, event: Any, key: str | None, entry: int | None, depth: int) -> Json:
        size, max_depth, self._max_depth = self._size, self._max_depth, depth
        read = self._parse_scalar if type(event) is _SCALAR else self._parse_collection
        value = read(event, key, entry, depth)
        self._anchors[event.anchor] = _AnchoredValue(
            value, self._size - size, self._max_depth - depth
        )
        self._max_depth = max(max_depth, self._max_depth)
        return value

    def _parse_alias(self, event: Any, key: str | None, entry: int | None, depth: int) -> Json:
        start, end = event.start_mark.index, event.end_mark.index
        if event.anchor not in self._anchors:
            reason = f"the alias {quote(event.anchor)} is undefined, or is inside its own anchor"
            raise _create_syntax_error(reason, start)
        value, size, height = self._anchors[event.anchor]
        self._record_depth(depth + height, start)
        self._size += size
        if self._size > MAX_BYTES:
            subject = "with its aliases expanded, this YAML"
            raise InputError([create_size_problem(subject, make_character_range(start))])
        self._has_aliases, self._end = True, end
        self._outline.add_row(key, start if entry is None else entry, start, end, "alias")
        return value

    def _record_depth(self, depth: int, offset: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError([create_depth_problem("this YAML", make_character_range(offset))])
        self._max_depth = max(self._max_depth, depth)

    def _parse_scalar(self, event: Any, key: str | None, entry: int | None, depth: int) -> Json:
        value, style = event.value, event.style or ""
        start, end = event.start_mark.index, event.end_mark.index
        self._size += _BYTES_PER_VALUE + len(value)
        if style and style in "|>":
            end = start + _measure_block(self._text[start:end], value)
        elif start == end and entry is not None:  # An empty value has the next token's offset.
            entry_text = _TEXT_BEFORE_COMMENT.match(self._text, entry, start)
            start = end = entry_text.end() if entry_text else start
        if event.tag:
            if not is_custom_tag(event.tag) and event.tag not in ("!", f"{CORE_TAG}str"):
                value = parse_plain_scalar(value)
            self._scalar_formats.add(value, self._text[start:end])
        elif not style and value[:1] in _NON_STRING_INITIALS:
            value = self._parse_plain(value, start)
        self._end = end
        self._outline.add_row(key, start if entry is None else entry, start, end, style)
        return value

    def _parse_plain(self, text: str, start: int) -> Json:
        if text[:1].isalpha() and text.lower() not in _TYPED_WORDS:
            return text
        if _CANONICAL_INTEGER.fullmatch(text):
            return int(text)
        value = parse_plain_scalar(text)
        if value is text and (not text[0].isalpha() or text.lower() in _YAML_1_1_BOOLEANS):
            self._ambiguous.setdefault(text, start)
            self._scalar_formats.add(value, text)
        elif str(value) != text or (isinstance(value, float) and "e" in text):
            self._scalar_formats.add(value, text)
        return value

    def _parse_collection(
        self, start_event: Any, key: str | None, entry: int | None, depth: int
    ) -> Json:
        start, first_row = start_event.start_mark.index, len(self._outline)
        if depth >= self._max_depth:
            self._record_depth(depth + 1, start)
        self._size += _BYTES_PER_VALUE
        self._end = start
        read = (
            self._parse_mapping
            if type(start_event) is events.MappingStartEvent
            else self._parse_sequence
        )
        value, end_event = read(start_event, depth + 1)
        style = "block"
        if start_event.flow_style:
            style, self._end = "flow", end_event.end_mark.index
        descendant_count = len(self._outline) - first_row
        self._outline.add_row(
            key, start if entry is None else entry, start, self._end, style, descendant_count
        )
        return value

    def _parse_sequence(self, start_event: Any, depth: int) -> tuple[Json, Any]:
        """Return the list that `start_event` opens, and its end event."""
        items: list[Json] = []
        start, has_dashes = self._end, not start_event.flow_style
        while type(event := self._next_event()) is not _SEQUENCE_END:
            entry = event.start_mark.index
            if has_dashes:
                dash = _DASH.search(self._text, self._end, entry)
                entry = (
                    dash.start(1) if dash else max(self._text.rfind("-", self._end, entry), start)
                )
            items.append(self._parse_value(event, None, entry, depth))
        return items, event

    def _parse_mapping(self, start_event: Any, depth: int) -> tuple[Json, Any]:
        """Return the mapping that `start_event` opens, and its end event."""
        values: dict[str, Json] = {}
        merged: set[str] = set()
        while type(event := self._next_event()) is not _MAPPING_END:
            if type(event) is _SCALAR and not event.anchor and not event.tag:
                key = self._interned.setdefault(event.value, event.value)
            else:
                key = self._parse_complex_key(event, depth)
            entry = event.start_mark.index
            row = len(self._outline) if key == "<<" and not getattr(event, "style", "") else None
            value = self._parse_value(self._next_event(), key, entry, depth)
            if row is not None and isinstance(value, (dict, list)):
                self._outline.truncate(row)
                merged.update(_merge_mappings(value, values))
                continue
            if key in values:
                # A key that overrides a merged key takes its position from the text.
                if not is_json_equal(values.pop(key), value) and key not in merged:
                    raise self._create_repeated_key_error(key, entry)
                merged.discard(key)
            values[key] = value
        return self._key_sharer.share_keys(values) if self._key_sharer else values, event

    def _create_repeated_key_error(self, key: str, offset: int) -> InputError:
        cause = f"the key {quote(key)} is repeated"
        if not may_contain_request(self._text):
            return _create_syntax_error(cause, offset)
        return InputError(
            [
                input_rules.REPEATED_KEY.create_problem(
                    make_character_range(offset), cause, "Keep one."
                )
            ]
        )

    def _parse_complex_key(self, event: Any, depth: int) -> str:
        """Parse a key that is an alias or a collection or has properties, without adding a row."""
        row = len(self._outline)
        value = self._parse_value(event, None, None, depth)
        self._outline.truncate(row)
        key = str(getattr(event, "value", value))
        if isinstance(value, (dict, list)):
            self._synthetic_keys.add(key)
        return key


def _measure_block(source: str, value: str) -> int:
    """Return the length of `source` up to the last line that contributes to `value`."""
    length = len(source.rstrip())
    blank_lines = value.rstrip("\n")[len(value.rstrip()) :].count("\n")
    return length + len("".join(_NEXT_LINE.findall(source, length)[:blank_lines]))


def _merge_mappings(merged: Json, target: dict[str, Json]) -> list[str]:
    """Add the keys of `merged` that `target` lacks, and return them."""
    added: list[str] = []
    for mapping in merged if isinstance(merged, list) else [merged]:
        if isinstance(mapping, dict):
            new = {key: value for key, value in mapping.items() if key not in target}
            target.update(new)
            added += new
    return added
