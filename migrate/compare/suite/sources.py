"""Input of suite, prompt, transcript and log files, through the shared file loader."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from migrate.compare.errors import CompareError
from migrate.files.file_findings import FileFinding, create_file_findings
from migrate.files.formats import json as json_kind
from migrate.files.layout import Layout, find_entry_offset
from migrate.files.loader import OpenFile, iter_document_texts, open_input_file
from migrate.files.named_prompts import evaluate_constant, split_reference
from migrate.findings import Command, Finding, InputError, Problem, Severity, format_suggestion
from migrate.findings.catalog import compare_rules
from migrate.findings.catalog.bridge_rules import NOT_CONVERTIBLE
from migrate.findings.positions import DataPath, JsonPath, TextRange
from migrate.json_values.validation import Validator
from migrate.json_values.violations import SchemaViolation
from migrate.model import Json
lazy from migrate.files.formats import yaml

_SEE_DOCS = "docs/compare.md describes each key."


@contextmanager
def open_source_file(path: Path) -> Iterator[OpenFile]:
    """Open `path`, and convert any error in reading it to a `CompareError`."""
    text = ""
    try:
        with open_input_file(str(path), "utf-8", by_content=True) as file:
            text = file.text
            yield file
    except OSError as error:
        raise CompareError(f"{path} can't be opened: {error.strerror}.") from None
    except InputError as error:
        findings = create_file_findings(str(path), text, error.problems, Command.CONVERT)
        raise CompareError(f"{path} can't be read.", findings) from None


def strip_constant_name(reference: str) -> str:
    """Return the file path in `reference`, such as `app.py` in `app.py:PROMPT`."""
    constant = split_reference(reference)
    return constant[0] if constant else reference


def load_sources(directory: Path, reference: str) -> list[Json]:
    """Return the prompts or requests that `reference` names: one for each JSON Lines record."""
    path = directory / strip_constant_name(reference)
    with open_source_file(path) as file:
        if constant := split_reference(reference):
            return [
                evaluate_constant(file.kind, file.text, constant[1], keep_placeholders=True).source
            ]
        texts = [text for _, text in iter_document_texts(file)]
        if not texts:
            raise CompareError(f"{path} is empty. Give it a prompt or a request.")
        if file.kind == "json_lines":
            return [json_kind.parse(text) for text in texts]
        if file.kind in ("python", "notebook"):
            raise CompareError(
                f"{path} is a program. Name its prompt, as in {path.name}:PROMPT, or compare a "
                "recording from `tool-migrate run --record`."
            )
        if file.kind == "code":
            raise CompareError(
                f"{path} is a program. Record its requests with `tool-migrate run --record`, "
                "and compare the recording."
            )
        return [_parse_data(file)[0] if file.kind in ("json", "yaml") else file.text]


def _parse_data(file: OpenFile) -> tuple[Json, Layout]:
    if file.kind == "json":
        return json_kind.parse(file.text), json_kind.JsonLayout(file.text)
    return yaml.load_yaml(file.text)


def create_conversion_error(name: str, findings: Sequence[Finding]) -> CompareError:
    """Return the error for the prompt or transcript `name`, with the errors in `findings`."""
    errors = [finding for finding in findings if finding.severity is Severity.ERROR]
    message = f"{name} can't be converted, and both modes must get the same."
    causes = [FileFinding(name, error) for error in errors if error.rule != NOT_CONVERTIBLE.name]
    return CompareError(message, causes)


class DataFile:
    """A YAML or JSON suite or price table, which reports errors with line numbers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_source_file(path) as file:
            self._text = file.text
            self.data, self._layout = _parse_data(file)

    def create_error(self, path: JsonPath, cause: str, remedy: str) -> CompareError:
        problem = compare_rules.INVALID_SUITE.create_problem(DataPath(path), cause, remedy)
        return self._locate_problems([problem])

    def validate(self, definition: str | None = None) -> None:
        """Validate against the suite schema, or its `definition`. Raises `CompareError`."""
        schema = json.loads((files("migrate.schemas") / "suite.schema.json").read_bytes())
        subschema = {"$defs": schema["$defs"], "$ref": f"#/$defs/{definition}"}
        if violations := Validator(subschema if definition else schema).find_violations(self.data):
            raise self._locate_problems([_convert_violation(violation) for violation in violations])

    def _locate_problems(self, problems: list[Problem]) -> CompareError:
        offsets = [find_entry_offset(self._layout, problem.span.path) for problem in problems]
        located = [
            problem._replace(span=TextRange(offset, offset + 1))
            for problem, offset in zip(problems, offsets, strict=True)
        ]
        findings = create_file_findings(str(self.path), self._text, located, Command.CONVERT)
        return CompareError(f"{self.path} can't be used.", findings[:20])


def _convert_violation(violation: SchemaViolation) -> Problem:
    data_path = DataPath(violation.path)
    if violation.keyword == "additionalProperties" and violation.key is not None:
        remedy = format_suggestion(violation.key, violation.expected, _SEE_DOCS)
        cause = f"there is no key {violation.key!r} here"
        return compare_rules.INVALID_SUITE.create_problem(
            data_path.child(violation.key), cause, remedy
        )
    return compare_rules.INVALID_SUITE.create_problem(data_path, str(violation), _SEE_DOCS)
