import pytest

from tests.bridge.harness import start_proxy
from tests.support.upstream import AWS_KEY, AWS_SECRET, Upstream, make_isolated_environment


@pytest.fixture
def aws_credentials(monkeypatch):
    """The dummy credentials that the scripted upstream takes, for a proxy in this process."""
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", AWS_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", AWS_SECRET)


@pytest.fixture
def upstream(aws_credentials):
    with Upstream() as upstream:
        yield upstream


@pytest.fixture
def proxy(upstream):
    with start_proxy(upstream) as proxy:
        yield proxy


@pytest.fixture
def environment(upstream, tmp_path):
    urls = dict.fromkeys(("ANTHROPIC_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"), upstream.url)
    return make_isolated_environment(tmp_path, **urls)
