"""The public functions that convert or check a text or a request."""

import math
from typing import Any

from migrate.conversion import (
    WriteResult,
    normalize_source,
    read_definitions,
    read_for_legacy_output,
    read_source,
    unwrap_result,
    write_json,
    write_xml,
    write_xml_messages,
)
from migrate.findings import Command, ConversionError, Finding, create_findings, filter_errors
from migrate.findings.conversion import Conversion
from migrate.findings.rule import Group
from migrate.json_values.limits import copy_json
from migrate.legacy.read.cache import ReadCache
from migrate.legacy.read.options import ReadAs, ReadOptions
from migrate.lint.converted import ConvertedChecker
from migrate.model import Json, JsonObject
lazy from migrate.lint.engine import run_checks

# The conversations of one application repeat its tools and system text, which are read only once.
_CACHE, _CHECKER = ReadCache(), ConvertedChecker()


def to_json(
    source: Any,
    *,
    tools: Any = None,
    read_as: ReadAs | None = None,
    escaped: bool = False,
    allow_loss: bool = False,
) -> Conversion[JsonObject]:
    """Convert `source`, a legacy text or request, to a native Messages request.

    `tools` supplies definitions that live elsewhere, native or legacy. `read_as` says whether a
    text is a `"prompt"` or a `"transcript"`. Raises `ConversionError` if content would be lost,
    unless `allow_loss` is set.
    """
    if read_as not in (None, "prompt", "transcript"):
        raise ValueError(f"read_as must be 'prompt' or 'transcript', not {read_as!r}")
    source = normalize_source(source)
    read_result = read_source(
        source, ReadOptions(read_definitions(tools), read_as, escaped=escaped, cache=_CACHE)
    )
    write_result = write_json(source, read_result)
    request, problems = write_result.value, write_result.problems
    if read_result.definitions.tools and "tools" in request:
        request["tools"] = copy_json(request["tools"], math.inf)  # The cache owns their schemas.
    if allow_loss or not filter_errors(problems):
        problems = problems + _CHECKER.check_request(source, read_result)
    return _build_conversion(WriteResult(request, problems), source, allow_loss=allow_loss)


def to_xml(request: Any, *, escaped: bool = False, allow_loss: bool = False) -> Conversion[str]:
    """Convert `request` to one legacy text: instructions, definitions, system text and turns."""
    source, options = normalize_source(request), ReadOptions(escaped=escaped)
    write_result = write_xml(source, read_for_legacy_output(source, options), options)
    return _build_conversion(write_result, source, allow_loss=allow_loss)


def to_xml_messages(
    request: Any, *, escaped: bool = False, allow_loss: bool = False
) -> Conversion[JsonObject]:
    """Convert `request` to a Messages request that has its tool use in the legacy format."""
    source, options = normalize_source(request), ReadOptions(escaped=escaped)
    write_result = write_xml_messages(source, read_for_legacy_output(source, options), options)
    return _build_conversion(write_result, source, allow_loss=allow_loss)


def check(source: Any, *, allow_legacy: bool = False) -> list[Finding]:
    """Report what the API would reject in `source`, and the legacy use that remains in it.

    With `allow_legacy`, the legacy format is only validated.
    """
    try:
        source = normalize_source(source)
    except ConversionError as error:
        return error.findings
    problems = run_checks(source, read_source(source))
    if allow_legacy:
        problems = [problem for problem in problems if problem.rule.group is not Group.MIGRATION]
    return create_findings(problems, Command.CHECK, source)


def _build_conversion[Value](
    write_result: WriteResult[Value], source: Json, *, allow_loss: bool
) -> Conversion[Value]:
    """Return `write_result` as a `Conversion`. Raise `ConversionError` if it has an error."""
    command = Command.CONVERT_WITH_LOSS if allow_loss else Command.CONVERT
    return Conversion(
        unwrap_result(write_result, source, command),
        create_findings(write_result.problems, command, source),
    )
