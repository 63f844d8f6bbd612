"""Notebooks are read as notebooks: cells that share names, IPython's commands, and outputs."""

from tests.support.builders import format_definition, parametrize_cases
from tests.support.command import run_cli_in_process as run
from tests.support.command import write_files

DEFINITION = format_definition("f")
BUILDER = (
    'def build(name, description, parameters):\n    return f"<tool_description><tool_name>{name}"'
)
PARAMETERS = '[{"name": "v", "type": "int"}]'


def create_code_cell(source, output=None):
    outputs = (
        [{"output_type": "stream", "text": output.splitlines(keepends=True)}] if output else []
    )
    return {"cell_type": "code", "source": source.splitlines(keepends=True), "outputs": outputs}


def write_notebook(directory, *cells, **metadata):
    return write_files(directory, {"book.ipynb": {"cells": cells, "metadata": metadata}})


def export_tools(directory):
    return run("convert", "book.ipynb", "--only", "tools", cwd=directory).json["tools"]


@parametrize_cases(
    "command",
    {
        "an assigned shell command": 'files = !ls | grep "it\'s"',
        "an indented magic": "if missing:\n    %pip install anthropic",
        "help": "len?\n??print",
        "a cell magic": "%%time",
        "a continued command": "!pip install \\\n  anthropic",
        "an operator that starts a line": "x = (1\n%2)",
    },
)
def test_ipythons_commands_dont_hide_a_cells_tools(tmp_path, command):
    source = f'{command}\nT = build("f", "A tool.", {PARAMETERS})'
    assert [
        tool["name"]
        for tool in export_tools(
            write_notebook(tmp_path, create_code_cell(BUILDER), create_code_cell(source))
        )
    ] == ["f"]


def test_lines_in_a_string_are_not_ipython_commands(tmp_path):
    source = f'P = """Be brief.\n%done\n!important\nwhy?\n{DEFINITION}"""'
    result = run("convert", "book.ipynb", cwd=write_notebook(tmp_path, create_code_cell(source)))
    assert result.json["system"] == "Be brief.\n%done\n!important\nwhy?"


@parametrize_cases(
    "cell, metadata",
    {
        "a syntax error": (f'print "a"\nP = {DEFINITION!r}', {}),
        "a shell cell": (f"%%bash\ncat <<'E'\n{DEFINITION}\nE\n", {}),
        "another kernel": (f"const p = `{DEFINITION}`", {"kernelspec": {"language": "typescript"}}),
    },
)
def test_a_cell_that_is_not_python_is_read_too(tmp_path, cell, metadata):
    directory = write_notebook(
        tmp_path, create_code_cell("x = 1"), create_code_cell(cell), **metadata
    )
    assert [tool["name"] for tool in export_tools(directory)] == ["f"]


def test_finding_has_the_cell_and_line_number(tmp_path):
    heading = {"cell_type": "markdown", "source": "# Title"}
    write_notebook(tmp_path, heading, create_code_cell(f'x = 1\nP = """{DEFINITION}"""'))
    check_result = run("check", cwd=tmp_path).stdout.splitlines()
    assert check_result[0].startswith("book.ipynb:cell 2:2:8: error:")
    assert check_result[1] == '    2 | P = """<tool_description>'
    assert "book.ipynb:cell 2:2: a definition" in run("convert", ".", "--diff", cwd=tmp_path).stderr


def test_output_definition_is_a_note_and_code_takes_precedence(tmp_path):
    stale = format_definition("f", description="Old.") + format_definition("g")
    write_notebook(tmp_path, create_code_cell("print(load())", output=stale))
    check_result = run("check", "--strict", cwd=tmp_path)
    assert (check_result.status, "cell 1 output:1:1: note:" in check_result.stdout) == (0, True)
    write_notebook(
        tmp_path,
        create_code_cell("print(load())", output=stale),
        create_code_cell(f"P = {DEFINITION!r}"),
    )
    descriptions = {tool["name"]: tool["description"] for tool in export_tools(tmp_path)}
    assert descriptions == {"f": "Acts.", "g": "Acts."}


def test_a_prompt_can_be_named(tmp_path):
    cells = (
        create_code_cell(f"TOOLS = {DEFINITION!r}"),
        create_code_cell('!ls\nPROMPT = "Be brief.\\n" + TOOLS\nOTHER = ask(TOOLS)'),
    )
    write_notebook(tmp_path, *cells)
    assert run("convert", "book.ipynb:PROMPT", cwd=tmp_path).json["system"] == "Be brief."
    for name, message in {"OTHER": "--record", "PROMT": "Did you mean 'PROMPT'?"}.items():
        result = run("convert", f"book.ipynb:{name}", cwd=tmp_path)
        assert (result.status, result.stdout, message in result.stderr) == (1, "", True)


@parametrize_cases(
    "cell, status",
    {
        "a comment": (create_code_cell("# tool-migrate: ignore-file"), 0),
        "in Markdown": (
            {"cell_type": "markdown", "source": "<!-- tool-migrate: ignore-file -->"},
            0,
        ),
        "a string": (create_code_cell('x = """\n# tool-migrate: ignore-file\n"""'), 1),
        "an output": (create_code_cell("x", output="# tool-migrate: ignore-file"), 1),
    },
)
def test_an_ignore_comment_counts_only_where_it_is_a_comment(tmp_path, cell, status):
    assert (
        run(
            "check", cwd=write_notebook(tmp_path, cell, create_code_cell(f"P = {DEFINITION!r}"))
        ).status
        == status
    )
