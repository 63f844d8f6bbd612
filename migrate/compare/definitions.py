"""Tool definitions, and the mapping between their legacy and native names."""

from collections.abc import Sequence
from copy import copy
from functools import cache

from migrate.bridge.recording.recorded_calls import RecordedCalls
from migrate.compare.records import Mode
from migrate.conversion import collect_definitions
from migrate.json_values.validation import Validator
from migrate.legacy.read.result import ReadResult
from migrate.legacy.values.signatures import Signature
from migrate.model import Call, JsonObject, Tool
from migrate.native.read import read_tools
from migrate.native.write import write_tool
from migrate.runtime.toolset import Toolset


class Definitions:
    """A prompt's tools in both formats. `toolset` parses and answers legacy calls.

    Raises `ConversionError` for a tool that the legacy format can't describe.
    """

    def __init__(self, read_result: ReadResult, extra_tools: Sequence[Tool] = ()) -> None:
        """Take the tools of `read_result`, and `extra_tools` that the prompt doesn't define."""
        self.toolset = Toolset(
            list(map(write_tool, (*collect_definitions(read_result), *extra_tools)))
        )
        converted = _SchemaCache([*read_result.conversation.tools, *extra_tools])
        self.native_tools = [write_tool(tool) for tool in converted.tools.values()]
        self._schemas: dict[Mode, _SchemaCache] = {"legacy": converted, "native": converted}
        self._native_names = {
            (rename.tool, rename.original_name): rename.new_name
            for rename in read_result.definitions.renames
            if rename.tool or rename.original_name not in converted.tools
        }
        self.recorded_calls = RecordedCalls()
        self._legacy_names = {
            native_name: name
            for (tool, name), native_name in self._native_names.items()
            if not tool
        }

    def replace_native_tools(self, tools: Sequence[JsonObject]) -> Definitions:
        """Return a copy whose native mode uses `tools`."""
        definitions = copy(self)
        definitions._schemas = self._schemas | {"native": _SchemaCache(read_tools(tools)[0])}
        return definitions

    @property
    def names(self) -> list[str]:
        return list({**self._schemas["legacy"].tools, **self._schemas["native"].tools})

    def get_native_name(self, tool: str) -> str:
        return self._native_names.get(("", tool), tool)

    def get_legacy_name(self, tool: str) -> str:
        return self._legacy_names.get(tool, tool)

    def get_native_argument(self, tool: str, argument: str) -> str:
        """Return the native name of `argument` of the tool whose native name is `tool`."""
        return self._native_names.get((tool, argument), argument)

    def rename_arguments(self, tool: str, arguments: JsonObject) -> JsonObject:
        return {self.get_native_argument(tool, name): value for name, value in arguments.items()}

    def rename_call(self, call: Call) -> Call:
        """Return the legacy `call` under its native names."""
        name = self.get_native_name(call.name)
        return call._replace(name=name, input=self.rename_arguments(name, call.input))

    def normalize_call(self, call: Call, mode: Mode) -> Call:
        """Return `call` with native names, and with the recorded input if there is one.

        The legacy parser matches argument names case-insensitively, so native calls are matched in
        the same way: the same mistake must get the same score in both modes.
        """
        if mode == "legacy":
            call = self.rename_call(call)
            return call._replace(input=self.recorded_calls.restore_input(call.name, call.input))
        signature = self._schemas[mode].get_signature(call.name)
        if signature is None:
            return call
        arguments = {signature.resolve_argument(name): value for name, value in call.input.items()}
        return call._replace(input=arguments) if len(arguments) == len(call.input) else call

    def list_arguments(self, tool: str) -> list[str] | None:
        """Return the argument names of `tool` in either mode, or `None` if it accepts any."""
        names: list[str] = []
        for schemas in self._schemas.values():
            if signature := schemas.get_signature(tool):
                schema = schemas.tools[tool].schema or {"additionalProperties": True}
                is_open = schema.get("additionalProperties") not in (None, False)
                is_unspecified = "properties" not in schema and not signature.readers
                if is_open or is_unspecified or "patternProperties" in schema:
                    return None
                names += signature.readers
        return names

    def validate_call(self, call: Call, mode: Mode) -> str | None:
        """Return the validation error of `call` in `mode`, or `None` if it is valid."""
        schemas = self._schemas[mode]
        if call.name not in schemas.tools:
            return f"There is no tool named {call.name}."
        violations = "; ".join(
            map(str, schemas.get_validator(call.name).find_violations(call.input))
        )
        return f"Invalid arguments for {call.name}: {violations}" if violations else None


class _SchemaCache:
    """One mode's tools, with lazily built signatures and validators."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self.get_signature = cache(self._build_signature)
        self.get_validator = cache(lambda name: Validator(self.tools[name].schema))

    def _build_signature(self, name: str) -> Signature | None:
        return Signature(name, self.tools[name].schema or {}) if name in self.tools else None
