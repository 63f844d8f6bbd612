"""The API endpoint, and the limits on concurrency and cost."""

import os
from collections.abc import Iterable
from ipaddress import ip_address
from ssl import SSLContext
from typing import NamedTuple
from urllib.parse import urlsplit

from migrate.bridge.translate.guardrails import get_guardrail_headers, has_guardrail
from migrate.compare.aws import find_aws_region, use_aws_settings
from migrate.native.models import find_model

PUBLIC_HOST = "api.anthropic.com"
HEADERS_VARIABLE = "ANTHROPIC_CUSTOM_HEADERS"
_URL_VARIABLES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "bedrock": "ANTHROPIC_BEDROCK_BASE_URL",
    "vertex": "ANTHROPIC_VERTEX_BASE_URL",
}


class Endpoint(NamedTuple):
    """An API server. `timeout` (in seconds) and `retries` apply to each request."""

    provider: str = "anthropic"
    base_url: str | None = None
    timeout: float = 600.0
    retries: int = 4

    @property
    def configured_url(self) -> str | None:
        """The base URL configured in the environment, to which its credentials belong."""
        if url := os.environ.get(_URL_VARIABLES[self.provider]):
            return url
        if self.provider != "bedrock" or not (region := find_aws_region()):
            return None
        with use_aws_settings() as settings:
            url = settings.resolve_endpoint_url(region)
        return None if url == f"https://bedrock-runtime.{region}.amazonaws.com" else url

    @property
    def url(self) -> str | None:
        """The base URL, or `None` for the provider's default."""
        return self.base_url or self.configured_url

    @property
    def host(self) -> str:
        """The host and port, without user information."""
        if self.url:
            return urlsplit(self.url).netloc.rpartition("@")[2]
        return PUBLIC_HOST if self.provider == "anthropic" else self.provider

    @property
    def is_loopback(self) -> bool:
        name = urlsplit(self.url or "").hostname or ""
        try:
            return ip_address(name).is_loopback
        except ValueError:
            return name == "localhost"

    @property
    def is_regional(self) -> bool:
        return self.provider == "vertex" and os.environ.get("CLOUD_ML_REGION") != "global"

    @property
    def guardrail_headers(self) -> dict[str, str]:
        """The headers in the environment that put a Bedrock guardrail on each request."""
        return get_guardrail_headers(read_custom_headers()) if self.provider == "bedrock" else {}

    def load_ssl_context(self) -> SSLContext | None:
        """Return the context for AWS's CA bundle, or `None` for the default trust store."""
        if self.provider != "bedrock":
            return None
        with use_aws_settings() as settings:
            return settings.ssl_context

    def list_warnings(self, model_ids: Iterable[str]) -> list[str]:
        """Return the report's warnings about running `model_ids` on this endpoint."""
        warnings = [
            f"{model_id} is retired at Anthropic, and the cloud may no longer serve it."
            for model_id in dict.fromkeys(model_ids)
            if (model := find_model(model_id)) and model.is_retired
        ]
        if has_guardrail(self.guardrail_headers):
            warnings.append(
                "The guardrail's filters don't read native calls, so after a switch they no "
                "longer cover the tools' arguments."
            )
        return warnings


class Limits(NamedTuple):
    """The limits of a command: `concurrency` in conversations, and `max_cost` in dollars."""

    concurrency: int = 4
    max_cost: float | None = None
    batch: bool = False


def read_custom_headers() -> dict[str, str]:
    """Return the headers that the SDK takes from the environment."""
    lines = (line.partition(":") for line in os.environ.get(HEADERS_VARIABLE, "").splitlines())
    return {name.strip(): value.strip() for name, colon, value in lines if colon}
