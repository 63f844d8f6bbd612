"""Read what a recorded prompt stated about its tools, without the defaults of a conversion."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from migrate.bridge.translate.style.program_tools import read_program_tools
from migrate.conversion import read_source
from migrate.findings import Problem, quote
from migrate.findings.catalog import syntax_rules
from migrate.findings.positions import Position, TextRange, resolve_path
from migrate.json_values.limits import copy_json
from migrate.json_values.schemas import iter_subschemas
from migrate.legacy.dialect import DEFINITION, JSON_DEFINITION
from migrate.legacy.values.signatures import Signature
from migrate.model import Json, JsonObject, Tool
from migrate.text.patterns import compile_lazily

_DEFINITION_END = compile_lazily((DEFINITION | JSON_DEFINITION).close_pattern)
_REQUIREDNESS_FIELD = compile_lazily(
    r"""(?i)<(?:required|optional)|\s(?:required|optional)=["']|["']required["']\s*:"""
)


class StatedTool(NamedTuple):
    """A recorded `tool`. A parameter has a type only if the definition gave one.

    `original_name` and `renamed_parameters` (original to native) have the names that the API would
    reject. `states_requiredness` is whether the definition has a field that marks parameters.
    """

    tool: Tool
    original_name: str
    renamed_parameters: dict[str, str]
    states_requiredness: bool

    def create_signature(self) -> Signature:
        return Signature(self.tool.name, self.tool.schema, self.renamed_parameters)


type StatedTools = Mapping[str, StatedTool]


class StatedToolReader:
    """A reader that returns the same mapping for equal prompts."""

    def __init__(self) -> None:
        self._cache: dict[str, StatedTools] = {}

    def read_tools(self, prompt: JsonObject) -> StatedTools:
        """Return the tools of the request `prompt` by their native names."""
        key = json.dumps(prompt)
        if key not in self._cache:
            self._cache[key] = {stated.tool.name: stated for stated in _iter_tools(prompt)}
        return self._cache[key]


def count_definitions(texts: Iterable[str]) -> int:
    """Count the legacy definitions in `texts`."""
    return sum(len(_DEFINITION_END.findall(text)) for text in texts)


def _iter_tools(prompt: JsonObject) -> Iterator[StatedTool]:
    result = read_source(prompt)
    program_tools = dict(read_program_tools(result))
    untyped = [problem for problem in result.problems if problem.rule is syntax_rules.MISSING_TYPE]
    for tool in result.conversation.tools:
        name, parameters = program_tools[tool.name]
        renamed = {
            parameter.name: native
            for native, parameter in parameters.items()
            if parameter.name != native
        }
        states_requiredness = True
        if isinstance(span := tool.span, TextRange):
            definition = resolve_path(prompt, span.path)[span.start : span.end]
            states_requiredness = bool(_REQUIREDNESS_FIELD.search(definition))
            problems = [problem for problem in untyped if _contains(span, problem.span)]
            tool = tool._replace(schema=_remove_assumed_types(tool.schema, problems, renamed))
        yield StatedTool(tool, name, renamed, states_requiredness)


def _contains(outer: TextRange, inner: Position) -> bool:
    is_same_text = isinstance(inner, TextRange) and inner.path == outer.path
    return is_same_text and isinstance(inner, TextRange) and outer.start <= inner.start < outer.end


def _remove_assumed_types(
    schema: Json, problems: Sequence[Problem], renamed: Mapping[str, str]
) -> Json:
    """Return `schema` without the string type of each parameter that one of `problems` names."""
    if not problems:
        return schema
    schema = copy_json(schema)
    original_names = {native: original for original, native in renamed.items()}
    for path, subschema in iter_subschemas(schema):
        if path[-2:-1] == ("properties",) and subschema.get("type") == "string":
            name = quote(original_names.get(str(path[-1]), str(path[-1])))
            if any(name in problem.cause for problem in problems):
                del subschema["type"]
    return schema
