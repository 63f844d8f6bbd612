"""Request counters and deduplicated findings of a proxy or a bridged client."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable

from migrate.findings import Command, Finding, Problem, create_findings
from migrate.findings.positions import ROOT_PATH

# A cause may quote a request, so without a bound a long-running proxy would collect them forever.
_MAX_CAUSES_PER_KIND = 10
_MAX_KINDS_PER_RULE = 100
# A cause's kind is its text before any quotation or detail, such as an upstream's message.
_DETAIL_START = re.compile(r": |(?<!\w)['\"]")


class ProxySummary:
    """Request counts and distinct findings. `announce` is called with each new finding."""

    def __init__(self, announce: Callable[[Finding], None] | None = None) -> None:
        self.request_count = 0
        self.refused_count = 0
        self.interrupted_count = 0
        self.recorded_count = 0
        self.unrecorded_count = 0
        self.is_appending = False  # The recording was not empty at startup.
        self.was_git_excluded = False  # A new recording was added to git's info/exclude.
        self.credentials: set[str] = set()  # Of recorded requests, to redact the output.
        self._announce = announce
        self._findings: dict[tuple[str, str], Finding] = {}
        self._occurrence_counts: Counter[tuple[str, str]] = Counter()
        self._rule_counts: Counter[str] = Counter()
        self._cause_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._lock = threading.Lock()

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings.values())

    def count_occurrences(self, finding: Finding) -> int:
        """Return the number of occurrences of `finding`."""
        return self._occurrence_counts[finding.rule, finding.cause]

    def count_by_rule(self) -> dict[str, int]:
        """Return the number of problems for each rule's name, including those not stored."""
        with self._lock:
            return dict(self._rule_counts)

    def add_problem(self, problem: Problem, command: Command = Command.BRIDGE) -> None:
        """Count `problem`, and store it with the severity for `command` if its cause is new."""
        rule = problem.rule
        key = rule.name, problem.cause
        with self._lock:
            self._rule_counts[rule.name] += 1
            if key in self._findings:
                self._occurrence_counts[key] += 1
                return
            kind = _DETAIL_START.split(problem.cause, maxsplit=1)[0]
            cause_counts = self._cause_counts[rule.name]
            is_kind_limit_reached = len(cause_counts) >= _MAX_KINDS_PER_RULE
            if is_kind_limit_reached or cause_counts[kind] >= _MAX_CAUSES_PER_KIND:
                return
            # The request is not retained, so the finding has no position.
            [finding] = create_findings(
                [rule.create_problem(ROOT_PATH, problem.cause, problem.remedy)], command
            )
            self._findings[key], self._occurrence_counts[key] = finding, 1
            cause_counts[kind] += 1
        if self._announce:
            self._announce(finding)
