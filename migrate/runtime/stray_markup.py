"""Find call markup that the scanner cannot parse, in malformed calls and in native input."""

import re
from collections.abc import Iterator

from migrate.findings import Problem, quote
from migrate.findings.catalog import reply_rules
from migrate.findings.positions import DataPath, JsonPath
from migrate.json_values.values import collect_strings, iter_strings_with_paths
from migrate.legacy import dialect
from migrate.legacy.values.signatures import Signature, Signatures
from migrate.model import Json
from migrate.text.edits import Range
from migrate.text.patterns import compile_lazily

# A malformed tag may have another character instead of the colon after its namespace.
_PREFIX = r"(?:[a-z]\w{0,40}[:_-])?"
_CALL, _ARGUMENT = dialect.CALL.name, dialect.ARGUMENT.name
_BLOCK = f"(?:{dialect.CALLS.name}|{dialect.RESULTS.name})"
_OPEN, _CLOSE = rf"(?:<|&lt;)?\b{_PREFIX}", rf"(?:<|&lt;)/{_PREFIX}"
_END = r"(?:>|&gt;)"
_NAME = r"""\s{1,9}name\s?=\s?\\?["']?(?P<%s>[\w.:-]{1,128})\\?["']?\s?"""

_CALL_STEM = compile_lazily(rf"(?i){_CALL}|{_ARGUMENT}|tool[_-]|function[_-]")
_FRAGMENT = compile_lazily(
    rf"""(?ix) {_OPEN}{_CALL}{_NAME % "tool"}{_END}?
    | {_OPEN}{dialect.TOOL_NAME.name}{_END}\s*(?P<element_tool>[\w.:-]+)\s*{_CLOSE}
    | (?P<argument>{_OPEN}{_ARGUMENT}{_NAME % "argument_name"}{_END})
    | (?P<tail>{_CLOSE}{_ARGUMENT}s?{_END}\s*{_CLOSE}(?:{_CALL}|{_BLOCK}){_END}?
      | {_CLOSE}{_CALL}{_END}\s*{_CLOSE}{_BLOCK}{_END}?)"""
)
_NEXT_ARGUMENT = compile_lazily(rf"(?i)\s*{_OPEN}{_ARGUMENT}\s+name\b")
_LINE_START = compile_lazily(r"(?m)^\Z")
_TAG = compile_lazily(r"<(?P<slash>/?)(?P<name>[\w.:-]+)(?P<attributes>\s[^<>]*)?(?<!/)>")
_FORMAT_TAG = compile_lazily(
    rf"(?i){_PREFIX}(?:(?P<block>{_BLOCK})|(?P<call>{_CALL})|{_ARGUMENT}s?)"
)
_NAME_ATTRIBUTE = compile_lazily(_NAME % "name")


def may_contain_call(text: str) -> bool:
    """Return false if `text` has no token that a call, even a malformed one, would contain."""
    return ("<" in text or ">" in text or "&lt;" in text) and bool(_CALL_STEM.search(text))


def find_malformed_call(text: str, prose: Range, signatures: Signatures) -> Range | None:
    """Return the range from the first to the last call fragment in the `prose` range of `text`."""
    matches = _FRAGMENT.finditer(text, *prose)
    fragments = [match for match in matches if _is_call_fragment(match, signatures)]
    return (fragments[0].start(), fragments[-1].end()) if fragments else None


def _is_call_fragment(fragment: re.Match[str], signatures: Signatures) -> bool:
    """Distinguish part of a call from other XML, such as BPEL, with the same tag names."""
    text, (start, end) = fragment.string, fragment.span()
    # In an XML document, these elements are indented under a parent or have more attributes.
    is_line_start = _LINE_START.search(text, max(0, start - 1), start)
    if tool_name := fragment["tool"] or fragment["element_tool"]:
        is_bare_tag = fragment["tool"] and (fragment[0].endswith(">") or text.startswith("/>", end))
        is_call = (is_line_start and is_bare_tag) or _NEXT_ARGUMENT.match(text, end)
        return bool(is_call or signatures(tool_name))
    return bool(fragment["tail"] or is_line_start)


def find_markup_in_input(
    tool_name: str, arguments: Json, path: JsonPath, signatures: Signatures
) -> Iterator[Problem]:
    """Yield a warning for each string in the `arguments` at `path` that contains call markup."""
    if not isinstance(arguments, dict):
        return
    if not any("<" in text for text in (*collect_strings(arguments), *map(str, arguments))):
        return
    signature = signatures(tool_name)
    keys = (((key,), str(key)) for key in arguments)
    for value_path, text in (*keys, *iter_strings_with_paths(arguments)):
        argument_name = str(value_path[0])
        if tag := _find_stray_tag(text, argument_name, signature):
            cause = (
                f"the argument {quote(argument_name)} of this tool_use block contains the call "
                f"markup {quote(tag)}, so its value may be wrong and other arguments missing"
            )
            remedy = "Unless the markup is intended, answer with an error so the model calls again."
            yield reply_rules.LEAK_RULES["warning"].create_problem(
                DataPath((*path, *value_path)), cause, remedy
            )


def _find_stray_tag(text: str, argument_name: str, signature: Signature | None) -> str | None:
    """Return the first tag in `text` that belongs to a call, and not to an XML document."""
    open_tags: dict[str, list[str]] = {}
    for tag in _TAG.finditer(text):
        name, format_tag = tag["name"], _FORMAT_TAG.fullmatch(tag["name"])
        if not format_tag and name != argument_name:
            continue
        if tag["slash"]:
            if not open_tags.get(name):
                return tag[0]
            open_tags[name].pop()
            continue
        open_tags.setdefault(name, []).append(tag[0])
        if not format_tag:
            continue
        name_attribute = _NAME_ATTRIBUTE.fullmatch(tag["attributes"] or "")
        is_declared = name_attribute and signature and name_attribute["name"] in signature.names
        is_call = format_tag["call"] and _NEXT_ARGUMENT.match(text, tag.end())
        if format_tag["block"] or is_call or is_declared:
            return tag[0]
    unclosed = (tag for name, tags in open_tags.items() if name != argument_name for tag in tags)
    return next(filter(_NAME_ATTRIBUTE.search, unclosed), None)
