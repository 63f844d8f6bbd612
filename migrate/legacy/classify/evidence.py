"""Decide whether a text uses the legacy format, and whether that is certain enough for an edit.

`<tool>`, `<function>`, `<invoke>` and `<result>` also occur in other XML vocabularies, so the
scanner's nodes for them are only candidates. `drop_data_nodes` removes the candidates that have no
evidence of tool use, and `find_unproven_block` applies the stricter test for an edit.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from migrate.findings.catalog import syntax_rules
from migrate.legacy import dialect
from migrate.legacy.classify.enclosures import Enclosures, find_enclosures
from migrate.legacy.classify.persona import addresses_model
from migrate.legacy.classify.stock_sentences import has_stock_sentence
from migrate.legacy.dialect import CALL, CALLS, DEFINITION, DEFINITIONS, NAMESPACE, RESULTS
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import (
    Definition,
    Invocation,
    Marker,
    Node,
    Results,
    Skeleton,
    Template,
    Unreadable,
    Verbatim,
    is_definition,
)
from migrate.legacy.values.type_names import read_type
from migrate.text.edits import Range, RangeIndex, find_gaps
from migrate.text.patterns import compile_lazily

type _Element = tuple[int, int, str]  # The start offset, the end offset and the tag name.

# Pairs of tags that no other XML vocabulary has.
_CALL_TAGS = (
    rf"{CALLS.name}>\s*<{NAMESPACE}{CALL.name}[\s>]"
    rf"|{CALL.name}>\s*{dialect.TOOL_NAME.open_pattern}"
)
_CERTAIN_CALL = compile_lazily(rf"<{NAMESPACE}(?:{_CALL_TAGS})", re.IGNORECASE)
_CERTAIN_TOOL_USE = compile_lazily(
    rf"""<{NAMESPACE}(?: {_CALL_TAGS} | {RESULTS.name}>\s*<{NAMESPACE}
      (?:{dialect.ERROR.pattern}>|{dialect.RESULT.name}>\s*{dialect.TOOL_NAME.open_pattern}) )""",
    re.IGNORECASE | re.VERBOSE,
)
_CALL_TAG = compile_lazily(rf"{CALLS.open_pattern}|<{NAMESPACE}{CALL.name}\s+name=", re.IGNORECASE)
_FORMAT_DEFINITION_TAG = compile_lazily(
    rf"[^<]*<{NAMESPACE}{DEFINITION.pattern}[\s>]", re.IGNORECASE
)
_COMMON_OPENING_TAG = compile_lazily(
    rf"[^<]*<{NAMESPACE}{dialect.JSON_DEFINITION.pattern}(?:\s[^<>]*)?>"
    rf"(?P<json>{dialect.JSON_START})?",
    re.IGNORECASE,
)
_COMMON_CLOSING_TAG = compile_lazily(dialect.JSON_DEFINITION.close_pattern, re.IGNORECASE)
_FORMAT_NAME_TAG = compile_lazily(
    (dialect.TOOL_NAME | dialect.EARLIER_NAME).open_pattern, re.IGNORECASE
)
_PARAMETER_LIST = compile_lazily(
    rf"<{NAMESPACE}{(dialect.PARAMETERS | dialect.PARAMETER | dialect.PARAMETER_GROUPS).pattern}\b",
    re.IGNORECASE,
)
_TYPE_NAME = compile_lazily(rf"""(?i)\b{dialect.TYPE.pattern}(?:>|["']?\s*[=:]\s*["'])\s*(\w+)""")
_SCHEMA_SYNTAX = compile_lazily(
    rf"""(?i){dialect.ARGUMENT_LINES.open_pattern}|["']type["']\s*:\s*["']object["']"""
)
_TYPE_KEYWORDS = ("type", "anyOf", "$ref")
_MAX_ANCESTOR_COUNT = 20

# Each alternative also ends at the end of the text, which keeps the search linear.
_NOT_PROSE = compile_lazily(
    r"""(?sx) \A\s*---\r?\n .*? (?:\n---|\Z)                    # Front matter
    | <!-- .*? (?:-->|\Z) | <!\[CDATA\[ .*? (?:\]\]>|\Z) | <!DOCTYPE[^\[<>]*\[ .*? (?:\]\s*>|\Z)
    | <[%?] .*? (?:[%?]>|\Z) | <(?:[^<>"]|"[^"<]*")*>
    | \{[%\#*] .*? (?:[%\#*]\}|\Z) | \{\{ .*? (?:\}\}|\Z) | \{[^{}]*\}
    | [/@\#]\* .*? (?:\*[/@\#]|\Z)
    | (?m:^[ \t]*(?:[\#@%;]|//|--|```)[^\n]*)                   # A comment or a directive
    """
)
# Two words, a word that ends a sentence, or text in a script without spaces.
_PROSE = compile_lazily(r"[^\W\d_],? [^\W\d_]|[^\W\d_][.!?:](?!\S)|[^\W\x00-\u024f]{2}")
_FIRST_CHARACTER = compile_lazily(r"\s*(\S)")
_TAG = compile_lazily(r"</?[^\W\d][^<>]*>|<!\[CDATA\[|\]\]>")


def has_certain_tool_use(texts: Iterable[str]) -> bool:
    """Return whether any of `texts` has a call, a skeleton or a result in the documented tags."""
    return any(map(_CERTAIN_TOOL_USE.search, texts))


def drop_data_nodes(
    markup: Markup, nodes: list[Node], *, has_tool_use: bool = False, is_message: bool = False
) -> list[Node]:
    """Return the `nodes` of `markup` without those that belong to another XML vocabulary.

    `has_tool_use` is evidence from outside the text, such as a stop sequence. If `is_message`, the
    text is part of a conversation, so its calls and results need no evidence.
    """
    candidates = [node for node in nodes if _has_common_tag(markup.text, node)]
    checks_calls = not (has_tool_use or is_message) and _may_be_document(markup.text, nodes)
    if not (candidates or checks_calls):
        return nodes
    evidence = _Evidence(markup.text, nodes, has_tool_use=has_tool_use)
    data_nodes = set(evidence.find_data_definitions(candidates))
    if checks_calls and evidence.has_foreign_calls and not evidence.is_prompt:
        data_nodes.update(
            node
            for node in nodes
            if not isinstance(node, (Marker, Verbatim)) and not is_definition(node)
        )
    return [node for node in nodes if node not in data_nodes]


def find_unproven_block(
    markup: Markup, nodes: Sequence[Node], *, has_tool_use: bool = False
) -> Node | None:
    """Return the first definition or result in `nodes` if `markup` lacks evidence for an edit.

    A skeleton, a call, a stock sentence or `has_tool_use` is always enough. Otherwise, the less
    the blocks look like the format, the more the prose around them must look like a prompt.
    """
    text = markup.text
    definitions = [node for node in nodes if is_definition(node)]
    blocks = definitions or [node for node in nodes if isinstance(node, Results)]
    evidence = _Evidence(text, nodes, has_tool_use=has_tool_use)
    if not blocks or evidence.has_call_instructions:
        return None
    if not definitions:
        is_proven = not evidence.has_foreign_calls or evidence.addresses_model_in_field
    elif all(_has_only_common_tags(text, node) for node in definitions):
        is_proven = addresses_model(evidence.top_level_text)
    elif evidence.has_prose or evidence.has_stock_sentence_in_field:
        is_proven = True
    elif evidence.is_prompt:
        is_proven = not evidence.is_foreign_document or evidence.addresses_model_in_field
    else:
        is_common = any(_has_common_tag(text, node) for node in definitions)
        is_proven = not (is_common or evidence.is_foreign_document)
    return None if is_proven else blocks[0]


def has_prose(markup: Markup, nodes: Sequence[Node]) -> bool:
    """Return whether `markup` has prose outside its `nodes` and outside all elements."""
    return _Evidence(markup.text, nodes, has_tool_use=False).has_prose


class _Evidence:
    """The signs of tool use in one text. Each is computed on first access."""

    def __init__(self, text: str, nodes: Sequence[Node], *, has_tool_use: bool) -> None:
        self._text, self._nodes, self._has_tool_use = text, nodes, has_tool_use
        self._blocks = [(node.start, node.end) for node in nodes]

    @cached_property
    def _enclosures(self) -> Enclosures:
        return find_enclosures(self._text, find_gaps(self._blocks, 0, len(self._text)))

    @cached_property
    def _elements(self) -> list[_Element]:
        """The range and name of each element, in order. A truncated root ends with the text."""
        elements = [(*element.range, element.opening.name) for element in self._enclosures.closed]
        first_block_start = self._blocks[0][0] if self._blocks else len(self._text)
        unpaired = self._enclosures.unpaired
        unclosed = (tag for tag in unpaired if not tag.is_closing and tag.start < first_block_start)
        root = min(unclosed, key=lambda tag: tag.start, default=None)
        if root and root.name not in DEFINITIONS and not _is_prose(self._text[: root.start]):
            elements.append((root.start, len(self._text), root.name))
        return sorted(elements)

    def _join_text_outside(self, ranges: Iterable[Range]) -> str:
        outside = find_gaps(sorted([*ranges, *self._blocks]), 0, len(self._text))
        return "\n\n".join(self._text[start:end] for start, end in outside)

    @cached_property
    def top_level_text(self) -> str:
        """The text outside all elements, without comments, directives and front matter."""
        text = self._join_text_outside(element[:2] for element in self._elements)
        return _NOT_PROSE.sub("\n", text)

    @cached_property
    def has_prose(self) -> bool:
        """Whether there is prose outside all elements."""
        return bool(_PROSE.search(self.top_level_text))

    @cached_property
    def addresses_model_in_field(self) -> bool:
        """Whether any text outside the blocks addresses a model."""
        return addresses_model(_NOT_PROSE.sub("\n", self._join_text_outside(())))

    @cached_property
    def is_foreign_document(self) -> bool:
        """Whether the text is only markup, with every block under another vocabulary's root."""
        return self._is_document(excluded_roots=dialect.PROMPT_ROOTS | DEFINITIONS)

    @cached_property
    def has_foreign_calls(self) -> bool:
        """As `is_foreign_document`, but `<tools>` is foreign too, since it never holds a call."""
        return self._is_document(excluded_roots=dialect.PROMPT_ROOTS)

    def _is_document(self, *, excluded_roots: dialect.Tags) -> bool:
        roots, previous_end = [], 0
        for start, end, name in self._elements:
            if start >= previous_end:
                roots += [] if name in excluded_roots else [(start, end)]
                previous_end = end
        is_in_root = RangeIndex(roots).covers
        return all(is_in_root(start) for start, _ in self._blocks) and not self.has_prose

    @cached_property
    def is_prompt(self) -> bool:
        """Whether there is a documented definition or result, or instructions for calls."""
        has_definition = any(_is_documented(self._text, node) for node in self._nodes)
        return has_definition or has_certain_tool_use([self._text]) or self.has_call_instructions

    @cached_property
    def has_call_instructions(self) -> bool:
        """Whether there is a skeleton, a call, or a stock sentence that is not in a field."""
        if self._has_tool_use or _CERTAIN_CALL.search(self._text):
            return True
        if self.has_prose and _CALL_TAG.search(self._text):
            return True
        has_call = any(isinstance(node, (Skeleton, Invocation)) for node in self._nodes)
        if has_call and not self.has_foreign_calls:
            return True
        # An element without a block in it is a field, whose text may be data.
        containers = {parent for parents in self._ancestors.values() for parent in parents}
        fields = (element[:2] for element in self._elements if element not in containers)
        return _has_stock_sentence(self._join_text_outside(fields))

    @cached_property
    def has_stock_sentence_in_field(self) -> bool:
        """Whether any element has a stock sentence, which counts only beside typed parameters."""
        return _has_stock_sentence(self._join_text_outside(()))

    @cached_property
    def _ancestors(self) -> dict[Node, list[_Element]]:
        """The innermost elements around each node, from the outside in."""
        ancestors, stack, pending = {}, [], self._elements[::-1]
        for node in self._nodes:
            while pending and pending[-1][0] < node.start:
                if (element := pending.pop())[1] > node.start:
                    stack.append(element)
            while stack and stack[-1][1] <= node.start:
                stack.pop()
            ancestors[node] = stack[-_MAX_ANCESTOR_COUNT:]
        return ancestors

    def find_data_definitions(self, candidates: list[Node]) -> Iterator[Node]:
        """Yield the `candidates` that are data. Those with one parent are decided together."""
        groups: dict[_Element | None, list[Node]] = {}
        for node in filter(is_definition, self._nodes):
            parents = [
                element for element in self._ancestors[node] if element[2] not in DEFINITIONS
            ]
            groups.setdefault(parents[-1] if parents else None, []).append(node)
        common = set(candidates)
        unproven = {
            parent: group
            for parent, group in groups.items()
            if not any(node not in common or self._is_self_evident(node) for node in group)
        }
        has_other_definitions = len(unproven) < len(groups)
        for parent, group in unproven.items():
            # A prompt that lists its tools in one element may quote an inventory in another.
            is_tool_list = parent is None or parent[2].endswith(dialect.JSON_DEFINITIONS)
            if not (self.is_prompt and (is_tool_list or not has_other_definitions)):
                yield from group

    def _find_element_end(self, node: Node) -> int:
        """Return the end offset of the element of `node`. An unreadable node ends at its error."""
        if not isinstance(node, Unreadable):
            return node.end
        index = bisect_right(self._blocks, (node.start, node.end))
        limit = self._blocks[index][1] if index < len(self._blocks) else len(self._text)
        closing = _COMMON_CLOSING_TAG.search(self._text, node.start, limit)
        return closing.end() if closing else limit

    def _is_self_evident(self, node: Node) -> bool:
        """Return whether `node`, a `<tool>` or a `<function>`, needs no evidence from the text."""
        block = self._text[node.start : self._find_element_end(node)]
        opening = _COMMON_OPENING_TAG.match(block)
        is_json = bool(opening and opening["json"])
        is_typed = _has_typed_parameters(node, block, is_json=is_json)
        if not self.is_foreign_document:
            is_incomplete = isinstance(node, Template) or (is_json and type(node) is not Definition)
            return is_typed or is_incomplete
        # API references have typed parameters too, but none of the format's tags for a name.
        if isinstance(node, Definition) and (is_json or _FORMAT_NAME_TAG.search(block)):
            return is_typed
        return is_typed and (self.is_prompt or self.has_stock_sentence_in_field)


def _has_common_tag(text: str, node: Node) -> bool:
    """Return whether `node` is a definition in `<tool>` or `<function>`."""
    if not is_definition(node) or _FORMAT_DEFINITION_TAG.match(text, node.start, node.end):
        return False
    last_tag_start = max(node.start, text.rfind("<", node.start, node.end))
    return bool(
        _COMMON_OPENING_TAG.match(text, node.start, node.end)
        or _COMMON_CLOSING_TAG.match(text, last_tag_start, node.end)
    )


def _has_only_common_tags(text: str, node: Node) -> bool:
    """Return whether `node` is a `<tool>` or a `<function>` without JSON or the format's tags."""
    opening = _COMMON_OPENING_TAG.match(text, node.start, node.end)
    is_xml = opening and not opening["json"] and _has_common_tag(text, node)
    return bool(is_xml) and not _FORMAT_NAME_TAG.search(text, node.start, node.end)


def _is_documented(text: str, node: Node) -> bool:
    """Return whether `node` is a `<tool_description>` with a list of parameters."""
    if not is_definition(node) or not _FORMAT_DEFINITION_TAG.match(text, node.start, node.end):
        return False
    return bool(_PARAMETER_LIST.search(text, node.start, node.end))


def _has_typed_parameters(node: Node, block: str, *, is_json: bool) -> bool:
    """Return whether `node`, whose text is `block`, has a JSON Schema or a typed parameter."""
    if _SCHEMA_SYNTAX.search(block):
        return True
    if isinstance(node, Definition):
        members = (node.tool.schema or {}).get("properties")
        schemas = members.values() if isinstance(members, dict) else ()
        typed_count = sum(
            isinstance(schema, dict) and any(key in schema for key in _TYPE_KEYWORDS)
            for schema in schemas
        )
        # A parameter with no type is given `string`.
        return typed_count > sum(
            element.rule is syntax_rules.MISSING_TYPE for element in node.problems
        )
    listing = _PARAMETER_LIST.search(block)
    type_names = _TYPE_NAME.findall(block, listing.end() if listing else 0)
    return bool(listing or is_json) and any(read_type(name).is_known for name in type_names)


def _may_be_document(text: str, nodes: Sequence[Node]) -> bool:
    """Return False if `text` has no `nodes`, or starts with one of them or with a word."""
    first = _FIRST_CHARACTER.match(text)
    return bool(nodes and first and not first[1].isalnum() and first.start(1) < nodes[0].start)


def _is_prose(text: str) -> bool:
    return bool(_PROSE.search(_NOT_PROSE.sub("\n", text)))


def _has_stock_sentence(text: str) -> bool:
    return has_stock_sentence(_TAG.sub("\n\n", text))
