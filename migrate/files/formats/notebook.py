"""Read-only parsing of Jupyter notebooks: code cells, Markdown cells and outputs."""

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import Cell, Document, Excerpt, InactiveExcerpt, create_embedded_excerpt
from migrate.files.formats import json, markdown
from migrate.files.layout import Node
from migrate.files.source import generic, python
from migrate.files.source.python import ipython
from migrate.files.source.python.program import Program
from migrate.files.source.python.syntax import iter_strings_and_comments, parse_module
from migrate.files.source.python.unparsed import read_unparsed
from migrate.files.source.string_values import MappedString, concatenate_strings, remove_matches
from migrate.findings import InputError
from migrate.findings.positions import JsonPath, locate_offsets
from migrate.model import Json
from migrate.text.source_map import Locator, SourceMap, join_texts

_ANSI_ESCAPE = r"\x1b\[[0-9;]*[A-Za-z]"
_OUTPUT_PATHS: tuple[JsonPath, ...] = (("text",), ("data", "text/plain"), ("data", "text/markdown"))

# A cell position, the cell's text, and the offset in that text.
type CellLocation = tuple[Cell, str, int]


class _CellText(NamedTuple):
    """A cell's source or one of its outputs. `kind` is the cell's type, or `output`."""

    cell: int
    kind: str
    path: JsonPath


class Notebook:
    """The cells and outputs of the notebook `text`. Raises `InputError` if it is not JSON."""

    def __init__(self, text: str) -> None:
        self._text, self._data, self._layout = text, json.parse(text), json.JsonLayout(text)
        self._texts = [
            cell_text
            for cell_text in _iter_cell_texts(self._data)
            if _get_value(self._data, cell_text.path)
        ]
        metadata = _get_value(self._data, ("metadata",))
        language = _get_value(metadata, ("kernelspec", "language")) or _get_value(
            metadata, ("language_info", "name")
        )
        self.language = str(language or "python").lower()

    def list_strings(self, *kinds: str) -> list[MappedString]:
        return [
            self._read_string(cell_text.path)
            for cell_text in self._texts
            if cell_text.kind in kinds
        ]

    def build_program(self) -> tuple[Program, Locator, list[MappedString]]:
        """Return the Python cells as one module, its locator, and the remaining code cells."""
        cells = self.list_strings("code")
        is_python = self.language.startswith("python")
        masked = {
            index: cell._replace(text=ipython.mask_ipython_commands(cell.text))
            for index, cell in enumerate(cells)
            if is_python and ipython.is_python(cell.text)
        }
        source = _join_cells(masked.values())
        if (module := parse_module(source.text)) is None:
            masked = {index: cell for index, cell in masked.items() if parse_module(cell.text)}
            source = _join_cells(masked.values())
            module = parse_module(source.text)
        if module is None:
            masked, source, module = {}, _join_cells([]), ast.Module([], [])
        others = [cell for index, cell in enumerate(cells) if index not in masked]
        return Program(source.text, module), source.locate, others

    def locate_offsets(self, offsets: list[int]) -> Iterator[tuple[int, CellLocation]]:
        """Yield each of the file `offsets` that is in a cell or an output, with its location."""
        offsets = sorted(offsets)
        for number, kind, path in self._texts:
            node = self._get_node(path)
            file_offsets = offsets[
                bisect_left(offsets, node.start) : bisect_left(offsets, node.end)
            ]
            if not file_offsets:
                continue
            text, locate, _ = self._read_string(path)
            text_offsets = [
                max(0, bisect_right(range(len(text)), offset, key=locate) - 1)
                for offset in file_offsets
            ]
            lines = locate_offsets(text, text_offsets)
            for offset, text_offset in zip(file_offsets, text_offsets, strict=True):
                yield (
                    offset,
                    (
                        Cell(number, *lines[text_offset], is_output=kind == "output"),
                        text,
                        text_offset,
                    ),
                )

    def is_comment(self, offset: int) -> bool:
        """Return whether the file `offset` is in a comment of a Python or Markdown cell."""
        for _, (cell, text, text_offset) in self.locate_offsets([offset]):
            if cell.is_output:
                return False
            if _get_value(self._data, ("cells", cell.number - 1, "cell_type")) != "code":
                return text.rfind("<!--", 0, text_offset) > text.rfind("-->", 0, text_offset)
            comments = (token for token in iter_strings_and_comments(text) if not token.quote)
            return any(token.start <= text_offset < token.end for token in comments)
        return False

    def _get_node(self, path: JsonPath) -> Node:
        node = self._layout.root
        for key in path:
            node = self._layout.get_members(node)[key]
        return node

    def _read_string(self, path: JsonPath) -> MappedString:
        """Return the text at `path`, which is stored as a string or as a list of lines."""
        value = _get_value(self._data, path)
        lines = list(map(str, value)) if isinstance(value, list) else [str(value)]

        @cache
        def get_locator(index: int) -> Locator:
            node = self._get_node((*path, index) if isinstance(value, list) else path)
            return SourceMap().add_range(self._text, node.start + 1, node.end - 1).get_source_offset

        def locate(index: int, offset: int) -> int:
            return get_locator(index)(offset)

        return MappedString(
            *join_texts([(line, partial(locate, index)) for index, line in enumerate(lines)], "")
        )


def read(text: str) -> Document:
    notebook = Notebook(text)
    program, locate, others = notebook.build_program()
    parts = [python.read_program(program).map_offsets(locate)]
    parts += (
        _read_standalone_cell(cell.text, notebook.language).map_offsets(cell.locate)
        for cell in others
    )
    inactive = [entry for part in parts for entry in part.inactive]
    for cell in notebook.list_strings("markdown", "raw"):
        inactive += (
            InactiveExcerpt(excerpt, "a Markdown cell") for excerpt in _find_markdown_excerpts(cell)
        )
    for output in notebook.list_strings("output"):
        inactive += (
            InactiveExcerpt(excerpt, "a cell's output") for excerpt in _find_output_excerpts(output)
        )
    return Document(
        "code",
        text,
        [excerpt for part in parts for excerpt in part.excerpts],
        code=[code for part in parts for code in part.code],
        inactive=inactive,
        calls=[call for part in parts for call in part.calls],
        is_comment=notebook.is_comment if notebook.language.startswith("python") else None,
        problems=[problem for part in parts for problem in part.problems],
    )


def locate_cells(text: str, offsets: list[int]) -> dict[int, CellLocation]:
    """Map `offsets` in the notebook `text` to cell locations. An invalid notebook has none."""
    try:
        return dict(Notebook(text).locate_offsets(offsets))
    except InputError:
        return {}


def _join_cells(cells: Iterable[MappedString]) -> MappedString:
    return concatenate_strings([*cells, MappedString.from_synthetic_text("", 0)], "\n\n")


def _read_standalone_cell(cell: str, language: str) -> Document:
    """Parse a `cell` that is not part of the notebook's Python module."""
    if not ipython.is_python(cell):
        return generic.read_language(cell, _detect_magic_language(cell))
    if language.startswith("python"):
        return read_unparsed(ipython.mask_ipython_commands(cell))
    return generic.read_language(cell, generic.get_language(language))


def _detect_magic_language(cell: str) -> generic.Language | None:
    """Return the language that a magic such as `%%bash` or `%%writefile app.js` gives `cell`."""
    words = cell.lstrip().removeprefix("%%").partition("\n")[0].split() or [""]
    return generic.get_language(words[0]) or generic.detect_language(words[-1])


def _find_markdown_excerpts(cell: MappedString) -> list[Excerpt]:
    if not LEGACY.matches_text(cell.text):
        return []
    document = markdown.read(cell.text).map_offsets(cell.locate)
    return [*document.excerpts, *(inactive.excerpt for inactive in document.inactive)]


def _find_output_excerpts(output: MappedString) -> list[Excerpt]:
    if not LEGACY.matches_text(output.text):
        return []
    plain = remove_matches(output, _ANSI_ESCAPE)
    if ">\\n" not in plain.text:
        return [create_embedded_excerpt(plain)]
    # The output is the `repr` of a string, or of an object with strings in it.
    document = generic.read_language(plain.text, generic.get_language("python"))
    return list(document.map_offsets(plain.locate).excerpts)


def _iter_cell_texts(notebook: Json) -> Iterator[_CellText]:
    cells = _get_value(notebook, ("cells",))
    for index, cell in enumerate(cells if isinstance(cells, list) else ()):
        yield _CellText(
            index + 1, str(_get_value(cell, ("cell_type",))), ("cells", index, "source")
        )
        outputs = _get_value(cell, ("outputs",))
        for number in range(len(outputs) if isinstance(outputs, list) else 0):
            for keys in _OUTPUT_PATHS:
                yield _CellText(index + 1, "output", ("cells", index, "outputs", number, *keys))


def _get_value(data: Json, path: JsonPath) -> Json:
    """Return the value at `path` in `data`, or `None` if there is none."""
    try:
        for key in path:
            data = data[key]
    except LookupError, TypeError:
        return None
    return data
