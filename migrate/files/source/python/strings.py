"""Static evaluation of Python string expressions."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.source.python.program import Program
from migrate.files.source.python.syntax import iter_strings_and_comments
from migrate.files.source.string_values import (
    MappedString,
    Splice,
    apply_splices,
    concatenate_strings,
    dedent_string,
    replace_substring,
    strip_whitespace,
)
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import ESCAPE, SourceMap, build_whitespace_locator, unescape

_BRACES = compile_lazily(r"\{\{|\}\}")
_BRACES_AND_ESCAPES = compile_lazily(f"{_BRACES.pattern}|{ESCAPE.pattern}", re.DOTALL)
_FORMAT_FIELD = compile_lazily(r"(?P<doubled>\{\{|\}\})|\{(?P<key>[^{}]*)\}")
_PERCENT_FIELD = compile_lazily(
    r"(?P<doubled>%%)|%(?:\((?P<key>\w+)\))?(?P<style>[-#+ .\d]*[a-zA-Z])"
)
_MAX_NESTING = 40
# Variables and replacements can expand a program exponentially. Past this size, they are unknown.
_GROWTH_FACTOR, _GROWTH_ALLOWANCE = 10, 1_000_000


def _clean_docstring(string: MappedString) -> MappedString:
    first_line_end = string.text.find("\n") + 1
    rest = dedent_string(string.slice(first_line_end, len(string.text))._replace(unknowns=()))
    return strip_whitespace(concatenate_strings([string.slice(0, first_line_end), rest]))


_STRING_FUNCTIONS: dict[str, Callable[[MappedString], MappedString]] = {
    "dedent": dedent_string,
    "cleandoc": _clean_docstring,
}
_STRING_METHODS: dict[str, Callable[[MappedString], MappedString]] = {
    "lower": lambda string: string._replace(text=string.text.lower()),
    "upper": lambda string: string._replace(text=string.text.upper()),
    "strip": strip_whitespace,
    "lstrip": partial(strip_whitespace, right=False),
    "rstrip": partial(strip_whitespace, left=False),
}
STRING_CALL_NAMES = frozenset({*_STRING_FUNCTIONS, *_STRING_METHODS, "join", "replace", "format"})


class StringEvaluator:
    """Evaluates string expressions, with a placeholder for each run-time value.

    With `inlines_prompts`, every variable with a known value is inlined. Otherwise one that
    contains legacy tags stays a placeholder, since it is read at its assignment, unless
    `.replace()`, `.format()`, `%` or `.join()` rewrites it. `rewritten_uses` has those uses.
    """

    def __init__(self, program: Program, *, inlines_prompts: bool) -> None:
        self._program, self._inlines_prompts = program, inlines_prompts
        self._rewriter = self if inlines_prompts else StringEvaluator(program, inlines_prompts=True)
        self._inlined_uses: set[ast.Name] = set()
        self._values: dict[ast.expr, MappedString | None] = {}
        self._budget = _GROWTH_FACTOR * len(program.code) + _GROWTH_ALLOWANCE
        self._nesting = 0

    @property
    def rewritten_uses(self) -> set[ast.Name]:
        return self._rewriter._inlined_uses

    def evaluate(self, node: ast.expr) -> MappedString | None:
        """Return the value of `node`, or `None` if it is not known to be a string."""
        if self._nesting > _MAX_NESTING:
            return None
        self._nesting += 1
        try:
            return self._evaluate(node)
        finally:
            self._nesting -= 1

    def evaluate_text(self, node: ast.expr) -> str | None:
        """Return the text of `node`, or `None` unless it is fully known."""
        string = self.evaluate(node)
        return string.text if string and not string.unknowns else None

    def evaluate_or_placeholder(self, node: ast.expr) -> MappedString:
        """Return `node` as it would be interpolated, or a placeholder if it is unknown."""
        return self._format_value(node) or self._create_placeholder(node)

    def _evaluate(self, node: ast.expr) -> MappedString | None:
        match node:
            case ast.Constant(value=str(text)):
                return self._map_literal(node, text)
            case ast.Constant(value=bytes(data)):
                return self._map_literal(node, data.decode(errors="replace"))
            case ast.JoinedStr():
                return self._evaluate_f_string(node)
            case ast.Name():
                return self._evaluate_name(node)
            case ast.BinOp(op=ast.Add()):
                return self._concatenate_nodes(list(self._iter_operands(node)), "")
            case ast.BinOp(op=ast.Mod()):
                return self._rewriter._evaluate_percent(node)
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[inner]) if (
                name in _STRING_FUNCTIONS
            ):
                string = self.evaluate(inner)
                return string and _STRING_FUNCTIONS[name](string)
            case ast.Call(func=ast.Attribute(value=receiver, attr=method)):
                return self._evaluate_method(node, receiver, method)
        return None

    def _evaluate_method(
        self, call: ast.Call, receiver: ast.expr, method: str
    ) -> MappedString | None:
        if method in _STRING_METHODS and not call.args:
            string = self.evaluate(receiver)
            return string and _STRING_METHODS[method](string)
        if method == "join" and len(call.args) == 1:
            evaluator = self._rewriter if isinstance(call.args[0], ast.Name) else self
            return evaluator._evaluate_join(receiver, call.args[0])
        if method == "replace" and len(call.args) > 1:
            return self._rewriter._evaluate_replace(call, receiver)
        return self._rewriter._evaluate_format(call, receiver) if method == "format" else None

    def _consume_budget(self, size: int) -> bool:
        self._budget -= size
        return self._budget >= 0

    def _evaluate_name(self, use: ast.Name) -> MappedString | None:
        value = self._program.names.resolve_value(use)
        if value is None:
            return None
        if value not in self._values:
            string = self.evaluate(value)
            is_read_elsewhere = string and not self._inlines_prompts and _may_contain_tags(string)
            self._values[value] = None if is_read_elsewhere else string
        string = self._values[value]
        if string is None or not self._consume_budget(len(string.text) + len(string.unknowns)):
            return None
        self._inlined_uses.add(use)
        return string

    def _iter_operands(self, node: ast.expr) -> Iterator[ast.expr]:
        """Yield the operands of the concatenation `node`, flattening `+=` chains iteratively."""
        pending = [node]
        while pending:
            node = pending.pop()
            value: ast.expr | None = node
            if isinstance(node, ast.Name) and self._inlines_prompts and self._consume_budget(10):
                value = self._program.names.resolve_value(node)
            if isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add):
                pending += value.right, value.left
                if isinstance(node, ast.Name):
                    self._inlined_uses.add(node)
            else:
                yield node

    def _concatenate_nodes(self, nodes: list[ast.expr], separator: str) -> MappedString | None:
        strings = [self.evaluate(node) for node in nodes]
        if not any(strings) or not self._consume_budget(len(separator) * len(nodes)):
            return None
        pairs = zip(strings, nodes, strict=True)
        return concatenate_strings(
            [string or self._create_placeholder(node) for string, node in pairs], separator
        )

    def _evaluate_join(self, receiver: ast.expr, items: ast.expr) -> MappedString | None:
        sequence = self._program.resolve_expression(items)
        if not isinstance(sequence, (ast.List, ast.Tuple)) or not self._consume_budget(
            len(sequence.elts)
        ):
            return None
        separator = self.evaluate_text(receiver)
        string = None if separator is None else self._concatenate_nodes(sequence.elts, separator)
        if string and isinstance(items, ast.Name):
            self._inlined_uses.add(items)
        return string

    def _evaluate_replace(self, call: ast.Call, receiver: ast.expr) -> MappedString | None:
        if (string := self.evaluate(receiver)) is None:
            return None
        old, new = self.evaluate_text(call.args[0]), self.evaluate_or_placeholder(call.args[1])
        limits = [*call.args[2:], *(keyword.value for keyword in call.keywords)]
        count = getattr(limits[0], "value", None) if limits else -1
        if (
            old
            and isinstance(count, int)
            and self._consume_budget(string.text.count(old) * len(new.text))
        ):
            return replace_substring(string, old, new, count)
        return string._replace(unknowns=(*string.unknowns, *call.args))

    def _evaluate_format(self, call: ast.Call, receiver: ast.expr) -> MappedString | None:
        template = self.evaluate(receiver)
        keywords = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        return template and self._fill_template(template, _FORMAT_FIELD, call.args, keywords)

    def _evaluate_percent(self, node: ast.BinOp) -> MappedString | None:
        if (template := self.evaluate(node.left)) is None:
            return None
        keywords = {
            key: value
            for key, value in (get_members(node.right) or {}).items()
            if isinstance(key, str)
        }
        positional = node.right.elts if isinstance(node.right, ast.Tuple) else [node.right]
        return self._fill_template(template, _PERCENT_FIELD, positional, keywords)

    def _fill_template(
        self,
        template: MappedString,
        fields: re.Pattern[str],
        positional: list[ast.expr],
        keywords: Mapping[str, ast.expr],
    ) -> MappedString:
        """Substitute the known arguments for the `fields` of `template`, and keep the others."""
        if any(isinstance(node, ast.Starred) for node in positional):
            positional = []
        arguments = {**{str(index): node for index, node in enumerate(positional)}, **keywords}
        splices: list[Splice] = []
        unknowns, position = list(template.unknowns), 0
        for field in fields.finditer(template.text):
            if field["doubled"]:
                splices.append((*field.span(), field[0][0]))
                continue
            argument = arguments.get(field["key"] or str(position))
            position += not field["key"]
            is_plain = field.groupdict().get("style", "s") in ("s", "d")
            string = self._format_value(argument) if argument and is_plain else None
            if string and self._consume_budget(len(string.text)):
                splices.append((*field.span(), string))
            else:
                unknowns.append(argument)
        return apply_splices(template._replace(unknowns=tuple(unknowns)), splices)

    def _format_value(self, node: ast.expr) -> MappedString | None:
        """Return the string or number `node` as `str` would format it."""
        value = self._program.resolve_expression(node)
        number = value.value if isinstance(value, ast.Constant) else None
        # `str` raises `ValueError` for very long integers.
        if isinstance(number, (int, float)) and abs(number) < 1e100:
            return MappedString.from_synthetic_text(
                str(number), self._program.source.get_start(node)
            )
        return self.evaluate(node)

    def _evaluate_f_string(self, node: ast.JoinedStr) -> MappedString:
        parts: list[str] = []
        splices: list[Splice] = []
        unknowns: list[ast.expr] = []
        length = 0
        for part in node.values:
            text = str(part.value) if isinstance(part, ast.Constant) else _unparse_field(part)
            if isinstance(part, ast.FormattedValue):
                is_plain = part.conversion in (-1, ord("s")) and not part.format_spec
                is_name = isinstance(part.value, ast.Name)
                if is_plain and is_name and (string := self._format_value(part.value)):
                    splices.append((length, length + len(text), string))
                else:
                    unknowns.append(part.value)
            parts.append(text)
            length += len(text)
        template = self._map_literal(node, "".join(parts))._replace(unknowns=tuple(unknowns))
        return apply_splices(template, splices) if splices else template

    def _create_placeholder(self, node: ast.expr) -> MappedString:
        name = node.id if isinstance(node, ast.Name) else "value"
        return MappedString.create_placeholder(name, self._program.source.get_start(node), node)

    def _map_literal(self, node: ast.expr, text: str) -> MappedString:
        """Map `text` to `node`. The source is scanned only when an offset is requested."""
        return MappedString(
            text, build_whitespace_locator(text, partial(_build_source_map, self._program, node))
        )


def get_members(node: ast.AST) -> dict[str | int | None, ast.expr] | None:
    """Return the members of the list or dict `node`. The key `None` stands for unknown ones."""
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return {
                None if isinstance(item, ast.Starred) else index: item
                for index, item in enumerate(items)
            }
        case ast.Dict(keys=keys, values=values):
            names = (key.value if isinstance(key, ast.Constant) else None for key in keys)
            pairs = zip(names, values, strict=True)
            return {name if isinstance(name, str) else None: value for name, value in pairs}
    return None


def _may_contain_tags(string: MappedString) -> bool:
    return bool(string.unknowns) or LEGACY.matches_text(string.text)


def _unparse_field(field: ast.expr) -> str:
    match field:
        case ast.FormattedValue(value=ast.Name(id=name), conversion=-1, format_spec=None):
            return f"{{{name}}}"
    try:
        code = ast.unparse(field)
    except ValueError, RecursionError:
        return "{value}"
    # A string inside a field is read separately, so mask its tags without changing the length.
    return code.replace("<", "[") if LEGACY.matches_text(code) else code


def _build_source_map(program: Program, node: ast.expr) -> SourceMap:
    start, end = program.source.get_start(node), program.source.get_end(node)
    source = SourceMap([(start, "")])
    for token in iter_strings_and_comments(program.code, start, end):
        if token.quote:
            escapes = (_BRACES, None) if "r" in token.prefix else (_BRACES_AND_ESCAPES, ESCAPE)
            body = token.start + len(token.quote), token.end - len(token.quote)
            source.add_range(program.code, *body, escapes["f" not in token.prefix], _decode_escape)
    return source


def _decode_escape(escape: str) -> str:
    if escape[0] != "\\":
        return escape[0]
    return escape if escape[1] in "/$` " else unescape(escape)
