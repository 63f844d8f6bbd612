"""Formatting of values and suggestions in messages."""

from collections.abc import Iterable
lazy from difflib import get_close_matches


def quote(text: str, limit: int = 60) -> str:
    """Return the `repr` of the first `limit` characters of `text`, for a one-line message."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def truncate(text: str, limit: int) -> str:
    """Truncate `text` to `limit` characters, ending with an ellipsis."""
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or plural of `noun`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def find_closest_match(word: str, candidates: Iterable[str], cutoff: float = 0.75) -> str | None:
    """Return the candidate closest to `word` with a similarity of at least `cutoff`."""
    return next(iter(get_close_matches(word[:200], list(candidates), 1, cutoff)), None)


def format_suggestion(word: str, candidates: Iterable[str], default: str) -> str:
    """Return a "Did you mean" question for `word`, or `default` if no candidate is close."""
    match = find_closest_match(word, candidates, 0.6)
    return f"Did you mean {match!r}?" if match else default
