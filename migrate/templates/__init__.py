"""The grammar of template syntax: placeholders, includes, comments and branches.

A prompt file does not identify its template engine, so the syntax of all common engines is matched
at once. Most prompts have none, so `hidden`, which pairs the tags, is imported lazily.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from migrate.findings import Problem
from migrate.findings.catalog import syntax_rules
from migrate.findings.positions import Position
from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily

PLACEHOLDER = compile_lazily(
    r"""\{\{ | \{% | <% | [$\#]\{       # Jinja, Handlebars, ERB, JavaScript, Ruby
      | \{\$[^\W\d][^{}\s"]*\} | \{\d*\}    # Smarty, prompt templates; Python, Rust
      | \{[^\W\d][^{}\s"|,/;\[(!:]*(?:[\[(!:][^{}\s"]*)?\}  # A field, but not `{red|green}`
      | \$[^\W\d] | \\\( | <<\w         # shell and Bedrock, Swift, documentation
      | %s\b | %\(\w+\)s                # printf
    """,
    re.VERBOSE,
)
# A complete placeholder, for use in other patterns.
PLACEHOLDER_SOURCE = (
    r"(?:\{\{\{?[^{}\n]{1,200}\}\}\}?|[$#]?\{[^{}\n\"%#]{0,200}\}|<%[=-][^\n%]{1,200}%>"
    r"|\$[^\W\d][\w.]*\$?|<<\w+>>|\[\[[\w .]+\]\]|%s|%\(\w+\)s|\\\([\w.]+\))"
)
INCLUDE = compile_lazily(
    r"""[{<\[@\#] (?: (?:(?<=\{)[%{]?|(?<=<)[\#%]|(?<=\[)%)[-+~=]?\s{0,9} | (?<=[@\#]) )
    (?: (?:include|extends|render|template|partial|parse|INCLUDE|PROCESS)[\s(] | (?<=[{~])> )""",
    re.VERBOSE,
)
# An attribute that may make an element conditional, unless its value enables the element.
CONDITION_ATTRIBUTE = compile_lazily(
    r"""(?ix) [\s:*-] (?: (?:ng)?(?:if|elif|unless|when|for|(?:for)?each|condition|rendered)\s*=
      | (?<=[:*-])(?:ng)?(?:case|switch\w*|show|hide|repeat|remove|fragment|def|replace
                          |authorize[\w-]*|has-?(?:role|permission)\w*)\s*=
      | (?<=[:-])(?:else|otherwise)\b(?![\w\s-]*["'])
      | (?:enabled?|active)\s*=(?!\s*["']?(?:true|yes|on|1)\b)
      | (?:disabled?|hidden|inactive)\b(?![\w\s-]*["'])(?!\s*=\s*["']?(?:false|no|off|0)\b) )"""
)
# An element of a template engine that has no namespace prefix, in lower case.
CONDITION_ELEMENT = compile_lazily(
    r"(?:cf|tmpl_)?(?:if|else|else_?if|unless|when|otherwise|for-?each|loop)|cfcase|authorizeview"
)
_PLACEHOLDER_NAMES = ("...", "…", "TOOL_NAME", "FUNCTION_NAME")

_LINE_COMMENT = compile_lazily(r"[ \t]*(#+|//+|;+|--|%+|::|(?i:@?rem|dnl)\b)[ \t]*")

_KEYWORDS = (
    "if|ifdef|ifndef|unless|for|foreach|each|list|range|with|while|until|case|switch|choose|when"
    "|macro|def|define|function|capture|isset|auth|can|section"
)
_BRANCH_WORDS = f"{_KEYWORDS}|IF|IFDEF|IFNDEF|UNLESS|FOR|FOREACH"
# Each engine has its own tag delimiters, and only a tag of the same family closes a branch.
_CONTROL = compile_lazily(
    rf"""(?P<code> (?:<%|<\?php|\[%)[-=_+~]? (?P<body>(?:(?![%?][>\]]|<[%?]|\[%).){{0,2000}}) )
    | (?P<mark> \{{\{{[-~]?\s? | %?\{{~?\s? | \[\[ | <!--\s? | <<? | \[(?=/?\#)
             | \#\{{(?=\w+\}}) | [$@\#] | (?<!\S)%\s? )
      (?: (?P<closes> /(?:[\#@]|\w+:)?[^\W\d][\w.-]* | (?:end|END)(?:{_BRANCH_WORDS}|)\b )
        | (?P<opens> (?:[\#@]|\w+:)?(?:{_BRANCH_WORDS})\b
                   | (?<=[{{~ \[])[\#^?][>*]?\s?[^\W\d] | (?<=\#)@\w+(?=\() ) )
    """,
    re.VERBOSE | re.DOTALL,
)
# A leading character class lets `re` skip plain prose and plain tags quickly.
_CONTROL_START = compile_lazily(
    rf"[{{\[$@#%<](?:(?<!<)(?![0-9]|##)|[%?<!]|/?[#@]|/?(?:\w+:|)(?:{_BRANCH_WORDS}|end\w*)\b)"
)
_BRANCH_TAG = compile_lazily(rf"(?i)/(?:[#@]\w+|(?:\w+:)?(?:{_BRANCH_WORDS}))")
_CONDITION = compile_lazily(r"\s+[^\s}|\]]|\((?!\d)")
_CONDITION_AFTER_BRACE = compile_lazily(r"\}[ \t]*\(")
_VARIABLE_CONDITION = compile_lazily(r"\}?[ \t]*\([ \t!(]*\$[!{]*[^\W\d]")
_CODE_CLOSES = compile_lazily(r"(?i)\s*(?:end\w*\b|\}[\s);]*-?\Z)")
_CODE_OPENS = compile_lazily(
    rf"(?is)\s*(?:(?:{_BRANCH_WORDS})\b|(?!\s*(?:\}}|els)).*(?:\bdo\b[^\n]*|\{{\s*(?:\|[^|]*\|)?)[\s-]*\Z)"
)

_SYNTAX_TOKENS = (*"{[$@#%*=\\", "~~", "')")
_TEMPLATE_TAG = compile_lazily(rf"<(?:[?!<]|/?(?:\w+:|)(?:{_BRANCH_WORDS}|end\w*)\b)")

JINJA_DELIMITERS = ("{%", "{#")


class Control(NamedTuple):
    """A template tag that `opens` or closes a branch or loop. Only tags of one `family` pair.

    A tag that `is_unambiguous` cannot be prose, although other tags of its family can.
    """

    family: str
    opens: bool
    start: int
    end: int
    is_unambiguous: bool = False


def is_placeholder_name(name: str) -> bool:
    """Return whether the tool or parameter `name` is a template placeholder."""
    if name.isidentifier():
        return name in _PLACEHOLDER_NAMES
    # Bedrock agents name tools after URL paths, whose braces are part of the name.
    if "::" in name and "/" in name:
        return False
    return "{" in name or name in _PLACEHOLDER_NAMES or bool(PLACEHOLDER.search(name))


def create_template_problem(subject: str, span: Position) -> Problem:
    """Create the problem for the `subject` at `span`, which is rendered at run time."""
    remedy = "Record the finished prompt with `tool-migrate run --record`, and convert that."
    return syntax_rules.TEMPLATE_DEFINITION.create_problem(
        span, f"{subject} is filled in at run time", remedy
    )


def may_have_template_syntax(text: str, ranges: Iterable[Range]) -> bool:
    """Return false if the `ranges` of `text` certainly contain no template syntax."""
    prose = "\n".join([text[start:stop] for start, stop in ranges])
    return any(map(prose.__contains__, _SYNTAX_TOKENS)) or bool(_TEMPLATE_TAG.search(prose))


def has_control(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` contains a control tag or a Jinja comment."""
    block = text[start:end]
    if not any(map(block.__contains__, "{%#@?")):
        return False
    has_comment = "{#" in block and "#}" in block
    return "{%" in block or has_comment or any(iter_controls(text, [(start, end)]))


def is_commented_out(text: str, start: int, end: int) -> bool:
    """Return whether the first and last lines of `text[start:end]` have the same comment prefix."""
    first_prefix = _LINE_COMMENT.match(
        text, max(text.rfind("\n", max(0, start - 200), start) + 1, 0)
    )
    if not first_prefix or not start - 200 < first_prefix.end() <= start:
        return False
    last_line = text.rfind("\n", start, end) + 1
    if not last_line:
        return first_prefix.end() == start
    last_prefix = _LINE_COMMENT.match(text, last_line, end)
    return bool(last_prefix and last_prefix[1] == first_prefix[1])


def has_jinja(text: str) -> bool:
    """Return whether `text` contains the start of a Jinja statement or comment."""
    return any(map(text.__contains__, JINJA_DELIMITERS))


def iter_controls(text: str, prose: Iterable[Range]) -> Iterator[Control]:
    """Yield the control tags in the `prose` ranges of `text`."""
    for position, end in prose:
        while candidate := _CONTROL_START.search(text, position, end):
            tag = _CONTROL.match(text, candidate.start(), end)
            position = tag.end() if tag else candidate.start() + 1
            if tag and (control := _parse_code_tag(tag) if tag["code"] else _parse_named_tag(tag)):
                yield control


def _parse_code_tag(tag: re.Match[str]) -> Control | None:
    body = tag["body"]
    closes, opens = _CODE_CLOSES.match(body), _CODE_OPENS.match(body)
    return Control(tag[0][:2], not closes, *tag.span()) if closes or opens else None


def _parse_named_tag(tag: re.Match[str]) -> Control | None:
    family, word = tag["mark"].rstrip(" \t\n-~"), tag["closes"] or tag["opens"]
    condition = _CONDITION
    if family == "#{":  # Velocity's syntax for `#if` or `#end` inside a word.
        family, condition = "#", _CONDITION_AFTER_BRACE
    if family in ("<", "["):
        # Every element has a closing tag, but only those of a branch are controls.
        if word[0] == "/" and not _BRANCH_TAG.fullmatch(word):
            return None
        if word.lstrip("/") in ("list", "function", "section", "def"):
            return None
        family += word.lstrip("/")[0] if word.lstrip("/")[0] in "#@" else ""
    elif (family, word) == ("{", "end") or (
        word.isalpha() and tag["opens"] and not condition.match(tag.string, tag.end())
    ):
        return None  # A placeholder may be called `end`, `list` or `case`.
    is_unambiguous = family in ("#", "@") and bool(_VARIABLE_CONDITION.match(tag.string, tag.end()))
    return Control(family, not tag["closes"], *tag.span(), is_unambiguous)
