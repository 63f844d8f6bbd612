"""The parse result of a container format."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import NamedTuple

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import make_character_range
from migrate.files.string_editing import StoredString
from migrate.findings import InputError, quote
from migrate.findings.catalog import input_rules
from migrate.findings.positions import ROOT_PATH, JsonPath, Position
from migrate.json_values.limits import MAX_DEPTH, create_depth_problem
from migrate.model import Json, JsonObject
from migrate.text.edits import Range

type Decoder = Callable[[], StoredString]


class UnsupportedSyntaxError(Exception):
    """The text is in a dialect whose rules are not known, and so is not known to be invalid.

    `syntax_error` is what to report if no other reader finds the text's prompts either.
    """

    def __init__(self, syntax_error: InputError | None = None) -> None:
        self.syntax_error = syntax_error


class Container(NamedTuple):
    """The `data` that the format's parser reads, and the ranges of the file's `comments`.

    `decoders` has, by key path, a function that decodes each string with its offsets in the file.
    `parse_data` reads an edited text in the same dialect. A format with lists has the
    `literal_ranges` of its strings, quotes included, and `format_literal` to write a new one.
    """

    data: Json
    decoders: Mapping[JsonPath, Decoder]
    parse_data: Callable[[str], Json]
    comments: Sequence[Range] = ()
    literal_ranges: Mapping[JsonPath, Range] = {}
    format_literal: Callable[[str], str] | None = None


def normalize_line_endings(text: str) -> str:
    """Return `text` with LF in place of each line ending, if they are all a lone CR."""
    return text if "\n" in text else text.replace("\r", "\n")


def create_syntax_error(
    format_name: str, reason: str, position: Position = ROOT_PATH
) -> InputError:
    cause = f"this is not valid {format_name}: {reason}"
    remedy = "Fix it, or restore it if it was cut off."
    return InputError([input_rules.INVALID_SYNTAX.create_problem(position, cause, remedy)])


def nest_entries(
    entries: Sequence[tuple[JsonPath, int, StoredString]],
    comments: Sequence[Range],
    parse: Callable[[str], Container],
) -> Container:
    """Return the container of the flat `entries` from `parse`: key paths, offsets and values.

    A key that is also the prefix of another has its value under `value`.
    """
    prefixes = {path[:end] for path, _, _ in entries for end in range(len(path))}
    data: JsonObject = {}
    decoders: dict[JsonPath, Decoder] = {}
    for key_path, offset, string in entries:
        path = key_path
        while path in prefixes:
            path += ("value",)
        if len(path) > MAX_DEPTH:
            raise InputError([create_depth_problem("this key")])
        parent: Json = data
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        value = string.source.text
        previous = parent.get(path[-1], value)
        if previous != value and (LEGACY.matches_text(previous) or LEGACY.matches_text(value)):
            cause = f"the key {quote('.'.join(map(str, key_path)))} is repeated with another value"
            problem = input_rules.REPEATED_KEY.create_problem(
                make_character_range(offset), cause, "Keep one of them."
            )
            raise InputError([problem])
        parent[path[-1]] = value
        decoders[path] = partial(copy, string)
    return Container(data, decoders, lambda text: parse(text).data, comments)
