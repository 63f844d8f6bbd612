"""The sentence that takes a skeleton's place for as long as the prose beside it is unreviewed."""

import re
from collections.abc import Iterator

from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily

# With no quote or brace, the sentence is safe in any template.
REVIEW_PHRASE = "native tool interface"
FIXED_SENTENCE = f"Call tools through your {REVIEW_PHRASE}, and never write a call as text."

_WRAPPED_SENTENCE = compile_lazily(
    r"\s+".join(map(re.escape, FIXED_SENTENCE[:-1].split())) + r"\.?"
)


def iter_fixed_sentences(text: str, start: int, end: int) -> Iterator[Range]:
    """Yield each `FIXED_SENTENCE` in `text` from `start` to `end`, however it is wrapped."""
    if text.find("interface", start, end) >= 0:
        yield from (match.span() for match in _WRAPPED_SENTENCE.finditer(text, start, end))
