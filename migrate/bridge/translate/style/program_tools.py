"""A program's tools, with the names and the value style that its parser expects."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from migrate.bridge.translate.style.value_style import ValueStyle
from migrate.legacy.read.result import ReadResult
from migrate.legacy.values.shapes import Shape


class Parameter(NamedTuple):
    """A parameter under the program's `name` for it."""

    name: str
    shape: Shape = Shape({})
    is_required: bool = False
    style: ValueStyle = ValueStyle()


class ProgramTool(NamedTuple):
    """A tool under the program's `name` for it. `parameters` are keyed by their native names."""

    name: str
    parameters: Mapping[str, Parameter]

    @property
    def arguments(self) -> dict[str, str]:
        """The program's name for each native parameter name."""
        return {native: parameter.name for native, parameter in self.parameters.items()}


def read_program_tools(result: ReadResult) -> Iterator[tuple[str, ProgramTool]]:
    """Yield the native name of each tool in `result`, and the tool as the program defines it."""
    legacy_names = {
        (rename.tool, rename.new_name): rename.original_name
        for rename in result.definitions.renames
    }
    names = {tool.span: tool.name for tool in result.definitions.tools}
    for tool in result.conversation.tools:
        shape = Shape(tool.schema)
        parameters = {
            name: Parameter(
                legacy_names.get((tool.name, name), name),
                shape.resolve_property(name),
                shape.is_required(name),
            )
            for name in shape.declared
        }
        yield tool.name, ProgramTool(names.get(tool.span, tool.name), parameters)
