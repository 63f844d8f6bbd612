"""Composes a YAML library's events into nodes, lazily as they are traversed.

The libraries' composers keep every node of a document, in up to 300 times the size of its text.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any, Literal, NamedTuple

import yaml
lazy import ruamel.yaml

from migrate.files.formats.yaml.parsing import CORE_TAG, Loader

# ruamel.yaml takes seconds per megabyte. A longer text uses PyYAML's events, like `parsing`, but
# its aliases, merges and scalar types are still resolved independently.
_MAX_RUAMEL_LENGTH = 2**17


@dataclass(slots=True, eq=False)
class ComposedNode:
    """A node, whose `content` is a scalar's text, a sequence's nodes or a mapping's entries.

    A collection's content can be iterated only once, in text order, unless the node `is_retained`
    for a later alias or merge.
    """

    kind: Literal["scalar", "sequence", "mapping"]
    tag: str | None
    content: Any
    is_retained: bool
    is_plain: bool = False


# A key, or `None` if it is not a scalar; its value; and whether the value is merged in.
type Entry = tuple[str | None, ComposedNode, bool]


class _Library(NamedTuple):
    """An adapter for a YAML library. `resolve` returns the implicit tag of a scalar."""

    module: ModuleType
    next_event: Callable[[], Any]
    resolve: Callable[[str, tuple[bool, bool]], object]
    allows_repeated_anchors: bool


def compose_documents(text: str) -> Iterator[ComposedNode]:
    """Yield the documents of `text`, each to be fully traversed first. Raise `YAMLError`."""
    return _Composer(
        _adapt_pyyaml(text) if len(text) > _MAX_RUAMEL_LENGTH else _adapt_ruamel(text)
    ).iter_documents()


def _adapt_pyyaml(text: str) -> _Library:
    loader = Loader(text)
    resolve = partial(loader.resolve, yaml.ScalarNode)
    return _Library(yaml, loader.get_event, resolve, allows_repeated_anchors=False)


def _adapt_ruamel(text: str) -> _Library:
    reader = ruamel.yaml.YAML(typ="safe", pure=True)
    events = reader.parse(text)

    def next_event() -> Any:
        try:
            return next(events, None)
        except ruamel.yaml.error.YAMLError as error:
            raise yaml.YAMLError from error

    resolve = partial(reader.resolver.resolve, ruamel.yaml.ScalarNode)
    return _Library(ruamel.yaml, next_event, resolve, allows_repeated_anchors=True)


class _Composer:
    def __init__(self, library: _Library) -> None:
        self._events, self._next_event, self._resolve, self._allows_repeated_anchors = library
        self._anchors: dict[str, ComposedNode] = {}

    def iter_documents(self) -> Iterator[ComposedNode]:
        for event in iter(self._next_event, None):
            if isinstance(event, self._events.DocumentStartEvent):
                self._anchors = {}
                yield self._compose_node(self._next_event(), is_retained=False)

    def _compose_node(self, event: Any, *, is_retained: bool) -> ComposedNode:
        kind, anchor = type(event), event.anchor
        if kind is self._events.AliasEvent:
            if anchor not in self._anchors:
                raise yaml.YAMLError(f"the alias {anchor!r} is undefined")
            return self._anchors[anchor]
        tag, is_retained = event.tag, is_retained or anchor is not None
        if kind is not self._events.ScalarEvent:
            return self._compose_collection(event, is_retained=is_retained)
        if tag is None or tag == "!":
            tag = str(self._resolve(event.value, event.implicit))
        node = ComposedNode("scalar", tag, event.value, is_retained, not event.style)
        if anchor is not None:
            self._register_anchor(anchor, node)
        return node

    def _compose_collection(self, start_event: Any, *, is_retained: bool) -> ComposedNode:
        if type(start_event) is self._events.MappingStartEvent:
            node = ComposedNode(
                "mapping", start_event.tag, self._iter_entries(is_retained=is_retained), is_retained
            )
        else:
            node = ComposedNode(
                "sequence", start_event.tag, self._iter_items(is_retained=is_retained), is_retained
            )
        if start_event.anchor is not None:
            self._register_anchor(start_event.anchor, node)
        if is_retained:
            node.content = tuple(node.content)
        return node

    def _register_anchor(self, name: str, node: ComposedNode) -> None:
        if name in self._anchors and not self._allows_repeated_anchors:
            raise yaml.YAMLError(f"the anchor {name!r} is repeated")
        self._anchors[name] = node

    def _iter_items(self, *, is_retained: bool) -> Iterator[ComposedNode]:
        while type(event := self._next_event()) is not self._events.SequenceEndEvent:
            yield self._compose_node(event, is_retained=is_retained)

    def _iter_entries(self, *, is_retained: bool) -> Iterator[Entry]:
        while type(event := self._next_event()) is not self._events.MappingEndEvent:
            is_bare = type(event) is self._events.ScalarEvent and not (event.anchor or event.tag)
            if is_bare and event.value != "<<":
                yield (
                    event.value,
                    self._compose_node(self._next_event(), is_retained=is_retained),
                    False,
                )
                continue
            key = self._compose_node(event, is_retained=True)
            is_merge = key.tag == f"{CORE_TAG}merge"
            value = self._compose_node(self._next_event(), is_retained=is_retained or is_merge)
            name = key.content if key.kind == "scalar" else None
            yield name, value, is_merge and value.kind != "scalar"
