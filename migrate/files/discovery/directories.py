"""Lists the files in a directory that git tracks or would add."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence

from migrate.files.discovery.git import list_git_files, list_ignored_entries, load_inherited_rules
from migrate.files.discovery.ignore_rules import (
    IgnoreRule,
    is_path_ignored,
    is_path_or_ancestor_ignored,
    iter_ancestors,
    load_ignore_file,
)
from migrate.files.discovery.input_file import InputFile, SkippedFile, SkipReason
from migrate.files.io.atomic_write import TEMPORARY_SUFFIX

RUN_MANIFEST = "tool-migrate-run.json"

_VERSION_CONTROL_DIRECTORIES = frozenset({".git", ".hg", ".svn"})
_INSTALLED_DIRECTORIES = frozenset({"node_modules", "site-packages", "__pycache__"})
# Entries that identify a virtual environment or a run directory.
_GENERATED_MARKERS = ("pyvenv.cfg", "conda-meta", RUN_MANIFEST)


class DirectoryLister:
    """List files, except `excluded` ones and `output_directory`, through `filter_file`."""

    def __init__(
        self,
        excluded: Sequence[IgnoreRule],
        output_directory: str | None,
        filter_file: Callable[[str], InputFile | SkippedFile],
    ) -> None:
        self._excluded, self._output_directory, self._filter_file = (
            excluded,
            output_directory,
            filter_file,
        )

    def list_ignored_files(self, paths: Sequence[str]) -> list[str]:
        """Return the files under `paths` that would be selected if git didn't ignore them."""
        selected: list[InputFile | SkippedFile] = []
        for directory in filter(os.path.isdir, paths):
            entries = (
                list_ignored_entries(directory) if list_git_files(directory) is not None else []
            )
            for path in (os.path.normpath(os.path.join(directory, entry)) for entry in entries):
                if _is_generated(os.path.dirname(path) or os.curdir):
                    continue  # A run directory ignores its files one by one.
                if not os.path.isdir(path):
                    selected += self._iter_git_entry(path)
                elif not self._get_skip_reason(path):
                    selected += self._scan_tree(path + os.sep)
        paths = [file.path for file in selected if isinstance(file, InputFile) and not file.error]
        return list(dict.fromkeys(paths))

    def filter_named_file(self, path: str) -> InputFile | SkippedFile:
        """Filter the named file at `path` as if it had been found in the working directory."""
        if is_path_or_ancestor_ignored(self._excluded, os.path.abspath(path)):
            return SkippedFile(path, SkipReason.EXCLUDED)
        directories = filter(None, iter_ancestors(os.path.relpath(path)))
        if any(
            _is_generated(directory)
            for directory in directories
            if not directory.endswith(os.pardir)
        ):
            return SkippedFile(path, SkipReason.GENERATED)
        return self._filter_file(path)

    def iter_files(self, prefix: str) -> Iterator[InputFile | SkippedFile]:
        """Yield the files in the directory `prefix`, which is empty or ends in a separator."""
        names = list_git_files(prefix or os.curdir)
        if names is None:
            return self._scan_tree(prefix)
        return self._iter_git_files(prefix, names)

    def _iter_git_files(self, prefix: str, names: list[str]) -> Iterator[InputFile | SkippedFile]:
        """Yield the `names` that git listed, each directory's files before its subdirectories."""
        directories: dict[str, set[str]] = {}
        for name in names:
            directory, _, basename = name.removesuffix("/").rpartition("/")
            directories.setdefault(directory, set()).add(basename)
        reasons: dict[str, SkipReason | None] = {"": None}

        def get_reason(directory: str) -> SkipReason | None:
            if directory not in reasons:
                parent_reason = get_reason(directory.rpartition("/")[0])
                reasons[directory] = parent_reason or self._get_skip_reason(prefix + directory)
            return reasons[directory]

        for directory in sorted(directories, key=lambda name: name.split("/")):
            directory_prefix = (
                prefix + os.path.join(os.path.normpath(directory), "") if directory else prefix
            )
            reason = get_reason(directory)
            for basename in sorted(directories[directory]):
                if reason:
                    yield SkippedFile(directory_prefix + basename, reason)
                else:
                    yield from self._iter_git_entry(directory_prefix + basename)

    def _iter_git_entry(self, path: str) -> Iterator[InputFile | SkippedFile]:
        try:
            mode = os.lstat(path).st_mode
        except FileNotFoundError, NotADirectoryError:  # Deleted, but still tracked by git.
            return
        except OSError as error:
            yield InputFile(path, error=error)
            return
        if not stat.S_ISDIR(mode):
            yield self._filter_entry(path, is_file=stat.S_ISREG(mode))
        elif reason := self._get_skip_reason(path):
            yield SkippedFile(path + os.sep, reason)
        elif os.path.exists(os.path.join(path, ".git")):
            yield from self.iter_files(path + os.sep)

    def _scan_tree(self, root: str) -> Iterator[InputFile | SkippedFile]:
        """Yield the files under `root`, which git can't list, applying .gitignore files."""
        absolute = os.path.abspath(root)
        inherited = load_inherited_rules(absolute)
        pending = [
            (
                root,
                []
                if is_path_or_ancestor_ignored(inherited, absolute, is_directory=True)
                else inherited,
            )
        ]
        while pending:
            prefix, rules = pending.pop()
            try:
                with os.scandir(prefix or os.curdir) as listing:
                    entries = {entry.name: entry for entry in listing}
            except OSError as error:
                yield InputFile(prefix or os.curdir, error=error)
                continue
            if ".git" in entries and prefix != root:
                yield from self.iter_files(prefix)
                continue
            if ".gitignore" in entries:
                rules = rules + load_ignore_file(prefix)
            subdirectories: list[str] = []
            yield from self._scan_entries(prefix, entries, rules, subdirectories)
            pending += ((directory, rules) for directory in reversed(subdirectories))

    def _scan_entries(
        self,
        prefix: str,
        entries: dict[str, os.DirEntry[str]],
        rules: list[IgnoreRule],
        subdirectories: list[str],
    ) -> Iterator[InputFile | SkippedFile]:
        """Yield the files among `entries`, and append the directories to `subdirectories`."""
        absolute = os.path.join(os.path.abspath(prefix), "")
        for name in sorted(entries.keys() - _VERSION_CONTROL_DIRECTORIES):
            path, is_directory = prefix + name, entries[name].is_dir(follow_symlinks=False)
            if is_path_ignored(rules, absolute + name, is_directory=is_directory):
                yield SkippedFile(path + os.sep * is_directory, SkipReason.IGNORED)
            elif not is_directory:
                yield self._filter_entry(path, is_file=entries[name].is_file(follow_symlinks=False))
            elif reason := self._get_skip_reason(path):
                yield SkippedFile(path + os.sep, reason)
            else:
                subdirectories.append(path + os.sep)

    def _get_skip_reason(self, path: str) -> SkipReason | None:
        absolute = os.path.abspath(path)
        if absolute == self._output_directory or is_path_ignored(
            self._excluded, absolute, is_directory=True
        ):
            return SkipReason.EXCLUDED
        if os.path.islink(path):
            return SkipReason.LINK
        return SkipReason.GENERATED if _is_generated(path) else None

    def _filter_entry(self, path: str, *, is_file: bool) -> InputFile | SkippedFile:
        # A link leads either out of the tree, or to a file that is listed under its real name.
        if not is_file:
            return SkippedFile(path, SkipReason.LINK)
        if path.endswith(TEMPORARY_SUFFIX):
            return SkippedFile(path, SkipReason.GENERATED)
        if self._excluded and is_path_ignored(self._excluded, os.path.abspath(path)):
            return SkippedFile(path, SkipReason.EXCLUDED)
        return self._filter_file(path)


def _is_generated(directory: str) -> bool:
    if os.path.basename(directory) in _INSTALLED_DIRECTORIES:
        return True
    return any(os.access(f"{directory}{os.sep}{marker}", os.F_OK) for marker in _GENERATED_MARKERS)
