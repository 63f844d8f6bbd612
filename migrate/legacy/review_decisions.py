"""The decisions that a person made about suspect sentences, which every read applies."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from migrate.text.patterns import compile_lazily

type Action = Literal["keep", "delete", "replace"]

# Chinese and Japanese wrap at any character, so whitespace beside one is only layout.
_UNSPACED_CHARACTER = r"[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]"
_LAYOUT_SPACE = compile_lazily(rf"(?<={_UNSPACED_CHARACTER}) | (?={_UNSPACED_CHARACTER})")
_TERMINATOR = compile_lazily(r" ?[.:。：](?=[*_]{0,3}\Z)")
_SENTENCE_BOUNDARY = compile_lazily(r"(?<=[.!?])\s|(?<=[。！？])|\n")


class Decision(NamedTuple):
    """The `action` for a sentence, with its `replacement` if that is `"replace"`."""

    action: Action
    replacement: str = ""


def normalize_sentence(text: str) -> str:
    """Return the identity of the sentence `text`, without its wrapping or final period or colon."""
    return _TERMINATOR.sub("", _LAYOUT_SPACE.sub("", " ".join(text.split())))


class ReviewDecisions:
    """An immutable, hashable mapping from sentences to `decisions`."""

    def __init__(self, decisions: Mapping[str, Decision] | None = None) -> None:
        decisions = decisions or {}
        # The reviewer wrote each replacement, so its sentences need no further review.
        self._decisions = {
            normalize_sentence(sentence): Decision("keep")
            for _, replacement in decisions.values()
            if replacement
            for sentence in (replacement, *_SENTENCE_BOUNDARY.split(replacement))
        } | {normalize_sentence(sentence): decision for sentence, decision in decisions.items()}
        self._items = frozenset(self._decisions.items())

    def get_decision(self, sentence: str) -> Decision | None:
        """Return the decision for `sentence`, or `None` if it has not been reviewed."""
        return self._decisions.get(normalize_sentence(sentence)) if self._decisions else None

    def has_edit_in(self, text: str) -> bool:
        """Return whether `text` contains a sentence that is to be deleted or replaced."""
        text = normalize_sentence(text)
        return any(action != "keep" and sentence in text for sentence, (action, _) in self._items)

    def __bool__(self) -> bool:
        return bool(self._decisions)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ReviewDecisions) and self._items == other._items

    def __hash__(self) -> int:
        return hash(self._items)


NO_DECISIONS = ReviewDecisions()
