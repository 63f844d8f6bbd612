"""Remove and report the parts of a conversation that a legacy form cannot represent."""

from collections.abc import Iterator

from migrate.findings import Problem, quote
from migrate.findings.catalog import prompt_rules
from migrate.findings.positions import DataPath, Position
from migrate.legacy.dialect import is_legacy_stop
from migrate.model import (
    Block,
    Call,
    Conversation,
    JsonObject,
    OpaqueBlock,
    Result,
    Text,
    Tool,
    Turn,
)

# The serialized blocks represent these keys.
_REPRESENTED_KEYS = frozenset({"is_error", "input_examples"})
_DEFAULTS: JsonObject = {
    "type": ["custom"],
    "status": ["completed", "failed"],
    "caller": [{"type": "direct"}],
}
_ATTACHMENTS = ("image", "document", "search_result", "container_upload")


class LossFilter:
    """A filter that collects `problems`. If `as_text`, it also drops settings and attachments."""

    def __init__(self, *, as_text: bool) -> None:
        self.as_text = as_text
        self.form_name = "a legacy text" if as_text else "a legacy request"
        self.problems: list[Problem] = []

    def remove_unsupported(self, conversation: Conversation) -> Conversation:
        """Return `conversation` without its unsupported parts, and record a problem for each."""
        settings = conversation.settings
        lost = {
            key: value for key, value in settings.items() if self.as_text or key == "tool_choice"
        }
        for key, value in lost.items():
            self.report_settings({key: value}, DataPath((key,)))
        stops = settings.get("stop_sequences")
        if not self.as_text and isinstance(stops, list) and any(map(is_legacy_stop, stops)):
            cause = "stop_sequences has legacy ones already, which converting back will remove"
            span = DataPath(("stop_sequences",))
            self.problems.append(
                prompt_rules.LOST_SETTING.create_problem(span, cause, "Remove them now.")
            )
        return Conversation(
            tuple(self.filter_blocks("system", conversation.system)),
            tuple(filter(self.check_tool, conversation.tools)),
            tuple(self.filter_turns(conversation.turns)),
            {key: value for key, value in settings.items() if key not in lost},
        )

    def check_tool(self, tool: Tool) -> bool:
        if not isinstance(tool.schema, dict):
            self.report_content(
                f"the tool {quote(tool.name)}, which has no input_schema,", tool.span
            )
            return False
        if tool.extras:
            self.report_settings(tool.extras, tool.span)
        return True

    def filter_turns(self, turns: tuple[Turn, ...]) -> Iterator[Turn]:
        for turn in turns:
            if self.as_text and turn.extras:
                self.report_settings(turn.extras, turn.span)
            if self.as_text and turn.role not in ("user", "assistant"):
                self.report_content(f"a message with the role {quote(turn.role)}", turn.span)
            elif len(turn.blocks) == 1 and isinstance(turn.blocks[0], Text) and turn.blocks[0].bare:
                yield turn
            else:
                yield Turn(turn.role, tuple(self.filter_blocks(turn.role, turn.blocks)), *turn[2:])

    def filter_blocks(self, role: str, blocks: tuple[Block, ...]) -> Iterator[Block]:
        for block in blocks:
            if isinstance(block, OpaqueBlock):
                kind = block.data.get("type")
                if role == "user" and kind in _ATTACHMENTS and not self.as_text:
                    yield block
                else:
                    self.report_content(f"a block of type {quote(str(kind))}", block.span)
            elif isinstance(block, Text):
                if self.as_text and block.extras:
                    self.report_settings(block.extras, block.span)
                yield block
            elif role != ("assistant" if isinstance(block, Call) else "user"):
                kind = "tool_use" if isinstance(block, Call) else "tool_result"
                self.report_content(
                    f"a {kind} block in a turn of the role {quote(role)}", block.span
                )
            else:
                self.report_settings(block.extras, block.span)
                if isinstance(block, Result) and isinstance(block.content, tuple):
                    self.report_output(block.content)
                yield block

    def report_output(self, parts: tuple[Text | OpaqueBlock, ...]) -> None:
        for part in parts:
            if isinstance(part, Text):
                self.report_settings(part.extras, part.span)
            else:
                kind = quote(str(part.data.get("type")))
                self.report_content(f"a block of type {kind} in a result", part.span)

    def report_settings(self, settings: JsonObject, span: Position) -> None:
        for key, value in settings.items():
            if key not in _REPRESENTED_KEYS and value not in (None, *_DEFAULTS.get(key, ())):
                cause = f"{key} has no place in {self.form_name}"
                self.problems.append(
                    prompt_rules.LOST_SETTING.create_problem(span, cause, "It is left out.")
                )

    def report_content(self, subject: str, span: Position) -> None:
        cause = f"{subject} has no place in {self.form_name}"
        self.problems.append(prompt_rules.LOST_CONTENT.create_problem(span, cause, "Take it out."))
