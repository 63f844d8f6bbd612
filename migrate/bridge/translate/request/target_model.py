"""Select the model that a request is sent to."""

from functools import partial
from typing import NamedTuple

from migrate.bridge.translate.bedrock_ids import UnknownGeographyError, build_bedrock_id
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.options import Mode, Notify, Options
from migrate.bridge.translate.vertex_ids import build_vertex_id
from migrate.findings import quote
from migrate.findings.catalog import bedrock_rules, bridge_rules, input_rules, migration_rules
from migrate.findings.positions import ROOT_PATH, DataPath
from migrate.model import JsonObject
from migrate.native import models
from migrate.native.forms import is_claude

_CLAUDE_ONLY_KEYS = ("anthropic_version", "max_tokens_to_sample")
_quote_id = partial(quote, limit=200)
# A model that the table lacks is probably newer, so it gets the newest models' restrictions.
_UNKNOWN_MODEL = models.MODELS[models.DEFAULT_MODEL]._replace(output_tokens=None)


class Target(NamedTuple):
    """The model `id` that a request is sent to, and that model's capabilities."""

    id: str
    is_bedrock: bool
    model: models.Model


def is_bridged_model(model: str, body: JsonObject, options: Options) -> bool:
    """Return whether `model` is to be bridged. For an opaque ARN, the keys of `body` decide."""
    if is_claude(model) or model in options.models:
        return True
    return model.startswith("arn:") and any(key in body for key in _CLAUDE_ONLY_KEYS)


def choose_target(
    body: JsonObject,
    bedrock_model: str | None,
    options: Options,
    notify: Notify,
    *,
    region: str | None = None,
    is_vertex: bool = False,
) -> Target | None:
    """Return the target for `body`, or `None` if its model is not Claude.

    Raise `BridgeError` if the model is retired, or `bedrock_model` and `region` give no id prefix.
    """
    is_bedrock = bedrock_model is not None
    requested_id = bedrock_model if is_bedrock else body.get("model")
    if not isinstance(requested_id, str):
        if options.mode is Mode.PASS:
            return None
        path, cause = (
            DataPath(("model",)),
            f"model must be a string, got {quote(repr(requested_id))}",
        )
        raise BridgeError(
            input_rules.MALFORMED_REQUEST.create_problem(path, cause, "Name a model.")
        )
    if not is_bridged_model(requested_id, body, options):
        return None
    new_id = options.models.get(requested_id) or options.model
    if new_id and is_bedrock:
        try:
            new_id = build_bedrock_id(new_id, region=region, replaced_id=requested_id)
        except UnknownGeographyError as error:
            problem = bedrock_rules.UNKNOWN_GEOGRAPHY.create_problem(
                ROOT_PATH, str(error), error.remedy
            )
            raise BridgeError(problem) from None
    elif new_id and is_vertex:
        new_id = build_vertex_id(new_id)
    model_id = new_id or requested_id
    if model_id != requested_id:
        cause = f"{_quote_id(requested_id)} was replaced with {_quote_id(model_id)}"
        notify(bridge_rules.MODEL_REPLACED.create_problem(ROOT_PATH, cause))
    target = Target(model_id, is_bedrock, models.find_model(model_id) or _UNKNOWN_MODEL)
    if target.model.is_retired and options.mode is not Mode.PASS:
        _report_retired_model(target, notify, is_cloud=is_bedrock or is_vertex)
    return target


def _report_retired_model(target: Target, notify: Notify, *, is_cloud: bool) -> None:
    """Reject the retired `target`, or only warn for a cloud id: clouds retire models later."""
    cause = f"the model {_quote_id(target.id)} is retired"
    remedy = "Name a current one with --model, or with model= in migrate.bridged."
    if not is_cloud and not models.is_cloud_id(target.id):
        raise BridgeError(migration_rules.RETIRED_MODEL.create_problem(ROOT_PATH, cause, remedy))
    cause += " at Anthropic, and the cloud may no longer serve it"
    notify(migration_rules.RETIRED_MODEL.create_problem(ROOT_PATH, cause, remedy))
