"""Opens a file according to its kind, and reads each prompt or request in it."""

import errno
import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, NamedTuple
lazy import tokenize

from migrate.conversion import ReadOptions, read_source, read_stored_reply
from migrate.files.document import Document, Excerpt
from migrate.files.file_findings import FileFinding, create_file_findings
from migrate.files.formats import detect_file_kind, read_document
from migrate.files.formats.plain_text import classify_plain_text
from migrate.files.io.encoding import Encoding, decode_bytes, open_lines, read_text
from migrate.findings import Command, InputError, Problem
from migrate.findings.catalog import input_rules
from migrate.findings.positions import ROOT_PATH
from migrate.json_values.limits import MAX_BYTES, create_size_problem
from migrate.legacy.read.result import ReadResult
from migrate.model import Tool
from migrate.native.forms import detect_form
from migrate.text.patterns import compile_lazily
lazy from migrate.files.format_templates import decode_declared_template, drop_literal_placeholders

STDIN = "-"

_EXPORT_FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers", ".parquet"), "CSV"),
    **dict.fromkeys((".docx", ".doc", ".odt", ".pages", ".rtf", ".pdf"), "plain text"),
}
# A first line that leaves its value open, as only a JSON document of several lines does.
_MULTILINE_JSON = compile_lazily(r"\s*(?:\[\s*\{|\[|\{|\[[^\r\n]*,)[ \t]*[\r\n]")


class OpenFile(NamedTuple):
    """An open input file. JSON Lines has lazily read `lines`, and any other kind has `text`."""

    kind: str
    encoding: Encoding
    stat: os.stat_result
    text: str = ""
    lines: Iterator[str] = iter(())


@contextmanager
def open_input_file(path: str, encoding: str, *, by_content: bool = False) -> Iterator[OpenFile]:
    """Open `path`, with `encoding` as the default. Raise `OSError` or `InputError`.

    A file with an unknown extension is source code, unless its kind is detected `by_content`.
    """
    stdin: Any = sys.stdin and sys.stdin.buffer
    if path == STDIN and stdin is None:
        raise OSError(errno.EBADF, "Standard input is closed")
    with io.BufferedReader(stdin if path == STDIN else io.FileIO(path)) as file:
        stat = os.stat(os.devnull) if path == STDIN else os.fstat(file.fileno())
        _reject_office_file(path)
        kind = detect_file_kind(path)
        if kind == "python":
            encoding = _read_coding_declaration(file.peek()) or encoding
        if kind == "json_lines" and _MULTILINE_JSON.match(
            decode_bytes(file.peek(), encoding, "replace")[0]
        ):
            kind = "json"
        if kind is None and (path == STDIN or by_content):
            yield _open_by_content(file, encoding, stat)
        elif kind == "json_lines":
            lines, file_encoding = open_lines(file, encoding)
            yield OpenFile(kind, file_encoding, stat, lines=lines)
        elif stat.st_size > MAX_BYTES:
            raise InputError([create_size_problem("this file")])
        else:
            text, file_encoding = read_text(file, encoding)
            yield OpenFile(kind or "code", file_encoding, stat, text)


def _read_coding_declaration(head: bytes) -> str | None:
    """Return the codec other than UTF-8 that the first lines of Python source declare."""
    with suppress(SyntaxError):
        codec = tokenize.detect_encoding(io.BytesIO(head).readline)[0]
        return None if codec.startswith("utf-8") else codec
    return None


def _reject_office_file(path: str) -> None:
    extension = os.path.splitext(path)[1].lower()
    if export_format := _EXPORT_FORMATS.get(extension):
        cause, remedy = f"a {extension} file can't be read", f"Export it as {export_format}."
        raise InputError([input_rules.OFFICE_FILE.create_problem(ROOT_PATH, cause, remedy)])


def _open_by_content(file: io.BufferedReader, encoding: str, stat: os.stat_result) -> OpenFile:
    lines, file_encoding = open_lines(file, encoding)
    head: list[str] = []
    nonblank_lines: list[str] = []
    while len(nonblank_lines) < 3 and (line := next(lines, "")):
        head.append(line)
        if line.strip():
            nonblank_lines.append(line)
    is_json = bool(nonblank_lines) and nonblank_lines[0].lstrip().startswith(("{", "[", '"'))
    if (
        is_json
        and nonblank_lines[1:]
        and (_is_json_value(nonblank_lines[0]) or all(map(_is_record, nonblank_lines[1:])))
    ):
        return OpenFile("json_lines", file_encoding, stat, lines=chain(head, lines))
    data = io.BytesIO()
    for line in chain(head, lines):
        if data.write(file_encoding.encode(line)) and data.tell() > MAX_BYTES:
            break
    data.seek(0)
    text = read_text(data, file_encoding.codec)[0]
    prefix = "".join(text[:200].split())
    is_json = prefix.startswith(('{"', "[{", "{}", "[]")) or prefix in ("{", "[")
    kind = "code" if classify_plain_text(text) else "prompt"
    return OpenFile("json" if is_json else kind, file_encoding, stat, text)


def _is_json_value(line: str) -> bool:
    try:
        value = json.loads(line)
    except ValueError, RecursionError:
        return False
    return isinstance(value, dict) or "\n" in str(value)


def _is_record(line: str) -> bool:
    return line.startswith("{") and _is_json_value(line)


def iter_document_texts(file: OpenFile) -> Iterator[tuple[int, str]]:
    """Yield the first line number and the text of each non-blank document in `file`."""
    texts = enumerate(file.lines, 1) if file.kind == "json_lines" else [(1, file.text)]
    return ((number, text) for number, text in texts if text.strip())


def format_path(path: str) -> str:
    """Return `path` as it is displayed in output."""
    return "<stdin>" if path == STDIN else path.replace(os.sep, "/")


def create_open_error_finding(path: str, error: OSError) -> FileFinding:
    """Return the finding for `path`, which could not be opened because of `error`."""
    cause = f"this path can't be opened: {error.strerror or error}"
    remedy = "Check the path and its permissions."
    problem = input_rules.UNOPENABLE_PATH.create_problem(ROOT_PATH, cause, remedy)
    return create_file_findings(format_path(path), "", [problem], Command.CHECK)[0]


class LoadedExcerpt(NamedTuple):
    """An excerpt and the result of reading it."""

    excerpt: Excerpt
    read_result: ReadResult

    @property
    def tools(self) -> tuple[Tool, ...]:
        return self.read_result.definitions.tools

    @property
    def edit_blockers(self) -> tuple[Problem, ...]:
        return self.read_result.prompt.edit_blockers


class LoadedDocument(NamedTuple):
    """A document and its loaded excerpts."""

    document: Document
    excerpts: list[LoadedExcerpt]

    @property
    def has_code(self) -> bool:
        """Whether the document is a program, or has strings that can't be edited."""
        return bool(self.document.code) or any(loaded.excerpt.embedded for loaded in self.excerpts)


def load_document(
    kind: str, text: str, options: ReadOptions, *, named: bool, path: str = ""
) -> LoadedDocument:
    """Parse `text` as a file of `kind`, and read each prompt and request in it."""
    document = read_document(kind, text, named=named, path=path, with_prose=options.is_migrated)
    if document.editor and ("f-string" in text or "_type" in text):
        excerpts = [decode_declared_template(document.data, item) for item in document.excerpts]
        document = document._replace(excerpts=excerpts)
    return LoadedDocument(document, read_excerpts(document, options))


def read_excerpts(document: Document, options: ReadOptions) -> list[LoadedExcerpt]:
    """Read the excerpts of `document`. A stored reply uses the preceding request's definitions."""
    loaded: list[LoadedExcerpt] = []
    tools: tuple[Tool, ...] = ()
    for excerpt in document.excerpts:
        is_fragment = excerpt.embedded and isinstance(excerpt.source, str)
        if is_fragment:
            read_result = read_source(
                excerpt.source, options._replace(read_as="prompt", is_fragment=True)
            )
        elif loaded and _is_reply(excerpt):
            read_result = read_stored_reply(excerpt.source, options, loaded[-1].read_result, tools)
        else:
            read_result = read_source(excerpt.source, options)
        if excerpt.template:
            read_result = drop_literal_placeholders(excerpt, read_result)
        if not is_fragment:
            tools = read_result.definitions.tools or tools
        loaded.append(LoadedExcerpt(excerpt, read_result))
    return loaded


def _is_reply(excerpt: Excerpt) -> bool:
    return excerpt.path[-1:] == ("completion",) or detect_form(excerpt.source) == "response"
