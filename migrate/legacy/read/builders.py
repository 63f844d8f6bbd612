"""Read the dicts that legacy prompt builders take as input, which contain no XML."""

from migrate.findings import Problem
from migrate.findings.catalog import input_rules
from migrate.json_values.values import format_as_text
from migrate.legacy.dialect import BUILDER_ROLES
from migrate.model import NO_EXTRAS, Block, Call, Result, Tool, Turn
lazy from migrate.legacy.parse.definitions.builder_fields import parse_builder_fields


def is_builder_tool(tool: Tool) -> bool:
    return tool.schema is None and isinstance(tool.extras.get("parameters"), list)


def read_builder_tool(tool: Tool, problems: list[Problem]) -> Tool:
    """Return `tool` with a schema built from its parameter list, and extend `problems`."""
    fields = {"name": tool.name, "description": tool.description, **tool.extras}
    converted_tool, field_problems = parse_builder_fields(fields, tool.span)
    problems += field_problems
    return converted_tool or tool


def read_builder_turn(turn: Turn, problems: list[Problem]) -> Turn:
    """Convert `turn`, whose role is `tool_inputs` or `tool_outputs`, and extend `problems`."""
    entries = turn.extras.get(turn.role) or []
    blocks: list[Block] = list(turn.blocks)
    for index, entry in enumerate(entries if isinstance(entries, list) else [entries]):
        span = turn.span.child(turn.role, index)
        name = entry.get("tool_name") if isinstance(entry, dict) else None
        if not isinstance(name, str) or not isinstance(entry.get("tool_arguments", {}), dict):
            cause = f"this entry of {turn.role} is not a tool_name with its arguments or result"
            problems.append(
                input_rules.MALFORMED_REQUEST.create_problem(span, cause, "Give it that shape.")
            )
        elif turn.role == "tool_inputs":
            blocks.append(Call("", name, entry.get("tool_arguments", {}), NO_EXTRAS, span))
        else:
            blocks.append(Result(name, format_as_text(entry.get("tool_result")), span=span))
    if (error := turn.extras.get("tool_error")) is not None:
        blocks.append(Result("", format_as_text(error) or "error", is_error=True, span=turn.span))
    extras = {key: turn.extras[key] for key in turn.extras if key not in (turn.role, "tool_error")}
    return Turn(BUILDER_ROLES[turn.role], tuple(blocks), extras, turn.span)
