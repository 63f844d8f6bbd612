"""The Markdown report, for a pull request."""

from collections.abc import Iterable, Iterator, Sequence

from migrate.compare.analysis import CaseResult, Comparison
from migrate.compare.reports.side_by_side import align_runs, select_pair
from migrate.compare.reports.summary import Summary, format_native_failures, format_score
from migrate.findings import format_count, truncate
from migrate.text.patterns import compile_lazily
from migrate.text.terminal_escape import escape_for_terminal

_METACHARACTER = compile_lazily(
    r"[][<&*`|\\~@$!#]|(?<!-)>|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
)
_ESCAPED_CODE_SPAN = compile_lazily(r"&#96;([\w .:-]+)&#96;")
_MAX_ROWS, _MAX_CONVERSATIONS, _MAX_STEPS = 20, 5, 10


def render(comparison: Comparison) -> str:
    return "\n".join(_iter_lines(Summary(comparison))) + "\n"


def _iter_lines(summary: Summary) -> Iterator[str]:
    comparison = summary.comparison
    yield f"**{summary.title}:** {_format_prose(' '.join(summary.reasons + summary.next_steps))}\n"
    yield from (f"{_format_prose(line)}\n" for line in summary.key_findings)
    if causes := summary.causes:
        yield "### Why runs fail\n"
        for number, cause in enumerate(causes[:_MAX_ROWS], 1):
            example = f"{_format_code(cause.example_case)}: {_format_code(cause.example.text)}"
            advice = f"**{_format_prose(cause.sentence)}** {_format_prose(cause.remedy)}"
            yield f"{number}. {advice}<br>For example, {example}"
        yield _format_overflow(len(causes), "other cause")
    if worse_cases := comparison.worse_cases:
        yield f"### {summary.worse_heading}\n"
        heading = summary.item_noun.title(), "Legacy to native", "Why native fails"
        rows = (_format_worse_row(case, summary) for case in worse_cases[:_MAX_ROWS])
        yield from _format_table(heading, rows)
        yield _format_overflow(len(worse_cases), f"more {summary.item_noun}")
    unscored = (
        case for case in comparison.cases if not case.expectation.is_scored and case.disagreement
    )
    for case in [*worse_cases, *unscored][:_MAX_CONVERSATIONS]:
        yield from _format_conversation(case)
    yield f"### Pass rates, cost and time\n\n{_format_prose(summary.subtitle)}.\n"
    yield from _format_table(("", "Legacy", "Native", "Total"), summary.table_rows)
    yield from (f"- {_format_prose(note)}" for note in (*summary.notes, summary.origin) if note)


def _format_worse_row(case: CaseResult, summary: Summary) -> tuple[str, ...]:
    change = _format_prose(summary.format_change(case))
    return _format_code(case.name), change, _format_code(format_native_failures(case))


def _format_overflow(count: int, noun: str) -> str:
    overflow = count - _MAX_ROWS
    return f"\nThe HTML report has {format_count(overflow, noun)}.\n" if overflow > 0 else ""


def _format_conversation(case: CaseResult) -> Iterator[str]:
    if (pair := select_pair(case)) is None:
        return
    yield f"<details><summary>{_format_code(case.name)}</summary>\n"
    rows: list[tuple[str, ...]] = []
    for row in align_runs(case, *pair)[:_MAX_STEPS]:
        rows += [("User", *map(_format_code, row.inputs))] if any(row.inputs) else []
        label = "**First divergence**" if row.diverges else "Model"
        cells = ("<br>".join(map(_format_code, cell.iter_lines())) for cell in row.cells)
        rows.append((label, *cells))
    heading = [f"{mode.title()}: {format_score(case, mode)}" for mode in case.repeats]
    yield from _format_table(["", *heading], rows)
    yield "</details>\n"


def _format_table(heading: Sequence[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    for row in (heading, ["---"] * len(heading), *rows):
        yield f"| {' | '.join(row)} |"
    yield ""


def _escape_markdown(text: str) -> str:
    """Return `text` on one line, with Markdown syntax as character references."""
    line = " ".join(escape_for_terminal(text).split())
    return _METACHARACTER.sub(lambda match: f"&#{ord(match[0])};", line)


def _format_prose(text: str) -> str:
    """Escape `text`, which may quote untrusted input, but keep its simple code spans."""
    return _ESCAPED_CODE_SPAN.sub(r"<code>\1</code>", _escape_markdown(text))


def _format_code(text: str) -> str:
    return f"<code>{_escape_markdown(truncate(text, 300))}</code>"
