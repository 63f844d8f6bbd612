"""What `check` and `convert` say about settings files and about tool-migrate's own records."""

import pytest

from tests.support.builders import PROMPT
from tests.support.command import commit_all, run_cli_in_process, write_files
from tests.support.paths import FIXTURES


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.yaml", 'model: m\nstop_sequences: ["</function_calls>"]\n', [2]),
        ("a.json", '{"bot": {\n"stop": "</function_calls>"}}', [2]),
        ("a.toml", '[bot]\nstop = ["END", "</function_calls>"]\n', [2]),
        ("a.yaml", 'closing_tags: ["</function_calls>"]\n', []),
    ],
)
def test_check_reports_a_legacy_stop_sequence_in_settings(tmp_path, name, text, lines):
    write_files(tmp_path, {name: text})
    findings = run_cli_in_process("check", ".", "--format", "json", cwd=tmp_path).json
    assert [item["line"] for item in findings if item["rule"] == "legacy-stop-sequence"] == lines


def test_convert_lists_an_ignored_prompt_but_no_recording_or_run_directory(tmp_path):
    commit_all(write_files(tmp_path, {".gitignore": "*.jsonl\ndraft.txt\n"}))
    recording = (FIXTURES / "program/traffic.jsonl").read_bytes()
    run_files = {"run/.gitignore": "*\n", "run/tool-migrate-run.json": {}, "run/a.html": PROMPT}
    write_files(tmp_path, {"draft.txt": PROMPT, "traffic.jsonl": recording, **run_files})
    summary = run_cli_in_process("convert", ".", "--diff", cwd=tmp_path).stderr
    assert [name in summary for name in ("draft.txt", "traffic", "a.html")] == [True, False, False]
