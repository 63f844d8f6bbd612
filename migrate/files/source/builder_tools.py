"""Language-independent handling of tools that a program passes to a builder as literals."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from migrate.files.document import Excerpt, make_character_range
from migrate.findings import Problem, quote
from migrate.findings.catalog import code_rules
from migrate.findings.positions import Position
from migrate.legacy import dialect
from migrate.model import Json
from migrate.text.patterns import compile_lazily

# Accepted names for each of a builder's three arguments.
NAME_KEYS = ("name", "tool_name", "function_name", "toolName")
DESCRIPTION_KEYS = ("description", "tool_description", "function_description", "desc")
PARAMETERS_KEYS = ("parameters", "tool_parameters", "params", "arguments", "args")

LEGACY_RUNTIME_IMPORT = compile_lazily(
    rf"(?m)^[ \t]*(?:from|import)[ \t]+[\w.]*?\b(?P<package>{dialect.RUNTIME_PACKAGE})\b"
)

_LEGACY_BLOCK_TAG = compile_lazily(rf"<\\?/?(?:{dialect.CALLS.name}|{dialect.RESULTS.name})>")


class BuilderTool(NamedTuple):
    """A tool and its offset in the file. `parameters` is `None` if only the name is known."""

    offset: int
    name: str
    description: str = ""
    parameters: list[Json] | None = None


def handles_legacy_format(code: str) -> bool:
    """Return whether `code` builds or parses legacy blocks, or imports the legacy runtime."""
    if dialect.TOOL_NAME.open in code and (
        dialect.CALL.open in code or dialect.DEFINITION.open in code
    ):
        return True
    return bool(_LEGACY_BLOCK_TAG.search(code)) or (
        dialect.RUNTIME_PACKAGE in code and bool(LEGACY_RUNTIME_IMPORT.search(code))
    )


def is_parameter_list(value: Json) -> bool:
    """Return whether `value` is a list of objects that each have a name."""
    return isinstance(value, list) and all(
        isinstance(item, dict) and "name" in item for item in value
    )


def create_tool_excerpts(
    tools: Sequence[BuilderTool], is_conditional: Callable[[int], bool]
) -> list[Excerpt]:
    """Return up to two excerpts of the fully known `tools`: unconditional and conditional."""
    groups: dict[bool, list[BuilderTool]] = {False: [], True: []}
    for tool in tools:
        if tool.parameters is not None:
            groups[is_conditional(tool.offset)].append(tool)
    return [
        _create_excerpt(group)._replace(is_conditional=key)
        for key, group in groups.items()
        if group
    ]


def _create_excerpt(tools: Sequence[BuilderTool]) -> Excerpt:
    definitions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in tools
    ]

    def locate(position: Position) -> int:
        return tools[int(position.path[1]) if position.path[1:] else 0].offset

    return Excerpt({"tools": definitions}, locate, embedded=True)


def report_computed_tools(tools: Sequence[BuilderTool]) -> list[Problem]:
    """Return a problem for each of `tools` whose definition is computed at run time."""
    return [
        code_rules.UNREADABLE_CODE.create_problem(
            make_character_range(tool.offset),
            f"the description or the parameters of {quote(tool.name)} are computed at run time",
            code_rules.RECORD_REMEDY,
        )
        for tool in tools
        if tool.parameters is None
    ]
