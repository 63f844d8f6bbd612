"""The requests of a stored run, rebuilt from its first request and its steps."""

from collections.abc import Iterator
from typing import NamedTuple

from migrate.compare.records import BodyChanges, CaseRecord, Mode, Run, Step
from migrate.legacy.dialect import is_call_stop
from migrate.model import Json, JsonObject
lazy from migrate.compare.turns import append_user_content
lazy from migrate.native.wire import Message

# A response with this stop reason is discarded, and its request is sent once more.
SCHEMA_FAILED = "schema_enforcement_failed"


class Exchange(NamedTuple):
    """A sent request: the run's first one, with `messages` and `changes` applied.

    If the service refused it, `response` is the error body, or `None` if there is none.
    """

    turn: int
    messages: list[Message]
    changes: BodyChanges
    response: Json


def compute_body_changes(first_request: JsonObject, body: JsonObject) -> BodyChanges:
    """Return how `body` differs from `first_request` in the keys other than `messages`."""
    changes = BodyChanges()
    if removed := [key for key in first_request if key not in body]:
        changes["removed"] = removed
    if updated := {
        key: value
        for key, value in body.items()
        if key not in ("messages", "system", "tools")
        and (key not in first_request or first_request[key] != value)
    }:
        changes["updated"] = updated
    return changes


def build_history_messages(step: Step, content: list[Json]) -> list[Message]:
    """Return the messages that `step`, whose reply has `content`, adds to the next request."""
    messages: list[Message] = []
    if any(not block.get("type", "").endswith("thinking") for block in content):
        messages.append({"role": "assistant", "content": content})
    if step["sent"] is not None:
        messages.append({"role": "user", "content": step["sent"]})
    return messages


def continues_turn(step: Step) -> bool:
    """Return whether the user turn needs another request after `step`."""
    stop_reason = step["response"].get("stop_reason")
    return step["sent"] is not None or stop_reason in ("pause_turn", SCHEMA_FAILED)


def find_failed_turn(case: CaseRecord, run: Run) -> int | None:
    """Return the turn of the request of `run` that the service rejected or failed, if any."""
    if run["status"] not in ("rejected", "error"):
        return None
    if not run["steps"]:
        return 0
    last_step = run["steps"][-1]
    return min(last_step["turn"] + (not continues_turn(last_step)), len(case["turns"]) - 1)


def _restore_closing_tag(response: JsonObject, mode: Mode) -> list[Json]:
    """Return the content of `response` as it was sent back, since version 1 stored no `kept`."""
    content: list[Json] = response["content"]
    stop, last_block = response.get("stop_sequence"), content[-1] if content else {}
    if mode == "legacy" and isinstance(stop, str) and is_call_stop(stop) and "text" in last_block:
        return [*content[:-1], last_block | {"text": last_block["text"] + stop}]
    return content


def iter_exchanges(case: CaseRecord, mode: Mode, run: Run) -> Iterator[Exchange]:
    """Yield each request that `run`, a run of `case` in `mode`, sent."""
    messages, current_turn = case["requests"][mode]["messages"], 0

    def advance_to(turn: int) -> None:
        nonlocal messages, current_turn
        if turn > current_turn:
            messages, current_turn = append_user_content(messages, case["turns"][turn]), turn

    for step in run["steps"]:
        advance_to(step["turn"])
        response = step["response"]
        yield Exchange(current_turn, messages, step.get("body_changes", {}), response)
        if response.get("stop_reason") != SCHEMA_FAILED:
            content = step["kept"] if "kept" in step else _restore_closing_tag(response, mode)
            messages = [*messages, *build_history_messages(step, content)]
    if (failed_turn := find_failed_turn(case, run)) is not None:
        advance_to(failed_turn)
        failure = run.get("failed_request", {})
        changes = failure.get("body_changes", {})
        yield Exchange(current_turn, messages, changes, failure.get("error_body"))
