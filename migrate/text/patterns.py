"""Regular expressions that compile on first use."""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def compile_lazily(source: str, flags: int = 0) -> re.Pattern[str]:
    """Return `source` as a pattern that is compiled on first use, to shorten start-up."""
    return cast("re.Pattern[str]", _LazyPattern(source, flags))
