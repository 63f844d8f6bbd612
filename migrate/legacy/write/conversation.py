"""Serialize a conversation as one text, or as a request without native tool use."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

from migrate.findings import Problem
from migrate.legacy.classify.stock_sentences import opens_with_stock_sentence
from migrate.legacy.dialect import MARKERS, STOP_SEQUENCE
from migrate.legacy.pairing import pair_turns
from migrate.legacy.values.signatures import Signature
from migrate.legacy.write.blocks import BlockWriter
from migrate.legacy.write.losses import LossFilter
from migrate.legacy.write.tools import write_prompt
from migrate.model import Block, Call, Conversation, OpaqueBlock, Result, Text
from migrate.templates import has_jinja
from migrate.templates.hidden import could_hide_earlier_text
from migrate.text.patterns import compile_lazily

_LABEL = compile_lazily(r"(?m)^[ \t]*\w+:")


def write_text(conversation: Conversation, *, escaped: bool) -> tuple[str, list[Problem]]:
    """Serialize `conversation` as one text with turn markers. Also return what was lost."""
    writer = _ConversationWriter(conversation, escaped=escaped, as_text=True)
    parts = [block.text for block in writer.iter_system_blocks() if isinstance(block, Text)]
    current_role = None
    for turn in writer.conversation.turns:
        for kind, text in writer.format_runs(turn.blocks):
            # As in Text Completions, results continue the turn that made the calls.
            role = current_role or "user" if kind is Result else turn.role
            if role == current_role:
                parts.append("\n")
            else:
                parts += ("\n\n" if parts else ""), MARKERS[role], " "
            parts.append(text)
            current_role = role
    return "".join(parts), writer.problems


def write_request(
    conversation: Conversation, *, escaped: bool
) -> tuple[Conversation, list[Problem]]:
    """Convert the tool use in `conversation` to text. Also return what was lost."""
    writer = _ConversationWriter(conversation, escaped=escaped, as_text=False)
    supported = writer.conversation
    system = tuple(writer.iter_system_blocks())
    turns = tuple(
        turn._replace(blocks=tuple(writer.iter_content_blocks(turn.blocks)))
        for turn in supported.turns
    )
    settings = supported.settings
    if supported.tools or writer.has_written_markup:
        stops = settings.get("stop_sequences")
        other_stops = (
            [stop for stop in stops if stop != STOP_SEQUENCE] if isinstance(stops, list) else []
        )
        settings = {**settings, "stop_sequences": [*other_stops, STOP_SEQUENCE]}
    return Conversation(system, (), turns, settings), writer.problems


class _ConversationWriter(BlockWriter):
    def __init__(self, conversation: Conversation, *, escaped: bool, as_text: bool) -> None:
        super().__init__(escaped=escaped)
        losses = LossFilter(as_text=as_text)
        supported = losses.remove_unsupported(conversation)
        self.as_text, self.problems = as_text, losses.problems
        self.conversation = supported._replace(turns=pair_turns(supported.turns, self.problems))
        self.has_written_markup = self.tools_have_jinja = False
        schemas = {tool.name: tool.schema for tool in supported.tools}
        self.find_signature = cache(lambda name: Signature(name, schemas.get(name, {})))
        # If only the assistant has a marker, the reader treats a line label as the user's marker.
        roles = {turn.role for turn in supported.turns if Text in map(type, turn.blocks)}
        self.are_labels_markers = as_text and bool(supported.turns) and "user" not in roles

    def iter_system_blocks(self) -> Iterator[Block]:
        tools = self.conversation.tools
        system = self.conversation.system
        blocks = [block for block in system if isinstance(block, Text) and block.text.strip()]
        prompt = [write_prompt(tools, escaped=self.escaped)] if tools else []
        self.tools_have_jinja = any(map(has_jinja, prompt))
        if self.as_text or all(block.bare for block in blocks):
            if blocks:
                prompt.append(
                    self.format_system_prose("\n\n".join(block.text.strip() for block in blocks))
                )
            yield from [Text("\n\n".join(prompt))] if prompt else []
        else:
            yield from (Text(text, bare=False) for text in prompt)
            yield from (block._replace(text=self.format_turn_prose(block.text)) for block in blocks)

    def format_system_prose(self, text: str) -> str:
        if self.conversation.tools:
            is_ambiguous = opens_with_stock_sentence(text)
        else:  # A text that is entirely JSON would be parsed as a request.
            is_ambiguous = self.as_text and text[0] + text[-1] in ("{}", "[]")
        return self.format_verbatim(text) if is_ambiguous else self.format_turn_prose(text)

    def format_turn_prose(self, text: str) -> str:
        text = text.strip()
        hides_tools = self.conversation.tools and could_hide_earlier_text(
            text, has_earlier_statement=self.tools_have_jinja
        )
        if hides_tools or (self.are_labels_markers and _LABEL.search(text)):
            return self.format_verbatim(text)
        serialized = self.format_prose(text, has_markers=self.as_text)
        self.has_written_markup = self.has_written_markup or serialized != text
        return serialized

    def format_runs(self, blocks: Sequence[Block]) -> Iterator[tuple[type, str]]:
        """Yield the type and text of each run of calls, results or prose in `blocks`."""
        for kind, group in groupby(blocks, type):
            if kind is Text:
                prose = [block.text.strip() for block in group if isinstance(block, Text)]
                yield kind, self.format_turn_prose("\n\n".join(prose))
                continue
            self.has_written_markup = True
            if kind is Call:
                calls = [block for block in group if isinstance(block, Call)]
                yield kind, self.format_calls(calls, self.find_signature)
            else:
                results = [block for block in group if isinstance(block, Result)]
                yield kind, self.format_results(results)

    def iter_content_blocks(self, blocks: Sequence[Block]) -> Iterator[Block]:
        """Yield `blocks` merged into text, except attachments and blocks with extras."""
        for is_separate, group in groupby(blocks, _needs_separate_block):
            if not is_separate:
                yield Text("\n".join([text for _, text in self.format_runs(list(group))]))
                continue
            for block in group:
                if isinstance(block, Text):
                    block = block._replace(text=self.format_turn_prose(block.text))
                yield block


def _needs_separate_block(block: Block) -> bool:
    return isinstance(block, OpaqueBlock) or (isinstance(block, Text) and bool(block.extras))
