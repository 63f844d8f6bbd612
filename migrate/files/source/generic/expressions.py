"""Evaluates concatenations of string literals without a parser.

The code between two literals is matched against common concatenation idioms. Any other code ends
the string.
"""

import heapq
import re
from collections.abc import Iterator
from typing import NamedTuple

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.source.branches import ConditionalCode
from migrate.files.source.generic.escapes import C, UnreadableStringError
from migrate.files.source.generic.format_strings import decode_format_string
from migrate.files.source.generic.languages import Language
from migrate.files.source.generic.literals import LexResult, decode_literal
from migrate.files.source.string_values import (
    MappedString,
    concatenate_strings,
    dedent_string,
    remove_matches,
    replace_substring,
)
from migrate.legacy import dialect
from migrate.text.patterns import compile_lazily

_MAX_LINK_LENGTH = 400
# A variable or a simple call, which becomes a placeholder.
_VALUE = r"[\w$@&][\w$.\[\]>?-]*(?:\([^()\n]*\)[\w$.]*){0,3}"
_TARGET = r"(?:[\w$.>-]*(?:\.|->))"
_APPEND_LINE = r"(?:[aA]ppend[lL]ine|appendln|[wW]rite[lL]n|WriteLine)\("
_APPEND_TEXT = r"(?:[aA]ppend|push_str|WriteString|[wW]rite|concat)\("
_APPEND_ITEM = r"(?:push|[aA]dd)\("

# The code between two parts of a string: `).append(`, `; prompt +=`, or a list's comma.
_NEXT_CALL = compile_lazily(
    rf"""(?x) \s*\)[\s;]* {_TARGET}? (?: (?P<line>{_APPEND_LINE}) | {_APPEND_TEXT}
    | (?:push|WriteByte|WriteRune)\((?=') )
    \s* (?: '(?P<character>[^'\\]|\\[nt])' | (?P<value>{_VALUE}) | )"""
)
_NEXT_STATEMENT = compile_lazily(r"[ \t]*[;\r\n]\s*[\w$@.]+\s*(?:[+.]=|<<)\s*")
# The variable that the following string is assigned or appended to.
_RECEIVER = compile_lazily(
    rf"""(?x) (?<![\w$]) \$? (\w+)
    (?: (?:\.|->) (?:{_APPEND_LINE}|{_APPEND_TEXT}|{_APPEND_ITEM})
    | (?: :[ ]*[\w&']+ )? \s* (?:[+.:]?=|<<) ) \s* \Z"""
)
_LINE_BREAK = compile_lazily(r"PHP_EOL|Environment\.NewLine|System\.lineSeparator\(\)|(?:os\.)?EOL")
_NEXT_ITEM = compile_lazily(
    rf"\s*,\s*(?:(?P<value>(?:\.\.\.)?{_VALUE})\s*,\s*)?|\s*\)\s*;?\s*{_TARGET}{_APPEND_ITEM}\s*"
)
_AFTER_APPEND_LINE = compile_lazily(rf"{_APPEND_LINE}\s*\Z")

# The code around a list of strings that specifies its separator.
_LIST_START = r"(?:\[|array\(|(?:List\.of|Arrays\.asList)\(|new\s*\w*\[\]\s*\{)?"
_SEPARATOR_FIRST = compile_lazily(r"\b(?:[jJ]oin|implode)\s*\(\s*\Z")
_AFTER_SEPARATOR = compile_lazily(rf"\s*,\s*{_LIST_START}\s*")
_SEPARATOR_METHOD = compile_lazily(r"\.join\(\s*[\[(]\s*")
_SEPARATOR_NEXT = compile_lazily(
    r"\s*,?\s*[\])]\s*(?:\.|\|>\s*Enum\.)(?:join|joined|joinToString|mkString)\b"
    r"\s*\(?\s*(?:separator\s*[:=]\s*)?|\s*,?\s*\)\s*-join\s*"
)
_JOIN_OF_LIST = compile_lazily(r"(?:strings\.Join\(\s*\[\]string|table\.concat\(\s*)\{\s*\Z")
_LIST_THEN_SEPARATOR = compile_lazily(r"\s*,?\s*\}\s*,\s*")
_NO_SEPARATOR = compile_lazily(r"\b(?:concat!|[cC]oncat|paste0)\s*\(\s*\Z")

# The calls before or after a string that transform it.
_DEDENT_FUNCTION = compile_lazily(
    r"\b(?:(?:in|format)doc!|dedent|outdent|stripIndent)\s*[({]?\s*\Z"
)
_DEDENT_METHOD = compile_lazily(r"\s*\.(?:trimIndent|stripIndent|strip_heredoc)\b")
_MARGIN_METHOD = compile_lazily(r"\s*\.(?:stripMargin\b(?!\(.[^)])|trimMargin\(\))")
_REPLACE_CALL = compile_lazily(
    r"(?P<group>\s*\))?(?:\s*\.(?:trim\w*|strip\w*|chomp)(?:\(\))?)*\s*\."
    r"(?P<method>[rR]eplace\w*|g?sub|replacingOccurrences)\(\s*(?:of:\s*)?"
)
_NEXT_ARGUMENT = compile_lazily(
    r"\s*,\s*(?:with:\s*)?(?:(?P<value>\S(?:[^()\n]|\([^()\n]*\)){0,200})\)(?P<rest>.*))?", re.S
)
_DEFINITION_TAG = compile_lazily(rf"<(/?){dialect.NAMESPACE}{dialect.ANY_DEFINITION.pattern}>")


class UnreadableString(NamedTuple):
    """The range of a string that can't be evaluated, and the reason."""

    start: int
    end: int
    reason: str


class ReadableString(NamedTuple):
    """A string, and whether the program uses it only under a condition."""

    string: MappedString
    is_conditional: bool = False


class _Link(NamedTuple):
    """The link between two literals: the `text` inserted, and whether it ends a list item."""

    text: str = ""
    ends_item: bool = False


class ExpressionEvaluator:
    """Evaluates the string expressions of the section that was `lexed`. Literals go by index.

    `code[n]` is the code before literal `n`, without comments. `code[-1]` follows the last literal.
    """

    def __init__(
        self, text: str, language: Language, lexed: LexResult, conditional_code: ConditionalCode
    ) -> None:
        self._text, self._language, self._literals = text, language, lexed.literals
        self._conditional_code = conditional_code
        self.code = list(_iter_code_segments(text, lexed))
        operator = rf"(?:{language.concatenation})"
        # A value may contain a dot, so a further value must follow a plus sign or spaces.
        values = rf"(?P<value>{_VALUE})(?P<more>(?:\s*\+\s*|\s+(?!\+){operator}\s+){_VALUE})*"
        self._concatenation = re.compile(rf"[\s\\]*{operator}[\s\\]*(?:{values}\s*{operator}\s*)?")

    def _is_conditional(self, index: int) -> bool:
        return self._conditional_code.covers(self._literals[index].start)

    def iter_legacy_strings(self) -> Iterator[ReadableString | UnreadableString]:
        """Yield each string expression that contains legacy tags."""
        first = 0
        while first < len(self._literals):
            last = self._find_expression_end(first)
            start, end = self._literals[first].start, self._literals[last].end
            if LEGACY.matches_text(self._text[start:end]):
                try:
                    is_conditional = self._is_conditional(first)
                    yield from (
                        ReadableString(string, is_conditional)
                        for string in self._evaluate_strings(first, last)
                    )
                except UnreadableStringError as error:
                    yield UnreadableString(start, end, str(error))
            first = last + 1

    def decode_literal(self, index: int) -> MappedString:
        return decode_literal(self._text, self._literals[index])

    def is_concatenation(self, code: str) -> bool:
        """Return whether `code` concatenates two literals without inserting a value."""
        operator = self._concatenation.fullmatch(code)
        return bool(operator and not operator["value"]) or self._is_adjacent(code)

    def _is_adjacent(self, code: str) -> bool:
        return self._language.joins_adjacent and not code.strip(" \t\r\n\\")

    def _find_expression_end(self, first: int) -> int:
        """Return the index of the last literal in the string or list that starts at `first`.

        A different target variable ends it, as does the boundary of conditional code.
        """
        last, receiver = first, None
        while self._parse_link(last) and self._is_conditional(last + 1) == self._is_conditional(
            first
        ):
            code = self._get_code_before(last + 1)
            if (next_receiver := _RECEIVER.search(code)) and not self._concatenation.fullmatch(
                code
            ):
                receiver = (
                    receiver or _RECEIVER.search(self._get_code_before(first)) or next_receiver
                )
                if next_receiver[1] != receiver[1]:
                    break
            last += 1
        return last

    def _parse_link(self, index: int) -> _Link | None:
        """Return the link from literal `index` to the next, or `None` if they are unrelated."""
        code = self.code[index + 1]
        if index + 1 == len(self._literals) or len(code) > _MAX_LINK_LENGTH:
            return None
        if not code or self._is_adjacent(code) or _NEXT_STATEMENT.fullmatch(code):
            return _Link()
        if operator := self._concatenation.fullmatch(code):
            return _Link(_format_placeholder(operator))
        if (appended := _parse_append_calls(code)) is not None:
            return _Link("\n" * self._appends_line_break(index) + appended)
        if item := _NEXT_ITEM.fullmatch(code):
            return _Link(_format_placeholder(item), ends_item=True)
        return None

    def _appends_line_break(self, index: int) -> bool:
        """Return whether the call that literal `index` ends appends a line break."""
        while index and self._concatenation.fullmatch(self._get_code_before(index)):
            index -= 1
        return bool(_AFTER_APPEND_LINE.search(self._get_code_before(index)))

    def _get_code_before(self, index: int) -> str:
        return self.code[index][-_MAX_LINK_LENGTH:]

    def _evaluate_strings(self, first: int, last: int) -> list[MappedString]:
        items = self._evaluate_items(first, last)
        separator, end_index = self._find_separator(first, last, items)
        if separator is None and any(map(_ends_inside_definition, items[:-1])):
            if not all(map(_is_tag_boundary, items, items[1:], strict=False)):
                raise UnreadableStringError("the separator that joins its parts is not known")
            separator = "\n"  # A separator between two tags doesn't change the definition.
        if separator is not None:
            return [self._apply_methods(concatenate_strings(items, separator), end_index)]
        items[0] = decode_format_string(
            items[0], self._get_code_before(first), self._get_code_after(first), self._language
        )
        if (call := _REPLACE_CALL.match(self.code[last + 1])) and call["group"]:
            items[-1] = self._apply_methods(items[-1], last)
        return [item for item in items if LEGACY.matches_text(item.text)]

    def _evaluate_items(self, first: int, last: int) -> list[MappedString]:
        """Evaluate literals `first` to `last` as comma-separated items or arguments."""
        items: list[list[MappedString]] = [[]]
        for index in range(first, last + 1):
            value = self.decode_literal(index)
            call = _REPLACE_CALL.match(self._get_code_after(index))
            items[-1].append(value if call and call["group"] else self._apply_methods(value, index))
            link = (index < last and self._parse_link(index)) or _Link()
            inserted = MappedString.from_synthetic_text(link.text, self._literals[index].end)
            if link.ends_item:
                items += [[inserted], []] if link.text else [[]]
            elif link.text:
                items[-1].append(inserted)
        return [concatenate_strings(parts) for parts in items]

    def _find_separator(
        self, first: int, last: int, items: list[MappedString]
    ) -> tuple[str | None, int]:
        """Return the separator that joins `items`, and the index of the last literal read."""
        before, after = self._get_code_before(first), self.code[last + 1]
        has_next_literal = last + 1 < len(self._literals)
        if _NO_SEPARATOR.search(before):
            return "", last
        if _SEPARATOR_FIRST.search(before) and items[1:]:
            return items.pop(0).text, last
        if first and self._is_separator(first - 1):
            return self.decode_literal(first - 1).text, last
        separator_pattern = (
            _LIST_THEN_SEPARATOR if _JOIN_OF_LIST.search(before) else _SEPARATOR_NEXT
        )
        if (
            has_next_literal
            and len(after) < _MAX_LINK_LENGTH
            and separator_pattern.fullmatch(after)
        ):
            return self.decode_literal(last + 1).text, last + 1
        return None, last

    def _is_separator(self, index: int) -> bool:
        """Return whether literal `index` is the separator in `implode(" ", [` or `" ".join([`."""
        after = self._get_code_before(index + 1)
        if _SEPARATOR_FIRST.search(self._get_code_before(index)):
            return bool(_AFTER_SEPARATOR.fullmatch(after))
        return bool(_SEPARATOR_METHOD.fullmatch(after))

    def _get_code_after(self, index: int) -> str:
        return self._literals[index].trailer.strip() or self.code[index + 1]

    def _apply_methods(self, string: MappedString, index: int) -> MappedString:
        """Apply the method calls that follow literal `index` to `string`."""
        code = self._get_code_after(index)
        if _DEDENT_METHOD.match(code) or _DEDENT_FUNCTION.search(self._get_code_before(index)):
            string = dedent_string(string)
        if _MARGIN_METHOD.match(code):
            string = remove_matches(string, r"(?m)^[ \t]*\|")
        while call := _REPLACE_CALL.match(code):
            arguments = self._parse_replace_call(index, code[call.end() :])
            if arguments is None:
                raise UnreadableStringError(f"the arguments of {call['method']}() are not known")
            old, new, index, code = arguments
            if string.text.count(old) * len(new.text) > len(self._text) - len(string.text):
                raise UnreadableStringError(f"{call['method']}() makes it larger than its file")
            count = 1 if call["method"] in self._language.replace_first_methods else -1
            string = replace_substring(string, old, new, count)
        return string

    def _parse_replace_call(
        self, index: int, leading_code: str
    ) -> tuple[str, MappedString, int, str] | None:
        """Return a replace call's two arguments, last literal index and following code."""
        if (
            leading_code
            or self._literals[index].trailer.strip()
            or index + 1 == len(self._literals)
        ):
            return None
        old = self.decode_literal(index + 1).text
        argument = _NEXT_ARGUMENT.fullmatch(self.code[index + 2])
        if not old or not argument:
            return None
        if argument["value"]:
            new = MappedString.from_synthetic_text(
                _format_placeholder(argument), self._literals[index + 1].end
            )
            return old, new, index + 1, argument["rest"]
        if index + 2 == len(self._literals) or not self.code[index + 3].lstrip().startswith(")"):
            return None
        return old, self.decode_literal(index + 2), index + 2, self.code[index + 3].lstrip()[1:]


def _iter_code_segments(text: str, lexed: LexResult) -> Iterator[str]:
    parts, position = [], lexed.extent[0]
    for start, end in heapq.merge(lexed.literals.iter_ranges(), lexed.comments):
        parts.append(text[position:start])
        if lexed.literals.covers(start):
            yield " ".join(parts)
            parts = []
        position = end
    yield " ".join([*parts, text[position : lexed.extent[1]]])


def _parse_append_calls(code: str) -> str | None:
    """Return the text that the builder calls in `code` append, or `None` for other code."""
    parts: list[str] = []
    position = 0
    while call := _NEXT_CALL.match(code, position):
        position = call.end()
        if position == len(code):
            return None if call["value"] or call["character"] else "".join(parts)
        character = call["character"] or ""
        parts.append(
            C.decode(character) if character[1:] else character or _format_placeholder(call)
        )
        parts.append("\n" if call["line"] else "")
    return None


def _format_placeholder(link: re.Match[str]) -> str:
    value = link.groupdict().get("value")
    if value and _LINE_BREAK.fullmatch(value) and not link.groupdict().get("more"):
        return "\n"
    name = (value or "").lstrip("$@&.")
    return f"{{{'value' if ' ' in name else name}}}" if value else ""


def _ends_inside_definition(string: MappedString) -> bool:
    slashes = _DEFINITION_TAG.findall(string.text)
    return bool(slashes) and not slashes[-1]


def _is_tag_boundary(first: MappedString, second: MappedString) -> bool:
    """Return whether `first` ends with a tag or `second` starts with one."""
    return first.text.rstrip()[-1:] in ">" or second.text.lstrip()[:1] in "<"
