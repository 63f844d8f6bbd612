"""Language-independent extraction of the text of comments."""

from collections.abc import Iterable, Iterator

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import InactiveExcerpt, create_embedded_excerpt
from migrate.files.source.string_values import MappedString, remove_matches
from migrate.text.edits import Edit, Range, apply_edits
from migrate.text.patterns import compile_lazily

# The prefix of a comment line, or of a Markdown block quote.
COMMENT_PREFIX = r"[ \t]*(?://[/!]?|#+'?|--|;+|%+|/\*+|[*>](?= |\r?$)) ?"
_LINE_GAP = compile_lazily(r"[ \t\r]*\n?[ \t]*")


def iter_legacy_comments(text: str, comments: Iterable[Range]) -> Iterator[InactiveExcerpt]:
    """Yield the text of the `comments` that contain legacy tags. Adjacent lines are merged."""
    for start, end in _merge_adjacent_comments(text, comments):
        if LEGACY.matches_text(text[start:end]):
            yield InactiveExcerpt(
                create_embedded_excerpt(strip_comment_prefixes(text, start, end)), "a comment"
            )


def strip_comment_prefixes(text: str, start: int, end: int) -> MappedString:
    """Return `text[start:end]` without the comment prefix of each line."""
    return remove_matches(MappedString.from_range(text, start, end), f"(?m)^{COMMENT_PREFIX}")


def blank_ranges(text: str, ranges: Iterable[Range]) -> str:
    """Return `text` with `ranges` replaced by spaces, which preserves all offsets."""
    return apply_edits(text, (Edit(start, end, " " * (end - start)) for start, end in ranges))


def _merge_adjacent_comments(text: str, comments: Iterable[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, end in comments:
        if merged and _LINE_GAP.fullmatch(text, merged[-1][1], start):
            start = merged.pop()[0]
        merged.append((start, end))
    return merged
