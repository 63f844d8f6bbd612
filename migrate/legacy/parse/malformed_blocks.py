"""Detect blocks that are truncated or have a malformed tag."""

import re
from collections.abc import Sequence

from migrate.findings import find_closest_match, quote
from migrate.findings.catalog import syntax_rules
from migrate.legacy import dialect
from migrate.legacy.dialect import CALL, CALLS, DEFINITION, NAMESPACE, RESULT, RESULTS, Tags
from migrate.legacy.parse import nodes
from migrate.legacy.parse.calls.block import find_malformed_call_end
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Definition, Invocation, Node, Results, Unreadable
from migrate.text.patterns import compile_lazily
lazy from migrate.legacy.parse.definitions.json_definitions import is_in_tool_list

_BLOCKS: dict[str, type[Node]] = {
    CALLS.name: Invocation,
    CALL.name: Invocation,
    RESULTS.name: Results,
    RESULT.name: Results,
    DEFINITION.name: Definition,
    dialect.DEFINITIONS.name: Definition,
    dialect.EARLIER_DEFINITION.name: Definition,
}
# The possible parents of each tag that is the first child of a block.
_PARENTS = {
    dialect.TOOL_NAME.name: (DEFINITION.name, CALL.name, RESULT.name),
    dialect.EARLIER_NAME.name: (dialect.EARLIER_DEFINITION.name,),
    CALL.name: (CALLS.name,),
    RESULT.name: (RESULTS.name,),
    dialect.ERROR.name: (RESULTS.name,),
}
_NOT_MISSPELLED = dialect.NODE_STARTS | dialect.DEFINITIONS | dialect.COMMON_RESULTS
_TAG_AND_CHILD = compile_lazily(rf"<{NAMESPACE}([\w-]+)>\s*(<){NAMESPACE}([\w-]+)>")
_TRAILING_OPENING_TAGS = compile_lazily(
    rf"(?:<{NAMESPACE}(?:{CALLS.name}|{CALL.name}|({DEFINITION.name}))>\s*){{1,2}}(?:<[^<>]*)?\Z",
    re.IGNORECASE,
)
_TRUNCATED_CALL_TAG = compile_lazily(rf"<{NAMESPACE}{CALL.pattern}\s[^<>]*\Z", re.IGNORECASE)
_NAME_TAGS = dialect.TOOL_NAME | dialect.EARLIER_NAME
_FIELDS = dialect.DESCRIPTION | dialect.ARGUMENT_LINES | Tags(dialect.PARAMETERS.name)
_NAME_AND_FIELD = compile_lazily(
    rf"{_NAME_TAGS.open_pattern}\s*([\w.:/-]+)\s*{_NAME_TAGS.close_pattern}"
    rf"(?:\s|(?P<escape>\\+[nrt]))*(?:{_FIELDS.open_pattern}|{DEFINITION.close_pattern})",
    re.IGNORECASE,
)
_JSON_NAME = compile_lazily(r""""name"\s*:\s*"([^"]+)["]""")
_JSON_DEFINITION_FOLLOWS = compile_lazily(
    rf"\s*{dialect.JSON_DEFINITION.open_pattern}{dialect.JSON_START}", re.IGNORECASE
)
_NAME_FOLLOWS = compile_lazily(rf"\s*{dialect.TOOL_NAME.open_pattern}", re.IGNORECASE)
_MIN_PREFIX_LENGTH = 6
_MAX_DEFINITION_LENGTH = 16_000


def read_malformed_block(markup: Markup, start: int, prior_nodes: Sequence[Node]) -> Node | None:
    """Parse the block at `start` if it has a misspelled tag or ends after its opening tags."""
    text = markup.text
    truncated = _TRAILING_OPENING_TAGS.match(text, start)
    if truncated and (truncated[0].count("<") > 1 or nodes.starts_line(text, start, prior_nodes)):
        return _create_truncated_node(markup, start, Definition if truncated[1] else Invocation)
    if _TRUNCATED_CALL_TAG.match(text, start) and _is_call_position(markup, start, prior_nodes):
        return _create_truncated_node(markup, start, Invocation)
    pair = _TAG_AND_CHILD.match(text, start)
    return _read_misspelled_block(markup, pair) if pair else None


def read_partial_tag(markup: Markup, start: int, prior_nodes: Sequence[Node]) -> Node | None:
    """Parse the truncated tag at `start`, or return `None` if it is not a tag of the format."""
    text = markup.text
    tag_prefix = text[start:].strip().lstrip("</").lower().rpartition(":")[2]
    closes = text.startswith("</", start)
    if not _follows_block(text, start, prior_nodes) and (
        closes or not _is_block_prefix(markup, start, tag_prefix)
    ):
        return None
    if closes and markup.is_reply:
        return nodes.Verbatim(start, len(text), "")
    node_type = next(
        (block_type for tag, block_type in _BLOCKS.items() if tag.startswith(tag_prefix)), None
    )
    return _create_truncated_node(markup, start, node_type) if node_type else None


def _follows_block(text: str, start: int, prior_nodes: Sequence[Node]) -> bool:
    is_block = bool(prior_nodes) and not isinstance(prior_nodes[-1], nodes.Marker)
    return is_block and nodes.follows_node(text, start, prior_nodes)


def _is_call_position(markup: Markup, start: int, prior_nodes: Sequence[Node]) -> bool:
    text = markup.text
    return _follows_block(text, start, prior_nodes) or (
        markup.is_reply and nodes.starts_line(text, start, prior_nodes)
    )


def _is_block_prefix(markup: Markup, start: int, tag_prefix: str) -> bool:
    """Return whether a truncated tag identifies a block. Stored text needs a longer prefix."""
    is_long = len(tag_prefix) >= _MIN_PREFIX_LENGTH if markup.is_reply else "_" in tag_prefix
    before = markup.text[start - 1 : start]
    return is_long and (not before.strip() or before == ">")


def _create_truncated_node(markup: Markup, start: int, node_type: type[Node]) -> Node:
    span = markup.make_span(start, len(markup.text))
    cause = "the text ends in the middle of this block"
    problem = syntax_rules.UNCLOSED_TAG.create_problem(
        span, cause, "Restore the part that was cut off."
    )
    return Unreadable(start, span.end, node_type, problem, is_unterminated=True)


def read_unopened_definition(
    markup: Markup, closing: re.Match[str], prior_nodes: Sequence[Node]
) -> Node | None:
    """Parse the `closing` tag of a definition whose opening tag was not recognized."""
    text, offset, tag = markup.text, closing.start(), closing[0]
    search_start = max(offset - _MAX_DEFINITION_LENGTH, prior_nodes[-1].end if prior_nodes else 0)
    search_start = max(search_start, text.rfind(tag, search_start, offset))
    previous = prior_nodes[-1] if prior_nodes else None
    is_reported = isinstance(previous, Unreadable) and previous.end == search_start
    if markup.is_reply or is_reported:
        return None
    name = _NAME_AND_FIELD.search(text, search_start, closing.end())
    has_neighbour = prior_nodes or _JSON_DEFINITION_FOLLOWS.match(text, closing.end())
    if name is None and has_neighbour and text[search_start:offset].rstrip().endswith("}"):
        name = _JSON_NAME.search(text, search_start, offset)
        name = name if name and is_in_tool_list(text, name.start(), prior_nodes) else None
    if name is None:
        return None
    if name.lastgroup == "escape":
        cause = f"the definition of {quote(name[1])} has its line breaks escaped, as \\n"
        remedy = "Convert the file that the string comes from, or decode the string first."
    else:
        cause = f"{tag} ends the definition of {quote(name[1])}, whose start can't be read"
        remedy = f"Put {tag.replace('/', '', 1)} right before its first part."
    problem = syntax_rules.MALFORMED_BLOCK.create_problem(
        markup.make_span(*closing.span()), cause, remedy
    )
    return Unreadable(name.start(), closing.end(), Definition, problem)


def _may_be_misspelled(pair: re.Match[str]) -> bool:
    tag, child = pair[1].lower(), pair[3].lower()
    if tag in _NOT_MISSPELLED or child not in _PARENTS:
        return False
    has_name = child in dialect.ANY_NAME or _NAME_FOLLOWS.match(pair.string, pair.end())
    return bool(has_name) or tag.startswith(dialect.BLOCK_STEMS)


def _read_misspelled_block(markup: Markup, pair: re.Match[str]) -> Node | None:
    tag, child = pair[1].lower(), pair[3].lower()
    children = (dialect.TOOL_NAME.name, dialect.ARGUMENTS.name)
    block_type: type[Node] = Invocation
    is_unexpected_child = tag == CALL.name and child not in children
    if is_unexpected_child and (intended_tag := find_closest_match(child, children, 0.8)):
        error = markup.create_typo_error(pair[3], intended_tag, pair.start(2))
    elif _may_be_misspelled(pair) and (
        intended_tag := find_closest_match(tag, _PARENTS[child], 0.82)
    ):
        error = markup.create_typo_error(pair[1], intended_tag, pair.start())
        block_type = _BLOCKS[intended_tag]
    else:
        return None
    end = error.resume_offset
    if block_type is Invocation:
        end = find_malformed_call_end(markup.text, end)
    return Unreadable(pair.start(), end, block_type, error.problem)
