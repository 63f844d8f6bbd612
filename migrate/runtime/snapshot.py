"""Determine which parts of a partially received reply are final.

Only the scanner parses blocks. This module decides which tags require a scan, and whether more text
could change the scan's result.
"""

import re
from enum import Enum, auto
from functools import cached_property

from migrate.legacy.dialect import CALLS, EARLIER_CALL, NAMESPACE, NODE_STARTS, TOOL_NAME
from migrate.legacy.parse.markup import TAG, Markup
from migrate.legacy.parse.nodes import CallsTag, Node, Skeleton, Unreadable
from migrate.legacy.parse.scanner import Scanner
from migrate.legacy.values.signatures import Signatures, find_no_signature
from migrate.text.patterns import compile_lazily

MAX_TAG_LENGTH = 100

_START = rf"<{NAMESPACE}{NODE_STARTS.pattern}"
_WORD = r"[\w:.-]+"
_TAG_KIND = compile_lazily(
    rf"""(?ix) (?P<unfinished> (?: </?[\w:.-]*\s* | {_START}[\s/][^<>]* ) \Z )
    | (?P<mention> (?: {_START}(?:[\s/][^<>]*|)>\s* ){{1,4}} )   # Tags of the format,
      (?: (?P<no_content_yet> (?:<[^<>]*|{_WORD}\s*|) \Z )
        | (?P<content> [<{{\["] | {_WORD}\s*\( )                 # and a child, JSON or `name(`.
        | )
    | <{_WORD}>\s*                                               # Any other tag,
      (?: (?P<no_child_yet> (?:<[\w:.-]*|) \Z )
        | (?P<pair> <{_WORD}> ) )                                # and the next."""
)
_NO_TAG = compile_lazily(r"<\s+\S")
_CLOSING_TAG = compile_lazily(rf"(?i)</{NAMESPACE}({NODE_STARTS.pattern})>")
# An earlier-dialect call uses a wrapper's tag, and may be inside another wrapper.
_WRAPPER_END = rf"(?!{EARLIER_CALL.close_pattern}){CALLS.close_pattern}"
_LAST_TAG = compile_lazily(rf"(?i)(?:(?P<wrapper>{_WRAPPER_END})|{NODE_STARTS.close_pattern})\Z")
_NEXT_TOKEN = compile_lazily(r"\s*(?:(?P<word>[^\s<.…])|[^\s<]|<(?!!)[^<>]*>)")


class TagKind(Enum):
    """The construct that a `<` starts, judging by the text directly after it."""

    PROSE = auto()
    UNFINISHED = auto()  # More text is needed to classify it.
    MENTION = auto()  # Opening tags of the format, followed by prose.
    BLOCK = auto()


def classify_tag(text: str, offset: int, *, is_in_block: bool) -> TagKind:
    """Classify the `<` at `offset`. If `is_in_block`, any tag may be a malformed call."""
    match = _TAG_KIND.match(text, offset)
    match match and match.lastgroup:
        case "unfinished" | "no_content_yet" | "no_child_yet":
            return TagKind.UNFINISHED
        case "mention":
            return TagKind.MENTION
        case "content":
            return TagKind.BLOCK
        case "pair" if match and _may_be_misspelled(match[0]):
            return TagKind.BLOCK
    return TagKind.BLOCK if is_in_block and not _NO_TAG.match(text, offset) else TagKind.PROSE


def _may_be_misspelled(two_tags: str) -> bool:
    """Return whether `two_tags` would scan as a misspelled block if a tool name followed."""
    nodes = Scanner(Markup(two_tags + TOOL_NAME.open, is_reply=True), find_no_signature).scan()
    return bool(nodes) and nodes[0].start == 0


class Snapshot:
    """A scan of the text received so far. `nodes` maps start offsets to nodes."""

    def __init__(self, text: str, signatures: Signatures, *, escaped: bool) -> None:
        # A trailing run of backticks may grow, and would then no longer close a quote.
        self.text = text.rstrip("`~ \t\r")
        markup = Markup(self.text, escaped=escaped, is_reply=True)
        scanner = Scanner(markup, signatures)
        self.nodes = {node.start: node for node in scanner.scan()}
        ends = (0, *(node.end for node in self.nodes.values()))
        self._previous_end = dict(zip(self.nodes, ends, strict=False))
        self._open_quote_offset = scanner.open_quote_offset
        self._undecided_offset = (
            len(self.text) if markup.undecided_offset is None else markup.undecided_offset
        )

    def is_prose(self, offset: int, kind: TagKind) -> bool:
        """Return whether the tag at `offset`, which starts no node, can never start one."""
        if kind is TagKind.MENTION:
            return offset < self._undecided_offset
        opening = TAG.match(self.text, offset)
        return opening is not None and offset < self._last_closing_offsets.get(
            opening["name"].lower(), offset
        )

    def has_ended(self, node: Node) -> bool:
        """Return whether all content of `node` has been received."""
        if node.end > self._undecided_offset:
            return False
        last_tag = self._find_last_tag(node)
        if not isinstance(node, Unreadable):
            return last_tag is not None or isinstance(node, CallsTag)
        # An unreadable block extends as far as possible, unless it is a mention in inline code.
        match = _TAG_KIND.match(self.text, node.start)
        is_code_mention = (
            match and match.lastgroup == "mention" and self.text.startswith("`", match.end())
        )
        return bool(is_code_mention or (last_tag and last_tag["wrapper"]))

    def may_grow(self, node: Node) -> bool:
        """Return whether a wrapper's closing tag could still extend the complete `node`."""
        last_tag = self._find_last_tag(node)
        if last_tag is None or last_tag["wrapper"]:
            return False
        next_token = _NEXT_TOKEN.match(self.text, node.end)
        return next_token is None or (isinstance(node, Skeleton) and not next_token["word"])

    def may_become_quoted(self, node: Node) -> bool:
        """Return whether `node` is in code or thinking that is still open."""
        quote_start = self._open_quote_offset
        return not node.is_quoted and quote_start is not None and quote_start < node.start

    def is_quote_sensitive(self, node: Node) -> bool:
        """Return whether `node` is quoted or follows a backtick, which more text may change."""
        before = self.text[self._previous_end[node.start] : node.start]
        return node.is_quoted or "`" in before.rpartition("\n")[2]

    @cached_property
    def _last_closing_offsets(self) -> dict[str, int]:
        tags = _CLOSING_TAG.finditer(self.text, 0, self._undecided_offset)
        return {tag[1].lower(): tag.start() for tag in tags}

    def _find_last_tag(self, node: Node) -> re.Match[str] | None:
        return _LAST_TAG.search(self.text, max(node.start, node.end - MAX_TAG_LENGTH), node.end)
