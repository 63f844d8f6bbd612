"""A prompt is edited inside its string, in every kind of file, and every other byte stays."""

import csv
import io
import json
import textwrap
from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrate.files.formats import detect_file_kind, read_document
from migrate.files.formats.data_editing import replace_values
from migrate.files.string_editing import edit_lines
from migrate.text.edits import Edit, apply_edits
from tests.support.builders import (
    SKELETON,
    format_calls,
    format_definition,
    format_invoke,
    format_parameter,
)
from tests.support.command import run_cli, run_cli_in_process, snapshot_files, write_files

DEFINITION = format_definition("find", format_parameter("title"))
EXAMPLE = format_calls(format_invoke("find", title='"Dune" & it\'s; a, b \\ é'))
INTRODUCTION, RULE = 'You sell "rare" books; é & ß.', "Never name a price."
LEGACY_PROMPT = (
    f"{INTRODUCTION}\n\nYou may call them like this:\n{SKELETON}\n\n{DEFINITION}\n\n"
    f"<example>\n{EXAMPLE}\n</example>\n\n{RULE}"
)


def quote(text):
    return json.dumps(text, ensure_ascii=False)


def indent(text):
    return textwrap.indent(text, "    ")


def format_table(text, delimiter, *title_rows):
    output = io.StringIO()
    rows = [*title_rows, ["id", "prompt", "note"], ["007", text, 'a, "b"'], ["8", "Hi.", ""]]
    csv.writer(output, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return output.getvalue()


def format_property(text):
    escaped = json.dumps(text)[1:-1].replace('\\"', '"')
    return "\\n\\\n    ".join(escaped.replace("\\\\", "\0").split("\\n")).replace("\0", "\\\\")


def escape_backslashes(text):
    return text.replace("\\", "\\\\").replace('"', '\\"')


def format_android(text):
    return escape(escape_backslashes(text).replace("'", "\\'"), quote=False).replace("\n", "\\n")


def format_lines(text, prefix):
    return "".join(f"{prefix}{quote(line)},\n" for line in text.split("\n"))


FORMATTERS = {
    "basic.toml": lambda text: f"# A\nn = 0x1F\nx = nan\n[a]\nprompt = {quote(text)}  # B\n",
    "multiline.toml": lambda text: f'prompt = """\n{escape_backslashes(text)}\n"""\nn = 1_0\n',
    "literal.toml": lambda text: f"[[a]]\nprompt = '''\n{text}\n'''\nd = 2020-01-01\n",
    "lines.toml": lambda text: f"prompt = [ # A\n{format_lines(text, '  ')}]\n",
    "comma.csv": lambda text: format_table(text, ","),
    "title.csv": lambda text: format_table(text, ";", ["Prompts", "", ""], []),
    "headerless.csv": lambda text: format_table(text, ",").partition("\n")[2],
    "tab.tsv": lambda text: format_table(text, "\t"),
    "export.txt": lambda text: format_table(text, ";"),
    "app.properties": lambda text: f"! A\na : \\u00e9\nbot.prompt = {format_property(text)}\nb\n",
    "app.env": lambda text: f"A=1 # B\nexport PROMPT={quote(text)}\nC='$D'\n",
    "app.ini": lambda text: f"; A\n[a]\nPrompt: {indent(text).lstrip()}\n\nb = 1\n",
    "Prompts.resx": lambda text: (
        f"<root><!-- A --><data name='prompt'><value>{escape(text, False)}</value></data></root>"
    ),
    "cdata.xml": lambda text: f"<app><a b='&#65;'/><prompt><![CDATA[{text}]]></prompt></app>",
    "strings.xml": lambda text: (
        f'<resources>\n<string name="prompt">{format_android(text)}</string>\n</resources>\n'
    ),
    "App.config": lambda text: (
        f'<configuration><add key="prompt" value="{escape(text).replace("\n", "&#10;")}"/>'
        "</configuration>"
    ),
    "indented.tf": lambda text: f"# A\nlocals {{\n  prompt = <<-EOT\n{indent(text)}\n  EOT\n}}\n",
    "heredoc.tf": lambda text: f'a = "${{b}}"\nprompt = trimspace(<<EOT\n{text}\nEOT\n)\n',
    "quoted.tfvars": lambda text: f"prompt = {quote(text)} // A\n",
    "comments.json": lambda text: f'{{\n  // A\n  "prompt": /* B */ {quote(text)},\n}}\n',
    "escapes.json": lambda text: f'{{"prompt": {quote(text).replace("<ex", "\\u003Cex")}}}',
    "lines.jsonc": lambda text: f'{{"prompt": [ // A\n{format_lines(text, "\t")}], "n": 1.0}}',
    "lines.yaml": lambda text: f"prompt: # A\n{format_lines(text, '  - ').replace(',\n', '\n')}",
    "quoted.yaml": lambda text: f"prompt: {quote(text).replace('<ex', '\\x3Cex')} # A\n",
    "chat.json": lambda text: f'[{{"role": "system", "content": {quote(text)}, "id": 1}}]',
    "front.md": lambda text: f"---\nauthor: a # A\nsystem: |\n{indent(text)}\n---\nAnswer {{q}}.\n",
    "toml.md": lambda text: f"+++\nsystem = {quote(text)}\n+++\nAnswer {{q}}.\n",
    "a.prompty": lambda text: f"---\nname: a\n---\nsystem:\n{text}\n\nuser:\n{{{{q}}}}\n",
}
SAVED_FORMS = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]


def convert_in_place(directory):
    return run_cli_in_process("convert", ".", "--write", "--allow-dirty", cwd=directory)


def convert_file(directory, name, text):
    """Return the edited `text` of the file `name`, and the tools that were exported from it."""
    result = convert_in_place(write_files(directory, {name: text}))
    assert result.status == 0, result.stderr
    files = snapshot_files(directory)
    edited = files.pop(name).decode()
    return edited, [tool for content in files.values() for tool in json.loads(content)["tools"]]


@pytest.fixture(scope="module")
def native_prompt(tmp_path_factory):
    edited, _ = convert_file(tmp_path_factory.mktemp("text"), "a.txt", LEGACY_PROMPT)
    assert edited.startswith(INTRODUCTION)
    assert '"Dune" & it\'s' in edited
    assert "<invoke>" not in edited
    return edited


@pytest.mark.parametrize(("encoding", "line_ending"), SAVED_FORMS)
@pytest.mark.parametrize("name", FORMATTERS)
def test_a_string_is_edited_as_a_text_file_is(tmp_path, native_prompt, name, encoding, line_ending):
    original, expected = (
        FORMATTERS[name](prompt).replace("\n", line_ending).encode(encoding)
        for prompt in (LEGACY_PROMPT, native_prompt)
    )
    assert convert_in_place(write_files(tmp_path, {name: original})).status == 0
    files = snapshot_files(tmp_path)
    assert (convert_in_place(tmp_path).status, snapshot_files(tmp_path)) == (0, files)
    assert files.pop(name) == expected
    assert [json.loads(content)["tools"][0]["name"] for content in files.values()] == ["find"]


ONE_LINE = DEFINITION.replace("\n", "")
ESCAPED = escape(ONE_LINE)
NAMED_LIST = f"You may use these: {ONE_LINE} {ONE_LINE.replace('find', 'sell')} Be brief."


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", f"id,prompt\n1,{NAMED_LIST}\n", 'id,prompt\n1,"You may use these: find, sell Be brief."\n'),
        ("a.toml", f'prompt = """You \\\n  sell.\n{ONE_LINE}\n\\u00e9."""', 'prompt = """You \\\n  sell.\n\\u00e9."""'),
        ("a.toml", f"prompt = '''\rYou sell.\r{ONE_LINE}\rBye.'''\r", "prompt = '''\rYou sell.\rBye.'''\r"),
        ("a.toml", f"prompt = [\n  'You sell.',\n  '{ONE_LINE}', # A\n  'Bye.',\n]", "prompt = [\n  'You sell.', # A\n  'Bye.',\n]"),
        ("a.json", f'{{"prompt": [\n  "You sell.", // A\n  "{ONE_LINE}",\n  "Bye."\n]}}', '{"prompt": [\n  "You sell." // A\n  ,\n  "Bye."\n]}'),
        ("a.json", json.dumps({"prompt": ["You\nsell.\n", f"{ONE_LINE}\n", "Bye.\n"]}), json.dumps({"prompt": ["You\nsell.\n", "Bye.\n"]})),
        ("a.ini", f"[a]\nprompt = You sell.\n  {ONE_LINE}\n  # A\n  Bye.\n", "[a]\nprompt = You sell.\n  # A\n  Bye.\n"),
        ("a.ini", f"[a]\r\nprompt = You sell.\n  {ONE_LINE}\r\n  Bye.\n", "[a]\r\nprompt = You sell.\r\n  Bye.\n"),
        ("a.yaml", f"prompt:\r\n- You sell.\n- {ONE_LINE}\r\n- Bye.\n", "prompt:\r\n- You sell.\r\n- Bye.\n"),
        ("a.tf", f"prompt = <<E\rYou sell.\r{ONE_LINE}\rE\r", "prompt = <<E\rYou sell.\rE\r"),
        ("a.resx", f"<prompt>You sell.\n{ESCAPED}<!-- A --><![CDATA[\nBye.]]></prompt>", "<prompt>You sell.<!-- A --><![CDATA[\nBye.]]></prompt>"),
        ("a.tf", f"prompt = <<E\nYou sell $${{a}} ${{b}}.\n{ONE_LINE}\nE\n", "prompt = <<E\nYou sell $${a} ${b}.\nE\n"),
        ("a.md", f"---\nsystem: |\n  You sell.\n  {ONE_LINE}\n---\nHi.\n{ONE_LINE}\n", "---\nsystem: |\n  You sell.\n---\nHi.\n"),
    ],
)  # fmt: skip
def test_comments_quoting_and_escapes_around_an_edit_stay_valid(tmp_path, name, text, expected):
    assert convert_file(tmp_path, name, text)[0] == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.toml", f"prompt = '''You sell.\n{SKELETON}'''\ntools = '{ONE_LINE}'\n"),
        ("a.tf", f'a = var.b ? {{\n  prompt = "You sell. {ONE_LINE}"\n}} : {{}}\n'),
        ("a.tf", f"prompt = <<E\nYou sell.\n%{{ if a }}\n{ONE_LINE}\n%{{ endif }}\nE\n"),
        ("a.csv", f"user_id,prompt\n1,Why does this fail? {ONE_LINE}\n"),
        ("a.json", json.dumps({"prompt": f"Human: {ONE_LINE} Why?\n\nAssistant: No idea."})),
    ],
)
def test_a_string_that_may_not_be_a_whole_live_prompt_stays(tmp_path, name, text):
    assert convert_file(tmp_path, name, text)[0] == text


def test_an_edit_that_the_parser_would_read_differently_is_refused(tmp_path):
    # Without the definition, `<<-` would strip the indentation of the only line that is left.
    text = f"prompt = <<-E\n    You sell.\n  {ONE_LINE}\n  E\n"
    before = snapshot_files(write_files(tmp_path, {"a.tf": text}))
    result = convert_in_place(tmp_path)
    assert (result.status, "not-editable" in result.stderr, snapshot_files(tmp_path)) == (
        1,
        True,
        before,
    )


def test_a_template_with_turn_markers_is_edited_as_a_prompt(tmp_path):
    template = "template: |\n  Human: You sell.\n{}  {{question}}\n\n  Assistant: {{notes}}\n"
    edited, tools = convert_file(tmp_path, "a.yaml", template.format(f"  {ONE_LINE}\n"))
    assert (edited, len(tools)) == (template.format(""), 1)


PATH_TOOL = format_definition("find", "", "Gets /books/{{id}}.")
JSON_TOOL = (
    '<functions>\n<function>{{"name": "find", "description": "Gets /books/{{id}}.", '
    '"parameters": {{"type": "object", "properties": {{}}}}}}</function>\n</functions>'
)


@pytest.mark.parametrize("block", [PATH_TOOL, JSON_TOOL])
@pytest.mark.parametrize("declaration", [{"template_format": "f-string"}, {"_type": "prompt"}])
def test_doubled_braces_are_literal_in_a_declared_f_string(tmp_path, declaration, block):
    def format_file(block):
        return json.dumps(
            declaration | {"template": f'You always reply with {{{{"a": 1}}}}.\n{block}Ask {{q}}.'}
        )

    edited, [tool] = convert_file(tmp_path, "a.json", format_file(f"{block}\n"))
    assert (edited, tool["description"]) == (format_file(""), "Gets /books/{id}.")


@pytest.mark.parametrize(
    ("syntax", "description"), [("jinja2", "Gets {{id}}."), ("f-string", "Gets {{id}} of {shop}.")]
)
def test_a_real_placeholder_in_a_definition_prevents_the_edit(tmp_path, syntax, description):
    template = f"You sell.\n{format_definition('find', '', description)}"
    text = json.dumps({"template_format": syntax, "template": template})
    assert convert_file(tmp_path, "a.json", text) == (text, [])


WORDS = st.text("ab\"'\\#=,;&<>é😀", min_size=1, max_size=2).map("a{}b".format)
PROSE = st.lists(st.tuples(WORDS, st.sampled_from([" ", "\n", "\n\n"])).map("".join), max_size=3)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    name=st.sampled_from([name for name in FORMATTERS if name not in ("chat.json", "a.prompty")]),
    parts=st.tuples(*[PROSE.map("".join)] * 4),
    line_ending=st.sampled_from(["\n", "\r\n"]),
)
def test_any_replacement_gives_the_file_of_the_edited_text(name, parts, line_ending):
    before, removed, inserted, after = parts

    def format_file(middle):
        return FORMATTERS[name](f"É\n{before}{middle}{after}Z\n{DEFINITION}").replace(
            "\n", line_ending
        )

    text = format_file(removed)
    document = read_document(detect_file_kind(name), text, named=False, path=name)
    excerpt = document.excerpts[0]
    if "\r" in excerpt.source:  # A CSV field keeps the file's line endings.
        before, removed, inserted, _ = (part.replace("\n", line_ending) for part in parts)
    start = excerpt.source.index("\n") + 1 + len(before)
    edits = [Edit(start, start + len(removed), inserted)]
    value = apply_edits(excerpt.source, edits)
    if name.startswith("lines"):
        value = edit_lines(excerpt.source.split("\n"), edits)
    data = replace_values(document.data, {excerpt.path: value}, has_aliases=False)
    edited = apply_edits(
        text, document.editor.compute_edits(document.data, data, {excerpt.path: edits})
    )
    before = parts[0]
    assert document.editor.verify_edited_text(edited, data)
    if name != "lines.yaml":  # There, a new line is quoted only if it needs to be.
        assert edited == format_file(parts[2])


SUSPECT = "Always close every XML tag of a tool call."


@pytest.fixture(scope="module")
def review_file(tmp_path_factory):
    """Return the review file, by its name, of a dialogue that deleted `SUSPECT`."""
    directory = tmp_path_factory.mktemp("review")
    write_files(directory, {"a.txt": f"{RULE}\n\n{SUSPECT}\n\n{DEFINITION}"})
    run_cli("convert", "a.txt", "--review", stdin="d\n", cwd=directory)
    name = "tool-migrate-review.toml"
    return {name: (directory / name).read_bytes()}


@pytest.mark.parametrize("name", [*FORMATTERS, "a.txt", "a.jsonl"])
def test_a_review_decision_edits_a_prompt_that_was_converted_earlier(tmp_path, review_file, name):
    format_file = FORMATTERS.get(
        name, str if name == "a.txt" else lambda text: json.dumps({"system_prompt": text})
    )
    prose = f"{INTRODUCTION} {RULE} {RULE} {RULE}\n\n{{}}{RULE}"
    convert_file(tmp_path, name, format_file(prose.format(f"{SUSPECT}\n\n{DEFINITION}\n\n")))
    result = convert_in_place(write_files(tmp_path, review_file))
    assert (result.status, (tmp_path / name).read_text("utf-8")) == (
        0,
        format_file(prose.format("")),
    )
