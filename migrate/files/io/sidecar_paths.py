"""Paths of the sidecar files that a conversion writes in the directory of a source."""

import os
from functools import lru_cache
lazy import glob

TOOLS_SUFFIX = ".tools.json"


def build_sidecar_path(path: str, suffix: str, *, is_shared: bool) -> str:
    """Return `path` with `suffix` in place of its extension, or after it if the stem `is_shared`.

    An existing file with the longer name is always chosen, so that a second run agrees with the
    first.
    """
    keeps_extension = is_shared or os.path.lexists(path + suffix)
    return (path if keeps_extension else os.path.splitext(path)[0]) + suffix


def find_tools_file(path: str) -> str | None:
    """Return the path of the tools file of the prompt at `path`, if it exists."""
    sidecar_path = build_sidecar_path(path, TOOLS_SUFFIX, is_shared=False)
    return sidecar_path if os.path.isfile(sidecar_path) else None


def has_tools_file(path: str) -> bool:
    """Return whether `path` has a tools file, for all of it or for any of its prompts."""
    return bool(list_tools_files(path))


def list_tools_files(path: str) -> list[str]:
    """Return the paths of the tools files of `path`: one for all of it, or one for each prompt."""
    stem, extension = os.path.splitext(path)
    if path.endswith(TOOLS_SUFFIX):
        return []
    if tools_path := find_tools_file(path):
        return [tools_path]
    # `agent.v2.tools.json` beside `agent.md` belongs to `agent.v2.md`.
    is_text = extension.lower() in (".txt", ".md", "") and not stem.endswith(".env")
    directory, prefix = os.path.dirname(path), f"{os.path.basename(stem)}."
    names = [] if is_text else _glob_tools_files(os.path.abspath(directory))
    return [os.path.join(directory, name) for name in names if name.startswith(prefix)]


@lru_cache(maxsize=64)  # Listing a directory for each of its files would be quadratic.
def _glob_tools_files(directory: str) -> list[str]:
    return glob.glob(f"*{TOOLS_SUFFIX}", root_dir=directory)
