"""Linting of files, through the same loader as `convert`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from migrate.files.discovery.input_file import InputFile, SkipReason
from migrate.files.file_findings import FileFinding, map_file_findings
from migrate.files.io.encoding import OverlongLine
from migrate.files.io.process_pool import map_in_processes, split_into_batches
from migrate.files.io.sidecar_paths import TOOLS_SUFFIX
from migrate.files.loader import create_open_error_finding, format_path, open_input_file
from migrate.findings import Command, InputError, Problem, Severity
from migrate.findings.catalog import input_rules
from migrate.findings.catalog.migration_rules import LEGACY_DEFINITION
from migrate.findings.positions import ROOT_PATH
from migrate.legacy.read.options import ReadOptions
from migrate.lint.documents import check_document
from migrate.lint.oversize import is_binary_asset
from migrate.lint.relevance import Relevance, classify_file, classify_text, is_migrated
from migrate.lint.selection import Selection
from migrate.lint.subjects import normalize_subject
lazy from migrate.files.formats.json_lines import iter_batches
lazy from migrate.files.recording_format import EXCHANGE_START


class LoadOptions(NamedTuple):
    """Options for loading a file. `encoding` applies if there is no byte-order mark."""

    encoding: str = "utf-8"
    read_options: ReadOptions = ReadOptions()


class ReportedFinding(NamedTuple):
    """A finding, and the `subject` that identifies it in a baseline."""

    file_finding: FileFinding
    subject: str = ""


class FileReport(NamedTuple):
    """The findings of a file, and the reason if the file or one of its lines was skipped."""

    findings: list[ReportedFinding]
    skip_reason: SkipReason | None = None


class CheckResult(NamedTuple):
    """The result of `check`. `totals` is the summary line, and `is_strict` fails warnings."""

    findings: Sequence[FileFinding]
    totals: str
    is_strict: bool = False

    def is_failure(self, severity: Severity) -> bool:
        return severity is Severity.ERROR or (self.is_strict and severity is Severity.WARNING)


class Checker(NamedTuple):
    """A file linter, whose findings are the same for named and for discovered files."""

    options: LoadOptions
    selection: Selection

    def check_files(self, files: list[InputFile], jobs: int) -> Iterator[FileReport]:
        """Yield the report of each of `files`, in order, using `jobs` processes."""
        if len(files) == 1:
            yield self.check_file(files[0], jobs)
            return
        for reports in map_in_processes(self._check_batch, split_into_batches(files, jobs), jobs):
            yield from reports

    def _check_batch(self, files: list[InputFile]) -> list[FileReport]:
        return [self.check_file(file) for file in files]

    def check_file(self, file: InputFile, jobs: int = 1) -> FileReport:
        try:
            if file.error:
                raise file.error
            read_options = self.options.read_options._replace(is_migrated=is_migrated(file.path))
            options = self.options._replace(read_options=read_options)
            checker = Checker(options, self.selection.resolve_for_path(file.path))
            return checker._open_and_check(file, jobs)
        except OSError as error:
            return FileReport([ReportedFinding(create_open_error_finding(file.path, error))])

    def _open_and_check(self, file: InputFile, jobs: int) -> FileReport:
        try:
            with open_input_file(file.path, self.options.encoding) as content:
                if content.kind != "json_lines":
                    return self.check_text(file, content.kind, content.text)
                reports = map_in_processes(
                    partial(self._check_lines, file), iter_batches(content.lines), jobs
                )
                return _merge_reports(reports)
        except InputError as error:
            return self._report_unreadable(file, error.problems)

    def _check_lines(self, file: InputFile, batch: list[tuple[int, str]]) -> FileReport:
        reports = (
            self.check_text(file, "json_lines", line, number) for number, line in batch if number
        )
        report = _merge_reports(reports)
        is_recording = batch[0][0] == 1 and batch[0][1].startswith(EXCHANGE_START)
        rules = (reported.file_finding.finding.rule for reported in report.findings)
        if is_recording and LEGACY_DEFINITION.name in rules:
            cause = "this is a recording of a legacy program, so it will never be native"
            remedy = "Add it to `exclude`, or to .gitignore."
            note = input_rules.LEGACY_RECORDING.create_problem(ROOT_PATH, cause, remedy)
            report.findings[:0] = self._create_findings(file.path, "", {note: ""})
        return report

    def check_text(self, file: InputFile, kind: str, text: str, line: int = 1) -> FileReport:
        """Check `text`, which is the content of `file` or its JSON line number `line`."""
        path = file.path
        if not (text.strip() or path.endswith(TOOLS_SUFFIX) or isinstance(text, OverlongLine)):
            return FileReport([], None if kind == "json_lines" else SkipReason.UNRELATED)
        try:
            subjects = check_document(path, kind, text, self.options.read_options)
        except InputError as error:
            return self._report_unreadable(file, error.problems, text, line)
        return FileReport(self._create_findings(path, text, subjects, line))

    def _report_unreadable(
        self, file: InputFile, problems: list[Problem], text: str = "", line: int = 1
    ) -> FileReport:
        """Report a `file` that cannot be decoded, or a `text` that cannot be parsed."""
        path, (rule, span, reason, remedy, _) = file.path, problems[0]
        is_oversize = rule is input_rules.LIMIT_EXCEEDED and not is_binary_asset(path)
        is_named_office_file = file.named and rule is input_rules.OFFICE_FILE
        if is_oversize or is_named_office_file or rule is input_rules.REPEATED_KEY:
            relevance = Relevance.CERTAIN
        else:
            relevance = classify_text(path, text) if text else classify_file(path)
        if relevance is Relevance.CERTAIN:
            return FileReport(self._create_findings(path, text, dict.fromkeys(problems, ""), line))
        if relevance is Relevance.BINARY:
            return FileReport([], SkipReason.BINARY)
        cause = f"this seems to hold tool use, but was not checked: {reason}"
        warning = input_rules.UNCHECKED_FILE.create_problem(span, cause, remedy)
        subjects = {warning: ""} if relevance is Relevance.LIKELY else {}
        return FileReport(self._create_findings(path, text, subjects, line), SkipReason.UNREADABLE)

    def _create_findings(
        self, path: str, text: str, subjects: dict[Problem, str], line: int = 1
    ) -> list[ReportedFinding]:
        """Report the selected problems in `subjects`. An empty subject defaults to the line."""
        problems = [problem for problem in subjects if self.selection.includes(problem.rule)]
        if not problems:
            return []
        findings = map_file_findings(
            format_path(path), text, problems, Command.CHECK, first_line=line
        )
        return [
            ReportedFinding(finding, subjects[problem] or normalize_subject(finding.context))
            for problem, finding in findings.items()
        ]


def _merge_reports(reports: Iterable[FileReport]) -> FileReport:
    findings, skip_reason = [], None
    for report in reports:
        findings += report.findings
        skip_reason = skip_reason or report.skip_reason
    return FileReport(findings, skip_reason)
