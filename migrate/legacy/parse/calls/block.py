"""Parse the content of a calls block other than its calls.

Prose is preserved. Markup that is not a valid call is an error, so no call is dropped silently.
"""

import re
from collections.abc import Sequence

from migrate.findings import Problem, find_closest_match
from migrate.findings.catalog import syntax_rules
from migrate.legacy import dialect
from migrate.legacy.dialect import CALL, CALLS, NAMESPACE
from migrate.legacy.parse.markup import LINE_END, NEXT_TAG, TAG, Markup
from migrate.legacy.parse.nodes import CallsTag, Invocation, Node, Unreadable, starts_line
from migrate.text.patterns import compile_lazily

_OPENING = compile_lazily(CALLS.open_pattern, re.IGNORECASE)
_CLOSING = compile_lazily(CALLS.close_pattern, re.IGNORECASE)
_EARLIER_CALL = compile_lazily(
    rf"{dialect.EARLIER_CALL.open_pattern}(?!\s*<{NAMESPACE}{CALL.pattern})", re.IGNORECASE
)
_EARLIER_CALL_END = compile_lazily(dialect.EARLIER_CALL.close_pattern, re.IGNORECASE)
_OTHER_BLOCKS = CALLS | dialect.RESULTS | dialect.EARLIER_RESULT | dialect.DEFINITION
_DELIMITER = compile_lazily(
    rf"""<(?: {NAMESPACE}(?P<call>{CALL.pattern})(?:\s[^<>]*)?>(?=\s*<)
            | /{NAMESPACE}(?P<end>{CALLS.pattern})\s*>
            | {NAMESPACE}{_OTHER_BLOCKS.pattern}[\s>]
            | /{(dialect.THINKING | dialect.EXAMPLE).pattern}> )
    | ` | ~~~ | \n[ \t]*(?-i:{dialect.MARKER_WORD}):""",
    re.IGNORECASE | re.VERBOSE,
)
_THINKING_FOLLOWS = compile_lazily(rf"\s*{dialect.THINKING.open_pattern}", re.IGNORECASE)
_EXPRESSION_FOLLOWS = compile_lazily(r"\s*[^\W\d][\w.:-]*\(")
_JSON_FOLLOWS = compile_lazily(r"\s*[{\[]")
_MAX_TAG_LENGTH = 80


def is_block_open_after(text: str, node: Node, *, was_open: bool) -> bool:
    """Return whether a calls block is open after `node`, given that one `was_open` before."""
    if node.intended_type not in (Invocation, CallsTag) or text.endswith(
        CALLS.close, node.start, node.end
    ):
        return False
    last_tag = text.rfind("<", max(node.start, node.end - _MAX_TAG_LENGTH), node.end)
    if last_tag >= 0 and _CLOSING.match(text, last_tag):
        # `<function_call>` is both a wrapper and an earlier-dialect call inside a wrapper.
        return (
            was_open
            and bool(_EARLIER_CALL_END.match(text, last_tag))
            and _is_earlier_call(text, node)
        )
    if isinstance(node, Unreadable) and node.is_unterminated:
        return False
    if was_open or text.startswith(CALLS.open, node.start):
        return True
    return bool(_OPENING.match(text, node.start) and not _is_earlier_call(text, node))


def _is_earlier_call(text: str, node: Node) -> bool:
    return bool(_EARLIER_CALL.match(text, node.start))


def read_block_start(markup: Markup, start: int, prior_nodes: Sequence[Node]) -> Node | None:
    """Parse a block's opening tag that no call follows directly. Return `None` for prose."""
    text = markup.text
    opening = _OPENING.match(text, start)
    if opening is None:
        return None
    body_start = opening.end()
    child, ends_line = NEXT_TAG.match(text, body_start), LINE_END.match(text, body_start)
    is_line_start = starts_line(text, start, prior_nodes)
    if not is_line_start and not (markup.is_reply and child and not child["closes"]):
        return None
    delimiter = _DELIMITER.search(text, body_start)
    if delimiter is None:
        markup.mark_undecided(start)
    has_call = delimiter and delimiter["call"] and (ends_line or child or markup.is_reply)
    if has_call or _THINKING_FOLLOWS.match(text, body_start):
        return CallsTag(start, body_start)
    if not _is_attempted_call(markup, opening, child):
        return None
    end = _get_block_end(text, delimiter)
    return Unreadable(start, end, Invocation, _create_block_problem(markup, start, end, child))


def _is_attempted_call(markup: Markup, opening: re.Match[str], child: re.Match[str] | None) -> bool:
    text, body_start = markup.text, opening.end()
    if markup.is_reply:
        is_block = (
            child or LINE_END.match(text, body_start) or _JSON_FOLLOWS.match(text, body_start)
        )
        return bool(is_block or _EXPRESSION_FOLLOWS.match(text, body_start))
    # Stored text may be in another vendor's format, which uses JSON or another wrapper.
    is_legacy_wrapper = opening[0].lower().rstrip("> ").endswith(CALLS.name)
    has_element = child and not child["closes"] and child["name"].lower() not in CALL | CALLS
    return is_legacy_wrapper and bool(has_element or _EXPRESSION_FOLLOWS.match(text, body_start))


def _create_block_problem(
    markup: Markup, start: int, end: int, child: re.Match[str] | None
) -> Problem:
    if child and (problem := _check_call_spelling(markup, child)):
        return problem
    cause = f"this block holds no call in an {CALL.open} element"
    remedy = f"Write each call as {CALL.open}, with a {dialect.TOOL_NAME.open} in it."
    return syntax_rules.EARLIER_DIALECT.create_problem(markup.make_span(start, end), cause, remedy)


def read_stray_tag(markup: Markup, tag: re.Match[str]) -> Node | None:
    """Parse a `tag` in an open block that starts no call. Return `None` if the block ended."""
    text, start = markup.text, tag.start()
    if _CLOSING.match(text, start):
        return CallsTag(*tag.span())
    if tag["name"].lower() in _OTHER_BLOCKS:
        return None
    delimiter = _DELIMITER.search(text, tag.end())
    if delimiter is None:
        markup.mark_undecided(start)
    problem = _check_call_spelling(markup, tag)
    # The stop sequence removes a stored reply's closing tag, so any text may follow.
    if not (markup.is_reply or problem or (delimiter and delimiter.lastgroup)):
        return None
    if problem is None:
        cause = f"{tag[0][:60]} is in a block of calls, but is no part of a call"
        remedy = f"Write it as an {CALL.open} element, or move it out of the block."
        problem = syntax_rules.MALFORMED_BLOCK.create_problem(
            markup.make_span(*tag.span()), cause, remedy
        )
    return Unreadable(start, _get_block_end(text, delimiter), Invocation, problem)


def find_malformed_call_end(text: str, position: int) -> int:
    """Return the end offset of a call whose parsing failed at `position`."""
    delimiter = _DELIMITER.search(text, position)
    if delimiter and delimiter.lastgroup:
        return _get_block_end(text, delimiter)
    tags = TAG.finditer(text, position, delimiter.start() if delimiter else len(text))
    ends = (tag.end() for tag in tags if tag["closes"] and tag["name"].lower() in CALL)
    return next(ends, position)


def _get_block_end(text: str, delimiter: re.Match[str] | None) -> int:
    if delimiter is None:
        return len(text)
    return delimiter.end() if delimiter["end"] else delimiter.start()


def _check_call_spelling(markup: Markup, tag: re.Match[str]) -> Problem | None:
    name = tag["name"]
    if (
        tag["closes"]
        or name.lower() in CALL
        or not find_closest_match(name.lower(), [CALL.name], 0.8)
    ):
        return None
    return markup.create_typo_error(name, CALL.name, tag.start("tag")).problem
