"""Find the sentences of one text that another lacks, whatever the white space of either."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise

from migrate.bridge.translate.content import may_contain_legacy_block
from migrate.legacy.classify.sentences import Sentence, SentenceClass
from migrate.legacy.read.sentences import classify_sentences
from migrate.text.patterns import compile_lazily
from migrate.verify.transcript import remove_whitespace

_FINAL_PUNCTUATION = ".:。："
_CONTEXT_LENGTH = 12
_NGRAM_LENGTH = 8
_TAG_WITH_ATTRIBUTES = compile_lazily(r"<[^<>=]+=[^<>]+>")


class _Prose:
    """The `sentences` of a text, and their `ranges` in `compact`, which has no white space."""

    def __init__(self, text: str) -> None:
        self.sentences = _split_sentences(text)
        self.compact = remove_whitespace(text)
        self.ranges: list[tuple[int, int]] = []
        position = offset = 0
        for sentence in self.sentences:
            offset += len(remove_whitespace(text[position : sentence.start]))
            content = remove_whitespace(text[sentence.start : sentence.end])
            self.ranges.append(
                (offset, offset + len(content.rstrip(_FINAL_PUNCTUATION) or content))
            )
            position, offset = sentence.end, offset + len(content)
        self.starts = {start for start, _ in self.ranges}
        self.ends = {end for _, end in self.ranges}
        self.starts_by_content: dict[str, list[int]] = defaultdict(list)
        for start, end in self.ranges:
            self.starts_by_content[self.compact[start:end]].append(start)

    def find_occurrences(self, content: str) -> Iterator[int]:
        """Yield the offsets of `content` in `compact`."""
        last_start = len(content) - _NGRAM_LENGTH
        # Most changed sentences fail this test, which saves a search of the whole text for each.
        if all(content[i : i + _NGRAM_LENGTH] in self._ngrams for i in range(last_start + 1)):
            offset = -1
            while (offset := self.compact.find(content, offset + 1)) >= 0:
                yield offset

    @cached_property
    def _ngrams(self) -> set[str]:
        return {self.compact[i : i + _NGRAM_LENGTH] for i in range(len(self.compact))}


_read_prose = lru_cache(maxsize=256)(_Prose)


@lru_cache(maxsize=1024)
def find_missing_sentences(text: str, other_text: str) -> tuple[Sentence, ...]:
    """Return the sentences of `text` that `other_text` does not have as often, and whole.

    A sentence inside a longer one is missing, since the added words may negate it.
    """
    if remove_whitespace(text) == remove_whitespace(other_text):
        return ()
    prose, other = _read_prose(text), _read_prose(other_text)
    unclaimed = {content: iter(starts) for content, starts in other.starts_by_content.items()}
    claimed: set[int] = set()
    missing = []
    for index, (start, end) in enumerate(prose.ranges):
        offsets = unclaimed.get(prose.compact[start:end], ())
        offset = next((offset for offset in offsets if offset not in claimed), None)
        if offset is None:
            offsets = _find_rewrapped(prose, index, other)
            offset = next((offset for offset in offsets if offset not in claimed), None)
        if offset is None:
            missing.append(prose.sentences[index])
        else:
            claimed.add(offset)
    return tuple(missing)


def _find_rewrapped(prose: _Prose, index: int, other: _Prose) -> Iterator[int]:
    """Yield where `other` has the sentence at `index` between boundaries or its own neighbours.

    Line breaks end some sentences, so a text that is wrapped differently has other boundaries.
    """
    start, end = prose.ranges[index]
    neighbours = prose.ranges[max(0, index - 1) : index + 2]
    before = prose.compact[max(neighbours[0][0], start - _CONTEXT_LENGTH) : start]
    after = prose.compact[end : min(neighbours[-1][1], end + _CONTEXT_LENGTH)]
    for offset in other.find_occurrences(prose.compact[start:end]):
        other_end = offset + end - start
        has_start = offset in other.starts or (before and other.compact.endswith(before, 0, offset))
        has_end = other_end in other.ends or (after and other.compact.startswith(after, other_end))
        if has_start and has_end:
            yield offset


def _split_sentences(text: str) -> list[Sentence]:
    """Classify `text`, and add what carries data without being a sentence."""
    sentences = classify_sentences(text)
    if may_contain_legacy_block(text):
        return sentences
    offsets = [0, *(offset for item in sentences for offset in item[:2]), len(text)]
    gaps = list(pairwise(offsets))[::2]
    ranges = [tag.span() for gap in gaps for tag in _TAG_WITH_ATTRIBUTES.finditer(text, *gap)]
    if not sentences and not ranges and text.strip():
        ranges = [(0, len(text))]
    data = [
        Sentence(start, end, text[start:end], SentenceClass.USER, names_tag=False)
        for start, end in ranges
    ]
    return sorted([*sentences, *data])
