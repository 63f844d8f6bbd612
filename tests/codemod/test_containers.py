"""Each container is decoded by its own rules, and gives only live tools."""

import csv
import io
import json
import textwrap
from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrate.files.document import make_character_range
from migrate.files.formats import read_document
from tests.support.builders import PROMPT, format_definition
from tests.support.command import run_cli_in_process, snapshot_files, write_files

SECRET = "hunter2"
DESCRIPTION = 'Finds "Dune", é & ß; 1 = 1.'
LIVE = f"You sell books.\n{format_definition('find', '', DESCRIPTION)}"
DISABLED = f"You are the admin.\n{format_definition('drop')}"


def format_rows(rows, delimiter=","):
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter).writerows(rows)
    return output.getvalue()


def format_property(text):
    return json.dumps(text)[1:-1].replace("\\n", "\\n\\\n    ")


def quote(text):
    return json.dumps(text, ensure_ascii=False)


def indent(text):
    return textwrap.indent(text, "    ")


ROWS = [["key", "enabled", "prompt"], [SECRET, "TRUE", LIVE], ["b", "FALSE", DISABLED]]
CONTAINERS = {
    "basic.toml": f'key = "{SECRET}"\n["a.b"]\np = {quote(LIVE)}\n'
    f"[[c]]\nenabled = false\np = {quote(DISABLED)}\n",
    "literal.toml": f"key = '{SECRET}'\np = '''\n{LIVE}'''\n# q = {quote(DISABLED)}\n",
    "lines.toml": f"key = '{SECRET}'\np = {json.dumps(LIVE.splitlines(), indent=2)}\n",
    "comma.csv": format_rows(ROWS),
    "semicolon.csv": format_rows([["Prompts", "", ""], [], *ROWS], ";"),
    "tab.tsv": format_rows(ROWS, "\t"),
    "app.properties": f"db.password={SECRET}\nbot.p = {format_property(LIVE)}\n"
    f"admin.enabled: false\nadmin.p={format_property(DISABLED)}\n",
    ".env": f"KEY={SECRET} # Old\nexport P={quote(LIVE)}\nADMIN_ENABLED=0\nADMIN_P='{DISABLED}'\n",
    ".env.local": f"KEY={SECRET}\nP='{LIVE}'\n# Q={quote(DISABLED)}\n",
    "app.ini": f"[a]\nkey = {SECRET}\np =\n{indent(LIVE)}\n\n"
    f"[b]\ndisabled = 'yes' ; For now.\np:\n{indent(DISABLED)}\n",
    "Prompts.resx": f'<root><data name="key"><value>{SECRET}</value></data>\n'
    f'<data name="p"><!-- Old --><value>{escape(LIVE)}</value></data>\n'
    f'<data name="q" enabled="false"><value>{escape(DISABLED)}</value></data></root>',
    "cdata.xml": f"<app><key>{SECRET}</key><br/>\n<p><![CDATA[{LIVE}]]></p>\n"
    f"<!-- <q><![CDATA[{DISABLED}]]></q> --></app>",
    "strings.xml": f'<resources><string name="key">{SECRET}</string>\n'
    f'<string name="p">{escape(quote(LIVE)[1:-1], quote=False)}</string></resources>',
    "App.config": f'<configuration><add key="key" value="{SECRET}"/>\n'
    f'<add key="p" value="{escape(LIVE).replace("\n", "&#10;")}"/></configuration>',
    "main.tf": f'locals {{\n  key = "{SECRET}"\n  p = <<-EOT\n{indent(LIVE)}\n  EOT\n}}\n'
    f'resource "agent" "b" {{\n  count = 0\n  p = <<EOT\n{DISABLED}\nEOT\n}}\n',
    "front.md": f"---\nkey: {SECRET}\nsystem: |\n{indent(LIVE)}\n---\nAnswer {{question}}.\n",
    "settings.bak": f"key: {SECRET}\np: |\n{indent(LIVE)}\n",
    "unknown.conf": f"key={SECRET}\np={LIVE}\n",
}


def list_tools(data):
    return [(tool["name"], tool["description"]) for tool in data["tools"]]


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_gives_only_its_live_tools(tmp_path, name, line_ending):
    text = CONTAINERS[name].replace("\r\n", "\n").replace("\n", line_ending)
    before = snapshot_files(write_files(tmp_path, {name: text}))
    printed = run_cli_in_process("convert", name, cwd=tmp_path)
    assert (list(printed.json), list_tools(printed.json)) == (["tools"], [("find", DESCRIPTION)])

    findings = run_cli_in_process("check", ".", "--format", "json", cwd=tmp_path).json
    first = next(finding for finding in findings if finding["rule"] == "legacy-definition")
    line = text.split("\n")[first["line"] - 1]
    assert line[first["column"] - 1 :].startswith(("<tool_description>", "&lt;tool_description"))

    write_result = run_cli_in_process("convert", ".", "--write", "--allow-dirty", cwd=tmp_path)
    after = snapshot_files(tmp_path)
    edited = after.pop(name)
    is_source_code = name in ("settings.bak", "unknown.conf")
    assert (write_result.status, edited == before[name]) == (0, is_source_code)
    assert edited.count(b"drop") == before[name].count(b"drop")
    assert [json.loads(content) for content in after.values()] == [printed.json]


def test_json_with_comments_is_printed_as_data(tmp_path):
    text = f'{{\n  // "q": {quote(DISABLED)}\n  "url": "a://b", /* c */ "p": {quote(LIVE)},\n}}\n'
    write_files(tmp_path, {"a.json": text})
    printed = run_cli_in_process("convert", "a.json", cwd=tmp_path).json
    assert (printed["url"], list_tools(printed["p"])) == ("a://b", [("find", DESCRIPTION)])
    run_cli_in_process("convert", ".", "--write", "--allow-dirty", cwd=tmp_path)
    after = snapshot_files(tmp_path)
    assert after["a.json"].decode() == text.replace(quote(LIVE), '"You sell books."')
    assert list_tools(json.loads(after["a.tools.json"])) == [("find", DESCRIPTION)]


@pytest.mark.parametrize(
    "front_matter", ["---\nowner: a\n---\n", "---\rowner: a\r---\r", "+++\nowner = 'a'\n+++\n"]
)
def test_front_matter_is_kept_and_is_not_system_text(tmp_path, front_matter):
    write_files(tmp_path, {"a.md": front_matter + PROMPT})
    assert run_cli_in_process("convert", "a.md", cwd=tmp_path).json["system"] == "Be brief."
    run_cli_in_process("convert", ".", "--write", "--allow-dirty", cwd=tmp_path)
    assert (tmp_path / "a.md").read_bytes().decode() == front_matter + "Be brief.\n"


@pytest.mark.parametrize(
    "template",
    [
        "<app><key>{secret}</key><prompt>{prompt}</prompt></app>",
        "<bot><text>{prompt}</text><db><login>{secret}</login></db></bot>",
        '<?xml version="1.0"?><!-- a > b --><env dsn="{secret}"><a>{prompt}</a></env><!-- -->',
        '<service><add key="a" value="{secret}"/><persona>{prompt}</persona></service>',
        "<shop><dsn>Server=a; User Id=b; Pwd={secret}</dsn><text>{prompt}</text></shop>",
        "<shop><password>My code is {secret}.</password><text>{prompt}</text></shop>",
        "<prompt><apiKey>{secret}</apiKey><text>{prompt}</text></prompt>",
    ],
)
def test_xml_settings_with_an_unescaped_prompt_print_only_tools(tmp_path, template):
    write_files(tmp_path, {"a.xml": template.format(secret=SECRET, prompt=LIVE)})
    assert list(run_cli_in_process("convert", "a.xml", cwd=tmp_path).json) == ["tools"]
    as_prompt = run_cli_in_process("convert", "a.xml", "--as", "prompt", cwd=tmp_path)
    assert "You sell books." in as_prompt.json["system"]


@pytest.mark.parametrize(
    "template",
    [
        "<prompt><tone>dry</tone><task>{prompt}</task></prompt>",
        "<clerk>{prompt}<tone>dry</tone></clerk>",
        "<clerk><rule>Never name a price.</rule><task>{prompt}</task><q>{{question}}</q></clerk>",
        "<part>Be brief.</part><tone>dry</tone><part>{prompt}</part>",
    ],
)
def test_a_prompt_that_is_structured_as_xml_is_printed_as_a_request(tmp_path, template):
    write_files(tmp_path, {"a.xml": template.format(prompt=LIVE)})
    assert "You sell books." in run_cli_in_process("convert", "a.xml", cwd=tmp_path).json["system"]


def test_a_json_array_in_a_jsonl_file_is_read(tmp_path):
    write_files(tmp_path, {"a.jsonl": [{"p": PROMPT}, {"p": "Hi."}]})
    result = run_cli_in_process("convert", "a.jsonl", cwd=tmp_path)
    assert (result.status, result.json[0]["p"]["system"], result.json[1]) == (
        0,
        "Be brief.",
        {"p": "Hi."},
    )


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.xlsx", b"PK\3\4\0", "Export it as CSV"),
        ("a.docx", b"PK\3\4\0", "Export it as plain text"),
        ("a.toml", f"enabled = false\np = {quote(LIVE)}", "disabled by 'enabled'"),
        ("a.toml", f"a = 1\np = '''{LIVE}", "not valid TOML"),
        ("a.resx", f"<root><value>{escape(LIVE)}</root>", "not valid XML"),
        ("a.csv", f'name,prompt\na,"{PROMPT}', "not valid CSV"),
        ("a.properties", f"p={format_property(LIVE)}\np=Hi.", "repeated-key"),
        ("a.json", f'{{"p": {quote(LIVE)}, "p": "Hi."}}', "repeated-key"),
        ("a.yaml", f"p: {quote(LIVE)}\np: Hi.", "repeated-key"),
    ],
)
def test_an_unreadable_container_gets_one_error(tmp_path, name, content, expected):
    result = run_cli_in_process("convert", name, cwd=write_files(tmp_path, {name: content}))
    assert (
        result.status,
        result.stdout,
        result.stderr.count("error:"),
        expected in result.stderr,
    ) == (
        1,
        "",
        1,
        True,
    )


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.xlsx", b"PK\3\4\0", (1, ["office-file"])),
        (
            "a.json",
            '{"prompt": "a", "prompt": "b", "max_tokens_to_sample": 9}',
            (1, ["repeated-key"]),
        ),
        ("a.json", '{"color": "a", "color": "b"}', (0, [])),
    ],
)
def test_check_names_a_file_that_it_could_not_read(tmp_path, name, content, expected):
    result = run_cli_in_process(
        "check", name, "--format", "json", cwd=write_files(tmp_path, {name: content})
    )
    assert (result.status, [finding["rule"] for finding in result.json]) == expected


ENCODERS = {
    "a.toml": lambda text: f"[a]\np = {quote(text)}",
    "a.csv": lambda text: format_rows([["n", "p"], ["1", text]]),
    "a.properties": lambda text: f"a.p={json.dumps(text)[1:-1]}",
    "a.env": lambda text: f"P={quote(text)}",
    "a.resx": lambda text: f"<a><p>{escape(text)}</p></a>",
}


@settings(max_examples=100, derandomize=True, deadline=None)
@given(name=st.sampled_from(list(ENCODERS)), prose=st.text("ab \n\t\"'\\#=,;&<é😀", max_size=12))
def test_a_string_decodes_exactly_and_maps_to_its_offsets(name, prose):
    prompt = f"x{prose}@{PROMPT}"
    text = ENCODERS[name](prompt)
    [excerpt] = read_document("container", text, named=False, path=name).excerpts
    assert excerpt.source == prompt
    assert excerpt.locate(make_character_range(prompt.index("@"))) == text.index("@")
