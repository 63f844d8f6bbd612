"""Unconverted values keep their formatting, in place and in printed output."""

import json
import re
import textwrap

import pytest
import yaml

from tests.support.builders import (
    LEGACY_REQUEST,
    NATIVE_REQUEST,
    PROMPT,
    format_calls,
    format_definition,
    format_invoke,
    make_tool_use,
)
from tests.support.command import commit_all, run_cli, run_git, snapshot_files, write_files

LEGACY_PROMPT, EDITED_PROMPT = json.dumps(PROMPT), json.dumps("Be brief.\n")
BLOCK = textwrap.indent(PROMPT, "  ")
WORDS = "Oui\u00a0! はい\u3000می\u200cشود "
YAML_EDITS = {
    "flow": (
        f"a: {{p: {LEGACY_PROMPT}, key: !ENV KEY, debug: no, n: 0x1F}}  # c\n",
        f"a: {{p: {EDITED_PROMPT}, key: !ENV KEY, debug: no, n: 0x1F}}  # c\n",
    ),
    "tagged": (f"p: !Sub &p |\n{BLOCK}q: *p\n", "p: !Sub &p |\n  Be brief.\nq: *p\n"),
    "header": (
        f"p: |2+ # c\n   a\n{BLOCK}  b\n\nq: 1\n",
        "p: |2+ # c\n   a\n  Be brief.\n\n  b\n\nq: 1\n",
    ),
    "folded": (
        f"p: >-\n  One\n  line.\n\n{BLOCK}\n  And\n  more.\n",
        "p: >-\n  One\n  line.\n\n  Be brief.\n\n  And\n  more.\n",
    ),
    "spaces of other scripts": (
        f"p: {json.dumps(WORDS + PROMPT)}\n",
        f"p: {json.dumps(WORDS + 'Be brief.\n')}\n",
    ),
    "placeholder": (f"n: {{{{ .Name }}}}\np: |\n{BLOCK}", "n: {{ .Name }}\np: |\n  Be brief.\n"),
    "merged": (
        f"a: &a\n  p: {LEGACY_PROMPT}\n  n: 1\nb:\n  <<: *a\n  m: 1_0\n  n: 2\nc: *a\n",
        f"a: &a\n  p: {EDITED_PROMPT}\n  n: 1\nb:\n  <<: *a\n  m: 1_0\n  n: 2\nc: *a\n",
    ),
    "documents": (
        f"--- # c\n{LEGACY_PROMPT}\n---\nn: 1.10\n",
        f"--- # c\n{EDITED_PROMPT}\n---\nn: 1.10\n",
    ),
    "root": (f"# c\n{LEGACY_PROMPT}\n", "# c\n|\n  Be brief.\n"),
    "reused anchor": (
        f"a: &x 1\nb: &x 2\np: [{LEGACY_PROMPT}]\n",
        f"a: &x 1\nb: &x 2\np: [{EDITED_PROMPT}]\n",
    ),
}


def write_and_snapshot(directory, files, *options):
    result = run_cli(
        "convert", *files, "--write", "--allow-dirty", *options, cwd=write_files(directory, files)
    )
    assert result.status == 0, result.stderr
    return snapshot_files(directory)


def test_yaml_changes_only_in_its_prompts(tmp_path):
    after = write_and_snapshot(
        tmp_path, {f"{name}.yaml": legacy for name, (legacy, _) in YAML_EDITS.items()}
    )
    for name, (_, expected) in YAML_EDITS.items():
        assert after[f"{name}.yaml"].decode() == expected


def test_renamed_key_preserves_its_value_format(tmp_path):
    prompt = json.dumps(f"{PROMPT}\n\nHuman: Hi\n\nAssistant:")
    source = f"max_tokens_to_sample: &n 4_096  # why\nprompt: {prompt}\nlimit: *n\n"
    after = write_and_snapshot(tmp_path, {"a.yaml": source})["a.yaml"].decode()
    assert after.startswith("max_tokens: &n 4_096  # why\n")
    assert "\nlimit: *n\n" in after
    assert yaml.safe_load(after)["messages"] == [{"role": "user", "content": "Hi"}]


@pytest.mark.parametrize("style", [False, True], ids=["block", "flow"])
def test_new_number_parses_as_a_number_in_yaml_1_1(tmp_path, style):
    system = re.sub("<type>.*</type>", "<type>number</type>", PROMPT)
    turn = {"role": "assistant", "content": format_calls(format_invoke(v="1e-7"))}
    source = yaml.safe_dump({"system": system, "messages": [turn]}, default_flow_style=style)
    after = yaml.safe_load(write_and_snapshot(tmp_path, {"a.yaml": source})["a.yaml"])
    assert after["messages"][0]["content"][0]["input"] == {"v": 1e-7}


def test_an_edit_that_would_drop_a_tag_is_refused(tmp_path):
    source = f"max_tokens_to_sample: 9\nprompt: !Sub {LEGACY_PROMPT}\n"
    before = snapshot_files(write_files(tmp_path, {"a.yaml": source}))
    result = run_cli("convert", ".", "--write", "--allow-dirty", cwd=tmp_path)
    assert (result.status, "not-editable" in result.stderr, snapshot_files(tmp_path)) == (
        1,
        True,
        before,
    )


def test_printed_yaml_keeps_digits_and_names_what_json_cannot_hold(tmp_path):
    source = f"p: {LEGACY_PROMPT}\nkey: !ENV KEY\nrate: 1.10\nn: 4_096\ndebug: no\n"
    result = run_cli("convert", "a.yaml", cwd=write_files(tmp_path, {"a.yaml": source}))
    assert '"rate": 1.10,\n  "n": 4096' in result.stdout
    warnings = [line for line in result.stderr.splitlines() if line.endswith("[yaml-as-json]")]
    assert [line.split(":")[1] for line in warnings] == ["2", "5"]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_printed_numbers_keep_their_digits(tmp_path, name):
    numbers = ["1.10", "1e400", "12345678901234567.89", "1E2", "-0.0", "-0"]
    source = json.dumps(LEGACY_REQUEST | {"n": "N"}).replace('"N"', f"[{','.join(numbers)}]")
    result = run_cli("convert", name, cwd=write_files(tmp_path, {name: source}))
    assert json.loads(result.stdout, parse_float=str, parse_int=str)["n"] == numbers
    assert result.json | {"n": 0} == NATIVE_REQUEST | {"n": 0}


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.yaml"])
def test_exponents_and_constants_are_kept_in_bulk(tmp_path, name):
    numbers = ["1e-07", "1e+16", "0.00001", *([] if name == "a.yaml" else ["NaN", "-Infinity"])]
    source = f'{json.dumps(LEGACY_REQUEST)[:-1]}, "metadata": [{", ".join(numbers)}]}}'
    run_cli("convert", name, "--out", "out", cwd=write_files(tmp_path, {name: source}))
    [output_path] = (tmp_path / "out").iterdir()
    assert f"[{','.join(numbers)}]" in "".join(output_path.read_text().split())


def test_edit_preserves_adjacent_number_formats(tmp_path):
    template = '{"n": [-0, 1E400, 1.10, NaN], "p": %s}'
    assert (
        write_and_snapshot(tmp_path, {"a.json": template % LEGACY_PROMPT})["a.json"].decode()
        == template % EDITED_PROMPT
    )


def test_repeated_key_is_reported_at_its_position(tmp_path):
    write_files(tmp_path, {"a.json": f'{{"p": {LEGACY_PROMPT}, "b": {{"p": "}}"}},\n  "p": 1}}'})
    result = run_cli("convert", "a.json", cwd=tmp_path)
    assert (result.status, result.stderr.partition(": ")[0]) == (1, "a.json:2:3")


def test_a_line_with_no_legacy_use_is_printed_byte_for_byte(tmp_path):
    others = '{ "a":1.50, "b":"\\u00e9\\/" }\r\n{"messages":[{"role":"user","content":"Hi"}]}\n'
    write_files(tmp_path, {"a.jsonl": others + json.dumps(LEGACY_REQUEST)})
    assert (
        run_cli("convert", "a.jsonl", cwd=tmp_path).stdout
        == f"{others}{json.dumps(NATIVE_REQUEST)}\n"
    )


def test_a_printed_response_keeps_its_other_keys():
    response = {"type": "message", "id": "m", "role": "assistant", "usage": {"input_tokens": 3}}
    legacy = response | {
        "content": format_calls(format_invoke(v=7)),
        "stop_reason": "stop_sequence",
    }
    expected = response | {"content": [make_tool_use(v="7")], "stop_reason": "tool_use"}
    assert run_cli("convert", "-", stdin=json.dumps(legacy)).json == expected


def test_untouched_bytes_stay_where_an_encoding_has_two_codes_for_a_character(tmp_path):
    ambiguous_bytes = b"\x87\x90\xfa\x5b"
    assert ambiguous_bytes.decode("cp932").encode("cp932") != ambiguous_bytes
    kinds = {
        "a.txt": (b"%s\n%s\n%s", PROMPT.replace("Be brief.", "Hi.").encode()),
        "b.json": (b'{"a": "%s", "p": %s, "b": "%s"}', LEGACY_PROMPT.encode()),
        "c.jsonl": (b'"%s"\n{"p": %s, "b": "%s"}\n', LEGACY_PROMPT.encode()),
    }
    files = {
        name: template % (ambiguous_bytes, prompt, ambiguous_bytes)
        for name, (template, prompt) in kinds.items()
    }
    after = write_and_snapshot(tmp_path, files, "--encoding", "cp932")
    assert [(after[name].count(ambiguous_bytes), b"<tool" in after[name]) for name in files] == [
        (2, False)
    ] * 3


def test_the_diff_of_a_long_file_is_short_and_applies(tmp_path):
    filler = "".join(f"key{number}: value\n" for number in range(15_000))
    other = json.dumps(f"Hi.\n\n{format_definition('other')}")
    files = {
        "a.yaml": f"prompt: {LEGACY_PROMPT}\n{filler}system: {other}",
        'b "x".txt': PROMPT.encode("utf-8-sig"),
        "c.jsonl": json.dumps(LEGACY_REQUEST).encode("utf-8-sig"),
    }
    patch = run_cli(
        "convert", ".", "--diff", cwd=commit_all(write_files(tmp_path / "patched", files))
    ).stdout
    run_git(tmp_path / "patched", "apply", input=patch.encode())
    assert patch.count("\n") < 200
    assert snapshot_files(tmp_path / "patched") == write_and_snapshot(tmp_path / "written", files)
