"""Extracts builder tools from Python literals: a name, a description and a parameter list."""

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property
from types import NoneType

from migrate.files.source.builder_tools import (
    DESCRIPTION_KEYS,
    NAME_KEYS,
    PARAMETERS_KEYS,
    BuilderTool,
    is_parameter_list,
)
from migrate.files.source.python.program import Program
from migrate.files.source.python.prompts import get_assigned_name
from migrate.files.source.python.strings import StringEvaluator, get_members
from migrate.files.source.python.values import evaluate_json
from migrate.findings.positions import JsonPath
from migrate.model import Json

type Fields = dict[str, ast.expr]
type ToolNodes = tuple[ast.expr, ast.expr, ast.expr]  # A name, a description and the parameters.

_LEAF_TYPES = (ast.Name, ast.Constant, str, NoneType)
_MAX_DEPTH = 20
_MAX_VALUES_PER_CHARACTER = 10


class _DynamicValueError(Exception):
    """A part of a tool is known only at run time."""


class BuilderReader:
    """Reads the builder tools of one module."""

    def __init__(self, program: Program) -> None:
        self._program, self._evaluator = program, StringEvaluator(program, inlines_prompts=True)
        # Variables can expand a short program exponentially, so the value count is limited.
        self._budget = _MAX_VALUES_PER_CHARACTER * len(program.code)
        self._parameter_nodes: set[ast.AST] = set()

    def read_tools(self, nodes: Iterable[ast.Call | ast.Dict | ast.ClassDef]) -> list[BuilderTool]:
        """Return the tools that `nodes` define."""
        tools = [(node, tool) for node in nodes for tool in self._read_tool(node)]
        # A parameter with nested parameters also matches, so exclude it.
        return [tool for node, tool in tools if node not in self._parameter_nodes]

    def find_tool_lines(self) -> list[int]:
        """Return the first line of each node of the module that has the shape of a tool."""
        nodes = _iter_candidates(self._program.module)
        return [node.lineno for node in nodes if [*self._read_tool(node)]]

    def _read_tool(self, node: ast.Call | ast.Dict | ast.ClassDef) -> Iterator[BuilderTool]:
        fields, positional_values = self._extract_fields(node)
        parts = _match_parts_by_name(fields, positional_values) or self._match_parts_by_shape(
            node, [*positional_values, *fields.values()]
        )
        if parts is None or (name := self._evaluator.evaluate_text(parts[0])) is None:
            return
        if isinstance(self._program.resolve_expression(parts[2]), (ast.Dict, ast.Constant)):
            return  # Other vendors' tools have a JSON Schema here.
        offset = self._program.source.get_start(node)
        try:
            if isinstance(node, ast.Dict) and self._is_mutated(node):
                raise _DynamicValueError
            description, parameters = self._evaluate_value(parts[1]), self._evaluate_value(parts[2])
        except _DynamicValueError:
            yield BuilderTool(offset, name)
        else:
            if isinstance(description, str) and is_parameter_list(parameters):
                yield BuilderTool(offset, name, description, parameters)
            elif self._is_tool_constructor(node):
                yield BuilderTool(offset, name)

    def _is_mutated(self, node: ast.Dict) -> bool:
        name = get_assigned_name(self._program.get_parents(node)[node])
        return name is not None and self._program.names.is_mutated(node, name)

    def _extract_fields(self, node: ast.AST) -> tuple[Fields, list[ast.expr]]:
        """Return the named and the positional values of `node`."""
        if isinstance(node, ast.ClassDef):
            return dict(_iter_attributes(node)), []
        if isinstance(node, ast.Call):
            names = self._find_parameter_names(node)
            fields = dict(zip(names, node.args, strict=False))
            fields.update((keyword.arg or "", keyword.value) for keyword in node.keywords)
            return fields, node.args[len(names) :]
        return {str(key or ""): value for key, value in (get_members(node) or {}).items()}, []

    def _find_parameter_names(self, call: ast.Call) -> list[str]:
        """Return the positional parameter names of `call`'s callee, if this module defines it."""
        name = getattr(call.func, "id", "")
        callee = self._program.definitions.get(name) if call.args else None
        if isinstance(callee, ast.FunctionDef):
            return _get_positional_names(callee)
        for member in callee.body if callee else ():
            if isinstance(member, ast.FunctionDef) and member.name == "__init__":
                return _get_positional_names(member)[1:]
        if callee and (callee.decorator_list or "NamedTuple" in map(ast.unparse, callee.bases)):
            annotated = (
                statement for statement in callee.body if isinstance(statement, ast.AnnAssign)
            )
            return [name for statement in annotated if (name := get_assigned_name(statement))]
        return []

    def _match_parts_by_shape(self, node: ast.AST, values: list[ast.expr]) -> ToolNodes | None:
        """Identify the name, description and parameters among `values` by their shape."""
        if len(values) < 3:
            return None
        lists = [value for value in values if self._is_parameter_list(value)]
        if not lists and self._is_tool_constructor(node):
            lists = [values[2]]
        if len(lists) != 1:
            return None
        other_values = [value for value in values if value is not lists[0]]
        texts = [value for value in other_values if self._evaluator.evaluate(value)]
        name, description = sorted(
            texts if len(texts) == 2 else other_values[:2], key=self._has_spaces
        )
        if (
            name is not other_values[0]
            and not self._evaluator.evaluate(other_values[0])
            and len(texts) != 2
        ):
            return None  # The name is computed, and the description is one word.
        return None if self._has_spaces(name) else (name, description, lists[0])

    def _has_spaces(self, node: ast.expr) -> bool:
        return " " in (self._evaluator.evaluate_text(node) or "a text").strip()

    @cached_property
    def _list_names(self) -> set[str | None]:
        """The variables that are anywhere assigned a value that may be a literal list."""
        return {
            get_assigned_name(statement)
            for statement in self._program.simple_statements
            if isinstance(
                getattr(statement, "value", None), (ast.List, ast.Tuple, ast.BinOp, ast.Name)
            )
        }

    def _is_parameter_list(self, node: ast.expr) -> bool:
        """Return whether `node` is a parameter list, or was one before a mutation."""
        if isinstance(node, ast.Name) and node.id not in self._list_names:
            return False  # Resolving a name is slow.
        node = self._program.resolve_expression(node)
        if isinstance(node, ast.BinOp):
            node = self._program.resolve_expression(node.right)
        values = (
            self._program.names.find_possible_values(node) if isinstance(node, ast.Name) else [node]
        )
        if not values or not isinstance(values[0], (ast.List, ast.Tuple)):
            return False
        item = next(
            (element for element in values[0].elts if not isinstance(element, ast.Starred)), None
        )
        first_fields = (
            self._extract_fields(self._program.resolve_expression(item))[0] if item else {}
        )
        return "name" in first_fields and ("type" in first_fields or "description" in first_fields)

    def _is_tool_constructor(self, node: ast.AST) -> bool:
        """Return whether `node` instantiates a tool class, whose parameters may be any list."""
        if not isinstance(node, ast.Call):
            return False
        name = getattr(node.func, "id", "")
        bases = getattr(self._program.definitions.get(name), "bases", ())
        return name == "BaseTool" or any(ast.unparse(base).endswith("Tool") for base in bases)

    def _evaluate_value(self, node: ast.expr, depth: int = 0) -> Json:
        node = self._program.resolve_expression(node)
        self._consume_budget(depth)
        if (text := self._evaluator.evaluate_text(node)) is not None:
            return text
        if isinstance(node, (ast.List, ast.Tuple, ast.BinOp)):
            return self._evaluate_list(node, depth)
        if isinstance(node, (ast.Dict, ast.Call)):
            fields, positional_values = self._extract_fields(node)
            if (
                positional_values
                or "" in fields
                or (isinstance(node, ast.Call) and "name" not in fields)
            ):
                raise _DynamicValueError
            self._parameter_nodes.add(node)
            return {
                key: self._evaluate_field(key, value, depth + 1) for key, value in fields.items()
            }
        unknown_paths: list[JsonPath] = []
        value = evaluate_json(node, self._evaluator, unknown_paths)
        if unknown_paths:
            raise _DynamicValueError
        return value

    def _evaluate_list(self, node: ast.expr, depth: int) -> list[Json]:
        """Evaluate the list `node`, following variables, `+` and `*` unpacking."""
        self._consume_budget(depth)
        match self._program.resolve_expression(node):
            case ast.BinOp(left, ast.Add(), right):
                return self._evaluate_list(left, depth + 1) + self._evaluate_list(right, depth + 1)
            case ast.List(elements) | ast.Tuple(elements):
                items: list[Json] = []
                for element in elements:
                    if isinstance(element, ast.Starred):
                        items += self._evaluate_list(element.value, depth + 1)
                    else:
                        items.append(self._evaluate_value(element, depth + 1))
                return items
        raise _DynamicValueError

    def _consume_budget(self, depth: int) -> None:
        self._budget -= 1
        if depth > _MAX_DEPTH or self._budget < 0:
            raise _DynamicValueError

    def _evaluate_field(self, key: str, node: ast.expr, depth: int) -> Json:
        """Evaluate the field `key`. A type may be a Python type, as in `"type": int`."""
        if key == "type" and _is_builtin_type(node):
            return ast.unparse(node)
        return self._evaluate_value(node, depth)


def _iter_candidates(module: ast.Module) -> Iterator[ast.Call | ast.Dict | ast.ClassDef]:
    """Yield each class, and each call or dict with a tool's three values. `ast.walk` is slower."""
    nodes: list[object] = [module]
    for node in nodes:
        if isinstance(node, _LEAF_TYPES):
            continue
        if isinstance(node, list):
            nodes += node
        elif isinstance(node, ast.AST):
            nodes += [getattr(node, field) for field in node._fields]
            if (
                (isinstance(node, ast.Call) and len(node.args) + len(node.keywords) >= 3)
                or (isinstance(node, ast.Dict) and len(node.values) >= 3)
                or isinstance(node, ast.ClassDef)
            ):
                yield node


def _match_parts_by_name(fields: Fields, positional_values: list[ast.expr]) -> ToolNodes | None:
    """Select a tool's parts from `fields`, filling the missing ones from `positional_values`."""
    named = [
        next((fields[key] for key in keys if key in fields), None)
        for keys in (NAME_KEYS, DESCRIPTION_KEYS, PARAMETERS_KEYS)
    ]
    missing_count = named.count(None)
    if named[2] is None or (missing_count and missing_count != len(positional_values)):
        return None
    positional = iter(positional_values)
    name, description, parameters = (part or next(positional) for part in named)
    return name, description, parameters


def _iter_attributes(definition: ast.ClassDef) -> Iterator[tuple[str, ast.expr]]:
    """Yield the attributes that `definition` assigns in its body or directly in `__init__`."""
    for member in definition.body:
        if (name := get_assigned_name(member)) and (value := getattr(member, "value", None)):
            yield name, value
        elif isinstance(member, ast.FunctionDef) and member.name == "__init__":
            for statement in member.body:
                match statement:
                    case ast.Assign([ast.Attribute(ast.Name("self"), attribute)], expression):
                        yield attribute, expression


def _get_positional_names(function: ast.FunctionDef) -> list[str]:
    return [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]


def _is_builtin_type(node: ast.expr) -> bool:
    base = node.value if isinstance(node, ast.Subscript) else node
    return getattr(base, "id", "").lower() in ("str", "int", "float", "bool", "list", "dict")
