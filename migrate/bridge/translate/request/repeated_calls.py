"""Remove the copies of a call that a program appends to its history more than once."""

from bisect import bisect_left, bisect_right
from itertools import groupby, pairwise
from operator import attrgetter

from migrate.bridge.translate.content import join_text, list_blocks, scan_calls_and_results
from migrate.bridge.translate.request.custom_result_tags import find_custom_result
from migrate.bridge.translate.request.turns import normalize_messages
from migrate.legacy.dialect import CALL, CALLS, RESULTS
from migrate.legacy.parse.nodes import Invocation, Node, Results
from migrate.text.patterns import compile_lazily
lazy from migrate.native.wire import Message

_CLOSING_WRAPPER = compile_lazily(rf"(?i){CALLS.close_pattern}\Z")
_CLOSING_CALL = compile_lazily(rf"(?i){(CALL | CALLS).close_pattern}")


def remove_repeated_calls(turns: list[Message]) -> list[Message]:
    """Return `turns` without any call that repeats the one before it and shares its one result."""
    edited, is_changed = list(turns), False
    for index, turn in enumerate(turns):
        if turn["role"] != "assistant":
            continue
        round_turns = edited[index : index + 2]
        text = "".join(join_text(message["content"]) for message in round_turns)
        if _may_repeat_call(text) and (ranges := _find_copies(text)):
            edited[index : index + 2], is_changed = _delete_ranges(round_turns, ranges), True
    return normalize_messages(edited) if is_changed else turns


def _may_repeat_call(text: str) -> bool:
    """Return whether two calls in `text` have no result between them, without scanning it."""
    parts = [part for part in _CLOSING_CALL.split(text)[:-1] if part.strip()]
    return any(RESULTS.close not in part for part in parts[1:])


def _find_copies(text: str) -> list[range]:
    """Return the ranges of `text` that repeat a call, each with any prose that it repeats too."""
    ranges: list[range] = []
    nodes = [Results(0, 0, []), *scan_calls_and_results(text), Results(len(text), len(text), [])]
    runs = [list(run) for _, run in groupby(nodes, lambda node: isinstance(node, Invocation))]
    for before, calls, after in zip(runs[::2], runs[1::2], runs[2::2], strict=False):
        prose = text[before[-1].end : calls[0].start].strip()
        is_repeated = all(
            _get_call_text(text, first) == _get_call_text(text, second)
            and text[first.end : second.start].strip() in ("", prose)
            for first, second in pairwise(calls)
        )
        if len(calls) > 1 and is_repeated and _count_results(text, calls[-1], after) == 1:
            ranges.append(range(calls[0].end, calls[-1].end))
    return ranges


def _get_call_text(text: str, call: Node) -> str:
    """Return the text of `call` without the closing tag that a stop sequence may have removed."""
    return _CLOSING_WRAPPER.sub("", text[call.start : call.end].strip()).strip()


def _count_results(text: str, last_call: Node, following: list[Node]) -> int:
    """Return the number of results in the nodes `following`, or else in a custom tag."""
    if count := sum(len(node.results) for node in following if isinstance(node, Results)):
        return count
    rest = text[last_call.end : following[0].start]
    custom = find_custom_result(rest)
    return rest.count(rest[rest.rfind("</", 0, custom.end) : custom.end]) if custom else 0


def _delete_ranges(turns: list[Message], ranges: list[range]) -> list[Message]:
    """Return `turns` without `ranges`, which are offsets into their joined text."""
    edited, offset = [], 0
    for turn in turns:
        blocks = []
        for block in list_blocks(turn["content"]):
            if block["type"] != "text":
                blocks.append(block)
                continue
            text = block["text"]
            first = bisect_right(ranges, offset, key=attrgetter("stop"))
            last = bisect_left(ranges, offset + len(text), key=attrgetter("start"))
            starts = [0, *(span.stop - offset for span in ranges[first:last])]
            ends = [*(max(0, span.start - offset) for span in ranges[first:last]), len(text)]
            text = "".join(text[start:end] for start, end in zip(starts, ends, strict=True))
            offset += len(block["text"])
            blocks.append(block | {"text": text})
        is_string = isinstance(turn["content"], str)
        edited.append(turn | {"content": blocks[0]["text"] if is_string else blocks})
    return edited
