"""Track the constructs that quote markup: fences, inline code, `<example>` and `<thinking>`.

A quote applies only once it is closed, which is known after the nodes in it are scanned.
"""

import re
from bisect import bisect_left
from itertools import accumulate

from migrate.legacy.dialect import EXAMPLE, THINKING
from migrate.legacy.parse.markup import LINE_END
from migrate.legacy.parse.nodes import Node, Quote, starts_line
from migrate.text.patterns import compile_lazily

_TAGS: dict[str, Quote] = {
    **dict.fromkeys(EXAMPLE, "example"),
    **dict.fromkeys(THINKING, "thinking"),
}

_FENCE_INFO = compile_lazily(r"[^`\n<]*(?:\n|\Z)")
_LANGUAGE = compile_lazily(r"[\w+#-]+[ \t\r]*(?:\n|\Z)")


class Quoting:
    """The open quotes of one text, and the ranges of its closed quotes."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.closed_quotes: list[tuple[int, int, Quote]] = []
        self.fence: re.Match[str] | None = None
        self.fence_has_marker = False
        self.code: re.Match[str] | None = None
        self.open_tags: dict[str, list[int]] = {}

    @property
    def may_hide_markers(self) -> bool:
        """Whether a turn marker at the current position may later prove to be quoted."""
        return bool(self.fence or any(map(self.open_tags.get, EXAMPLE)))

    @property
    def has_open_block(self) -> bool:
        """Whether a fence or an element is open."""
        return bool(self.fence or any(self.open_tags.values()))

    @property
    def is_in_quote(self) -> bool:
        """Whether any quote is open, inline code included."""
        return bool(self.code) or self.has_open_block

    @property
    def first_open_offset(self) -> int | None:
        """The start offset of the earliest open code or thinking, if any."""
        starts = [run.start() for run in (self.code, self.fence) if run]
        starts += [open_offsets[0] for tag in THINKING if (open_offsets := self.open_tags.get(tag))]
        return min(starts, default=None)

    def process_prose(self, start: int, end: int) -> None:
        """Process the prose from `start` to `end`. A line break terminates inline code."""
        if self.code and self.text.find("\n", start, end) >= 0:
            self.code = None

    def process_marker(self) -> None:
        """Process a turn marker."""
        self.fence_has_marker = bool(self.fence)
        if not self.may_hide_markers:
            self.open_tags.clear()

    def process_tag(self, tag: str, offset: int) -> None:
        """Process the `tag` at `offset`. A closing tag includes its slash."""
        if self.code:
            return
        name = tag.removeprefix("/")
        open_offsets = self.open_tags.setdefault(name, [])
        if name == tag:
            open_offsets.append(offset)
        elif open_offsets:
            self.closed_quotes.append((open_offsets.pop(), offset, _TAGS[name]))

    def process_delimiter(self, run: re.Match[str], prior_nodes: list[Node]) -> None:
        """Process a `run` of backticks or tildes."""
        if self.code:
            if run[0] == self.code[0]:
                self.closed_quotes.append((self.code.start(), run.end(), "code"))
                self.code = None
        elif self.fence:
            self._process_delimiter_in_fence(self.fence, run)
        elif len(run[0]) > 2 and self._opens_fence(run, prior_nodes):
            self.fence, self.fence_has_marker = run, False
        elif run[0][0] == "`":
            self.code = run

    def _opens_fence(self, run: re.Match[str], prior_nodes: list[Node]) -> bool:
        info = _FENCE_INFO if starts_line(self.text, run.start(), prior_nodes) else _LANGUAGE
        return bool(info.match(self.text, run.end()))

    def _process_delimiter_in_fence(self, fence: re.Match[str], run: re.Match[str]) -> None:
        if run[0].startswith(fence[0]) and LINE_END.match(self.text, run.end()):
            self.closed_quotes.append((fence.start(), run.end(), "fence"))
            self.fence = None
        elif self.fence_has_marker and run[0] == fence[0] and _LANGUAGE.match(self.text, run.end()):
            # A later turn opens a new fence, so the previous one was truncated.
            self.fence, self.fence_has_marker = run, False

    def mark_quoted_nodes(self, nodes: list[Node]) -> None:
        """Set `quoted_by` on each of `nodes`."""
        starts = [node.start for node in nodes]
        for kind in sorted({kind for _, _, kind in self.closed_quotes}):
            depth_changes = [0] * (len(nodes) + 1)
            for start, end, quote_kind in self.closed_quotes:
                if quote_kind == kind:
                    depth_changes[bisect_left(starts, start)] += 1
                    depth_changes[bisect_left(starts, end)] -= 1
            for node, depth in zip(nodes, accumulate(depth_changes), strict=False):
                if depth:
                    node.quoted_by += (kind,)
