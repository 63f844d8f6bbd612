"""A strict, scripted loopback mock of Anthropic's API and Bedrock. It is not a model.

It rejects what current models reject, sends thinking first, and verifies Bedrock's signature. It
shares no code with the bridge, so that the two can't have the same bug.
"""

import base64
import hashlib
import hmac
import json
import os
import re
import select
import struct
import threading
import zlib
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from tests.support.loopback import Handler, LoopbackServer
from tests.support.messages_api import (
    RequestRejectedError,
    check_messages,
    check_tool_name,
    encode_sse_event,
    get_content_blocks,
    require,
)

API_KEY = "sk-dummy-key-for-tests"
AWS_KEY = "AKIDUMMYFORTESTS"
AWS_SECRET = "dummy-secret-for-tests"
BEARER_TOKEN = "dummy-bearer-token-for-tests"
GOOGLE_TOKEN = "ya29.dummy-google-token-for-tests"
MODEL = "claude-sonnet-5-6"
USAGE = {"input_tokens": 11, "output_tokens": 7}


class ModelCapabilities(NamedTuple):
    prefill: bool = False
    forcing: bool = False
    thinks: bool = True
    sampling: bool = False


MODELS = {
    "claude-sonnet-5-6": ModelCapabilities(),
    "claude-opus-5-6": ModelCapabilities(),
    "claude-haiku-5-5": ModelCapabilities(forcing=True),
    "claude-sonnet-4-6": ModelCapabilities(forcing=True, thinks=False, sampling=True),
    "claude-haiku-4-5": ModelCapabilities(prefill=True, forcing=True, thinks=False, sampling=True),
}
_KEYS = {"messages", "system", "tools", "tool_choice", "thinking", "output_config", "cache_control"}
_REPLY_KEYS = {"max_tokens", "stop_sequences", "metadata", "service_tier", "inference_geo"}
_SAMPLING_KEYS = {"temperature", "top_p", "top_k"}
_LEGACY_VERSIONS = ("2023-06-01", "bedrock-2023-05-31", "vertex-2023-10-16")
_VERTEX_PATH = (
    r"/v1/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/(.+):(raw|streamRaw)Predict"
)
_BEDROCK_ID = r"(?:us|us-gov|eu|apac|jp|au|global)\.anthropic\.(.+?)(?:-\d{8})?(?:-v1(?::0)?)?"
_THINKING = {"type": "thinking", "thinking": "Let me see.", "signature": "c2lnbmVk"}
_THINKING_TOKENS = 2048
_STATUS_TYPES = {
    400: ("invalid_request_error", "ValidationException"),
    401: ("authentication_error", "UnrecognizedClientException"),
    403: ("permission_error", "InvalidSignatureException"),
    404: ("not_found_error", "ResourceNotFoundException"),
    429: ("rate_limit_error", "ThrottlingException"),
    500: ("api_error", "InternalServerException"),
    529: ("overloaded_error", "ServiceUnavailableException"),
}


def make_isolated_environment(home, **variables):
    """Return environment variables with dummy keys and the home directory `home`."""
    inherited = {
        k: os.environ[k] for k in ("PATH", "SYSTEMROOT", "LANG", "TMPDIR") if k in os.environ
    }
    return {
        **inherited,
        **dict.fromkeys(
            ("HOME", "USERPROFILE", "XDG_CONFIG_HOME", "ANTHROPIC_CONFIG_DIR"), str(home)
        ),
        "PYTHONUTF8": "1",
        "ANTHROPIC_API_KEY": API_KEY,
        "AWS_ACCESS_KEY_ID": AWS_KEY,
        "AWS_SECRET_ACCESS_KEY": AWS_SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        **variables,
    }


@dataclass
class MessageReply:
    """A scripted message. A stream can disconnect or pause after a number of events.

    A paused stream continues when `resume` is set. `extra` is merged into the message or last
    event.
    """

    content: list
    stop_reason: str = "end_turn"
    dies_after: int | None = None
    pauses_after: int | None = None
    error_event: str | None = None
    extra: dict = field(default_factory=dict)
    resume: threading.Event = field(default_factory=threading.Event)


@dataclass
class ErrorReply:
    status: int
    message: str
    headers: dict


@dataclass
class RawReply:
    """A raw HTTP response."""

    status: int
    content_type: str
    data: bytes
    headers: dict


def make_text_reply(text, stop_reason="end_turn", **options):
    return MessageReply([{"type": "text", "text": text}], stop_reason, **options)


def make_call_reply(name, arguments, *more_calls, text="", stop_reason="tool_use", **options):
    """Return a reply that calls `name`. `more_calls` are further (name, arguments) pairs."""
    uses = [
        {"type": "tool_use", "id": f"toolu_scripted{number}", "name": name, "input": arguments}
        for number, (name, arguments) in enumerate([(name, arguments), *more_calls])
    ]
    return MessageReply(
        ([{"type": "text", "text": text}] if text else []) + uses, stop_reason, **options
    )


def make_error_reply(status, message="Scripted failure.", headers=None):
    return ErrorReply(status, message, headers or {})


def make_raw_reply(data, status=200, content_type="application/json", headers=None):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return RawReply(status, content_type, data, headers or {})


def make_hanging_reply():
    """Return a reply that blocks until the client disconnects."""
    return MessageReply([], pauses_after=0)


class ReceivedRequest(NamedTuple):
    path: str
    headers: dict
    body: object
    data: bytes = b""


class Upstream(LoopbackServer):
    """The mock server. `script` is a list of replies, or maps a request body to a reply.

    `refused` lists the reasons for rejections. `dropped` is set if a client leaves a paused reply.
    """

    def __init__(self, script=()):
        super().__init__(_Handler)
        self.script = script
        self.requests, self.refused = [], []
        self.dropped, self.closing = threading.Event(), threading.Event()

    @property
    def script(self):
        return self._script

    @script.setter
    def script(self, script):
        self._script = script if callable(script) else deque(script)

    def __exit__(self, *exception):
        self.closing.set()
        super().__exit__(*exception)

    def take_next_reply(self, body):
        if callable(self.script):
            return self.script(body)
        return (
            self.script.popleft() if self.script else make_error_reply(400, "The script has ended.")
        )


class _Handler(Handler):
    def do_POST(self):  # noqa: N802 - The name is that of http.server.
        self.is_bedrock = not self.path.startswith("/v1/")
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            body = json.loads(data)
        except ValueError:
            body = None
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(ReceivedRequest(self.path, headers, body, data))
        try:
            self.authenticate(headers, data)
            self.route(urlsplit(self.path).path, headers, body)
        except RequestRejectedError as error:
            self.server.refused.append(error.message)
            self.send_reply(make_error_reply(error.status, error.message))

    do_GET = do_DELETE = do_POST  # noqa: N815 - The names are those of http.server.

    def authenticate(self, headers, data):
        authorization = headers.get("authorization", "")
        if self.path.startswith("/v1/projects/"):
            require(authorization == f"Bearer {GOOGLE_TOKEN}", "Invalid credentials", 401)
        elif not self.is_bedrock:
            key = headers.get("x-api-key") or authorization.removeprefix("Bearer ")
            require(key == API_KEY, f"invalid x-api-key: {key}", 401)
        elif authorization != f"Bearer {BEARER_TOKEN}":
            _check_signature(self.command, self.path, headers, data)

    def route(self, path, headers, body):
        invoke = re.fullmatch(r"/model/([^/]+)/invoke(-with-response-stream)?", path)
        if invoke and "claude" in invoke[1]:
            require(isinstance(body, dict), "Malformed input request")
            profile = re.fullmatch(_BEDROCK_ID, unquote(invoke[1]))
            require(profile, "Invocation of this model needs an inference profile")
            require("anthropic_version" in body, "anthropic_version: Field required")
            extra = _REPLY_KEYS | {
                "anthropic_version",
                "anthropic_beta",
                "amazon-bedrock-guardrailConfig",
            }
            self.handle_messages(profile[1], body, extra, bool(invoke[2]))
        elif predict := re.fullmatch(_VERTEX_PATH, path):
            self.handle_vertex(predict[1], body, predict[2] == "streamRaw")
        elif path in ("/v1/messages", "/v1/messages/count_tokens"):
            require(isinstance(body, dict), "The request body is not valid JSON")
            require(headers.get("anthropic-version", "") >= "2023-06-01", "Bad anthropic-version")
            if path == "/v1/messages":
                extra = _REPLY_KEYS | {"model", "stream"}
                self.handle_messages(body.get("model"), body, extra, body.get("stream"))
            else:
                _check_request(body.get("model"), body, {"model"})
                self.send_reply(make_raw_reply({"input_tokens": USAGE["input_tokens"]}))
        else:
            reply = self.server.take_next_reply(body)
            require(not isinstance(reply, MessageReply), "Not found", 404)
            self.send_reply(reply)

    def handle_vertex(self, model_id, body, is_streamed):
        require("anthropic_version" in body, "anthropic_version: Field required")
        require(body.get("stream", False) == is_streamed, "stream: Does not match the method")
        is_count = model_id == "count-tokens"
        model = (body["model"] if is_count else model_id).partition("@")[0]
        if is_count:
            _check_request(model, body, {"model", "anthropic_version"})
            self.send_reply(make_raw_reply({"input_tokens": USAGE["input_tokens"]}))
        else:
            extra_keys = _REPLY_KEYS | {"anthropic_version", "stream"}
            self.handle_messages(model, body, extra_keys, is_streamed)

    def handle_messages(self, model, body, extra_keys, is_streamed):
        capabilities = _check_request(model, body, extra_keys | _SAMPLING_KEYS)
        version = body.get("anthropic_version") or self.headers["anthropic-version"]
        _check_sampling(body, capabilities, version)
        is_served = version in _LEGACY_VERSIONS or not (self.is_bedrock and capabilities.sampling)
        require(is_served, "Invalid API version for this model")
        require(isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
        reply = self.server.take_next_reply(body)
        if not isinstance(reply, MessageReply):
            self.send_reply(reply)
        elif reply.pauses_after == 0 and not self.wait_for_resume(reply.resume):
            return
        elif is_streamed:
            self.send_stream(
                reply, iter_events(build_message(reply, model, body, thinks=capabilities.thinks))
            )
        elif reply.dies_after is not None:
            self.send_headers(200, "application/json", {"content-length": "1000"})
            self.wfile.write(b'{"id": "msg')
            self.close_connection = True
        else:
            message = build_message(reply, model, body, thinks=capabilities.thinks)
            self.send_reply(make_raw_reply(message | reply.extra))

    def send_headers(self, status, content_type, headers):
        self.send_response(status)
        default_headers = {"request-id": "req_scripted"}
        if self.is_bedrock:
            default_headers = {
                "x-amzn-requestid": "req_scripted",
                "x-amzn-bedrock-input-token-count": str(USAGE["input_tokens"]),
                "x-amzn-bedrock-output-token-count": str(USAGE["output_tokens"]),
            }
        for name, value in {"content-type": content_type, **default_headers, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def send_reply(self, reply):
        if isinstance(reply, ErrorReply):
            kind, exception = _STATUS_TYPES[reply.status]
            body = {"type": "error", "error": {"type": kind, "message": reply.message}}
            headers = reply.headers
            if self.is_bedrock:
                body, headers = (
                    {"message": reply.message},
                    {"x-amzn-errortype": exception, **headers},
                )
            reply = make_raw_reply(body, reply.status, headers=headers)
        length = {"content-length": str(len(reply.data))}
        self.send_headers(reply.status, reply.content_type, reply.headers | length)
        self.wfile.write(reply.data)

    def send_stream(self, reply, events):
        kind = "application/vnd.amazon.eventstream" if self.is_bedrock else "text/event-stream"
        self.send_headers(200, kind, {"transfer-encoding": "chunked"})
        if self.is_bedrock:
            events = [event for event in events if event["type"] != "ping"]
            events[-1]["amazon-bedrock-invocationMetrics"] = {
                "outputTokenCount": USAGE["output_tokens"]
            }
        *events, last_event = events
        for number, event in enumerate([*events, last_event | reply.extra]):
            if number == reply.dies_after and reply.error_event:
                self.send_chunk(self.encode_error(reply.error_event))
                break
            is_disconnected = (
                number and number == reply.pauses_after and not self.wait_for_resume(reply.resume)
            )
            if number == reply.dies_after or is_disconnected:
                self.close_connection = True
                return
            self.send_chunk(
                _encode_aws_event(event) if self.is_bedrock else encode_sse_event(event)
            )
        self.send_chunk(b"")

    def encode_error(self, message):
        if self.is_bedrock:
            headers = {":message-type": "exception", ":exception-type": "throttlingException"}
            return _encode_aws_frame(headers, {"message": message})
        return encode_sse_event(
            {"type": "error", "error": {"type": "overloaded_error", "message": message}}
        )

    def send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def wait_for_resume(self, resume):
        """Wait for `resume`. Return `False` if the client or the server closes first."""
        while not resume.is_set():
            has_hung_up = select.select([self.connection], [], [], 0.01)[0]
            if has_hung_up:
                self.server.dropped.set()
            if has_hung_up or self.server.closing.is_set():
                self.close_connection = True
                return False
        return True


def _check_request(model, body, extra_keys):
    require(model in MODELS, f"model: {model}", 404)
    capabilities = MODELS[model]
    for key in body.keys() - _KEYS - extra_keys:
        require(False, f"{key}: Extra inputs are not permitted")
    require(None not in body.values(), "null is not a value")
    require(all(stop.strip() for stop in body.get("stop_sequences", [])), "Blank stop sequence")
    require(body.get("system") is None or get_content_blocks(body["system"]), "system: is empty")
    _check_tools(body, capabilities)
    messages = body.get("messages")
    check_messages(messages)
    if messages[-1]["role"] == "assistant":
        require(capabilities.prefill, "This model does not support assistant message prefill")
        text = get_content_blocks(messages[-1]["content"])[-1].get("text", "")
        require(text == text.rstrip(), "final assistant content cannot end with whitespace")
    return capabilities


def _check_sampling(body, capabilities, version):
    keys = body.keys() & _SAMPLING_KEYS
    is_thinking = body.get("thinking", {"type": "disabled"})["type"] != "disabled"
    is_accepted = capabilities.sampling and version in _LEGACY_VERSIONS and not is_thinking
    require(is_accepted or not keys, f"{sorted(keys)}: Extra inputs are not permitted")
    require(not keys >= {"temperature", "top_p"}, "temperature and top_p can't both be specified")
    require(all(body[key] >= 0 for key in keys), "A sampling setting is negative")


def _check_tools(body, capabilities):
    tools = [tool for tool in body.get("tools", []) if "input_schema" in tool]
    names = [tool["name"] for tool in tools]
    require(len(set(names)) == len(names), "tools: Tool names must be unique")
    for tool in tools:
        check_tool_name(tool["name"])
        require(tool["input_schema"].get("type") == "object", "input_schema: must be an object")
        for key in tool["input_schema"].get("properties", {}):
            require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key), "input_schema: bad property key")
    choice = body.get("tool_choice", {"type": "auto"})
    require("tool_choice" not in body or body.get("tools"), "tool_choice needs tools")
    require(choice["type"] in ("auto", "none") or capabilities.forcing, "Forcing is not supported")
    require(choice["type"] != "tool" or choice["name"] in names, "tool_choice: no such tool")


def build_message(reply, model=MODEL, body=None, *, thinks=True):
    """Build the message for `reply`, applying the stop sequences and `max_tokens` of `body`."""
    body = body or {}
    thinks = thinks and body.get("thinking") != {"type": "disabled"}
    content, stop_reason, stop_sequence = [_THINKING] if thinks else [], reply.stop_reason, None
    if thinks and body.get("max_tokens", _THINKING_TOKENS) < _THINKING_TOKENS:
        reply, stop_reason = MessageReply([]), "max_tokens"
    for block in reply.content:
        text = block.get("text", "")
        ends = [(text.index(s) + len(s), s) for s in body.get("stop_sequences", []) if s in text]
        if ends:
            stop_reason, stop_sequence = "stop_sequence", min(ends)[1]
            content.append({"type": "text", "text": text[: text.index(stop_sequence)]})
            break
        content.append(block)
    return {
        "id": "msg_scripted",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": stop_reason,
        "stop_sequence": stop_sequence,
        "usage": USAGE,
    }


def iter_events(message, size=5):
    """Yield the stream events of `message`, with deltas of `size` characters."""
    start = {**message, "content": [], "stop_reason": None, "stop_sequence": None}
    yield {"type": "message_start", "message": start | {"usage": USAGE | {"output_tokens": 1}}}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        kind, key, full_text, empty = {
            "text": ("text_delta", "text", block.get("text"), {"text": ""}),
            "thinking": ("thinking_delta", "thinking", block.get("thinking"), {"thinking": "", "signature": ""}),
            "tool_use": ("input_json_delta", "partial_json", json.dumps(block.get("input")), {"input": {}}),
        }[block["type"]]  # fmt: skip
        deltas = [
            {"type": kind, key: full_text[offset : offset + size]}
            for offset in range(0, len(full_text), size)
        ]
        if "citations" in block:
            empty["citations"] = []
            deltas[:0] = [{"type": "citations_delta", "citation": c} for c in block["citations"]]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {key: message[key] for key in ("stop_reason", "stop_sequence")}
    yield {
        "type": "message_delta",
        "delta": stop,
        "usage": {"output_tokens": USAGE["output_tokens"]},
    }
    yield {"type": "message_stop"}


def _encode_aws_event(event):
    chunk = {"bytes": base64.b64encode(json.dumps(event).encode()).decode(), "p": "abcd"}
    return _encode_aws_frame({":event-type": "chunk", ":message-type": "event"}, chunk)


def _encode_aws_frame(headers, payload):
    head = b""
    for name, value in {**headers, ":content-type": "application/json"}.items():
        head += bytes([len(name)]) + name.encode() + b"\x07" + struct.pack("!H", len(value))
        head += value.encode()
    body = json.dumps(payload).encode()
    frame = struct.pack("!II", 16 + len(head) + len(body), len(head))
    frame += struct.pack("!I", zlib.crc32(frame)) + head + body
    return frame + struct.pack("!I", zlib.crc32(frame))


def _check_signature(method, target, headers, data):
    """Verify the request's AWS Signature Version 4."""
    form = r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    authorization = re.fullmatch(form, headers.get("authorization", ""))
    require(authorization and authorization[1] == AWS_KEY, "The security token is invalid", 403)
    scope, names = authorization[2], authorization[3].split(";")
    require(scope.split("/")[2] == "bedrock" and "host" in names, "Wrong credential scope", 403)
    url = urlsplit(target)
    pairs = sorted(parse_qsl(url.query, keep_blank_values=True))
    canonical = [
        method,
        quote(url.path, safe="/~"),
        "&".join(f"{quote(k, safe='~')}={quote(v, safe='~')}" for k, v in pairs),
        "".join(f"{name}:{' '.join(headers.get(name, '').split())}\n" for name in names),
        authorization[3],
        hashlib.sha256(data).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{AWS_SECRET}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    signed = "\n".join(["AWS4-HMAC-SHA256", headers.get("x-amz-date", ""), scope, digest])
    is_valid = hmac.digest(key, signed.encode(), "sha256").hex() == authorization[4]
    require(is_valid, "The request signature we calculated does not match", 403)
