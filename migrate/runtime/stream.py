"""Emit the prose of a streamed reply, and buffer text that may be a call."""

import re
from abc import ABC, abstractmethod
from typing import NamedTuple

from migrate.legacy.dialect import NODE_STARTS, THINKING
from migrate.legacy.parse.calls.block import is_block_open_after
from migrate.legacy.parse.nodes import Node
from migrate.legacy.values.signatures import Signatures
from migrate.runtime.reply import Reply, extract_node_prose, read_reply
from migrate.runtime.snapshot import MAX_TAG_LENGTH, Snapshot, TagKind, classify_tag
from migrate.text.patterns import compile_lazily

_BLOCK_END = compile_lazily(rf"(?i){NODE_STARTS.close_pattern}")
_QUOTE_END = compile_lazily(rf"(?i)\n|[`~][ \t\r]*[^`~\s]|{THINKING.close_pattern}")
_QUOTE_DELIMITER = compile_lazily(rf"(?i)[`~\n]|{THINKING.close_pattern}")

# Buffered text is rescanned as chunks arrive. Each received character adds to a rescan budget,
# which keeps the time linear. Exhausting the budget only delays the output.
_INITIAL_BUDGET = 1_000_000
_BUDGET_PER_CHARACTER = 4
_UNMETERED_LENGTH = 200
_SCAN_OVERHEAD = 1000


class _Block(NamedTuple):
    """A completely received node, with its offsets in the buffer."""

    start: int
    end: int
    prose: str
    leaves_block_open: bool
    is_quote_sensitive: bool


class _ProseStream(ABC):
    """A splitter that emits the prose that is final, and buffers the remaining text.

    Prose without tags of the format is never scanned, and a block only when it may have ended.
    """

    def __init__(self, signatures: Signatures, *, escaped: bool = False) -> None:
        self._signatures, self._escaped = signatures, escaped
        self._committed: list[str] = []  # The text whose prose has been emitted.
        self._committed_length = 0
        self._buffer: list[str] = []
        self._buffer_length = 0
        self._pending_space: list[str] = []  # Whitespace is emitted only once text follows it.
        self._is_in_block = False  # Whether a calls block is open after the committed text.
        self._used_budget = 0
        self._awaited: re.Pattern[str] | None = None  # No rescan until this matches.
        self._searched_count = 0  # The number of buffered chunks searched for it.
        self._tail = ""  # Their suffix, in which a match may begin.

    def feed(self, chunk: str) -> str:
        """Consume the next `chunk` of the reply, and return the prose that became final."""
        if not self._buffer and "<" not in chunk:
            self._committed.append(chunk)
            self._committed_length += len(chunk)
            return self._emit_prose(chunk)
        self._buffer.append(chunk)
        self._buffer_length += len(chunk)
        if self._awaited is _BLOCK_END and ">" not in chunk:
            return ""
        if self._awaited and not self._has_arrived(self._awaited):
            return ""
        self._awaited = None
        if self._buffer_length > _UNMETERED_LENGTH and not self._consume_budget(
            self._buffer_length
        ):
            return ""
        return self._emit_prose(self._commit_buffer())

    @abstractmethod
    def _extract_prose(self, node: Node, text: str) -> str | None:
        """Return the prose of `node`, or `None` to withhold it and all following text."""

    def _emit_prose(self, prose: str) -> str:
        trimmed = prose.rstrip()
        if not trimmed:
            self._pending_space.append(prose)
            return ""
        output = "".join(self._pending_space) + trimmed
        self._pending_space = [prose[len(trimmed) :]]
        return output

    def _commit_buffer(self) -> str:
        """Commit the prefix of the buffer that is final, and return its prose."""
        buffer = "".join(self._buffer)
        blocks, end = self._read_ahead(buffer)
        # A delimiter in the remainder may prove to be inside a value, where it closes no quote.
        is_quoting_undecided = bool(blocks and _QUOTE_DELIMITER.search(buffer, end))
        prose: list[str] = []
        position = 0
        for block in blocks:
            if is_quoting_undecided and block.is_quote_sensitive:
                end = block.start
                break
            prose += buffer[position : block.start], block.prose
            position, self._is_in_block = block.end, block.leaves_block_open
        prose.append(buffer[position:end])
        self._commit_prefix(buffer, end)
        return "".join(prose)

    def _read_ahead(self, buffer: str) -> tuple[list[_Block], int]:
        """Return the complete blocks in `buffer`, and the offset of the first undecided tag."""
        blocks: list[_Block] = []
        position, is_in_block, snapshot = 0, self._is_in_block, None
        while (offset := buffer.find("<", position)) >= 0:
            kind, position = classify_tag(buffer, offset, is_in_block=is_in_block), offset + 1
            if kind is TagKind.PROSE:
                continue
            if kind is TagKind.UNFINISHED or not (
                snapshot := snapshot or self._take_snapshot(buffer)
            ):
                return blocks, offset
            node = snapshot.nodes.get(self._committed_length + offset)
            if node is None and snapshot.is_prose(self._committed_length + offset, kind):
                continue
            if node is None or not snapshot.has_ended(node):
                self._awaited = _BLOCK_END if kind is TagKind.BLOCK else None
                return blocks, offset
            if (prose := self._extract_final_prose(node, snapshot)) is None:
                return blocks, offset
            position = node.end - self._committed_length
            is_in_block = is_block_open_after(snapshot.text, node, was_open=is_in_block)
            blocks.append(
                _Block(offset, position, prose, is_in_block, snapshot.is_quote_sensitive(node))
            )
        return blocks, len(buffer)

    def _extract_final_prose(self, node: Node, snapshot: Snapshot) -> str | None:
        if snapshot.may_become_quoted(node):
            self._awaited = _QUOTE_END
            return None
        prose = self._extract_prose(node, snapshot.text)
        if prose is None:
            self._awaited = _BLOCK_END  # It is never emitted, so await a rare pattern.
        return None if snapshot.may_grow(node) else prose

    def _take_snapshot(self, buffer: str) -> Snapshot | None:
        if not self._consume_budget(self._committed_length + len(buffer) + _SCAN_OVERHEAD):
            return None
        self._committed = ["".join(self._committed)]
        return Snapshot(self._committed[0] + buffer, self._signatures, escaped=self._escaped)

    def _commit_prefix(self, buffer: str, position: int) -> None:
        self._committed.append(buffer[:position])
        self._committed_length += position
        remainder = buffer[position:]
        self._buffer, self._buffer_length = [remainder] if remainder else [], len(remainder)
        self._searched_count, self._tail = len(self._buffer), remainder[-MAX_TAG_LENGTH:]

    def _has_arrived(self, awaited: re.Pattern[str]) -> bool:
        window = self._tail + "".join(self._buffer[self._searched_count :])
        searched_length = len(self._tail)
        last_delimiter = max(window.rfind("<"), window.rfind("`"), window.rfind("~"))
        self._searched_count = len(self._buffer)
        self._tail = window[last_delimiter:][-MAX_TAG_LENGTH:]
        return any(match.end() > searched_length for match in awaited.finditer(window))

    def _consume_budget(self, cost: int) -> bool:
        accrued_budget = _BUDGET_PER_CHARACTER * (self._committed_length + self._buffer_length)
        if self._used_budget + cost > _INITIAL_BUDGET + accrued_budget:
            return False
        self._used_budget += cost
        return True

    def _join_chunks(self) -> str:
        return "".join(self._committed + self._buffer)


class ReplyReader(_ProseStream):
    """An incremental parser for a streamed legacy reply.

    The output of `feed` is always a prefix of the final `Reply.text`, and contains no call markup.
    """

    _has_emitted = False

    def close(self) -> Reply:
        """Return the result of `read_reply` for all chunks that were fed."""
        return read_reply(self._join_chunks(), self._signatures, escaped=self._escaped)

    def _extract_prose(self, node: Node, text: str) -> str | None:
        return extract_node_prose(node, text)

    def _emit_prose(self, prose: str) -> str:
        if not self._has_emitted:
            prose = prose.lstrip()
            self._has_emitted = bool(prose)
        return super()._emit_prose(prose)


class LeakFilter(_ProseStream):
    """A filter that emits a streamed native text block up to a possible leaked call.

    The output of `feed` is always a prefix of the block's text, both before and after `recover`.
    """

    def _extract_prose(self, node: Node, text: str) -> str | None:
        return text[node.start : node.end] if node.is_quoted else None
