"""Minimal text edits of a file, computed from its old and new data."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby, zip_longest

from migrate.files.layout import EditableTree, Key, Member, Node, StringEdits
from migrate.files.string_editing import compute_replacement
from migrate.findings.positions import JsonPath, resolve_path
from migrate.model import Json, JsonObject
from migrate.text.edits import Edit, Range, apply_edits
from migrate.text.line_endings import detect_line_ending


def replace_values(data: Json, values: Mapping[JsonPath, Json], *, has_aliases: bool) -> Json:
    """Return a copy of `data` with `values` at their paths, sharing all unchanged parts.

    With `has_aliases`, all of `data` is searched, so that a shared value changes at each of its
    paths.
    """
    ancestor_ids = (
        id(resolve_path(data, path[:depth])) for path in values for depth in range(len(path) + 1)
    )
    replacer = _Replacer(None if has_aliases else set(ancestor_ids))
    for path, value in values.items():
        old = resolve_path(data, path)
        if not path and (len(values) == 1 or not isinstance(old, (dict, list))):
            return value
        if isinstance(old, (dict, list)):
            replacer.containers[id(old)] = value
        else:
            replacer.scalars.setdefault(id(resolve_path(data, path[:-1])), {})[path[-1]] = value
    return replacer.rebuild(data)


class _Replacer:
    """Replacement values by container id. Only `searched_ids` are traversed, unless `None`."""

    def __init__(self, searched_ids: set[int] | None) -> None:
        self.containers: dict[int, Json] = {}
        self.scalars: dict[int, dict[Key, Json]] = {}
        self._searched_ids = searched_ids
        self._results: dict[int, Json] = {}

    def rebuild(self, old: Json) -> Json:
        if not isinstance(old, (dict, list)):
            return old
        if self._searched_ids is not None and id(old) not in self._searched_ids:
            return old
        if id(old) not in self._results:
            new, scalars = self.containers.get(id(old), old), self.scalars.get(id(old), {})
            changes = {
                key: changed
                for key, member in _get_kept_members(old, new)
                if (changed := scalars.get(key, self.rebuild(member))) is not member
            }
            self._results[id(old)] = _apply_changes(new, changes) if changes else new
        return self._results[id(old)]


def _get_kept_members(old: Json, new: Json) -> Iterable[Member]:
    if new is old:
        return old.items() if isinstance(old, dict) else enumerate(old)
    if isinstance(old, dict) and isinstance(new, dict):
        return [(key, member) for key, member in old.items() if member and new.get(key) is member]
    return []


def _apply_changes(container: Json, changes: dict[Key, Json]) -> Json:
    if isinstance(container, dict):
        return container | changes
    return [changes.get(index, item) for index, item in enumerate(container)]


def are_similar_collections(old: Json, new: Json) -> bool:
    """Return whether `old` and `new` are non-empty collections of the same type."""
    return isinstance(new, (dict, list)) and type(old) is type(new) and bool(old and new)


def splice_comma_separated(
    get_node: Callable[[int], Node], start: int, stop: int, text: str, comma: str
) -> Edit:
    """Return the edit that replaces the comma-separated members `start` to `stop` with `text`."""
    if text and start < stop:
        return Edit(get_node(start).entry, get_node(stop - 1).end, text)
    if start:
        return Edit(get_node(start - 1).end, get_node(stop - 1).end, text and comma + text)
    return Edit(get_node(0).entry, get_node(stop).entry, text and text + comma)


def keep_comments(text: str, comments: Sequence[Range], edit: Edit) -> Edit:
    """Return `edit` with each of the sorted `comments` that it would delete from `text`."""
    first, last = (bisect_left(comments, (offset,)) for offset in (edit.start, edit.end))
    if first == last:
        return edit
    line = text[text.rfind("\n", 0, edit.start) + 1 : edit.start]
    new_line = detect_line_ending(text) + line.removesuffix(line.lstrip())
    kept = "".join(text[start:end] + new_line for start, end in comments[first:last])
    return edit._replace(text=(" " if line.strip() else "") + kept + edit.text)


# An old member and its new value. An added or removed member has `None` on one side.
type _Pair = tuple[Member | None, Member | None]


def _find_differing_pairs(pairs: Iterable[_Pair]) -> tuple[int, list[tuple[int, Member, Member]]]:
    """Return the number of `pairs`, and the index and members of each pair that differs."""
    count, differing = 0, []
    for old, new in pairs:
        if old and new and old[1] is not new[1] and old[1] != new[1]:
            differing.append((count, old, new))
        count += 1
    return count, differing


class DataEditor:
    """Traverses old and new data in text order, and edits the members that differ."""

    def __init__(self, layout: EditableTree, string_edits: StringEdits) -> None:
        self._layout, self._string_edits = layout, string_edits
        # An anchor comes before its aliases, which need no edit if they change with it.
        self._changed: dict[int, Json] = {}

    def iter_edits(self, node: Node, old: Json, new: Json, path: JsonPath = ()) -> Iterator[Edit]:
        """Yield the edits from `old` to `new`, the similar collections at `node` and `path`."""
        nodes = self._layout.get_members(node)
        if isinstance(new, dict):
            renames = self._find_renames(nodes, old, new)
            yield from renames.values()
            pairs = self._pair_members(nodes, old, new, renames)
        else:
            pairs = _pair_items(old, new)
        position = 0
        for are_paired, group in groupby(pairs, all):
            if are_paired:
                count, differing = _find_differing_pairs(group)
                for index, (key, before), after in differing:
                    yield from self._edit_member(
                        node, position + index, (*path, key), before, after
                    )
                position += count
            else:
                removed, added = (
                    [member for member in side if member] for side in zip(*group, strict=True)
                )
                yield from self._layout.splice(node, position, position + len(removed), added)
                position += len(removed)

    def _edit_member(
        self, parent: Node, index: int, path: JsonPath, old: Json, new: Member
    ) -> Iterator[Edit]:
        node, value = self._layout.get_members(parent)[path[-1]], new[1]
        if node.style == "alias" and self._follows_anchor(old, value):
            return
        are_strings = isinstance(old, str) and isinstance(value, str)
        if are_similar_collections(old, value) and self._layout.get_members(node):
            yield from self.iter_edits(node, old, value, path)
        elif are_strings and (edits := self._edit_string(node, path, old, value)):
            yield from edits
        else:
            yield from self._layout.splice(parent, index, index + 1, [new])
        self._changed.setdefault(id(old), value)

    def _edit_string(self, node: Node, path: JsonPath, old: str, new: str) -> list[Edit] | None:
        edits = self._string_edits.get(path, ())
        if path[:-1] in self._string_edits:  # This is one item of a list of lines.
            edits = [compute_replacement(old, new)]
        # In a list, `old` may be paired with another item's new value.
        return self._layout.edit_string(
            node, old, new, edits if apply_edits(old, edits) == new else ()
        )

    def _follows_anchor(self, old: Json, new: Json) -> bool:
        is_distinct = isinstance(old, (dict, list)) or (isinstance(old, str) and len(old) > 1)
        return bool((self._changed.get(id(old), old) if is_distinct else old) == new)

    def _find_renames(
        self, nodes: Mapping[Key, Node], old: JsonObject, new: JsonObject
    ) -> dict[Key, Edit]:
        """Return an edit of the key for each member that is renamed with the same value."""
        added = {id(new[key]): key for key in new if key not in old and key.isidentifier()}
        renames: dict[Key, Edit] = {}
        for key in (str(key) for key in nodes if added and key not in new):
            start = self._layout.text.find(key, nodes[key].entry, nodes[key].start)
            if start >= 0 and id(old[key]) in added:
                renames[key] = Edit(start, start + len(key), added.pop(id(old[key])))
        return renames

    def _pair_members(
        self, nodes: Mapping[Key, Node], old: JsonObject, new: JsonObject, renames: dict[Key, Edit]
    ) -> Iterator[_Pair]:
        """Pair the members of `old` and `new`. An old key without a node is from a YAML merge."""

        def pair_unmatched(key: str) -> _Pair:
            return (key, old[key]), ((key, old[key]) if key in renames else None)

        pending, pending_keys = deque(map(str, nodes)), set(nodes)
        new_names = {edit.text for edit in renames.values()}
        for key, value in new.items():
            while pending and pending[0] in renames:
                yield pair_unmatched(pending.popleft())
            if key in pending_keys:
                while (earlier := pending.popleft()) != key:
                    pending_keys.discard(earlier)
                    yield pair_unmatched(earlier)
                yield (key, old[key]), (key, value)
            elif key not in new_names:
                is_merged = key in old and key not in nodes
                if not (is_merged and self._follows_anchor(old[key], value)):
                    yield None, (key, value)
        yield from map(pair_unmatched, pending)


def _pair_items(old: list[Json], new: list[Json]) -> Iterator[_Pair]:
    """Pair the items of `old` and `new` in linear time, matching equal items where possible."""
    old_items, new_items = (
        _Queue(old, _serialize_unique_items(old, excluded=new)),
        _Queue(new, _serialize_unique_items(new, excluded=old)),
    )
    while old_items and new_items:
        if old_items.next_fingerprint == new_items.next_fingerprint:
            yield old_items.pop(), new_items.pop()
        elif old_items.has_fingerprint(new_items.next_fingerprint):
            yield old_items.pop(), None
        elif new_items.has_fingerprint(old_items.next_fingerprint):
            yield None, new_items.pop()
        else:
            yield old_items.pop(), new_items.pop()
    while old_items or new_items:
        yield old_items.pop() if old_items else None, new_items.pop() if new_items else None


def _serialize_unique_items(items: list[Json], *, excluded: list[Json]) -> dict[int, str]:
    unique_ids = {
        id(item)
        for item, other in zip_longest(items, excluded, fillvalue=object())
        if item is not other
    }
    unique_ids.difference_update(map(id, excluded))
    return {id(item): repr(item) for item in items if id(item) in unique_ids}


class _Queue:
    """The remaining items of a list. An item's fingerprint is its `repr`, or else its id."""

    def __init__(self, items: list[Json], texts: dict[int, str]) -> None:
        self._items, self._texts, self._next_index = items, texts, 0
        self._all_texts = set(texts.values())

    def __bool__(self) -> bool:
        return self._next_index < len(self._items)

    @property
    def next_fingerprint(self) -> int | str:
        return self._get_fingerprint(self._items[self._next_index])

    @cached_property
    def _last_indexes(self) -> dict[int | str, int]:
        return {self._get_fingerprint(item): index for index, item in enumerate(self._items)}

    def has_fingerprint(self, fingerprint: int | str) -> bool:
        if isinstance(fingerprint, str) and fingerprint not in self._all_texts:
            return False  # In the common case, no index of a long list is built.
        return self._last_indexes.get(fingerprint, -1) >= self._next_index

    def pop(self) -> Member:
        self._next_index += 1
        return self._next_index - 1, self._items[self._next_index - 1]

    def _get_fingerprint(self, item: Json) -> int | str:
        return self._texts.get(id(item), id(item))
