"""Data flow analysis from a string to the complete prompt that contains it."""

import ast

from migrate.files.source.python.program import Program
from migrate.files.source.python.strings import StringEvaluator
from migrate.files.source.string_values import MappedString

_PROMPT_KEYS = ("system", "prompt")
_INSPECTING_FUNCTIONS = ("print", "len", "display")
_STRING_BUILDING_NODES = (
    *(ast.BinOp, ast.JoinedStr, ast.FormattedValue, ast.List, ast.Tuple),
    *(ast.Attribute, ast.Call, ast.keyword),
)


class PromptFinder:
    """Finds the complete prompt for a string, provided that all its uses can be traced."""

    def __init__(self, program: Program) -> None:
        self._program, self._evaluator = program, StringEvaluator(program, inlines_prompts=True)

    def find_prompt(self, part: ast.expr) -> MappedString | None:
        """Return the prompt that contains `part`, if there is only one and it is fully known."""
        sinks = self._find_sinks(part)
        prompts = [self._evaluator.evaluate(sink) for sink in sinks or ()]
        if len({prompt and prompt.text for prompt in prompts}) != 1:
            return None
        return None if any(prompt is None or prompt.unknowns for prompt in prompts) else prompts[0]

    def _find_sinks(self, part: ast.expr) -> list[ast.expr] | None:
        """Return the final expressions that contain `part`, or `None` if a use is untraceable."""
        sinks, pending, seen = [], [part], set()
        while pending:
            node = self._find_outermost_string(pending.pop())
            parent = self._program.get_parents(node)[node]
            if name := get_assigned_name(parent):
                if name not in seen:
                    seen.add(name)
                    uses = self._find_consuming_uses(name)
                    final = self._program.names.resolve_final_value(name)
                    if not uses and final is None:
                        return None
                    sinks += [final] if final and not uses else []
                    pending += uses
            elif _is_prompt_argument(node, parent):
                sinks.append(node)
            else:
                return None
        return sinks

    def _find_consuming_uses(self, name: str) -> list[ast.Name]:
        """Return the uses of `name`, except those that only inspect it or reassign it."""
        uses = []
        for use in self._program.names.find_uses(name):
            parent = self._program.get_parents(use)[self._find_outermost_string(use)]
            if not _is_inspection(parent) and get_assigned_name(parent) != name:
                uses.append(use)
        return uses

    def _find_outermost_string(self, node: ast.expr) -> ast.expr:
        parents = self._program.get_parents(node)
        ancestor = parents[node]
        while isinstance(ancestor, _STRING_BUILDING_NODES):
            if isinstance(ancestor, ast.Call) and not self._evaluator.evaluate(ancestor):
                break
            if isinstance(ancestor, (ast.BinOp, ast.JoinedStr, ast.Call)):
                node = ancestor
            ancestor = parents[ancestor]
        return node


def get_assigned_name(statement: ast.AST) -> str | None:
    """Return the name that `statement` assigns to with `=` or `+=`, if any."""
    match statement:
        case (
            ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
            | ast.AugAssign(target=ast.Name(id=name), op=ast.Add())
        ):
            return name
    return None


def _is_inspection(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", "") in _INSPECTING_FUNCTIONS
    return isinstance(node, ast.Expr)


def _is_prompt_argument(node: ast.expr, parent: ast.AST) -> bool:
    if isinstance(parent, ast.Dict) and node in parent.values:
        return getattr(parent.keys[parent.values.index(node)], "value", None) in _PROMPT_KEYS
    return isinstance(parent, ast.keyword) and parent.arg in _PROMPT_KEYS
