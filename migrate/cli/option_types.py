"""Types and validators for option values."""

import math
from typing import Any
lazy from urllib.parse import urlsplit

import click


class FiniteRange(click.FloatRange):
    """A `FloatRange` that also rejects infinity and `nan`, which passes any bounds check."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def is_http_url(url: str) -> bool:
    """Return whether `url` has an HTTP(S) scheme, a host, and no invalid port."""
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
