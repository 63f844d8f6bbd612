"""Replace a prefill that the model rejects with an instruction."""

from collections.abc import Mapping
from typing import NamedTuple

from migrate.bridge.translate.content import join_text, list_blocks
from migrate.bridge.translate.options import Notify
from migrate.bridge.translate.request.settings import get_thinking, is_thinking_on
from migrate.bridge.translate.style.program_tools import ProgramTool
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH
from migrate.legacy.dialect import ANY_NAME, CALL, CALLS, NAMESPACE
from migrate.native.models import Model
from migrate.text.patterns import compile_lazily
lazy from migrate.native.wire import Request

REPLACED_WITH_INSTRUCTION = bridge_rules.PREFILL_REPLACED.create_problem(
    ROOT_PATH, "a prefill was replaced with an instruction"
)

CALL_START = compile_lazily(rf"(?i)<{NAMESPACE}{(CALLS | CALL).pattern}(?![\w-])")
_TOOL_NAME = compile_lazily(
    rf"""(?i)(?:{ANY_NAME.open_pattern}|\bname\s*=\s*["']|>(?=[^<>(]{{1,200}}\())([^<>"'(]*)"""
)
_ARGUMENT = compile_lazily(r"""<(?:[^<>]*\bname\s*=\s*["']|)([^<>/"']+)["']?>\s*([^<\s][^<]*)""")


class CallStart(NamedTuple):
    """An unfinished call `text` that ends a prefill, with its native `tool` name and `values`."""

    text: str
    tool: str = ""
    values: str = ""

    def format_instruction(self) -> str:
        request = f"Call the tool {self.tool} now." if self.tool else "Call one of your tools now."
        return f"{request} Its arguments begin: {self.values}" if self.values else request


def find_call_start(prefill: str, tools: Mapping[str, ProgramTool]) -> CallStart | None:
    start = CALL_START.search(prefill)
    if start is None:
        return None
    text = prefill[start.start() :]
    name_match = _TOOL_NAME.search(text)
    if name_match is None:
        return CallStart(text)
    name = name_match[1].strip()
    tool = next((native for native, candidate in tools.items() if candidate.name == name), "")
    arguments = _ARGUMENT.findall(text, name_match.end())
    return CallStart(text, tool, "; ".join(f"{key}: {value.strip()}" for key, value in arguments))


def format_instruction(prefill: str) -> str:
    """Return the user text that asks the model to begin its reply with `prefill`."""
    return (
        "Begin your reply with exactly the following text, and continue from there. "
        f"Write nothing before it.\n\n{prefill.rstrip()}"
    )


def replace_prefill(request: Request, model: Model, notify: Notify) -> str:
    """Replace a prefill in `request` that `model` rejects with an instruction, and return it."""
    if model.accepts_prefill and not is_thinking_on(get_thinking(request), model):
        return ""
    messages, text = list(request["messages"]), ""
    while messages and messages[-1]["role"] == "assistant":
        blocks = list_blocks(messages.pop().get("content"))
        if any(block["type"] != "text" for block in blocks):
            return ""  # This is a paused turn to resume.
        text = join_text(blocks) + text
    request["messages"] = messages
    if not text.strip():
        return ""
    notify(REPLACED_WITH_INSTRUCTION)
    messages.append({"role": "user", "content": format_instruction(text)})
    stops = request.pop("stop_sequences", None) or []
    if sent_stops := [stop for stop in stops if stop not in text]:
        request["stop_sequences"] = sent_stops
    return text
