"""Detect prose that gives a model a role or an instruction, in each of the known languages."""

import re
from functools import cache

lazy from migrate.legacy.classify.languages.registry import LANGUAGES

_SENTENCE_START = r"(?m:^|(?<=[.!?:>])[ \t]|(?<=[。！？：>]))[ \t*_-]{0,40}+"
# A prompt may open with headings, tags and a label before its first sentence.
_PREAMBLE = r"(?:\s*+(?:#[^\n]*+\n|<[\w -]+>|(?:system|role):)){0,5}[\s*_]*+"


def opens_with_persona(text: str) -> bool:
    """Return whether the first sentence of `text` gives the model a role: "You are a clerk"."""
    return bool(_compile_phrases(_PREAMBLE, "personas").match(text))


def has_persona(text: str) -> bool:
    """Return whether any sentence of `text` gives the model a role."""
    return bool(_compile_phrases(_SENTENCE_START, "personas").search(text))


def addresses_model(text: str) -> bool:
    """Return whether a sentence of `text` is a persona, or tells an assistant how to converse."""
    return has_persona(text) or bool(_compile_phrases(_SENTENCE_START, "directives").search(text))


@cache
def _compile_phrases(prefix: str, field: str) -> re.Pattern[str]:
    entries = (entry for language in LANGUAGES for entry in getattr(language, field))
    return re.compile(f"{prefix}(?:{'|'.join(entries)})", re.IGNORECASE)
