"""Recorded traffic keeps its geography and its guardrail when `compare` sends it again."""

import json
from contextlib import nullcontext

import pytest

from migrate import bridged
from migrate.bridge.recording.store import Recorder
from migrate.compare.errors import CompareError
from migrate.compare.run.destination import check_destination
from migrate.compare.run.endpoint import Endpoint
from migrate.compare.suite.traffic import parse_restriction
from tests.bridge.harness import Client, build_bedrock_body, build_legacy_messages, start_proxy
from tests.support.builders import parametrize_cases
from tests.support.command import run_cli_in_process
from tests.support.upstream import AWS_KEY, AWS_SECRET, MODEL, Upstream, make_text_reply

MODEL_ID = "anthropic.claude-3-haiku-20240307-v1:0"
EU_ROUTE = {"route": f"/model/eu.{MODEL_ID}/invoke"}
VERTEX_ROUTE = {
    "route": "/projects/p/locations/europe-west1/publishers/anthropic/models/m:rawPredict"
}


@parametrize_cases(
    "record, endpoint, region, is_allowed",
    {
        "the id's geography": (EU_ROUTE, Endpoint("bedrock"), "eu-central-1", True),
        "outside the id's geography": (EU_ROUTE, Endpoint("bedrock"), "us-east-1", False),
        "a region with no geography": (EU_ROUTE, Endpoint("bedrock"), "sa-east-1", False),
        "a global id": ({"route": f"/model/global.{MODEL_ID}/invoke", "region": "eu-west-1"}, Endpoint(), "", True),
        "an ARN": ({"route": "/model/arn:aws:bedrock:eu-west-1:1:provisioned-model/a/invoke"}, Endpoint("bedrock"), "us-east-1", False),
        "the recorded region": ({"route": f"/model/{MODEL_ID}/invoke", "region": "sa-east-1"}, Endpoint("bedrock"), "sa-east-1", True),
        "the public API": (EU_ROUTE, Endpoint(), "eu-west-1", False),
        "a named server": (EU_ROUTE, Endpoint(base_url="https://a.invalid"), "us-east-1", True),
        "Vertex's multi-region": (VERTEX_ROUTE, Endpoint("vertex"), "eu", True),
        "Vertex's global location": (VERTEX_ROUTE, Endpoint("vertex"), "global", False),
    },
)  # fmt: skip
def test_destination_must_be_in_the_geography(monkeypatch, record, endpoint, region, is_allowed):
    monkeypatch.setenv("AWS_REGION", region)
    monkeypatch.setenv("CLOUD_ML_REGION", region)
    with nullcontext() if is_allowed else pytest.raises(CompareError, match="nothing was sent"):
        check_destination([parse_restriction(record)], endpoint)


@pytest.mark.parametrize("recorder", ["proxy", "wrapper"])
def test_compare_sends_only_with_the_recorded_geography_and_a_guardrail(
    monkeypatch, tmp_path, recorder
):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", AWS_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", AWS_SECRET)
    path = tmp_path / "traffic.jsonl"
    with (
        Upstream(lambda body: make_text_reply("Rain.")) as upstream,
        start_proxy(upstream, recorder=Recorder(path, "native")) as proxy,
    ):
        client = proxy.create_bedrock_client()
        if recorder == "wrapper":
            client = bridged(Client(upstream.url).create_bedrock_client(), model=MODEL, record=path)
        body = json.dumps(build_bedrock_body(build_legacy_messages()))
        client.invoke_model(
            modelId=MODEL_ID, body=body, guardrailIdentifier="guard1", guardrailVersion="1"
        )
        assert "guard1" not in path.read_text()
        upstream.requests.clear()

        def run_compare(**variables):
            options = "--provider", "bedrock", "--base-url", upstream.url, "--repeats", "1"
            return run_cli_in_process("compare", path, *options, cwd=tmp_path, env=variables)

        assert "AWS_REGION" in run_compare(AWS_REGION="us-east-1").stderr
        assert "ANTHROPIC_CUSTOM_HEADERS" in run_compare(AWS_REGION="eu-west-1").stderr
        assert upstream.requests == []
        headers = "X-Amzn-Bedrock-GuardrailIdentifier: guard1\nX-Amzn-Bedrock-GuardrailVersion: 1"
        run_compare(AWS_REGION="eu-west-1", ANTHROPIC_CUSTOM_HEADERS=headers)
    assert {request.path for request in upstream.requests} == {
        f"/model/eu.anthropic.{MODEL}/invoke"
    }
