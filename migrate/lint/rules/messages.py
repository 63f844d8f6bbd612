"""Checks of message roles, message order and blank content."""

from collections.abc import Iterator

from migrate.findings import Problem, quote
from migrate.findings.catalog.message_rules import (
    BLANK_ASSISTANT_TEXT,
    BLANK_TEXT,
    INVALID_PREFILL,
    MESSAGE_COUNT,
    MISPLACED_BLOCK,
    SYSTEM_MESSAGE,
    UNUSUAL_ORDER,
)
from migrate.findings.positions import DataPath
from migrate.lint.context import CheckContext
from migrate.lint.registry import Scope, register_check
from migrate.model import Block, Call, OpaqueBlock, Result, Text, Turn
from migrate.native.settings import find_prefill

_ROLES = ("user", "assistant", "system")
_MAX_MESSAGE_COUNT = 100_000


@register_check(MESSAGE_COUNT, Scope.MESSAGES)
def check_message_count(context: CheckContext) -> Iterator[Problem]:
    span = DataPath(("messages",))
    is_empty = isinstance(context.source, dict) and context.source.get("messages") == []
    if is_empty and context.is_sendable:
        yield MESSAGE_COUNT.create_problem(
            span, "this request has no messages", "Add a user message."
        )
    elif len(context.read_result.conversation.turns) > _MAX_MESSAGE_COUNT:
        cause = f"this request has more than {_MAX_MESSAGE_COUNT:,} messages"
        yield MESSAGE_COUNT.create_problem(span, cause, "Shorten the history.")


@register_check(MISPLACED_BLOCK, Scope.MESSAGES, is_covered_by_reader=True)
def check_misplaced_block(context: CheckContext) -> Iterator[Problem]:
    for block in context.read_result.conversation.system:
        if cause := _explain_misplacement(block, "system"):
            yield MISPLACED_BLOCK.create_problem(block.span, cause, "Move it to a message.")
    for turn in context.turns:
        if turn.role not in _ROLES:
            cause = f"{quote(turn.role)} is not a role"
            yield MISPLACED_BLOCK.create_problem(
                turn.span.child("role"), cause, "Write user or assistant."
            )
        for block in turn.blocks:
            if cause := _explain_misplacement(block, turn.role):
                yield MISPLACED_BLOCK.create_problem(
                    block.span, cause, "Move it to a turn of the right role."
                )


def _explain_misplacement(block: Block, role: str) -> str:
    if type(block) is Call and role != "assistant":
        return "this call is not in an assistant turn"
    if type(block) is Result and role != "user":
        return "this result is not in a user turn"
    kind = block.data.get("type") if type(block) is OpaqueBlock else None
    if role == "assistant" and kind == "document":
        return "this document is in an assistant turn"
    if role == "system" and kind in ("image", "document", "search_result"):
        return f"this {kind} is in system text"
    return ""


@register_check(SYSTEM_MESSAGE, Scope.MESSAGES)
def check_system_message(context: CheckContext) -> Iterator[Problem]:
    for index, turn in enumerate(context.turns):
        if turn.role == "system" and (cause := _explain_rejection(context, index)):
            remedy = "Put its text in the request's system parameter."
            yield SYSTEM_MESSAGE.create_problem(turn.span.child("role"), cause, remedy)


def _explain_rejection(context: CheckContext, index: int) -> str:
    turns, model = context.turns, context.model
    if not turns[index].blocks:  # It only changes a setting.
        return ""
    if index == 0:
        return "the first message has the role system"
    if model and model.accepts_system_messages is False:
        return f"{model.name} takes no system messages"
    previous = turns[index - 1]
    if previous.role != "user" and not (previous.blocks and is_server_result(previous.blocks[-1])):
        return "this system message does not follow a user turn"
    if index + 1 < len(turns) and turns[index + 1].role != "assistant":
        return "this system message is not last, and no assistant turn follows it"
    return ""


def is_server_result(block: Block) -> bool:
    return isinstance(block, OpaqueBlock) and str(block.data.get("type")).endswith("_tool_result")


@register_check(UNUSUAL_ORDER, Scope.MESSAGES)
def check_first_turn(context: CheckContext) -> Iterator[Problem]:
    if context.is_sendable and context.turns and context.turns[0].role == "assistant":
        span = context.turns[0].span.child("role")
        yield UNUSUAL_ORDER.create_problem(
            span, "the first turn is the assistant's", "Begin with a user turn."
        )


@register_check(INVALID_PREFILL, Scope.MESSAGES)
def check_invalid_prefill(context: CheckContext) -> Iterator[Problem]:
    if not (prefill := find_prefill(context.read_result.conversation)):
        return
    if prefill.text[-1].isspace():
        yield INVALID_PREFILL.create_problem(
            prefill.span, "this prefill ends in white space", "Remove that."
        )
    if context.get_setting("thinking", "type") in ("enabled", "adaptive"):
        cause = "this request has a prefill, and thinking is on"
        yield INVALID_PREFILL.create_problem(prefill.span, cause, "End on a user turn.")


def _is_blank(block: Block) -> bool:
    return type(block) is Text and (not block.text or block.text.isspace())


def _find_tolerated_blanks(context: CheckContext) -> list[Text]:
    """Return the white-space blocks that the API accepts in multi-block assistant turns."""
    turns = context.read_result.conversation.turns
    groups = (turn.blocks for turn in turns if turn.role == "assistant" and len(turn.blocks) > 1)
    return [
        block
        for blocks in groups
        for block in blocks
        if type(block) is Text and block.text.isspace()
    ]


@register_check(BLANK_TEXT, Scope.MESSAGES, is_covered_by_reader=True)
def check_blank_text(context: CheckContext) -> Iterator[Problem]:
    if blank := [text for text in context.texts if not text.bare and _is_blank(text)]:
        tolerated = {text.span for text in _find_tolerated_blanks(context)}
        for text in blank:
            if text.span not in tolerated:
                yield BLANK_TEXT.create_problem(text.span, "this text block is blank", "Remove it.")
    turns = context.read_result.conversation.turns
    for turn in turns[:-1] if turns and turns[-1].role == "assistant" else turns:
        if (not turn.blocks or _is_blank(turn.blocks[0])) and _is_empty(turn):
            yield BLANK_TEXT.create_problem(
                turn.span.child("content"), "this message is empty", "Remove it."
            )


def _is_empty(turn: Turn) -> bool:
    if turn.role == "system" and "output_config" in turn.extras:
        return False
    return all(isinstance(block, Text) and block.bare and _is_blank(block) for block in turn.blocks)


@register_check(BLANK_ASSISTANT_TEXT, Scope.MESSAGES)
def check_blank_assistant_text(context: CheckContext) -> Iterator[Problem]:
    for text in _find_tolerated_blanks(context):
        if not text.bare:
            cause = "this text block is only white space"
            yield BLANK_ASSISTANT_TEXT.create_problem(text.span, cause, "Remove it.")
