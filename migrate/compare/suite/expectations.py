"""Construction of expectations, with validation of their tool and argument names."""

import re
from collections.abc import Iterable, Sequence
from typing import NoReturn

from migrate.compare.definitions import Definitions
from migrate.compare.expectation import (
    EXACT,
    Expectation,
    ExpectedCall,
    IgnoreList,
    Matcher,
    UserCheck,
)
from migrate.compare.suite.spec import ErrorFactory, Scope, SuiteSpec
from migrate.compare.user_code import UserCode
from migrate.findings import format_suggestion, quote
from migrate.findings.positions import JsonPath
from migrate.model import JsonObject


class ExpectationBuilder:
    """A builder that accepts the legacy or the native name of a tool or an argument."""

    def __init__(self, suite: SuiteSpec, code: UserCode, create_error: ErrorFactory) -> None:
        self._suite, self._code, self._create_error = suite, code, create_error

    def build(self, expect: JsonObject, case: Scope, tools: Definitions) -> Expectation:
        """Parse `expect` and validate its calls. `check_names` validates the other names."""
        parsed, suite = Expectation.from_json(expect), self._suite
        try:
            re.compile((parsed.answer and parsed.answer.matches) or "")
        except re.error as error:
            location = (*case.path, "expect", "answer", "matches")
            cause = f"matches is not a regular expression: {error}"
            raise self._create_error(location, cause, "Correct it.") from None
        location = (*case.path, "expect", "calls")
        call_lists = [
            [
                self._resolve_call(call, tools, (*location, index))
                for index, call in enumerate(calls)
            ]
            for calls in parsed.call_lists
        ]
        ignored, check = suite.scope.ignored.merge(case.ignored), parsed.check
        ignored_tools = list(map(tools.get_native_name, ignored.tools))
        ignored_paths = (_resolve_argument_path(path, tools) for path in ignored.arguments)
        return parsed._replace(
            is_scored=not expect.keys().isdisjoint(("calls", "answer", "forbid", "python")),
            call_lists=call_lists,
            forbidden=list(map(tools.get_native_name, (*suite.forbidden, *parsed.forbidden))),
            ignored=IgnoreList(ignored_tools, list(filter(None, ignored_paths))),
            matcher=Matcher(
                expect.get("any_case", suite.matcher.any_case),
                expect.get("tolerance", suite.matcher.tolerance),
            ),
            check=check and UserCheck(check.reference, self._code.hash_function(check.reference)),
        )

    def check_names(
        self,
        scope: Scope,
        forbidden: Sequence[str],
        location: JsonPath,
        all_tools: list[Definitions],
    ) -> None:
        """Raise `CompareError` if `scope` or `forbidden` has a name that is not in `all_tools`."""
        for index, name in enumerate(forbidden):
            self.check_tool_name(name, all_tools, (*location, "forbid", index))
        for index, name in enumerate(scope.ignored.tools):
            self.check_tool_name(name, all_tools, (*scope.path, "ignore", "tools", index))
        for index, path in enumerate(scope.ignored.arguments):
            if not any(_resolve_argument_path(path, tools) for tools in all_tools):
                names = (
                    f"{tool}.{argument}"
                    for tools in all_tools
                    for tool in tools.names
                    for argument in tools.list_arguments(tool) or ()
                )
                subpath = (*scope.path, "ignore", "arguments", index)
                self._reject_name("argument", path, names, subpath, "Write tool.argument.")

    def check_tool_name(self, name: str, all_tools: list[Definitions], location: JsonPath) -> None:
        if not any(tools.get_native_name(name) in tools.names for tools in all_tools):
            names = (tool for tools in all_tools for tool in tools.names)
            self._reject_name("tool", name, names, location, "Name one that the prompt defines.")

    def _resolve_call(
        self, call: ExpectedCall, tools: Definitions, location: JsonPath
    ) -> ExpectedCall:
        self.check_tool_name(call.name, [tools], location)
        tool = tools.get_native_name(call.name)
        names = tools.list_arguments(tool)
        input_paths = [(name, ("input", name)) for name in call.input or ()]
        for name, subpath in (*input_paths, *((name, ("optional",)) for name in call.optional)):
            if names is not None and tools.get_native_argument(tool, name) not in names:
                remedy = f"{tool} has these: {', '.join(dict.fromkeys(names)) or 'none'}."
                self._reject_name("argument", name, names, (*location, *subpath), remedy)
        return call._replace(
            name=tool,
            input=call.input and tools.rename_arguments(tool, call.input),
            optional=[tools.get_native_argument(tool, name) for name in call.optional],
        )

    def _reject_name(
        self, kind: str, name: str, names: Iterable[str], location: JsonPath, remedy: str
    ) -> NoReturn:
        cause = f"there is no {kind} {quote(name)}"
        raise self._create_error(location, cause, format_suggestion(name, set(names), remedy))


def merge_recorded_calls(expectation: Expectation, recorded: Sequence[ExpectedCall]) -> Expectation:
    """Add the `recorded` calls to `expectation`, except those that an expected call matches."""
    expected_calls = expectation.call_lists[0] if expectation.call_lists else []
    remaining = list(recorded)
    for call in expected_calls:
        for index, other in enumerate(remaining):
            if call.matches(other.name, other.input or {}, EXACT):
                del remaining[index]
                break
    return expectation._replace(is_scored=True, call_lists=[[*remaining, *expected_calls]])


def _resolve_argument_path(path: str, tools: Definitions) -> str | None:
    """Return `path`, as `tool.argument[.member]`, with native names, or `None` if undefined."""
    for tool in tools.names:
        aliases = tool, tools.get_legacy_name(tool)
        if not (prefix := next((name for name in aliases if path.startswith(f"{name}.")), None)):
            continue
        rest, names = path[len(prefix) + 1 :], tools.list_arguments(tool)
        for argument, dot, members in ((rest, "", ""), rest.partition(".")):
            argument = tools.get_native_argument(tool, argument)
            if names is None or argument in names:
                return f"{tool}.{argument}{dot}{members}"
    return None
