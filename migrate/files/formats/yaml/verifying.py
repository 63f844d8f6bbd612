"""Verifies an edited YAML text with an independent parser."""

from collections import Counter
from collections.abc import Iterable

import yaml

from migrate.files.formats.yaml.composing import ComposedNode, Entry, compose_documents
from migrate.files.formats.yaml.parsing import CORE_TAG, ParsedYaml, parse_plain_scalar
from migrate.model import Json, JsonObject

_TYPES = {str: "str", bool: "bool", int: "int", float: "float", type(None): "null"}
_TAGS = {kind: CORE_TAG + name for kind, name in _TYPES.items()}


def verify_yaml_text(edited: str, data: Json, source: ParsedYaml) -> bool:
    """Return whether `edited` has exactly `data`, and all the custom tags of `source`."""
    expected = data if source.outline.root.style == "stream" else [data]
    comparison = _Comparison(source)
    try:
        is_same = isinstance(expected, list) and comparison.all_match(
            compose_documents(edited), expected
        )
    except yaml.YAMLError, ValueError, RecursionError:
        return False
    return is_same and comparison.tags >= Counter(source.tags.values())


class _Comparison:
    """Compares streamed nodes with data. `tags` counts the custom tags encountered."""

    def __init__(self, source: ParsedYaml) -> None:
        self.tags: Counter[str] = Counter()
        self._custom_tags, self._ambiguous = set(source.tags.values()), source.ambiguous
        self._synthetic_keys = source.synthetic_keys
        self._tag_count = 0
        self._counted: set[ComposedNode] = set()
        self._compared: set[tuple[ComposedNode, int]] = set()  # A freed node's id could be reused.

    def all_match(self, nodes: Iterable[ComposedNode], values: list[Json]) -> bool:
        """Return whether `nodes` match `values`. Raise `ValueError` if their lengths differ."""
        for node, value in zip(nodes, values, strict=True):
            if not self._node_matches(node, value):
                return False
        return True

    def _node_matches(self, node: ComposedNode, value: Json) -> bool:
        if node.tag in self._custom_tags:
            self._count_tag(node, node.tag)
        if node.kind == "scalar":
            return self._scalar_matches(node, value)
        if node.is_retained:
            if (node, id(value)) in self._compared:  # Aliases would multiply the work.
                return True
            self._compared.add((node, id(value)))
        if node.kind == "sequence":
            return isinstance(value, list) and self.all_match(node.content, value)
        return isinstance(value, dict) and self._mapping_matches(node.content, value)

    def _count_tag(self, node: ComposedNode, tag: str) -> None:
        if node not in self._counted:
            self.tags[tag] += 1
            self._tag_count += 1
        if node.is_retained:
            self._counted.add(node)

    def _mapping_matches(self, entries: Iterable[Entry], value: JsonObject) -> bool:
        """Compare `entries` with `value`. Of a repeated key, only the last may have a tag."""
        seen: set[str | None] = set()
        tagged: set[str | None] = set()
        merged: dict[str | None, ComposedNode] = {}
        expected_keys = iter(value)
        for name, node, is_merged in entries:
            expected_key = next(expected_keys, None)
            if is_merged:
                merged = _collect_merged_members(node) | merged
                continue
            key = expected_key if name is None and expected_key in self._synthetic_keys else name
            tags_before = self._tag_count
            if key not in value or key in tagged or not self._node_matches(node, value[key]):
                return False
            seen.add(key)
            if self._tag_count > tags_before:
                tagged.add(key)
        if not merged:
            return len(seen) == len(value)
        remaining_keys = [key for key in value if key not in seen]
        if merged.keys() - seen != set(remaining_keys):
            return False
        return self.all_match(
            [merged[key] for key in remaining_keys], [value[key] for key in remaining_keys]
        )

    def _scalar_matches(self, node: ComposedNode, value: Json) -> bool:
        has_expected_tag = node.tag == _TAGS.get(type(value))
        if isinstance(value, str):
            is_string = (
                has_expected_tag or node.tag in self._custom_tags or value in self._ambiguous
            )
            return is_string and node.content == value
        parsed = parse_plain_scalar(node.content)
        is_plain_non_string = node.is_plain and (value is None or isinstance(value, (int, float)))
        return (
            type(parsed) is type(value)
            and parsed == value
            and (has_expected_tag or is_plain_non_string)
        )


def _collect_merged_members(node: ComposedNode) -> dict[str | None, ComposedNode]:
    """Return the members that merging `node`, a mapping or a list of mappings, adds."""
    members: dict[str | None, ComposedNode] = {}
    for mapping in node.content if node.kind == "sequence" else [node]:
        members = _collect_members(mapping) | members if mapping.kind == "mapping" else members
    return members


def _collect_members(mapping: ComposedNode) -> dict[str | None, ComposedNode]:
    """Return the value nodes of `mapping` by key, including the merged ones."""
    members: dict[str | None, ComposedNode] = {}
    for name, node, is_merged in mapping.content:
        if is_merged:
            members = _collect_merged_members(node) | members
        else:
            members[name] = node
    return members
