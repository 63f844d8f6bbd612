"""Locate and read the prompt of a Messages request: its tools, system text and first user turn."""

from collections.abc import Iterator, Sequence

from migrate.findings import Problem
from migrate.findings.positions import JsonPath
from migrate.legacy.classify.evidence import drop_data_nodes
from migrate.legacy.classify.liveness import (
    Section,
    classify_sections,
    collect_live_tools,
    opens_with_results,
)
from migrate.legacy.parse.nodes import Skeleton, is_definition
from migrate.legacy.parse.scanner import scan
from migrate.legacy.parse.stored_source import StoredSource
from migrate.legacy.read.builders import is_builder_tool, read_builder_tool
from migrate.legacy.read.cached_prompt import is_system_cacheable, read_cached_prompt
from migrate.legacy.read.options import ReadOptions
from migrate.legacy.read.prompt import read_prompt
from migrate.legacy.read.prompt_types import Prompt, SectionResult
from migrate.legacy.read.result import LegacyOccurrence
from migrate.legacy.read.result_builder import ResultBuilder
from migrate.legacy.read.tool_table import ToolTable
from migrate.legacy.values.signatures import Signatures, find_no_signature
from migrate.model import Block, Conversation, Result, Text, Tool, Turn


def read_request_prompt(
    request: Conversation, opening: list[Section], options: ReadOptions
) -> tuple[ResultBuilder, dict[JsonPath, SectionResult]]:
    """Read the tools and system text of `request`, and the message sections `opening`.

    Return a builder that has the tools, and the result for each text block by its path.
    """
    problems: list[Problem] = []
    builder_tools = [
        read_builder_tool(tool, problems) for tool in request.tools if is_builder_tool(tool)
    ]
    system = [block for block in request.system if isinstance(block, Text)]
    if system and not request.tools and is_system_cacheable(opening, options):
        prompt = read_cached_prompt(
            tuple((block.text, block.span.path) for block in system),
            sum(len(block.text) for block in system),
            lambda: _read_sections(request, builder_tools, [], options),
            classify_sections(opening, ()),
            options,
        )
    else:
        prompt = _read_sections(request, builder_tools, opening, options)
    builder = ResultBuilder(prompt)
    builder.definition_problems += problems
    builder.occurrences += [LegacyOccurrence("definition", tool.span) for tool in builder_tools]
    paths = [block.span.path for block in system] + [section.source.path for section in opening]
    return builder, dict(zip(paths, prompt.sections, strict=True))


def iter_opening_sections(
    turns: Sequence[Turn], options: ReadOptions, *, is_native: bool
) -> Iterator[Section]:
    """Yield the sections of the leading `system` messages and the first user turn in `turns`.

    If tool use `is_native`, a user message with calls or results is pasted text, and is skipped.
    """
    has_user_turn = False
    for turn in turns:
        if turn.role == "assistant" and not has_user_turn and _is_greeting(turn):
            continue
        if turn.role not in ("user", "system") or Result in map(type, turn.blocks):
            return
        sections = _scan_blocks(turn.role, turn.blocks, options)
        if sections and opens_with_results(sections[0]):
            return
        has_user_turn = has_user_turn or turn.role == "user"
        nodes = [node for section in sections for node in section.nodes]
        teaches_format = Skeleton in map(type, nodes) or any(map(is_definition, nodes))
        if not is_native or turn.role == "system" or teaches_format or not nodes:
            yield from sections


def scan_block(
    role: str, block: Text, options: ReadOptions, signatures: Signatures = find_no_signature
) -> Section:
    """Scan the text of `block`, and return it as a section of `role`."""
    text = block.text
    source = StoredSource(text, escaped=options.escaped, path=block.span.path, is_document=False)
    nodes = scan(source, signatures, cache=options.definition_cache)
    nodes = drop_data_nodes(source, nodes, has_tool_use=options.has_tool_use, is_message=True)
    return Section(source, role, 0, len(text), nodes)


def _scan_blocks(role: str, blocks: Sequence[Block], options: ReadOptions) -> list[Section]:
    return [scan_block(role, block, options) for block in blocks if isinstance(block, Text)]


def _read_sections(
    request: Conversation, builder_tools: list[Tool], opening: list[Section], options: ReadOptions
) -> Prompt:
    native_tools = [tool for tool in request.tools if not is_builder_tool(tool)]
    parts = classify_sections(
        [*_scan_blocks("system", request.system, options), *opening], native_tools
    )
    tools = [
        *collect_live_tools(parts),
        *(tool for tool in builder_tools if tool.schema is not None),
    ]
    return read_prompt(parts, ToolTable(tools, native_tools, options.supplied_tools), options)


def _is_greeting(turn: Turn) -> bool:
    return all(isinstance(block, Text) and "<" not in block.text for block in turn.blocks)
