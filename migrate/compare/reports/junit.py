"""The JUnit XML report. It has a failure or an error unless the exit status is 0."""

from typing import Literal

from migrate.compare.analysis import CaseResult, Comparison
from migrate.compare.reports.summary import Summary, format_native_failures
from migrate.files.io.junit import JunitCase, format_junit_xml

_OUTCOMES_BY_STATUS: dict[int, Literal["failure", "error"]] = {1: "failure", 3: "error"}


def render(comparison: Comparison) -> str:
    summary = Summary(comparison)
    lines = [summary.headline, *summary.key_findings]
    for cause in summary.causes:
        example = f"{cause.example_case}: {cause.example.text}"
        lines.append(f"{cause.sentence} {cause.remedy} For example, {example}")
    if worse_cases := comparison.worse_cases:
        lines.append(f"{summary.worse_heading}. They come first below.")
    for label, *values in summary.table_rows:
        lines.append(f"{label}: {', '.join(filter(None, values))}")
    message = "\n".join(filter(None, [*lines, *summary.notes]))
    decision = JunitCase("decision", _OUTCOMES_BY_STATUS.get(comparison.exit_status), message)
    cases = [*worse_cases, *(case for case in comparison.cases if case.direction != "worse")]
    forbidden = {case.name: failure.text for case, failure in comparison.forbidden_calls}
    tests = [_build_test_case(case, summary, forbidden.get(case.name)) for case in cases]
    return format_junit_xml({"tool-migrate compare": [decision, *tests]})


def _build_test_case(case: CaseResult, summary: Summary, forbidden_call: str | None) -> JunitCase:
    comparison, change = summary.comparison, summary.format_change(case)
    reason = forbidden_call or format_native_failures(case)
    if forbidden_call or comparison.suspects.get(case.name) == "confirmed":
        return JunitCase(case.name, "failure", f"{change}: {reason}")
    if case.missing_run_count:
        message = f"{change}: runs are missing"
        return JunitCase(case.name, "error" if comparison.exit_status else None, message)
    return JunitCase(case.name, None, f"{change}: {reason}".removesuffix(": "))
