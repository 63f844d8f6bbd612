"""Adapt a request's sampling, thinking and `max_tokens` to its target model."""

from collections.abc import Mapping

from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.options import Notify
from migrate.findings import quote
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH
from migrate.model import JsonObject
from migrate.native.models import Model, find_model
from migrate.native.settings import SAMPLING_KEYS

_THINKING_TOKENS = 16_000
_MIN_OUTPUT_LIMIT = 64_000  # The lowest known limit among current models.
_UNSET = -1  # Text Completions took this for `top_p` and `top_k`. The Messages API does not.


def get_thinking(request: Mapping[str, object]) -> JsonObject:
    thinking = request.get("thinking")
    return thinking if isinstance(thinking, dict) else {}


def is_thinking_on(thinking: JsonObject, model: Model) -> bool:
    """Return whether `model` thinks under the setting `thinking`."""
    return thinking["type"] != "disabled" if "type" in thinking else model.thinks_by_default


def check_thinking(user_settings: JsonObject, model_id: str) -> None:
    """Raise `BridgeError` if the model is known to refuse the `thinking` in `user_settings`."""
    thinking_type, model = get_thinking(user_settings).get("type"), find_model(model_id)
    accepted_types = model.thinking_types if model else None
    if not isinstance(thinking_type, str) or not accepted_types or thinking_type in accepted_types:
        return
    cause = f"the model {quote(model_id)} refuses the thinking type {quote(thinking_type)}"
    remedy = f"Set the type to {' or '.join(sorted(accepted_types))}, or choose another model."
    raise BridgeError(bridge_rules.THINKING_NOT_ACCEPTED.create_problem(ROOT_PATH, cause, remedy))


def add_token_headroom(
    request: JsonObject,
    model: Model,
    user_settings: JsonObject,
    notify: Notify,
    *,
    repeated_prefill: str,
) -> int | None:
    """Raise a positive `max_tokens` by the tokens that the program never sees.

    Return the program's own value if it no longer bounds the reply upstream.
    """
    requested = request.get("max_tokens")
    if "max_tokens" in user_settings or not isinstance(requested, int) or requested < 1:
        return None
    headroom, thinking = 0, get_thinking(request | user_settings)
    if is_thinking_on(thinking, model):
        budget = thinking.get("budget_tokens")
        headroom = budget if isinstance(budget, int) else _THINKING_TOKENS
        cause = f"max_tokens was raised by up to {headroom:,}, since the model thinks"
        notify(bridge_rules.THINKING_ROOM_ADDED.create_problem(ROOT_PATH, cause))
    headroom += len(repeated_prefill.encode(errors="replace"))  # No token is shorter than one byte.
    # Text Completions accepted any value, and programs sent a huge one to mean no limit.
    limit = model.output_tokens or _MIN_OUTPUT_LIMIT
    if requested > limit:
        notify(
            bridge_rules.SETTING_DROPPED.create_problem(
                ROOT_PATH, f"max_tokens was lowered to {limit:,}"
            )
        )
    request["max_tokens"] = min(requested + headroom, limit)
    return requested if headroom else None


def adapt_sampling(
    request: JsonObject, model: Model, user_settings: JsonObject, notify: Notify
) -> None:
    """Remove from `request` the sampling settings that `model` refuses, except `user_settings`."""
    settings = request | user_settings
    keys = [key for key in SAMPLING_KEYS if settings.get(key) not in (None, _UNSET)]
    refused = {}
    if not model.accepts_sampling:
        refused = dict.fromkeys(keys, "the model takes no sampling settings")
    elif is_thinking_on(get_thinking(settings), model):
        refused = dict.fromkeys(keys, "thinking is on")
    elif "temperature" in keys and "top_p" in keys:
        is_default = settings["temperature"] == 1 and "temperature" not in user_settings
        key = "temperature" if is_default or "top_p" in user_settings else "top_p"
        refused = {key: "the model takes only one of temperature and top_p"}
    for key in SAMPLING_KEYS:
        if key not in keys:
            request.pop(key, None)
        elif key in refused and key not in user_settings:
            del request[key]
            cause = f"{key} was left out, since {refused[key]}"
            notify(bridge_rules.SETTING_DROPPED.create_problem(ROOT_PATH, cause))
