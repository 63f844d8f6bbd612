"""Compare a rewritten request's tools with what the recorded conversation stated."""

import json
import re
from collections.abc import Iterator, Sequence

from migrate.findings.catalog import verify_rules
from migrate.json_values.validation import Validator
from migrate.model import Call, JsonObject, Tool
from migrate.verify.checks.descriptions import compare_description
from migrate.verify.checks.schemas import SchemaComparer
from migrate.verify.differences import Difference, create_difference
from migrate.verify.recorded.script import Step
from migrate.verify.recorded.stated_tools import StatedTool
from migrate.verify.replay.binding import find_tool
from migrate.verify.transcript import Transcript

_MISSING_REMEDY = "Add it to tools. convert --only tools prints the recorded definitions."


class ToolComparer:
    """A comparer that skips the pairs of tool lists that it has seen."""

    def __init__(self) -> None:
        self._seen_pairs: set[object] = set()
        self._validators: dict[str, Validator] = {}

    def compare_tools(self, step: Step, request: Transcript) -> Iterator[Difference]:
        stated_tools = step.form.tools or (step.conversation_tools if request.tools else {})
        definitions = json.dumps([tool[:4] for tool in request.tools.values()])
        # Equal prompts share their stated tools, which live as long as the script.
        pair = *map(id, stated_tools.values()), *step.conversation_tools, definitions
        if stated_tools and pair in self._seen_pairs:
            return
        self._seen_pairs.add(pair)
        if stated_tools and not request.tools:
            remedy = "Pass a list of them as tools. convert --only tools prints the definitions."
            values = list(stated_tools), None
            rule = verify_rules.TOOL_MISSING
            yield create_difference(rule, "the request has no tools", remedy, values=values)
            return
        known_names = set()
        for name, stated in (step.conversation_tools | dict(stated_tools)).items():
            if tool := find_tool(stated, request.tools):
                known_names.add(tool.name)
                yield from _compare_tool(stated, tool)
            elif name in step.form.tools:
                yield _report_missing_tool(name)
        for tool in request.tools.values():
            if tool.name not in known_names and not _is_described_in_prose(tool, step):
                yield create_difference(
                    verify_rules.TOOL_ADDED,
                    f"the conversation never had the tool {tool.name}",
                    "Remove it, or have it approved.",
                    subject=f"tool {tool.name}",
                    values=(None, _format_definition(tool)),
                )

    def check_calls(
        self, step: Step, calls: Sequence[Call], request: Transcript
    ) -> Iterator[Difference]:
        """Yield a failure for each of `calls`, the reply of `step`, that `request` rules out."""
        for index, (recorded, call) in enumerate(zip(step.calls, calls, strict=True)):
            tool = request.tools.get(call.name)
            if tool is None:
                if not step.conversation_tools:
                    yield _report_missing_tool(call.name)
                continue
            violations = self._get_validator(tool).find_violations(call.input)
            if violations and not self._was_invalid(step, index, recorded):
                yield create_difference(
                    verify_rules.SCHEMA_CONFLICT,
                    f"the schema of {tool.name} rejects a recorded call: {violations[0]}",
                    "Make the schema accept the call.",
                    values=(call.input, tool.schema),
                )

    def _was_invalid(self, step: Step, index: int, call: Call) -> bool:
        """Return whether `call`, at `index` in the reply of `step`, broke its own definition."""
        stated = step.conversation_tools.get(call.name)
        violations = self._get_validator(stated.tool).find_violations(call.input) if stated else []
        outputs = (
            step.follower.transcript.outputs[len(step.transcript.calls) :] if step.follower else ()
        )
        is_rejected = any(output and output.is_error for output in outputs[index : index + 1])
        # A parameter that is not marked is only assumed to be required.
        is_marked = is_rejected or (stated is not None and stated.states_requiredness)
        return any(is_marked or violation.keyword != "required" for violation in violations)

    def _get_validator(self, tool: Tool) -> Validator:
        key = json.dumps(tool.schema)
        if key not in self._validators:
            self._validators[key] = Validator(tool.schema)
        return self._validators[key]


def _compare_tool(stated: StatedTool, tool: Tool) -> Iterator[Difference]:
    subject = stated.tool.name
    if stated.tool.schema is None:  # A built-in tool is defined by its type and settings.
        if (values := (_format_definition(stated.tool), _format_definition(tool)))[0] != values[1]:
            message, rule = f"the tool {subject} has other settings", verify_rules.TOOL_CHANGED
            yield create_difference(rule, message, subject=f"tool {subject}", values=values)
        return
    description = stated.tool.description or ""
    if stated.original_name != subject:  # The conversion may have added the original name.
        lines = description.split("\n")
        description = "\n".join(line for line in lines if not line.endswith(stated.original_name))
    yield from compare_description(subject, description, [tool.description or ""], tool.schema)
    yield from SchemaComparer(stated, tool).compare_schemas()


def _is_described_in_prose(tool: Tool, step: Step) -> bool:
    """Return whether the prompt of `step` names `tool`, and has no definition that can be read."""
    if step.conversation_tools or not step.form.parser:
        return False
    prompt = f"{step.transcript.system}\n{step.transcript.first_user_text}"
    return bool(re.search(rf"(?<!\w){re.escape(tool.name)}(?!\w)", prompt))


def _report_missing_tool(name: str) -> Difference:
    message = f"the tool {name} is missing"
    return create_difference(
        verify_rules.TOOL_MISSING, message, _MISSING_REMEDY, values=(name, None)
    )


def _format_definition(tool: Tool) -> JsonObject:
    definition = {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
    settings = {key: value for key, value in tool.extras.items() if key != "cache_control"}
    return {key: value for key, value in definition.items() if value is not None} | settings
