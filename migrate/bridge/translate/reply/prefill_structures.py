"""Locate the bracket pair, XML element or code fence that a prefill opens in a reply."""

import json
import re
from itertools import pairwise
from typing import Literal, NamedTuple

from migrate.text.patterns import compile_lazily

type Kind = Literal["bracket", "tag", "fence"]

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_DELIMITER = compile_lazily(
    r"(?P<fence>`{3,}|~{3,})|(?P<bracket>[{\[])"
    r"|<(?P<slash>/?)(?P<tag>[^\W\d][\w.:-]*+)(?:\s[^<>]*+)?(?:(?<!/)>|\Z)"
)
_BRACKET = compile_lazily(r"[{}\[\]]")
_BRACKET_OR_STRING = compile_lazily(rf"[{{}}\[\]]|{_STRING}")
_FENCE_LINE = compile_lazily(r"(?m)^[ \t]*(`{3,}|~{3,})")
_OPEN_FENCE = compile_lazily(r"(`{3,}|~{3,})[\w+-]*\s*\Z")
_INTRODUCTION = compile_lazily(r"(?:\A|\n|:|```\w*)[ \t]*\Z")
_LINE_END = compile_lazily(r"[ \t\r]*(?:\n|\Z|```)")
_REST_OF_SENTENCE = compile_lazily(r"\s*+(?:(?:`{3,}+|~{3,}+)\s*+)?[a-z]")
_LOOKBEHIND_LENGTH = 80
_MAX_UNCLOSED_CHILDREN = 100  # Bounds the search for a closing tag's opener.


class Opener(NamedTuple):
    """A delimiter at offset `start` of a text. `name` is the tag's name, or the delimiter."""

    kind: Kind
    name: str
    start: int


def find_unclosed(text: str) -> list[Opener]:
    """Return the delimiters that `text` opens and does not close, outermost first."""
    stack: list[Opener] = []
    offset = 0
    while match := _DELIMITER.search(text, offset):
        offset = match.end()
        if match["bracket"]:
            end = _find_bracket_end(text, match.start())
            if end is None:
                return [*stack, Opener("bracket", match[0], match.start())]
            offset = end
        elif match["fence"] or match["slash"]:
            name = match["fence"] or match["tag"]
            if not _pop_opener(stack, name) and match["fence"]:
                stack.append(Opener("fence", name, match.start()))
        elif match["tag"]:
            stack.append(Opener("tag", match["tag"], match.start()))
    return stack


def _pop_opener(stack: list[Opener], name: str) -> bool:
    """Pop `stack` through its innermost opener called `name`. Return whether it has one."""
    for index in range(len(stack) - 1, max(-1, len(stack) - 1 - _MAX_UNCLOSED_CHILDREN), -1):
        if stack[index].name == name:
            del stack[index:]
            return True
    return False


def _find_bracket_end(text: str, start: int) -> int | None:
    """Return the offset after the bracket that closes the one at `start`, if `text` has it."""
    depth = 0
    for match in _BRACKET_OR_STRING.finditer(text, start):
        depth += (match[0] in "{[") - (match[0] in "}]")
        if depth == 0:
            return match.end()
    return None


def match_ignoring_whitespace(expected: str, text: str, start: int) -> int | None:
    """Return the end of `expected` if `text` has it at `start`, whitespace aside."""
    offset = start
    for character in "".join(expected.split()):
        while text[offset : offset + 1].isspace():
            offset += 1
        if text[offset : offset + 1] != character:
            return None
        offset += 1
    return offset


def find_continuation(text: str, opener: Opener, opening: str, stop: str = "") -> slice | None:
    """Return the range of `text` that follows `opening`, without any enclosing fence.

    `opening` is the prefill from `opener` on, and `stop` is the stop sequence that ended `text`.
    The result is `None` if `text` lacks the structure, only mentions it, or is ambiguous.
    """
    match opener.kind:
        case "bracket":
            start = _find_brackets(text, opening)
        case "tag":
            start = _find_element(text + stop, opener.name, opening)
        case "fence":
            start = _find_fence(text, opening)
    if start is None or (end := match_ignoring_whitespace(opening, text, start)) is None:
        return None
    fence = _OPEN_FENCE.search(text, max(0, start - _LOOKBEHIND_LENGTH), start)
    is_enclosed = fence and opener.kind != "fence" and text.count(fence[1], 0, start) % 2
    close_offset = _find_structure_end(text, start, opener)
    has_preamble = bool(text[: fence.start() if fence and is_enclosed else start].strip())
    if has_preamble and _REST_OF_SENTENCE.match(text, close_offset):
        return None  # The structure is an example in the middle of a sentence.
    fence_offset = text.find(fence[1], close_offset) if fence and is_enclosed else -1
    if fence_offset < 0:
        return slice(end, len(text))
    # After an element, the program may read the text that follows the fence too.
    if opener.kind == "tag" and text[fence_offset:].strip("`~ \t\r\n"):
        return None
    return slice(end, len(text[:fence_offset].rstrip()))


def is_false_start(text: str) -> bool:
    """Return whether the bracket pair that starts `text` is a child, or is part of a preamble."""
    pairs = _list_bracket_pairs(text)
    if pairs is None:
        return True
    opening = text[pairs[0][0]]
    is_set_apart = [_is_set_apart(text, *pair) for pair in pairs if text[pair[0]] == opening]
    return not is_set_apart[0] and any(is_set_apart)


def _list_bracket_pairs(text: str) -> list[tuple[int, int]] | None:
    """Return the outermost bracket pairs, or `None` if `text` is the inside of another pair."""
    pairs, offset = [], 0
    while match := _BRACKET.search(text, offset):
        if match[0] in "}]":
            return None
        offset = _find_bracket_end(text, match.start()) or len(text)
        pairs.append((match.start(), offset))
    return pairs


def _is_set_apart(text: str, start: int, end: int) -> bool:
    return _is_introduced(text, start) and bool(_LINE_END.match(text, end))


def _find_brackets(text: str, opening: str) -> int | None:
    """Return the start of the one outermost bracket pair that begins with `opening`."""
    candidates = [
        (start, end)
        for start, end in _list_bracket_pairs(text) or ()
        if match_ignoring_whitespace(opening, text, start) is not None
        and (_is_set_apart(text, start, end) or _is_json_object(text[start:end]))
    ]
    # Adjacent pairs are one sequence, as in JSON Lines. With prose between, any may be the answer.
    is_ambiguous = any(text[end:start].strip() for (_, end), (start, _) in pairwise(candidates))
    if not candidates or is_ambiguous:
        return None
    # With prose on both sides and no fence, the pair may be an example.
    rest = text[candidates[-1][1] :].lstrip()
    return candidates[0][0] if not rest or rest.startswith(("```", "~~~")) else None


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError, RecursionError:
        return False


def _find_element(text: str, name: str, opening: str) -> int | None:
    """Return the start of the first `name` element, unless it may be a mention or a sibling."""
    starts = [match.start() for match in re.finditer(re.escape(f"<{name}"), text)]
    candidates = [
        start
        for start, following in pairwise([*starts, len(text)])
        if match_ignoring_whitespace(opening, text, start) is not None
        and (text.find(f"</{name}", start, following) >= 0 or _is_introduced(text, start))
    ]
    # An earlier closing tag ends an element that continues the prefill.
    if not candidates or f"</{name}" in text[: candidates[0]]:
        return None
    is_introduced = [_is_introduced(text, start) for start in candidates]
    return candidates[0] if is_introduced[0] or len(candidates) == 1 else None


def _find_fence(text: str, opening: str) -> int | None:
    for fence in list(_FENCE_LINE.finditer(text))[::2]:
        if match_ignoring_whitespace(opening, text, fence.start(1)) is not None:
            # An unpaired fence with no language may close the one that the prefill opens.
            has_language = text[fence.end() : fence.end() + 1].isalnum()
            return fence.start(1) if has_language or text.count(fence[1]) % 2 == 0 else None
    return None


def _is_introduced(text: str, start: int) -> bool:
    return bool(_INTRODUCTION.search(text, max(0, start - _LOOKBEHIND_LENGTH), start))


def _find_structure_end(text: str, start: int, opener: Opener) -> int:
    """Return the offset after the bracket pair or element at `start`, or else `len(text)`."""
    if opener.kind == "bracket":
        return _find_bracket_end(text, start) or len(text)
    return len(text) - len(text[start:].partition(f"</{opener.name}>")[2])
