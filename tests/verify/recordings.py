"""Builders of legacy recordings, and the one that most tests of `verify` share."""

import json

from migrate.bridge.recording.store import Exchange

RULES = "You are a harbour master. Never guess a tide."
DEFINITIONS = """<tools>
<tool_description>
<tool_name>tide_at</tool_name>
<description>High water. Times are local.</description>
<parameters>
<parameter><name>port</name><type>str</type><description>A port's name.</description></parameter>
<parameter><name>days</name><type>int</type></parameter>
</parameters>
</tool_description>
<tool_description>
<tool_name>wind</tool_name>
<description>The wind now.</description>
</tool_description>
</tools>"""
SKELETON = """You may call them like this:
<function_calls>
<invoke>
<tool_name>$TOOL_NAME</tool_name>
<parameters>
<$PARAMETER_NAME>$PARAMETER_VALUE</$PARAMETER_NAME>
</parameters>
</invoke>
</function_calls>"""
SYSTEM = f"{RULES}\n\n{SKELETON}\n\n{DEFINITIONS}"
STOP = "</function_calls>"
TOOLS = [
    {
        "name": "tide_at",
        "description": "High water. Times are local.",
        "input_schema": {
            "type": "object",
            "properties": {
                "port": {"type": "string", "description": "A port's name."},
                "days": {"type": "integer"},
            },
            "required": ["port", "days"],
        },
    },
    {"name": "wind", "description": "The wind now.", "input_schema": {"type": "object"}},
]


def format_invoke(name, **arguments):
    elements = "".join(f"<{key}>{value}</{key}>\n" for key, value in arguments.items())
    return f"<invoke>\n<tool_name>{name}</tool_name>\n<parameters>\n{elements}</parameters>\n</invoke>\n"


def format_calls(*invokes):
    return f"<function_calls>\n{''.join(invokes)}{STOP}"


def format_result(name, output):
    return f"<result><tool_name>{name}</tool_name><stdout>\n{output}\n</stdout></result>"


def format_results(*results):
    return f"<function_results>{''.join(results)}</function_results>"


def create_line(texts, reply, stop=None, *, system=SYSTEM, settings=(), **keys):
    """Return a line of a recording. `texts` are the turns, starting with the user's."""
    roles = ["user", "assistant"] * len(texts)
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    request = {"model": "claude-2.1", "max_tokens": 99, "temperature": 0, "system": system}
    request |= {"messages": messages, "stop_sequences": [STOP], **dict(settings)}
    response = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": reply}],
        "stop_reason": "stop_sequence" if stop else "end_turn",
        "stop_sequence": stop,
    }
    header = {"version": 1, "mode": "native", "route": "/v1/messages", "status": 200}
    return header | {"request": request, "response": response} | keys


def create_conversation(*texts, **options):
    """Return the lines of a whole conversation, whose results are in user turns."""
    replies = ((end, texts[end].partition(STOP)) for end in range(1, len(texts), 2))
    return [
        create_line(texts[:end], text, stop or None, **options) for end, (text, stop, _) in replies
    ]


def create_exchanges(lines):
    return [
        Exchange(
            *(line[key] for key in ("route", "status", "request", "response")),
            line=number,
            native_content=line.get("native_content"),
        )
        for number, line in enumerate(json.loads(json.dumps(lines)), 1)
    ]


HULL = [
    "When is high water in Hull? I can pay 30 euros.",
    "Let me look.\n" + format_calls(format_invoke("tide_at", port="Hull", days=1)),
    format_results(format_result("tide_at", "Hull 1:40")),
    format_calls(format_invoke("wind")),
    format_results(format_result("wind", "calm")),
    "At 1:40.",
    "And in Oz? Tell me today.",
    format_calls(format_invoke("tide_at", port="Oz", days=0)),
    format_results("<error>No such port</error>"),
    "I don't know Oz.",
]
LEITH = [
    "When is high water in Leith?",
    format_calls(format_invoke("tide_at", port="Leith", days=2)),
    format_results(format_result("tide_at", "Leith 2:40")),
    "At 2:40.",
]
RECORDING = [*create_conversation(*HULL), *create_conversation(*LEITH)]
QUESTIONS = [[HULL[0], HULL[6]], [LEITH[0]]]
