"""Resolve the AWS region, endpoint, CA bundle and credentials through botocore."""

import os
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
lazy from importlib.util import find_spec

lazy import botocore.config
lazy import botocore.exceptions
lazy import botocore.session

_PROBE_MODEL_ID = "model"


class AwsSettingsError(Exception):
    """The AWS settings can't be used. `cause` says why, and `remedy` what to do."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}")
        self.cause, self.remedy = cause, remedy


class AwsSettings:
    """The settings of this process's environment and AWS's config files. It is thread-safe.

    `profile` overrides the profile that the environment selects.
    Each method may block, and raises `AwsSettingsError` if botocore is missing or rejects them.
    """

    def __init__(self, profile: str | None = None) -> None:
        self._profile = profile
        self._lock = threading.Lock()  # A botocore session is not thread-safe.
        self._endpoint_urls: dict[str, str] = {}

    def get_region(self) -> str | None:
        """Return the default region. `AWS_REGION` comes first, as in Anthropic's SDK."""
        return os.environ.get("AWS_REGION") or self._configured_region

    def is_known_region(self, region: str) -> bool:
        """Return whether botocore lists `region` in any partition."""
        return region in self._known_regions

    def resolve_endpoint_url(self, region: str) -> str:
        """Return the base URL of Bedrock's runtime in `region`, without sending a request."""
        if region not in self._endpoint_urls:
            with self._use_session() as session:
                config = botocore.config.Config(signature_version=botocore.UNSIGNED)
                client = session.create_client("bedrock-runtime", region, config=config)
                # Unlike `client.meta.endpoint_url`, this applies the service's endpoint rules.
                url = client.generate_presigned_url("invoke_model", {"modelId": _PROBE_MODEL_ID})
            self._endpoint_urls[region] = url.removesuffix(f"/model/{_PROBE_MODEL_ID}/invoke")
        return self._endpoint_urls[region]

    def find_profiles(self, access_key: str) -> list[str]:
        """Return the names of the profiles that store `access_key`."""
        with self._use_session() as session:
            profiles = session.full_config["profiles"]
        return [name for name in profiles if profiles[name].get("aws_access_key_id") == access_key]

    def load_credentials(self) -> Any:
        """Return botocore's frozen credentials, or `None` if it finds none."""
        with self._use_session() as session:
            credentials = session.get_credentials()
            return credentials and credentials.get_frozen_credentials()

    @cached_property
    def ssl_context(self) -> ssl.SSLContext | None:
        """A context that trusts only the configured CA bundle, or `None` if there is none."""
        with self._use_session() as session:
            path = session.get_config_variable("ca_bundle") or os.environ.get("REQUESTS_CA_BUNDLE")
        if not path:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.load_verify_locations(path)
        except OSError as error:
            cause = f"the CA bundle {path} can't be loaded: {error.strerror}"
            remedy = "Correct AWS_CA_BUNDLE, ca_bundle in AWS's config file, or REQUESTS_CA_BUNDLE."
            raise AwsSettingsError(cause, remedy) from None
        return context

    @cached_property
    def _configured_region(self) -> str | None:
        with self._use_session() as session:
            return session.get_config_variable("region") or None

    @cached_property
    def _known_regions(self) -> frozenset[str]:
        with self._use_session() as session:
            partitions = session.get_component("data_loader").load_data("partitions")["partitions"]
        regions = (region for partition in partitions for region in partition["regions"])
        return frozenset(region for region in regions if not region.endswith("-global"))

    @cached_property
    def _session(self) -> Any:
        if find_spec("botocore") is None:
            remedy = "Install it with: pip install 'tool-migrate[bedrock]'"
            raise AwsSettingsError("requests to Bedrock need botocore", remedy)
        return botocore.session.Session(profile=self._profile)

    @contextmanager
    def _use_session(self) -> Iterator[Any]:
        with self._lock:
            session = self._session
            errors = botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError, ValueError
            try:
                yield session
            except errors as error:
                remedy = "Correct the AWS variables in the environment, or AWS's config file."
                cause = f"the AWS settings can't be loaded: {str(error).rstrip('.')}"
                raise AwsSettingsError(cause, remedy) from None
