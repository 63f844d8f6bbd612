"""Find calls that a native model wrote as XML text, and convert them to `tool_use` blocks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from migrate.findings import Problem, quote
from migrate.findings.catalog import reply_rules, syntax_rules
from migrate.findings.positions import JsonPath, TextRange
from migrate.json_values.validation import Validator
from migrate.legacy.dialect import TRAILING_CALL_END
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Invocation, Node, Unreadable
from migrate.legacy.parse.scanner import Scanner
from migrate.legacy.values.signatures import Signatures
from migrate.model import Call, Json, JsonObject
from migrate.native.call_ids import generate_random_id
from migrate.native.write import write_block
from migrate.runtime.stray_markup import find_malformed_call, find_markup_in_input
from migrate.text.edits import find_gaps
from migrate.text.patterns import compile_lazily

_FINAL_STOP_REASONS = ("end_turn", "stop_sequence", "tool_use")
_MARGIN = compile_lazily(r"(?m)^ {0,3}\Z")  # Deeper indentation is a Markdown code block.
_MAX_LOOKBEHIND = 200
_LINE_OR_SENTENCE_END = compile_lazily(r"(?:\A|\n|[.!?。！？])\s*\Z")
_HTML_CODE_DELIMITER = compile_lazily(
    r"(?i)(?<!`)<(?:(?P<closes>/?)(?P<name>pre|code)[\s>]|!--)|(?P<end>-->)"
)


class TextCall(NamedTuple):
    """A valid or malformed call in a model's text.

    It `is_quoted` in an example, and in code or thinking even if unclosed. It `is_standalone` if it
    starts a line or directly follows a call that does. It `is_last` if only whitespace follows.
    """

    node: Node
    span: TextRange
    is_quoted: bool
    is_standalone: bool
    is_last: bool

    @property
    def is_leak(self) -> bool:
        """Whether the model attempted the call, rather than mentioned it."""
        return (self.is_standalone or self.is_last) and not self.is_quoted


class ScannedText(NamedTuple):
    """A text block of a native reply. It `ends_quoted` if it leaves code or thinking open."""

    text: str
    path: JsonPath
    calls: Sequence[TextCall]
    has_other_markup: bool
    ends_quoted: bool


def scan_text(text: str, signatures: Signatures, path: JsonPath) -> ScannedText:
    """Find the calls, including malformed ones, in the `text` at `path` of a native reply."""
    scanner = Scanner(Markup(text, is_reply=True, is_native=True, path=path), signatures)
    nodes = scanner.scan()
    malformed = list(_find_malformed_calls(scanner, nodes))
    if scanner.quoting:
        scanner.quoting.mark_quoted_nodes(malformed)
    open_quote, text_end = scanner.open_quote_offset, len(text.rstrip())
    calls: list[TextCall] = []
    for node in sorted([*nodes, *malformed], key=lambda node: node.start):
        if node.intended_type is Invocation:
            is_quoted = bool(node.quoted_by) or (open_quote is not None and open_quote < node.start)
            is_standalone = _is_standalone(text, node.start, calls[-1] if calls else None)
            span = TextRange(node.start, node.end, path)
            calls.append(TextCall(node, span, is_quoted, is_standalone, node.end >= text_end))
    has_other_markup = any(
        node.intended_type is not Invocation and not node.is_quoted for node in nodes
    )
    return ScannedText(text, path, calls, has_other_markup, open_quote is not None)


def _find_malformed_calls(scanner: Scanner, nodes: Sequence[Node]) -> Iterator[Node]:
    """Yield an unreadable call for each range between `nodes` that has fragments of a call."""
    markup = scanner.markup
    prose_ranges = find_gaps(((node.start, node.end) for node in nodes), 0, len(markup.text))
    for previous, prose in zip([None, *nodes], prose_ranges, strict=True):
        if isinstance(previous, Unreadable) and previous.intended_type is Invocation:
            continue  # These fragments are the remainder of that call.
        if fragments := find_malformed_call(markup.text, prose, scanner.signatures):
            problem = syntax_rules.MALFORMED_BLOCK.create_problem(
                markup.make_span(*fragments), "it is garbled"
            )
            yield Unreadable(*fragments, Invocation, problem)


def _is_standalone(text: str, start: int, previous: TextCall | None) -> bool:
    if previous and not text[previous.span.end : start].strip():
        return previous.is_standalone
    return bool(_MARGIN.search(text, max(0, start - 3), start))


def recover_leaks(
    message: JsonObject, signatures: Signatures, schemas: Mapping[str, Json]
) -> tuple[JsonObject, list[Problem]]:
    """Return `message` with its leaked calls as `tool_use` blocks, or unchanged if ambiguous.

    All calls are recovered or none, since a later call may depend on an earlier one.
    """
    content = message["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    recovered, problems = _recover_calls(message, blocks, signatures, schemas)
    for index, block in enumerate(blocks):
        if block.get("type") == "tool_use":
            name, path = str(block.get("name")), ("content", index, "input")
            problems += find_markup_in_input(name, block.get("input"), path, signatures)
    return recovered, problems


def _recover_calls(
    message: JsonObject,
    blocks: Sequence[JsonObject],
    signatures: Signatures,
    schemas: Mapping[str, Json],
) -> tuple[JsonObject, list[Problem]]:
    texts = {
        index: scan_text(block["text"], signatures, _build_text_path(message, index))
        for index, block in enumerate(blocks)
        if block.get("type") == "text" and isinstance(block.get("text"), str)
    }
    calls = [call for scanned in texts.values() for call in scanned.calls]
    if not calls:
        return message, []
    leaks = [call for call in calls if not call.is_quoted] or calls
    last_text = texts.pop(len(blocks) - 1, None)
    blocker = _find_message_blocker(message, blocks) or _find_text_blocker(
        last_text, list(texts.values())
    )
    if blocker or last_text is None:
        return message, [_create_leak_problem(leaks[0], blocker)]
    for call in leaks:
        if blocker := _find_call_blocker(call, last_text.text, schemas):
            return message, [_create_leak_problem(call, blocker)]
    preceding_text = "".join(scanned.text for scanned in texts.values())
    if blocker := _find_context_blocker(preceding_text, last_text.text, leaks):
        return message, [_create_leak_problem(leaks[0], blocker)]
    if not leaks[-1].is_last:
        return message, [_create_leak_problem(leaks[-1], "text follows it")]
    recovered = message | {"content": [*blocks[:-1], *_split_text_block(blocks[-1], leaks)]}
    return _set_tool_stop_reason(recovered), [_create_recovery_problem(call) for call in leaks]


def _build_text_path(message: JsonObject, index: int) -> JsonPath:
    return ("content",) if isinstance(message["content"], str) else ("content", index, "text")


# Each `_find_*_blocker` function returns the reason that prevents recovery, or "".


def _find_message_blocker(message: JsonObject, blocks: Sequence[JsonObject]) -> str:
    if message.get("role", "assistant") != "assistant":
        return "the message is not the assistant's"
    if any(block.get("type") == "tool_use" for block in blocks):
        return "the reply has a native call already"
    # A history message has no stop reason. A response without one is still streaming.
    is_response = "stop_reason" in message or message.get("type") == "message"
    if is_response and message.get("stop_reason") not in _FINAL_STOP_REASONS:
        return f"the reply did not finish (its stop_reason is {message.get('stop_reason')!r})"
    return ""


def _find_text_blocker(last_text: ScannedText | None, prior_texts: Sequence[ScannedText]) -> str:
    has_prior_call = any(not call.is_quoted for scanned in prior_texts for call in scanned.calls)
    if last_text is None or not last_text.calls or has_prior_call:
        return "it is not in the reply's last block"
    if any(scanned.ends_quoted for scanned in prior_texts):
        return "it may be in code or thinking that an earlier block opens"
    if last_text.has_other_markup:
        return "the reply has other legacy markup, such as results"
    return ""


def _find_context_blocker(preceding_text: str, text: str, leaks: Sequence[TextCall]) -> str:
    """Check the prose before `leaks`. Clients display `text` directly after `preceding_text`."""
    ranges = find_gaps(((call.span.start, call.span.end) for call in leaks), 0, len(text))
    first_prose, *later_prose, _ = (text[start:end] for start, end in ranges)
    is_first_line = "\n" not in first_prose
    if is_first_line and not _LINE_OR_SENTENCE_END.search(preceding_text[-_MAX_LOOKBEHIND:]):
        return "it does not start a line of its own"
    open_names: set[str] = set()
    for prose in (preceding_text + first_prose, *later_prose):
        for tag in _HTML_CODE_DELIMITER.finditer(prose):
            update = open_names.discard if tag["closes"] or tag["end"] else open_names.add
            update((tag["name"] or "comment").lower())
        if open_names:
            return f"it is in code or a comment, after an unclosed HTML {min(open_names)}"
    return ""


def _find_call_blocker(call: TextCall, text: str, schemas: Mapping[str, Json]) -> str:
    node = call.node
    if call.is_quoted:
        return "it is in code, an example or thinking"
    if not call.is_standalone:
        return "it does not start a line of its own"
    if isinstance(node, Invocation) and not node.is_defined:
        return f"{quote(node.name)} is not a defined tool"
    if node.problems:
        return node.problems[0].cause
    is_closed = TRAILING_CALL_END.search(text, node.start, node.end)
    if not isinstance(node, Invocation) or not is_closed:
        return "it is not complete"
    violations = Validator(schemas[node.name]).find_violations(node.arguments)
    return f"its arguments don't satisfy the schema ({violations[0]})" if violations else ""


def _split_text_block(block: JsonObject, calls: Sequence[TextCall]) -> Iterator[JsonObject]:
    """Split the text `block` into prose and `calls`. Its other keys stay on the first prose."""
    text, position = block["text"], 0
    for node, span, *_ in calls:
        prose = text[position : span.start].rstrip()
        if prose and position:
            yield {"type": "text", "text": prose.lstrip()}
        elif prose:
            yield block | {"text": prose}
        if isinstance(node, Invocation):
            yield write_block(Call(generate_random_id(), node.name, node.arguments))
        position = span.end


def _set_tool_stop_reason(message: JsonObject) -> JsonObject:
    stop_fields = {"stop_reason": "tool_use", "stop_sequence": None}
    return message | {key: value for key, value in stop_fields.items() if key in message}


def _create_leak_problem(call: TextCall, blocker: str) -> Problem:
    cause = f"this call is written as text, and was not recovered: {blocker}"
    remedy = "If the model meant to make it, ask it to call the tool again."
    return reply_rules.LEAKED_CALL.create_problem(call.span, cause, remedy)


def _create_recovery_problem(call: TextCall) -> Problem:
    cause = "this call was written as text, and is now a tool_use block"
    return reply_rules.RECOVERED_CALL.create_problem(call.span, cause)
