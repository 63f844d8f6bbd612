"""Select the API version under which a request is valid for its model."""

from migrate.model import JsonObject
from migrate.native.models import find_model
from migrate.native.settings import SAMPLING_KEYS

VERSION_HEADER = "anthropic-version"
# The versions before 2026-10-21, which refuses sampling settings on every model.
LEGACY_API_VERSION = "2023-06-01"
LEGACY_BEDROCK_VERSION = "bedrock-2023-05-31"
LEGACY_VERTEX_VERSION = "vertex-2023-10-16"


def has_sampling(request: JsonObject) -> bool:
    """Return whether `request` has a sampling setting, which needs a legacy API version."""
    return any(key in request for key in SAMPLING_KEYS)


def get_version_headers(request: JsonObject) -> dict[str, str]:
    """Return the headers that must replace the client's own for the API to accept `request`."""
    return {VERSION_HEADER: LEGACY_API_VERSION} if has_sampling(request) else {}


def correct_bedrock_version(request: JsonObject, model_id: str) -> JsonObject:
    """Return `request` with an `anthropic_version` that `model_id` accepts on Bedrock."""
    # Bedrock serves the newer version only for the models that reject sampling settings.
    model = find_model(model_id)
    needs_legacy_version = has_sampling(request) or (model is not None and model.accepts_sampling)
    if not needs_legacy_version or request.get("anthropic_version") == LEGACY_BEDROCK_VERSION:
        return request
    return request | {"anthropic_version": LEGACY_BEDROCK_VERSION}


def correct_vertex_version(request: JsonObject) -> JsonObject:
    """Return `request` with an `anthropic_version` under which Vertex accepts it."""
    if "anthropic_version" in request and not has_sampling(request):
        return request
    return request | {"anthropic_version": LEGACY_VERTEX_VERSION}
