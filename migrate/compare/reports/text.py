"""The terminal report, which fits two screens for a suite of any size."""

import io
import shutil
import textwrap
from collections.abc import Iterable, Iterator

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from migrate.compare.analysis import CaseResult, Comparison
from migrate.compare.reports.side_by_side import align_runs, select_pair
from migrate.compare.reports.summary import Summary, format_native_failures, format_score
from migrate.findings import format_count, truncate
from migrate.text.terminal_escape import escape_for_terminal, escape_line

_MAX_LINES = 46  # Two screens of 24 lines, minus the command's final messages.
_MAX_CAUSES, _MAX_WORSE_CASES, _MAX_NOTE_LINES = 3, 5, 9
_MIN_CASE_LINES = 8
_SEE_HTML = "which the HTML report has"
_TRUNCATION_NOTE = f"... and more, {_SEE_HTML}."


def render(comparison: Comparison) -> str:
    summary = Summary(comparison)
    width = min(max(shutil.get_terminal_size((80, 24)).columns, 80), 140)
    header = [escape_line(line) for line in (summary.headline, *summary.key_findings)]
    subtitle = truncate(escape_line(summary.subtitle), width)
    footer = ["", subtitle, *_format_table(summary), *_format_notes(summary, width)]
    available_lines = _MAX_LINES - len(footer) - sum(-(-len(line) // width) for line in header)
    for max_count in range(_MAX_WORSE_CASES, 0, -1):
        body = list(_format_causes(summary, width, min(max_count, _MAX_CAUSES)))
        body += _format_worse_cases(summary, width, max_count)
        if len(body) <= available_lines:
            break
    for case in _select_detailed_cases(comparison):
        if available_lines - len(body) < _MIN_CASE_LINES:
            break
        lines, limit = _format_conversation(case, width), available_lines - len(body)
        body += lines if len(lines) <= limit else [*lines[: limit - 1], _TRUNCATION_NOTE]
    return "\n".join([*header, *body, *footer]) + "\n"


def _wrap_text(text: str, width: int, max_lines: int, indent: str = "") -> list[str]:
    wrapped = textwrap.wrap(
        escape_line(truncate(text, width * max_lines)),
        width,
        initial_indent=indent,
        subsequent_indent=indent or "  ",
        max_lines=max_lines,
        placeholder=" ...",
        break_on_hyphens=False,
    )
    # Wrapping can move a CI workflow command to the start of a line.
    return [escape_for_terminal(line) for line in wrapped]


def _format_causes(summary: Summary, width: int, max_count: int) -> Iterator[str]:
    causes = summary.causes
    yield from ["", "Why runs fail"] if causes else []
    for number, cause in enumerate(causes[:max_count], 1):
        yield from _wrap_text(f"{number}. {cause.sentence}", width, 2)
        example = f"e.g. {truncate(cause.example_case, 40)}: {cause.example.text}"
        yield from _wrap_text(example, width, 3, "   ")
        yield from _wrap_text(cause.remedy, width, 2, "   ")
    if causes[max_count:]:
        yield f"And {format_count(len(causes) - max_count, 'other cause')}, {_SEE_HTML}."


def _format_worse_cases(summary: Summary, width: int, max_count: int) -> Iterator[str]:
    worse_cases = summary.comparison.worse_cases
    yield from ["", summary.worse_heading] if worse_cases else []
    for case in worse_cases[:max_count]:
        change = f"{summary.format_change(case)}: {format_native_failures(case)}"
        yield truncate(escape_line(f"- {truncate(case.name, 40)}: {change}"), width)
    if worse_cases[max_count:]:
        yield f"And {len(worse_cases) - max_count:,} more, {_SEE_HTML}."


def _format_table(summary: Summary) -> Iterator[str]:
    rows = [("", "Legacy", "Native", "Total"), *summary.table_rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *figures in rows:
        cells = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=True))
        yield "  ".join([label.ljust(widths[0]), *cells]).rstrip()


def _format_notes(summary: Summary, width: int) -> Iterator[str]:
    notes, available_lines = summary.notes, _MAX_NOTE_LINES
    for index, note in enumerate(notes):
        lines = _wrap_text(note, width, 3)
        available_lines -= len(lines)
        if available_lines < 0:
            yield f"And {format_count(len(notes) - index, 'more note')}, {_SEE_HTML}."
            return
        yield from lines


def _select_detailed_cases(comparison: Comparison) -> Iterable[CaseResult]:
    """Return the cases to print in full: a sole case, questions, or unscored ones that differ."""
    if len(comparison.cases) == 1 or comparison.manifest["asked"]:
        return comparison.cases
    return (
        case for case in comparison.cases if not case.expectation.is_scored and case.disagreement
    )


def _format_conversation(case: CaseResult, width: int) -> list[str]:
    if (pair := select_pair(case)) is None:
        return []
    table = Table("", box=box.ASCII2, expand=True)
    for mode in case.repeats:
        table.add_column(f"{mode.title()}: {format_score(case, mode)}", ratio=1, overflow="fold")
    for row in align_runs(case, *pair):
        labeled_cells = [("User", [[text] for text in row.inputs])] if any(row.inputs) else []
        model_cells = [list(cell.iter_lines()) for cell in row.cells]
        labeled_cells.append(("Differs" if row.diverges else "Model", model_cells))
        for label, cells in labeled_cells:
            texts = ("\n".join(truncate(line, 200) for line in lines) for lines in cells)
            table.add_row(label, *(Text(escape_for_terminal(text)) for text in texts))
    output = io.StringIO()
    Console(file=output, width=width, color_system=None, markup=False, emoji=False).print(table)
    return ["", truncate(escape_line(f"Case {case.name}"), width), *output.getvalue().splitlines()]
