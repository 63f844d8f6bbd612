"""Tool responses: parsing them from a suite, and selecting the one that matches a call."""

from collections.abc import Sequence
from typing import NamedTuple

from migrate.compare.definitions import Definitions
from migrate.compare.expectation import EXACT, ensure_list
from migrate.compare.records import CallRecord
from migrate.compare.suite.spec import ErrorFactory, Scope
from migrate.findings import quote
from migrate.json_values.values import format_as_text
from migrate.model import JsonObject

_OUTPUT_KEYS = ("result", "error", "python")

# JSON entries by native tool name. They stay JSON until the variables are substituted.
type ResponseEntries = dict[str, list[JsonObject]]


class Response(NamedTuple):
    """A tool's result for calls that match `when`: `output`, or the return value of `python`."""

    when: JsonObject
    output: str = ""
    is_error: bool = False
    python: str | None = None
    is_recorded: bool = False

    @classmethod
    def from_json(cls, entry: JsonObject) -> Response:
        is_error = "error" in entry
        output = (
            entry["error"].strip() or "error"
            if is_error
            else format_as_text(entry.get("result", ""))
        )
        return cls(entry["when"], output, is_error, entry.get("python"), "once" in entry)


_NO_RESPONSE = Response({}, "The tool has no answer for these arguments.", is_error=True)


class ResponseTable:
    """The responses of one case, merged from its suite, the case itself and its transcript."""

    def __init__(
        self, suite: ResponseEntries, case: ResponseEntries, transcript: ResponseEntries
    ) -> None:
        self.suite_entries, self.case_entries, self.transcript_entries = suite, case, transcript
        self.entries = suite | case
        for tool, recorded in transcript.items():
            conditional = [entry for entry in case.get(tool, ()) if entry["when"]]
            self.entries[tool] = [*conditional, *recorded, *self.entries.get(tool, ())]
        self.by_tool = {
            tool: list(map(Response.from_json, entries)) for tool, entries in self.entries.items()
        }

    def __bool__(self) -> bool:
        return bool(self.entries)

    @property
    def python_references(self) -> list[str]:
        responses = (response for group in self.by_tool.values() for response in group)
        return [response.python for response in responses if response.python]

    def select_response(self, call: CallRecord, previous_calls: Sequence[CallRecord]) -> Response:
        """Return the first response that matches `call`, or an error response if none does.

        Recorded responses are used in order, one for each equal call in `previous_calls`.
        """
        name, arguments = call["name"], call["input"]
        matches = [
            response
            for response in self.by_tool.get(name, ())
            if EXACT.matches_subset(response.when, arguments)
        ]
        if not matches or not matches[0].is_recorded:
            return matches[0] if matches else _NO_RESPONSE
        recorded = [response for response in matches if response.is_recorded]
        recorded = [
            response for response in recorded if len(response.when) == len(arguments)
        ] or recorded
        repeat_count = sum(
            (other["name"], other["input"]) == (name, arguments) for other in previous_calls
        )
        return recorded[min(repeat_count, len(recorded) - 1)]


def parse_responses(
    scope: Scope, tools: Definitions, create_error: ErrorFactory
) -> ResponseEntries:
    """Return the responses of `scope` under native names. Raises `CompareError` for a bad one."""
    responses = {}
    for name, value in scope.responses.items():
        tool = tools.get_native_name(name)
        entries = ensure_list(value) if isinstance(value, (list, dict)) else [{"result": value}]
        if any(sum(key in entry for key in _OUTPUT_KEYS) != 1 for entry in entries):
            keys = ", ".join(_OUTPUT_KEYS)
            cause = f"a response of {quote(name)} does not have exactly one of {keys}"
            raise create_error((*scope.path, "responses", name), cause, "Give it one.")
        responses[tool] = [
            entry | {"when": tools.rename_arguments(tool, entry.get("when", {}))}
            for entry in entries
        ]
    return responses
