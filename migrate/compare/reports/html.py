"""The HTML report: one self-contained page.

The summary and a collapsed row for each case are markup. The runs are embedded JSON, from which the
script renders a case on expansion, so that thousands of cases load quickly.
"""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from migrate.compare.analysis import Attempt, CaseResult, Comparison
from migrate.compare.exchanges import iter_exchanges
from migrate.compare.expectation import format_call
from migrate.compare.records import MODES, Mode, RequestInterner, Run, hash_json
from migrate.compare.reports.side_by_side import align_runs, format_input, select_pair
from migrate.compare.reports.summary import (
    SUSPECT_LABELS,
    Summary,
    format_native_failures,
    format_score,
)
from migrate.compare.scoring import find_forbidden_calls
from migrate.files.io.fast_json import format_utf8_safe_json
from migrate.findings import format_count, truncate
from migrate.model import Json, JsonObject
from migrate.text.patterns import compile_lazily
from migrate.text.terminal_escape import escape_for_terminal, escape_json_text

_DIRECTIONS = ("worse", "missing", "fails-in-both", "better", "differs", "answers-differ", "same")
_NON_WORD_CHARACTERS = compile_lazily(r"\W+")


class _Row(NamedTuple):
    """A case's collapsed row. `tags` are the filters that show it. Log steps have a `preview`."""

    anchor: str
    name: str
    preview: str
    direction: str
    suspect: str
    scores: tuple[str, ...]
    tags: list[str]


def render(comparison: Comparison) -> str:
    summary = Summary(comparison)
    other_cases = [case for case in comparison.cases if case.direction != "worse"]
    other_cases.sort(key=lambda case: _DIRECTIONS.index(case.direction))
    forbidden_names = {case.name for case, _ in comparison.forbidden_calls}
    cases = sorted(
        comparison.worse_cases + other_cases, key=lambda case: case.name not in forbidden_names
    )
    anchors = _build_anchors([case.name for case in comparison.cases])
    rows = {case.name: _build_row(case, comparison, anchors[case.name]) for case in cases}
    for number, cause in enumerate(summary.causes, 1):
        for name in cause.cases:
            rows[name].tags.append(f"cause-{number}")
    script = _read_asset("report.js")
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(_read_asset("report.html")).render(
        summary=summary,
        comparison=comparison,
        format_count=format_count,
        truncate_text=truncate,
        format_native_failures=format_native_failures,
        anchors=anchors,
        forbidden_names=forbidden_names,
        rows=rows.values(),
        directions={direction: direction.replace("-", " ") for direction in _DIRECTIONS},
        counts=Counter(tag for row in rows.values() for tag in row.tags),
        style=_read_asset("report.css"),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # JSON escapes preserve the values, so the raw view is exact.
    data = escape_json_text(format_utf8_safe_json(_serialize_cases(cases))).replace("<", "\\u003c")
    data_tag = f'<script id="data" type="application/json">{data}</script>'
    return f"{escape_for_terminal(page)}\n{data_tag}\n<script>{script}</script>\n</body>\n</html>\n"


def _read_asset(name: str) -> str:
    return (files("migrate.compare.reports") / "templates" / name).read_text(encoding="utf-8")


def _build_anchors(names: Sequence[str]) -> dict[str, str]:
    """Return a unique anchor for each of `names`, independent of their order."""
    slugs = {name: _NON_WORD_CHARACTERS.sub("-", name.lower())[:60].strip("-") for name in names}
    counts = Counter(slugs.values())
    return {
        name: f"case-{slug}" if slug and counts[slug] == 1 else f"case-{slug}-{hash_json(name)[:8]}"
        for name, slug in slugs.items()
    }


def _build_row(case: CaseResult, comparison: Comparison, anchor: str) -> _Row:
    tags = list(dict.fromkeys([case.direction, *["missing"] * (case.missing_run_count > 0)]))
    suspect = SUSPECT_LABELS.get(comparison.suspects.get(case.name, ""), "")
    tags += ["regression"] if comparison.suspects.get(case.name) == "confirmed" else []
    scores = tuple(format_score(case, mode) for mode in MODES)
    preview = truncate(format_input(case, "native", 0), 80) if case.expectation.is_step else ""
    return _Row(anchor, case.name, preview, case.direction, suspect, scores, tags)


def _serialize_cases(cases: Sequence[CaseResult]) -> JsonObject:
    interner = RequestInterner()
    return {"cases": [_serialize_case(case, interner) for case in cases], "parts": interner.values}


def _serialize_case(case: CaseResult, interner: RequestInterner) -> JsonObject:
    """Return `case` for the script. The first of its `pairs` is shown when its row opens."""
    legacy, native = map(case.list_attempts, MODES)
    pairs = [
        (index, index) for index in range(len(legacy)) if legacy[index].run or native[index].run
    ]
    if selected := select_pair(case):
        offset = len(case.repeats["legacy"]) * selected[0].is_retest - 1
        indexes = offset + selected[0].number, offset + selected[1].number
        pairs = list(dict.fromkeys([indexes, *pairs]))
    return {
        "expected": [
            ", ".join(format_call(call.name, call.input) for call in calls) or "no call"
            for calls in case.expectation.call_lists
        ],
        "pairs": [
            [[left, right], interner.intern_part(align_runs(case, legacy[left], native[right]))]
            for left, right in pairs
        ],
        "modes": [
            {
                "request": interner.pack(case.record["requests"][mode]),
                "runs": [_serialize_attempt(case, mode, attempt) for attempt in attempts],
            }
            for mode, attempts in zip(MODES, (legacy, native), strict=True)
        ],
    }


def _serialize_attempt(case: CaseResult, mode: Mode, attempt: Attempt) -> JsonObject:
    number, run, score, is_retest = attempt
    reasons = [failure.text for failure in score.failures]
    if run and not score.is_complete:
        reasons = [failure.text for failure in find_forbidden_calls(run, case.expectation)]
        reasons += [run["detail"]] if score.result == "error" else []
    return {
        "number": number,
        "isRetest": is_retest,
        "result": score.result,
        "reasons": reasons,
        "exchanges": list(_serialize_exchanges(case, mode, run)) if run else [],
    }


def _serialize_exchanges(case: CaseResult, mode: Mode, run: Run) -> Iterator[list[Json]]:
    """Yield each request of `run` as a change to the previous one, with its response.

    The items are the count of kept messages, the added ones, the body changes and the response.
    """
    previous = case.record["requests"][mode]["messages"]
    for _, messages, changes, response in iter_exchanges(case.record, mode, run):
        # A new user turn replaces the last message if it is merged into it.
        kept_count = len(previous) - (messages[len(previous) - 1] != previous[-1])
        yield [kept_count, messages[kept_count:], changes, response]
        previous = messages
