"""Parse a call or a results block by its fast path, falling back to the general parser.

The general parsers are imported lazily to reduce start-up time.
"""

from collections.abc import Sequence

from migrate.legacy.parse.calls.fast_path import read_plain_call
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Node
from migrate.legacy.parse.results.fast_path import read_plain_results
from migrate.legacy.values.signatures import Signatures
lazy from migrate.legacy.parse.calls.parser import read_any_call
lazy from migrate.legacy.parse.results.parser import read_any_results


def read_call(
    markup: Markup, start: int, signatures: Signatures, prior_nodes: Sequence[Node] = ()
) -> Node | None:
    """Parse the call or skeleton at `start`, or return `None` if the tags are prose."""
    allows_fast_path = not (markup.escaped or markup.is_native)
    if allows_fast_path and (node := read_plain_call(markup.text, start, signatures)):
        return node
    return read_any_call(markup, start, signatures, prior_nodes)


def read_results(markup: Markup, start: int, prior_nodes: Sequence[Node]) -> Node | None:
    """Parse the results or skeleton at `start`, or return `None` if the tag is prose."""
    if not markup.escaped and (node := read_plain_results(markup.text, start, markup.path)):
        return node
    return read_any_results(markup, start, prior_nodes)
