"""Edits a `|` or `>` block scalar, preserving its header, indentation and line wrapping."""

from collections.abc import Iterator
from itertools import groupby

from migrate.text.patterns import compile_lazily

# Characters that YAML must escape, or that some parsers treat as a line break.
INVALID_BLOCK_CHARACTER = compile_lazily(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]"
)
_HEADER = compile_lazily(r"([|>][1-9]?)([-+]?)([1-9]?.*)")


def edit_block_scalar(lines: list[str], old: str, new: str) -> list[str] | None:
    """Return the lines of a block scalar for `new`, or `None` if this block can't represent it.

    `lines` are those of `old`, from the header to the last non-empty line.
    """
    header, content = _HEADER.fullmatch(lines[0]), new.rstrip("\n")
    if not header or INVALID_BLOCK_CHARACTER.search(new) or not (old.strip() and new.strip()):
        return None
    style, chomping, rest = header.groups()
    if (ending := new[len(content) :]) != old[len(old.rstrip("\n")) :]:
        if len(ending) > 1:
            return None
        chomping = "" if ending else "-"
    has_indentation_indicator = style[1:] or rest[:1].isdigit()
    if content.lstrip("\n")[0] in " \t" and not has_indentation_indicator:
        return None
    margin = _measure_indentation(lines[1:]) - _measure_indentation(old.split("\n"))
    body = content.split("\n")
    if style[0] == ">":
        body = list(_fold_lines(body, [line[margin:] for line in lines[1:]]))
    return [style + chomping + rest, *(line and " " * margin + line for line in body)]


def _measure_indentation(lines: list[str]) -> int:
    return next(len(line) - len(line.lstrip(" ")) for line in lines if line.strip())


def _fold_lines(lines: list[str], original_lines: list[str]) -> Iterator[str]:
    """Yield `lines` in folded style, reusing the wrapping of paragraphs in `original_lines`."""
    paragraphs = (
        list(group) for is_foldable, group in groupby(original_lines, _is_foldable) if is_foldable
    )
    wrapped = {" ".join(paragraph): paragraph for paragraph in paragraphs}
    previous = ""
    for line in lines:
        if _is_foldable(line) and _is_foldable(previous):  # A single line break folds to a space.
            yield ""
        yield from wrapped.get(line, [line])
        previous = line or previous


def _is_foldable(line: str) -> bool:
    return line[:1] not in ("", " ", "\t")
