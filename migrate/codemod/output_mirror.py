"""Maps source paths to their output paths under `--out`."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from migrate.files.loader import STDIN


class OutputMirror(NamedTuple):
    """Maps each path under the absolute `root` to a path under `output_directory`."""

    root: str
    output_directory: str

    def map_path(self, path: str) -> str:
        relative_path = os.path.abspath(path).removeprefix(self.root).lstrip(os.sep)
        return os.path.join(self.output_directory, "stdin" if path == STDIN else relative_path)


def create_output_mirror(paths: Sequence[str], output_directory: str) -> OutputMirror:
    """Return the mapping of `paths` into `output_directory`.

    A single directory maps to it directly. Other relative paths keep their directories.
    """
    is_single_directory = len(paths) == 1 and os.path.isdir(paths[0])
    are_under_cwd = not any(
        os.path.isabs(path) or os.path.normpath(path).startswith("..") for path in paths
    )
    if are_under_cwd and not is_single_directory:
        return OutputMirror(os.getcwd(), output_directory)
    parents = [
        os.path.abspath(path if os.path.isdir(path) else os.path.dirname(path)) for path in paths
    ]
    return OutputMirror(os.path.commonpath(parents), output_directory)
