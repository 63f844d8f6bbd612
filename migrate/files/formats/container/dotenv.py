"""`.env` files, in the syntax that the dotenv libraries share. Variables are not expanded."""

import json
import re

from migrate.files.formats.container.model import Container, UnsupportedSyntaxError, nest_entries
from migrate.files.string_editing import Segment, StoredString
from migrate.text.edits import Edit
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import ESCAPE, SourceMap

_LINE = compile_lazily(
    r"(?s)\s*+(?:(?:export[ \t]+)?(?P<key>[\w.-]+)[ \t]*+(?:=[ \t]*+"
    r"""(?:"(?P<escaped>(?:[^"\\]|\\.)*+)"|'(?P<literal>[^']*+)'|`(?P<backticks>[^`]*+)`"""
    r"|(?P<bare>(?:[ \t]*+(?!(?<=[ \t])\#)\S)*+)))?)?"
    r"[ \t]*+(?P<comment>\#[^\r\n]*)?(?:[\r\n]|\Z)"
)
_RESERVED_TEXTS = {"literal": ["'"], "backticks": ["`"], "bare": ["\n", "#"]}


def parse(text: str) -> Container:
    entries, comments, position = [], [], 0
    while position < len(text):
        if not (line := _LINE.match(text, position)):
            raise UnsupportedSyntaxError
        position = line.end()
        if line["comment"]:
            comments.append(line.span("comment"))
        for group in ("escaped", "literal", "backticks", "bare"):
            if line[group] is not None:
                entries.append(((line["key"],), line.start("key"), _decode_value(line, group)))
    return nest_entries(entries, comments, parse)


def _decode_value(line: re.Match[str], group: str) -> StoredString:
    """Decode the value of `line`, whose quoting is that of the pattern's `group`."""
    start, end = line.span(group)

    def encode(text: str) -> str | None:
        if group == "escaped":
            escaped = text.replace("\\", "\\\\").replace('"', '\\"')
            return (
                escaped
                if "\n" in line[group]
                else escaped.replace("\n", "\\n").replace("\r", "\\r")
            )
        return None if any(map(text.__contains__, _RESERVED_TEXTS[group])) else text

    def rewrite(text: str) -> Edit:
        quote_length = group != "bare"
        return Edit(start - quote_length, end + quote_length, json.dumps(text, ensure_ascii=False))

    source = SourceMap().add_range(line.string, start, end, ESCAPE if group == "escaped" else None)
    # In double quotes, a `$` would start a variable.
    can_rewrite = group == "bare" or (group != "escaped" and "$" not in line[group])
    return StoredString(
        source, [Segment(start, end, encode)], rewrite=rewrite if can_rewrite else None
    )
