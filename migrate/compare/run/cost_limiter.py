"""Pricing of requests against a budget, and admission of runs in pairs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from migrate.compare.costs import Price, find_price, has_usage
from migrate.compare.errors import CompareError, UnboundedCostError
from migrate.compare.media import extract_media
from migrate.compare.records import Manifest
from migrate.compare.run.budget import Budget, format_rounded_up
from migrate.compare.run.tool_loop import ToolLoop
from migrate.model import JsonObject


class CostLimiter(Budget):
    """A budget with the prices of `manifest`. Raises `CompareError` for an unbounded cost."""

    def __init__(self, manifest: Manifest, limit: float, *, batched: bool) -> None:
        self._manifest, self._batched = manifest, batched
        super().__init__(limit)
        self._has_started = False
        for case in manifest["cases"]:
            with _require_bound(case["name"]):
                extract_media(case["turns"])
                for request in case["requests"].values():
                    self._require_price(request).compute_max_cost(request, batched=batched)

    def _require_price(self, request: JsonObject) -> Price:
        if price := find_price(request, self._manifest):
            return price
        raise CompareError(
            f"--max-cost needs the price of {request['model']}. Give it with --prices."
        )

    def compute_max_cost(self, request: JsonObject) -> float:
        with _require_bound("a later request"):
            return self._require_price(request).compute_max_cost(request, batched=self._batched)

    async def compute_claims(self, pair: Sequence[ToolLoop]) -> tuple[dict[str, float], float]:
        """Return the claim of each run in `pair`, and the maximum cost of their next requests."""
        claims, initial_cost = {}, 0.0
        for loop in pair:
            if request := await loop.next_request():
                max_cost = self.compute_max_cost(request)
                claims[loop.run["id"]] = max_cost * loop.case.estimate_steps(loop.run)
                initial_cost += max_cost
        if not self._has_started and initial_cost > self.limit:
            raise CompareError(
                f"--max-cost {self.limit:g} is too little to start a pair of runs: each "
                "request counts at the most that it can cost until its reply arrives. The least "
                f"that would do is ${format_rounded_up(initial_cost)}. A lower `max_tokens` in "
                "a suite lowers that."
            )
        self._has_started |= bool(claims)
        return claims, initial_cost

    def charge(self, loop: ToolLoop, request: JsonObject, response: JsonObject) -> bool:
        """Settle the hold for `request`, and return whether `response` reports its usage."""
        cost = self._require_price(request).compute_reply_cost(response, batched=self._batched)
        self.settle(loop.run["id"], cost if has_usage(response) else None)
        return has_usage(response)


@contextmanager
def _require_bound(name: str) -> Iterator[None]:
    """Turn an `UnboundedCostError` into a `CompareError` about the case or request `name`."""
    try:
        yield
    except UnboundedCostError as error:
        raise CompareError(
            f"--max-cost can't bound the cost of {name}, which has {error}. "
            "Leave out the option or the case."
        ) from None
