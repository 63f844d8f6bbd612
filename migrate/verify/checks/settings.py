"""Compare a rewritten request's settings with the recorded ones."""

from collections.abc import Collection, Iterator

from migrate.bridge.translate.content import join_text
from migrate.findings import quote
from migrate.findings.catalog import verify_rules
from migrate.legacy.dialect import is_legacy_stop
from migrate.model import Json, JsonObject
from migrate.native.models import MODELS, find_model
from migrate.native.settings import find_requested_model
from migrate.text.patterns import compile_lazily
from migrate.verify.differences import Difference, create_difference
from migrate.verify.recorded.custom_calls import TOOL_SYNTAX_TAG
from migrate.verify.recorded.script import Step
from migrate.verify.transcript import Transcript, list_calls

_MODEL_NAME = compile_lazily(r"claude-([a-z]+)-(\d)(?:-(\d))?(?:[-@]\d{8})?(?:-v\d(?::\d)?)?$")


def compare_settings(
    step: Step, request: Transcript, call_stops: Collection[str]
) -> Iterator[Difference]:
    """Yield the differences from `step`. `call_stops` are the stop sequences that ended a call."""
    recorded, rewritten = step.transcript.settings, request.settings
    stops = rewritten.get("stop_sequences") or ()
    for stop in recorded.get("stop_sequences") or ():
        if stop not in stops and stop not in call_stops and _is_users_stop(stop):
            message = f"the stop sequence {quote(stop)} is lost"
            yield _create_change("stop_sequences", message, "Add it to stop_sequences.", stop, None)
    reply_text = join_text(step.form.reply["content"]) if step.form.reply else ""
    for stop in stops:
        if stop.strip() and stop in reply_text:
            message = f"the stop sequence {quote(stop)} would cut the recorded reply short"
            yield _create_change("stop_sequences", message, "Remove it.", None, stop)
    yield from _compare_max_tokens(recorded, rewritten)
    model = rewritten.get("model")
    if isinstance(model, str) and model != recorded.get("model") and not _is_known_family(model):
        message = f"the model {quote(model)} is of no known family"
        yield _create_change("model", message, "Check its spelling.", recorded.get("model"), model)
    if request.prefill and request.prefill != (prefill := step.form.prefill.strip()):
        message = "the prefill is not the recorded one"
        yield _create_change("prefill", message, "Remove it.", prefill or None, request.prefill)


def check_tool_choice(request: Transcript, reply: JsonObject) -> Iterator[Difference]:
    """Yield a failure if the `tool_choice` of `request` would keep a model from sending `reply`."""
    called = [call.name for call in list_calls(reply["content"])]
    match choice := request.settings.get("tool_choice"):
        case {"type": "none"} if called:
            message = "tool_choice allows no call, but the recorded reply makes one"
        case {"type": "any"} if not called:
            message = "tool_choice forces a call, but the recorded reply makes none"
        case {"type": "tool", "name": str(name)} if name not in called:
            message = (
                f"tool_choice forces a call of {quote(name)}, but the recorded reply makes none"
            )
        case _:
            return
    remedy = "Use the type auto for this request."
    yield create_difference(
        verify_rules.TOOL_CHOICE_CONFLICT, message, remedy, values=(None, choice)
    )


def _is_users_stop(stop: str) -> bool:
    """Return whether `stop` is valid today, and is no part of a tool syntax."""
    return bool(stop.strip()) and not is_legacy_stop(stop) and not TOOL_SYNTAX_TAG.search(stop)


def _compare_max_tokens(recorded: JsonObject, rewritten: JsonObject) -> Iterator[Difference]:
    recorded_value, rewritten_value = recorded.get("max_tokens"), rewritten.get("max_tokens")
    if not isinstance(recorded_value, int) or not isinstance(rewritten_value, int):
        return
    # Text Completions accepted any value, and programs sent a huge one to mean no limit.
    model = find_requested_model(rewritten)
    minimum = min(recorded_value, (model and model.output_tokens) or recorded_value)
    if rewritten_value < minimum:
        message, remedy = (
            f"max_tokens is lowered from {recorded_value} to {rewritten_value}",
            f"Use at least {minimum}.",
        )
        yield _create_change("max_tokens", message, remedy, recorded_value, rewritten_value)


def _is_known_family(model_id: str) -> bool:
    """Return whether `model_id` is a known model, or a later version than all of its family."""
    if find_model(model_id):
        return True
    name = _MODEL_NAME.search(model_id)
    family = [known for known in MODELS if name and known.startswith(f"claude-{name[1]}-")]
    return name is not None and bool(family) and name[0] > max(family)


def _create_change(
    key: str, message: str, remedy: str, recorded_value: Json, rewritten_value: Json
) -> Difference:
    rule = verify_rules.SETTING_CHANGED
    return create_difference(
        rule, message, remedy, subject=key, values=(recorded_value, rewritten_value)
    )
