"""Aggregation of each mode's results, tokens, cost and time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from migrate.compare.analysis import CaseResult, Comparison
from migrate.compare.costs import Price, find_price, parse_token_counts
from migrate.compare.decision import Tally, sum_tallies
from migrate.compare.records import Mode, Run, Step
from migrate.compare.statistics import Interval, compute_wilson_interval


class ModeTotals(NamedTuple):
    """One mode's totals, whose field names are keys of the JSON report.

    Each of `runs` is in `passed`, `failed`, `unscored` or `errors`. The tokens, `cost` and
    `seconds` include the `fresh_runs`.
    """

    runs: int
    passed: int
    failed: int
    unscored: int
    errors: int
    missing: int
    pass_rate: float | None
    interval: Interval | None
    self_disagreement: float | None
    malformed_calls: int
    mean_steps: float | None
    input_tokens: int
    output_tokens: int
    cost: float | None
    median_seconds: float | None
    seconds: float | None
    fresh_runs: int
    model: str


def compute_mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return sum(present) / len(present) if present else None


def list_prices(comparison: Comparison, mode: Mode) -> list[Price | None]:
    """Return the price of each case in `mode`. Prices differ only between the lines of a log."""
    cache: dict[str, Price | None] = {}
    prices = []
    for case in comparison.cases:
        request = case.record["requests"][mode]
        key = f"{request.get('speed')} {request.get('inference_geo')}"
        if key not in cache:
            cache[key] = find_price(request, comparison.manifest)
        prices.append(cache[key])
    return prices


def compute_totals(comparison: Comparison, mode: Mode) -> ModeTotals:
    cases = comparison.cases
    attempts = [attempt for case in cases for attempt in case.repeats[mode]]
    results = Counter(attempt.score.result for attempt in attempts)
    complete = [run for _, run, score, _ in attempts if run and score.is_complete]
    rates = _compute_conversation_rates(comparison, mode)
    pass_rate = compute_mean(rates)
    durations = [time for run in complete if (time := _sum_seconds(run)) is not None]
    retests = [attempt for case in cases for attempt in case.retests[mode] if attempt.run]
    prices = list_prices(comparison, mode)
    tokens, cost, seconds = [], 0.0, 0.0
    for step, price in _iter_priced_steps(cases, prices, mode):
        tokens.append(parse_token_counts(step["response"]))
        seconds += step["seconds"] or 0
        if price:
            cost += price.compute_reply_cost(step["response"], batched=step["seconds"] is None)
    return ModeTotals(
        runs=len(attempts) - results["missing"],
        passed=results["passed"],
        failed=results["failed"],
        unscored=results["unscored"],
        errors=results["error"],
        missing=results["missing"],
        pass_rate=pass_rate,
        interval=None if pass_rate is None else compute_wilson_interval(pass_rate, len(rates)),
        self_disagreement=compute_mean(case.compute_self_disagreement(mode) for case in cases),
        malformed_calls=sum(len(step["malformed"]) for run in complete for step in run["steps"]),
        mean_steps=compute_mean([len(run["steps"]) for run in complete]),
        input_tokens=sum(counts.input for counts in tokens),
        output_tokens=sum(counts.output for counts in tokens),
        cost=cost if all(prices) else None,
        median_seconds=median(durations) if durations else None,
        seconds=seconds or None,
        fresh_runs=len(retests),
        model=cases[0].record["requests"][mode].get("model", "") if cases else "",
    )


def _compute_conversation_rates(comparison: Comparison, mode: Mode) -> list[float]:
    tallies: dict[str, list[Tally]] = {}
    for case in comparison.cases:
        if (tally := case.get_tally(mode)).runs:
            tallies.setdefault(case.evidence.conversation, []).append(tally)
    return [passed / runs for passed, runs in map(sum_tallies, tallies.values())]


def _sum_seconds(run: Run) -> float | None:
    """Return the duration of `run`, or `None` if a step was batched and so not timed."""
    seconds = 0.0
    for step in run["steps"]:
        if step["seconds"] is None:
            return None
        seconds += step["seconds"]
    return seconds


def _iter_priced_steps(
    cases: Sequence[CaseResult], prices: list[Price | None], mode: Mode
) -> Iterator[tuple[Step, Price | None]]:
    seen_keys = set()
    for case, price in zip(cases, prices, strict=True):
        if (key := case.record["keys"][mode]) not in seen_keys:  # Cases may share their runs.
            seen_keys.add(key)
            yield from (
                (step, price) for run in case.list_started_runs(mode) for step in run["steps"]
            )
