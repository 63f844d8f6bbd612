import pytest

from migrate.native.forms import is_claude
from migrate.native.models import DEFAULT_MODEL, MODELS, find_model


@pytest.mark.parametrize(
    ("model_id", "name", "is_retired"),
    [
        ("claude-sonnet-5-6", "claude-sonnet-5-6", False),
        ("claude-sonnet-5", "claude-sonnet-5", False),
        ("claude-haiku-4-5-20251001", "claude-haiku-4-5", False),
        ("claude-haiku-4-5@20251001", "claude-haiku-4-5", False),
        ("global.anthropic.claude-opus-5-6", "claude-opus-5-6", False),
        ("us.anthropic.claude-opus-4-6-v1", "claude-opus-4-6", False),
        ("anthropic/claude-opus-4.5", "claude-opus-4-5", False),
        ("claude-2", "claude-2", True),
        ("claude-2.1", "claude-2", True),
        ("anthropic.claude-v2:1", "claude-2", True),
        ("claude-v1.3-100k", "claude-1", True),
        ("anthropic.claude-instant-v1", "claude-instant", True),
        ("claude-3-opus-latest", "claude-3-opus", True),
        ("claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet", True),
        ("anthropic/claude-3.5-haiku", "claude-3-5-haiku", True),
        ("anthropic.claude-3-haiku-20240307-v1:0", "claude-3-haiku", True),
        ("claude-sonnet-4-0", "claude-sonnet-4", True),
        ("claude-opus-4-20250514", "claude-opus-4", True),
        ("claude-4-opus-20250514", "claude-opus-4", True),
        ("claude-4-sonnet-20250514", "claude-sonnet-4", True),
        ("claude-4.5-haiku", "claude-haiku-4-5", False),
        ("claude-opus-4-1-20250805", "claude-opus-4-1", True),
        ("arn:aws:bedrock:eu-west-1::foundation-model/anthropic.claude-v2", "claude-2", True),
    ],
)
def test_every_form_of_an_id_finds_its_model(model_id, name, is_retired):
    model = find_model(model_id)
    assert (model.name, model.is_retired, is_claude(model_id)) == (name, is_retired, True)


@pytest.mark.parametrize("model_id", ["claude-sonnet-5-7", "claude-opus-4-10", "claude-20"])
def test_a_newer_model_is_not_taken_for_an_older_one(model_id):
    assert (find_model(model_id), is_claude(model_id)) == (None, True)


@pytest.mark.parametrize("model_id", ["gpt-4o", "amazon.titan-embed-text-v1", "claudette-2", ""])
def test_other_vendors_models(model_id):
    assert (find_model(model_id), is_claude(model_id)) == (None, False)


def test_only_available_models_have_prices():
    assert all((model.prices is None) == model.is_retired for model in MODELS.values())
    assert not MODELS[DEFAULT_MODEL].is_retired


def test_output_limit_is_128k_from_version_4_6_on():
    limits = {name: model.output_tokens for name, model in MODELS.items() if not model.is_retired}
    lower_limits = {name: limit for name, limit in limits.items() if limit != 128_000}
    assert lower_limits == {"claude-haiku-4-5": 64_000, "claude-opus-4-5": 64_000}
