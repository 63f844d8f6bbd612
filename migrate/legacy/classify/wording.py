"""Match the words of one sentence against the closed tables and vocabularies."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from migrate.text.patterns import compile_lazily
lazy from migrate.legacy.classify.languages.english import ENGLISH
lazy from migrate.legacy.classify.languages.language import Entries, Language
lazy from migrate.legacy.classify.languages.registry import LANGUAGES

# No entry is longer, so the limit only bounds the time for one sentence.
_MAX_SENTENCE_LENGTH = 600
_MAX_CACHED_SENTENCE_COUNT = 1024  # Unrelated prompts share their instructions.
_TERMINATOR = compile_lazily(r"(?: ?[:：。]|(?<! )\.)\Z")
_DECORATION = " =-[]【】"


def is_stock_sentence(sentence: str) -> bool:
    """Return whether `sentence` is, as a whole, in the table of sentences about the format."""
    return _is_in_table(sentence, "stock_sentences")


def is_known_rule(sentence: str) -> bool:
    """Return whether `sentence` is a well-known rule, such as to make one call at a time."""
    return _is_in_table(sentence, "known_rules")


def is_stock_heading(heading: str) -> bool:
    """Return whether `heading` only announces tools or their syntax."""
    return _is_in_table(heading.strip(_DECORATION), "headings")


def is_vocabulary_sentence(sentence: str) -> bool:
    """Return whether one language's vocabulary spells `sentence`, with a call and the syntax."""
    return len(sentence) <= _MAX_SENTENCE_LENGTH and any(
        _is_spelled_by_vocabulary(words, language) for language, words in _iter_candidates(sentence)
    )


def has_syntax_phrase(sentence: str) -> bool:
    """Return whether `sentence` has a phrase that points to a syntax, such as "like this"."""
    words = _normalize_words(sentence[-_MAX_SENTENCE_LENGTH:])
    for language, text in _iter_spellings(words):
        phrases = _compile_entries(language.syntax_phrases, r"\b" if language.has_spaces else "")
        for phrase in phrases.finditer(text):
            # A single word, such as the German "so", has other meanings in other languages.
            if " " in phrase[0] or not language.has_spaces or _has_keyword(text, language):
                return True
    return False


def _normalize_words(sentence: str) -> str:
    words = " ".join(sentence.lower().replace("*", "").replace("’", "'").split())
    return _TERMINATOR.sub("", words.strip("_"))


def _iter_candidates(sentence: str) -> Iterator[tuple[Language, str]]:
    """Yield each language in whose tables `sentence` may be, with the words to match."""
    for language, text in _iter_spellings(_normalize_words(sentence)):
        # Only English has entries with no keyword. The test avoids compiling the other tables.
        if language is ENGLISH or _has_keyword(text, language):
            yield language, text


def _iter_spellings(words: str) -> Iterator[tuple[Language, str]]:
    """Yield each language whose script `words` may be in, and `words` as its entries spell them."""
    for language in LANGUAGES:
        if language.has_spaces:
            yield language, words
        elif not words.isascii():
            yield language, words.replace(" ", "")


def _has_keyword(words: str, language: Language) -> bool:
    return bool(_compile_entries((language.call_words, language.tool_words)).search(words))


def _is_in_table(sentence: str, field: str) -> bool:
    return len(sentence) <= _MAX_SENTENCE_LENGTH and _match_table(sentence, field)


@lru_cache(_MAX_CACHED_SENTENCE_COUNT)
def _match_table(sentence: str, field: str) -> bool:
    return any(
        _compile_entries(getattr(language, field)).fullmatch(words)
        for language, words in _iter_candidates(sentence)
    )


def _is_spelled_by_vocabulary(words: str, language: Language) -> bool:
    """Consume `words` by the longest entry at each offset, which never backtracks."""
    boundary = r"(?![\w'-]) ?" if language.has_spaces else ""
    required_tables = {language.call_phrases, language.syntax_phrases}
    offset = 0
    while offset < len(words):
        matches = [
            (match.end(), table)
            for table in (language.call_phrases, language.syntax_phrases, language.connectives)
            for entry in table
            if (match := _compile_entries((f"(?:{entry}){boundary}",)).match(words, offset))
        ]
        if not matches:
            return False
        offset, table = max(matches, key=lambda candidate: candidate[0])
        required_tables.discard(table)
    return not required_tables


@cache
def _compile_entries(entries: Entries, boundary: str = "") -> re.Pattern[str]:
    return re.compile(f"{boundary}(?:{'|'.join(entries)}){boundary}")
