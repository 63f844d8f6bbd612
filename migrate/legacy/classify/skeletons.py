"""Distinguish a skeleton, which shows the syntax of a block, from an example of a real tool."""

from migrate.legacy.parse.nodes import Invocation, Node, Results, Skeleton
from migrate.legacy.values.signatures import Signatures
lazy from migrate.legacy.parse.elements.skeletons import is_generic_name


def is_skeleton(node: Node, signatures: Signatures) -> bool:
    """Return whether `node` has a placeholder name that is not a tool in `signatures`."""
    if isinstance(node, Results):
        return any(_is_placeholder(result.name, signatures) for result in node.results)
    if isinstance(node, Invocation):
        return _is_placeholder(node.name, signatures)
    return isinstance(node, Skeleton)


def _is_placeholder(name: str, signatures: Signatures) -> bool:
    return is_generic_name(name) and not signatures(name)
