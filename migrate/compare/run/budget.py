"""Enforcement of the cost limit of one command."""

import asyncio
import math

from migrate.compare.costs import format_dollars
from migrate.compare.errors import HaltedError

# The tolerance for floating-point error, so that an exactly sufficient limit passes.
_EPSILON = 1e-12


class Budget:
    """A cost limit with two kinds of reservation, both keyed by run id.

    A hold is the maximum cost of a request, and lasts until its usage is known. A claim is the
    estimated remaining cost of a run. It only prevents further pairs from starting.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.spent = 0.0
        self._holds: dict[str, float] = {}
        self._claims: dict[str, float] = {}
        self._changed = asyncio.Event()

    def _can_afford(self, amount: float) -> bool:
        return self.spent + amount <= self.limit + _EPSILON

    def try_claim(self, claims: dict[str, float], initial_cost: float) -> bool:
        """Add `claims` if affordable. With no other claim, only `initial_cost` must be."""
        total = sum(self._claims.values()) + sum(claims.values())
        if is_affordable := self._can_afford(total if self._claims else initial_cost):
            self._claims |= claims
        return is_affordable

    async def claim(self, claims: dict[str, float], initial_cost: float) -> None:
        """Wait until `claims` can be added. Raises `HaltedError` if they never can."""
        while not self.try_claim(claims, initial_cost):
            if not self._claims:
                raise self.create_exhausted_error()
            await self._wait_for_change()

    def release(self, run_id: str) -> None:
        self._claims.pop(run_id, None)
        self._changed.set()

    def try_hold(self, run_id: str, max_cost: float) -> bool:
        if is_affordable := self._can_afford(sum(self._holds.values()) + max_cost):
            self._holds[run_id] = max_cost
        return is_affordable

    async def hold(self, run_id: str, max_cost: float) -> None:
        """Wait until `max_cost` can be held for `run_id`. Raises `HaltedError` if it never can."""
        while not self.try_hold(run_id, max_cost):
            if not self._holds:
                raise self.create_exhausted_error()
            await self._wait_for_change()

    def settle(self, run_id: str, cost: float | None) -> None:
        """Replace the hold of `run_id` with `cost`, or spend all of it if `cost` is `None`."""
        reservation = self._holds.pop(run_id, None)
        if reservation is not None:
            self.spent += reservation if cost is None else cost
            self._changed.set()

    def create_exhausted_error(self) -> HaltedError:
        return HaltedError(
            f"Stopped at --max-cost, having spent {format_dollars(self.spent)}: "
            "the next request could cost more than is left."
        )

    async def _wait_for_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()


def format_rounded_up(amount: float) -> str:
    """Format `amount` as a value for --max-cost, rounded up."""
    digits = 2 if amount >= 1 else 4
    return f"{math.ceil(amount * 10**digits - 1e-9) / 10**digits:.{digits}f}"
