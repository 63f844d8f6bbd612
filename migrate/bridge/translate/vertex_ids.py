"""Build Vertex model ids, which have `@` before a date."""

from migrate.native.models import MODELS
from migrate.text.patterns import compile_lazily

_DATED_ID = compile_lazily(r"(?P<name>claude-[^@]+)-(?P<date>\d{8})(?:-v\d+:\d+)?")
_IRREGULAR_IDS = {"claude-3-5-sonnet@20241022": "claude-3-5-sonnet-v2@20241022"}


def build_vertex_id(model_id: str) -> str:
    """Return Vertex's id for the API's `model_id`. Any other id is returned unchanged."""
    # An alias such as `claude-haiku-4-5` has the same date on both clouds.
    suffix = MODELS[model_id].bedrock_suffix if model_id in MODELS else ""
    if (dated := _DATED_ID.fullmatch(model_id + suffix)) is None:
        return model_id
    vertex_id = f"{dated['name']}@{dated['date']}"
    return _IRREGULAR_IDS.get(vertex_id, vertex_id)
