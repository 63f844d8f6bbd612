"""Detect the phrases by which a description marks its parameter as optional or required."""

from typing import NamedTuple

from migrate.text.patterns import compile_lazily

# English, German, French, Spanish and Portuguese. A plural that starts a text may be a noun.
_OPTIONAL_WORD = r"(?:optional(?:e[mnrs]?)?|optionnel(?:le)?|facultati(?:f|ve)|opcional)"
_REQUIRED_WORD = (
    r"(?:required|erforderlich|pflichtfeld|obligatoire|requise?|obligatori[oa]|requerid[oa]"
    r"|obrigatóri[oa])"
)
_NEGATION = r"(?:not|nicht|non|pas|no|não)[ -]"
_OPTIONAL = compile_lazily(rf"{_OPTIONAL_WORD}(?:e?s)?|opcionais|not required")
_REQUIRED = compile_lazily(rf"{_REQUIRED_WORD}|{_NEGATION}{_OPTIONAL_WORD}")
# In Spanish, "facultativo" is also a physician.
_POSSIBLY_OPTIONAL = compile_lazily(rf"{_NEGATION}{_REQUIRED_WORD}|facultativ[oa]")
# These are also prefixes of other phrases, such as "allowed values", so they must stand alone.
_CJK_OPTIONAL = frozenset({"可选", "任意", "省略可", "オプション", "선택 사항", "선택사항"})
# Alone, 선택 is also "selection". A clause is weaker evidence than a sentence.
_CJK_POSSIBLY_OPTIONAL = _CJK_OPTIONAL | {"선택", "选填", "省略可能"}
_CJK_REQUIRED = frozenset({"必填", "必需", "必选", "必須", "필수"})
# A prefilter for ASCII text, which each of the other patterns implies.
# Each stem starts at a rare letter, since the search skips to the possible first letters.
_MARK_STEM = compile_lazily(r"p[tc]ion|q(?<=req)u|f(?:acult|orderl|licht|aults)|bliga|mitted")

_SENTENCE_END = compile_lazily(r"[.!?;\n。！？；]")
_IN_BRACKETS = compile_lazily(r"[(\[（【]([^()\[\]（）【】]*)[)\]）】]")
_PART_END = compile_lazily(r"[,;:，；、：]")
_FIRST_WORD = compile_lazily(rf"[\W_]*(?:({_OPTIONAL_WORD})\b|{_REQUIRED_WORD}[*_]* ?:)")
_AMBIGUOUS_OPTIONAL = compile_lazily(
    rf"[.,;:–—-] {{0,3}}{_OPTIONAL_WORD} ?(?:[.,;:]|\Z)|\b(?:is|ist|est|es|é) {_OPTIONAL_WORD}\b"
)
_DEFAULT = compile_lazily(
    r"default(?:s to\b|(?: value)?(?: is\b| *[:=]))|standard(?:wert|mäßig| *[:=])|par défaut"
    r"|por (?:defecto|padrão)|predeterminad[oa] *(?:es\b|[:=])|padrão *(?:é|[:=])"
    r"|默认|デフォルト|既定値|기본값"
)

# Unlike `_SENTENCE_END`, this splits neither a number nor a wrapped line.
_PROSE_SENTENCE_END = compile_lazily(r"(?<!\be\.g)(?<!\bi\.e)[.!?]\s|\n(?=[ \t*_-]*+[A-Z][a-z])")
# "Defaults to apply to a new account" describes a parameter that contains defaults.
_OMISSION_CLAUSE = compile_lazily(
    r"(?i)(?:\A|;)[\s*_(\[-]*+(?:if\s+omitted|defaults\s+to(?!\s+(?:apply|use|set|merge|be)\s))\b"
)
_REFUSAL = compile_lazily(
    r"(?i)(?:error|exception)s?\b|\b(?:fail|reject|refus|rais|throw|den[iy]|declin|abort|crash"
    r"|invalid|forbid|bad\s+request|cannot|can['’]t|not\s+(?:be\s+)?(?:accepted|allowed|valid)"
    r"|(?:http|status|returns?|with|an?)\s+4\d\d\b)"
)


class Marks(NamedTuple):
    """The requiredness markers of a description. `unclear` means possibly optional."""

    optional: bool = False
    required: bool = False
    unclear: bool = False


NO_MARKS = Marks()


def find_marks(description: str) -> Marks:
    """Return the markers that form a sentence, are in brackets, or start `description`."""
    text = description.lower()
    if text.isascii() and not _MARK_STEM.search(text):
        return NO_MARKS
    bracketed = _IN_BRACKETS.findall(text)
    phrases = {_normalize_phrase(phrase) for phrase in (*_SENTENCE_END.split(text), *bracketed)}
    parts = phrases | {
        _normalize_phrase(part) for phrase in bracketed for part in _PART_END.split(phrase)
    }
    first_word = _FIRST_WORD.match(text)
    is_optional = bool(
        any(map(_OPTIONAL.fullmatch, parts))
        or phrases & _CJK_OPTIONAL
        or (first_word and first_word[1])
        or _allows_omission(description)
    )
    is_required = bool(
        any(map(_REQUIRED.fullmatch, parts))
        or phrases & _CJK_REQUIRED
        or (first_word and not first_word[1])
    )
    is_unclear = not is_optional and bool(
        _AMBIGUOUS_OPTIONAL.search(text)
        or any(map(_POSSIBLY_OPTIONAL.fullmatch, parts))
        or not _CJK_POSSIBLY_OPTIONAL.isdisjoint(
            _normalize_phrase(clause) for phrase in phrases for clause in _PART_END.split(phrase)
        )
    )
    return Marks(is_optional, is_required, is_unclear)


def _allows_omission(description: str) -> bool:
    """Return whether `description` has "Defaults to" or "If omitted" sentences with no refusal."""
    sentences = list(filter(_OMISSION_CLAUSE.search, _PROSE_SENTENCE_END.split(description)))
    return bool(sentences) and not any(map(_REFUSAL.search, sentences))


def mentions_default(description: str) -> bool:
    """Return whether `description` states a default, which suggests an optional parameter."""
    return bool(_DEFAULT.search(description.lower()))


def _normalize_phrase(phrase: str) -> str:
    return " ".join(phrase.strip(" \t\r*_").split())
