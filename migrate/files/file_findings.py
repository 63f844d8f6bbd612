"""Conversion of problems to findings with a path and a source line."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from migrate.files.document import Cell
from migrate.findings import Command, Finding, Problem, Span, create_findings
lazy from migrate.files.formats.notebook import locate_cells

_CONTEXT_LENGTH = 160
_LINE_AND_COLUMN = attrgetter("finding.span.line", "finding.span.column")


class FileFinding(NamedTuple):
    """A finding with its `path`, its truncated source line `context`, and the `caret` offset in it.

    In a notebook, `finding` has a line of the file's JSON, and `cell` the position in the cell.
    """

    path: str
    finding: Finding
    context: str = ""
    caret: int = 0
    cell: Cell | None = None

    @property
    def display_path(self) -> str:
        if self.cell is None:
            return self.path
        return f"{self.path}:cell {self.cell.number}{' output' * self.cell.is_output}"

    @property
    def display_line(self) -> int:
        return (self.cell or self.finding).line

    @property
    def location(self) -> str:
        """The path, line and column, formatted for display."""
        position = self.cell or self.finding.span
        return (
            f"{self.display_path}:{position.line}:{position.column}" if position.line else self.path
        )


def create_file_findings(
    path: str, text: str, problems: Iterable[Problem], command: Command, first_line: int = 1
) -> list[FileFinding]:
    """Return the findings for `problems`, whose positions are offsets in `text`, sorted."""
    return list(map_file_findings(path, text, problems, command, first_line).values())


def map_file_findings(
    path: str, text: str, problems: Iterable[Problem], command: Command, first_line: int = 1
) -> dict[Problem, FileFinding]:
    """Map each of `problems` that `command` reports to its finding, by line and column."""
    if "\n" not in text:
        text = text.replace("\r", "\n")
    # A string that a program uses twice yields each of its problems twice.
    reported = [
        problem for problem in dict.fromkeys(problems) if problem.rule.severity_by_command[command]
    ]
    results = []
    for finding in create_findings(reported, command, text):
        start, end, _, line, column = finding.span
        context, caret = _extract_context(text, start, column) if end else ("", 0)
        if first_line != 1 or not line:
            finding = _shift_finding(first_line, finding)
        results.append(FileFinding(path, finding, context, caret))
    if results and path.lower().endswith(".ipynb"):
        results = _attach_cells(results, text)
    pairs = zip(reported, results, strict=True)
    return dict(sorted(pairs, key=lambda pair: _LINE_AND_COLUMN(pair[1])))


def _shift_finding(first_line: int, finding: Finding) -> Finding:
    """Shift `finding` to a text that starts on `first_line`. No position means its start."""
    start, end, _, line, column = finding.span
    span = Span(start, end, (), (line or 1) + first_line - 1, column or 1)
    related = finding.related
    related = related and related._replace(line=related.line + first_line - 1)
    return finding._replace(span=span, related=related)


def _extract_context(text: str, offset: int, column: int) -> tuple[str, int]:
    caret = column - 1 if column <= _CONTEXT_LENGTH * 3 // 4 else _CONTEXT_LENGTH // 4
    line = text[offset - caret : offset - caret + _CONTEXT_LENGTH].partition("\n")[0]
    return line.rstrip("\r"), caret


def _attach_cells(results: list[FileFinding], text: str) -> list[FileFinding]:
    cells = locate_cells(
        text, [result.finding.span.start for result in results if result.finding.span.end]
    )
    for index, result in enumerate(results):
        if location := cells.get(result.finding.span.start):
            cell, content, offset = location
            context, caret = _extract_context(content, offset, cell.column)
            results[index] = result._replace(context=context, caret=caret, cell=cell)
    return results
