"""Finds the strings and the literal requests of a Python module."""

import ast
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple, cast

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import Excerpt, create_embedded_excerpt
from migrate.files.source.python.anchors import AnchorLines
from migrate.files.source.python.program import Program
from migrate.files.source.python.prompts import PromptFinder, get_assigned_name
from migrate.files.source.python.strings import StringEvaluator
from migrate.files.source.python.values import read_api_literal
from migrate.files.source.string_values import MappedString
from migrate.json_values.values import collect_strings
lazy from migrate.files.source.generic import extract_json_strings


class _AssignedExcerpt(NamedTuple):
    """An excerpt, its source `expression`, and the `name` that it is assigned to, if any."""

    excerpt: Excerpt
    name: str | None
    expression: ast.AST


class ModuleVisitor:
    """Collects the excerpts of a module in source order, from the nodes that overlap `lines`.

    `candidate_nodes` are the calls, dicts and classes outside any string or literal request.
    `is_conditional` returns whether the code at an offset may not run.
    """

    def __init__(
        self, program: Program, lines: AnchorLines, is_conditional: Callable[[int], bool]
    ) -> None:
        self.candidate_nodes: list[ast.Call | ast.Dict | ast.ClassDef] = []
        self._program = program
        self._evaluator = StringEvaluator(program, inlines_prompts=False)
        self._finder = PromptFinder(program)
        self._excerpts: list[_AssignedExcerpt] = []
        # Maps an item of an assigned list to the variable's name and the list.
        self._lists_by_item: dict[ast.expr, tuple[str | None, ast.expr]] = {}
        self._seen: set[ast.AST] = set()
        self._is_conditional = is_conditional
        pending: list[ast.AST] = [program.module]
        while pending:
            pending += filter(lines.overlaps, reversed(self._visit(pending.pop())))

    def collect_excerpts(self) -> list[Excerpt]:
        """Return the excerpts, except strings used only through a rewrite like `.replace()`."""
        if not self._evaluator.rewritten_uses:
            return [excerpt for excerpt, _, _ in self._excerpts]
        find_rewritten_values = cache(self._find_rewritten_values)
        return [
            excerpt
            for excerpt, name, expression in self._excerpts
            if not (name and _get_last_operand(expression) in find_rewritten_values(name))
        ]

    def _find_rewritten_values(self, name: str) -> set[ast.AST | None]:
        """Return the last operand of each value of `name` that is used only in rewritten form."""
        names = self._program.names
        rewritten: set[ast.AST | None] = set()
        unmodified: set[ast.AST | None] = set()
        for use in names.find_uses(name):
            values = rewritten if use in self._evaluator.rewritten_uses else unmodified
            values.add(_get_last_operand(names.resolve_value(use)))
        return set() if None in unmodified else rewritten - unmodified

    def _visit(self, node: ast.AST) -> list[ast.AST]:
        """Read `node`, and return its descendants that remain to be visited."""
        if isinstance(node, ast.Name) or _is_plain_constant(node) or is_docstring(node):
            return []
        if (unknown_parts := self._visit_string(node)) is not None:
            return unknown_parts
        literal = read_api_literal(node, self._program, self._evaluator)
        if isinstance(node, (ast.Call, ast.ClassDef)) or (
            isinstance(node, ast.Dict) and not literal
        ):
            self.candidate_nodes.append(node)
        if literal:
            has_tags = any(map(LEGACY.matches_text, collect_strings(literal[0].source)))
            excerpt = self._mark_conditional(literal[0], node) if has_tags else literal[0]
            self._excerpts.append(_AssignedExcerpt(excerpt, None, node))
            return [*literal[1]]
        return list(_iter_children(node))

    def _visit_string(self, node: ast.AST) -> list[ast.AST] | None:
        """Read the string expression or statement `node`, and return its unknown parts."""
        name = get_assigned_name(node)
        expression = getattr(node, "value", None) if name or isinstance(node, ast.Expr) else node
        if not isinstance(expression, ast.expr) or isinstance(expression, ast.Name):
            return None
        if name and isinstance(expression, (ast.List, ast.Tuple)):
            self._lists_by_item.update(dict.fromkeys(expression.elts, (name, expression)))
        if (string := self._evaluator.evaluate(expression)) is None:
            return _split_operands(expression)
        if LEGACY.matches_text(string.text):
            self._excerpts += (
                _AssignedExcerpt(excerpt, *self._lists_by_item.get(expression, (name, expression)))
                for excerpt in self._create_excerpts(string, expression)
            )
        unknowns = dict.fromkeys(child for child in string.unknowns if isinstance(child, ast.AST))
        unseen = [child for child in unknowns if child not in self._seen]
        self._seen.update(unseen)
        return unseen

    def _create_excerpts(self, string: MappedString, expression: ast.expr) -> list[Excerpt]:
        if string.looks_like_json:
            excerpts = extract_json_strings(string)
        else:
            excerpts = [
                create_embedded_excerpt(string)._replace(
                    get_complete=partial(self._find_complete_prompt, expression)
                )
            ]
        return [self._mark_conditional(excerpt, expression) for excerpt in excerpts]

    def _mark_conditional(self, excerpt: Excerpt, node: ast.AST) -> Excerpt:
        offset = self._program.source.get_start(cast("ast.expr", node))
        return excerpt._replace(is_conditional=self._is_conditional(offset))

    def _find_complete_prompt(self, expression: ast.expr) -> Excerpt | None:
        # A concatenation synthesized from `+=` statements is not in the module's tree.
        is_in_tree = expression in self._program.get_parents(expression)
        prompt = self._finder.find_prompt(
            expression if is_in_tree else _get_last_operand(expression)
        )
        return prompt and create_embedded_excerpt(prompt)


def is_docstring(node: ast.AST) -> bool:
    """Return whether `node` is a statement that consists of a string literal."""
    value = node.value if isinstance(node, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, (str, bytes))


def _get_last_operand[Node](value: Node) -> Node | ast.expr:
    is_sum = isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add)
    return value.right if isinstance(value, ast.BinOp) and is_sum else value


def _is_plain_constant(node: ast.AST) -> bool:
    """Return whether `node` is a constant without legacy tags."""
    return isinstance(node, ast.Constant) and not (
        isinstance(node.value, (str, bytes)) and LEGACY.matches_text(str(node.value))
    )


def _split_operands(expression: ast.expr) -> list[ast.AST] | None:
    """Return the operands of a non-string sum, so that its prefixes are not evaluated again."""
    operands: list[ast.AST] = []
    while isinstance(expression, ast.BinOp) and isinstance(expression.op, ast.Add):
        operands.append(expression.right)
        expression = expression.left
    return [expression, *reversed(operands)] if operands else None


def _iter_children(node: ast.AST) -> Iterator[ast.AST]:
    for _, field in ast.iter_fields(node):
        if isinstance(field, ast.AST):
            yield field
        elif isinstance(field, list):
            yield from _merge_appends([child for child in field if isinstance(child, ast.AST)])


def _merge_appends(nodes: list[ast.AST]) -> list[ast.AST]:
    """Merge consecutive `+=` statements in `nodes` into the preceding assignment."""
    merged: list[ast.AST] = []
    for node in nodes:
        name = get_assigned_name(node) if isinstance(node, ast.AugAssign) and merged else None
        previous_value = (
            name and name == get_assigned_name(merged[-1]) and getattr(merged[-1], "value", None)
        )
        if name and previous_value and isinstance(node, ast.AugAssign):
            concatenation = ast.copy_location(
                ast.BinOp(previous_value, ast.Add(), node.value), previous_value
            )
            merged[-1] = ast.Assign([ast.Name(name)], concatenation)
        else:
            merged.append(node)
    return merged
