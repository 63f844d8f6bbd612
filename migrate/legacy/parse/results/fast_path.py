"""The fast path for results in the documented form, whose output contains no markup.

A property test verifies that it produces the same result as `parser`.
"""

from migrate.findings.positions import JsonPath, TextRange
from migrate.legacy.dialect import OUTPUT, RESULT, RESULTS, TOOL_NAME
from migrate.legacy.parse.nodes import Results
from migrate.model import Result
from migrate.templates import is_placeholder_name
from migrate.text.patterns import compile_lazily

_HEAD = compile_lazily(
    rf"\s*({RESULT.open})\s*{TOOL_NAME.open}([\w.-]+){TOOL_NAME.close}\s*{OUTPUT.open}\n"
)
_TAIL = compile_lazily(rf"\n{OUTPUT.close}\s*{RESULT.close}()(\s*{RESULTS.close}|)")


def read_plain_results(text: str, start: int, path: JsonPath = ()) -> Results | None:
    """Parse the closed block of plain results at `start`, or return `None` for other input."""
    if not text.startswith(RESULTS.open, start):
        return None
    position, results = start + len(RESULTS.open), []
    while head := _HEAD.match(text, position):
        output_start = head.end()
        output_end = text.find("<", output_start) - 1
        tail = _TAIL.match(text, output_end) if output_end >= output_start else None
        output = text[output_start:output_end] if tail else ""
        if tail is None or "\r" in output or is_placeholder_name(head[2]):
            break
        span = TextRange(head.start(1), tail.end(1), path)
        results.append(Result(head[2], output, span=span))
        position = tail.end()
        if tail[2]:
            return Results(start, position, results)
    return None
