"""Serialize calls, results and prose."""

import re
from collections.abc import Iterable

from migrate.json_values.values import is_json_equal
from migrate.legacy import dialect
from migrate.legacy.classify.enclosures import could_hide_markers
from migrate.legacy.dialect import ARGUMENTS, CALL, CALLS, NAMESPACE, RESULT, RESULTS, TOOL_NAME
from migrate.legacy.escapes import contains_format_markup, is_unwritable
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Marker, Node
from migrate.legacy.parse.scanner import Scanner
from migrate.legacy.prose_rendering import extract_result_text
from migrate.legacy.values.signatures import UNDEFINED, Signature, Signatures
from migrate.legacy.write.elements import ElementWriter
from migrate.model import Call, Json, JsonObject, Result
from migrate.text.patterns import compile_lazily

_INDENTED_MARKER = compile_lazily(rf"\n[ \t]+{dialect.MARKER_WORD}:")
_ANY_TOOL = Signature("", {})
_TAG_NAME = compile_lazily(r"[\w.-]+")
_CLOSING_TAG = compile_lazily(rf"</{NAMESPACE}({_TAG_NAME.pattern})")
_XML_NAME = compile_lazily(r"[a-zA-Z_][a-zA-Z0-9_.-]*")
_RESERVED = frozenset(CALLS | CALL | ARGUMENTS | dialect.ARGUMENT)
# A tag at the start or end of prose could merge with an adjacent block.
_BLOCK_TAG_STEM = dialect.build_alternation(
    [*dialect.BLOCK_STEMS, *CALLS, *CALL, *RESULT, *RESULTS]
)
_BOUNDARY_TAG = compile_lazily(
    rf"\A</?{NAMESPACE}(?:\w*{_BLOCK_TAG_STEM}|{dialect.ERROR.pattern}|\w*\Z)|\A<\?|\A\ufeff"
    rf"|<{NAMESPACE}\w*{_BLOCK_TAG_STEM}[^<>]*>\Z",
    re.IGNORECASE,
)


class BlockWriter(ElementWriter):
    def format_calls(self, calls: Iterable[Call], signatures: Signatures) -> str:
        """Serialize `calls` as one block, using `signatures` for the argument types."""
        lines = [CALLS.open]
        for call in calls:
            signature = signatures(call.name) or UNDEFINED
            lines += CALL.open, self.format_name(TOOL_NAME.name, call.name)
            if self._can_use_elements(call.input, signature):
                arguments = (
                    self._format_argument(name, value, signature)
                    for name, value in call.input.items()
                )
                lines += ARGUMENTS.open, *arguments, ARGUMENTS.close
            else:
                lines.append(self.format_json(ARGUMENTS.name, call.input))
            lines.append(CALL.close)
        return "\n".join([*lines, CALLS.close])

    def format_results(self, results: Iterable[Result]) -> str:
        """Serialize `results` as one block."""
        lines = [RESULTS.open]
        for result in results:
            if result.is_error:
                lines.append(
                    self.format_text(
                        dialect.ERROR.name, extract_result_text(result), is_multiline=True
                    )
                )
            else:
                name = self.format_name(TOOL_NAME.name, result.name or result.call_id)
                output = self.format_text(
                    dialect.OUTPUT.name, extract_result_text(result), is_multiline=True
                )
                lines += RESULT.open, name, output, RESULT.close
        return "\n".join([*lines, RESULTS.close])

    def format_prose(self, text: str, *, has_markers: bool) -> str:
        """Serialize the stripped prose `text`, for a document that `has_markers` or not."""
        if self._is_plain_prose(text, has_markers=has_markers):
            return self.escape_entities(text)
        return self.format_verbatim(text)

    def format_verbatim(self, text: str) -> str:
        """Serialize `text` as a JSON string in `<text>`, which the parser does not interpret."""
        return self.format_json(dialect.TEXT.name, text)

    def _is_plain_prose(self, text: str, *, has_markers: bool) -> bool:
        if (has_markers or self.escaped) and is_unwritable(text, escaped=self.escaped):
            return False
        if "<" not in text and "``" not in text and "~~" not in text and text[0] != "\ufeff":
            return not (has_markers and contains_format_markup(text))
        serialized = self.escape_entities(text)
        if has_markers and (_INDENTED_MARKER.search(serialized) or could_hide_markers(serialized)):
            return False
        scanner = Scanner(Markup(serialized), lambda name: _ANY_TOOL, "" if has_markers else None)
        if not all(map(_is_hidden_marker, scanner.scan())):
            return False
        has_open_quote = scanner.quoting and scanner.quoting.has_open_block
        return not (has_open_quote or _BOUNDARY_TAG.search(serialized))

    def _can_use_elements(self, arguments: JsonObject, signature: Signature) -> bool:
        if not all(self._is_valid_tag(name, signature) for name in arguments):
            return False
        if signature.names.issuperset(arguments):
            return True
        # An unknown tag may not terminate the previous value, which a later closing tag could.
        tags = set(_CLOSING_TAG.findall(str(arguments).lower()))
        return tags.isdisjoint(name.lower() for name in arguments)

    def _is_valid_tag(self, name: str, signature: Signature) -> bool:
        is_valid = (_XML_NAME if self.escaped else _TAG_NAME).fullmatch(name)
        return (
            bool(is_valid)
            and name.lower() not in _RESERVED
            and signature.resolve_argument(name) == name
        )

    def _format_argument(self, name: str, value: Json, signature: Signature) -> str:
        if isinstance(value, str) and signature.readers.get(name) is str:
            return self.format_text(name, value)  # This avoids building a shape.
        shape = signature.shape.resolve_property(name)
        text = value if isinstance(value, str) else self.format_literal(name, value)
        # Unescaped markup in an array or object argument would be parsed as its children.
        round_trips = "string" in shape.kinds or not isinstance(value, str)
        try:
            round_trips = round_trips and is_json_equal(shape.read(text), value)
        except ValueError:
            round_trips = False
        return self.format_text(name, text) if round_trips else self.format_json(name, value)


def _is_hidden_marker(node: Node) -> bool:
    return isinstance(node, Marker) and ("fence" in node.quoted_by or "example" in node.quoted_by)
