"""Classification, from name and raw bytes, of the files that `check` must read."""

import os
from enum import Enum, auto

from migrate.files.discovery.prefilter import CALLER, FOREIGN, LEGACY, NATIVE, Keyword, Prefilter
from migrate.files.discovery.walk import has_nul_bytes, prefilter_file
from migrate.files.formats import detect_file_kind
from migrate.files.io.sidecar_paths import TOOLS_SUFFIX, has_tools_file
from migrate.files.loader import STDIN
from migrate.files.source.frameworks import FRAMEWORK_PREFILTER
from migrate.legacy.dialect import DISTINCTIVE

# A request may have neither a schema nor `max_tokens`.
_REQUEST = Prefilter(
    [Keyword("claude", "-"), Keyword("anthropic_version"), Keyword("tools", r"""\\*["']?\s*:""")]
)
_DATA = LEGACY | FOREIGN | NATIVE | _REQUEST
_PYTHON = _DATA | CALLER | FRAMEWORK_PREFILTER
# In JSON and YAML, an escape sequence or a line continuation can split any keyword.
_ESCAPES = Prefilter(
    [
        Keyword("\\u00", "(?:[46][1-9a-fA-F]|[57][0-9aA]|2[dD]|5[fF])"),
        Keyword("\\x", "[2-7]"),
        Keyword("\\", r"(?<=\S\\)\r?\n[ \t]*[^\s\\-]"),
    ]
)
_ESCAPABLE_DATA = _DATA | _ESCAPES
_PREFILTERS = {
    None: LEGACY | FRAMEWORK_PREFILTER,
    "code": LEGACY | FRAMEWORK_PREFILTER,
    "container": LEGACY | FRAMEWORK_PREFILTER,
    "markdown": LEGACY | FOREIGN,
    "prompt": _DATA,
    "python": _PYTHON,
    "notebook": _PYTHON,
}
_PROMPT_KINDS = ("prompt", "markdown", "yaml", "json", "container")
_NATIVE_TOOL_USE = Prefilter([Keyword("input_schema"), Keyword("tool_", "(?:use|result)[\"']")])
# Evidence of tool use in a file that cannot be read, by file kind.
_TOOL_USE_PREFILTERS: dict[str | None, Prefilter] = {
    **dict.fromkeys((None, "code", "container"), FRAMEWORK_PREFILTER),
    **dict.fromkeys(("python", "notebook"), _NATIVE_TOOL_USE | CALLER | FRAMEWORK_PREFILTER),
    "markdown": FOREIGN,
}
# A shorter pattern occurs by chance in a large binary file.
_CLOSING_TAGS = Prefilter(tags=[f"/{DISTINCTIVE.pattern}>"])


class Relevance(Enum):
    """The likelihood that a file that cannot be decoded or parsed contains tool use."""

    CERTAIN = auto()
    LIKELY = auto()
    NONE = auto()
    BINARY = auto()


def select_prefilter(path: str) -> Prefilter | None:
    """Return the prefilter that `path` must pass, or `None` if it is always read."""
    if is_declared(path) or is_migrated(path):
        return None
    return _PREFILTERS.get(detect_file_kind(path), _ESCAPABLE_DATA)


def is_declared(path: str) -> bool:
    """Return whether `path` is stdin or a tools file, which are assumed to target Claude."""
    return path == STDIN or path.endswith(TOOLS_SUFFIX)


def is_migrated(path: str) -> bool:
    """Return whether `path` is a prompt with a sidecar tools file from `convert --write`."""
    return detect_file_kind(path) in _PROMPT_KINDS and has_tools_file(path)


def classify_text(path: str, text: str) -> Relevance:
    text = text.replace("\0", "")
    if is_declared(path) or LEGACY.matches_text(text):
        return Relevance.CERTAIN
    prefilter = _TOOL_USE_PREFILTERS.get(detect_file_kind(path), _NATIVE_TOOL_USE)
    is_likely = _NATIVE_TOOL_USE.matches_text(text) or prefilter.matches_text(text)
    return Relevance.LIKELY if is_likely else Relevance.NONE


def classify_file(path: str) -> Relevance:
    if is_declared(path) or not os.path.isfile(path):  # A pipe can't be read a second time.
        return Relevance.CERTAIN
    has_legacy_tags = not prefilter_file(path, LEGACY)
    if has_nul_bytes(path):
        has_closing_tags = has_legacy_tags and not prefilter_file(path, _CLOSING_TAGS)
        return Relevance.CERTAIN if has_closing_tags else Relevance.BINARY
    if has_legacy_tags:
        return Relevance.CERTAIN
    prefilter = _TOOL_USE_PREFILTERS.get(detect_file_kind(path), _NATIVE_TOOL_USE)
    return Relevance.LIKELY if not prefilter_file(path, prefilter) else Relevance.NONE
