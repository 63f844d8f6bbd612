"""Detect the settings of legacy requests that the current API or models reject."""

from collections.abc import Iterator

from migrate.findings import Problem, quote
from migrate.findings.catalog import migration_rules
from migrate.findings.positions import DataPath
from migrate.model import Conversation, JsonObject, Text
lazy from migrate.native.models import Model, find_model

SAMPLING_KEYS = ("temperature", "top_p", "top_k")


def find_requested_model(settings: JsonObject) -> Model | None:
    """Return the model that `settings` name, or `None` if it is absent or unknown."""
    return find_model(settings["model"]) if "model" in settings else None


def check_outdated_settings(conversation: Conversation) -> Iterator[Problem]:
    """Yield warnings for a retired model, sampling settings and a prefill in `conversation`."""
    settings = conversation.settings
    model = find_requested_model(settings)
    if model and model.is_retired:
        cause = f"the model {quote(settings['model'])} is retired"
        yield migration_rules.RETIRED_MODEL.create_problem(
            DataPath(("model",)), cause, "Name a current model."
        )
    for key in SAMPLING_KEYS:
        if key in settings:
            cause = f"today's API refuses {key}"
            yield migration_rules.SAMPLING_SETTING.create_problem(
                DataPath((key,)), cause, "Remove it."
            )
    if find_prefill(conversation) and not (
        model and model.accepts_prefill and not model.is_retired
    ):
        cause = "the last turn is the assistant's, a prefill that current models refuse"
        remedy = "End on a user turn, and say there how the answer should begin."
        yield migration_rules.PREFILL.create_problem(conversation.turns[-1].span, cause, remedy)


def find_prefill(conversation: Conversation) -> Text | None:
    """Return the prefill of `conversation`. Without `max_tokens` it is a transcript, with none."""
    if "max_tokens" not in conversation.settings or not conversation.turns:
        return None
    turn = conversation.turns[-1]
    last = turn.blocks[-1] if turn.role == "assistant" and turn.blocks else None
    return last if isinstance(last, Text) and last.text.strip() else None
