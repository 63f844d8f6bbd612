"""Compare the system text and the user's turns with the recorded ones, sentence by sentence."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from migrate.findings.catalog import migration_rules, verify_rules
from migrate.legacy.classify.sentences import Sentence, SentenceClass
from migrate.legacy.review_decisions import ReviewDecisions
from migrate.text.edits import RangeIndex
from migrate.verify.checks.sentences import find_missing_sentences
from migrate.verify.differences import Difference, create_difference
from migrate.verify.recorded.custom_calls import TOOL_SYNTAX_TAG, find_custom_calls
from migrate.verify.recorded.script import Step
from migrate.verify.recorded.stated_tools import count_definitions
from migrate.verify.replay.nearest import extract_terms
from migrate.verify.transcript import Transcript

_SYSTEM_TEXT = "the system text"
_USER_TURN = "a user turn"
_RESTORE_REMEDY = "Restore it word for word, or have the change approved."
_SUSPECT_REMEDY = "If it only taught the XML format, have the change approved. If not, restore it."
# The number of added sentences, on each side, among which the replacement of a lost one is sought.
_PAIRING_RADIUS = 20
_MIN_SIMILARITY = 0.3


class _Section(NamedTuple):
    """A recorded text and its counterpart. Sentences may move to and from the `other` section."""

    name: str
    recorded: str
    rewritten: str
    other_recorded: str = ""
    other_rewritten: str = ""


class ProseComparer:
    """A comparer that skips the texts that it has seen. `decisions` are from the review file."""

    def __init__(self, decisions: ReviewDecisions) -> None:
        self._decisions = decisions
        self._seen_sections: set[_Section] = set()

    def compare_prose(self, step: Step, request: Transcript) -> Iterator[Difference]:
        # To `check`, a definition in a user turn may be what an end user pasted.
        if (
            count_definitions([request.system, request.first_user_text])
            > step.form.definition_count
        ):
            message, remedy = "a legacy definition is left in the prompt", "Remove it."
            yield create_difference(migration_rules.LEGACY_DEFINITION, message, remedy)._replace(
                severity=verify_rules.REQUEST_DIFFERS.severity
            )
        # Where no definition could be read, the prose that described the tools moves into them.
        tool_text = "" if step.conversation_tools else _format_tools(request)
        has_custom_syntax = bool(step.form.parser and step.form.parser.has_custom_syntax)
        for section in _pair_sections(step.transcript, request):
            if section.recorded != section.rewritten and section not in self._seen_sections:
                self._seen_sections.add(section)
                missing = _find_missing(
                    section.recorded, section.rewritten, section.other_rewritten
                )
                if has_custom_syntax:
                    missing = _mark_custom_syntax(missing, section.recorded)
                yield from self._compare_section(section, missing, tool_text)

    def _compare_section(
        self, section: _Section, missing: Sequence[Sentence], tool_text: str
    ) -> Iterator[Difference]:
        added = _find_missing(section.rewritten, section.recorded, section.other_recorded)
        added = [item for item in added if not self._decisions.get_decision(item.text)]
        is_private = section.name != _SYSTEM_TEXT
        replacements = [sentence.text for sentence in added]
        # The replacement may have moved too. A user turn's text would make an approval unreadable.
        if missing and not added and (is_private or not section.rewritten):
            moved = _find_missing(section.other_rewritten, section.other_recorded, section.recorded)
            replacements, is_private = (
                [sentence.text for sentence in moved],
                is_private or bool(moved),
            )
        changed = []
        for sentence in missing:
            if not self._may_be_removed(sentence, section, tool_text):
                changed.append(sentence.text)
            elif sentence.sentence_class is not SentenceClass.FORMAT:
                message = f"a sentence about the legacy format is gone from {section.name}"
                values = sentence.text, None
                yield create_difference(verify_rules.PROSE_REMOVED, message, values=values)
        suspects = {item.text for item in missing if item.sentence_class is SentenceClass.SUSPECT}
        pairs = _pair_replacements(changed, replacements)
        for recorded_text, rewritten_text in pairs:
            yield create_difference(
                verify_rules.PROSE_CHANGED,
                f"a sentence of {section.name} is {'changed' if rewritten_text else 'lost'}",
                _SUSPECT_REMEDY if recorded_text in suspects else _RESTORE_REMEDY,
                subject=section.name.partition(" ")[2],
                values=(recorded_text, rewritten_text),
                is_private=is_private,
            )
        paired = {
            line
            for _, rewritten_text in pairs
            if rewritten_text
            for line in rewritten_text.split("\n")
        }
        if texts := [
            sentence.text
            for sentence in added
            if sentence.text not in paired and sentence.sentence_class is not SentenceClass.FORMAT
        ]:
            message = f"{section.name} has text that the recorded one lacks"
            yield create_difference(
                verify_rules.PROSE_ADDED, message, values=(None, "\n".join(texts))
            )

    def _may_be_removed(self, sentence: Sentence, section: _Section, tool_text: str) -> bool:
        if sentence.sentence_class is SentenceClass.FORMAT:
            return True
        if decision := self._decisions.get_decision(sentence.text):
            return decision.action != "keep" and not _find_missing(
                decision.replacement, section.rewritten, section.other_rewritten
            )
        return sentence.names_tag or bool(
            tool_text and _extract_words(sentence.text) <= _extract_words(tool_text)
        )


def _pair_sections(recorded: Transcript, request: Transcript) -> Iterator[_Section]:
    recorded_texts, rewritten_texts = recorded.user_texts or ("",), request.user_texts or ("",)
    if len(recorded_texts) != len(rewritten_texts):
        recorded_texts, rewritten_texts = (
            ("\n\n".join(recorded_texts),),
            ("\n\n".join(rewritten_texts),),
        )
    yield _Section(
        _SYSTEM_TEXT, recorded.system, request.system, recorded_texts[0], rewritten_texts[0]
    )
    yield _Section(
        _USER_TURN, recorded_texts[0], rewritten_texts[0], recorded.system, request.system
    )
    for recorded_text, rewritten_text in zip(recorded_texts[1:], rewritten_texts[1:], strict=True):
        yield _Section(_USER_TURN, recorded_text, rewritten_text)


def _find_missing(text: str, counterpart: str, other_text: str) -> Sequence[Sentence]:
    """Return the sentences of `text` that are neither in `counterpart` nor in `other_text`."""
    missing = find_missing_sentences(text, counterpart)
    if not other_text or all(item.sentence_class is SentenceClass.FORMAT for item in missing):
        return missing
    not_moved = set(find_missing_sentences(text, other_text))
    return [sentence for sentence in missing if sentence in not_moved]


def _mark_custom_syntax(sentences: Sequence[Sentence], text: str) -> list[Sentence]:
    """Return `sentences` of `text`, with the program's own call syntax counted as the format's."""
    samples = RangeIndex((call.start, call.end) for call in find_custom_calls(text, {}))
    return [
        sentence._replace(names_tag=True)
        if samples.covers(sentence.start) or TOOL_SYNTAX_TAG.search(sentence.text)
        else sentence
        for sentence in sentences
    ]


def _pair_replacements(
    missing: Sequence[str], added: Sequence[str]
) -> list[tuple[str, str | None]]:
    """Pair each of `missing` with the most similar of `added`, or else with all its candidates.

    An approval then stops applying as soon as the new text changes again.
    """
    windows = [
        added[max(0, center - _PAIRING_RADIUS) : center + _PAIRING_RADIUS]
        for center in (index * len(added) // len(missing) for index in range(len(missing)))
    ]
    similar = [
        _find_similar(recorded_text, window)
        for recorded_text, window in zip(missing, windows, strict=True)
    ]
    paired = set(similar)
    return [
        (
            recorded_text,
            rewritten_text or "\n".join(text for text in window if text not in paired) or None,
        )
        for recorded_text, rewritten_text, window in zip(missing, similar, windows, strict=True)
    ]


def _find_similar(text: str, candidates: Sequence[str]) -> str | None:
    terms = extract_terms([text])

    def measure_similarity(candidate: str) -> float:
        other_terms = extract_terms([candidate])
        return len(terms & other_terms) / (len(terms | other_terms) or 1)

    best = max(candidates, key=measure_similarity, default=None)
    return best if best and measure_similarity(best) >= _MIN_SIMILARITY else None


def _extract_words(text: str) -> set[str]:
    return {term for term in extract_terms([text]) if isinstance(term, str) and term.isalnum()}


def _format_tools(request: Transcript) -> str:
    tools = [tool[:3] for tool in request.tools.values()]
    return json.dumps(tools, ensure_ascii=False).replace("\\n", " ") if tools else ""
