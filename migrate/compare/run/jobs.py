"""Selection of the runs that a plan still needs, given the stored runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from operator import itemgetter

from migrate.compare.expectation import UserCheck
from migrate.compare.records import (
    MODES,
    CallRecord,
    Mode,
    Run,
    format_retest_id,
    format_run_id,
    is_complete,
)
from migrate.compare.run.plan import RunPlan
from migrate.compare.run.tool_loop import Job, format_step_limit_detail
from migrate.compare.run.tools import ToolExecutor
from migrate.compare.scoring import LEAKED_CALL, OUT_OF_STEPS
from migrate.compare.suite.cases import Case
from migrate.compare.user_code import UserCode

# The unfinished jobs of one legacy and one native run of a case.
type JobPair = list[Job]
# A planned pair: its case index, each mode's run id, and its sequence number.
type _Slot = tuple[int, dict[Mode, str], int]


class JobScheduler:
    """The source of a plan's pending jobs. `reopened_runs` were invalidated by a suite change."""

    def __init__(self, plan: RunPlan) -> None:
        self._plan, self.runs = plan, plan.stored_runs
        self.code = UserCode(plan.suite.directory)
        self.reopened_runs: list[Run] = []
        self._checks: dict[str, list[UserCheck]] = defaultdict(list)
        self.answered_modes: set[Mode] = set()
        cases_by_key: dict[str, tuple[Case, Mode]] = {}
        for case, record in zip(plan.cases, plan.manifest["cases"], strict=True):
            for mode, key in record["keys"].items():
                cases_by_key[key] = case, mode
                self._checks[key] += filter(None, [case.expectation.check])
        for run in self.runs.values():
            if (key := run["id"].partition("-")[0]) in cases_by_key and run["steps"]:
                self._reopen_if_stale(run, *cases_by_key[key])

    def create_executor(self, case: Case) -> ToolExecutor:
        return ToolExecutor(case.responses, self.code, self._plan.suite.options.tool_timeout)

    def _reopen_if_stale(self, run: Run, case: Case, mode: Mode) -> None:
        self.answered_modes.add(mode)
        executor, max_steps = self.create_executor(case), self._plan.suite.options.max_steps
        if _drop_changed_steps(run, executor) or _is_affected_by_limit(run, max_steps):
            run["status"], run["detail"] = "unfinished", ""
            self.reopened_runs.append(run)

    def list_pending_pairs(self) -> list[JobPair]:
        """Return the unfinished pairs of all repeats: started ones first, the rest shuffled."""
        records, order = self._plan.manifest["cases"], self._plan.list_shuffled_indexes()
        slots = [
            (
                index,
                {mode: format_run_id(records[index], mode, repeat) for mode in MODES},
                position + repeat,
            )
            for repeat in range(self._plan.manifest["repeats"])
            for position, index in enumerate(order)
        ]
        pairs = self._iter_pairs(slots)
        return [pair for _, pair in sorted(pairs, key=itemgetter(0), reverse=True)]

    def list_retest_pairs(self, retest_numbers: Mapping[int, range]) -> list[JobPair]:
        """Return the unfinished retest pairs. `retest_numbers` is keyed by case index."""
        records = self._plan.manifest["cases"]
        slots = [
            (
                index,
                {mode: format_retest_id(records[index], mode, number) for mode in MODES},
                number,
            )
            for index, numbers in retest_numbers.items()
            for number in numbers
        ]
        return [pair for _, pair in self._iter_pairs(slots)]

    def _iter_pairs(self, slots: list[_Slot]) -> Iterator[tuple[bool, JobPair]]:
        """Yield whether each of `slots` has started, and its unfinished jobs, each only once."""
        scheduled_ids: set[str] = set()
        for index, ids, sequence_number in slots:
            case, record, pair = self._plan.cases[index], self._plan.manifest["cases"][index], []
            # Alternating the order cancels any drift over time between the modes.
            modes = MODES[::-1] if sequence_number % 2 else MODES
            for mode, other in (modes, modes[::-1]):
                run_id, other_run = ids[mode], self.runs.get(ids[other])
                new_run = Run(id=run_id, status="unfinished", detail="", steps=[])
                run, checks = self.runs.get(run_id, new_run), self._checks[record["keys"][mode]]
                job = Job(case, mode, record["requests"][mode], run, checks)
                if run_id not in scheduled_ids and not self._is_finished(job, other_run):
                    scheduled_ids.add(run_id)
                    pair.append(job)
            if pair:
                yield not self.runs.keys().isdisjoint(ids.values()), pair

    def _is_finished(self, job: Job, other: Run | None) -> bool:
        run = job.run
        if run["status"] == "rejected":
            return other is not None and is_complete(other) and job.mode in self.answered_modes
        is_checked = all(check.code in run.get("checks", {}) for check in job.checks)
        return run["status"] == "failed" or (run["status"] == "finished" and is_checked)


def _drop_changed_steps(run: Run, executor: ToolExecutor) -> bool:
    """Truncate `run` after the first call whose response has changed. Return whether it did."""
    previous_calls: list[CallRecord] = []
    for index, step in enumerate(run["steps"]):
        if LEAKED_CALL in step["malformed"]:  # Its calls were never executed.
            break
        for call in (call for call in step["calls"] if call["valid"]):
            if not executor.is_output_current(call, previous_calls):
                run["steps"] = [*run["steps"][:index], {**step, "calls": [], "sent": None}]
                run["revision"], run["checks"] = run.get("revision", 0) + 1, {}
                return True
            previous_calls.append(call)
    return False


def _is_affected_by_limit(run: Run, max_steps: int) -> bool:
    """Return whether `run` would end at a different step under `max_steps`."""
    if run["detail"].startswith(OUT_OF_STEPS):
        return run["detail"] != format_step_limit_detail(max_steps)
    return max(Counter(step["turn"] for step in run["steps"]).values()) > max_steps
