"""Unified diffs in the format that `git apply` accepts."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
lazy from difflib import SequenceMatcher
lazy from tempfile import SpooledTemporaryFile

from migrate.text.edits import Edit, apply_edits, get_range

_BUFFER_SIZE = 2**20
_CONTEXT_LINE_COUNT = 3
_MAX_MATCHED_LINE_COUNT = 2000  # Matching lines is quadratic at worst.


def format_header(path: str) -> str:
    return f"--- {_quote_path('a', path)}\n+++ {_quote_path('b', path)}\n"


def format_new_file(path: str, text: str) -> str:
    lines = _split_lines(text)
    added = "".join(_prefix_lines("+", lines))
    return f"--- /dev/null\n+++ {_quote_path('b', path)}\n@@ -0,0 +1,{len(lines)} @@\n{added}"


def iter_hunks(text: str, edits: Sequence[Edit]) -> Iterator[str]:
    """Yield the hunks for `edits` of `text`, comparing only the lines that they touch."""
    lines = _split_lines(text)
    starts = list(accumulate(map(len, lines), initial=0))
    delta = 0
    for first, stop, group in _group_edits(starts[:-1], edits):
        offset = starts[first]
        shifted = [Edit(start - offset, end - offset, new) for start, end, new in group]
        old, new = (
            lines[first:stop],
            _split_lines(apply_edits(text[offset : starts[stop]], shifted)),
        )
        if old == new:
            continue
        before, after = (
            lines[max(0, first - _CONTEXT_LINE_COUNT) : first],
            lines[stop : stop + _CONTEXT_LINE_COUNT],
        )
        line, context = first - len(before) + 1, len(before) + len(after)
        yield f"@@ -{line},{len(old) + context} +{line + delta},{len(new) + context} @@\n"
        yield from chain(
            _prefix_lines(" ", before), _diff_lines(old, new), _prefix_lines(" ", after)
        )
        delta += len(new) - len(old)


def iter_line_hunks(lines: Iterable[tuple[str, str | None]]) -> Iterator[str]:
    """Yield the hunks for `lines`, each a line and its replacement or `None`.

    A hunk's header contains its length, so consecutive changed lines are buffered in a temporary
    file.
    """
    length = 0
    with SpooledTemporaryFile(
        _BUFFER_SIZE, "w+", encoding="utf-8", errors="surrogatepass", newline=""
    ) as buffer:
        for number, (old, new) in enumerate(chain(lines, [("", None)]), 1):
            if new is not None:
                length += 1
                buffer.write(_terminate_line(f"-{old}") + _terminate_line(f"+{new}"))
            elif length:
                line_range = f"{number - length},{length + 1 if old else length}"
                yield f"@@ -{line_range} +{line_range} @@\n"
                buffer.seek(0)
                yield from iter(lambda: buffer.read(_BUFFER_SIZE), "")
                yield _terminate_line(f" {old}") if old else ""
                buffer.seek(0)
                buffer.truncate()
                length = 0


def _group_edits(starts: list[int], edits: Sequence[Edit]) -> list[tuple[int, int, list[Edit]]]:
    """Group `edits` into hunks, each with its range of indexes into the line `starts`."""
    groups: list[tuple[int, int, list[Edit]]] = []
    for edit in sorted(edits, key=get_range):
        first, stop = bisect_right(starts, edit.start) - 1, bisect_right(starts, edit.end)
        group: list[Edit] = []
        if groups and first - groups[-1][1] <= 2 * _CONTEXT_LINE_COUNT:
            first, earlier_stop, group = groups.pop()
            stop = max(stop, earlier_stop)
        group.append(edit)
        groups.append((first, stop, group))
    return groups


def _diff_lines(old: list[str], new: list[str]) -> Iterator[str]:
    if max(len(old), len(new)) > _MAX_MATCHED_LINE_COUNT:
        yield from chain(_prefix_lines("-", old), _prefix_lines("+", new))
        return
    for tag, start, stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
        yield from _prefix_lines(" " if tag == "equal" else "-", old[start:stop])
        yield from () if tag == "equal" else _prefix_lines("+", new[new_start:new_stop])


def _quote_path(side: str, path: str) -> str:
    """Format `path` as git does: quoted, with octal escapes, if it has a special character."""
    escaped = re.sub(r'[\x00-\x1f"\\]', lambda special: f"\\{ord(special[0]):03o}", path)
    return f"{side}/{path}" if escaped == path else f'"{side}/{escaped}"'


def _prefix_lines(prefix: str, lines: Iterable[str]) -> Iterator[str]:
    return (_terminate_line(prefix + line) for line in lines)


def _split_lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _terminate_line(line: str) -> str:
    return line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
