"""Build and parse Bedrock model ids, whose prefix restricts where a request is processed."""

from migrate.native.models import find_model
from migrate.text.patterns import compile_lazily

_VENDOR = "anthropic."
# The id may be the last segment of an ARN.
_PROFILE_ID = compile_lazily(
    r"(?:^|/)(?P<geography>[a-z][a-z-]*)\.(?P<foundation_id>anthropic\.[^/]+)$"
)
_ARN_REGION = compile_lazily(r"arn:[^:]+:bedrock:([^:]+):")
_DATE_SUFFIX = compile_lazily(r"-\d{8}$")
# The first match is the narrowest inference profile that contains the region.
_REGION_GEOGRAPHIES = (
    (compile_lazily(r"us-gov-[a-z]+-\d+"), "us-gov"),
    (compile_lazily(r"us-[a-z]+-\d+"), "us"),
    (compile_lazily(r"eu-[a-z]+-\d+"), "eu"),
    (compile_lazily(r"ap-northeast-[13]"), "jp"),
    (compile_lazily(r"ap-southeast-[24]"), "au"),
    (compile_lazily(r"ap-[a-z]+-\d+"), "apac"),
)


class UnknownGeographyError(ValueError):
    """Neither the replaced id nor the region determines the prefix of a Bedrock id."""

    def __init__(self, foundation_id: str, region: str | None) -> None:
        reason = f"none is known for the region {region}" if region else "no AWS region is set"
        super().__init__(f"{foundation_id} needs an inference profile's prefix, and {reason}")
        self.remedy = (
            f"Give the full Bedrock id as the model, such as us.{foundation_id}, or "
            f"global.{foundation_id} if requests may be processed in any region."
        )


def build_bedrock_id(model_id: str, *, region: str | None, replaced_id: str = "") -> str:
    """Return Bedrock's id for the API's `model_id`. Any other id is returned unchanged.

    The prefix is that of `replaced_id`, or else that of `region`. Raises `UnknownGeographyError`
    if neither has one.
    """
    if not model_id.startswith("claude-"):
        return model_id
    foundation_id = _VENDOR + _add_version_suffix(model_id)
    geography = get_profile_geography(replaced_id) or _find_geography(region or "")
    if geography is None:
        raise UnknownGeographyError(foundation_id, region)
    return f"{geography}.{foundation_id}"


def get_foundation_id(model_id: str) -> str:
    """Return `model_id` without its inference profile or ARN prefix, as CountTokens needs."""
    profile = _PROFILE_ID.search(model_id)
    return profile["foundation_id"] if profile else model_id


def is_outside_geography(model_id: str, region: str) -> bool:
    """Return whether `region` is known to be outside the geography in the prefix of `model_id`."""
    geography = get_profile_geography(model_id) or ""
    is_known = geography in dict(_REGION_GEOGRAPHIES).values() and _find_geography(region)
    return bool(is_known) and not is_in_geography(region, geography)


def get_profile_geography(model_id: str) -> str | None:
    """Return the inference profile prefix of `model_id`, such as `eu` or `global`, or `None`."""
    profile = _PROFILE_ID.search(model_id)
    return profile["geography"] if profile else None


def find_request_geography(model_id: str, region: str | None) -> str | None:
    """Return the geography that a request for `model_id` in `region` stays in, if it is known.

    A region that is in no inference profile is its own geography.
    """
    if not region and (arn := _ARN_REGION.match(model_id)):
        region = arn[1]
    return get_profile_geography(model_id) or _find_geography(region or "") or region


def is_in_geography(region: str, geography: str) -> bool:
    """Return whether `region` is known to be in `geography`."""
    patterns = [regex for regex, name in _REGION_GEOGRAPHIES if name == geography]
    if not patterns:
        return f"{region}-".startswith(f"{geography}-")
    return any(region_pattern.fullmatch(region) for region_pattern in patterns)


def _find_geography(region: str) -> str | None:
    return next((name for regex, name in _REGION_GEOGRAPHIES if regex.fullmatch(region)), None)


def _add_version_suffix(model_id: str) -> str:
    model = find_model(model_id)
    is_dated = _DATE_SUFFIX.search(model_id) is not None
    if model and (is_dated or model_id == model.name):
        listed_id = model.name + model.bedrock_suffix
        if listed_id.startswith(model_id):
            return listed_id
    return f"{model_id}-v1:0" if is_dated else model_id
