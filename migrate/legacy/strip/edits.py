"""Convert a removed range of a prompt into edits, and normalize the surrounding whitespace."""

from collections.abc import Iterator, Sequence

from migrate.legacy.classify.layout import Layout, find_final_colon, is_blank
from migrate.legacy.classify.wording import is_stock_heading
from migrate.text.edits import Edit, Range
from migrate.text.patterns import compile_lazily

# New text, or a range of the original to keep.
type Part = str | Range

_CLOSING_TAG = compile_lazily(r"\s*+</([\w-]{1,60})>")
_HORIZONTAL_RULE = compile_lazily(r"\s*\n[ \t]*([-=*_]{3,})(?=[ \t\r]*(?:\n|\Z))")


def iter_replacement_edits(
    layout: Layout, start: int, end: int, parts: Sequence[Part]
) -> Iterator[Edit]:
    """Yield the edits that replace the range from `start` to `end` with `parts`, one per line."""
    text = layout.text
    if not parts:
        start, end = _include_emptied_wrapper(layout, start, end)
        yield _create_deletion(layout, start, _skip_repeated_rule(layout, start, end))
        return
    replacement = " " if parts[0] and start > layout.start and text[start - 1].isalnum() else ""
    for index, part in enumerate(parts):
        replacement += "\n" if index else ""
        if isinstance(part, str):
            replacement += part
        else:
            yield Edit(start, part[0], replacement)
            start, replacement = part[1], ""
    is_joined_to_word = parts[-1] and text[end : min(end + 1, layout.end)].isalnum()
    yield Edit(start, end, replacement + ("\n" if is_joined_to_word else ""))


def iter_period_edits(text: str, start: int, end: int) -> Iterator[Edit]:
    """Yield the edit that ends the sentence from `start` to `end` with a period, not a colon."""
    if colon := find_final_colon(text, start, end):
        yield Edit(*colon, "。" if text[colon[1] - 1] == "：" else ".")


def _include_emptied_wrapper(layout: Layout, start: int, end: int) -> Range:
    """Extend `start` and `end` over an element that holds only them, such as `<tool_format>`."""
    closing = _CLOSING_TAG.match(layout.text, end, layout.end)
    if not closing or not is_stock_heading(closing[1].replace("_", " ").replace("-", " ")):
        return start, end
    search_limit, opening = max(layout.start, start - 200), f"<{closing[1]}>"
    before = layout.text[search_limit:start].rstrip()
    if not before.endswith(opening):
        return start, end
    return search_limit + len(before) - len(opening), closing.end()


def _skip_repeated_rule(layout: Layout, start: int, end: int) -> int:
    """Return `end`, or the end of the horizontal rule after it if the same one precedes `start`."""
    rule = _HORIZONTAL_RULE.match(layout.text, end, layout.end)
    before = layout.text[max(layout.start, start - 200) : start]
    return rule.end() if rule and before.rstrip().rpartition("\n")[2].strip() == rule[1] else end


def _create_deletion(layout: Layout, start: int, end: int) -> Edit:
    """Return an edit that deletes `start` to `end` and the narrower adjacent whitespace."""
    text, left, right = layout.text, start, end
    while left > layout.start and is_blank(text, left - 1, left):
        left -= 1
    while right < layout.end and is_blank(text, right, right + 1):
        right += 1
    before, after = text[left:start], text[end:right]
    if left > layout.start and (
        right == layout.end or (after and before.count("\n") <= after.count("\n"))
    ):
        return Edit(left, end)
    if "\n" in after and ("\n" in before or left == 0):
        return Edit(left + before.rfind("\n") + 1, end + after.rfind("\n") + 1)
    if left > layout.start and not (before or after):  # Adjacent words must stay separate.
        needs_space = any(
            word.isascii() and word.isalnum() for word in (text[start - 1], text[end])
        )
        return Edit(start, end, " " if needs_space else "")
    return Edit(start, end if right == layout.end else right)
