"""A correct native program, which tests change, and a way to verify it in process."""

import copy
import json
from dataclasses import dataclass, field
from typing import NamedTuple

from migrate.bridge.routes import parse_route
from migrate.bridge.translate.errors import BridgeError
from migrate.findings import Command, create_findings
from migrate.legacy.review_decisions import NO_DECISIONS
from migrate.verify.extra_runs import ExtraRun, plan_extra_runs
from migrate.verify.main_run import MainRun
from migrate.verify.recorded.script import read_script
from migrate.verify.verdict import Report
from tests.verify.recordings import QUESTIONS, RECORDING, RULES, TOOLS, create_exchanges


def run_tool(call):
    arguments = call["input"]
    output = "{port} {days}:40".format_map(arguments) if "days" in arguments else "calm"
    return {"is_error": True, "content": "No such port"} if "Oz" in output else {"content": output}


def select_calls(reply):
    calls = [block for block in reply["content"] if block["type"] == "tool_use"]
    return calls if reply["stop_reason"] == "tool_use" else []


@dataclass
class Rewrite:
    """A tool loop. `change` is Python source that runs on each request before it is sent."""

    change: str = ""
    questions: list = field(default_factory=lambda: QUESTIONS)
    tools: list = field(default_factory=lambda: TOOLS)
    system: str = RULES
    run_tool: object = run_tool
    select_calls: object = select_calls
    replies: list = field(default_factory=list)

    def __call__(self, responder):
        for questions in self.questions:
            history = []
            for question in questions:
                history.append({"role": "user", "content": question})
                while self.take_turn(responder, history):
                    pass

    def take_turn(self, responder, history):
        reply = self.send(responder, history)
        history.append({"role": "assistant", "content": reply["content"]})
        results = [
            {"type": "tool_result", "tool_use_id": call["id"]} | self.run_tool(call)
            for call in self.select_calls(reply)
        ]
        if results:
            history.append({"role": "user", "content": results})
        return bool(results)

    def send(self, responder, history):
        request = {"model": "claude-sonnet-5-6", "max_tokens": 999, "system": self.system}
        request = copy.deepcopy(request | {"tools": self.tools, "messages": history})
        messages, tools = request["messages"], request["tools"]
        blocks = [b for m in messages if isinstance(m["content"], list) for b in m["content"]]
        names = {"request": request, "messages": messages, "tools": tools, "json": json}
        names |= {"replies": self.replies, "path": "/v1/messages", "version": "2026-10-21"}
        names["schema"] = tools[0]["input_schema"] if tools else {}
        names["properties"] = names["schema"].get("properties")
        for name, kind in [
            ("calls", "tool_use"),
            ("results", "tool_result"),
            ("thoughts", "thinking"),
        ]:
            names[name] = [block for block in blocks if block["type"] == kind]
        exec(self.change, names)
        response = responder(parse_route(names["path"]), request, names["version"])
        self.replies.append(response.body)
        return copy.deepcopy(response.body)


class Outcome(NamedTuple):
    """`rules` are those of the differences that decide the `verdict`."""

    verdict: str
    rules: set
    differences: list
    runs: list

    @property
    def notes(self):
        return {item.rule for item in self.differences if item.severity == "note"}


def run_program(program, responder):
    """Return the exit status of `program`, and the proxy's refusals."""
    try:
        program(responder)
    except BridgeError as error:
        return 1, create_findings(error.problems, Command.REFUSAL)
    except LookupError:
        return 1, []
    return 0, []


def verify(program, recording=RECORDING, decisions=NO_DECISIONS, *, is_single_run=False):
    """Verify `program`, which is a function of a responder, as the command does."""
    main_run = MainRun(read_script(create_exchanges(recording)), decisions)
    main_run.finish(*run_program(program, main_run))
    differences = list(main_run.differences)
    runs = [] if main_run.differences.has_failure or is_single_run else [*plan_extra_runs(main_run)]
    for run in runs:
        if isinstance(run, ExtraRun):
            run_program(program, run)
            run.finish()
            assert run.was_triggered
            differences += filter(None, [run.failure])
    verdict = Report(differences, 0, 0, 0, [], [], {}).verdict
    severity = "error" if verdict == "failed" else "warning"
    rules = {item.rule for item in differences if item.severity == severity}
    return Outcome(verdict, rules, differences, runs)
