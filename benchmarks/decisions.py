"""How often `compare` comes to each decision, in a seeded simulation through its own code.

No model or server takes part: a run passes with its case's chance in that mode.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.measurement import print_table
from migrate.compare.decision import Criteria, Evidence, Tally, decide, plan_retests

SIZES = (10, 30, 50, 100, 200, 500)
REPEATS = (1, 3, 5)
TRIALS = 300

# Gives the chance of a pass in legacy and in native, for the case with this index.
type Behaviour = Callable[[random.Random, int], tuple[float, float]]


def draw_steady_rates(rng: random.Random, index: int) -> tuple[float, float]:
    return 1, 1


def draw_flaky_rates(rng: random.Random, index: int) -> tuple[float, float]:
    rate = rng.uniform(0.7, 0.95)
    return rate, rate


def draw_rates_with_one_failure(rng: random.Random, index: int) -> tuple[float, float]:
    return draw_flaky_rates(rng, index) if index else (1, 0)


def make_degraded_behaviour(points: int) -> Behaviour:
    def behaviour(rng: random.Random, index: int) -> tuple[float, float]:
        rate, _ = draw_flaky_rates(rng, index)
        return rate, rate - points / 100

    return behaviour


class DecisionRates(NamedTuple):
    """The share of the trials with each decision, and the fresh runs for each planned one."""

    safe: float
    unsafe: float
    extra_runs: float


def simulate(behaviour: Behaviour, cases: int, repeats: int, trials: int = TRIALS) -> DecisionRates:
    rng = random.Random(f"{cases} {repeats}")
    decisions: Counter[str] = Counter()
    fresh_pairs = 0
    for _ in range(trials):
        evidence = _simulate_trial(rng, [behaviour(rng, index) for index in range(cases)], repeats)
        decisions[decide(evidence, Criteria()).decision] += 1
        fresh_pairs += sum(len(case.retests) for case in evidence)
    extra_runs = fresh_pairs / (trials * cases * repeats)
    return DecisionRates(decisions["safe"] / trials, decisions["unsafe"] / trials, extra_runs)


def _simulate_trial(
    rng: random.Random, rates: Sequence[tuple[float, float]], repeats: int
) -> list[Evidence]:
    def draw_tally(rate: float) -> Tally:
        return Tally(sum(rng.random() < rate for _ in range(repeats)), repeats)

    evidence = [
        Evidence(str(n), draw_tally(legacy), draw_tally(native))
        for n, (legacy, native) in enumerate(rates)
    ]
    while pair_counts := plan_retests(evidence):
        for index, count in pair_counts.items():
            legacy, native = rates[index]
            fresh = [rng.random() < legacy and rng.random() >= native for _ in range(count)]
            evidence[index] = evidence[index]._replace(retests=[*evidence[index].retests, *fresh])
    return evidence


def iter_rows(sizes: Sequence[int] = SIZES) -> Iterator[list[str]]:
    def format_row(label: str, repeats: int, shares: list[DecisionRates], field: str) -> list[str]:
        return [label, str(repeats), *(f"{getattr(rates, field):.0%}" for rates in shares)]

    def simulate_sizes(behaviour: Behaviour, repeats: int) -> list[DecisionRates]:
        return [simulate(behaviour, size, repeats) for size in sizes]

    flaky_rates = {repeats: simulate_sizes(draw_flaky_rates, repeats) for repeats in REPEATS}
    yield format_row("Both always pass: safe", 1, simulate_sizes(draw_steady_rates, 1), "safe")
    yield from (format_row("Equally flaky: safe", r, flaky_rates[r], "safe") for r in REPEATS)
    yield from (
        format_row("Equally flaky: unsafe, in error", r, flaky_rates[r], "unsafe") for r in REPEATS
    )
    yield from (
        format_row("Equally flaky: extra runs", r, flaky_rates[r], "extra_runs") for r in REPEATS
    )
    yield from (
        format_row(
            "One case breaks: unsafe", r, simulate_sizes(draw_rates_with_one_failure, r), "unsafe"
        )
        for r in (1, 3)
    )
    yield format_row(
        "10 points worse: safe, in error", 3, simulate_sizes(make_degraded_behaviour(10), 3), "safe"
    )
    yield format_row(
        "20 points worse: unsafe", 3, simulate_sizes(make_degraded_behaviour(20), 3), "unsafe"
    )


def run_benchmark(directory: Path | None = None) -> None:
    heading = ["Truth: decision", "Repeats", *(f"{size} cases" for size in SIZES)]
    print_table(f"Decisions in {TRIALS} simulated comparisons each", heading, iter_rows())


if __name__ == "__main__":
    run_benchmark()
