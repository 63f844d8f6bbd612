"""The summary of the manual changes that remain after a conversion, grouped by task."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from migrate.files.file_findings import FileFinding
from migrate.findings import Rule
from migrate.findings.catalog import code_rules
from migrate.text.terminal_escape import escape_line

_GUIDE = "tool-migrate's docs/migration.md"
_MAX_FILES, _MAX_LINES = 10, 8


class _Task(NamedTuple):
    """A task's `rule`, and the `heading` of its recipe in the migration guide."""

    rule: Rule
    heading: str


_TASKS = (
    _Task(code_rules.PROMPT_TO_CHANGE, "Change the prompt"),
    _Task(code_rules.REQUEST_TO_CHANGE, "Change the request"),
    _Task(code_rules.PARSER_TO_CHANGE, "Replace the parser"),
    _Task(code_rules.RESULTS_TO_CHANGE, "Send the results"),
    _Task(code_rules.LOOP_TO_CHANGE, "Change the loop"),
)
_TASK_RULES = frozenset(task.rule.name for task in _TASKS)


class _Locations:
    """The line numbers and the causes of the findings in one file or cell."""

    def __init__(self) -> None:
        self.lines: set[int] = set()
        self.causes: dict[str, None] = {}


class ManualTaskList:
    """Collects the manual tasks of any number of files."""

    def __init__(self) -> None:
        # Keyed by a task's rule or another finding's message, and then by file.
        self._locations: dict[str, dict[str, _Locations]] = {}

    def __bool__(self) -> bool:
        return bool(self._locations)

    def add(self, findings: Iterable[FileFinding]) -> None:
        for entry in findings:
            is_task = entry.finding.rule in _TASK_RULES
            files = self._locations.setdefault(
                entry.finding.rule if is_task else entry.finding.message, {}
            )
            locations = files.setdefault(entry.display_path, _Locations())
            locations.lines.add(entry.display_line)
            if is_task:
                locations.causes[entry.finding.cause] = None

    def format_lines(self) -> Iterator[str]:
        """Yield the lines of the summary, with user text escaped for a terminal."""
        if self._locations:
            yield "\nLeft to change by hand:"
        tasks = [task for task in _TASKS if task.rule.name in self._locations]
        for number, (rule, heading) in enumerate(tasks, 1):
            yield f"  {number}. {heading} ({_GUIDE}#{heading.lower().replace(' ', '-')})"
            yield f"     {rule.summary}"
            yield from _format_file_lines(self._locations[rule.name])
        for message, files in self._locations.items():
            if message not in _TASK_RULES:
                yield f"  -  {escape_line(message[:1].upper() + message[1:])}"
                yield from _format_file_lines(files)


def _format_file_lines(files: dict[str, _Locations]) -> Iterator[str]:
    for path, locations in list(files.items())[:_MAX_FILES]:
        numbers = sorted(locations.lines)
        line_list = ", ".join(map(str, numbers[:_MAX_LINES]))
        if omitted_count := len(numbers[_MAX_LINES:]):
            line_list += f" and {omitted_count:,} more"
        causes = f": {', '.join(locations.causes)}" if locations.causes else ""
        yield f"       {escape_line(path)}:{line_list}{escape_line(causes)}"
    if len(files) > _MAX_FILES:
        yield f"       and {len(files) - _MAX_FILES:,} more, which `--report json` lists"
