"""Groups a file's prompts by the tools that they define, and names a tools file for each group."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from migrate.codemod.collector import FindingCollector
from migrate.codemod.options import MigrationOptions
from migrate.codemod.plan.tool_files import ToolList, extract_tool_lists, merge_tool_lists
from migrate.files.io.sidecar_paths import TOOLS_SUFFIX
from migrate.files.loader import LoadedExcerpt
from migrate.findings import Problem
from migrate.findings.catalog.convert_rules import LEFT_TO_YOU
from migrate.findings.positions import ROOT_PATH, JsonPath
from migrate.model import JsonObject
from migrate.text.patterns import compile_lazily

MAX_SET_COUNT = 50

_MAX_KEY_PATH_COUNT = 1000
_MAX_NAME_BYTES = 100
_UNSAFE_CHARACTERS = compile_lazily(r"[^\w-]+")


class NamedToolSet(NamedTuple):
    """The `content` of a tools file, and the `key_paths` of its prompts.

    `name` is empty for a file's only set. `is_exact` means that each prompt had all these tools.
    """

    name: str
    content: JsonObject
    key_paths: Sequence[JsonPath]
    is_exact: bool

    @property
    def suffix(self) -> str:
        return f".{self.name}{TOOLS_SUFFIX}" if self.name else TOOLS_SUFFIX


class _ToolSet(NamedTuple):
    lists: list[ToolList]
    key_paths: list[JsonPath]


class ToolSets:
    """The distinct sets of tools in one file, in the order of their first prompts."""

    def __init__(self) -> None:
        self._sets: dict[str, _ToolSet] = {}

    @classmethod
    def from_excerpts(cls, excerpts: Sequence[LoadedExcerpt], *, is_code: bool) -> ToolSets:
        """Group `excerpts` by their tools. With `is_code`, they all form one set."""
        sets = cls()
        if is_code and excerpts:
            sets._sets[""] = _ToolSet(extract_tool_lists(excerpts), [])
        for loaded in () if is_code else excerpts:
            sets.add(loaded.excerpt.path, extract_tool_lists([loaded]))
        return sets

    def __len__(self) -> int:
        return len(self._sets)

    def add(self, key_path: JsonPath, lists: list[ToolList]) -> None:
        """Add the prompt at `key_path`, whose definitions are `lists`."""
        tools = sorted({repr(tool._replace(span=ROOT_PATH)) for tools in lists for tool in tools})
        self._merge_set("".join(tools), _ToolSet(lists, [key_path]))

    def merge(self, other: ToolSets) -> None:
        for signature, tool_set in other._sets.items():
            self._merge_set(signature, tool_set)

    def get_all_lists(self) -> list[ToolList]:
        return [tools for tool_set in self._sets.values() for tools in tool_set.lists]

    def find_limit_problem(self) -> Problem | None:
        """Return the problem that blocks the edit if there are over `MAX_SET_COUNT` sets."""
        if len(self) <= MAX_SET_COUNT:
            return None
        cause = (
            f"this file has {len(self):,} different sets of tools, and the limit is {MAX_SET_COUNT}"
        )
        return LEFT_TO_YOU.create_problem(
            ROOT_PATH, cause, "Split the file, or convert it with --out."
        )

    def name_sets(
        self, options: MigrationOptions, collector: FindingCollector
    ) -> list[NamedToolSet]:
        """Return each set in native form with its name, and add its problems to `collector`."""
        sets = list(self._sets.values())
        names = (
            _choose_names([tool_set.key_paths for tool_set in sets])
            if sets[1:]
            else [""] * len(sets)
        )
        named_sets = []
        for name, (lists, key_paths) in zip(names, sets, strict=True):
            content, is_mixed = merge_tool_lists(lists, options, collector)
            is_exact = bool(key_paths) and not is_mixed
            named_sets.append(NamedToolSet(name, content, key_paths, is_exact))
        return named_sets

    def _merge_set(self, signature: str, tool_set: _ToolSet) -> None:
        key_paths = self._sets.setdefault(signature, _ToolSet(tool_set.lists, [])).key_paths
        key_paths += tool_set.key_paths[: _MAX_KEY_PATH_COUNT - len(key_paths)]


def _choose_names(paths_by_set: Sequence[Sequence[JsonPath]]) -> list[str]:
    """Return for each set the shortest part of its first key path that no other set has."""
    all_paths = [path for paths in paths_by_set for path in paths]
    start = len(list(takewhile(lambda keys: len(set(keys)) == 1, zip(*all_paths, strict=False))))
    owners: dict[JsonPath, set[int]] = {}
    for index, paths in enumerate(paths_by_set):
        for prefix in (path[:end] for path in paths for end in range(start, len(path) + 1)):
            owners.setdefault(prefix, set()).add(index)
    names: dict[str, str] = {}  # By case-folded name, for file systems that ignore case.
    for index, (path, *_) in enumerate(paths_by_set):
        ends = (end for end in range(start + 1, len(path)) if owners[path[:end]] == {index})
        name = _format_file_name(path[start : next(ends, len(path))])
        while name.casefold() in names:
            name += f"_{index}"
        names[name.casefold()] = name
    return list(names.values())


def _format_file_name(keys: Iterable[str | int]) -> str:
    name = ".".join(_UNSAFE_CHARACTERS.sub("_", str(key)) or "_" for key in keys)
    return name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").rstrip(".") or "_"
