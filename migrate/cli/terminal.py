"""Terminal output of results, findings and progress."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import batched
from typing import TextIO
lazy import unicodedata

import click
lazy from rich.console import Console
lazy from rich.progress import Progress

from migrate.files.file_findings import FileFinding
from migrate.findings import Finding, Severity
from migrate.text.terminal_escape import escape_for_terminal, escape_line

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.NOTE: "cyan"}
_PROGRESS_DELAY_SECONDS = 0.5
_FINDING_BATCH_SIZE = 200


class OutputError(click.ClickException):
    """A failed or partial write to standard output."""

    exit_code = 2

    def __init__(self, reason: object) -> None:
        super().__init__(
            f"The output could not be written whole: {reason}. "
            "Discard what was written, remove the cause, and run this again."
        )


def write_result(text: str) -> None:
    """Write `text` to standard output in UTF-8, escaping control characters for a terminal."""
    if is_terminal(sys.stdout):
        text = escape_for_terminal(text.replace("\r\n", "\n"))
    _write_stdout(text)


def _write_stdout(text: str) -> None:
    if sys.stdout is None:
        raise OutputError("standard output is closed")
    remaining = memoryview(text.encode("utf-8", "backslashreplace"))
    try:
        while remaining:  # An unbuffered stream may do a partial write without raising.
            remaining = remaining[sys.stdout.buffer.write(remaining) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # The reader, such as `head`, closed the pipe. click handles it.
        raise
    except OSError as error:
        with suppress(OSError):  # Otherwise Python flushes the buffer again at exit.
            sys.stdout.close()
        raise OutputError(error.strerror or error) from None


def print_message(text: str, *, err: bool = True, end: str = "\n") -> None:
    """Write the already escaped `text` and `end` to standard error, or output if not `err`."""
    if not err:
        _write_stdout(text + end)
    elif sys.stderr is not None:
        encoding = sys.stderr.encoding or "utf-8"
        sys.stderr.write(text.encode(encoding, "backslashreplace").decode(encoding) + end)
        sys.stderr.flush()


def print_findings(findings: Sequence[FileFinding], *, err: bool) -> None:
    """Print `findings` in batches, since their text can be much larger than their file."""
    style = select_styler(err=err)
    for batch in batched(findings, _FINDING_BATCH_SIZE, strict=False):
        print_message("\n".join([format_file_finding(item, style) for item in batch]), err=err)


def select_styler(*, err: bool) -> Callable[..., str]:
    """Return `click.style` if the stream that `err` selects has colour, or else a no-op."""
    has_colour = is_terminal(sys.stderr if err else sys.stdout) and not os.environ.get("NO_COLOR")
    return click.style if has_colour else lambda text, **style: text


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def format_file_finding(file_finding: FileFinding, style: Callable[..., str]) -> str:
    """Return the location, cause, source line with a caret, and remedy of `file_finding`."""
    finding, context = file_finding.finding, file_finding.context
    severity = style(finding.severity + ":", fg=_COLOURS[finding.severity], bold=True)
    location = style(f"{escape_line(file_finding.location)}:", bold=True)
    lines = [f"{location} {severity} {escape_line(finding.headline)} [{finding.rule}]"]
    if finding.severity is not Severity.NOTE and context.strip():
        context = context.replace("\t", " ")
        gutter = f"{file_finding.display_line:>5}"
        indent = " " * _measure_display_width(escape_line(context[: file_finding.caret]))
        lines.append(f"{gutter} | {escape_line(context)}")
        lines.append(f"{' ' * len(gutter)} | {indent}{style('^', fg='red')}")
    if finding.remedy:
        lines.append(f"  {escape_line(finding.remedy)}")
    return "\n".join(lines)


def format_finding(finding: Finding, count: int = 1) -> str:
    """Return `finding`, which occurred `count` times, without a location or source line."""
    suffix = f" ({count:,} times)" if count > 1 else ""
    line = f"{finding.severity}: {escape_line(finding.cause)}{suffix} [{finding.rule}]"
    return f"{line}\n  {escape_line(finding.remedy)}" if finding.remedy else line


def _measure_display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide_count - sum(map(bool, map(unicodedata.combining, text)))


@contextmanager
def show_progress(label: str, compute_total: Callable[[], int]) -> Iterator[Callable[[int], None]]:
    """Yield a callback that advances a progress bar, which a terminal shows after a delay."""
    if not is_terminal(sys.stderr):
        yield lambda amount: None
        return
    start_time, completed, bar = time.monotonic(), 0, None
    with ExitStack() as stack:

        def advance(amount: int) -> None:
            nonlocal completed, bar
            completed += amount
            if bar is None and time.monotonic() - start_time > _PROGRESS_DELAY_SECONDS:
                bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                stack.enter_context(bar).add_task(label, total=compute_total() or None)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=completed)

        yield advance
