"""The types of a loaded suite and its cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from migrate.compare.definitions import Definitions
from migrate.compare.expectation import Expectation
from migrate.compare.records import Mode, Run
from migrate.compare.suite.responses import ResponseTable
from migrate.compare.suite.spec import RunOptions
from migrate.compare.suite.traffic import TrafficRestriction
from migrate.model import Json, JsonObject


class Case(NamedTuple):
    """A conversation to run, or one step of a log. Tools have their native names throughout.

    `requests` contain the first of `turns`, and end in a prefill if `is_prefilled`. If both are
    generated from one prompt, `prompt_format` is that prompt's format.
    """

    name: str
    conversation: str
    turns: list[Json]
    requests: dict[Mode, JsonObject]
    definitions: Definitions
    expectation: Expectation
    responses: ResponseTable = ResponseTable({}, {}, {})
    is_prefilled: bool = False
    prompt_format: Mode | None = None

    def estimate_steps(self, run: Run) -> int:
        """Return the steps that `run` has left if it makes the expected calls sequentially."""
        if self.expectation.is_step or not self.responses:
            return 1
        call_lists = self.expectation.call_lists
        call_count = len(call_lists[0]) if call_lists else len(self.turns)
        return max(1, len(self.turns) + call_count - len(run["steps"]))


class Suite(NamedTuple):
    """A loaded suite. `notes` describe in the report how the cases were built.

    `unread_conversation_count` counts the conversations of logs that `--limit` left without cases.
    """

    name: str
    directory: Path
    cases: Sequence[Case]
    options: RunOptions
    notes: Sequence[str]
    is_from_questions: bool
    restrictions: Sequence[TrafficRestriction]
    unread_conversation_count: int
