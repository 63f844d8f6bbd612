"""Splits a program at its top-level declarations, so that only the relevant ones are lexed."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cache, cached_property
from heapq import merge

from migrate.files.source.branches import ConditionalCode
from migrate.files.source.comments import blank_ranges
from migrate.files.source.generic.branches import read_control_flow
from migrate.files.source.generic.languages import Language
from migrate.files.source.generic.literals import LexResult, lex, lex_marked_lines
from migrate.files.source.words import WordIndex
from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily

_DECLARATION = compile_lazily(
    r"\n(?=(?:func|function|class|interface|type|export|const|var|let)[ \t])"
)
_STRUCTURE = compile_lazily(rf"[{{}}]|return\b|{_DECLARATION.pattern}")


class Sections:
    """The sections of the program `text`. It is one section unless `language.is_divisible`."""

    def __init__(self, text: str, language: Language | None) -> None:
        self._text, self._language = text, language
        self.lex_section = cache(lambda index: lex(text, language, self.extents[index]))

    @cached_property
    def _marked_lines(self) -> LexResult | None:
        if self._language and self._language.is_divisible and _DECLARATION.search(self._text):
            return lex_marked_lines(self._text, self._language)
        return None

    @cached_property
    def comments(self) -> list[Range]:
        """The comments of the whole program."""
        return (self._marked_lines or self.lex_section(0)).comments

    @cached_property
    def extents(self) -> list[Range]:
        """The range of each section, in source order."""
        starts = [0]
        if lexed := self._marked_lines:
            ranges = merge(lexed.literals.iter_ranges(), lexed.comments, lexed.regexes)
            starts += _find_declarations(blank_ranges(self._text, ranges))
        return list(zip(starts, [*starts[1:], len(self._text)], strict=True))

    def locate_section(self, offset: int) -> int:
        """Return the index of the section that contains `offset`."""
        return bisect_right(self.extents, offset, key=lambda extent: extent[0]) - 1

    def select_sections(self, offsets: Iterable[int]) -> list[int]:
        """Return the indexes of the sections that contain `offsets`, in ascending order."""
        return sorted(set(map(self.locate_section, offsets)))

    def find_conditional_code(self, language: Language) -> ConditionalCode:
        return ConditionalCode(
            WordIndex(self._text),
            self.locate_section,
            lambda index: read_control_flow(self._text, language, self.lex_section(index)),
        )


def _find_declarations(code: str) -> list[int]:
    """Return the offsets of the top-level declarations in `code` that follow a `}` or a `;`."""
    offsets, depth, previous_end = [], 0, 0
    for token in _STRUCTURE.finditer(code):
        if (symbol := token[0]) in "{}":
            depth += 1 if symbol == "{" else -1
        elif depth == 0 and symbol == "return":
            break  # All code after a top-level return is conditional.
        elif depth == 0:
            if code[previous_end : token.start()].rstrip().endswith(("}", ";")):
                offsets.append(token.end())
            previous_end = token.end()
    return offsets
