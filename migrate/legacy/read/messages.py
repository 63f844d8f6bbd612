"""Convert the system text and messages of a request, whose strings may hold the legacy format."""

from collections.abc import Sequence
from itertools import chain, filterfalse

from migrate.findings import Problem, quote
from migrate.findings.catalog import input_rules, prompt_rules
from migrate.legacy.classify.evidence import has_certain_tool_use
from migrate.legacy.dialect import BUILDER_ROLES, EARLIER_RESULT, RESULTS
from migrate.legacy.pairing import pair_turns
from migrate.legacy.parse.nodes import Invocation, Results
from migrate.legacy.read.builders import read_builder_turn
from migrate.legacy.read.options import ReadOptions
from migrate.legacy.read.prompt import create_empty_turn_problem
from migrate.legacy.read.request_prompt import (
    iter_opening_sections,
    read_request_prompt,
    scan_block,
)
from migrate.legacy.read.result import LegacyOccurrence, ReadResult
from migrate.legacy.read.turns import Run, split_into_runs
from migrate.model import (
    NO_EXTRAS,
    Block,
    Call,
    Conversation,
    OpaqueBlock,
    Result,
    Text,
    Turn,
    flatten_blocks,
    has_native_tool_use,
)
from migrate.native.forms import Vendor
from migrate.text.patterns import compile_lazily

_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "system": "system"}
_API_ROLES = frozenset(_ROLES.values())
_RESULTS_TAG = compile_lazily((RESULTS | EARLIER_RESULT).open_pattern)


def read_messages(
    request: Conversation,
    options: ReadOptions,
    *,
    stops_at_calls: bool = False,
    is_history: bool = False,
    vendor: Vendor | None = None,
) -> ReadResult:
    """Read `request`, which has a legacy stop sequence if `stops_at_calls`.

    If `is_history`, its messages follow a prompt that is not in `request`. A request for another
    `vendor` is never converted, so it loses no empty turn.
    """
    is_native = not stops_at_calls and has_native_tool_use(request)
    blocks = chain(request.system, *(turn.blocks for turn in request.turns if turn.role != "user"))
    if has_certain_tool_use(block.text for block in blocks if isinstance(block, Text)):
        options = options._replace(has_tool_use=True)
    if not {turn.role for turn in request.turns} <= _API_ROLES:
        request = request._replace(turns=tuple(map(_normalize_role, request.turns)))
    converter = _MessageConverter(request, options, is_native=is_native, is_history=is_history)
    builder = converter.builder
    system = converter.convert_prompt_blocks(request.system)
    turns = converter.convert_turns(request.turns)
    if not builder.occurrences:
        return builder.build(converter.apply_review(request) if options.decisions else request)
    builder.problems += (
        create_empty_turn_problem(turn.span)
        for turn in request.turns
        if turn.role == "user" and not vendor and all(map(_is_blank, turn.blocks))
    )
    while turns and turns[0].role == "system":  # Other vendors' clients send it as a message.
        system += turns.pop(0).blocks
    if (
        OpaqueBlock in map(type, flatten_blocks(turns))
        or not {turn.role for turn in turns} <= _API_ROLES
    ):
        turns = [_validate_turn(turn, builder.problems) for turn in turns]
    paired_turns = pair_turns(turns, builder.problems, allow_only_results=not is_history)
    return builder.build(Conversation(system, (), paired_turns))


class _MessageConverter:
    """Converts messages in order. If tool use `is_native`, tags in user text are pasted content."""

    def __init__(
        self, request: Conversation, options: ReadOptions, *, is_native: bool, is_history: bool
    ) -> None:
        self._options, self._is_native = options, is_native
        prompt_turns = () if is_history else request.turns
        opening = list(iter_opening_sections(prompt_turns, options, is_native=is_native))
        self.builder, self._prompt_sections = read_request_prompt(request, opening, options)

    def convert_turns(self, turns: Sequence[Turn]) -> list[Turn]:
        """Return the native turns for `turns`, not yet merged or paired."""
        are_calls_quoted = self._is_native and _are_text_calls_quoted(turns)
        converted: list[Turn] = []
        for turn in turns:
            for block in turn.blocks:
                if block.span.path in self._prompt_sections:
                    converted.append(turn._replace(blocks=self.convert_prompt_blocks(turn.blocks)))
                    break
            else:
                if are_calls_quoted and not self.builder.occurrences:
                    converted.append(turn)
                else:
                    converted += self._convert_turn(turn)
        return converted

    def convert_prompt_blocks(self, blocks: Sequence[Block]) -> tuple[Block, ...]:
        """Return `blocks` with the format stripped, omitting the blocks that become empty."""
        converted: list[Block] = []
        for block in blocks:
            if not isinstance(block, Text):
                converted.append(block)
                continue
            section = self._prompt_sections[block.span.path]
            self.builder.add_section(section)
            if section.text:
                converted.append(block._replace(text=section.text) if section.is_changed else block)
            elif "cache_control" in block.extras:
                self._move_cache_control(block)
        return tuple(converted)

    def apply_review(self, request: Conversation) -> Conversation:
        """Return the native `request` with only the review's edits in its prompt."""
        turns = [turn._replace(blocks=self._review_blocks(turn.blocks)) for turn in request.turns]
        return request._replace(system=self._review_blocks(request.system), turns=tuple(turns))

    def _review_blocks(self, blocks: Sequence[Block]) -> tuple[Block, ...]:
        reviewed: list[Block] = []
        for block in blocks:
            section = self._prompt_sections.get(block.span.path)
            if not (isinstance(block, Text) and section and section.edits):
                reviewed.append(block)
            elif section.text:
                reviewed.append(block._replace(text=section.text))
        return tuple(reviewed)

    def _move_cache_control(self, removed_block: Text) -> None:
        """Move the breakpoint of `removed_block`, which held only definitions, to the last tool."""
        if tools := self.builder.tools:
            cache_control = {"cache_control": removed_block.extras["cache_control"]}
            tools[-1] = tools[-1]._replace(extras=tools[-1].extras | cache_control)
        else:
            cause = "cache_control is left out with the block that it was on"
            remedy = "Put it on another block."
            problem = prompt_rules.LOST_SETTING.create_problem(removed_block.span, cause, remedy)
            self.builder.problems.append(problem)

    def _convert_turn(self, turn: Turn) -> list[Turn]:
        role, blocks, extras, span = turn
        if role in BUILDER_ROLES:
            return [self._convert_builder_turn(turn)]
        converted = []
        for block in blocks:
            runs = self._split_block(role, block) if isinstance(block, Text) else None
            if runs is None and len(blocks) == 1:
                return [turn]
            for run_role, run_blocks, _ in [(role, [block], span)] if runs is None else runs:
                converted.append(Turn(run_role, tuple(run_blocks), extras, span))
                extras = NO_EXTRAS  # They may include an id, which must stay unique.
        return converted

    def _convert_builder_turn(self, turn: Turn) -> Turn:
        turn = read_builder_turn(turn, self.builder.problems)
        is_call = turn.role == "assistant"
        self.builder.occurrences.append(
            LegacyOccurrence("call" if is_call else "result", turn.span)
        )
        return turn._replace(blocks=tuple(map(self._rename_block, turn.blocks)))

    def _rename_block(self, block: Block) -> Block:
        if isinstance(block, Result):
            return self.builder.rename_result(block)
        return self.builder.rename_call(block) if isinstance(block, Call) else block

    def _split_block(self, role: str, block: Text) -> list[Run] | None:
        """Split `block` into runs of one role, or return `None` if it needs no change."""
        if "<" not in block.text and not self._options.escaped:
            return None
        builder = self.builder
        section = scan_block(role, block, self._options, builder.tool_table.find_signature)
        occurrence_count = len(builder.occurrences)
        if self._is_native and not occurrence_count and Invocation not in map(type, section.nodes):
            nodes = [node for node in section.nodes if node.intended_type is not Results]
            section = section._replace(nodes=nodes)
        runs = split_into_runs(section, builder)
        if len(builder.occurrences) == occurrence_count and not section.source.escaped:
            return None
        if block.extras and runs:
            _, last_blocks, _ = runs[-1]
            last_blocks[-1] = _inherit_extras(last_blocks[-1], block, builder.problems)
        return runs


def _normalize_role(turn: Turn) -> Turn:
    role = _ROLES.get(turn.role.strip().lower(), turn.role)
    return turn if role == turn.role else turn._replace(role=role)


def _are_text_calls_quoted(turns: Sequence[Turn]) -> bool:
    """Return whether no legacy result in the native `turns` shows that a call in text was run.

    A call in the last turn may still await its result, unless earlier calls are native.
    """
    blocks, roles = flatten_blocks(turns), [turn.role for turn in turns]
    if any(isinstance(block, Text) and _RESULTS_TAG.search(block.text) for block in blocks):
        return False
    if any(role in BUILDER_ROLES for role in roles):
        return False
    return Call in map(type, blocks) or roles[-1:] != ["assistant"]


def _inherit_extras(block: Block, original: Text, problems: list[Problem]) -> Block:
    """Return `block`, the last part of `original`, with the extras that it can hold."""
    if isinstance(block, Text):
        return block._replace(bare=False, extras=original.extras)
    extras = {key: value for key, value in original.extras.items() if key == "cache_control"}
    if lost_keys := [key for key, value in original.extras.items() if value and key not in extras]:
        cause = f"{', '.join(lost_keys)} cannot be set on a call or a result"
        problems.append(
            prompt_rules.LOST_SETTING.create_problem(original.span, cause, "It is left out.")
        )
    return block if isinstance(block, OpaqueBlock) else block._replace(extras=extras)


def _validate_turn(turn: Turn, problems: list[Problem]) -> Turn:
    """Return `turn` without thinking blocks. Report those, and an unknown role, in `problems`."""
    if turn.role not in _API_ROLES:
        cause, span = f"{quote(turn.role)} is not a role", turn.span.child("role")
        problems.append(
            input_rules.MALFORMED_REQUEST.create_problem(span, cause, "Write user or assistant.")
        )
    for block in filter(_is_thinking, turn.blocks):
        cause = "thinking is bound to the prompt that it followed, which converting changes"
        problems.append(prompt_rules.LOST_CONTENT.create_problem(block.span, cause, "Take it out."))
    return turn._replace(blocks=tuple(filterfalse(_is_thinking, turn.blocks)))


def _is_blank(block: Block) -> bool:
    return isinstance(block, Text) and not block.text.strip()


def _is_thinking(block: Block) -> bool:
    return isinstance(block, OpaqueBlock) and str(block.data.get("type")).endswith("thinking")
