"""Cached access to the AWS configuration."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from migrate.bridge.aws_settings import AwsSettings, AwsSettingsError
from migrate.compare.errors import CompareError


def find_aws_region() -> str | None:
    """Return the region that requests to Bedrock go to, if one is set."""
    with use_aws_settings() as settings:
        return settings.get_region()


@contextmanager
def use_aws_settings() -> Iterator[AwsSettings]:
    """Yield the AWS settings, and convert an `AwsSettingsError` to a `CompareError`."""
    try:
        yield _get_aws_settings(frozenset(os.environ.items()))
    except AwsSettingsError as error:
        raise CompareError(f"No request can be sent: {error}") from None


@lru_cache(maxsize=1)
def _get_aws_settings(environment: frozenset[tuple[str, str]]) -> AwsSettings:
    """Return settings that are loaded once for each `environment`, since botocore is slow."""
    return AwsSettings()
