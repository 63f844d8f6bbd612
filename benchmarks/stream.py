"""`Toolset.stream` beside the published streaming parsers, each in its own dialect, in CPU time.

SGLANG_PYTHON has `llm-router-utils`, and AI_SDK_FOLDER has `@ai-sdk-tool/parser` installed.
"""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import migrate
from benchmarks.measurement import format_duration, print_table
from benchmarks.samples import make_sentence

CHUNK = 4
SIZES = {"10 KB": 10_000, "100 KB": 100_000, "1 MB": 1_000_000}
PEER_TIMEOUT = 20
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLSET = migrate.Toolset([{"name": "save", "description": "Saves.", "input_schema": SCHEMA}])

_SGLANG = """
import json, sys, time
from llm_router_utils.sglang.srt.entrypoints.openai.protocol import Tool
from llm_router_utils.sglang.srt.function_call.minimax_m2 import MinimaxM2Detector

text, size, schema = sys.stdin.read(), int(sys.argv[1]), json.loads(sys.argv[2])
tools = [Tool(type="function", function={"name": "save", "parameters": schema})]
call = f'<invoke name="save">\\n<parameter name="text">{text}</parameter>\\n</invoke>'
reply = f"\\n{call}\\n</minimax:tool_call>"
started, detector, arguments = time.process_time(), MinimaxM2Detector(), ""
detector.parse_streaming_increment("<minimax:tool_call>", tools)  # It misses this tag if split.
for at in range(0, len(reply), size):
    for part in detector.parse_streaming_increment(reply[at : at + size], tools).calls:
        arguments += part.parameters
seconds = time.process_time() - started
print(json.dumps(seconds if json.loads(arguments) == {"text": text} else None))
"""


def _format_call(value: str) -> str:
    arguments = f"<parameters>\n<text>{value}</text>\n</parameters>"
    return f"<function_calls>\n<invoke>\n<tool_name>save</tool_name>\n{arguments}\n</invoke>\n"


def _make_line() -> str:
    return make_sentence(12)


def _make_text(size: int, line: Callable[[], str] = _make_line) -> str:
    lines: list[str] = []
    while size > 0:
        lines.append(line())
        size -= len(lines[-1]) + 1
    return "\n".join(lines)


def _make_markup() -> str:
    return f'<li class="a"><b>{make_sentence(3)}</b> {make_sentence(6)}</li>'


def _make_prose_and_call() -> str:
    return f"{make_sentence(30)}\n{_format_call(make_sentence(5))}</function_calls>"


def _measure_stream(reply: str, rounds: int = 5) -> float:
    chunks = [reply[offset : offset + CHUNK] for offset in range(0, len(reply), CHUNK)]
    expected, best = TOOLSET.read_reply(reply), float("inf")
    for _ in range(rounds):
        started = time.process_time()
        reader = TOOLSET.stream()
        prose = "".join([reader.feed(chunk) for chunk in chunks])
        result = reader.close()
        best = min(best, time.process_time() - started)
        if result != expected or result.findings or not result.text.startswith(prose):
            raise SystemExit("stream gave a wrong answer")
    return best


def _measure_peer(command: list[str], values: list[str], baselines: list[float]) -> list[str]:
    """Time `command` on each of `values`, stopping once a run takes over a second."""
    cells = []
    for value, baseline in zip(values, baselines, strict=True):
        try:
            output = subprocess.check_output(command, input=value, text=True, timeout=PEER_TIMEOUT)
        except subprocess.TimeoutExpired:
            cells.append(f"over {PEER_TIMEOUT} s")
            break
        seconds = json.loads(output)
        cells.append(
            f"{format_duration(seconds)} ({seconds / baseline:.0f}x)" if seconds else "wrong"
        )
        if not seconds or seconds > 1:
            break
    return cells + ["not run"] * (len(values) - len(cells))


def _find_peers() -> dict[str, list[str]]:
    peers = {}
    if directory := os.environ.get("AI_SDK_FOLDER"):
        ai_sdk = Path(directory)
        package = json.loads((ai_sdk / "node_modules/@ai-sdk-tool/parser/package.json").read_text())
        script = ["node", str(Path(__file__).with_name("stream_peer.mjs")), str(ai_sdk.resolve())]
        for dialect in ("hermes", "morphXml", "qwen3Coder"):
            name = f"@ai-sdk-tool/parser {package['version']}, {dialect}"
            peers[name] = [*script, dialect, str(CHUNK), "2"]
    if sglang := os.environ.get("SGLANG_PYTHON"):
        peers["SGLang, MiniMax M2"] = [sglang, "-c", _SGLANG, str(CHUNK), json.dumps(SCHEMA)]
    return peers


def run_benchmark(directory: Path) -> None:
    values = [_make_text(size) for size in SIZES.values()]
    if any(
        TOOLSET.read_reply(_format_call(value)).calls[0].input != {"text": value}
        for value in values
    ):
        raise SystemExit("read_reply gave a wrong answer")
    baselines = [_measure_stream(_format_call(value)) for value in values]
    rows = [["tool-migrate", *map(format_duration, baselines)]]
    for name, command in _find_peers().items():
        rows.append([name, *_measure_peer(command, values, baselines)])
    print_table(f"Streaming one value in chunks of {CHUNK} characters", ["Parser", *SIZES], rows)

    loads: dict[str, Callable[[int], str]] = {
        "One value of words": lambda size: _format_call(_make_text(size)),
        "One value of HTML": lambda size: _format_call(_make_text(size, _make_markup)),
        "Prose": _make_text,
        "HTML as prose": lambda size: _make_text(size, _make_markup),
        "Prose and calls in turn": lambda size: _make_text(size, _make_prose_and_call),
    }
    rows = []
    for name, make in loads.items():
        small, large = (_measure_stream(make(size), rounds=3) for size in (100_000, 1_000_000))
        rows.append([name, format_duration(small), format_duration(large), f"{large / small:.1f}x"])
    print_table("Growth of streaming", ["Reply", "100 KB", "1 MB", "Growth"], rows)
