"""The format of one YAML integer never spreads to an equal one, whichever the interpreter caches."""

import json

import pytest

from tests.support.command import run_cli_in_process, write_files


@pytest.mark.parametrize("number", [7, 256, 257, 1000, 1024, 1025, 70_000])
def test_a_hexadecimal_integer_stays_at_its_key(tmp_path, number):
    schema = {"type": "object", "properties": {"v": {"type": "integer", "maximum": number}}}
    tool = json.dumps({"name": "act", "description": "Acts.", "parameters": schema})
    system = json.dumps(f"Be brief.\n<functions>\n<function>{tool}</function>\n</functions>")
    messages = "messages:\n  - role: user\n    content: Hi\n"
    write_files(
        tmp_path, {"request.yaml": f"max_tokens: {number:#x}\nsystem: {system}\n{messages}"}
    )
    run_cli_in_process("convert", "request.yaml", "--write", "--allow-dirty", cwd=tmp_path)
    text = (tmp_path / "request.yaml").read_text()
    assert f"max_tokens: {number:#x}\n" in text
    assert f"maximum: {number}\n" in text
