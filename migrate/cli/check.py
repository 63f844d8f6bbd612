"""The `tool-migrate check` command."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import click

from migrate.cli.config import SetupError
from migrate.cli.inputs import Inputs, add_input_options, parse_options
from migrate.cli.terminal import print_findings, print_message, show_progress, write_result
from migrate.files.discovery.ignore_rules import compile_ignore_rules
from migrate.files.discovery.input_file import InputFile, SkippedFile, SkipReason
from migrate.files.discovery.walk import FileSearch
from migrate.files.io.process_pool import choose_job_count
from migrate.files.loader import format_path
from migrate.findings import Severity, format_count
from migrate.findings.catalog.input_rules import UNOPENABLE_PATH
from migrate.findings.rule import Group
from migrate.lint.file_checks import Checker, CheckResult, LoadOptions, ReportedFinding
from migrate.lint.oversize import may_exceed_limit
from migrate.lint.relevance import select_prefilter
from migrate.lint.selection import Selection, parse_rule_names
from migrate.text.terminal_escape import escape_line
lazy from migrate.lint.baseline.store import Baseline
lazy from migrate.lint.output.formats import FORMATTERS


class CheckOptions(NamedTuple):
    format: str
    select: Sequence[str]
    ignore: Sequence[str]
    allow_legacy: bool
    strict: bool
    baseline: str | None
    update_baseline: bool
    force_exclude: bool
    verbose: bool


class _CheckRun(NamedTuple):
    """The findings of all files. `file_count` includes the `skipped` files."""

    findings: list[ReportedFinding]
    file_count: int
    skipped: list[SkippedFile]


@click.command("check", short_help="Find what the API would reject, and legacy use that is left.")
@click.argument(
    "paths",
    nargs=-1,
    type=click.Path(readable=False, allow_dash=True),
    callback=lambda context, argument, paths: paths or (os.curdir,),
)
@click.option(
    "--format",
    type=click.Choice(["text", "json", "github", "sarif", "junit"]),
    default="text",
    show_default=True,
    help="How to print the findings.",
)
@click.option("--select", multiple=True, metavar="RULES", help="Report only these rules or groups.")
@click.option(
    "--ignore", multiple=True, metavar="RULES", help="Don't report these rules or groups."
)
@click.option("--allow-legacy", is_flag=True, help="Only validate the legacy format.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--baseline",
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help="Report only findings that this file doesn't record.",
)
@click.option("--update-baseline", is_flag=True, help="Record today's findings in the baseline.")
@click.option(
    "--force-exclude", is_flag=True, help="Skip named files that would be skipped in a folder."
)
@click.option("--verbose", "-v", is_flag=True, help="Name each file that was skipped.")
@add_input_options
@click.pass_context
def command(context: click.Context, /, **_: object) -> None:
    """Check tool definitions, requests, prompts and code, offline. The default path is `.`.

    \b
    Examples:
      tool-migrate check
      tool-migrate check prompts --allow-legacy --format github
      tool-migrate check --baseline baseline.json --update-baseline
    """
    options, inputs = parse_options(context, CheckOptions)
    if options.update_baseline and not options.baseline:
        raise click.UsageError("--update-baseline needs --baseline FILE.")
    selection = _build_selection(options, inputs)
    run = _check_files(options, inputs, selection)
    rules = {reported.file_finding.finding.rule for reported in run.findings}
    is_unopenable = UNOPENABLE_PATH.name in rules
    if options.baseline and not (is_unopenable and options.update_baseline):
        updated_paths = inputs.paths if options.update_baseline else ()
        new_findings = _apply_baseline(options.baseline, run.findings, updated_paths, selection)
        run = run._replace(findings=new_findings)
    findings = [reported.file_finding for reported in run.findings]
    result = CheckResult(findings, _format_totals(run), options.strict)
    _print_result(result, run.skipped, options)
    has_failed = any(result.is_failure(item.finding.severity) for item in findings)
    context.exit(2 if is_unopenable else int(has_failed))


def _build_selection(options: CheckOptions, inputs: Inputs) -> Selection:
    ignored = [*options.ignore, Group.MIGRATION.value] if options.allow_legacy else options.ignore
    root, ignores = inputs.config.directory, inputs.config.values.get("per-file-ignores", {})
    try:
        per_path = [
            (compile_ignore_rules(root, [glob]), parse_rule_names(ignores[glob]))
            for glob in ignores
        ]
        return Selection(parse_rule_names(options.select), parse_rule_names(ignored), per_path)
    except ValueError as error:
        raise SetupError(str(error)) from None


def _check_files(options: CheckOptions, inputs: Inputs, selection: Selection) -> _CheckRun:
    checker = Checker(LoadOptions(inputs.encoding, inputs.build_read_options()), selection)
    walk = FileSearch(
        select_prefilter,
        inputs.build_exclude_rules(),
        force_exclude=options.force_exclude,
        is_always_selected=may_exceed_limit,
    )
    entries = list(walk.iter_files(inputs.paths))
    files = [entry for entry in entries if isinstance(entry, InputFile)]
    skipped = [entry for entry in entries if isinstance(entry, SkippedFile)]
    run = _CheckRun([], len(entries), skipped)
    reports = checker.check_files(
        files, choose_job_count([file.path for file in files], inputs.jobs)
    )
    with show_progress("Checking", lambda: len(files)) as advance:
        for file, report in zip(files, reports, strict=True):
            run.findings.extend(report.findings)
            if report.skip_reason:
                run.skipped.append(SkippedFile(file.path, report.skip_reason))
            advance(1)
    return run


def _apply_baseline(
    path: str, findings: list[ReportedFinding], updated_paths: Sequence[str], selection: Selection
) -> list[ReportedFinding]:
    """Return the `findings` not in the baseline at `path`, after recording `updated_paths`."""
    try:
        baseline = Baseline(path, must_exist=not updated_paths)
        if updated_paths:
            baseline.update(findings, updated_paths, selection)
    except FileNotFoundError:
        remedy = "Create its folder first." if updated_paths else "Make it with --update-baseline."
        raise SetupError(f"The baseline {path} doesn't exist. {remedy}") from None
    except (OSError, ValueError) as error:
        raise SetupError(f"The baseline {path} can't be used: {error}.") from None
    new_findings = baseline.filter_new_findings(findings)
    recorded = format_count(len(findings) - len(new_findings), "finding")
    print_message(f"{escape_line(path)} records {recorded} of these files.")
    return new_findings


def _format_totals(run: _CheckRun) -> str:
    severities = Counter(reported.file_finding.finding.severity for reported in run.findings)
    errors, warnings = severities[Severity.ERROR], severities[Severity.WARNING]
    if errors or warnings:
        verdict = f"Found {format_count(errors, 'error')} and {format_count(warnings, 'warning')}"
    elif run.file_count > len(run.skipped):
        verdict = f"All checks passed on {format_count(run.file_count - len(run.skipped), 'file')}"
    else:
        verdict = "Found no file to check"
    reasons = Counter(file.reason for file in run.skipped)
    details = ", ".join(f"{key.value}: {reasons[key]:,}" for key in SkipReason if key in reasons)
    files = f"{format_count(run.file_count, 'file')} seen, {len(run.skipped):,} skipped"
    return f"{verdict}. {files} ({details})." if details else f"{verdict}. {files}."


def _print_result(result: CheckResult, skipped: list[SkippedFile], options: CheckOptions) -> None:
    for path, reason in skipped if options.verbose else ():
        print_message(f"Skipped {escape_line(format_path(path))}: {reason.value}")
    if options.format != "text":
        write_result(FORMATTERS[options.format](result))
    elif result.findings:
        print_findings(result.findings, err=False)
        print_message("`tool-migrate rule NAME` explains a rule.")
    if options.format != "github":
        print_message(result.totals)
