"""Execution of a plan's pending runs, followed by the retests of its suspects."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from migrate.compare.analysis import CaseResult
from migrate.compare.decision import plan_retests
from migrate.compare.errors import CompareError, HaltedError, RejectedError, ServiceError
from migrate.compare.records import Mode
from migrate.compare.run.batches import BatchClient, BatchResults
from migrate.compare.run.cost_limiter import CostLimiter
from migrate.compare.run.endpoint import Endpoint, Limits
from migrate.compare.run.jobs import JobPair, JobScheduler
from migrate.compare.run.plan import RunPlan
from migrate.compare.run.service import (
    MessagesClient,
    Notifier,
    TimedResponse,
    build_body,
    may_have_been_billed,
    validate_message,
)
from migrate.compare.run.tool_loop import Job, ToolLoop
from migrate.compare.run_directory import RunDirectory, RunWriter, redact_secrets
from migrate.files.credentials import find_credentials, select_searchable
from migrate.model import JsonObject

_MAX_CONSECUTIVE_ERRORS = 20
_MAX_INITIAL_REJECTIONS = 10


class Observer(NamedTuple):
    """Progress callbacks: `notify` receives messages, and `advance` counts of ended runs."""

    notify: Notifier
    advance: Callable[[int], None]


class Runner:
    def __init__(
        self,
        plan: RunPlan,
        scheduler: JobScheduler,
        directory: RunDirectory,
        endpoint: Endpoint,
        limits: Limits,
        observer: Observer,
    ) -> None:
        self._plan, self._scheduler = plan, scheduler
        self._limits, self._observer = limits, observer
        self._limiter = None
        if limits.max_cost is not None:
            self._limiter = CostLimiter(plan.manifest, limits.max_cost, batched=limits.batch)
        requests = (body for case in plan.manifest["cases"] for body in case["requests"].values())
        credentials = {value for request in requests for value in find_credentials(request)}
        self._service = MessagesClient(endpoint, observer.notify, credentials)
        self._batches = BatchClient(self._service, directory.batch_journal, observer.notify)
        self.secrets = [*self._service.secrets, *select_searchable(credentials)]
        self.writer = RunWriter(directory, plan.manifest, self.secrets)
        self.has_sent_request = False
        self._stop_error: HaltedError | CompareError | None = None
        self._consecutive_error_count = 0
        self._rejection_counts: Counter[Mode] = Counter()
        self._batch_failure_counts: Counter[str] = Counter()

    def run(self, pairs: Sequence[JobPair]) -> str | None:
        """Run `pairs` and the retests. Return the reason for stopping early, or `None`."""
        for run in self._scheduler.reopened_runs:
            self.writer.save(run, 0)
        try:
            asyncio.run(self._run_all(pairs))
        except CompareError as error:
            raise CompareError(redact_secrets(str(error), self.secrets)) from None
        except HaltedError as halt:
            return str(halt)
        except ServiceError as error:
            return redact_secrets(f"The service failed: {error}.", self.secrets)
        return None

    async def _run_all(self, pairs: Sequence[JobPair]) -> None:
        async with self._service.client:
            await self._run_pairs(pairs)
            await self._retest_suspects()

    async def _retest_suspects(self) -> None:
        manifest = self._plan.manifest

        def score_case(index: int) -> CaseResult:
            return CaseResult(manifest["cases"][index], self._scheduler.runs, manifest["repeats"])

        evidence = [score_case(index).evidence for index in range(len(manifest["cases"]))]
        blocked_indexes: set[int] = set()
        if suspect_count := len(plan_retests(evidence)):
            self._observer.notify(
                f"Running {suspect_count:,} of the cases again, to tell a regression from chance."
            )
        while retest_counts := plan_retests(evidence, blocked_indexes):
            numbers = {
                index: range(len(evidence[index].retests), len(evidence[index].retests) + count)
                for index, count in retest_counts.items()
            }
            await self._run_pairs(self._scheduler.list_retest_pairs(numbers))
            for index, case_numbers in numbers.items():
                evidence[index] = score_case(index).evidence
                if len(evidence[index].retests) < case_numbers.stop:
                    blocked_indexes.add(index)  # One of its retests ended in a service error.

    def _create_loop(self, job: Job) -> ToolLoop:
        executor = self._scheduler.create_executor(job.case)
        return ToolLoop(job, executor, self._plan.suite.options.max_steps, self.writer)

    def _halt(self, reason: str) -> None:
        self._stop_error = self._stop_error or HaltedError(reason)

    async def _run_pairs(self, pairs: Sequence[JobPair]) -> None:
        self._scheduler.runs.update((job.run["id"], job.run) for pair in pairs for job in pair)
        loops: Iterable[list[ToolLoop]] = (list(map(self._create_loop, pair)) for pair in pairs)
        if self._batches.has_pending:
            loops = list(loops)
            await self._recover_batches([loop for pair in loops for loop in pair])
        if self._stop_error is None:
            await (self._run_in_batches if self._limits.batch else self._run_concurrently)(loops)
        if self._stop_error:
            raise self._stop_error

    async def _recover_batches(self, loops: list[ToolLoop]) -> None:
        """Collect the paid results of previous batches for `loops`, even without --batch."""
        while True:
            pending_loops = {loop.request_id: loop for loop in loops if await loop.next_request()}
            if not (results := await self._batches.recover_results(pending_loops.keys())):
                return
            await self._apply_results(pending_loops, results)

    async def _iter_admitted(self, pairs: Iterable[list[ToolLoop]]) -> AsyncIterator[ToolLoop]:
        for pair in pairs:
            try:
                if self._limiter and not self._stop_error:
                    await self._limiter.claim(*await self._limiter.compute_claims(pair))
            except HaltedError as halt:
                self._halt(str(halt))
            if self._stop_error:
                return
            for loop in pair:
                yield loop

    async def _run_concurrently(self, pairs: Iterable[list[ToolLoop]]) -> None:
        queue, lock = self._iter_admitted(pairs), asyncio.Lock()

        async def run_worker() -> None:
            while True:
                async with lock:
                    loop = await anext(queue, None)
                if loop is None:
                    return
                await self._run_loop(loop)

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self._limits.concurrency):
                    workers.create_task(run_worker())
        except ExceptionGroup as group:  # The first error cancels the other workers.
            raise group.exceptions[0] from None

    async def _run_loop(self, loop: ToolLoop) -> None:
        try:
            while request := await loop.next_request():
                if isinstance(self._stop_error, CompareError):
                    break
                send = partial(self._send_request, loop, request)
                self._handle_response(loop, request, *await self._service.call_with_retries(send))
        except ServiceError as error:
            self._handle_error(loop, error)
        except HaltedError as halt:
            self._halt(str(halt))
        self._finish_loop(loop)

    async def _send_request(self, loop: ToolLoop, request: JsonObject) -> TimedResponse:
        self.has_sent_request = True
        if self._limiter is None:
            return await self._service.send_once(request, loop.record_attempt)
        await self._limiter.hold(loop.run["id"], self._limiter.compute_max_cost(request))
        try:
            return await self._service.send_once(request, loop.record_attempt)
        except Exception as error:
            self._limiter.settle(loop.run["id"], None if may_have_been_billed(error) else 0)
            raise

    async def _run_in_batches(self, pairs: Iterable[list[ToolLoop]]) -> None:
        pending_pairs = deque(pairs)
        active: list[ToolLoop] = []
        while not self._stop_error:
            active = [loop for loop in active if await self._advance_loop(loop)]
            while pending_pairs and await self._try_admit(pending_pairs[0]):
                active += [
                    loop for loop in pending_pairs.popleft() if await self._advance_loop(loop)
                ]
            if not active and not pending_pairs:
                return
            requests = await self._reserve_requests(active)
            if self._limiter and not requests:
                raise self._limiter.create_exhausted_error()
            self.has_sent_request = True
            results = await self._batches.send(requests)
            sent = {loop.request_id: loop for loop in active if loop.request_id in requests}
            await self._apply_results(sent, results)
            if requests.keys() - results.keys():
                self._halt("A batch has no result for some requests.")

    async def _advance_loop(self, loop: ToolLoop) -> bool:
        if await loop.next_request():
            return True
        self._finish_loop(loop)
        return False

    async def _try_admit(self, pair: list[ToolLoop]) -> bool:
        limiter = self._limiter
        return limiter is None or limiter.try_claim(*await limiter.compute_claims(pair))

    async def _reserve_requests(self, loops: list[ToolLoop]) -> dict[str, JsonObject]:
        """Return the next requests of `loops` whose cost the budget could hold, by id."""
        limiter = self._limiter
        return {
            loop.request_id: request
            for loop in loops
            if (request := await loop.next_request())
            if not limiter or limiter.try_hold(loop.run["id"], limiter.compute_max_cost(request))
        }

    async def _apply_results(self, loops: dict[str, ToolLoop], results: BatchResults) -> None:
        """Apply `results` to `loops`, successes first, so that a fatal error loses none."""
        is_failed = {key: results[key]["type"] != "succeeded" for key in loops.keys() & results}
        for request_id in sorted(is_failed, key=is_failed.__getitem__):
            loop, result = loops[request_id], results[request_id]
            request = await loop.next_request() or {}
            loop.record_attempt(
                build_body(request), self._service.redact_error(result.get("error"))
            )
            try:
                if is_failed[request_id]:
                    self._handle_batch_failure(request_id, loop, result)
                else:
                    self._handle_response(loop, request, validate_message(result["message"]), None)
                    await loop.next_request()
            except ServiceError as error:
                self._handle_error(loop, error)

    def _handle_batch_failure(self, request_id: str, loop: ToolLoop, result: JsonObject) -> None:
        """Handle the failed `result` of `request_id`. Raises unless it should be retried."""
        if self._limiter:
            self._limiter.settle(loop.run["id"], 0)
        if result["type"] == "canceled":
            self._halt("A batch was cancelled, so nothing more was sent.")
            return
        failure = f"the request {result['type']} in its batch"
        if result["type"] == "errored":
            error_response = self._service.parse_error(result.get("error"))
            error_response.raise_unless_retryable()
            failure = str(error_response)
        self._batch_failure_counts[request_id] += 1
        if self._batch_failure_counts[request_id] > self._service.endpoint.retries:
            raise ServiceError(failure)

    def _handle_response(
        self, loop: ToolLoop, request: JsonObject, response: JsonObject, seconds: float | None
    ) -> None:
        self.writer.begin()
        self._scheduler.answered_modes.add(loop.mode)
        self._consecutive_error_count = 0
        loop.receive(response, seconds)
        if self._limiter and not self._limiter.charge(loop, request, response):
            self._stop_error = CompareError(
                "A reply came with no usage, so its cost is unknown and --max-cost can't be "
                "enforced. Nothing more was sent. Leave the option out to go on."
            )

    def _handle_error(self, loop: ToolLoop, error: ServiceError) -> None:
        if isinstance(error, RejectedError):
            loop.abort("rejected", str(error))
            self._count_rejection(loop.mode, error)
            return
        loop.abort("error", str(error))
        self._consecutive_error_count += 1
        if self._consecutive_error_count >= _MAX_CONSECUTIVE_ERRORS and not self._limits.batch:
            self._halt(f"The service failed {_MAX_CONSECUTIVE_ERRORS} runs in a row.")

    def _count_rejection(self, mode: Mode, error: RejectedError) -> None:
        self._rejection_counts[mode] += 1
        has_answered = mode in self._scheduler.answered_modes
        if self._rejection_counts[mode] >= _MAX_INITIAL_REJECTIONS and not has_answered:
            self._stop_error = CompareError(
                f"The API rejected each of the first {_MAX_INITIAL_REJECTIONS} {mode} requests "
                f"with {error}\nCorrect the prompt or the settings. --dry-run shows the request."
            )

    def _finish_loop(self, loop: ToolLoop) -> None:
        if self._limiter:
            self._limiter.release(loop.run["id"])
        self._observer.advance(1)
