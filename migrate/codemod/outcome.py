"""The findings, counts and output paths from converting one file."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple
from zlib import crc32

from migrate.codemod.collector import ExcerptProblem, FindingCollector
from migrate.files.file_findings import FileFinding, create_file_findings
from migrate.findings import Command, Problem, Severity
from migrate.findings.positions import JsonPath
from migrate.legacy.read.result import Rename

type Status = Literal["converted", "refused", "left", "unchanged"]


class ToolsFile(NamedTuple):
    """A tools file and the key paths of its `prompts`. It `is_exact` if each had all its tools."""

    path: str
    prompts: Sequence[JsonPath]
    is_exact: bool


class FileOutcome:
    """The result of converting the file at `path`. With `--diff`, it is what `--write` would do.

    `is_converted` means that the source was edited or, in the other modes, has an output. `tools`
    has one key for each distinct tool.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.findings: list[FileFinding] = []
        self.manual_tasks: list[FileFinding] = []
        self.tools: set[tuple[str, int]] = set()
        self.call_count = self.result_count = 0
        self.renames: dict[Rename, None] = {}
        self.written_paths: list[str] = []
        self.tools_files: list[ToolsFile] = []
        self.is_converted = False
        self.output_chunks: Iterable[str] = ()
        self.size = 0

    @property
    def errors(self) -> list[FileFinding]:
        return [entry for entry in self.findings if entry.finding.severity is Severity.ERROR]

    @property
    def status(self) -> Status:
        if self.is_converted:
            return "converted"
        if self.errors:
            return "refused"
        return "left" if self.manual_tasks or self.written_paths else "unchanged"

    def append_output(self, text: str) -> None:
        self.output_chunks = (*self.output_chunks, text)

    def add_problems(self, problems: Iterable[Problem]) -> None:
        """Add `problems`, which have no position in the file."""
        self.findings += create_file_findings(self.path, "", problems, Command.CONVERT)

    def add_manual_task(self, problem: Problem) -> None:
        self.manual_tasks += create_file_findings(self.path, "", [problem], Command.CONVERT)

    def add_collected(
        self, collector: FindingCollector, text: str, command: Command, line: int = 1
    ) -> None:
        """Add the contents of `collector`, for a `text` that starts on `line` of the file."""
        if collector.problems:
            problems = map(ExcerptProblem.locate_in_file, collector.problems)
            self.findings += create_file_findings(self.path, text, problems, command, line)
        if collector.has_errors(command):
            return
        if collector.manual_tasks:
            problems = map(ExcerptProblem.locate_in_file, collector.manual_tasks)
            self.manual_tasks += create_file_findings(
                self.path, text, problems, Command.CONVERT_WITH_LOSS, line
            )
        self.renames |= dict.fromkeys(collector.renames)
        for read_result in collector.converted:
            self.tools |= {
                (tool.name, _compute_digest(tool.description))
                for tool in read_result.definitions.tools
            }
            kinds = [use.kind for use in read_result.occurrences]
            self.call_count += kinds.count("call")
            self.result_count += kinds.count("result")
            self.renames |= dict.fromkeys(read_result.definitions.renames)

    def add_counts(self, part: FileOutcome) -> None:
        """Add the counts of `part`, the outcome of one batch of lines."""
        self.tools |= part.tools
        self.call_count += part.call_count
        self.result_count += part.result_count
        self.renames |= part.renames

    def clear_counts(self) -> None:
        self.tools, self.call_count, self.result_count, self.renames = set(), 0, 0, {}


def _compute_digest(description: str | None) -> int:
    """Return a checksum of `description` that, unlike `hash`, is the same in every process."""
    return crc32((description or "").encode("utf-8", "replace"))
