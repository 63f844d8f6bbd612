"""The `tool-migrate report` command."""

import gc
from importlib.resources import files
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
from migrate.cli.terminal import write_result
from migrate.compare.reports import render_report
lazy from migrate.compare.analysis import analyze_runs
lazy from migrate.compare.run_directory import RunDirectory

# Nearly all objects of a report live until exit, so garbage collection would free little.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 2_000_000


class ReportOptions(NamedTuple):
    directory: Path | None
    sample: bool
    format_name: str
    margin: float | None
    prices: Path | None
    allow_undecided: bool


@click.command("report", short_help="Score a stored comparison again, with no model.")
@click.argument("directory", metavar="[FOLDER]", required=False, type=click.Path(path_type=Path))
@click.option("--sample", is_flag=True, help="Report the recorded run that comes with the package.")
@format_option
@margin_option
@prices_option
@undecided_option
@click.pass_context
def command(context: click.Context, /, **_: object) -> None:
    """Report on the run FOLDER that `compare` wrote.

    The exit status is 0 if switching is safe, 1 if it is unsafe, and 3 if it is inconclusive.

    \b
    Examples:
      tool-migrate report --sample
      tool-migrate report runs/trains --format html > report.html
    """
    options = ReportOptions(**context.params)
    if options.sample == (options.directory is not None):
        raise click.UsageError("Give either a run folder or --sample.")
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    with convert_to_setup_errors():
        run_directory = RunDirectory(
            options.directory or Path(str(files("migrate.runs") / "sample"))
        )
        manifest = run_directory.read_manifest()
        manifest["margin"] = options.margin or manifest["margin"]
        manifest["prices"] = load_prices(options.prices) or manifest["prices"]
        runs = run_directory.read_runs()
        comparison = analyze_runs(manifest, runs, allow_undecided=options.allow_undecided)
    write_result(render_report(comparison, options.format_name))
    context.exit(comparison.exit_status)
