"""The machine-readable output formats of `check`."""

import json
import os
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from urllib.parse import quote
lazy from importlib.metadata import version

from migrate.files.discovery.git import find_repository_root
from migrate.files.file_findings import FileFinding
from migrate.findings import Rule, Severity
from migrate.findings.catalog.discovery import load_rules
from migrate.lint.file_checks import CheckResult
from migrate.model import JsonObject
from migrate.text.terminal_escape import escape_for_terminal, escape_json_text
lazy from migrate.files.io.junit import JunitCase, format_junit_xml

_GITHUB_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}
_MAX_SARIF_RESULTS = 25_000  # GitHub refuses a file that has more.


def build_record(file_finding: FileFinding) -> JsonObject:
    finding = file_finding.finding
    return {
        "path": file_finding.path,
        "line": finding.line,
        "column": finding.column,
        "rule": finding.rule,
        "severity": finding.severity.value,
        "message": finding.message,
    }


def format_json(result: CheckResult) -> str:
    records = (json.dumps(build_record(item), ensure_ascii=False) for item in result.findings)
    return escape_json_text("[\n" + ",\n".join(records) + "\n]\n") if result.findings else "[]\n"


def _relativize_paths(findings: Sequence[FileFinding]) -> dict[str, str]:
    """Map the path of each of `findings` to its repository-relative path, for GitHub."""
    root = find_repository_root(os.getcwd())
    paths = {}
    for path in {item.path for item in findings}:
        absolute = Path(os.path.abspath(path))
        is_inside = root and absolute.is_relative_to(root)
        paths[path] = absolute.relative_to(root).as_posix() if root and is_inside else path
    return paths


def format_github(result: CheckResult) -> str:
    """Format `result` as annotations, then totals: GitHub shows only ten of each level."""
    paths, lines = _relativize_paths(result.findings), []
    for item in result.findings:
        finding = item.finding
        file = _escape_github_data(paths[item.path]).replace(":", "%3A").replace(",", "%2C")
        properties = f"file={file},line={finding.line},col={finding.column},title={finding.rule}"
        message = _escape_github_data(finding.message)
        lines.append(f"::{_GITHUB_LEVELS[finding.severity]} {properties}::{message}")
    return "\n".join([*lines, result.totals, ""])


def _escape_github_data(text: str) -> str:
    return escape_for_terminal(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def format_sarif(result: CheckResult) -> str:
    findings, rules = result.findings, load_rules()
    run: JsonObject = {"columnKind": "unicodeCodePoints"}
    if len(findings) > _MAX_SARIF_RESULTS:
        text = f"Only the {_MAX_SARIF_RESULTS:,} most severe of {len(findings):,} findings follow."
        notice = {"level": "warning", "message": {"text": text}}
        run["invocations"] = [{"executionSuccessful": True, "toolExecutionNotifications": [notice]}]
        order = list(Severity)
        findings = sorted(findings, key=lambda item: order.index(item.finding.severity))
        findings = findings[:_MAX_SARIF_RESULTS]
    rule_names = sorted({item.finding.rule for item in findings})
    descriptors = [_build_sarif_rule(rules[name]) for name in rule_names]
    paths = _relativize_paths(findings)
    run["tool"] = {
        "driver": {"name": "tool-migrate", "version": version("tool-migrate"), "rules": descriptors}
    }
    run["results"] = [_build_sarif_result(item, paths[item.path]) for item in findings]
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0"}
    return escape_json_text(json.dumps({**log, "runs": [run]})) + "\n"


def _build_sarif_text(text: str) -> JsonObject:
    """Build a SARIF message from `text`, doubling braces, which mark placeholders."""
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _build_sarif_rule(rule: Rule) -> JsonObject:
    explanation = " ".join(rule.explanation.split())
    examples = (
        f"\n\nBad:\n{rule.bad_example}\n\nGood:\n{rule.good_example}" if rule.bad_example else ""
    )
    return {
        "id": rule.name,
        "shortDescription": _build_sarif_text(rule.summary),
        "fullDescription": _build_sarif_text(explanation),
        "help": _build_sarif_text(f"{rule.summary} {explanation}{examples}"),
        "defaultConfiguration": {"level": rule.severity.value},
    }


def _build_sarif_result(file_finding: FileFinding, path: str) -> JsonObject:
    finding = file_finding.finding
    uri = Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))
    region = {
        "startLine": finding.line,
        "startColumn": finding.column,
        "endLine": finding.line,
        "endColumn": finding.column + 1,
    }
    return {
        "ruleId": finding.rule,
        "level": finding.severity.value,
        "message": _build_sarif_text(finding.message),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    }


def format_junit(result: CheckResult) -> str:
    suites = {}
    for path, group in groupby(result.findings, lambda item: item.path):
        suites[path] = [
            JunitCase(
                f"{finding.rule} at {finding.line}:{finding.column}",
                "failure" if result.is_failure(finding.severity) else None,
                finding.message,
            )
            for finding in (item.finding for item in group)
        ]
    return format_junit_xml(suites or {"tool-migrate": [JunitCase("check", None, result.totals)]})


FORMATTERS: dict[str, Callable[[CheckResult], str]] = {
    "json": format_json,
    "github": format_github,
    "sarif": format_sarif,
    "junit": format_junit,
}
