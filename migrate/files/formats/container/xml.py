"""XML resources, whose prompts are escaped or in CDATA sections. They are parsed by lxml."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from lxml import etree

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.formats.container.model import (
    Container,
    Decoder,
    UnsupportedSyntaxError,
    create_syntax_error,
)
from migrate.files.string_editing import Encoder, Segment, StoredString
from migrate.findings.positions import JsonPath, Line
from migrate.model import Json, JsonObject
from migrate.text.line_endings import detect_line_ending
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import ESCAPE, SourceMap, unescape

_TOKEN = compile_lazily(
    r"(?s)(?P<comment><!--.*?-->)|<!\[CDATA\[(?P<cdata>.*?)\]\]>|<\?.*?\?>"
    r"""|<!(?:[^>\[]|\[.*?\])*+>|(?P<tag><(?:[^>"']|"[^"]*"|'[^']*')*+>)|(?P<text>[^<]+)"""
)
_ATTRIBUTE = compile_lazily(r"""(?s)\s([^\s=]+)\s*=\s*(["'])(.*?)\2""")
_LINE_BREAK = compile_lazily(r"\r\n?")
_TEXT_ESCAPE = compile_lazily(r"&#?\w+;|\r\n?")
_ATTRIBUTE_ESCAPE = compile_lazily(r"&#?\w+;|\r\n|[\r\n\t]")
_LINE_FEED_REFERENCE = compile_lazily(r"(?i)&#(?:10|x0?a);")
_ANDROID_RESERVED = compile_lazily(r"""[\\'"]""")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"', "&apos;": "'"}
_NAME_ATTRIBUTES = ("name", "key", "id")


def parse(text: str) -> Container:
    """Parse `text`. Raise `UnsupportedSyntaxError` if it is not XML or has a legacy element."""
    parser = etree.XMLParser(
        encoding="utf-8",
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(text.lstrip().encode("utf-8", "replace"), parser)
    except etree.XMLSyntaxError as error:
        syntax_error = create_syntax_error("XML", str(error.msg), Line(error.lineno or 1))
        raise UnsupportedSyntaxError(syntax_error) from None
    tokens = list(_TOKEN.finditer(text))
    tags = "".join(_ATTRIBUTE.sub(r' \1=""', token["tag"]) for token in tokens if token["tag"])
    if LEGACY.matches_text(tags) or next(root.iter(etree.Entity), None) is not None:
        raise UnsupportedSyntaxError
    reader = _TreeReader(tokens, has_backslash_escapes=root.tag == "resources")
    data = reader.read_element(root, ())
    comments = [(token.start() + 4, token.end() - 3) for token in tokens if token["comment"]]
    return Container(data, reader.decoders, lambda edited: parse(edited).data, comments)


class _TreeReader:
    """Traverses lxml's tree and `tokens` in parallel. Android XML `has_backslash_escapes`."""

    def __init__(self, tokens: list[re.Match[str]], *, has_backslash_escapes: bool) -> None:
        self.decoders: dict[JsonPath, Decoder] = {}
        self._tags = _group_by_tag(tokens)
        self._has_backslash_escapes = has_backslash_escapes
        self._following: list[re.Match[str]] = []

    def read_element(self, element: etree._Element, path: JsonPath) -> Json:
        """Return the text of a plain `element`, or else its attributes, children and `value`."""
        tag, self._following = next(self._tags)
        is_empty = tag[0].endswith("/>")
        members: JsonObject = {}
        attributes = [
            match for match in _ATTRIBUTE.finditer(tag[0]) if not match[1].startswith("xmlns")
        ]
        for attribute, value in zip(attributes, element.attrib.values(), strict=False):
            members[attribute[1]] = value
            start, end = (tag.start() + offset for offset in attribute.span(3))
            self.decoders[*path, attribute[1]] = partial(_decode_attribute, tag.string, start, end)
        if not members and not len(element):
            members = self._read_text(element.text, path)
        else:
            self._add_text(members, element.text, path)
            self._add_children(members, element, path)
        if not is_empty:
            self._following = next(self._tags)[1]
        return members

    def _add_children(self, members: JsonObject, element: etree._Element, path: JsonPath) -> None:
        names = [_get_element_name(child) for child in element]
        counts = Counter(names)
        for index, (name, child) in enumerate(zip(names, element, strict=True)):
            key = _find_free_key(members, name if counts[name] == 1 else str(index))
            members[key] = self.read_element(child, (*path, key))
            self._add_text(members, child.tail, path)

    def _add_text(self, members: JsonObject, text: str | None, path: JsonPath) -> None:
        if text and not text.isspace():
            key = _find_free_key(members, "value")
            members[key] = self._read_text(text, (*path, key))

    def _read_text(self, text: str | None, path: JsonPath) -> Json:
        if not self._has_backslash_escapes:
            self.decoders[path] = partial(_decode_text, self._following)
            return text or ""
        self.decoders[path] = partial(_decode_android_text, self._following)
        return ESCAPE.sub(lambda escape: unescape(escape[0]), text or "")


def _group_by_tag(
    tokens: list[re.Match[str]],
) -> Iterator[tuple[re.Match[str], list[re.Match[str]]]]:
    """Yield each tag among `tokens`, with the tokens between it and the next tag."""
    indexes = [index for index, token in enumerate(tokens) if token["tag"]]
    for start, end in zip(indexes, [*indexes[1:], len(tokens)], strict=True):
        yield tokens[start], tokens[start + 1 : end]


def _get_element_name(element: etree._Element) -> str:
    names = (element.get(attribute) for attribute in _NAME_ATTRIBUTES)
    return next(filter(None, names), etree.QName(element).localname)


def _find_free_key(members: JsonObject, key: str) -> str:
    while key in members:
        key += f"_{len(members)}"
    return key


def _decode_text(tokens: list[re.Match[str]]) -> StoredString:
    source, segments = SourceMap(), []
    for token in tokens:
        if token["cdata"]:
            source.add_range(token.string, *token.span("cdata"), _LINE_BREAK, lambda _: "\n")
            segments.append(Segment(*token.span("cdata"), partial(_encode_cdata, token.string)))
        elif token["text"]:
            source.add_range(token.string, *token.span(), _TEXT_ESCAPE, _decode_reference)
            segments.append(Segment(*token.span(), partial(_encode_text, token)))
    return StoredString(source, segments)


def _encode_cdata(file_text: str, text: str) -> str:
    return text.replace("]]>", "]]]]><![CDATA[>").replace("\n", detect_line_ending(file_text))


def _encode_text(token: re.Match[str], text: str) -> str:
    """Escape `text` for the text `token`, with line breaks as references if it has those."""
    reference = _LINE_FEED_REFERENCE.search(token[0])
    line_break = reference[0] if reference else detect_line_ending(token.string)
    return html.escape(text, quote=False).replace("\n", line_break)


def _decode_android_text(tokens: list[re.Match[str]]) -> StoredString:
    outer, segments, *_ = _decode_text(tokens)
    inner = SourceMap().add_range(text := outer.text, 0, len(text))
    source = SourceMap(
        (outer.get_source_offset(inner.get_source_offset(offset)), character)
        for offset, character in enumerate([*inner.text, ""])
    )
    line_break = "\n" if "\n" in text and "\\n" not in text else "\\n"

    def encode(encode_xml: Encoder, decoded: str) -> str | None:
        return encode_xml(_ANDROID_RESERVED.sub(r"\\\g<0>", decoded).replace("\n", line_break))

    return StoredString(
        source, [segment._replace(encode=partial(encode, segment.encode)) for segment in segments]
    )


def _decode_attribute(text: str, start: int, end: int) -> StoredString:
    def decode(escape: str) -> str:
        return " " if escape.isspace() else _decode_reference(escape)

    def encode(decoded: str) -> str:
        return html.escape(decoded).replace("\n", "&#10;").replace("\t", "&#9;")

    source = SourceMap().add_range(text, start, end, _ATTRIBUTE_ESCAPE, decode)
    return StoredString(source, [Segment(start, end, encode)])


def _decode_reference(escape: str) -> str:
    if escape.startswith("&#"):
        return chr(int(escape[3:-1], 16) if escape[2] == "x" else int(escape[2:-1]))
    return "\n" if escape.isspace() else _ENTITIES.get(escape, escape)
