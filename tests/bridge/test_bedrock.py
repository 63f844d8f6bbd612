"""Bedrock keeps its geography, guardrails and endpoint settings, in the proxy and the wrappers."""

import json
import re
import socket
import sys
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace
from urllib.parse import unquote

import anthropic
import pytest
from botocore.exceptions import ClientError

from migrate import bridged
from migrate.bridge.proxy.bedrock_signing import BedrockSigner, UpstreamRequest
from migrate.bridge.recording.store import read_recording
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.options import ignore_problem
from tests.bridge.harness import (
    LEGACY_BEDROCK_MODEL,
    Client,
    build_bedrock_body,
    build_legacy_completion,
    build_legacy_messages,
    parse_bedrock_events,
    start_proxy,
)
from tests.support.builders import parametrize_cases
from tests.support.command import run_cli
from tests.support.paths import FIXTURES
from tests.support.tls import enable_tls
from tests.support.upstream import (
    AWS_KEY,
    AWS_SECRET,
    BEARER_TOKEN,
    MODEL,
    Upstream,
    make_error_reply,
    make_isolated_environment,
    make_raw_reply,
    make_text_reply,
)

HAIKU_3 = "anthropic.claude-3-haiku-20240307-v1:0"
PROFILE_ARN = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/"
APPLICATION_ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1b2"
BODY = json.dumps(build_bedrock_body(build_legacy_messages()))
GUARDRAIL = {"guardrailIdentifier": "g1", "guardrailVersion": "1"}
GUARDRAIL_HEADERS = {
    "X-Amzn-Bedrock-GuardrailIdentifier": "g1",
    "X-Amzn-Bedrock-GuardrailVersion": "1",
}
VERDICT = {"amazon-bedrock-guardrailAction": "INTERVENED", "amazon-bedrock-trace": {"a": 1}}
NO_BEDROCK_URL = SimpleNamespace(url=None)


@pytest.fixture(params=["proxy", "wrapper"])
def create_client(request, upstream):
    """A function that returns a boto3 client, bridged by the proxy or by the wrapper."""
    with ExitStack() as stack:

        def create_client(region="eu-west-1", model=MODEL):
            if request.param == "wrapper":
                return bridged(
                    Client(upstream.url).create_bedrock_client(region=region), model=model
                )
            proxy = stack.enter_context(start_proxy(upstream, model=model))
            return proxy.create_bedrock_client(region=region)

        yield create_client


def get_sent_model_id(upstream, client, model_id):
    upstream.script = [make_error_reply(400)]
    with pytest.raises(ClientError):
        client.invoke_model(modelId=model_id, body=BODY)
    [request] = upstream.requests
    return unquote(request.path.split("/")[2])


@parametrize_cases(
    "model_id, region, expected_prefix",
    {
        "the id's prefix": (f"eu.{HAIKU_3}", "eu-west-1", "eu"),
        "a prefix with a hyphen": (f"us-gov.{HAIKU_3}", "us-gov-west-1", "us-gov"),
        "the id before the region": (f"us.{HAIKU_3}", "ca-central-1", "us"),
        "global, as the program wrote": (f"global.{HAIKU_3}", "eu-west-1", "global"),
        "inside an ARN": (f"{PROFILE_ARN}global.{HAIKU_3}", "eu-west-1", "global"),
        "an opaque ARN": (APPLICATION_ARN, "eu-west-1", "eu"),
        "a US region": (HAIKU_3, "us-west-2", "us"),
        "GovCloud": (HAIKU_3, "us-gov-east-1", "us-gov"),
        "Tokyo": (HAIKU_3, "ap-northeast-1", "jp"),
        "Sydney": (HAIKU_3, "ap-southeast-2", "au"),
        "Seoul": (HAIKU_3, "ap-northeast-2", "apac"),
    },
)
def test_replacement_keeps_geography(upstream, create_client, model_id, region, expected_prefix):
    sent_id = get_sent_model_id(upstream, create_client(region), model_id)
    assert sent_id == f"{expected_prefix}.anthropic.{MODEL}"


@pytest.mark.parametrize(
    ("replacement_id", "expected_id"),
    [
        ("claude-haiku-4-5", "eu.anthropic.claude-haiku-4-5-20251001-v1:0"),
        ("claude-opus-4-5-20251101", "eu.anthropic.claude-opus-4-5-20251101-v1:0"),
        ("claude-opus-4-6", "eu.anthropic.claude-opus-4-6-v1"),
        ("claude-sonnet-4-5", "eu.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        ("claude-3-5-sonnet-20240620", "eu.anthropic.claude-3-5-sonnet-20240620-v1:0"),
        (f"global.anthropic.{MODEL}", f"global.anthropic.{MODEL}"),
        (APPLICATION_ARN, APPLICATION_ARN),
    ],
)
def test_replacement_gets_bedrocks_id(upstream, create_client, replacement_id, expected_id):
    client = create_client(model=replacement_id)
    assert get_sent_model_id(upstream, client, HAIKU_3) == expected_id


@pytest.mark.parametrize("region", ["ca-central-1", "eusc-de-east-1", "us-iso-east-1"])
def test_unknown_geography_asks_for_a_full_id(upstream, create_client, region):
    with pytest.raises(ClientError, match=f"{region}.*full Bedrock id"):
        create_client(region).invoke_model(modelId=HAIKU_3, body=BODY)
    assert upstream.requests == []


def test_retired_bedrock_id_is_sent_with_a_warning(upstream, caplog):
    model_id = "eu.anthropic.claude-sonnet-4-5-20250929-v1:0"
    client = bridged(Client(upstream.url).create_bedrock_client())
    assert get_sent_model_id(upstream, client, model_id) == model_id
    assert [record.levelname for record in caplog.records if "retired" in record.message] == [
        "WARNING"
    ]


def test_older_model_gets_the_version_that_it_accepts(upstream, create_client):
    upstream.script = [make_text_reply("Rain.")]
    body = json.dumps(json.loads(BODY) | {"anthropic_version": "2026-10-21", "temperature": 0})
    create_client(model="claude-sonnet-4-6").invoke_model(modelId=HAIKU_3, body=body)
    sent = upstream.requests[0].body
    assert (sent["anthropic_version"], sent["temperature"]) == ("bedrock-2023-05-31", 0)


@pytest.mark.parametrize("request_body", [build_legacy_messages(), build_legacy_completion()])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_guardrail_reads_calls_and_its_verdict_arrives(
    upstream, create_client, request_body, is_streamed
):
    upstream.script = [make_text_reply("Blocked.", extra=VERDICT)]
    arguments = {
        "modelId": HAIKU_3,
        "body": json.dumps(build_bedrock_body(request_body)),
        **GUARDRAIL,
    }
    if is_streamed:
        reply = parse_bedrock_events(
            create_client().invoke_model_with_response_stream(**arguments)
        )[-1]
    else:
        reply = json.load(create_client().invoke_model(**arguments)["body"])
    [sent] = upstream.requests
    assert sent.headers["x-amzn-bedrock-guardrailidentifier"] == "g1"
    assert "tools" not in sent.body
    assert VERDICT.items() <= reply.items()


@pytest.mark.parametrize(("mode", "expected_mode"), [(None, "legacy"), ("native", "native")])
@pytest.mark.parametrize("header_argument", ["default_headers", "extra_headers"])
def test_sdk_guardrail_headers_select_legacy_mode_unless_mode_is_given(
    upstream, tmp_path, header_argument, mode, expected_mode
):
    upstream.script = [make_text_reply("Blocked.", extra=VERDICT)]
    headers = {header_argument: GUARDRAIL_HEADERS}
    client = anthropic.AnthropicBedrock(
        base_url=upstream.url,
        aws_access_key=AWS_KEY,
        aws_secret_key=AWS_SECRET,
        aws_region="eu-west-1",
        default_headers=headers.get("default_headers"),
        http_client=anthropic.DefaultHttpxClient(trust_env=False),
    )
    client = bridged(client, model=MODEL, mode=mode, record=tmp_path / "r.jsonl")
    reply = client.messages.create(
        **build_legacy_messages(), extra_headers=headers.get("extra_headers")
    )
    [sent], [exchange] = upstream.requests, read_recording(tmp_path / "r.jsonl")
    assert sent.path == f"/model/eu.anthropic.{MODEL}/invoke"
    assert (exchange.mode, "tools" in sent.body) == (expected_mode, expected_mode == "native")
    assert VERDICT.items() <= reply.to_dict().items()


def write_aws_config(monkeypatch, directory, text):
    (directory / "config").write_text(f"[default]\n{text}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(directory / "config"))


def resolve_url(model_id=f"global.{HAIKU_3}", authorization="Bearer x"):
    """Return the URL for a request with `authorization`. Nothing is sent."""
    request = UpstreamRequest(
        "POST", f"/model/{model_id}/invoke", {"authorization": authorization}, b"{}"
    )
    return BedrockSigner(None, ignore_problem).prepare(request).url.removesuffix(request.url)


SERVICES_SECTION = "services = s\n[services s]\nbedrock_runtime =\n  endpoint_url = {url}"


@parametrize_cases(
    "variables, config, expected_host",
    {
        "FIPS": ({"AWS_USE_FIPS_ENDPOINT": "true"}, "", "bedrock-runtime-fips.us-east-1.amazonaws.com"),
        "FIPS in the file": ({}, "use_fips_endpoint = true", "bedrock-runtime-fips.us-east-1.amazonaws.com"),
        "dual-stack": ({"AWS_USE_DUALSTACK_ENDPOINT": "true"}, "", "bedrock-runtime.us-east-1.api.aws"),
        "a profile's URL": ({}, "endpoint_url = https://a.invalid/base", "a.invalid/base"),
        "a service's URL": ({}, SERVICES_SECTION.format(url="https://b.invalid"), "b.invalid"),
        "a variable before the file": ({"AWS_ENDPOINT_URL": "https://c.invalid/"}, "endpoint_url = https://a.invalid", "c.invalid"),
        "ignored URLs": ({"AWS_ENDPOINT_URL": "https://c.invalid"}, "ignore_configured_endpoint_urls = true", "bedrock-runtime.us-east-1.amazonaws.com"),
    },
)  # fmt: skip
def test_endpoint_is_botocores(monkeypatch, tmp_path, variables, config, expected_host):
    write_aws_config(monkeypatch, tmp_path, f"region = us-east-1\n{config}")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert resolve_url() == f"https://{expected_host}"


@parametrize_cases(
    "config, expected_message",
    {
        "a missing CA bundle": ("ca_bundle = absent.pem", "absent.pem can't be loaded"),
        "a malformed URL": ("endpoint_url = nowhere", "Invalid endpoint: nowhere"),
        "a malformed file": ("[unclosed", "Unable to parse config file"),
    },
)
def test_invalid_settings_are_named(monkeypatch, tmp_path, config, expected_message):
    write_aws_config(monkeypatch, tmp_path, f"region = us-east-1\n{config}")
    with pytest.raises(BridgeError, match=expected_message):
        resolve_url()


def test_bearer_token_is_not_sent_outside_the_ids_geography(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    assert "us-east-1" in resolve_url(f"global.{HAIKU_3}")
    with pytest.raises(BridgeError, match="outside the geography"):
        resolve_url(f"eu.{HAIKU_3}")


def test_proxy_sends_to_the_config_files_endpoint(upstream, monkeypatch, tmp_path):
    upstream.script = [make_text_reply("Rain.")]
    write_aws_config(monkeypatch, tmp_path, SERVICES_SECTION.format(url=upstream.url))
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert resolve_url() == upstream.url  # Otherwise the request below would leave the machine.
    with start_proxy(upstream, bedrock=NO_BEDROCK_URL) as proxy:
        response = proxy.create_bedrock_client().invoke_model(
            modelId=LEGACY_BEDROCK_MODEL, body=BODY
        )
    assert json.load(response["body"])["content"][0]["text"] == "Rain."


@pytest.mark.parametrize("setting", ["AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "ca_bundle", None])
@pytest.mark.usefixtures("aws_credentials")
def test_proxy_trusts_only_the_configured_ca_bundle(monkeypatch, tmp_path, setting):
    upstream = Upstream([make_text_reply("Rain.")])
    certificate_path = enable_tls(upstream, tmp_path)
    if setting == "ca_bundle":
        write_aws_config(monkeypatch, tmp_path, f"ca_bundle = {certificate_path}")
    elif setting:
        monkeypatch.setenv(setting, str(certificate_path))
    outcome = nullcontext() if setting else pytest.raises(ClientError, match="certificate")
    with upstream, start_proxy(upstream) as proxy, outcome:
        proxy.create_bedrock_client().invoke_model(modelId=LEGACY_BEDROCK_MODEL, body=BODY)
    assert len(upstream.requests) == bool(setting)


def test_no_content_type_is_invented(upstream, proxy):
    upstream.script = [make_raw_reply({"embedding": [1.0]})]
    proxy.create_bedrock_client().invoke_model(modelId="amazon.titan-embed-text-v2:0", body=b"{}")
    assert "content-type" not in upstream.requests[0].headers


def test_upstream_sockets_have_keepalive(upstream, monkeypatch):
    options, connect = [], socket.socket.connect

    def record_option(connection, address):
        if address[1] == upstream.server_port:
            options.append(bool(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))
        connect(connection, address)

    monkeypatch.setattr(socket.socket, "connect", record_option)
    upstream.script = [make_text_reply("Rain.")]
    with start_proxy(upstream) as proxy:
        proxy.create_bedrock_client().invoke_model(modelId=LEGACY_BEDROCK_MODEL, body=BODY)
    assert options == [True]


@pytest.mark.parametrize("variable", ["AWS_REGION", "AWS_DEFAULT_REGION"])
def test_bearer_token_takes_its_geography_only_from_aws_region(
    upstream, proxy, monkeypatch, variable
):
    monkeypatch.setenv(variable, "eu-west-1")
    upstream.script = [make_text_reply("Rain.")]
    headers = {"authorization": f"Bearer {BEARER_TOKEN}"}
    response = proxy.post(f"/model/{HAIKU_3}/invoke", BODY.encode(), headers)
    if variable == "AWS_REGION":
        assert (response.status, "region-assumed" in proxy.rules) == (200, True)
        assert "eu-west-1" in resolve_url("amazon.titan-embed-text-v1")
    else:
        assert (proxy.rules, upstream.requests) == (["unknown-geography"], [])
        with pytest.raises(BridgeError, match="Set AWS_REGION"):
            resolve_url("amazon.titan-embed-text-v1")


@pytest.mark.parametrize(
    "setting", ["endpoint_url = https://a.invalid", "use_fips_endpoint = true", ""]
)
@pytest.mark.usefixtures("aws_credentials")
def test_other_profiles_endpoint_is_not_replaced(monkeypatch, tmp_path, setting):
    profile = "[profile p]\naws_access_key_id = OTHER\naws_secret_access_key = x"
    write_aws_config(monkeypatch, tmp_path, f"{profile}\n{setting}")
    with pytest.raises(BridgeError, match=r"'p'.*AWS_PROFILE") if setting else nullcontext():
        url = resolve_url(authorization="AWS4-HMAC-SHA256 Credential=OTHER/1/us-east-1/bedrock/")
        assert url == "https://bedrock-runtime.us-east-1.amazonaws.com"


def test_boto3_with_a_bearer_token_gets_the_cause_and_a_remedy_that_works(upstream, tmp_path):
    upstream.script = [make_text_reply("Rain.")]
    environment = make_isolated_environment(tmp_path, AWS_BEARER_TOKEN_BEDROCK=BEARER_TOKEN)
    arguments = ["run", "--base-url", upstream.url, "--bedrock-url", upstream.url, "--model", MODEL]
    program = [sys.executable, "-B", FIXTURES / "programs/base_tool", "Weather?"]
    failed = run_cli(
        *arguments, "--", "sh", "-c", '"$@" 2>/dev/null', "sh", *program, env=environment
    )
    assert (failed.status, "only to an https:// URL" in failed.stderr) == (1, True)
    remedy = re.search(r"env -u .*", failed.stderr)[0].split()
    assert run_cli(*arguments, "--", *remedy, *program, env=environment).stdout.strip() == "Rain."
    assert upstream.requests[0].headers["authorization"] == f"Bearer {BEARER_TOKEN}"
