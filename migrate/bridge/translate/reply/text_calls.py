"""Locate the calls that a model wrote as XML in the text of its reply."""

from collections.abc import Container
from itertools import pairwise

from migrate.bridge.translate.content import scan_calls_and_results
from migrate.bridge.translate.errors import BridgeError
from migrate.findings import Problem, quote
from migrate.findings.catalog import bridge_rules, reply_rules
from migrate.findings.positions import ROOT_PATH
from migrate.legacy.dialect import CALL, CALLS, NAMESPACE, build_alternation
from migrate.legacy.parse.nodes import Invocation, Results
from migrate.legacy.values.signatures import find_no_signature
from migrate.runtime.leaks import TextCall, scan_text
from migrate.text.patterns import compile_lazily

_REMEDY = "Send the request again."
_TAGS = CALLS | CALL
_TAG_PREFIX = build_alternation(
    {tag[:length] for tag in _TAGS for length in range(1, len(tag) + 1)}
)
# The scanner takes opening tags for prose until they have content.
_TRAILING_OPENING = compile_lazily(
    rf"(?i)(?:<{NAMESPACE}{_TAGS.pattern}(?:\s[^<>]*)?(?:>\s*|\Z))*"
    rf"(?:<{NAMESPACE}(?:{_TAG_PREFIX})?)?\Z"
)
_CALL_END = compile_lazily(rf"(?i){CALL.close_pattern}")
_MAX_OPENING_LENGTH = 200


def find_unquoted_calls(text: str) -> list[TextCall]:
    """Return the calls in `text`, even malformed ones, outside code, examples and thinking."""
    calls = scan_text(text, find_no_signature, ()).calls if "<" in text else ()
    return [call for call in calls if not call.is_quoted]


def remove_calls(sent: str, unsent: str) -> str:
    """Return the part of `unsent` before the first call, even partial, in `sent + unsent`."""
    text = sent + unsent
    end = next((call.span.start for call in find_unquoted_calls(text)), len(text))
    opening = _TRAILING_OPENING.search(text, max(0, end - _MAX_OPENING_LENGTH), end)
    return text[len(sent) : opening.start() if opening else end]


def remove_extra_calls(sent: str, unsent: str) -> str:
    """Return `unsent` with only the first call in `sent + unsent`, and its wrapper intact."""
    text = sent + unsent
    ends = []
    for span in (call.span for call in find_unquoted_calls(text) if call.span.end > len(sent)):
        closing_tag = _CALL_END.search(text, span.start, span.end)
        ends.append(closing_tag.end() if closing_tag else span.end)
    return text[len(sent) : ends[0]] + text[ends[-1] :] if ends else unsent


def check_no_invented_result(text: str) -> None:
    """Raise `BridgeError` if a call in `text` is followed by its result."""
    for call, following in pairwise(scan_calls_and_results(text)):
        if isinstance(call, Invocation) and isinstance(following, Results):
            cause = f"the model wrote a call of {quote(call.name)} as text, and made up its result"
            raise BridgeError(
                bridge_rules.INVENTED_RESULT.create_problem(ROOT_PATH, cause, _REMEDY)
            )


def check_no_intended_call(
    text: str, tool_names: Container[str], recovery_problems: list[Problem]
) -> None:
    """Raise `BridgeError` for an unquoted call of one of `tool_names`, or one that ends `text`."""
    for call in find_unquoted_calls(text):
        is_defined = isinstance(call.node, Invocation) and call.node.name in tool_names
        if is_defined or (call.is_standalone and call.is_last):
            cause = (
                recovery_problems[0].cause if recovery_problems else "a call was written as text"
            )
            raise BridgeError(reply_rules.LEAKED_CALL.create_problem(ROOT_PATH, cause, _REMEDY))
