"""A cache of parsed definitions, for a command or proxy that processes many requests."""

from migrate.findings.positions import TextRange
from migrate.legacy.dialect import DEFINITION
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Definition, Node
from migrate.text.lru_cache import LruCache
lazy from migrate.legacy.parse.definitions.xml_definitions import read_definition

_MAX_BLOCK_LENGTH = 16_000


class DefinitionCache:
    """A thread-safe LRU cache of definitions by their text. A pickled copy is empty.

    Callers share the cached schemas and must not mutate them.
    """

    def __init__(self) -> None:
        self._entries = LruCache[Definition]()

    def __reduce__(self) -> tuple[type[DefinitionCache], tuple[()]]:
        return DefinitionCache, ()

    def get_or_parse(self, markup: Markup, start: int) -> Node | None:
        """Return the result of `read_definition(markup, start)`, cached if possible."""
        text = markup.text
        if markup.is_over_budget or not text.startswith(DEFINITION.open, start):
            return read_definition(markup, start)
        last_tag = text.find(DEFINITION.close, start, start + _MAX_BLOCK_LENGTH)
        if last_tag < 0:
            markup.rescanned_character_count += _MAX_BLOCK_LENGTH // 8
            return read_definition(markup, start)
        end = last_tag + len(DEFINITION.close)
        comments = (comment for _, comment in markup.find_masked_comments(start, end))
        key = text[start:end], markup.escaped, markup.is_reply, *comments
        if entry := self._entries.get(key):
            return _relocate_definition(entry, markup, start, end)
        node = read_definition(markup, start)
        if isinstance(node, Definition) and node.end == end:
            self._entries.put(key, node, end - start)
        return node


def _relocate_definition(entry: Definition, markup: Markup, start: int, end: int) -> Definition:
    tool = entry.tool._replace(span=markup.make_span(start, end))
    shift = start - entry.start
    problems = [
        problem._replace(span=markup.make_span(span.start + shift, span.end + shift))
        for problem in entry.problems
        if isinstance(span := problem.span, TextRange)
    ]
    return Definition(start, end, tool, problems)
