"""String values of a program, and string operations that preserve source offsets."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from migrate.text.patterns import compile_lazily
from migrate.text.source_map import Locator, SourceMap, join_texts

_JSON_START = compile_lazily(r'\s*(?:\[\s*)?\{\s*"')
_INDENTATION = compile_lazily(r"(?m)^[ \t]*(?=[^ \t\r\n])")


class MappedString(NamedTuple):
    """A string value. `locate` maps an offset in `text` to an offset in the file.

    `unknowns` are the expressions that are known only at run time. `text` has a placeholder, such
    as `{name}`, for each.
    """

    text: str
    locate: Locator
    unknowns: tuple[object, ...] = ()

    @classmethod
    def from_source_map(cls, source: SourceMap) -> MappedString:
        return cls(source.text, source.build_locator())

    @classmethod
    def from_range(cls, text: str, start: int, end: int) -> MappedString:
        return cls(text[start:end], lambda offset: start + offset)

    @classmethod
    def from_synthetic_text(cls, text: str, offset: int) -> MappedString:
        """Return synthesized `text`, all of which maps to `offset`."""
        return cls(text, lambda _: offset)

    @classmethod
    def create_placeholder(cls, name: str, offset: int, expression: object) -> MappedString:
        return cls(f"{{{name}}}", lambda _: offset, (expression,))

    @property
    def looks_like_json(self) -> bool:
        return bool(_JSON_START.match(self.text))

    def slice(self, start: int, end: int) -> MappedString:
        locate = self.locate
        return MappedString(
            self.text[start:end], lambda offset: locate(start + offset), self.unknowns
        )


# The start and end of a range, and its replacement.
type Splice = tuple[int, int, MappedString | str]


def concatenate_strings(parts: Sequence[MappedString], separator: str = "") -> MappedString:
    if len(parts) == 1:
        return parts[0]
    text, locate = join_texts([(part.text, part.locate) for part in parts], separator)
    return MappedString(text, locate, tuple(node for part in parts for node in part.unknowns))


def apply_splices(string: MappedString, splices: Iterable[Splice]) -> MappedString:
    """Return `string` with `splices` applied. They must be in ascending order."""
    result, position = SourceMap(), 0
    inserted: list[MappedString] = []
    # Origins past the end of `string` refer to the inserted strings, in order.
    next_origin = len(string.text) + 1
    for start, end, replacement in splices:
        result.add(position, string.text[position:start])
        if isinstance(replacement, str):
            result.add(start, replacement)
        else:
            result.add(next_origin, replacement.text)
            inserted.append(replacement)
            next_origin += len(replacement.text) + 1
        position = end
    result.add(position, string.text[position:])
    combined = concatenate_strings([string, *inserted], " ")
    locate = combined.locate
    return MappedString(
        result.text, lambda offset: locate(result.get_source_offset(offset)), combined.unknowns
    )


def replace_substring(
    string: MappedString, old: str, new: MappedString, count: int = -1
) -> MappedString:
    """Replace `old`, which must not be empty, with `new`, as `str.replace` does."""
    matches = enumerate(re.finditer(re.escape(old), string.text))
    splices = ((*match.span(), new) for index, match in matches if count < 0 or index < count)
    return apply_splices(string, splices)


def remove_matches(string: MappedString, regex: str) -> MappedString:
    """Return `string` without the matches of the regular expression `regex`."""
    return apply_splices(string, ((*match.span(), "") for match in re.finditer(regex, string.text)))


def strip_whitespace(
    string: MappedString, *, left: bool = True, right: bool = True
) -> MappedString:
    text = string.text
    start = len(text) - len(text.lstrip()) if left else 0
    return string.slice(start, max(start, len(text.rstrip())) if right else len(text))


def measure_indentation(text: str) -> int:
    """Return the smallest indentation among the non-blank lines of `text`."""
    return min(map(len, _INDENTATION.findall(text)), default=0)


def dedent_string(string: MappedString) -> MappedString:
    margin = measure_indentation(string.text)
    return remove_matches(string, rf"(?m)^[ \t]{{1,{margin}}}") if margin else string
