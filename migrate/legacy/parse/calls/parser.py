"""Parse one call, including the adjacent tags of its block."""

import re
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from migrate.findings import Problem, Rule, find_closest_match, quote
from migrate.findings.catalog import prompt_rules, syntax_rules
from migrate.legacy import dialect
from migrate.legacy.dialect import ARGUMENT, ARGUMENTS, CALL, CALL_ID, CALLS, TOOL_NAME, Tags
from migrate.legacy.parse.calls.arguments import (
    DuplicateMemberError,
    add_member,
    create_type_problem,
    parse_member,
    read_member,
)
from migrate.legacy.parse.calls.block import find_malformed_call_end
from migrate.legacy.parse.calls.expressions import read_expression
from migrate.legacy.parse.calls.malformed_arguments import validate_argument
from migrate.legacy.parse.elements import content
from migrate.legacy.parse.elements.closing_tags import Boundary, read_leaf
from migrate.legacy.parse.elements.content import extract_prose
from migrate.legacy.parse.elements.skeletons import (
    is_generic_name,
    read_call_skeleton,
    read_elided_skeleton,
)
from migrate.legacy.parse.markup import (
    COMMENTS,
    LOOKAHEAD,
    NEXT_TAG,
    TAG,
    Element,
    Markup,
    ParseError,
)
from migrate.legacy.parse.nodes import CallsTag, Invocation, Node, Skeleton, follows_node
from migrate.legacy.values.literals import read_json
from migrate.legacy.values.signatures import UNDEFINED, Signatures
from migrate.model import JsonObject
from migrate.templates import is_placeholder_name
from migrate.text.patterns import compile_lazily

_OPENING = compile_lazily(
    rf"""(?:(?P<wrapper>{CALLS.open_pattern}\s*)|) (?P<tag><(?P<prefix>{dialect.NAMESPACE})
    (?: {CALL.pattern} (?P<attributes>(?:\s[^<>]*|))>
      | (?P<earlier>{dialect.EARLIER_CALL.pattern})\s*>(?=\s*{dialect.ANY_NAME.open_pattern}) ))""",
    re.IGNORECASE | re.VERBOSE,
)
_CALL_CHILD = compile_lazily(
    rf"\s*<{dialect.NAMESPACE}(?:{(TOOL_NAME | CALL_ID).pattern}\b|{ARGUMENT.pattern} name\b"
    rf"|(?P<arguments>{ARGUMENTS.name})\b)",
    re.IGNORECASE,
)
_TOOL_NAME = compile_lazily(TOOL_NAME.open_pattern, re.IGNORECASE)
_ANY_CHILD = compile_lazily(r"\s*<")
_BLOCK_END = compile_lazily(rf"\s*{CALLS.close_pattern}", re.IGNORECASE)
_COMMENTS = compile_lazily(COMMENTS)
_JSON_FOLLOWS = compile_lazily(r"\s*\{")


class _Syntax(NamedTuple):
    """The tags of a call in one dialect. `parts` are its child tags and its closing tags."""

    call: Tags
    name: Tags
    parts: frozenset[str]
    boundary: Boundary


def _build_syntax(call: Tags, name: Tags) -> _Syntax:
    parts = frozenset({*name, *CALL_ID, *ARGUMENTS, *(f"/{tag}" for tag in call)})
    return _Syntax(call, name, parts, Boundary(call, ARGUMENTS | ARGUMENT))


_DOCUMENTED_SYNTAX = _build_syntax(CALL, TOOL_NAME)
_EARLIER_SYNTAX = _build_syntax(dialect.EARLIER_CALL, dialect.ANY_NAME)


def read_any_call(
    markup: Markup, start: int, signatures: Signatures, prior_nodes: Sequence[Node] = ()
) -> Node | None:
    """Parse the call or skeleton at `start` in any form. Raise `ParseError` if invalid."""
    opening = _OPENING.match(markup.text, start)
    try:
        if opening is None:
            return read_expression(markup, start, signatures)
        reader = _CallReader(markup, opening, signatures)
        return reader.read_call() if reader.is_call(prior_nodes) else None
    except ParseError as error:
        if not error.is_unterminated:
            error.resume_offset = _find_failed_call_end(markup.text, error.resume_offset)
        raise


def _find_failed_call_end(text: str, resume_offset: int) -> int:
    last_tag = TAG.match(text, text.rfind("<", 0, resume_offset), resume_offset)
    if not (last_tag and last_tag["closes"] and last_tag["name"].lower() in (*CALL, *CALLS)):
        return find_malformed_call_end(text, resume_offset)
    block_end = _BLOCK_END.match(text, resume_offset)
    return block_end.end() if block_end else resume_offset


class _CallReader:
    """A parser for one call, which consumes one tag at a time."""

    def __init__(self, markup: Markup, opening: re.Match[str], signatures: Signatures) -> None:
        self.markup, self.text, self.signatures = markup, markup.text, signatures
        self.opening = opening
        self.syntax = _EARLIER_SYNTAX if opening["earlier"] else _DOCUMENTED_SYNTAX
        self.start, self.position = opening.span()
        self.parent = opening.start("tag")
        self.attributes = (
            content.parse_attributes(opening["attributes"]) if opening["attributes"] else {}
        )
        self.name = self.attributes.pop("name", None)
        self.explicit_id = self.attributes.pop("id", "")
        self.signature = (signatures(self.name) if self.name else None) or UNDEFINED
        self.name_is_escaped = False
        self.is_in_arguments = self.are_arguments_closed = False
        self.arguments: JsonObject = {}
        self.problems: list[Problem] = []

    def is_call(self, prior_nodes: Sequence[Node]) -> bool:
        """Return whether the tag starts a call. Prose and other XML also use `<invoke>`."""
        if (
            self.syntax is _EARLIER_SYNTAX
            or self.signature is not UNDEFINED
            or self.has_call_child()
        ):
            return True
        after_call = prior_nodes and prior_nodes[-1].intended_type in (
            Invocation,
            Skeleton,
            CallsTag,
        )
        in_block = self.opening["wrapper"] or (
            after_call and follows_node(self.text, self.start, prior_nodes)
        )
        return bool(in_block and (self.name or _ANY_CHILD.match(self.text, self.position)))

    def has_call_child(self) -> bool:
        child = _CALL_CHILD.match(self.text, self.position)
        if child and child["arguments"] and self.opening["prefix"]:  # SOAP messages use these tags.
            return bool(_TOOL_NAME.search(self.text, self.position, self.position + LOOKAHEAD))
        return bool(child)

    def read_call(self) -> Node:
        if self.name is None:
            self.find_name()
        is_defined = self.signature is not UNDEFINED
        if not is_defined and not self.name_is_escaped and is_placeholder_name(self.name or ""):
            return read_call_skeleton(self.markup, self.start, self.position)
        name, position = self.name or "", self.position
        try:
            return self.read_invocation(is_defined=is_defined)
        except ParseError:
            # An ellipsis among the arguments is an error only in the call of a real tool.
            is_generic = not is_defined and is_generic_name(name)
            if is_generic and (skeleton := read_elided_skeleton(self.markup, self.start, position)):
                return skeleton
            raise

    def read_invocation(self, *, is_defined: bool) -> Node:
        is_open = not (self.opening["attributes"] or "").endswith("/")
        while is_open:
            is_open = self.read_part()
        if not self.name:
            similar_tag = find_closest_match(TOOL_NAME.name, self.arguments)
            remedy = f"Did you mean {TOOL_NAME.open} by <{similar_tag}>?" if similar_tag else None
            remedy = remedy or f"Add a {TOOL_NAME.open}."
            self.fail(syntax_rules.MISSING_NAME, "this call names no tool", remedy, self.start)
        self.reject_attribute_arguments()
        block_end = _BLOCK_END.match(self.text, self.position)
        end = block_end.end() if block_end else self.position
        call = Invocation(self.start, end, self.signature.name or self.name, self.arguments)
        call.explicit_id, call.is_defined, call.problems = (
            self.explicit_id,
            is_defined,
            self.problems,
        )
        return call

    def match_next_tag(self, position: int) -> re.Match[str] | None:
        tag = NEXT_TAG.match(self.text, position)
        if tag is None and (comments := _COMMENTS.match(self.text, position)):
            return NEXT_TAG.match(self.text, comments.end())
        return tag

    def read_child(self, tag: re.Match[str]) -> Element:
        return read_leaf(self.markup, tag, self.parent, self.syntax.parts, self.syntax.boundary)

    def find_name(self) -> None:
        """Look ahead for the tool name, which determines the types of the arguments."""
        position = self.position
        while (tag := self.match_next_tag(position)) and not tag["closes"]:
            if tag["name"].lower() not in self.syntax.parts:
                return
            part = self.read_child(tag)
            if part.tag.lower() in self.syntax.name:
                self.name, self.name_is_escaped = (
                    extract_prose(self.markup, part),
                    content.is_json(part),
                )
                self.signature = self.signatures(self.name) or UNDEFINED
                if position == self.position:
                    self.position = part.end
                return
            position = part.end

    def read_part(self) -> bool:
        """Parse the next part of the call. Return false at the call's end."""
        tag = self.match_next_tag(self.position)
        name = tag["name"].lower() if tag else ""
        if tag and tag["closes"]:
            return self.read_closing_tag(tag, name)
        if tag and name in self.syntax.parts and not self.is_in_arguments:
            self.read_header(tag, name)
        elif self.are_arguments_closed:
            self.reject_trailing_parts()
            return False
        elif tag and (name not in self.syntax.call or name in self.signature.readers):
            self.read_argument(tag)
        elif tag or not self.read_json_arguments():
            self.reject_remainder()
        return True

    def read_closing_tag(self, tag: re.Match[str], name: str) -> bool:
        """Consume the closing `tag`. Return false if it ends the call."""
        if name in ARGUMENTS and self.is_in_arguments:
            self.position, self.is_in_arguments, self.are_arguments_closed = tag.end(), False, True
            return True
        if name in self.syntax.call:
            self.position = tag.end()
        elif name in CALLS and (self.arguments or self.are_arguments_closed):
            self.position = tag.start("tag")
        elif self.are_arguments_closed:
            self.reject_trailing_parts()
        else:
            self.reject_remainder()
        return False

    def read_header(self, tag: re.Match[str], name: str) -> None:
        """Parse the tool name, the call id, or the start of the arguments."""
        if name in ARGUMENTS and not tag["attributes"].strip():
            self.position, self.parent, self.is_in_arguments = tag.end(), tag.start("tag"), True
            return
        part = self.read_child(tag)
        self.position = part.end
        if name in CALL_ID:
            self.explicit_id = extract_prose(self.markup, part)
        elif name in ARGUMENTS:
            self.merge_arguments(
                content.extract_json(self.markup, part) if part.raw.strip() else {}, part.start
            )
            self.are_arguments_closed = True
        elif extract_prose(self.markup, part) != self.name:
            cause = "this call names two tools"
            self.fail(syntax_rules.MALFORMED_BLOCK, cause, "Keep one.", part.start)

    def read_argument(self, tag: re.Match[str]) -> None:
        markup, signature = self.markup, self.signature
        element = read_leaf(
            markup, tag, self.parent, signature.following_tags, self.syntax.boundary
        )
        self.position = element.end
        raw_name, value, unsupported = parse_member(markup, element, signature.names)
        validate_argument(markup, element, raw_name, signature)
        if unsupported:
            cause = f"the attribute {quote(unsupported[0])} of this argument has no meaning"
            self.add_problem(prompt_rules.LOST_SETTING, element, cause, "It is left out.")
        try:
            self.add_argument(signature.resolve_argument(raw_name), value)
        except DuplicateMemberError:
            cause = f"<{raw_name[:60]}> appears twice in this call, with different values"
            remedy = "Keep one of them, or make it an array in the tool's definition."
            self.add_problem(syntax_rules.REPEATED_ARGUMENT, element, cause, remedy)

    def add_argument(self, name: str, element: Element) -> None:
        try:
            read_member(self.markup, element, name, self.signature.shape, self.arguments)
        except ValueError:
            text, shape = (
                content.extract_text(self.markup, element),
                self.signature.shape.resolve_property(name),
            )
            self.problems.append(
                create_type_problem(name, text, shape, self.markup.locate_element(element))
            )
            add_member(name, text, shape, self.arguments)

    def read_json_arguments(self) -> bool:
        """Parse `<parameters>{"a": 1}</parameters>`. Return whether it was present."""
        if not self.is_in_arguments or not _JSON_FOLLOWS.match(self.text, self.position):
            return False
        end = content.find_literal_end(self.text, self.position)
        try:
            self.merge_arguments(read_json(self.text[self.position : end]), self.position)
        except ValueError:
            self.markup.mark_undecided(self.start)
            return False
        self.position = end
        return True

    def merge_arguments(self, arguments: object, offset: int) -> None:
        if not isinstance(arguments, dict) or not self.arguments.keys().isdisjoint(arguments):
            tool = quote(self.name or "")
            cause = f"arguments of {tool} must be a JSON object without repeated names"
            self.fail(syntax_rules.MALFORMED_BLOCK, cause, "Write an element for each one.", offset)
        self.arguments.update(arguments)

    def reject_attribute_arguments(self) -> None:
        for attribute in self.attributes:
            name = self.signature.resolve_argument(attribute)
            if name in self.signature.readers and name not in self.arguments:
                cause = f"the argument {quote(name)} is written as an attribute of the call"
                self.fail(syntax_rules.MALFORMED_BLOCK, cause, "Give it an element.", self.start)

    def reject_trailing_parts(self) -> None:
        """Allow a missing `</invoke>`, unless part of the call would become prose."""
        if tag := TAG.search(self.text, self.position, self.position + LOOKAHEAD):
            name = tag["name"]
            is_end = tag["closes"] and name.lower() in (*ARGUMENTS, *self.syntax.call)
            if is_end or name in self.arguments or name in self.signature.readers:
                self.reject_remainder()
        elif self.position + LOOKAHEAD > len(self.text):
            self.markup.mark_undecided(self.start)

    def reject_remainder(self) -> NoReturn:
        remainder = self.text[self.position : self.position + LOOKAHEAD].lstrip()
        if ">" not in remainder or remainder.startswith("<"):
            name = ARGUMENTS.name if self.is_in_arguments else self.syntax.call.name
            raise self.markup.create_unclosed_error(name, self.parent, self.position)
        cause = (
            f"{quote(remainder.partition('<')[0].strip())} is in a call, but outside its arguments"
        )
        offset = self.text.find(remainder[0], self.position)
        remedy = "Put it in an argument, or remove it."
        problem = syntax_rules.MALFORMED_BLOCK.create_problem(
            self.markup.make_span(offset, offset + 1), cause, remedy
        )
        raise ParseError(problem, self.position)

    def fail(self, rule: Rule, cause: str, remedy: str, offset: int) -> NoReturn:
        problem = rule.create_problem(self.markup.make_span(offset, offset + 1), cause, remedy)
        raise ParseError(problem, self.position, is_unterminated=False)

    def add_problem(self, rule: Rule, element: Element, cause: str, remedy: str) -> None:
        self.problems.append(
            rule.create_problem(self.markup.locate_element(element), cause, remedy)
        )
