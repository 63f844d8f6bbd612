"""Legacy request builders, translation helpers, and an in-process proxy with its client."""

import asyncio
import http.client
import json
import os
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from functools import cache
from typing import NamedTuple
from urllib.parse import urlsplit
lazy import fcntl
lazy import resource
lazy import termios

import anthropic
import boto3
import pytest
from botocore.config import Config

from migrate.bridge.proxy.limits import Limits
from migrate.bridge.proxy.offline_backend import OfflineBackend
from migrate.bridge.proxy.relay import Relay
from migrate.bridge.proxy.server import Proxy, create_listener
from migrate.bridge.proxy.upstreams import UpstreamConfig
from migrate.bridge.summary import ProxySummary
from migrate.bridge.translate.events import accumulate_events
from migrate.bridge.translate.options import Options
from migrate.bridge.translate.translator import Translator
from tests.support.builders import SKELETON, format_definition, format_parameter, make_user_message
from tests.support.command import COMMAND
from tests.support.upstream import (
    API_KEY,
    AWS_KEY,
    AWS_SECRET,
    MODEL,
    MODELS,
    build_message,
    iter_events,
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals")

STOP = "</function_calls>"
SECRET = "secret-path"
LEGACY_BEDROCK_MODEL = "anthropic.claude-v2:1"
FIND = format_definition(
    "find", format_parameter("city") + format_parameter("days", "int", "<required>false</required>")
)
SYSTEM = f"Be brief.\n\nYou may call them like this:\n{SKELETON}\n\n<tools>\n{FIND}\n</tools>"
CALL = "<function_calls>\n<invoke>\n<tool_name>find</tool_name>\n<parameters>\n<city>Ghent</city>\n</parameters>\n</invoke>\n"
RESULTS = "<function_results>\n<result>\n<tool_name>find</tool_name>\n<stdout>\nRain\n</stdout>\n</result>\n</function_results>"


def build_legacy_messages(*extra_messages, system=SYSTEM, **settings):
    return {
        "model": "claude-2.1",
        "max_tokens": 300,
        "system": system,
        "messages": [make_user_message("Weather?"), *extra_messages],
        "stop_sequences": [STOP],
        **settings,
    }


def build_legacy_completion(prefill="", system=SYSTEM, **settings):
    return {
        "model": "claude-2.1",
        "max_tokens_to_sample": 300,
        "prompt": f"{system}\n\nHuman: Weather?\n\nAssistant:{prefill}",
        "stop_sequences": [STOP],
        **settings,
    }


def build_bedrock_body(body):
    version = {"anthropic_version": "bedrock-2023-05-31"} if "messages" in body else {}
    return {key: value for key, value in body.items() if key != "model"} | version


def translate(body, notify=lambda problem: None, **options):
    return Translator(Options(**{"model": MODEL, **options}), notify).translate(body)


def translate_stream(translation, message, size=3):
    stream = translation.create_stream()
    events = [
        translated_event
        for event in iter_events(message, size)
        for translated_event in stream.feed(event)
    ]
    stream.close()
    return accumulate_events(events)


def translate_message(body, reply, **options):
    """Return the translation of the scripted `reply`, asserting that streaming matches it."""
    translation = translate(body, **options)
    message = build_message(
        reply, body=translation.request, thinks=MODELS[translation.model].thinks
    )
    unstreamed_reply = translation.translate_message(message)
    assert translate_stream(translation, message) == unstreamed_reply
    return unstreamed_reply


def extract_text(reply):
    if "completion" in reply:
        return reply["completion"]
    [block] = reply["content"]
    return block["text"]


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)

    @property
    def events(self):
        frames = [frame.split("\n") for frame in self.data.decode().split("\n\n") if frame]
        events = [json.loads(data.removeprefix("data: ")) for _, data in frames]
        assert [name for name, _ in frames] == [f"event: {event['type']}" for event in events]
        return events


class Client:
    """An HTTP client for the proxy at `url`."""

    def __init__(self, url, summary=None):
        self.url, self.summary = url, summary

    def connect(self):
        """Return a socket that is connected to the proxy."""
        address = urlsplit(self.url)
        return socket.create_connection((address.hostname, address.port), timeout=30)

    def get(self, path, **options):
        return self.post(path, None, method="GET", **options)

    def open(self, path, body, headers=None, method="POST", prefix=None):
        """Send the request and return its connection."""
        address = urlsplit(self.url)
        connection = http.client.HTTPConnection(address.hostname, address.port, timeout=30)
        default_headers = {"x-api-key": API_KEY, "anthropic-version": "2023-06-01"}
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        path = (address.path if prefix is None else prefix) + path
        connection.request(method, path, data, default_headers | (headers or {}))
        return connection

    def post(self, *arguments, **options):
        connection = self.open(*arguments, **options)
        try:
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())
        finally:
            connection.close()

    def create_sdk_client(self, url=None, timeout=30):
        return anthropic.Anthropic(
            api_key=API_KEY, base_url=url or self.url, timeout=timeout, max_retries=0
        )

    def create_bedrock_client(self, url=None, key=AWS_KEY, region="eu-west-1", read_timeout=30):
        return _get_boto_session().client(
            "bedrock-runtime",
            endpoint_url=url or self.url,
            region_name=region,
            aws_access_key_id=key,
            aws_secret_access_key=AWS_SECRET,
            config=Config(retries={"total_max_attempts": 1}, proxies={}, read_timeout=read_timeout),
        )

    @property
    def rules(self):
        return [finding.rule for finding in self.summary.findings]


@cache  # Loading botocore's models takes longer than most tests do.
def _get_boto_session():
    return boto3.Session(AWS_KEY, AWS_SECRET)


def parse_bedrock_events(response):
    return [json.loads(event["chunk"]["bytes"]) for event in response["body"]]


@contextmanager
def start_proxy(upstream, *, recorder=None, limits=None, timeout=30, bedrock=None, **options):
    """Yield a `Client` of a proxy to `upstream`, which also serves Bedrock unless `bedrock` is set."""
    config = UpstreamConfig(upstream.url, (bedrock or upstream).url, timeout, f"{upstream.url}/v1")
    options = Options(**{"model": MODEL, **options})
    with _serve_in_thread(
        lambda summary: Relay(options, config, summary.add_problem), recorder, limits
    ) as client:
        yield client


@contextmanager
def start_offline_proxy(responder):
    with _serve_in_thread(lambda summary: OfflineBackend(responder), None) as client:
        yield client


@contextmanager
def _serve_in_thread(make_backend, recorder, limits=None):
    summary, ready, state = ProxySummary(), threading.Event(), {}

    async def serve():
        async with Proxy(make_backend(summary), summary, SECRET, recorder).serve(
            create_listener(), limits or Limits()
        ) as url:
            state.update(url=url, loop=asyncio.get_running_loop(), stop=asyncio.Event())
            ready.set()
            await state["stop"].wait()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
    thread.start()
    assert ready.wait(30)
    try:
        yield Client(state["url"], summary)
    finally:
        state["loop"].call_soon_threadsafe(state["stop"].set)
        thread.join(30)


@contextmanager
def start_command(environment, *arguments, terminal=None, descriptor_limit=None):
    """Start the command in a new session, and kill its process group on exit."""

    def prepare_child():
        # A shell's background job ignores SIGINT and SIGQUIT, and a child would inherit that.
        for signal_number in signal.SIGINT, signal.SIGQUIT:
            signal.signal(signal_number, signal.SIG_DFL)
        if descriptor_limit:
            resource.setrlimit(resource.RLIMIT_NOFILE, (descriptor_limit, descriptor_limit))
        if terminal:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    streams = {
        "stdin": terminal,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(
        command, env=environment, start_new_session=True, preexec_fn=prepare_child, **streams
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
