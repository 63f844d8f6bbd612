"""The accumulator that assembles a `ReadResult` in source order."""

from functools import cached_property

from migrate.findings import Problem
from migrate.findings.positions import Position
from migrate.legacy.read.prompt_types import Prompt, SectionResult
from migrate.legacy.read.result import (
    LegacyDefinitions,
    LegacyOccurrence,
    PromptAnalysis,
    ReadResult,
    Rename,
    SuspectSentence,
)
from migrate.legacy.read.tool_table import create_rename_problem
from migrate.model import Call, Conversation, Result
from migrate.native.names import TOOL_NAME, Namespace
from migrate.text.edits import Edit


class ResultBuilder:
    """Collects the sections of `prompt`, and the occurrences and problems of the later turns."""

    def __init__(self, prompt: Prompt) -> None:
        self.tool_table = prompt.context.tool_table
        self.tools = list(self.tool_table.tools)
        self.occurrences: list[LegacyOccurrence] = []
        self.problems: list[Problem] = []
        self.definition_problems: list[Problem] = []
        self._edit_blockers = list(prompt.edit_blockers)
        self._edits: list[Edit] = []
        self._examples: list[Call] = []
        self._suspect_sentences: list[SuspectSentence] = []
        self._reviewed: list[LegacyOccurrence] = []  # They are no evidence of legacy use.
        self._rename_problems = list(self.tool_table.problems)
        self._undefined_renames: dict[str, Rename] = {}

    def add_section(self, section: SectionResult) -> None:
        for occurrence in section.occurrences:
            (self._reviewed if occurrence.kind == "reviewed" else self.occurrences).append(
                occurrence
            )
        self.problems += section.problems
        self.definition_problems += section.definition_problems
        self._edit_blockers += section.edit_blockers
        self._edits += section.edits
        self._examples += section.examples
        self._suspect_sentences += section.suspect_sentences

    @cached_property
    def _namespace(self) -> Namespace:
        return Namespace(TOOL_NAME, self.tool_table.reserved_names)

    def resolve_call_name(self, name: str, span: Position) -> str:
        """Return `name`, or a valid replacement if it is invalid and its tool is undefined."""
        if self.tool_table.has_tool(name) or TOOL_NAME.is_valid(name):
            return name
        if name not in self._undefined_renames:
            rename = self._undefined_renames[name] = Rename(
                name, self._namespace.allocate_name(name)
            )
            self._rename_problems.append(create_rename_problem(rename, span))
        return self._undefined_renames[name].new_name

    def rename_call(self, call: Call) -> Call:
        """Return `call` with valid names, whether or not its tool is defined."""
        if self.tool_table.find_signature(call.name):
            return self.tool_table.rename_call(call)
        return call._replace(name=self.resolve_call_name(call.name, call.span))

    def rename_result(self, result: Result) -> Result:
        """Return `result` with the name that the calls of its tool have."""
        rename = self._undefined_renames.get(result.name)
        return (
            result._replace(name=rename.new_name)
            if rename
            else self.tool_table.rename_result(result)
        )

    def build(self, conversation: Conversation) -> ReadResult:
        """Return the result for `conversation`, with its tools replaced by `self.tools`."""
        table = self.tool_table
        renames = (*table.renames, *self._undefined_renames.values())
        return ReadResult(
            conversation._replace(tools=tuple(self.tools)),
            [*self.definition_problems, *self.problems, *self._rename_problems],
            (*self.occurrences, *self._reviewed),
            LegacyDefinitions(table.legacy_tools, tuple(self.definition_problems), renames),
            PromptAnalysis(
                tuple(self._edits),
                tuple(self._edit_blockers),
                tuple(self._examples),
                tuple(self._suspect_sentences),
            ),
        )
