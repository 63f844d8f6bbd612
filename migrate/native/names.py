"""Validate and sanitize tool names, argument names and call ids for the API."""

import re
from collections.abc import Iterable

from migrate.text.patterns import compile_lazily


class NameRule:
    """The characters and the length that the API allows for one kind of name."""

    def __init__(self, characters: str, max_length: int) -> None:
        self.max_length = max_length
        self.pattern = f"[{characters}]{{1,{max_length}}}"
        self.is_valid = re.compile(self.pattern).fullmatch
        self._forbidden = f"[^{characters}]"

    def sanitize(self, name: str) -> str:
        """Return `name`, truncated and with `_` for each forbidden character."""
        return re.sub(self._forbidden, "_", name[: self.max_length]) or "_"


TOOL_NAME = NameRule("a-zA-Z0-9_-", 128)
ARGUMENT_NAME = NameRule("a-zA-Z0-9_.-", 64)
CALL_ID = compile_lazily("[a-zA-Z0-9_-]+")


class Namespace:
    """An allocator of unique valid names: the sanitized name, then with `_2`, `_3` and so on."""

    def __init__(self, rule: NameRule, used_names: Iterable[str]) -> None:
        self._rule, self._used_names = rule, set(used_names)
        self._counts: dict[str, int] = {}

    def allocate_name(self, name: str) -> str:
        stem = candidate = self._rule.sanitize(name)
        while candidate in self._used_names:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            suffix = f"_{self._counts[stem]}"
            candidate = stem[: self._rule.max_length - len(suffix)] + suffix
        self._used_names.add(candidate)
        return candidate
