"""The conversation model that both formats are read into and written from.

Named tuples are several times faster to build than frozen dataclasses. `extras` holds the keys of a
native object that have no field here.
"""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from migrate.findings.positions import ROOT_PATH, Position

type Json = Any
type JsonObject = dict[str, Any]


class _NoExtras(dict[str, Any]):
    """An immutable empty dict, shared by every object without extras."""

    def _reject_mutation(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError("NO_EXTRAS is shared and immutable; use _replace(extras=...)")

    __setitem__ = __ior__ = update = setdefault = _reject_mutation


NO_EXTRAS: JsonObject = _NoExtras()


class Tool(NamedTuple):
    """A tool definition. Server and built-in tools have no `schema`, and a `type` in `extras`."""

    name: str
    description: str | None = None
    schema: Json = None
    extras: JsonObject = NO_EXTRAS
    span: Position = ROOT_PATH


class Text(NamedTuple):
    """Prose. It is `bare` unless a request wrote it as a block of type `text`."""

    text: str
    bare: bool = True
    extras: JsonObject = NO_EXTRAS
    span: Position = ROOT_PATH


class Call(NamedTuple):
    id: str
    name: str
    input: JsonObject
    extras: JsonObject = NO_EXTRAS
    span: Position = ROOT_PATH


class OpaqueBlock(NamedTuple):
    """A native block that is not about client tools, such as an image or thinking."""

    data: JsonObject
    span: Position = ROOT_PATH


class Result(NamedTuple):
    """A tool's output. The legacy format matches its call by `name`, the native by `call_id`."""

    name: str
    content: str | tuple[Text | OpaqueBlock, ...] | None
    is_error: bool = False
    call_id: str = ""
    extras: JsonObject = NO_EXTRAS
    span: Position = ROOT_PATH


Block = Text | Call | Result | OpaqueBlock


class Turn(NamedTuple):
    role: str
    blocks: tuple[Block, ...]
    extras: JsonObject = NO_EXTRAS
    span: Position = ROOT_PATH


class Conversation(NamedTuple):
    """A request or a part of one. `settings` are its other keys, such as `model`."""

    system: tuple[Block, ...] = ()
    tools: tuple[Tool, ...] = ()
    turns: tuple[Turn, ...] = ()
    settings: JsonObject = NO_EXTRAS


def flatten_blocks(turns: Iterable[Turn]) -> list[Block]:
    return [block for turn in turns for block in turn.blocks]


def merge_turns(turns: Iterable[Turn]) -> list[Turn]:
    """Merge each run of `turns` with one role. It keeps its first span, and later extras win."""
    merged = []
    for role, (turn, *rest) in groupby(turns, attrgetter("role")):
        if rest:
            extras = {key: value for part in (turn, *rest) for key, value in part.extras.items()}
            turn = Turn(role, (*turn.blocks, *flatten_blocks(rest)), extras, turn.span)
        merged.append(turn)
    return merged


def has_native_tool_use(conversation: Conversation) -> bool:
    """Return whether `conversation` has a tool with a schema, a call or a result."""
    if any(tool.schema is not None for tool in conversation.tools):
        return True
    return not {Call, Result}.isdisjoint(map(type, flatten_blocks(conversation.turns)))
