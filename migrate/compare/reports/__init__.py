"""Report rendering. Each format is a module with `render(comparison) -> str`."""

from importlib import import_module

lazy from migrate.compare.analysis import Comparison

FORMATS = ("text", "json", "markdown", "html", "junit")


def render_report(comparison: Comparison, format_name: str) -> str:
    """Return the report of `comparison` in `format_name`, one of `FORMATS`."""
    text: str = import_module(f"migrate.compare.reports.{format_name}").render(comparison)
    return text
