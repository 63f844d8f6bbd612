"""Definitions are extracted from each kind of file, with their source positions."""

import json
import textwrap
from html import escape

import pytest

from tests.support.builders import (
    ACT_DEFINITION,
    PROMPT,
    TOOLS,
    format_definition,
    format_parameter,
    parametrize_cases,
)
from tests.support.command import run_cli_in_process as run
from tests.support.command import write_files

LINES = ACT_DEFINITION.split("\n")
UNUSUAL_PROMPT = "天气 \"\\ '\n" + format_definition(parameters=format_parameter("v", "Hive"))
UNUSUAL_LINES = UNUSUAL_PROMPT.splitlines(keepends=True)


def create_notebook(source="", **output):
    cell = {"cell_type": "code", "source": source.splitlines(keepends=True), "outputs": [output]}
    return {"cells": [cell]}


def format_lines(template, separator="\n"):
    return separator.join(template.format(line) for line in LINES)


SOURCES = {
    "plain.py": f"P = '''{PROMPT}'''",
    "raw.py": f'P = r"""\\d\n{PROMPT}"""',
    "joined.py": "P = (\n" + format_lines('  "{}\\n"  # <a>') + "\n)",
    "added.py": "P = intro + " + format_lines('"{}"', " + "),
    "join.py": 'P = "\\n".join([' + format_lines('"{}"', ", ") + "])",
    "f.py": f'def f(day):\n    return f"""It is {{day!r}}. {{{{}}}}\n{ACT_DEFINITION}"""',
    "dedent.py": f'P = textwrap.dedent("""\n{textwrap.indent(PROMPT, "    ")}""").strip()',
    "messages.py": f'M = [{{"role": "user", "content": {PROMPT!r}}}]',
    "call.py": f"client.messages.create(model=m, system={PROMPT!r}, messages=history)",
    "comment.py": format_lines("# {}"),
    "broken.py": f'print "old"\nP = """{ACT_DEFINITION}"""',
    "cell.ipynb": create_notebook(f"%time\nP = '''{ACT_DEFINITION}'''"),
    "output.ipynb": create_notebook(text=["\x1b[1m", ACT_DEFINITION, "\x1b[0m\n", ACT_DEFINITION]),
    "repr.ipynb": create_notebook(data={"text/plain": [repr(PROMPT)]}),
    "heredoc.rb": f"P = <<~XML\n{textwrap.indent(ACT_DEFINITION, '  ')}\nXML",
    "template.ts": f"const p = `It's ${{day}}.\n{ACT_DEFINITION}`;",
    "joined.java": "String p = " + format_lines('"{}\\n"', "\n  + ") + ";",
    "array.js": "const p = [" + format_lines("'{}'", ",\n  ") + "].join('\\n');",
    "builder.cs": format_lines('sb.AppendLine("{}");'),
    "raw.rs": f'let p = r#"{ACT_DEFINITION}"#;',
    "doc.rs": format_lines("/// {}"),
    "block.go": "/*\n" + format_lines(" * {}") + "\n */",
    "escaped.swift": f"let p = {json.dumps(json.dumps({'system': PROMPT}))}",
    "unknown.cfg": f"prompt = {ACT_DEFINITION}",
    "app.py.j2": f"P = '''{ACT_DEFINITION}'''",
    "lines.json": {"prompt": LINES},
    "helm.yaml": "a: {{ .Values.b }}:\n{{- if .c }}\np: |\n"
    + textwrap.indent(ACT_DEFINITION, "  "),
    "entities.xml": f'<?xml version="1.0"?><p>{escape(ACT_DEFINITION)}</p>',
    "capitals.xml": f'<?xml version="1.0"?><p>{escape(ACT_DEFINITION.replace("tool_desc", "Tool_Desc"))}</p>',
    "quote.md": format_lines("> {}"),
    "trace.json": {"body": json.dumps({"prompt": PROMPT}).replace("/", "\\/")},
    "fence.md": f"```js\n{format_lines('// {}')}\n```",
    "folded.yml": "body: '" + json.dumps({"system": PROMPT}).replace(" ", "\n  ") + "'",
    "tagged.yaml": f"a: !Ref b\nwhen: 2027-01-01\nprompt: {json.dumps(PROMPT)}\n---\nother: 1",
}


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = write_files(
        tmp_path_factory.mktemp("kinds"),
        {f"{name}/{name}": source for name, source in SOURCES.items()},
    )
    assert run("convert", ".", "--only", "tools", "--out", "out", cwd=directory).status == 0
    return directory / "out"


@pytest.mark.parametrize("name", SOURCES)
def test_a_definition_is_found(output_directory, name):
    assert [json.loads(path.read_bytes()) for path in (output_directory / name).glob("*")] == [
        TOOLS
    ]


@parametrize_cases(
    "name, content",
    {
        "text": ("a.txt", UNUSUAL_PROMPT),
        "CRLF": ("a.txt", "\ufeff" + UNUSUAL_PROMPT.replace("\n", "\r\n")),
        "JSON": ("a.json", json.dumps({"a": ["😀", {"system": "😀" + UNUSUAL_PROMPT}]}, indent=1)),
        "JSON Lines": (
            "a.jsonl",
            "{}\n\n" + json.dumps({"system": UNUSUAL_PROMPT, "model": "m"}, ensure_ascii=False),
        ),
        "YAML literal": (
            "a.yaml",
            "a:\n  - &p |2 # <type>\n" + textwrap.indent(UNUSUAL_PROMPT, "    "),
        ),
        "YAML folded, CRLF": (
            "a.yaml",
            ("a: >\n" + textwrap.indent(UNUSUAL_PROMPT, "  ")).replace("\n", "\r\n"),
        ),
        "YAML quoted": (
            "a.yaml",
            "a: '" + UNUSUAL_PROMPT.replace("'", "''").replace("\n", "\n\n  ") + "'",
        ),
        "YAML escaped": ("a.yaml", f"a: {json.dumps(UNUSUAL_PROMPT)}"),
        "Python joined": (
            "a.py",
            "天 = (\n" + "".join(f"  {line!r}  # 'x'\n" for line in UNUSUAL_LINES) + ")",
        ),
        "Python f-string": (
            "a.py",
            f"天 = f'''{{a}} {{{{b}}}} \\x41\n{format_definition(parameters=format_parameter('v', 'Hive'))}'''",
        ),
        "Python dedented": (
            "a.py",
            f"P = dedent(r'''\n{textwrap.indent(UNUSUAL_PROMPT, '    ')}''')".replace("\n", "\r\n"),
        ),
        "Python request": ("a.py", f"R = {{'model': 'm', 'system': {UNUSUAL_PROMPT!r}}}"),
        "notebook": (
            "a.ipynb",
            json.dumps(create_notebook(f"x = 1\nP = {UNUSUAL_PROMPT!r}"), indent=1),
        ),
        "other code": ("a.js", "p = " + " +\n".join(map(json.dumps, UNUSUAL_LINES))),
    },
)
def test_position_matches_the_source_line_and_column(tmp_path, name, content):
    result = run(
        "check",
        name,
        "--select",
        "unknown-type",
        "--format",
        "json",
        cwd=write_files(tmp_path, {name: content}),
    )
    preceding_lines = content.removeprefix("\ufeff").partition("<type>Hive")[0].split("\n")
    assert [(finding["line"], finding["column"]) for finding in result.json] == [
        (len(preceding_lines), len(preceding_lines[-1]) + 1)
    ]


def test_definition_builder_is_reported(tmp_path):
    source = 'p = "<tool_description>\\n<tool_name>"\np += tool.name'
    result = run("convert", ".", "--diff", cwd=write_files(tmp_path, {"a.py": source}))
    assert (result.status, result.stdout, "--record" in result.stderr) == (0, "", True)


def test_look_alikes_are_untouched_and_unreported(tmp_path):
    look_alikes = {
        "pom.xml": "<parameters><parameter><name>a</name><type>int</type></parameter></parameters>",
        "flow.bpel": '<invoke name="ship" partnerLink="a"/>',
        "flow.xml": '<invoke name="ship"><correlations/></invoke>',
        "agent.md": "<use_mcp_tool><server_name>a</server_name><tool_name>b</tool_name></use_mcp_tool>",
        "heading.txt": "<tool_description>Search the news.</tool_description>",
        "vendor.txt": '<tools>{tools}</tools>\n<function_call>{"name": "a"}',
        "README.md": "Old prompts used `<function_calls>` blocks.",
        "native.py": "tool_inputs = [b.input for b in reply.content if b.type == 'tool_use']",
        "openai.json": {
            "model": "gpt-4o",
            "max_tokens": 9,
            "tools": [{"type": "function"}],
            "messages": [{"role": "tool", "content": ""}],
        },
        "openapi.json": {"name": "a", "description": "tool_use", "parameters": [{"name": "b"}]},
        "tsconfig.json": "{ // comment\n}",
        "steps.yaml": "- {name: Load data, input_schema: schemas/load.json}",
        "tools.yaml": '- {name: "{{ name }}", description: A, input_schema: {type: object}}',
        "image.png": b"\x89PNG\0 tool_use",
    }
    write_files(tmp_path, look_alikes)
    assert run("convert", ".", "--write", cwd=tmp_path) == (0, "", "\nNothing to convert.\n")
    assert run("check", "--format", "json", cwd=tmp_path)[:2] == (0, "[]\n")
    assert run("check", "--force-exclude", *look_alikes, cwd=tmp_path)[:2] == (0, "")
