"""Read-only extraction from languages other than Python, and from files of unknown type."""

from collections.abc import Iterator
from functools import cache
from itertools import chain

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import (
    Document,
    Excerpt,
    InactiveExcerpt,
    create_embedded_excerpt,
    create_text_excerpt,
    make_character_range,
)
from migrate.files.source.builder_tools import (
    BuilderTool,
    create_tool_excerpts,
    handles_legacy_format,
    report_computed_tools,
)
from migrate.files.source.comments import blank_ranges, iter_legacy_comments, strip_comment_prefixes
from migrate.files.source.frameworks import FRAMEWORK_PREFILTER
from migrate.files.source.generic import unquoted_blocks
from migrate.files.source.generic.expressions import (
    ExpressionEvaluator,
    ReadableString,
    UnreadableString,
)
from migrate.files.source.generic.languages import (
    Language,
    detect_language,
    get_language,
    is_program_path,
)
from migrate.files.source.generic.sections import Sections
from migrate.files.source.string_values import MappedString
from migrate.findings import Problem
from migrate.findings.catalog import code_rules
from migrate.legacy import dialect
from migrate.text.edits import Edit, RangeIndex, apply_edits
from migrate.text.patterns import compile_lazily
lazy from migrate.files.source.generic.builders import (
    find_builder_tools,
    iter_name_keys,
    may_define_tool,
)
lazy from migrate.legacy.classify.excluded_blocks import find_excluded_blocks

__all__ = [
    "Language",
    "detect_language",
    "extract_json_strings",
    "get_language",
    "read",
    "read_language",
]

_DEFINITION = compile_lazily(
    rf"(?i){(dialect.DEFINITION | dialect.EARLIER_NAME).pattern}(?:>|\\+u003e)"
    rf"|{dialect.JSON_DEFINITION.open_pattern}[\s\\nr]*(?:<!\[CDATA\[)?\{{"
)


def read(text: str, path: str = "") -> Document:
    """Read the program `text` in the language that the extension of `path` indicates."""
    language = detect_language(path)
    document = read_language(text, language)
    if language or not document.excerpts or not is_program_path(path):
        return document
    # Without the language's syntax, a definition may be in a comment or a branch.
    reason = "the comments and conditions of its programming language are not recognized"
    string = UnreadableString(0, len(text), reason)
    return document._replace(excerpts=(), problems=[*_report_unreadable_definition(text, string)])


def read_language(text: str, language: Language | None) -> Document:
    """Read the program `text`. If `language` is `None`, no strings or comments are recognized."""
    sections = Sections(text, language)
    comments = cache(lambda: RangeIndex(sections.comments))
    document = Document(
        "code",
        text,
        (),
        code=[create_text_excerpt(text)],
        is_comment=language and (lambda offset: comments().covers(offset)),
    )
    if not LEGACY.matches_text(text):
        has_framework = FRAMEWORK_PREFILTER.matches_text(text)
        code = blank_ranges(text, sections.comments) if has_framework else text
        return document._replace(code=[create_text_excerpt(code)])
    strings: list[ReadableString | UnreadableString] = []
    tools: list[BuilderTool] = []
    tool_excerpts = []
    code = blank_ranges(text, sections.comments)
    if language:
        conditional_code = sections.find_conditional_code(language)
        evaluate = cache(
            lambda index: ExpressionEvaluator(
                text, language, sections.lex_section(index), conditional_code
            )
        )
        for index in sections.select_sections(LEGACY.iter_offsets(text)):
            strings += evaluate(index).iter_legacy_strings()
        for index in sections.select_sections(
            iter_name_keys(code) if handles_legacy_format(code) else ()
        ):
            if may_define_tool(code[slice(*sections.extents[index])]):
                tools += find_builder_tools(evaluate(index), sections.lex_section(index).literals)
        tool_excerpts = create_tool_excerpts(tools, conditional_code.covers)
    inactive = list(iter_legacy_comments(text, sections.comments))
    excerpts: list[Excerpt] = []
    problems: list[Problem] = []
    blocks = _iter_unquoted_blocks(text, sections, is_known_code=language is not None)
    for item in chain(strings, blocks):
        match item:
            case InactiveExcerpt():
                inactive.append(item)
            case ReadableString():
                excerpts += _create_excerpts(item)
            case UnreadableString():
                problems += _report_unreadable_definition(text, item)
    return document._replace(
        excerpts=[*excerpts, *tool_excerpts],
        code=[create_text_excerpt(code)],
        inactive=inactive,
        problems=[*problems, *report_computed_tools(tools)],
    )


def _iter_unquoted_blocks(
    text: str, sections: Sections, *, is_known_code: bool
) -> Iterator[ReadableString | UnreadableString | InactiveExcerpt]:
    """Yield the legacy blocks of `text` that are outside its literals and comments."""

    @cache
    def index_tokens(section: int) -> RangeIndex:
        lexed = sections.lex_section(section)
        return RangeIndex([*lexed.comments, *lexed.regexes])

    def is_skipped(offset: int) -> bool:
        section = sections.locate_section(offset)
        literals = sections.lex_section(section).literals
        is_token = literals.covers(offset) or index_tokens(section).covers(offset)
        return is_token or unquoted_blocks.is_code_syntax(text, offset, is_known_code=is_known_code)

    blocks = list(unquoted_blocks.iter_blocks(text, is_skipped))
    comment_ranges = RangeIndex(extent for extent, is_comment in blocks if is_comment)
    # Blocks are parsed without context, so an enclosing element or branch is classified here.
    excluded = {
        extent: enclosure
        for extent, enclosure in (find_excluded_blocks(text) if blocks else {}).items()
        if not (is_skipped(extent[0]) or comment_ranges.covers(extent[0]))
    }
    for (start, end), enclosure in sorted(excluded.items()):
        if enclosure:
            yield InactiveExcerpt(
                create_embedded_excerpt(MappedString.from_range(text, start, end)), enclosure
            )
    masked = apply_edits(text, (Edit(start, end, "." * (end - start)) for start, end in excluded))
    for (start, end), is_comment in (
        unquoted_blocks.iter_blocks(masked, is_skipped) if excluded else blocks
    ):
        if is_comment:
            yield InactiveExcerpt(
                create_embedded_excerpt(strip_comment_prefixes(text, start, end)), "a comment"
            )
        elif unquoted_blocks.is_verbatim(text, start, end):
            yield ReadableString(MappedString.from_range(text, start, end))
        else:
            yield UnreadableString(
                start, end, "the rules for its quotes and backslashes are not known"
            )


def extract_json_strings(string: MappedString) -> list[Excerpt]:
    """Return the strings with legacy tags inside the JSON `string`, such as a request body."""
    excerpts = read_language(string.text, get_language("json")).excerpts
    return [excerpt.map_offsets(string.locate) for excerpt in excerpts]


def _create_excerpts(readable: ReadableString) -> list[Excerpt]:
    string, is_conditional = readable
    excerpts = (
        extract_json_strings(string)
        if string.looks_like_json
        else [create_embedded_excerpt(string)]
    )
    return [excerpt._replace(is_conditional=is_conditional) for excerpt in excerpts]


def _report_unreadable_definition(text: str, string: UnreadableString) -> Iterator[Problem]:
    """Report `string` if it has a definition. The code rules report all other tags."""
    tags = _DEFINITION.finditer(text, string.start, string.end)
    if tag := next(
        (tag for tag in tags if not unquoted_blocks.is_code_syntax(text, tag.start())), None
    ):
        cause = f"this string has a definition that can't be read, because {string.reason}"
        position = make_character_range(max(string.start, tag.start() - 1))
        yield code_rules.UNREADABLE_CODE.create_problem(position, cause, code_rules.RECORD_REMEDY)
