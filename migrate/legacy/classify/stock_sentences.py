"""Search prose for stock sentences, as evidence that it belongs to a prompt with tools."""

from migrate.legacy.classify.segments import BLANK_LINE, Segment, iter_segments
from migrate.legacy.classify.wording import is_stock_heading, is_stock_sentence


def has_stock_sentence(prose: str) -> bool:
    """Return whether one of the sentences in `prose` is stock."""
    return any(
        is_stock_sentence(prose[segment.start : segment.end])
        for segment in iter_segments(prose, 0, len(prose))
    )


def introduces_tools(prose: str) -> bool:
    """Return whether `prose` ends with a stock sentence or heading that precedes a tool list."""
    if not prose.rstrip().endswith((":", "：")):
        return False
    unwrapped = " ".join(prose.split())  # Some files have a blank line after every line.
    return any(
        _is_introduction(text, segment)
        for text in (prose, unwrapped)
        for segment in list(iter_segments(text, 0, len(text)))[-1:]
    )


def opens_with_stock_sentence(prose: str) -> bool:
    """Return whether the first paragraph of `prose` has a sentence that reading could remove."""
    return has_stock_sentence(BLANK_LINE.split(prose, 1)[0])


def _is_introduction(text: str, segment: Segment) -> bool:
    sentence = text[segment.start : segment.end]
    return is_stock_sentence(sentence) or (segment.has_certain_start and is_stock_heading(sentence))
