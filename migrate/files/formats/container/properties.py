"""Java's `.properties`, by the rules of `java.util.Properties.load`. Dots nest the keys."""

import json
import re

from migrate.files.formats.container.model import Container, nest_entries
from migrate.files.string_editing import Segment, StoredString
from migrate.text.edits import Edit
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import SourceMap, unescape

_ENTRY = compile_lazily(
    r"(?s)[ \t\f\r\n]*+(?:(?P<comment>[#!][^\r\n]*)"
    r"|(?P<key>(?:[^\\=: \t\f\r\n]|\\\r\n|\\.)*+)[ \t\f]*[=:]?[ \t\f]*"
    r"(?P<value>(?:[^\\\r\n]|\\\r\n|\\.)*+))"
)
_ESCAPE = compile_lazily(
    r"\\(?:(?:\r\n?|\n)[ \t\f]*|u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|.)"
)
_LINE_BREAK = compile_lazily(r"\\n(?:\\\r?\n[ \t]*)?")


def parse(text: str) -> Container:
    entries, comments = [], []
    for entry in _ENTRY.finditer(text):
        if entry["comment"]:
            comments.append(entry.span("comment"))
        elif entry["key"] or entry["value"]:
            key = _ESCAPE.sub(lambda escape: _decode_escape(escape[0]), entry["key"])
            entries.append((tuple(key.split(".")), entry.start("key"), _decode_value(entry)))
    return nest_entries(entries, comments, parse)


def _decode_value(entry: re.Match[str]) -> StoredString:
    def encode(text: str) -> str:
        # An ASCII value stays ASCII, since Java may read the file as ISO 8859-1.
        escaped = "\n".join(
            json.dumps(line, ensure_ascii=entry["value"].isascii())[1:-1].replace('\\"', '"')
            for line in text.split("\n")
        )
        line_break = _LINE_BREAK.search(entry["value"])
        return escaped.replace("\n ", "\n\\ ").replace("\n", line_break[0] if line_break else "\\n")

    start, end = entry.span("value")
    return StoredString(
        SourceMap().add_range(entry.string, start, end, _ESCAPE, _decode_escape),
        [Segment(start, end, encode)],
        rewrite=lambda text: Edit(start, end, "\\" * text.startswith(" ") + encode(text)),
    )


def _decode_escape(escape: str) -> str:
    if escape[1] in "\r\n":
        return ""
    return unescape(escape) if escape[1] in "tnrf" or len(escape) > 2 else escape[1]
