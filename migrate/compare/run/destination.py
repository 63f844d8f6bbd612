"""The check that recorded traffic keeps its geography and its guardrail when it is sent again."""

import os
from collections.abc import Iterable

from migrate.bridge.translate.bedrock_ids import is_in_geography
from migrate.bridge.translate.guardrails import has_guardrail
from migrate.compare.aws import find_aws_region
from migrate.compare.errors import CompareError
from migrate.compare.run.endpoint import HEADERS_VARIABLE, Endpoint
from migrate.compare.suite.traffic import TrafficRestriction
from migrate.findings import quote

_REGION_VARIABLES = {"bedrock": "AWS_REGION", "vertex": "CLOUD_ML_REGION"}


def check_destination(restrictions: Iterable[TrafficRestriction], endpoint: Endpoint) -> None:
    """Raise `CompareError` if `endpoint` doesn't meet one of `restrictions`."""
    for provider, geography, had_guardrail in restrictions:
        if geography and not _is_within_geography(endpoint, provider, geography):
            raise CompareError(
                f"The recorded requests stayed in {quote(geography)} on {provider.title()}, and "
                f"these would not, so nothing was sent. Use --provider {provider}, and set "
                f"{_REGION_VARIABLES[provider]} to the program's region."
            )
        if had_guardrail and not has_guardrail(endpoint.guardrail_headers):
            raise CompareError(
                "The recorded requests had a Bedrock guardrail, and these would have none, so "
                f"nothing was sent. Use --provider bedrock, and set {HEADERS_VARIABLE} to the two "
                "lines 'X-Amzn-Bedrock-GuardrailIdentifier: ID' and "
                "'X-Amzn-Bedrock-GuardrailVersion: VERSION'."
            )


def _is_within_geography(endpoint: Endpoint, provider: str, geography: str) -> bool:
    if endpoint.provider != provider:
        # The location of a server that the user named is the user's choice.
        is_named_server = endpoint.base_url is not None or endpoint.is_loopback
        return endpoint.provider == "anthropic" and is_named_server
    if provider == "bedrock":
        return is_in_geography(find_aws_region() or "", geography)
    location = os.environ.get(_REGION_VARIABLES[provider], "")
    return _get_vertex_geography(location) == _get_vertex_geography(geography)


def _get_vertex_geography(location: str) -> str:
    """Return the multi-region that contains `location`, or else `location` itself."""
    return {"us": "us", "europe": "eu"}.get(location.partition("-")[0], location)
