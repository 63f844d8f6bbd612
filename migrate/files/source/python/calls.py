"""Extracts a Python module's calls of Claude: Messages, Text Completions and Bedrock."""

import ast
from collections.abc import Iterable, Iterator

from migrate.files.discovery.prefilter import CALLER
from migrate.files.model_calls import ModelCall, Reference
from migrate.files.source.python.program import Program
from migrate.files.source.python.strings import StringEvaluator, get_members
from migrate.files.source.python.values import convert_keywords_to_dict
from migrate.legacy import dialect
from migrate.native.forms import is_claude
from migrate.text.patterns import compile_lazily

# Arguments by name. The key `None` stands for those that are known only at run time.
type Arguments = dict[str | int | None, ast.expr]

_SDK_METHODS = compile_lazily(
    r"(?:\bmessages(?:\.with_\w+)?\.(?:create|stream|parse|tool_runner)"
    r"|(?<!\bchat\.)\bcompletions?(?:\.with_\w+)?\.create|\.completion)\Z"
)
_BEDROCK_METHODS = (".invoke_model", ".invoke_model_with_response_stream")
_CLAUDE_ONLY_KEYS = ("max_tokens_to_sample", "anthropic_version")
_PROMPT_KEYS = ("system", "prompt", "messages")
_FILE_NAME = compile_lazily(r"[^\s{}<>*:\0]{1,200}\.\w{1,10}")
_MAX_NESTING = 10
_MAX_DEPENDENCY_COUNT = 2_000


class CallReader:
    """Reads the model calls of one module."""

    def __init__(self, program: Program) -> None:
        self._program, self._evaluator = program, StringEvaluator(program, inlines_prompts=True)
        self._may_have_aliases = CALLER.matches_text(program.code)  # Resolving names is slow.

    def read_calls(self, nodes: Iterable[ast.AST]) -> list[ModelCall]:
        """Return the static information on each call of Claude among `nodes`."""
        calls = (node for node in nodes if isinstance(node, ast.Call))
        return [model_call for call in calls for model_call in self._read_call(call) if model_call]

    def _read_call(self, call: ast.Call) -> Iterator[ModelCall | None]:
        method = self._resolve_method(call.func)
        keywords = convert_keywords_to_dict(call)
        if method.endswith(_BEDROCK_METHODS):
            arguments = self._resolve_arguments(keywords)
            request = self._resolve_arguments(arguments.get("body", call))
            model = arguments.get("modelId")
            yield self._create_model_call(call, request, model, is_messages_api=False)
        elif _SDK_METHODS.search(method):
            yield self._read_sdk_request(call, method, self._resolve_arguments(keywords))
        elif method.endswith("messages.batches.create"):
            for node in self._collect_dependencies(keywords):
                if isinstance(node, (ast.Dict, ast.Call)):
                    entry = convert_keywords_to_dict(node) if isinstance(node, ast.Call) else node
                    if params := (get_members(entry) or {}).get("params"):
                        yield self._read_sdk_request(call, method, self._resolve_arguments(params))
        elif call.args and _SDK_METHODS.search(method := self._resolve_method(call.args[0])):
            # A wrapper such as `partial` forwards its keywords, and its caller may add more.
            yield self._read_sdk_request(
                call, method, self._resolve_arguments(keywords) | {None: call}
            )

    def _resolve_method(self, node: ast.expr) -> str:
        """Return the dotted name of the attribute that `node` refers to, or "" if it is none."""
        node = self._program.resolve_expression(node) if self._may_have_aliases else node
        return _format_dotted_name(node) if isinstance(node, ast.Attribute) else ""

    def _read_sdk_request(
        self, call: ast.Call, method: str, request: Arguments
    ) -> ModelCall | None:
        if "extra_body" in request:
            extra = self._resolve_arguments(request["extra_body"])
            request |= {key: value for key, value in extra.items() if key}
        is_messages_api = "messages." in method and {"model", "messages"} <= request.keys()
        return self._create_model_call(
            call, request, request.get("model"), is_messages_api=is_messages_api
        )

    def _create_model_call(
        self, call: ast.Call, request: Arguments, model: ast.expr | None, *, is_messages_api: bool
    ) -> ModelCall | None:
        name = self._evaluator.evaluate_text(model) if model else None
        has_claude_keys = is_messages_api or any(key in request for key in _CLAUDE_ONLY_KEYS)
        if not (has_claude_keys if name is None else is_claude(name)):
            return None
        start = self._program.source.get_start
        literal = self._evaluator.evaluate(model) if model and name else None
        return ModelCall(
            keys={
                str(key): start(value)
                for key, value in request.items()
                if self._is_sent(key, value)
            },
            model=name,
            model_offset=literal.locate(0) if literal else start(call),
            model_import=self._find_import(model) if model and name is None else None,
            prefill=self._find_prefill(request),
            may_have_tools="tools" in request or None in request,
            prompt_sources=list(self._iter_prompt_sources(request)),
        )

    def _find_import(self, node: ast.expr) -> Reference | None:
        origin = self._find_origin(self._program.resolve_expression(node))
        return origin and Reference(*origin, self._program.source.get_start(node))

    def _is_sent(self, key: str | int | None, value: ast.expr) -> bool:
        match self._program.resolve_expression(value):
            case ast.Constant(value=None):
                return False
            case ast.Name(id=name) | ast.Attribute(attr=name) if name in ("NOT_GIVEN", "omit"):
                return False
        return key is not None

    def _resolve_arguments(self, node: ast.expr, nesting: int = 0) -> Arguments:
        """Return the members of the dict `node`, through names, `**`, `dict()` and `dumps()`."""
        node = self._program.resolve_expression(node)
        if nesting > _MAX_NESTING:
            return {None: node}
        match node:
            case ast.Call(func=ast.Attribute(attr="dumps") | ast.Name(id="dumps"), args=[inner]):
                return self._resolve_arguments(inner, nesting + 1)
            case ast.Call(func=ast.Attribute(attr="encode", value=inner)):
                return self._resolve_arguments(inner, nesting + 1)
            case ast.Call(func=ast.Name(id="dict"), args=[]):
                return self._resolve_arguments(convert_keywords_to_dict(node), nesting + 1)
            case ast.Name() if len(values := self._program.names.find_possible_values(node)) == 1:
                # The dict is mutated after its assignment, so it may have further keys.
                arguments = self._resolve_arguments(values[0], nesting + 1)
                for mutation in self._program.names.find_mutations(node):
                    self._apply_mutation(mutation, arguments)
                return arguments | {None: node}
            case ast.Dict():
                members = get_members(node) or {}
                if node.keys.count(None) != 1:
                    return members
                unpacked = node.values[node.keys.index(None)]
                del members[None]
                return self._resolve_arguments(unpacked, nesting + 1) | members
        return {None: node}

    def _apply_mutation(self, mutation: ast.AST, arguments: Arguments) -> None:
        """Update `arguments` with the keys that `mutation` adds or removes."""
        match mutation:
            case ast.Subscript(ast.Name(), ast.Constant(str(key)), ast.Store()):
                if value := getattr(self._program.get_parents(mutation)[mutation], "value", None):
                    arguments[key] = value
            case ast.Subscript(ast.Name(), ast.Constant(str(key)), ast.Del()):
                arguments.pop(key, None)
            case ast.Call(ast.Attribute(ast.Name(), "pop"), [ast.Constant(str(key)), *_]):
                arguments.pop(key, None)
            case ast.Call(ast.Attribute(ast.Name(), "update"), operands):
                for operand in (*operands, convert_keywords_to_dict(mutation)):
                    arguments.update(get_members(operand) or {})

    def _find_prefill(self, request: Arguments) -> int | None:
        """Return the offset of the trailing assistant turn of `request`, if any."""
        if "prompt" in request and (prompt := self._evaluator.evaluate(request["prompt"])):
            _, marker, rest = prompt.text.rpartition(dialect.MARKERS["assistant"])
            is_prefilled = marker and rest.strip() and dialect.MARKERS["user"] not in rest
            return prompt.locate(len(prompt.text) - len(rest.lstrip())) if is_prefilled else None
        if "messages" not in request or not (last := self._find_last_message(request["messages"])):
            return None
        role = self._resolve_arguments(last).get("role")
        is_assistant = role and self._evaluator.evaluate_text(role) == "assistant"
        return self._program.source.get_start(last) if is_assistant else None

    def _find_last_message(self, messages: ast.expr) -> ast.expr | None:
        while isinstance(messages := self._program.resolve_expression(messages), ast.BinOp):
            messages = messages.right
        if isinstance(messages, (ast.List, ast.Tuple)):
            return self._program.resolve_expression(messages.elts[-1]) if messages.elts else None
        match (
            self._program.names.find_mutations(messages) if isinstance(messages, ast.Name) else []
        ):
            case [*_, ast.Call(ast.Attribute(ast.Name(), "append"), [message])]:
                # Computed content is a model reply, which other code may follow with a user turn.
                content = self._resolve_arguments(message).get("content")
                return message if content and self._evaluator.evaluate_text(content) else None
        return None

    def _iter_prompt_sources(self, request: Arguments) -> Iterator[Reference]:
        """Yield the imports and file paths that the prompt of `request` depends on."""
        for argument in (request[key] for key in _PROMPT_KEYS if key in request):
            offset = self._program.source.get_start(argument)
            origins = dict.fromkeys(
                filter(None, map(self._find_origin, self._collect_dependencies(argument)))
            )
            yield from (Reference(*origin, offset) for origin in origins)

    def _collect_dependencies(self, expression: ast.expr) -> list[ast.AST]:
        """Return the nodes of `expression` and, transitively, of its variables' values."""
        nodes: list[ast.AST] = [expression]
        followed: set[ast.Name] = set()
        for node in nodes:
            if len(nodes) > _MAX_DEPENDENCY_COUNT:
                break
            if isinstance(node, ast.Name) and node not in followed:
                followed.add(node)
                value = self._program.names.resolve_value(node)
                nodes += [value] if value else self._program.names.find_possible_values(node)
                nodes += self._program.names.find_context_managers(node.id)
            nodes += ast.iter_child_nodes(node)
        return nodes[:_MAX_DEPENDENCY_COUNT]

    def _find_origin(self, node: ast.AST) -> tuple[str, str | None] | None:
        find_import = self._program.names.find_import
        match node:
            case ast.Constant(value=str(text)) if _FILE_NAME.fullmatch(text):
                return text, None
            case ast.BinOp(op=ast.Div()) if path := _extract_path_suffix(node):
                return path, None
            case ast.Name(id=name) if (origin := find_import(name)) and origin[1]:
                return origin
            case ast.Attribute(value=receiver, attr=name) if origin := find_import(
                _format_dotted_name(receiver)
            ):
                module, member = origin
                separator = "" if module.endswith(".") or not member else "."
                return f"{module}{separator}{member or ''}", name
        return None


def _format_dotted_name(node: ast.expr) -> str:
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return ".".join(reversed([*names, getattr(node, "id", "")]))


def _extract_path_suffix(node: ast.expr) -> str | None:
    """Return the literal suffix of a path such as `HERE / "prompts" / "agent.txt"`."""
    parts = []
    while isinstance(node, ast.BinOp) and isinstance(node.right, ast.Constant):
        parts.append(str(node.right.value))
        node = node.left
    path = "/".join(reversed(parts))
    return path if _FILE_NAME.fullmatch(path) else None
