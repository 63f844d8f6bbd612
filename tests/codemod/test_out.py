import json

import pytest

from tests.support.builders import (
    LEGACY_REQUEST,
    NATIVE_PROMPT,
    NATIVE_REQUEST,
    PROMPT,
    format_definition,
)
from tests.support.command import run_cli, snapshot_files, write_files

TREE = {
    "a/agent.txt": PROMPT,
    "b/agent.txt": PROMPT,
    "b/agent.md": PROMPT,
    "c/log.jsonl": json.dumps(LEGACY_REQUEST) + "\n",
    "c/plain.txt": "No tools.",
    "d/native.json": NATIVE_REQUEST,
    "d/native.jsonl": json.dumps(NATIVE_REQUEST),
}


def test_the_tree_is_mirrored_even_into_itself(tmp_path):
    before = snapshot_files(write_files(tmp_path, TREE))
    for _ in range(2):
        assert run_cli("convert", ".", "--out", "a/out", cwd=tmp_path).status == 0
        assert {
            name: json.loads(data) for name, data in snapshot_files(tmp_path / "a/out").items()
        } == {
            "a/agent.json": NATIVE_PROMPT,
            "b/agent.md.json": NATIVE_PROMPT,
            "b/agent.txt.json": NATIVE_PROMPT,
            "c/log.jsonl": NATIVE_REQUEST,
        }
    assert before.items() <= snapshot_files(tmp_path).items()


@pytest.mark.parametrize(("to", "name"), [("xml", "native.txt"), ("xml-messages", "native.json")])
def test_directory_round_trip(tmp_path, to, name):
    write_files(tmp_path / "in", TREE)
    assert run_cli("convert", "in", "--to", to, "--out", "legacy", cwd=tmp_path).status == 0
    assert sorted(snapshot_files(tmp_path / "legacy")) == sorted([f"d/{name}", "d/native.jsonl"])
    assert run_cli("convert", "legacy", "--out", "back", cwd=tmp_path).status == 0
    assert [json.loads(data) for data in snapshot_files(tmp_path / "back").values()] == [
        NATIVE_REQUEST
    ] * 2


def test_output_never_overwrites_its_source(tmp_path):
    before = snapshot_files(write_files(tmp_path, {"a.json": LEGACY_REQUEST}))
    result = run_cli("convert", ".", "--out", ".", cwd=tmp_path)
    assert (result.status, "exists already" in result.stderr, snapshot_files(tmp_path)) == (
        1,
        True,
        before,
    )


def test_invalid_file_does_not_stop_the_others(tmp_path):
    write_files(tmp_path, {"a.txt": PROMPT[:-40], "b.txt": PROMPT})
    result = run_cli("convert", "a.txt", "gone.txt", "b.txt", "--out", "out", cwd=tmp_path)
    assert (result.status, list(snapshot_files(tmp_path / "out"))) == (2, ["b.json"])
    assert "Converted 1 file, refused 2." in result.stderr


def test_a_turn_of_another_chat_format_gives_no_tool(tmp_path):
    data = {"chat": [{"from": "human", "value": f"See {format_definition()}"}]}
    result = run_cli("convert", "a.json", cwd=write_files(tmp_path, {"a.json": json.dumps(data)}))
    assert json.loads(result.stdout) == data
    assert "a turn of a conversation" in result.stderr


def test_out_rejects_a_file_name(tmp_path):
    result = run_cli(
        "convert", "a.txt", "--out", "a.json", cwd=write_files(tmp_path, {"a.txt": PROMPT})
    )
    assert (result.status, list(snapshot_files(tmp_path))) == (2, ["a.txt"])


def test_an_empty_list_of_tools_comes_with_a_warning(tmp_path):
    result = run_cli(
        "convert", "a.py", "--only", "tools", cwd=write_files(tmp_path, {"a.py": "x = 1\n"})
    )
    assert (result.status, json.loads(result.stdout)) == (0, {"tools": []})
    assert "[no-definitions]" in result.stderr
