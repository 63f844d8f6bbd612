"""Cleartext HTTP/2 on the proxy's port."""

import json
from contextlib import closing

import anthropic
import httpx2
import pytest
from h2 import events
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.settings import SettingCodes
from hyperframe.frame import GoAwayFrame

from migrate.bridge.proxy.limits import Limits
from migrate.bridge.proxy.request_body import MAX_BODY_BYTES
from migrate.bridge.recording.replay import Replay
from migrate.bridge.recording.store import Recorder, read_recording
from tests.bridge.harness import (
    CALL,
    SECRET,
    build_legacy_messages,
    start_offline_proxy,
    start_proxy,
)
from tests.support.builders import make_user_message, parametrize_cases
from tests.support.upstream import API_KEY, make_call_reply, make_text_reply

STREAMED_REQUEST = build_legacy_messages(stream=True)


def request_text(proxy, request, is_streamed):
    """Return the text of the reply to `request`, through the SDK and over HTTP/2 only."""
    with httpx2.Client(http1=False, http2=True, trust_env=False) as http_client:
        client = anthropic.Anthropic(
            api_key=API_KEY, base_url=proxy.url, http_client=http_client, max_retries=0, timeout=30
        )
        if not is_streamed:
            return client.messages.create(**request).content[0].text
        with client.messages.stream(**request) as stream:
            return stream.get_final_text()


class FrameClient:
    """An HTTP/2 client that exposes single frames."""

    def __init__(self, proxy):
        self.socket, self.connection, self.events = proxy.connect(), H2Connection(), []
        self.connection.initiate_connection()

    def close(self):
        self.socket.close()

    def send_request(self, body, headers=None, path="/v1/messages"):
        """Queue a request, which stays open if `body` is `None`, and return its stream's id."""
        stream_id = self.connection.get_next_available_stream_id()
        fields = {
            ":method": "POST",
            ":scheme": "http",
            ":authority": "proxy",
            ":path": f"/{SECRET}{path}",
        }
        fields |= {"x-api-key": API_KEY, "anthropic-version": "2023-06-01", **(headers or {})}
        self.connection.send_headers(stream_id, fields.items())
        if body is not None:
            self.connection.send_data(stream_id, json.dumps(body).encode(), end_stream=True)
        return stream_id

    def flush(self):
        self.socket.sendall(self.connection.data_to_send())

    def wait_for(self, event_type, stream_id=None):
        """Return the first event of `event_type` on the stream `stream_id`."""
        while True:
            self.flush()
            for event in self.events:
                if isinstance(event, event_type) and getattr(event, "stream_id", None) == stream_id:
                    return event
            data = self.socket.recv(65536)
            assert data, "the proxy closed the connection"
            self.events += self.connection.receive_data(data)

    def read_status(self, stream_id):
        return int(dict(self.wait_for(events.ResponseReceived, stream_id).headers)[b":status"])

    def read_body(self, stream_id):
        self.wait_for(events.StreamEnded, stream_id)
        frames = [event for event in self.events if isinstance(event, events.DataReceived)]
        return b"".join(frame.data for frame in frames if frame.stream_id == stream_id)


@pytest.fixture
def client(proxy):
    with closing(FrameClient(proxy)) as client:
        yield client


@pytest.mark.parametrize("is_streamed", [False, True])
def test_an_exchange_is_bridged_recorded_and_replayed(upstream, tmp_path, is_streamed):
    upstream.script, path = [make_call_reply("find", {"city": "Ghent"})], tmp_path / "r.jsonl"
    with start_proxy(upstream, recorder=Recorder(path, "native")) as proxy:
        assert request_text(proxy, build_legacy_messages(), is_streamed) == CALL
    with start_offline_proxy(Replay(read_recording(path))) as proxy:
        assert request_text(proxy, build_legacy_messages(), is_streamed) == CALL


def test_a_request_larger_than_the_window_arrives_whole(upstream, proxy):
    upstream.script, text = [make_text_reply("Rain.")], "é" * 1_500_000
    request = build_legacy_messages() | {"messages": [make_user_message(text)]}
    assert request_text(proxy, request, is_streamed=False) == "Rain."
    assert text in str(upstream.requests[0].body["messages"])


def test_a_response_waits_for_the_clients_window(upstream, client):
    upstream.script = [make_text_reply("Rain.")]
    client.connection.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 10})
    stream_id = client.send_request(build_legacy_messages())
    assert len(client.wait_for(events.DataReceived, stream_id).data) == 10
    client.connection.increment_flow_control_window(10_000, stream_id)
    assert json.loads(client.read_body(stream_id))["content"][0]["text"] == "Rain."


def test_a_reset_drops_only_its_own_upstream_request(upstream, client):
    kept_reply = make_text_reply("Sun.", pauses_after=3)
    upstream.script = [make_text_reply("Rain.", pauses_after=3), kept_reply]
    reset_id = client.send_request(STREAMED_REQUEST)
    assert client.read_status(reset_id) == 200
    kept_id = client.send_request(STREAMED_REQUEST)
    assert client.read_status(kept_id) == 200
    client.connection.reset_stream(reset_id)
    client.flush()
    assert upstream.dropped.wait(30)
    kept_reply.resume.set()
    assert b"message_stop" in client.read_body(kept_id)


def test_a_disconnection_drops_the_upstream_request(upstream, client):
    upstream.script = [make_text_reply("Rain.", pauses_after=3)]
    assert client.read_status(client.send_request(STREAMED_REQUEST)) == 200
    client.close()
    assert upstream.dropped.wait(30)


def test_a_stream_survives_the_clients_graceful_goaway(upstream, client):
    """AWS's JavaScript SDK closes its session as soon as it has the response's headers."""
    upstream.script = [reply := make_text_reply("Rain.", pauses_after=3)]
    stream_id = client.send_request(STREAMED_REQUEST)
    assert client.read_status(stream_id) == 200
    client.socket.sendall(GoAwayFrame().serialize())
    client.connection.ping(b"received")
    client.wait_for(events.PingAckReceived)
    reply.resume.set()
    assert b"message_stop" in client.read_body(stream_id)


@parametrize_cases(
    "headers, status",
    {
        "too large": ({"content-length": str(MAX_BODY_BYTES + 1)}, 413),
        "from a web page": ({"origin": "null"}, 403),
        "compressed": ({"content-encoding": "gzip"}, 415),
    },
)
def test_a_refusal_precedes_the_body_and_keeps_the_connection(upstream, client, headers, status):
    upstream.script = [make_text_reply("Rain.")]
    stream_id = client.send_request(None, headers)
    assert client.read_status(stream_id) == status
    client.connection.send_data(stream_id, b"{")
    assert client.read_status(client.send_request(build_legacy_messages())) == 200


def test_a_client_that_expects_100_continue_gets_it(client):
    stream_id = client.send_request(None, {"expect": "100-continue"})
    event = client.wait_for(events.InformationalResponseReceived, stream_id)
    assert event.headers == [(b":status", b"100")]


def test_a_malformed_frame_gets_a_goaway(client):
    client.flush()
    client.socket.sendall(bytes(9))  # A DATA frame on stream 0.
    assert client.wait_for(events.ConnectionTerminated).error_code == ErrorCodes.PROTOCOL_ERROR


def test_a_stream_with_no_window_and_then_its_idle_connection_time_out(upstream):
    upstream.script = [make_text_reply("Rain.")]
    with (
        start_proxy(upstream, limits=Limits(client_timeout=1)) as proxy,
        closing(FrameClient(proxy)) as client,
    ):
        client.connection.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 0})
        client.wait_for(events.StreamReset, client.send_request(build_legacy_messages()))
        assert client.wait_for(events.ConnectionTerminated).error_code == ErrorCodes.NO_ERROR


def test_a_shutdown_ends_a_stream_with_an_error_event(upstream):
    upstream.script = [make_text_reply("Rain.", pauses_after=3)]
    with start_proxy(upstream) as proxy:
        client = FrameClient(proxy)
        stream_id = client.send_request(STREAMED_REQUEST)
        assert client.read_status(stream_id) == 200
    with closing(client):
        assert b"request-interrupted" in client.read_body(stream_id)
