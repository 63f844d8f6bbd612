"""Merge turns, assign call ids, and pair each result with its call."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from migrate.findings import Problem, quote
from migrate.findings.catalog import message_rules, prompt_rules
from migrate.legacy.prose_rendering import format_call_as_prose, format_result_as_prose
from migrate.model import Block, Call, OpaqueBlock, Result, Text, Turn, flatten_blocks, merge_turns
from migrate.native.call_ids import assign_unique_ids

type Pairs = Iterator[tuple[int, int]]  # The index of a call and the index of its result.


def pair_turns(
    turns: Sequence[Turn], problems: list[Problem], *, allow_only_results: bool = True
) -> tuple[Turn, ...]:
    """Return `turns` merged, with the results first in the turn after their calls, in call order.

    An unpaired call or result becomes prose, and is reported in `problems`. With
    `allow_only_results`, a fragment that has nothing but results is accepted.
    """
    blocks = flatten_blocks(turns)
    if "" in [block.text.strip() for block in blocks if type(block) is Text]:
        turns = [turn._replace(blocks=tuple(filter(_has_content, turn.blocks))) for turn in turns]
        blocks = flatten_blocks(turns)
    turns = [turn for turn in turns if turn.blocks]
    if any(turn.extras for turn in turns):
        problems += _check_merged_extras(turns)
    merged_turns = merge_turns(turns)
    if allow_only_results and all(isinstance(block, Result) for block in blocks):
        return _assign_result_ids(merged_turns)
    ids = iter(assign_unique_ids([block.id for block in blocks if type(block) is Call]))
    paired_turns: list[Turn] = []
    pending_calls: list[Call] = []  # The previous turn's calls, with their original ids.
    for turn in merged_turns:
        if not pending_calls and len(turn.blocks) == 1 and type(turn.blocks[0]) is Text:
            paired_turns.append(turn)
            continue
        if len(pending_calls) == len(turn.blocks) == 1 and (
            answer := _pair_single_result(paired_turns, pending_calls[0].id, turn)
        ):
            paired_turns.append(answer)
            pending_calls = []
            continue
        if pending_calls or (turn.role == "user" and Result in map(type, turn.blocks)):
            turn = _pair_results(paired_turns, pending_calls, turn, problems)
        pending_calls = [block for block in turn.blocks if type(block) is Call]
        paired_turns.append(_assign_call_ids(turn, ids) if pending_calls else turn)
    return tuple(paired_turns)


def _has_content(block: Block) -> bool:
    return not isinstance(block, Text) or bool(block.text.strip())


def _check_merged_extras(turns: Sequence[Turn]) -> Iterator[Problem]:
    """Yield a problem for each key in `turns` that a later turn overwrites in `merge_turns`."""
    runs = groupby(turns, attrgetter("role"))
    for merged_turn, (_, run) in zip(merge_turns(turns), runs, strict=True):
        for turn in run:
            for key in (key for key in turn.extras if merged_turn.extras[key] != turn.extras[key]):
                cause = f"{key} is overwritten when this message is merged with the next one"
                yield prompt_rules.LOST_SETTING.create_problem(turn.span, cause, "It is left out.")


def _assign_call_ids(turn: Turn, ids: Iterator[str]) -> Turn:
    blocks = [
        Call(next(ids), block.name, block.input, block.extras, block.span)
        if type(block) is Call
        else block
        for block in turn.blocks
    ]
    return Turn(turn.role, tuple(blocks), turn.extras, turn.span)


def _assign_result_ids(turns: list[Turn]) -> tuple[Turn, ...]:
    """Assign ids to the results in `turns`, which has no calls."""
    results = [block for block in flatten_blocks(turns) if isinstance(block, Result)]
    ids = assign_unique_ids([result.call_id for result in results])
    blocks = tuple(
        result._replace(call_id=call_id) for result, call_id in zip(results, ids, strict=True)
    )
    return tuple(turn._replace(blocks=blocks) for turn in turns[:1])


def _pair_single_result(paired_turns: list[Turn], original_id: str, turn: Turn) -> Turn | None:
    """Return `turn` paired if it answers the call `original_id`, which ends `paired_turns`."""
    call, result = paired_turns[-1].blocks[-1], turn.blocks[0]
    if type(call) is not Call or type(result) is not Result:
        return None
    name, content, is_error, call_id, extras, span = result
    is_answer = call_id == original_id and name in ("", call.name) if call_id else name == call.name
    if not is_answer:
        return None
    result = Result(call.name, content, is_error, call.id, extras, span)
    return Turn(turn.role, (result,), turn.extras, turn.span)


def _pair_results(
    paired_turns: list[Turn], pending_calls: list[Call], turn: Turn, problems: list[Problem]
) -> Turn:
    """Pair the results in `turn` with `pending_calls`. Unanswered calls become prose."""
    results = [block for block in turn.blocks if type(block) is Result]
    answers, orphans = _match_results(pending_calls, results)
    calls = (
        [block for block in paired_turns[-1].blocks if type(block) is Call] if pending_calls else []
    )
    blocks: list[Block] = []
    for index, call in enumerate(calls):
        if result := answers.get(index):
            if result.name not in ("", call.name, pending_calls[index].id):
                cause = f"this result of {quote(result.name)} answers a call of {quote(call.name)}"
                remedy = "It is paired by its position. Correct the name."
                problems.append(
                    prompt_rules.MISMATCHED_RESULT.create_problem(result.span, cause, remedy)
                )
            content, is_error = result.content, result.is_error
            blocks.append(Result(call.name, content, is_error, call.id, result.extras, result.span))
    if len(answers) < len(calls):
        unanswered = {call.id for index, call in enumerate(calls) if index not in answers}
        rewritten_blocks = _rewrite_unanswered_calls(paired_turns[-1], unanswered, problems)
        paired_turns[-1] = paired_turns[-1]._replace(blocks=tuple(rewritten_blocks))
    for orphan in orphans:
        cause = "this result answers no call in the turn before it"
        problems.append(
            message_rules.ORPHAN_RESULT.create_problem(orphan.span, cause, "Add the call.")
        )
        blocks.append(Text(format_result_as_prose(orphan), span=orphan.span))
        if isinstance(orphan.content, tuple):
            blocks += [part for part in orphan.content if isinstance(part, OpaqueBlock)]
    blocks += [block for block in turn.blocks if not isinstance(block, Result)]
    return Turn(turn.role, tuple(blocks), turn.extras, turn.span)


def _rewrite_unanswered_calls(
    turn: Turn, ids: set[str], problems: list[Problem]
) -> Iterator[Block]:
    for block in turn.blocks:
        if isinstance(block, Call) and block.id in ids:
            cause = f"this call of {quote(block.name)} has no result, yet the conversation goes on"
            problems.append(
                message_rules.UNANSWERED_CALL.create_problem(block.span, cause, "Add the result.")
            )
            yield Text(format_call_as_prose(block), span=block.span)
        else:
            yield block


def _match_results(
    calls: list[Call], results: list[Result]
) -> tuple[dict[int, Result], list[Result]]:
    """Return the result for each index of `calls`, and the `results` that match no call."""
    open_calls, open_results = dict(enumerate(calls)), dict(enumerate(results))
    answers = {}
    for pair in (_pair_by_id, _pair_by_index, _pair_by_name, _pair_by_order):
        for call_index, result_index in list(pair(open_calls, open_results)):
            answers[call_index] = open_results.pop(result_index)
            del open_calls[call_index]
    if results and results[-1].is_error and not results[-1].call_id:
        answers |= dict.fromkeys(open_calls, results[-1]._replace(name=""))
    return answers, list(open_results.values())


def _pair_by_id(calls: dict[int, Call], results: dict[int, Result]) -> Pairs:
    """Pair by call id, which some programs write in place of the tool name."""
    indexes = {call_index.id: index for index, call_index in calls.items() if call_index.id}
    for index, result in results.items():
        if (call_index := indexes.pop(result.call_id or result.name, None)) is not None:
            yield call_index, index


def _pair_by_index(calls: dict[int, Call], results: dict[int, Result]) -> Pairs:
    """Pair a nameless result with the call at its index, unless a named result needs that call."""
    surplus = Counter(call.name for call in calls.values())
    surplus.subtract(result.name for result in results.values())
    for index, result in results.items():
        if (
            not (result.name or result.call_id)
            and index in calls
            and surplus[calls[index].name] > 0
        ):
            surplus[calls[index].name] -= 1
            yield index, index


def _pair_by_name(calls: dict[int, Call], results: dict[int, Result]) -> Pairs:
    indexes_by_name: dict[str, deque[int]] = defaultdict(deque)
    for index, call in calls.items():
        indexes_by_name[call.name].append(index)
    for index, result in results.items():
        if result.name and indexes_by_name[result.name]:
            yield indexes_by_name[result.name].popleft(), index


def _pair_by_order(calls: dict[int, Call], results: dict[int, Result]) -> Pairs:
    """Pair the remainder in order, except native results, which pair only by id."""
    legacy_indexes = (
        index for index, result in results.items() if result.name or not result.call_id
    )
    return zip(calls, legacy_indexes, strict=False)
