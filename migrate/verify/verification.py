"""Run a rewritten program against a recording, once or several times, and build the report."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from migrate.bridge.proxy.child_process import ChildOptions, Terminate, run_offline
from migrate.bridge.proxy.child_streams import STDERR, STDOUT, OutputCapture, RepeatableInput
from migrate.bridge.recording.program_output import get_output_path, read_output
from migrate.bridge.recording.store import read_recording
from migrate.findings import InputError, Problem, Severity, truncate
from migrate.findings.catalog import verify_rules
from migrate.findings.positions import ROOT_PATH, Line
from migrate.legacy.review_decisions import NO_DECISIONS, ReviewDecisions
from migrate.verify.differences import Difference, create_difference
from migrate.verify.extra_runs import ExtraRun, SkippedRun, plan_extra_runs
from migrate.verify.main_run import MainRun
from migrate.verify.output import compare_output
from migrate.verify.recorded.script import Script, read_script
from migrate.verify.transcript import format_call
from migrate.verify.verdict import Report

# An extra run has no terminal, so a program that waits for a person would never end.
_MIN_TIMEOUT_SECONDS = 30
_TIMEOUT_FACTOR = 5  # Times the duration of the first run.
_MAX_ANNOUNCED_CALL_COUNT = 10
_MAX_ANNOUNCED_CALL_LENGTH = 120


@dataclass(frozen=True)
class VerifyOptions:
    """With `is_stdout_reserved`, the program's standard output goes to standard error."""

    decisions: ReviewDecisions = NO_DECISIONS
    always_thinks: bool = False
    is_single_run: bool = False
    is_stdout_reserved: bool = False


def verify_program(
    recording_path: str,
    command: Sequence[str],
    options: VerifyOptions,
    announce: Callable[[str], None],
) -> Report:
    """Run `command` against the recording. `announce` receives a line before each extra run.

    Raise `InputError` if the recording can't be used, and `OSError` if `command` can't be started.
    """
    truncations: list[Problem] = []
    script = read_script(read_recording(recording_path, truncations.append))
    main_run = MainRun(script, options.decisions, always_thinks=options.always_thinks)
    differences, omissions = main_run.differences, dict[str, str]()
    differences.extend(_report_truncations(truncations, script))
    recorded_output = _read_recorded_output(recording_path)
    stdin = None if options.is_single_run else RepeatableInput()
    stdout = OutputCapture(STDERR if options.is_stdout_reserved else STDOUT)
    start_time = time.monotonic()
    result = run_offline(command, main_run, ChildOptions(stdin, stdout))
    timeout = _MIN_TIMEOUT_SECONDS + _TIMEOUT_FACTOR * (time.monotonic() - start_time)
    is_complete = main_run.finish(result.status, result.summary.findings)
    if recorded_output is None:
        omissions["output"] = (
            f"there is no {get_output_path(recording_path).name} beside the recording"
        )
    elif is_complete:
        differences.extend(
            compare_output(recorded_output, stdout.text, script.answers, options.decisions)
        )
    else:
        omissions["output"] = "the program did not run to its end"
    has_failed = differences.has_failure
    for run in plan_extra_runs(main_run):
        if options.is_single_run or has_failed:
            omissions[run.name] = (
                "--single-run was given" if options.is_single_run else "the first run failed"
            )
        elif isinstance(run, SkippedRun):
            omissions[run.name] = run.reason
        else:
            announce(_describe_run(run))
            _execute_extra_run(command, run, stdin, timeout)
            differences.extend([run.failure] if run.failure else [])
            if not run.was_triggered:
                omissions[run.name] = (
                    "the program did not repeat its requests when it was started again"
                )
    conversation_count = len(script.last_steps)
    return Report(
        differences=list(differences),
        request_count=main_run.request_count,
        conversation_count=conversation_count,
        finished_count=conversation_count - len(main_run.unfinished_steps),
        called_tools=sorted(script.called_tools),
        uncalled_tools=sorted(script.defined_tools - script.called_tools),
        omissions=omissions,
    )


def _read_recorded_output(recording_path: str) -> str | None:
    try:
        return read_output(recording_path)
    except OSError as error:
        cause = f"{get_output_path(recording_path).name} can't be read: {error.strerror}"
        remedy = "Remove the cause, or delete it to verify without the output."
        problem = verify_rules.UNUSABLE_RECORDING.create_problem(ROOT_PATH, cause, remedy)
        raise InputError([problem]) from None


def _execute_extra_run(
    command: Sequence[str], run: ExtraRun, stdin: RepeatableInput | None, timeout: float
) -> None:
    """Run `command` until `run` has a verdict, or for at most `timeout` seconds."""

    def handle_start(terminate: Terminate) -> None:
        run.on_judged = terminate
        timer.start()

    timer = threading.Timer(timeout, lambda: run.on_judged())
    try:
        run_offline(command, run, ChildOptions(stdin, on_start=handle_start))
    finally:
        timer.cancel()
    run.finish()


def _report_truncations(problems: Sequence[Problem], script: Script) -> Iterator[Difference]:
    """Yield a difference for each truncated line. It needs review if it may have held a result."""
    is_result_missing = any(step.calls for step in script.last_steps)
    for problem in problems:
        assert isinstance(problem.span, Line)
        line = problem.span.number
        difference = create_difference(
            verify_rules.RECORDING_LINE_TRUNCATED,
            problem.cause,
            problem.remedy,
            subject=f"line {line}",
        )
        yield difference._replace(
            line=line, severity=Severity.WARNING if is_result_missing else Severity.NOTE
        )


def _describe_run(run: ExtraRun) -> str:
    calls = run.repeated_calls[:_MAX_ANNOUNCED_CALL_COUNT]
    listed = [truncate(format_call(call), _MAX_ANNOUNCED_CALL_LENGTH) for call in calls]
    if more_count := len(run.repeated_calls) - len(calls):
        listed.append(f"and {more_count:,} more")
    return f"Starting a {run.name} run, in which {run.purpose}. It repeats: {'; '.join(listed)}"
