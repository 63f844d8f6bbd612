"""The table of Claude models: what each one accepts, its limits and its prices.

The facts are from Anthropic's documentation as of `TABLE_DATE`. `None` means not confirmed.
"""

from typing import NamedTuple

from migrate.text.patterns import compile_lazily

TABLE_DATE = "2027-01-02"
DEFAULT_MODEL = "claude-sonnet-5-6"

# Multipliers of a price. The first three apply to the price of input tokens.
CACHE_WRITE_FACTOR = 1.25
HOUR_CACHE_WRITE_FACTOR = 2.0
DEFAULT_CACHE_READ_FACTOR = 0.1
BATCH_FACTOR = 0.5
REGIONAL_FACTOR = 1.1
FAST_MODE_FACTOR = 2.0


class Prices(NamedTuple):
    """List prices, in US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    long_prompt_tokens: int | None = None
    """Above this many input tokens, every price is multiplied by `long_prompt_factor`."""
    long_prompt_factor: float = 1.0


class StrictLimits(NamedTuple):
    """Upper bounds on the totals over all strict tools of one request."""

    tools: int = 20
    optional_parameters: int = 24
    union_parameters: int = 16


class Model(NamedTuple):
    """One model. The defaults claim no restriction, which suits a retired model."""

    name: str
    """The id without a date, a region or a version, such as `claude-haiku-4-5`."""
    prices: Prices | None = None
    retired_on: str | None = None
    """The day of its retirement, which may be later than `TABLE_DATE`."""
    accepts_prefill: bool = True
    accepts_forced_choice: bool = True
    accepts_sampling: bool = True
    """Under API version 2023-06-01. Version 2026-10-21 refuses sampling on every model."""
    thinking_types: frozenset[str] | None = None
    """The values of `thinking.type` that it accepts."""
    thinks_by_default: bool = False
    top_effort_needs_thinking: bool = False
    """Whether it refuses an effort above `high` when thinking is turned off."""
    accepts_system_messages: bool | None = None
    accepts_running_results: bool | None = None
    strict_limits: StrictLimits | None = None
    """A model with these limits also refuses `"$ref": "#"` in a strict schema."""
    refuses_foreign_keywords: bool = False
    """Whether a strict schema must keep to JSON Schema's own keywords."""
    output_tokens: int | None = None
    bedrock_suffix: str = ""
    """What follows `name` in Bedrock's id of the model."""

    @property
    def is_retired(self) -> bool:
        return self.retired_on is not None and self.retired_on <= TABLE_DATE


_ALWAYS_ON = frozenset({"adaptive"})
_ADAPTIVE = frozenset({"adaptive", "disabled"})
_BUDGETED = frozenset({"enabled", "disabled"})

# Each generation is described by how it differs from the one before.
_V4_5 = Model(
    "",
    thinking_types=_BUDGETED,
    accepts_system_messages=False,
    accepts_running_results=False,
    strict_limits=StrictLimits(),
    output_tokens=64_000,
)
_V4_6 = _V4_5._replace(
    accepts_prefill=False, thinking_types=_ADAPTIVE | _BUDGETED, output_tokens=128_000
)
_V4_7 = _V4_6._replace(accepts_sampling=False, thinking_types=_ADAPTIVE)
_V4_8 = _V4_7._replace(accepts_system_messages=True, accepts_running_results=True)
_V5 = _V4_8._replace(thinks_by_default=True)
_V5_5 = _V5._replace(accepts_forced_choice=False, thinking_types=_ALWAYS_ON)
_V5_6 = _V5_5._replace(accepts_system_messages=None, strict_limits=None)
_V5_6_STRICT = _V5_6._replace(refuses_foreign_keywords=True)

_AVAILABLE = (
    _V5_6_STRICT._replace(name="claude-sonnet-5-6", prices=Prices(2, 10, 0.1)),
    _V5_6_STRICT._replace(name="claude-opus-5-6", prices=Prices(4, 20, 0.2)),
    _V5_6._replace(name="claude-fable-5-2", prices=Prices(8, 40, 0.2)),
    _V5_6._replace(name="claude-mythos-5-2", prices=Prices(8, 40, 0.2)),
    _V5._replace(
        name="claude-haiku-5-5",
        prices=Prices(0.1, 0.5, 0.01, long_prompt_tokens=100_000, long_prompt_factor=5),
        top_effort_needs_thinking=True,
    ),
    _V5_5._replace(
        name="claude-sonnet-5-5",
        prices=Prices(2, 10, 0.1),
        thinking_types=frozenset({"adaptive", "between_tools"}),
        top_effort_needs_thinking=True,
    ),
    _V5_5._replace(name="claude-opus-5-5", prices=Prices(4, 20, 0.2)),
    _V5_5._replace(name="claude-fable-5-1", prices=Prices(10, 50, 0.25)),
    _V5_5._replace(name="claude-mythos-5-1", prices=Prices(10, 50, 0.25)),
    _V5._replace(name="claude-fable-5", prices=Prices(10, 50, 1), thinking_types=_ALWAYS_ON),
    _V5._replace(name="claude-mythos-5", prices=Prices(10, 50, 1), thinking_types=_ALWAYS_ON),
    _V5._replace(name="claude-opus-5", prices=Prices(5, 25, 0.5), top_effort_needs_thinking=True),
    _V5._replace(name="claude-sonnet-5", prices=Prices(2, 10, 0.2), accepts_system_messages=None),
    _V4_8._replace(name="claude-opus-4-8", prices=Prices(5, 25, 0.5)),
    _V4_7._replace(name="claude-opus-4-7", prices=Prices(5, 25, 0.5)),
    _V4_6._replace(name="claude-opus-4-6", prices=Prices(5, 25, 0.5), bedrock_suffix="-v1"),
    _V4_6._replace(name="claude-sonnet-4-6", prices=Prices(3, 15, 0.3)),
    _V4_5._replace(
        name="claude-haiku-4-5", prices=Prices(1, 5, 0.1), bedrock_suffix="-20251001-v1:0"
    ),
    _V4_5._replace(
        name="claude-opus-4-5",
        prices=Prices(5, 25, 0.5),
        retired_on="2027-01-22",
        bedrock_suffix="-20251101-v1:0",
    ),
)
# The clouds keep their own dates, and may still serve these.
_RETIRED = (
    Model("claude-instant", retired_on="2024-11-06"),
    Model("claude-1", retired_on="2024-11-06"),
    Model("claude-2", retired_on="2025-07-21"),
    Model("claude-3-sonnet", retired_on="2025-07-21", bedrock_suffix="-20240229-v1:0"),
    Model("claude-3-5-sonnet", retired_on="2025-10-28", bedrock_suffix="-20241022-v2:0"),
    Model("claude-3-opus", retired_on="2026-01-05", bedrock_suffix="-20240229-v1:0"),
    Model("claude-3-7-sonnet", retired_on="2026-02-19", bedrock_suffix="-20250219-v1:0"),
    Model("claude-3-5-haiku", retired_on="2026-02-19", bedrock_suffix="-20241022-v1:0"),
    Model("claude-3-haiku", retired_on="2026-04-20", bedrock_suffix="-20240307-v1:0"),
    Model("claude-sonnet-4", retired_on="2026-06-15", bedrock_suffix="-20250514-v1:0"),
    Model("claude-opus-4", retired_on="2026-06-15", bedrock_suffix="-20250514-v1:0"),
    Model("claude-opus-4-1", retired_on="2026-08-05", bedrock_suffix="-20250805-v1:0"),
    Model("claude-sonnet-4-5", retired_on="2026-11-30", bedrock_suffix="-20250929-v1:0"),
)
MODELS = {model.name: model for model in (*_AVAILABLE, *_RETIRED)}

# A minor version has one or two digits, which tells it from the date that may follow.
_NAME = compile_lazily(
    r"(?<![a-z0-9])claude-(?:"
    r"(?P<early>instant|v?[12])(?![a-z0-9])"
    r"|(?P<leading_version>\d(?:[-.]\d)?)-(?P<trailing_family>[a-z]+)"
    r"|(?P<family>[a-z]+)-(?P<version>\d+(?:[-.]\d\d?(?!\d))?))"
)


def find_model(model_id: object) -> Model | None:
    """Return the model for an API, Bedrock, Vertex or gateway `model_id`, or `None`.

    The family and the version may be in either order, as in the alias `claude-4-opus-20250514`.
    """
    match = _NAME.search(model_id.lower()) if isinstance(model_id, str) else None
    if match is None:
        return None
    if match["early"]:
        return MODELS.get(f"claude-{match['early'].removeprefix('v')}")
    family = match["family"] or match["trailing_family"]
    version = (match["version"] or match["leading_version"]).replace(".", "-").removesuffix("-0")
    return MODELS.get(f"claude-{family}-{version}") or MODELS.get(f"claude-{version}-{family}")


def is_cloud_id(model_id: str) -> bool:
    """Return whether `model_id` is spelled as Bedrock or Vertex spells it."""
    return "anthropic." in model_id or "@" in model_id
