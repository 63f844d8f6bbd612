"""Converts Python dict and list literals to JSON requests, messages and tools."""

import ast
from collections.abc import Callable
from functools import cache

from migrate.files.document import Excerpt
from migrate.files.source.python.program import Program
from migrate.files.source.python.strings import StringEvaluator, get_members
from migrate.findings.positions import JsonPath, Position, TextRange
from migrate.model import Json
from migrate.native.forms import is_api_part

_REQUEST_ARGUMENTS = {"messages", "tools", "max_tokens_to_sample"}
_CONVERSATION_KEYS = ("tools", "messages", "prompt")
_CHECKED_KEYS = ("system", *_CONVERSATION_KEYS)


def read_api_literal(
    node: ast.AST, program: Program, evaluator: StringEvaluator
) -> tuple[Excerpt, list[ast.expr]] | None:
    """If `node` is a literal request or part of one, return its excerpt and unread children."""
    literal = _extract_literal(node)
    unknown_paths: list[JsonPath] = []
    if literal is None or not is_api_part(
        source := evaluate_json(literal, evaluator, unknown_paths)
    ):
        return None
    excerpt = Excerpt(
        source, _build_locator(literal, program, evaluator), embedded=True, holes=unknown_paths
    )
    members = get_members(literal) or {}
    if "input_schema" in members or (isinstance(source, list) and not unknown_paths):
        return _mark_complete(excerpt, is_known=not unknown_paths and isinstance(source, dict)), []
    # A partly computed conversation can't be checked, but a computed setting is just omitted.
    computed_keys = {path[0] if path else None for path in unknown_paths}
    if isinstance(source, list) or not computed_keys.isdisjoint((None, *_CONVERSATION_KEYS)):
        return None
    static_members = {key: value for key, value in source.items() if key not in computed_keys}
    unread_values = [
        value for key, value in members.items() if key in computed_keys or key not in _CHECKED_KEYS
    ]
    call_nodes = [node.func, *node.args] if isinstance(node, ast.Call) else []
    excerpt = excerpt._replace(source=static_members, holes=())
    return _mark_complete(excerpt, is_known="system" not in computed_keys), [
        *call_nodes,
        *unread_values,
    ]


def evaluate_json(
    node: ast.expr, evaluator: StringEvaluator, unknown_paths: list[JsonPath], path: JsonPath = ()
) -> Json:
    """Convert `node` to JSON, appending the path of each non-literal part to `unknown_paths`."""
    if (members := get_members(node)) is not None:
        if None in members:
            unknown_paths.append(path)
        values = {
            key: evaluate_json(member, evaluator, unknown_paths, (*path, key))
            for key, member in members.items()
            if key is not None
        }
        return values if isinstance(node, ast.Dict) else list(values.values())
    match node:
        case ast.Constant(value=None | bool() | int() | float() | str() as constant):
            return constant
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
    unknown_paths.append(path)
    return evaluator.evaluate_or_placeholder(node).text


def convert_keywords_to_dict(call: ast.Call) -> ast.Dict:
    """Return the keyword arguments of `call` as a dict node."""
    keys = [
        ast.copy_location(ast.Constant(keyword.arg), keyword) if keyword.arg else None
        for keyword in call.keywords
    ]
    return ast.copy_location(ast.Dict([*keys], [keyword.value for keyword in call.keywords]), call)


def _mark_complete(excerpt: Excerpt, *, is_known: bool) -> Excerpt:
    return excerpt._replace(get_complete=lambda: excerpt) if is_known else excerpt


def _extract_literal(node: ast.AST) -> ast.expr | None:
    """Return `node` if it is a dict or a list, or its keywords if it sends a request."""
    if isinstance(node, ast.Call) and _REQUEST_ARGUMENTS & {
        keyword.arg for keyword in node.keywords
    }:
        return convert_keywords_to_dict(node)
    return node if isinstance(node, (ast.Dict, ast.List)) else None


def _build_locator(
    root: ast.expr, program: Program, evaluator: StringEvaluator
) -> Callable[[Position], int]:
    members = cache(get_members)
    evaluate = cache(evaluator.evaluate)

    def locate(position: Position) -> int:
        node = root
        for key in position.path:
            if key not in (children := members(node) or {}):
                break
            node = children[key]
        if isinstance(position, TextRange) and (string := evaluate(node)):
            return string.locate(position.start)
        return program.source.get_start(node)

    return locate
