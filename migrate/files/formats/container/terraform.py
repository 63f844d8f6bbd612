"""Terraform and HCL.

A heredoc or a quoted string that is the whole value of an attribute can be edited. A string in a
larger expression is read as source code is.
"""

import json
import re
from bisect import bisect_right
from functools import partial
from typing import NamedTuple

from migrate.files.document import Document
from migrate.files.formats.container.excerpts import create_document
from migrate.files.formats.container.model import Container, Decoder, normalize_line_endings
from migrate.files.source import generic
from migrate.files.string_editing import Segment, StoredString
from migrate.findings import InputError
from migrate.findings.positions import ROOT_PATH, JsonPath
from migrate.json_values.limits import MAX_DEPTH, create_depth_problem
from migrate.model import Json, JsonObject
from migrate.text.edits import Range
from migrate.text.line_endings import detect_line_ending
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import ESCAPE, SourceMap, unescape

_TOKEN = compile_lazily(
    r"(?ms)(?:\#|//)[^\n]*|/\*.*?(?:\*/|\Z)"
    r"|<<-?(?P<mark>\w+)\r?\n.*?(?:^[ \t]*(?P=mark)[ \t\r]*$|\Z)"
    r"""|(?P<key>[\w-]++|"[^"\n]*+")[ \t]*=(?![=>])"""
    r"[ \t]*(?P<flag>(?:true|false|0)(?=[ \t\r]*(?:[\n,}\#/]|\Z)))?"
    r"""|^[ \t]*(?P<block>[\w-]++(?:[ \t]+"[^"\n]*")*+)[ \t]*\{"""
    r"""|"(?:[^"\\\n]|\\.)*+"?|[\w-]+|[{}]"""
)
_LABEL = compile_lazily(r'"[^"]*"|[\w-]+')
_STRING_VALUE = compile_lazily(
    r"(?:(?:chomp|trimspace)\()?<<(?P<dash>-?)(?P<mark>\w+)\r?\n"
    r"(?P<heredoc>(?:(?![ \t]*(?P=mark)[ \t\r]*(?:\n|\Z)).*\n)*+)(?=[ \t]*(?P=mark))"
    r"""|"(?P<quoted>(?:[^"\\\n]|\\.)*+)"(?=[ \t\r]*(?:[\n,}\#]|//|\Z))"""
)
_INDENTATION = compile_lazily(r"(?m)^[ \t]*+(?=\S)")
_QUOTED_ESCAPE = compile_lazily(rf"\$\$\{{|%%\{{|{ESCAPE.pattern}")
_TEMPLATE_START = compile_lazily(r"([$%])\{[^{}\n]*")


class _Attributes(NamedTuple):
    """A file's `container`, and the offset and the key path of each attribute."""

    container: Container
    offsets: list[int]
    paths: list[JsonPath]


def read(text: str, *, with_prose: bool) -> Document:
    normalized = normalize_line_endings(text)
    program = generic.read_language(normalized, generic.get_language("terraform"))
    container, offsets, paths = _scan_attributes(normalized)
    document = create_document(text, container, with_prose=with_prose)
    in_program = [
        excerpt._replace(path=paths[bisect_right(offsets, excerpt.locate(ROOT_PATH)) - 1])
        for excerpt in program.excerpts
    ]
    # An attribute of an object may be in a branch of a conditional expression.
    code_paths = {
        item.path
        for item in in_program
        if item.is_conditional or item.path not in container.decoders
    }
    excerpts = [
        *(excerpt for excerpt in document.excerpts if excerpt.path not in code_paths),
        *(excerpt for excerpt in in_program if excerpt.path in code_paths),
    ]
    excerpts.sort(key=lambda excerpt: excerpt.locate(ROOT_PATH))
    return document._replace(excerpts=excerpts, problems=program.problems)


def _scan_attributes(text: str) -> _Attributes:
    """Return the blocks of `text`, with their flags and their strings."""
    decoders: dict[JsonPath, Decoder] = {}
    comments: list[Range] = []
    data: JsonObject = {}
    offsets: list[int] = [0]
    paths: list[JsonPath] = [()]
    stack: list[tuple[JsonPath, Json]] = [((), data)]
    key = ""
    for token in _TOKEN.finditer(text):
        path, parent = stack[-1]
        if token["key"]:
            key = token["key"].strip('"')
            offsets.append(token.start())
            paths.append((*path, key))
            if token["flag"]:  # `count = 0` is how Terraform disables a resource.
                parent.setdefault("enabled" if key == "count" else key, token["flag"])
            elif key not in parent and (value := _STRING_VALUE.match(text, token.end())):
                decoders[*path, key] = partial(_decode_string, value)
                parent[key] = _decode_string(value).source.text
        elif token[0].startswith(("#", "//", "/*")):
            comments.append(token.span())
        elif token["block"] or token[0] == "{":
            name = _LABEL.findall(token["block"])[-1].strip('"') if token["block"] else key
            name = f"{name}_{len(parent)}" if name in parent else name
            parent[name] = {}
            stack.append(((*path, name), parent[name]))
            if len(stack) > MAX_DEPTH:
                raise InputError([create_depth_problem("this file")])
        elif token[0] == "}" and stack[1:]:
            stack.pop()
            key = str(path[-1])
    container = Container(
        data, decoders, lambda edited: _scan_attributes(edited).container.data, comments
    )
    return _Attributes(container, offsets, paths)


def _decode_string(value: re.Match[str]) -> StoredString:
    """Decode the heredoc or the quoted string `value`. Interpolations stay as typed."""
    group = "heredoc" if value["mark"] else "quoted"
    indentation = (
        min(_INDENTATION.findall(value[group]), key=len, default="") if value["dash"] else ""
    )
    escapes = _QUOTED_ESCAPE
    if value["mark"]:
        margin = rf"|^[ \t]{{1,{len(indentation)}}}" if indentation else ""
        escapes = re.compile(rf"(?m)\$\$\{{|%%\{{|\r\n{margin}")

    def encode(text: str) -> str:
        # Inserted text comes from this string, where each `${` is either escaped or live.
        text = _TEMPLATE_START.sub(
            lambda start: start[1] * (start[1] + start[0] in value[group]) + start[0], text
        )
        if value["mark"]:
            return text.replace("\n", detect_line_ending(value[0]))
        return json.dumps(text, ensure_ascii=False)[1:-1]

    source = SourceMap().add_range(value.string, *value.span(group), escapes, _decode_escape)
    return StoredString(source, [Segment(*value.span(group), encode)], indentation)


def _decode_escape(escape: str) -> str:
    if escape.isspace():
        return "\n" if escape == "\r\n" else ""
    return unescape(escape) if escape.startswith("\\") else escape[1:]
