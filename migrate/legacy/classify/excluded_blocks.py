"""Classify the blocks of an entire file, for a loader that reads each block without its context."""

from typing import Literal

from migrate.legacy.classify.evidence import drop_data_nodes
from migrate.legacy.classify.liveness import InactiveReason, Section, classify_sections
from migrate.legacy.parse.nodes import is_definition
from migrate.legacy.parse.scanner import scan
from migrate.legacy.parse.stored_source import StoredSource
from migrate.legacy.values.signatures import find_no_signature
from migrate.text.edits import Range

type Context = Literal["a comment", "a branch", "a quotation"]

_CONTEXTS: dict[InactiveReason, Context] = {"comment": "a comment", "branch": "a branch"}


def find_excluded_blocks(text: str) -> dict[Range, Context | None]:
    """Return the ranges of the blocks in `text` that are data, or are definitions but not live.

    The value is `None` for data. Otherwise it names what encloses the block, such as "a comment".
    """
    source = StoredSource(text, escaped=False)
    candidates = scan(source, find_no_signature)
    nodes = drop_data_nodes(source, candidates)
    [part] = classify_sections([Section(source, "system", 0, len(text), nodes)], ())
    data = {(node.start, node.end): None for node in set(candidates).difference(nodes)}
    return data | {
        (node.start, node.end): _CONTEXTS.get(reason, "a quotation")
        for node, reason in part.inactive.items()
        if is_definition(node)
    }
