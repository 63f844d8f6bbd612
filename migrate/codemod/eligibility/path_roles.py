"""Classifies a file by its path, and a string by its key path. `evidence` acts on the result."""

import os
from collections.abc import Iterator
from itertools import chain, islice

from migrate.codemod.options import SourceFile
from migrate.files.formats import detect_file_kind
from migrate.findings.positions import JsonPath
from migrate.legacy.classify.disabling_flags import (
    is_disabled_section,
    is_disabling_flag,
    normalize_key,
)
from migrate.model import Json, JsonObject
from migrate.native.forms import detect_vendor
from migrate.text.patterns import compile_lazily

_DOCUMENTATION_DIRECTORY = compile_lazily(
    r"(?i)_?(?:docs?|documentation|doc(?:s[_-]?(?:src|site))|wiki|manual|blog|posts|tutorials?"
    r"|changelogs?|changelog\.d|adrs?|rfcs?)|\.changeset|ISSUE_TEMPLATE"
)
_TEST_DIRECTORY = compile_lazily(
    r"(?i)_*(?:(?:unit|integration|e2e)?[_-]?tests?|testing|specs?|e2e|test[_-]?(?:data|cases|files)"
    r"|fixtures?|snapshots?|(?:vcr_)?cassettes?|goldens?|mocks?|expected)_*|.+[._-]tests"
)
_DOCUMENTATION_FILE = compile_lazily(
    r"(?i:read[_-]?me|lisez[_-]?moi|liesmich|l[eé]ame|leeme|leia[_-]?me|leggimi"
    r"|change[_-]?log|contributing|release[_-]?notes)(?:[._-].*)?"
    r"|(?:CHANGES|HISTORY|NEWS|NOTES|FAQ|TODO|UPGRAD(?:E|ING)|MIGRAT(?:ION|ING)|INSTALL|USAGE"
    r"|SECURITY|ARCHITECTURE|DESIGN|LICEN[CS]E|NOTICE)(?:[._-].*)?|.+\.(?:rst|adoc)"
    r"|(?:CLAUDE|AGENTS)(?:\.local)?\.md"
)
# Such as prompts/changelog_writer.md, but not prompts/README_zh.md.
_PROMPT_ABOUT_DOCUMENTATION = compile_lazily(
    r"(?:^|/)prompts?/[a-z]+[_-](?!notes\b)[a-z]{4,}\.[^/]+\Z"
)
_TEST_FILE = compile_lazily(
    r"(?i)test_.+|conftest\.py|.+[._](?:test|spec)\.\w+"
    r"|(?:expected|golden)[._-].+|.+[._-](?:snap|golden|expected)(?:\.\w+)?"
    r"|.+\.(?:approved|received)(?:\.\w+)?"
)
_VENDORED_DIRECTORY = compile_lazily(r"(?i)_?(?:vendor(?:ed)?|third[_-]?party)")

_SPEAKER_KEYS = ("role", "from", "sender", "speaker", "author", "type")
_SPEAKER = compile_lazily(r"(?i)user|human|customer|assistant|ai|gpt|(?:chat)?bot|model|tool")
_AUTHOR_KEYS = frozenset({"author", "user", "sender", "from"})
_CONTENT_KEYS = ("content", "text", "value", "message", "body", "comment", "parts")
_TURN_KEY = compile_lazily(
    r"(?i)(?:user|human|customer|assistant)(?:[_-]?(?:message|input|text|query|turn)s?)?"
    r"|question|comments?|answer|completion|response|reply|output"
)
_PROMPTS_KEY = compile_lazily(r"(?i)(?:.*[_-])?(?:prompts|agents|personas)")
_PROMPT_NAME = compile_lazily(
    r"(?i)prompt|system|instruction|template|persona|preamble|agent|assistant|tool|function"
)
_SAMPLE_KEY = compile_lazily(
    r"(?i)(?:.*[_-])?examples?|expect(?:ed.*|s)?|assert(?:ion)?s?|snapshots?"
)
# Normalized keys that record who sent a text and when, or how its answer was rated.
_LOG_KEY = compile_lazily(
    r"(?:user|customer|session|conversation|request|trace|ticket)id|timestamp|rating|feedback"
)
_SCRIPT_KEY = compile_lazily(r"(?i)run|(?:before_|after_)?script|commands?|cmd|code")

_SUPERSEDED_SECTION = compile_lazily(r"(?:retired|previous)(?:(?:tool|prompt|agent|version)s?)?")
_MAX_SETTING_COUNT = 500


def classify_file(source: SourceFile) -> str | None:
    """Return what the path of `source` shows it to be, or `None` if it may be a prompt.

    Directories above the one that the user gave are not considered.
    """
    *directories, name = os.path.relpath(source.path, source.directory or os.curdir).split(os.sep)
    directories.append(os.path.basename(os.path.normpath(source.directory)))
    if _TEST_FILE.fullmatch(name) or any(map(_TEST_DIRECTORY.fullmatch, directories)):
        return "test data"
    is_prompt = _PROMPT_ABOUT_DOCUMENTATION.search(source.path.replace(os.sep, "/"))
    if (_DOCUMENTATION_FILE.fullmatch(name) and not is_prompt) or any(
        map(_DOCUMENTATION_DIRECTORY.fullmatch, directories)
    ):
        return "documentation"
    is_vendored = any(map(_VENDORED_DIRECTORY.fullmatch, directories))
    return "another project's file" if is_vendored else None


def classify_string(data: Json, path: JsonPath) -> str | None:
    """Return what the string at `path` in `data` is, or `None` if it may be a prompt."""
    keys = [key for key in path if isinstance(key, str)] or [""]
    key, parent = keys[-1], [{}, *_get_mappings(data, path)][-1]
    is_persona = key == "assistant" and any(map(_PROMPTS_KEY.fullmatch, keys[-2:-1]))
    is_turn = _TURN_KEY.fullmatch(key) and not is_persona
    if is_turn or (key == "body" and not _AUTHOR_KEYS.isdisjoint(parent)):
        return "something that a user or a model wrote"
    if any(_LOG_KEY.fullmatch(normalize_key(name)) for name in islice(parent, _MAX_SETTING_COUNT)):
        return "a record of a log or of a user's input"
    if any(map(_SAMPLE_KEY.fullmatch, keys)):
        return "an example or an expected value"
    # A key may be the name of a file, as in a ConfigMap.
    if _SCRIPT_KEY.fullmatch(key) or detect_file_kind(key) not in (None, "prompt", "markdown"):
        return "a script or another file's content"
    is_other_model = detect_vendor({"model": parent.get("model")})
    return "a prompt for another vendor's model" if is_other_model else None


def has_prompt_name(*names: str | int) -> bool:
    """Return whether one of `names`, which are file paths or keys, denotes a prompt."""
    return any(_PROMPT_NAME.search(str(name)) for name in names)


def is_system_message(data: Json, path: JsonPath) -> bool:
    """Return whether the string at `path` in `data` has the role `system` beside it."""
    parents = [ancestor for ancestor, _ in _walk_path(data, path)][-3:]
    roles = (
        parent[:1] if isinstance(parent, list) else map(parent.get, _SPEAKER_KEYS)
        for parent in parents
    )
    return any(isinstance(role, str) and role.lower() == "system" for role in chain(*roles))


def is_conversation_turn(data: Json, path: JsonPath) -> bool:
    """Return whether the string at `path` in `data` is a user's or a model's message."""
    ancestors = [ancestor for ancestor, _ in _walk_path(data, path)]
    match ancestors[-1:]:
        case [[str(speaker), str()]] if _SPEAKER.fullmatch(speaker):
            return True
    last_key = next((key for key in reversed(path) if isinstance(key, str)), "")
    speakers = (
        mapping.get(key) for mapping in _get_mappings(data, path)[-2:] for key in _SPEAKER_KEYS
    )
    return last_key.lower() in _CONTENT_KEYS and any(
        isinstance(speaker, str) and _SPEAKER.fullmatch(speaker) for speaker in speakers
    )


def find_disabling_key(data: Json, path: JsonPath) -> str | None:
    """Return the key, such as `enabled`, that disables the value at `path` in `data`."""
    for ancestor, child_key in _walk_path(data, (*path, "")):
        if not isinstance(ancestor, dict):
            continue
        child_name = normalize_key(child_key)
        if is_disabled_section(child_name) or _SUPERSEDED_SECTION.fullmatch(child_name):
            return str(child_key)
        # A mapping of many entries is a collection, and searching it for each would be quadratic.
        for key, value in ancestor.items() if len(ancestor) <= _MAX_SETTING_COUNT else ():
            if is_disabling_flag(key, value, child_name):
                return str(key)
    return None


def _get_mappings(data: Json, path: JsonPath) -> list[JsonObject]:
    return [ancestor for ancestor, _ in _walk_path(data, path) if isinstance(ancestor, dict)]


def _walk_path(data: Json, path: JsonPath) -> Iterator[tuple[Json, str | int]]:
    """Yield each collection on `path` with its key. It stops at a string that holds JSON."""
    for key in path:
        if not isinstance(data, (dict, list)):
            return
        yield data, key
        if isinstance(data, dict):
            data = data.get(key)
        else:
            data = data[key] if isinstance(key, int) and key < len(data) else None
