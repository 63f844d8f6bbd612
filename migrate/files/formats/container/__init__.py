"""Formats that store prompts among other values. Each module's `parse` returns a `Container`."""

import os
from importlib import import_module

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import Document
from migrate.files.formats.container.excerpts import create_document
from migrate.files.formats.container.model import UnsupportedSyntaxError, normalize_line_endings
lazy from migrate.files.formats.container import terraform
lazy from migrate.files.source import generic

_MODULES = {
    ".toml": "toml",
    ".csv": "csv",
    ".tsv": "csv",
    ".properties": "properties",
    ".env": "dotenv",
    ".ini": "ini",
    ".cfg": "ini",
}


def read(text: str, path: str = "", *, with_prose: bool = False) -> Document:
    """Parse `text` in the format that `path` indicates. An unknown dialect is parsed as code."""
    name = os.path.basename(path).lower()
    extension = ".env" if name.startswith(".env") else os.path.splitext(name)[1]
    has_legacy_tags = LEGACY.matches_text(text)
    if not (has_legacy_tags or with_prose):
        return generic.read(text, path)
    if extension in (".tf", ".tfvars", ".hcl"):
        return terraform.read(text, with_prose=with_prose)
    module = import_module(f"{__name__}.{_MODULES.get(extension, 'xml')}")
    try:
        container = module.parse(normalize_line_endings(text))
    except UnsupportedSyntaxError as error:
        document = generic.read(text, path)
        if error.syntax_error and has_legacy_tags and not (document.excerpts or document.problems):
            raise error.syntax_error from None
        return document
    return create_document(text, container, with_prose=with_prose)
