"""Find end-user content that a prompt marks in another convention than `Human:`."""

from collections.abc import Iterator
from itertools import pairwise

from migrate.legacy.classify.enclosures import Enclosures
from migrate.legacy.dialect import MARKERS
from migrate.text.edits import Range, RangeIndex
from migrate.text.patterns import compile_lazily

_ROLE = "(?:user|human|customer|assistant|model|system|ai)"
_USER_MARKER = compile_lazily(r"(?i)user|human|customer|instruction|\[INST\]|<</SYS>>")
# A label, a heading (as in Alpaca), or a special token of a chat template.
# `Human:` is left to `turn_markers`.
_ROLE_MARKER = compile_lazily(
    rf"""(?imx) ^[ \t]{{0,40}}(?: (?!(?-i:{MARKERS["user"]}))(?:\*\*|\#+[ \t]*)?{_ROLE}(?:\*\*)?:
                              | (?:\#+[ \t]*{_ROLE}|\[{_ROLE}\])[ \t\r]*$ )
    | ^\#{{3}}[ ](?:Instruction|Response):
    | <\|(?:im_start\|>|start_header_id\|>)?{_ROLE}\b | <start_of_turn>{_ROLE}\b
    | \[/?INST\] | <</?SYS>>"""
)
_USER_ELEMENT = compile_lazily(
    r"(?:user|human|customer)[_-]?(?:msg|message|input|turn|query|question)|human"
    r"|documents?|document_contents?|attachment|email"
)


def iter_user_content(
    text: str, prose: list[Range], enclosures: Enclosures, end: int
) -> Iterator[Range]:
    """Yield the user turns and attached documents that start in `prose`, up to offset `end`."""
    elements = enclosures.closed
    yield from (item.range for item in elements if _USER_ELEMENT.fullmatch(item.opening.name))
    is_in_example = RangeIndex(element.range for element in elements if element.is_example).covers
    markers = [
        (match.start(), match[0])
        for gap in prose
        for match in _ROLE_MARKER.finditer(text, *gap)
        if not is_in_example(match.start())
    ]
    for (start, marker), (next_start, _) in pairwise([*markers, (end, "")]):
        if _USER_MARKER.search(marker):
            yield start, next_start
