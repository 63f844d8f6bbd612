"""Synthetic inputs. All tools have different text, so that caches give no advantage."""

import json
import random
import textwrap
from typing import Any

import migrate

WORDS = "harbour tide ferry deck ticket cabin wind pilot cargo berth fare crew chart buoy".split()  # noqa: SIM905
_TYPES = {"string": "Oban", "integer": 12, "number": 4.5, "boolean": True}
_random = random.Random(0)


def make_sentence(count: int) -> str:
    return " ".join(_random.choices(WORDS, k=count)).capitalize() + "."


def make_tool(number: int) -> dict[str, Any]:
    properties = {
        f"{kind}_value": {"type": kind, "description": make_sentence(6)} for kind in _TYPES
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": f"tool_{number}", "description": make_sentence(15), "input_schema": schema}


def make_request(tool_count: int = 3, exchange_count: int = 2) -> dict[str, Any]:
    messages: list[Any] = [{"role": "user", "content": make_sentence(12)}]
    for number in range(exchange_count):
        arguments = {f"{kind}_value": value for kind, value in _TYPES.items()}
        call = {"type": "tool_use", "id": f"c{number}", "name": "tool_0", "input": arguments}
        result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": make_sentence(30)}
        messages += {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}
    return {
        "system": make_sentence(40),
        "tools": list(map(make_tool, range(tool_count))),
        "messages": messages,
    }


def make_prompt(tool_count: int = 3) -> str:
    """Return a legacy prompt with `tool_count` tools. Three tools take about 3 KB."""
    return migrate.to_xml(
        {"system": make_sentence(60), "tools": list(map(make_tool, range(tool_count)))}
    ).value


def make_legacy_request() -> dict[str, Any]:
    return migrate.to_xml_messages(make_request()).value


def make_file_text(extension: str, size: int) -> str:
    """Return the text of an `extension` file with about `size` definitions."""
    if extension in ("txt", "md"):
        return make_prompt(size)
    if extension in ("json", "jsonl"):
        requests = [make_legacy_request() for _ in range(size // 3)]
        lines = "".join(json.dumps(body) + "\n" for body in requests)
        return json.dumps(requests, indent=2) if extension == "json" else lines
    prompts = [
        make_prompt().replace("tool_name>tool_", f"tool_name>t{n}_") for n in range(size // 3)
    ]
    if extension == "ipynb":
        cells = [
            {"cell_type": "code", "source": f'P = """{p}"""'.splitlines(keepends=True)}
            for p in prompts
        ]
        return json.dumps({"cells": cells}, indent=1)
    if extension == "yaml":
        return "".join(f"p{n}: |\n{textwrap.indent(p, '  ')}\n" for n, p in enumerate(prompts))
    quote = '"""' if extension == "py" else "`"
    return "".join(f"p{n} = {quote}{p}{quote}\n" for n, p in enumerate(prompts))
