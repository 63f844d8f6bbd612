"""Remove a repeated prefill from the text of a reply."""

from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.reply.prefill_structures import (
    find_continuation,
    find_unclosed,
    is_false_start,
)
from migrate.bridge.translate.reply.text_calls import find_unquoted_calls
from migrate.bridge.translate.request.prefill import CALL_START
from migrate.findings import quote
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH
from migrate.text.patterns import compile_lazily

_REMEDY = "Send the request again, or name a model that takes a prefill with --model."
_ENDS_IN_FENCE_LINE = compile_lazily(r"(?:```|~~~)[\w+-]*[ \t\r]*\n\s*\Z")
_FENCE_LANGUAGE = compile_lazily(r"\A[\w+-]+(?=\s)")


def format_closing_tags(prefill: str, continuation: str) -> str:
    """Return closing tags for the elements that `prefill` opens and `continuation` leaves open."""
    names = [opener.name for opener in find_unclosed(prefill) if opener.kind == "tag"]
    return "".join(f"</{name}>" for name in reversed(names) if f"</{name}" not in continuation)


class PrefillRemover:
    """A filter that removes `prefill` from the start of a reply, ignoring whitespace.

    A reply with another start is kept, unless `prefill` opens a structure, which `close` then
    searches for. Without `is_repeated`, only the prefill's trailing whitespace is removed. `kept`
    is the range of the reply that the program gets, or `None` while that is unknown.
    """

    def __init__(self, prefill: str, *, is_repeated: bool = True) -> None:
        self.kept: slice | None = None
        self._prefill = prefill
        self._expected = "".join(prefill.split()) if is_repeated else ""
        self._openers = find_unclosed(prefill) if is_repeated else []
        self._matched_count = 0
        self._has_diverged = False
        self._buffer: list[str] = []
        self._buffer_length = 0

    @property
    def is_closable(self) -> bool:
        """Whether the prefill opens only XML elements, and none that begins a call."""
        is_markup = all(opener.kind == "tag" for opener in self._openers)
        return is_markup and not CALL_START.search(self._prefill)

    @property
    def opens_bracket(self) -> bool:
        """Whether the prefill starts with an open bracket, which `close` has to check."""
        return (
            bool(self._openers) and self._openers[0].kind == "bracket" and self._expected[0] in "[{"
        )

    def feed(self, text: str) -> str:
        """Add `text`, and return the text that can be sent to the program now."""
        self._buffer.append(text)
        if self.kept is not None:
            return text
        offset = self._buffer_length
        self._buffer_length += len(text)
        if not self._has_diverged and (index := self._match_prefill(text)) is not None:
            return self._keep_range(slice(offset + index, None))
        return self._keep_range(slice(0, None)) if self._has_diverged and not self._openers else ""

    def close(self, *, stop: str = "", is_truncated: bool = False) -> str | None:
        """Return the rest of a reply that ended at `stop`, or `None` if it lacks the structure."""
        if self.kept is not None:
            if self.opens_bracket and is_false_start("".join(self._buffer)):
                raise self.create_error()
            return ""
        if not self._has_diverged and (is_truncated or self._matched_count == len(self._expected)):
            return self._keep_range(slice(self._buffer_length, None))
        if not self._openers:
            return self.keep_all()
        text, opener = "".join(self._buffer), self._openers[0]
        kept = find_continuation(text, opener, self._prefill[opener.start :], stop)
        if kept is None:
            return None
        if not is_truncated:
            self._check_no_call_dropped(text, kept)
        rest = text[kept]
        if _ENDS_IN_FENCE_LINE.search(self._prefill):
            rest = _FENCE_LANGUAGE.sub("", rest)
        if self._prefill[-1].isspace():
            rest = rest.lstrip()
        return self._keep_range(slice(kept.stop - len(rest), kept.stop))

    def keep_all(self) -> str:
        """Return the buffered reply with nothing removed."""
        return self._keep_range(slice(0, None))

    def create_error(self) -> BridgeError:
        """Return the error for a reply that lacks the structure."""
        opening = quote(self._prefill[self._openers[0].start :].strip())
        reply = quote("".join(self._buffer).strip())
        cause = f"the prefill opens {opening}, and the reply {reply} has no single such structure"
        return BridgeError(
            bridge_rules.PREFILL_NOT_CONTINUED.create_problem(ROOT_PATH, cause, _REMEDY)
        )

    def _check_no_call_dropped(self, text: str, kept: slice) -> None:
        """Raise `BridgeError` if `text` has a call outside `kept` that is not the prefill's."""
        start = 0 if CALL_START.search(self._prefill) else kept.start
        for span in (call.span for call in find_unquoted_calls(text)):
            if span.end <= start or span.start >= kept.stop:
                call = quote(text[span.start : span.end])
                cause = (
                    f"the reply has the call {call} outside the structure that the prefill opens"
                )
                raise BridgeError(
                    bridge_rules.PREFILL_NOT_CONTINUED.create_problem(ROOT_PATH, cause, _REMEDY)
                )

    def _keep_range(self, kept: slice) -> str:
        self.kept = kept
        return "".join(self._buffer)[kept]

    def _match_prefill(self, text: str) -> int | None:
        """Match `text` against the prefill. Return the index of its first character to keep."""
        for index, character in enumerate(text):
            is_complete = self._matched_count == len(self._expected)
            if is_complete and not self._prefill[-1:].isspace():
                return index
            if character.isspace():
                continue
            if is_complete and not self._extends_fence_line(text, index):
                return index
            if is_complete or character != self._expected[self._matched_count]:
                self._has_diverged = True
                return None
            self._matched_count += 1
        return None

    def _extends_fence_line(self, text: str, index: int) -> bool:
        """Return whether `text[index]` is on a fence line that the prefill has already ended."""
        if not (self._openers and _ENDS_IN_FENCE_LINE.search(self._prefill)):
            return False
        before = "".join(self._buffer[:-1]) + text[:index]
        return "\n" not in before[len(before.rstrip()) :]
