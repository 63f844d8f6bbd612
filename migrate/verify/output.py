"""Compare the output of a rewritten program with the recorded output, line by line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import accumulate

from migrate.files.credentials import REDACTED
from migrate.findings.catalog import verify_rules
from migrate.legacy import dialect
from migrate.legacy.classify.sentences import SentenceClass
from migrate.legacy.parse.nodes import Marker, Unreadable
from migrate.legacy.parse.scanner import scan
from migrate.legacy.parse.stored_source import StoredSource
from migrate.legacy.read.sentences import classify_sentences
from migrate.legacy.review_decisions import ReviewDecisions
from migrate.legacy.values.signatures import find_no_signature
from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily
from migrate.verify.differences import Difference, create_difference
from migrate.verify.transcript import remove_whitespace

_ESCAPE_CODE = compile_lazily(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])"
)
_TAG = compile_lazily(
    rf"</?{dialect.NAMESPACE}{(dialect.DISTINCTIVE | dialect.DEFINITIONS).pattern}>"
)
_BLOCK_MASK, _SENTENCE_MASK = "\0", "\1"
_MASK = compile_lazily(f"[{_BLOCK_MASK}{_SENTENCE_MASK}]+")
_WORD = compile_lazily(r"\w")
# Each search for a line's replacement, or for the lines that were joined, reads all lines.
_MAX_SEARCH_COUNT = 200
_LOST_REMEDY = "Print it as the legacy program did, or have the change approved."
_REPEATED_REMEDY = "Check that no tool runs twice, or have the change approved."


def compare_output(
    recorded: str, rewritten: str, answers: Iterable[str], decisions: ReviewDecisions
) -> Iterator[Difference]:
    """Yield the recorded lines that `rewritten` lost, changed or repeats, except the format's own.

    `answers` are the model's final texts, which must stay even on the line of a legacy block.
    """
    recorded, rewritten = _normalize(recorded), _normalize(rewritten)
    if recorded == rewritten:
        return
    recorded_counts, counts = Counter(recorded.split("\n")), Counter(rewritten.split("\n"))
    masked_lines = _mask_format(recorded, decisions).split("\n")
    unmasked_lines = [line for line in masked_lines if line and not _MASK.search(line)]
    parts = list(_extract_required_parts(masked_lines, "\n".join(answers)))
    new_lines = [line for line in counts if line not in recorded_counts]
    for new_line, joined_lines in _find_joined_lines(unmasked_lines, new_lines):
        counts.update(joined_lines * counts[new_line])
    for index, (line, required_count) in enumerate(Counter(unmasked_lines).items()):
        count = _count_redacted(line, counts) if REDACTED in line else counts[line]
        if count > recorded_counts[line] and _WORD.search(line):
            yield _create_difference("repeated line", "is printed more often", line, line)
        elif count < required_count:
            candidates = new_lines[:_MAX_SEARCH_COUNT] if index < _MAX_SEARCH_COUNT else []
            replacement = next(iter(get_close_matches(line, candidates, n=1)), None)
            yield _create_difference(
                "line", "is changed" if replacement else "is lost", line, replacement
            )
    yield from (
        _create_difference("line", "is lost", part, None) for part in parts if part not in rewritten
    )


def _create_difference(subject: str, change: str, line: str, replacement: str | None) -> Difference:
    return create_difference(
        verify_rules.OUTPUT_CHANGED,
        f"a line of the recorded output {change}",
        _LOST_REMEDY if subject == "line" else _REPEATED_REMEDY,
        subject=f"{subject} of output",
        values=(line, replacement),
        is_private=True,
    )


def _extract_required_parts(masked_lines: Iterable[str], answers: str) -> Iterator[str]:
    """Yield the text that must stay of each of `masked_lines` that is partly the format's."""
    for line in filter(_MASK.search, masked_lines):
        for part in filter(_WORD.search, map(str.strip, _MASK.split(line))):
            if _BLOCK_MASK not in line or part in answers:
                yield part


def _find_joined_lines(
    lines: Sequence[str], new_lines: Iterable[str]
) -> Iterator[tuple[str, list[str]]]:
    """Yield each of `new_lines` that consists of consecutive `lines`, and those.

    A program that prints a stream no longer gets the line breaks of a block between two texts.
    """
    compact_lines = list(map(remove_whitespace, lines))
    text = "".join(compact_lines)
    indexes = {offset: i for i, offset in enumerate(accumulate(map(len, compact_lines), initial=0))}
    position = miss_count = 0
    for line in new_lines:
        content = remove_whitespace(line)
        start = text.find(content, position)
        if content and start in indexes and (end := start + len(content)) in indexes:
            position = end
            yield line, list(lines[indexes[start] : indexes[end]])
        elif (miss_count := miss_count + 1) > _MAX_SEARCH_COUNT:
            return


def _normalize(output: str) -> str:
    """Return `output` without escape codes, trailing spaces or differences of line ends."""
    text = _ESCAPE_CODE.sub("", output).replace(_BLOCK_MASK, "").replace(_SENTENCE_MASK, "")
    return "\n".join(map(str.rstrip, text.splitlines()))


def _mask_format(text: str, decisions: ReviewDecisions) -> str:
    """Return `text` with its legacy blocks, and the sentences that a prompt may lose, masked."""
    nodes = scan(StoredSource(text, escaped=False, is_document=False), find_no_signature)
    # An unreadable block may run to the end of the text, so it excuses only the lines of its tags.
    blocks = [(node.start, node.end) for node in nodes if not isinstance(node, Marker | Unreadable)]
    blocks += (match.span() for match in _TAG.finditer(text))
    sentences = [
        (sentence.start, sentence.end)
        for sentence in classify_sentences(text)
        if sentence.sentence_class is SentenceClass.FORMAT
        or sentence.names_tag
        or ((decision := decisions.get_decision(sentence.text)) and decision.action != "keep")
    ]
    return _mask_ranges(_mask_ranges(text, sentences, _SENTENCE_MASK), blocks, _BLOCK_MASK)


def _mask_ranges(text: str, ranges: Sequence[Range], mask: str) -> str:
    parts, position = list[str](), 0
    for start, end in sorted(ranges):
        start, end = max(start, position), max(end, position)
        parts += text[position:start], re.sub(r"[^\n]", mask, text[start:end])
        position = end
    return "".join(parts) + text[position:]


def _count_redacted(line: str, counts: Counter[str]) -> int:
    """Return how many lines of `counts` equal `line`, with any text where it was redacted."""
    prefix, *_, suffix = line.split(REDACTED)
    return sum(
        count for text, count in counts.items() if text.startswith(prefix) and text.endswith(suffix)
    )
