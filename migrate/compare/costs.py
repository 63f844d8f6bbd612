"""Token counts, the cost of a response, and upper bounds on the cost of a request."""

import json
from typing import NamedTuple

from migrate.compare.errors import UnboundedCostError
from migrate.compare.media import extract_media
from migrate.compare.records import Manifest
from migrate.model import JsonObject
from migrate.native import models

# The API adds input tokens, such as the system prompt for native tools.
_OVERHEAD_TOKEN_COUNT = 1_000
_DOLLARS_PER_SEARCH = 0.01
_GLOBAL_GEOGRAPHIES = (None, "", "global", "not_available")
_encode_compactly = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class TokenCounts(NamedTuple):
    """The token counts of a response. `cache_write` includes `hour_cache_write`."""

    uncached: int
    cache_write: int
    hour_cache_write: int
    cache_read: int
    output: int

    @property
    def input(self) -> int:
        return self.uncached + self.cache_write + self.cache_read


def _get_object(parent: JsonObject, key: str) -> JsonObject:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def has_usage(response: JsonObject) -> bool:
    """Return whether `response` has valid input and output token counts."""
    counts = [_get_object(response, "usage").get(key) for key in ("input_tokens", "output_tokens")]
    tokens = parse_token_counts(response)
    return counts == [tokens.uncached, tokens.output] and min(tokens) >= 0


def parse_token_counts(response: JsonObject) -> TokenCounts:
    """Return the token counts of `response`: 0 if absent, and all 0 if one is not a number."""
    try:
        get_count = response["usage"].get
        cache_write = int(get_count("cache_creation_input_tokens") or 0)
        by_duration = (cache_write and get_count("cache_creation")) or {}
        return TokenCounts(
            int(get_count("input_tokens") or 0),
            cache_write,
            int(by_duration.get("ephemeral_1h_input_tokens") or 0),
            int(get_count("cache_read_input_tokens") or 0),
            int(get_count("output_tokens") or 0),
        )
    except KeyError, AttributeError, TypeError, ValueError, OverflowError:
        return TokenCounts(0, 0, 0, 0, 0)


class Price(NamedTuple):
    """The price of one mode's requests. `source` names the origin of `rates`."""

    rates: models.Prices
    source: str
    is_regional: bool
    is_fast: bool

    def compute_reply_cost(self, response: JsonObject, *, batched: bool) -> float:
        usage = _get_object(response, "usage")
        is_regional = self.is_regional or usage.get("inference_geo") not in _GLOBAL_GEOGRAPHIES
        is_fast = usage["speed"] == "fast" if usage.get("speed") else self.is_fast
        price = Price(self.rates, self.source, is_regional, is_fast)
        cost = price.compute_token_cost(parse_token_counts(response), batched=batched)
        search_count = _get_object(usage, "server_tool_use").get("web_search_requests")
        return cost + search_count * _DOLLARS_PER_SEARCH if isinstance(search_count, int) else cost

    def compute_token_cost(self, tokens: TokenCounts, *, batched: bool) -> float:
        rates = self.rates
        weighted_input = (
            tokens.uncached
            + (tokens.cache_write - tokens.hour_cache_write) * models.CACHE_WRITE_FACTOR
            + tokens.hour_cache_write * models.HOUR_CACHE_WRITE_FACTOR
        )
        input_cost = weighted_input * rates.input + tokens.cache_read * rates.cache_read
        cost = input_cost + tokens.output * rates.output
        if rates.long_prompt_tokens and tokens.input > rates.long_prompt_tokens:
            cost *= rates.long_prompt_factor
        cost *= models.REGIONAL_FACTOR if self.is_regional else 1
        cost *= models.FAST_MODE_FACTOR if self.is_fast else 1
        return cost * (models.BATCH_FACTOR if batched else 1) / 1e6

    def compute_max_cost(self, request: JsonObject, *, batched: bool) -> float:
        """Return an upper bound on the cost of `request`. Raises `UnboundedCostError`."""
        return self.compute_bound(measure_input(request), request["max_tokens"], batched=batched)

    def compute_bound(self, measured: MeasuredInput, max_tokens: int, *, batched: bool) -> float:
        """Return an upper bound on the cost of the `measured` input and `max_tokens` of output."""
        text, media_tokens = measured
        # No token is shorter than a byte.
        total = len(text.encode("utf-8", "surrogatepass")) + media_tokens + _OVERHEAD_TOKEN_COUNT
        cached = total if '"cache_control":' in text else 0
        hour_cached = cached if '"ttl":"1h"' in text else 0
        tokens = TokenCounts(total - cached, cached, hour_cached, 0, max_tokens)
        return self.compute_token_cost(tokens, batched=batched)


class MeasuredInput(NamedTuple):
    """Input as JSON `text` without media data, and an upper bound on the media's tokens."""

    text: str
    media_tokens: int


def measure_input(
    request: JsonObject, cache: dict[int, MeasuredInput] | None = None
) -> MeasuredInput:
    """Measure `request`. `cache` is keyed by `id(message)`, so its messages must stay alive.

    Raises `UnboundedCostError` if the service adds input of unknown size.
    """
    tools = request.get("tools", ())
    if request.get("mcp_servers") or any("input_schema" not in tool for tool in tools):
        raise UnboundedCostError("a tool that the service runs or defines")
    cache = {} if cache is None else cache
    parts = []
    for message in request["messages"]:
        if (part := cache.get(id(message))) is None:
            content, media_tokens = extract_media(message)
            part = cache[id(message)] = MeasuredInput(_encode_compactly(content), media_tokens)
        parts.append(part)
    text = _encode_compactly(request | {"messages": []}) + ",".join(part.text for part in parts)
    return MeasuredInput(text, sum(part.media_tokens for part in parts))


def find_price(request: JsonObject, manifest: Manifest) -> Price | None:
    """Return the price of `request` from the prices in `manifest`, or else the list price."""
    model = str(request.get("model", manifest["model"]))
    is_regional = request.get("inference_geo") not in _GLOBAL_GEOGRAPHIES
    is_fast = request.get("speed") == "fast"
    model_info, prices = models.find_model(model), manifest["prices"]
    if custom := prices.get(model) or prices.get(model_info.name if model_info else ""):
        cache_read = custom.get("cache_read", custom["input"] * models.DEFAULT_CACHE_READ_FACTOR)
        rates = models.Prices(custom["input"], custom["output"], cache_read)
        return Price(rates, "your prices", is_regional, is_fast)
    if not model_info or not model_info.prices:
        return None
    # On Bedrock, every model id without the `global.` prefix is regional.
    is_regional |= manifest["regional"] or ("anthropic." in model and "global." not in model)
    return Price(model_info.prices, f"list prices of {models.TABLE_DATE}", is_regional, is_fast)


def format_dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:.4f}"
