"""Maps the edits of a decoded string to edits of the file that stores it, in any format."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from operator import attrgetter, eq
from typing import NamedTuple

from migrate.text.edits import Edit, apply_edits, get_range
from migrate.text.source_map import SourceMap

# Returns a text in the syntax of one string, or `None` if that syntax can't represent it.
type Encoder = Callable[[str], str | None]


class Segment(NamedTuple):
    """A range of a file that holds characters of a string, and the encoder for that range."""

    start: int
    end: int
    encode: Encoder


class StoredString(NamedTuple):
    """A string as a file stores it. `source` has its decoded text, with file offsets.

    Only its `segments` are edited, so a comment or a delimiter between two of them stays.
    `indentation` precedes each non-empty line in the file, but is not part of the string.
    `rewrite` returns an edit that replaces the whole literal, quotes included, with a new text.
    """

    source: SourceMap
    segments: Sequence[Segment]
    indentation: str = ""
    rewrite: Callable[[str], Edit] | None = None


def map_string_edits(
    file_text: str, string: StoredString, edits: Iterable[Edit]
) -> list[Edit] | None:
    """Return the edits of `file_text` that apply `edits` to `string`, or `None` if none can."""
    text, merged = string.source.text, _merge_edits(edits)
    mapped = [_map_edit(file_text, string, text, edit) for edit in merged]
    edited = apply_edits(text, merged)
    # TOML and `.properties` drop white space at the start of a literal.
    has_new_leading_space = edited[:1].isspace() and edited[0] != text[:1]
    if string.rewrite and (None in mapped or has_new_leading_space):
        return [string.rewrite(edited)]
    return None if None in mapped else [edit for group in mapped for edit in group or ()]


def _merge_edits(edits: Iterable[Edit]) -> list[Edit]:
    """Return `edits` in order, with those that touch or overlap joined into one."""
    merged: list[Edit] = []
    for edit in sorted(edits, key=get_range):
        if merged and edit.start <= merged[-1].end:
            start, end, text = merged[-1]
            merged[-1] = Edit(start, max(end, edit.end), text + edit.text)
        else:
            merged.append(edit)
    return merged


def _map_edit(file_text: str, string: StoredString, text: str, edit: Edit) -> list[Edit] | None:
    """Map one `edit` of `text`, the decoded `string`, to an edit of each segment in its range."""
    start, end = map(string.source.get_source_offset, get_range(edit))
    mapped = Edit(start, end, edit.text)
    if string.indentation:
        mapped = _indent_edit(file_text, mapped, string.indentation, text[edit.end : edit.end + 1])
    first, last = (
        max(0, bisect_right(string.segments, offset, key=attrgetter("start")) - 1)
        for offset in get_range(mapped)
    )
    encoded = string.segments[first].encode(mapped.text)
    if encoded is None:
        return None
    edits = [
        Edit(max(mapped.start, segment.start), min(mapped.end, segment.end))
        for segment in string.segments[first : last + 1]
    ]
    return [edits[0]._replace(text=encoded), *edits[1:]]


def _indent_edit(file_text: str, edit: Edit, indentation: str, next_character: str) -> Edit:
    """Adjust `edit` so that each non-empty line has `indentation`, and no empty line has any.

    `next_character` follows the edit in the decoded string.
    """
    start, starts_line = _skip_indentation_backward(file_text, edit.start, indentation)
    line_start, ends_at_line = _skip_indentation_backward(file_text, edit.end, indentation)
    lines = edit.text.split("\n")
    indented = [
        indentation + line if line and (index or starts_line) else line
        for index, line in enumerate(lines)
    ]
    if lines[-1] or not (starts_line or lines[1:]):
        return Edit(start, edit.end, "\n".join(indented))
    if ends_at_line:  # The next line keeps its own indentation.
        return Edit(start, line_start, "\n".join(indented))
    return Edit(start, edit.end, "\n".join(indented) + (next_character.strip("\n") and indentation))


def _skip_indentation_backward(file_text: str, offset: int, indentation: str) -> tuple[int, bool]:
    """Return the start of the line if only `indentation` precedes `offset`, and whether it does."""
    start = offset - len(indentation) if file_text.endswith(indentation, 0, offset) else offset
    return (start, True) if file_text.endswith("\n", 0, start) else (offset, False)


def compute_replacement(old: str, new: str) -> Edit:
    """Return the shortest single edit that makes `new` from `old`."""
    start = _count_common_prefix(old, new)
    suffix_length = _count_common_prefix(old[start:][::-1], new[start:][::-1])
    return Edit(start, len(old) - suffix_length, new[start : len(new) - suffix_length])


def _count_common_prefix(first: str, second: str) -> int:
    return sum(takewhile(bool, map(eq, first, second, strict=False)))


def get_line_separator(first_line: str) -> str:
    """Return the text that joins the items of a list of lines that starts with `first_line`."""
    return "" if first_line.endswith("\n") else "\n"


def edit_lines(lines: Sequence[str], edits: Iterable[Edit]) -> list[str]:
    """Apply `edits` of the joined `lines`. A line that no edit touches remains one item."""
    separator = get_line_separator(lines[0])
    items: list[list[str]] = [[]]
    for piece, ends_item in _iter_edited_pieces(lines, separator, _merge_edits(edits)):
        items[-1].append(piece.removesuffix(separator) if ends_item else piece)
        if ends_item:
            items.append([])
    edited = ["".join(pieces) for pieces in items]
    return edited if separator or edited[-1] else edited[:-1]


def _iter_edited_pieces(
    lines: Sequence[str], separator: str, edits: Sequence[Edit]
) -> Iterator[tuple[str, bool]]:
    """Yield the edited text of `lines` in pieces, each with whether it ends an item."""
    text, position = separator.join(lines), 0
    item_ends = [0]
    for line in lines[:-1]:
        item_ends.append(item_ends[-1] + len(line) + len(separator))
    for start, end, inserted in (*edits, Edit(len(text), len(text))):
        first, last = bisect_right(item_ends, position), bisect_right(item_ends, start)
        for item_end in item_ends[first:last]:
            yield text[position:item_end], True
            position = item_end
        yield text[position:start], False
        *complete_lines, rest = inserted.split("\n")
        yield from ((f"{line}\n", True) for line in complete_lines)
        yield rest, False
        position = end
