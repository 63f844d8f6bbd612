"""The `tool-migrate verify` command."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from migrate.bridge.proxy.child_process import format_start_error
from migrate.cli.config import SetupError, load_review_decisions
from migrate.cli.terminal import format_file_finding, print_message, select_styler, write_result
from migrate.files.file_findings import FileFinding
from migrate.findings import Command, Finding, InputError, Severity, create_findings, format_count
from migrate.json_values.values import format_json
from migrate.text.terminal_escape import escape_line
from migrate.verify.approvals import Approvals, get_approvals_path
from migrate.verify.differences import Difference
from migrate.verify.text_report import format_values, format_verdict
from migrate.verify.verdict import Verdict
from migrate.verify.verification import VerifyOptions, verify_program

_MAX_FINDINGS_PER_RULE = 10
_DIFF_COLOURS = {"-": "red", "+": "green"}


@click.command("verify", short_help="Check a rewritten program against a recording, offline.")
@click.argument("recording", type=click.Path(dir_okay=False))
@click.argument("program", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    help="With json, the program's output goes to standard error.",
)
@click.option("--approve", is_flag=True, help="Accept the differences that need review.")
@click.option("--single-run", is_flag=True, help="Leave out the parallel and the cut-off run.")
@click.option("--thinking", is_flag=True, help="Start each reply with thinking, on any model.")
@click.option("-v", "--verbose", is_flag=True, help="Show every finding, not ten for each rule.")
def command(
    recording: str,
    program: tuple[str, ...],
    output_format: str,
    *,
    approve: bool,
    single_run: bool,
    thinking: bool,
    verbose: bool,
) -> None:
    """Run COMMAND, a program rewritten for native tool use, against a RECORDING of the old one.

    The exit status is 0 if it is verified, 1 if it failed, and 3 if a person must review a
    difference. No model is called, and no key is needed, but the program is started up to three
    times, and its own tools do run.

    \b
    Example:
      tool-migrate verify traffic.jsonl -- python app.py
    """
    is_json = output_format == "json"
    options = VerifyOptions(
        load_review_decisions(recording),
        always_thinks=thinking,
        is_single_run=single_run,
        is_stdout_reserved=is_json,
    )
    approvals_path = get_approvals_path(recording)
    with _exit_on_input_error(str(approvals_path)):
        approvals = Approvals(approvals_path)
    with _exit_on_input_error(recording):
        try:
            report = verify_program(recording, program, options, _print_line)
        except OSError as error:
            raise SetupError(escape_line(format_start_error(program[0], error))) from None
    if approve and report.verdict is not Verdict.FAILED:
        with _exit_on_input_error(str(approvals_path)):
            if count := approvals.approve(report.differences):
                _print_line(f"Added {format_count(count, 'approval')} to {approvals_path}.")
    report = report._replace(differences=approvals.apply(report.differences))
    if is_json:
        write_result(format_json(report.build_json()))
    else:
        visible_differences = (
            item for item in report.differences if verbose or approve or not item.is_approved
        )
        for line in _format_differences(visible_differences, recording, verbose=verbose):
            print_message(line)
        for line in format_verdict(report):
            _print_line(line)
    sys.exit(report.verdict.exit_status)


def _print_line(line: str) -> None:
    print_message(escape_line(line))


@contextmanager
def _exit_on_input_error(path: str) -> Iterator[None]:
    """Print the problems of an `InputError` about the file at `path`, and exit with 2."""
    try:
        yield
    except InputError as error:
        if shutil.which(path):  # In `verify -- python app.py`, the recording is `python`.
            raise click.UsageError(
                f"{path!r} is a program. Name the RECORDING before --."
            ) from None
        for finding in create_findings(error.problems, Command.VERIFY):
            print_message(format_file_finding(FileFinding(path, finding), select_styler(err=True)))
        sys.exit(2)


def _format_differences(
    differences: Iterable[Difference], recording: str, *, verbose: bool
) -> Iterator[str]:
    """Yield the lines for `differences`, with the errors last, next to the verdict."""
    style, rule_counts = select_styler(err=True), Counter[str]()
    for difference in sorted(differences, key=lambda item: -list(Severity).index(item.severity)):
        rule_counts[difference.rule] += 1
        if rule_counts[difference.rule] > _MAX_FINDINGS_PER_RULE and not verbose:
            continue
        message = f"{'approved: ' * difference.is_approved}{difference.message}"
        finding = Finding(difference.rule, difference.severity, message, difference.remedy)
        yield format_file_finding(
            FileFinding(_format_location(difference, recording), finding), style
        )
        for line in format_values(difference.recorded, difference.rewritten):
            yield "  " + style(escape_line(line), fg=_DIFF_COLOURS[line[0]])
    for rule, count in rule_counts.items():
        if count > _MAX_FINDINGS_PER_RULE and not verbose:
            yield f"{count - _MAX_FINDINGS_PER_RULE:,} more of {rule}; --verbose shows them."


def _format_location(difference: Difference, recording: str) -> str:
    request = f"request {difference.request_number}" if difference.request_number else ""
    line = f"{recording}:{difference.line}" if difference.line else ""
    return ", ".join(filter(None, [request, difference.path, line])) or recording
