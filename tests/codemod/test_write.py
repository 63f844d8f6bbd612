"""`--write` edits files in place, atomically, and preserves all other bytes."""

import json
import shutil
import sys
import textwrap
lazy import resource

import pytest
from ruamel.yaml import YAML

from migrate.codemod.options import MigrationOptions
from migrate.codemod.plan.edits import EditPlan
from migrate.codemod.verify import verify_plan
from migrate.conversion import ReadOptions
from migrate.files.formats import read_document
from migrate.lint.converted import ConvertedChecker
from tests.support.builders import (
    ACT_DEFINITION,
    LEGACY_REQUEST,
    NATIVE_REQUEST,
    PROMPT,
    SKELETON,
    TOOLS,
    format_calls,
    format_definition,
    format_invoke,
    format_results,
    make_assistant_message,
    make_text_block,
    make_tool_use,
    parametrize_cases,
)
from tests.support.command import commit_all, run_cli, run_git, snapshot_files, write_files
from tests.support.paths import FIXTURES

CHAT_REQUEST = {"model": "gpt-4o", "messages": [{"role": "system", "content": PROMPT}]}
POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def write_and_snapshot(directory, files, status=0):
    """Run `--write` on `files`, assert that it is idempotent, and return the snapshot."""
    assert (
        run_cli(
            "convert", ".", "--write", "--allow-dirty", cwd=write_files(directory, files)
        ).status
        == status
    )
    after = snapshot_files(directory)
    run_cli("convert", ".", "--write", "--allow-dirty", cwd=directory)
    assert snapshot_files(directory) == after
    return after


@pytest.fixture
def repository(tmp_path):
    return commit_all(shutil.copytree(FIXTURES / "repository", tmp_path / "repository"))


def test_the_sample_repository_migrates(repository):
    before = snapshot_files(repository)
    assert run_cli("check", cwd=repository).status == 1
    result = run_cli("convert", ".", "--write", "--report", "json", cwd=repository)
    after = snapshot_files(repository)
    assert result.status == 0
    assert {name for name in after if after[name] != before.get(name)} == {
        path for file in result.json["files"] for path in file["written"]
    }
    assert not any(
        after[name] != before[name]
        for name in before
        if name.startswith(("app", "web", "note", "build", "docs"))
    )
    assert {"old": "Billing::refund", "new": "Billing__refund", "tool": None} in [
        rename for entry in result.json["files"] for rename in entry["renames"]
    ]
    manual_tasks = {
        (entry["path"], entry["line"]) for file in result.json["files"] for entry in file["by_hand"]
    }
    remaining = {
        (entry["path"], entry["line"])
        for entry in run_cli("check", "--format", "json", cwd=repository).json
        if entry["severity"] != "note"
    }
    assert {path for path, _ in remaining} == {path for path, _ in manual_tasks}
    assert run_cli("convert", ".", "--write", cwd=repository).status == 0
    assert snapshot_files(repository) == after


def test_diff_matches_write(repository, tmp_path):
    copy = shutil.copytree(repository, tmp_path / "copy")
    before = snapshot_files(repository)
    patch = run_cli("convert", ".", "--diff", cwd=repository).stdout
    assert snapshot_files(repository) == before
    run_git(copy, "apply", input=patch.encode())
    run_cli("convert", ".", "--write", cwd=repository)
    assert snapshot_files(copy) == snapshot_files(repository)


def test_jobs_change_neither_the_output_nor_its_order(repository):
    assert run_cli("convert", ".", "--diff", "-j2", cwd=repository) == run_cli(
        "convert", ".", "--diff", "-j1", cwd=repository
    )
    assert run_cli("check", "-j2", cwd=repository) == run_cli("check", "-j1", cwd=repository)


@pytest.mark.parametrize(
    ("line_ending", "encoding"),
    [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\r\n", "utf-16")],
)
def test_write_preserves_unedited_bytes(tmp_path, line_ending, encoding):
    def serialize(prompt):
        return prompt.replace("\n", line_ending).encode(encoding)

    source = f"  Café \t\n\n\nYou may call them like this:\n{SKELETON}\n{ACT_DEFINITION}\n\nEnd.\n{{{{ x }}}} "
    after = write_and_snapshot(tmp_path, {"a.j2": serialize(source)})
    assert after["a.j2"] == serialize("  Café \t\n\n\nEnd.\n{{ x }} ")
    assert json.loads(after["a.tools.json"].decode()) == TOOLS


@parametrize_cases(
    "name, content, has_tools",
    {
        "fence": ("a.md", f"Like so:\n```xml\n{ACT_DEFINITION}\n```", False),
        "Jinja condition": ("a.j2", f"Hi\n{{% if admin %}}{ACT_DEFINITION}{{% endif %}}", False),
        "Jinja comment": ("a.j2", f"Hi\n{{# {ACT_DEFINITION} #}}", False),
        "Handlebars loop": ("a.hbs", f"Hi\n{{{{#each a}}}}{ACT_DEFINITION}{{{{/each}}}}", False),
        "ERB block": ("a.erb", f"Hi\n<% roles.each do |role| %>{ACT_DEFINITION}<% end %>", False),
        "placeholder": ("a.txt", "Hi\n" + format_definition(description="For {{ user }}."), False),
        "list filled in later": ("a.txt", f"{SKELETON}\n<tools>\n$tools$\n</tools>", False),
        "comment": ("a.hbs", f"Hi\n{{{{!-- {ACT_DEFINITION} --}}}}", False),
        "HTML comment": ("a.md", f"Hi\n<!-- {ACT_DEFINITION} -->", False),
        "indented code": (
            "a.md",
            f"It was:\n\n{textwrap.indent(ACT_DEFINITION, '    ')}\n\nEnd.",
            False,
        ),
        "condition in a request": (
            "a.json",
            json.dumps({"model": "m", "system": f"{{% if a %}}{ACT_DEFINITION}{{% endif %}}"}),
            False,
        ),
        "condition in a YAML comment": (
            "a.yaml",
            f"# {{% if admin %}}\np: {json.dumps(PROMPT)}\n# {{% endif %}}\n",
            False,
        ),
        "condition around a YAML document": (
            "a.yaml",
            f"{{{{ if .admin }}}}\n---\np: {json.dumps(PROMPT)}\n---\n{{{{ end }}}}\n",
            False,
        ),
        "condition in a transcript": (
            "a.j2",
            f"{{% if a %}}{ACT_DEFINITION}{{% endif %}}\n\nHuman: Hi\n\nAssistant: {format_calls(format_invoke())}",
            False,
        ),
        "bare slot for the list": ("a.txt", f"Hi\n{SKELETON}\n{{tools}}", False),
        "included tools": (
            "a.j2",
            f"Hi\n<tools>{ACT_DEFINITION}{{% include 'more' %}}</tools>",
            False,
        ),
        "would be empty": ("a.xml", f"<tools>{ACT_DEFINITION}</tools>\n", True),
        "only front matter would be left": (
            "a.md",
            f"---\nmodel: m\n---\n{ACT_DEFINITION}\n",
            True,
        ),
        "stop sequence in settings": ("a.yaml", "stop: ['</function_calls>']\n", False),
        "other extension": ("a.cfg", PROMPT, True),
        "another vendor": ("a.json", json.dumps(CHAT_REQUEST), False),
    },
)
def test_runtime_dependent_prompt_is_skipped_and_listed(tmp_path, name, content, has_tools):
    result = run_cli(
        "convert", ".", "--write", "--allow-dirty", cwd=write_files(tmp_path, {name: content})
    )
    after = snapshot_files(tmp_path)
    assert (after[name], "a.tools.json" in after) == (content.encode(), has_tools)
    assert f" {name}:" in result.stderr.partition("Left to change by hand:")[2]


def test_a_refused_prompt_gets_no_warning_about_its_result():
    result = run_cli(
        "convert", "-", stdin=f"{PROMPT}\nHuman: Hi\n\nAssistant: <function_calls>\n<invoke>"
    )
    assert (result.status, "rejected-result" in result.stderr) == (1, False)


def test_a_prompt_with_turns_before_its_placeholder_is_edited(tmp_path):
    turns = "\nHuman: Hi\n\nAssistant: Hello.\n\nHuman: {question}\n\nAssistant:"
    after = write_and_snapshot(tmp_path, {"a.txt": PROMPT + turns})
    assert (after["a.txt"].decode(), list(after)) == (
        f"Be brief.\n{turns}",
        ["a.tools.json", "a.txt"],
    )


@pytest.mark.parametrize(
    ("edited", "expected_rules"), [("Be brief.", []), (PROMPT, ["not-editable"])]
)
def test_an_edited_prompt_must_need_no_second_edit(edited, expected_rules):
    document = read_document("prompt", PROMPT, named=True)
    problems = verify_plan(
        EditPlan(prompts=[edited]), document, MigrationOptions(ReadOptions(), ConvertedChecker())
    )
    assert [problem.rule.name for problem in problems] == expected_rules


@pytest.mark.parametrize(("existing", "status"), [(TOOLS, 0), ({"tools": []}, 1)])
def test_diff_checks_an_existing_tools_file(tmp_path, existing, status):
    write_files(tmp_path, {"a.txt": PROMPT, "a.tools.json": existing})
    result = run_cli("convert", ".", "--diff", cwd=tmp_path)
    assert (result.status, "a.tools.json" in result.stdout, "a.txt" in result.stdout) == (
        status,
        False,
        not status,
    )


def test_long_file_name_is_converted(tmp_path):
    assert len(write_and_snapshot(tmp_path, {f"{'a' * 200}.txt": PROMPT})) == 2


def test_git_ignored_tools_file_is_reported(tmp_path):
    result = run_cli(
        "convert",
        ".",
        "--write",
        cwd=commit_all(write_files(tmp_path, {".gitignore": "*.json", "a.txt": PROMPT})),
    )
    assert "ignores a.tools.json" in result.stderr


def test_the_diff_of_a_long_log_applies(tmp_path):
    line = json.dumps(LEGACY_REQUEST) + "\n"
    commit_all(write_files(tmp_path, {"a.jsonl": line * 2100 + "{}\n" + line}))
    run_git(
        tmp_path, "apply", input=run_cli("convert", ".", "--diff", cwd=tmp_path).stdout.encode()
    )
    assert (tmp_path / "a.jsonl").read_text().count(json.dumps(NATIVE_REQUEST)) == 2101


def test_log_and_prompt_with_one_stem_get_separate_tools_files(tmp_path):
    after = write_and_snapshot(
        tmp_path,
        {"a.jsonl": json.dumps({"prompt": PROMPT}), "a.txt": f"Hi {format_definition('b')}"},
    )
    assert len([name for name in after if name.endswith(".tools.json")]) == 2


def test_sources_with_one_stem_keep_their_extensions(tmp_path):
    after = write_and_snapshot(
        tmp_path, {"a.txt": PROMPT, "a.py": f"P = {format_definition('other')!r}"}
    )
    assert sorted(after) == ["a.py", "a.py.tools.json", "a.txt", "a.txt.tools.json"]


@parametrize_cases(
    "options",
    {"compact": {"separators": (",", ":")}, "one line": {}, "tabs": {"indent": "\t"}},
)
def test_json_keeps_its_layout_and_its_other_values(tmp_path, options):
    def serialize(request, prompt):
        data = {"z": "NUMBER", "deep": [{"request": request}], "prompt": prompt, "é": "天"}
        return (
            json.dumps(data, **options)
            .replace('"NUMBER"', "1.50e400")
            .replace("\n", "\r\n")
            .encode()
        )

    after = write_and_snapshot(tmp_path, {"a.json": serialize(LEGACY_REQUEST, PROMPT)})
    assert after["a.json"] == serialize(NATIVE_REQUEST, "Be brief.\n")
    assert json.loads(after["a.tools.json"]) == TOOLS


def test_a_recorded_response_is_typed_by_its_request(tmp_path):
    def create_response(block, **stop):
        return {"type": "message", "id": "m", **make_assistant_message(block), **stop}

    legacy = create_response(
        make_text_block(format_calls(format_invoke(v=8))),
        stop_reason="stop_sequence",
        stop_sequence="</function_calls>",
    )
    after = write_and_snapshot(
        tmp_path, {"a.json": {"request": LEGACY_REQUEST, "response": legacy}}
    )
    native = create_response(make_tool_use(v=8), stop_reason="tool_use", stop_sequence=None)
    assert (json.loads(after["a.json"]), list(after)) == (
        {"request": NATIVE_REQUEST, "response": native},
        ["a.json"],
    )


def test_json_lines_preserves_unedited_lines(tmp_path):
    others = b'{"a":   1.50}\r\n{oops <tool_name>\r\n\r\n\xff\xfe\r\n'
    after = write_and_snapshot(
        tmp_path, {"a.jsonl": others + json.dumps(LEGACY_REQUEST).encode()}, status=1
    )
    assert after == {"a.jsonl": others + json.dumps(NATIVE_REQUEST).encode()}


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_yaml_keeps_its_comments_order_and_anchors(tmp_path, line_ending):
    def serialize(prompt):
        block = textwrap.indent(prompt, "    ")
        source = f"# Top\nz: yes   # why\nprompt: &p |  # note\n{block}\n# Gap\nagain: *p\nlist: [ a,b ]\n"
        return source.replace("\n", line_ending)

    after = write_and_snapshot(tmp_path, {"a.yaml": serialize(PROMPT)})["a.yaml"].decode()
    assert after == serialize("Be brief.\n")


@parametrize_cases(
    "source",
    {
        "flow": f"r: {json.dumps(LEGACY_REQUEST)}  # c",
        "flow root": f"# c\n{{r: {json.dumps(LEGACY_REQUEST)}}}",
        "stop first": "r:\n  stop_sequences: ['</function_calls>'] # c\n"
        + "".join(
            f"  {key}: {json.dumps(LEGACY_REQUEST[key])}\n" for key in ("system", "messages")
        ),
        "second document": f"a: 1 # c\n---\nr: {json.dumps(LEGACY_REQUEST)}\n",
    },
)
def test_a_yaml_request_converts_in_any_style(tmp_path, source):
    after = write_and_snapshot(tmp_path, {"a.yaml": source})["a.yaml"].decode()
    assert (list(YAML(typ="safe").load_all(after))[-1], "# c" in after) == (
        {"r": NATIVE_REQUEST},
        True,
    )


@pytest.mark.parametrize(
    "output", ["no", "12:30", "1e3", "a: b", " x\n", "a\n\n", "a\n  b", "a\rb", "#", "null"]
)
def test_yaml_strings_stay_strings_for_every_reader(tmp_path, output):
    result_block = format_results(
        f'<result><tool_name>act</tool_name><stdout json="true">{json.dumps(output)}</stdout></result>'
    )
    source = f"messages:\n- role: assistant\n  content: {json.dumps(format_calls(format_invoke()) + result_block)}\n"
    after = write_and_snapshot(tmp_path, {"a.yaml": source})["a.yaml"].decode()
    for version in ("1.1", "1.2"):
        loaded = YAML(typ="safe", pure=True).load(f"%YAML {version}\n---\n{after}")
        assert loaded["messages"][1]["content"][0]["content"] == output


def test_only_restorable_files_are_edited(tmp_path):
    write_files(tmp_path, {"loose/a.txt": PROMPT})
    repository = commit_all(
        write_files(tmp_path / "repo", dict.fromkeys(["clean.txt", "changed.txt"], PROMPT))
    )
    write_files(repository, {"changed.txt": PROMPT + "More.", "untracked.txt": PROMPT})
    before = snapshot_files(tmp_path)
    result = run_cli("convert", tmp_path, "--write")
    after = snapshot_files(tmp_path)
    assert (result.status, result.stderr.count("[not-restorable]")) == (1, 3)
    assert [name for name in after if after[name] != before.get(name)] == [
        "repo/clean.tools.json",
        "repo/clean.txt",
    ]


def test_different_existing_output_is_not_replaced(tmp_path):
    files = {"a.txt": PROMPT.encode(), "a.tools.json": b'{"tools": []}'}
    assert write_and_snapshot(tmp_path, files, status=1) == files


def test_equal_existing_output_allows_the_edit(tmp_path):
    after = write_and_snapshot(tmp_path, {"a.txt": PROMPT, "a.tools.json": json.dumps(TOOLS)})
    assert after == {"a.tools.json": json.dumps(TOOLS).encode(), "a.txt": b"Be brief.\n"}


@POSIX
def test_modes_and_links_are_kept(tmp_path):
    write_files(tmp_path, {"real/a.txt": PROMPT})
    (tmp_path / "real/a.txt").chmod(0o750)
    (tmp_path / "a.txt").symlink_to("real/a.txt")
    run_cli("convert", "a.txt", "--write", "--allow-dirty", cwd=tmp_path)
    assert (tmp_path / "a.txt").is_symlink()
    assert [
        (tmp_path / name).stat().st_mode & 0o777 for name in ("real/a.txt", "a.tools.json")
    ] == [0o750, 0o640]


# Runs the command, and injects a kill, an I/O error or a concurrent write at its nth file step.
FAULT_INJECTOR = """
import errno, os, sys
from migrate.cli import main

failure, countdown = sys.argv.pop(1), int(sys.argv.pop(1))

def hook(event, arguments):
    global countdown
    if event in ("open", "os.link", "os.rename", "os.chmod", "os.remove") and "-tmp" in str(arguments[0]):
        countdown -= 1
        if countdown == 0:
            if failure == "killed":
                os._exit(9)
            if failure == "concurrent write":
                with open("a.txt", "w") as file:
                    return file.write("Saved meanwhile.")
            raise OSError(errno.ENOSPC, "No space left")

sys.addaudithook(hook)
main()
"""


@pytest.mark.parametrize("failure", ["killed", "disk full"])
@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", PROMPT), ("a.jsonl", json.dumps({"prompt": PROMPT}))]
)
def test_failure_at_any_write_step_loses_no_data(tmp_path, failure, name, content):
    expected = write_and_snapshot(tmp_path / "finished", {name: content})
    statuses = []
    for step in range(1, 12):
        directory = write_files(tmp_path / str(step), {name: content})
        arguments = (failure, step, "convert", ".", "--write", "--allow-dirty")
        statuses.append(
            run_cli(
                *arguments, cwd=directory, command=[sys.executable, "-c", FAULT_INJECTOR]
            ).status
        )
        files = {
            path: data
            for path, data in snapshot_files(directory).items()
            if failure != "killed" or "-tmp" not in path
        }
        untouched = {name: content.encode()}
        assert expected.items() <= files.items() or files in (untouched, expected | untouched)
        assert expected.items() <= write_and_snapshot(directory, {}).items()
    assert statuses[0] != 0 == statuses[-1]


def test_a_request_with_no_messages_yet_is_a_request(tmp_path):
    request = {"system": PROMPT, "messages": [], "stop_sequences": ["</function_calls>"], "n": 1}
    after = json.loads(write_and_snapshot(tmp_path, {"a.json": {"request": request}})["a.json"])[
        "request"
    ]
    assert [*after.items()] == [("system", "Be brief."), *TOOLS.items(), ("messages", []), ("n", 1)]


def test_concurrently_modified_file_is_not_replaced(tmp_path):
    arguments = ("concurrent write", 1, "convert", ".", "--write", "--allow-dirty")
    directory = write_files(tmp_path, {"a.txt": PROMPT})
    result = run_cli(*arguments, cwd=directory, command=[sys.executable, "-c", FAULT_INJECTOR])
    assert (result.status, "It changed while" in result.stderr) == (1, True)
    assert snapshot_files(directory)["a.txt"] == b"Saved meanwhile."


@pytest.mark.parametrize("stops", [" ['</function_calls>']", "\n  - END\n  - </function_calls>"])
def test_an_edit_that_would_change_another_value_is_refused(tmp_path, stops):
    request = (
        f"request:\n  system: {json.dumps(PROMPT)}\n  messages: [{{role: user, content: Hi}}]\n"
    )
    files = {"a.yaml": f"{request}  stop_sequences: &stops{stops}\nother: *stops\n"}
    result = run_cli("convert", ".", "--write", "--allow-dirty", cwd=write_files(tmp_path, files))
    assert (result.status, "not-editable" in result.stderr) == (1, True)
    assert snapshot_files(tmp_path) == {"a.yaml": files["a.yaml"].encode()}


@pytest.mark.parametrize(
    ("name", "layout"),
    [("a.yaml", "prompt: @\nprompt: @\n"), ("a.json", '{"prompt": @, "prompt": @}')],
)
def test_prompt_under_a_repeated_key_is_refused(tmp_path, name, layout):
    files = {name: layout.replace("@", json.dumps(PROMPT)).encode()}
    result = run_cli("convert", ".", "--write", "--allow-dirty", cwd=write_files(tmp_path, files))
    assert (result.status, "not-editable" in result.stderr, snapshot_files(tmp_path)) == (
        1,
        True,
        files,
    )


@POSIX
def test_partial_write_leaves_no_temporary_file(tmp_path):

    files = {"a.txt": ("word " * 2000 + PROMPT).encode()}
    result = run_cli(
        *("convert", ".", "--write", "--allow-dirty"),
        cwd=write_files(tmp_path, files),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert (result.status, "write-failed" in result.stderr, snapshot_files(tmp_path)) == (
        1,
        True,
        files,
    )
