"""The `tool-migrate compare` command."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import click

from migrate.cli.compare_options import (
    convert_to_setup_errors,
    format_option,
    load_prices,
    margin_option,
    prices_option,
    undecided_option,
)
from migrate.cli.config import load_review_decisions
from migrate.cli.option_types import FiniteRange, is_http_url
from migrate.cli.terminal import print_message, show_progress, write_result
from migrate.compare.reports import render_report
from migrate.json_values.values import format_json
from migrate.text.terminal_escape import escape_line
lazy from migrate.compare.run.endpoint import Endpoint, Limits
lazy from migrate.compare.run.plan import CaseSelection
lazy from migrate.compare.run.session import Session, SessionResult
lazy from migrate.compare.run_directory import RunDirectory
lazy from migrate.compare.suite.loader import load_suite
lazy from migrate.compare.suite.sources import strip_constant_name
lazy from migrate.compare.suite.spec import Overrides


class CompareOptions(NamedTuple):
    suite: str
    ask: Sequence[str]
    model: str | None
    repeats: int | None
    concurrency: int
    max_steps: int | None
    max_cost: float | None
    out: Path | None
    limit: int | None
    only: Sequence[str]
    dry_run: bool
    batch: bool
    provider: str
    base_url: str | None
    timeout: float
    retries: int
    format_name: str
    margin: float | None
    prices: Path | None
    allow_undecided: bool


@click.command("compare", short_help="Run both formats, and say whether switching is safe.")
@click.argument("suite", type=click.Path(readable=False))
@click.option(
    "--ask", multiple=True, metavar="QUESTION", help="A case to run on a prompt, with no suite."
)
@click.option("--model", metavar="M", help="[default: the suite's, or claude-sonnet-5-6]")
@click.option(
    "--repeats",
    type=click.IntRange(1),
    metavar="N",
    help="Runs of each case in each mode.  [default: 3]",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=4,
    metavar="N",
    help="Conversations at a time.  [default: 4]",
)
@click.option(
    "--max-steps",
    type=click.IntRange(1),
    metavar="N",
    help="Replies to one user turn.  [default: 10]",
)
@click.option(
    "--max-cost", type=FiniteRange(0), metavar="USD", help="The most that this command may spend."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The run folder.  [default: runs/SUITE]",
)
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help="Run N conversations, chosen at random."
)
@click.option("--only", multiple=True, metavar="NAME", help="Run only this case. May be repeated.")
@click.option(
    "--dry-run", is_flag=True, help="Print both first requests and an estimate, and call nothing."
)
@click.option("--batch", is_flag=True, help="Use the Message Batches API, at half the price.")
@click.option(
    "--provider",
    type=click.Choice(["anthropic", "bedrock", "vertex"]),
    default="anthropic",
    help="Who serves the model.",
)
@click.option("--base-url", metavar="URL", help="The provider's URL. Default: its SDK's.")
@click.option(
    "--timeout",
    type=FiniteRange(0, min_open=True),
    default=600,
    metavar="SECONDS",
    help="For one request.  [default: 600]",
)
@click.option(
    "--retries",
    type=click.IntRange(0),
    default=4,
    metavar="N",
    help="For one request.  [default: 4]",
)
@format_option
@margin_option
@prices_option
@undecided_option
@click.pass_context
def command(context: click.Context, /, **_: object) -> None:
    """Run SUITE in the legacy and the native format, and say whether switching is safe.

    SUITE may also be a recording, a log or a transcript, or a prompt if you give --ask. The same
    command resumes an interrupted run. The exit status is 0 if switching is safe, 1 if it is
    unsafe, and 3 if it is inconclusive.

    \b
    Examples:
      tool-migrate compare traffic.jsonl --limit 100 --max-cost 20
      tool-migrate compare suite.yaml --max-cost 2
      tool-migrate compare agent.txt --ask "When is the next train?" --dry-run
    """
    options = CompareOptions(**context.params)
    _validate_options(options)
    with convert_to_setup_errors():
        session = _create_session(options)
        if options.dry_run:
            preview = session.preview()
            write_result(format_json(preview.requests))
            print_message("\n".join(map(escape_line, preview.lines)))
            return
        comparison, stop_reason, page_path = _run_session(session, options)
    write_result(render_report(comparison, options.format_name))
    if stop_reason:
        print_message(escape_line(f"{stop_reason} The same command runs only what is missing."))
    if page_path:
        print_message(escape_line(f"All conversations are in {page_path}."))
    else:
        print_message("No reply came, so nothing was stored.")
    context.exit(comparison.exit_status)


def _validate_options(options: CompareOptions) -> None:
    if options.batch and options.provider != "anthropic":
        raise click.UsageError(f"--provider {options.provider} has no batches. Omit --batch.")
    if options.base_url is not None and not is_http_url(options.base_url):
        raise click.UsageError("--base-url takes an address such as http://127.0.0.1:8080.")


def _create_session(options: CompareOptions) -> Session:
    endpoint = Endpoint(options.provider, options.base_url, options.timeout, options.retries)
    overrides = Overrides(
        questions=options.ask,
        model=options.model,
        repeats=options.repeats,
        max_steps=options.max_steps,
        margin=options.margin,
        prices=load_prices(options.prices),
        provider=options.provider,
        has_custom_server=endpoint.url is not None,
        decisions=load_review_decisions(strip_constant_name(options.suite)),
    )
    default_directory = Path("runs", Path(strip_constant_name(options.suite)).stem)
    return Session(
        load_suite(options.suite, overrides, None if options.only else options.limit),
        CaseSelection(options.only, options.limit),
        endpoint,
        Limits(options.concurrency, options.max_cost, options.batch),
        RunDirectory(options.out or default_directory),
    )


def _run_session(session: Session, options: CompareOptions) -> SessionResult:
    try:
        # Standard output is reserved for the report, and the user's tools may print.
        with redirect_stdout(sys.stderr):
            return session.run(
                lambda line: print_message(escape_line(line)),
                lambda runs: show_progress("Comparing", lambda: runs),
                allow_undecided=options.allow_undecided,
            )
    except KeyboardInterrupt:
        print_message("\nInterrupted. The same command continues from here.")
        raise
