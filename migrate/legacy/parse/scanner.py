"""Scan a text for blocks and turn markers in a single left-to-right pass."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from migrate.legacy import dialect
from migrate.legacy.dialect import NAMESPACE, ROLES, build_alternation
from migrate.legacy.parse.blocks import read_call, read_results
from migrate.legacy.parse.calls.block import is_block_open_after, read_block_start, read_stray_tag
from migrate.legacy.parse.definitions.cache import DefinitionCache
from migrate.legacy.parse.definitions.printed_lists import read_printed_list
from migrate.legacy.parse.elements.content import extract_string
from migrate.legacy.parse.markup import TAG, Element, Markup, ParseError
from migrate.legacy.parse.nodes import (
    Definition,
    Invocation,
    Marker,
    Node,
    Results,
    Unreadable,
    Verbatim,
)
from migrate.legacy.values.signatures import Signatures
from migrate.text.patterns import compile_lazily
lazy from migrate.legacy.parse import malformed_blocks
lazy from migrate.legacy.parse.definitions.json_definitions import read_json_definition
lazy from migrate.legacy.parse.definitions.xml_definitions import read_definition
lazy from migrate.legacy.parse.quoting import Quoting

# An unknown tag that precedes one of these may be a misspelled block tag.
_FIRST_CHILDREN = (
    dialect.TOOL_NAME | dialect.EARLIER_NAME | dialect.CALL | dialect.RESULT | dialect.ERROR
)
_TAG_OR_QUOTE = rf"""<(?: {NAMESPACE} (?:
            (?P<call>{(dialect.CALLS | dialect.CALL).pattern})[\s>]
          | (?P<results>{(dialect.RESULTS | dialect.RESULT).pattern})[\s>]
          | (?P<json_definition>{dialect.JSON_DEFINITION.pattern})(?:\s[^<>]*)?>
            (?={dialect.JSON_START})
          | (?P<definition>{dialect.ANY_DEFINITION.pattern})[\s>] )
        | /{NAMESPACE}(?P<stray_end>{dialect.ANY_DEFINITION.pattern})>
        | {dialect.TEXT.name}[ ]{dialect.JSON_ATTRIBUTE}>(?P<verbatim>"[^<]*"){dialect.TEXT.close}
        | (?P<quote>/?{(dialect.EXAMPLE | dialect.THINKING).pattern})(?:\s[^<>]*)?>
        | (?P<suspect>[\w-]+)>(?=\s*<{_FIRST_CHILDREN.pattern}>)
        | (?P<partial>/?[\w:]*)\s*\Z )
    | `(?P<ticks>`*) | ~(?P<tildes>~~+)"""
_NON_BLOCK_TOKENS = frozenset({"marker", "quote", "ticks", "tildes"})
_NODE_TYPES: dict[str | None, type[Node]] = {
    "call": Invocation,
    "results": Results,
    "definition": Definition,
    "json_definition": Definition,
}


class _Patterns(NamedTuple):
    token: re.Pattern[str]
    first_marker: re.Pattern[str]


def _build_patterns(words: Iterable[str]) -> _Patterns:
    marker = rf"(?P<marker>[ \t]*(?-i:{build_alternation(words)})):"
    token = compile_lazily(rf"{_TAG_OR_QUOTE} | \n{marker}", re.IGNORECASE | re.VERBOSE)
    return _Patterns(token, compile_lazily(marker))


_DEFAULT_PATTERNS = _build_patterns(ROLES)


class Scanner:
    """A scanner for one text. `signatures` provides the argument types of each tool.

    Turn markers are recognized only if `margin` is given, and must be indented by exactly `margin`
    unless `indented_markers` is true. A `user_word` such as `User` is an additional marker.
    """

    # Whether a calls block is open, and whether it was opened inside a quote.
    is_in_block = False
    _block_is_quoted = False
    quoting: Quoting | None = None

    def __init__(
        self,
        markup: Markup,
        signatures: Signatures,
        margin: str | None = None,
        *,
        indented_markers: bool = False,
        user_word: str | None = None,
        cache: DefinitionCache | None = None,
    ) -> None:
        self.markup = markup
        self.signatures = signatures
        self.margin = margin
        self.nodes: list[Node] = []
        self._indented_markers = indented_markers
        self._roles = {user_word: "user", **ROLES} if user_word else ROLES
        self._patterns = _build_patterns(self._roles) if user_word else _DEFAULT_PATTERNS
        self._cache = cache

    def scan(self, position: int = 0, *, only_prompt: bool = False) -> list[Node]:
        """Return the nodes from `position` on. If `only_prompt`, stop at the first reply."""
        text, next_token = self.markup.text, self._patterns.token.search
        position = self._consume_first_marker(position)
        while position < len(text):
            token = next_token(text, position)
            if self.is_in_block and (node := self._read_stray_tag(position, token)):
                position = self._add_node(node)
                continue
            if token is None:
                break
            if self.quoting:
                self.quoting.process_prose(position, token.start() + 1)
            if definitions := self._read_printed_list(position, token):
                position = max(map(self._add_node, definitions))
                continue
            if token.lastgroup not in _NON_BLOCK_TOKENS:
                node = self._read_block(token)
                position = self._add_node(node) if node else token.start() + 1
                continue
            position = token.end()
            if self._process_delimiter(token) and only_prompt and self._has_reached_reply():
                break
        if self.quoting:
            self.quoting.process_prose(position, len(text))
            self.quoting.mark_quoted_nodes(self.nodes)
        return self.nodes

    @property
    def open_quote_offset(self) -> int | None:
        """After a scan, the start offset of the earliest unclosed code or thinking."""
        return self.quoting.first_open_offset if self.quoting else None

    def _add_node(self, node: Node) -> int:
        self.nodes.append(node)
        was_open = self.is_in_block
        self.is_in_block = is_block_open_after(self.markup.text, node, was_open=was_open)
        if self.is_in_block and not was_open:
            self._block_is_quoted = bool(self.quoting and self.quoting.is_in_quote)
        return node.end

    def _read_printed_list(self, position: int, token: re.Match[str]) -> list[Definition]:
        if self.markup.is_reply or _NODE_TYPES.get(token.lastgroup) is not Definition:
            return []
        return read_printed_list(
            self.markup, position, token.start(), lambda item: scan(item, self.signatures)
        )

    def _read_block(self, token: re.Match[str]) -> Node | None:
        markup, offset = self.markup, token.start()
        try:
            node = self._read_token(token) or self._read_malformed(token)
        except ParseError as error:
            end = max(error.resume_offset, token.end())
            node_type = _NODE_TYPES.get(token.lastgroup, Verbatim)
            return Unreadable(
                offset, end, node_type, error.problem, is_unterminated=error.is_unterminated
            )
        if node is None and token.lastgroup == "call":
            node = read_block_start(markup, offset, self.nodes)
        if node is None and self.is_in_block and (tag := TAG.match(markup.text, offset)):
            node = self._read_in_block(tag)
        return node

    def _read_token(self, token: re.Match[str]) -> Node | None:
        markup, offset = self.markup, token.start()
        match token.lastgroup:
            case "call":
                return read_call(markup, offset, self.signatures, self.nodes)
            case "results":
                return read_results(markup, offset, self.nodes)
            case "definition":
                return self._read_definition(offset)
            case "json_definition":
                return read_json_definition(markup, offset, self.nodes)
            case "verbatim":
                tag, attribute = dialect.TEXT.name, dialect.JSON_ATTRIBUTE
                element = Element(tag, attribute, token["verbatim"], offset, token.end(), offset)
                return Verbatim(offset, token.end(), extract_string(markup, element))
        return None

    def _read_malformed(self, token: re.Match[str]) -> Node | None:
        markup, offset, node = self.markup, token.start(), None
        if token.lastgroup == "stray_end":
            node = malformed_blocks.read_unopened_definition(markup, token, self.nodes)
        elif token.lastgroup == "partial":
            node = malformed_blocks.read_partial_tag(markup, offset, self.nodes)
        return node or malformed_blocks.read_malformed_block(markup, offset, self.nodes)

    def _read_definition(self, offset: int) -> Node | None:
        if self._cache is None:
            return read_definition(self.markup, offset)
        return self._cache.get_or_parse(self.markup, offset)

    def _read_stray_tag(self, position: int, token: re.Match[str] | None) -> Node | None:
        text = self.markup.text
        tag = TAG.search(text, position, token.start() if token else len(text))
        return self._read_in_block(tag) if tag else None

    def _read_in_block(self, tag: re.Match[str]) -> Node | None:
        if self.quoting and not self._block_is_quoted and self.quoting.is_in_quote:
            return None  # Code or thinking between two calls may contain any markup.
        node = read_stray_tag(self.markup, tag)
        self.is_in_block = node is not None
        return node

    def _process_delimiter(self, token: re.Match[str]) -> bool:
        """Process a turn marker or quote delimiter. Return whether `token` is a marker."""
        if token.lastgroup == "marker":
            return self._add_marker(token)
        if self.quoting is None:
            self.quoting = Quoting(self.markup.text)
        self.is_in_block = self.is_in_block and not self._block_is_quoted
        if token.lastgroup == "quote":
            self.quoting.process_tag(token["quote"].lower(), token.start())
        else:
            self.quoting.process_delimiter(token, self.nodes)
        return False

    def _consume_first_marker(self, position: int) -> int:
        """Consume a marker at `position`, which no token matches without a line break."""
        if self.margin is None:
            return position
        marker = self._patterns.first_marker.match(self.markup.text, position)
        return marker.end() if marker and self._add_marker(marker) else position

    def _add_marker(self, token: re.Match[str]) -> bool:
        if self.margin is None:
            return False
        indented = token["marker"]
        word = indented.lstrip() if self._indented_markers else indented.removeprefix(self.margin)
        if word not in self._roles:
            return False
        self.nodes.append(Marker(token.start("marker"), token.end(), self._roles[word], word))
        self.is_in_block = False
        if self.quoting:
            self.quoting.process_marker()
        return True

    def _has_reached_reply(self) -> bool:
        if self.quoting and self.quoting.may_hide_markers:
            return False
        roles = (node.role for node in reversed(self.nodes) if isinstance(node, Marker))
        return list(islice(roles, 2)) == ["assistant", "user"]


def scan(
    markup: Markup,
    signatures: Signatures,
    start: int = 0,
    margin: str | None = None,
    *,
    indented_markers: bool = False,
    user_word: str | None = None,
    cache: DefinitionCache | None = None,
) -> list[Node]:
    """Return the nodes of `markup` from `start` on. See `Scanner` for the options."""
    if margin is None and "<" not in markup.text:
        return []
    scanner = Scanner(
        markup,
        signatures,
        margin,
        indented_markers=indented_markers,
        user_word=user_word,
        cache=cache,
    )
    return scanner.scan(start)
