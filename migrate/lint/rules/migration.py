"""Checks for remaining uses of the legacy format."""

from collections.abc import Iterator
from itertools import accumulate
lazy from importlib.resources import files

lazy from lxml import etree

from migrate.findings import Problem, quote
from migrate.findings.catalog.migration_rules import (
    LEGACY_CALL,
    LEGACY_DEFINITION,
    LEGACY_INSTRUCTIONS,
    LEGACY_RESULT,
    LEGACY_STOP_SEQUENCE,
    MISSING_STOP_SEQUENCE,
    MIXED_FORMATS,
    RESULT_REMEDY,
    STOP_SEQUENCE_MESSAGE,
    TEXT_COMPLETIONS,
    TEXT_COMPLETIONS_MESSAGE,
    XML_SCHEMA,
)
from migrate.findings.positions import DataPath, TextRange
from migrate.legacy import dialect
from migrate.legacy.read.result import LegacyOccurrence, OccurrenceKind
from migrate.lint.context import CheckContext
from migrate.lint.registry import Scope, register_check
from migrate.native.read import read_tools
lazy from migrate.lint.rules.code import is_result_builder

_CONVERT_HINT = "`tool-migrate convert --write` does that."


def _filter_uses(context: CheckContext, *kinds: OccurrenceKind) -> list[LegacyOccurrence]:
    return [use for use in context.read_result.occurrences if use.kind in kinds]


@register_check(MIXED_FORMATS, Scope.LEGACY_MARKUP)
def check_mixed_formats(context: CheckContext) -> Iterator[Problem]:
    prompt_uses = _filter_uses(context, "instructions", "definition")
    if prompt_uses and isinstance(context.source, dict) and context.source.get("tools"):
        native_tools, _ = read_tools(context.source)
        if any(tool.schema is not None for tool in native_tools):
            cause = "this request has native tools, and its prompt teaches the XML format"
            yield MIXED_FORMATS.create_problem(
                prompt_uses[0].span, cause, f"Take the XML out. {_CONVERT_HINT}"
            )


@register_check(LEGACY_DEFINITION, Scope.LEGACY_MARKUP)
def check_legacy_definition(context: CheckContext) -> Iterator[Problem]:
    for tool in context.read_result.definitions.tools:
        cause = f"{quote(tool.name)} is defined in the legacy format"
        remedy = "Pass it in tools=. `tool-migrate convert` writes its JSON."
        yield LEGACY_DEFINITION.create_problem(tool.span, cause, remedy)
    for use in _filter_uses(context, "template"):
        cause = "a legacy definition is built here"
        yield LEGACY_DEFINITION.create_problem(use.span, cause, "Build a dict for tools= instead.")


@register_check(LEGACY_INSTRUCTIONS, Scope.LEGACY_MARKUP)
def check_legacy_instructions(context: CheckContext) -> Iterator[Problem]:
    for use in _filter_uses(context, "instructions", "example"):
        if context.is_embedded and is_result_builder(context.source, context.read_result, use):
            cause, remedy = "this code builds a result in the legacy format", RESULT_REMEDY
        elif use.kind == "instructions":
            cause, remedy = "this skeleton teaches the legacy format", "Remove it."
        else:
            cause = "this call or result is in the legacy format"
            remedy = "Say it in plain words, or as tool_use and tool_result blocks."
        yield LEGACY_INSTRUCTIONS.create_problem(use.span, cause, remedy)


@register_check(LEGACY_CALL, Scope.LEGACY_MARKUP)
def check_legacy_call(context: CheckContext) -> Iterator[Problem]:
    for use in _filter_uses(context, "call"):
        remedy = f"Make it a tool_use block. {_CONVERT_HINT}"
        yield LEGACY_CALL.create_problem(use.span, "this call is in the legacy format", remedy)


@register_check(LEGACY_RESULT, Scope.LEGACY_MARKUP)
def check_legacy_result(context: CheckContext) -> Iterator[Problem]:
    for use in _filter_uses(context, "result"):
        remedy = f"Make it a tool_result block. {_CONVERT_HINT}"
        yield LEGACY_RESULT.create_problem(use.span, "this result is in the legacy format", remedy)


@register_check(LEGACY_STOP_SEQUENCE, Scope.LEGACY_MARKUP)
def check_legacy_stop_sequence(context: CheckContext) -> Iterator[Problem]:
    for use in _filter_uses(context, "stop-sequence"):
        yield LEGACY_STOP_SEQUENCE.create_problem(use.span, *STOP_SEQUENCE_MESSAGE)


@register_check(TEXT_COMPLETIONS, Scope.LEGACY_MARKUP)
def check_text_completions(context: CheckContext) -> Iterator[Problem]:
    for use in _filter_uses(context, "completion"):
        yield TEXT_COMPLETIONS.create_problem(use.span, *TEXT_COMPLETIONS_MESSAGE)


_BLOCK_TAGS = [
    tags.name for tags in (dialect.DEFINITIONS, dialect.DEFINITION, dialect.CALLS, dialect.RESULTS)
]


@register_check(MISSING_STOP_SEQUENCE, Scope.LEGACY_MARKUP)
def check_missing_stop_sequence(context: CheckContext) -> Iterator[Problem]:
    kinds = {use.kind for use in context.read_result.occurrences}
    has_stop = "stop-sequence" in kinds or context.has_outer_stop_sequence
    keys = context.source if isinstance(context.source, dict) else {}
    is_request = ("messages" in keys or "prompt" in keys) and not context.read_result.vendor
    if is_request and kinds & {"definition", "instructions"} and not has_stop:
        cause = "this request uses legacy tools, and doesn't stop at a call"
        remedy = f"Add {dialect.STOP_SEQUENCE} to stop_sequences."
        yield MISSING_STOP_SEQUENCE.create_problem(DataPath(("stop_sequences",)), cause, remedy)


@register_check(XML_SCHEMA, Scope.LEGACY_MARKUP)
def check_xml_schema(context: CheckContext) -> Iterator[Problem]:
    text = context.source
    if not (isinstance(text, str) and text.lstrip("\ufeff").startswith("<?xml")):
        return
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    for line_number, message in _validate_xml(text):
        start = min(line_starts[min(max(line_number, 1), len(line_starts)) - 1], len(text) - 1)
        cause = f"this XML is not valid under legacy.xsd: {message.rstrip('.')}"
        remedy = "Correct it, or remove the XML declaration."
        yield XML_SCHEMA.create_problem(TextRange(start, start + 1), cause, remedy)


def _validate_xml(text: str) -> Iterator[tuple[int, str]]:
    parser = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, no_network=True, huge_tree=True
    )
    try:
        root = etree.fromstring(text.encode("utf-8", "replace"), parser)
    except etree.XMLSyntaxError as error:
        yield error.lineno or 1, str(error.msg)
        return
    etree.strip_elements(root, etree.Entity, with_tail=False)
    xsd = files("migrate.schemas").joinpath("legacy.xsd").read_bytes()
    schema = etree.XMLSchema(etree.fromstring(xsd))
    for block in root.iter(*_BLOCK_TAGS):
        if next(block.iterancestors(*_BLOCK_TAGS), None) is None and not schema.validate(block):
            yield from ((entry.line, entry.message) for entry in schema.error_log)
