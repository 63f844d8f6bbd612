"""Only one whole prompt is edited: not a table, a log record, or a file of several prompts."""

import json

import pytest

from tests.support.builders import SKELETON, format_definition
from tests.support.command import run_cli_in_process, snapshot_files, write_files

FIND, DROP = (format_definition(name).replace("\n", "") for name in ("find", "drop"))


def is_edited(directory, name, text):
    before = snapshot_files(write_files(directory, {name: text}))
    result = run_cli_in_process("convert", ".", "--write", "--allow-dirty", cwd=directory)
    assert result.status == 0
    return snapshot_files(directory) != before


@pytest.mark.parametrize(
    ("opening", "expected"),
    [
        ("Du bist ein Berater.", True),
        ("あなたはサポート担当です。", True),
        ("Help customers with orders.", True),
        ("Why does this fail?", False),
    ],
)
def test_a_string_that_addresses_a_model_is_a_prompt(tmp_path, opening, expected):
    assert is_edited(tmp_path, "a.json", json.dumps({"a": f"{opening}\n{FIND}"})) == expected


@pytest.mark.parametrize(
    ("key", "expected"), [("userId", False), ("rating", False), ("timestamp", False), ("id", True)]
)
def test_a_log_record_is_not_a_prompt(tmp_path, key, expected):
    assert (
        is_edited(tmp_path, "a.jsonl", json.dumps({key: 4, "prompt": f"Why?\n{FIND}"})) == expected
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"# Free\nYou are a clerk.\n{FIND}\n## Paid\nYou are the admin.\n{DROP}\n", False),
        (f"Sell.\n{SKELETON}\n{FIND}\n---\nDelete.\n{SKELETON}\n{DROP}\n", False),
        (f"You are a clerk.\n{SKELETON}\n# Books\n{FIND}\n# Data\nYou can also:\n{DROP}\n", True),
        (f" a | b\n---+---\n 1 | You help. {FIND}\n 2 | You help. {DROP}\n", False),
    ],
)
def test_several_prompts_in_one_text_are_not_pooled(tmp_path, text, expected):
    assert is_edited(tmp_path, "a.md", text) == expected


@pytest.mark.parametrize("delimiter", ";,|\t")
def test_a_table_saved_as_text_prints_only_the_tools_of_each_row(tmp_path, delimiter):
    rows = [["plan", "prompt", "key"], ["a", f"You help. {FIND}", "hunter2"], ["b", DROP, "x"]]
    write_files(tmp_path, {"a.txt": "".join(delimiter.join(row) + "\n" for row in rows)})
    result = run_cli_in_process("convert", "a.txt", cwd=tmp_path)
    names = [[tool["name"] for tool in row["tools"]] for row in result.json.values()]
    assert (names, "hunter2" in result.stdout) == ([["find"], ["drop"]], False)
