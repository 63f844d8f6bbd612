"""The standard-library client that the programs share. It starts faster than the SDK."""

import json
import os
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def open_response(path, body):
    headers = {
        "x-api-key": os.environ["ANTHROPIC_API_KEY"],
        "anthropic-version": "2023-06-01",
        "content-type": "application/json",
    }
    url = os.environ["ANTHROPIC_BASE_URL"] + path
    try:
        return urlopen(Request(url, json.dumps(body).encode(), headers))
    except HTTPError as error:
        sys.exit(f"HTTP {error.code}: {error.read().decode()}")


def post_json(path, **body):
    with open_response(path, body) as response:
        return json.load(response)


def stream_events(path, **body):
    with open_response(path, body | {"stream": True}) as response:
        for line in response:
            if line.startswith(b"data:"):
                yield json.loads(line.removeprefix(b"data:"))


def join_text(message):
    return "".join(block["text"] for block in message["content"] if block["type"] == "text")


def get_calls(message):
    return [block for block in message["content"] if block["type"] == "tool_use"]
