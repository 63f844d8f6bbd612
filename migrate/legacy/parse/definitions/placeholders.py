"""Create definition and template nodes, and report placeholders in a definition."""

import re

from migrate.findings import Problem, quote
from migrate.findings.catalog import syntax_rules
from migrate.legacy.dialect import EARLIER_NAME, JSON_SCHEMA, TOOL_NAME
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Definition, Template
from migrate.model import Tool
from migrate.templates import PLACEHOLDER, create_template_problem
from migrate.text.patterns import compile_lazily

_QUANTIFIER = r"(?:\\[dwsDWS]|\])\{\d+\}"  # A regular expression's, as in `\d{4}`.
_NON_TEMPLATE_TEXT = compile_lazily(
    rf"<{(JSON_SCHEMA | TOOL_NAME | EARLIER_NAME).pattern}>[^<]*|{_QUANTIFIER}"
)
_PLACEHOLDER_MARKS = ("{", "$", "%", "\\(", "<<")


def create_template(markup: Markup, start: int, end: int) -> Template:
    return Template(
        start, end, create_template_problem("this definition", markup.make_span(start, end))
    )


def create_definition(
    markup: Markup, start: int, end: int, tool: Tool, problems: list[Problem]
) -> Definition:
    """Create the node for `tool`, adding to `problems` if its text contains a placeholder."""
    if placeholder := _find_block_placeholder(markup.text[start:end]):
        problems.append(create_placeholder_problem(tool, placeholder))
    return Definition(start, end, tool, problems)


def create_placeholder_problem(tool: Tool, placeholder: str) -> Problem:
    cause = f"the definition of {quote(tool.name)} has a placeholder, {quote(placeholder)}"
    remedy = "It is kept as typed. Fill it in before the tool is sent."
    return syntax_rules.PLACEHOLDER_IN_DEFINITION.create_problem(tool.span, cause, remedy)


def _find_block_placeholder(block: str) -> str | None:
    if not any(map(block.__contains__, _PLACEHOLDER_MARKS)):
        return None
    return find_first_placeholder(_NON_TEMPLATE_TEXT.sub("", block))


def find_first_placeholder(text: str) -> str | None:
    """Return an excerpt of the first placeholder in `text`, or `None`."""
    match = PLACEHOLDER.search(text)
    return re.split(r"\s|</", text[match.start() : match.start() + 60])[0] if match else None
