"""Runs the commands and code in the docs, and checks their documented output."""

import doctest
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from migrate.cli import COMMANDS
from tests.compare.harness import run_command
from tests.support.builders import LEGACY_REQUEST, NATIVE_REQUEST
from tests.support.command import commit_all, run_cli, write_files
from tests.support.paths import FIXTURES, ROOT
from tests.support.upstream import (
    Upstream,
    make_call_reply,
    make_isolated_environment,
    make_text_reply,
)

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SKILL = ROOT / "skills/tool-migrate/SKILL.md"
NEEDS_BASH = pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def extract_code_blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"))


def load_schema(name):
    return json.loads((ROOT / f"schemas/{name}.schema.json").read_bytes())


def run_shell(command, directory, environment=os.environ):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=directory,
        env=environment | ENVIRONMENT,
        **output,
    )


def parse_expected_status(command, expected_output):
    """Return the status in a `# exits N` comment, else 1 if `expected_output` has an error."""
    if match := re.search(r"# exits (\d+)", command):
        return int(match[1])
    return 1 if ": error: " in expected_output else 0


@NEEDS_BASH
@pytest.mark.parametrize(
    "session",
    [
        pytest.param(block, id=page.stem)
        for page in PAGES
        for block in extract_code_blocks(page, "console")
    ],
)
def test_each_session_prints_and_exits_as_it_shows(tmp_path, session):
    shutil.copytree(FIXTURES, tmp_path / "fixtures")
    commit_all(tmp_path)
    for command, expected_output in re.findall(
        r"(?m)^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", session
    ):
        result = run_shell(command.replace("\n> ", "\n"), tmp_path)
        assert doctest.OutputChecker().check_output(
            expected_output, result.stdout, doctest.ELLIPSIS
        ), result.stdout
        assert result.returncode == parse_expected_status(command, expected_output), command


def test_the_skill_has_valid_frontmatter_and_at_most_100_lines():
    text = SKILL.read_text(encoding="utf-8")
    frontmatter = YAML(typ="safe").load(text.split("---\n")[1])
    assert frontmatter["name"] == SKILL.parent.name
    assert 0 < len(frontmatter["description"]) <= 1024
    assert not re.search("[<>]", frontmatter["description"])
    assert len(text.splitlines()) <= 100


@NEEDS_BASH
def test_the_skills_commands_migrate_a_program(tmp_path):
    def run_block(block):
        for command in block.splitlines():
            result = run_shell(command, tmp_path, environment)
            assert result.returncode == parse_expected_status(command, ""), result.stdout

    for name in ("api.py", "timetable.py"):
        shutil.copy(FIXTURES / "program" / name, tmp_path)
    record_block, inspect_block, verify_block = extract_code_blocks(SKILL, "sh")
    script = [
        make_call_reply("next_train", {"station": "Ghent"}),
        make_text_reply("At 09:14."),
        make_call_reply("ticket_price", {"passengers": 3}),
        make_text_reply("36 euros."),
    ]
    shutil.copy(FIXTURES / "program/before.py", tmp_path / "app.py")
    with Upstream(script) as upstream:
        environment = make_isolated_environment(tmp_path, ANTHROPIC_BASE_URL=upstream.url)
        run_block(record_block)
    run_block(inspect_block)
    shutil.copy(FIXTURES / "program/after.py", tmp_path / "app.py")
    run_block(verify_block)


def test_library_examples_pass():
    examples = doctest.DocTestParser().get_doctest(
        "\n".join(extract_code_blocks("docs/library.md", "pycon")), {}, "library", None, 0
    )
    outcome = doctest.DocTestRunner().run(examples)
    assert (outcome.failed, outcome.attempted > 5) == (0, True)


@pytest.mark.parametrize(
    "line",
    [
        line
        for page in PAGES
        for block in extract_code_blocks(page, "sh")
        for line in block.splitlines()
        if line.startswith("tool-migrate compare")
    ],
)
def test_each_comparison_is_ready_to_run(monkeypatch, line):
    monkeypatch.chdir(ROOT)
    assert list(run_command(*shlex.split(line)[1:], "--dry-run").json) == ["legacy", "native"]


def test_the_suite_the_settings_and_the_findings_fit_their_schemas(tmp_path):
    jsonschema.validate(
        YAML(typ="base").load(extract_code_blocks("docs/compare.md", "yaml")[0]),
        load_schema("suite"),
    )
    write_files(tmp_path, {"pyproject.toml": extract_code_blocks("docs/convert.md", "toml")[0]})
    shutil.copy(
        FIXTURES / "prompts/weather.txt",
        write_files(tmp_path, {"prompts/shared.txt": ""}) / "prompts/shared.txt",
    )
    findings = run_cli("check", "--format", "json", cwd=tmp_path).json
    jsonschema.validate(findings, load_schema("findings") | {"minItems": 1})


def test_ci_runs_the_readmes_test_command():
    assert extract_code_blocks("README.md", "sh")[1].strip() in (ROOT / ".ci/run").read_text(
        encoding="utf-8"
    )


def extract_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_each_link_target_exists(page):
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in extract_anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_each_page():
    listed_paths = re.findall(r"(?m)^\| \[.*?\]\((.*?)\)", PAGES[0].read_text(encoding="utf-8"))
    assert sorted(ROOT / path for path in listed_paths) == PAGES[1:]


@pytest.mark.parametrize("command", [(), *zip(COMMANDS)])
def test_each_help_has_an_example(command):
    assert re.search(r"Examples?:\n +tool-migrate ", run_command(*command, "--help").stdout)


@NEEDS_BASH
def test_bash_completion(tmp_path):
    script = extract_code_blocks("docs/convert.md", "sh")[0]
    script += 'COMP_WORDS=(tool-migrate rule unans); COMP_CWORD=2; _tool_migrate_completion tool-migrate; echo "$COMPREPLY"'
    assert run_shell(script, tmp_path).stdout == "unanswered-call\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("variables", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(variables, is_coloured):
    controller, terminal = os.openpty()
    subprocess.run(
        [sys.executable, "-m", "migrate", "check", FIXTURES / "repository/web/tides.rb"],
        stdout=terminal,
        env=ENVIRONMENT | variables,
    )
    assert (b"\x1b[" in os.read(controller, 1000)) == is_coloured
    os.close(controller)
    os.close(terminal)


def test_the_dask_recipe_converts_a_log(tmp_path):
    from dask.distributed import Client, LocalCluster

    recipe = {}
    exec(extract_code_blocks("docs/library.md", "python")[0], recipe)
    lines = [LEGACY_REQUEST, {"system": "<tool_description><tool_name>a"}, LEGACY_REQUEST]
    write_files(tmp_path, {"in.jsonl": "".join(json.dumps(line) + "\n" for line in lines)})
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster):
        [error] = recipe["convert_logs"](str(tmp_path / "in.jsonl"), str(tmp_path / "out/*.jsonl"))
    assert error.findings[0].rule == "unclosed-tag"
    assert (
        list(map(json.loads, (tmp_path / "out/0.jsonl").read_bytes().splitlines()))
        == [NATIVE_REQUEST] * 2
    )
