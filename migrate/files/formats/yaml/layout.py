"""Locates and replaces single entries in the text of a YAML file."""

import re
from collections.abc import Iterator, Sequence

from migrate.files.document import make_character_range
from migrate.files.formats.data_editing import (
    DataEditor,
    are_similar_collections,
    splice_comma_separated,
)
from migrate.files.formats.yaml.blocks import edit_block_scalar
from migrate.files.formats.yaml.outline import Members
from migrate.files.formats.yaml.parsing import CORE_TAG, ParsedYaml
from migrate.files.layout import Key, Member, Node, StringEdits
from migrate.files.string_editing import Segment, StoredString, map_string_edits
from migrate.findings import Problem, quote
from migrate.findings.catalog import convert_rules
from migrate.model import Json
from migrate.text.edits import Edit, apply_edits
from migrate.text.line_endings import detect_line_ending, find_line_break_start
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import ESCAPE, Locator, SourceMap, build_whitespace_locator, unescape
lazy from migrate.files.formats.yaml.verifying import verify_yaml_text
lazy from migrate.files.formats.yaml.writing import format_block_style, format_flow_style

_COLLECTION_STYLES = ("block", "flow", "stream")
_PROPERTIES = compile_lazily(r"(?:[&!]\S*\s+)*")
_REST_OF_LINE = compile_lazily(r"[^\r\n]*")
_COMMENT = compile_lazily(r"(?<!\S)#[^\r\n]*")
_APOSTROPHES = compile_lazily("''")
_TYPED_IN_YAML_1_1 = compile_lazily(
    r"(?i)yes|no|on|off|[-+]?(?:0[0-7]+|\d+(?::[0-5]?\d)+|\.inf)|\.nan"
)


class YamlLayout:
    """The `Layout` of a YAML text."""

    def __init__(self, text: str, parsed: ParsedYaml) -> None:
        self.text, self.root, self.scalar_formats = text, parsed.outline.root, parsed.scalar_formats
        self.has_aliases, self._parsed = parsed.has_aliases, parsed
        self._line_ending = detect_line_ending(text)

    def get_members(self, node: Node) -> Members:
        return self._parsed.outline.get_members(node)

    def create_locator(self, node: Node, value: str) -> Locator:
        if node.style == "alias":
            return lambda offset: node.start
        return build_whitespace_locator(value, lambda: self._decode_scalar(node, node.end))

    def _decode_scalar(self, node: Node, end: int) -> SourceMap:
        """Decode the escapes of `node` up to `end`. Indentation and line folding are kept."""
        escapes = {'"': ESCAPE, "'": _APOSTROPHES}.get(node.style)
        decode = unescape if node.style == '"' else lambda pair: "'"
        return SourceMap().add_range(
            self.text, self._find_content_start(node), end, escapes, decode
        )

    def edit_string(
        self, node: Node, old: str, new: str, edits: Sequence[Edit]
    ) -> list[Edit] | None:
        if edits and node.style in ("'", '"'):
            return self._edit_quoted_string(node, old, edits)
        if node.style not in ("|", ">"):
            return None
        start = _skip_match(_PROPERTIES, self.text, node.start)
        end = self._find_line_end(node.end)
        lines = edit_block_scalar(self.text[start:end].splitlines(), old, new)
        return [Edit(start, end, self._line_ending.join(lines))] if lines else None

    def _edit_quoted_string(self, node: Node, old: str, edits: Sequence[Edit]) -> list[Edit] | None:
        """Map `edits` to the file if `node` is on one line, where no white space is folded."""

        def encode(text: str) -> str | None:
            if node.style == '"':
                return format_flow_style(text, self.scalar_formats)[1:-1]
            return text.replace("'", "''") if text.isprintable() else None

        start, end = self._find_content_start(node), node.end - 1
        source = self._decode_scalar(node, end)
        if self._find_line_end(start) < end or source.text != old:
            return None
        return map_string_edits(
            self.text, StoredString(source, [Segment(start, end, encode)]), edits
        )

    def compute_edits(self, old: Json, new: Json, string_edits: StringEdits) -> list[Edit]:
        if are_similar_collections(old, new) and self.get_members(self.root):
            edits = list(DataEditor(self, string_edits).iter_edits(self.root, old, new))
        else:
            edits = [self._replace_document(self.root, new)]
        end = len(self.text)
        is_unterminated = any(edit.end >= end for edit in edits) and not self.text.endswith(
            ("\n", "\r")
        )
        if is_unterminated and not self.verify_edited_text(apply_edits(self.text, edits), new):
            edits.append(Edit(end, end, self._line_ending))  # A `|` block needs a final line break.
        return edits

    def verify_edited_text(self, edited: str, data: Json) -> bool:
        return verify_yaml_text(edited, data, self._parsed)

    def find_json_losses(self) -> list[Problem]:
        tags = {
            tag.replace(CORE_TAG, "!!"): offset
            for offset, tag in reversed(self._parsed.tags.items())
        }
        causes = {
            offset: f"JSON can't represent the tag {quote(tag)}" for tag, offset in tags.items()
        }
        for text, offset in self._parsed.ambiguous.items():
            if _TYPED_IN_YAML_1_1.fullmatch(text):
                causes[offset] = (
                    f"{quote(text)} is written as a string, which it is not in YAML 1.1"
                )
        remedy = "Check the value in the result, or use --write, which keeps it as it is."
        return [
            convert_rules.YAML_AS_JSON.create_problem(make_character_range(offset), cause, remedy)
            for offset, cause in causes.items()
        ]

    def splice(
        self, parent: Node, start: int, stop: int, members: Sequence[Member]
    ) -> Iterator[Edit]:
        if parent.style == "stream":
            old = self.get_members(parent).slice_nodes(start, stop)
            for node, (_, value) in zip(old, members, strict=False):
                yield self._replace_document(node, value)
        elif parent.style == "flow":
            yield self._splice_flow(parent, start, stop, members)
        else:
            yield self._splice_block(parent, start, stop, members)

    def _replace_document(self, node: Node, value: Json) -> Edit:
        comments = [comment[0] for comment in self._find_comments([node], node.start, node.end)]
        lines = self._insert_properties(self._format_block(value), node, value, offset=0)
        return Edit(node.start, node.end, self._line_ending.join([*comments, *lines]))

    def _splice_flow(self, parent: Node, start: int, stop: int, members: Sequence[Member]) -> Edit:
        nodes, entries = self.get_members(parent), []
        for key, value, old in self._pair_with_old_nodes(parent, start, stop, members):
            prefix = (
                f"{format_flow_style(key, self.scalar_formats)}: " if isinstance(key, str) else ""
            )
            if old:
                prefix = self.text[old.entry : old.start] + self._format_properties(old, value)
            entries.append(prefix + format_flow_style(value, self.scalar_formats))
        edit = splice_comma_separated(nodes.get_node, start, stop, ", ".join(entries), ", ")
        new_line = self._line_ending + " " * (self._find_column(nodes.get_node(0)) + 1)
        comments = self._find_comments(nodes.slice_nodes(start, stop), edit.start, edit.end)
        return edit._replace(
            text="".join(f" {comment[0]}{new_line}" for comment in comments) + edit.text
        )

    def _splice_block(self, parent: Node, start: int, stop: int, members: Sequence[Member]) -> Edit:
        nodes = self.get_members(parent)
        old, column = nodes.slice_nodes(start, stop), self._find_column(nodes.get_node(0))
        new_line = self._line_ending + " " * column
        formatted = new_line.join(self._format_entries(parent, start, stop, members, column))
        if old and formatted:
            return Edit(old[0].entry, self._find_line_end(old[-1].end), formatted)
        if old:
            return self._remove_entries(
                old, nodes.get_node(stop) if stop < len(nodes) else None, new_line
            )
        if start:
            offset = self._find_line_end(nodes.get_node(start - 1).end)
            return Edit(offset, offset, new_line + formatted)
        return Edit(nodes.get_node(0).entry, nodes.get_node(0).entry, formatted + new_line)

    def _pair_with_old_nodes(
        self, parent: Node, start: int, stop: int, members: Sequence[Member]
    ) -> Iterator[tuple[Key, Json, Node | None]]:
        """Yield each of `members` with the node of the same key or index that it replaces."""
        old = self.get_members(parent).slice_nodes(start, stop)
        replaced = set(old)
        for index, (key, value) in enumerate(members):
            if isinstance(key, str):
                node = self.get_members(parent).get(key)
                yield key, value, node if node in replaced else None
            else:
                yield key, value, old[index] if index < len(old) else None

    def _format_entries(
        self, parent: Node, start: int, stop: int, members: Sequence[Member], column: int
    ) -> Iterator[str]:
        """Yield `members` as entries with their old comments, then any remaining comments."""
        old = self.get_members(parent).slice_nodes(start, stop)
        ends = [self._find_line_end(node.end) for node in old]
        starts = [*(node.entry for node in old[:1]), *ends]
        comments = {
            node.entry: self._find_comments([node], begin, end)
            for node, begin, end in zip(old, starts, ends, strict=False)
        }
        for key, value, node in self._pair_with_old_nodes(parent, start, stop, members):
            node_comments = comments.pop(node.entry, []) if node else []
            first, *rest = self._format_entry(key, value, column, node)
            if (
                node
                and node_comments
                and node.entry < node_comments[-1].start() < self._find_line_end(node.entry)
            ):
                first += self._format_trailing_comment(node_comments.pop())
            yield from (comment[0] for comment in node_comments)
            yield self._line_ending.join([first, *(line and " " * column + line for line in rest)])
        yield from (comment[0] for remaining in comments.values() for comment in remaining)

    def _format_entry(self, key: Key, value: Json, column: int, old: Node | None) -> list[str]:
        indent = self._measure_block_indent(old, column) if old and old.style in ("|", ">") else 2
        lines = self._format_block({key: value} if isinstance(key, str) else [value], indent)
        prefix = re.match(r"- |.*?: ", lines[0])
        return (
            self._insert_properties(lines, old, value, offset=prefix.end())
            if old and prefix
            else lines
        )

    def _format_block(self, value: Json, indent: int = 2) -> list[str]:
        return format_block_style(value, self.scalar_formats, indent)

    def _insert_properties(
        self, lines: list[str], old: Node, value: Json, offset: int
    ) -> list[str]:
        return [
            lines[0][:offset] + self._format_properties(old, value) + lines[0][offset:],
            *lines[1:],
        ]

    def _format_properties(self, old: Node, value: Json) -> str:
        """Return the anchor and the tag of `old`, if the string `value` inherits them."""
        if (
            not isinstance(value, str)
            or old.style in _COLLECTION_STYLES
            or self.scalar_formats.get_text(value)
        ):
            return ""
        properties = self.text[old.start : _skip_match(_PROPERTIES, self.text, old.start)]
        return "".join(f"{token} " for token in properties.split())

    def _format_trailing_comment(self, comment: re.Match[str]) -> str:
        line = self.text[self._find_line_start(comment.start()) : comment.start()]
        return line[len(line.rstrip()) :] + comment[0]

    def _remove_entries(self, old: list[Node], following: Node | None, new_line: str) -> Edit:
        start, end = old[0].entry, self._find_line_end(old[-1].end)
        line_start = self._find_line_start(start)
        if following and self.text[line_start:start].strip():  # A dash precedes it on its line.
            kept = self._find_comments([], end, following.entry)
            return Edit(start, following.entry, "".join(comment[0] + new_line for comment in kept))
        if line_start == 0:
            return Edit(0, end + len(self._line_ending))
        return Edit(find_line_break_start(self.text, line_start), end)

    def _find_comments(self, nodes: list[Node], start: int, end: int) -> list[re.Match[str]]:
        comments: list[re.Match[str]] = []
        for scalar in self._iter_scalars(nodes):
            comments += _COMMENT.finditer(self.text, start, self._find_content_start(scalar))
            start = scalar.end
        return [*comments, *_COMMENT.finditer(self.text, start, end)]

    def _iter_scalars(self, nodes: Sequence[Node]) -> Iterator[Node]:
        for node in nodes:
            members = list(self.get_members(node).values())
            yield from self._iter_scalars(members) if members else [node]

    def _measure_block_indent(self, block: Node, column: int) -> int:
        """Return the indentation of `block` relative to `column`, to preserve unchanged lines."""
        first = re.compile(r"\n( *)\S").search(
            self.text, self._find_content_start(block), block.end
        )
        return max(2, len(first[1]) - column) if first else 2

    def _find_content_start(self, node: Node) -> int:
        """Return the offset of the text of `node`, after its anchor, tag, and quote or header."""
        start = _skip_match(_PROPERTIES, self.text, node.start)
        if node.style in ("|", ">"):
            return self._find_line_end(start)
        return start + (node.style in ("'", '"'))

    def _find_column(self, node: Node) -> int:
        return node.entry - self._find_line_start(node.entry)

    def _find_line_start(self, offset: int) -> int:
        return self.text.rfind(self._line_ending[-1], 0, offset) + 1

    def _find_line_end(self, offset: int) -> int:
        return _skip_match(_REST_OF_LINE, self.text, offset)


def _skip_match(regex: re.Pattern[str], text: str, start: int) -> int:
    match = regex.match(text, start)
    return match.end() if match else start
