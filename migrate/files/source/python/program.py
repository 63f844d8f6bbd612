"""A parsed Python module and its lookup tables."""

import ast
from bisect import bisect_right
from functools import cached_property
from itertools import filterfalse

from migrate.files.source.python.names import NameResolver
from migrate.files.source.python.syntax import SourceText
from migrate.files.source.words import WordIndex

_BLOCK_FIELDS = ("finalbody", "orelse", "handlers", "cases", "body")  # In reverse source order.


def _is_compound(node: ast.AST) -> bool:
    return "body" in node._fields or isinstance(node, ast.Match)


class Program:
    """A module's `code` and syntax tree. The tables are lazy, since most modules need none."""

    def __init__(self, code: str, module: ast.Module) -> None:
        self.code, self.module = code, module
        self.words = WordIndex(code)
        self._parents: dict[int, dict[ast.AST, ast.AST]] = {}

    @cached_property
    def source(self) -> SourceText:
        return SourceText(self.code)

    @cached_property
    def names(self) -> NameResolver:
        return NameResolver(self.module, self.find_word_lines)

    def find_word_lines(self, word: str) -> list[int]:
        """Return the number of the line of each occurrence of `word`."""
        return [*map(self.source.get_line_number, self.words.find_offsets(word))]

    @cached_property
    def _statements(self) -> list[ast.stmt]:
        statements, pending = [], self.module.body[::-1]
        while pending:
            statements.append(node := pending.pop())
            if _is_compound(node):
                for field in _BLOCK_FIELDS:
                    pending += getattr(node, field, ())[::-1]
        return statements

    @cached_property
    def simple_statements(self) -> list[ast.stmt]:
        """The statements that contain no other, at any depth, in source order."""
        return [*filterfalse(_is_compound, self._statements)]

    @cached_property
    def definitions(self) -> dict[str, ast.FunctionDef | ast.ClassDef]:
        """The first function or class of each name, at any depth."""
        nodes = reversed(self._statements)
        return {
            node.name: node for node in nodes if isinstance(node, (ast.FunctionDef, ast.ClassDef))
        }

    def locate_section(self, offset: int) -> int:
        """Return the index of the top-level statement at `offset`, or of the nearest one."""
        return min(bisect_right(self._section_ends, offset), len(self._section_ends) - 1)

    @cached_property
    def _section_ends(self) -> list[int]:
        return [*map(self.source.get_end, self.module.body)]

    def get_section_parents(self, section: int) -> dict[ast.AST, ast.AST]:
        """Return the parent of each node in the top-level statement with the index `section`."""
        if section not in self._parents:
            root = self.module.body[section]
            self._parents[section] = {root: self.module} | {
                child: node for node in ast.walk(root) for child in ast.iter_child_nodes(node)
            }
        return self._parents[section]

    def get_parents(self, node: ast.expr) -> dict[ast.AST, ast.AST]:
        """Return the parent of each node in the top-level statement that contains `node`."""
        return self.get_section_parents(self.locate_section(self.source.get_start(node)))

    def resolve_expression(self, node: ast.expr) -> ast.expr:
        """Follow `node` through variables with known values, and return the last expression."""
        while isinstance(node, ast.Name) and (value := self.names.resolve_value(node)):
            node = value
        return node
