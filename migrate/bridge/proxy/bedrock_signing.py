"""Resolve a request's Bedrock endpoint and re-sign it with botocore."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from ssl import SSLContext
from typing import Any, NamedTuple

lazy from botocore.auth import SigV4Auth
lazy from botocore.awsrequest import AWSRequest

from migrate.bridge.aws_settings import AwsSettings, AwsSettingsError
from migrate.bridge.routes import parse_route
from migrate.bridge.translate.bedrock_ids import get_profile_geography, is_outside_geography
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.options import Notify
from migrate.findings import quote
from migrate.findings.catalog import bedrock_rules, bridge_rules
from migrate.findings.positions import ROOT_PATH

BEARER_TOKEN_VARIABLE = "AWS_BEARER_TOKEN_BEDROCK"
# boto3 sends no bearer token over HTTP. A request signed with this key gets the proxy's token.
BEARER_ACCESS_KEY = "bearer-token"

_CREDENTIAL = re.compile(r"Credential=(?P<access_key>[^/,\s]*)/[^/,\s]*/(?P<region>[^/,\s]*)/")
_REGION = re.compile(r"[a-z0-9-]{1,40}")
_SIGNATURE_HEADERS = ("authorization", "x-amz-date", "x-amz-security-token", "x-amz-content-sha256")


class UpstreamRequest(NamedTuple):
    """An upstream request with lowercase header names. `ssl_context` overrides CA trust."""

    method: str
    url: str
    headers: Mapping[str, str]
    data: bytes
    ssl_context: SSLContext | None = None


def is_signed(authorization: str) -> bool:
    return authorization.startswith("AWS4-")


def has_bearer_token(authorization: str) -> bool:
    return authorization.lower().startswith("bearer ")


class BedrockSigner:
    """Prepares requests for Bedrock, at `url` or else at the endpoint that botocore would use."""

    def __init__(self, url: str | None, notify: Notify) -> None:
        self._url, self._notify = url, notify
        self._settings = AwsSettings()
        self._load_profile_settings = cache(AwsSettings)

    def get_region(self, headers: Mapping[str, str]) -> str | None:
        """Return the region that the request with these `headers` is signed for, or the default.

        Raises `BridgeError` for a malformed region.
        """
        if scope := _CREDENTIAL.search(headers.get("authorization", "")):
            region: str | None = scope["region"]
        else:
            with _convert_settings_errors():
                region = self._settings.get_region()
        if region is not None and not _REGION.fullmatch(region):
            raise _create_region_error(region)
        return region

    def check_assumed_region(self, headers: Mapping[str, str]) -> None:
        """Report that the default region is used for a request whose `headers` name none.

        Raises `BridgeError` unless that region is from AWS_REGION, since any other is only a
        default, which the program may override.
        """
        if is_signed(headers.get("authorization", "")):
            return
        cause = "a request with a bearer token names no region, and its model id no geography"
        remedy = "Set AWS_REGION to the region that the program uses."
        if not (region := os.environ.get("AWS_REGION")):
            raise BridgeError(
                bedrock_rules.UNKNOWN_GEOGRAPHY.create_problem(ROOT_PATH, cause, remedy)
            )
        cause += f", so it was sent as one for {quote(region)}"
        self._notify(bedrock_rules.REGION_ASSUMED.create_problem(ROOT_PATH, cause, remedy))

    def prepare(self, request: UpstreamRequest) -> UpstreamRequest:
        """Resolve the URL of `request`, whose `url` is a path, and sign it. May block."""
        with _convert_settings_errors():
            url = (self._url or self._resolve_base_url(request)) + request.url
            request = request._replace(url=url, ssl_context=self._settings.ssl_context)
            if has_bearer_token(request.headers.get("authorization", "")):
                return request
            token = os.environ.get(BEARER_TOKEN_VARIABLE)
            if token and _parse_access_key(request) == BEARER_ACCESS_KEY:
                headers = _remove_signature(request.headers) | {"authorization": f"Bearer {token}"}
                return request._replace(headers=headers)
            credentials = self._load_credentials(request)
            return _sign_request(request, credentials, self._require_region(request))

    def _require_region(self, request: UpstreamRequest) -> str:
        if region := self.get_region(request.headers):
            return region
        raise AwsSettingsError("neither the request nor the proxy has a region", "Set AWS_REGION.")

    def _resolve_base_url(self, request: UpstreamRequest) -> str:
        region = self._require_region(request)
        if not self._settings.is_known_region(region):
            raise _create_region_error(region)
        # A bearer token names no region, so the program may have meant another than the default.
        route = parse_route(request.url.partition("?")[0])
        model_id = (route and route.model) or ""
        is_region_assumed = not is_signed(request.headers.get("authorization", ""))
        if is_region_assumed and is_outside_geography(model_id, region):
            cause = f"the proxy's region {region} is outside the geography of {quote(model_id)}"
            raise AwsSettingsError(cause, "Set AWS_REGION to the region that the program uses.")
        if not get_profile_geography(model_id):
            self.check_assumed_region(request.headers)
        url = self._settings.resolve_endpoint_url(region)
        if access_key := _parse_access_key(request):
            self._check_profile_endpoint(access_key, region, url)
        return url

    def _check_profile_endpoint(self, access_key: str, region: str, url: str) -> None:
        """Raise `AwsSettingsError` if `access_key` is of a profile whose endpoint isn't `url`."""
        for profile in self._settings.find_profiles(access_key):
            if self._load_profile_settings(profile).resolve_endpoint_url(region) == url:
                continue
            credentials = self._settings.load_credentials()
            if credentials is None or credentials.access_key != access_key:
                cause = f"the program's AWS profile {quote(profile)} has a different endpoint"
                raise AwsSettingsError(
                    cause, "Set AWS_PROFILE to that profile, or pass --bedrock-url."
                )

    def _load_credentials(self, request: UpstreamRequest) -> Any:
        credentials = self._settings.load_credentials()
        if credentials is None:
            remedy = "Give it the ones that the program uses, such as with AWS_PROFILE."
            raise AwsSettingsError("the proxy's environment has no AWS credentials", remedy)
        if _parse_access_key(request) not in (None, credentials.access_key):
            cause = "the program signs with another AWS access key than the proxy does"
            remedy = (
                "The proxy uses its own environment's credentials and endpoint. See AWS_PROFILE."
            )
            self._notify(bridge_rules.OTHER_ACCESS_KEY.create_problem(ROOT_PATH, cause, remedy))
        return credentials


def _parse_access_key(request: UpstreamRequest) -> str | None:
    scope = _CREDENTIAL.search(request.headers.get("authorization", ""))
    return scope["access_key"] if scope else None


def _remove_signature(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name not in _SIGNATURE_HEADERS}


def _sign_request(request: UpstreamRequest, credentials: Any, region: str) -> UpstreamRequest:
    headers = _remove_signature(request.headers)
    signed_headers = {
        name: value
        for name, value in headers.items()
        if name == "content-type" or name.startswith("x-amz")
    }
    aws_request = AWSRequest(request.method, request.url, signed_headers, request.data)
    SigV4Auth(credentials, "bedrock", region).add_auth(aws_request)
    headers |= {name.lower(): value for name, value in aws_request.headers.items()}
    return request._replace(headers=headers)


@contextmanager
def _convert_settings_errors() -> Iterator[None]:
    try:
        yield
    except AwsSettingsError as error:
        problem = bridge_rules.CANNOT_SIGN.create_problem(ROOT_PATH, error.cause, error.remedy)
        raise BridgeError(problem, 403) from None


def _create_region_error(region: str) -> BridgeError:
    cause = f"{quote(region)} is not a region that botocore knows"
    remedy = "Correct it, upgrade botocore, or pass --bedrock-url."
    return BridgeError(bridge_rules.REQUEST_REFUSED.create_problem(ROOT_PATH, cause, remedy))
