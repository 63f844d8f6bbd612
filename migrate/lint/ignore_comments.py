"""Parsing of suppression comments, such as `# tool-migrate: ignore[prefill]`."""

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

lazy import yaml

from migrate.files.document import Document
from migrate.findings import Problem, Rule
from migrate.findings.catalog import input_rules
from migrate.findings.positions import TextRange
from migrate.lint.selection import list_known_names, suggest_rule_name
from migrate.text.patterns import compile_lazily

_DIRECTIVE = compile_lazily(
    r"(?P<opener><!--|\{#|\{\{!|<%#|/\*|#|//|--|;)[^\w\n]{0,20}"
    r"(?P<directive>tool-migrate:\s*ignore(?P<file>-file)?(?:\[(?P<rules>[\w\s,-]*)\])?)"
)
_BLOCK_OPENERS = ("<!--", "{#", "{{!", "<%#", "/*")
_FENCE = compile_lazily(r"(?m)^[ \t]*(?:```|~~~)")
_JSON_COMMENT_KEY = compile_lazily(r'(?<!\\)"(?://|#)"\s*:\s*"\s*\Z')
_LINE_BREAK = compile_lazily(r"\r\n?|\n")
_ALL_LINES = -1
_ALL_RULES = "*"


class _Candidate(NamedTuple):
    """A directive, its 0-based line index, and the text before and after it on that line."""

    match: re.Match[str]
    line: int
    before: str
    after: str


class IgnoreComments:
    """The suppression comments of `document`, whose file kind is `kind`.

    A comment applies to its line and, if alone there, to the next. `problems` has unknown rule
    names.
    """

    def __init__(self, document: Document, kind: str) -> None:
        self.problems: list[Problem] = []
        self._ignored: set[tuple[int, str]] = set()
        self._line_starts = [0]
        if "tool-migrate:" not in document.text:
            return
        self._line_starts += (match.end() for match in _LINE_BREAK.finditer(document.text))
        is_comment = _make_comment_predicate(document, kind)
        for match in _DIRECTIVE.finditer(document.text):
            if is_comment(candidate := self._create_candidate(match)):
                self._add_comment(candidate)

    @property
    def is_file_ignored(self) -> bool:
        """Whether a comment suppresses all rules, or `migration`, for the file."""
        return any((_ALL_LINES, name) in self._ignored for name in (_ALL_RULES, "migration"))

    def is_suppressed(self, rule: Rule, offsets: list[int]) -> bool:
        """Return whether a comment suppresses `rule` at any of `offsets`."""
        if not self._ignored:
            return False
        lines = (_ALL_LINES, *map(self._find_line_index, offsets))
        names = (_ALL_RULES, rule.name, rule.group.value)
        return any((line, name) in self._ignored for line in lines for name in names)

    def _find_line_index(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) - 1

    def _create_candidate(self, match: re.Match[str]) -> _Candidate:
        text, line = match.string, self._find_line_index(match.start())
        start, end = (*self._line_starts[line : line + 2], len(text))[:2]
        return _Candidate(match, line, text[start : match.start()], text[match.end() : end])

    def _add_comment(self, comment: _Candidate) -> None:
        match, is_alone = comment.match, not comment.before.strip(' \t{"<%')
        lines = [_ALL_LINES] if match["file"] else [comment.line, comment.line + is_alone]
        names = (match["rules"] or "").replace(",", " ").split()
        for name in sorted(set(names) - list_known_names()):
            span, cause = TextRange(*match.span()), f"there is no rule {name!r}"
            self.problems.append(
                input_rules.UNKNOWN_RULE.create_problem(span, cause, suggest_rule_name(name))
            )
        self._ignored.update((line, name) for line in lines for name in names or [_ALL_RULES])


def _make_comment_predicate(document: Document, kind: str) -> Callable[[_Candidate], bool]:
    if is_comment := document.is_comment:
        return lambda candidate: is_comment(candidate.match.start("directive"))
    if document.kind == "data":
        return _make_yaml_predicate(document.text) if kind == "yaml" else _is_json_comment
    fences = [fence.start() for fence in _FENCE.finditer(document.text)]
    return lambda item: bisect_right(fences, item.match.start()) % 2 == 0 and _is_unquoted(item)


def _is_unquoted(candidate: _Candidate) -> bool:
    """Return whether `candidate`, in prose, is a comment and not a quoted example."""
    match, _, before, after = candidate
    if before.count("`") % 2 or before.endswith(('"', "'")):
        return False
    if match["opener"] in _BLOCK_OPENERS or not before.strip():
        return True
    return not match["file"] and not after.strip()


def _is_json_comment(candidate: _Candidate) -> bool:
    """Return whether `candidate` is a `"//": "…"` member, JSON's comment convention."""
    match = candidate.match
    start = max(0, match.start() - 1)
    return bool(_JSON_COMMENT_KEY.match(match.string, start, match.start("directive")))


def _make_yaml_predicate(text: str) -> Callable[[_Candidate], bool]:
    scalars: list[tuple[int, int]] = []  # Alternating start and end (line, column) pairs.
    try:
        for token in yaml.scan(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            start, end = token.start_mark, token.end_mark
            if isinstance(token, yaml.ScalarToken) and start and end:
                # The text of a block scalar begins below its header, which may have a comment.
                is_block = token.style in ("|", ">")
                scalars.append((start.line + 1, 0) if is_block else (start.line, start.column))
                scalars.append((end.line, end.column))
    except yaml.YAMLError:
        return _is_unquoted
    return lambda candidate: bisect_right(scalars, (candidate.line, len(candidate.before))) % 2 == 0
