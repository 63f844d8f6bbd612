"""Run error checks on converted output, and report failures as warnings."""

from collections.abc import Callable, Hashable, Iterator, Sequence

from migrate.conversion import read_source
from migrate.findings import Command, Problem, filter_errors
from migrate.findings.catalog.migration_rules import LEGACY_DEFINITION
from migrate.findings.catalog.request_rules import REJECTED_RESULT
from migrate.findings.positions import TextRange
from migrate.findings.rule import Group
from migrate.legacy.read.result import ReadResult
from migrate.lint.context import CheckContext, select_source_tools
from migrate.lint.registry import Scope, apply_checks, exclude_malformed
from migrate.lint.rules.calls import collect_schemas, find_undefined_tools
from migrate.lint.rules.leaks import exclude_superseded_by_leaks
from migrate.lint.rules.tools import find_missing_descriptions
from migrate.model import Conversation, Json, Tool
from migrate.native.write import write_native_request
from migrate.text.lru_cache import LruCache
lazy from migrate.files.discovery.prefilter import LEGACY
lazy from migrate.lint.target_api import find_chat_completions_tools

_MAX_CACHE_SIZE = 64_000  # 64 entries of the minimum size.
_UNTYPED_REMEDY = "Its arguments stay text. Give the definitions with --tools (tools= in Python)."


class ConvertedChecker:
    """A thread-safe checker of conversion output, which caches errors by tool list.

    All problems that it returns are warnings, with positions in the source.
    """

    def __init__(self) -> None:
        # An entry references its tools, so that the ids in its key cannot be reused.
        self._cache = LruCache[tuple[Sequence[Tool], list[Problem]]](_MAX_CACHE_SIZE)

    def __reduce__(self) -> tuple[type[ConvertedChecker], tuple[()]]:
        return ConvertedChecker, ()  # The cache keys are valid in only one process.

    def check_request(self, source: Json, read_result: ReadResult) -> list[Problem]:
        """Check the native request that `read_result` is written as."""
        if read_result.vendor:
            return list(map(_downgrade_error, find_chat_completions_tools(source)))
        tools = read_result.conversation.tools
        context = CheckContext(source, read_result, tools, is_converted=read_result.is_legacy)
        errors = [
            *self._find_tool_errors(context),
            *apply_checks(context, Scope.REQUEST, errors_only=True),
            *self._find_residual_markup(context),
        ]
        problems = list(map(_downgrade_error, exclude_malformed(errors, context)))
        if context.is_converted:
            problems += _find_untyped_calls(context) if context.calls else ()
            problems += find_missing_descriptions(select_source_tools(read_result))
        return problems

    def check_tools(self, tools: Sequence[Tool]) -> list[Problem]:
        """Check `tools` that are written without a request."""
        errors = self._find_tool_errors(CheckContext(None, ReadResult(Conversation(), []), tools))
        return [*map(_downgrade_error, errors), *find_missing_descriptions(tools)]

    def _find_tool_errors(self, context: CheckContext) -> list[Problem]:
        return self._get_or_compute(
            (), context.tools, lambda: apply_checks(context, Scope.TOOLS, errors_only=True)
        )

    def _find_residual_markup(self, context: CheckContext) -> list[Problem]:
        """Return one error for each rule that legacy tags left in the output's text violate."""
        texts = [
            text for text in context.texts if "<" in text.text and LEGACY.matches_text(text.text)
        ]
        # The reader already reports an unreadable block or a template definition that it keeps.
        kinds = {use.kind for use in context.read_result.occurrences} if texts else set()
        if not texts or "unreadable" in kinds:
            return []
        conversation = context.read_result.conversation
        if all(text in conversation.system for text in texts):  # A log repeats its system text.
            prompt = Conversation(conversation.system, conversation.tools)
            key = tuple(text.text for text in texts)
            errors = self._get_or_compute(key, prompt.tools, lambda: _find_markup_errors(prompt))
        else:
            errors = _find_markup_errors(conversation)
        errors_by_rule = {error.rule: error._replace(span=texts[0].span) for error in errors}
        if "template" in kinds:
            errors_by_rule.pop(LEGACY_DEFINITION, None)
        return list(errors_by_rule.values())

    def _get_or_compute(
        self, key: Hashable, tools: Sequence[Tool], compute: Callable[[], list[Problem]]
    ) -> list[Problem]:
        key = key, *map(id, tools)
        if (entry := self._cache.get(key)) is None:
            self._cache.put(key, entry := (tools, compute()))
        return entry[1]


def _find_untyped_calls(context: CheckContext) -> Iterator[Problem]:
    legacy_calls = [call for call in context.calls if isinstance(call.span, TextRange)]
    return find_undefined_tools(legacy_calls, collect_schemas(context), _UNTYPED_REMEDY)


def _find_markup_errors(conversation: Conversation) -> list[Problem]:
    """Parse the output text of `conversation`, in which unescaping can have produced new tags."""
    output = write_native_request(conversation)
    read_result = read_source(output)
    context = CheckContext(output, read_result, select_source_tools(read_result))
    problems = [
        problem for problem in read_result.problems if problem.rule.group is not Group.NATIVE
    ]
    scope = Scope.LEAKS | Scope.LEGACY_MARKUP if read_result.occurrences else Scope.LEAKS
    problems += exclude_superseded_by_leaks(apply_checks(context, scope))
    return filter_errors(problems, Command.CHECK)


def _downgrade_error(error: Problem) -> Problem:
    cause = f"the result would fail check: {error.cause} ({error.rule.name})"
    return REJECTED_RESULT.create_problem(error.span, cause, error.remedy)
