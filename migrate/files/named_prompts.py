"""Resolves references to a prompt variable, such as `app.py:PROMPT` or `book.ipynb:PROMPT`."""

lazy import ast

from migrate.files.document import Document, Excerpt, create_embedded_excerpt, make_character_range
from migrate.findings import InputError, format_suggestion
from migrate.findings.catalog import code_rules
from migrate.findings.positions import ROOT_PATH, Position
lazy from migrate.files.formats.notebook import Notebook
lazy from migrate.files.source.python.program import Program
lazy from migrate.files.source.python.strings import StringEvaluator
lazy from migrate.files.source.python.syntax import parse_module

_EXTENSIONS = (".py", ".pyw", ".ipynb")


def split_reference(reference: str) -> tuple[str, str] | None:
    """Split `reference` into a path and a variable name, or return `None` if it is a plain path."""
    path, _, name = reference.rpartition(":")
    return (path, name) if path.lower().endswith(_EXTENSIONS) and name.isidentifier() else None


def evaluate_constant(
    kind: str, text: str, name: str, *, keep_placeholders: bool = False
) -> Excerpt:
    """Statically evaluate the final value of the top-level variable `name` in `text`.

    Raise `InputError` if any part is known only at run time. With `keep_placeholders`, an unknown
    variable stays in the result as `{name}`.
    """
    if kind == "notebook":
        program, locate, _ = Notebook(text).build_program()
    elif module := parse_module(text):
        program, locate = Program(text, module), int
    else:
        raise _create_input_error(
            ROOT_PATH, f"can't evaluate {name}: the file is not valid Python 3.15"
        )
    if name not in program.names.global_names:
        remedy = format_suggestion(
            name, program.names.global_names, "Name a variable of the top level."
        )
        raise _create_input_error(ROOT_PATH, f"nothing is assigned to {name}", remedy)
    value = program.names.resolve_final_value(name)
    string = value and StringEvaluator(program, inlines_prompts=True).evaluate(value)
    unknowns = list(string.unknowns if string else ())
    if keep_placeholders:
        unknowns = [node for node in unknowns if node and not isinstance(node, ast.Name)]
    if string and not unknowns:
        return create_embedded_excerpt(string).map_offsets(locate)
    position = make_character_range(locate(program.source.get_start(value))) if value else ROOT_PATH
    variable_suffix = next((f" ({node.id})" for node in unknowns if isinstance(node, ast.Name)), "")
    raise _create_input_error(
        position, f"{name}, or a part of it{variable_suffix}, is known only when the program runs"
    )


def load_constant_document(kind: str, text: str, name: str) -> Document:
    """Return a prompt document whose only excerpt is the value of the variable `name`."""
    return Document("prompt", text, [evaluate_constant(kind, text, name)._replace(embedded=False)])


def _create_input_error(
    position: Position, cause: str, remedy: str = code_rules.RECORD_REMEDY
) -> InputError:
    return InputError([code_rules.UNKNOWN_PROMPT.create_problem(position, cause, remedy)])
