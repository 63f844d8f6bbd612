"""Every finding has a rule that `tool-migrate rule` explains, and every rule can be reported."""

import ast
from importlib import import_module

import pytest

import migrate
from migrate.findings import Rule
from migrate.findings.catalog.discovery import load_rules
from tests.lint.check_command import run_check
from tests.support.command import run_cli_in_process, write_files
from tests.support.paths import ROOT

CATALOGUE = ROOT / "migrate/findings/catalog"
# The examples of these rules are not runnable input. Other tests cover them.
PROSE_EXAMPLE_RULES = {
    *("strict-limit", "strict-complexity", "invalid-syntax", "unreadable-file"),
    *("unopenable-path", "unknown-rule", "limit-exceeded", "office-file", "repeated-key"),
}


def load_module_rules(module):
    members = vars(import_module(f"migrate.findings.catalog.{module}")).items()
    return {name: value for name, value in members if isinstance(value, Rule)}


MODULES = [path.stem for path in sorted(CATALOGUE.glob("*_rules.py"))]
CODE_RULES = {rule.name for rule in load_module_rules("code_rules").values()}


def run_rule_command(*arguments):
    outcome = run_cli_in_process("rule", *arguments)
    assert outcome.status == 0
    return outcome.stdout


@pytest.fixture(scope="module")
def nodes():
    """The (path, AST node) pairs of all source files outside the catalogue."""
    paths = [path for path in (ROOT / "migrate").rglob("*.py") if CATALOGUE not in path.parents]
    return [(path, node) for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]


def get_node_name(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def test_no_rule_or_finding_is_constructed_outside_the_catalogue(nodes):
    calls = [(path, node) for path, node in nodes if isinstance(node, ast.Call)]
    assert [path for path, call in calls if get_node_name(call.func) == "Rule"] == []
    findings = [call for _, call in calls if get_node_name(call.func) == "Finding"]
    assert findings
    # As in `rule.name`, or `difference.rule`, which holds such a name.
    assert {get_node_name(call.args[0]) for call in findings} <= {"name", "rule"}


def test_every_rule_is_used(nodes):
    used = {get_node_name(node) for _, node in nodes}
    assert [
        name for module in MODULES for name in load_module_rules(module) if name not in used
    ] == []


def test_every_rule_has_unique_name_and_explanation():
    defined = {rule for module in MODULES for rule in load_module_rules(module).values()}
    assert sorted(rule.name for rule in defined) == sorted(load_rules())
    assert sorted(line.split()[0] for line in run_rule_command().splitlines()) == sorted(
        load_rules()
    )
    for rule in defined:
        assert rule.explanation, rule
        assert rule.explanation in run_rule_command(rule.name)


def test_rules_page_matches_catalogue():
    assert (ROOT / "docs/rules.md").read_text(encoding="utf-8") == run_rule_command("--markdown")


@pytest.mark.parametrize(
    "name", sorted({n for n, r in load_rules().items() if r.bad_example} - PROSE_EXAMPLE_RULES)
)
def test_a_rule_finds_its_bad_example_and_not_its_good_one(tmp_path, name):
    def check_example(example):
        if name in CODE_RULES:
            outcome = run_check(write_files(tmp_path, {"a.py": example}))
            return [(finding["rule"], finding["severity"]) for finding in outcome.json]
        return [(finding.rule, finding.severity) for finding in migrate.check(example)]

    rule = load_rules()[name]
    assert (name, rule.severity) in check_example(rule.bad_example)
    assert name not in dict(check_example(rule.good_example))
