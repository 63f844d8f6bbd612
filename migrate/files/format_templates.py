"""Prompt templates that declare Python's format syntax, in which a literal brace is doubled.

Only definitions are decoded, since they leave the template. All other text stays as typed.
"""

from collections.abc import Iterator, Sequence

from migrate.files.document import Excerpt, make_character_range
from migrate.files.string_editing import Segment, StoredString, map_string_edits
from migrate.findings import Problem
from migrate.findings.catalog.syntax_rules import PLACEHOLDER_IN_DEFINITION
from migrate.findings.positions import Position, TextRange, get_start_offset, resolve_path
from migrate.legacy.dialect import ANY_DEFINITION
from migrate.legacy.read.result import ReadResult
from migrate.model import Json
from migrate.text.edits import Edit, Range
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import SourceMap

_DEFINITION_TAG = compile_lazily(
    rf"(?i){ANY_DEFINITION.open_pattern}|(?P<closing>{ANY_DEFINITION.close_pattern})"
)
_VALID_TEMPLATE = compile_lazily(r"(?:[^{}]++|\{\{|\}\}|\{[^{}\s\"]*+\})*+")
_FIELD_OR_DOUBLED_BRACE = compile_lazily(r"\{\{|\}\}|\{[^{}]*+\}")
_FIELD = compile_lazily(r"(?:[^{]++|\{\{)*+\{")


def _declares_format_syntax(settings: Json) -> bool:
    """Return whether the mapping `settings` says that its templates are f-strings.

    That is LangChain's default for a saved prompt.
    """
    if not isinstance(settings, dict):
        return False
    default = "f-string" if settings.get("_type") in ("prompt", "few_shot") else None
    return bool(settings.get("template_format", default) == "f-string")


def decode_declared_template(data: Json, excerpt: Excerpt) -> Excerpt:
    """Return `excerpt` with single braces in its definitions, if `data` declares it an f-string."""
    if excerpt.embedded or not isinstance(excerpt.source, str):
        return excerpt
    if not _declares_format_syntax(resolve_path(data, excerpt.path[:-1])):
        return excerpt
    text, source, position = excerpt.source, SourceMap(), 0
    for start, end in _iter_definition_ranges(text):
        if _VALID_TEMPLATE.fullmatch(text, start, end):
            source.add(position, text[position:start])
            source.add_range(text, start, end, _FIELD_OR_DOUBLED_BRACE, _decode_braces)
            position = end
    source.add(position, text[position:])
    if source.text == text:
        return excerpt

    def locate(span: Position) -> int:
        return excerpt.locate(
            make_character_range(source.get_source_offset(get_start_offset(span)))
        )

    template = StoredString(source, [Segment(0, len(text), str)])
    return excerpt._replace(source=source.text, locate=locate, template=(text, template))


def map_template_edits(excerpt: Excerpt, edits: Sequence[Edit]) -> Sequence[Edit]:
    """Return `edits` of the source of `excerpt` as edits of the string in the file's data."""
    return map_string_edits(*excerpt.template, edits) or () if excerpt.template else edits


def drop_literal_placeholders(excerpt: Excerpt, read_result: ReadResult) -> ReadResult:
    """Remove from `read_result` the problems about placeholders that were doubled braces."""
    if excerpt.template is None:
        return read_result
    text, template = excerpt.template
    locate = template.source.get_source_offset
    literal_starts = {
        span.start
        for rule, span, *_ in read_result.problems
        if rule is PLACEHOLDER_IN_DEFINITION
        and isinstance(span, TextRange)
        and not _FIELD.match(text, locate(span.start), locate(span.end))
        and "{{" in text[locate(span.start) : locate(span.end)]
    }

    def is_kept(problem: Problem) -> bool:
        is_literal = get_start_offset(problem.span) in literal_starts
        return not (is_literal and "placeholder" in problem.cause)

    prompt, definitions = read_result.prompt, read_result.definitions
    return read_result._replace(
        problems=list(filter(is_kept, read_result.problems)),
        prompt=prompt._replace(edit_blockers=tuple(filter(is_kept, prompt.edit_blockers))),
        definitions=definitions._replace(problems=tuple(filter(is_kept, definitions.problems))),
    )


def _iter_definition_ranges(text: str) -> Iterator[Range]:
    """Yield the content of each closed definition element of `text` that has no other inside."""
    start = None
    for tag in _DEFINITION_TAG.finditer(text):
        if tag["closing"] and start is not None:
            yield start, tag.start()
        start = None if tag["closing"] else tag.end()


def _decode_braces(token: str) -> str:
    return token[0] if token in ("{{", "}}") else token
