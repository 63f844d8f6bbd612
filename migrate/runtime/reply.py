"""Parse a model's reply in the legacy format into prose, calls and findings."""

from collections.abc import Sequence
from typing import NamedTuple

from migrate.findings import Command, Finding, Problem, create_findings, quote
from migrate.findings.catalog import message_rules, reply_rules
from migrate.findings.positions import ROOT_PATH, TextRange
from migrate.legacy.dialect import STOP_SEQUENCE
from migrate.legacy.parse import nodes
from migrate.legacy.parse.calls.fast_path import read_plain_reply
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Definition, Invocation, Node, Results, Template
from migrate.legacy.parse.scanner import Scanner
from migrate.legacy.values.signatures import Signatures
from migrate.model import NO_EXTRAS, Call, JsonObject
from migrate.native.call_ids import assign_unique_ids, get_sequential_id

# Builds a named tuple from all of its fields in a third of the constructor's time.
_new_tuple = tuple.__new__


class Reply(NamedTuple):
    """A model's reply. `text` is the prose around the calls."""

    text: str
    calls: Sequence[Call]
    findings: Sequence[Finding]


class ParsedReply(NamedTuple):
    """A reply whose problems are not yet converted to findings.

    `imagined_from` is where the model began to write results itself, if it did. Only the
    text before it belongs in the history.
    """

    text: str
    calls: Sequence[Call]
    problems: Sequence[Problem]
    imagined_from: int | None


def read_reply(text: str, signatures: Signatures, *, escaped: bool = False) -> Reply:
    """Parse the complete reply `text`. Invalid markup produces findings, never an exception."""
    if not escaped and (plain := read_plain_reply(text, signatures)):
        return _new_tuple(Reply, (plain[0].strip(), _number_calls(plain[1]), []))
    prose, calls, problems, _ = parse_reply(text, signatures, escaped=escaped)
    return Reply(prose, calls, create_findings(problems, Command.REPLY, text) if problems else [])


def parse_reply(text: str, signatures: Signatures, *, escaped: bool = False) -> ParsedReply:
    """Parse `text` like `read_reply`, but return problems for the caller to report."""
    prose: list[str] = []
    invocations: list[Invocation] = []
    problems: list[Problem] = []
    position, imagined_from = 0, None
    for node in Scanner(Markup(text, escaped=escaped, is_reply=True), signatures).scan():
        if node.quoted_by and node.is_quoted:
            continue
        prose.append(text[position : node.start])
        position = node.end
        if isinstance(node, Invocation):
            invocations.append(node)
            problems += node.problems if node.is_defined else _list_undefined_call_problems(node)
            continue
        problems += _list_node_problems(node)
        if (node_prose := extract_node_prose(node, text)) is None:
            position = len(text)
            imagined_from = node.start if node.intended_type is Results else None
            break
        prose.append(node_prose)
    prose.append(text[position:])
    return ParsedReply("".join(prose).strip(), _build_calls(invocations), problems, imagined_from)


def extract_node_prose(node: Node, text: str) -> str | None:
    """Return the prose of `node`, or `None` if it and the rest of the reply are dropped."""
    if node.is_quoted or node.intended_type in (Definition, Template):
        return text[node.start : node.end]
    if isinstance(node, nodes.Verbatim):
        return node.text
    if node.intended_type is Results or (
        isinstance(node, nodes.Unreadable) and node.is_unterminated
    ):
        return None  # The rest is hallucinated, or may be inside a value.
    return ""


def _number_calls(calls: Sequence[tuple[str, JsonObject]]) -> list[Call]:
    numbered: list[Call] = []
    for name, arguments in calls:
        numbered.append(
            _new_tuple(
                Call, (get_sequential_id(len(numbered)), name, arguments, NO_EXTRAS, ROOT_PATH)
            )
        )
    return numbered


def _build_calls(invocations: Sequence[Invocation]) -> list[Call]:
    ids = assign_unique_ids([node.explicit_id for node in invocations])
    return [
        _new_tuple(Call, (ids[index], node.name, node.arguments, NO_EXTRAS, ROOT_PATH))
        for index, node in enumerate(invocations)
    ]


def _list_undefined_call_problems(call: Invocation) -> list[Problem]:
    span, cause = TextRange(call.start, call.end), f"{quote(call.name)} is not a defined tool"
    return [
        *call.problems,
        message_rules.UNDEFINED_TOOL.create_problem(span, cause, "Call one that is."),
    ]


def _list_node_problems(node: Node) -> Sequence[Problem]:
    span = TextRange(node.start, node.end)
    if node.intended_type in (Definition, Template):
        cause = "the model wrote a definition, which is no call and stays in its text"
        return [
            reply_rules.ECHOED_DEFINITION.create_problem(span, cause, "Show it an example call.")
        ]
    if node.intended_type is nodes.Skeleton:
        cause = "this block names a placeholder, not a tool"
        return [message_rules.UNDEFINED_TOOL.create_problem(span, cause, "Call a defined tool.")]
    if node.intended_type is Results:
        cause = "the model wrote results itself, so the rest of its reply is dropped"
        remedy = f"Pass {STOP_SEQUENCE} among the stop sequences."
        return [reply_rules.IMAGINED_RESULTS.create_problem(span, cause, remedy)]
    return node.problems
