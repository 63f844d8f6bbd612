"""The `tool-migrate run` command, which runs an unmodified program behind the proxy."""

import asyncio
import errno
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from migrate.bridge.proxy.child_environment import (
    API_URL_VARIABLES,
    BEDROCK_URL_VARIABLES,
    describe_bearer_token_limit,
)
from migrate.bridge.proxy.child_process import ChildOptions, format_start_error, run_program
from migrate.bridge.proxy.child_streams import STDOUT, OutputCapture
from migrate.bridge.proxy.server import generate_secret
from migrate.bridge.recording.program_output import append_output, get_output_path
from migrate.bridge.summary import ProxySummary
from migrate.cli.proxy_options import ProxyOptions, add_proxy_options
from migrate.cli.terminal import format_finding, print_message
from migrate.findings import Severity
from migrate.findings.catalog.bridge_rules import RECORDING_FAILED
from migrate.findings.positions import ROOT_PATH
from migrate.json_values.limits import MAX_BYTES
from migrate.text.terminal_escape import escape_line

_NO_REQUEST_MESSAGE = f"""\
tool-migrate: no request reached the proxy, so nothing was bridged, recorded or replayed.
  These clients bypass it: one with a URL in its code or in a .env file that overrides the
  environment; the Bedrock clients of Anthropic's Go and Java SDKs, and of its TypeScript SDK before
  0.11; botocore before 1.31, or with ignore_configured_endpoint_urls in its config; and one that
  runs in a container, or under sudo, without this environment.
  Make the client take its base URL from {API_URL_VARIABLES[0]} or, for Bedrock, from
  {BEDROCK_URL_VARIABLES[1]}."""


@click.command(context_settings={"allow_interspersed_args": False})
@add_proxy_options
@click.argument("program", metavar="-- COMMAND...", nargs=-1, required=True)
def command(program: Sequence[str], **parameters: Any) -> None:
    """Run a legacy program, unchanged, on today's models.

    The program's requests go through a proxy on a free loopback port. The model gets native tool
    use, and the program gets the XML that it expects.

    \b
    Examples:
      tool-migrate run --model claude-sonnet-5-6 --record traffic.jsonl -- python app.py
      tool-migrate run --replay traffic.jsonl -- python app.py
    """
    options, summary = ProxyOptions(**parameters), ProxySummary()
    secret, output = generate_secret(), OutputCapture(STDOUT) if options.record else None
    try:
        status = asyncio.run(_run_proxied(program, options, summary, secret, output))
    except OSError as error:
        print_message(f"tool-migrate: {escape_line(format_start_error(program[0], error))}")
        sys.exit(127 if error.errno == errno.ENOENT else 126)  # The POSIX shell's exit statuses.
    has_failed = bool(
        summary.refused_count or summary.unrecorded_count or not summary.request_count
    )
    if options.record and output and summary.recorded_count:
        has_failed |= not _save_output(options.record, output, summary, secret)
    print_message(
        options.format_totals(summary)
        if summary.request_count
        else describe_bearer_token_limit() or _NO_REQUEST_MESSAGE
    )
    options.print_git_notice(summary)
    for finding in sorted(summary.findings, key=lambda item: -list(Severity).index(item.severity)):
        count = 1 if finding.severity is Severity.NOTE else summary.count_occurrences(finding)
        print_message(format_finding(finding, count))
    sys.exit(status or int(has_failed))


async def _run_proxied(
    program: Sequence[str],
    options: ProxyOptions,
    summary: ProxySummary,
    secret: str,
    output: OutputCapture | None,
) -> int:
    with options.open_proxy(summary, secret) as proxy:
        if options.record and not summary.is_appending:
            with suppress(OSError):  # Saving the output reports a path that can't be written.
                get_output_path(options.record).unlink()
        child_options = ChildOptions(stdout=output)
        return await run_program(program, proxy, child_options, is_offline=bool(options.replay))


def _save_output(recording: str, output: OutputCapture, summary: ProxySummary, secret: str) -> bool:
    """Save `output`, now that all credentials are known, and return whether that succeeded."""
    try:
        if output.byte_count > MAX_BYTES:
            raise OSError(0, f"it is over the limit of {MAX_BYTES // 2**20} MiB")
        append_output(recording, output.text, [secret, *summary.credentials])
    except OSError as error:
        cause = f"the output could not be saved in {get_output_path(recording)}: {error.strerror}"
        summary.add_problem(RECORDING_FAILED.create_problem(ROOT_PATH, cause, "Record it again."))
        return False
    return True
