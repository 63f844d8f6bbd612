"""Pattern matching, in any language, of code that handles the legacy format."""

import heapq
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from migrate.files.source.builder_tools import LEGACY_RUNTIME_IMPORT
from migrate.files.source.frameworks import find_framework_uses
from migrate.findings import Problem, Rule, quote
from migrate.findings.catalog import code_rules, migration_rules
from migrate.findings.positions import Position, TextRange
from migrate.legacy import dialect
from migrate.native.models import find_model
from migrate.text.patterns import compile_lazily


class Change(NamedTuple):
    """A required code change, which belongs to `task` and is summarized by `label`.

    `problem` is what `check` reports, and is `None` for code that is valid in a native program.
    """

    task: Rule
    label: str
    span: Position
    problem: Problem | None = None

    @classmethod
    def from_problem(cls, task: Rule, label: str, problem: Problem) -> Change:
        return cls(task, label, problem.span, problem)


def _compile_patterns(*sources: str) -> list[re.Pattern[str]]:
    return [*map(compile_lazily, sources)]


_CALL_TAGS = dialect.Tags(dialect.CALLS.name) | dialect.EARLIER_CALL
_RESULT_TAGS = dialect.RESULTS | dialect.EARLIER_RESULT | dialect.Tags(dialect.OUTPUT.name)
_PARSED_TAGS = _CALL_TAGS | dialect.Tags(dialect.CALL.name) | dialect.TOOL_NAME
_TAGS = _PARSED_TAGS | _RESULT_TAGS | dialect.DEFINITION

_RESULTS_START = compile_lazily(
    rf"(?i)<{dialect.NAMESPACE}{(dialect.RESULTS | dialect.RESULT).pattern}\b"
)
_BLOCK_NAMES = dialect.build_alternation((*dialect.RESULT, *dialect.DEFINITION, *dialect.CALL))
_BLOCK_START = compile_lazily(rf"<({_BLOCK_NAMES})>")
_MODEL = compile_lazily(r"claude-[\w.@-]+")
_ANOTHER_VENDORS_MODEL = r"""\([^()]{0,200}?\bmodel["']?\s*[:=]\s*["'](?![^"']{0,60}claude)\w"""
_PREFILLED_CALL = (
    rf"""\s*{dialect.CALLS.open}(?:(?!</)[^"'\n]|{dialect.TOOL_NAME.close}){{0,400}}["']"""
)
# Each pattern begins with a literal, which `re` finds many times faster than an alternation.
_LEGACY_CODE = _compile_patterns(
    rf"""(?P<prefill>{dialect.MARKERS["assistant"]}{_PREFILLED_CALL})""",
    rf"""(?P<prefill>["']assistant["'],\s*["']?content["']?\s*[:=]\s*f?["']{_PREFILLED_CALL})""",
    rf"(?P<tag><\\?/?(?P<name>{_TAGS.pattern})>)",
    rf"(?P<model>{_MODEL.pattern})",
    rf"\.completion(?<!chat\.completion)s?\.create\b(?!{_ANOTHER_VENDORS_MODEL})",
    r"/v1/complete\b",
    *(rf"{name}(?<!\w{name})\b" for name in ("HUMAN_PROMPT", "AI_PROMPT")),
    r"""max_tokens_to_sample(?<![\w.]max_tokens_to_sample)(?=["']?\s*(?::|=(?!=)))""",
)
# Matches a `max_tokens_to_sample` variable that is sent as `max_tokens`.
_MAX_TOKENS_ALIAS = compile_lazily(
    r"""max_tokens(?<!\wmax_tokens)["']?\s*[:=][^,\n]{0,80}max_tokens_to_sample"""
)
_COMMENT = compile_lazily(r"\s*(?:#|//|/?\*|--)")
_STOP_LIST = compile_lazily(r"stop\w*\W[^\n]*\Z|stop\w*\W+[\[(][^\])]*\Z", re.IGNORECASE)
_STOP_TEST = compile_lazily(r"""stop\w*\W*(?:[=!]==?|\bin\b)\s*\W{1,3}\Z""", re.IGNORECASE)
_CONCATENATION = compile_lazily(r"""(?:[+.]=?\s*f?["'`]|\})(?:\\n|\s)*\Z""")
_CONDITION = compile_lazily(r"\b(?:if|while|elif|unless|until)\b[^\n]*\Z")
_LOOKBEHIND_LENGTH = 200

_PARSED_TAG_ARGUMENT = rf"""\(\s*["'](?:\.//)?{(_PARSED_TAGS | dialect.ARGUMENTS).pattern}["']"""
_REPLY_PARSING = _compile_patterns(
    r"""content["']?\]?\[0\](?:\.text\b|\[["']text)""",
    r"\.completion\b(?![.(])",
    r"""\[["']completion["']\]""",
    r"<\{?\w+\}?>\((?:\.|\[)",
    *(rf"{name}(?<!\w{name})\(" for name in ("fromstring", r"xmltodict\.parse", "BeautifulSoup")),
    rf"\.find\w*{_PARSED_TAG_ARGUMENT}",
    rf"_tags?{_PARSED_TAG_ARGUMENT}",
)
_LOOP_CONDITION = _compile_patterns(
    r"""stop_?[rR]eason\W{0,3}\s*[=!]==?\s*["']stop_sequence""", r"\.use_tools\("
)


def find_legacy_code(code: str) -> Iterator[Change]:
    """Yield the changes that legacy `code` needs, with offsets in `code`."""
    has_alias = bool(_MAX_TOKENS_ALIAS.search(code))
    for match in _iter_uncommented_matches(_LEGACY_CODE, code):
        if not (has_alias and match[0] == "max_tokens_to_sample"):
            yield from _classify_match(match, code)
    for match in _iter_uncommented_matches(_REPLY_PARSING, code):
        yield Change(code_rules.PARSER_TO_CHANGE, "reading the reply", TextRange(*match.span()))
    for match in _iter_uncommented_matches(_LOOP_CONDITION, code):
        yield Change(code_rules.LOOP_TO_CHANGE, "the test for a call", TextRange(*match.span()))
    if dialect.RUNTIME_PACKAGE in code and (runtime := LEGACY_RUNTIME_IMPORT.search(code)):
        cause = "this program runs its tools with the old tool_use_package"
        remedy = "Pass the tools as tools=, and run the calls in a loop of your own."
        problem = code_rules.LEGACY_RUNTIME.create_problem(
            TextRange(*runtime.span("package")), cause, remedy
        )
        yield Change.from_problem(code_rules.LOOP_TO_CHANGE, "the old runtime", problem)


def find_framework_changes(code: str) -> Iterator[Change]:
    """Yield a change for each use in `code` of a framework's XML tool calls."""
    for name, api in find_framework_uses(code):
        window_start = max(0, name.start() - _LOOKBEHIND_LENGTH)
        line_start = max(window_start, code.rfind("\n", window_start, name.start()) + 1)
        if _COMMENT.match(code, line_start, name.start()):
            continue
        rule, cause = code_rules.LEGACY_FRAMEWORK, f"{name[0]} calls tools in an XML format"
        if api.depends_on_version:
            rule, cause = code_rules.OLD_FRAMEWORK, f"{cause} in early releases of {api.package}"
        problem = rule.create_problem(TextRange(*name.span()), cause, f"Use {api.replacement}.")
        yield Change.from_problem(code_rules.REQUEST_TO_CHANGE, "a framework's XML mode", problem)


def find_retired_models(code: str) -> Iterator[Change]:
    for match in _iter_uncommented_matches([_MODEL], code):
        yield from check_retired_model(match[0], TextRange(*match.span()))


def check_retired_model(name: str, span: Position) -> Iterator[Change]:
    if (model := find_model(name)) and model.is_retired:
        cause = f"the model {quote(name)} is retired"
        problem = migration_rules.RETIRED_MODEL.create_problem(span, cause, "Name a current model.")
        yield Change.from_problem(code_rules.REQUEST_TO_CHANGE, "a retired model", problem)


def create_completions_change(span: Position) -> Change:
    problem = migration_rules.TEXT_COMPLETIONS.create_problem(
        span, *migration_rules.TEXT_COMPLETIONS_MESSAGE
    )
    return Change.from_problem(code_rules.REQUEST_TO_CHANGE, "Text Completions", problem)


def starts_results(text: str, offset: int) -> bool:
    """Return whether a result, or a block of results, starts at `offset` in `text`."""
    return bool(_RESULTS_START.match(text, offset))


def _iter_uncommented_matches(
    regexes: Iterable[re.Pattern[str]], code: str
) -> Iterator[re.Match[str]]:
    """Yield the disjoint matches of `regexes` in `code`, except on lines that start a comment."""
    line_start = searched_end = previous_end = 0
    for match in heapq.merge(*(regex.finditer(code) for regex in regexes), key=re.Match.start):
        if match.start() < previous_end:
            continue
        previous_end = match.end()
        line_start = max(line_start, code.rfind("\n", searched_end, match.start()) + 1)
        searched_end = match.start()
        if not _COMMENT.match(code, line_start, min(searched_end, line_start + _LOOKBEHIND_LENGTH)):
            yield match


def _classify_match(match: re.Match[str], code: str) -> Iterator[Change]:
    span = TextRange(*match.span())
    if match.lastgroup == "prefill":
        cause = "this begins a call for the model, which current models refuse"
        problem = migration_rules.PREFILL.create_problem(
            span, cause, "Use tool_choice, or ask for the call."
        )
        yield Change.from_problem(code_rules.REQUEST_TO_CHANGE, "a prefill", problem)
    elif match.lastgroup == "model":
        yield from check_retired_model(match[0], span)
    elif match.lastgroup == "tag":
        yield _create_tag_change(match, code[max(0, span.start - _LOOKBEHIND_LENGTH) : span.start])
    else:
        yield create_completions_change(span)


def _create_tag_change(tag: re.Match[str], preceding_code: str) -> Change:
    span, name = TextRange(*tag.span()), tag["name"]
    ends_calls = "/" in tag[0] and name in _CALL_TAGS
    if ends_calls and _STOP_LIST.search(preceding_code):
        message = migration_rules.STOP_SEQUENCE_MESSAGE
        problem = migration_rules.LEGACY_STOP_SEQUENCE.create_problem(span, *message)
        if _STOP_TEST.search(preceding_code):
            return Change.from_problem(code_rules.LOOP_TO_CHANGE, "the test for a call", problem)
        return Change.from_problem(code_rules.REQUEST_TO_CHANGE, "a stop sequence", problem)
    task, label, remedy = _classify_tag(name, preceding_code, ends_calls=ends_calls)
    cause = f"this code handles the legacy tag {tag[0]}"
    return Change.from_problem(
        task, label, code_rules.LEGACY_TAG_IN_CODE.create_problem(span, cause, remedy)
    )


def _classify_tag(name: str, preceding_code: str, *, ends_calls: bool) -> tuple[Rule, str, str]:
    """Return the task, label and remedy for the tag `name` that follows `preceding_code`."""
    if name in dialect.TOOL_NAME:  # It is a part of whichever block was opened last.
        name = (name, *_BLOCK_START.findall(preceding_code))[-1]
    if name in _RESULT_TAGS or name in dialect.RESULT:
        return code_rules.RESULTS_TO_CHANGE, "building results", migration_rules.RESULT_REMEDY
    if name in dialect.DEFINITION:
        remedy = "Pass the tools as dicts in tools=."
        return code_rules.PROMPT_TO_CHANGE, "building definitions", remedy
    if ends_calls and _CONCATENATION.search(preceding_code):
        remedy = "Append the reply's content blocks as they are."
        return code_rules.LOOP_TO_CHANGE, "adding the closing tag", remedy
    if name in _CALL_TAGS and _CONDITION.search(preceding_code):
        remedy = 'Test for stop_reason == "tool_use".'
        return code_rules.LOOP_TO_CHANGE, "the test for a call", remedy
    remedy = "Read block.name, block.input and block.id from the reply's tool_use blocks."
    return code_rules.PARSER_TO_CHANGE, "parsing calls", remedy
