"""Construction of the SDK client, with each credential restricted to its intended host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import anthropic

from migrate.compare.errors import CompareError
from migrate.compare.run.endpoint import (
    HEADERS_VARIABLE,
    PUBLIC_HOST,
    Endpoint,
    read_custom_headers,
)

_KEY_VARIABLE, _TOKEN_VARIABLE = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"
_CREDENTIAL_VARIABLES = {
    "anthropic": {"api_key": _KEY_VARIABLE, "auth_token": _TOKEN_VARIABLE},
    "bedrock": {"api_key": "AWS_BEARER_TOKEN_BEDROCK"},
    "vertex": {"access_token": "CLOUDSDK_AUTH_ACCESS_TOKEN"},
}
_CONNECT_TIMEOUT = 5.0
_MIN_SECRET_LENGTH = 8


def build_client(endpoint: Endpoint) -> Any:
    """Return the SDK client for `endpoint`. Raises `CompareError` if it is not configured.

    A host that only --base-url names receives only ANTHROPIC_API_KEY and guardrail headers.
    """
    is_overridden = _is_overridden(endpoint)
    credentials = _read_credentials(endpoint, is_overridden=is_overridden)
    has_headers = not is_overridden and bool(os.environ.get(HEADERS_VARIABLE))
    _reject_plain_http(endpoint, has_secret=has_headers or credentials != {})
    is_untrusted = endpoint.url and (is_overridden or _is_remote_http(endpoint))
    if is_untrusted and not credentials and endpoint.provider == "anthropic":
        # The placeholder stops the SDK from loading a key from a profile.
        credentials = {"api_key": "none"}
    timeout = anthropic.Timeout(endpoint.timeout, connect=min(endpoint.timeout, _CONNECT_TIMEOUT))
    # A redirect or a proxy would send the credentials to another host.
    http_client = anthropic.DefaultAsyncHttpxClient(
        follow_redirects=False,
        trust_env=not endpoint.is_loopback,
        verify=endpoint.load_ssl_context() or True,
    )
    clients: dict[str, Any] = {
        "anthropic": anthropic.AsyncAnthropic,
        "bedrock": anthropic.AsyncAnthropicBedrock,
        "vertex": anthropic.AsyncAnthropicVertex,
    }
    guardrail_headers = endpoint.guardrail_headers if is_overridden else None
    with _unset_variables([HEADERS_VARIABLE] if is_overridden else []):
        try:
            return clients[endpoint.provider](
                base_url=endpoint.url,
                max_retries=0,
                timeout=timeout,
                http_client=http_client,
                default_headers=guardrail_headers,
                **credentials,
            )
        except (anthropic.AnthropicError, ValueError, ImportError) as error:
            raise create_setup_error(endpoint, error) from None


def _is_overridden(endpoint: Endpoint) -> bool:
    """Return whether `endpoint.base_url` differs from the host that the environment configures."""
    configured = urlsplit(endpoint.configured_url or f"https://{PUBLIC_HOST}")
    return endpoint.base_url is not None and urlsplit(endpoint.base_url)[:2] != configured[:2]


def _read_credentials(endpoint: Endpoint, *, is_overridden: bool) -> dict[str, str]:
    """Return explicit credentials for `endpoint`, so that the SDK does not search for others."""
    for argument, variable in _CREDENTIAL_VARIABLES[endpoint.provider].items():
        is_withheld = is_overridden and variable == _TOKEN_VARIABLE
        if not is_withheld and (value := os.environ.get(variable)):
            return {argument: value}
    return {}


def _is_remote_http(endpoint: Endpoint) -> bool:
    return urlsplit(endpoint.url or "").scheme == "http" and not endpoint.is_loopback


def _reject_plain_http(endpoint: Endpoint, *, has_secret: bool) -> None:
    # The Bedrock and Vertex clients load credentials implicitly.
    if _is_remote_http(endpoint) and (has_secret or endpoint.provider != "anthropic"):
        raise CompareError(
            f"Your key would go to {endpoint.host} over plain HTTP, so nothing was sent. "
            f"Use https, or unset {_KEY_VARIABLE} if that server needs no key."
        )


@contextmanager
def _unset_variables(variables: list[str]) -> Iterator[None]:
    """Temporarily unset the environment `variables`, which the SDK always reads."""
    values = {name: os.environ.pop(name) for name in variables if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(values)


def collect_secrets(client: Any) -> list[str]:
    """Return the credentials of `client` and the environment to redact, longest first."""
    attributes = ("api_key", "auth_token", "access_token", "aws_secret_key", "aws_session_token")
    variables = [name for group in _CREDENTIAL_VARIABLES.values() for name in group.values()]
    variables += ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
    headers = read_custom_headers().values()
    values = [
        *(getattr(client, name, None) for name in attributes),
        *map(os.environ.get, variables),
        *(value.removeprefix("Bearer ") for value in headers),
    ]
    secrets = {
        value for value in values if isinstance(value, str) and len(value) >= _MIN_SECRET_LENGTH
    }
    return sorted(secrets, key=len, reverse=True)


def create_setup_error(endpoint: Endpoint, error: Exception) -> CompareError:
    remedy = f"Install tool-migrate[{endpoint.provider}], and set its region and credentials."
    if endpoint.provider == "anthropic":
        remedy = f"Set {_KEY_VARIABLE}, or name a local server with --base-url."
    return CompareError(f"No request can be sent: {error}\n{remedy}")
