"""Match a request to a recorded step: by its calls and results, then by the nearest prompt."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from migrate.verify.recorded.script import Step
from migrate.verify.replay.nearest import NearestIndex, Terms, extract_terms
from migrate.verify.transcript import Transcript


@dataclass(eq=False)
class StepGroup:
    """The `steps` of one request that was recorded once or more, and how often it was answered."""

    steps: list[Step]
    answer_count: int = 0

    @property
    def transcript(self) -> Transcript:
        return self.steps[0].transcript

    @property
    def is_exhausted(self) -> bool:
        return self.answer_count >= len(self.steps)

    @property
    def next_step(self) -> Step:
        """The step whose answer is due. The last one repeats."""
        return self.steps[min(self.answer_count, len(self.steps) - 1)]


class Match(NamedTuple):
    """The nearest `group`. Unless `has_same_calls`, it serves only to show the difference."""

    group: StepGroup
    has_same_calls: bool


class _Bucket:
    """Groups that only their prose distinguishes."""

    def __init__(self) -> None:
        self.groups: list[StepGroup] = []
        self.by_user_texts: dict[tuple[str, ...], StepGroup] = {}
        self._by_prose: dict[object, StepGroup] = {}

    def add(self, group: StepGroup) -> None:
        self.groups.append(group)
        self.by_user_texts.setdefault(group.transcript.user_texts, group)
        self._by_prose.setdefault(_get_prose(group.transcript), group)

    def find_nearest(self, request: Transcript) -> StepGroup:
        """Return the group that equals `request`, or the nearest one that is still due."""
        if len(self.groups) == 1:
            return self.groups[0]
        if equal := self._by_prose.get(_get_prose(request)):
            return equal
        terms = _extract_prompt_terms(request)
        while nearest := self._due_index.find_nearest(terms):
            if not (exhausted := [group for group in nearest if group.is_exhausted]):
                break
            for group in exhausted:
                self._due_index.remove(group)
        same_question = self.by_user_texts.get(request.user_texts)
        has_same_question = any(
            group.transcript.user_texts == request.user_texts for group in nearest
        )
        if same_question and not has_same_question:
            return same_question
        return min(
            nearest or self._full_index.find_nearest(terms),
            key=lambda group: _rank_candidate(group, request),
        )

    @cached_property
    def _terms(self) -> dict[StepGroup, Terms]:
        return {group: _extract_prompt_terms(group.transcript) for group in self.groups}

    @cached_property
    def _due_index(self) -> NearestIndex[StepGroup]:
        return NearestIndex(self._terms)

    @cached_property
    def _full_index(self) -> NearestIndex[StepGroup]:
        return NearestIndex(self._terms)


class Matcher:
    """An index of `steps` for one run of a program."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.groups: dict[object, StepGroup] = {}
        for step in steps:
            self.groups.setdefault(step.key, StepGroup([])).steps.append(step)
        self._by_results: dict[object, _Bucket] = defaultdict(_Bucket)
        self._by_calls: dict[object, _Bucket] = defaultdict(_Bucket)
        self._by_call_count: dict[int, _Bucket] = defaultdict(_Bucket)
        for group in self.groups.values():
            transcript = group.transcript
            self._by_results[transcript.call_keys, transcript.outputs].add(group)
            self._by_calls[transcript.call_keys].add(group)
            self._by_call_count[len(transcript.calls)].add(group)

    def find_match(self, request: Transcript) -> Match | None:
        """Return the group that is nearest to `request`, or `None` if there are no steps."""
        if same_calls := self._by_calls.get(request.call_keys):
            bucket = self._by_results.get((request.call_keys, request.outputs), same_calls)
            # The results of another conversation must not outweigh the very same question.
            if request.user_texts not in bucket.by_user_texts:
                bucket = same_calls if request.user_texts in same_calls.by_user_texts else bucket
            return Match(bucket.find_nearest(request), has_same_calls=True)
        if not self.groups:
            return None
        count = min(
            self._by_call_count,
            key=lambda call_count: (abs(call_count - len(request.calls)), -call_count),
        )
        return Match(self._by_call_count[count].find_nearest(request), has_same_calls=False)


def _get_prose(transcript: Transcript) -> object:
    return transcript.system, transcript.turns, transcript.media


def _extract_prompt_terms(transcript: Transcript) -> Terms:
    return extract_terms([transcript.system, *transcript.user_texts, *transcript.media])


def _rank_candidate(group: StepGroup, request: Transcript) -> tuple[bool, int, bool, int]:
    recorded = group.transcript
    return (
        recorded.user_texts != request.user_texts,
        abs(len(recorded.turns) - len(request.turns)),
        recorded.turns[1:] != request.turns[1:],
        group.steps[0].line,
    )
