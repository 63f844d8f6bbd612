"""Apply review decisions to the suspect sentences of one section of a prompt."""

from collections.abc import Sequence
from typing import NamedTuple

from migrate.legacy.classify.sentences import Sentence, SentenceClass
from migrate.legacy.review_decisions import Decision, ReviewDecisions
from migrate.legacy.strip.fixed_sentence import FIXED_SENTENCE


class Review(NamedTuple):
    """The `pending` suspect sentences, and the `decided` ones.

    `fixed_sentence` is the decision for a fixed sentence that refers to none of them in particular:
    one of an earlier conversion, or of a prompt that teaches by example.
    """

    pending: tuple[Sentence, ...] = ()
    decided: tuple[tuple[Sentence, Decision], ...] = ()
    fixed_sentence: Decision | None = None


def review_sentences(sentences: Sequence[Sentence], decisions: ReviewDecisions) -> Review:
    """Look up each suspect one of `sentences` in `decisions`."""
    pending, decided = [], []
    for sentence in sentences:
        if sentence.sentence_class is SentenceClass.SUSPECT:
            if decision := decisions.get_decision(sentence.text):
                decided.append((sentence, decision))
            else:
                pending.append(sentence)
    if pending:
        return Review(tuple(pending), tuple(decided))
    default = Decision("delete") if decided else None
    return Review((), tuple(decided), default or decisions.get_decision(FIXED_SENTENCE))
