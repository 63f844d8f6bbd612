"""YAML, with requests or prompt strings at any depth. Comments and order survive an edit."""

from migrate.files.document import Document
from migrate.files.formats.json import unwrap_nested_json
from migrate.files.formats.request_search import iter_excerpts
from migrate.files.formats.yaml.layout import YamlLayout
from migrate.files.formats.yaml.parsing import parse
from migrate.findings import InputError
from migrate.findings.catalog import input_rules
from migrate.model import Json
from migrate.templates import has_control
lazy from migrate.files.source import generic


def read(text: str, *, named: bool, with_prose: bool = False) -> Document:
    """Parse `text`. The data of a stream of several documents is the list of them."""
    try:
        data, layout = load_yaml(text)
    except InputError as error:
        is_template = "{{" in text or "<%" in text or has_control(text, 0, len(text))
        if error.problems[0].rule is input_rules.LIMIT_EXCEEDED or not is_template:
            raise
        return generic.read(text)  # A template is valid YAML only after rendering.
    outer_excerpts = iter_excerpts(data, layout, named=named, with_prose=with_prose)
    excerpts = [inner for outer in outer_excerpts for inner in unwrap_nested_json(outer)]
    return Document("data", text, excerpts, data, layout, editor=layout)


def load_yaml(text: str) -> tuple[Json, YamlLayout]:
    parsed = parse(text)
    return parsed.data, YamlLayout(text, parsed)
