"""The summary text and the statistics table common to all report formats."""

from collections.abc import Callable, Iterator, Sized
from functools import cached_property

from migrate.compare.analysis import CaseResult, Comparison
from migrate.compare.costs import format_dollars
from migrate.compare.decision import Reason
from migrate.compare.records import MODES, Mode
from migrate.compare.reports.causes import Cause, group_failures
from migrate.compare.reports.totals import ModeTotals, compute_mean, compute_totals, list_prices
from migrate.compare.scoring import ENDS_AT_CALLS
from migrate.compare.statistics import estimate_sample_size
from migrate.findings import format_count, truncate

TITLES = {"safe": "Safe", "unsafe": "Unsafe", "not-shown": "Inconclusive"}
SUSPECT_LABELS = {"confirmed": "regression", "open": "open suspect", "cleared": "cleared suspect"}
_RESUME_ADVICE = "Run the same `compare` again: it pays only for what is missing."


def format_score(case: CaseResult, mode: Mode) -> str:
    passed, runs = case.get_tally(mode)
    if case.expectation.is_scored:
        return f"{passed}/{runs}"
    return format_count(len(case.behaviors[mode]), "run")


def format_native_failures(case: CaseResult) -> str:
    failures = next(
        (attempt.score.failures for attempt in case.repeats["native"] if attempt.score.failures), ()
    )
    return "; ".join(failure.text for failure in failures)


class Summary:
    """The text of a report. All statements about the difference use the same interval."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self._result = comparison, comparison.result
        self._margin = comparison.manifest["margin"]
        self._points = f"{self._margin * 100:g} points"
        self.title = TITLES[self._result.decision]
        has_steps = any(case.expectation.is_step for case in comparison.cases)
        self.item_noun = "step" if has_steps else "case"
        conversation_count = len({case.evidence.conversation for case in comparison.cases})
        is_grouped = has_steps or len(comparison.cases) > conversation_count
        self._sample_noun = "conversation" if is_grouped else "case"

    @cached_property
    def causes(self) -> list[Cause]:
        return group_failures(self.comparison)

    @cached_property
    def totals(self) -> dict[Mode, ModeTotals]:
        return {mode: compute_totals(self.comparison, mode) for mode in MODES}

    @property
    def headline(self) -> str:
        """The decision, its reasons, and what to do next."""
        return " ".join([f"{self.title}:", *self.reasons, *self.next_steps])

    @property
    def reasons(self) -> list[str]:
        if self._result.decision == "safe":
            regressions = f"no {self.item_noun} regressed"
            return [f"Native is not worse by {self._points} or more, and {regressions}."]
        return [reason for reason, _ in self._explanations]

    @property
    def next_steps(self) -> list[str]:
        if self._result.decision == "safe":
            return ["You can switch."]
        return list(dict.fromkeys(advice for _, advice in self._explanations if advice))

    @property
    def key_findings(self) -> list[str]:
        return [line for line in (self.cost_sentence, self.measurement, *self.warnings) if line]

    @property
    def total_cost(self) -> float | None:
        legacy, native = (totals.cost for totals in self.totals.values())
        return None if legacy is None or native is None else legacy + native

    @property
    def cost_sentence(self) -> str:
        """Each mode's cost in dollars, or in tokens if a price is unknown."""
        legacy, native = self.totals.values()
        if legacy.cost is None or native.cost is None:
            return (
                f"The cost is unknown: legacy used {legacy.input_tokens + legacy.output_tokens:,} "
                f"tokens, and native {native.input_tokens + native.output_tokens:,}."
            )
        sentence = (
            f"The runs cost {format_dollars(legacy.cost + native.cost)}: "
            f"legacy {format_dollars(legacy.cost)}, and native {format_dollars(native.cost)}"
        )
        # With runs missing, the two sums are over different cases.
        is_comparable = legacy.cost > 0 and not self.comparison.missing_run_count
        if percent := is_comparable and round(100 * (native.cost / legacy.cost - 1)):
            sentence += f" ({abs(percent):,}% {'more' if percent > 0 else 'less'})"
        return f"{sentence}."

    @property
    def worse_heading(self) -> str:
        return f"{self._format_items(self.comparison.worse_cases)} got worse"

    def _format_items(self, items: Sized) -> str:
        return format_count(len(items), self.item_noun)

    @cached_property
    def _explanations(self) -> list[tuple[str, str]]:
        explainers = {
            Reason.FORBIDDEN_CALL: self._explain_forbidden_calls,
            Reason.WORSE: self._explain_worse,
            Reason.REGRESSION: self._explain_regressions,
            Reason.NOTHING_SCORED: self._explain_nothing_scored,
            Reason.LEGACY_FAILS: self._explain_legacy_failures,
            Reason.LEGACY_FAILS_CALLS: self._explain_legacy_failures,
            Reason.UNTESTED_TOOLS: self._explain_untested_tools,
            Reason.RUNS_MISSING: self._explain_missing_runs,
            Reason.OPEN_SUSPECTS: self._explain_open_suspects,
            Reason.TOO_FEW_CASES: self._explain_small_sample,
        }
        return [explainers[reason]() for reason in self._result.reasons]

    @property
    def _top_cause_advice(self) -> str:
        if not self.causes or not self.causes[0].run_counts["native"]:
            return "Don't switch yet."
        top_cause = truncate(self.causes[0].description, 120)
        return f"Don't switch yet. Start with the native runs that {top_cause}."

    def _explain_forbidden_calls(self) -> tuple[str, str]:
        tools = dict.fromkeys(failure.subjects[0] for _, failure in self.comparison.forbidden_calls)
        calls = format_count(len(self.comparison.forbidden_calls), "forbidden call")
        return f"Native made {calls}, of {', '.join(tools)}.", self._top_cause_advice

    def _explain_worse(self) -> tuple[str, str]:
        return f"Native is worse by more than {self._points}.", self._top_cause_advice

    def _explain_regressions(self) -> tuple[str, str]:
        cases = self._format_items(self.comparison.list_suspects("confirmed"))
        return f"{cases} regressed, as fresh runs confirmed.", self._top_cause_advice

    def _explain_nothing_scored(self) -> tuple[str, str]:
        compared = [case for case in self.comparison.cases if case.disagreement is not None]
        agreeing_count = sum(
            len({calls for runs in case.behaviors.values() for calls, _ in runs}) == 1
            for case in compared
        )
        agreement = f"{agreeing_count:,} of {self._format_items(compared)}"
        reason = f"Nothing was scored. The modes made the same calls in {agreement}."
        return reason, "For a decision, give the cases an `expect`, or compare a log."

    def _explain_legacy_failures(self) -> tuple[str, str]:
        is_general = Reason.LEGACY_FAILS in self._result.reasons
        passed, runs = self._result.legacy if is_general else self._result.legacy_calls
        scope = "" if is_general else " that should make a call"
        cause = max(self.causes, key=lambda candidate: candidate.run_counts["legacy"])
        failures = f"{cause.run_counts['legacy']:,} {truncate(cause.description, 120)}"
        reason = (
            f"Legacy itself passes only {passed:,} of {format_count(runs, 'run')}{scope}, "
            f"so matching it proves nothing: {failures}."
        )
        native_rate = self.totals["native"].pass_rate or 0
        if is_general and native_rate >= self.comparison.manifest["min_pass_rate"]:
            advice = f"Native passes {native_rate:.0%}: if that will do, lower `min_pass_rate`."
            return reason, advice
        return reason, "Check that the expectations are right."

    def _explain_untested_tools(self) -> tuple[str, str]:
        tools = truncate(", ".join(self.comparison.untested_tools), 120)
        return (
            f"No step that should call {tools} was scored, since a mode made only ignored calls.",
            "To see what follows those, replay whole conversations with `transcript:`.",
        )

    def _explain_missing_runs(self) -> tuple[str, str]:
        comparison = self.comparison
        planned_count = 2 * len(comparison.cases) * comparison.manifest["repeats"]
        reason = f"Runs are missing: {comparison.missing_run_count:,} of {planned_count:,}."
        incomplete = (case for case in comparison.cases if case.missing_run_count)
        rejected = [case for case in incomplete if case.rejected_run_count]
        if sum(case.rejected_run_count for case in rejected) == comparison.missing_run_count:
            examples = f"{self._format_items(rejected)}, such as {truncate(rejected[0].name, 60)}"
            advice = "Correct or remove what it rejects, and run `compare` again."
            return f"{reason} In both modes, the API rejects {examples}.", advice
        for error, count in comparison.error_counts.most_common(1):
            reason += f" The service failed {count:,} ({truncate(error, 80)})."
        return reason, _RESUME_ADVICE

    def _explain_open_suspects(self) -> tuple[str, str]:
        cases = self._format_items(self.comparison.list_suspects("open"))
        text = f"{cases} fell by 50 points or more, which fresh runs have yet to confirm or clear."
        if any(suspect.pending_retest_count for suspect in self._result.suspects.values()):
            return text, _RESUME_ADVICE
        advice = "The limit on fresh runs is reached: raise --repeats, or judge the runs by eye."
        return text, advice

    def _explain_small_sample(self) -> tuple[str, str]:
        sample = format_count(len(self._result.differences), self._sample_noun)
        reason = f"A loss of {self._points} can't be ruled out from {sample}."
        if Reason.TOO_FEW_CASES is not self._result.reasons[0]:
            return reason, ""  # More cases help only once the other reasons are resolved.
        if self.cases_needed is None:
            return reason, "The difference is so near the margin that more cases won't settle it."
        additional_cases = format_count(self.cases_needed, f"more {self._sample_noun}")
        return reason, f"Add about {additional_cases} like these."

    @cached_property
    def cases_needed(self) -> int | None:
        """The estimated number of additional conversations that a decision requires."""
        differences = self._result.differences
        if Reason.TOO_FEW_CASES not in self._result.reasons:
            return None
        count = estimate_sample_size(differences, -self._margin)
        return count and count - len(differences)

    @property
    def measurement(self) -> str:
        """The difference and its interval, or "" if no case was scored in both modes."""
        result = self._result
        if result.interval is None or result.difference is None:
            return ""
        low, high = result.interval
        sentence = (
            f"Switching changes the pass rate by {result.difference * 100:+.1f} points over "
            f"{format_count(len(result.differences), self._sample_noun)} "
            f"(95% interval {low * 100:+.1f} to {high * 100:+.1f})."
        )
        if result.decision == "unsafe" and Reason.WORSE not in result.reasons:
            has_forbidden_call = Reason.FORBIDDEN_CALL in result.reasons
            cause = "forbidden call" if has_forbidden_call else "confirmed regression"
            return f"{sentence} One {cause} makes switching unsafe, whatever this average is."
        if -self._margin < low and high < 0:
            return f"{sentence} Native is a little worse, within the margin."
        if result.decision == "not-shown" and -self._margin < low:
            return f"{sentence} That alone doesn't show that switching is safe."
        return f"{sentence} Native is better." if low > 0 else sentence

    @property
    def subtitle(self) -> str:
        manifest = self.comparison.manifest
        times = "once" if manifest["repeats"] == 1 else f"{manifest['repeats']} times"
        models = " and ".join(dict.fromkeys(totals.model for totals in self.totals.values()))
        return f"{models}: {self._format_items(self.comparison.cases)}, run {times} in each mode"

    @property
    def origin(self) -> str:
        origin = self.comparison.manifest["origin"]
        if not origin:
            return ""
        day, tool = origin.get("date", "")[:10], f"tool-migrate {origin.get('tool_version')}"
        return f"{origin.get('suite')}, run on {day} at {origin.get('host')} with {tool}."

    def format_change(self, case: CaseResult) -> str:
        state = self.comparison.suspects.get(case.name)
        scores = f"{format_score(case, 'legacy')} -> {format_score(case, 'native')}"
        return f"{scores}, {SUSPECT_LABELS[state]}" if state else scores

    @property
    def table_rows(self) -> list[tuple[str, ...]]:
        """Rows of a label, the legacy value, the native value and their total."""
        legacy, native = self.totals.values()
        rows: list[tuple[str, ...]] = [
            (label, format_value(legacy), format_value(native), "")
            for label, format_value in _RATE_ROWS.items()
        ]
        for label, (get_value, format_value) in _SUM_ROWS.items():
            values = [get_value(legacy), get_value(native)]
            values.append(None if None in values else sum(filter(None, values)))
            cells = ("unknown" if value is None else format_value(value) for value in values)
            rows.append((label, *cells))
        return rows

    @cached_property
    def disagreement(self) -> float | None:
        return compute_mean(case.disagreement for case in self.comparison.cases)

    @cached_property
    def only_native_tools(self) -> list[str]:
        legacy, native = (
            {
                call["name"]
                for case in self.comparison.cases
                for run in case.list_started_runs(mode)
                for step in run["steps"]
                for call in step["calls"]
            }
            for mode in MODES
        )
        return sorted(native - legacy)

    @property
    def warnings(self) -> list[str]:
        tools = ", ".join(self.only_native_tools)
        return [f"Only native calls {tools}."] if tools else []

    @property
    def notes(self) -> list[str]:
        return [*self.comparison.manifest["notes"], *self._iter_result_notes()]

    @property
    def _needs_suite_hint(self) -> bool:
        """Whether a remedy mentions `ignore` although the input is a log with no suite."""
        cases = self.comparison.cases
        is_bare_log = all(
            case.expectation.is_step and not any(case.expectation.ignored) for case in cases
        )
        return is_bare_log and any("`ignore." in cause.remedy for cause in self.causes)

    def _iter_result_notes(self) -> Iterator[str]:
        comparison = self.comparison
        for reason, count in comparison.error_counts.most_common(3):
            run_count = format_count(count, "run")
            yield f"The service failed {run_count}, counted for neither mode: {reason}"
        runs = (attempt.run for case in comparison.cases for attempt in case.repeats["native"])
        if any(run and run["detail"] == ENDS_AT_CALLS for run in runs):
            yield "Where no tool has responses, a conversation ends at its first calls."
        steps = [case for case in comparison.cases if case.expectation.is_step]
        legacy, native = (
            sum(
                attempt.score.result == "unscored"
                for step in steps
                for attempt in step.repeats[mode]
            )
            for mode in MODES
        )
        if legacy or native:
            unscored = f"{native:,} native and {legacy:,} legacy runs"
            yield f"Not scored, since they made only ignored calls: {unscored}."
        if self._needs_suite_hint:
            yield "`ignore` goes in a suite that names the log: `cases: [{log: FILE}]`."
        if count := sum(totals.fresh_runs for totals in self.totals.values()):
            run_count = format_count(count, "fresh run")
            yield (
                f"A suspect, whose pass rate fell by 50 points or more, is run again. That took "
                f"{run_count}, counted only in cost and time."
            )
        prices = [price for mode in MODES for price in list_prices(comparison, mode)[:1]]
        sources = " and ".join(dict.fromkeys(price.source for price in prices if price))
        yield f"Costs are at {sources}." if all(prices) else "The model's price is not known."


def _format_optional(value: float | None, template: str) -> str:
    return "-" if value is None else template.format(value)


def _format_interval(totals: ModeTotals) -> str:
    return "{:.0%} to {:.0%}".format(*totals.interval) if totals.interval else "-"


def _format_duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds < 600 else f"{seconds / 60:,.0f} min"


_RATE_ROWS: dict[str, Callable[[ModeTotals], str]] = {
    "Pass rate": lambda t: _format_optional(t.pass_rate, "{:.0%}"),
    "Its 95% interval": _format_interval,
    "Runs passed": lambda t: f"{t.passed:,} of {t.passed + t.failed:,}",
    "Disagrees with itself": lambda t: _format_optional(t.self_disagreement, "{:.0%}"),
    "Malformed calls": lambda t: f"{t.malformed_calls:,}",
    "Steps per run": lambda t: _format_optional(t.mean_steps, "{:.1f}"),
    "Median time per run": lambda t: _format_optional(t.median_seconds, "{:.2f} s"),
}
_SUM_ROWS: dict[str, tuple[Callable[[ModeTotals], float | None], Callable[[float], str]]] = {
    "Tokens in": (lambda t: t.input_tokens, "{:,}".format),
    "Tokens out": (lambda t: t.output_tokens, "{:,}".format),
    "Cost": (lambda t: t.cost, format_dollars),
    "Time in requests": (lambda t: t.seconds, _format_duration),
}
