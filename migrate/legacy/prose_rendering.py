"""Render a call or a result as prose that keeps its values and shows a model no syntax."""

from migrate.legacy.escapes import contains_format_markup, format_json_literal
from migrate.model import Call, Json, Result, Text


def format_call_as_prose(call: Call) -> str:
    """Render `call`. String values are verbatim, so that template expressions still work."""
    arguments = [
        f"{_escape_prose(name)} set to {_format_value(value)}" for name, value in call.input.items()
    ]
    argument_clause = f", with {' and '.join(arguments)}" if arguments else ""
    return f"(The assistant uses the tool {_escape_prose(call.name)}{argument_clause})"


def format_result_as_prose(result: Result) -> str:
    tool = f"The tool {_escape_prose(result.name)}".rstrip()
    outcome = "fails with" if result.is_error else "returns"
    return f"({tool} {outcome}: {_escape_prose(extract_result_text(result)) or 'nothing'})"


def extract_result_text(result: Result) -> str:
    """Return the text content of `result`."""
    if isinstance(result.content, tuple):
        return "\n\n".join(part.text for part in result.content if isinstance(part, Text))
    return result.content or ""


def _format_value(value: Json) -> str:
    return (
        (_escape_prose(value) or "nothing")
        if isinstance(value, str)
        else format_json_literal(value)
    )


def _escape_prose(text: str) -> str:
    """Return `text`, as a JSON string if it would parse as a block or open a code fence."""
    opens_fence = text.count("```") % 2 or text.count("~~~") % 2
    return format_json_literal(text) if opens_fence or contains_format_markup(text) else text
