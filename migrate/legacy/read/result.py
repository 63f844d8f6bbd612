"""`ReadResult`: the native form of a source, and the occurrences of the legacy format in it."""

from typing import Literal, NamedTuple

from migrate.findings import Problem
from migrate.findings.positions import Position, TextRange
from migrate.legacy.parse.nodes import Quote
from migrate.model import Call, Conversation, Result, Tool, flatten_blocks
from migrate.native.forms import Vendor
from migrate.text.edits import Edit

type OccurrenceKind = Literal[
    "definition",
    "template",  # A definition or a tool list that is resolved at run time.
    "instructions",
    "example",  # A call or a result in the prompt.
    "call",
    "result",
    "text",  # Prose in the format's escape element.
    "unreadable",
    "stop-sequence",
    "completion",  # The `prompt` of a Text Completions body.
    "reviewed",  # Prose of a migrated prompt that a review decision changes.
]


class LegacyOccurrence(NamedTuple):
    """An occurrence of the legacy format. `quoted_by` lists the quotations that enclose it."""

    kind: OccurrenceKind
    span: Position
    quoted_by: tuple[Quote, ...] = ()


class Rename(NamedTuple):
    """A renamed tool or argument. For an argument, `tool` is the new name of its tool."""

    original_name: str
    new_name: str
    tool: str = ""


class LegacyDefinitions(NamedTuple):
    """The live `tools` that a source defines in the legacy format, under their original names."""

    tools: tuple[Tool, ...] = ()
    problems: tuple[Problem, ...] = ()
    renames: tuple[Rename, ...] = ()


class SuspectSentence(NamedTuple):
    """An unreviewed sentence, whose `text` is on one line, and the source `before` and `after`."""

    text: str
    span: TextRange
    before: str
    after: str


class PromptAnalysis(NamedTuple):
    """The `edits` that strip the format from a prompt text, and the example calls in the prompt.

    Each of `edit_blockers` is a reason not to edit the source in place.
    """

    edits: tuple[Edit, ...] = ()
    edit_blockers: tuple[Problem, ...] = ()
    examples: tuple[Call, ...] = ()
    suspect_sentences: tuple[SuspectSentence, ...] = ()


class ReadResult(NamedTuple):
    """The native `conversation` of a source. A source with no `occurrences` is already native.

    `original` is a request as `native.read` parsed it, before conversion. If `vendor` is set, the
    request is for another API, and `conversation` must not be written.
    """

    conversation: Conversation
    problems: list[Problem]
    occurrences: tuple[LegacyOccurrence, ...] = ()
    definitions: LegacyDefinitions = LegacyDefinitions()
    prompt: PromptAnalysis = PromptAnalysis()
    original: Conversation = Conversation()
    vendor: Vendor | None = None

    @property
    def is_legacy(self) -> bool:
        """Whether the source uses the legacy format, and doesn't only have a review to apply."""
        return any(occurrence.kind != "reviewed" for occurrence in self.occurrences)

    @property
    def is_transcript(self) -> bool:
        """Whether `conversation` has an assistant turn or a result."""
        turns = self.conversation.turns
        has_reply = any(turn.role == "assistant" for turn in turns)
        return has_reply or Result in map(type, flatten_blocks(turns))
