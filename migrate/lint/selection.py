"""Rule selection by `--select`, `--ignore` and per-path settings."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from migrate.files.discovery.ignore_rules import IgnoreRule, is_path_or_ancestor_ignored
from migrate.findings import Rule, format_suggestion
from migrate.findings.catalog.discovery import load_rules
from migrate.findings.rule import Group

_GROUPS = frozenset(group.value for group in Group)


def list_known_names() -> set[str]:
    return {*load_rules(), *_GROUPS}


def suggest_rule_name(unknown_name: str) -> str:
    return format_suggestion(unknown_name, list_known_names(), "`tool-migrate rule` lists them.")


def parse_rule_names(lists: Iterable[str]) -> frozenset[str]:
    """Parse comma-separated `lists` of rules and groups. Raise `ValueError` if one is unknown."""
    names = frozenset(name for name_list in lists for name in name_list.replace(",", " ").split())
    # Looking a rule up imports the whole catalogue, which a group does not need.
    if names - _GROUPS and (unknown := names - list_known_names()):
        raise ValueError(f"There is no rule {min(unknown)!r}. {suggest_rule_name(min(unknown))}")
    return names


def matches_rule_names(rule: Rule, names: frozenset[str]) -> bool:
    return rule.name in names or rule.group.value in names


class Selection(NamedTuple):
    """Rule and group names. An empty `selected` means all, and `per_path` adds to `ignored`."""

    selected: frozenset[str] = frozenset()
    ignored: frozenset[str] = frozenset()
    per_path: Sequence[tuple[Sequence[IgnoreRule], frozenset[str]]] = ()

    def resolve_for_path(self, path: str) -> Selection:
        """Return this selection with the `per_path` entries that match `path` applied."""
        ignored = (
            names
            for rules, names in self.per_path
            if is_path_or_ancestor_ignored(rules, os.path.abspath(path))
        )
        return Selection(self.selected, self.ignored.union(*ignored))

    def includes(self, rule: Rule) -> bool:
        # A file that can't be read has not passed the selected rules, so it is always selected.
        is_selected = (
            not self.selected
            or rule.group is Group.INPUT
            or matches_rule_names(rule, self.selected)
        )
        return is_selected and not matches_rule_names(rule, self.ignored)
