"""Finds the occurrences of identifiers in source code, without parsing it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from migrate.text.patterns import compile_lazily

_WORD = compile_lazily(r"[^\W\d]\w*")
# Indexing all words costs about as much as this many searches.
_MAX_SEARCH_COUNT = 50


class WordIndex:
    """The offsets of the words in `text`, including those in its strings and comments."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._searched: dict[str, list[int]] = {}

    def find_offsets(self, word: str) -> Sequence[int]:
        """Return the offsets of `word`, in ascending order."""
        if word not in self._searched:
            if len(self._searched) >= _MAX_SEARCH_COUNT:
                return self._offsets.get(word, ())
            literal = re.escape(word)
            matches = re.finditer(rf"{literal}(?<![^\W\d]{literal})(?!\w)", self._text)
            self._searched[word] = [match.start() for match in matches]
        return self._searched[word]

    @cached_property
    def _offsets(self) -> dict[str, list[int]]:
        offsets = defaultdict(list)
        for match in _WORD.finditer(self._text):
            offsets[match[0]].append(match.start())
        return offsets
