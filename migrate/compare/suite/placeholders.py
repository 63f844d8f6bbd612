"""Detection and substitution of the placeholders that a suite's `vars` define."""

from collections.abc import Collection, Iterator, Mapping

from migrate.legacy.dialect import CALLS, RESULTS
from migrate.model import Json
from migrate.native.wire import Message
from migrate.text.patterns import compile_lazily

_VARIABLE = compile_lazily(r"\{\{\s*([^\W\d][\w.]*)\s*\}\}|\{\$?([^\W\d]\w*)\}")
_ENGINE_SYNTAX = compile_lazily(
    r"\{%.{0,200}?%\}|<%.{0,200}?%>|\{\{[#/>]\w.{0,200}?\}\}|\{\{\s*[\w.]+\s*\|.{0,200}?\}\}"
)


def find_question_placeholder(turn: Message, variables: Collection[str]) -> str | None:
    """Return the last placeholder in the user `turn` that is not among `variables`, if any."""
    names = [name for name in iter_placeholders(turn) if name not in variables]
    return names[-1] if names and turn["role"] == "user" else None


def iter_placeholders(value: Json) -> Iterator[str]:
    for text in _iter_prose(value):
        yield from (match[1] or match[2] for match in _VARIABLE.finditer(text))


def iter_template_syntax(value: Json) -> Iterator[str]:
    """Yield the conditions, loops and filters in `value`, which need a template engine."""
    return (match[0] for text in _iter_prose(value) for match in _ENGINE_SYNTAX.finditer(text))


def _iter_prose(value: Json) -> Iterator[str]:
    """Yield the strings in `value`, except schemas, calls and results, whose braces are data."""
    if isinstance(value, str):
        for block in (CALLS, RESULTS):
            first, *rest = value.split(block.open)
            value = "".join([first, *(part.split(block.close, 1)[-1] for part in rest)])
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _iter_prose(item)
    elif isinstance(value, dict) and value.get("type") not in ("tool_use", "tool_result"):
        yield from _iter_prose([item for key, item in value.items() if key != "input_schema"])


def substitute(value: Json, variables: Mapping[str, str]) -> Json:
    """Return `value` with `variables` substituted in each string."""
    if not variables:
        return value
    if isinstance(value, str):
        return _VARIABLE.sub(lambda match: variables.get(match[1] or match[2], match[0]), value)
    if isinstance(value, list):
        return [substitute(item, variables) for item in value]
    if isinstance(value, dict):
        return {key: substitute(item, variables) for key, item in value.items()}
    return value
