"""The options and the error handling that `compare` and `report` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from migrate.cli.config import SetupError
from migrate.cli.option_types import FiniteRange
from migrate.cli.terminal import print_findings
from migrate.compare.errors import CompareError
from migrate.compare.reports import FORMATS
from migrate.model import JsonObject
lazy from migrate.compare.suite.sources import DataFile

format_option = click.option(
    "--format",
    "format_name",
    type=click.Choice(FORMATS),
    default="text",
    show_default=True,
    help="The report's format.",
)
margin_option = click.option(
    "--margin",
    type=FiniteRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="The loss in pass rate that still counts as safe.  [default: 0.1]",
)
prices_option = click.option(
    "--prices", type=click.Path(path_type=Path), metavar="FILE", help="Your own prices, by model."
)
undecided_option = click.option(
    "--allow-undecided", is_flag=True, help="Exit with 0, not 3, if the result is inconclusive."
)


def load_prices(path: Path | None) -> JsonObject | None:
    if path is None:
        return None
    file = DataFile(path)
    file.validate("prices")
    return dict(file.data)


@contextmanager
def convert_to_setup_errors() -> Iterator[None]:
    """Convert a `CompareError` or `OSError` to a `SetupError`, printing any findings."""
    try:
        yield
    except CompareError as error:
        print_findings(error.findings, err=True)
        raise SetupError(str(error)) from None
    except OSError as error:
        subject = f"{error.filename} can't be used" if error.filename else "The command stopped"
        raise SetupError(f"{subject}: {error.strerror or error}.") from None
