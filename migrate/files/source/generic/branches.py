"""Token-based control flow analysis, for languages that have no parser here.

Brackets and block keywords give the nesting. A statement is conditional from its first control
keyword or conditional operator to its end, including nested blocks. Where the end of a statement is
ambiguous, the statement continues.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from migrate.files.source.branches import (
    APPEND_METHODS,
    INSPECTING_FUNCTIONS,
    JOINING_FUNCTIONS,
    ControlFlow,
    UseKind,
)
from migrate.files.source.generic.grammars import Grammar, get_grammar
from migrate.files.source.generic.languages import Language
from migrate.files.source.generic.literals import LexResult
from migrate.legacy.classify.disabling_flags import is_disabling_flag
from migrate.text.edits import Range, find_gaps
from migrate.text.patterns import compile_lazily

_TOKEN = compile_lazily(
    r"(?P<line>\n[ \t]*)|(?P<script_tag><\?php|(?<=\s)\?>)|[$@]?(?P<word>[^\W\d]\w*)|\d\w*"
    r"|(?:&&|\|\||\?\?|[+.:<>=!])=+|<-|&&|\|\||\?\?|\?\.|(?<=\s)\?:|::|<<|<>|[-=|]>|\.{2,3}|//|\S"
)
_INTERPOLATION = compile_lazily(r"\{[^{}\n]{1,200}\}|\\\([^()\n]{1,200}\)|\$\w+")
_WORD = compile_lazily(r"[^\W\d]\w*")
_CONDITIONAL_EXPRESSION = compile_lazily(r"\?[^.]|&&|\|\||\b(?:if|unless)\b")
_DIRECTIVE = compile_lazily(
    r"(?m)^[ \t]*#[ \t]*(?:(?P<guard>ifndef\s+(\w+)\s+#\s*define\s+\2\b)|(?P<opening>if)|endif)"
)
_ENTRY_POINT_TEST = compile_lazily(
    r"if\W{1,3}(?:__name__|__FILE__|\$0|\$?PROGRAM_NAME|require\.main|import\.meta\.main)\b"
    r"\s*(?:[):{]|==)"
)
_LOOKUP = compile_lazily(r"[$@]?\w+(?:\[|\.(?:get|fetch|getOrDefault)\()\s*[$@]?[^\W\d]")
_METHOD_CALL = compile_lazily(r"[$@]?\w+\s*(?:\.|->)(\w+)")
_MEMBER = compile_lazily(
    r"""["']?(?P<key>\w+)["']?\s*(?::|=>|(?P<equals>=))\s*(?P<value>["']?\w+)"""
)
_SQL_EXISTENCE_TEST = compile_lazily(r"(?i)if\s+(?:not\s+)?exists\s+\w")

_STRING = '"'
_CLOSING_BRACKETS = {")": "(", "]": "[", "}": "{"}
_ASSIGNMENTS = frozenset({"=", ":=", "<-"})
_APPEND_OPERATORS = frozenset({"+=", ".=", "<<"})
_WRITING_OPERATORS = _ASSIGNMENTS | _APPEND_OPERATORS
_JOINING_OPERATORS = frozenset({"+", ".", "..", "<>", "*", "&&", "||", "??", "?:", "?", "|>"})
_BEFORE_OPERAND = _JOINING_OPERATORS | _ASSIGNMENTS | {"return", "else", "then", "...", "=>", "->"}
_CONTINUES_AFTER = _JOINING_OPERATORS | _ASSIGNMENTS | _APPEND_OPERATORS | {":", ",", "\\", "=>"}
_CONTINUES_AFTER |= {"->", "and", "or"}
_CONTINUES_BEFORE = _JOINING_OPERATORS | {":", "{", "?.", "else", "catch", "do", "then"}
_LOOP_METHODS = frozenset({"foreach", "each", "each_with_index", "map", "flatmap", "times"})
_BRANCH_METHODS = frozenset({"catch", "ifpresent", "orelse", "then_some", "unwrap_or"})
_RECEIVER_FILTER_METHODS = frozenset({"takeif", "takeunless"})
_FUNCTION_KEYWORDS = frozenset({"def", "defp", "sub", "func", "function", "fn", "fun"})
_HEADER_WORDS = frozenset({"if", "elseif", "for", "foreach", "while", "switch", "catch"})
_DECLARATIONS = frozenset({"const", "let", "var", "val", "static", "mut", "final"})


class _Token(NamedTuple):
    """A code token. `indent` is that of its line, and a word's `text` has no sigil."""

    text: str
    start: int
    is_word: bool = False
    starts_line: bool = False
    indent: int = 0


@dataclass(slots=True)
class _Statement:
    """Scan state of a statement. A `*_start` offset is `None` until that part is seen."""

    start: int
    indent: int
    first_word: str
    branch_start: int | None = None
    region_start: int | None = None
    operator_start: int | None = None
    question_start: int | None = None
    value_start: int | None = None
    name: str = ""  # The variable that it assigns to, or the function that it defines.
    has_keyword: bool = False
    awaits_block: bool = False
    awaits_body: bool = False
    has_return: bool = False


@dataclass(slots=True)
class _Block:
    """An open block. `call_name` precedes `opening`; `guard_start` follows an early return."""

    opening: str
    call_name: str = ""
    function_name: str = ""
    indent: int = 0
    start: int = 0
    statement: _Statement | None = None
    guard_start: int | None = None
    is_header: bool = False
    is_disabled: bool = False


def read_control_flow(text: str, language: Language, lexed: LexResult) -> ControlFlow:
    """Return the control flow of the section of the program `text` that was `lexed`."""
    end = lexed.extent[1]
    reader = _FlowReader(text, get_grammar(language.names.split()[0]))
    boundary = _Token("", end, starts_line=True)
    previous = boundary
    for token, following in pairwise(chain(_tokenize(text, lexed), [boundary])):
        reader.read_token(previous, token, following)
        previous = token
    reader.close_all_blocks(end)
    reader.flow.branches += _find_preprocessor_branches(text, lexed)
    _add_interpolated_uses(reader.flow, text, lexed)
    return reader.flow


def _tokenize(text: str, lexed: LexResult) -> Iterator[_Token]:
    """Yield the code's tokens, with one token for each string and none for a comment."""
    skipped = heapq.merge(lexed.literals.iter_ranges(), lexed.comments, lexed.regexes)
    starts_line, indent, literal_index = True, 0, 0
    for start, end in find_gaps(skipped, *lexed.extent):
        code_ranges = [(start, end)]
        literal = lexed.literals[literal_index] if literal_index < len(lexed.literals) else None
        if literal and literal.start == end:
            literal_index += 1
            trailer_end = literal.body[0]
            code_ranges += [(end, end), (trailer_end - len(literal.trailer), trailer_end - 1)]
        if start and text[start - 1] == "\n":  # A line comment may include its line break.
            starts_line, indent = True, len(text[start:end]) - len(text[start:end].lstrip(" \t"))
        for index, code_range in enumerate(code_ranges):
            if index == 1:
                yield _Token(_STRING, end, starts_line=starts_line, indent=indent)
                starts_line = False
            for match in _TOKEN.finditer(text, *code_range):
                if match["line"]:
                    starts_line, indent = True, len(match[0]) - 1
                    continue
                word = match["word"]
                symbol = ";" if match["script_tag"] else match[0]
                yield _Token(word or symbol, match.start(), bool(word), starts_line, indent)
                starts_line = False


def _find_preprocessor_branches(text: str, lexed: LexResult) -> Iterator[Range]:
    """Yield the range of each `#if` and its `#endif`. An include guard is no branch."""
    openings = []
    for directive in _DIRECTIVE.finditer(text, *lexed.extent):
        if lexed.literals.covers(directive.end()):
            continue
        if directive["guard"] or directive["opening"]:
            openings.append(directive)
        elif openings and (opening := openings.pop())["opening"]:
            yield opening.start(), directive.end()


def _add_interpolated_uses(flow: ControlFlow, text: str, lexed: LexResult) -> None:
    for literal in lexed.literals.iter_ranges():
        for expression in _INTERPOLATION.finditer(text, *literal):
            if _CONDITIONAL_EXPRESSION.search(expression[0]):
                flow.branches.append(expression.span())
            for name in _WORD.findall(expression[0]):
                flow.uses[name].append((expression.start(), UseKind.OPERAND))


def _is_in_module_exports(blocks: list[_Block]) -> bool:
    """Return whether the innermost of `blocks` is the object in `module.exports = {…}`."""
    outer = blocks[0].statement if len(blocks) == 2 else None
    return bool(outer and outer.name == "exports" and blocks[1].call_name == "=")


def _get_min_offset(offset: int, other_offset: int | None) -> int:
    return offset if other_offset is None else min(offset, other_offset)


class _FlowReader:
    def __init__(self, text: str, grammar: Grammar) -> None:
        self.flow = ControlFlow()
        self._text, self._grammar = text, grammar
        self._branch_marker = re.compile(grammar.branch_marker)
        self._blocks = [_Block("")]
        self._open_counts: Counter[str] = Counter()

    def read_token(self, previous: _Token, token: _Token, following: _Token) -> None:
        word = self._get_keyword(previous, token, following)
        if token.text in _CLOSING_BRACKETS:
            self._close_bracket(token)
            return
        if self._starts_statement(previous, token, word):
            self._end_statement(token.start)
        block = self._blocks[-1]
        if word in self._grammar.closing_words and block.opening.isalpha():
            self._close_block(token.start)
            return
        statement = block.statement = block.statement or _Statement(token.start, token.indent, word)
        statement.awaits_body = False
        if self._branch_marker.match(self._text, token.start):
            statement.branch_start = _get_min_offset(token.start, statement.branch_start)
        if statement.start == token.start and (member := _MEMBER.match(self._text, token.start)):
            is_member = (
                block.opening == "(" if member["equals"] else block.opening in ("{", "[", "(")
            )
            block.is_disabled |= is_member and is_disabling_flag(member["key"], member["value"])
        if token.is_word:
            self._read_word(statement, word, previous, token, following)
        else:
            self._read_symbol(statement, previous, token, following)

    def close_all_blocks(self, end: int) -> None:
        while self._blocks:
            self._close_block(end)

    def _get_keyword(self, previous: _Token, token: _Token, following: _Token) -> str:
        """Return the word of `token`, or "" where it is a member, a key, a symbol or a variable."""
        if not token.is_word or self._text[token.start] in "$#":
            return ""
        previous_character = self._text[token.start - 1] if token.start else ""
        if previous_character in (".", ":") or (
            previous_character == ">" and previous.text == "->"
        ):
            return ""
        word = token.text.lower() if self._grammar.ignores_case else token.text
        is_key = following.text in (":", "=") and word not in ("else", "try", "except")
        is_sql_suffix = self._grammar.ignores_case and (
            (previous.text.lower() == "end" and not token.starts_line)
            or _SQL_EXISTENCE_TEST.match(self._text, token.start)
        )
        return "" if is_key or is_sql_suffix else word

    def _starts_statement(self, previous: _Token, token: _Token, word: str) -> bool:
        block = self._blocks[-1]
        statement = block.statement
        if statement is None or block.opening in ("(", "[") or statement.awaits_body:
            return False
        if previous.text in _CONTINUES_AFTER or token.text in _CONTINUES_BEFORE:
            return False
        if token.starts_line:
            return not (statement.has_keyword and token.indent > statement.indent)
        is_postfix = word in self._grammar.postfix_words
        is_after_block = previous.text == "}" and token.is_word and not is_postfix
        return is_after_block and statement.has_keyword and not self._grammar.opening_words

    def _read_word(
        self, statement: _Statement, word: str, previous: _Token, token: _Token, following: _Token
    ) -> None:
        grammar, method = self._grammar, token.text.lower() if previous.text in (".", "?.") else ""
        is_postfix = (
            word in grammar.postfix_words
            and statement.start < token.start
            and previous.text not in _CONTINUES_AFTER | {"else", "}" * statement.has_keyword}
        )
        # Ruby's `while x do` has two opening words for one block.
        is_redundant = (
            word == "do"
            and self._blocks[-1].opening in ("while", "until", "for")
            and statement.indent == self._blocks[-1].indent
        )
        if word in grammar.branch_words or word in grammar.region_words:
            self._add_control_keyword(statement, word, token, is_postfix=is_postfix)
        elif word in grammar.logical_operators or method in _BRANCH_METHODS:
            statement.operator_start = statement.operator_start or token.start
        elif method in _RECEIVER_FILTER_METHODS:
            statement.operator_start = statement.start
        elif method in _LOOP_METHODS:
            statement.region_start = statement.region_start or token.start
        elif word == "return":
            statement.has_return = True
            statement.name, statement.value_start = self._blocks[-1].function_name, token.start
        elif word not in grammar.opening_words:
            self._read_name(statement, previous, token, following)
        if word in grammar.opening_words and not (is_postfix or is_redundant):
            self._open_block(word, statement)

    def _add_control_keyword(
        self, statement: _Statement, word: str, token: _Token, *, is_postfix: bool
    ) -> None:
        if _ENTRY_POINT_TEST.match(self._text, token.start) or statement.first_word == "impl":
            return
        start = statement.start if is_postfix else token.start
        statement.has_keyword = True
        statement.awaits_block = self._grammar.has_header_clauses
        statement.awaits_body = word == "else" and not self._grammar.opening_words
        if word == "rescue" and not is_postfix:
            self._blocks[-1].guard_start = self._blocks[-1].guard_start or start
        if word in self._grammar.branch_words:
            statement.branch_start = _get_min_offset(start, statement.branch_start)
        else:
            statement.region_start = _get_min_offset(start, statement.region_start)

    def _read_name(
        self, statement: _Statement, previous: _Token, token: _Token, following: _Token
    ) -> None:
        """Record the name in `token` as the one that `statement` defines, or as a use."""
        block = self._blocks[-1]
        if statement.value_start is None:
            is_function = previous.text in _FUNCTION_KEYWORDS or (
                following.text == "("
                and previous.is_word
                and not statement.has_keyword
                and not token.starts_line
                and previous.text not in ("new", "await")
            )
            is_declared = previous.text in _DECLARATIONS and following.text == ":"
            is_target = following.text in _WRITING_OPERATORS and not statement.name
            if is_function or is_declared or is_target:
                statement.name = token.text
                if previous.text == block.opening:
                    block.function_name = token.text
                return
        is_export = block.call_name == "export" or _is_in_module_exports(self._blocks)
        if is_export or block.call_name in INSPECTING_FUNCTIONS:
            return
        self._add_use(statement, previous, token, following)

    def _add_use(
        self, statement: _Statement, previous: _Token, token: _Token, following: _Token
    ) -> None:
        block, method_call = self._blocks[-1], _METHOD_CALL.match(self._text, token.start)
        if method_call and method_call[1].lower() in APPEND_METHODS:
            kind = UseKind.OTHER  # The argument may be conditional, but not the receiver.
        elif _LOOKUP.match(self._text, token.start):
            kind = UseKind.OPERAND
            self.flow.branches.append((token.start, token.start + 1))
        elif previous.text in _APPEND_OPERATORS or block.call_name in APPEND_METHODS:
            kind = UseKind.APPEND
        elif previous.text in _BEFORE_OPERAND or following.text in _JOINING_OPERATORS - {"."}:
            kind = UseKind.OPERAND
        else:
            is_item = (
                block.opening == "["
                or block.call_name in JOINING_FUNCTIONS
                or statement.operator_start is not None
            )
            kind = UseKind.OPERAND if is_item else UseKind.OTHER
        self.flow.uses[token.text].append((token.start, kind))

    def _read_symbol(
        self, statement: _Statement, previous: _Token, token: _Token, following: _Token
    ) -> None:
        symbol, block = token.text, self._blocks[-1]
        if symbol in ("(", "[", "{"):
            is_header = symbol == "(" and statement.has_keyword and previous.text in _HEADER_WORDS
            statement.awaits_block &= symbol != "{"
            self._open_block(symbol, statement, previous.text.lower())
            is_attribute = symbol == "[" and previous.text == "#"
            self._blocks[-1].is_header = is_header or is_attribute
            self._blocks[-1].start = token.start
        elif symbol == ";" and not statement.awaits_block:
            if following.text not in ("do", "then"):
                self._end_statement(token.start)
        elif symbol == ",":
            is_list = block.opening in ("(", "[") and not self._grammar.opening_words
            if is_list or not (statement.has_keyword or block.opening.isalpha()):
                self._end_statement(token.start)
        else:
            self._read_operator(statement, previous, token)

    def _read_operator(self, statement: _Statement, previous: _Token, token: _Token) -> None:
        symbol = token.text
        if symbol in _WRITING_OPERATORS and statement.value_start is None:
            statement.value_start = token.start
        elif symbol == "?":
            statement.question_start = statement.question_start or token.start
        elif symbol == ":" and statement.question_start not in (None, previous.start):
            statement.operator_start = statement.operator_start or statement.question_start
        elif symbol in self._grammar.logical_operators and previous.text not in ("(", "=", ","):
            statement.operator_start = statement.operator_start or token.start
        is_after_header = symbol == ":" and previous.text == ")" and not statement.question_start
        if is_after_header and f"end{statement.first_word}" in self._grammar.closing_words:
            self._open_block(statement.first_word, statement)  # PHP's `if (…): … endif;`

    def _open_block(self, opening: str, statement: _Statement, call_name: str = "") -> None:
        is_function = opening == "{" and statement.name and not statement.has_keyword
        function_name = statement.name if is_function else self._blocks[-1].function_name
        self._blocks.append(_Block(opening, call_name, function_name, statement.indent))
        self._open_counts[opening] += 1

    def _close_bracket(self, token: _Token) -> None:
        """Close the innermost block of this bracket. A pattern of a shell's `case` has none."""
        opening = _CLOSING_BRACKETS[token.text]
        if (
            opening == "("
            and self._blocks[-1].opening == "case"
            and "esac" in self._grammar.closing_words
        ):
            return
        while self._open_counts[opening] and self._close_block(token.start) != opening:
            pass

    def _close_block(self, end: int) -> str:
        """Close the innermost block at the offset `end`, and return its opening."""
        has_return = self._end_statement(end)
        block = self._blocks.pop()
        self._open_counts[block.opening] -= 1
        if block.is_disabled:
            self.flow.branches.append((block.start, end))
        if block.guard_start is not None:
            self.flow.regions.append((block.guard_start, end))
        if self._blocks and (outer := self._blocks[-1].statement):
            outer.awaits_body = block.is_header and not self._grammar.postfix_words
            if outer.has_keyword and (has_return or block.guard_start is not None):
                outer.has_return = True
        return block.opening

    def _end_statement(self, end: int) -> bool:
        """End the current statement at the offset `end`. Return whether it has a `return`."""
        block = self._blocks[-1]
        statement, block.statement = block.statement, None
        if statement is None:
            return False
        starts = (statement.branch_start, statement.operator_start)
        self.flow.branches += ((start, end) for start in starts if start is not None)
        if statement.region_start is not None:
            self.flow.regions.append((statement.region_start, end))
        if statement.name and statement.value_start is not None:
            self.flow.values[statement.name].append((statement.value_start, end))
        if statement.has_return and block.guard_start is None:
            block.guard_start = end
        return statement.has_return
