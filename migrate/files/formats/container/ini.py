"""INI files, parsed by `configparser`. An indented line continues the value above it."""

import configparser
from bisect import bisect_left
from functools import partial
from operator import methodcaller

from migrate.files.formats.container.model import (
    Container,
    Decoder,
    UnsupportedSyntaxError,
    create_syntax_error,
)
from migrate.files.string_editing import Segment, StoredString
from migrate.findings.positions import JsonPath, Line
from migrate.text.edits import Range, find_gaps
from migrate.text.line_endings import detect_line_ending, find_line_break_start
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import SourceMap

_LINE = compile_lazily(r"(?m)^(?P<indent>[^\S\n]*)(?P<content>(?:[^\n]*\S)?)")
_OPTION = compile_lazily(r"(?P<key>[^=:]*)[=:]\s*(?P<value>.*)")


class _Parser(configparser.RawConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


def parse(text: str) -> Container:
    # No header can name this default section, so `[DEFAULT]` is read once, as any other.
    parser = _Parser(default_section="\n", allow_unnamed_section=True)
    try:
        parser.read_string(text)
    except (configparser.DuplicateOptionError, configparser.DuplicateSectionError) as error:
        reason = "this key or section is repeated"
        raise create_syntax_error("INI", reason, Line(error.lineno or 1)) from None
    except configparser.Error:
        raise UnsupportedSyntaxError from None
    data = {
        name if isinstance(name, str) else "": dict(parser.items(name))
        for name in parser.sections()
    }
    decoders: dict[JsonPath, Decoder] = {}
    comments: list[tuple[int, int]] = []
    parts: list[tuple[int, str]] = []
    section, option_indent = "", 0
    for line in _LINE.finditer(text):
        content, start = line["content"], line.start("content")
        if content.startswith(("#", ";")):
            comments.append(line.span("content"))
        elif parts and (not content or len(line["indent"]) > option_indent):
            parts += (find_line_break_start(text, line.start()), "\n"), (start, content)
        elif header := parser.SECTCRE.match(content):
            section, parts = header["header"], []
        elif option := _OPTION.match(content):
            option_indent = len(line["indent"])
            parts = [(start + option.start("value"), option["value"])]
            decoders[section, option["key"].rstrip()] = partial(
                _decode_value, text, parts, comments, line["indent"]
            )
    return Container(data, decoders, lambda edited: parse(edited).data, comments)


def _decode_value(
    text: str, parts: list[tuple[int, str]], comments: list[Range], option_indentation: str
) -> StoredString:
    """Decode the value that has the lines and line breaks `parts`, each with its offset."""
    parts = parts[
        : max((index + 1 for index, (_, part) in enumerate(parts) if part.strip()), default=1)
    ]
    start, (last_start, last_line) = parts[0][0], parts[-1]
    end = last_start + len(last_line)
    first, last = (bisect_left(comments, (offset,)) for offset in (start, end))
    comment_lines = [
        (find_line_break_start(text, text.rfind("\n", 0, comment_start) + 1), comment_end)
        for comment_start, comment_end in comments[first:last]
    ]
    indentation = option_indentation + "    "
    if parts[1:]:
        indentation = text[text.rfind("\n", 0, last_start) + 1 : last_start]
    encode = methodcaller("replace", "\n", detect_line_ending(text))
    segments = [Segment(*gap, encode) for gap in find_gaps(comment_lines, start, end)]
    return StoredString(SourceMap(parts), segments, indentation)
