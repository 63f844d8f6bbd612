"""Reads the control flow of a Python module from its syntax tree."""

import ast

from migrate.files.source.branches import (
    APPEND_METHODS,
    INSPECTING_FUNCTIONS,
    JOINING_FUNCTIONS,
    ConditionalCode,
    ControlFlow,
    UseKind,
)
from migrate.files.source.python.program import Program
from migrate.files.source.python.prompts import get_assigned_name
from migrate.files.source.python.strings import get_members
from migrate.files.source.python.values import convert_keywords_to_dict
from migrate.legacy.classify.disabling_flags import is_disabling_flag
from migrate.text.edits import Range

_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)
_OPERATION_NODES = (
    *(ast.BinOp, ast.BoolOp, ast.IfExp, ast.FormattedValue, ast.Starred, ast.List, ast.Tuple),
    *(ast.Assign, ast.AnnAssign, ast.Return, ast.comprehension),
)


def find_conditional_ranges(program: Program) -> ConditionalCode:
    """Return the ranges of `program` whose strings may not reach a prompt."""
    return ConditionalCode(
        program.words, program.locate_section, lambda section: _FlowReader(program, section).flow
    )


def _is_computed_lookup(table: ast.expr, parents: dict[ast.AST, ast.AST]) -> bool:
    """Return whether one entry of `table` is selected by a key that is not a literal."""
    match parents[table], parents.get(parents[table]):
        case (ast.Subscript(value, key), _) | (
            ast.Attribute(value, "get"),
            ast.Call(args=[key, *_]),
        ):
            return value is table and not isinstance(key, ast.Constant | ast.Slice)
    return False


def _has_disabling_flag(node: ast.Dict | ast.Call) -> bool:
    """Return whether `node` has a member or a keyword argument such as `enabled=False`."""
    members = get_members(convert_keywords_to_dict(node) if isinstance(node, ast.Call) else node)
    return any(
        isinstance(value, ast.Constant) and is_disabling_flag(str(key), value.value)
        for key, value in (members or {}).items()
    )


class _FlowReader:
    def __init__(self, program: Program, section: int) -> None:
        self.flow = ControlFlow()
        self._program, self._parents = program, program.get_section_parents(section)
        for node in self._parents:
            self._add_control_flow(node)
            self._add_data_flow(node)

    def _add_control_flow(self, node: ast.AST) -> None:
        flow, get_range = self.flow, self._get_range
        match node:
            case ast.If(test=ast.Compare(ast.Name(id="__name__"), [ast.Eq()]), orelse=blocks):
                flow.branches += map(get_range, blocks)
            case ast.If() | ast.IfExp() | ast.Match():
                flow.branches.append(get_range(node))
            case ast.Dict() | ast.Call() if _has_disabling_flag(node):
                flow.branches.append(get_range(node))
            case ast.BoolOp(values=[_, *operands]):
                flow.branches += map(get_range, operands)
            case (
                ast.BinOp(op=ast.Mult())
                | ast.Subscript(value=ast.Dict() | ast.List() | ast.Tuple())
            ):
                flow.branches.append(get_range(node))  # As in `TEXT * is_admin`, or a lookup.
            case ast.For() | ast.AsyncFor() | ast.While():
                flow.regions += map(get_range, (*node.body, *node.orelse))
            case ast.Try() | ast.TryStar():
                flow.regions.append(get_range(node))
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                is_filtered = any(generator.ifs for generator in node.generators)
                (flow.branches if is_filtered else flow.regions).append(get_range(node))

    def _add_data_flow(self, node: ast.AST) -> None:
        match node:
            case ast.Return():
                self._add_return(node)
            case ast.Name(id=name, ctx=ast.Load()) | ast.Attribute(attr=name, ctx=ast.Load()):
                self._add_use(name, node)
            case ast.Assign([ast.Attribute(attr=name)], expression):
                self.flow.values[name].append(self._get_range(expression))
        if (target := get_assigned_name(node)) and (value := getattr(node, "value", None)):
            self.flow.values[target].append(self._get_range(value))

    def _add_return(self, statement: ast.Return) -> None:
        """Record the returned value, and the rest of the function if the return is an early one."""
        parents = self._parents
        function = parents[statement]
        while not isinstance(function, _FUNCTION_NODES) and function in parents:
            function = parents[function]
        if isinstance(function, _FUNCTION_NODES):
            self.flow.regions.append((self._get_range(statement)[1], self._get_range(function)[1]))
            if statement.value:
                self.flow.values[function.name].append(self._get_range(statement.value))

    def _add_use(self, name: str, node: ast.expr) -> None:
        parents, offset = self._parents, self._program.source.get_start(node)
        if _is_computed_lookup(node, parents):
            self.flow.branches.append((offset, offset + 1))
            self.flow.uses[name].append((offset, UseKind.OPERAND))
            return
        value: ast.AST = node
        # A function's result, and that of a string method, stand for the name.
        while getattr(parent := parents[value], "func", None) is value or (
            isinstance(parent, ast.Attribute) and getattr(parents[parent], "func", None) is parent
        ):
            value = parent
        callee = getattr(parent, "func", None)
        function_name = getattr(callee, "attr", None) or getattr(callee, "id", "")
        if function_name in INSPECTING_FUNCTIONS:
            return
        if isinstance(parent, ast.AugAssign) or function_name in APPEND_METHODS:
            kind = UseKind.APPEND
        else:
            is_operand = isinstance(parent, _OPERATION_NODES) or function_name in JOINING_FUNCTIONS
            kind = UseKind.OPERAND if is_operand else UseKind.OTHER
        self.flow.uses[name].append((offset, kind))

    def _get_range(self, node: ast.expr | ast.stmt) -> Range:
        return self._program.source.get_start(node), self._program.source.get_end(node)
