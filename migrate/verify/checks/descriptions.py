"""Find the sentences that a rewritten description lost."""

import html
import json
from collections.abc import Iterator, Sequence

from migrate.findings.catalog import verify_rules
from migrate.json_values.schemas import DEFINITION_KEYWORDS, iter_subschemas
from migrate.legacy.classify.sentences import SentenceClass
from migrate.model import Json
from migrate.text.patterns import compile_lazily
from migrate.verify.checks.sentences import find_missing_sentences
from migrate.verify.differences import Difference, create_difference

# A schema has a keyword for these marks, so a description no longer needs them.
_REQUIREDNESS_MARK = compile_lazily(
    r"(?im)[(\[](?:optional|required)[)\]]|(?:^|(?<=\. ))(?:optional|required)(?:[.:]|$)"
)
# A field that the conversion kept as a line, or an entry or a heading of a docstring.
_LABEL = compile_lazily(r"\s*:?([\w ]{1,40}?)(?: \([^()]*\))?:(?:\s+|$)")
_PARAMETER_HEADINGS = ("Args", "Arguments", "Parameters")
_NON_VALUE_KEYWORDS = ("description", "properties", "items", *DEFINITION_KEYWORDS)
_WORD = compile_lazily(r"\w+")


def compare_description(
    subject: str, stated: str, descriptions: Sequence[str], schema: Json
) -> Iterator[Difference]:
    """Yield a difference if a sentence of `stated` is in none of the rewritten `descriptions`.

    The first of them is the counterpart of `stated`. A sentence may also have moved into the
    rewritten `schema`, as the description of a member or as the value of a keyword.
    """
    if descriptions[0].strip() in (stated.strip(), html.unescape(stated).strip()):
        return
    texts, keyword_words = list(descriptions), set[str]()
    for path, member in iter_subschemas(schema):
        if isinstance(member, dict):
            texts += [str(member.get("description", ""))] if path else []
            keywords = [value for key, value in member.items() if key not in _NON_VALUE_KEYWORDS]
            keyword_words |= _extract_words(json.dumps(keywords, ensure_ascii=False))
    text = _normalize("\n\n".join(texts))
    lines = _normalize(stated).split("\n")
    kept_lines = [line for line in lines if not _is_restated(line, text, keyword_words)]
    missing = find_missing_sentences("\n".join(kept_lines), text)
    if any(
        item.sentence_class is not SentenceClass.FORMAT and not item.names_tag for item in missing
    ):
        yield create_difference(
            verify_rules.TOOL_CHANGED,
            f"the description of {subject} lost a sentence",
            "Restore it word for word, or have the change approved.",
            subject=f"description of {subject}",
            values=(stated, descriptions[0] or None),
        )


def _normalize(description: str) -> str:
    """Return `description` without requiredness marks, and without a renderer's XML escapes."""
    return _REQUIREDNESS_MARK.sub("", html.unescape(description))


def _is_restated(line: str, text: str, keyword_words: set[str]) -> bool:
    """Return whether `line` is a labelled field whose value is in `text` or among the keywords."""
    label = _LABEL.match(line)
    if label is None:
        return False
    value = line[label.end() :]
    if not value:
        return label[1] in _PARAMETER_HEADINGS
    if label[1] == "Type":  # The conversion puts a type name that it can't read here.
        return True
    return _extract_words(value) <= keyword_words or not find_missing_sentences(value, text)


def _extract_words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
