"""Rewrites IPython syntax as Python, preserving all offsets."""

import re

from migrate.files.source.python.syntax import read_token
from migrate.text.patterns import compile_lazily

# The cell magics whose body is Python.
_PYTHON_CELL = compile_lazily(
    r"\s*%%(?:time|timeit|capture|prun|debug|python3?|(?:write)?file\s.*\.py)\b"
)
_COMMAND = r"(?:[^\r\n\\]|\\\r?\n?)*"
_TOKEN = compile_lazily(
    rf"""^[ \t]*(?:[\w.,() \t]+=[ \t]*)?(?P<command>(?:!(?!=)|%%?(?=\w)){_COMMAND})
    | ^[ \t]*(?P<help>\?[^\r\n]*|[\w.*]+\?\??(?=[ \t\r]*$))
    | (?P<opening>[(\[{{]) | (?P<closing>[)\]}}]) | \\\r?\n[ \t]*.
    | (?P<literal>\#[^\r\n]*|"{{3}}|'{{3}}|["'])""",
    re.VERBOSE | re.MULTILINE,
)


def is_python(cell: str) -> bool:
    """Return whether `cell` is Python, and not the body of a magic such as `%%bash`."""
    return not cell.lstrip().startswith("%%") or bool(_PYTHON_CELL.match(cell))


def mask_ipython_commands(cell: str) -> str:
    """Replace each IPython command in `cell`, such as `!ls` or `len?`, with a padded name."""
    parts: list[str] = []
    copied_end = position = depth = 0
    while token := _TOKEN.search(cell, position):
        position = token.end()
        if token.lastgroup == "literal":
            position = read_token(cell, token, len(cell)).end
        elif token.lastgroup in ("command", "help") and depth > 0:
            position = token.start() + 1  # Inside brackets, a line may begin with an operator.
        elif token.lastgroup in ("command", "help"):
            start = token.start(token.lastgroup)
            parts += cell[copied_end:start], "_".ljust(position - start)
            copied_end = position
        else:
            depth += (token.lastgroup == "opening") - (token.lastgroup == "closing")
    return "".join(parts) + cell[copied_end:]
