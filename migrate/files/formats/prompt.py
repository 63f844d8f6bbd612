"""Text, XML and templates: one prompt, unless it is JSON, a table or an XML resource."""

from contextlib import suppress

from migrate.files.document import Document, create_text_excerpt
from migrate.files.formats.front_matter import read_with_front_matter
from migrate.findings import InputError
from migrate.legacy.dialect import ANY_DEFINITION, CALLS
from migrate.legacy.parse.elements.content import unescape_xml
from migrate.text.patterns import compile_lazily
lazy from migrate.files.formats import json
lazy from migrate.files.formats.container import csv, model, xml
lazy from migrate.files.formats.container.excerpts import create_document
lazy from migrate.files.source import generic
lazy from migrate.text.source_map import SourceMap

_SAVED_REQUEST = compile_lazily(r'\s*(?:\[\s*)?\{\s*"')
_ESCAPED_PROMPT = compile_lazily(rf"(?i)&lt;{(ANY_DEFINITION | CALLS).pattern}&gt;[^<]*")
_XML_START = compile_lazily(r"\s*<[\w?!]")
_SETTINGS_ROOT = compile_lazily(
    r"(?i)(?:\s*<[?!][^<>]*>)*+\s*<(?:resources|config|configuration|settings|beans|properties)[\s>]"
)
# After any title rows: column names between tabs, or names of a few words between other delimiters.
_COLUMN_NAME = r'[ ]?"?(?:[\w#./()-]++(?: [\w#./()-]++){0,2})?(?<!\.)"?[ ]?'
_TABLE_HEADER = compile_lazily(
    r"(?:[^\r\n<]{0,80}\r?\n){0,3}?(?:[^\t\r\n<]{1,80}(?:\t[^\t\r\n<]{0,80})++\r?\n[^\t\r\n]*\t"
    rf"|{_COLUMN_NAME}(?P<delimiter>[,;|]){_COLUMN_NAME}(?:(?P=delimiter){_COLUMN_NAME})*+\r?\n)"
)
_ENTITY = compile_lazily(r"&#?\w+;")


def read(text: str, *, named: bool, with_prose: bool = False) -> Document:
    if _SAVED_REQUEST.match(text) and (">\\n" in text or text.rstrip()[-1] in "}]"):
        return json.read(text, named=named, with_prose=with_prose)
    if _XML_START.match(text) and (resource := _read_resource(text, with_prose=with_prose)):
        return resource
    if _TABLE_HEADER.match(text) and (table := _read_table(text, with_prose=with_prose)):
        return table
    document = read_with_front_matter(text, with_prose=with_prose)
    excerpts = list(document.excerpts)
    if text.startswith("<?xml"):  # The text of one of its elements may be a prompt of its own.
        for match in _ESCAPED_PROMPT.finditer(text):
            prompt = SourceMap().add_range(text, *match.span(), _ENTITY, unescape_xml)
            excerpts.append(create_text_excerpt(prompt.text).map_offsets(prompt.get_source_offset))
    return document._replace(excerpts=excerpts)


def _read_table(text: str, *, with_prose: bool) -> Document | None:
    """Return the document of a spreadsheet's text export, or `None` if its rows are ragged."""
    with suppress(InputError):
        table = csv.parse(text)
        if len({len(row) for row in table.data}) == 1 and len(table.data[0]) > 1:
            return create_document(text, table, with_prose=with_prose)
    return None


def _read_resource(text: str, *, with_prose: bool) -> Document | None:
    """Return the document of XML that has its prompts as values, or `None` for a prompt."""
    is_settings = _SETTINGS_ROOT.match(text)
    if "&lt;" in text or "&#" in text or "<![CDATA[" in text or (is_settings and with_prose):
        with suppress(model.UnsupportedSyntaxError):
            return create_document(text, xml.parse(text), with_prose=with_prose)
    return generic.read(text) if is_settings else None
