"""Keys, signatures and hosts. Every server here is a scripted one on loopback."""

import json
from base64 import urlsafe_b64encode
from functools import partial
from urllib.parse import urlsplit

import anthropic
import pytest
from botocore.exceptions import ClientError

from migrate.bridge.proxy.bedrock_signing import BedrockSigner, UpstreamRequest
from migrate.bridge.proxy.request_body import MAX_BODY_BYTES
from migrate.bridge.recording.replay import Replay
from migrate.bridge.recording.store import Exchange, Recorder
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.options import ignore_problem
from tests.bridge.harness import (
    LEGACY_BEDROCK_MODEL,
    SECRET,
    build_bedrock_body,
    build_legacy_completion,
    build_legacy_messages,
    start_offline_proxy,
    start_proxy,
)
from tests.support.builders import parametrize_cases
from tests.support.upstream import (
    API_KEY,
    AWS_KEY,
    AWS_SECRET,
    BEARER_TOKEN,
    MODEL,
    Upstream,
    make_raw_reply,
    make_text_reply,
)

INVOKE = f"/model/{LEGACY_BEDROCK_MODEL}/invoke"
BODY = build_bedrock_body(build_legacy_completion())
BEDROCK_ARGUMENTS = {"modelId": LEGACY_BEDROCK_MODEL, "body": json.dumps(BODY)}


@pytest.fixture
def other_upstream():
    with Upstream(lambda body: make_text_reply("From the other server.")) as other_upstream:
        yield other_upstream


def build_signature_headers(region, service="bedrock"):
    scope = f"{AWS_KEY}/20270102/{region}/{service}/aws4_request"
    return {
        "authorization": f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"
    }


def test_a_key_goes_to_the_upstream_and_nowhere_else(upstream, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-the-proxys-own")
    upstream.script, invalid_key = [make_text_reply("Rain.")], "sk-wrong-and-quoted-back"
    with start_proxy(upstream, recorder=Recorder(tmp_path / "r.jsonl", "native")) as proxy:
        assert proxy.post("/v1/messages", build_legacy_messages()).status == 200
        assert (
            proxy.post("/v1/messages", build_legacy_messages(), {"x-api-key": invalid_key}).status
            == 401
        )
    assert [received.headers["x-api-key"] for received in upstream.requests] == [
        API_KEY,
        invalid_key,
    ]
    all_output = (
        (tmp_path / "r.jsonl").read_text() + str(proxy.summary.findings) + str(capfd.readouterr())
    )
    assert "[redacted]" in all_output
    assert [secret for secret in (API_KEY, invalid_key, SECRET) if secret in all_output] == []


def test_each_service_gets_only_its_own_requests(upstream, other_upstream):
    other_upstream.script = lambda body: make_raw_reply({})
    with start_proxy(upstream, bedrock=other_upstream) as proxy:
        proxy.create_bedrock_client().list_async_invokes(maxResults=1)
    assert (upstream.requests, other_upstream.refused, len(other_upstream.requests)) == ([], [], 1)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
@pytest.mark.parametrize("path", ["/v1/messages", "/v1/models"])
def test_a_redirect_is_not_followed_nor_forwarded(upstream, proxy, other_upstream, path, status):
    upstream.script = [
        make_raw_reply(b"", status, headers={"location": f"{other_upstream.url}/v1/messages"})
    ]
    response = proxy.post(path, build_legacy_messages())
    assert (response.status, response.headers["location"], other_upstream.requests) == (
        502,
        None,
        [],
    )


def test_a_request_is_signed_again_in_the_programs_region(upstream, proxy):
    upstream.script = lambda body: make_text_reply("Rain.")
    proxy.create_bedrock_client(region="ap-south-1").invoke_model(**BEDROCK_ARGUMENTS)
    assert "/ap-south-1/bedrock/" in upstream.requests[0].headers["authorization"]
    assert "other-access-key" not in proxy.rules
    for _ in range(2):
        proxy.create_bedrock_client(key="AKIDANOTHERDUMMY").invoke_model(**BEDROCK_ARGUMENTS)
    assert (proxy.rules.count("other-access-key"), upstream.refused) == (1, [])


def test_the_upstream_does_check_the_signature(upstream, proxy, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-dummy")
    with pytest.raises(ClientError, match="signature we calculated"):
        proxy.create_bedrock_client().invoke_model(**BEDROCK_ARGUMENTS)


def test_a_proxy_with_no_credentials_reports_them_missing(upstream, proxy, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(ClientError, match="has no AWS credentials"):
        proxy.create_bedrock_client().invoke_model(**BEDROCK_ARGUMENTS)


def test_a_bearer_token_is_forwarded(upstream, proxy, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-west-2")
    upstream.script, header = [make_text_reply("Rain.")], f"Bearer {BEARER_TOKEN}"
    assert proxy.post(INVOKE, BODY, {"authorization": header}).status == 200
    assert upstream.requests[0].headers["authorization"] == header


@pytest.mark.parametrize("prefix", ["", "/guess", f"/{SECRET}x", f"/x/../{SECRET}"])
@pytest.mark.parametrize("headers", [{}, build_signature_headers("us-east-1")])
def test_nothing_is_signed_outside_the_secret_path(upstream, proxy, prefix, headers):
    response = proxy.post(INVOKE, BODY, headers, prefix=prefix)
    assert (response.status, upstream.requests) == (403, [])
    assert SECRET.encode() not in response.data


def test_a_program_with_its_own_key_needs_no_secret(upstream, proxy):
    upstream.script = [make_text_reply("Rain.")]
    assert proxy.post("/v1/messages", build_legacy_messages(), prefix="").status == 200


def test_nothing_is_recorded_outside_the_secret_path(upstream, tmp_path):
    path = tmp_path / "r.jsonl"
    with start_proxy(upstream, recorder=Recorder(path, "native")) as proxy:
        client = proxy.create_sdk_client(proxy.url.removesuffix(SECRET))
        with pytest.raises(anthropic.PermissionDeniedError, match="secret path"):
            client.messages.create(**build_legacy_messages())
    assert (path.read_bytes(), upstream.requests) == (b"", [])


@pytest.mark.parametrize("system", ["Private text.", "Other text."], ids=["recorded", "different"])
def test_nothing_is_replayed_or_quoted_outside_the_secret_path(system):
    exchange = Exchange(
        "/v1/messages", 200, build_legacy_messages(system="Private text."), {"id": "Private"}
    )
    with start_offline_proxy(Replay([exchange])) as proxy:
        client = proxy.create_sdk_client(proxy.url.removesuffix(SECRET))
        with pytest.raises(anthropic.PermissionDeniedError) as raised:
            client.messages.create(**build_legacy_messages(system=system))
    assert "Private" not in raised.value.response.text


AWS_ARGUMENTS = {"aws_access_key": AWS_KEY, "aws_secret_key": AWS_SECRET, "aws_region": "us-east-1"}


@pytest.mark.parametrize("suffix", ["", SECRET], ids=["with the secret", "without it"])
@parametrize_cases(
    "create_client, name",
    {
        "Foundry with a key": (partial(anthropic.AnthropicFoundry, api_key="x"), "Foundry"),
        "Foundry with a token": (
            partial(anthropic.AnthropicFoundry, azure_ad_token_provider=lambda: "x"),
            "Foundry",
        ),
        "Google Cloud": (
            partial(anthropic.AnthropicGoogleCloud, workspace_id="w", token_provider=lambda: "x"),
            "Google Cloud",
        ),
        "Mantle with a key": (partial(anthropic.AnthropicBedrockMantle, api_key="x"), "Mantle"),
        "Mantle signed": (partial(anthropic.AnthropicBedrockMantle, **AWS_ARGUMENTS), "Mantle"),
        "AWS with a key": (
            partial(anthropic.AnthropicAWS, api_key="x", workspace_id="w"),
            "on AWS",
        ),
    },
)
def test_a_cloud_client_that_is_pointed_at_the_proxy(upstream, proxy, create_client, name, suffix):
    client = create_client(base_url=proxy.url.removesuffix(suffix), max_retries=0)
    with pytest.raises(anthropic.BadRequestError, match=name):
        client.messages.create(**build_legacy_messages(model=MODEL))
    assert upstream.requests == []


def create_token_header(audience):
    claims = urlsafe_b64encode(json.dumps({"aud": audience}).encode()).decode().rstrip("=")
    return {"authorization": f"Bearer e30.{claims}.dummy"}


@parametrize_cases(
    "headers, name",
    {
        "Google's token": ({"authorization": "Bearer ya29.dummy"}, "Google Cloud"),
        "Azure's token": (create_token_header("https://ai.azure.com"), "Foundry"),
        "Azure's key": ({"api-key": API_KEY}, "Foundry"),
        "Bedrock's key": ({"x-api-key": "ABSKdummy"}, "Mantle"),
        "another signature": (build_signature_headers("us-east-1", "s3"), "the AWS service 's3'"),
        "a gateway's token": (create_token_header("api://gateway"), None),
        "a gateway's key": ({"api-key": "dummy"}, None),
    },
)
def test_credentials_identify_the_service_of_any_client(upstream, proxy, headers, name):
    upstream.script = [make_text_reply("Rain.")]
    response = proxy.post("/v1/messages", build_legacy_messages(), headers)
    assert (response.status, len(upstream.requests)) == ((400, 0) if name else (200, 1))
    assert (name or "Rain.") in response.data.decode()


def test_an_anthropic_key_does_not_reach_bedrock(upstream, proxy):
    upstream.script = [make_text_reply("Rain.")]
    assert proxy.post(INVOKE, BODY, build_signature_headers("us-east-1")).status == 200
    assert API_KEY not in str(upstream.requests[0].headers)


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/models", INVOKE])
def test_a_web_page_is_refused(upstream, proxy, path):
    response = proxy.post(path, build_legacy_messages(), {"origin": "null"})
    assert (response.status, upstream.requests) == (403, [])


def test_a_body_that_is_too_large_is_refused_before_it_is_read(upstream, proxy):
    response = proxy.post("/v1/messages", None, {"content-length": str(MAX_BODY_BYTES + 1)})
    assert (response.status, response.json["error"]["type"]) == (413, "request_too_large")
    assert proxy.post("/v1/messages", b" " * (2 * MAX_BODY_BYTES)).status == 413
    chunks = iter([b" " * (MAX_BODY_BYTES // 4 + 1)] * 4)
    assert (proxy.post("/v1/messages", chunks).status, upstream.requests) == (413, [])


def test_nothing_in_a_request_chooses_the_host(upstream, proxy, other_upstream):
    upstream.script, host = (
        lambda body: make_text_reply("Rain."),
        urlsplit(other_upstream.url).netloc,
    )
    proxy.post("/v1/messages", build_legacy_messages(), {"host": host, "x-forwarded-host": host})
    proxy.post("/v1/messages", build_legacy_messages(), prefix=other_upstream.url)
    for path in (f"//{host}/v1/messages", f"/@{host}/v1/messages"):
        proxy.post(path, build_legacy_messages())
    assert (len(upstream.requests), other_upstream.requests) == (4, [])


@parametrize_cases(
    "headers, host",
    {
        "the signed region": (
            build_signature_headers("eu-west-3"),
            "bedrock-runtime.eu-west-3.amazonaws.com",
        ),
        "another partition": (
            build_signature_headers("cn-north-1"),
            "bedrock-runtime.cn-north-1.amazonaws.com.cn",
        ),
        "a bearer token": (
            {"authorization": "Bearer dummy"},
            "bedrock-runtime.us-west-2.amazonaws.com",
        ),
        "an unknown region": (build_signature_headers("xx-nowhere-9"), None),
        "a host as the region": (build_signature_headers("example.invalid#"), None),
    },
)
def test_the_region_picks_the_public_host(aws_credentials, monkeypatch, headers, host):
    """The request is only addressed here. Nothing sends it."""
    monkeypatch.setenv("AWS_REGION", "us-west-2")
    request = UpstreamRequest("POST", INVOKE, headers, b"{}")
    if host:
        assert BedrockSigner(None, ignore_problem).prepare(request).url == f"https://{host}{INVOKE}"
    else:
        with pytest.raises(BridgeError, match="not a region that botocore knows"):
            BedrockSigner(None, ignore_problem).prepare(request)
