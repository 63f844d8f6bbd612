"""The JSON report."""

import json

from migrate.compare.analysis import Attempt, CaseResult, Comparison
from migrate.compare.records import get_final_answer, list_valid_calls
from migrate.compare.reports.causes import Cause
from migrate.compare.reports.summary import Summary
from migrate.compare.statistics import ALPHA, compute_sign_flip_p_value
from migrate.model import JsonObject
from migrate.text.terminal_escape import escape_json_text


def render(comparison: Comparison) -> str:
    summary, result, manifest = Summary(comparison), comparison.result, comparison.manifest
    p_value = compute_sign_flip_p_value(result.compute_exact_differences())
    report = {
        "decision": result.decision,
        "summary": f"{summary.headline} {summary.cost_sentence} {summary.measurement}".rstrip(),
        "total_cost": summary.total_cost,
        "reasons": result.reasons,
        "version": 1,
        "origin": manifest["origin"],
        "model": manifest["model"],
        "repeats": manifest["repeats"],
        "margin": manifest["margin"],
        "min_pass_rate": manifest["min_pass_rate"],
        "verdict": _compute_verdict(comparison, p_value),
        "paired": len(result.differences),
        "difference": result.difference,
        "interval": result.interval,
        "p_value": p_value,
        "cases_needed": summary.cases_needed,
        "disagreement": summary.disagreement,
        "causes": [_serialize_cause(cause) for cause in summary.causes],
        "regressions": comparison.list_suspects("confirmed"),
        "suspects": comparison.suspects,
        "worse": [case.name for case in comparison.worse_cases],
        "only_native_tools": summary.only_native_tools,
        "modes": {mode: totals._asdict() for mode, totals in summary.totals.items()},
        "notes": [*summary.notes, *summary.warnings],
    }
    # Each case is on one line, since indenting thousands would dominate the run time.
    lines = (json.dumps(_serialize_case(case, comparison)) for case in comparison.cases)
    cases = ",\n    ".join(lines)
    head = json.dumps(report, indent=2).removesuffix("\n}")
    return escape_json_text(f'{head},\n  "cases": [\n    {cases}\n  ]\n}}\n')


def _compute_verdict(comparison: Comparison, p_value: float) -> str:
    """Return which mode passes more often, from `p_value` and the interval alone."""
    result, margin = comparison.result, comparison.manifest["margin"]
    if p_value < ALPHA:
        return "native-better" if sum(result.differences) > 0 else "legacy-better"
    interval = result.interval
    is_within_margin = interval and -margin < interval[0] and interval[1] < margin
    return "equivalent" if is_within_margin else "inconclusive"


def _serialize_cause(cause: Cause) -> JsonObject:
    return {
        "kind": cause.kind,
        "subjects": cause.subjects,
        "summary": cause.sentence,
        "legacy": cause.run_counts["legacy"],
        "native": cause.run_counts["native"],
        "example": {"case": cause.example_case, "fault": cause.example.text},
        "remedy": cause.remedy,
    }


def _serialize_case(case: CaseResult, comparison: Comparison) -> JsonObject:
    return {
        "name": case.name,
        "outcome": _classify_outcome(case, comparison),
        "direction": case.direction,
        "conversation": case.evidence.conversation,
        **{
            mode: [_serialize_attempt(attempt) for attempt in attempts if attempt.score.is_complete]
            for mode, attempts in case.repeats.items()
        },
    }


def _classify_outcome(case: CaseResult, comparison: Comparison) -> str:
    if comparison.suspects.get(case.name) == "confirmed":
        return "regressed"
    if case.disagreement is None:
        return "missing"
    return "improved" if case.evidence.change == 1 else "differs" if case.disagreement else "same"


def _serialize_attempt(attempt: Attempt) -> JsonObject:
    number, run, score, _ = attempt
    assert run is not None
    return {
        "repeat": number,
        "result": score.result,
        "faults": [failure.text for failure in score.failures],
        "calls": [{"name": call["name"], "input": call["input"]} for call in list_valid_calls(run)],
        "answer": get_final_answer(run),
    }
