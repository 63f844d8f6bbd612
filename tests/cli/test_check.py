import json

import pytest
from lxml import etree

from migrate.files.file_findings import FileFinding
from migrate.findings import Finding, Severity
from migrate.lint.file_checks import CheckResult
from migrate.lint.output.formats import FORMATTERS, format_sarif
from tests.support.builders import (
    NATIVE_REQUEST,
    PROMPT,
    format_definition,
    make_tool,
    parametrize_cases,
)
from tests.support.command import commit_all, format_locations, run_cli, write_files

INVALID_TOOL = json.dumps(make_tool("a.b"))
UNDESCRIBED = {"name": "a", "input_schema": {"type": "object"}}
CONTROL_CHARACTER_DEFINITION = format_definition(
    "x\x1b[31m\n::set-output name=a::b ##[error]%0A]]>\u202e"
)


def run_check(directory, files, *options):
    return run_cli("check", *options, "--format", "json", cwd=write_files(directory, files))


def test_text_shows_the_line_with_a_caret(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    outcome = run_cli(
        "check",
        cwd=write_files(
            tmp_path, {"a.yaml": "天气: {name: a.b, description: A, input_schema: {type: object}}"}
        ),
    )
    assert (outcome.status, outcome.stdout.splitlines()) == (
        1,
        [
            "a.yaml:1:6: error: the tool name 'a.b' does not match [a-zA-Z0-9_-]{1,128} [tool-name]",
            "    1 | 天气: {name: a.b, description: A, input_schema: {type: object}}",
            "      |        ^",
            "  Rename it, such as to 'a_b'.",
        ],
    )


@parametrize_cases(
    "content, options, status",
    {
        "clean": (NATIVE_REQUEST, [], 0),
        "warning": (UNDESCRIBED, [], 0),
        "warning, strict": (UNDESCRIBED, ["--strict"], 1),
        "legacy": ({"system": PROMPT}, [], 1),
        "legacy, allowed": ({"system": PROMPT}, ["--allow-legacy"], 0),
        "ignored": (INVALID_TOOL, ["--ignore", "duplicate-tool,tool-name"], 0),
        "not selected": (INVALID_TOOL, ["--select", "migration"], 0),
        "unreadable, not selected": ('{"a": "<tool_name>', ["--select", "migration"], 1),
        "missing path": (NATIVE_REQUEST, [".", "gone"], 2),
    },
)
def test_the_exit_status(tmp_path, content, options, status):
    assert run_check(tmp_path, {"a.json": content}, *options).status == status


@parametrize_cases(
    "config, options, message",
    {
        "rule": ("", ["--select", "tool-nmae"], "Did you mean 'tool-name'?"),
        "rule in the config": (
            'per-file-ignores = {"*" = ["prefil"]}',
            [],
            "Did you mean 'prefill'?",
        ),
        "key": ("allow_legacy = true", [], "Did you mean 'allow-legacy'?"),
        "type": ('ignore = "tool-name"', [], "must be a list of strings"),
        "section": ("[tool]\ntool-migrate = true", [], "must be a table"),
        "syntax": ("strict = ", [], "not valid TOML"),
        "no baseline": ("", ["--baseline", "b.json"], "--update-baseline"),
        "no baseline at all": ("", ["--baseline", "tool-migrate.toml"], "can't be used"),
    },
)
def test_a_setup_error_names_its_cause(tmp_path, config, options, message):
    outcome = run_cli("check", *options, cwd=write_files(tmp_path, {"tool-migrate.toml": config}))
    assert (outcome.status, message in outcome.stderr) == (2, True)


def test_the_config_ignores_rules_by_path(tmp_path):
    config = '[tool.tool-migrate.per-file-ignores]\n"old/" = ["migration"]'
    outcome = run_check(
        tmp_path,
        {
            "pyproject.toml": config,
            "old/a.txt": PROMPT,
            "old/b.json": INVALID_TOOL,
            "a.txt": PROMPT,
        },
    )
    assert format_locations(outcome) == ["a.txt:4:1 legacy-definition", "old/b.json:1:2 tool-name"]


@parametrize_cases(
    "name, content, finding_count",
    {
        "same line": (
            "a.py",
            f"A = {INVALID_TOOL}  # tool-migrate: ignore[tool-name]\nB = {INVALID_TOOL}",
            1,
        ),
        "line before": (
            "a.py",
            f"# tool-migrate: ignore\nA = {INVALID_TOOL}\nB = {INVALID_TOOL}",
            1,
        ),
        "mistyped rule": ("a.py", f"A = {INVALID_TOOL}  # tool-migrate: ignore[tool-nmae]", 2),
        "another rule": ("a.py", f"A = {INVALID_TOOL}  # tool-migrate: ignore[prefill]", 1),
        "above a string": ("a.py", f"# tool-migrate: ignore[migration]\nA = '''\n{PROMPT}'''", 0),
        "YAML header": (
            "a.yaml",
            f"a: |  # tool-migrate: ignore\n  x\n  {format_definition().replace(chr(10), '')}",
            0,
        ),
        "Markdown": (
            "a.md",
            f"<!-- tool-migrate: ignore -->\n{format_definition()}\n{format_definition('b')}",
            1,
        ),
        "in a Python string": ("a.py", f"A = {INVALID_TOOL}\nB = '# tool-migrate: ignore-file'", 1),
        "in a YAML string": (
            "a.yaml",
            f"a: {INVALID_TOOL}\nb: |\n  # tool-migrate: ignore-file\n",
            1,
        ),
        "after a YAML string": (
            "a.yaml",
            f"b: |\n  é\n# tool-migrate: ignore\na: {INVALID_TOOL}\n",
            0,
        ),
        "in a JSON string": (
            "a.json",
            f'{{"a": {INVALID_TOOL}, "b": "# tool-migrate: ignore-file"}}',
            1,
        ),
        "JSON's stand-in": ("a.json", f'{{"//": "tool-migrate: ignore",\n"a": {INVALID_TOOL}}}', 0),
        "in inline code": ("a.md", f"{PROMPT}Write `<!-- tool-migrate: ignore-file -->`.", 1),
        "in a fence": ("a.md", f"{PROMPT}```\n# tool-migrate: ignore-file\n```\n", 1),
        "in a sentence": ("a.txt", f"{PROMPT}Write # tool-migrate: ignore-file", 1),
        "whole file": ("a.j2", f"{PROMPT}{{# tool-migrate: ignore-file[legacy-definition] #}}", 0),
    },
)
def test_a_comment_ignores_findings(tmp_path, name, content, finding_count):
    assert len(run_check(tmp_path, {name: content}).json) == finding_count


@parametrize_cases(
    "code, expected",
    {
        "tool": (f"T = [other, {INVALID_TOOL}]", ["a.py:1:22 tool-name"]),
        "computed parts": (
            "T = {'name': name, 'description': d, 'input_schema': Model.schema()}",
            [],
        ),
        "computed and literal": (
            "T = {'name': 'a b', 'description': d, 'input_schema': {**base}}",
            ["a.py:1:14 tool-name"],
        ),
        "message being built": (
            "m.append({'role': 'user', 'content': [{'type': 'tool_result', 'tool_use_id': b.id}]})",
            [],
        ),
        "call": (
            f"create(model=m, tools=[{json.dumps(make_tool())}],\n tool_choice={{'type': 'tool', 'name': 'b'}})",
            ["a.py:2:39 tool-choice"],
        ),
        "parser": ("a = 1\nb = text.split('<function_calls>')", ["a.py:2:17 legacy-tag-in-code"]),
        "stop list": (
            "stop_sequences=[\n  '</function_calls>',\n]\nm = 'claude-2.1'",
            ["a.py:2:4 legacy-stop-sequence", "a.py:4:6 retired-model"],
        ),
        "prefill": (
            "m = {'role': 'assistant', 'content': '<function_calls>'}",
            ["a.py:1:14 prefill"],
        ),
        "not legacy at all": ("m = 'claude-2.1'  # tool_use", []),
        "comment": ("# No more <function_calls> here.", []),
    },
)
def test_only_python_literals_are_checked(tmp_path, code, expected):
    assert format_locations(run_check(tmp_path, {"a.py": code})) == expected


@pytest.mark.parametrize("format_name", ["text", *FORMATTERS])
def test_text_from_a_file_stays_text(tmp_path, format_name):
    name = "a,b%0A.txt"
    outcome = run_cli(
        "check",
        "--format",
        format_name,
        cwd=write_files(tmp_path, {name: CONTROL_CHARACTER_DEFINITION.replace("\n", "", 1)}),
    )
    commands = [line for line in outcome.stdout.splitlines() if line.lstrip().startswith("::")]
    assert (outcome.status, "\x1b" in outcome.stdout, "\u202e" in outcome.stdout) == (
        1,
        False,
        False,
    )
    assert len(commands) == 2 * (format_name == "github")
    assert all(" file=a%2Cb%250A.txt," in line for line in commands)
    assert format_name not in ("text", "github") or "##[" not in outcome.stdout


def test_github_and_sarif_give_paths_from_the_root_of_the_repository(tmp_path):
    commit_all(write_files(tmp_path, {"app/a.json": make_tool("a.b")}))
    *annotations, totals = run_cli(
        "check", "--format", "github", cwd=tmp_path / "app"
    ).stdout.splitlines()
    assert [line.split(",")[0] for line in annotations] == ["::error file=app/a.json"]
    assert totals == "Found 1 error and 0 warnings. 1 file seen, 0 skipped."
    [sarif] = run_cli("check", "--format", "sarif", cwd=tmp_path / "app").json["runs"]
    [result], [rule] = sarif["results"], sarif["tool"]["driver"]["rules"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "app/a.json"},
        "region": {"startLine": 2, "startColumn": 3, "endLine": 2, "endColumn": 4},
    }
    assert "{{1,128}}" in result["message"]["text"]
    assert "Bad:" in rule["help"]["text"]


def test_sarif_keeps_the_errors_within_githubs_limit():
    warning = FileFinding("a.json", Finding("prefill", Severity.WARNING, "a cause"))
    error = FileFinding("b.json", Finding("tool-name", Severity.ERROR, "a cause"))
    [sarif] = json.loads(format_sarif(CheckResult([*[warning] * 25_000, error], "")))["runs"]
    assert (len(sarif["results"]), sarif["results"][0]["ruleId"]) == (25_000, "tool-name")
    assert "25,001" in sarif["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]


def test_sarif_and_junit_hold_the_findings(tmp_path):
    write_files(tmp_path, {"a b.json": [UNDESCRIBED, make_tool("a.b")]})
    [sarif] = run_cli("check", "--format", "sarif", cwd=tmp_path).json["runs"]
    locations = [result["locations"][0]["physicalLocation"] for result in sarif["results"]]
    assert [
        (location["artifactLocation"]["uri"], location["region"]["startLine"])
        for location in locations
    ] == [
        ("a%20b.json", 2),
        ("a%20b.json", 9),
    ]
    assert [rule["id"] for rule in sarif["tool"]["driver"]["rules"]] == [
        "missing-description",
        "tool-name",
    ]
    junit = etree.fromstring(run_cli("check", "--format", "junit", cwd=tmp_path).stdout.encode())
    assert (junit.get("tests"), junit.get("failures")) == ("2", "1")


def test_rule_explains_one_rule_or_lists_them():
    assert "Bad:\n    {" in run_cli("rule", "tool-name").stdout
    assert "unanswered-call " in run_cli("rule").stdout
    assert run_cli("rule", "tool-nme").status == 2
