"""Matching of findings to version 1 baseline entries, which store the text of the cause.

A reworded cause is matched by the quoted names, tags and settings in it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from migrate.text.patterns import compile_lazily

_NAME = compile_lazily(r"""(?<!\w)'([^']*)'|"([^"]*)"|</?([\w:-]+)>|\b(temperature|top_[pk])\b""")
_FINAL_QUOTATION = compile_lazily(r""": ['"](.+?)[…\s.:!?]*['"]\Z""")
# Maps a rule to the rules that reported some of its findings in version 1.
_FORMER_RULES = {
    "repeated-parameter": ("duplicate-parameter",),
    "strict-complexity": ("strict-limit", "strict-schema"),
    "unchecked-file": ("invalid-syntax", "unreadable-file", "limit-exceeded"),
    "legacy-definition": ("earlier-dialect",),
    "legacy-call": ("earlier-dialect",),
    "legacy-result": ("earlier-dialect",),
}


class Version1Entries:
    """Version 1 entries as (path, rule, cause, count). Each match decrements a count."""

    def __init__(self, entries: Iterable[tuple[str, str, str, int]]) -> None:
        self._remaining: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for path, rule, cause, count in entries:
            if cause:  # A version 2 entry has none.
                self._remaining[path, rule][cause] += count

    def match_findings(self, findings: Sequence[tuple[str, str, str]]) -> set[int]:
        """Return the indexes of the (path, rule, cause) `findings` that have an entry.

        Exact matches are consumed first, so that a new finding cannot take the entry of a recorded
        one.
        """
        matched = {index for index, finding in enumerate(findings) if self._consume_exact(*finding)}
        for is_match in (_has_same_names, _is_quotation_extended, _is_reworded):
            for index, finding in enumerate(findings):
                if index not in matched and self._consume_similar(*finding, is_match):
                    matched.add(index)
        return matched

    def _consume_exact(self, path: str, rule: str, cause: str) -> bool:
        causes = self._remaining.get((path, rule))
        return causes is not None and cause in causes and _decrement_count(causes, cause)

    def _consume_similar(
        self, path: str, rule: str, cause: str, is_match: Callable[[str, str], bool]
    ) -> bool:
        for stored_rule in (rule, *_FORMER_RULES.get(rule, ())):
            causes = self._remaining.get((path, stored_rule), Counter())
            # Another rule's message need not have any name in common.
            matches_any = stored_rule != rule and is_match is _is_reworded
            for stored_cause in causes:
                if matches_any or is_match(stored_cause, cause):
                    return _decrement_count(causes, stored_cause)
        return False


def _decrement_count(causes: Counter[str], cause: str) -> bool:
    causes[cause] -= 1
    if causes[cause] <= 0:
        del causes[cause]
    return True


def _extract_names(cause: str) -> set[str]:
    return {"".join(groups) for groups in _NAME.findall(cause)}


def _has_same_names(stored_cause: str, cause: str) -> bool:
    return _extract_names(stored_cause) == _extract_names(cause)


def _is_quotation_extended(stored_cause: str, cause: str) -> bool:
    """Return whether `cause` contains the part of a sentence that ends `stored_cause`."""
    quotation = _FINAL_QUOTATION.search(stored_cause)
    return quotation is not None and quotation[1] in cause


def _is_reworded(stored_cause: str, cause: str) -> bool:
    """Return whether one cause contains all the names of the other."""
    stored_names, names = _extract_names(stored_cause), _extract_names(cause)
    return stored_names <= names or names <= stored_names
