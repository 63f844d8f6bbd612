"""The immutable values that the stages of reading a prompt exchange."""

from typing import NamedTuple

from migrate.findings import Problem
from migrate.legacy.read.result import LegacyOccurrence, SuspectSentence
from migrate.legacy.read.tool_table import ToolTable
from migrate.legacy.review_decisions import ReviewDecisions
from migrate.model import Call
from migrate.text.edits import Edit


class PromptContext(NamedTuple):
    """The properties of an entire prompt on which the reading of one section depends."""

    tool_table: ToolTable
    is_fragment: bool
    teaches_format: bool  # The prompt has a live definition or skeleton.
    is_about_tools: bool  # False if its only blocks are tags that other XML has too.
    decisions: ReviewDecisions
    tool_names: frozenset[str]  # Of the prompt and of its sidecar file.


class SectionResult(NamedTuple):
    """A section's `text` after `edits`, which strip the format and rewrite examples as prose."""

    text: str
    is_changed: bool  # False if `text` differs from the source only by outer whitespace.
    edits: tuple[Edit, ...]
    occurrences: tuple[LegacyOccurrence, ...]
    problems: tuple[Problem, ...]
    definition_problems: tuple[Problem, ...]
    edit_blockers: tuple[Problem, ...]
    examples: tuple[Call, ...]
    suspect_sentences: tuple[SuspectSentence, ...]


class Prompt(NamedTuple):
    """The result of each section, in order, and the `edit_blockers` of the entire prompt."""

    context: PromptContext
    sections: tuple[SectionResult, ...]
    edit_blockers: tuple[Problem, ...]
