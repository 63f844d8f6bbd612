"""Checks of calls, results and their pairing."""

from collections.abc import Iterator
from itertools import dropwhile, pairwise

from migrate.findings import Problem, format_suggestion, quote
from migrate.findings.catalog.message_rules import (
    INVALID_ARGUMENTS,
    INVALID_CALL,
    INVALID_RESULT,
    MISSING_TOOLSET_NAME,
    ORPHAN_RESULT,
    PENDING_CALL,
    RESULTS_NOT_FIRST,
    REUSED_CALL_ID,
    UNANSWERED_CALL,
    UNDEFINED_TOOL,
    UNUSUAL_ORDER,
)
from migrate.json_values.validation import Validator
from migrate.lint.context import CheckContext, filter_blocks
from migrate.lint.registry import Scope, register_check
from migrate.lint.rules.messages import is_server_result
from migrate.model import Call, Json, JsonObject, OpaqueBlock, Result, Turn, flatten_blocks
from migrate.native.forms import detect_form
from migrate.native.names import CALL_ID

_MAX_NAME_LENGTH = 200
_MAX_SUGGESTIONS = 20
# Server tools that must be declared under the name that their calls have.
_SELF_NAMED_TOOLS = ("web_search", "web_fetch")
_STATUSES = ("completed", "failed", "running")


@register_check(INVALID_CALL, Scope.CALLS)
def check_invalid_call(context: CheckContext) -> Iterator[Problem]:
    for call in context.calls:
        if not CALL_ID.fullmatch(call.id):
            cause = f"the id {quote(call.id)} does not match {CALL_ID.pattern}"
            yield INVALID_CALL.create_problem(
                call.span.child("id"), cause, "Change it here and in its result."
            )
        if not 0 < len(call.name) <= _MAX_NAME_LENGTH:
            cause = f"name must have 1 to {_MAX_NAME_LENGTH} characters, got {len(call.name)}"
            yield INVALID_CALL.create_problem(
                call.span.child("name"), cause, "Name the tool that it calls."
            )
    for call in _find_repeated_ids(context, in_one_message=True):
        cause = f"the id {quote(call.id)} appears twice in this turn"
        yield INVALID_CALL.create_problem(call.span.child("id"), cause, "Give each call its own.")


@register_check(REUSED_CALL_ID, Scope.CALLS)
def check_reused_call_id(context: CheckContext) -> Iterator[Problem]:
    for call in _find_repeated_ids(context, in_one_message=False):
        cause = f"an earlier call has the id {quote(call.id)} too"
        yield REUSED_CALL_ID.create_problem(call.span.child("id"), cause, "Give each call its own.")


def _find_repeated_ids(context: CheckContext, *, in_one_message: bool) -> Iterator[Call]:
    """Yield calls that reuse an id of the same message, or of an earlier one."""
    if len({call.id for call in context.calls}) == len(context.calls):
        return
    last_seen: dict[str, int] = {}
    for index, turn in enumerate(context.read_result.conversation.turns):
        for call in filter_blocks(Call, turn):
            if call.id in last_seen and (last_seen[call.id] == index) == in_one_message:
                yield call
            last_seen[call.id] = index


def collect_schemas(context: CheckContext) -> dict[str, Json]:
    """Map the name of each declared tool to its schema, or to `None` if that is unknown."""
    schemas: dict[str, Json] = {}
    for block in context.filter_other_blocks("tool_addition"):
        added = block.data.get("tool")
        if isinstance(added, dict) and isinstance(tool := added.get("definition", added), dict):
            schemas[str(tool.get("name"))] = tool.get("input_schema")
    return schemas | {tool.name: tool.schema for tool in context.read_result.conversation.tools}


def find_undefined_tools(calls: list[Call], names: JsonObject, remedy: str) -> Iterator[Problem]:
    """Report each of `calls` whose tool is not in `names`."""
    undefined = (
        call for call in calls if call.name not in names and "toolset_name" not in call.extras
    )
    for index, call in enumerate(undefined):
        hint = format_suggestion(call.name, names, "") if names and index < _MAX_SUGGESTIONS else ""
        cause = f"{quote(call.name)} is not a defined tool"
        yield UNDEFINED_TOOL.create_problem(
            call.span.child("name"), cause, f"{hint} {remedy}".lstrip()
        )


@register_check(UNDEFINED_TOOL, Scope.CALLS)
def check_undefined_tool(context: CheckContext) -> Iterator[Problem]:
    names, is_legacy = collect_schemas(context), bool(context.read_result.occurrences)
    if names or ("model" in context.settings and not is_legacy):
        remedy = "If it is defined in another file, name that with --tools."
        calls = [*context.read_result.prompt.examples, *context.calls]
        yield from find_undefined_tools(calls, names, remedy if is_legacy else "Add it to tools.")


@register_check(INVALID_ARGUMENTS, Scope.CALLS)
def check_invalid_arguments(context: CheckContext) -> Iterator[Problem]:
    schemas = collect_schemas(context)
    candidates = (*context.read_result.prompt.examples, *context.calls)
    calls = [call for call in candidates if schemas.get(call.name)]
    validators = {name: Validator(schemas[name]) for name in {call.name for call in calls}}
    for call in calls:
        for violation in validators[call.name].find_violations(call.input):
            cause = f"this call doesn't fit {quote(call.name)}: {violation}"
            span = call.span.child("input", *violation.path)
            yield INVALID_ARGUMENTS.create_problem(span, cause, "Correct the call or the schema.")


@register_check(INVALID_RESULT, Scope.CALLS)
def check_invalid_error_result(context: CheckContext) -> Iterator[Problem]:
    for result in context.results:
        if result.is_error and not result.content:
            cause = "this error result is empty"
            yield INVALID_RESULT.create_problem(result.span, cause, "Say what went wrong.")
        elif result.is_error and isinstance(result.content, tuple):
            for other in [part for part in result.content if isinstance(part, OpaqueBlock)][:1]:
                cause = "an error result holds more than text"
                yield INVALID_RESULT.create_problem(other.span, cause, "Keep only text.")


@register_check(INVALID_RESULT, Scope.CALLS)
def check_invalid_status(context: CheckContext) -> Iterator[Problem]:
    with_status = [result for result in context.results if result.extras.get("status") is not None]
    if not with_status:
        return
    calls = {call.id: call for call in context.calls}
    types = dict.fromkeys(collect_schemas(context))
    types |= {tool.name: tool.extras.get("type") for tool in context.read_result.conversation.tools}
    for result in with_status:
        status, span = result.extras["status"], result.span.child("status")
        if "is_error" in result.extras:
            cause = "this result has both status and is_error"
            yield INVALID_RESULT.create_problem(span, cause, "Keep one of them.")
        if status not in _STATUSES:
            cause = f"{quote(str(status))} is not a status"
            yield INVALID_RESULT.create_problem(
                span, cause, f"Write one of {', '.join(_STATUSES)}."
            )
        call = calls.get(result.call_id)
        if status == "running" and (reason := _explain_invalid_running(context, call, types)):
            cause = f"this result is running, and {reason}"
            yield INVALID_RESULT.create_problem(
                span, cause, "Change that, or send the final result."
            )


def _explain_invalid_running(context: CheckContext, call: Call | None, types: JsonObject) -> str:
    """Return why `call` cannot have a running result. `types` maps tool names to types."""
    if types and not any(str(kind).startswith("wait_") for kind in types.values()):
        return "no wait tool is declared"
    if context.model and context.model.accepts_running_results is False:
        return f"{context.model.name} has no asynchronous tools"
    if call and types and call.name not in types:
        return "its tool is not declared"
    if call and (_is_from_code(call) or types.get(call.name) not in (None, "custom")):
        return "its call is not a direct call of a custom tool"
    return ""


def _is_from_code(call: Call) -> bool:
    caller = call.extras.get("caller")
    return isinstance(caller, dict) and str(caller.get("type")).startswith("code_execution")


@register_check(INVALID_RESULT, Scope.CALLS)
def check_undeclared_reference(context: CheckContext) -> Iterator[Problem]:
    references = context.filter_other_blocks("tool_reference")
    names = collect_schemas(context) if references else {}
    # A toolset has no name, and the names of its tools are unknown.
    for block in references if names and "" not in names else ():
        if (name := str(block.data.get("tool_name"))) not in names:
            cause = f"the tool {quote(name)} is not declared"
            yield INVALID_RESULT.create_problem(block.span, cause, "Declare it.")


@register_check(UNANSWERED_CALL, Scope.CALLS, is_covered_by_reader=True)
def check_unanswered_call(context: CheckContext) -> Iterator[Problem]:
    for pair in context.turn_pairs:
        result_ids = {result.call_id for result in pair.results}
        for call in pair.calls:
            if call.id not in result_ids:
                cause = f"this call of {quote(call.name)} has no result in the next message"
                remedy = f"Add a tool_result with the id {quote(call.id)}."
                yield UNANSWERED_CALL.create_problem(call.span, cause, remedy)


@register_check(PENDING_CALL, Scope.CALLS)
def check_pending_call(context: CheckContext) -> Iterator[Problem]:
    if context.turns and detect_form(context.source) != "response":
        for call in filter_blocks(Call, context.turns[-1]):
            cause = f"the conversation ends before this call of {quote(call.name)} is answered"
            yield PENDING_CALL.create_problem(
                call.span, cause, "Add its result before you send it."
            )


@register_check(ORPHAN_RESULT, Scope.CALLS)
def check_orphan_result(context: CheckContext) -> Iterator[Problem]:
    is_request = isinstance(context.source, dict) and "messages" in context.source
    if all(isinstance(block, Result) for block in flatten_blocks(context.turns)):
        # Results alone are a valid fragment, until conversion writes them as a request.
        if not context.is_converted and (context.read_result.occurrences or not is_request):
            return
    elif context.is_validated_by_reader:
        return
    running_ids: set[str] = set()
    for pair in context.turn_pairs:
        call_ids = {call.id for call in pair.calls}
        pending_ids = set(call_ids)
        for result in pair.results:
            call_id = result.call_id
            if call_id not in pending_ids and call_id not in running_ids:
                is_answered = call_id in call_ids
                reason = "is answered already" if is_answered else "is not in the message before"
                span, remedy = result.span.child("tool_use_id"), "Correct the id, or remove it."
                yield ORPHAN_RESULT.create_problem(
                    span, f"the call {quote(call_id)} {reason}", remedy
                )
            pending_ids.discard(call_id)
            is_running = result.extras.get("status") == "running"
            (running_ids.add if is_running else running_ids.discard)(call_id)


@register_check(RESULTS_NOT_FIRST, Scope.CALLS, is_covered_by_reader=True)
def check_results_not_first(context: CheckContext) -> Iterator[Problem]:
    for previous, turn, calls, results in context.turn_pairs:
        if len(turn.blocks) == len(results):
            continue
        rest = list(dropwhile(lambda block: isinstance(block, Result), turn.blocks))
        if turn.role == "user" and Result in map(type, rest):
            cause = "this block comes before a result"
            yield RESULTS_NOT_FIRST.create_problem(
                rest[0].span, cause, "Move it after all results."
            )
        elif calls and (_find_pending_server_calls(previous) or any(map(_is_from_code, calls))):
            cause = "this block follows a server tool's call that is still pending"
            yield RESULTS_NOT_FIRST.create_problem(
                rest[0].span, cause, "Send only results in this turn."
            )


def _find_pending_server_calls(turn: Turn) -> list[OpaqueBlock]:
    blocks = filter_blocks(OpaqueBlock, turn)
    result_ids = {str(block.data.get("tool_use_id")) for block in blocks}
    calls = (block for block in blocks if block.data.get("type") == "server_tool_use")
    return [call for call in calls if str(call.data.get("id")) not in result_ids]


@register_check(UNANSWERED_CALL, Scope.CALLS)
def check_unanswered_server_call(context: CheckContext) -> Iterator[Problem]:
    """Report a pending server call whose turn has no client call to wait for."""
    for previous_turn, turn in pairwise(context.turns) if context.other_blocks else ():
        if turn.role == "user" and not filter_blocks(Call, previous_turn):
            for call in _find_pending_server_calls(previous_turn):
                cause = "this call of a server tool has no result, and a user turn follows"
                remedy = "Send the reply back with all of its blocks, or remove the call."
                yield UNANSWERED_CALL.create_problem(call.span, cause, remedy)


@register_check(INVALID_CALL, Scope.CALLS)
def check_pending_server_tool(context: CheckContext) -> Iterator[Problem]:
    if not (context.other_blocks and context.is_sendable):
        return
    replies = [turn for turn in context.turns if turn.role == "assistant"]
    names = collect_schemas(context)
    for call in _find_pending_server_calls(replies[-1]) if replies else ():
        name = str(call.data.get("name"))
        if name in _SELF_NAMED_TOOLS and name not in names:
            cause = f"this call of {quote(name)} is still pending, and the tool is not declared"
            yield INVALID_CALL.create_problem(call.span.child("name"), cause, "Keep it in tools.")


@register_check(UNUSUAL_ORDER, Scope.CALLS)
def check_result_order(context: CheckContext) -> Iterator[Problem]:
    for _, _, calls, results in () if context.read_result.occurrences else context.turn_pairs:
        call_ids, result_ids = [call.id for call in calls], [result.call_id for result in results]
        if call_ids != result_ids and sorted(call_ids) == sorted(result_ids):
            cause = "these results are in another order than their calls"
            yield UNUSUAL_ORDER.create_problem(
                results[0].span, cause, "Put them in the order of the calls."
            )


@register_check(MISSING_TOOLSET_NAME, Scope.CALLS)
def check_missing_toolset_name(context: CheckContext) -> Iterator[Problem]:
    toolsets = {call.id: call.extras.get("toolset_name") for call in context.calls if call.extras}
    for result in context.results if toolsets else ():
        expected = toolsets.get(result.call_id)
        if expected and result.extras.get("toolset_name") != expected:
            cause = f"this result lacks its call's toolset_name, {quote(str(expected))}"
            yield MISSING_TOOLSET_NAME.create_problem(result.span, cause, "Add it.")


@register_check(INVALID_CALL, Scope.CALLS)
def check_server_call_id(context: CheckContext) -> Iterator[Problem]:
    for block in context.filter_other_blocks("server_tool_use"):
        if not (call_id := str(block.data.get("id"))).startswith("srvtoolu_"):
            cause = f"the id {quote(call_id)} of a server tool's call does not start with srvtoolu_"
            yield INVALID_CALL.create_problem(
                block.span.child("id"), cause, "Keep the id that the API gave."
            )


@register_check(ORPHAN_RESULT, Scope.CALLS)
def check_orphan_server_result(context: CheckContext) -> Iterator[Problem]:
    # A response may begin with the result of a call that an earlier response made.
    if not context.other_blocks or detect_form(context.source) not in ("request", "messages"):
        return
    call_ids = set()
    for block in context.other_blocks:
        call_ids.add(str(block.data.get("id")))
        call_id = str(block.data.get("tool_use_id"))
        if is_server_result(block) and call_id not in call_ids:
            cause = f"the server tool's call {quote(call_id)} does not come before this result"
            span = block.span.child("tool_use_id")
            yield ORPHAN_RESULT.create_problem(
                span, cause, "Send the reply back with all of its blocks."
            )
