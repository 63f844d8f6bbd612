"""Find a template's comments, branches and loops, whose text may never reach the model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

lazy from jinja2 import Environment, TemplateSyntaxError

from migrate.templates import (
    JINJA_DELIMITERS,
    Control,
    has_jinja,
    iter_controls,
    may_have_template_syntax,
)
from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily

# A delimiter must precede any shorter delimiter that is its prefix.
_COMMENTS = {
    "<!--/*-->": "<!--*/-->",
    "<!--/* -->": "*/-->",
    "<!--": "-->",
    "{{!--": "--}}",
    "{{~!--": "}}",
    "{{--": "--}}",
    "{{!": "}}",
    "{{/*": "*/",
    "{{- /*": "*/",
    "<#--": "-->",
    "[#--": "--]",
    "<%doc>": "</%doc>",
    "<%": "%>",  # A comment or code. Neither is sent verbatim.
    "[%": "%]",
    "{*": "*}",
    "{!": "!}",
    "#*": "*#",
    "@*": "*@",
    "$!\n": "!$",
    "/*\n": "*/",
    "/* ": "*/",
    "/**": "*/",
    "%%\n": "%%",
    "=begin\n": "\n=end",
    "[//]: # (": ")\n",
}
_COMMENT_START = compile_lazily("|".join(map(re.escape, _COMMENTS)).replace("\\\n", r"(?=\r?\n)"))
_GLOB = compile_lazily(r"(?<=[\w.*])/\*|/\*\*/\*")  # As in `src/*`, which starts no comment.

# A directive on a line of its own, with any prefix: Jinja line statements, AsciiDoc, T4, m4, SSI.
# Prose can resemble an opening directive, so only a closing one with the same prefix confirms it.
_BRANCH_KEYWORD = "(?:if(?:n?def|eval|else)?|unless|for(?:each)?|while|macro)"
_LINE_DIRECTIVE = compile_lazily(
    rf"""(?mx) ^[ \t]* (?P<prefix>[^\w\s]{{0,5}}?) [ \t]?
    (?: (?P<opens>{_BRANCH_KEYWORD})\b
      | (?: (?:end[ ]?|/){_BRANCH_KEYWORD}(?:::\w*)? | (?<=[\#%@][ ])(?:end|fi|\}})
          | (?<![^\n])'\) ) [^\w\n]{{0,9}}$ )"""
)
_CONFLICT_MARKER = compile_lazily(r"(?m)^(?:(?P<opens><{7})|>{7})(?!\S)")

# The start of an expression in single braces, as in MDX or an f-string: a condition or a string.
_BARE_EXPRESSION = compile_lazily(
    r"""\{(?:\s*[!(]*[\w$][^{}"\n]{0,200}(?:&&|\?)[^{}]*|\s*["'`]+\s*)\Z"""
)
_RAZOR = compile_lazily(
    r"@(?:(?:if|for|foreach|while|switch)\s*\([^{}]{0,300}\)\s*"
    r"|(?:section|helper) [^\n{}]{1,80}\s*|)"
    r"\{(?![\w.]*\})"
)
# Families whose tags never occur in prose, so that an unpaired tag is still a control.
_UNAMBIGUOUS_FAMILIES = frozenset({"{{", "<%", "<?", "[%", "%{", "<#", "<@", "[#"})

_TRANSPARENT_STATEMENTS = frozenset(
    {"block", "filter", "autoescape", "with", "trans", "blocktrans", "spaceless", "verbatim"}
)
_BRANCH_STATEMENTS = frozenset({"if", "unless", "for", "case", "macro", "call", "comment"})
_MAX_SYNTAX_ERROR_COUNT = 20
_MAX_EXPRESSION_LENGTH = 20_000


class HiddenRange(NamedTuple):
    """A range that is sent to the model conditionally, or not verbatim."""

    start: int
    end: int
    kind: Literal["comment", "branch"]


def find_hidden_ranges(text: str, prose: Sequence[Range], end: int) -> list[HiddenRange]:
    """Return the comments, branches and loops that start in the `prose` ranges of `text`.

    If the tags are unbalanced, a range extends as far as possible, up to `end`.
    """
    hidden = [
        *_iter_comments(text, prose),
        *_iter_branches(text, iter_controls(text, prose), prose),
        *_iter_branches(text, _iter_line_directives(text, prose), prose),
    ]
    hidden += _iter_open_expressions(text, prose)
    if any(text.find(delimiter, *gap) >= 0 for gap in prose for delimiter in JINJA_DELIMITERS):
        hidden += _iter_jinja_ranges(text[:end], prose[0][0])
    for gap in prose:
        if razor := _RAZOR.search(text, *gap):  # Razor branches end in an ordinary brace.
            hidden.append(HiddenRange(razor.start(), text.rfind("}", 0, end), "branch"))
    return hidden


def could_hide_earlier_text(prose: str, *, has_earlier_statement: bool) -> bool:
    """Return whether `prose` closes a branch it did not open, which may hide preceding text.

    If `has_earlier_statement`, any Jinja delimiter counts, since it activates that statement.
    """
    if has_earlier_statement and has_jinja(prose):
        return True
    text = f" {prose}"
    full_range = [(0, len(text))]
    hidden = (
        find_hidden_ranges(text, full_range, len(text))
        if may_have_template_syntax(text, full_range)
        else []
    )
    return any(hidden_range.start == 0 for hidden_range in hidden)


def _iter_comments(text: str, prose: Sequence[Range]) -> Iterator[HiddenRange]:
    position, missing_closers = 0, set()
    for start, end in prose:
        while opening := _COMMENT_START.search(text, max(position, start), end):
            if _GLOB.match(text, opening.start()):
                position = opening.end()
                continue
            closer = _COMMENTS.get(opening[0]) or _COMMENTS[opening[0] + "\n"]
            close = -1 if closer in missing_closers else text.find(closer, opening.end())
            position = opening.end() if close < 0 else close + len(closer)
            if close < 0:
                missing_closers.add(closer)
            else:
                yield HiddenRange(opening.start(), position, "comment")


def _iter_line_directives(text: str, prose: Sequence[Range]) -> Iterator[Control]:
    for gap in prose:
        for line in _LINE_DIRECTIVE.finditer(text, *gap):
            yield Control(f"line {line['prefix']}", bool(line["opens"]), *line.span())
        for marker in _CONFLICT_MARKER.finditer(text, *gap):
            yield Control("conflict", bool(marker["opens"]), *marker.span(), is_unambiguous=True)


def _iter_open_expressions(text: str, prose: Sequence[Range]) -> Iterator[HiddenRange]:
    """Yield the expressions that span a block, which is then a string that may be unused."""
    for (start, end), (next_start, _) in pairwise(prose):
        for opener, closer in (("${", "}"), ("#{", "}"), ("{{", "}}")):
            opening = text.rfind(opener, start, end)
            if opening >= 0 and text.find(closer, opening, end) < 0:
                closing = text.find(closer, next_start, next_start + _MAX_EXPRESSION_LENGTH)
                yield HiddenRange(opening, closing, "branch")
        if text.endswith("~~", start, end) and text.startswith("~~", next_start):
            yield HiddenRange(end, next_start, "comment")  # Markdown's strikethrough.
        if bare := _BARE_EXPRESSION.match(text, max(start, text.rfind("{", start, end)), end):
            closing = text.find("}", next_start, next_start + _MAX_EXPRESSION_LENGTH)
            yield HiddenRange(bare.start(), closing, "branch")


def _iter_branches(
    text: str, controls: Iterable[Control], prose: Sequence[Range]
) -> Iterator[HiddenRange]:
    first_tags: dict[str, int] = {}
    open_tags: dict[str, list[Control]] = {}
    for control in controls:
        family, end = control.family, control.end
        stack = open_tags.setdefault(family, [])
        if control.opens:
            stack.append(control)
        elif stack:
            yield HiddenRange(stack.pop().start, end, "branch")
        elif family in _UNAMBIGUOUS_FAMILIES:  # It may close any earlier tag of the family.
            if family not in first_tags:
                offsets = (text.find(family, gap[0], min(gap[1], end)) for gap in prose)
                first_tags[family] = next((offset for offset in offsets if offset >= 0), 0)
            yield HiddenRange(first_tags[family], end, "branch")
    for family, stack in open_tags.items():
        if unclosed := next(
            (tag for tag in stack if tag.is_unambiguous or family in _UNAMBIGUOUS_FAMILIES), None
        ):
            yield HiddenRange(unclosed.start, len(text), "branch")


def _iter_jinja_ranges(text: str, start: int) -> Iterator[HiddenRange]:
    """Yield the hidden ranges of Jinja, Django, Liquid, Nunjucks and Twig syntax."""
    open_tags: dict[str, list[int]] = {}
    outside_start = None  # In a child template, text outside all blocks is not rendered.
    block_depth = 0
    for name, begin, end in _iter_jinja_tags(text, start):
        closed = name.removeprefix("end")
        if name == "block" and outside_start is not None and not block_depth:
            yield HiddenRange(outside_start, begin, "comment")
        block_depth += (name == "block") - (name == "endblock")
        if name == "extends" or (name == "endblock" and outside_start is not None):
            outside_start = end
        if name == "#":
            yield HiddenRange(begin, end, "comment")
        elif name == "?":
            yield HiddenRange(begin, end, "branch")
        elif closed == name:
            open_tags.setdefault(name, []).append(begin)
        elif closed not in _TRANSPARENT_STATEMENTS:
            first = open_tags[closed].pop() if open_tags.get(closed) else start
            yield HiddenRange(first, end, "comment" if closed == "comment" else "branch")
    if outside_start is not None and not block_depth:
        yield HiddenRange(outside_start, len(text), "comment")
    for name in _BRANCH_STATEMENTS.intersection(open_tags):
        yield from (HiddenRange(begin, len(text), "branch") for begin in open_tags[name][:1])


def _iter_jinja_tags(text: str, position: int) -> Iterator[tuple[str, int, int]]:
    """Yield each statement's keyword and range: `#` for a comment, `?` for a lexer failure."""
    lex = Environment(keep_trailing_newline=True).lex
    text = text.replace("\r", " ")  # The lexer normalizes line endings, which shifts offsets.
    for _ in range(_MAX_SYNTAX_ERROR_COUNT):
        begin, awaits_keyword = position, False
        try:
            for _, kind, value in lex(text[position:]):
                offset = text.index(value, position)  # The lexer omits whitespace beside a `-`.
                position = offset + len(value)
                if kind.endswith("_begin"):
                    begin, awaits_keyword = offset, kind == "block_begin"
                elif kind == "comment_end":
                    yield "#", begin, position
                elif kind == "name" and awaits_keyword:
                    awaits_keyword = False
                    yield value, begin, position
            return
        except TemplateSyntaxError:  # Another engine's expression, or a brace in the prose.
            position = max(position, begin + 2)
    if "{%" in text[position:] or "#}" in text[position:]:
        yield "?", position, len(text)
