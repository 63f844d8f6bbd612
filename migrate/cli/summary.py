"""The summary of a conversion, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator

from migrate.codemod.manual_tasks import ManualTaskList
from migrate.codemod.options import MigrationOptions
from migrate.codemod.outcome import FileOutcome, ToolsFile
from migrate.findings import format_count
from migrate.findings.catalog.prompt_rules import SYNTAX_IN_PROSE, UNREVIEWED_PROMPT
from migrate.model import JsonObject
from migrate.text.terminal_escape import escape_line
lazy from migrate.lint.output.formats import build_record

_MAX_ENTRIES_LISTED = 50
_MAX_PROMPTS_LISTED = 5
_REVIEW_RULES = frozenset({SYNTAX_IN_PROSE.name, UNREVIEWED_PROMPT.name})


class ConversionSummary:
    """An accumulator of totals, and of only those per-file details that it reports."""

    def __init__(self, options: MigrationOptions, *, as_json: bool) -> None:
        self.manual_tasks = ManualTaskList()
        self._options, self._keeps_records = options, as_json
        self._totals = FileOutcome("")
        self._statuses: Counter[str] = Counter()
        self._new_file_count = self._unreviewed_file_count = 0
        self._has_split_file = False
        self._refusals: list[str] = []
        self._exact_tools_files: list[str] = []
        self._merged_tools_files: list[str] = []
        self._records: list[JsonObject] = []

    def add_outcome(self, outcome: FileOutcome) -> None:
        status = outcome.status
        self._statuses[status] += 1
        self._totals.add_counts(outcome)
        self._new_file_count += len(outcome.written_paths) - outcome.written_paths.count(
            outcome.path
        )
        if errors := outcome.errors:
            suffix = f" (and {len(errors) - 1:,} more)" if errors[1:] else ""
            self._refusals.append(f"{errors[0].location}: {errors[0].finding.cause}{suffix}")
        if status != "refused":
            self.manual_tasks.add(outcome.manual_tasks)
        for tools_file in outcome.tools_files if outcome.written_paths else ():
            entries = self._exact_tools_files if tools_file.is_exact else self._merged_tools_files
            entries.append(f"{outcome.path}{_format_prompts(tools_file)}: {tools_file.path}")
        rules = (entry.finding.rule for entry in (*outcome.findings, *outcome.manual_tasks))
        self._unreviewed_file_count += not _REVIEW_RULES.isdisjoint(rules)
        self._has_split_file |= len(outcome.tools_files) > 1
        if self._keeps_records and (status != "unchanged" or outcome.findings):
            self._records.append(_build_record(outcome))

    def to_json(self) -> JsonObject:
        totals = {status: self._statuses[status] for status in ("converted", "refused", "left")}
        totals |= _count_converted(self._totals)
        return {"version": 1, "mode": self._options.mode, "totals": totals, "files": self._records}

    def format_lines(self) -> Iterator[str]:
        renames = [
            f"{legacy_name} -> {native_name}{f' (an argument of {tool})' if tool else ''}"
            for legacy_name, native_name, tool in self._totals.renames
        ]
        yield from _format_section("Not converted, and left as it was:", self._refusals)
        yield from _format_section("Renamed, so your code must use the new name:", renames)
        yield from self.manual_tasks.format_lines()
        yield ""
        has_changes = bool(self._statuses["converted"] or self._new_file_count)
        if not (has_changes or self._refusals or self.manual_tasks):
            yield "Nothing to convert."
            return
        yield self._format_changes()
        if has_changes and self._options.mode == "diff":
            yield from _format_section(
                "Each prompt would get these tools:",
                self._exact_tools_files[:_MAX_ENTRIES_LISTED] if self._has_split_file else [],
            )
            yield "Run it with --write to make these changes."
        elif has_changes and self._options.mode == "write":
            yield "\nYour application must now do this:"
            yield from (
                f"  {number}. {step}" for number, step in enumerate(self._format_next_steps(), 1)
            )

    def format_review_advice(self) -> str:
        """Return the advice to use `--review` if suspect sentences remain, or else `""`."""
        if not self._unreviewed_file_count:
            return ""
        files = format_count(self._unreviewed_file_count, "file")
        return (
            f"\nSentences that may teach the XML format remain in {files}. "
            "Run this with --review to decide each one once."
        )

    def _format_changes(self) -> str:
        is_diff, converted = self._options.mode == "diff", self._statuses["converted"]
        if converted or not self._options.in_place:
            parts = [
                f"{'Would convert' if is_diff else 'Converted'} {format_count(converted, 'file')}"
            ]
        else:
            parts = [f"{'Would change' if is_diff else 'Changed'} no source file"]
        if self._options.in_place and self._new_file_count:
            new_files = format_count(self._new_file_count, "new file")
            parts.append(f"{'add' if is_diff else 'added'} {new_files}")
        if refused := self._statuses["refused"]:
            parts.append(f"{'refuse' if is_diff else 'refused'} {refused:,}")
        totals = _count_converted(self._totals)
        counts = [format_count(count, name[:-1]) for name, count in totals.items() if count]
        return ", ".join(parts) + (f". In all: {', '.join(counts)}." if counts else ".")

    def _format_next_steps(self) -> Iterator[str]:
        if self._exact_tools_files:
            advice = "With each prompt, pass the tools beside it as tools=."
            yield _format_step(advice, self._exact_tools_files)
        if self._merged_tools_files:
            advice = "These may mix the tools of several prompts. Give each request only its own."
            yield _format_step(advice, self._merged_tools_files)
        yield "Read tool_use blocks from each reply, and answer with tool_result blocks."
        if self.manual_tasks:
            yield "Make the changes that are listed above."
        yield "Run `tool-migrate check` until it finds nothing."


def _format_section(heading: str, entries: list[str]) -> Iterator[str]:
    if entries:
        yield f"\n{heading}"
        yield from (f"  {escape_line(entry)}" for entry in entries)


def _format_step(advice: str, entries: list[str]) -> str:
    listed = [escape_line(entry) for entry in entries[:_MAX_ENTRIES_LISTED]]
    if omitted_count := len(entries) - len(listed):
        listed.append(f"and {omitted_count:,} more, each beside its source")
    return "\n       ".join([advice, *listed])


def _format_prompts(tools_file: ToolsFile) -> str:
    """Return the key paths of the prompts of `tools_file` in parentheses, if any."""
    paths = [".".join(map(str, path)) for path in tools_file.prompts if path]
    if paths[_MAX_PROMPTS_LISTED:]:
        paths[_MAX_PROMPTS_LISTED:] = ["and others"]
    return f" ({', '.join(paths)})" if paths else ""


def _count_converted(outcome: FileOutcome) -> dict[str, int]:
    return {
        "tools": len(outcome.tools),
        "calls": outcome.call_count,
        "results": outcome.result_count,
    }


def _build_record(outcome: FileOutcome) -> JsonObject:
    return {
        "path": outcome.path,
        "status": outcome.status,
        "written": outcome.written_paths,
        "tools_files": [
            {"path": file.path, "prompts": file.prompts} for file in outcome.tools_files
        ],
        **_count_converted(outcome),
        "renames": [
            {"old": legacy_name, "new": native_name, "tool": tool or None}
            for legacy_name, native_name, tool in outcome.renames
        ],
        "findings": list(map(build_record, outcome.findings)),
        "by_hand": list(map(build_record, outcome.manual_tasks)),
    }
