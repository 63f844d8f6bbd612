"""Decides what `convert` may edit or export. No other module makes that decision.

An edit needs evidence at each of three levels:

1. `find_file_blocker`: the file is the application's own, and not documentation or test data.
2. `choose_edit`: the value is a prompt, a chat template or a request.
3. `find_result_blocker`: the edited text keeps its prose and its role markers.
   `find_request_blocker`: the converted request keeps the keys of its messages.

`find_export_blocker` also applies where nothing is edited: it says that definitions are not live.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from migrate.codemod.eligibility import path_roles
from migrate.codemod.eligibility.quoted_blocks import is_format_quoted
from migrate.codemod.eligibility.several_prompts import has_several_prompts
from migrate.codemod.eligibility.xml_structure import is_xml_settings
from migrate.codemod.options import SourceFile
from migrate.files.document import Document
from migrate.files.formats.plain_text import classify_plain_text
from migrate.files.loader import LoadedExcerpt
from migrate.files.recording_format import is_recording_line
from migrate.findings import Problem, quote
from migrate.findings.catalog.convert_rules import LEFT_TO_YOU
from migrate.findings.positions import Position, get_start_offset
from migrate.legacy.classify.disabling_flags import is_disabling_flag
from migrate.legacy.classify.persona import addresses_model, has_persona
from migrate.legacy.read.result import ReadResult
from migrate.lint.ignore_comments import IgnoreComments
from migrate.model import Json, Text
from migrate.native.forms import detect_form, is_certain_request, list_foreign_message_keys
from migrate.templates import PLACEHOLDER, has_control
from migrate.text.patterns import compile_lazily

# An indented line may be a part of a prompt.
_TEMPLATE_LINE = compile_lazily(r"(?m)^(?:#[ \t]*)?(?:\{[{%]|<%).*")
_YTT_BRANCH = compile_lazily(r"(?m)^[ \t]*#@[ \t]*(?:if|for)\b")
# An XML declaration, a tag with no attributes, and a comment.
_MARKUP = compile_lazily(r"<\?[^<>]*\?>|</?\w+>|<!--(?:(?!<!--)[\s\S])*?-->")
# The start of a message in Prompty, Dotprompt, Semantic Kernel and Humanloop files.
_ROLE_MARKER = compile_lazily(
    r"(?m)^[ \t]*(?:#[ \t]*)?(system|user|assistant)(?:\[[^\]\n]*\])?:[ \t\r]*$"
    r"""|(?:\{\{[#~]?\s*(?:role|message\s+role=)|<message\s+role=)\s*["'](\w+)["'][^\n>}]*[>}]+"""
    r"|^[ \t]*<((?i:system|user|assistant))>"
)
_SECOND_PERSON = compile_lazily(r"\s*You\b")
_START_TAG = compile_lazily(r"<([\w:.-]+)(\s[^<>]*=[^<>]*)(?<!/)>")
_ATTRIBUTE = compile_lazily(r"""(?<![\w-])([\w-]+)\s*=\s*["']?(\w+)""")

_NAME_FILE_REMEDY = "If it is a prompt, name the file on the command line."
_MANUAL_EDIT_REMEDY = "`--only tools` gives its tools. Edit the text yourself."


class EditKind(Enum):
    """The edit that the evidence supports."""

    PROMPT = auto()
    CHAT_TEMPLATE = auto()
    REQUEST = auto()


class Blocker(NamedTuple):
    """The `cause` that prevents an edit or an export, and the `remedy` for the user."""

    cause: str
    remedy: str

    def create_problem(self, read_result: ReadResult) -> Problem:
        """Return this blocker as a problem at the first legacy use in `read_result`."""
        return LEFT_TO_YOU.create_problem(get_first_position(read_result), *self)


_QUOTED_BLOCKER = Blocker(
    "this shows the format as code or in a quotation, as documentation does", _NAME_FILE_REMEDY
)


def get_first_position(read_result: ReadResult) -> Position:
    return (read_result.occurrences or read_result.prompt.edit_blockers)[0].span


def find_file_blocker(
    source: SourceFile, document: Document, excerpts: Sequence[LoadedExcerpt]
) -> Blocker | None:
    """Return why `--write` must not edit `source` or add a tools file, or `None`."""
    if is_recording_line(document.data):
        cause = "this is a recording, which `--replay` and `verify` need as it is"
        return Blocker(cause, "`--only tools` gives its tools.")
    if IgnoreComments(document, source.kind).is_file_ignored:
        return Blocker("this file is marked ignore-file", "Remove the mark to have it converted.")
    if source.kind == "yaml" and document.layout and _has_template_branches(document.text):
        cause = "this is a template, whose branches may decide which prompts are used"
        return Blocker(cause, _MANUAL_EDIT_REMEDY)
    if source.named:
        return None
    texts = [
        excerpt.source
        for excerpt, _ in excerpts
        if document.kind == "prompt" and not excerpt.embedded
    ]
    if role := path_roles.classify_file(source) or (texts and classify_plain_text(texts[0])):
        return Blocker(f"this looks like {role}", _NAME_FILE_REMEDY)
    is_quotation = document.kind == "prompt" and _is_quotation(source, document, excerpts)
    return _QUOTED_BLOCKER if is_quotation else None


def choose_edit(
    data: Json, loaded: LoadedExcerpt, discovered_path: str | None
) -> EditKind | Blocker:
    """Return how the excerpt `loaded` of a file's `data` may be edited, or why it may not.

    `discovered_path` is `None` for a named file, which overrides what is only inferred from a key.
    """
    value, read_result = loaded.excerpt.source, loaded.read_result
    if isinstance(value, str) and not _is_transcript(read_result):
        return find_export_blocker(data, loaded, discovered_path) or EditKind.PROMPT
    if read_result.vendor:
        cause = f"this is a {read_result.vendor} request, and only Messages requests are converted"
        return Blocker(cause, "`--only tools` gives its tools.")
    if _is_chat_template(value, read_result):
        return find_export_blocker(data, loaded, discovered_path) or EditKind.CHAT_TEMPLATE
    keys = (
        path_roles.find_disabling_key(value, tool.span.path)
        for tool in read_result.definitions.tools
    )
    return _create_disabled_blocker(next(filter(None, keys), None)) or EditKind.REQUEST


def find_lost_key(original: Json, converted: Json) -> str | None:
    """Return a key of a message in `original` that the request `converted` no longer has."""
    if not (keys := list_foreign_message_keys(original)):
        return None
    return next(iter(Counter(keys) - Counter(list_foreign_message_keys(converted))), None)


def find_request_blocker(original: Json, converted: Json) -> Blocker | None:
    """Return why the request `converted` must not replace `original`, or `None`."""
    if (key := find_lost_key(original, converted)) is None:
        return None
    cause = f"a message has the key {quote(key)}, which a Messages request would lose"
    return Blocker(cause, "Remove the key, or convert these messages by hand.")


def find_export_blocker(
    data: Json, loaded: LoadedExcerpt, discovered_path: str | None
) -> Blocker | None:
    """Return why the definitions of `loaded`, in a file's `data`, may not be live, or `None`."""
    excerpt, read_result = loaded
    paths = {excerpt.path + tool.span.path for tool in read_result.definitions.tools}
    keys = (path_roles.find_disabling_key(data, path) for path in sorted(paths, key=str))
    if blocker := _create_disabled_blocker(next(filter(None, keys), None)):
        return blocker
    if not isinstance(excerpt.source, str):
        return None
    if blocker := _create_disabled_blocker(_find_disabling_attribute(excerpt.source, read_result)):
        return blocker
    if path_roles.is_conversation_turn(data, excerpt.path) or _defines_in_later_turn(loaded):
        cause = "this is a turn of a conversation, so its definitions may only have been pasted"
        return Blocker(cause, "`--only tools` gives them. Edit the text yourself.")
    if has_several_prompts(excerpt.source, read_result):
        cause = "this holds several prompts, whose tools must not be pooled"
        return Blocker(
            cause, "Move each prompt to a file of its own. `--only tools` gives them all."
        )
    if discovered_path is None or data is None:
        return None
    if role := path_roles.classify_string(data, excerpt.path):
        return Blocker(f"this looks like {role}", _NAME_FILE_REMEDY)
    if is_format_quoted(excerpt.source, read_result.occurrences):
        return _QUOTED_BLOCKER
    is_prompt = (
        path_roles.has_prompt_name(discovered_path, *excerpt.path)
        or path_roles.is_system_message(data, excerpt.path)
        or _SECOND_PERSON.match(excerpt.source)
        or has_persona(excerpt.source)
        or any(use.kind in ("instructions", "reviewed") for use in read_result.occurrences)
        or (
            loaded.tools
            and addresses_model(excerpt.source[: get_start_offset(loaded.tools[0].span)])
        )
    )
    cause = "no key, file name or instruction shows that this string is a prompt"
    return None if is_prompt else Blocker(cause, _NAME_FILE_REMEDY)


def find_result_blocker(original: str, edited: str) -> Blocker | None:
    """Return why the prompt `edited` must not replace `original`, or `None`."""
    if not _MARKUP.sub("", edited).strip():
        cause = "nothing would be left of this text, so it stays"
        return Blocker(cause, "Load the tools, then delete it.")
    if [role for role, _ in _find_roles(original)] != [role for role, _ in _find_roles(edited)]:
        return Blocker("the edit would remove a role marker of this template", _MANUAL_EDIT_REMEDY)
    return None


def is_single_prompt(text: str, read_result: ReadResult) -> bool:
    """Return whether all of `text` is one prompt, and not several messages or XML settings."""
    if read_result.definitions.tools and _has_role_markers(text):
        return False
    return not (
        classify_plain_text(text)
        or is_xml_settings(text, read_result.occurrences)
        or has_several_prompts(text, read_result)
    )


def _has_role_markers(text: str) -> bool:
    """Return whether `text` holds several messages in a prompt platform's own syntax."""
    roles = {role for role, _ in _find_roles(text)}
    return "system" in roles and len(roles) > 1


def _find_roles(text: str) -> Iterator[tuple[str, int]]:
    for marker in _ROLE_MARKER.finditer(text):
        yield marker[marker.lastindex or 0].lower(), marker.start()


def _defines_in_later_turn(loaded: LoadedExcerpt) -> bool:
    """Return whether a text has definitions in its system message and in another message."""
    text, offsets = (loaded.excerpt.source, [get_start_offset(tool.span) for tool in loaded.tools])
    if len(offsets) < 2 or not _has_role_markers(text):
        return False
    return any(
        role != "system" and offsets[0] < offset < offsets[-1] for role, offset in _find_roles(text)
    )


def _find_disabling_attribute(text: str, read_result: ReadResult) -> str | None:
    """Return an attribute such as `enabled="false"` of an element around a live definition."""
    offsets = [get_start_offset(tool.span) for tool in read_result.definitions.tools]
    end = 0
    for tag in _START_TAG.finditer(text) if offsets else ():
        names = [
            attribute[1]
            for attribute in _ATTRIBUTE.finditer(tag[2])
            if is_disabling_flag(*attribute.groups())
        ]
        if names and tag.start() >= end:
            end = text.find(f"</{tag[1]}>", tag.end()) % (len(text) + 1)
            index = bisect_left(offsets, tag.start())
            if index < len(offsets) and offsets[index] < end:
                return names[0]
    return None


def _create_disabled_blocker(key: str | None) -> Blocker | None:
    if key is None:
        return None
    cause = f"this definition is disabled by {quote(key)}, so it is not exported as a live tool"
    return Blocker(cause, "Enable it or delete it. `--only tools` gives it.")


def _has_calls(read_result: ReadResult) -> bool:
    return any(use.kind in ("call", "result") for use in read_result.occurrences)


def _is_transcript(read_result: ReadResult) -> bool:
    """Return whether `read_result` has calls, or turns whose last two have no placeholder."""
    if _has_calls(read_result):
        return True
    if not read_result.is_transcript:
        return False
    blocks = (block for turn in read_result.conversation.turns[-2:] for block in turn.blocks)
    return not any(isinstance(block, Text) and PLACEHOLDER.search(block.text) for block in blocks)


def _is_chat_template(value: Json, read_result: ReadResult) -> bool:
    if detect_form(value) not in ("request", "messages", "message") or is_certain_request(value):
        return False
    has_builder_tools = any(use.span.path[:1] == ("tools",) for use in read_result.occurrences)
    return not _has_calls(read_result) and not has_builder_tools


def _has_template_branches(yaml: str) -> bool:
    """Return whether the text `yaml` has template control lines, which can be valid YAML."""
    lines = _TEMPLATE_LINE.finditer(yaml)
    return bool(_YTT_BRANCH.search(yaml)) or any(has_control(yaml, *line.span()) for line in lines)


def _is_quotation(
    source: SourceFile, document: Document, excerpts: Sequence[LoadedExcerpt]
) -> bool:
    if any(inactive.location == "a quotation" for inactive in document.inactive):
        return True
    is_document = source.kind == "markdown" or source.path.lower().endswith((".txt", ".text"))
    return any(
        is_format_quoted(excerpt.source, read_result.occurrences, may_indent_code=is_document)
        for excerpt, read_result in excerpts
        if not excerpt.embedded
    )
