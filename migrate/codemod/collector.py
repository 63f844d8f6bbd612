"""Collects the problems from planning or exporting one text."""

from collections.abc import Iterable
from typing import NamedTuple

from migrate.files.document import Excerpt
from migrate.findings import Command, Problem
from migrate.findings.rule import ERROR
from migrate.legacy.read.result import ReadResult, Rename


class ExcerptProblem(NamedTuple):
    """A `problem` in `excerpt`, if any. Its slow mapping to a file offset is deferred."""

    problem: Problem
    excerpt: Excerpt | None

    def locate_in_file(self) -> Problem:
        return self.excerpt.locate_problems([self.problem])[0] if self.excerpt else self.problem


class FindingCollector:
    """The `problems`, the `manual_tasks`, and the read results that were `converted`."""

    def __init__(self) -> None:
        self.problems: list[ExcerptProblem] = []
        self.manual_tasks: list[ExcerptProblem] = []
        self.converted: list[ReadResult] = []
        self.renames: list[Rename] = []

    def add_problems(self, problems: Iterable[Problem], excerpt: Excerpt | None = None) -> None:
        self.problems += [ExcerptProblem(problem, excerpt) for problem in problems]

    def add_manual_tasks(self, problems: Iterable[Problem], excerpt: Excerpt | None = None) -> None:
        self.manual_tasks += (ExcerptProblem(problem, excerpt) for problem in problems)

    def has_errors(self, command: Command) -> bool:
        return ERROR in [entry.problem.rule.severity_by_command[command] for entry in self.problems]
