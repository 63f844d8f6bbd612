"""The in-process bridge: wrappers for the Anthropic SDK's and boto3's clients."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from migrate.bridge.clients.state import ClientState
from migrate.bridge.translate.options import VALUE_FORMS, Mode, Options
from migrate.files.review_file import read_review_file
from migrate.legacy.review_decisions import NO_DECISIONS

# Each wrapper is imported only for its own client, since the other library may be missing.
lazy from migrate.bridge.clients.boto import BridgedBedrock
lazy from migrate.bridge.clients.sdk import BridgedAnthropic


def bridged(
    client: Any,
    *,
    model: str | Mapping[str, str] | None = None,
    mode: str | None = None,
    record: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    parallel_calls: bool = False,
    values: str | Sequence[str] = (),
    review: str | os.PathLike[str] | None = None,
) -> Any:
    """Wrap `client` so that a legacy program runs on current models, as under `tool-migrate run`.

    `client` is one of the Anthropic SDK's, sync or async, or boto3's for `bedrock-runtime`. It is
    not changed, and it still does the sending, signing and retrying.

    `model` replaces every Claude model, or maps old names to new ones. `mode` says what the model
    gets: `"native"` tool use, the `"legacy"` format, or the request as it is (`"pass"`). Without
    it, a request with a Bedrock guardrail is sent as `"legacy"`, and any other as `"native"`.
    `record` is a file to append each exchange to. `settings` are added to each request.
    `parallel_calls` lets the model make several calls in one reply. `values` is as `run --values`.
    `review` is the path of a file from `convert --review`, whose decisions apply to each prompt.

    Each kind of change is logged once, to the logger `migrate.bridge`. A request that the bridge
    refuses raises the client's own exception for a bad request.
    """
    options = Options(
        mode=Mode.NATIVE if mode is None else _parse_mode(mode),
        is_mode_explicit=mode is not None,
        model=model if isinstance(model, str) else None,
        models=dict(model) if isinstance(model, Mapping) else {},
        settings=dict(settings or {}),
        parallel_calls=parallel_calls,
        values=_parse_value_forms(values),
        decisions=NO_DECISIONS if review is None else read_review_file(os.fspath(review)),
    )
    if isinstance(getattr(client, "_state", None), ClientState):
        raise TypeError("This client is bridged already.")
    if hasattr(client, "invoke_model") and hasattr(client, "meta"):
        return BridgedBedrock(client, ClientState(options, record))
    if hasattr(client, "messages") and hasattr(client, "post"):
        return BridgedAnthropic(client, ClientState(options, record))
    raise TypeError(
        "bridged() takes a client of the Anthropic SDK (0.16 or newer) or boto3's client for "
        f"bedrock-runtime, not {type(client).__name__}. For any other, use tool-migrate run."
    )


def _parse_value_forms(values: str | Sequence[str]) -> tuple[str, ...]:
    forms = (values,) if isinstance(values, str) else tuple(values)
    if not set(forms) <= set(VALUE_FORMS):
        raise ValueError(f"values must be among {', '.join(VALUE_FORMS)}, not {values!r}")
    return forms


def _parse_mode(name: str) -> Mode:
    try:
        return Mode(name)
    except ValueError:
        raise ValueError(f"mode must be one of {', '.join(Mode)}, not {name!r}") from None
