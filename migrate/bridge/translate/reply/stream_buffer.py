"""Incremental text filters that buffer a streamed reply at tags, token limits and stops."""

import re
from collections.abc import Sequence

from migrate.bridge.translate.style.tags import FORMAT_TAG, PARTIAL_TAG
from migrate.text.patterns import compile_lazily

# No token spans two words, more than four East Asian characters, or more than 64 of any others.
_EAST_ASIAN = r"\u0e00-\u0eff\u2e80-\u9fff\uac00-\ud7af"
_MAXIMAL_TOKEN = compile_lazily(rf"[{_EAST_ASIAN}]{{1,4}}|[^\s{_EAST_ASIAN}]{{1,64}}")


class TagBuffer:
    """A filter that passes text up to the first match of `tags`, and buffers the rest."""

    def __init__(self, tags: re.Pattern[str] = FORMAT_TAG) -> None:
        self.has_tag = False
        self._tags = tags
        self._buffer: list[str] = []

    def feed(self, text: str) -> str:
        if self.has_tag:
            self._buffer.append(text)
            return ""
        if self._buffer:
            text = self._buffer.pop() + text
        if "<" not in text:
            return text
        tag = self._tags.search(text)
        self.has_tag = tag is not None
        if start := tag or PARTIAL_TAG.search(text):
            self._buffer.append(text[start.start() :])
            return text[: start.start()]
        return text

    def close(self) -> str:
        buffered, self._buffer = "".join(self._buffer), []
        return buffered


class TokenLimiter:
    """A filter that passes text until a lower bound on its token count exceeds `max_tokens`."""

    def __init__(self, max_tokens: int | None) -> None:
        self.is_exceeded = False
        self._remaining_count = max_tokens
        self._last_token = ""  # Counted again with the next chunk, which may extend it.
        self._buffered_space = ""

    def feed(self, text: str) -> str:
        """Return the part of `text` that is within the limit."""
        if self._remaining_count is None:
            return text
        if self.is_exceeded:
            return ""
        sent_length = len(self._last_token)
        text = self._last_token + self._buffered_space + text
        end = 0
        self._last_token = self._buffered_space = ""
        for token in _MAXIMAL_TOKEN.finditer(text):
            if token.start() >= sent_length:
                if self._remaining_count == 0:
                    self.is_exceeded = True
                    return text[sent_length:end]
                self._remaining_count -= 1
            end = token.end()
            if end == len(text):
                self._last_token = token[0]
        if self._remaining_count == 0:
            text, self._buffered_space = text[:end], text[end:]
        return text[sent_length:]

    def close(self) -> str:
        """Return the whitespace that follows the last token."""
        buffered, self._buffered_space = self._buffered_space, ""
        return buffered


class StopFinder:
    """A filter that passes text until one of `stops` is complete, and sets `stop` to it."""

    def __init__(self, stops: Sequence[str]) -> None:
        self.stop: str | None = None
        self._stops = stops
        self._buffer = ""

    def feed(self, text: str) -> str:
        if self.stop is not None:
            return ""
        text, safe_end = self._buffer + text, len(self._buffer) + len(text)
        matches = []
        for stop in self._stops:
            if stop[0] not in text:
                continue
            if (start := text.find(stop)) >= 0:
                matches.append((start + len(stop), start, stop))
            else:
                safe_end = min(safe_end, _find_partial_stop(text, stop))
        if matches:
            _, safe_end, self.stop = min(matches)
        self._buffer = "" if matches else text[safe_end:]
        return text[:safe_end]

    def close(self) -> str:
        buffered, self._buffer = self._buffer, ""
        return buffered


def _find_partial_stop(text: str, stop: str) -> int:
    """Return the offset of an incomplete `stop` that ends `text`, or else `len(text)`."""
    start = text.find(stop[0], max(0, len(text) - len(stop) + 1))
    while start >= 0 and not stop.startswith(text[start:]):
        start = text.find(stop[0], start + 1)
    return len(text) if start < 0 else start
