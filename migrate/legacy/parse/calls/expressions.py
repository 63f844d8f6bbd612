"""Parse an earlier-dialect call that is an expression, such as `weigh(hive=7)`."""

import re
from collections.abc import Iterator

from migrate.findings import Problem, quote
from migrate.findings.catalog import syntax_rules
from migrate.json_values.values import format_as_text
from migrate.legacy.dialect import CALLS, EARLIER_CALL
from migrate.legacy.parse.calls.arguments import create_type_problem
from migrate.legacy.parse.elements.content import QUOTED_STRING, extract_text, find_literal_end
from migrate.legacy.parse.elements.skeletons import create_skeleton
from migrate.legacy.parse.markup import LOOKAHEAD, Element, Markup
from migrate.legacy.parse.nodes import Invocation, Node
from migrate.legacy.values.literals import read_arguments
from migrate.legacy.values.shapes import Shape
from migrate.legacy.values.signatures import UNDEFINED, Signature, Signatures
from migrate.model import Json
from migrate.templates import is_placeholder_name
from migrate.text.patterns import compile_lazily

_OPENING = compile_lazily(
    rf"(?:{CALLS.open_pattern}\s*)?(?P<tag>{EARLIER_CALL.open_pattern})\s*"
    r"(?P<name>(?:[^\W\d]|[${])[\w.:${}-]*)(?=\()",
    re.IGNORECASE,
)
_CLOSING = compile_lazily(
    rf"{EARLIER_CALL.close_pattern}(?:\s*{CALLS.close_pattern})?", re.IGNORECASE
)
_STRING_OR_PARENTHESIS = compile_lazily(rf"(?s){QUOTED_STRING}|[()]")
_LINE_END_OR_TAG = compile_lazily(r"[ \t\r]*(?:[\n<]|\Z)")


def read_expression(markup: Markup, start: int, signatures: Signatures) -> Node | None:
    """Parse the call or skeleton at `start`, or return `None` if it is not an expression."""
    opening = _OPENING.match(markup.text, start)
    if opening is None:
        return None
    name, element = opening["name"], _read_argument_list(markup, opening)
    signature = signatures(name) or UNDEFINED
    if signature is UNDEFINED and is_placeholder_name(name):
        return create_skeleton(markup.text, start, element.end)
    try:
        literals = dict(_bind_arguments(extract_text(markup, element), signature))
    except ValueError as error:
        cause = f"the arguments of this call of {quote(name)} can't be read: {error}"
        remedy = 'Write each once, as name=value, with a literal value such as 7 or "text".'
        raise markup.create_error(syntax_rules.MALFORMED_BLOCK, element, cause, remedy) from None
    call = Invocation(start, element.end, signature.name or name, {})
    problems: list[Problem] = []
    for argument, value in literals.items():
        shape = signature.shape.resolve_property(argument)
        try:
            call.arguments[argument] = shape.convert_literal(value)
        except ValueError:
            if value is None and not signature.shape.is_required(argument):
                continue  # In Python, `None` omits an optional argument.
            text = call.arguments[argument] = format_as_text(Shape({}).convert_literal(value))
            problems.append(
                create_type_problem(argument, text, shape, markup.locate_element(element))
            )
    call.is_defined, call.problems = signature is not UNDEFINED, problems
    return call


def _read_argument_list(markup: Markup, opening: re.Match[str]) -> Element:
    text, start, body_start = markup.text, opening.start("tag"), opening.end()
    end = find_literal_end(text, body_start)
    closing = _CLOSING.match(text, end)
    if closing is None:
        markup.mark_undecided(start)
    if closing is None and (parentheses_end := _find_parentheses_end(text, body_start, end)):
        # The closing tag was the stop sequence.
        raw = text[body_start:parentheses_end]
        return Element(EARLIER_CALL.name, "", raw, start, parentheses_end, start)
    # An unbalanced quote hides the closing tag. The call is invalid, but still delimited.
    closing = closing or _CLOSING.search(text, body_start, body_start + LOOKAHEAD)
    if closing is None:
        raise markup.create_unclosed_error(EARLIER_CALL.name, start, body_start)
    raw = text[body_start : closing.start()]
    return Element(EARLIER_CALL.name, "", raw, start, closing.end(), start)


def _find_parentheses_end(text: str, start: int, end: int) -> int | None:
    depth = 0
    for token in _STRING_OR_PARENTHESIS.finditer(text, start, end):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0:
            return token.end() if _LINE_END_OR_TAG.match(text, token.end()) else None
    return None


def _bind_arguments(source: str, signature: Signature) -> Iterator[tuple[str, Json]]:
    positional, keywords = read_arguments(source)
    if len(positional) > len(signature.readers):
        raise ValueError("an argument has no name")
    pairs = [*zip(signature.readers, positional, strict=False)]
    pairs += ((signature.resolve_argument(name), value) for name, value in keywords)
    if len(dict(pairs)) < len(pairs):
        raise ValueError("an argument is given twice")
    return iter(pairs)
