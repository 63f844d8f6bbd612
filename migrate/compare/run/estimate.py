"""The estimate of a command's request count and cost."""

from collections.abc import Sequence

from migrate.compare.costs import (
    MeasuredInput,
    TokenCounts,
    find_price,
    format_dollars,
    measure_input,
)
from migrate.compare.errors import UnboundedCostError
from migrate.compare.records import is_complete
from migrate.compare.run.jobs import JobPair
from migrate.compare.run.plan import RunPlan
from migrate.compare.run.tool_loop import Job
from migrate.compare.statistics import Interval
from migrate.findings import format_count
from migrate.model import JsonObject

# The lower bound assumes English text, and responses with one short call each.
_BYTES_PER_TOKEN = 4
_SHORT_REPLY_TOKENS = 50


def format_estimate(plan: RunPlan, pairs: Sequence[JobPair], *, batched: bool) -> str:
    jobs = [job for pair in pairs for job in pair if not is_complete(job.run)]
    if not jobs:
        return "Each planned run is stored already."
    request_count = sum(job.case.estimate_steps(job.run) for job in jobs)
    max_count = sum(_count_max_steps(job, plan) for job in jobs)
    requests = format_count(max_count, "request")
    if max_count > request_count:
        requests = f"about {format_count(request_count, 'request')} (at most {max_count:,})"
    distinct = {id(job.request): job.request for job in jobs}
    cache: dict[int, MeasuredInput] = {}  # The steps of a log share their earlier messages.
    ranges = {
        key: _estimate_range(body, plan, cache, batched=batched) for key, body in distinct.items()
    }
    costs = [
        (bounds[0] * job.case.estimate_steps(job.run), bounds[1] * job.case.estimate_steps(job.run))
        for job in jobs
        if (bounds := ranges[id(job.request)])
    ]
    runs, price = f"{format_count(len(jobs), 'run')} to make", "at a price that is not known"
    if len(costs) == len(jobs):
        low, high = (format_dollars(sum(column)) for column in zip(*costs, strict=True))
        price = f"for {low} to {high} (if each reply reaches max_tokens)"
    return f"{runs}: {requests}, {price}. Confirming a regression costs extra."


def _count_max_steps(job: Job, plan: RunPlan) -> int:
    if job.case.expectation.is_step:
        return 1
    return len(job.case.turns) * plan.suite.options.max_steps - len(job.run["steps"])


def _estimate_range(
    request: JsonObject, plan: RunPlan, cache: dict[int, MeasuredInput], *, batched: bool
) -> Interval | None:
    if (price := find_price(request, plan.manifest)) is None:
        return None
    try:
        measured = measure_input(request, cache)
    except UnboundedCostError:
        return None
    output_tokens = min(_SHORT_REPLY_TOKENS, request["max_tokens"])
    min_tokens = TokenCounts(len(measured.text) // _BYTES_PER_TOKEN, 0, 0, 0, output_tokens)
    low = price.compute_token_cost(min_tokens, batched=batched)
    return low, price.compute_bound(measured, request["max_tokens"], batched=batched)
