"""The types stored in a run directory, as `schemas/run.schema.json` specifies them."""

import hashlib
import json
from collections.abc import Callable
from typing import Literal, NotRequired, TypedDict

from migrate.model import Json, JsonObject

type Mode = Literal["legacy", "native"]
MODES: tuple[Mode, Mode] = ("legacy", "native")

# The stop reasons of a response that was neither truncated nor refused.
NORMAL_STOP_REASONS = ("end_turn", "stop_sequence", "tool_use")

# `failed` is a model failure, `rejected` an invalid request, and `error` a service failure.
type Status = Literal["unfinished", "error", "rejected", "finished", "failed"]


class CallRecord(TypedDict):
    """A tool call. It was executed only if `valid`, and is unanswered if `output` is `None`.

    `code` is the digest of the Python tool that answered it.
    """

    name: str
    input: JsonObject
    valid: bool
    output: str | None
    is_error: bool
    code: NotRequired[str]


class BodyChanges(TypedDict, total=False):
    """The settings in which a sent request body differs from the case's first request."""

    removed: list[str]
    updated: JsonObject


class FailedRequest(TypedDict, total=False):
    """The last attempt at a request that got no reply, and the service's `error_body`."""

    body_changes: BodyChanges
    error_body: Json


class Step(TypedDict):
    """One model response, its parsed text and calls, and the tool results `sent` back.

    `kept` is the response's content in later requests, if that differs from what was received.
    """

    turn: int
    response: JsonObject
    seconds: float | None
    text: str
    calls: list[CallRecord]
    malformed: list[str]
    sent: Json
    kept: NotRequired[list[Json]]
    body_changes: NotRequired[BodyChanges]


class Run(TypedDict):
    """One conversation in one mode.

    `checks` maps the digest of each user check to its failure message, or to "" for a pass.
    `revision` counts how often steps were discarded because a tool's response had changed.
    """

    id: str
    status: Status
    detail: str
    steps: list[Step]
    checks: NotRequired[dict[str, str]]
    revision: NotRequired[int]
    failed_request: NotRequired[FailedRequest]


class CaseRecord(TypedDict):
    """A case, or one step of a log. Cases with the same `conversation` are one sample.

    For each mode, `keys` has the prefix of its run ids, and `requests` its first request.
    """

    name: str
    conversation: str
    turns: list[Json]
    expect: JsonObject
    keys: dict[Mode, str]
    requests: dict[Mode, JsonObject]


class InheritedEntry(TypedDict):
    """The key and the first request of runs stored by version 1."""

    key: str
    request: JsonObject


class Origin(TypedDict, total=False):
    """The provenance of a run directory. It is empty for version 1."""

    date: str
    tool_version: str
    host: str
    suite: str


class Manifest(TypedDict):
    """The plan of a command, as stored in the run directory.

    `asked` is true for cases from `--ask`, and `regional` for an endpoint with regional pricing.
    """

    version: int
    origin: Origin
    model: str
    regional: bool
    repeats: int
    margin: float
    min_pass_rate: float
    asked: bool
    prices: JsonObject
    notes: list[str]
    cases: list[CaseRecord]
    inherited: dict[str, InheritedEntry]


def format_run_id(case: CaseRecord, mode: Mode, repeat: int) -> str:
    return f"{case['keys'][mode]}-{repeat}"


def format_retest_id(case: CaseRecord, mode: Mode, pair: int) -> str:
    """Return the id of the run in `mode` of retest number `pair` of `case`."""
    return f"{case['keys'][mode]}-fresh{pair}"


def is_complete(run: Run) -> bool:
    return run["status"] in ("finished", "failed")


def list_valid_calls(run: Run) -> list[CallRecord]:
    return [call for step in run["steps"] for call in step["calls"] if call["valid"]]


def get_final_answer(run: Run) -> str:
    return run["steps"][-1]["text"] if run["steps"] else ""


def hash_json(value: Json) -> str:
    """Return a short hash of `value`. Key order is significant, as it is to a model."""
    return hash_text(json.dumps(value))


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def compute_sort_key(conversation: str) -> str:
    """Return a pseudo-random key for `conversation` that is stable across commands."""
    return hash_json(["order", conversation])


class RequestInterner:
    """An intern table for system prompts, tool lists and messages, which log steps repeat."""

    def __init__(self, values: list[Json] | None = None) -> None:
        self.values = values or []
        self._digests: list[str] = []
        self._by_digest: dict[str, int] = {}
        self._by_identity: dict[int, int] = {}

    def pack(self, request: JsonObject) -> JsonObject:
        """Return `request` with each part replaced by its index in `values`."""
        return _map_parts(request, self.intern_part)

    def unpack(self, packed: JsonObject) -> JsonObject:
        return _map_parts(packed, self.values.__getitem__)

    def intern(self, request: JsonObject) -> JsonObject:
        """Return a request equal to `request` that references the interned parts."""
        return self.unpack(self.pack(request))

    def hash_request(self, request: JsonObject) -> str:
        return hash_json(_map_parts(self.pack(request), self._digests.__getitem__))

    def intern_part(self, value: Json) -> int:
        """Return the index in `values` of `value`, which is added if it is new."""
        index = self._by_identity.get(id(value))
        if index is None:
            value_hash = hash_json(value)
            index = self._by_digest.setdefault(value_hash, len(self.values))
            if index == len(self.values):
                self.values.append(value)
                self._digests.append(value_hash)
                self._by_identity[id(value)] = index
        return index


def _map_parts(request: JsonObject, function: Callable[[Json], Json]) -> JsonObject:
    parts = {key: function(request[key]) for key in ("system", "tools") if key in request}
    return request | parts | {"messages": list(map(function, request["messages"]))}
