"""A scripted loopback mock of the Messages API. A function supplies each response."""

import json
import re
from datetime import UTC, datetime
from typing import NamedTuple

from migrate.bridge.translate.events import split_into_events
from tests.support.loopback import Handler, LoopbackServer
from tests.support.messages_api import (
    RequestRejectedError,
    check_messages,
    check_tool_name,
    encode_sse_event,
    get_content_blocks,
    require,
)

KEY = "dummy-key-of-the-tests"
USAGE = {"input_tokens": 100, "output_tokens": 10}


class ScriptInput(NamedTuple):
    """A parsed request: its mode, the last question, and the tool outputs after it."""

    mode: str
    question: str
    outputs: list
    body: dict


class Calls(NamedTuple):
    """Pairs of a name and arguments, which are sent in the format that the request uses."""

    calls: list
    before: tuple = ()


class Failure(NamedTuple):
    """An HTTP error or, with no status, a dropped connection."""

    status: int | None
    message: str = "Scripted failure"
    code: str | None = None
    headers: tuple = (("retry-after-ms", "1"),)
    kind: str | None = None


def create_call(name, **arguments):
    return Calls([(name, arguments)])


def parse_request(body):
    question, outputs = "", []
    for block in (
        b for m in body["messages"] if m["role"] == "user" for b in get_content_blocks(m["content"])
    ):
        if block["type"] == "tool_result":
            outputs.append(block["content"])
        elif block["type"] != "text":
            continue
        elif block["text"].startswith("<function_results>"):
            outputs += [
                text
                for _, text in re.findall(
                    r"(?s)<(stdout|error)[^>]*>\n?(.*?)\n?</\1>", block["text"]
                )
            ]
        else:
            question, outputs = block["text"], []
    return ScriptInput("native" if "tools" in body else "legacy", question, outputs, body)


def check_request(body, version):
    """Raise `RefusedError` if the API would reject `body`, or its results are out of order."""
    takes_sampling = version != "2026-10-21" and "-4-" in body.get("model", "-4-")
    has_sampling = body.keys() & {"temperature", "top_p", "top_k"}
    require(takes_sampling or not has_sampling, "sampling is not supported")
    require("max_tokens" in body, "max_tokens: Field required")
    for tool in body.get("tools", ()):
        check_tool_name(tool["name"])
    check_messages(body["messages"])
    require(body["messages"][-1]["role"] == "user", "no prefill")
    blocks = [block for turn in body["messages"] for block in get_content_blocks(turn["content"])]
    called = [block["id"] for block in blocks if block["type"] == "tool_use"]
    answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
    require(answered == called, "results out of order")


def build_message(answer, body):
    """Return a script's `answer` as the response to `body`. A dict overrides its keys."""
    reply = {"stop_reason": "end_turn", "stop_sequence": None, "content": []}
    if isinstance(answer, str):
        reply["content"] = [{"type": "text", "text": answer}]
    elif isinstance(answer, dict):
        reply |= answer
    elif "tools" in body:
        number = len(body["messages"])
        uses = [
            {"type": "tool_use", "id": f"t{number}_{n}", "name": name, "input": arguments}
            for n, (name, arguments) in enumerate(answer.calls)
        ]
        reply |= {"stop_reason": "tool_use", "content": [*answer.before, *uses]}
    else:
        assert "</function_calls>" in body["stop_sequences"]
        text = "<function_calls>\n"
        for name, call_input in answer.calls:
            arguments = "".join(f"<{key}>{value}</{key}>\n" for key, value in call_input.items())
            text += f"<invoke>\n<tool_name>{name}</tool_name>\n<parameters>\n{arguments}</parameters>\n</invoke>\n"
        content = [*answer.before, {"type": "text", "text": text}]
        reply = {
            "stop_reason": "stop_sequence",
            "stop_sequence": "</function_calls>",
            "content": content,
        }
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "usage": USAGE,
        **reply,
    }


def build_error_body(failure):
    kinds = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}
    return {
        "type": "error",
        "error": {
            "type": failure.kind or kinds.get(failure.status, "overloaded_error"),
            "message": failure.message,
            "details": {"error_code": failure.code},
        },
    }


class Server(LoopbackServer):
    """A mock server.

    `before_batch` may return a `Failure` to reject a batch, and `on_batch` one to drop the response
    after creating it.

    `statuses` has the status of each batch that has not ended, or `None` for one that is deleted.
    """

    def __init__(self, script, port=0):
        super().__init__(_Handler, port)
        self.script = script
        self.requests, self.paths, self.batches = [], [], []
        self.headers, self.statuses = [], {}
        self.results_base_url = self.url
        self.before_batch = self.on_batch = lambda: None

    def handle_error(self, request, address):
        """Ignore connection errors, since tests kill clients during requests."""

    def answer(self, body, version):
        self.requests.append(body)
        try:
            check_request(body, body.get("anthropic_version", version))
        except RequestRejectedError as error:
            return Failure(error.status, error.message)
        answer = self.script(parse_request(body))
        return answer if isinstance(answer, Failure) else build_message(answer, body)

    def add_batch(self, requests, version):
        if error := self.before_batch():
            return error
        results = []
        for request in requests:
            answer = self.answer(request["params"], version)
            result = {"type": "succeeded", "message": answer}
            if isinstance(answer, Failure):
                result = (
                    {"type": "errored", "error": build_error_body(answer)}
                    if answer.status
                    else {"type": "canceled" if answer.message == "canceled" else "expired"}
                )
            results.insert(0, {"custom_id": request["custom_id"], "result": result})
        self.batches.append(results)
        return self.on_batch() or self.describe_batch(len(self.batches) - 1, "in_progress")

    def describe_batch(self, number, status=None):
        if (status := status or self.statuses.get(number, "ended")) is None:
            return Failure(404, "no such batch")
        counts = dict.fromkeys(("processing", "errored", "canceled", "expired"), 0)
        return {
            "id": str(number),
            "type": "message_batch",
            "processing_status": status,
            "request_counts": {**counts, "succeeded": len(self.batches[number])},
            "created_at": datetime.now(UTC).isoformat(),
            "results_url": f"{self.results_base_url}/v1/messages/batches/{number}/results",
        }


class _Handler(Handler):
    def do_POST(self):  # noqa: N802 - The name is that of http.server.
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.paths.append(self.path)
        self.server.headers.append(self.headers)
        if KEY not in str(self.headers):
            self.send(Failure(401, f"invalid key {self.headers['Authorization']}"))
        elif "/batches" in self.path:
            self.send(self.server.add_batch(body["requests"], self.headers["anthropic-version"]))
        else:
            answer = self.server.answer(body, self.headers["anthropic-version"])
            is_streamed = body.get("stream") and not isinstance(answer, Failure)
            self.send(
                b"".join(map(encode_sse_event, split_into_events(answer)))
                if is_streamed
                else answer
            )

    def do_GET(self):  # noqa: N802 - The name is that of http.server.
        number, *rest = self.path.partition("?")[0].split("/")[4:] or [None]
        if number is None:
            batches = [
                self.server.describe_batch(n) for n in reversed(range(len(self.server.batches)))
            ]
            self.send({"data": [b for b in batches if isinstance(b, dict)], "has_more": False})
        elif rest:
            lines = (json.dumps(line) + "\n" for line in self.server.batches[int(number)])
            self.send("".join(lines).encode())
        else:
            self.send(self.server.describe_batch(int(number)))

    def send(self, answer):
        status, headers = 200, ()
        if isinstance(answer, Failure):
            is_bedrock = self.path.startswith("/model/")
            status, headers = answer.status, answer.headers
            answer = {"message": answer.message} if is_bedrock else build_error_body(answer)
        if status is None:
            self.close_connection = True
            return
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)
