"""Selection and ordering of cases, and computation of their storage keys."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
lazy from datetime import UTC, datetime
lazy from importlib.metadata import version

from migrate.compare.errors import CompareError
from migrate.compare.records import (
    MODES,
    CaseRecord,
    Manifest,
    Origin,
    RequestInterner,
    Run,
    compute_sort_key,
    hash_json,
)
from migrate.compare.run.endpoint import Endpoint
from migrate.compare.run.version_1 import Version1Migration
from migrate.compare.run_directory import VERSION
from migrate.compare.suite.cases import Case, Suite
from migrate.files.credentials import find_redacted_keys
from migrate.findings import format_suggestion, quote


class CaseSelection(NamedTuple):
    """A filter on cases: the names in `only`, and at most `limit` conversations."""

    only: Sequence[str] = ()
    limit: int | None = None


class RunPlan(NamedTuple):
    """The cases to run, in the order of `manifest`, and the runs already stored."""

    suite: Suite
    cases: Sequence[Case]
    manifest: Manifest
    stored_runs: dict[str, Run]

    def list_shuffled_indexes(self) -> list[int]:
        """Return the case indexes in execution order, grouped by conversation."""
        keys = [compute_sort_key(case.conversation) for case in self.cases]
        return sorted(range(len(keys)), key=keys.__getitem__)


def create_plan(
    suite: Suite,
    selection: CaseSelection,
    endpoint: Endpoint,
    stored_manifest: Manifest | None,
    stored_runs: dict[str, Run],
) -> RunPlan:
    """Plan the runs of `suite`, upgrading `stored_runs` if `stored_manifest` requires it."""
    records = _build_records(suite.cases, endpoint)
    named_cases = _filter_by_name(suite.cases, selection.only)
    distinct_cases = _deduplicate_cases(named_cases, records)
    selected_cases = _sample_conversations(distinct_cases, selection.limit)
    migration = Version1Migration(suite, endpoint, stored_manifest)
    migration.apply(records, stored_runs)
    for case in selected_cases:
        _reject_redacted_credentials(records[case.name])
    notes = [*suite.notes, *migration.notes]
    notes += endpoint.list_warnings(mode.model for mode in suite.options.modes.values())
    if merged := len(named_cases) - len(distinct_cases):
        notes.append(
            f"Equal cases count once, so {merged:,} of the {len(named_cases):,} were merged."
        )
    if len(named_cases) < len(suite.cases):
        notes.append(f"--only chose {len(named_cases):,} of the {len(suite.cases):,} cases.")
    if len(selected_cases) < len(distinct_cases) or suite.unread_conversation_count:
        total = len({case.conversation for case in distinct_cases})
        total += suite.unread_conversation_count
        notes.append(f"--limit chose {selection.limit:,} of the {total:,} conversations.")
    options = suite.options
    manifest = Manifest(
        version=VERSION,
        origin=_build_origin(suite, endpoint),
        model=options.model,
        regional=endpoint.is_regional,
        repeats=options.repeats,
        margin=options.criteria.margin,
        min_pass_rate=options.criteria.min_pass_rate,
        asked=suite.is_from_questions,
        prices=options.prices,
        notes=notes,
        cases=[records[case.name] for case in selected_cases],
        inherited=migration.entries,
    )
    return RunPlan(suite, selected_cases, manifest, stored_runs)


def _reject_redacted_credentials(case: CaseRecord) -> None:
    for request in case["requests"].values():
        if keys := find_redacted_keys(request):
            raise CompareError(
                f"{case['name']} has a redacted credential in {keys[0]}, which can't be sent. "
                f"Give {keys[0]} under a suite's `settings`."
            )


def _build_origin(suite: Suite, endpoint: Endpoint) -> Origin:
    date = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    tool_version = version("tool-migrate")
    return Origin(date=date, tool_version=tool_version, host=endpoint.host, suite=suite.name)


def _build_records(cases: Sequence[Case], endpoint: Endpoint) -> dict[str, CaseRecord]:
    """Return the record of each of `cases`, by name.

    A key hashes the inputs that a stored run doesn't contain: the server, the first request and the
    turns. It includes the tool responses only if two cases would otherwise collide.
    """
    interner, server = RequestInterner(), [endpoint.provider, endpoint.url]
    records, response_hashes, variants = {}, {}, defaultdict(set)
    for case in cases:
        hashes = {mode: interner.hash_request(case.requests[mode]) for mode in MODES}
        keys = {mode: hash_json([server, hashes[mode], case.turns]) for mode in MODES}
        response_hashes[case.name] = hash_json([case.expectation.is_step, case.responses.by_tool])
        for key in keys.values():
            variants[key].add(response_hashes[case.name])
        records[case.name] = CaseRecord(
            name=case.name,
            conversation=case.conversation,
            turns=case.turns,
            expect=case.expectation.to_json(),
            keys=keys,
            requests=dict(case.requests),
        )
    for name, record in records.items():
        for mode, key in record["keys"].items():
            if len(variants[key]) > 1:
                record["keys"][mode] = hash_json([key, response_hashes[name]])
    return records


def _filter_by_name(cases: Sequence[Case], names: Sequence[str]) -> Sequence[Case]:
    """Return the `cases` in `names`. A log line, such as `traffic.jsonl:7`, selects its steps."""
    selected_names: set[str] = set()
    for name in names:
        matching = {
            case.name for case in cases if name in (case.name, case.name.rpartition(" step ")[0])
        }
        if not matching:
            example = f"Name one such as {quote(cases[0].name)}."
            remedy = format_suggestion(name, (case.name for case in cases), example)
            raise CompareError(f"--only: there is no case {quote(name)}. {remedy}")
        selected_names |= matching
    return [case for case in cases if case.name in selected_names] if names else cases


def _deduplicate_cases(cases: Iterable[Case], records: dict[str, CaseRecord]) -> list[Case]:
    distinct_cases: dict[str, Case] = {}
    for case in cases:
        record = records[case.name]
        distinct_cases.setdefault(hash_json([record["keys"], record["expect"]]), case)
    return list(distinct_cases.values())


def _sample_conversations(cases: list[Case], limit: int | None) -> list[Case]:
    conversations = sorted({case.conversation for case in cases}, key=compute_sort_key)
    sample = set(conversations[:limit])
    return [case for case in cases if case.conversation in sample]
