"""Parse a results block in any supported form."""

import re
from collections.abc import Sequence

from migrate.findings import find_closest_match, quote
from migrate.findings.catalog import syntax_rules
from migrate.legacy import dialect
from migrate.legacy.dialect import ANY_NAME, ERROR, NAMESPACE, OUTPUT, RESULT, RESULTS, TOOL_NAME
from migrate.legacy.parse.elements.closing_tags import Boundary, read_leaf
from migrate.legacy.parse.elements.content import (
    extract_prose,
    extract_string,
    is_json,
    parse_attributes,
)
from migrate.legacy.parse.elements.skeletons import create_skeleton
from migrate.legacy.parse.elements.tree import TEXT, Grammar, add_closing_tags, read_element
from migrate.legacy.parse.markup import (
    LINE_END,
    LOOKAHEAD,
    NEXT_TAG,
    Element,
    Markup,
    ParseError,
)
from migrate.legacy.parse.nodes import Node, Results, follows_node, starts_line
from migrate.model import Result
from migrate.templates import is_placeholder_name
from migrate.text.patterns import compile_lazily

_ENTRIES = RESULT | ERROR
_ANY_OUTPUT = OUTPUT | dialect.PLAIN_OUTPUT | ERROR

_FIELDS_FOLLOW = compile_lazily(
    rf"""\s*(?: <{NAMESPACE}{(TOOL_NAME | dialect.CALL_ID | OUTPUT).pattern}[\s>]
              | {ANY_NAME.open_pattern}[^<]*</[\w:.-]+>\s*{_ANY_OUTPUT.open_pattern} )""",
    re.IGNORECASE | re.VERBOSE,
)
_OUTCOME_FOLLOWS = compile_lazily(rf"\s*<{NAMESPACE}(?:{RESULT.name}|{ERROR.name})>", re.IGNORECASE)
_NAME_AND_OUTPUT = compile_lazily(
    rf"\s*{TOOL_NAME.open_pattern}[^<]*{TOOL_NAME.close_pattern}"
    rf"\s*<{NAMESPACE}{OUTPUT.pattern}[\s>]",
    re.IGNORECASE,
)
_NAMED_ERROR = compile_lazily(
    rf"\s*<{NAMESPACE}{TOOL_NAME.pattern}[\s>].*{OUTPUT.close_pattern}\s*",
    re.IGNORECASE | re.DOTALL,
)
_OUTPUT_PREFIX = compile_lazily(
    rf"(?is).{{1,200}}?(?={(OUTPUT | dialect.PLAIN_OUTPUT).open_pattern})"
)
_BLOCK_END = compile_lazily(rf"\s*{RESULTS.close_pattern}", re.IGNORECASE)
_ONE_LINE = compile_lazily(r"(?!\s)[^\n]*\Z")
_NEXT_BLOCK_TAG = compile_lazily(
    rf"<(/?){NAMESPACE}{(RESULTS | dialect.EARLIER_RESULT).pattern}>", re.IGNORECASE
)
_BLOCK_TERMINATOR = compile_lazily(rf"```|~~~|\n[ \t]*{dialect.MARKER_WORD}:")
_USER_MARKER = f"{dialect.MARKERS['user']} "


def _has_children(parent: str, tag: str, text: str, offset: int) -> bool:
    if parent not in RESULTS or tag not in RESULT:
        return False
    has_outcome = tag in dialect.EARLIER_RESULT and _OUTCOME_FOLLOWS.match(text, offset)
    return bool(has_outcome or _FIELDS_FOLLOW.match(text, offset))


_GRAMMAR = Grammar(
    _has_children,
    add_closing_tags(
        *ANY_NAME, *dialect.CALL_ID, *_ENTRIES, *OUTPUT, *dialect.ERROR_OUTPUT, *RESULTS
    ),
    Boundary(RESULTS, _ENTRIES, (f"/{RESULT.name}", f"/{RESULTS.name}")),
)


def read_any_results(markup: Markup, start: int, prior_nodes: Sequence[Node]) -> Node | None:
    """Parse the results or skeleton at `start`. Raise `ParseError` if invalid."""
    opening = NEXT_TAG.match(markup.text, start)
    children = _read_children(markup, opening, prior_nodes) if opening else []
    if not children:
        return None
    closing = _BLOCK_END.match(markup.text, children[-1].end)
    end = closing.end() if closing else children[-1].end
    if all(_has_placeholder_name(markup, child) for child in children if child.tag != TEXT):
        return create_skeleton(markup.text, start, end)
    for child in children:
        _reject_malformed_name(markup, child, end)
    return _build_results(markup, start, end, children)


def _read_children(
    markup: Markup, opening: re.Match[str], prior_nodes: Sequence[Node]
) -> list[Element]:
    """Return a block's results and the text between them, or a single unwrapped result."""
    text, tag, (start, body_start) = markup.text, opening["name"].lower(), opening.span()
    is_earlier = tag in dialect.EARLIER_RESULT
    if tag in RESULTS:
        return _read_entries(markup, opening, prior_nodes) or _read_raw_output(
            markup, opening, prior_nodes
        )
    has_fields = is_earlier and _has_children(RESULTS.name, tag, text, body_start)
    if has_fields or _NAME_AND_OUTPUT.match(text, body_start):
        return [read_element(markup, _GRAMMAR, opening, RESULTS.name, start, 0)]
    return _read_raw_output(markup, opening, prior_nodes) if is_earlier else []


def _read_entries(
    markup: Markup, opening: re.Match[str], prior_nodes: Sequence[Node]
) -> list[Element]:
    """Return a block's children. Text is included only if the block's closing tag follows."""
    text, (start, position) = markup.text, opening.span()
    children: list[Element] = []
    first_text_index = None
    while not _BLOCK_END.match(text, position):
        tag = NEXT_TAG.match(text, position)
        if tag and not tag["closes"] and tag["name"].lower() in _ENTRIES:
            try:
                children.append(read_element(markup, _GRAMMAR, tag, RESULTS.name, start, 0))
            except ParseError:
                if first_text_index is None:
                    raise
                return children[:first_text_index]
        elif text_element := _read_text(markup, start, position, is_first=not children):
            if not children and not starts_line(text, start, prior_nodes):
                return []
            first_text_index = len(children) if first_text_index is None else first_text_index
            children.append(text_element)
        else:
            return children[:first_text_index]
        position = children[-1].end
    return children


def _read_text(markup: Markup, parent: int, position: int, *, is_first: bool) -> Element | None:
    end = markup.text.find("<", position, position + LOOKAHEAD)
    content = markup.text[position:end] if end > 0 else ""
    if not content.strip() or _BLOCK_TERMINATOR.search(content):
        return None
    tag = NEXT_TAG.match(markup.text, end)
    if is_first and not (tag and _NAME_AND_OUTPUT.match(markup.text, tag.end())):
        return None
    return Element(TEXT, "", content, position, end, parent)


def _build_results(markup: Markup, start: int, end: int, children: list[Element]) -> Results:
    """Build the node. Text is prepended to the next output, or appended to the last."""
    node, problems, prefix = Results(start, end, []), [], ""
    for child in children:
        if child.tag != TEXT:
            node.results.append(_extend_output(_build_result(markup, child), prefix, ""))
            prefix = ""
            continue
        prefix = extract_prose(markup, child)
        cause = f"{quote(prefix)} is in a block of results, but outside any of them"
        remedy = "It becomes a line of the output next to it. Move it if it is not."
        problems.append(
            syntax_rules.TEXT_BETWEEN_RESULTS.create_problem(
                markup.locate_element(child), cause, remedy
            )
        )
    node.results[-1] = _extend_output(node.results[-1], "", prefix)
    node.problems = problems
    return node


def _extend_output(result: Result, prefix: str, suffix: str) -> Result:
    if not prefix and not suffix:
        return result
    return result._replace(content="\n".join(filter(None, [prefix, str(result.content), suffix])))


def _read_raw_output(
    markup: Markup, opening: re.Match[str], prior_nodes: Sequence[Node]
) -> list[Element]:
    """Parse a block that directly contains the output, unless prose only mentions the tag."""
    text, (start, body_start) = markup.text, opening.span("tag")
    next_tag = _NEXT_BLOCK_TAG.search(text, body_start)
    if next_tag is None and (
        follows_node(text, start, prior_nodes) or _ONE_LINE.match(text, body_start)
    ):
        markup.mark_undecided(start)  # A later closing tag would turn this text into output.
    raw = text[body_start : next_tag.start()] if next_tag and next_tag[1] else None
    if not _is_block(text, opening, raw, prior_nodes):
        return []
    if child := NEXT_TAG.match(text, body_start):
        _reject_misplaced_child(markup, child)
    if next_tag is None or raw is None:
        raise markup.create_unclosed_error(opening["name"], start, body_start)
    return [Element(RESULT.name, opening["attributes"], raw, start, next_tag.end(), start)]


def _is_block(
    text: str, opening: re.Match[str], raw: str | None, prior_nodes: Sequence[Node]
) -> bool:
    start, body_start = opening.span("tag")
    is_line_start = starts_line(text, start, prior_nodes) or text.endswith(_USER_MARKER, 0, start)
    if is_line_start and (LINE_END.match(text, body_start) or text.startswith("<", body_start)):
        return True
    is_inline = raw and raw == raw.strip() and "\n" not in raw and re.search(r"\w", raw)
    return bool(is_inline or (raw is not None and follows_node(text, start, prior_nodes)))


def _reject_misplaced_child(markup: Markup, child: re.Match[str]) -> None:
    name, start = child["name"], child.start("tag")
    intended_tag = find_closest_match(name.lower(), (RESULT.name, ERROR.name), 0.8)
    if intended_tag and not child["closes"] and name.lower() != intended_tag:
        raise markup.create_typo_error(name, intended_tag, start)
    if name.lower() in (dialect.CALL.name, TOOL_NAME.name, OUTPUT.name):
        cause, remedy = f"<{name}> is not a result", f"Put it in {RESULT.open}."
        problem = syntax_rules.MALFORMED_BLOCK.create_problem(
            markup.make_span(start, child.end()), cause, remedy
        )
        raise ParseError(problem, start)


def _reject_malformed_name(markup: Markup, entry: Element, resume_offset: int) -> None:
    """Reject a malformed name tag, which would be parsed as output and break pairing."""
    if entry.tag not in RESULT:
        return
    if entry.children:
        tags = [field.tag for field in entry.children]
    else:
        head = _OUTPUT_PREFIX.match(entry.raw)
        tags = re.findall(r"([\w-]+)>", head[0].lower()) if head else []
    is_named = entry.children and any(tag in ANY_NAME for tag in tags)
    if not is_named and any(find_closest_match(tag, TOOL_NAME, 0.8) for tag in tags):
        cause = "the tag of this result's name is garbled"
        remedy = f"Write it as {TOOL_NAME.open}…{TOOL_NAME.close}, first in the result."
        problem = syntax_rules.MALFORMED_BLOCK.create_problem(
            markup.locate_element(entry), cause, remedy
        )
        raise ParseError(problem, resume_offset, is_unterminated=False)


def _has_placeholder_name(markup: Markup, entry: Element) -> bool:
    names = (part for part in entry.children or () if part.tag in ANY_NAME and not is_json(part))
    return any(is_placeholder_name(extract_prose(markup, name)) for name in names)


def _build_result(markup: Markup, entry: Element) -> Result:
    attributes = parse_attributes(entry.attributes) if entry.attributes else {}
    name = next((attributes[key] for key in ANY_NAME if key in attributes), "")
    call_id = next((attributes[key] for key in (*dialect.CALL_ID, "id") if key in attributes), "")
    is_error, outputs = entry.tag in ERROR, []
    for field in entry.children or _read_error_fields(markup, entry):
        if field.tag in ANY_NAME and not name:
            name = extract_prose(markup, field)
        elif field.tag in dialect.CALL_ID and not call_id:
            call_id = extract_prose(markup, field)
        elif field is entry or field.tag in _ANY_OUTPUT or field.tag == TEXT:
            is_error = is_error or field.tag in ERROR
            outputs.append(extract_string(markup, field))
        elif field.raw.strip():  # Such as <stderr>, whose tag the model saw.
            outputs.append(markup.text[field.start : field.end].replace("\r\n", "\n"))
    output = "\n".join(outputs) or ("error" if is_error else "")
    return Result(name, output, is_error, call_id, span=markup.locate_element(entry))


def _read_error_fields(markup: Markup, entry: Element) -> list[Element]:
    if entry.tag != ERROR.name or not _NAMED_ERROR.fullmatch(entry.raw):
        return [entry]
    (position, end), fields = markup.find_content_range(entry), []
    while (tag := NEXT_TAG.match(markup.text, position, end)) and not tag["closes"]:
        field = read_leaf(markup, tag, entry.start, OUTPUT, Boundary(), end)
        fields.append(field._replace(tag=field.tag.lower()))
        position = field.end
    if markup.text[position:end].strip():
        return [entry]
    # Some programs put the entire text of an unparsable call in the name element.
    return [field for field in fields if field.tag not in TOOL_NAME or "<" not in field.raw]
