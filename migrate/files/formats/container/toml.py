"""TOML, parsed by `tomllib`."""

import json
import re
import tomllib
from collections.abc import Iterator
from functools import partial

from migrate.files.document import make_character_range
from migrate.files.formats.container.model import Container, create_syntax_error
from migrate.files.string_editing import Segment, StoredString
from migrate.findings import InputError
from migrate.findings.positions import JsonPath, Line
from migrate.json_values.limits import create_depth_problem, is_too_deep
from migrate.model import Json
from migrate.text.edits import Edit, apply_edits
from migrate.text.line_endings import detect_line_ending
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import SourceMap, unescape

_TOKEN = compile_lazily(
    r'''(?s)(?P<string>"""(?:[^"\\]|\\.|"(?!""))*+"{3,5}|"(?:[^"\\]|\\.)*+"'''
    r"""|'''.*?'{3,5}|'[^']*')|(?P<comment>\#[^\r\n]*)|[\[\]{}=\n]"""
)
_KEY_END = compile_lazily(r"[ \t]*[=.]")
_FIRST_LINE_BREAK = compile_lazily(r"\r?\n")
_CRLF = compile_lazily(r"\r\n")
_ESCAPE = compile_lazily(r"\r\n|\\(?:[ \t]*\r?\n[ \t\r\n]*|u\w{4}|U\w{8}|x\w{2}|.)")


def parse(text: str) -> Container:
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        position = make_character_range(error.pos) if error.pos < len(text) else Line(error.lineno)
        raise create_syntax_error("TOML", error.msg.lower(), position) from None
    except RecursionError:
        raise InputError([create_depth_problem("this TOML")]) from None
    if is_too_deep(data):
        raise InputError([create_depth_problem("this TOML")])
    tokens = list(_TOKEN.finditer(text))
    values = list(_select_string_values(tokens))
    # With each string replaced by its index, the parser itself gives the key paths.
    numbered = apply_edits(
        text, (Edit(*token.span(), f'"{index}"') for index, token in enumerate(values))
    )
    literals = {
        path: values[int(index)] for path, index in _walk_strings(tomllib.loads(numbered), ())
    }
    return Container(
        data,
        {path: partial(_decode_string, token) for path, token in literals.items()},
        lambda edited: parse(edited).data,
        [token.span() for token in tokens if token["comment"]],
        {path: token.span() for path, token in literals.items()},
        _format_basic_string,
    )


def _select_string_values(tokens: list[re.Match[str]]) -> Iterator[re.Match[str]]:
    """Yield the strings among `tokens` that are not keys."""
    depth, is_in_value = 0, False
    for token in tokens:
        if token["string"]:
            if is_in_value and not _KEY_END.match(token.string, token.end()):
                yield token
        elif token[0] == "=" or (token[0] == "\n" and not depth):
            is_in_value = token[0] == "="
        else:
            depth += (token[0] in "[{") - (token[0] in "]}")


def _walk_strings(value: Json, path: JsonPath) -> Iterator[tuple[JsonPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, (dict, list)):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk_strings(member, (*path, key))


def _decode_string(token: re.Match[str]) -> StoredString:
    text, quote_length = token.string, 3 if token[0].startswith(('"""', "'''")) else 1
    start, end = token.start() + quote_length, token.end() - quote_length
    if line_break := _FIRST_LINE_BREAK.match(text, start, end):
        start = line_break.end()
    is_basic, line_ending = token[0].startswith('"'), detect_line_ending(token[0])

    def escape(decoded: str) -> str:
        if quote_length == 1:
            return _format_basic_string(decoded)[1:-1]
        return line_ending.join(_format_basic_string(line)[1:-1] for line in decoded.split("\n"))

    def encode_literal(decoded: str) -> str | None:
        is_reserved = "'" * quote_length in decoded or (quote_length == 1 and "\n" in decoded)
        return None if is_reserved else decoded.replace("\n", line_ending)

    def rewrite(decoded: str) -> Edit:
        quotes = '"' * quote_length
        opening = quotes if quote_length == 1 else quotes + line_ending
        return Edit(*token.span(), opening + escape(decoded) + quotes)

    source = SourceMap().add_range(text, start, end, _ESCAPE if is_basic else _CRLF, _decode_escape)
    return StoredString(
        source, [Segment(start, end, escape if is_basic else encode_literal)], rewrite=rewrite
    )


def _format_basic_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _decode_escape(escape: str) -> str:
    if escape == "\r\n":
        return "\n"
    if "\n" in escape:
        return ""
    return "\x1b" if escape == "\\e" else unescape(escape)
