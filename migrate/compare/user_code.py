"""Loading of the Python files that a suite references, isolated for each run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from migrate.compare.errors import CompareError
from migrate.compare.records import hash_json


class UserCode:
    """A cache of the user's compiled files. A `reference` has the form `file.py:function`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.hash_function = cache(self._hash_function)
        self.compile_file = cache(self._compile_file)

    def get_path(self, reference: str) -> Path:
        return self._directory / reference.rpartition(":")[0]

    def read_source(self, reference: str) -> bytes:
        path = self.get_path(reference)
        try:
            return path.read_bytes()
        except OSError as error:
            raise CompareError(
                f"{path} can't be opened: {error.strerror}. Write python: backend.py:function."
            ) from None

    def _hash_function(self, reference: str) -> str:
        """Return a digest of `reference` and the content of its file."""
        return hash_json([reference, self.read_source(reference).hex()])

    def hash_tool(self, reference: str, timeout: float) -> str:
        """Return a digest of what determines a tool's results: its code and its `timeout`."""
        return hash_json([self.hash_function(reference), timeout])

    def _compile_file(self, reference: str) -> CodeType:
        path = self.get_path(reference)
        return compile(self.read_source(reference), path, "exec", dont_inherit=True)


class ModuleScope:
    """One run's private instances of the user's modules, so that runs share no state.

    Sibling modules that they import are private too. Installed packages are shared.
    """

    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._modules: dict[str, ModuleType] = {}

    def load_function(self, reference: str) -> Callable[..., Any]:
        path, name = self._code.get_path(reference).resolve(), reference.rpartition(":")[2]
        module = next(
            (candidate for candidate in self._modules.values() if candidate.__file__ == str(path)),
            None,
        )
        module = module or self._load_module(reference, path)
        function: Callable[..., Any] | None = getattr(module, name, None)
        if not callable(function):
            raise CompareError(f"{self._code.get_path(reference)} has no function {name}.")
        return function

    def _load_module(self, reference: str, path: Path) -> ModuleType:
        has_name_conflict = path.stem in {*sys.modules, *sys.stdlib_module_names, *self._modules}
        module = ModuleType(
            f"suite_{path.stem}_{len(self._modules)}" if has_name_conflict else path.stem
        )
        module.__file__ = str(path)
        self._modules[module.__name__] = module
        try:
            with self._expose_modules(path.parent):
                exec(self._code.compile_file(reference), vars(module))
        except CompareError:
            raise
        except (Exception, SystemExit) as error:
            cause = f"can't be loaded: {type(error).__name__}: {error}"
            raise CompareError(f"{self._code.get_path(reference)} {cause}") from None
        return module

    @contextmanager
    def _expose_modules(self, directory: Path) -> Iterator[None]:
        """Add this run's modules to `sys.modules`; on exit, remove all those from `directory`."""
        if str(directory) not in sys.path:
            sys.path.append(str(directory))
        initial_names = set(sys.modules)
        sys.modules.update(self._modules)
        try:
            yield
        finally:
            for name in sys.modules.keys() - initial_names:
                if name in self._modules or _is_local_module(name, directory):
                    self._modules[name] = sys.modules.pop(name)


def _is_local_module(module: str, directory: Path) -> bool:
    """Return whether `module` was imported from `directory`, not from a virtualenv inside it."""
    path = Path(str(getattr(sys.modules[module], "__file__", None) or ""))
    package_path = directory / module.partition(".")[0]
    return path == package_path.with_suffix(".py") or package_path in path.parents
