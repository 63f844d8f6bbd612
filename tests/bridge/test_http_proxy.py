"""Upstream connections through HTTPS_PROXY. The upstream and the proxy are loopback sockets."""

import socket
import threading
from base64 import b64encode
from types import SimpleNamespace

import pytest

from tests.bridge.harness import build_legacy_messages, start_proxy
from tests.support.upstream import API_KEY


@pytest.fixture
def remote_upstream(monkeypatch):
    """An upstream that refuses connections, at an address that the bridge treats as remote."""
    for name in ("https_proxy", "HTTPS_PROXY", "all_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with socket.socket() as reserved:
        try:
            reserved.bind(("127.0.0.2", 0))
        except OSError:
            pytest.skip("needs a second loopback address")
        address = "{}:{}".format(*reserved.getsockname())
        yield SimpleNamespace(url=f"https://{address}", address=address)


def request_error_message(upstream):
    with start_proxy(upstream) as proxy:
        response = proxy.post("/v1/messages", build_legacy_messages())
    assert response.status == 502
    return response.json["error"]["message"]


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("scheme", ["http://", ""])
def test_the_http_proxy_is_asked_for_a_tunnel_and_sees_no_key(
    remote_upstream, monkeypatch, scheme, variable
):
    received = []

    def refuse(listener):
        with listener.accept()[0] as connection:
            received.append(connection.recv(65536).decode())
            connection.sendall(b"HTTP/1.1 407 Refused\r\nContent-Length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, args=[listener], daemon=True).start()
        port = listener.getsockname()[1]
        monkeypatch.setenv(variable, f"{scheme}ann:password@127.0.0.1:{port}")
        message = request_error_message(remote_upstream)
    assert received[0].startswith(f"CONNECT {remote_upstream.address} ")
    assert (b64encode(b"ann:password").decode() in received[0], API_KEY in received[0]) == (
        True,
        False,
    )
    assert f"the proxy in {variable} answered with status 407" in message
    assert "password" not in message


@pytest.mark.parametrize(
    ("no_proxy", "expected_peer"), [("", "HTTPS_PROXY"), ("127.0.0.2", "127.0.0.2")]
)
def test_the_error_names_what_could_not_be_reached(
    remote_upstream, monkeypatch, no_proxy, expected_peer
):
    monkeypatch.setenv("HTTPS_PROXY", f"http://{remote_upstream.address}")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert f"{expected_peer} can't be reached" in request_error_message(remote_upstream)


def test_socks_proxy_is_refused_and_not_bypassed(remote_upstream, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://{remote_upstream.address}")
    assert "the proxy in ALL_PROXY is not an HTTP proxy" in request_error_message(remote_upstream)
