"""Extract an element's content, removing layout, CDATA delimiters and XML entities."""

import re

from migrate.findings.catalog import syntax_rules
from migrate.legacy.dialect import JSON_ATTRIBUTE
from migrate.legacy.parse.markup import Element, Markup
from migrate.legacy.values.literals import read_json
from migrate.model import Json
from migrate.text.patterns import compile_lazily

# Masks each character of an XML comment, which preserves offsets. Python treats it as whitespace,
# and XML forbids it, so it is never content.
COMMENT_MASK = "\x1f"

_ATTRIBUTE = compile_lazily(r"""(?<![\w:-])([\w:-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"']+))""")
_CDATA = compile_lazily(r"<!\[CDATA\[(.*?)(\]\]>|\Z)", re.DOTALL)
_ESCAPE = compile_lazily(
    rf"{_CDATA.pattern}|&(#[0-9]{{1,7}}|#x[0-9a-fA-F]{{1,6}}|[a-z]+);", re.DOTALL
)
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
QUOTED_STRING = r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*[']"""
# Text up to the next tag that is outside a quoted string.
_LITERAL = compile_lazily(rf"""(?s)(?:[^"'<\\]+|{QUOTED_STRING})*""")
_SPACE_BEFORE_LAYOUT = compile_lazily(r"[ \t]+(?=\n)")
_DEFAULT_INDENT_STEP = 4
_MAX_INDENT = 200


def parse_attributes(attributes: str) -> dict[str, str]:
    pairs = _ATTRIBUTE.findall(attributes)
    return {name.lower(): unescape_xml("".join(values)) for name, *values in pairs}


def find_literal_end(text: str, start: int) -> int:
    """Return the offset of the first tag after the JSON or Python literal at `start`."""
    literal = _LITERAL.match(text, start)
    return literal.end() if literal else start


def is_json(element: Element) -> bool:
    """Return whether `element` has the `json="true"` attribute."""
    return bool(element.attributes) and parse_attributes(element.attributes).get("json") == "true"


def extract_json(markup: Markup, element: Element) -> Json:
    """Parse the content of `element` as JSON, or raise `ParseError`."""
    try:
        return read_json(extract_text(markup, element))
    except ValueError:
        cause = f"<{element.tag}> holds no valid JSON value"
        remedy = "Fix the JSON."
        if is_json(element):
            remedy = f"Fix the JSON, or remove {JSON_ATTRIBUTE}."
        raise markup.create_error(syntax_rules.MALFORMED_BLOCK, element, cause, remedy) from None


def extract_string(markup: Markup, element: Element) -> str:
    """Return the content of `element` as a string, decoding it if it is a JSON string."""
    if is_json(element) and isinstance(value := extract_json(markup, element), str):
        return value
    return extract_text(markup, element)


def extract_prose(markup: Markup, element: Element) -> str:
    """Return the content of `element` stripped, and dedented if it starts on a new line."""
    raw = element.raw
    if not (element.attributes or markup.escaped or "\n" in raw or "<" in raw):
        return raw.strip()
    if is_json(element):
        return extract_string(markup, element)
    text = extract_text(markup, element)
    if "\n" in text and not raw.partition("\n")[0].strip():
        text = dedent_text(text, _MAX_INDENT)
    return text.strip()


def extract_text(markup: Markup, element: Element) -> str:
    """Return the exact content of `element`, without layout whitespace."""
    text = element.raw
    if not markup.is_reply and "\r" in text:
        text = text.replace("\r\n", "\n")
    if markup.escaped:
        text = text.replace(COMMENT_MASK, "")
    if "<" in text and text.lstrip().startswith("<![CDATA["):
        parts = _CDATA.split(text)
        if all(parts[2::3]) and not "".join(parts[::3]).strip():
            return "".join(parts[1::3])
    if not markup.is_reply and text.startswith((" ", "\t")):
        text = _strip_opening_line(text)
    if text.startswith(("\n", "\r\n")):
        text = _strip_layout(markup, element, text)
    return unescape_xml(text) if markup.escaped else text


def unescape_xml(text: str) -> str:
    return _ESCAPE.sub(_decode_escape, text)


def dedent_text(text: str, max_width: int) -> str:
    """Remove up to `max_width` characters of common indentation from `text`."""
    lines = text.split("\n")
    width = min([max_width, *(_measure_indent(line) for line in lines if line.strip())])
    return "\n".join([line[width:] for line in lines]) if width else text


def _decode_escape(escape: re.Match[str]) -> str:
    entity = escape[3]
    if entity is None:
        return escape[1] if escape[2] else escape[0]
    if entity[0] != "#":
        return _ENTITIES.get(entity, escape[0])
    code_point = int(entity[2:], 16) if entity[1] == "x" else int(entity[1:])
    return chr(code_point) if code_point <= 0x10FFFF else escape[0]


def _strip_opening_line(text: str) -> str:
    space = _SPACE_BEFORE_LAYOUT.match(text)
    has_layout = space and text.strip() and text.rstrip(" \t").endswith("\n")
    return text[space.end() :] if space and has_layout else text


def _strip_layout(markup: Markup, element: Element, text: str) -> str:
    line_break = "\n" if text[0] == "\n" else "\r\n"
    body, _, last_line = text.rpartition(line_break)
    if last_line.strip(" \t\xa0"):
        return text[len(line_break) :]
    body = body[len(line_break) :]
    if not last_line:
        return body
    step = _find_indent(markup.text, element.start) - _find_indent(markup.text, element.parent)
    return dedent_text(body, len(last_line) + (step if step > 0 else _DEFAULT_INDENT_STEP))


def _measure_indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t\xa0"))


def _find_indent(text: str, offset: int) -> int:
    return _measure_indent(text[max(0, offset - _MAX_INDENT) : offset].rpartition("\n")[2])
