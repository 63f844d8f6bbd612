"""Find a result that a program wraps in a custom tag, such as `<tool_output>`."""

from typing import NamedTuple

from migrate.legacy.dialect import RESULTS
from migrate.legacy.write.blocks import BlockWriter
from migrate.model import Result
from migrate.text.patterns import compile_lazily

_OPENING_TAG = compile_lazily(
    r"(?i)<(?P<name>[\w-]{0,40}(?:result|output|response|observation|(?P<error>error))s?)"
    r"(?P<attributes>\s[^<>]*)?>"
)


class CustomResult(NamedTuple):
    """The element from `start` to `end` of a text, and the tool's `output` in it."""

    start: int
    end: int
    output: str
    is_error: bool

    def format_block(self, tool: str) -> str:
        return BlockWriter(escaped=False).format_results([Result(tool, self.output, self.is_error)])


def find_custom_result(text: str) -> CustomResult | None:
    """Return the first element with a result-like tag in `text`, which follows a call."""
    opening = _OPENING_TAG.search(text)
    # Inside a malformed result block, the tag is a standard one.
    if opening is None or RESULTS.open in text[: opening.end()]:
        return None
    closing = f"</{opening['name']}>"
    inner_end = text.rfind(closing, opening.end())
    if inner_end < 0:
        return None
    start, end = opening.start(), inner_end + len(closing)
    inner = text[opening.end() : inner_end]
    # Attributes, and the tags between several elements, may carry information for the model.
    is_plain_wrapper = not opening["attributes"] and closing not in inner
    output = inner.strip() if is_plain_wrapper else text[start:end]
    return CustomResult(start, end, output, bool(opening["error"]))
