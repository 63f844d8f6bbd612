"""JSON, with requests or prompt strings at any depth."""

import json
import re
from collections.abc import Iterator, Sequence

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import Document, Excerpt, make_character_range
from migrate.files.formats.data_editing import (
    DataEditor,
    are_similar_collections,
    keep_comments,
    splice_comma_separated,
)
from migrate.files.formats.request_search import iter_excerpts, may_contain_request
from migrate.files.layout import Editor, Key, Member, Node, StringEdits
from migrate.files.scalar_formats import ScalarFormats
from migrate.files.string_editing import Segment, StoredString, map_string_edits
from migrate.findings import InputError, Problem
from migrate.findings.catalog import input_rules
from migrate.json_values.limits import MAX_DEPTH, create_depth_problem, is_too_deep
from migrate.json_values.values import build_unique_object
from migrate.model import Json
from migrate.text.edits import Edit, Range, RangeIndex
from migrate.text.line_endings import detect_line_ending
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import Locator, SourceMap
lazy from migrate.files.source.comments import blank_ranges, iter_legacy_comments

# Agent templates have raw line breaks in their strings, hence `strict=False`.
_LENIENT_DECODER = json.JSONDecoder(strict=False)
_BRACE_OR_STRING = compile_lazily(r'(?s)[{}]|(?P<string>"[^"\\]*(?:\\.[^"\\]*)*"?)(?P<colon>\s*:)?')
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_STRING_OR_COMMENT = compile_lazily(rf"(?s){_STRING}|(?P<comment>//[^\r\n]*|/\*.*?(?:\*/|\Z))")
_STRING_OR_COMMA = compile_lazily(rf"(?s){_STRING}|,(?=\s*[\]}}])")
_PUNCTUATION = compile_lazily(r"[\s,:]*")


def read(text: str, *, named: bool, with_prose: bool = False) -> Document:
    """Parse the file `text`. If it has prompts, comments and trailing commas are allowed."""
    try:
        return read_strict(text, named=named, with_prose=with_prose)
    except InputError as error:
        has_prompts = with_prose or LEGACY.matches_text(text)
        if error.problems[0].rule is not input_rules.INVALID_SYNTAX or not has_prompts:
            raise
    strict_text, comments = _blank_extensions(text)
    document = read_strict(strict_text, named=named, with_prose=with_prose)
    return document._replace(
        kind="container",
        text=text,
        editor=document.editor and _CommentedJsonEditor(text, comments, document.editor),
        inactive=list(iter_legacy_comments(text, comments)),
        is_comment=RangeIndex(comments).covers,
    )


def _blank_extensions(text: str) -> tuple[str, list[Range]]:
    """Return `text` with spaces for its comments and trailing commas, and the comments' ranges."""
    comments = [token.span() for token in _STRING_OR_COMMENT.finditer(text) if token["comment"]]
    uncommented = blank_ranges(text, comments)
    commas = [token.span() for token in _STRING_OR_COMMA.finditer(uncommented) if token[0] == ","]
    return blank_ranges(uncommented, commas), comments


class _CommentedJsonEditor:
    """The `Editor` of `text`, whose `comments` are blank in the text of `strict_editor`."""

    has_aliases = False

    def __init__(self, text: str, comments: Sequence[Range], strict_editor: Editor) -> None:
        self._text, self._comments, self._strict_editor = text, comments, strict_editor

    def compute_edits(self, old: Json, new: Json, string_edits: StringEdits) -> list[Edit]:
        edits = self._strict_editor.compute_edits(old, new, string_edits)
        return [keep_comments(self._text, self._comments, edit) for edit in edits]

    def verify_edited_text(self, edited: str, data: Json) -> bool:
        return self._strict_editor.verify_edited_text(_blank_extensions(edited)[0], data)


def read_strict(text: str, *, named: bool, with_prose: bool = False) -> Document:
    """Parse `text` as standard JSON. Raise `InputError` if it is invalid."""
    layout = JsonLayout(text)
    data = parse(text, layout.scalar_formats)
    outer_excerpts = iter_excerpts(data, layout, named=named, with_prose=with_prose)
    excerpts = [inner for outer in outer_excerpts for inner in unwrap_nested_json(outer)]
    return Document("data", text, excerpts, data, layout, editor=layout)


def parse(text: str, scalar_formats: ScalarFormats | None = None) -> Json:
    """Return the data in `text`, and record its non-canonical numbers in `scalar_formats`."""
    parse_float = scalar_formats.parse_float if scalar_formats else float
    # Any parser but `int` itself is slow, and `-0` is the only integer that it reformats.
    parse_int = scalar_formats.parse_int if scalar_formats and "-0" in text else int
    decoder = json.JSONDecoder(
        object_pairs_hook=build_unique_object,
        parse_float=parse_float,
        parse_int=parse_int,
        parse_constant=parse_float,
        strict=False,
    )
    try:
        data = decoder.decode(text)
    except RecursionError:
        raise InputError([create_depth_problem("this JSON")]) from None
    except json.JSONDecodeError as error:
        # Truncation is reported on the last non-blank line.
        error_offset = min(error.pos, len(text.rstrip()))
        raise _create_syntax_error(
            error.msg.removesuffix(" at"),
            error_offset,
            _choose_remedy(error.msg, text[error_offset:]),
        ) from None
    except ValueError as error:
        offset = _find_repeated_key(text)
        if offset and may_contain_request(text):
            problem = input_rules.REPEATED_KEY.create_problem(
                make_character_range(offset), str(error), "Keep one."
            )
            raise InputError([problem]) from None
        raise _create_syntax_error(str(error), offset, "Fix it.") from None
    if len(text) > 2 * MAX_DEPTH and is_too_deep(data):
        raise InputError([create_depth_problem("this JSON")])
    return data


def _create_syntax_error(reason: str, offset: int, remedy: str) -> InputError:
    cause = f"this is not valid JSON: {reason[0].lower()}{reason[1:]}"
    return InputError(
        [input_rules.INVALID_SYNTAX.create_problem(make_character_range(offset), cause, remedy)]
    )


def _choose_remedy(reason: str, rest: str) -> str:
    if rest.lstrip(", \t\r\n").startswith(("//", "/*", "#", "```", "]", "}")):
        return "JSON takes no comment, code fence or trailing comma. Remove it."
    if reason == "Extra data":
        return "If it has one value to a line, give it the extension .jsonl."
    return "Fix it, or restore it if it was cut off."


def _find_repeated_key(text: str) -> int:
    """Return the offset of the first repeated key in `text`, or 0 if there is none."""
    open_objects: list[set[str]] = []
    for token in _BRACE_OR_STRING.finditer(text):
        if token[0] == "{":
            open_objects.append(set())
        elif token[0] == "}":
            del open_objects[-1:]
        elif token["colon"] and open_objects:
            if token["string"] in open_objects[-1]:
                return token.start()
            open_objects[-1].add(token["string"])
    return 0


def unwrap_nested_json(excerpt: Excerpt) -> Sequence[Excerpt]:
    """Return the excerpts nested in `excerpt` if it is a string of JSON, or else `excerpt`."""
    if not isinstance(excerpt.source, str) or not excerpt.source.lstrip().startswith(("{", "[")):
        return [excerpt]
    try:
        inner = read_strict(excerpt.source, named=False).excerpts
    except InputError:
        return [excerpt]
    located = (
        nested.map_offsets(lambda offset: excerpt.locate(make_character_range(offset)))
        for nested in inner
    )
    return [nested._replace(path=excerpt.path + nested.path) for nested in located]


class JsonLayout:
    """The `Layout` of a JSON text. The members of a collection are scanned on demand."""

    has_aliases = False

    def __init__(self, text: str) -> None:
        self.text, self.scalar_formats = text, ScalarFormats()
        start = len(text) - len(text.lstrip())
        self.root = Node(start, start, len(text.rstrip()))
        self._members: dict[int, dict[Key, Node]] = {}
        self._lists: dict[int, list[Node]] = {}

    def get_members(self, node: Node) -> dict[Key, Node]:
        if node.start not in self._members:
            self._members[node.start] = dict(self._scan_members(node))
            self._lists[node.start] = list(self._members[node.start].values())
        return self._members[node.start]

    def _scan_members(self, node: Node) -> Iterator[tuple[Key, Node]]:
        text, index = self.text, 0
        opening = text[node.start]
        position = self._skip_punctuation(node.start + 1)
        while opening in "[{" and position < node.end - 1:
            key, start = index, position
            if opening == "{":
                key, start = _LENIENT_DECODER.raw_decode(text, position)
                start = self._skip_punctuation(start)
            end = _LENIENT_DECODER.raw_decode(text, start)[1]
            yield key, Node(position, start, end)
            position, index = self._skip_punctuation(end), index + 1

    def _skip_punctuation(self, position: int) -> int:
        punctuation = _PUNCTUATION.match(self.text, position)
        return punctuation.end() if punctuation else position

    def create_locator(self, node: Node, value: str) -> Locator:
        return SourceMap().add_range(self.text, node.start + 1, node.end - 1).get_source_offset

    def edit_string(
        self, node: Node, old: str, new: str, edits: Sequence[Edit]
    ) -> list[Edit] | None:
        start, end = node.start + 1, node.end - 1
        source = SourceMap().add_range(self.text, start, end)
        if not edits or source.text != old:
            return None
        segment = Segment(start, end, lambda text: self._format_value(text, None)[1:-1])
        return map_string_edits(self.text, StoredString(source, [segment]), edits)

    def compute_edits(self, old: Json, new: Json, string_edits: StringEdits) -> list[Edit]:
        if are_similar_collections(old, new):
            return list(DataEditor(self, string_edits).iter_edits(self.root, old, new))
        return [Edit(self.root.start, self.root.end, self._format_value(new, None))]

    def verify_edited_text(self, edited: str, data: Json) -> bool:
        try:
            return bool(
                _load_exactly(edited) == _load_exactly(self.scalar_formats.format_json(data))
            )
        except ValueError:
            return False

    def find_json_losses(self) -> list[Problem]:
        return []

    def splice(
        self, parent: Node, start: int, stop: int, members: Sequence[Member]
    ) -> Iterator[Edit]:
        nodes = self._lists[parent.start]
        indentation = self.text[parent.start + 1 : nodes[0].entry]
        comma = self.text[nodes[0].end : nodes[1].entry] if nodes[1:] else f",{indentation or ' '}"
        if comma.startswith(",") and "\n" in comma:  # Comments have left white space here.
            comma = "," + detect_line_ending(comma) + comma.rpartition("\n")[2]
        colon = ":" if comma == "," else ": "
        formatted = comma.join(
            (self._format_value(key, None) + colon if isinstance(key, str) else "")
            + self._format_value(value, comma)
            for key, value in members
        )
        yield splice_comma_separated(nodes.__getitem__, start, stop, formatted, comma)

    def _format_value(self, value: Json, comma: str | None) -> str:
        """Format `value` like its siblings, whose style is inferred from the separator `comma`."""
        if comma == ",":
            formatted = self.scalar_formats.format_json(value, separators=(",", ":"))
        elif comma and "\n" in comma:
            step = re.search(r"\n([ \t]+)", self.text)
            formatted = self.scalar_formats.format_json(value, indent=step[1] if step else "")
            formatted = formatted.replace(
                "\n", detect_line_ending(comma) + comma.rpartition("\n")[2]
            )
        else:
            formatted = self.scalar_formats.format_json(value)
        if self.text.isascii():  # An ASCII file stays ASCII, which is valid in any encoding.
            return re.sub(r"[^\x00-\x7f]+", lambda run: json.dumps(run[0])[1:-1], formatted)
        return formatted.encode("utf-8", "backslashreplace").decode()


def _load_exactly(text: str) -> Json:
    """Parse `text` with each number as its bytes, so that 1, 1.0 and true all differ."""
    digits = str.encode
    return json.loads(
        text,
        strict=False,
        parse_float=digits,
        parse_int=digits,
        parse_constant=digits,
        object_pairs_hook=build_unique_object,
    )
