"""Static name resolution for a Python module."""

import ast
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, KeysView
from itertools import islice, takewhile
from typing import NamedTuple

type LineColumn = tuple[int, int]  # A line and a column.
type Import = tuple[
    str, str | None
]  # A module and a member, which is `None` for the module itself.

_END_OF_MODULE = (2**63, 0)
_MAX_RECENT_BINDINGS = 20
_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_SCOPE_NODES = (
    *_FUNCTION_NODES,
    ast.ClassDef,
    ast.ListComp,
    ast.SetComp,
    ast.DictComp,
    ast.GeneratorExp,
)
_LEAF_NODES = (ast.Constant, ast.expr_context, ast.operator, ast.cmpop, ast.boolop)
_LOOP_NODES = (ast.For, ast.AsyncFor, ast.While)
_MUTATING_METHODS = (
    *("append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse"),
    *("update", "setdefault", "popitem"),
)


class Binding(NamedTuple):
    """A name's `value`, which is certain from `start` to `end`, or `None` if it is unknown.

    `is_initial` is false for `+=`. `mutation` is the subscript or call that made the value unknown.
    """

    start: LineColumn
    value: ast.expr | None = None
    end: LineColumn = _END_OF_MODULE
    is_initial: bool = True
    mutation: ast.AST | None = None


class _Scope(NamedTuple):
    """The `bindings` in `node`, and the `shared_names` that an inner scope may modify."""

    node: ast.AST
    parent: _Scope | None
    bindings: dict[str, list[Binding]]
    shared_names: set[str]


class _Context(NamedTuple):
    """A node's scope, the end of its block, and the starts of its enclosing loops."""

    scope: _Scope
    block_end: LineColumn = _END_OF_MODULE
    loop_starts: tuple[LineColumn, ...] = ()


class NameResolver:
    """The bindings and uses of the names in one module.

    A function is read only when a query concerns it: `find_lines` returns the numbers of the lines
    that contain a word.
    """

    def __init__(self, module: ast.Module, find_lines: Callable[[str], Iterable[int]]) -> None:
        self._find_lines = find_lines
        self._uses: defaultdict[str, list[ast.Name]] = defaultdict(list)
        self._imports: defaultdict[str, dict[LineColumn, Import]] = defaultdict(dict)
        self._context_managers: defaultdict[str, list[ast.expr]] = defaultdict(list)
        self._module = _Scope(module, None, {}, set())
        self._scopes: dict[ast.Name, _Scope] = {}
        self._mutations: list[tuple[ast.Name, ast.AST, _Context]] = []
        self._mutated_values: set[ast.expr | None] = set()
        self._mutated_bindings: set[int] = set()
        # The outermost functions that are still unread, by their last line.
        self._unread: dict[int, tuple[ast.stmt, _Context]] = {}
        self._function_ends: list[int] = []
        self._loaded_names: set[str] = set()
        self._collect_bindings(module, _Context(self._module))
        self._function_ends = sorted(self._unread)

    def find_uses(self, name: str) -> list[ast.Name]:
        """Return the nodes that read `name`, the last first."""
        self._load_name(name)
        return sorted(self._uses[name], key=_get_start, reverse=True)

    def find_import(self, name: str) -> Import | None:
        """Return the first import that binds the possibly dotted `name`."""
        self._load_name(name.partition(".")[0])
        imports = self._imports[name]
        return imports[min(imports)] if imports else None

    def find_context_managers(self, name: str) -> list[ast.expr]:
        """Return the context expressions that `with` binds to `name`, the last first."""
        self._load_name(name)
        return sorted(self._context_managers[name], key=_get_start, reverse=True)

    def resolve_value(self, use: ast.Name) -> ast.expr | None:
        """Return the expression bound to `use`, or `None` unless exactly one can reach it."""
        scope, is_deferred = self._find_scope(use)
        if scope is None:
            return None
        value = _select_value(use, scope.bindings[use.id], is_deferred=is_deferred)
        return None if value is None or self._is_shared(use.id, scope) else value

    def resolve_final_value(self, name: str) -> ast.expr | None:
        """Return the expression bound to the global `name` at the end of the module, if known."""
        bindings = self._module.bindings.get(name)
        if not bindings or self._is_shared(name, self._module):
            return None
        return _get_final_value(bindings)

    @property
    def global_names(self) -> KeysView[str]:
        return self._module.bindings.keys()

    def find_possible_values(self, use: ast.Name) -> list[ast.expr]:
        """Return the most recent expressions bound to `use`, the latest first."""
        bindings, is_deferred = self._find_bindings(use)
        end = len(bindings) if is_deferred else _count_earlier_bindings(use, bindings)
        latest = reversed(bindings[max(0, end - _MAX_RECENT_BINDINGS) : end])
        return [binding.value for binding in latest if binding.value]

    def find_mutations(self, use: ast.Name) -> list[ast.AST]:
        """Return the most recent mutations of the value of `use`, in source order."""
        bindings, is_deferred = self._find_bindings(use)
        end = 0 if is_deferred else _count_earlier_bindings(use, bindings)
        latest = reversed(bindings[max(0, end - _MAX_RECENT_BINDINGS) : end])
        since_assignment = [*takewhile(lambda binding: binding.value is None, latest)]
        return [binding.mutation for binding in reversed(since_assignment) if binding.mutation]

    def is_mutated(self, value: ast.expr, name: str) -> bool:
        """Return whether the list or dict `value` is mutated through the `name` bound to it."""
        self._load_name(name)
        return value in self._mutated_values

    def _find_bindings(self, use: ast.Name) -> tuple[list[Binding], bool]:
        """Return the bindings of `use`, and whether they are outside its function."""
        scope, is_deferred = self._find_scope(use)
        return scope.bindings[use.id] if scope else [], is_deferred

    def _find_scope(self, use: ast.Name) -> tuple[_Scope | None, bool]:
        """Return the scope that binds `use`, and whether it is outside the function of `use`."""
        if use not in self._scopes:
            self._load_line(use.lineno)
        use_scope = scope = self._scopes.get(use)
        is_deferred = False
        while scope:
            is_visible = scope is use_scope or not isinstance(scope.node, ast.ClassDef)
            if is_visible and use.id in scope.bindings:
                return scope, is_deferred
            is_deferred = is_deferred or isinstance(scope.node, _FUNCTION_NODES)
            scope = scope.parent
        return None, False

    def _is_shared(self, name: str, scope: _Scope) -> bool:
        """Return whether the variable `name` of `scope` is modified from another scope."""
        if not isinstance(scope.node, _FUNCTION_NODES):
            self._load_name(name)
        return name in scope.shared_names

    def _load_name(self, name: str) -> None:
        if name and name not in self._loaded_names and self._unread:
            self._loaded_names.add(name)
            for line in self._find_lines(name):
                self._load_line(line)

    def _load_line(self, line: int) -> None:
        """Read the function that includes `line`, unless it has been read."""
        index = bisect_left(self._function_ends, line)
        for end in self._function_ends[index : index + 1]:
            if end in self._unread:
                self._collect_bindings(*self._unread.pop(end))

    def _collect_bindings(self, root: ast.AST, root_context: _Context) -> None:
        is_module = root is self._module.node
        scopes = [self._module] if is_module else []
        pending = [(root, root_context)]
        while pending:
            node, context = pending.pop()
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._scopes[node] = context.scope
                self._uses[node.id].append(node)
            elif is_module and isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                self._unread[_get_end(node)[0]] = node, context
            elif isinstance(node, _LEAF_NODES):
                continue
            elif value := self._record_assignment(node, context):
                pending.append((value, context))
            else:
                self._record_side_effects(node, context)
                if isinstance(node, _SCOPE_NODES):
                    scopes.append(_Scope(node, context.scope, {}, set()))
                    context = _Context(scopes[-1])
                pending += _iter_children(node, context)
        self._apply_mutations()
        for scope in scopes:
            for bindings in scope.bindings.values():
                bindings.sort(key=lambda binding: binding.start)

    def _record_assignment(self, node: ast.AST, context: _Context) -> ast.expr | None:
        """If `node` assigns to a single name, record the binding and return its right side."""
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                _add_binding(name, Binding(_get_end(node), value, context.block_end), context)
                return value
            case ast.AugAssign(target=ast.Name() as target, op=ast.Add(), value=value):
                self._scopes[target] = context.scope
                total = ast.copy_location(ast.BinOp(target, ast.Add(), value), node)
                _add_binding(
                    target.id,
                    Binding(_get_end(node), total, context.block_end, is_initial=False),
                    context,
                )
                return value
        return None

    def _record_side_effects(self, node: ast.AST, context: _Context) -> None:
        """Record any other binding or mutation that `node` makes."""
        match node:
            case ast.Name(id=name) | ast.arg(arg=name) | ast.MatchAs(name=str(name)):
                _add_binding(name, Binding(_get_start(node)), context)
            case ast.Import() | ast.ImportFrom():
                for name, origin in _iter_imports(node):
                    self._imports[name][_get_start(node)] = origin
                    _add_binding(name, Binding(_get_start(node)), context)
            case ast.withitem(context_expr=manager, optional_vars=ast.Name(id=name)):
                self._context_managers[name].append(manager)
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                _share_names(names, context.scope)
            case ast.Subscript() | ast.Call() if mutated_name := _find_mutated_name(node):
                self._mutations.append((mutated_name, node, context))

    def _apply_mutations(self) -> None:
        mutations, self._mutations, seen = self._mutations, [], self._mutated_bindings
        for use, mutation, context in mutations:
            bindings, _ = self._find_bindings(use)
            if id(bindings) not in seen and bindings:
                seen.add(id(bindings))
                self._mutated_values.update(binding.value for binding in bindings)
            if use.id in context.scope.bindings:
                _add_binding(use.id, Binding(_get_start(use), mutation=mutation), context)
            else:
                _share_names([use.id], context.scope)


def _select_value(use: ast.Name, bindings: list[Binding], *, is_deferred: bool) -> ast.expr | None:
    if is_deferred:  # A function may run at any time, so the name must have only one value.
        is_reassigned = any(binding.is_initial for binding in islice(bindings, 1, None))
        return None if is_reassigned else _get_final_value(bindings)
    index = _count_earlier_bindings(use, bindings) - 1
    is_certain = index >= 0 and (_get_start(use) <= bindings[index].end or len(bindings) == 1)
    return bindings[index].value if is_certain else None


def _share_names(names: list[str], scope: _Scope | None) -> None:
    """Mark `names` as modified from elsewhere, in `scope` and in those that enclose it."""
    while scope:
        scope.shared_names.update(names)
        scope = scope.parent


def _add_binding(name: str, binding: Binding, context: _Context) -> None:
    bindings = context.scope.bindings.setdefault(name, [])
    # At the top of a loop, the name may have its value from the previous iteration.
    bindings += (*map(Binding, context.loop_starts), binding)


def _count_earlier_bindings(use: ast.Name, bindings: list[Binding]) -> int:
    return bisect_right(bindings, _get_start(use), key=lambda binding: binding.start)


def _get_final_value(bindings: list[Binding]) -> ast.expr | None:
    last = bindings[-1]
    return last.value if last.end == _END_OF_MODULE or len(bindings) == 1 else None


def _iter_children(node: ast.AST, context: _Context) -> Iterator[tuple[ast.AST, _Context]]:
    if isinstance(node, _LOOP_NODES):
        context = context._replace(loop_starts=(*context.loop_starts, _get_start(node)))
    is_block = not isinstance(node, (ast.Module, *_SCOPE_NODES))
    for _, field in ast.iter_fields(node):
        if isinstance(field, ast.AST):
            yield field, context
        elif isinstance(field, list) and field:
            child_context = context
            if is_block and isinstance(field[-1], ast.stmt):
                child_context = context._replace(block_end=_get_end(field[-1]))
            yield from ((child, child_context) for child in field if isinstance(child, ast.AST))


def _iter_imports(
    node: ast.Import | ast.ImportFrom,
) -> Iterator[tuple[str, Import]]:
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield alias.asname or alias.name, (alias.name, None)
        else:
            yield alias.asname or alias.name, ("." * node.level + (node.module or ""), alias.name)


def _find_mutated_name(node: ast.AST) -> ast.Name | None:
    """Return the name that `node` mutates, such as `tool` in `tool["parameters"].append(x)`."""
    match node:
        case ast.Subscript(ctx=ast.Store() | ast.Del(), value=container):
            pass
        case ast.Call(func=ast.Attribute(value=container, attr=name)) if name in _MUTATING_METHODS:
            pass
        case _:
            return None
    while isinstance(container, ast.Subscript):
        container = container.value
    return container if isinstance(container, ast.Name) else None


def _get_start(node: ast.AST) -> LineColumn:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _get_end(node: ast.stmt) -> LineColumn:
    return node.end_lineno or node.lineno, node.end_col_offset or 0
