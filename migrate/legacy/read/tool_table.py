"""The tools of one conversation, deduplicated and renamed to satisfy the API."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from migrate.findings import Problem, quote
from migrate.findings.catalog import prompt_rules, tool_rules
from migrate.findings.positions import ROOT_PATH, Position
from migrate.legacy.read.result import Rename
from migrate.legacy.values.signatures import Signature, normalize_name
from migrate.model import Call, JsonObject, Result, Tool
from migrate.native.names import ARGUMENT_NAME, TOOL_NAME, Namespace


class ToolTable:
    """A lookup from the names in a source to its tools. It is read-only after construction.

    `native_tools` are never modified. A tool in `supplied_tools` is ignored if the source defines
    one of the same name.
    """

    def __init__(
        self,
        legacy_tools: Sequence[Tool],
        native_tools: Sequence[Tool] = (),
        supplied_tools: Sequence[Tool] = (),
    ) -> None:
        self.legacy_tools = tuple(legacy_tools)
        self.problems: list[Problem] = []
        self.renames: list[Rename] = []
        source_names = {tool.name for tool in (*native_tools, *legacy_tools)}
        self.reserved_names = source_names | {tool.name for tool in supplied_tools}
        # Maps an original name to the final tool and the new names of its arguments.
        self._entries: dict[str, tuple[Tool, dict[str, str]]] = {
            tool.name: (tool, {}) for tool in native_tools
        }
        self._signatures: dict[str, Signature] = {}
        self._shadowed_names: dict[str, str] = {}
        external_tools = [
            tool._replace(span=ROOT_PATH)
            for tool in supplied_tools
            if tool.name not in source_names
        ]
        self.tools = [*self._add_tools([*external_tools, *legacy_tools], native_tools)]
        self.tools += native_tools
        self.reserved_names.update(tool.name for tool in self.tools)

    @cached_property
    def _namespace(self) -> Namespace:
        return Namespace(TOOL_NAME, self.reserved_names)

    @cached_property
    def _normalized_names(self) -> dict[str, str]:
        return {normalize_name(name): name for name in self._entries}

    def has_tool(self, name: str) -> bool:
        return name in self._entries

    def find_signature(self, name: str) -> Signature | None:
        """Return the signature of the tool that matches `name`, exactly or after normalization."""
        key = name if name in self._entries else self._normalized_names.get(normalize_name(name))
        if key is None:
            return None
        if key not in self._signatures:
            tool, argument_names = self._entries[key]
            self._signatures[key] = Signature(tool.name, tool.schema or {}, argument_names)
        return self._signatures[key]

    def resolve_definition_name(self, tool: Tool) -> str:
        """Return the final name of `tool`, a definition as it is in the source."""
        shadowed_name = self._shadowed_names and self._shadowed_names.get(_serialize_tool(tool))
        return shadowed_name or self._resolve_name(tool.name)

    def rename_call(self, call: Call) -> Call:
        """Return `call` with the final names of its tool and arguments, if the tool is defined."""
        if not (signature := self.find_signature(call.name)):
            return call
        arguments = {signature.resolve_argument(key): value for key, value in call.input.items()}
        return call._replace(name=signature.name, input=arguments)

    def rename_result(self, result: Result) -> Result:
        """Return `result` with the final name of its tool, if the tool is defined."""
        name = self._resolve_name(result.name)
        return result if name == result.name else result._replace(name=name)

    def _resolve_name(self, name: str) -> str:
        if name in self._entries:
            return self._entries[name][0].name
        signature = self.find_signature(name) if name else None
        return signature.name if signature else name

    def _add_tools(self, tools: list[Tool], native_tools: Sequence[Tool]) -> Iterator[Tool]:
        """Register `tools` and yield their final forms. The last tool of a name keeps the name."""
        last_by_name = {tool.name: tool for tool in (*tools, *native_tools)}
        has_duplicates = len(last_by_name) < len(tools) + len(native_tools)
        seen = set(map(_serialize_tool, native_tools)) if has_duplicates else set()
        for tool in tools:
            if has_duplicates:
                if _serialize_tool(tool) in seen:
                    cause = f"{quote(tool.name)} is defined again in the same way, and is one tool"
                    self.problems.append(
                        prompt_rules.REPEATED_DEFINITION.create_problem(tool.span, cause)
                    )
                    continue
                seen.add(_serialize_tool(tool))
            last_tool = last_by_name[tool.name]
            final_tool, argument_names = _rename_invalid_arguments(tool)
            if tool is not last_tool and _serialize_tool(tool) != _serialize_tool(last_tool):
                final_tool = self._rename_tool(final_tool)
                self._shadowed_names[_serialize_tool(tool)] = final_tool.name
                self.problems.append(_create_conflict_problem(tool, last_tool, final_tool.name))
            else:
                if tool.schema is not None and not TOOL_NAME.is_valid(tool.name):
                    final_tool = self._rename_tool(final_tool)
                    self._add_rename(Rename(tool.name, final_tool.name), tool.span)
                self._entries[tool.name] = final_tool, argument_names
            for original_name, new_name in argument_names.items():
                self._add_rename(Rename(original_name, new_name, final_tool.name), tool.span)
            yield final_tool

    def _rename_tool(self, tool: Tool) -> Tool:
        name = self._namespace.allocate_name(tool.name)
        description = _append_original_name(tool.description, tool.name, name)
        return tool._replace(name=name, description=description)

    def _add_rename(self, rename: Rename, span: Position) -> None:
        self.renames.append(rename)
        self.problems.append(create_rename_problem(rename, span))


def create_rename_problem(rename: Rename, span: Position) -> Problem:
    name = quote(rename.original_name, 130)
    subject = f"the argument {name} of {rename.tool}" if rename.tool else f"the tool {name}"
    cause = f"{subject} is renamed to {rename.new_name!r}, since the API rejects its name"
    return prompt_rules.RENAMED.create_problem(
        span, cause, "Use the new name in your code and your prose."
    )


def _create_conflict_problem(earlier: Tool, later: Tool, new_name: str) -> Problem:
    cause = f"{quote(earlier.name)} has two different definitions"
    remedy = (
        f"The later keeps the name, and the earlier becomes {new_name!r}. Remove the wrong one."
    )
    return Problem(tool_rules.DUPLICATE_TOOL, later.span, cause, remedy, earlier.span)


def _rename_invalid_arguments(tool: Tool) -> tuple[Tool, dict[str, str]]:
    """Return `tool` with valid argument names, and the new name for each invalid one."""
    properties = tool.schema.get("properties") if isinstance(tool.schema, dict) else None
    if not isinstance(properties, dict) or all(map(ARGUMENT_NAME.is_valid, properties)):
        return tool, {}
    namespace = Namespace(ARGUMENT_NAME, properties)
    invalid_names = [name for name in properties if not ARGUMENT_NAME.is_valid(name)]
    new_names = {name: namespace.allocate_name(name) for name in invalid_names}
    schema: JsonObject = {**tool.schema, "properties": {}}
    for name, subschema in properties.items():
        new_name = new_names.get(name) or name
        if isinstance(subschema, dict) and (
            description := _append_original_name(subschema.get("description"), name, new_name)
        ):
            subschema = {**subschema, "description": description}
        schema["properties"][new_name] = subschema
    if isinstance(schema.get("required"), list):
        schema["required"] = [new_names.get(str(name), name) for name in schema["required"]]
    return tool._replace(schema=schema), new_names


def _serialize_tool(tool: Tool) -> str:
    return json.dumps([tool.name, tool.description, tool.schema], sort_keys=True, default=str)


def _append_original_name(description: str | None, original_name: str, new_name: str) -> str | None:
    """Append `original_name` to `description` if `new_name` lacks some of its letters or digits."""
    if re.sub(r"[\W_]", "", original_name) in re.sub(r"[\W_]", "", new_name):
        return description
    return f"{description or ''}\nOriginal name: {original_name}".lstrip()
