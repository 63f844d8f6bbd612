"""Vertex's routes, model ids, hosts and errors, from the SDK's client to a scripted server."""

import anthropic
import pytest

from migrate.bridge.proxy.vertex_hosts import resolve_vertex_url
from migrate.bridge.recording.replay import Replay
from migrate.bridge.recording.store import Recorder, read_recording
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.options import Mode
from migrate.bridge.translate.vertex_ids import build_vertex_id
from tests.bridge.harness import build_legacy_messages, start_offline_proxy, start_proxy
from tests.support.upstream import API_KEY, GOOGLE_TOKEN, MODEL, make_raw_reply, make_text_reply

LEGACY_MODEL = "claude-3-haiku@20240307"
PARENT = "/projects/p/locations/europe-west1"
MODELS_PATH = f"{PARENT}/publishers/anthropic/models"
REQUEST = build_legacy_messages() | {"model": LEGACY_MODEL}
AUTHORIZATION = {"authorization": f"Bearer {GOOGLE_TOKEN}"}


def create_client(base_url, region="europe-west1"):
    return anthropic.AnthropicVertex(
        base_url=base_url,
        region=region,
        project_id="p",
        access_token=GOOGLE_TOKEN,
        max_retries=0,
        http_client=anthropic.DefaultHttpxClient(trust_env=False),
    )


def request_text(base_url, *, is_streamed=False, **changes):
    with create_client(base_url) as client:
        if not is_streamed:
            return client.messages.create(**REQUEST | changes).content[0].text
        with client.messages.stream(**REQUEST | changes) as stream:
            return stream.get_final_text()


@pytest.mark.parametrize("suffix", ["", "/v1", "/vertex"])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_request_is_translated_and_keeps_its_token(upstream, proxy, suffix, is_streamed):
    upstream.script = [make_text_reply("Rain.")]
    assert request_text(proxy.url + suffix, is_streamed=is_streamed) == "Rain."
    [sent] = upstream.requests
    action = "streamRawPredict" if is_streamed else "rawPredict"
    assert sent.path == f"/v1{MODELS_PATH}/{MODEL}:{action}"
    assert AUTHORIZATION.items() <= sent.headers.items()
    assert ("tools" in sent.body, "model" in sent.body) == (True, False)


def test_sampling_gets_the_version_that_accepts_it(upstream):
    upstream.script = [make_text_reply("Rain.")]
    with start_proxy(upstream, model="claude-haiku-4-5") as proxy:
        request_text(proxy.url, extra_body={"temperature": 0})
    [sent] = upstream.requests
    assert sent.path.endswith("/claude-haiku-4-5@20251001:rawPredict")
    assert (sent.body["anthropic_version"], sent.body["temperature"]) == ("vertex-2023-10-16", 0)


def test_token_count_is_of_the_translated_request(upstream, proxy):
    with create_client(proxy.url) as client:
        client.messages.count_tokens(**{k: REQUEST[k] for k in ("model", "system", "messages")})
    [sent] = upstream.requests
    assert sent.path == f"/v1{MODELS_PATH}/count-tokens:rawPredict"
    assert (sent.body["model"], "tools" in sent.body) == (MODEL, True)


@pytest.mark.parametrize("model_id", [LEGACY_MODEL, "claude-sonnet-4-5"])
def test_retired_model_is_sent_with_a_warning(upstream, model_id):
    with start_proxy(upstream, model=None) as proxy, pytest.raises(anthropic.NotFoundError):
        request_text(proxy.url, model=model_id)
    assert upstream.requests[0].path.endswith(f"/{model_id}:rawPredict")
    assert "retired-model" in proxy.rules


@pytest.mark.parametrize(
    ("resource", "mode"),
    [
        (f"anthropic/models/{MODEL}:rawPredict", Mode.PASS),
        ("google/models/gemini:generateContent", Mode.NATIVE),
    ],
)
def test_untranslated_request_reaches_vertex_without_the_anthropic_key(upstream, resource, mode):
    upstream.script, data = [make_raw_reply({})], b'{"contents":  []}'
    with start_proxy(upstream, model=None, mode=mode) as proxy:
        proxy.post(f"/vertex{PARENT}/publishers/{resource}", data, AUTHORIZATION)
    [sent] = upstream.requests
    assert (sent.path, sent.data) == (f"/v1{PARENT}/publishers/{resource}", data)
    assert API_KEY not in str(sent.headers)


@pytest.mark.parametrize("path", ["/vertex/v1/messages", f"/v1beta1{MODELS_PATH}/m:rawPredict"])
def test_other_google_route_is_sent_nowhere(upstream, proxy, path):
    response = proxy.post(path, REQUEST, {"authorization": "Bearer opaque-google-token"})
    assert (response.status, proxy.rules, upstream.requests) == (400, ["unsupported-service"], [])


@pytest.mark.parametrize("is_streamed", [False, True])
def test_google_error_arrives_unchanged(upstream, proxy, is_streamed):
    error = {"error": {"code": 403, "message": "Denied.", "status": "PERMISSION_DENIED"}}
    body = [error] if is_streamed else error
    upstream.script = [make_raw_reply(body, 403)]
    with pytest.raises(anthropic.PermissionDeniedError) as raised:
        request_text(proxy.url, is_streamed=is_streamed)
    assert raised.value.response.json() == body
    assert "Google credentials" in proxy.summary.findings[-1].message


def test_recording_replays_whole_and_streamed(upstream, tmp_path):
    upstream.script, path = [make_text_reply("Rain.")], tmp_path / "traffic.jsonl"
    with start_proxy(upstream, recorder=Recorder(path, "native")) as proxy:
        request_text(proxy.url, is_streamed=True)
    [exchange] = read_recording(path)
    assert exchange.route == f"{MODELS_PATH}/{LEGACY_MODEL}:streamRawPredict"
    assert GOOGLE_TOKEN not in path.read_text()
    with start_offline_proxy(Replay([exchange])) as proxy:
        assert request_text(proxy.url) == request_text(proxy.url, is_streamed=True) == "Rain."


@pytest.mark.parametrize(
    ("model_id", "expected_id"),
    [
        (MODEL, MODEL),
        ("claude-opus-4-6", "claude-opus-4-6"),
        ("claude-haiku-4-5", "claude-haiku-4-5@20251001"),
        ("claude-opus-4-5-20251101", "claude-opus-4-5@20251101"),
        ("claude-3-5-sonnet-20241022", "claude-3-5-sonnet-v2@20241022"),
        (LEGACY_MODEL, LEGACY_MODEL),
    ],
)
def test_replacement_gets_vertex_id(model_id, expected_id):
    assert build_vertex_id(model_id) == expected_id


@pytest.mark.parametrize("location", ["global", "us", "eu", "us-east5", "northamerica-northeast1"])
def test_host_is_the_sdks(location):
    """The client only computes its URL. Nothing is sent."""
    with create_client(None, location) as client:
        assert resolve_vertex_url(location) == str(client.base_url).rstrip("/")


@pytest.mark.parametrize(
    "location", ["a.invalid#", "us-east5.a", "us-east5%2F", "US-EAST5", "us-east"]
)
def test_location_without_the_form_of_a_region_selects_no_host(location):
    with pytest.raises(BridgeError, match="--vertex-url"):
        resolve_vertex_url(location)
