"""The environment variables that direct a program's requests to the proxy."""

import os
from urllib.request import getproxies, getproxies_environment

from migrate.bridge.proxy.bedrock_signing import BEARER_ACCESS_KEY, BEARER_TOKEN_VARIABLE
from migrate.bridge.proxy.unsupported_services import UNSUPPORTED_SERVICES
from migrate.bridge.routes import VERTEX_PATH_PREFIX

# LiteLLM reads the last variable of each tuple.
API_URL_VARIABLES = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")
BEDROCK_URL_VARIABLES = (
    "ANTHROPIC_BEDROCK_BASE_URL",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    "AWS_BEDROCK_RUNTIME_ENDPOINT",
)
VERTEX_URL_VARIABLE = "ANTHROPIC_VERTEX_BASE_URL"

_IGNORE_ENDPOINTS_VARIABLE = "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"
_ANTHROPIC_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_CLOUD_KEY_VARIABLES = ("ANTHROPIC_AWS_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY")
_DUMMY_CREDENTIAL = "offline"


def read_environment() -> dict[str, str]:
    """Return this process's variables, without the endpoint URLs that AWS's SDKs would ignore."""
    if os.environ.get(_IGNORE_ENDPOINTS_VARIABLE, "").lower() != "true":
        return dict(os.environ)
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith("AWS_ENDPOINT_URL")
    }
    return variables | {_IGNORE_ENDPOINTS_VARIABLE: "false"}


def build_program_environment(proxy_url: str, *, is_offline: bool) -> dict[str, str]:
    """Return the environment of a program whose requests for Claude must all go to `proxy_url`."""
    environment = read_environment()
    environment |= dict.fromkeys(API_URL_VARIABLES + BEDROCK_URL_VARIABLES, proxy_url)
    environment[VERTEX_URL_VARIABLE] = proxy_url + VERTEX_PATH_PREFIX
    for service in UNSUPPORTED_SERVICES:
        environment |= dict.fromkeys(service.url_variables, proxy_url + service.path_prefix)
    # Foundry's client raises an error if it has both a resource and a base URL.
    environment.pop("ANTHROPIC_FOUNDRY_RESOURCE", None)
    environment |= _build_http_proxy_variables()
    return environment | _build_dummy_credentials() if is_offline else environment


def describe_bearer_token_limit() -> str | None:
    """Return why boto3 can't reach the proxy and what to do, if a bearer token is set."""
    if not os.environ.get(BEARER_TOKEN_VARIABLE):
        return None
    return f"""\
tool-migrate: no request reached the proxy. {BEARER_TOKEN_VARIABLE} is set, and boto3 sends
  a bearer token only to an https:// URL, which the proxy lacks. If the program uses boto3, let it
  sign with a placeholder key, for which the proxy sends the token. Start the command with:
  env -u {BEARER_TOKEN_VARIABLE} AWS_ACCESS_KEY_ID={BEARER_ACCESS_KEY} AWS_SECRET_ACCESS_KEY=unused
  If the program needs its credentials for other services, wrap its client in migrate.bridged."""


def _build_http_proxy_variables() -> dict[str, str]:
    """Return the variables that keep loopback traffic, and its keys, away from an HTTP proxy."""
    variables = {}
    if not getproxies_environment():
        # Python ignores the proxy settings of Windows and macOS once any such variable is set.
        variables = {f"{scheme}_proxy": url for scheme, url in getproxies().items()}
    for name in ("no_proxy", "NO_PROXY"):
        hosts = os.environ.get(name) or os.environ.get(name.swapcase())
        variables[name] = hosts if hosts == "*" else ",".join(filter(None, [hosts, "127.0.0.1"]))
    return variables


def _build_dummy_credentials() -> dict[str, str]:
    """Return dummies for every Anthropic key, and for the AWS settings that are missing.

    A client that bypasses the proxy then can't spend money with an Anthropic key. AWS credentials
    are kept, since the program's own tools may need them.
    """
    get_variable = os.environ.get
    names = list(filter(get_variable, _ANTHROPIC_KEY_VARIABLES)) or ["ANTHROPIC_API_KEY"]
    names += filter(get_variable, _CLOUD_KEY_VARIABLES)
    if not (get_variable("AWS_ACCESS_KEY_ID") or get_variable(BEARER_TOKEN_VARIABLE)):
        names += ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
    region = get_variable("AWS_REGION") or get_variable("AWS_DEFAULT_REGION") or "us-east-1"
    regions = {name: get_variable(name) or region for name in ("AWS_REGION", "AWS_DEFAULT_REGION")}
    return dict.fromkeys(names, _DUMMY_CREDENTIAL) | regions
