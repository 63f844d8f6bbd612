"""One lazily imported module for each file kind, whose `read` parses a text into a `Document`."""

import os
from collections.abc import Callable
from functools import cache
from importlib import import_module

from migrate.files.document import Document

_EXTENSIONS = {
    "prompt": ".txt .text .xml .prompt .j2 .jinja .jinja2 .hbs .handlebars .mustache .erb .liquid "
    ".tmpl .tpl .gotmpl .njk .twig .ejs .ftl .mako .vm .st .prompty",
    "markdown": ".md .markdown .mdx",
    "json": ".json .jsonc",
    "json_lines": ".jsonl .ndjson",
    "yaml": ".yaml .yml",
    "container": ".toml .csv .tsv .properties .env .ini .cfg .tf .tfvars .hcl "
    ".resx .resw .plist .xlf .xliff .xaml .config",
    "python": ".py .pyi .pyw",
    "notebook": ".ipynb",
    "code": ".c .cc .cjs .clj .cpp .cs .dart .ex .exs .go .groovy .h .hpp .java .js .jsx .kt .kts "
    ".lua .m .mjs .php .pl .ps1 .r .rb .rs .scala .sh .sql .svelte .swift .ts .tsx .vue "
    ".bash .zsh .cts .mts .cxx .hh .mm .pm .psm1 .rake .gradle .jl .sc .cljs .json5",
}
_SOURCE_MODULES = {"python": "migrate.files.source.python", "code": "migrate.files.source.generic"}
_DATA_KINDS = ("json", "json_lines", "yaml", "prompt")
_KINDS = {ending: kind for kind, endings in _EXTENSIONS.items() for ending in endings.split()}


def detect_file_kind(path: str) -> str | None:
    """Return the file kind for the extension of `path`, or `None` if it is unknown."""
    stem, extension = os.path.splitext(path.lower())
    kind = _KINDS.get(extension)
    if kind is None and os.path.basename(stem) == ".env":
        return "container"
    # A template of a program or of data, such as app.py.j2, is not an editable prompt.
    is_template = kind == "prompt" and "." in stem
    inner_kind = _KINDS.get(os.path.splitext(stem)[1], "prompt") if is_template else "prompt"
    return kind if inner_kind in ("prompt", "markdown") else "code"


@cache  # `import_module` is too slow to call for each line of a log.
def _import_reader(kind: str) -> Callable[..., Document]:
    read: Callable[..., Document] = import_module(
        _SOURCE_MODULES.get(kind, f"{__name__}.{kind}")
    ).read
    return read


def read_document(
    kind: str, text: str, *, named: bool, path: str = "", with_prose: bool = False
) -> Document:
    """Parse `text` as a file of `kind`. `path` selects the language or the container format.

    `named` and `with_prose` are passed to `iter_excerpts`.
    """
    read = _import_reader(kind)
    if kind in _DATA_KINDS:
        return read(text, named=named, with_prose=with_prose)
    if kind == "container":
        return read(text, path=path, with_prose=with_prose)
    if kind == "markdown":
        return read(text, with_prose=with_prose)
    return read(text, path=path) if kind == "code" and path else read(text)
