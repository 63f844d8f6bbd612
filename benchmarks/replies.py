"""`read_reply` beside the published parsers, in one process, with their outputs checked first.

Run it as `python -m benchmarks.replies`, with a Python that has the peers. Each figure in brackets
says how many times as long that parser takes.
"""

import sys
from functools import partial
from importlib import import_module
from typing import Any

import migrate
from benchmarks.measurement import SHARED, format_duration, measure_calls, print_table
from benchmarks.samples import make_sentence

_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
WORKLOADS: dict[str, list[tuple[str, dict[str, Any]]]] = {
    "One small call": [("get_weather", {"location": "San Francisco, CA", "unit": "celsius"})],
    "Five calls, mixed types": [
        ("book_seat", {"train": "IC 1832", "seats": 2, "window": True}),
        ("get_weather", {"location": "Ghent", "unit": "celsius"}),
        ("convert", {"amount": 129.5, "source": "EUR", "target": "NOK"}),
        ("search", {"query": "night trains to Vienna", "limit": 10, "exact": False}),
        ("set_alarm", {"hour": 6, "minute": 45, "volume": 0.8}),
    ],
    "One 100 KB value": [("save", {"text": "\n".join(make_sentence(12) for _ in range(1450))})],
}


def _make_tool(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    properties = {key: {"type": _TYPES[type(value)]} for key, value in arguments.items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": name, "input_schema": schema}


def _format_invoke(name: str, arguments: dict[str, Any]) -> str:
    texts = {k: str(v).lower() if isinstance(v, bool) else v for k, v in arguments.items()}
    elements = "".join(f"<{key}>{value}</{key}>\n" for key, value in texts.items())
    head = f"<invoke>\n<tool_name>{name}</tool_name>\n"
    return f"{head}<parameters>\n{elements}</parameters>\n</invoke>\n"


def _measure_column(expected: list[tuple[str, dict[str, Any]]], peers: dict[str, Any]) -> list[str]:
    tools = [_make_tool(*call) for call in expected]
    reply = (
        f"<function_calls>\n{''.join(_format_invoke(*call) for call in expected)}</function_calls>"
    )
    read_reply = partial(migrate.Toolset(tools).read_reply, reply)
    if [(call.name, call.input) for call in read_reply().calls] != expected:
        raise SystemExit("read_reply gave a wrong answer")
    timed, verdicts = {}, {}
    for name, peer in peers.items():
        try:
            verdicts[name] = "" if peer(reply, tools) == expected else ", wrong"
            timed[name] = partial(peer, reply, tools)
        except Exception:
            verdicts[name] = "raises"
    number = 3 if len(reply) > 10_000 else 200
    baseline, *peer_times = measure_calls(
        read_reply, *timed.values(), repeats=60, call_count=number
    )
    cells = {
        n: f"{format_duration(t)} ({t / baseline:.1f}x)"
        for n, t in zip(timed, peer_times, strict=True)
    }
    return [format_duration(baseline), *(cells.get(name, "") + verdicts[name] for name in peers)]


def _parse_calls_separately(peer: Any, reply: str, tools: list[dict[str, Any]]) -> list[Any]:
    return [call for text in reply.split("<invoke>")[1:] for call in peer(f"<invoke>{text}", tools)]


def main() -> None:
    sys.path.append(str(SHARED / "peers"))
    peers = import_module("peers").PEERS if (SHARED / "peers").exists() else {}
    if "litellm" in peers:  # By itself it reads only the first call.
        peers["litellm, call by call"] = partial(_parse_calls_separately, peers["litellm"])
    columns = [_measure_column(expected, peers) for expected in WORKLOADS.values()]
    rows = zip(["tool-migrate", *peers], *columns, strict=True)
    print_table("Reading a reply", ["Parser", *WORKLOADS], rows)


if __name__ == "__main__":
    main()
