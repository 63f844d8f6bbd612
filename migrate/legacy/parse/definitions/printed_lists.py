"""Parse definitions printed as a list of string literals: `['<tool>…</tool>']`."""

from collections.abc import Callable
from itertools import pairwise

from migrate.legacy.parse.elements.content import QUOTED_STRING
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Definition, Node
from migrate.legacy.values.literals import read_literal
from migrate.text.patterns import compile_lazily

_MAX_PREFIX_LENGTH = 200
# A list after `=` or after a quoted key is part of a program or of JSON.
_LIST_START = compile_lazily(
    r"""(?:\A|[\n>]|(?<!["'])[:：])[ \t]*(?P<bracket>[\[(])\s*(?P<quote>["'])(?:\\[nrt]| )*\Z"""
)
_ITEM = compile_lazily(rf"(?s)(?P<literal>{QUOTED_STRING})\s*(?:,?\s*(?P<end>[\])])|,\s*)")


def read_printed_list(
    markup: Markup, min_start: int, tag_start: int, scan_text: Callable[[Markup], list[Node]]
) -> list[Definition]:
    """Return the definitions of the list whose first string begins with the tag at `tag_start`.

    Their ranges cover the whole list, which starts at or after `min_start`. `scan_text` scans one
    decoded string. The result is empty unless each string is exactly one definition.
    """
    text = markup.text
    if text[tag_start - 1 : tag_start] not in ("'", '"', "n", "t", " "):
        return []
    opening = _LIST_START.search(text, max(min_start, tag_start - _MAX_PREFIX_LENGTH), tag_start)
    if opening is None:
        return []
    definitions, offsets = [], [opening.start("bracket")]
    item = _ITEM.match(text, opening.start("quote"))
    while item and (definition := _read_item(item["literal"], scan_text, escaped=markup.escaped)):
        definitions.append(definition)
        offsets.append(item.end())
        if item["end"]:
            ranges = zip(definitions, pairwise(offsets), strict=True)
            return [_move_definition(node, markup, *extent) for node, extent in ranges]
        item = _ITEM.match(text, item.end())
    return []


def _read_item(
    literal: str, scan_text: Callable[[Markup], list[Node]], *, escaped: bool
) -> Definition | None:
    try:
        decoded = str(read_literal(literal)).strip()
    except ValueError:
        return None
    match scan_text(Markup(decoded, escaped=escaped)):
        case [Definition(start=0) as definition] if definition.end == len(decoded):
            return definition
    return None


def _move_definition(definition: Definition, markup: Markup, start: int, end: int) -> Definition:
    span = markup.make_span(start, end)
    problems = [problem._replace(span=span) for problem in definition.problems]
    return Definition(start, end, definition.tool._replace(span=span), problems)
