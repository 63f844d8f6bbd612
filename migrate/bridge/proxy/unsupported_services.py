"""The services that also serve Claude but are not bridged, and how to identify their requests.

Several of them use Anthropic's own paths and header names, so a request that isn't identified here
would take another vendor's credentials to Anthropic's upstream.
"""

import json
from base64 import urlsafe_b64decode
from collections.abc import Mapping
from typing import NamedTuple

from migrate.bridge.routes import VERTEX_PATH_PREFIX
from migrate.bridge.translate.errors import BridgeError
from migrate.findings import quote
from migrate.findings.catalog import proxy_rules
from migrate.findings.positions import ROOT_PATH
from migrate.text.patterns import compile_lazily

_SIGNING_NAME = compile_lazily(r"Credential=(?:[^/,\s]*/){3}([^/,\s]*)/")
_GOOGLE_PATH = compile_lazily(r"/projects/[^/]+/locations/|:(?:rawPredict|streamRawPredict)$")
_FOUNDRY_AUDIENCES = ("https://cognitiveservices.azure.", "https://ai.azure.")


class Service(NamedTuple):
    """A service that the proxy refuses.

    `run` sets each of `url_variables` to the proxy's base URL plus `path_prefix`. For a client
    that was pointed at the proxy by hand, the evidence is its `client_class` in `User-Agent`, the
    `signing_name` in its AWS signature, or one of `token_prefixes` in its credentials.
    """

    name: str
    path_prefix: str
    client_class: str
    url_variables: tuple[str, ...] = ()
    signing_name: str | None = None
    token_prefixes: tuple[str, ...] = ()


_OTHER_VERTEX_ROUTE = Service(
    "a Google route outside /v1/projects/*/locations/*", VERTEX_PATH_PREFIX, "AnthropicVertex"
)
_FOUNDRY = Service(
    "Microsoft Foundry",
    "/unsupported/foundry",
    "AnthropicFoundry",
    ("ANTHROPIC_FOUNDRY_BASE_URL", "AZURE_AI_API_BASE"),
)
UNSUPPORTED_SERVICES = (
    _OTHER_VERTEX_ROUTE,
    # With a base URL, LiteLLM leaves the project, the location and the model out of the path.
    Service("Vertex AI through LiteLLM", "/unsupported/litellm", "", ("VERTEXAI_API_BASE",)),
    _FOUNDRY,
    Service(
        "Claude on Google Cloud",
        "/unsupported/google-cloud",
        "AnthropicGoogleCloud",
        ("ANTHROPIC_GOOGLE_CLOUD_BASE_URL",),
        token_prefixes=("ya29.",),
    ),
    Service(
        "Bedrock Mantle",
        "/unsupported/mantle",
        "AnthropicBedrockMantle",
        ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "BEDROCK_MANTLE_API_BASE"),
        signing_name="bedrock-mantle",
        token_prefixes=("ABSK", "bedrock-api-key-"),
    ),
    Service(
        "Claude Platform on AWS",
        "/unsupported/aws",
        "AnthropicAWS",
        ("ANTHROPIC_AWS_BASE_URL", "ANTHROPIC_AWS_API_BASE"),
        signing_name="aws-external-anthropic",
        token_prefixes=("aws-external-anthropic-",),
    ),
    Service("Bedrock's managed agents", "/unsupported/bedrock-agents", "AnthropicBedrock"),
)


def check_service(path: str, headers: Mapping[str, str]) -> None:
    """Raise `BridgeError` if the request for `path` is for a service that is not bridged."""
    signature = _SIGNING_NAME.search(headers.get("authorization", ""))
    signing_name = signature[1] if signature else None
    if service := _find_by_path(path) or _find_by_headers(headers, signing_name):
        name = service.name
    elif signing_name not in (None, "bedrock"):
        name = f"the AWS service {quote(str(signing_name))}"
    else:
        return
    cause = f"the request is for {name}, which is not bridged, so it was sent nowhere"
    remedy = "Use a client for Anthropic's API, Bedrock's InvokeModel or Vertex's rawPredict."
    if service and service.url_variables:
        variables = " and ".join(service.url_variables)
        remedy += f" To reach {name} directly under run, unset {variables} in the program."
    raise BridgeError(proxy_rules.UNSUPPORTED_SERVICE.create_problem(ROOT_PATH, cause, remedy))


def _find_by_path(path: str) -> Service | None:
    for service in UNSUPPORTED_SERVICES:
        if path.startswith(service.path_prefix):
            return service
    return _OTHER_VERTEX_ROUTE if _GOOGLE_PATH.search(path) else None


def _find_by_headers(headers: Mapping[str, str], signing_name: str | None) -> Service | None:
    client_class = headers.get("user-agent", "").partition("/")[0].removeprefix("Async")
    api_key = headers.get("x-api-key", "")
    bearer_token = headers.get("authorization", "").partition(" ")[2]
    for service in UNSUPPORTED_SERVICES:
        if client_class and client_class.casefold() == service.client_class.casefold():
            return service
    for service in UNSUPPORTED_SERVICES:
        if signing_name and signing_name == service.signing_name:
            return service
        if any(token.startswith(service.token_prefixes) for token in (api_key, bearer_token)):
            return service
    # Beside another credential, `api-key` is for a gateway in front of Anthropic's API.
    has_foundry_key = "api-key" in headers and (api_key or bearer_token) in ("", headers["api-key"])
    is_foundry = has_foundry_key or _read_audience(bearer_token).startswith(_FOUNDRY_AUDIENCES)
    return _FOUNDRY if is_foundry else None


def _read_audience(token: str) -> str:
    """Return the `aud` claim of `token`, or an empty string if it is not a JSON Web Token."""
    try:
        return str(json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))["aud"])
    except LookupError, TypeError, ValueError, RecursionError:
        return ""
