"""Detection, from size and raw bytes, of files that may exceed an input limit.

`check` rejects such a file even without tool use, so directory discovery must not skip it.
"""

import os

from migrate.files.discovery.prefilter import Keyword, Prefilter
from migrate.files.discovery.walk import has_nul_bytes, prefilter_file
from migrate.files.formats import detect_file_kind
from migrate.json_values.limits import MAX_BYTES, MAX_DEPTH

_NESTING_KINDS = ("json", "json_lines", "yaml", "notebook")
# Half of the limit, since YAML may nest partly by brackets and partly by indentation.
_DEPTH_THRESHOLD = MAX_DEPTH // 2
_YAML_ANCHOR = Keyword("&", r"(?<![^\s\[{,]&)[\w-]")
_YAML_EXPANSION = Prefilter(
    [_YAML_ANCHOR, Keyword(" " * _DEPTH_THRESHOLD), Keyword("- " * _DEPTH_THRESHOLD)]
)
_BRACES_TO_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_CHUNK_SIZE = 2**16


def may_exceed_limit(path: str) -> bool:
    """Return whether the file at `path` may exceed the size or the depth limit."""
    if os.path.getsize(path) > MAX_BYTES:
        return not is_binary_asset(path)
    if (kind := detect_file_kind(path)) not in _NESTING_KINDS:
        return False
    return _has_deep_brackets(path) or (
        kind == "yaml" and not prefilter_file(path, _YAML_EXPANSION)
    )


def is_binary_asset(path: str) -> bool:
    """Return whether `path` is binary and has no prompt or data extension."""
    may_be_asset = detect_file_kind(path) in (
        None,
        "code",
        "container",
    )  # A video may end in `.ts`.
    return may_be_asset and os.path.isfile(path) and has_nul_bytes(path)


def _has_deep_brackets(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:
        chunks = iter(lambda: file.read(_CHUNK_SIZE), b"")
        brackets = b"".join(chunk.translate(_BRACES_TO_BRACKETS, _NOT_BRACKETS) for chunk in chunks)
    for depth in range(_DEPTH_THRESHOLD):
        if b"[]" not in brackets:
            return depth + brackets.count(b"[") >= _DEPTH_THRESHOLD
        brackets = brackets.replace(b"[]", b"")  # Removes the innermost nesting level.
    return True
