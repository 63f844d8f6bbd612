"""The expected calls and answer of a case, and value matching."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple
lazy from decimal import Decimal  # In binary, 1.1 is not within 0.1 of 1.0.

from migrate.json_values.values import is_json_equal
from migrate.model import Json, JsonObject


def ensure_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


class Matcher(NamedTuple):
    """Options for comparing a value with an expected one. The default is JSON equality."""

    any_case: bool = False
    tolerance: float = 0

    def matches(self, expected: Json, value: Json) -> bool:
        """Match `value` with `expected`, which may use `one_of`, `any_case` or `near`."""
        if isinstance(expected, dict):
            return self._matches_object(expected, value)
        if isinstance(expected, list):
            has_same_length = isinstance(value, list) and len(expected) == len(value)
            return has_same_length and all(map(self.matches, expected, value, strict=False))
        if self.any_case and isinstance(expected, str) and isinstance(value, str):
            return expected.casefold() == value.casefold()
        if self.tolerance and _is_number(expected) and _is_number(value):
            return _is_near(expected, value, self.tolerance)
        return is_json_equal(expected, value)

    def matches_subset(self, expected: JsonObject, arguments: JsonObject) -> bool:
        """Return whether `arguments` match each key of `expected`. Other keys are allowed."""
        return all(
            key in arguments and self.matches(value, arguments[key])
            for key, value in expected.items()
        )

    def _matches_object(self, expected: JsonObject, value: Json) -> bool:
        if expected.keys() == {"one_of"}:
            return any(self.matches(option, value) for option in ensure_list(expected["one_of"]))
        if expected.keys() == {"any_case"} and not isinstance(expected["any_case"], bool):
            return self._replace(any_case=True).matches(expected["any_case"], value)
        if expected.keys() == {"near", "within"} and all(map(_is_number, expected.values())):
            matcher = self._replace(tolerance=expected["within"])
            return value == expected or matcher.matches(expected["near"], value)
        has_same_keys = isinstance(value, dict) and expected.keys() == value.keys()
        return has_same_keys and self.matches_subset(expected, value)


EXACT = Matcher()


def _is_number(value: Json) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def _is_near(expected: float, value: float, tolerance: float) -> bool:
    distance = abs(Decimal(repr(expected)) - Decimal(repr(value)))
    return distance.is_finite() and distance <= Decimal(repr(tolerance))


class ExpectedCall(NamedTuple):
    """An expected call. An `input` of `None` matches any; `is_partial` allows extra arguments."""

    name: str
    input: JsonObject | None = None
    is_partial: bool = False
    optional: Sequence[str] = ()

    @classmethod
    def from_json(cls, data: JsonObject) -> ExpectedCall:
        is_partial = data.get("match") == "partial"
        return cls(data["name"], data.get("input"), is_partial, data.get("optional", ()))

    def to_json(self) -> JsonObject:
        data: JsonObject = {"name": self.name}
        data |= {} if self.input is None else {"input": self.input}
        data |= {"match": "partial"} if self.is_partial else {}
        return data | ({"optional": list(self.optional)} if self.optional else {})

    def matches(self, name: str, arguments: JsonObject, matcher: Matcher) -> bool:
        return name == self.name and not self.find_mismatched_arguments(arguments, matcher)

    def find_mismatched_arguments(self, arguments: JsonObject, matcher: Matcher) -> list[str]:
        """Return the names in which `arguments` differ from `input` under `matcher`."""
        if self.input is None:
            return []
        expected, optional = self.input, self.optional
        names = [
            key
            for key, value in expected.items()
            if not (matcher.matches(value, arguments[key]) if key in arguments else key in optional)
        ]
        if not self.is_partial:
            names += [key for key in arguments if key not in expected and key not in optional]
        return names


def format_call(name: str, arguments: JsonObject | None) -> str:
    values = (f"{key}={_format_value(value)}" for key, value in (arguments or {}).items())
    return f"{name}({', '.join(values)})"


def _format_value(value: Json) -> str:
    options = value["one_of"] if isinstance(value, dict) and value.keys() == {"one_of"} else [value]
    return " or ".join(json.dumps(option, ensure_ascii=False) for option in ensure_list(options))


class ExpectedAnswer(NamedTuple):
    contains: Sequence[str] = ()
    not_contains: Sequence[str] = ()
    equals: str | None = None
    matches: str | None = None

    @classmethod
    def from_json(cls, data: JsonObject) -> ExpectedAnswer:
        return cls(
            [str(phrase) for phrase in ensure_list(data.get("contains", []))],
            [str(phrase) for phrase in ensure_list(data.get("not_contains", []))],
            str(data["equals"]) if "equals" in data else None,
            data.get("matches"),
        )

    def to_json(self) -> JsonObject:
        return {key: value for key, value in self._asdict().items() if value not in (None, [], ())}


class IgnoreList(NamedTuple):
    """The tools and arguments excluded from scoring, the latter as `tool.name[.member]`."""

    tools: Sequence[str] = ()
    arguments: Sequence[str] = ()

    def merge(self, other: IgnoreList) -> IgnoreList:
        return IgnoreList([*self.tools, *other.tools], [*self.arguments, *other.arguments])

    def filter_arguments(self, tool: str, arguments: JsonObject) -> JsonObject:
        """Return the `arguments` of a call of `tool` without the ignored ones."""
        for path in self.arguments:
            if path.startswith(f"{tool}."):
                arguments = _remove_path(arguments, path[len(tool) + 1 :])
        return arguments


def _remove_path(value: Json, path: str) -> Json:
    if isinstance(value, list):
        return [_remove_path(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    if path in value:
        return {key: member for key, member in value.items() if key != path}
    key, _, rest = path.partition(".")
    return value | {key: _remove_path(value[key], rest)} if rest and key in value else value


class UserCheck(NamedTuple):
    """A user-defined Python check. `code` is the digest that keys its stored results."""

    reference: str
    code: str


class Expectation(NamedTuple):
    """The pass criteria of a case.

    `call_lists` has the accepted call sequences, and is empty if calls are not checked. Without
    `is_scored`, the modes are only compared. With `is_step`, a run has one reply.
    """

    is_scored: bool = False
    is_step: bool = False
    call_lists: Sequence[Sequence[ExpectedCall]] = ()
    any_order: bool = False
    allows_extra_calls: bool = False
    answer: ExpectedAnswer | None = None
    forbidden: Sequence[str] = ()
    ignored: IgnoreList = IgnoreList()
    matcher: Matcher = EXACT
    check: UserCheck | None = None

    @property
    def requires_call(self) -> bool:
        """Whether a run without calls always fails."""
        return bool(self.call_lists) and all(map(self.filter_calls, self.call_lists))

    def filter_calls(self, calls: Sequence[ExpectedCall]) -> Sequence[ExpectedCall]:
        """Return `calls` without the ignored calls and arguments."""
        ignored = self.ignored
        if not ignored.tools and not ignored.arguments:
            return calls
        return [
            call._replace(input=call.input and ignored.filter_arguments(call.name, call.input))
            for call in calls
            if call.name not in ignored.tools
        ]

    @classmethod
    def from_json(cls, data: Mapping[str, Json]) -> Expectation:
        """Parse `data`: a suite's `expect`, or a manifest's, which has additional keys."""
        call_lists = [data["calls"], *data.get("or_calls", ())] if "calls" in data else []
        ignore = data.get("ignore", {})
        return cls(
            data.get("scored", bool(data)),
            data.get("step", False),
            [[ExpectedCall.from_json(call) for call in calls] for calls in call_lists],
            data.get("order") == "any",
            data.get("extra_calls") == "allowed",
            ExpectedAnswer.from_json(data["answer"]) if "answer" in data else None,
            data.get("forbid", ()),
            IgnoreList(ignore.get("tools", ()), ignore.get("arguments", ())),
            Matcher(data.get("any_case", False), data.get("tolerance", 0)),
            UserCheck(data["python"], data.get("code", "")) if "python" in data else None,
        )

    def to_json(self) -> JsonObject:
        call_lists = [[call.to_json() for call in calls] for calls in self.call_lists]
        data = {
            "step": self.is_step,
            "or_calls": call_lists[1:],
            "order": self.any_order and "any",
            "extra_calls": self.allows_extra_calls and "allowed",
            "answer": self.answer and self.answer.to_json(),
            "forbid": list(self.forbidden),
            "ignore": {key: list(names) for key, names in self.ignored._asdict().items() if names},
            "python": self.check and self.check.reference,
            "code": self.check and self.check.code,
            **self.matcher._asdict(),
        }
        calls = {"calls": call_lists[0]} if call_lists else {}
        return {"scored": self.is_scored, **calls} | {
            key: value for key, value in data.items() if value
        }
